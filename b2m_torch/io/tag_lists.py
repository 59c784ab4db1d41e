"""A file of tags: one on each line, or a table of tags and descriptions."""

import json
import re
from pathlib import Path

import pandas as pd

from b2m_torch.errors import InputError
from b2m_torch.io.cells import TABLE_SUFFIXES, column_key, read_cells
from b2m_torch.io.files import format_suffix, listed, note, open_text, reading
from b2m_torch.io.tag_cells import described_tags, new_tags

NAME_COLUMNS = ("tag", "tags", "name", "label", "labels", "tagname", "labelname", "category", "class")
TEXT_COLUMNS = ("description", "definition", "meaning", "desc", "explanation")


def read_tag_list(path: Path) -> dict[str, str]:
    """Each tag's description, or ''."""
    with reading(path):
        pairs = _pairs(path)
        new_tags([name for name, _ in pairs])  # a dictionary would hide a repeated name
        return described_tags(dict(pairs))


def _pairs(path: Path) -> list[tuple[str, str]]:
    suffix = format_suffix(path)
    if suffix in (".xlsx", ".parquet", ".jsonl", ".ndjson"):
        return _from_table(read_cells(path, header_names=NAME_COLUMNS + TEXT_COLUMNS))
    with open_text(path) as text:
        content = text.read()
    if suffix == ".json":
        try:
            value = json.loads(content)
            return [(str(name), value[name] if isinstance(value, dict) else "") for name in value]
        except (ValueError, TypeError, RecursionError):
            raise InputError("This is no JSON list of tags, nor an object of tags and descriptions.") from None

    lines = [line for line in content.splitlines() if line.strip(" \t,;")]
    cells = [list(map(column_key, re.split(r"[,;\t|]", line.replace('"', "")))) for line in lines]
    is_table = suffix in TABLE_SUFFIXES
    has_header = any(
        (is_table or len(row) > 1)
        and set(row) & set(NAME_COLUMNS)
        and (len(row) == 1) == (n == 0 and max(map(len, cells)) == 1)
        for n, row in enumerate(cells[:10])
    )
    if has_header or (is_table and lines and min(map(len, cells)) > 1):
        return _from_table(read_cells(path, header_names=NAME_COLUMNS + TEXT_COLUMNS))
    return [(line, "") for line in lines]


def _from_table(cells: pd.DataFrame) -> list[tuple[str, str]]:
    def column(keys: tuple[str, ...], others: list[str]) -> str | None:
        return next((name for key in keys for name in cells if column_key(name) == key), next(iter(others), None))

    names = column(NAME_COLUMNS, list(cells))
    texts = column(TEXT_COLUMNS, [name for name in cells if name != names] if cells.shape[1] == 2 else [])
    if unused := [name for name in cells if name not in (names, texts)]:
        note(f"The tags are in {names!r}, and these columns are not used: {listed(unused)}.")
    return [(row[names], row[texts] if texts else "") for _, row in cells.iterrows() if row[names]]
