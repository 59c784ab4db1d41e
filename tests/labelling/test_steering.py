"""Hunting, searching, changing tags, and the marks that make a sheet quick to fill."""

import json
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import torch
from problems import TAGS, WORDS, tickets

from b2m_torch import LabellingProject, load
from b2m_torch.errors import InputError
from b2m_torch.models.decisions import GOALS, f1_thresholds
from b2m_torch.tagger.tagger import fitted_of


@pytest.fixture
def taught(project, truth):
    project.teach(dict(list(truth.items())[:60]))
    return project


def test_a_hunt_finds_its_tag(taught, truth):
    assert all("bug" in truth[item] for item in taught.next(10, tag="BUG")["item_id"])


def test_a_late_tag_brings_answered_items_back_for_that_question_alone(with_ids, answers):
    project = with_ids("a", "b", "c", labels=["x", "y"])
    project.teach({"a": ["x"], "b": ["y"], "c": []})
    project.add_tags(["late"])
    batch = project.next(3, tag="late")
    assert batch["question"].str.contains("late").all()
    project.teach(batch.assign(labels=batch["item_id"].map({"a": "yes", "b": "no", "c": "late"})))
    assert answers(project) == {"a": "x; late", "b": "y", "c": "late"}


def test_a_search_takes_a_phrase_as_text_and_like_takes_the_nearest(with_ids):
    texts = ["100% Late  parcel", "a parcel, late", "wrong invoice sent", "the wrong invoice was sent", "hello there"]
    project = with_ids(*"abcde", texts=texts)
    assert project.next(5, search="% late parcel")["item_id"].tolist() == ["a"]
    assert project.next(1, like="c")["item_id"].tolist() == ["d"]
    with pytest.raises(InputError, match="phrase"):
        project.next(5, search="' OR 1=1 --")
    with pytest.raises(InputError, match="only one"):
        project.next(5, search="late", like="c")


def test_items_that_are_out_keep_their_copies_from_the_next_batch(with_ids):
    texts = [" ".join(f"word{group}{letter}" for letter in "abcd") for group in range(12)] * 5
    project = with_ids(*map(str, range(60)), texts=texts)
    assert pd.concat([project.next(4, by=name) for name in "abc"])["text"].nunique() == 12


def test_old_names_teach_after_a_rename_and_a_merge_and_history_stays(with_ids, answers):
    project = with_ids(*"abcde", labels=["x", "y", "z"])
    project.teach({"a": ["x"], "b": ["y"], "c": ["z", "x?"]})
    project.rename_tag("x", "w")
    project.merge_tags(["w", "y"], into="both")
    project.teach({"d": ["x"]})
    assert answers(project) == {"a": "both", "b": "both", "c": "z; both?", "d": "both"}
    project.remove_tag("z")
    project.add_tags(["z"])
    assert project.status()["tags"]["z"] == {"yes": 0, "no": 0, "unknown": 4}


def test_quality_is_carried_over_a_rename_and_a_merge(taught, truth):
    taught.teach({item: truth[item] for item in taught.next(40)["item_id"]})
    before = taught.status()["quality"]
    taught.rename_tag("bug", "fault")
    after = taught.status()["quality"]
    assert after.pop("micro_f1")["value"] == pytest.approx(before.pop("micro_f1")["value"], abs=0.01)
    assert after == before
    taught.merge_tags(["fault"], into="billing")
    assert taught.status()["quality"]["scored"] == 40


def test_a_tag_implies_its_parent_in_answers_and_predictions(taught):
    taught.set_parent("bug", "billing")
    table = taught.predict()
    assert (table["p_billing"] >= table["p_bug"]).all()
    assert table["tags"][table["tags"].str.contains("bug")].str.contains("billing").all()
    with pytest.raises(InputError, match="ancestor"):
        taught.set_parent("billing", "bug")


def test_removed_items_are_gone_and_postponed_ones_come_last(with_ids):
    project = with_ids(*"abcd")
    project.teach({"a": ["bug"]})
    project.remove_items(["a", "b"])
    project.postpone("c")
    assert [project.next(4)["item_id"].tolist() for _ in range(2)] == [["d"], ["c"]]
    assert (project.predict()["item_id"].tolist(), project.status()["labelled"]) == (["c", "d"], 0)
    project.remove_items("a", restore=True)
    assert project.status()["labelled"] == 1


def test_ok_accepts_a_suggestion_and_can_amend_it(taught, answers):
    batch = taught.next(5, tag="bug")
    lesson = taught.teach(batch.assign(labels=["OK", "ok; not bug", "ok; bill*", "later", ""])[["item_id", "labels"]])
    given = [set(answers(taught)[item].split("; ")) - {"none"} for item in batch["item_id"][:3]]
    suggested = [set(cell.split("; ")) for cell in batch["suggested"]]
    assert given == [suggested[0], suggested[1] - {"bug"}, suggested[2] | {"billing"}]
    assert (lesson.postponed, lesson.blank) == ([batch["item_id"][3]], [batch["item_id"][4]])


def test_a_workbook_lists_the_tags_and_leaves_ignored_columns_out():
    pool = tickets(30)[0].assign(email="someone@example.org")
    project = LabellingProject.create("p", pool, labels={"bug": "Something is broken"}, ignore_columns="email")
    project.next(3, "batch.xlsx")
    project.predict(out="tagged.xlsx")
    book, output = openpyxl.load_workbook("batch.xlsx"), openpyxl.load_workbook("tagged.xlsx").active
    cells = [row for sheet in book for row in sheet.values]
    assert ("bug", "Something is broken") in [row[:2] for row in cells]
    assert "example.org" not in str(cells)
    assert book.active.data_validations.count
    assert output.freeze_panes
    assert output.auto_filter.ref


def test_explain_names_the_tags_words_and_neighbours(taught, truth):
    item = next(item for item, tags in list(truth.items())[60:] if tags == ["bug"])
    (reason,) = taught.explain(item)
    assert reason["tag"] == "bug"
    assert next(iter(reason["words"])) in WORDS["bug"]
    assert all(near["has_tag"] == ("bug" in truth[near["item_id"]]) for near in reason["nearest"])


def test_export_gives_peoples_answers_as_lists_or_the_tagger(taught, truth):
    for name in ("a.jsonl", "a.parquet", "a.csv", "tagger.pt"):
        taught.export(name)
    expected = [sorted(tags, key=TAGS.index) for tags in list(truth.values())[:60]]
    assert [json.loads(line)["labels"] for line in Path("a.jsonl").read_text().splitlines()] == expected
    assert list(map(list, pd.read_parquet("a.parquet")["labels"])) == expected
    assert len(pd.read_csv("a.csv")) == 60
    new = tickets(10, seed=1)[0]
    p = taught.predict(new)[[f"p_{tag}" for tag in TAGS]]
    np.testing.assert_allclose(load("tagger.pt").predict_proba(new), p, atol=1e-3)


def test_hunted_answers_raise_a_tags_rate_less_than_unsteered_ones_would(project, truth):
    same = LabellingProject(shutil.copytree("p", "same"))
    project.teach(dict(list(truth.items())[:10]))
    project.teach({item: truth[item] for item in project.next(40, tag="bug")["item_id"]})
    same.teach(project.history())
    assert project.predict()["p_bug"].mean() < same.predict()["p_bug"].mean()


def test_after_a_hunt_thresholds_are_those_of_the_whole_pool(project, truth):
    project.teach(dict(list(truth.items())[:10]))
    project.teach({item: truth[item] for item in project.next(80, tag="bug")["item_id"]})
    tagger = project.tagger()
    p = torch.from_numpy(tagger.predict_proba(tickets(300)[0]))
    assert fitted_of(tagger).decider.thresholds["f1"] == pytest.approx(f1_thresholds(p, GOALS["f1"]).numpy(), abs=1e-4)


def test_an_audits_item_is_explained_only_once_it_has_its_answer(project):
    (item,) = project.audit(1)["item_id"]
    with pytest.raises(InputError, match="is in an audit"):
        project.explain(item)
    project.teach({item: ["bug"]})
    assert project.explain(item, "bug")[0]["tag"] == "bug"
