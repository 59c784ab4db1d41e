"""`add` takes the answers of items that the project has already, as `teach` does."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from b2m_torch import DataWarning, InputError, LabellingProject

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
TEXTS = ["the fee is high", "the parcel is late", "where is my parcel"]


def pool(*labels, name="pool.csv", has_ids=True):
    ids = {"id": ["1", "2", "3"]} if has_ids else {}
    pd.DataFrame(ids | {"text": TEXTS, "labels": labels}).to_csv(name, index=False)
    return name


@pytest.fixture
def started():
    return LabellingProject.create("p", pool("fee", "parcel", ""))


@pytest.mark.parametrize("has_ids", [True, False])
def test_changed_and_new_answers_are_taken_and_a_blank_changes_nothing(answers, has_ids):
    project = LabellingProject.create("p", pool("fee", "parcel", "", has_ids=has_ids))
    with pytest.warns(DataWarning, match=r"New answers: 1\. Changed: 1\..*Changed: '1'"):
        assert project.add_items(pool("fee?; parcel", "", "none", has_ids=has_ids)) == 0
    assert answers(project) == {"1": "parcel; fee?", "2": "parcel", "3": "none"}
    project.add_items("pool.csv")
    assert project.history()["labels"].tolist() == ["fee", "parcel", "parcel; fee?", "none"]


@pytest.mark.parametrize("old", ["pool.csv", "copy.csv", "export.csv", "frame"])
def test_an_old_file_does_not_undo_a_later_answer(started, answers, old):
    shutil.copy("pool.csv", "copy.csv")
    started.export("export.csv")
    source = pd.read_csv("pool.csv") if old == "frame" else old
    started.add_tags(["praise"])
    started.teach({"1": ["praise"]}, by="Ann")
    with pytest.warns(DataWarning, match="corrected or settled since: '1'"):
        started.add_items(source)
    assert answers(started)["1"] == "praise"
    started.add_items(source, override=True)
    assert answers(started)["1"].startswith("fee")


def test_a_files_one_correction_is_taken_beside_its_old_rows(started, answers):
    started.teach({"1": ["parcel"]})
    started.add_items(pool("fee", "fee", ""))
    assert answers(started) == {"1": "parcel", "2": "fee"}


def test_a_file_may_change_its_own_answer_back(started, answers):
    for tag in ("parcel", "fee"):
        started.add_items(pool(tag, "parcel", ""))
        assert answers(started)["1"] == tag


def test_a_row_that_agrees_leaves_the_answer_with_its_person(started):
    started.teach({"3": ["parcel"]}, by="Ann")
    started.add_items(pool("fee", "parcel", "parcel"))
    assert started.history().query("current")["by"].tolist() == ["", "", "Ann"]


def test_a_column_for_a_late_tag_leaves_the_others(started, answers):
    started.add_items(pd.DataFrame({"id": ["1", "2"], "text": TEXTS[:2], "praise": [1, 0]}), labels=["praise"])
    assert answers(started) == {"1": "fee; praise", "2": "parcel"}


def test_an_audits_item_stays_in_the_audit_and_a_removed_one_takes_nothing(started, answers):
    assert started.audit(1)["item_id"].tolist() == ["3"]
    started.remove_items("1")
    started.add_items(pool("parcel", "parcel", "fee"))
    assert started.export().set_index("item_id")["audit"].to_dict() == {"2": False, "3": True}
    started.remove_items("1", restore=True)
    assert answers(started)["1"] == "fee"


def test_copies_without_ids_are_paired_in_their_order(answers):
    table = pd.DataFrame({"text": [TEXTS[0]] * 2, "labels": ["fee", "parcel"]})
    project = LabellingProject.create("p", table, text_column="text")
    with pytest.warns(DataWarning, match="in place of these: 'row 3'"):
        project.add_items(pd.DataFrame({"text": [TEXTS[0]] * 3, "labels": ["fee", "none", "fee"]}))
    assert answers(project) == {"1": "fee", "2": "none"}


def test_no_sheet_takes_the_place_of_a_pool_of_corrections(started):
    started.add_items(pool("parcel", "fee", "", name="later.csv"))
    with pytest.raises(InputError, match="is there already"):
        started.next(1, "later.csv")
    assert Path("later.csv").read_text().startswith("id,text")


def write_files(**texts):
    for name, text in texts.items():
        path = Path("all", *name.split("_")).with_suffix(".txt")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


@pytest.mark.parametrize(("first", "later"), [("all", "all/may"), ("all/may", "all"), ("all/may", "all/may/late")])
def test_a_file_is_one_item_whichever_of_its_folders_is_named(first, later):
    write_files(a=TEXTS[0], may_a=TEXTS[1], may_late_b=TEXTS[2], may_late_c=TEXTS[2])
    project = LabellingProject.create("p", first, labels=["fee", "parcel"])
    write_files(may_late_d="a new one")
    if first != "all":
        Path("all/a.txt").rename("all/z.txt")  # or it would clash with the id of may/a.txt
    n_new = project.add_items(later)
    assert n_new == (2 if later == "all" else 1)
    assert project.add_items("all") == (later == "all/may/late")
    assert sorted(project.predict()["text"]) == sorted([*TEXTS, TEXTS[2], "a new one"])


@pytest.mark.parametrize(("has_ids", "text_column"), [(True, "text"), (True, ()), (False, ())])
def test_a_blank_weight_is_filled_in_and_no_older_file_blanks_it_again(has_ids, text_column):
    ids = {"id": ["a", "b", "c"]} if has_ids else {}
    before = pd.DataFrame(ids | {"text": TEXTS, "weight": ["1", "", "2"], "labels": ["fee", "parcel", "parcel"]})
    after = before.assign(weight=["1", "7", "2"])
    project = LabellingProject.create("p", before, text_column=text_column)
    open_all_along = project._snapshot()
    with pytest.raises(InputError, match="add it again"):
        project.shares(weights="weight")
    for table in (after, before, after):
        assert project.add_items(table) == 0
        assert project.shares(weights="weight")["share"].tolist() == pytest.approx([0.1, 0.9])
    assert open_all_along.later().features.items()["weight"].tolist() == ["1", "7", "2"]
    if has_ids:
        with pytest.raises(InputError, match="'b' already, with other content"):
            project.add_items(before.assign(weight=["1", "8", "2"]))


def test_without_ids_a_row_that_has_more_than_an_item_with_its_text_is_a_new_item():
    project = LabellingProject.create("p", {"text": TEXTS, "weight": ["", "1", "2"]}, labels=["fee"])
    assert project.add_items({"text": TEXTS[:1], "weight": ["3"]}) == 1
