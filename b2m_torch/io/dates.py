"""A column of dates. Times, zones and weekdays are dropped, and each wave of its cells gets one format."""

import re
import unicodedata
from collections.abc import Collection
from functools import cache
from typing import Literal, NamedTuple

import pandas as pd
from babel.dates import get_day_names, get_month_names

from b2m_torch.errors import InputError, how
from b2m_torch.io.date_waves import in_two_orders, is_a_wave
from b2m_torch.io.table import folded, is_missing

DAY, MONTH, YEAR = range(3)  # how exact a date is
YEAR_FIRST, DAY_FIRST, MONTH_FIRST = "year first", "day first", "month first"
BOTH_ORDERS = "day first in some waves, and month first in others"
ORDERS = (DAY_FIRST, MONTH_FIRST, BOTH_ORDERS)
SECONDS, EXCEL = "Unix time", "Excel's day numbers"
# These read what `_plain` gives, in which May is M5. So separators and languages make no other format.
FORMATS = {
    YEAR_FIRST: ("%Y %m %d",),
    DAY_FIRST: ("%d %m %Y", "%d %m %y"),
    MONTH_FIRST: ("%m %d %Y", "%m %d %y"),
    "named months": ("%d M%m %Y", "M%m %d %Y", "%Y M%m %d", "%d M%m %y", "M%m %d %y"),
}
# A month or a year alone can be read in one way only, so it fits every format.
MONTHS = ("%Y %m", "%m %Y", "M%m %Y", "%Y M%m", "M%m %y")
YEARS = ("%Y",)
SHORT_YEARS = ("%y %m %d",)
FIRST_YEAR, LAST_YEAR = 1700, 2200
LONG_SPAN = 15  # years
LANGUAGES = "en en_GB de de_AT fr fr_CA es ca it pt nl sv da nb fi pl cs sk hu ro el tr ru uk"
N_SAMPLED, LONGEST = 200, 100

FILLERS = ("st", "nd", "rd", "th", "er", "o", "of", "d", "de", "del", "年", "月", "日", "년", "월", "일")

# These find a date in a folded cell. They do not say which of its numbers is the day.
_WORD = r"[^\W\d_]+"
_MONTH = rf"(?!(?:{'|'.join(FILLERS)})\b){_WORD}"
_DAY = r"\d\d?(?!\d)(?:st|nd|rd|th|er|o|°)?"
_YEAR = r"(?:\d{4}|\d\d(?![:.]\d\d(?!:)| ?[ap]m))"  # in "3 May 11:04", 11 is the hour
_GAP = r"(?:[-/.,' ]{0,3}|\.? (?:of|de|del) | d['’])"
_CLOCK = r"(?:[01]?\d|2[0-4])(?:[:.h]\d\d| ?(?:[ap]\.? ?m\b|h\b|uhr|[時时点시]))"
_ZONED_CLOCK = r"\d\d?:\d\d[\d:.]*(?: ?[a-z]{1,4}\b| ?[-+]\d{4}){0,2}"
_SHAPES = (
    r"\d{1,4} ?[-/.] ?\d\d? ?[-/.] ?\d{1,4}",  # 03/05/2024
    r"\d{4} \d\d? \d\d?|\d\d? \d\d? \d{4}",  # 2024 05 03
    r"\d{4} ?[年년] ?\d\d? ?[月월](?: ?\d\d? ?[日일])?",  # 2024年5月3日
    rf"{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}",  # 3rd of May 2024
    rf"{_MONTH}{_GAP}{_DAY}{_GAP}(?:{_ZONED_CLOCK} )?{_YEAR}",  # May 3 14:05:09 UTC 2024
    rf"\d{{4}}{_GAP}{_MONTH}(?:{_GAP}\d\d?)?",  # 2024. május 3
    r"\d{4}[-/.] ?\d\d?|\d\d?[-/.]\d{4}",  # 2024-05
    rf"{_MONTH}(?:{_GAP}\d{{4}}|(?:-| ')\d\d)",  # May 2024, May-24
)
_BEFORE = rf"(?:{_ZONED_CLOCK}\W+)?(?:{_WORD}(?:-feira)?[.,]* (?:(?:the|den|le|el) )?)?"  # a time, and a weekday
_END = r"(?:(?<!\d)|(?![./]?\d))"  # 10.1.12.13 is no date with a time
_TIME_AFTER = rf"\D{{0,30}}{_CLOCK}.*|[t ](?:\d\d){{1,3}}(?:[-+z. ].*)?"
_WORDS_AFTER = rf"\W*(?:{_WORD}(?:\W+{_WORD})?\W*)?"
DECORATED = re.compile(rf"{_BEFORE}({'|'.join(_SHAPES)}){_END}(?:{_TIME_AFTER}|{_WORDS_AFTER})")
COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:\.0|\d{4}|\d{6}|[-_t ]\d\d:?\d\d.*)?")
BARE_YEAR = re.compile(r"(\d{4})(?:\.0| ?[年년])?")
PIECE = re.compile(rf"{_ZONED_CLOCK}|\d+|{_WORD}")
NUMBER = r"\d+(?:[.,]\d+)?"


class Dates(NamedTuple):
    cells: pd.Series
    days: pd.Series  # as written, whatever the zone: the first day of a month or year, and NaT for no date
    exactness: pd.Series  # DAY, MONTH or YEAR
    format: str  # in words, and empty if no cell has a day


def has_dates(cells: pd.Series) -> bool:
    """Whether most of a sample of the filled cells are dates. Plain numbers, such as years, do not count."""
    sample = _sample(cells)
    plain = sample.map(_plain)
    patterns = [*(pattern for own in FORMATS.values() for pattern in own), *MONTHS]
    is_date = _parsed(plain, patterns).notna() & ~sample.str.fullmatch(NUMBER)
    return bool(is_date.sum() > len(sample) / 2)


def is_date(cell: str) -> bool:
    """Whether it has the shape of one, in any format."""
    return bool(re.fullmatch(r"M?\d+(?: M?\d+)+", _plain(cell)))


def has_stamps(cells: pd.Series) -> bool:
    """Whether most of a sample are dates in one long number: 20240503, or Unix time. Ids can look the same."""
    sample = _sample(cells)
    numbers = sample[sample.str.fullmatch(r"\d{8,}(?:\.\d+)?")]
    is_date = _parsed(numbers.map(_plain), FORMATS[YEAR_FIRST]).notna() | _from_seconds(numbers).notna()
    return bool(is_date.sum() > len(sample) / 2)


def read_dates(cells: pd.Series, day_first: bool | None = None) -> Dates:
    """`day_first` rules out the other order. Without it, a column that both read equally well is refused.

    The format that reads most cells comes first. Any further one must be that of a wave: stray cells stay unread.
    """
    plain = cells.astype(object).map(_plain)
    best, days = _in_one_format(cells, plain, day_first)
    formats = [best] if days.count() else []
    while formats and (is_left := days.isna() & ~is_missing(cells)).any():
        try:
            name, more = _in_one_format(cells[is_left], plain[is_left], day_first)
        except InputError:
            break
        is_another_order = name in ORDERS and any(own in ORDERS for own in formats)
        if is_another_order or not is_a_wave(more.reindex(cells.index), days):
            break
        formats.append(name)
        days = days.fillna(more)
    months = _parsed(plain, MONTHS)
    years = _parsed(plain, YEARS)
    exactness = pd.Series(DAY, cells.index).mask(months.notna(), MONTH).mask(years.notna(), YEAR)
    return Dates(cells, days.fillna(months).fillna(years), exactness, ", or ".join(formats))


def _in_one_format(cells: pd.Series, plain: pd.Series, day_first: bool | None) -> tuple[str, pd.Series]:
    """The format that reads most of the cells, and the days that it gives."""
    readings = {name: _parsed(plain, patterns) for name, patterns in FORMATS.items()}
    readings[SECONDS] = _from_seconds(cells)
    readings[EXCEL] = _from_excel(cells)
    if day_first is not None:
        del readings[MONTH_FIRST if day_first else DAY_FIRST]
    elif (joined := in_two_orders(readings[DAY_FIRST], readings[MONTH_FIRST], _have_dots(cells))) is not None:
        del readings[DAY_FIRST], readings[MONTH_FIRST]
        readings[BOTH_ORDERS] = joined
    best = max(readings, key=lambda name: readings[name].count())
    days = readings[best]
    short = _parsed(plain, SHORT_YEARS)
    if day_first is None and short.count() >= days.count() > 0 and 2 * _span(short) + LONG_SPAN < _span(days):
        return YEAR_FIRST, short  # or else days of the month would pass for years
    if day_first is None and best == DAY_FIRST:
        _refuse_a_tie(cells, days, readings[MONTH_FIRST])
    return best, days


def calendar_places(names: Collection[str]) -> dict[str, int]:
    """Each name's place in the year or the week, if all are months or all are weekdays of one language. Else empty."""
    for kind in ("months", "weekdays"):
        for language in LANGUAGES.split():
            places = _names(kind, language)
            if all(_key(name) in places for name in names):
                return {name: places[_key(name)] for name in names}
    return {}


def _span(days: pd.Series) -> int:
    """In years."""
    return int(days.dt.year.max() - days.dt.year.min())


def _have_dots(cells: pd.Series) -> pd.Series:
    """With dots, no country puts the month first."""
    return cells.str.contains(r"\d\. ?\d\d?\. ?\d").astype(bool)


def _refuse_a_tie(cells: pd.Series, day_first: pd.Series, month_first: pd.Series) -> None:
    if day_first.count() > month_first.count():
        return
    in_doubt = cells[day_first.notna() & (day_first != month_first)]
    if _have_dots(in_doubt).all():
        return
    advice = how(
        "Say which with --day-first or --month-first (day_first= in Python).",
        "Say which under “In dates like 01/02/2025”, at the top of the Report screen.",
    )
    raise InputError(
        f"In the column {cells.name!r}, it is not clear whether the day or the month comes first, "
        f"as in {in_doubt.iloc[0][:40]!r}. {advice}"
    )


def _sample(cells: pd.Series) -> pd.Series:
    filled = cells[cells != ""]
    sample = filled.iloc[:: len(filled) // N_SAMPLED + 1].astype(object)
    return sample[~is_missing(sample)].reset_index(drop=True)


def _plain(cell: str) -> str:
    """`Fri, 3rd May 2024 11am` is `3 M5 2024`. Empty if the cell has the shape of no date."""
    if len(cell) > LONGEST:
        return ""
    text = folded(re.sub("[\u200e\u200f]", "", cell))  # Windows puts marks of direction into dates
    text = unicodedata.normalize("NFC", text)  # folding takes some letters apart
    if found := COMPACT.fullmatch(text) or BARE_YEAR.fullmatch(text):
        return " ".join(found.groups())
    if not (found := DECORATED.fullmatch(text)):
        return ""
    pieces = [piece for piece in PIECE.findall(found[1]) if ":" not in piece and piece not in FILLERS]
    return " ".join(piece if piece.isdigit() else f"M{_months().get(_key(piece))}" for piece in pieces)


def _parsed(plain: pd.Series, patterns: Collection[str]) -> pd.Series:
    places, distinct = pd.factorize(plain)
    texts = pd.Series(distinct, dtype=object)
    days = pd.Series(pd.NaT, texts.index, "datetime64[s]")
    for pattern in patterns:
        found = pd.to_datetime(texts, format=pattern, errors="coerce").astype(days.dtype)
        days = days.fillna(found.where(found.dt.year.between(FIRST_YEAR, LAST_YEAR)))
    return days.iloc[places].set_axis(plain.index)


def _from_seconds(cells: pd.Series) -> pd.Series:
    """Since 1970, in UTC. Further digits are thousandths, millionths or billionths."""
    seconds = cells.str[:10].where(cells.str.fullmatch(r"1[0-9]{9}(?:[0-9]{3}){0,3}(?:\.[0-9]+)?"))
    return pd.to_datetime(seconds.astype(float), unit="s").dt.normalize().astype("datetime64[s]")


def _from_excel(cells: pd.Series) -> pd.Series:
    """From 1954 to 2091. The fraction is the time of day."""
    days = cells.str[:5].where(cells.str.fullmatch(r"[2-6][0-9]{4}(?:[.,][0-9]+)?"))
    return pd.to_datetime(days.astype(float), unit="D", origin="1899-12-30").astype("datetime64[s]")


@cache
def _months() -> dict[str, int]:
    months = {name: month for language in LANGUAGES.split() for name, month in _names("months", language).items()}
    return months | {"mrz": 3}  # as Excel has it in German


@cache
def _names(kind: Literal["months", "weekdays"], language: str) -> dict[str, int]:
    get_names = get_month_names if kind == "months" else get_day_names
    return {
        _key(name): place
        for width in ("wide", "abbreviated")
        for context in ("format", "stand-alone")
        for place, name in get_names(width, context, language).items()
    }


def _key(name: str) -> str:
    """Letter case, accents and a final dot do not count."""
    letters = unicodedata.normalize("NFD", folded(name).rstrip("."))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
