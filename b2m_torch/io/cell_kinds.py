"""What kind of thing a cell is, and whether a row is of the same kind as those below it."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from b2m_torch.io.column_names import is_personal, is_title
from b2m_torch.io.dates import is_date
from b2m_torch.io.table import MISSING

UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
NUMBERS = r"[-+]?\.?\d[-+\d.,;| eE]*"
CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[AaPp][Mm])? ?(?:Z|[A-Z]{3,4}|[-+]\d\d:?\d\d)?"
ADDRESS = r"(?:[a-z]+://|www\.)\S+|[^\s@]+@[^\s@]+\.\S+"
VALUE = re.compile(f"{NUMBERS}|{CLOCK}|{ADDRESS}")
DIGITS_IN_A_CODE = 0.4  # of its characters, as in a reference or an account's number
ASKS = re.compile(r"(?is)(?:please|describe|tell us)\b.*|.*[?:？]")  # as a survey's question does
NEARLY_ALL = 0.9
SENTENCE = 3  # words


def length_in_words(text: str) -> float:
    """In a script with no spaces, two characters count as a word."""
    return len(text.split()) + len(UNSPACED.findall(text)) / 2


def has_names_over_values(first: list[str], below: list[list[str]]) -> bool:
    """Whether a word stands over a column of numbers, times, links or codes."""
    return any(
        _are_values(column) and not _is_value(top) and top.lower() not in MISSING
        for top, column in _columns(first, below)
    )


def is_like_the_rest(first: list[str], below: list[list[str]]) -> bool:
    """Whether a cell is a value or one of its column's own, or else all read like theirs and one is a sentence."""
    columns = list(_columns(first, below))
    if any(top in column or (_is_value(top) and _are_values(column)) for top, column in columns):
        return True
    has_sentence = any(length_in_words(top) >= SENTENCE for top, _ in columns)
    return has_sentence and all(_reads_like(top, column) for top, column in columns)


def _columns(first: list[str], below: list[list[str]]) -> Iterator[tuple[str, list[str]]]:
    """Each filled cell of the first row, with the filled ones below it, if there are any."""
    for position, top in enumerate(first):
        column = [cell for cells in below for cell in cells[position : position + 1] if cell.lower() not in MISSING]
        if top and column:
            yield top, column


def _is_value(cell: str) -> bool:
    is_code = len(cell) > 4 and sum(map(str.isdecimal, cell)) >= DIGITS_IN_A_CODE * len(cell)
    return is_code or is_date(cell) or (len(cell) < 2000 and bool(VALUE.fullmatch(cell)))


def _are_values(column: list[str]) -> bool:
    return bool(np.mean(list(map(_is_value, column))) >= NEARLY_ALL)


def _reads_like(top: str, column: list[str]) -> bool:
    is_odd_question = ASKS.fullmatch(top) and np.mean([bool(ASKS.fullmatch(cell)) for cell in column]) < 1 - NEARLY_ALL
    # In a column of a few categories, a further one would be a surprise.
    is_closed = list(Counter(column).values()).count(1) < (1 - NEARLY_ALL) * len(column)
    is_long_enough = 3 * length_in_words(top) >= np.median(list(map(length_in_words, column)))
    is_name = is_personal(top) or is_title(top) or (is_closed and length_in_words(top) < SENTENCE)
    return bool(is_long_enough and not is_odd_question and not is_name)
