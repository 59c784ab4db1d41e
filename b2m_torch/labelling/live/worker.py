"""An object in a process of its own, so that a fit never holds up an answer."""

import multiprocessing
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pkgutil import resolve_name
from typing import Any

import psutil

from b2m_torch._utils.progress import watching
from b2m_torch.errors import IS_FOR_THE_PAGE, DataWarning, EncoderError, InputError
from b2m_torch.labelling.store.states import Stale


class Worker:
    """Stands in for `resolve_name(name)(*arguments)`. Calls take turns, and one that finds it dead starts it anew.

    `progress` is the step that the call in hand has reported, and `notes` are the warnings of the last one.
    With `is_lazy`, its process starts at the first call.
    """

    def __init__(self, name: str, *arguments: object, is_lazy: bool = False) -> None:
        self._recipe, self._turns = (name, arguments), ThreadPoolExecutor(1)
        self.progress: tuple[str, float | None] | None = None
        self.notes: list[str] = []
        self._process: BaseProcess | None = None
        if not is_lazy:
            self._start()

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return lambda *arguments: self._turns.submit(self._call, method, arguments).result()

    def close(self) -> None:
        self._turns.shutdown(wait=False, cancel_futures=True)
        self.interrupt()

    def interrupt(self) -> None:
        """The call in hand fails, and the next one starts anew."""
        if (process := self._process) is None:
            return
        process.terminate()
        process.join(1)
        process.kill()
        process.join()

    def _start(self) -> BaseProcess:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        process = context.Process(target=_serve, args=(far_end, *self._recipe), daemon=True)
        process.start()
        far_end.close()
        self._process = process
        return process

    def _call(self, method: str, arguments: tuple[object, ...]) -> Any:
        process = self._process if self._process and self._process.is_alive() else self._start()
        try:
            self._pipe.send((method, arguments))
            while (message := self._pipe.recv())[0] == "progress":
                self.progress = message[1:]
        except (EOFError, OSError):
            process.join()
            raise InputError("The model's process has stopped, perhaps for want of memory. Try again.") from None
        finally:
            self.progress = None
        kind, value, self.notes = message
        if kind == "error":
            raise value
        return value


def _serve(pipe: Any, name: str, arguments: tuple[object, ...]) -> None:
    _make_way()
    IS_FOR_THE_PAGE.set(True)
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    target = resolve_name(name)(*arguments)
    with watching(lambda *step: pipe.send(("progress", *step))), suppress(EOFError, BrokenPipeError):
        while True:
            _answer(pipe, target)


def _answer(pipe: Connection, target: object) -> None:
    method, arguments = pipe.recv()
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            reply: tuple[str, object] = "result", getattr(target, method)(*arguments)
        except (EncoderError, Stale) as error:
            reply = "error", error
        except (InputError, OSError, MemoryError) as error:
            reply = "error", InputError(str(error) or "The machine ran out of memory.")
        except Exception:
            reply = "error", RuntimeError(traceback.format_exc())
    pipe.send((*reply, list(dict.fromkeys(str(w.message) for w in caught or () if w.category is DataWarning))))


def _make_way() -> None:
    """The process that takes the answers has the first claim on the cores."""
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # a thread that waits for another must not spin
    psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", max(10, psutil.Process().nice())))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that libraries tidy up


def _end_with_the_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
