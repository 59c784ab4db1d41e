"""Tables that we write. Users' text stays text in a spreadsheet."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from b2m_torch._utils.options import one_of
from b2m_torch.io.table import UNWRITABLE, column_key
from b2m_torch.io.workbooks import write_workbook
from b2m_torch.storage.atomic import replacing

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl")
FORMULA = re.compile(r"'* *[=+\-@\t\r]")
ESCAPED = r"^'('* *[=+\-@\t\r])"  # what a reader turns back


def check_table_path(path: Path) -> str:
    return one_of("file type to write", path.suffix.lower(), SUFFIXES)


def write_table(table: pd.DataFrame, path: Path) -> None:
    check_table_path(path)
    with replacing(path) as draft:
        fill_file(table, draft)


def fill_file(table: pd.DataFrame, path: Path, *, needs_mark: bool = False) -> None:
    suffix = check_table_path(path)
    if suffix == ".xlsx":
        write_workbook(table, path)
    elif suffix == ".parquet":
        table.to_parquet(path, index=False)
    elif suffix == ".jsonl":
        table.to_json(path, orient="records", lines=True, force_ascii=False)
    else:
        quoted = table.apply(lambda column: column if column.dtype.kind in "biuf" else column.map(_as_text))
        separator = "\t" if suffix == ".tsv" else ","
        texts = [quoted.columns, *(column for _, column in quoted.items() if column.dtype.kind not in "biuf")]
        # Without the mark at its start, Excel takes UTF-8 for a local encoding.
        is_ascii = not needs_mark and all(str(cell).isascii() for cells in texts for cell in cells)
        encoding = "utf-8" if is_ascii else "utf-8-sig"
        # With this line ending, a cell with either of its characters gets quotes.
        quoted.rename(columns=_as_text).to_csv(
            path, index=False, sep=separator, encoding=encoding, lineterminator="\r\n"
        )


def _as_text(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    if not isinstance(cell, str):
        return cell
    return "'" * bool(FORMULA.match(cell)) + UNWRITABLE.sub("\ufffd", cell)


def is_our_header(names: Iterable[str]) -> bool:
    """Whether the table's apostrophes before formulas are ours."""
    keys = list(map(column_key, names))
    return "itemid" in keys or ("tags" in keys and any(name.startswith("p_") for name in names))
