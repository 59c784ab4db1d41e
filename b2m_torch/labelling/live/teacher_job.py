"""The page's work with an LLM. It has a process of its own, so labelling goes on, and it can be stopped at any time."""

import threading
from pathlib import Path
from typing import Any

from b2m_torch.errors import InputError
from b2m_torch.labelling.live.worker import Worker


class TeacherJob:
    """One at a time. The connection, with its key, passes through to the worker and is never kept."""

    def __init__(self, folder: Path, device: str) -> None:
        self._recipe = "b2m_torch.labelling.live.teacher_steps:TeacherSteps", folder, device
        self._worker: Worker | None = None
        self._turn = threading.Lock()
        self._state: dict[str, Any] = {"step": None, "is_running": False, "result": None, "error": ""}

    @property
    def state(self) -> dict[str, Any]:
        return self._state | {"progress": (worker := self._worker) and worker.progress}

    def start(self, step: str, connection: dict[str, Any] | None, n: int) -> None:
        with self._turn:
            if self._state["is_running"]:
                raise InputError("The LLM is at work already. Stop that first.")
            self._worker = worker = self._worker or Worker(*self._recipe)
            self._state = state = {"step": step, "is_running": True, "result": None, "error": ""}

        def run() -> None:
            try:
                state["result"] = getattr(worker, step)(connection, n)
            except Exception as error:  # whatever it is, the page must hear that the job has ended
                state["error"] = str(error).strip().rpartition("\n")[2]
            state["is_running"] = False

        threading.Thread(target=run, daemon=True).start()

    def stop(self) -> None:
        """The replies so far are stored already."""
        with self._turn:
            worker, self._worker = self._worker, None
            self._state = {"step": "stop", "is_running": False, "result": None, "error": ""}
            if worker:
                worker.close()
