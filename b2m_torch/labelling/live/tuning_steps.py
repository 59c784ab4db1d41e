"""Fine-tuning, as the page starts it."""

import shutil
from pathlib import Path
from typing import Any

from b2m_torch.labelling.project import LabellingProject

EXPORT = Path("cache", "transformers.zip")


class TuningSteps:
    def __init__(self, folder: Path, device: str) -> None:
        self._project = LabellingProject(folder, device=device)

    def tune(self) -> dict[str, Any]:
        return {"words": str(self._project.tune())}

    def undo(self) -> dict[str, Any]:
        self._project.tune(undo=True)
        return {"words": "The model uses its encoder as it came."}

    def export(self) -> dict[str, Any]:
        folder = (self._project.folder / EXPORT).with_suffix("")
        self._project.export(folder, format="transformers")
        shutil.make_archive(str(folder), "zip", folder)
        shutil.rmtree(folder)
        return {"words": "The classifier is ready. Its README says how to run it, and how good it is."}
