"""What the page can have an LLM do. Each takes `LLM`'s arguments, and a number of items."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from b2m_torch.labelling.learning.asking import Asker
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.project import LabellingProject
from b2m_torch.teachers.llm import LLM

N_TRIED = 3
LONGEST = 300  # characters of a text that is shown


class TeacherSteps:
    def __init__(self, folder: Path, device: str) -> None:
        self._project, self._device = LabellingProject(folder, device=device), device

    def size(self, connection: dict[str, Any], n: int) -> dict[str, Any]:
        return self._project.size_of_asking(LLM(**connection), n)

    def trial(self, connection: dict[str, Any], n: int) -> dict[str, Any]:
        """Not of the audit's items, whose answers must not be swayed."""
        snapshot = Snapshot.of(self._project.folder, self._device)
        free = np.setdiff1d(snapshot.features.present, list(snapshot.answers.states))
        by_text = {snapshot.features.outgoing[item]: item for item in free}
        texts = list(filter(None, by_text))[:N_TRIED]
        tried = np.array([by_text[text] for text in texts], np.int64)
        guesses, names = (asker := Asker(snapshot, LLM(**connection))).about(tried), np.array(snapshot.scheme.names)
        items = [
            {"text": text[:LONGEST], "is_gap": bool(np.isnan(own).all())}
            | {"sure": names[own >= 0.75].tolist(), "perhaps": names[(own >= 0.25) & (own < 0.75)].tolist()}
            for text, own in zip(texts, guesses, strict=True)
        ]
        return asker.size_of(n) | {"tried": items, "words": str(asker.tally) * bool(asker.tally.calls)}

    def ask(self, connection: dict[str, Any], n: int) -> dict[str, Any]:
        return {"words": str(self._project.ask(LLM(**connection), n))}

    def examples(self, connection: dict[str, Any], _: int) -> dict[str, Any]:
        asked = self._project.ask_for_examples(LLM(**connection))
        return {"words": re.sub(r"guess(e(s))?,", r"example\2,", str(asked), count=1)}

    def verdict(self, connection: dict[str, Any], _: int) -> dict[str, Any]:
        return self._project.verdict(LLM(**connection))
