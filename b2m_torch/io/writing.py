"""Tables that we write. Users' text stays text in a spreadsheet."""

import re
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from b2m_torch._utils.options import one_of
from b2m_torch.io import spss
from b2m_torch.io.table import UNWRITABLE, column_key
from b2m_torch.io.workbooks import write_workbook
from b2m_torch.storage.atomic import replacing

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl")
TABLE_OUTPUTS = (*SUFFIXES, ".sav")  # nobody fills in a sheet in SPSS
FORMULA = re.compile(r"'* *[=+\-@\t\r]")
ESCAPED = r"^'('* *[=+\-@\t\r])"  # what a reader turns back
Parts = Callable[[], Iterable[pd.DataFrame]]  # gives a table's parts, one or more, anew at each call


def check_table_path(path: Path) -> str:
    suffix = one_of("file type to write", path.suffix.lower(), TABLE_OUTPUTS)
    if suffix == ".sav":
        spss.library()  # a missing pyreadstat is named before the table is computed
    return suffix


def write_table(table: pd.DataFrame, path: Path) -> None:
    write_parts(lambda: [table], path)


def write_parts(parts: Parts, path: Path) -> None:
    check_table_path(path)
    with replacing(path) as draft:
        fill_file(parts, draft)


def fill_file(parts: Parts, path: Path, *, needs_mark: bool = False) -> None:
    """Only a workbook and an SPSS file hold all parts at once."""
    suffix = check_table_path(path)
    if suffix == ".xlsx":
        write_workbook(pd.concat(parts()), path)
    elif suffix == ".sav":
        spss.write_spss(pd.concat(parts()), path)
    elif suffix == ".parquet":
        tables = (pa.Table.from_pandas(part, preserve_index=False) for part in parts())
        with parquet.ParquetWriter(path, (first := next(tables)).schema) as writer:
            for table in chain([first], tables):
                writer.write_table(table.cast(first.schema))
    elif suffix == ".jsonl":
        with path.open("w", encoding="utf-8", newline="") as file:
            for part in parts():
                file.write(part.to_json(orient="records", lines=True, force_ascii=False, date_format="iso"))
    else:
        # Without the mark at its start, Excel takes UTF-8 for a local encoding.
        encoding = "utf-8" if not needs_mark and all(map(_is_ascii, parts())) else "utf-8-sig"
        with path.open("w", encoding=encoding, newline="") as file:
            for number, part in enumerate(parts()):
                quoted = part.apply(lambda column: column if column.dtype.kind in "biuf" else column.map(_as_text))
                # With this line ending, a cell with either of its characters gets quotes.
                quoted.rename(columns=_as_text).to_csv(
                    file, index=False, header=not number, sep="\t" if suffix == ".tsv" else ",", lineterminator="\r\n"
                )


def _is_ascii(table: pd.DataFrame) -> bool:
    texts = [table.columns, *(column for _, column in table.items() if column.dtype.kind not in "biuf")]
    return all(str(_as_text(cell)).isascii() for cells in texts for cell in cells)


def _as_text(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    if not isinstance(cell, str):
        return cell
    return "'" * bool(FORMULA.match(cell)) + UNWRITABLE.sub("\ufffd", cell)


def is_our_header(names: Iterable[str]) -> bool:
    """Whether the table's apostrophes before formulas are ours."""
    keys = list(map(column_key, names))
    return "itemid" in keys or ("tags" in keys and any(name.startswith("p_") for name in names))
