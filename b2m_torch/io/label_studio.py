"""Label Studio's exports as plain tables, with the answers in a column `labels`."""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from b2m_torch.errors import InputError, how, listed, note
from b2m_torch.io.table import Names, Uncopied, as_text, with_times

CONTROL = "tags"  # the name of the choices in the Label Studio configuration that we write
WHICH = f"The tags must be named {CONTROL!r}, as in the configuration"
OR_NAMED = ", or be named with --label-column.", "."
ANNOTATION_COLUMNS = [
    "annotation_id",
    "annotator",
    "created_at",
    "updated_at",
    "lead_time",
    "agreement",
    "ground_truth",
]
HISTORIES = ("history", "reviews", "drafts", "predictions", "annotations")


def is_task(record: dict[str, Any]) -> bool:
    return isinstance(record.get("data"), dict) and bool(record.keys() & {"annotations", "predictions"})


def is_export(cells: pd.DataFrame) -> bool:
    """Any pool may have a column annotation_id, so it takes a second sign."""
    has_sign = {"lead_time", "control", "item_id"} & set(cells) or {"annotator", CONTROL} <= set(cells)
    return "annotation_id" in cells and "labels" not in cells and bool(has_sign or _with_choices(cells))


def rows_of(record: dict[str, Any], number: int, named: Sequence[str]) -> list[dict[str, Any]]:
    """A whole task as the rows of a flat export, newest first. `named` may say which control has the tags."""
    try:
        task = {"id": record.get("id", number)} | record["data"] | {"annotation_id": None, "control": None}
        done = [annotation for annotation in record.get("annotations") or [] if not annotation.get("was_cancelled")]
        return [task | _flat(annotation, number, named) for annotation in reversed(done)] or [task]
    except (KeyError, TypeError, AttributeError):
        raise InputError(f"Entry {number} is not a Label Studio task.") from None


def _flat(annotation: dict[str, Any], number: int, named: Sequence[str]) -> dict[str, Any]:
    chosen: dict[str, list[Any]] = {}
    unread = []
    for part in annotation["result"]:
        if kinds := part.get("value", {}).keys() & {"choices", "taxonomy"}:
            chosen.setdefault(part.get("from_name", CONTROL), []).extend(part["value"][kinds.pop()])
        else:
            unread.append(str(part.get("from_name") or part.get("type")))
    if not _control(list(chosen), named) and len(chosen) > 1:
        raise InputError(f"Entry {number} has choices named {listed(list(chosen))}. {WHICH}{how(*OR_NAMED)}")
    if unread and not chosen:
        raise InputError(f"Entry {number} has only {listed(unread)}, which are no choices. Export the tags as choices.")
    name = _control(list(chosen), named) or next(iter(chosen), CONTROL)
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


def read_export(cells: pd.DataFrame, named: Sequence[str]) -> pd.DataFrame:
    """One row for each task, with its ground truth or newest annotation. `attrs["people"]` has each person's."""
    found = _with_choices(cells)
    control = _control(list(cells), named) or (found[0] if len(found) == 1 else CONTROL)
    cells = cells.rename(columns={control: CONTROL, CONTROL: f"{CONTROL} (other)"} if control != CONTROL else {})
    # These lists of records hold the answers once more.
    results = [name for name in cells if name in HISTORIES and cells[name].str.fullmatch(r"(?s)|\[(\s*\{.*)?\]").all()]
    own = [name for name in cells if name not in (*ANNOTATION_COLUMNS, *results, CONTROL, "control")]
    unknown = [name for name in own if name not in ("id", "item_id", "text", "image")]
    if "control" in cells and len(controls := sorted(set(cells["control"]) - {""})) > 1:
        raise InputError(f"The annotations have choices named {listed(controls)}. Keep those named {CONTROL!r} only.")
    if CONTROL not in cells and unknown and (cells["annotation_id"] != "").any():
        raise InputError(f"Any of {listed(unknown)} could have the choices. {WHICH}{how(*OR_NAMED)}")
    if unknown and "item_id" in cells and "control" not in cells and CONTROL in cells:
        note(f"Of the annotations, these parts are not read: {listed(unknown)}.")

    cells = cells.reindex(columns=[*own, *ANNOTATION_COLUMNS, CONTROL, "control"], fill_value="")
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
    table = with_times(rows[[*own, "labels"]], rows["time"])
    people = by_person.groupby("person", sort=False)
    table.attrs["people"] = Uncopied({name: with_times(part[[*own, "labels"]], part["time"]) for name, part in people})
    table.attrs["other_names"] = dict.fromkeys([control, *cells["control"].unique()], "labels")
    return table


def _choices(cell: str) -> str:
    """As a JSON list, since a flat export has a single choice bare, commas and all."""
    try:
        value = json.loads(cell) if cell.startswith(("{", "[")) else [cell] if cell else []
    except (ValueError, RecursionError):
        value = [cell]
    value = value.get("choices", value) if isinstance(value, dict) else value
    if not isinstance(value, list):
        return as_text(value)
    # In this tool's exports, a choice that is a list is a path in a taxonomy or in nested choices.
    return as_text(
        [{"taxonomy": [choice]} if isinstance(choice, list) else choice for choice in sorted(value, key=str)]
    )


def _with_choices(cells: pd.DataFrame) -> list[str]:
    return [name for name in cells if cells[name].str.match(r'\[?\{\s*"(choices|taxonomy)"').any()]


def _control(names: list[str], named: Sequence[str]) -> str | None:
    return next(filter(None, map(Names(names).find, [*named, CONTROL])), None)


def _seconds(times: pd.Series) -> pd.Series:
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
