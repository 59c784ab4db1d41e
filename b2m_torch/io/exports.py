"""Other tools' exports as plain tables, with the answers in a column `labels`."""

import json
import re
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from b2m_torch.errors import InputError, listed, note
from b2m_torch.io.files import open_text
from b2m_torch.io.table import TEXT, as_text
from b2m_torch.io.tag_cells import structure

CONTROL = "tags"  # the name of the choices in the Label Studio configuration that we write
ANNOTATION_COLUMNS = [
    "annotation_id",
    "annotator",
    "created_at",
    "updated_at",
    "lead_time",
    "agreement",
    "ground_truth",
]
PRODIGY_COLUMNS = ["label", "accept", "answer", "options", "config"]
FASTTEXT_LABEL = re.compile(r"(?<![^\s,])__label__([^\s,]+)\s*,?")


def as_labelled_table(cells: pd.DataFrame) -> pd.DataFrame:
    """Any other table passes."""
    if "annotation_id" in cells and "labels" not in cells:
        return _from_label_studio(cells)
    if {"item_id", "labels", "unknown"} <= set(cells) and cells["unknown"].str.startswith("[").all():
        return _from_our_export(cells)
    is_prodigy = "answer" in cells and ("label" in cells or "accept" in cells) and len(cells)
    return (
        _from_prodigy(cells) if is_prodigy and cells["answer"].isin(["accept", "reject", "ignore", ""]).all() else cells
    )


def read_fasttext(path: Path, encoding: str | None) -> pd.DataFrame | None:
    """None unless most lines start with `__label__`."""
    with open_text(path, encoding) as text:
        sample = [line.startswith("__label__") for line in map(str.strip, islice(text, 100)) if line]
        if not sample or 2 * sum(sample) < len(sample):
            return None
        text.seek(0)
        lines = {number: line for number, line in enumerate(text, start=1) if line.strip()}
    rows = [
        (FASTTEXT_LABEL.sub("", line).strip(), as_text(FASTTEXT_LABEL.findall(line) or "")) for line in lines.values()
    ]
    return pd.DataFrame(rows, list(lines), ["text", "labels"], dtype=TEXT)


def rows_of(record: dict[str, Any], number: int) -> list[dict[str, Any]]:
    """A JSON object as rows. A whole Label Studio task becomes those of a flat export, newest first."""
    if not isinstance(record.get("data"), dict) or not record.keys() & {"annotations", "predictions"}:
        meta = record["meta"] if isinstance(record.get("meta"), dict) and "answer" in record else {}
        return [{name: meta[name] for name in ("item_id", "id") if name in meta} | record]
    try:
        task = {"id": record.get("id")} | record["data"] | {"annotation_id": None}
        done = [annotation for annotation in record.get("annotations") or [] if not annotation.get("was_cancelled")]
        return [task | _flat(annotation, number) for annotation in reversed(done)] or [task]
    except (KeyError, TypeError, AttributeError):
        raise InputError(f"Entry {number} is not a Label Studio task.") from None


def _flat(annotation: dict[str, Any], number: int) -> dict[str, Any]:
    chosen: dict[str, list[Any]] = {}
    unread = []
    for part in annotation["result"]:
        if kinds := part.get("value", {}).keys() & {"choices", "taxonomy"}:
            chosen.setdefault(part.get("from_name", CONTROL), []).extend(part["value"][kinds.pop()])
        else:
            unread.append(str(part.get("from_name") or part.get("type")))
    if CONTROL not in chosen and len(chosen) > 1:
        raise InputError(
            f"Entry {number} has choices named {listed(list(chosen))}. The tags must be named {CONTROL!r}."
        )
    if unread and not chosen:
        raise InputError(f"Entry {number} has only {listed(unread)}, which are no choices. Export the tags as choices.")
    name = CONTROL if CONTROL in chosen else next(iter(chosen), CONTROL)
    if others := unread + [other for other in chosen if other != name]:
        note(f"Of the annotations, these parts are not read: {listed(others)}.")
    person = annotation.get("completed_by")
    return {
        "annotation_id": annotation.get("id") or "yes",
        "annotator": person.get("email") or person.get("id") if isinstance(person, dict) else person,
        "updated_at": annotation.get("updated_at"),
        "ground_truth": annotation.get("ground_truth"),
        "control": name if chosen else None,
        CONTROL: {"choices": chosen.get(name, [])},
    }


def _from_label_studio(cells: pd.DataFrame) -> pd.DataFrame:
    """One row for each task, with its ground truth or newest annotation. `attrs["people"]` has each person's."""
    own = [name for name in cells if name not in (*ANNOTATION_COLUMNS, CONTROL, "control")]
    unknown = [name for name in own if name not in ("id", "item_id", "text", "image")]
    if "control" in cells and len(controls := sorted(set(cells["control"]) - {""})) > 1:
        raise InputError(f"The annotations have choices named {listed(controls)}. Keep those named {CONTROL!r} only.")
    if CONTROL not in cells and unknown and (cells["annotation_id"] != "").any():
        raise InputError(f"The choices must be named {CONTROL!r}, as in the configuration. Found {listed(unknown)}.")
    if unknown and "item_id" in cells and "control" not in cells and CONTROL in cells:
        note(f"Of the annotations, these parts are not read: {listed(unknown)}.")

    cells = cells.reindex(columns=[*own, *ANNOTATION_COLUMNS, CONTROL], fill_value="")
    is_done, task = cells["annotation_id"] != "", "item_id" if "item_id" in cells else "id" if "id" in cells else own[0]
    rows = cells[own].assign(
        labels=[_choices(cell) if done else "" for cell, done in zip(cells[CONTROL], is_done, strict=True)],
        is_truth=cells["ground_truth"].str.lower().isin(["true", "1"]),
        is_done=is_done,
        person=cells["annotator"],
        time=_seconds(pd.to_datetime(cells["updated_at"], format="ISO8601", utc=True, errors="coerce")),
    )
    rows = rows.sort_values(["is_truth", "is_done", "time"], ascending=False, kind="stable")
    versions = rows[rows["is_done"]].groupby(task)["labels"].nunique()
    if disputed := versions.index[versions > 1].tolist():
        note(f"Annotations disagree on {listed(disputed)}. A ground truth wins, and else each person's newest.")
    rows["time"] = rows["time"].where(~rows["is_truth"], rows.groupby(task)["time"].transform("max"))
    rows["person"] = rows["person"].where(~rows["is_truth"], "")  # like an answer with no name, it settles the item
    has_truth = rows.groupby(task)["is_truth"].transform("any")
    by_person = rows[rows["is_done"] & (rows["is_truth"] | ~has_truth)].drop_duplicates([task, "person"])
    rows = rows.drop_duplicates(task).sort_index()
    table = _with_times(rows[[*own, "labels"]], rows["time"])
    people = by_person.groupby("person", sort=False)
    table.attrs["people"] = Uncopied({name: _with_times(part[[*own, "labels"]], part["time"]) for name, part in people})
    return table


def _choices(cell: str) -> str:
    """As a JSON list, since a flat export has a single choice bare, commas and all."""
    try:
        value = json.loads(cell) if cell.startswith(("{", "[")) else [cell] if cell else []
    except (ValueError, RecursionError):
        value = [cell]
    value = value.get("choices", value) if isinstance(value, dict) else value
    return as_text(sorted(value, key=str) if isinstance(value, list) else value)


def _from_prodigy(cells: pd.DataFrame) -> pd.DataFrame:
    """One row for each item. A yes or no speaks of its tag alone, and a later one overrules an earlier."""
    own = [name for name in cells if name not in PRODIGY_COLUMNS and not name.startswith("_") and name != "meta"]
    item = next((name for name in ("item_id", "id", "_input_hash", *own) if name in cells), "answer")
    full = cells.reindex(columns=[*PRODIGY_COLUMNS, "_timestamp"], fill_value="")
    said: dict[str, Any] = {}
    for key, label, accepted, answer in zip(cells[item], full["label"], full["accept"], full["answer"], strict=True):
        earlier = said.setdefault(key, "")
        if accepted and answer == "accept":
            said[key] = accepted
        elif label and answer in ("accept", "reject"):
            if earlier and not isinstance(earlier, dict):
                raise InputError(f"The item {key[:40]!r} has both a choice of tags and a yes or no. Keep one kind.")
            said[key] = (earlier or {}) | {label: answer == "accept"}
    times = pd.to_numeric(full["_timestamp"].astype(object), errors="coerce").groupby(cells[item]).transform("max")
    is_first = ~cells[item].duplicated()
    rows = cells.loc[is_first, own].assign(labels=[as_text(said[key]) for key in cells[item][is_first]])
    return _with_times(rows.rename(columns={} if "item_id" in rows else {"id": "item_id"}), times[is_first])


def _from_our_export(cells: pd.DataFrame) -> pd.DataFrame:
    pairs = zip(map(structure, cells["labels"]), map(structure, cells["unknown"]), strict=True)
    labels = [as_text([*(present or ()), *(f"{tag}?" for tag in unknown or ())]) for present, unknown in pairs]
    return cells.drop(columns="unknown").assign(labels=pd.Series(labels, cells.index, TEXT))


def _seconds(times: pd.Series) -> pd.Series:
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()


def _with_times(rows: pd.DataFrame, times: pd.Series) -> pd.DataFrame:
    rows = rows.astype(TEXT)
    rows.attrs = {"times": Uncopied(times.dropna().to_dict())}
    return rows


class Uncopied(dict[Any, Any]):
    """pandas copies a frame's attributes at every step, which for a long export would take most of the time."""

    def __deepcopy__(self, memo: object) -> "Uncopied":
        return self
