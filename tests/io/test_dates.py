"""A column of dates has one format in each wave."""

from itertools import permutations

import pandas as pd
import pytest

from b2m_torch import InputError
from b2m_torch.io.dates import LANGUAGES, _months, _names, has_dates, has_stamps, read_dates
from b2m_torch.io.table import TEXT

# The 3rd and the 21st of May 2024.
WRITTEN = [
    ("Fri 03/05/2024", "Tue 21/05/2024"),
    ("Friday, 5/3/2024", "Tues. 5/21/2024"),
    ("03/05/2024 (Fri)", "21/05/2024 Tuesday"),
    ("03/05/2024 11am", "21/05/2024 11.04"),
    ("03/05/2024 à 14h05", "21/05/2024 - 9 h"),
    ("03/05/2024 1405", "21/05/2024, 2:05\u202fp.\xa0m."),
    ("03.05.2024 um 14:05 Uhr", "Di., 21.05.24, 14 Uhr"),
    ("3.5.2024 klo 14.05", "21. 5. 2024"),
    ("14:05 03/05/2024", "14:05:09 21/05/2024"),
    ("\u200e5/\u200e3/\u200e2024", "5-21-24 11:00 PM EST"),
    ("2024. 5. 3. 오후 2:05:09", "2024. 5. 21 오전 9:00:00"),
    ("2024年5月3日", "2024年5月21日(火) 14時05分"),
    ("2024年5月3日14:05", "２０２４年５月２１日 星期二 下午2:05"),
    ("2024년 5월 3일 금요일", "2024/05/21 PM 2:05:09 GMT+9"),
    ("2024-05-03", "2024-05-21T23:59:59.123456-08:00"),
    ("2024-05-03T14", "2024-05-21 00:30:00 Europe/Berlin"),
    ("2024-05-03+02:00", "20240521T140509Z"),
    ("May 3rd, 2024 at 2:05pm", "Tuesday the 21st of May 2024"),
    ("Fri May 03 2024 14:05:09 GMT+0200 (Central European Summer Time)", "Tue May 21 14:05:09 CEST 2024"),
    ("2:05 PM · May 3, 2024", "21/May/2024:14:05:09 +0000"),
    ("03-May-24", "21MAY2024"),
    ("Freitag, den 3. Mai 2024", "mardi 21 mai 2024"),
    ("sexta-feira, 3 de maio de 2024", "mar, 21 may 2024"),
    ("3 мая 2024 г., 14:05", "2024. május 21."),
    ("3 de mai. de 2024", "21 Μαΐου 2024"),
    ("3 maggio 2024 alle ore 14:05", "21. toukokuuta 2024"),
]
STAMPS = [("1714745109.5", "1716300000000"), ("20240503", "20240521140509")]


def column(*cells):
    return pd.Series(cells, dtype=TEXT, name="sent")


def days(*cells, day_first=None):
    return read_dates(column(*cells), day_first).days.dt.strftime("%Y-%m-%d").fillna("").tolist()


@pytest.mark.parametrize("cells", [*WRITTEN, *STAMPS, ("45415", "45433,58")])
def test_dates_as_people_and_programs_write_them(cells):
    assert days(*cells, "", "n/a") == ["2024-05-03", "2024-05-21", "", ""]
    assert has_dates(column(*cells, "", "", "n/a")) == (cells in WRITTEN)
    assert has_stamps(column(*cells)) == (cells in STAMPS)


@pytest.mark.parametrize(
    "cells",
    [
        [],
        [""],
        ["2022", "2023"],
        ["1999.10", "5.2024"],
        ["10.1.12.13", "06.12.24.10.11"],
        ["INV-2024-05-03", "2024-05-03-17", "2024-0001"],
        ["Item 12", "A2024", "3 boxes 2024", "May", "12:30"],
        ["Dec 31", "3 May 11:04", "May 3 11 am", "3 May 11.04"],
        ["It broke on 03/05/2024", "May 2020 was a fine month", "2024-05-03 was when it broke"],
    ],
)
def test_what_only_looks_like_a_date(cells):
    assert not has_dates(column(*cells))
    assert not any(has_dates(column(cell)) for cell in cells)


def test_cells_that_do_not_fit_are_never_read_in_another_way():
    cells = "03/05/2024", "21/05/2024", "22/05/2024", "05/23/2024", "2024-03-05", "31/02/2024"
    assert days(*cells) == ["2024-05-03", "2024-05-21", "2024-05-22", "", "", ""]
    assert days(*cells, day_first=False) == ["2024-03-05", "", "", "2024-05-23", "", ""]
    assert days("2024-03-05", day_first=True) == ["2024-03-05"]


@pytest.mark.parametrize("cells", [("01/01/2025", "01/02/2025"), ("Sat 1/2/25 11.04",), ("21/05/2024", "05/22/2024")])
def test_a_tie_between_day_and_month_is_named(cells):
    with pytest.raises(InputError, match=r"'sent'.*day or the month comes first, as in"):
        days(*cells)


def test_a_tie_that_does_not_matter_or_that_dots_decide():
    assert days("01/01/2025", "02/02/2025") == ["2025-01-01", "2025-02-02"]
    assert days("01.02.2025") == ["2025-02-01"]


def test_no_name_is_two_months():
    for language in LANGUAGES.split():
        assert _names("months", language).items() <= _months().items()


MAY, JUNE = (pd.date_range(start, periods=30) for start in ("2024-05-01", "2024-06-01"))
WAYS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%b %d, %Y"]


@pytest.mark.parametrize(("first", "second"), list(permutations(WAYS, 2)))
def test_each_wave_has_its_own_format(first, second):
    found = days(*MAY.strftime(first), *JUNE.strftime(second))
    true = [*MAY.strftime("%Y-%m-%d"), *JUNE.strftime("%Y-%m-%d")]
    if first in WAYS[1:4] and second in WAYS[1:3] and "%m/%d/%Y" in (first, second):
        true[30:42] = [day * (day == "2024-06-06") for day in true[30:42]]  # nothing says where this wave begins
    assert found == true


def test_dates_that_a_spreadsheet_has_swapped_are_no_wave():
    cells = [day.strftime("%Y-%d-%m" if day.day <= 12 else "%d/%m/%Y") for day in MAY.append(JUNE)]
    assert days(*cells) == [day.strftime("%Y-%m-%d") * (day.day > 12) for day in MAY.append(JUNE)]


def test_orders_that_change_from_row_to_row_are_no_waves():
    cells = [day.strftime("%m/%d/%Y" if day.day % 3 == 0 else "%d/%m/%Y") for day in MAY[12:]]
    assert days(*cells) == [day.strftime("%Y-%m-%d") * (day.day % 3 > 0) for day in MAY[12:]]
