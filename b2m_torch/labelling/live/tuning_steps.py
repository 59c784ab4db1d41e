"""Fine-tuning, as the page starts it."""

import shutil
import tempfile
import warnings
from pathlib import Path
from typing import Any

from b2m_torch.errors import DataWarning
from b2m_torch.labelling.project import LabellingProject

EXPORT = Path("cache", "transformers.zip")


class TuningSteps:
    def __init__(self, folder: Path, device: str) -> None:
        self._project = LabellingProject(folder, device=device)

    def tune(self) -> dict[str, Any]:
        return {"words": str(self._project.tune())}

    def export(self) -> dict[str, Any]:
        """The archive takes its name last, since the page offers whatever has that name."""
        path = self._project.folder / EXPORT
        path.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            folder = Path(scratch, path.stem)
            with warnings.catch_warnings(record=True, action="always") as notes:
                self._project.export(folder, format="transformers")
            Path(shutil.make_archive(str(folder), "zip", folder)).replace(path)
        verdict = " ".join(str(own.message) for own in notes or () if own.category is DataWarning)
        return {"words": f"The classifier is ready, and its README says how to run it. {verdict}"}
