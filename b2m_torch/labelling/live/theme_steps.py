"""Finding themes, as the page starts it."""

import warnings
from pathlib import Path
from typing import Any

from b2m_torch.errors import DataWarning
from b2m_torch.labelling.project import LabellingProject
from b2m_torch.teachers.llm import LLM


class ThemeSteps:
    def __init__(self, folder: Path, device: str) -> None:
        self._project = LabellingProject(folder, device=device)

    def find(self, n: int, connection: dict[str, Any] | None, stop_words: str) -> dict[str, Any]:
        with warnings.catch_warnings(record=True, action="always") as caught:
            self._project.themes(n, teacher=connection and LLM(**connection), stop_words=stop_words)
        return {"words": " ".join(str(own.message) for own in caught or () if own.category is DataWarning)}
