"""The one reader of tables, for data sets, pools and sheets: a file as text cells, before any column has a meaning."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import pandas as pd

from b2m_torch._utils.limits import check_memory, check_size
from b2m_torch.errors import InputError, listed, note, unknown_name
from b2m_torch.io import documents, exports, label_studio
from b2m_torch.io.arrow import arrow_parts, read_arrow
from b2m_torch.io.column_names import is_text_name, is_title
from b2m_torch.io.delimited import read_delimited
from b2m_torch.io.files import GUESSED, ReadOptions, format_suffix, in_parts, open_text
from b2m_torch.io.headers import named_frame
from b2m_torch.io.office import OFFICE_SUFFIXES
from b2m_torch.io.spss import SPSS_SUFFIXES, read_spss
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
    *SPSS_SUFFIXES,
    *documents.MAIL_SUFFIXES,
    *documents.RECORD_SUFFIXES,
    *OFFICE_SUFFIXES,
)


def read_cells(path: Path, options: ReadOptions, key: str | None = None) -> pd.DataFrame:
    """Every cell as `as_text` gives it. Call it inside `reading(path)`.

    The index is the row's number as a spreadsheet shows it. Columns with no name are `column_1`, `column_2`, ….
    Another tool's export comes as a table with a column `labels`. `key` is a column that the file must have; it then
    decides the header, the separator and a workbook's sheet.

    `attrs` may hold `has_header`, `is_workbook`, `is_document`, the `separator`, the `repeated` names, `other_names`
    for columns, the `classes` that columns declare, columns of `texts` and `bookkeeping`, `pictures` by the names in
    their cells, and `times`, by row, at which an export's answers were given.
    """
    (cells,) = cell_parts(path, replace(options, part_rows=None), key)
    return cells


def cell_parts(path: Path, options: ReadOptions, key: str | None = None) -> Iterator[pd.DataFrame]:
    """`read_cells` in parts of up to `options.part_rows` for CSV, JSON Lines and Parquet. Others are one part."""
    parts = _raw_parts(path, options, key)
    first = next(parts)
    if options.part_rows and exports.spreads_items(first):
        yield read_cells(path, options, key)
        return
    yield (first := finished(first, options))
    other_names = first.attrs.get("other_names")
    for cells in parts:
        cells.attrs["other_names"] = other_names
        yield finished(cells, options)


def _raw_parts(path: Path, options: ReadOptions, key: str | None) -> Iterator[pd.DataFrame]:
    suffix = format_suffix(path)
    if suffix in ARROW_SUFFIXES:
        yield from arrow_parts(read_arrow(path, is_parquet=suffix == ".parquet", part_rows=options.part_rows))
    elif suffix in JSON_SUFFIXES:
        is_one_list = suffix == ".json"
        yield from _read_json(path, replace(options, part_rows=None) if is_one_list else options, is_one_list)
    elif suffix == ".xlsx":
        yield read_xlsx(path, options, key)
    elif suffix in SPSS_SUFFIXES:
        yield read_spss(path)
    elif suffix in OFFICE_SUFFIXES:
        yield documents.read_document(path, options.encoding)
    elif suffix in documents.MAIL_SUFFIXES:
        yield documents.read_mail(path)
    elif (cells := documents.read_records(path, options)) is not None:
        yield cells
    elif suffix in documents.RECORD_SUFFIXES:
        raise InputError("No record begins in its first lines, as with TY or PMID.")
    elif (cells := exports.read_fasttext(path, options)) is not None:
        yield cells
    else:
        yield from read_delimited(path, options, key)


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


def _read_json(path: Path, options: ReadOptions, is_one_list: bool) -> Iterator[pd.DataFrame]:
    """A part has the columns of all earlier ones too."""
    check_memory(0 if options.part_rows else 4 * path.stat().st_size, "Reading the file", "Take a sample of the rows")
    names = pd.Index([], dtype=str)
    with open_text(path, options.encoding, options.part_rows) as text:
        records = _listed_records(text) if is_one_list else _line_records(text)
        for part in in_parts(records, options.part_rows, lambda numbered: _n_characters(numbered[1])):
            numbers, rows = [], []
            for number, record in part:
                is_task = label_studio.is_task(record)
                for row in (
                    label_studio.rows_of(record, number, options.answers) if is_task else [exports.with_ids(record)]
                ):
                    numbers.append(number)
                    rows.append({name.strip(): as_cell(value, {}) for name, value in _with_fields(row).items()})
                check_size(rows=len(rows))
            cells = pd.DataFrame(rows, index=numbers, dtype=TEXT)
            names = names.append(cells.columns.difference(names, sort=False))
            yield cells.reindex(columns=names).astype(TEXT).fillna("")


def _n_characters(value: object) -> int:
    """Of the strings in a record, at any depth."""
    n, waiting = 0, [value]
    while waiting:
        own = waiting.pop()
        if isinstance(own, str):
            n += len(own)
        elif isinstance(own, dict | list):
            waiting += own.values() if isinstance(own, dict) else own
    return n


def _with_fields(record: dict[str, Any]) -> dict[str, Any]:
    """The strings in an object that holds a text, as Jira's `fields` does, are columns too: `fields.summary`."""
    fields: dict[str, str] = {}
    for name, value in record.items():
        strings = {key: own for key, own in value.items() if isinstance(own, str)} if isinstance(value, dict) else {}
        if any(is_title(key) or is_text_name(key) or key == "description" for key in strings):
            fields |= {f"{name}.{key}": own for key, own in strings.items()}
    return record | fields


def _listed_records(text: IO[str]) -> Iterable[tuple[int, dict[str, Any]]]:
    try:
        records = json.load(text)
    except (json.JSONDecodeError, RecursionError) as error:
        advice = " If it has an object on each line, call it .jsonl." if "Extra data" in str(error) else ""
        raise InputError(f"The file is cut off or is not JSON ({error}).{advice}") from None
    if isinstance(records, dict):
        records = [records] if label_studio.is_task(records) else _records_within(records)
    if not _are_records(records):
        raise InputError("A table in JSON is a list of tasks or other objects, and this is not.")
    return enumerate(records, start=1)


def _records_within(whole: dict[str, Any]) -> list[dict[str, Any]] | None:
    """An object's one list of records, on the first level that has any, as an API wraps its results."""
    level = whole
    while level:
        names = [name for name, value in level.items() if value and _are_records(value)]
        if len(names) > 1:
            raise InputError(f"Each of {listed(names)} is a list of records. Save the one with the items as a file.")
        if names:
            note(f"The rows are the records under {names[0][:80]!r}.")
            return level[names[0]]
        objects = {name: value for name, value in level.items() if isinstance(value, dict)}
        level = {f"{name}.{key}": value for name, inner in objects.items() for key, value in inner.items()}
    return None


def _are_records(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(record, dict) for record in value)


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
