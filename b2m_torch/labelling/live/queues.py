"""Items that are ready to be handed out, and the thread that keeps them so."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from b2m_torch.errors import InputError
from b2m_torch.labelling.live.offers import Mode, Offer
from b2m_torch.labelling.store.backups import back_up
from b2m_torch.labelling.store.database import transaction

if TYPE_CHECKING:
    from b2m_torch.labelling.live.model_server import ModelServer

LOOK_SECONDS = 1.0  # between looks for what commands have changed
UNUSED_SECONDS = 600  # after which a mode's queue is given up
KEPT_SECONDS = {"review": 30}  # it costs five fits, so it is picked less often
IDLE_SECONDS = 60  # after which any queue is picked anew, for the items whose leases have ended
FEW = 10


@dataclass
class Queue:
    offers: list[Offer] = field(default_factory=list)  # the best one last
    passed: set[int] = field(default_factory=set)  # answered items that someone would not judge
    asked: float = field(default_factory=time.monotonic)
    picked: float = -float("inf")
    picked_for: object = None  # the project's last change at that time
    n_picked: int | None = None  # None until it is picked anew
    n_taken: int = 0  # since then


class Queues:
    """One queue for each mode in use. After each answer the model is fitted anew, and then one queue is picked anew."""

    def __init__(self, folder: Path, model: "ModelServer") -> None:
        self._folder, self._model, self._queues = folder, model, {Mode(): Queue()}
        self._changed, self._is_due, self._is_closed = threading.Condition(), True, False
        self._learned_for: object = None
        self.n_learned: int | None = None  # the answers that the suggestions rest on
        self.error = ""
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def wait_for(self, mode: Mode, seconds: float) -> bool:
        """Whether the queue has offers, or is known to be empty for good reason."""
        with self._changed:
            queue = self._queues.setdefault(mode, Queue())
            queue.asked = time.monotonic()
            if not queue.offers:
                self.wake()
            return self._changed.wait_for(lambda: bool(queue.offers) or self.is_exhausted(mode), seconds)

    def is_exhausted(self, mode: Mode) -> bool:
        return self._queues[mode].n_picked == 0

    def take(self, mode: Mode) -> Iterator[Offer]:
        """Offers leave the queue as they are seen."""
        while True:
            with self._changed:
                if not (queue := self._queues[mode]).offers:
                    return
                offer, queue.n_taken = queue.offers.pop(), queue.n_taken + 1
            if offer.item not in queue.passed:
                yield offer

    def pass_over(self, item: int) -> None:
        with self._changed:
            for mode, queue in self._queues.items():
                if mode.kind in ("hunt", "review"):
                    queue.passed.add(item)

    def wake(self, *, items_came_back: bool = False) -> None:
        with self._changed:
            self._is_due = True
            for queue in self._queues.values():
                if items_came_back and not queue.offers:
                    queue.n_picked = None
            self._changed.notify_all()

    def close(self, stop_the_model: Callable[[], None]) -> None:
        """Afterwards nothing touches the project."""
        self._is_closed = True
        self.wake()
        stop_the_model()
        self._thread.join()

    def _run(self) -> None:
        while not self._is_closed:
            with self._changed:
                self._changed.wait_for(lambda: self._is_due, LOOK_SECONDS)
                self._is_due = False
            try:
                self._step()
                self.error = ""
            except Exception as error:  # answers are still taken, and the page shows why nothing is learned
                if not self._is_closed and not self.error and not isinstance(error, InputError):
                    logging.getLogger(__name__).exception("The model could not be updated.")
                self.error = str(error).strip().rpartition("\n")[2]
                time.sleep(0 if self._is_closed else LOOK_SECONDS)

    def _step(self) -> None:
        with transaction(self._folder) as store:
            change, has_tags = store.last_change(), bool(store.tags().names)
        if not has_tags:
            return
        if change != self._learned_for:
            self._learn()
            self._learned_for = change
        back_up(self._folder, is_busy=True)
        with self._changed:
            now = time.monotonic()
            self._queues = {m: s for m, s in self._queues.items() if now - s.asked < UNUSED_SECONDS or m == Mode()}
            stale = [mode for mode in self._queues if self._is_stale(mode, change, now)]
        if stale:
            mode = min(stale, key=lambda mode: (bool(self._queues[mode].offers), self._queues[mode].picked))
            self._pick(mode, change)
            self.wake()

    def _is_stale(self, mode: Mode, change: object, now: float) -> bool:
        queue = self._queues[mode]
        if queue.n_picked is None or (queue.n_taken and len(queue.offers) < FEW):
            return True
        if queue.picked_for != change:
            return not queue.offers or now - queue.picked > KEPT_SECONDS.get(mode.kind, 0)
        return not queue.offers and now - queue.picked > IDLE_SECONDS

    def _learn(self) -> None:
        """The offers that are ready get new suggestions at once, as picking takes longer."""
        with self._changed:
            ready = {m: list(s.offers) for m, s in self._queues.items() if m.kind in ("informative", "hunt")}
        n_learned, renewed = self._model.learn(ready)
        with self._changed:
            for mode, offers in renewed.items():
                self._queues[mode].offers = offers[: len(self._queues[mode].offers)]
            self.n_learned = n_learned

    def _pick(self, mode: Mode, change: object) -> None:
        queue = self._queues[mode]
        with self._changed:
            passed = set(queue.passed)
        offers = self._model.pick(mode, queue.n_taken, passed)
        with self._changed:
            queue.offers, queue.n_picked, queue.n_taken = offers[::-1], len(offers), 0
            queue.picked, queue.picked_for = time.monotonic(), change
            self._changed.notify_all()
