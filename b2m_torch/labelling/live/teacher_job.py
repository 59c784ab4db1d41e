"""The page's job for an LLM. Its replies are paid for, so it can be stopped without losing those in flight."""

import ctypes
import multiprocessing
import time
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from b2m_torch.labelling.live.job import Job
from b2m_torch.labelling.live.teacher_orders import Order

CLOSING_SECONDS = 10  # that a server which is shut down waits for replies


class TeacherJob(Job):
    def __init__(self, folder: Path, device: str) -> None:
        # Shared with the worker. An event has a lock, which a killed worker could take with it.
        self._is_stopping = multiprocessing.RawValue(ctypes.c_bool, False)
        is_busy = "The LLM is at work already. Stop that first."
        super().__init__("teacher_steps:TeacherSteps", folder, device, self._is_stopping, is_busy=is_busy)

    @property
    def state(self) -> dict[str, Any]:
        return super().state | {"is_stopping": self._is_stopping.value}

    def run(self, order: Order, within: AbstractContextManager[None]) -> None:
        with self._turn:
            if not self._state["is_running"]:
                self._is_stopping.value = False
            self.start(order.step, order, within=within)

    def stop_gently(self) -> None:
        """No further request starts, and the job ends once the others are in."""
        if self._state["is_running"]:
            self._is_stopping.value = True

    def close(self) -> None:
        self.stop_gently()
        deadline = time.monotonic() + CLOSING_SECONDS
        while self._state["is_running"] and time.monotonic() < deadline:
            time.sleep(0.05)
        self.stop()
