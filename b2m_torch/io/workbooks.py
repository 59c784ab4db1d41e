"""Reading and writing .xlsx."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd

from b2m_torch.errors import InputError, listed, note
from b2m_torch.io.files import ReadOptions, open_zip
from b2m_torch.io.headers import SAMPLE_ROWS, frames_of, has_key
from b2m_torch.io.table import MISSING, NO_VALUE, TEXT, as_text, is_nothing
from b2m_torch.io.thousands import may_be_thousands

SHEET_SHAPE = (1_048_575, 16_384)
WIDEST_COLUMN = 70
LONGEST_CELL = 32_767
# The format writes a character that XML lacks as _x001B_, and so the first character of such a text too.
TO_ESCAPE = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
ESCAPE = re.compile("_x(005F|00[01][0-9A-F]|FFF[EF])_")
# Ten digits or more are a phone's or an account's number, or a time.
QUANTITY = re.compile(
    r"-?(?:0|[1-9][0-9]{0,8}|(?:0|[1-9][0-9]{0,14})\.(?P<decimals>[0-9]+)|[1-9](?:\.[0-9]+)?[eE][-+][0-9]{1,2})"
)
CODE = re.compile(r"\+?[0-9]+")  # unless it is a quantity
# Columns of ids and codes, and those in which we write tags and people.
TEXT_NAME = re.compile(
    r"(?i:(.*[-_ .])?(u?u?id|(tele)?phone|tel|mobile|fax|zip|(zip|post)?code|iban|isbn|sku)([-_ ]?(number|no|nr))?)"
    r"|.*[a-z]I[dD]|text|labels|tags?|suggested|given|to_check|check|theme|old|new|gained|lost|by"
)


def read_xlsx(path: Path, options: ReadOptions, key: str | None) -> pd.DataFrame:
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
            keyed = [s for s in sheets if key and any(has_key(row, key) for row in islice(s.values, SAMPLE_ROWS))]
            if len(keyed) > 1:
                raise InputError(f"The sheets {listed([s.title for s in keyed])} all have {key}. Save each as a file.")
            sheet = max(keyed or heights, key=heights.__getitem__)  # passes over a cover sheet
            if not keyed and sum(heights.values()) > heights[sheet]:
                note(f"Only the sheet {sheet.title!r} is read.")
            rows = enumerate(_rows(sheet, _formulas(stream, sheet.title)), start=1)
            (cells,) = frames_of(rows, replace(options, part_rows=None), key, pad=True)
            cells.attrs["is_workbook"] = True
            if not key:  # a sheet's texts are not read
                _note_full_cells(cells)
            return cells
        except (KeyError, ParseError) as error:
            raise InputError(f"The workbook is damaged, or this is not one ({error}).") from None


def _note_full_cells(cells: pd.DataFrame) -> None:
    for name, column in cells.items():
        near = column[column.str.len() > LONGEST_CELL // 8]  # an escape takes the room of seven
        if full := [row for row, text in near.items() if len(_stored(text)) >= 2 * (LONGEST_CELL - 8)]:
            note(f"Row {full[0]}, column {name!r} is as long as a workbook's cell can be, so its text may be cut off.")


def _stored(text: str) -> bytes:
    """As a workbook counts it, with two bytes for each character."""
    return TO_ESCAPE.sub(lambda character: f"_x{ord(character[0]):04X}_", text).encode("utf-16-le")


def _rows(sheet: Any, formulas: set[str]) -> Iterator[list[str]]:
    def text(cell: Any) -> str:
        if cell.value is None:  # the type "str" says that the formula's result is an empty text
            return NO_VALUE if getattr(cell, "coordinate", "") in formulas and cell.data_type != "str" else ""
        return ESCAPE.sub(lambda code: chr(int(code[1], 16)), as_text(cell.value)).strip()

    return (list(map(text, row)) for row in sheet.iter_rows())


def _formulas(stream: IO[bytes], title: str) -> set[str]:
    """The cells that have one. That takes a second reading, which few workbooks need."""
    import openpyxl

    with zipfile.ZipFile(stream) as archive:
        if not any(
            re.search(rb"<(\w+:)?f[ >/]", archive.read(name)) for name in archive.namelist() if "sheets/" in name
        ):
            return set()
    sheet = openpyxl.load_workbook(stream, read_only=True)[title]
    sheet.reset_dimensions()
    return {cell.coordinate for row in sheet.iter_rows() for cell in row if cell.data_type == "f"}


def text_cell(sheet: Any, text: str) -> Any:
    """For an openpyxl sheet."""
    from openpyxl.cell.cell import WriteOnlyCell

    if len(wide := _stored(as_text(text))) > 2 * LONGEST_CELL:
        note(f"A workbook's cell holds {LONGEST_CELL:,} characters, so longer texts are cut. A .csv file keeps them.")
        wide = (wide[: 2 * LONGEST_CELL - 2].decode("utf-16-le", "ignore") + "…").encode("utf-16-le")
    cell = WriteOnlyCell(sheet, wide.decode("utf-16-le"))
    cell.data_type = "s"  # openpyxl takes text that starts with = for a formula
    return cell


def as_quantity(text: str) -> int | float | None:
    """The number that a text spells, unless it could be a code, as 007 or +4930123 could."""
    if not QUANTITY.fullmatch(text):
        return None
    return int(text) if text.lstrip("-").isdigit() else float(text)


def table_rows(sheet: Any, table: pd.DataFrame) -> Iterator[list[Any]]:
    """The header and the rows, for an openpyxl sheet. Items' cells are all texts, so their numbers are found here."""
    has_numbers = [_has_numbers(str(name), cells) for name, cells in table.items()]
    yield [text_cell(sheet, str(name)) for name in table.columns]
    for row in table.itertuples(index=False, name=None):
        yield [_cell(sheet, value, is_of_numbers) for value, is_of_numbers in zip(row, has_numbers, strict=True)]


def _has_numbers(name: str, cells: pd.Series) -> bool:
    """Whether most of a column's texts are quantities. One code among them shows that the others are codes too."""
    if cells.dtype.kind in "biuf" or TEXT_NAME.fullmatch(name):
        return False
    texts = [cell for cell in cells if isinstance(cell, str) and cell.lower() not in MISSING]
    if len(may_be_thousands(pd.Series(texts, dtype=TEXT), ".")):
        return False
    others = [text for text in texts if not QUANTITY.fullmatch(text)]
    return 2 * len(others) < len(texts) and not any(map(CODE.fullmatch, others))


def _cell(sheet: Any, value: object, is_of_numbers: bool) -> Any:
    from openpyxl.cell.cell import WriteOnlyCell

    if not isinstance(value, str):
        if is_nothing(value):
            return None
        return bool(value) if isinstance(value, np.bool_) else value  # which openpyxl takes for a number
    if not (spelled := is_of_numbers and QUANTITY.fullmatch(value)):
        return text_cell(sheet, value)
    cell = WriteOnlyCell(sheet, as_quantity(value))
    if (decimals := spelled["decimals"] or "").endswith("0"):  # so that 19.90 looks as it came
        cell.number_format = "0." + "0" * len(decimals[:15])
    return cell


def write_workbook(table: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.utils import get_column_letter

    if any(size > limit for size, limit in zip(table.shape, SHEET_SHAPE, strict=True)):
        raise InputError(f"{len(table):,} rows of {table.shape[1]:,} columns do not fit on a sheet. Write a .csv file.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.freeze_panes, sheet.auto_filter.ref = "A2", f"A1:{get_column_letter(table.shape[1])}{len(table) + 1}"
    for number, (name, cells) in enumerate(table[:SAMPLE_ROWS].items(), start=1):
        width = max(len(str(name)) + 2, *(len(str(cell)) for cell in cells), 6) + 2
        sheet.column_dimensions[get_column_letter(number)].width = min(width, WIDEST_COLUMN)
    for row in table_rows(sheet, table):
        sheet.append(row)
    book.save(path)
