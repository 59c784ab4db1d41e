"""Tasks and a labelling configuration for Label Studio, and its three kinds of export."""

import base64
import json
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from b2m_torch.errors import InputError
from b2m_torch.io.cells import as_text, frame_cells
from b2m_torch.io.files import listed, note, open_text
from b2m_torch.io.images import thumbnail

CONTROL, OBJECT = "tags", "text"
MODEL_VERSION = "b2m"  # Label Studio shows the suggestions of one version only
FLAT_KEYS = {
    "id",
    "annotation_id",
    "annotator",
    "created_at",
    "updated_at",
    "lead_time",
    "agreement",
    "item_id",
    "image",
    OBJECT,
}


def tasks(
    items: pd.DataFrame, tags: list[str], suggested: np.ndarray, p: np.ndarray | None, image_column: str | None
) -> str:
    """A task's score is the chance that its suggestions are exactly right, if the tags were independent."""
    scores = np.zeros(len(items)) if p is None else np.where(suggested, p, 1 - p).prod(1)
    result = []
    for (item_id, cells), chosen, score in zip(items.iterrows(), suggested, scores, strict=True):
        text = cells.iloc[0] if len(cells) == 1 else "\n".join(f"{name}: {cell}" for name, cell in cells.items())
        value = {"choices": [tags[tag] for tag in np.flatnonzero(chosen)]}
        choices = [{"from_name": CONTROL, "to_name": OBJECT, "type": "choices", "value": value}] if chosen.any() else []
        prediction = {"model_version": MODEL_VERSION, "score": float(score), "result": choices}
        data = {OBJECT: text or item_id, "item_id": item_id}
        if image_column:  # inside the task, as the server cannot read this machine's files
            data["image"] = (
                "data:image/jpeg;base64," + base64.b64encode(thumbnail(cells[image_column], 640) or b"").decode()
            )
        result.append({"data": data, "predictions": [prediction]})
    return json.dumps(result, ensure_ascii=False, indent=1)


def configuration(tags: dict[str, str], image_column: str | None) -> str:
    view = ElementTree.Element("View")
    if image_column:
        ElementTree.SubElement(view, "Image", name="image", value="$image")
    ElementTree.SubElement(view, "Text", name=OBJECT, value=f"${OBJECT}")
    choices = ElementTree.SubElement(view, "Choices", name=CONTROL, toName=OBJECT, choice="multiple", showInline="true")
    for tag, description in tags.items():
        ElementTree.SubElement(choices, "Choice", {"value": tag} | ({"hint": description} if description else {}))
    ElementTree.indent(view)
    return ElementTree.tostring(view, encoding="unicode") + "\n"


def read_json(path: Path) -> pd.DataFrame:
    """The cells of a JSON-MIN export, into which a full export is flattened. Rows are the entries' numbers."""
    with open_text(path) as text:
        try:
            entries = json.load(text)
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(f"The file is cut off or is not JSON ({error}).") from None
    if not isinstance(entries, list):
        raise InputError("A Label Studio export is a list of tasks, and this is not.")
    rows = []
    for number, entry in enumerate(entries, start=1):
        try:
            rows += [(number, row) for row in (_flattened(entry) if "data" in entry else [dict(entry)])]
        except (KeyError, TypeError, AttributeError, ValueError):
            raise InputError(f"Entry {number} is not a Label Studio task with an item_id.") from None
    cells = frame_cells(pd.DataFrame([row for _, row in rows], dtype=object)).set_axis([number for number, _ in rows])
    if "labels" in cells:  # a plain list of rows
        return cells
    return cells.reindex(columns=list(dict.fromkeys([*cells, "item_id", "annotation_id"])), fill_value="")


def from_flat_export(cells: pd.DataFrame) -> pd.DataFrame:
    """The columns item_id and labels, with each item's newest annotation."""
    if "item_id" not in cells:
        raise InputError("The tasks have no item_id, so they did not come from b2m next.")
    if CONTROL not in cells and (others := [name for name in cells if name not in FLAT_KEYS]):
        raise InputError(f"The choices must be named {CONTROL!r}, as in the configuration. Found {listed(others)}.")
    cells = cells.reindex(columns=["item_id", "annotation_id", "updated_at", CONTROL], fill_value="")
    labels = [_choices(cell) if done else "" for cell, done in zip(cells[CONTROL], cells["annotation_id"], strict=True)]
    times = pd.to_datetime(cells["updated_at"], format="ISO8601", utc=True, errors="coerce")
    rows = cells[["item_id"]].assign(labels=labels, done=cells["annotation_id"] != "", time=times)
    rows = rows.sort_values(["done", "time"], ascending=False, kind="stable")
    versions = rows[rows["done"]].groupby("item_id")["labels"].nunique()
    if disputed := versions.index[versions > 1].tolist():
        note(f"Annotations disagree on {listed(disputed)}. The newest is taken.")
    return rows.drop_duplicates("item_id")[["item_id", "labels"]].sort_index()


def _flattened(task: dict[str, Any]) -> list[dict[str, Any]]:
    item, rows = {"item_id": task["data"]["item_id"]}, []
    for annotation in reversed(task.get("annotations") or []):  # where the times tie, the last is the newest
        if annotation.get("was_cancelled"):
            continue
        chosen = {
            part["from_name"]: part["value"] for part in annotation["result"] if "choices" in part.get("value", {})
        }
        rows.append(item | chosen | {"annotation_id": "yes", "updated_at": annotation.get("updated_at")})
    return rows or [item]


def _choices(cell: str) -> str:
    """As a JSON list, in which a comma separates nothing."""
    try:
        value = json.loads(cell) if cell.startswith("{") else {"choices": [cell] if cell else []}
        return as_text(sorted(value["choices"]))
    except (ValueError, KeyError, TypeError):
        return as_text([cell])
