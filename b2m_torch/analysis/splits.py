"""The items' parts by a column, or by the week, month, quarter or year of their dates."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from b2m_torch.errors import InputError, how, listed, note, unknown_name
from b2m_torch.io.dates import DAY, MONTH, YEAR, Dates, calendar_places, has_dates, has_stamps, read_dates
from b2m_torch.io.table import MISSING, Names, folded, is_missing

PERIODS = {"week": DAY, "month": MONTH, "quarter": MONTH, "year": YEAR}  # and how exact a date must be for each
PERIOD_NAMES = {"week": "%G-W%V", "month": "%Y-%m", "quarter": "%Y-Q", "year": "%Y"}
BLANK = "(blank)"
MOST_PARTS = 2000
LEADING_NUMBER = re.compile(r"([<>≤≥]?)[ $€£]*([-+]?(?:\d+(?:[.,]\d+)?|\.\d+))")
THOUSANDS = re.compile(r"(?<=\d)(?<!\b0),(?=\d{3}\b)")


@dataclass
class Split:
    name: str
    parts: dict[str, np.ndarray]  # each part's positions
    dates: Dates | None = None  # if the parts are periods
    unread: pd.Series = field(default_factory=pd.Series)  # the filled cells that gave no period
    ordered: list[str] = field(default_factory=list)  # the first parts, if they have an order of their own

    @property
    def is_period(self) -> bool:
        return self.dates is not None

    @property
    def warning(self) -> str:
        """How many cells gave no period, and one of them. Empty if all did."""
        if self.dates is None or self.unread.empty:
            return ""
        n_cells = len(self.unread)
        counted = "1 cell" if n_cells == 1 else f"{n_cells:,} cells"
        read_as = f" in the column's format ({self.dates.format})" if self.dates.format else ""
        return (
            f"No {self.name} could be read from {counted} of {self.dates.cells.name!r}{read_as}, "
            f"such as {self.unread.iloc[0][:40]!r}. Such items are under {BLANK}, and in no trend."
        )


def split(
    cells: pd.DataFrame, by: str, date_column: str | None = None, day_first: bool | None = None
) -> dict[str, np.ndarray]:
    """Each part's positions, with a note of any cells that gave no period."""
    found = split_by(cells, by, date_column, day_first)
    if found.warning:
        note(found.warning)
    return found.parts


def split_by(cells: pd.DataFrame, by: str, date_column: str | None, day_first: bool | None) -> Split:
    """A column that is named like a period is taken as it is, unless `date_column` asks for periods."""
    column = Names(cells.columns).find(by)
    if folded(by) in PERIODS and (date_column or not column):
        return by_period(dates_in(cells, date_column, day_first), by)
    if column is None:
        raise unknown_name("column or period", by, [*cells.columns, *PERIODS])
    parts, ordered = _by_value(cells[column], day_first)
    return Split(by, parts, ordered=ordered)


def date_columns(cells: pd.DataFrame) -> list[str]:
    return [name for name in cells if has_dates(cells[name]) or has_stamps(cells[name])]


def dates_in(cells: pd.DataFrame, named: str | None, day_first: bool | None) -> Dates:
    """The dates of the named column, or of the only one that has any."""
    if named is not None:
        if (column := Names(cells.columns).find(named)) is None:
            raise unknown_name("column", named, list(cells.columns))
        return read_dates(cells[column], day_first)
    if len(found := date_columns(cells)) != 1:
        cause = f"Each of {listed(found)} has dates" if found else f"None of {listed(list(cells.columns))} has dates"
        advice = how("Name the column with --date-column (date_column= in Python).", "Choose under “Dates from”.")
        raise InputError(f"{cause}. {advice}")
    return read_dates(cells[found[0]], day_first)


def by_period(dates: Dates, name: str) -> Split:
    period = folded(name)
    days = dates.days.where(dates.exactness <= PERIODS[period])
    parts: dict[str, list[np.ndarray]] = {}
    for day, rows in sorted(days.groupby(days).indices.items()):
        parts.setdefault(_period_of(pd.Timestamp(day), period), []).append(rows)
    is_blank = days.isna().to_numpy()
    if is_blank.any():
        parts[BLANK] = [np.flatnonzero(is_blank)]
    joined = {part: np.sort(np.concatenate(rows)) for part, rows in parts.items()}
    unread = dates.cells[is_blank & ~is_missing(dates.cells)]
    return Split(name, joined, dates, unread, [part for part in joined if part != BLANK])


def _period_of(day: pd.Timestamp, period: str) -> str:
    return day.strftime(PERIOD_NAMES[period]) + (str(day.quarter) if period == "quarter" else "")


def _by_value(cells: pd.Series, day_first: bool | None) -> tuple[dict[str, np.ndarray], list[str]]:
    """The parts, and the values that have an order of their own. Those come first, and the others by their size."""
    groups = cells.groupby(cells.map(folded).to_numpy()).indices
    if len(groups) > MOST_PARTS:
        raise InputError(
            f"The column {cells.name!r} has {len(groups):,} values, and the limit for a split is {MOST_PARTS:,}."
        )
    parts = {cells.iloc[rows].mode()[0] or BLANK: rows for rows in groups.values()}
    by_size = sorted(parts, key=lambda name: -len(parts[name]))
    values = [name for name in by_size if name != BLANK and folded(name) not in MISSING]
    places = _date_places(values, day_first) or calendar_places(values) or _number_places(values)
    if not places and folded(str(cells.name)) in PERIODS:
        places = {name: _natural_place(name) for name in values}
    ordered = sorted(places, key=places.__getitem__)
    others = [name for name in by_size if name not in places]
    if ordered:
        others.sort(key=lambda name: name == BLANK)
    return {name: parts[name] for name in ordered + others}, ordered


def _date_places(values: list[str], day_first: bool | None) -> dict[str, Any]:
    cells = pd.Series(values, values, object)
    if has_dates(cells):
        with suppress(InputError):  # the parts are right in any order
            return read_dates(cells, day_first).days.dropna().to_dict()
    return {}


def _number_places(values: list[str]) -> dict[str, Any]:
    """If most begin with a number, as do `4.5`, `1 - poor`, `18-24` and `<18`."""
    places = {}
    for value in values:
        if found := LEADING_NUMBER.match(THOUSANDS.sub("", value).replace("−", "-")):
            sign, number = found.groups()
            places[value] = (float(number.replace(",", ".")), sign not in ("<", "≤"), _natural_place(value))
    return places if len(places) > len(values) / 2 else {}


def _natural_place(value: str) -> tuple[list[str], str]:
    """`W2` is before `W10`, and `Q4 2023` before `Q1 2024`."""
    years = re.findall(r"\b\d{4}\b", value)
    return years, re.sub(r"\d+", lambda number: number[0].zfill(12), folded(value))
