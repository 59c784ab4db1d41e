"""CSV, TSV, and plain lines of text."""

import csv
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import dropwhile
from pathlib import Path
from typing import IO

import pandas as pd

from b2m_torch.errors import InputError, note
from b2m_torch.io.cell_kinds import length_in_words
from b2m_torch.io.column_names import TEXT_NAMES
from b2m_torch.io.files import ReadOptions, first_part, format_suffix, open_text
from b2m_torch.io.headers import KNOWN_NAMES, SAMPLE_ROWS, frames_of, has_key, is_named
from b2m_torch.io.surveys import Row
from b2m_torch.io.table import column_key
from b2m_torch.io.writing import ESCAPED, is_our_header

NO_SEPARATOR = "\0"  # for a single column
SWALLOWED = "The quotation marks in row {} span lines that look like rows of their own"


def read_delimited(path: Path, options: ReadOptions, key: str | None) -> Iterator[pd.DataFrame]:
    csv.field_size_limit(max(csv.field_size_limit(), 2**30))  # the default refuses a long document
    is_plain_text = format_suffix(path) == ".txt"
    with open_text(path, options.encoding, options.part_rows) as text:
        separator = _choose_separator(list(first_part(text, 10 * SAMPLE_ROWS, len)), options, key, is_plain_text)
        is_lines = is_plain_text and separator == NO_SEPARATOR
        text.seek(0)
        if is_lines and options.header is None:
            options = replace(options, header=_names_a_text(text.readline(), options))
        quoting = csv.QUOTE_NONE if is_lines or _is_unquoted(text, separator) else csv.QUOTE_MINIMAL
        text.seek(0)
        is_ours, swallowed = False, list[int]()
        for cells in frames_of(_split_rows(text, separator, quoting, swallowed), options, key):
            if is_ours := is_our_header(cells.columns):
                cells = cells.apply(lambda column: column.str.replace(ESCAPED, r"\1", regex=True))
            cells.attrs["separator"] = separator
            yield cells
    if swallowed and not is_ours:
        note(f"{SWALLOWED.format(swallowed[0])}. They are read as one cell; if that is wrong, double them.")


def _is_unquoted(text: IO[str], separator: str) -> bool:
    """Many programs write tabs, or one text on each line, with no quoting at all."""
    if separator not in ("\t", NO_SEPARATOR):
        return False
    text.seek(0)
    swallowed: list[int] = []
    try:
        rows = _split_rows(text, separator, csv.QUOTE_MINIMAL, swallowed)
        top = [cells for number, cells in rows if number <= SAMPLE_ROWS]
    except _BadQuotes:
        return True
    if is_unquoted := bool(swallowed) and separator == "\t" and not any(map(is_our_header, top)):
        note(f"{SWALLOWED.format(swallowed[0])}, so they are read as text.")
    return is_unquoted


def _choose_separator(lines: list[str], options: ReadOptions, key: str | None, is_plain_text: bool) -> str:
    """The one that cuts the most lines into rows of the same width. csv.Sniffer is misled by free text."""
    rows = {separator: [row for row in csv.reader(lines, delimiter=separator) if row] for separator in "\t;,|"}

    def agreement(separator: str) -> int:
        if key and any(len(row) > 1 and has_key(row, key) for row in rows[separator]):
            return len(lines) + 1
        widths = _lines_by_width(rows[separator])
        count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
        return count if width > 1 else 0

    best = max(rows, key=agreement)
    separator = best if agreement(best) else ","
    is_table = key or separator == "\t" or not _is_one_column(rows[separator], options, is_plain_text)
    return separator if is_table else NO_SEPARATOR


def _lines_by_width(rows: list[list[str]]) -> Counter[int]:
    """A row counts with all its lines, or the semicolons within one long text would outvote the commas around it."""
    widths = [len(row) for row in rows]
    if len(rows) > 1 and rows[-1][-1].endswith("\n"):  # the sample ends within this cell
        widths[-1] = max(widths[-2:])
    n_lines = Counter[int]()
    for width, row in zip(widths, rows, strict=True):
        n_lines[width] += 1 + "".join(row).rstrip("\n").count("\n")
    return n_lines


def _is_one_column(rows: list[list[str]], options: ReadOptions, is_plain_text: bool) -> bool:
    """Whether what would separate these cells is the punctuation of texts, after which people type a space."""
    later_cells = [cell for row in rows for cell in row[1:]]
    if not later_cells:
        return True
    headers = [row for row in rows[:5] if len(row) > 1 and all(length_in_words(cell) <= 2 for cell in row)]
    is_known = any(is_named(row, options) or not set(map(column_key, row)).isdisjoint(KNOWN_NAMES) for row in headers)
    if len(rows[0]) == 1 and _names_a_text(rows[0][0], options):
        return not is_known
    is_regular = len({len(row) for row in dropwhile(lambda row: len(row) == 1, rows)}) == 1
    is_spaced = sum(cell.startswith(" ") for cell in later_cells) >= 0.7 * len(later_cells)
    has_prose = any(length_in_words(cell) >= 3 for row in rows for cell in row)
    if is_known or not has_prose:
        return False
    if is_regular and len(rows[0]) > 1 and rows[0] in headers:
        return False
    return (is_spaced and (is_plain_text or not is_regular or len(rows[0]) == 1)) or 2 * sum(
        len(row) > 1 for row in rows
    ) < len(rows)


def _names_a_text(line: str, options: ReadOptions) -> bool:
    return column_key(line) in TEXT_NAMES or is_named([line], options)


class _BadQuotes(InputError):
    pass


def _split_rows(text: IO[str], separator: str, quoting: int, swallowed: list[int]) -> Iterator[Row]:
    """`swallowed` gets the first row whose quoted cell spans lines that each have as many cells as the row."""
    number, lines = 0, []

    def recorded() -> Iterator[str]:
        for line in text:
            lines.append(line)
            yield line

    reader = csv.reader(recorded(), delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True)  # type: ignore[arg-type]
    try:
        for number, row in enumerate(reader, start=1):
            if (
                len(lines) > 1
                and not swallowed
                and all(line.count(separator) == len(row) - 1 for line in lines if line.strip())
            ):
                swallowed.append(number)
            is_empty_line = not any(map(str.strip, lines))
            lines.clear()
            yield number, [] if is_empty_line else [cell.strip() for cell in row]
    except csv.Error as error:
        raise _BadQuotes(f"Row {number + 1} is cut off or has a stray quotation mark ({error}).") from None
