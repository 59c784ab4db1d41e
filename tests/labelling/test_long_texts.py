"""Passages in sheets and explanations, and texts that do not fit into a cell."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from contracts import CLAUSES, contracts, filler
from openpyxl.utils.escape import unescape

from b2m_torch import InputError, LabellingProject, load
from b2m_torch.cli import main
from b2m_torch.errors import DataWarning
from b2m_torch.labelling.live.places import placed

POOL, TRUTH = contracts(30)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    project = LabellingProject.create(
        tmp_path_factory.mktemp("contracts"), POOL, labels=list(CLAUSES), text_column=["title", "text"]
    )
    project.teach(dict(list(TRUTH.items())[:16]), by="ann")
    return project


def quotes(cell):
    return dict(paragraph.split(": ", 1) for paragraph in cell.split("\n\n") if paragraph)


def test_a_sheet_quotes_each_suggested_tag_but_not_for_a_second_person_or_an_audit(taught):
    batch = taught.next(8, "batch.xlsx", by="bob", overlap=0.25)
    assert list(batch)[-3:] == ["model_passages", "suggested", "labels"]
    n_right = 0
    for item, cell, suggested in batch[["item_id", "model_passages", "suggested"]].to_numpy():
        assert set(quotes(cell)) == set(suggested.split("; ")) - {"", "none"}
        for tag in quotes(cell).keys() & TRUTH[item]:
            assert quotes(cell)[tag] == CLAUSES[tag]
            n_right += 1
    assert n_right >= 3
    assert (batch["suggested"] == "").sum() == 2
    assert pd.read_excel("batch.xlsx")["model_passages"].fillna("").tolist() == batch["model_passages"].tolist()
    assert "model_passages" not in taught.audit(2)
    taught.release()


def test_a_hunt_and_a_review_quote_the_tag_that_they_are_about(taught):
    assert all("audit" in quotes(cell) for cell in taught.next(14, tag="audit")["model_passages"])
    taught.release()
    for doubt, cell in taught.review(5)[["doubt", "model_passages"]].to_numpy():
        assert doubt.split()[1] in quotes(cell)


def test_short_texts_get_no_passages(project, truth):
    project.teach(dict(list(truth.items())[:10]))
    assert list(project.next(3)) == ["item_id", "text", "suggested", "labels"]
    assert project.explain("t20")[0]["passage"] is None


def test_explain_weighs_the_words_of_the_passage(taught, capsys):
    item = next(item for item in list(TRUTH)[16:] if "audit" in TRUTH[item])
    (reason,) = taught.explain(item, "audit")
    assert reason["passage"]["text"] == CLAUSES["audit"]
    assert max(reason["words"], key=reason["words"].get) == "audit"
    assert {near["passage"] for near in reason["nearest"] if near["has_tag"]} == {CLAUSES["audit"]}
    with pytest.raises(SystemExit, match="0"):
        main(["explain", str(taught.folder), item, "--tag", "audit"])
    assert CLAUSES["audit"] in capsys.readouterr().out


def test_a_passage_is_placed_in_utf16_units_of_each_field_that_it_runs_through():
    fields = [
        {"name": "body", "value": "a😀b cd"},
        {"name": "price", "value": "3"},
        {"name": "title", "value": "😀😀 T"},
    ]
    joined = "😀😀 T\n\na😀b cd"  # a blank column lies between them
    spans = {7: (joined.index("T"), joined.index(" cd")), 8: (joined.index("cd"), len(joined))}
    assert placed(spans, fields, ["title", "blank", "body"]) == {
        7: [{"field": 2, "start": 5, "end": 6}, {"field": 0, "start": 0, "end": 4}],
        8: [{"field": 0, "start": 5, "end": 7}],
    }


@pytest.mark.parametrize("gap", [" ", "\f" * 20 + "\r\n"], ids=["plain", "escaped"])
def test_a_text_that_overfills_its_cell_goes_on_in_another_sheet_and_still_matches(gap, answers):
    generator = np.random.default_rng(0)
    texts = [gap.join(filler(generator, 500)) for _ in range(4)]
    pool = pd.DataFrame({"id": list("abcd"), "text": texts, "title": ["One", "Two", "Three", "Four"]})
    project = LabellingProject.create("p", pool, labels=list(CLAUSES), text_column=["text", "title"])
    with pytest.warns(DataWarning, match="Longer texts go on"):
        batch = project.next(4, "batch.xlsx")
    book = openpyxl.load_workbook("batch.xlsx")
    rows = list(book["Batch"].iter_rows(min_row=2))
    for row, rest, text in zip(rows, list(book["Rest of long texts"].values)[1:], batch["text"], strict=True):
        start, mark, _ = row[1].value.partition(" [… The cell is full.")
        assert mark
        assert len(row[1].value.encode("utf-16-le")) <= 2 * 32_767
        kept = unescape(start + "".join(filter(None, rest[2:])))
        assert "".join(kept.split()) == "".join(text.split())  # a cell is stripped
        row[-1].value = "audit"
    book.save("filled.xlsx")
    for row, other in zip(rows, np.roll(batch["item_id"], 1), strict=True):
        row[0].value = other
    book.save("shuffled.xlsx")
    with pytest.raises(InputError, match="another item's text"):
        project.teach("shuffled.xlsx")
    project.teach("filled.xlsx")
    assert answers(project) == dict.fromkeys("abcd", "audit")


def test_a_csv_sheet_keeps_a_long_text_whole_and_matches_with_other_line_ends(with_ids, answers):
    generator = np.random.default_rng(0)
    project = with_ids(*"abcd", texts=["\r\n".join(filler(generator, 500)) for _ in range(4)])
    with pytest.warns(DataWarning, match="may cut them"):
        batch = project.next(4, "batch.csv")
    sheet = pd.read_csv("batch.csv")
    assert sheet["text"].tolist() == batch["text"].tolist()
    project.teach(sheet.assign(text=sheet["text"].str.replace("\r\n", "\n"), labels="bug"))
    assert answers(project) == dict.fromkeys("abcd", "bug")


def test_a_sheet_of_checks_quotes_the_tag_that_it_asks_about_and_comes_back(taught):
    sheet = taught.check(3, "checks.csv", precision=0.5)
    assert [list(quotes(cell)) for cell in sheet["model_passages"]] == [[tag] for tag in sheet["tag"]] != []
    pd.read_csv("checks.csv").assign(labels="yes").to_csv("checks.csv", index=False)
    taught.teach("checks.csv")


@pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
def test_a_tag_that_is_renamed_to_a_code_keeps_its_passages_in_the_project_and_in_its_saved_tagger():
    project = LabellingProject.create("p", POOL, labels=list(CLAUSES), text_column=["title", "text"])
    project.rename_tag("audit", "C7")
    project.rename_tag("C7", "AU")
    project.export("tagger.pt")
    having = [row for row, tags in enumerate(TRUTH.values()) if "audit" in tags]
    for passages in (project.passages("AU"), load("tagger.pt").passages(POOL, "AU")):
        assert set(passages.set_index("item")["text"][having]) == {CLAUSES["audit"]}
