"""Columns of text cells as numbers, dates, or yes and no. A column changes only if all of its cells fit."""

import re

import pandas as pd

from b2m_torch.errors import InputError, note
from b2m_torch.io.dates import DAY, has_dates, read_dates
from b2m_torch.io.table import TEXT, TICKS, YES_NO, is_missing, spellings
from b2m_torch.io.thousands import may_be_thousands
from b2m_torch.io.workbooks import CODE, QUANTITY, TEXT_NAME

DECIMAL_COMMA = r"-?[0-9]+,(?:[0-9]{1,2}|[0-9]{4,})|-?0,[0-9]+"  # 1,250 may be a thousand
TIME_OF_DAY = r"(?<![\d:+-])(\d\d?)(?::(\d\d)(?::(\d\d))?(?: ?([ap])\.? ?m\b)?| ?([ap])\.? ?m\b)"


def typed(cells: pd.Series, day_first: bool | None = None) -> pd.Series:
    """Ids and codes stay text. In a column of another type, a cell such as n/a is missing."""
    cells = cells.astype(TEXT)
    filled = cells[~is_missing(cells)]
    if filled.empty or TEXT_NAME.fullmatch(str(cells.name)):
        return cells
    if spellings(filled) <= TICKS:
        return (cells != "").astype("boolean").mask(is_missing(cells) & (cells != ""))
    values = _numbers(filled)
    if values is None:
        values = _yes_and_no(filled)
    if values is None:
        values = _dates(filled, day_first)
    return cells if values is None else values.reindex(cells.index)


def _numbers(cells: pd.Series) -> pd.Series | None:
    if len(unclear := may_be_thousands(cells, ".")):
        note(f"The column {cells.name!r} stays text, as {unclear.iloc[0]} may be a fraction or over a thousand.")
        return None
    spelled = cells
    if cells.str.fullmatch(DECIMAL_COMMA).any() and not cells.str.contains(".", regex=False).any():
        spelled = cells.str.replace(",", ".")
    fits = spelled.map(lambda cell: bool(QUANTITY.fullmatch(cell))).astype(bool)
    if fits.all():
        numbers = spelled.astype(object).astype(float)
        is_whole = (numbers % 1 == 0).all() and numbers.abs().max() < 2**53
        return numbers.astype("Int64") if is_whole else numbers
    if fits.mean() > 0.5 and not any(map(CODE.fullmatch, cells[~fits])):
        _note_of_text(cells[~fits], "number")
    return None


def _yes_and_no(cells: pd.Series) -> pd.Series | None:
    """A column with only the letter f or n is more likely a category."""
    words = spellings(cells)
    if not words <= YES_NO.keys():
        return None
    values = cells.str.lower().map(YES_NO)
    return values.astype("boolean") if values.nunique() == 2 or min(map(len, words)) > 1 else None


def _dates(cells: pd.Series, day_first: bool | None) -> pd.Series | None:
    """With the time of day as it is written, whatever the zone."""
    if not has_dates(cells):
        return None
    try:
        dates = read_dates(cells, day_first)
    except InputError as error:
        note(f"{error} Until then it stays text.")
        return None
    if dates.days.isna().any():
        _note_of_text(cells[dates.days.isna()], "date")
        return None
    if (dates.exactness != DAY).any():
        return None
    clock = cells.astype(object).str.extract(TIME_OF_DAY, flags=re.IGNORECASE)
    hours, minutes, seconds = (clock[part].astype(float).fillna(0) for part in range(3))
    half = clock[3].fillna(clock[4]).fillna("").str.lower()
    hours = hours.mask(half != "", hours % 12 + 12 * (half == "p"))
    return (dates.days + pd.to_timedelta(3600 * hours + 60 * minutes + seconds, unit="s")).astype("datetime64[us]")


def _note_of_text(misfits: pd.Series, kind: str) -> None:
    note(f"The column {misfits.name!r} stays text, as {misfits.iloc[0][:40]!r} is no {kind}.")
