"""SPSS files, and the types that columns of text get."""

import datetime
import gzip
import sys

import pandas as pd
import pyreadstat
import pytest

from b2m_torch import DataWarning, InputError, read_dataset
from b2m_torch.io.cells import read_cells
from b2m_torch.io.column_types import typed
from b2m_torch.io.files import GUESSED
from b2m_torch.io.spss import variable_names
from b2m_torch.io.writing import write_table

LONG = "Grüße aus Köln. " * 100 + "Ende"


@pytest.fixture
def survey(tmp_path):
    columns = {
        "case": [7, 8, 9, 10],
        "q1": [LONG, "fine", "NONE", ""],
        "sex": [0, 1, 9, 1],
        "rating": [1, 2, 4, 5],
        "price": [0, 1, 1, 0],
        "income": [1200.5, -99, 30, None],
        "day": [datetime.date(2024, 5, 3), None, None, None],
        "sent": [datetime.datetime(2024, 5, 3, 14, 5), None, None, None],
    }
    pyreadstat.write_sav(
        pd.DataFrame(columns),
        path := tmp_path / "survey.sav",
        column_labels={"q1": "What went wrong?", "price": "Too dear"},
        variable_value_labels={
            "sex": {0: "male", 1: "female", 9: "refused"},
            "rating": {1: "poor", 5: "great"},
            "price": {0: "Not mentioned", 1: "Mentioned"},
        },
        missing_ranges={"sex": [9], "income": [{"lo": -99, "hi": -90}], "q1": ["NONE"]},
        variable_format={"case": "N3"},
    )
    return path


def test_a_file_reads_as_spss_shows_it(survey, write):
    for path in (survey, write("survey.sav.gz", gzip.compress(survey.read_bytes()))):
        assert read_cells(path, GUESSED).to_dict("list") == {
            "case": ["007", "008", "009", "010"],
            "q1": [LONG, "fine", "", ""],
            "sex": ["male", "female", "", "female"],
            "rating": ["1", "2", "4", "5"],
            "price": ["0", "1", "1", "0"],
            "income": ["1200.5", "", "30", ""],
            "day": ["2024-05-03", "", "", ""],
            "sent": ["2024-05-03 14:05:00", "", "", ""],
        }


@pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
def test_a_variables_label_names_its_column(survey):
    unread = ["What went wrong?", "sex", "income", "day", "sent"]
    assert read_dataset(survey, labels=["Too dear"], ignore_columns=unread).y[:, 0].tolist() == [0, 1, 1, 0]


def test_a_damaged_file_or_a_missing_library_gets_one_line(survey, write, monkeypatch):
    for content in (b"id,text\n1,a", survey.read_bytes()[:300], survey.read_bytes()[:-500]):
        with pytest.raises(InputError, match=r"bad\.sav: The file is cut off"):
            read_dataset(write("bad.sav", content))
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match=r"\[spss\]"):
        read_dataset(survey)


def test_names_become_legal_and_stay_distinct():
    names = ["log in", "log-in", "Log_In", "by", "2nd", "?", "größe", "é" * 40, "é" * 41]
    legal = ["log_in", "log_in_2", "Log_In_3", "by_2", "v_2nd", "v", "größe", "é" * 32, "é" * 31 + "_2"]
    assert variable_names(names) == legal


def test_a_text_that_is_too_long_is_cut_between_characters_with_a_note(tmp_path):
    with pytest.warns(DataWarning, match="32,767 bytes"):
        write_table(pd.DataFrame({"text": ["é" * 20_000]}), tmp_path / "long.sav")
    assert pyreadstat.read_sav(tmp_path / "long.sav")[0]["text"][0] == "é" * 16_383


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-20", "n/a"], [1, -20, None]),
        (["1.5", "2", ""], [1.5, 2, None]),
        (["1,5", "2"], [1.5, 2]),
        (["Yes", "no", ""], [True, False, None]),
        (["x", ""], [True, False]),
        (["13/05/2024", ""], [pd.Timestamp("2024-05-13"), None]),
        (["2024-05-03T14:05:09+02:00"], [pd.Timestamp("2024-05-03 14:05:09")]),
        (
            ["3 May 2024 12:30 am", "4 May 2024 1pm"],
            [pd.Timestamp("2024-05-03 00:30"), pd.Timestamp("2024-05-04 13:00")],
        ),
        *(
            (own, own)
            for own in (["007", "12", "13"], ["4930123456789"], ["1,250"], ["f", "f"], ["na", "us"], ["2024-05"])
        ),
    ],
)
def test_a_column_gets_its_type(cells, values):
    assert [None if pd.isna(own) else own for own in typed(pd.Series(cells, name="column"))] == values


@pytest.mark.parametrize("cells", [["1", "2", "many"], ["2024-05-03", "2024-05-04", "soon"], ["01/02/2025"]])
def test_a_column_that_nearly_has_a_type_stays_text_with_a_note(cells):
    with pytest.warns(DataWarning, match="stays text"):
        assert typed(pd.Series(cells, name="column")).tolist() == cells
