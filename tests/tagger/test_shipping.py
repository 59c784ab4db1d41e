"""Long files, the saved file, scikit-learn, and `compare`."""

import json
import re
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from problems import TAGS, tickets
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from b2m_torch import DataWarning, InputError, LabellingProject, Tagger, compare, load
from b2m_torch.evaluation.comparison import paired
from b2m_torch.features.vector_cache import digests
from b2m_torch.features.words import hashed_counts
from b2m_torch.io.tag_cells import tag_cells
from b2m_torch.io.writing import write_table
from b2m_torch.tagger import tables
from b2m_torch.tagger.tables import TableJob
from b2m_torch.tagger.tagger import fitted_of

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
ITEMS, TRUTH = tickets(400)
TEXTS, ANSWERS = ITEMS["text"].tolist(), list(TRUTH.values())
Y = np.array([np.isin(TAGS, own) for own in ANSWERS]).astype(int)
TABLE = ITEMS.assign(labels=tag_cells(Y, TAGS))


@pytest.fixture(scope="module")
def tagger():
    return Tagger(TAGS).fit(TEXTS[:80], ANSWERS[:80])


@pytest.fixture
def in_parts(monkeypatch):
    """Makes parts of 50 rows, and gives the first row of each one that is tagged."""

    def begin(fails_at=None):
        starts = []

        def recorded(job, table, start):
            if start == fails_at:
                raise KeyboardInterrupt
            starts.append(start)
            return call(job, table, start)

        monkeypatch.setattr(tables, "PART_ROWS", 50)
        monkeypatch.setattr(TableJob, "__call__", recorded)
        return starts

    call = TableJob.__call__
    return begin


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet"])
def test_parts_give_the_table_and_the_scores_of_the_whole(tagger, b2m, in_parts, suffix):
    tagger.save("tagger.pt")
    table = TABLE[::-1][200:].replace({"id": {"t0": "=é"}})  # only the last parts have copies, or need the mark
    write_table(table, Path(f"new.{suffix}"))
    whole = b2m(f"predict tagger.pt new.{suffix} --out out.{suffix}")
    read = {"parquet": pd.read_parquet, "jsonl": lambda path: pd.read_json(path, lines=True)}
    read = read.get(suffix, lambda path: pd.read_csv(path, sep="\t" if suffix == "tsv" else ","))
    expected, starts = read(f"out.{suffix}"), in_parts()
    assert b2m(f"predict tagger.pt new.{suffix} --out out.{suffix}")[:2] == whole[:2]
    pd.testing.assert_frame_equal(read(f"out.{suffix}"), expected, atol=2e-6)
    assert (starts, "source" in expected, "All tags" in whole[1]) == ([0, 50, 100, 150], True, True)


def test_a_stopped_run_leaves_no_result_and_goes_on_where_it_was(tagger, b2m, in_parts):
    tagger.save("tagger.pt")
    ITEMS[["text"]][:220].to_csv("new.csv", index=False)
    in_parts()
    b2m("predict tagger.pt new.csv --out unbroken.csv")
    in_parts(fails_at=150)
    assert (b2m("predict tagger.pt new.csv --out out.csv")[0], Path("out.csv").exists()) == (130, False)
    starts = in_parts()
    b2m("predict tagger.pt new.csv --out out.csv")
    assert (starts, Path("out.csv").read_bytes()) == ([150, 200], Path("unbroken.csv").read_bytes())
    assert pd.read_csv("out.csv")["row"].tolist() == list(range(1, 221))
    assert not list(Path().glob(".*"))


def test_parts_of_other_cells_or_another_tagger_are_not_reused(tagger, b2m, in_parts):
    tagger.save("tagger.pt")
    ITEMS[:150].to_csv("new.csv", index=False)
    in_parts(fails_at=100)
    b2m("predict tagger.pt new.csv --out out.csv")
    ITEMS[:150].replace({"text": {TEXTS[60]: "changed"}}).to_csv("new.csv", index=False)
    starts = in_parts(fails_at=100)
    b2m("predict tagger.pt new.csv --out out.csv")
    Tagger(TAGS).fit(unlabeled=TEXTS).save("tagger.pt")
    later = in_parts()
    b2m("predict tagger.pt new.csv --out out.csv")
    assert (starts, later) == ([50], [0, 50, 100])


def test_a_project_on_dask_gives_the_same_file(b2m, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr(tables, "PART_ROWS", 50)
    project = LabellingProject.create("project", TABLE[:60])
    ITEMS[60:220].to_parquet("new.parquet")
    b2m("predict project new.parquet --out here.csv --precision 0.8")
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "processes": False}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        line = f"predict project new.parquet --out there.csv --precision 0.8 --scheduler {cluster.scheduler_address}"
        assert b2m(line)[0] == 0
    project.predict("new.parquet", "held.csv", precision=0.8)
    assert Path("there.csv").read_bytes() == Path("here.csv").read_bytes() == Path("held.csv").read_bytes()


@pytest.mark.parametrize("is_on_dask", [False, True])
def test_a_file_of_other_items_gets_a_note_wherever_it_is_tagged(b2m, monkeypatch, is_on_dask):
    from distributed import LocalCluster

    monkeypatch.setattr(tables, "PART_ROWS", 50)
    project = LabellingProject.create("project", TABLE[:200])
    ITEMS[200:320].assign(text=TEXTS[200:280] + [f"buy {n} cheap watches" for n in range(40)]).to_csv(
        "new.csv", index=False
    )
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "processes": False}
    with LocalCluster(n_workers=1, **options) if is_on_dask else nullcontext() as cluster:  # noqa: SIM117
        with pytest.warns(DataWarning, match="These items differ"):
            project.predict_file("new.csv", "out.csv", scheduler=cluster and cluster.scheduler_address)


def test_a_text_that_looks_like_a_surveys_header_is_an_item(tagger):
    assert len(tagger.predict(['{"ImportId": "x"}', "refund"])) == 2


def test_the_file_is_small_and_does_not_tell_which_word_one_item_had(tmp_path, tiny_encoder):
    def tensors(value):
        parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
        return [value] * hasattr(value, "shape") if parts is None else [own for part in parts for own in tensors(part)]

    tagger = Tagger(TAGS, encoder=tiny_encoder).fit(TEXTS[:40], ANSWERS[:40], unlabeled=[*TEXTS, "refund invoice ъъъъ"])
    tagger.save(tmp_path / "tagger.pt")
    there, never = (hashed_counts([word]).indices for word in ("ъъъъ", "ыыыы"))
    stored = tensors(torch.load(tmp_path / "tagger.pt"))
    by_bucket = [own for own in stored if own.shape == (2**19,)]
    assert by_bucket
    assert all(set(own[there].tolist()) == set(own[never].tolist()) for own in by_bucket)
    assert not any(np.isin(there[there > 2**16], own).all() for own in stored if not own.is_floating_point())
    assert not np.isin(digests(["ъъъъ"]), fitted_of(tagger).featuriser.statistics["word digests"])
    assert (tmp_path / "tagger.pt").stat().st_size < 1e6


@pytest.mark.parametrize("y", [Y, ANSWERS], ids=["matrix", "names"])
def test_scikit_learn_searches_and_scores_it(y):
    scoring = "f1_micro" if y is Y else None
    assert cross_val_score(Tagger(TAGS), TEXTS[:80], y[:80], scoring=scoring, cv=2, error_score="raise").min() > 0.9
    steps = make_pipeline(
        FunctionTransformer(lambda texts: [text.upper() for text in texts]), Tagger(TAGS, seed=70_000)
    )
    search = GridSearchCV(steps, {"tagger__model": ["frequency", "b2m"]}, scoring=scoring, cv=2, error_score="raise")
    assert search.fit(TEXTS[:80], y[:80]).best_params_ == {"tagger__model": "b2m"}
    assert search.score(TEXTS[80:], y[80:]) > 0.9
    assert clone(search.best_estimator_[-1]).get_params() == Tagger(TAGS, seed=70_000).get_params()


def test_it_answers_in_the_form_that_it_was_taught_in(tmp_path):
    frame = pd.DataFrame(Y, columns=TAGS)[TAGS[::-1]]
    (tagger := Tagger(TAGS).fit(TEXTS[:20], frame[:20])).save(tmp_path / "tagger.pt")
    given = load(tmp_path / "tagger.pt").predict(TEXTS[20:])
    assert 0.7 < f1_score(frame[20:], given, average="micro") == pytest.approx(tagger.score(TEXTS[20:], ANSWERS[20:]))
    assert Tagger(TAGS).fit(TEXTS[:20], Y[:20].tolist()).predict(TEXTS[:20]).tolist() == Y[:20].tolist()
    with pytest.raises(InputError, match="Did you mean 'seed'"):
        tagger.set_params(sed=1)


def test_tags_and_probabilities_come_in_the_order_of_the_matrix():
    frame = pd.DataFrame(Y, columns=TAGS)[TAGS[::-1]]
    tagger = Tagger(TAGS).fit(TEXTS[:80], frame[:80])
    assert tagger.classes_.tolist() == TAGS[::-1]
    assert roc_auc_score(frame[80:], tagger.predict_proba(TEXTS[80:])) > 0.95
    assert tagger.score(TEXTS[80:], frame[80:].to_numpy()) == tagger.score(TEXTS[80:], frame[80:]) > 0.9


@pytest.mark.parametrize("n_tags", [2, 4])
def test_scikit_learn_gets_its_probabilities(n_tags):
    p = cross_val_predict(Tagger(TAGS[:n_tags]), TEXTS[:120], Y[:120, :n_tags], cv=2, method="predict_proba")
    assert roc_auc_score(Y[:120, :n_tags], p) > 0.95


def test_a_scorer_of_probabilities_takes_it():
    assert (
        cross_val_score(Tagger(TAGS), TEXTS[:120], Y[:120], cv=2, scoring="roc_auc", error_score="raise").min() > 0.95
    )


def test_before_its_fit_it_raises_scikit_learns_error():
    assert not hasattr(Tagger(TAGS), "classes_")
    with pytest.raises(NotFittedError):
        Tagger(TAGS).predict(TEXTS)


def test_it_shows_only_what_the_manual_names(tagger):
    manual = "".join(page.read_text(encoding="utf-8") for page in Path(__file__).parents[2].glob("docs/*.md"))
    public = [name for name in dir(tagger) if not name.startswith("_")]
    assert [name for name in public if not re.search(rf"[`.]{name}\b", manual)] == []
    assert len(public) == 14


def test_compare_takes_taggers_projects_and_their_paths(tagger, b2m):
    tagger.save("tagger.pt")
    project = LabellingProject.create("project", TABLE[:10])
    expected = compare(tagger, project.tagger(), TABLE)["scores"]
    assert compare("tagger.pt", Path("project"), TABLE)["scores"] == expected
    assert compare(tagger, project, TABLE)["scores"] == expected
    with pytest.raises(InputError, match="no file"):
        compare("absent.pt", tagger, TABLE)


def test_the_paired_interval_holds_the_true_difference():
    generator = np.random.default_rng(0)
    y = generator.random((20_000, 5)) < 0.25
    old = y ^ (generator.random(y.shape) < 0.1)
    new = np.where(generator.random((len(y), 1)) < 0.1, y ^ (generator.random(y.shape) < 0.2), old)
    true = f1_score(y, new, average="micro") - f1_score(y, old, average="micro")
    found = [paired(*(own[start : start + 200] for own in (y * 1.0, old, new))) for start in range(0, len(y), 200)]
    assert np.mean([own["low"] <= true <= own["high"] for own in found]) >= 0.92
    assert np.mean([own["high"] - own["low"] for own in found]) < 0.06


def test_compare_names_the_changes_and_gives_a_verdict(tagger, b2m):
    tagger.save("good.pt")
    (poor := Tagger(TAGS[::-1]).fit(TEXTS[:6], ANSWERS[:6])).save("poor.pt")
    TABLE.to_csv("true.csv", index=False)
    ITEMS.to_csv("bare.csv", index=False)
    assert "Not safe to ship" in b2m("compare good.pt poor.pt true.csv --out changes.csv")[1]
    is_changed = [set(a) != set(b) for a, b in zip(tagger.predict(TEXTS), poor.predict(TEXTS), strict=True)]
    assert pd.read_csv("changes.csv")["id"].tolist() == ITEMS["id"][is_changed].tolist()
    scores = json.loads(b2m("compare poor.pt good.pt true.csv --json")[1])["scores"]
    assert (scores["verdict"], scores["items"]) == ("better", 320)
    assert scores["f1"]["old"] == pytest.approx(poor.score(TEXTS[80:], ANSWERS[80:]))
    assert "nothing changes" in b2m("compare good.pt good.pt true.csv")[1]
    assert "nothing says which is right" in b2m("compare good.pt poor.pt bare.csv")[1]
    fewer = compare(tagger, Tagger([*TAGS[:3], "late"]).fit(unlabeled=TEXTS), ITEMS)
    assert (fewer["added"], fewer["removed"]) == (["late"], TAGS[3:])
