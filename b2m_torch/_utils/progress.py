"""Slow steps say how far they are, to whoever watches."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Watcher = Callable[[str, float | None], None]  # takes a step, and the share of it that is done if that is known

_WATCHER: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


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
