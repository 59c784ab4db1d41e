"""The requests of one job: which to send next, whose fault a failure is, and when to stop paying."""

import json
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any, NamedTuple

from b2m_torch.errors import how
from b2m_torch.teachers import faults
from b2m_torch.teachers.endpoint import LONGEST_QUOTE, Endpoint, Outcome
from b2m_torch.teachers.faults import Fault
from b2m_torch.teachers.prompts import Prompt
from b2m_torch.teachers.replies import NOT_SENT, Asked, Gap, Reply

N_TRIES = 3
MOST_FAILURES = 6  # in a row, after which the cause is not the items'
FEWEST_CALLS = 6  # that any job may take, so that a small one can find the item that spoils a batch
LONGEST_WAIT = 60.0
AGAIN = "What came is kept, and is not asked for again."


class Question(NamedTuple):
    """About some items."""

    prompt: Prompt
    read: Callable[[list[Any]], dict[int, Any]]  # from the reply's list, what it has for each of them, or a `Gap`


@dataclass
class Batch:
    items: list[int]
    n_tries: int = 0
    fault: Fault | None = None  # the latest, of it or of the batch that it was a part of
    failed_at: int | None = None  # how many requests had passed by then, the first time

    def halves(self) -> list["Batch"]:
        return [Batch(self.items[start::2], 0, self.fault, self.failed_at) for start in (0, 1)]


@dataclass
class Job:
    """It may have several rounds. With no `token_budget`, it stops at twice the size that it was `sized` at."""

    endpoint: Endpoint
    tally: Asked
    n_parallel: int
    token_budget: int | None
    price: float | None
    is_stopping: threading.Event
    _most_calls: int = 0
    _most_tokens: float = 0
    _spent: float = 0  # tokens, with an estimate for each reply that gives no count
    _estimated: float = 0  # for the same replies
    _n_passed: int = 0
    _n_failures: int = 0  # in a row
    _largest: float = float("inf")  # batch that the server's context may hold
    _pause: float = 0
    _latest: Fault | None = None
    _waiting: deque[Batch] = field(default_factory=deque)
    _given_up: list[Batch] = field(default_factory=list)
    _owners: Sequence[int] = ()
    _dropped: list[int] = field(default_factory=list)  # parts of texts that can get no guess any more

    def sized(self, calls: int, tokens: float) -> None:
        self._most_calls += 2 * calls
        self._most_tokens += 2 * tokens

    def run(
        self, batches: Iterable[list[int]], question: Callable[[list[int]], Question], owners: Sequence[int] = ()
    ) -> Iterator[Reply]:
        """As they arrive. Each item is in one of them. If items are parts of texts, `owners` has each one's text."""
        self._owners = owners
        self._waiting.extend(map(Batch, batches))
        arrived: SimpleQueue[tuple[Batch, Question, Outcome | Exception]] = SimpleQueue()
        under_way: list[float] = []  # each request's tokens
        error = None

        def send(batch: Batch, asked: Question) -> None:
            try:
                arrived.put((batch, asked, self.endpoint.send(*asked.prompt[:3])))
            except Exception as raised:
                arrived.put((batch, asked, raised))

        with _gentle_interrupt(self.is_stopping):
            while True:
                # One goes alone at first and after a failure, so that a fault of the server costs little.
                n_at_once = self.n_parallel if self._n_passed and not self._n_failures else 1
                while self._waiting and len(under_way) < n_at_once and not error and not self.tally.stopped:
                    self.is_stopping.wait(self._pause)
                    asked = question(self._next().items)
                    self.tally.stopped = self._why_stop([*under_way, asked.prompt.tokens])
                    if not self.tally.stopped:
                        call = (send, self._waiting.popleft(), asked)
                        # The context says whom an error's advice is for.
                        threading.Thread(target=copy_context().run, args=call, daemon=True).start()
                        under_way.append(asked.prompt.tokens)
                if not under_way:
                    break
                batch, asked, outcome = arrived.get()
                under_way.remove(asked.prompt.tokens)
                if isinstance(outcome, Exception):
                    error = outcome  # the others under way are paid for
                else:
                    yield self._take(batch, asked, outcome)
            if error:
                raise error
            yield Reply(self._gaps(), calls=0)

    def _next(self) -> Batch:
        while len(self._waiting[0].items) > self._largest:
            self._waiting.extendleft(reversed(self._waiting.popleft().halves()))
        return self._waiting[0]

    def _take(self, batch: Batch, asked: Question, outcome: Outcome) -> Reply:
        if outcome.is_paid:
            self.tally.calls += 1
            self.tally.tokens += outcome.tokens
            self.tally.cost = None if self.price is None else self.tally.tokens * self.price / 1e6
            self._spent += outcome.tokens or asked.prompt.tokens
            self._estimated += asked.prompt.tokens
        found = {} if isinstance(outcome.items, Fault) else asked.read(outcome.items)
        gaps = [own for own in found.values() if isinstance(own, Gap)]
        if len(gaps) < len(found):
            self._n_passed += 1
            self._n_failures, self._pause = 0, 0
            return Reply(found, 1, outcome.tokens)
        said = json.dumps(outcome.items, ensure_ascii=False)[:LONGEST_QUOTE]
        self._failed(batch, outcome.items if isinstance(outcome.items, Fault) else Fault(gaps[0].cause, said))
        return Reply({}, int(outcome.is_paid), outcome.tokens)

    def _failed(self, batch: Batch, fault: Fault) -> None:
        """Other items go first, which shows whether these are to blame."""
        self._n_failures += 1
        self._latest = fault
        batch.n_tries += 1
        is_new = batch.failed_at is None
        batch.fault, batch.failed_at = fault, self._n_passed if is_new else batch.failed_at
        if fault.cause in faults.PASSING:
            self._pause = min(LONGEST_WAIT, min(2**self._n_failures / 4, 4) if fault.seconds is None else fault.seconds)
            (self._waiting if batch.n_tries < N_TRIES else self._given_up).append(batch)
        elif fault.cause in faults.OF_LENGTH and len(batch.items) > 1:
            self._waiting.extendleft(batch.halves())
            if self._n_failures > 1 or not self._n_passed:  # it is not one long text
                self._largest = min(self._largest, (len(batch.items) + 1) // 2)
        elif is_new and self._waiting and (fault.cause == faults.UNREADABLE or len(batch.items) == 1):
            self._try_later(batch, [batch])
        elif len(batch.items) > 1 and fault.cause != faults.NO_CREDIT:
            self._try_later(batch, batch.halves())
        else:
            self._given_up.append(batch)
            self._drop_other_parts(batch)
        is_hopeless = self._n_failures >= MOST_FAILURES or not (self._waiting or self._n_passed)
        if not self.tally.stopped and (fault.cause == faults.NO_CREDIT or is_hopeless):
            self.tally.stopped = _in_words(fault)

    def _try_later(self, failed: Batch, again: list[Batch]) -> None:
        """Other parts of its texts wait too, or one text that is refused throughout would look like a broken server.

        One batch of them goes before the new try, in case no other text is left to show that the server works.
        """
        texts = self._texts_of(failed.items)
        others = [batch for batch in self._waiting if not texts & self._texts_of(batch.items)]
        related = [batch for batch in self._waiting if texts & self._texts_of(batch.items)]
        self._waiting = deque([*others, *related[:1], *again, *related[1:]])

    def _drop_other_parts(self, failed: Batch) -> None:
        """A text gets no guess without all of its parts, so the others are not paid for."""
        texts = self._texts_of(failed.items)
        for batch in self._waiting:
            dropped = [item for item in batch.items if texts & self._texts_of([item])]
            batch.items = [item for item in batch.items if item not in dropped]
            self._dropped += dropped
        self._waiting = deque(batch for batch in self._waiting if batch.items)

    def _texts_of(self, items: list[int]) -> set[int]:
        return {self._owners[item] if self._owners else item for item in items}

    def _why_stop(self, coming: list[float]) -> str:
        """Before requests of so many tokens, which are scaled as the earlier ones turned out."""
        if self.is_stopping.is_set():
            return f"The job was stopped. {AGAIN}"
        tokens = self._spent + sum(coming) * (self._spent / self._estimated if self._estimated else 1)
        if self.token_budget is not None:
            is_over = tokens > self.token_budget
            return f"The job stopped at its budget of {self.token_budget:,} tokens. {AGAIN}" if is_over else ""
        if self.tally.calls + len(coming) <= max(self._most_calls, FEWEST_CALLS) and self._spent < self._most_tokens:
            return ""
        cause = f", as requests fail: {self._latest.cause}" if self._latest else ""
        advice = how("With --token-budget, it may take more.", "With a token budget, it may take more.")
        return f"The job stopped at twice its stated size{cause}. {advice} {AGAIN}"

    def _gaps(self) -> dict[int, Gap]:
        """For all that is left. A gap is final if its item failed alone, and others have passed since it first did."""
        gaps = dict.fromkeys(self._dropped, Gap(NOT_SENT))
        for batch in self._waiting:
            gaps |= dict.fromkeys(batch.items, Gap(batch.fault.cause if batch.fault else NOT_SENT))
        for batch in self._given_up:
            assert batch.fault
            is_its_own = batch.fault.cause not in (*faults.PASSING, faults.NO_CREDIT)
            is_final = is_its_own and batch.failed_at != self._n_passed and not self.tally.stopped
            gaps |= dict.fromkeys(batch.items, Gap(batch.fault.cause, is_final))
        self._waiting.clear()
        self._given_up.clear()
        self._dropped.clear()
        return gaps


def _in_words(fault: Fault) -> str:
    sentences = [f"The job stopped, as every request fails: {fault.cause}."]
    if fault.said:
        sentences.append(f"The server says: “{fault.said}”")
    if fault.cause == faults.TOO_LONG:
        sentences.append("Give the server a larger context, as with Ollama's OLLAMA_CONTEXT_LENGTH.")
    if fault.cause == faults.CUT_REPLY:
        sentences.append("The server allows too few tokens for a reply, or the model spends them on thought.")
    return " ".join([*sentences, AGAIN])


@contextmanager
def _gentle_interrupt(is_stopping: threading.Event) -> Iterator[None]:
    """The first Ctrl+C waits for the replies that are paid for. The second does not."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return

    def interrupted(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=is_stopping.set).start()  # this thread may hold its lock

    signal.signal(signal.SIGINT, interrupted)
    try:
        yield
    finally:
        was_interrupted = signal.signal(signal.SIGINT, signal.default_int_handler) is not interrupted
    if was_interrupted:
        raise KeyboardInterrupt
