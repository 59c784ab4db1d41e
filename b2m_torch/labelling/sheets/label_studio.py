"""Tasks and a labelling configuration for Label Studio."""

import base64
import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from b2m_torch.data.images import thumbnail
from b2m_torch.io.label_studio import CONTROL

OBJECT = "text"
MODEL_VERSION = "b2m"  # Label Studio shows the suggestions of one version only


def task_text(cells: pd.Series) -> str:
    return cells.iloc[0] if len(cells) == 1 else "\n".join(f"{name}: {cell}" for name, cell in cells.items())


def tasks(
    items: pd.DataFrame, tags: list[str], suggested: np.ndarray, p: np.ndarray | None, image_column: str | None
) -> str:
    """A task's score is the chance that its suggestions are exactly right, if the tags were independent."""
    scores = np.zeros(len(items)) if p is None else np.where(suggested, p, 1 - p).prod(1)
    result = []
    for (item_id, cells), chosen, score in zip(items.iterrows(), suggested, scores, strict=True):
        value = {"choices": [_shown(tags[tag]) for tag in np.flatnonzero(chosen)]}
        choices = [{"from_name": CONTROL, "to_name": OBJECT, "type": "choices", "value": value}] if chosen.any() else []
        prediction = {"model_version": MODEL_VERSION, "score": float(score), "result": choices}
        data = {OBJECT: task_text(cells) or item_id, "item_id": item_id}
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
        ElementTree.SubElement(
            choices, "Choice", {"value": _shown(tag)} | ({"hint": _shown(description)} if description else {})
        )
    ElementTree.indent(view)
    return ElementTree.tostring(view, encoding="unicode") + "\n"


def _shown(text: str) -> str:
    """Label Studio would take $5 for a task's field, and XML has no control characters. Tags match either way."""
    return re.sub("[\0-\x1f\ufffe\uffff]", "", text).replace("$", "＄")
