"""Finished runs on disk: one JSON file each, named by the run's key."""

import json
import math
import re
from pathlib import Path
from typing import Any

from b2m_torch.errors import note
from b2m_torch.storage.atomic import replacing
from b2m_torch.storage.versions import current_version, migrate
from b2m_torch.studies.runs import Run

FORMAT = "b2m_torch.run"


def write_run(folder: Path, run: Run, result: dict[str, Any]) -> None:
    rounds = [{key: _or_null(value) for key, value in step.items()} for step in result["rounds"]]
    about = {"format": FORMAT, "version": current_version("run"), "run": str(run), "settings": run.settings}
    with replacing(_path(folder, run)) as draft:
        draft.write_text(json.dumps(about | result | {"rounds": rounds}), encoding="utf-8")


def read_run(folder: Path, run: Run) -> dict[str, Any] | None:
    """The stored result, or None if the run has to be done."""
    path = _path(folder, run)
    if not path.exists():
        return None
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except ValueError:
        content = None
    if isinstance(content, dict) and content.get("format") == FORMAT:
        migrate(path, "run", content.get("version"), content)
        if content.get("settings") == run.settings and content.get("rounds"):
            return content
    note(f"{path} is damaged, so that run is done again.")
    return None


def release_of(stored: dict[str, Any]) -> str:
    """The version of b2m_torch that did a stored run."""
    return stored["versions"]["b2m_torch"]


def set_aside(folder: Path, run: Run, release: str) -> None:
    """Move a stored run to where no study reads it, so that it is done again and yet not lost."""
    kept = _path(folder / "earlier" / re.sub(r"[^\w.+-]", "_", release), run)
    kept.parent.mkdir(parents=True, exist_ok=True)
    _path(folder, run).replace(kept)


def _path(folder: Path, run: Run) -> Path:
    return folder / "runs" / f"{run.key}.json"


def _or_null(value: Any) -> Any:
    """JSON has no NaN."""
    return None if isinstance(value, float) and math.isnan(value) else value
