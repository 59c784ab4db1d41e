"""The one reader of tables, for data sets, pools and sheets: a file as text cells, before any column has a meaning."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import pandas as pd

from b2m_torch._utils.limits import check_file_size, check_memory, check_size
from b2m_torch.errors import InputError, unknown_name
from b2m_torch.io import exports
from b2m_torch.io.delimited import read_delimited
from b2m_torch.io.files import GUESSED, ReadOptions, format_suffix, open_bytes, open_text
from b2m_torch.io.headers import named_frame
from b2m_torch.io.table import TEXT, Names, as_text
from b2m_torch.io.workbooks import read_xlsx

DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".train", ".valid", ".test")
TABLE_SUFFIXES = (*DELIMITED_SUFFIXES, ".xlsx", ".parquet", ".json", ".jsonl", ".ndjson")


def read_cells(path: Path, options: ReadOptions, key: str | None = None) -> pd.DataFrame:
    """Every cell as `as_text` gives it. Call it inside `reading(path)`.

    The index is the row's number as a spreadsheet shows it. Columns with no name are `column_1`, `column_2`, ….
    Another tool's export comes as a table with a column `labels`. `key` is a column that the file must have; it then
    decides the header, the separator and a workbook's sheet. `attrs` may hold `has_header`, `is_workbook`, the
    `separator`, the `repeated` names, and `times`, by row, at which an export's answers were given.
    """
    suffix = format_suffix(path)
    if suffix == ".parquet":
        cells = _read_parquet(path)
    elif suffix in (".json", ".jsonl", ".ndjson"):
        cells = _read_records(path, options.encoding, is_one_list=suffix == ".json")
    else:
        cells = read_xlsx(path, options, key) if suffix == ".xlsx" else exports.read_fasttext(path, options.encoding)
        cells = read_delimited(path, options, key) if cells is None else cells
    check_size(rows=len(cells), features=cells.shape[1])
    return _without(exports.as_labelled_table(cells), options.ignored)


def frame_cells(frame: pd.DataFrame, options: ReadOptions = GUESSED) -> pd.DataFrame:
    """A data frame in the form that `read_cells` gives, with rows numbered from 1."""
    columns = {place: list(map(as_text, frame.iloc[:, place])) for place in range(frame.shape[1])}
    cells = named_frame(pd.DataFrame(columns, range(1, len(frame) + 1), dtype=TEXT), list(map(str, frame.columns)))
    return _without(exports.as_labelled_table(cells), options.ignored)


def _without(cells: pd.DataFrame, ignored: Iterable[str]) -> pd.DataFrame:
    for name in ignored:
        if (found := Names(cells.columns).find(name)) is None:
            raise unknown_name("column to ignore", name, list(cells.columns))
        cells = cells.drop(columns=found)
    return cells


def _read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow as pa
    from pyarrow import compute, parquet

    def as_cells(column: pa.ChunkedArray) -> pd.Series:
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            return compute.cast(column, pa.string()).fill_null("").to_pandas().astype(TEXT)
        return pd.Series([as_text(value) for value in column.to_pylist()], dtype=TEXT)

    with open_bytes(path) as stream:
        try:
            file = parquet.ParquetFile(stream)
            about = file.metadata
            check_size(rows=about.num_rows, features=about.num_columns)
            check_file_size(sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups)))
            check_memory(32 * about.num_rows * about.num_columns, "Reading the file", "Save the numbers as .npz")
            columns = [as_cells(column) for column in file.read(use_threads=False).columns]
        except pa.ArrowException as error:
            raise InputError(f"The file is cut off or is not Parquet ({str(error).splitlines()[0]})") from None
    cells = named_frame(pd.DataFrame(dict(enumerate(columns))), file.schema_arrow.names)
    return cells.set_axis(cells.index + 1)


def _read_records(path: Path, encoding: str | None, *, is_one_list: bool) -> pd.DataFrame:
    numbers, rows = [], []
    with open_text(path, encoding) as text:
        for number, record in _listed_records(text) if is_one_list else _line_records(text):
            for row in exports.rows_of(record, number):
                numbers.append(number)
                rows.append({name.strip(): as_text(value) for name, value in row.items()})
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
