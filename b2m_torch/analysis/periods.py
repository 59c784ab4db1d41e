"""The names of periods, such as 2025-W07, 2025-10, 2025-Q4 and 2025, as times and in words."""

from datetime import date

MONTHS = "January February March April May June July August September October November December"
IN_A_YEAR = {"W": 52.2, "Q": 4, "": 1}


def in_years(period: str) -> float:
    """When it starts."""
    return int(period[:4]) + (_number(period) - 1) * length_in_years(period)


def length_in_years(period: str) -> float:
    return 1 / IN_A_YEAR.get(period[5:6], 12)


def in_words(period: str) -> str:
    year = period[:4]
    if period[5:6] == "W":
        monday = date.fromisocalendar(int(year), _number(period), 1)
        return f"the week of {monday.day} {MONTHS.split()[monday.month - 1]} {monday.year}"
    return f"{_within_the_year(period)} {year}".strip()


def axis_label(first: str, last: str) -> tuple[str, str]:
    """Two short lines for the periods from one to another."""
    start, end = _within_the_year(first)[:3], _within_the_year(last)[:3]
    if not start:
        return (first, "") if first == last else (f"{first}–", last)
    if first[:4] != last[:4]:
        return f"{start} ’{first[2:4]}–", f"{end} ’{last[2:4]}"
    return start if first == last else f"{start}–{end}", first[:4]


def _within_the_year(period: str) -> str:
    return MONTHS.split()[_number(period) - 1] if period[5:].isdigit() else period[5:]


def _number(period: str) -> int:
    return int(period[5:].lstrip("QW") or 1)
