"""The items' parts by a column, or by the week, month, quarter or year of their dates."""

import re

import numpy as np
import pandas as pd

from b2m_torch.errors import InputError, how, listed, note, unknown_name
from b2m_torch.io.table import MISSING, Names, folded

PERIODS = {"week": "%G-W%V", "month": "%Y-%m", "quarter": "%Y-Q", "year": "%Y"}
BLANK = "(blank)"
MOST_PARTS = 2000
TIME = re.compile(
    r"(?:T|,? (?:at )?)\d{1,2}:\d\d(?!.*\b\d{4}$(?<![-+]\d{4})).*"
)  # with any zone, but not before a year
NUMBERS = r"^(\d\d?)([-/.])(\d\d?)[-/.](\d{4}|\d\d)$"
DATED = r"\d{4}[-/.]\d\d?(?:[-/.]\d\d?)?|.*[A-Za-z]{3}.*\d\d.*|(?:19|20)\d\d[01]\d[0-3]\d"
SECONDS = r"1\d{9}(?:\d{3})?(?:\.\d+)?"


def split(
    cells: pd.DataFrame, by: str, date_column: str | None = None, day_first: bool | None = None
) -> dict[str, np.ndarray]:
    """Each part's positions. Periods come in their order, and other parts by their size."""
    column = Names(cells.columns).find(by)
    if folded(by) in PERIODS and (date_column or not column):
        dates = dates_of(cells[_date_column(cells, date_column)], day_first)
        names = dates.dt.strftime(PERIODS[folded(by)])
        names += (dates.dt.quarter.astype("Int64").astype(str)) if folded(by) == "quarter" else ""
        parts = names.fillna(BLANK).groupby(names.fillna(BLANK).to_numpy()).indices
        return dict(sorted(parts.items(), key=lambda part: (part[0] == BLANK, part[0])))
    if column is None:
        raise unknown_name("column or period", by, [*cells.columns, *PERIODS])
    parts = cells[column].groupby(cells[column].map(folded).to_numpy()).indices
    if len(parts) > MOST_PARTS:
        raise InputError(
            f"The column {column!r} has {len(parts):,} values, and the limit for a split is {MOST_PARTS:,}."
        )
    named = {cells[column].iloc[rows].mode()[0] or BLANK: rows for rows in parts.values()}
    return dict(sorted(named.items(), key=lambda part: (part[0], 0) if folded(by) in PERIODS else ("", -len(part[1]))))


def date_columns(cells: pd.DataFrame) -> list[str]:
    def has_dates(column: pd.Series) -> bool:
        filled = column[~column.str.lower().isin(MISSING)][:200]
        return len(filled) > 0 and filled.str.len().max() < 60 and _dates(filled, None).notna().mean() >= 0.8

    return [name for name in cells if has_dates(cells[name])]


def dates_of(column: pd.Series, day_first: bool | None) -> pd.Series:
    """Each day as it is written, whatever its time zone. NaT is no date."""
    numbers = _days(column).str.extract(NUMBERS).dropna()
    first, second = numbers[0].astype(int), numbers[2].astype(int)
    if day_first is None and (first != second).any():
        has_day = (first > 12).any(), (second > 12).any()
        if all(has_day) or not (any(has_day) or (numbers[1] == ".").all()):
            raise InputError(
                f"In the column {column.name!r}, it is not clear whether the day or the month comes first. "
                + how(
                    "Say which with --day-first or --month-first (day_first= in Python).",
                    "Say which under “In dates like 01/02/2025”, which shows once you split by a period.",
                )
            )
        day_first = not has_day[1]
    dates = _dates(column, day_first)
    if len(unread := column[dates.isna() & ~column.str.lower().isin(MISSING)]):
        note(f"{len(unread):,} cells of {column.name!r} are no dates, such as {unread.iloc[0][:40]!r}.")
    return dates


def _days(column: pd.Series) -> pd.Series:
    return column.astype(object).map(lambda cell: TIME.sub("", cell))


def _dates(column: pd.Series, day_first: bool | None) -> pd.Series:
    places, distinct = pd.factorize(_days(column))
    days = pd.Series(distinct, dtype=object)
    ordered = days.str.replace(NUMBERS, r"\3/\1/\4" if day_first else r"\1/\3/\4", regex=True)
    is_dated = days.str.fullmatch(DATED) | days.str.match(NUMBERS)
    dates = pd.to_datetime(ordered.where(is_dated), errors="coerce", format="mixed", utc=True)
    seconds = pd.to_numeric(days.str[:10].where(days.str.fullmatch(SECONDS)))
    dates = dates.where(dates.dt.year.between(1800, 2200), pd.to_datetime(seconds, unit="s", utc=True))
    return dates.iloc[places].reset_index(drop=True).set_axis(column.index)


def _date_column(cells: pd.DataFrame, named: str | None) -> str:
    if named is not None:
        if (column := Names(cells.columns).find(named)) is None:
            raise unknown_name("column", named, list(cells.columns))
        return column
    if len(found := date_columns(cells)) != 1:
        cause = f"Each of {listed(found)} has dates" if found else f"None of {listed(list(cells.columns))} has dates"
        advice = how("Name the column with --date-column (date_column= in Python).", "Choose under “Dates from”.")
        raise InputError(f"{cause}. {advice}")
    return found[0]
