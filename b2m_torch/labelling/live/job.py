"""The page's long work. It has a process of its own, so labelling goes on, and it can be stopped at any time."""

import threading
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from b2m_torch.errors import InputError
from b2m_torch.labelling.live import as_seen
from b2m_torch.labelling.live.worker import Worker


class Job:
    """One step at a time. Its arguments, which may hold a key, pass through to the worker and are never kept."""

    def __init__(self, steps: str, folder: Path, device: str, *more: object, is_busy: str) -> None:
        self._steps = f"b2m_torch.labelling.live.{steps}"
        self._arguments = (folder, device, *more)
        self._is_busy = is_busy
        self._worker: Worker | None = None
        self._turn = threading.RLock()
        self._run = ""  # names the step that was started last
        self._state: dict[str, Any] = {"step": None, "is_running": False, "result": None, "error": ""}

    @property
    def state(self) -> dict[str, Any]:
        return self._state | {"seen": self._run, "progress": (worker := self._worker) and worker.progress}

    def start(self, step: str, *arguments: object, within: AbstractContextManager[None] | None = None) -> None:
        """`within` is entered before the step and left after it, however that ends."""
        with self._turn:
            if self._state["is_running"]:
                raise InputError(self._is_busy)
            self._worker = worker = self._worker or Worker(self._steps, *self._arguments)
            self._run = uuid.uuid4().hex
            self._state = state = {"step": step, "is_running": True, "result": None, "error": ""}

        def run() -> None:
            try:
                with within or nullcontext():
                    state["result"] = getattr(worker, step)(*arguments)
            except Exception as error:  # whatever it is, the page must hear that the job has ended
                state["error"] = str(error).strip().rpartition("\n")[2]
            state["is_running"] = False

        threading.Thread(target=run, daemon=True).start()

    @contextmanager
    def as_seen(self, seen: str) -> Iterator[None]:
        """For a stop that is meant for one run. No other starts meanwhile."""
        with self._turn:
            as_seen.require(seen, self._run, "That job has ended, and another was started")
            yield

    def stop(self) -> None:
        with self._turn:
            worker, self._worker = self._worker, None
            self._state = {"step": "stop", "is_running": False, "result": None, "error": ""}
            if worker:
                worker.close()
