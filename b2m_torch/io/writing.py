"""Tables that we write. Users' text stays text in a spreadsheet."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from b2m_torch._utils.options import one_of
from b2m_torch.errors import InputError
from b2m_torch.io.storage import replacing

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
SHEET_SHAPE = (1_048_575, 16_384)


def prediction_table(
    ids: list[str] | None, label_names: list[str], probabilities: np.ndarray, decisions: np.ndarray
) -> pd.DataFrame:
    """Columns `id` (or `row`, from 1), `tags` and `p_<label>`."""
    keys = {"row": range(1, len(decisions) + 1)} if ids is None else {"id": ids}
    tags = pd.DataFrame({**keys, "tags": tag_cells(decisions, label_names)})
    return tags.join(probability_columns(probabilities, label_names))


def probability_columns(p: np.ndarray, label_names: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame(p.astype(float).round(6), columns=[f"p_{name}" for name in label_names])


def tag_cells(y: np.ndarray, label_names: Sequence[str]) -> list[str]:
    """Each row of y (M, L) as `a; b` or `none`. An unknown label is `a?`."""
    names = np.array(label_names, dtype=object)
    return ["; ".join([*names[row == 1], *names[np.isnan(row)] + "?"]) or "none" for row in y]


def check_table_path(path: Path) -> str:
    return one_of("file type to write", path.suffix.lower(), SUFFIXES)


def write_table(table: pd.DataFrame, path: Path) -> None:
    check_table_path(path)
    with replacing(path) as draft:
        fill_file(table, draft)


def fill_file(table: pd.DataFrame, path: Path, *, encoding: str = "utf-8") -> None:
    suffix = check_table_path(path)
    if suffix == ".xlsx":
        _write_workbook(table, path)
    elif suffix == ".parquet":
        table.to_parquet(path, index=False)
    elif suffix == ".jsonl":
        table.to_json(path, orient="records", lines=True, force_ascii=False)
    else:
        quoted = table.apply(lambda column: column if column.dtype.kind in "biuf" else column.map(_as_text))
        separator = "\t" if suffix == ".tsv" else ","
        # With this line ending, a cell with either of its characters gets quotes.
        quoted.rename(columns=_as_text).to_csv(
            path, index=False, sep=separator, encoding=encoding, lineterminator="\r\n"
        )


def _as_text(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS) else cell


def text_cell(sheet: Any, text: str) -> Any:
    """For an openpyxl sheet."""
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", text))
    cell.data_type = "s"  # openpyxl takes text that starts with = for a formula
    return cell


def _write_workbook(table: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook

    if any(size > limit for size, limit in zip(table.shape, SHEET_SHAPE, strict=True)):
        raise InputError(f"{len(table):,} rows of {table.shape[1]:,} columns do not fit on a sheet. Write a .csv file.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in chain([table.columns], table.itertuples(index=False, name=None)):
        sheet.append([text_cell(sheet, value) if isinstance(value, str) else value for value in row])
    book.save(path)
