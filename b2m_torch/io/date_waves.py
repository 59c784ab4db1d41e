"""Telling a wave of rows with dates in another format from stray or spoiled cells. NaT is a cell that is not read."""

import pandas as pd

FEWEST = 5  # cells that show a wave's format
MONTHS_IN_A_YEAR = 12


def is_a_wave(days: pd.Series, others: pd.Series) -> bool:
    """Whether these days, read in another format than the `others` of their column, can be trusted.

    A spreadsheet in the wrong language rewrites just the cells in which it can swap the day and the month. Those are
    scattered among the others, and have no day past the 12th.
    """
    if days.count() < FEWEST:
        return False
    is_own = days[days.notna() | others.notna()].notna()
    is_in_one_piece = is_own.groupby(_runs(is_own)).first().sum() == 1
    return bool(is_in_one_piece or (days.dt.day > MONTHS_IN_A_YEAR).any())


def in_two_orders(day_first: pd.Series, month_first: pd.Series, have_dots: pd.Series) -> pd.Series | None:
    """From both readings of a column: each wave's own, or None unless the order changes, and only from wave to wave.

    A cell that can be read both ways goes by the nearest ones that cannot. Between two waves, it is not read.
    """
    shows_month_first = month_first.notna() & day_first.isna()
    shows_day_first = day_first.notna() & month_first.isna()
    if not (have_dots & shows_month_first).any():
        shows_day_first |= day_first.notna() & have_dots
    shown = shows_day_first.astype(float).where(shows_day_first | shows_month_first)  # 1, 0, or NaN for no sign
    sizes = _runs(shown.dropna()).value_counts()
    if len(sizes) < 2 or sizes.min() < FEWEST:
        return None
    before = shown.ffill().bfill()
    after = shown.bfill().ffill()
    days = day_first.where(before == 1, month_first)
    return days.where((before == after) | (day_first == month_first))


def _runs(values: pd.Series) -> pd.Series:
    """A number for each run of equal values."""
    return (values != values.shift()).cumsum()
