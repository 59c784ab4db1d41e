"""A claim is about the rows that a sample speaks for, whatever came before it. Each step that it names ends a cause."""

import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from problems import TAGS, tickets

from b2m_torch import DataWarning, LabellingProject
from b2m_torch.labelling.live.offers import Mode
from b2m_torch.labelling.live.open_project import OpenProject

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
CHECKED = "checked by audit"
N_ITEMS = 1200
ITEMS, WORDED = tickets(N_ITEMS + 150)
POOL, LATER = ITEMS[:N_ITEMS], ITEMS[N_ITEMS:]
# A fifth of the tickets are hard: most of them lack the tags that their words suggest.
HARD = POOL["id"][4::5].tolist()
TRUTH = WORDED | {item: WORDED[item] if place % 3 == 0 else [] for place, item in enumerate(HARD)}
POOL = POOL.assign(text=POOL["text"].where(~POOL["id"].isin(HARD), POOL["text"] + " maybe"))


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    project = LabellingProject.create(tmp_path_factory.mktemp("claims"), POOL, labels=TAGS)
    answer(project, POOL["id"][:60])
    return project.folder


def answer(project, ids, truth=TRUTH, **options):
    project.teach({item: truth[item] for item in ids}, **options)


def given_and_true(table, truth=TRUTH):
    """Each is (rows, tags), for the rows that the model tags."""
    table = table.query("source == 'model'")
    given = np.array([np.isin(TAGS, cell.split("; ")) for cell in table["tags"]])
    return given, np.array([np.isin(TAGS, truth[item]) for item in table["item_id"]])


def true_figures(project, truth=TRUTH):
    given, y = given_and_true(project.predict(), truth)
    hits = (given & y).sum()
    return {"precision": hits / given.sum(), "recall": hits / y.sum(), "f1": 2 * hits / (given.sum() + y.sum())}


def assert_intervals_hold(project, truth=TRUTH):
    said = project.status()["audit"]["overall"]
    for name, figure in true_figures(project, truth).items():
        assert said[name]["low"] <= figure <= said[name]["high"], name


def scope(project):
    return project.status()["audit"]["scope"]


def test_hunts_take_the_easy_items_and_a_new_audit_speaks_for_the_rest(project):
    answer(project, project.audit(200)["item_id"])
    before = true_figures(project)["precision"]
    for tag in TAGS:
        answer(project, project.next(160, tag=tag)["item_id"])
    assert abs(true_figures(project)["precision"] - before) > 0.05
    assert_intervals_hold(project)
    (n_more,) = re.findall(r"An audit of (\d+) more", scope(project)["limits"])
    answer(project, project.audit(int(n_more))["item_id"])
    assert scope(project)["limits"] == ""
    assert_intervals_hold(project)


def test_copies_of_easy_items_do_not_speak_for_the_others(project):
    easy = [item for item in POOL["id"][100:] if TRUTH[item] and item not in HARD][:20]
    copies = POOL.set_index("id").loc[np.repeat(easy, 300)].reset_index()
    truth = TRUTH | {f"copy{row}": TRUTH[item] for row, item in enumerate(copies["id"])}
    project.add_items(copies.assign(id=list(truth)[len(TRUTH) :]))
    answer(project, project.audit(400)["item_id"], truth)
    assert true_figures(project, truth)["precision"] < 0.97
    assert_intervals_hold(project, truth)
    given, y = given_and_true(project.predict(precision=0.97), truth)
    assert y[given].sum() >= 0.97 * given.sum()


def test_unsure_marks_where_the_model_errs_widen_the_interval_until_a_review_settles_them(project):
    model = project.predict().set_index("item_id")["tags"].str.split("; ")
    sample = project.audit(200)["item_id"]
    errors = {item: (set(model[item]) ^ set(TRUTH[item])) - {"none"} for item in sample}
    project.teach({item: [*{*TRUTH[item]} - own, *(f"{tag}?" for tag in own)] for item, own in errors.items()})
    assert_intervals_hold(project)
    assert "review" in scope(project)["limits"]
    answer(project, project.review(scope(project)["unsure"])["item_id"])
    assert scope(project)["limits"] == ""
    assert_intervals_hold(project)


def test_imported_answers_give_a_belief_with_no_interval(project):
    answer(project, POOL["id"][:400])
    belief = project.status()["quality"]["micro_f1"]
    assert (belief["basis"], belief["low"], belief["high"]) == ("model's belief", None, None)
    assert belief["value"] == pytest.approx(true_figures(project)["f1"], abs=0.05)


def test_an_open_card_is_not_passed_over(project):
    page = OpenProject(project.folder)
    try:
        assert page.next("ann", Mode("audit"))["card"]
        answer(project, project.audit(300)["item_id"])
        assert (scope(project)["unanswered"], scope(project)["limits"]) == (0, "")
        assert set(project.predict(precision=0.8)["promise"]) == {"", CHECKED}
    finally:
        page.close()


@pytest.mark.parametrize("n_audited", [40, 100, 170])
def test_the_top_up_that_is_advised_completes_the_audit(project, n_audited):
    answer(project, project.audit(n_audited)["item_id"])
    project.add_items(LATER)
    assert "150 of the items" in scope(project)["limits"]
    answer(project, project.audit(scope(project)["top_up"])["item_id"])
    assert scope(project)["limits"] == ""
    assert project.shares()["low"].notna().all()


def test_the_report_says_what_its_audit_leaves_out_and_finds_no_change_there(tmp_path):
    dated = POOL.assign(sent=pd.date_range("2025-01-01", periods=N_ITEMS, freq="3h").astype(str))
    project = LabellingProject.create("dated", dated, labels=TAGS, text_column="text")
    answer(project, POOL["id"][:60])
    answer(project, project.audit(150)["item_id"])
    project.add_items(LATER.assign(text=[f"ein Text {row}" for row in range(150)], sent="2025-09-01"))
    project.report("report.html")
    words = " ".join(Path("report.html").read_text().split())
    assert "leaves out 150 items" in words
    assert not re.search("(more|less) often|rose|fell|risen", words)


def test_a_late_tag_gets_its_interval_by_the_steps_that_are_named(project):
    answer(project, project.audit(100)["item_id"])
    project.add_tags(["thanks"])
    replies = dict(zip(POOL["id"], np.where(POOL["text"].str.contains("thanks"), "yes", "no"), strict=True))
    with pytest.warns(DataWarning, match="An audit of 100 more"):
        assert project.shares()["low"].isna().tolist() == [False] * len(TAGS) + [True]
    answer(project, project.audit(100)["item_id"], replies)
    with pytest.warns(DataWarning, match="--answered"):
        wide = project.shares().iloc[-1]
    answer(project, project.next(60, tag="thanks", answered=True)["item_id"], replies)
    with warnings.catch_warnings(action="error"):
        narrow = project.shares().iloc[-1]
    assert narrow["high"] - narrow["low"] < wide["high"] - wide["low"]
    assert all(own["low"] <= POOL["text"].str.contains("thanks").mean() <= own["high"] for own in (wide, narrow))


def test_disputes_widen_the_shares_until_they_are_settled(project):
    answer(project, project.audit(100)["item_id"])
    disputed = project.next(50)["item_id"]
    answer(project, disputed, by="first")
    answer(project, disputed, {item: sorted({*TRUTH[item]} ^ {"bug"}) for item in disputed}, by="second")
    with pytest.warns(DataWarning, match="50 answers are in dispute.*review"):
        wide = project.shares().set_index("tag").loc["bug"]
    answer(project, project.review(50)["item_id"], by="lead")
    narrow = project.shares().set_index("tag").loc["bug"]
    assert narrow["high"] - narrow["low"] < wide["high"] - wide["low"] - 0.01


def test_the_top_up_that_is_advised_completes_a_half_filled_sheet(project):
    answer(project, project.audit(100)["item_id"].sample(50, random_state=1))
    project.release()
    answer(project, project.audit(scope(project)["top_up"])["item_id"])
    assert scope(project)["limits"] == ""
    assert project.status()["audit"]["items"] == project.status()["audited"]
