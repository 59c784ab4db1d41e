"""Slow steps say how far they are, to whoever watches."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Watcher = Callable[[str, float | None], None]  # takes a step, and the share of it that is done if that is known

_WATCHER: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
INTERRUPTION: ContextVar[Callable[[], None] | None] = ContextVar("interruption", default=None)
LOG_SECONDS = 10


def report(step: str, share: float | None = None) -> None:
    if watcher := _WATCHER.get():
        watcher(step, share)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    token = _WATCHER.set(watcher)
    try:
        yield
    finally:
        _WATCHER.reset(token)


@contextmanager
def showing(*, in_logs: bool = False) -> Iterator[None]:
    """If nobody watches: a bar on a terminal, and `in_logs` a line on standard error now and then."""
    if _WATCHER.get() or not (sys.stderr.isatty() or in_logs):
        yield
    elif sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task("", total=None)
            with watching(lambda step, share: bar.update(task, description=step, completed=share, total=share and 1)):
                yield
    else:
        last = -math.inf

        def log(step: str, share: float | None) -> None:
            nonlocal last
            if time.monotonic() > last + LOG_SECONDS:
                last = time.monotonic()
                print(step if share is None else f"{step}: {share:.0%}", file=sys.stderr, flush=True)

        with watching(log):
            yield


def carry_on() -> None:
    """Called often within a slow step, so that a server can answer small requests meanwhile."""
    if (interruption := INTERRUPTION.get()) is not None:
        interruption()


def silenced() -> AbstractContextManager[None]:
    """For the steps within a job that reports its own progress."""
    return watching(lambda *_: None)
