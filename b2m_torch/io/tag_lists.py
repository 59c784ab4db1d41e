"""The tags that a user names: in a call, or in a file with one on each line or a table with descriptions."""

import csv
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from b2m_torch._utils.limits import check_size
from b2m_torch.errors import InputError
from b2m_torch.io.cells import read_cells
from b2m_torch.io.files import format_suffix, listed, note, only_the_encoding, open_text, reading, settling
from b2m_torch.io.grids import NoSuchColumn
from b2m_torch.io.table import SPREADSHEET_ERROR, SPREADSHEET_ERRORS, as_text, column_key, refuse_cells
from b2m_torch.io.tag_cells import STRONG, tag_key

NAME_COLUMNS = ("tag", "tags", "name", "label", "labels", "tagname", "labelname", "category", "class")
TEXT_COLUMNS = ("description", "definition", "meaning", "desc", "explanation")


def described_tags(given: str | Iterable[object], existing: Sequence[str] = ()) -> dict[str, str]:
    """Checked names with their descriptions, which only a dictionary has."""
    texts = given if isinstance(given, Mapping) else {}
    by_name = {" ".join(as_text(name).split()): " ".join(as_text(text).split()) for name, text in texts.items()}
    return {name: by_name.get(name, "") for name in new_tags(given, existing)}


def new_tags(given: str | Iterable[object], existing: Sequence[str] = ()) -> list[str]:
    """Checked names. In one string, semicolons or lines separate them or, if it has none, commas."""
    if isinstance(given, str):
        given = re.split(f"[{STRONG}]" if re.search(f"[{STRONG}]", given) else "[,，、،]", given)
    names = [name for name in (" ".join(as_text(entry).split()) for entry in given) if name]
    check_size(labels=len(existing) + len(names))
    seen = {tag_key(name).rstrip("?"): name for name in existing}
    for name in names:
        key = tag_key(name).rstrip("?")
        if key in ("none", "") or ";" in key:
            raise InputError(f"{name!r} cannot be a tag: in a sheet, none, ? and ; have meanings of their own.")
        if key in seen:
            raise InputError(f"The tag {name!r} could not be told from {seen[key]!r}, which is there already.")
        seen[key] = name
    if not names:
        raise InputError("No tags are named. Give them as --labels a,b,c.")
    return names


def typed_tags(text: str) -> dict[str, str]:
    """One on each line, with any description after " = " or a tab. A lone line may list several."""
    pairs = [[*re.split(r"\s=\s|\t", line.strip(), maxsplit=1), ""][:2] for line in text.splitlines() if line.strip()]
    if not pairs:
        raise InputError("No tags are named. Type one on each line.")
    if len(pairs) == 1 and not pairs[0][1]:
        return described_tags(pairs[0][0])
    new_tags([name for name, _ in pairs])
    return described_tags(dict(pairs))


def read_tag_list(path: Path) -> dict[str, str]:
    """Each tag's description, or ''."""
    with reading(path), only_the_encoding():
        pairs = _pairs(path)
        new_tags([name for name, _ in pairs])  # a dictionary would hide a repeated name
        return described_tags(dict(pairs))


def _pairs(path: Path) -> list[tuple[str, str]]:
    suffix = format_suffix(path)
    if suffix not in (".xlsx", ".parquet", ".jsonl", ".ndjson"):
        with open_text(path) as text:
            content = text.read()
        if suffix == ".json":
            return _from_json(content, path)
        lines = [line for line in content.splitlines() if line.strip(" \t,;")]
        rows = [list(map(column_key, re.split(r"[,;\t|]", line.replace('"', "")))) for line in lines]
        is_table = suffix in (".csv", ".tsv", ".tab") and bool(rows)
        has_header = any(len(row) > 1 and set(row) & set(NAME_COLUMNS) for row in rows[:10])
        if not has_header and not (is_table and min(map(len, rows)) > 1):
            names = [next(csv.reader([line], delimiter="\0"))[0] if is_table else line for line in lines]
            return [(name, "") for name in names[is_table and rows[0][0] in NAME_COLUMNS[:2] + NAME_COLUMNS[3:5] :]]
    for name in NAME_COLUMNS:
        try:
            return _from_table(read_cells(path, name))
        except NoSuchColumn:
            continue
    with settling(header=False):
        return _from_table(read_cells(path))


def _from_json(content: str, path: Path) -> list[tuple[str, str]]:
    with suppress(ValueError, TypeError, RecursionError):
        value = json.loads(content)
        if isinstance(value, dict):
            return [(name, as_text(text)) for name, text in value.items()]
        if isinstance(value, list) and all(isinstance(name, str) for name in value):
            return [(name, "") for name in value]
    return _from_table(read_cells(path))


def _from_table(cells: pd.DataFrame) -> list[tuple[str, str]]:
    def column(keys: tuple[str, ...], others: list[str]) -> str | None:
        return next((name for key in keys for name in cells if column_key(name) == key), next(iter(others), None))

    names = column(NAME_COLUMNS, list(cells))
    texts = column(TEXT_COLUMNS, [name for name in cells if name != names] if cells.shape[1] == 2 else [])
    if unused := [name for name in cells if name not in (names, texts)]:
        note(f"The tags are in {names!r}, and these columns are not used: {listed(unused)}.")
    refuse_cells(cells[names], cells[names].isin(SPREADSHEET_ERRORS), SPREADSHEET_ERROR)
    return [(row[names], row[texts] if texts else "") for _, row in cells.iterrows() if row[names]]
