"""Numbers are numbers in the workbooks that we write, and codes stay text."""

import openpyxl
import pandas as pd
import pytest

from b2m_torch import LabellingProject

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
NUMBERS = {"amount": ["19.90", "-5", "1200"], "rating": ["4", "n/a", "1e-05"]}
CODES = {
    "branch": ["007", "120", "130"],
    "account": ["12345678901234567890", "12", "13"],
    "contact": ["+4930123", "5551234", "5551235"],
    "customer_id": ["17", "18", "19"],
    "zip": ["10115", "10117", "10119"],
    "remark": ["42", "fine", "late"],
}
TEXTS = ["the fee is high", "the parcel is late", "where is my parcel"]


def columns_of(path):
    header, *rows = openpyxl.load_workbook(path).active.values
    return dict(zip(header, map(list, zip(*sorted(rows, key=lambda row: row[0]), strict=True)), strict=True))


def test_each_workbook_has_numbers_and_comes_back(answers):
    pool = pd.DataFrame({"id": ["1", "2", "3"], "text": TEXTS} | NUMBERS | CODES)
    project = LabellingProject.create("p", pool, labels=["1.10", "2"], text_column="text")
    project.next(3, "batch.xlsx")
    book = openpyxl.load_workbook("batch.xlsx")
    for row in book.active.iter_rows(min_row=2):
        assert row[-1].number_format == "@"
        assert row[2].number_format == ("0.00" if row[0].value == "1" else "General")
        row[-1].value = "1.10"
    book.save("batch.xlsx")
    project.teach("batch.xlsx")
    assert answers(project) == dict.fromkeys("123", "1.10")

    project.predict(out="tagged.xlsx")
    project.export("answers.xlsx")
    for name in ("batch.xlsx", "tagged.xlsx", "answers.xlsx"):
        columns = columns_of(name)
        assert (columns["amount"], columns["rating"]) == ([19.9, -5, 1200], [4, "n/a", 1e-5])
        assert {name: columns[name] for name in CODES} == CODES
        assert columns["item_id"] == ["1", "2", "3"]
        assert (columns.get("labels") or columns["tags"]) == ["1.10"] * 3
    assert project.add_items("answers.xlsx") == 0
