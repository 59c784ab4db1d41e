"""Long texts in sheets: their passages, and what does not fit into a spreadsheet's cell."""

import re
from bisect import bisect_right
from collections.abc import Sequence

import pandas as pd

from b2m_torch.errors import note
from b2m_torch.io.workbooks import LONGEST_CELL, TO_ESCAPE

LONG = 1000  # characters; a shorter text is read at a glance, and is shown with no passages
PASSAGES = "model_passages"  # a sheet's column
REST = "Rest of long texts"  # a workbook's sheet
CUT = f" [… The cell is full. The text goes on in the sheet “{REST}”.]"
FROM_THE_CUT = re.compile(r"(?s) \[… The cell is full\..*")
ESCAPE_LENGTH = len("_x000D_")
PIECE = LONGEST_CELL // ESCAPE_LENGTH  # characters that fit into a cell, whatever they are


def with_passages(table: pd.DataFrame, cells: Sequence[str], before: str = "suggested") -> pd.DataFrame:
    """The sheet with a column of passages before that one, if there are any."""
    if any(cells) and PASSAGES not in table:
        table = table.copy()
        table.insert(list(table).index(before), PASSAGES, list(cells))
    return table


def fitted(table: pd.DataFrame) -> tuple[pd.DataFrame, list[list[str]]]:
    """The sheet with cells that a workbook can hold, and for each cut one its id, its column and its rest in pieces."""
    rests = []
    for name in _too_long(table):
        cells = table[name].tolist()
        for row, text in enumerate(cells):
            if not _fits(text):
                end = _cut(text)
                cells[row] = text[:end] + CUT
                pieces = [text[start : start + PIECE] for start in range(end, len(text), PIECE)]
                rests.append([table["item_id"].iloc[row], name, *pieces])
        table = table.assign(**{name: cells})
    if rests:
        note(f"A workbook's cell holds {LONGEST_CELL:,} characters. Longer texts go on in its sheet {REST!r}.")
    return table, rests


def note_any_too_long(table: pd.DataFrame) -> None:
    """For a file that keeps its texts whole, but may be opened in a spreadsheet program."""
    if _too_long(table):
        note(
            f"Some texts have over {LONGEST_CELL:,} characters. The file has them whole, but a spreadsheet program "
            "may cut them or break their rows. For such a program, write an .xlsx file."
        )


def before_the_cut(text: str) -> str:
    return FROM_THE_CUT.sub("", text)


def _too_long(table: pd.DataFrame) -> list[str]:
    return [name for name in table if not all(map(_fits, table[name]))]


def _fits(cell: object) -> bool:
    if not isinstance(cell, str) or len(cell) <= PIECE:
        return True
    return len(cell) <= LONGEST_CELL and _stored_length(cell) <= LONGEST_CELL


def _cut(text: str) -> int:
    """The most characters that leave room to say that there are more."""
    ends = range(min(len(text), LONGEST_CELL))
    return bisect_right(ends, LONGEST_CELL - len(CUT), key=lambda end: _stored_length(text[:end])) - 1


def _stored_length(text: str) -> int:
    """In UTF-16 units, with the format's escapes."""
    n_units = len(text.encode("utf-16-le", "surrogatepass")) // 2
    return n_units + (ESCAPE_LENGTH - 1) * len(TO_ESCAPE.findall(text))
