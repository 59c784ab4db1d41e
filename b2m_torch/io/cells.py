"""A table file as a DataFrame of text cells, before any column is given a meaning."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd

from b2m_torch._utils.limits import check_file_size, check_memory, check_size
from b2m_torch.errors import InputError
from b2m_torch.io.files import format_suffix, listed, note, open_bytes, open_text, open_zip
from b2m_torch.io.table import MISSING, TEXT

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx", ".parquet", ".jsonl", ".ndjson")
SAMPLE_ROWS = 100  # how many rows decide the separator and the header
CHUNK_ROWS = 10_000  # how many rows are held as Python strings at a time
NUMBERS = re.compile(r"[-+]?\.?\d[-+\d.,;| eE]*")

Row = tuple[int, list[str]]  # its number in the file, and its cells


def read_cells(path: Path, key: str | None = None, *, header_names: Sequence[str] = ()) -> pd.DataFrame:
    """Every cell as stripped text: '' where it is empty, JSON where it is a list. Call it inside `reading(path)`.

    The index is the row's number as a spreadsheet shows it. Columns with no name are `column_1`, `column_2`, ….
    `attrs` holds `has_header` (False if there is none) and, for delimited text, the `separator`.
    `key` is a column that the file must have. It then decides the header, the separator and a workbook's sheet.
    """
    if header_names:
        for name in header_names:
            with suppress(InputError):
                return read_cells(path, name)
        key = ""
    suffix = format_suffix(path)
    if suffix in (".parquet", ".jsonl", ".ndjson"):
        cells = _read_parquet(path) if suffix == ".parquet" else _read_jsonl(path)
    else:
        cells = _read_xlsx(path, key) if suffix == ".xlsx" else _read_delimited(path, key)
    check_size(rows=len(cells), features=cells.shape[1])
    if cells.columns.has_duplicates:
        raise InputError(f"Two columns are named {cells.columns[cells.columns.duplicated()][0]!r}. Rename one.")
    return cells


def frame_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """A data frame in the form that `read_cells` gives, with rows numbered from 1."""
    if not (names := pd.Index(map(str, frame.columns))).is_unique:
        raise InputError(f"Two columns are named {names[names.duplicated()][0]!r}. Rename one.")
    columns = {name: list(map(as_text, frame.iloc[:, position])) for position, name in enumerate(names)}
    return pd.DataFrame(columns, range(1, len(frame) + 1), dtype=TEXT)


def as_text(value: object) -> str:
    if isinstance(value, np.ndarray | tuple | set):
        value = value.tolist() if isinstance(value, np.ndarray) else list(value)
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None or value is pd.NA or value != value else str(value).strip()


def _read_delimited(path: Path, key: str | None) -> pd.DataFrame:
    csv.field_size_limit(max(csv.field_size_limit(), 2**30))  # the default refuses a long document
    with open_text(path) as text:
        sample = list(islice(text, 10 * SAMPLE_ROWS))
        separator = _choose_separator(sample, key)
        text.seek(0)
        try:
            cells = _frame(_split_rows(text, separator, csv.QUOTE_MINIMAL), key)
        except _BadQuotes:
            if separator != "\t":
                raise
            text.seek(0)  # many programs write TSV with no quoting at all
            cells = _frame(_split_rows(text, separator, csv.QUOTE_NONE), key)
    cells.attrs["separator"] = separator
    return cells


def _choose_separator(lines: list[str], key: str | None) -> str:
    """The one that cuts the most rows into the same number of cells. csv.Sniffer is misled by free text."""

    def agreement(separator: str) -> int:
        rows = list(csv.reader(lines, delimiter=separator))
        if key and any(len(row) > 1 and _has_key(row, key) for row in rows):
            return len(lines) + 1
        widths = Counter(len(row) for row in rows if row)
        count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
        return count if width > 1 else 0

    best = max("\t;,|", key=agreement)
    return best if agreement(best) else ","


class _BadQuotes(InputError):
    pass


def _split_rows(text: IO[str], separator: str, quoting: int) -> Iterator[Row]:
    number = 0
    reader = csv.reader(text, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True)  # type: ignore[arg-type]
    try:
        for number, row in enumerate(reader, start=1):
            yield number, [cell.strip() for cell in row]
    except csv.Error as error:
        raise _BadQuotes(f"Row {number + 1} is cut off or has a stray quotation mark ({error}).") from None


def _read_xlsx(path: Path, key: str | None) -> pd.DataFrame:
    import openpyxl

    with open_zip(path) as stream:
        try:
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            for sheet in sheets:
                sheet.reset_dimensions()  # some writers state them wrongly
            heights = {sheet: sum(map(any, islice(sheet.values, SAMPLE_ROWS))) for sheet in sheets}
            if not any(heights.values()):
                raise InputError("The workbook is empty.")
            keyed = [s for s in sheets if key and any(_has_key(row, key) for row in islice(s.values, SAMPLE_ROWS))]
            if len(keyed) > 1:
                raise InputError(f"The sheets {listed([s.title for s in keyed])} all have {key}. Save each as a file.")
            sheet = max(keyed or heights, key=heights.__getitem__)  # passes over a cover sheet
            if not keyed and sum(heights.values()) > heights[sheet]:
                note(f"Only the sheet {sheet.title!r} is read.")
            rows = ([as_text(value) for value in row] for row in sheet.values)
            return _frame(enumerate(rows, start=1), key, pad=True)
        except (KeyError, ParseError) as error:
            raise InputError(f"The workbook is damaged, or this is not one ({error}).") from None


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
    cells = pd.DataFrame(dict(enumerate(columns))).set_axis(file.schema_arrow.names, axis=1)
    return cells.set_axis(cells.index + 1)


def _read_jsonl(path: Path) -> pd.DataFrame:
    records = {}
    with open_text(path) as text:
        for number, line in enumerate(text, start=1):
            if not line.strip():
                continue
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise InputError(f"Row {number} is cut off or is not one JSON object: {line.strip()[:40]!r}")
            records[number] = {key.strip(): as_text(value) for key, value in record.items()}
            check_size(rows=len(records))
    return pd.DataFrame(list(records.values()), index=list(records), dtype=TEXT).fillna("")


def _frame(rows: Iterable[Row], key: str | None, *, pad: bool = False) -> pd.DataFrame:
    """Find the header among the rows of a grid. `pad` is for formats that do not store a row's last empty cells."""
    rows = (row for row in rows if any(row[1]))
    sample = list(islice(rows, SAMPLE_ROWS))
    if not sample:
        raise InputError("The file is empty.")
    sample = _from_key(sample, key) if key else _without_title(sample) if key is None else sample
    first = sample[0][1]
    has_header = bool(key) or (key is None and _is_header(first, [cells for _, cells in sample[1:] if cells != first]))
    if not has_header and key is None:
        note("The first row looks like data, not names, so the columns are called column_1, column_2 and so on.")
    # Files that were joined end to end repeat their header.
    body = (row for row in chain(sample, rows) if not (has_header and row[1] == first))
    width = max(len(cells) for _, cells in sample) if pad else len(first)
    names = (first + [""] * width)[:width] if has_header else [""] * width
    shortest = 0 if pad or key else _filled_width(first) if has_header else width

    chunks = [pd.DataFrame(columns=range(width), dtype=TEXT)]
    while chunk := dict(islice(body, CHUNK_ROWS)):
        for number, cells in chunk.items():
            if len(cells) < shortest or any(cells[width:]):
                raise InputError(f"Row {number} has {len(cells)} cells, but row {sample[0][0]} has {width}.")
            cells[width:] = []
            cells += [""] * (width - len(cells))
        chunks.append(pd.DataFrame(list(chunk.values()), index=list(chunk), dtype=TEXT))
        check_size(rows=(len(chunks) - 2) * CHUNK_ROWS + len(chunk))
    frame = pd.concat(chunks)
    used = [column for column, name in enumerate(names) if name or (frame[column] != "").any()]
    frame = frame[used].set_axis([names[column] or f"column_{column + 1}" for column in used], axis=1)
    frame.attrs["has_header"] = has_header
    return frame


def column_key(name: object) -> str:
    """`Item ID` and `item_id` are the same column."""
    return re.sub(r"[\s_-]", "", str(name)).lower()


def _has_key(cells: Iterable[object], key: str) -> bool:
    return column_key(key) in map(column_key, cells)


def _from_key(rows: list[Row], key: str) -> list[Row]:
    if not (from_header := list(dropwhile(lambda row: not _has_key(row[1], key), rows))):
        first_row = f" The first row has {listed([cell[:40] for cell in rows[0][1]])}." if rows else ""
        raise InputError(f"There is no column {key}.{first_row}")
    return from_header


def _filled_width(cells: list[str]) -> int:
    return max(position for position, cell in enumerate(cells, start=1) if cell)


def _without_title(rows: list[Row]) -> list[Row]:
    """A title fills at most half as many cells as the fullest row does, and stops short of the last column."""
    fullest = max((cells for _, cells in rows), key=lambda cells: sum(map(bool, cells)))
    start = next(
        position
        for position, (_, cells) in enumerate(rows)
        if 2 * sum(map(bool, cells)) > sum(map(bool, fullest))
        or (len(cells) == len(fullest) and _filled_width(cells) >= _filled_width(fullest))
    )
    if start:
        note(f"What stands above row {rows[start][0]} is taken as a title and left out.")
    return rows[start:]


def _is_header(first: list[str], below: list[list[str]]) -> bool:
    counted = [cell for cell in first if cell.isdecimal()]
    if len(counted) > 2 and counted == [str(number) for number in range(len(counted))]:
        return True  # the names that pandas gives to the columns of an array
    looks_like_data = False
    for position, top in enumerate(first):
        column = [cells[position] for cells in below if position < len(cells) and cells[position]]
        if not top or not column:
            continue
        if top.lower() in ("id", "item_id", "text", "labels", "tags"):
            return True
        if all(map(NUMBERS.fullmatch, column)) and not NUMBERS.fullmatch(top) and top.lower() not in MISSING:
            return True
        looks_like_data |= bool(NUMBERS.fullmatch(top)) or top in column
    return not looks_like_data
