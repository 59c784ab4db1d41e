"""Periods, and the order of a split's parts."""

import pandas as pd
import pytest

from b2m_torch import DataWarning
from b2m_torch.analysis.splits import BLANK, date_columns, split

pytestmark = pytest.mark.filterwarnings("error")


def parts(cells, by, **options):
    found = split(pd.DataFrame({"sent": cells}), by, **options)
    return {name: rows.tolist() for name, rows in found.items()}


@pytest.mark.parametrize(
    ("cells", "months"),
    [
        (["Fri 03/05/2024", "Tue 21/05/2024"], {"2024-05": [0, 1]}),
        (["15/05/2025 11am", "24/06/2025 11.04"], {"2025-05": [0], "2025-06": [1]}),
        (["2024. 5. 3. 오후 2:05:09"], {"2024-05": [0]}),
        (["2024-05", "05/2024", "May 2024", "May-24", "2024年5月", "2024-05-03"], {"2024-05": [0, 1, 2, 3, 4, 5]}),
    ],
)
def test_months(cells, months):
    assert parts(cells, "month") == months


def test_a_year_in_the_named_column_is_that_year_and_no_month():
    assert date_columns(pd.DataFrame({"sent": ["2022", "2021"]})) == []
    assert parts(["2022", "2021.0"], "year", date_column="sent") == {"2021": [1], "2022": [0]}
    assert parts(["2022", "2022-05-03", "2022-06"], "year") == {"2022": [0, 1, 2]}
    with pytest.warns(DataWarning, match=r"No month could be read from 1 cell of 'sent'.*'2022'"):
        assert parts(["2022", "2022-05-03", "2022-06"], "month") == {"2022-05": [1], "2022-06": [2], BLANK: [0]}


def test_cells_that_cannot_be_day_first_are_counted_and_named():
    cells = ["03/05/2024", "05/21/2024", "05/22/2024", ""]
    with pytest.warns(DataWarning, match=r"2 cells of 'sent'.*day first.*'05/21/2024'"):
        assert parts(cells, "month", day_first=True) == {"2024-05": [0], BLANK: [1, 2, 3]}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("month", [str(month) for month in range(1, 13)]),
        ("rating", [*map(str, range(1, 11)), "Don't know"]),
        ("rating", ["1 - poor", "2", "10 - superb"]),
        ("score", ["-2", "-0.5", "0,125", "0.25", "1,5", "10", "1,000"]),
        ("age", ["<18", "18-24", "25-99", "100+"]),
        ("when", ["January", "Feb", "April", "Sept", "December"]),
        ("when", ["janvier", "février", "aout"]),
        ("when", ["Mon", "Tue", "Friday", "Sun"]),
        ("when", ["lun", "mar", "mié", "dom"]),
        ("when", ["Dec 2023", "Jan 2024", "Apr 2024"]),
        ("when", ["21/12/2023", "03/01/2024"]),
        ("week", ["W1", "W2", "W10"]),
        ("quarter", ["Q4 2023", "Q1 2024"]),
    ],
)
def test_values_come_in_their_own_order(name, values):
    cells = [value for place, value in enumerate(values) for _ in range(place + 1)]
    table = pd.DataFrame({name: [""] * 99 + cells[::-1]})
    assert list(split(table, name)) == [*values, BLANK]


def test_other_values_come_by_their_size():
    assert list(parts(["FR", "PT", "PT", "3M", "3M", "3M"], "sent")) == ["3M", "PT", "FR"]
    assert list(parts(["", ""], "sent")) == [BLANK]
