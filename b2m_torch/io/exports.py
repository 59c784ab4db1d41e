"""Other tools' exports as plain tables, with the answers in a column `labels`."""

import re
from itertools import islice, product
from pathlib import Path
from typing import Any

import pandas as pd

from b2m_torch.errors import InputError
from b2m_torch.io import label_studio
from b2m_torch.io.files import ReadOptions, open_text
from b2m_torch.io.table import TEXT, as_text, with_times
from b2m_torch.io.tag_cells import structure

PRODIGY_COLUMNS = ["label", "accept", "answer", "options", "config"]
FASTTEXT_LABEL = re.compile(r"(?<![^\s,])__label__([^\s,]+)\s*,?")


def as_labelled_table(cells: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    """Any other table passes."""
    if label_studio.is_export(cells):
        return label_studio.read_export(cells, options.answers)
    if {"item_id", "labels", "unknown"} <= set(cells) and cells["unknown"].str.startswith("[").all():
        return _from_our_export(cells)
    return _from_prodigy(cells) if _is_prodigy(cells) else _with_label_names(cells)


def spreads_items(cells: pd.DataFrame) -> bool:
    """Whether an item may have several rows, anywhere in the file."""
    return label_studio.is_export(cells) or _is_prodigy(cells)


def _is_prodigy(cells: pd.DataFrame) -> bool:
    verdicts = set(cells["answer"]) - {""} if "answer" in cells and ("label" in cells or "accept" in cells) else set()
    return bool(verdicts) and verdicts <= {"accept", "reject", "ignore"}


def read_fasttext(path: Path, options: ReadOptions) -> pd.DataFrame | None:
    """None unless most lines start with `__label__`."""
    with open_text(path, options.encoding, options.part_rows) as text:
        sample = [line.startswith("__label__") for line in map(str.strip, islice(text, 100)) if line]
        if not sample or 2 * sum(sample) < len(sample):
            return None
        text.seek(0)
        lines = {number: line for number, line in enumerate(text, start=1) if line.strip()}
    rows = [
        (FASTTEXT_LABEL.sub("", line).strip(), as_text(FASTTEXT_LABEL.findall(line) or "")) for line in lines.values()
    ]
    return pd.DataFrame(rows, list(lines), ["text", "labels"], dtype=TEXT)


def with_ids(record: dict[str, Any]) -> dict[str, Any]:
    """Prodigy keeps them in `meta`."""
    meta = record["meta"] if isinstance(record.get("meta"), dict) and "answer" in record else {}
    return {name: meta[name] for name in ("item_id", "id") if name in meta} | record


def _with_label_names(cells: pd.DataFrame) -> pd.DataFrame:
    """Many sets on Hugging Face have each label twice: as a number, and by name. As a feature, one would leak."""
    for numbers, names in product(("label", "labels"), ("label_text", "labels_text", "label_name", "label_names")):
        if numbers in cells and names in cells and cells[numbers].str.fullmatch(r"[-\d\[\], ]*").all():
            cells = cells.assign(**{numbers: cells[names]}).drop(columns=names)
            cells.attrs["other_names"] = {names: numbers}
    return cells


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
    return with_times(rows.rename(columns={} if "item_id" in rows else {"id": "item_id"}), times[is_first])


def _from_our_export(cells: pd.DataFrame) -> pd.DataFrame:
    pairs = zip(map(structure, cells["labels"]), map(structure, cells["unknown"]), strict=True)
    labels = [as_text([*(present or ()), *(f"{tag}?" for tag in unknown or ())]) for present, unknown in pairs]
    return cells.drop(columns="unknown").assign(labels=pd.Series(labels, cells.index, TEXT))
