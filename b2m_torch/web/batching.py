"""One thread does all tagging. Requests that wait together share a batch, and a large one lets small ones by."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, NamedTuple

from b2m_torch._utils.progress import INTERRUPTION

BATCH_COST = 20_000  # in characters of text, or their like
TURN_SECONDS = 0.05  # for which a large request runs undisturbed, so that it ends however busy the service is
LINGER_SHARE = 0.12  # of a batch's time
SMALLER = 8  # how many times, for a request to interrupt a batch


class Waiting(NamedTuple):
    request: Any
    cost: float
    reply: Future[Any]


class Batcher:
    """`work` gives a reply for each request of a list. If it fails, each is tried alone, and gets its own error."""

    def __init__(self, work: Callable[[list[Any]], list[Any]]) -> None:
        self._work, self._thread, self._lock = work, ThreadPoolExecutor(1), threading.Lock()
        self._waiting: list[Waiting] = []

    def submit(self, request: Any, cost: float) -> Future[Any]:
        with self._lock:
            self._waiting.append(waiting := Waiting(request, cost, Future()))
        self._thread.submit(self._take_turn)
        return waiting.reply

    def _take_turn(self) -> None:
        """Under load it then lingers, so that the clients that were just answered join those that wait."""
        start, is_busy = time.monotonic(), len(self._waiting) > 1
        self._serve(math.inf)
        time.sleep(is_busy * min(LINGER_SHARE * (time.monotonic() - start), TURN_SECONDS))

    def _serve(self, most: float) -> None:
        """The oldest of the requests that cost at most so much, as many as make a batch."""
        if not self._waiting:
            return
        batch, others, total = list[Waiting](), list[Waiting](), 0.0
        with self._lock:
            for own in self._waiting:
                fits = own.cost <= most and (not batch or total + own.cost <= BATCH_COST)
                (batch if fits else others).append(own)
                total += own.cost * fits
            self._waiting = others
        if batch := [own for own in batch if own.reply.set_running_or_notify_cancel()]:
            copy_context().run(self._answer, batch, total)

    def _answer(self, batch: list[Waiting], cost: float) -> None:
        due = 0.0

        def let_by() -> None:
            nonlocal due
            if self._waiting and time.monotonic() > due:
                self._serve(cost / SMALLER)
                due = time.monotonic() + TURN_SECONDS

        INTERRUPTION.set(let_by if cost > BATCH_COST else None)
        try:
            for own, reply in zip(batch, self._work([own.request for own in batch]), strict=True):
                own.reply.set_result(reply)
        except Exception as error:
            if len(batch) == 1:
                batch[0].reply.set_exception(error)
            for own in batch if len(batch) > 1 else ():
                self._answer([own], own.cost)
