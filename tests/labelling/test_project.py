"""The loop, from Python and through the commands."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from problems import TAGS, tickets, topics
from sklearn.metrics import f1_score, roc_auc_score

from b2m_torch import GPB2M, DataWarning, LabellingProject
from b2m_torch.errors import InputError
from b2m_torch.models.default.label_head import LabelHead


def label(project, truth, rounds, n=25):
    batches = []
    for _ in range(rounds):
        batches.append(project.next(n))
        project.teach({item: truth[item] for item in batches[-1]["item_id"]})
    return batches


def as_matrix(tag_lists):
    return np.array([np.isin(TAGS, tags) for tags in tag_lists])


def test_the_commands_lead_from_texts_to_tagged_output(b2m, truth):
    tickets(300)[0].to_excel("pool.xlsx", index=False)
    assert b2m(f"init p --pool pool.xlsx --labels '{';'.join(TAGS)}'")[:2] == (
        0,
        "p has 300 items, 4 tags and 0 answers.\n",
    )
    for _ in range(4):
        assert b2m("next p -n 20 --out batch.csv")[0] == 0
        batch = pd.read_csv("batch.csv")
        batch.assign(labels=[";".join(truth[item]) or "none" for item in batch["item_id"]]).to_csv("batch.csv")
        assert b2m("teach p batch.csv")[1].startswith("New answers: 20. Changed: 0.")
    assert b2m("status p")[1].startswith("80 of 300 items are labelled, and 0 are out.")
    assert json.loads(b2m("status p --json")[1])["quality"]["macro_auc"]["value"] > 0.9
    assert len(b2m("review p -n 3")[1].splitlines()) == 4
    assert len(b2m("history p")[1].splitlines()) == 81

    assert b2m("predict p --out tagged.csv")[0] == 0
    tagged = pd.read_csv("tagged.csv")
    assert tagged["source"].value_counts().to_dict() == {"model": 220, "person": 80}
    is_right = tagged["tags"] == ["; ".join(tags) or "none" for tags in truth.values()]
    assert is_right[tagged["source"] == "person"].all()
    assert is_right.mean() > 0.8
    assert roc_auc_score(as_matrix(truth.values()), tagged[[f"p_{tag}" for tag in TAGS]]) > 0.97


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("init p --pool pool.csv --labels a", "is a project already"),
        ("init q --pool pool.csv --labels a,A", "could not be told from"),
        ("init q --pool pool.csv --labels a,none", "cannot be a tag"),
        ("init q --pool pool.csv --labels a --text-column txt", "'text'"),
        ("init q --pool absent.csv --labels a", "absent.csv"),
        ("init q --pool twice.csv --labels a", "Row 3"),
        ("next q --out batch.csv", "not a labelling project"),
        ("next p --out batch.doc", ".xlsx"),
        ("review p", "at least 5"),
        ("release p 3", "no batch 3"),
        ("add p", "Name what to add"),
        ("add p --labels Bug", "could not be told from"),
        ("teach p absent.csv", "absent.csv"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing_behind(b2m, project, sheet, line, message):
    sheet("id,text\n1,hello there\n2,good day\n", "pool.csv"), sheet("id,text\n1,hello you\n1,good day\n", "twice.csv")
    before = set(Path().rglob("*"))
    status, _, error = b2m(line)
    assert (status, error.count("\n"), set(Path().rglob("*"))) == (1, 1, before)
    assert message in error


def test_items_that_are_out_wait_until_they_are_released(with_ids):
    project = with_ids(*"abcdefgh")
    first, second = (set(project.next(5)["item_id"]) for _ in range(2))
    assert (len(first), len(second), first & second) == (5, 3, set())
    with pytest.raises(InputError, match="release"):
        project.next()
    project.teach({first.pop(): ["bug"]})
    assert project.release(1) == 4
    assert set(project.next(8)["item_id"]) == first


def test_a_late_tag_is_unknown_on_earlier_answers_and_on_sheets_that_were_out(project):
    project.teach({"t0": ["bug"]})
    earlier = project.next(2)
    project.add_tags("spam")
    project.teach(earlier.assign(labels="none"))
    assert project.status()["tags"]["spam"] == {"yes": 0, "no": 0, "unknown": 3}
    project.teach(project.next(2).assign(labels=["spam", "bug"]))
    assert project.status()["tags"]["spam"] == {"yes": 1, "no": 1, "unknown": 3}
    assert project.status()["never_seen"] == ["billing", "log in", "shipping, late"]
    assert project.predict().set_index("item_id").loc["t0", "source"] == "person and model"


def test_items_can_be_added_twice_but_not_changed(project, truth):
    more = tickets(320)[0].iloc[300:]
    label(project, truth, rounds=1)
    assert project.add_items(more) == 20
    with pytest.warns(UserWarning, match="already"):
        assert project.add_items(more) == 0
    with pytest.raises(InputError, match="other content"):
        project.add_items(more.assign(text="another text"))
    assert project.predict()["item_id"].tolist() == [f"t{row}" for row in range(320)]


def test_existing_labels_are_taken_from_a_column_or_from_ticks(answers):
    pool = pd.DataFrame({"text": ["the first text", "the second text", "a third text"]})
    project = LabellingProject.create("p", pool.assign(Labels=["b; a", "", "none"]))
    assert answers(project) == {"1": "a; b", "3": "none"}
    project = LabellingProject.create("q", pool.assign(a=["x", "", ""], b=["", "", "x"]), labels="a,b")
    assert answers(project) == {"1": "a", "3": "b"}


@pytest.mark.parametrize("kind", ["columns", "embeddings", "table and embeddings"])
def test_numbers_serve_as_features(kind):
    x, y = topics(260, n_labels=4)
    np.save("x.npy", x[:200])
    table = pd.DataFrame(x).add_prefix("word ")
    (pool, options), (others, other_options) = {
        "columns": [(table[:200], {}), (table[200:].iloc[:, ::-1], {})],
        "embeddings": [("x.npy", {}), (x[200:], {})],
        "table and embeddings": [(["a b"] * 200, {"embeddings": "x.npy"}), (["c d"] * 60, {"embeddings": x[200:]})],
    }[kind]
    project = LabellingProject.create("p", pool, labels=TAGS, **options)
    label(project, {str(row + 1): list(np.array(TAGS)[y[row] == 1]) for row in range(200)}, rounds=2, n=40)
    assert roc_auc_score(y[200:], project.predict(others, **other_options).filter(like="p_")) > 0.85


def test_a_moved_project_gives_the_same_with_its_cache_lost_or_damaged(project, truth):
    label(project, truth, rounds=2)
    project.predict()
    shutil.copytree("p", "lost", ignore=shutil.ignore_patterns("cache"))
    for file in Path(shutil.copytree("p", "damaged")).glob("cache/**/*.*"):
        file.write_bytes(file.read_bytes()[:300])
    copies = [LabellingProject(folder) for folder in (shutil.move("p", "moved"), "lost", "damaged")]
    results = [(copy.next(10), copy.predict()) for copy in copies]
    for batch, tagged in results[1:]:
        pd.testing.assert_frame_equal(batch, results[0][0])
        pd.testing.assert_frame_equal(tagged, results[0][1], atol=1e-4)


def test_the_model_is_fitted_again_only_after_new_answers(project, truth, monkeypatch):
    label(project, truth, rounds=1)
    project.next()
    sizes, fit = [], GPB2M.fit
    monkeypatch.setattr(
        GPB2M, "fit", lambda model, x, y, **options: sizes.append(len(y)) or fit(model, x, y, **options)
    )
    batch = project.next()
    project.predict(), project.status(), project.teach(batch[:1].assign(labels="bug"))
    assert sizes == [13]  # only the model of half the answers, for the forecasts, which is slower to store than to fit
    project.predict()
    assert sizes == [13, 26]


def test_status_scores_each_batch_by_what_was_suggested_before_it_was_taught(project, truth):
    assert project.status()["quality"] is None
    batches = label(project, truth, rounds=3, n=20)
    status, scored = project.status(), pd.concat(batches[1:])

    def f1(rows):
        return f1_score(
            as_matrix(rows["item_id"].map(truth)), as_matrix(rows["suggested"].str.split("; ")), average="micro"
        )

    assert [batch["micro_f1"] for batch in status["batches"]] == pytest.approx([None, *map(f1, batches[1:])])
    figure = status["quality"]["suggestions_f1"]
    assert figure["low"] < figure["value"] == pytest.approx(f1(scored))
    assert status["quality"]["more_labels_help"] == "yes"


def test_status_claims_no_skill_on_random_answers(project):
    label(project, tickets(300, seed=1)[1], rounds=5, n=40)
    quality = project.status()["quality"]
    assert quality["macro_auc"]["low"] < 0.5 < quality["macro_auc"]["high"]
    assert quality["gain_over_frequency"]["low"] < 0


def test_review_puts_slips_first_and_its_sheet_corrects_them(project, truth):
    given = dict(list(truth.items())[:150])
    slips = {item: [tag for tag in TAGS if (tag in given[item]) != (tag == "bug")] for item in list(given)[::15]}
    project.teach(given | slips)
    caught = project.review(15, "review.csv").query("item_id in @slips.keys()")
    assert len(caught) >= 5  # chance gives 1
    assert caught["doubt"].str.contains("bug").mean() > 0.5
    sheet = pd.read_csv("review.csv")
    sheet.assign(labels=[";".join(truth[item]) or "none" for item in sheet["item_id"]]).to_csv("review.csv")
    assert set(project.teach("review.csv").changed) == set(caught["item_id"])


def test_a_cached_model_is_not_used_once_the_default_has_changed(project, truth, monkeypatch):
    label(project, truth, rounds=1)
    before = project.predict()
    monkeypatch.setattr(LabelHead, "hyperparameters", replace(LabelHead.hyperparameters, label_variance=1.0))
    assert not project.predict().equals(before)


def test_what_a_spreadsheet_left_of_a_text_is_noted_except_in_a_workbook(project):
    new = pd.DataFrame({"text": ["the invoice is wrong", "#NAME?"]})
    new.to_csv("new.csv", index=False), new.to_excel("new.xlsx", index=False)
    for source in (new, "new.csv"):
        with pytest.warns(DataWarning, match="spreadsheet's error"):
            assert len(project.predict(source)) == 2
    with pytest.raises(InputError, match="Row 3"):
        project.predict("new.xlsx")
