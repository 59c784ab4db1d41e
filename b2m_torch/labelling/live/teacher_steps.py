"""What the page can have an LLM do, and the size of each job."""

import ctypes
import math
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from b2m_torch.errors import DataWarning, InputError
from b2m_torch.io.writing import write_table
from b2m_torch.labelling.claims import tagging
from b2m_torch.labelling.learning.asking import Asker
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.learning.verdict import audited_items, verdict
from b2m_torch.labelling.live import teacher_orders
from b2m_torch.labelling.live.teacher_orders import MIX_FILES, Order, mix_path
from b2m_torch.labelling.project import LabellingProject
from b2m_torch.labelling.store.database import transaction
from b2m_torch.teachers.llm import LLM
from b2m_torch.teachers.replies import Asked

LONGEST = 300  # characters of a text that is shown
WATCH_SECONDS = 0.02  # between looks at whether Stop was pressed


def size_of(snapshot: Snapshot, order: Order) -> dict[str, Any]:
    """The items, calls, tokens and cost of a job, and its first prompt. It sends nothing."""
    llm = LLM(**order.connection.model_dump())
    asker = Asker(snapshot, llm)
    match order.step:
        case "ask":
            return asker.size_of(order.n, again=order.again)
        case "examples":
            return asker.size_of_examples()
        case "trial":
            items = _tried_items(snapshot, order.n)
        case "verdict":
            items = audited_items(snapshot)
        case "mix":
            items = tagging.doubted_items(snapshot, tagging.cascade_for(snapshot, llm, order.share))
    return asker.size_about(items)


class TeacherSteps:
    """Each step runs an order. The page's server sets `is_stopping`."""

    def __init__(self, folder: Path, device: str, is_stopping: ctypes.c_bool) -> None:
        self._project = LabellingProject(folder, device=device)
        self._folder = folder
        self._device = device
        self._is_stopping = is_stopping

    def trial(self, order: Order) -> dict[str, Any]:
        snapshot = Snapshot.of(self._folder, self._device)
        items = _tried_items(snapshot, order.n)
        with self._connected(order) as llm:
            asker = Asker(snapshot, llm)
            guesses = asker.about(items)
        names = np.array(snapshot.scheme.names)
        tried = [
            {
                "text": text[:LONGEST],
                "is_gap": bool(np.isnan(own).all()),
                "sure": names[own >= 0.75].tolist(),
                "perhaps": names[(own >= 0.25) & (own < 0.75)].tolist(),
            }
            for text, own in zip(snapshot.features.outgoing[items], guesses, strict=True)
        ]
        return {"tried": tried, "words": str(asker.tally) if asker.tally.calls else ""}

    def ask(self, order: Order) -> dict[str, Any]:
        self._begin(order)
        with self._connected(order) as llm:
            asked = self._project.ask(llm, order.n, again=order.again)
        return self._ended(asked, str(asked))

    def examples(self, order: Order) -> dict[str, Any]:
        self._begin(order)
        with self._connected(order) as llm:
            asked = self._project.ask_for_examples(llm)
        return self._ended(asked, re.sub(r"guess(e(s))?,", r"example\2,", str(asked), count=1))

    def verdict(self, order: Order) -> dict[str, Any]:
        snapshot = self._begin(order)
        with self._connected(order) as llm, _notes() as notes:
            found = verdict(snapshot, llm)
        self._finish()
        return {"verdict": found, "words": " ".join(["The verdict is below.", *notes])}

    def mix(self, order: Order) -> dict[str, Any]:
        """The file is written now. Later the model may doubt other items, and a download must ask about none."""
        snapshot = self._begin(order)
        with self._connected(order) as llm, _notes() as notes:
            table = tagging.tagged(snapshot, order.precision, tagging.cascade_for(snapshot, llm, order.share))
        path = mix_path(self._folder, order.share, order.suffix)
        for earlier in path.parent.glob(MIX_FILES):
            earlier.unlink()
        write_table(table, path)
        self._finish()
        accepts_nothing = order.precision is not None and table.attrs["promise"]["threshold"] == math.inf
        file = {"name": path.name, "share": order.share, "suffix": order.suffix, "accepts_nothing": accepts_nothing}
        return {"file": file, "words": " ".join([f"The file is ready, with all {len(table):,} items.", *notes])}

    def _begin(self, order: Order) -> Snapshot:
        """The project as it is now, if the job is no larger than its button said."""
        snapshot = Snapshot.of(self._folder, self._device)
        if size_of(snapshot, order)["items"] > order.n:
            raise InputError("The project has changed, and the job has grown, so nothing was sent. See its size again.")
        with transaction(self._folder, write=True) as store:
            teacher_orders.begin(store, order)
        return snapshot

    def _ended(self, asked: Asked, words: str) -> dict[str, Any]:
        if not asked.stopped:
            self._finish()
        return {"words": words, "is_cut_short": bool(asked.stopped)}

    def _finish(self) -> None:
        with transaction(self._folder, write=True) as store:
            teacher_orders.finish(store)

    @contextmanager
    def _connected(self, order: Order) -> Iterator[LLM]:
        """An LLM that heeds Stop."""
        llm = LLM(**order.connection.model_dump())
        is_over = threading.Event()

        def watch() -> None:
            while not is_over.wait(WATCH_SECONDS):
                if self._is_stopping.value:
                    llm.stop()  # again and again, as one that came before the LLM's job began is forgotten

        if self._is_stopping.value:
            raise InputError("The job was stopped. Nothing was sent.")
        threading.Thread(target=watch, daemon=True).start()
        try:
            yield llm
        finally:
            is_over.set()


def _tried_items(snapshot: Snapshot, n: int) -> np.ndarray:
    """Items with different texts. None is the audit's, whose answers must not be swayed."""
    free = np.setdiff1d(snapshot.features.present, list(snapshot.answers.states))
    by_text = {snapshot.features.outgoing[item]: item for item in free}
    return np.array([item for text, item in by_text.items() if text][:n], np.int64)


@contextmanager
def _notes() -> Iterator[list[str]]:
    """A list that afterwards has what was noted meanwhile, such as a job's cost."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield notes
    notes.extend(dict.fromkeys(str(own.message) for own in caught or () if own.category is DataWarning))
