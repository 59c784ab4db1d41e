"""The one reader of tables, for data sets, pools and sheets: a file as text cells, before any column has a meaning."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import pandas as pd

from b2m_torch._utils.limits import check_memory, check_size
from b2m_torch.errors import InputError, unknown_name
from b2m_torch.io import documents, exports, label_studio
from b2m_torch.io.arrow import arrow_cells, read_arrow
from b2m_torch.io.delimited import read_delimited
from b2m_torch.io.files import GUESSED, ReadOptions, format_suffix, open_text
from b2m_torch.io.headers import named_frame
from b2m_torch.io.surveys import without_question_rows
from b2m_torch.io.table import TEXT, Names, Uncopied
from b2m_torch.io.values import as_cell, text_cells
from b2m_torch.io.workbooks import read_xlsx

DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".train", ".valid", ".test")
ARROW_SUFFIXES, JSON_SUFFIXES = (".parquet", ".arrow", ".feather"), (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (
    *DELIMITED_SUFFIXES,
    ".xlsx",
    *ARROW_SUFFIXES,
    *JSON_SUFFIXES,
    *documents.MAIL_SUFFIXES,
    *documents.RECORD_SUFFIXES,
)


def read_cells(path: Path, options: ReadOptions, key: str | None = None) -> pd.DataFrame:
    """Every cell as `as_text` gives it. Call it inside `reading(path)`.

    The index is the row's number as a spreadsheet shows it. Columns with no name are `column_1`, `column_2`, ….
    Another tool's export comes as a table with a column `labels`. `key` is a column that the file must have; it then
    decides the header, the separator and a workbook's sheet.

    `attrs` may hold `has_header`, `is_workbook`, the `separator`, the `repeated` names, `other_names` for columns, the
    `classes` that columns declare, columns of `texts` and `bookkeeping`, `pictures` by the names in their cells, and
    `times`, by row, at which an export's answers were given.
    """
    suffix = format_suffix(path)
    if suffix in ARROW_SUFFIXES:
        cells = arrow_cells(read_arrow(path, is_parquet=suffix == ".parquet"))
    elif suffix in JSON_SUFFIXES:
        cells = _read_json(path, options, is_one_list=suffix == ".json")
    elif suffix == ".xlsx":
        cells = read_xlsx(path, options, key)
    elif suffix in documents.MAIL_SUFFIXES:
        cells = documents.read_mail(path)
    elif (cells := documents.read_records(path, options.encoding)) is None:
        if suffix in documents.RECORD_SUFFIXES:
            raise InputError("No record begins in its first lines, as with TY or PMID.")
        cells = exports.read_fasttext(path, options.encoding)
    return finished(read_delimited(path, options, key) if cells is None else cells, options)


def frame_cells(frame: pd.DataFrame, options: ReadOptions = GUESSED) -> pd.DataFrame:
    """A data frame in the form that `read_cells` gives, with rows numbered from 1."""
    check_size(rows=len(frame))
    pictures = Uncopied()
    columns = {place: text_cells(frame.iloc[:, place], pictures).array for place in range(frame.shape[1])}
    cells = named_frame(pd.DataFrame(columns, range(1, len(frame) + 1)), list(map(str, frame.columns)))
    cells.attrs["pictures"] = pictures
    return finished(cells, options)


def finished(cells: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    """The steps that all formats share."""
    check_size(rows=len(cells), features=cells.shape[1])
    cells = exports.as_labelled_table(without_question_rows(cells), options)
    for name in options.ignored:
        if (found := Names(cells.columns, cells.attrs.get("other_names")).find(name)) is None:
            raise unknown_name("column to ignore", name, list(cells.columns))
        cells = cells.drop(columns=found)
    return cells


def _read_json(path: Path, options: ReadOptions, *, is_one_list: bool) -> pd.DataFrame:
    check_memory(4 * path.stat().st_size, "Reading the file", "Take a sample of the rows")
    numbers, rows = [], []
    with open_text(path, options.encoding) as text:
        for number, record in _listed_records(text) if is_one_list else _line_records(text):
            is_task = label_studio.is_task(record)
            for row in label_studio.rows_of(record, number, options.answers) if is_task else [exports.with_ids(record)]:
                numbers.append(number)
                rows.append({name.strip(): as_cell(value, {}) for name, value in row.items()})
            check_size(rows=len(rows))
    return pd.DataFrame(rows, index=numbers, dtype=TEXT).fillna("")


def _listed_records(text: IO[str]) -> Iterable[tuple[int, dict[str, Any]]]:
    try:
        records = json.load(text)
    except (json.JSONDecodeError, RecursionError) as error:
        advice = " If it has an object on each line, call it .jsonl." if "Extra data" in str(error) else ""
        raise InputError(f"The file is cut off or is not JSON ({error}).{advice}") from None
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise InputError("A table in JSON is a list of tasks or other objects, and this is not.")
    return enumerate(records, start=1)


def _line_records(text: IO[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(text, start=1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise InputError(f"Row {number} is cut off or is not one JSON object: {line.strip()[:40]!r}")
        yield number, record
