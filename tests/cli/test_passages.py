from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from documents import paragraph, write_docx, write_pdf

from b2m_torch import LabellingProject, load
from b2m_torch.tagger import tables

RENT = "=The rent is paid on the first day of each month."
PETS = "No pets may be kept in any of the rooms."
OTHER = "Both sides have signed this paper today."


@pytest.fixture
def leases(b2m):
    folder = Path("leases")
    folder.mkdir()
    write_pdf(folder / "a.pdf", "", RENT, OTHER, PETS)
    write_pdf(folder / "b.pdf", f"{RENT}\n{OTHER}")
    write_docx(folder / "c.docx", paragraph(OTHER), paragraph(RENT))
    (folder / "d.txt").write_text(f"{OTHER}\f{PETS}")
    status, _, err = b2m("init shop --pool leases --labels rent,pets")
    assert not status, err
    return folder


def rent_pages(table, column):
    rows = table[table["text"].str.lstrip("'") == RENT]
    return dict(zip(rows[column], rows["page"].fillna(0), strict=True))


def test_pages_reach_every_kind_of_file_and_outlast_a_workbook(b2m, leases):
    expected = {"a.pdf": 2, "b.pdf": 1, "c.docx": 0}
    for suffix, read in {"csv": pd.read_csv, "parquet": pd.read_parquet, "xlsx": pd.read_excel}.items():
        assert "Wrote 4 passages" in b2m(f"passages shop --tag rent --out out.{suffix}")[1]
        table = read(f"out.{suffix}")
        assert rent_pages(table, "item_id") == expected
        assert set(table["source"]) == {"model"}
    assert pd.read_csv("out.csv")["text"][0] == "'" + RENT
    assert all(cell.data_type != "f" for row in openpyxl.load_workbook("out.xlsx").active for cell in row)

    assert not b2m("predict shop --out tagged.xlsx")[0]
    assert not b2m("passages shop tagged.xlsx --tag rent --out again.csv")[0]
    assert rent_pages(pd.read_csv("again.csv"), "id") == expected

    write_pdf(leases / "e.pdf", OTHER, PETS)
    assert "4 of the rows are in the project already" in b2m("add shop --pool leases")[2]
    shown = b2m("passages shop --tag pets")[1]
    assert "model's choice" in shown
    assert "a.pdf, page 4: pets" in shown
    assert "e.pdf, page 2: pets" in shown
    assert "d.txt: pets" in shown


def test_a_saved_tagger_takes_new_items_in_parts(b2m, leases, monkeypatch):
    LabellingProject("shop").tagger().save("shop.pt")
    assert "a.pdf, page 4: pets" in b2m("passages shop.pt leases/a.pdf --tag pets")[1]
    assert not b2m("predict shop.pt leases/a.pdf --out one.csv")[0]
    assert pd.read_csv("one.csv")["id"].tolist() == ["a.pdf"]

    texts = [f"{OTHER} {PETS}", "", f"{PETS} {OTHER}"]
    pd.DataFrame({"text": texts}).to_csv("new.csv", index=False)
    monkeypatch.setattr(tables, "PART_ROWS", 2)
    assert not b2m("passages shop.pt new.csv --tag pets --tag rent -n 2 --out out.parquet")[0]
    table = pd.read_parquet("out.parquet")
    expected = load("shop.pt").passages(texts, ["pets", "rent"], 2)
    assert list(table) == ["row", "tag", "start", "end", "text", "score", "source"]
    assert table["row"].tolist() == [1] * 4 + [3] * 4
    assert table["text"].tolist() == expected["text"].tolist()

    assert "takes a file of items" in b2m("passages shop.pt")[2]
    assert "Did you mean 'pets'" in b2m("passages shop.pt new.csv --tag pet")[2]
    assert "overwrite" in b2m("passages shop.pt new.csv --out new.csv")[2]
