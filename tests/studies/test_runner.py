import json
import shutil
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from own_methods import Diverges, FirstRows, MeanLabels
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from b2m_torch import GPB2M, DataWarning, InputError, MultiLabelDataset, read_dataset, run_study
from b2m_torch.evaluation.simulation import split_rows

pytestmark = pytest.mark.usefixtures("no_figures")


def runs_done(settings, out="out"):
    lines = []
    run_study(settings, out, progress=lines.append)
    return len(lines) - 1


def stored(out="out"):
    return [json.loads(path.read_text()) for path in sorted(Path(out, "runs").glob("*.json"))]


def test_methods_share_their_first_rows_and_never_pick_test_rows(settings):
    table = run_study(settings | {"methods": ["b2m", "br_logistic/entropy"]}, "out").table
    assert len(table) == 3 * 2 * 3
    pd.testing.assert_frame_equal(pd.read_csv("out/results.csv"), table, check_dtype=False, check_categorical=False)
    for run in stored():
        pool, _ = split_rows(read_dataset("topics.npz"), run["settings"]["seed"])
        picked = [row for step in run["rounds"] for row in step["rows"]]
        assert picked[:10] == pool[:10].tolist()
        assert len(set(picked) & set(pool)) == 30
        assert (run["version"], "torch" in run["versions"]) == (1, True)


def test_a_passive_score_is_that_of_a_fit_by_hand(folder):
    table = run_study({"datasets": ["topics.npz"], "methods": ["b2m"], "seeds": [3], "sizes": [40, 20]}, "out").table
    data = read_dataset("topics.npz")
    pool, test = split_rows(data, 3)
    p = GPB2M(seed=3).fit(data.x[pool[:40]], data.y[pool[:40]], unlabeled=data.x[pool]).predict_proba(data.x[test])
    assert table["labelled"].tolist() == [20, 40, 20, 40]
    assert table["macro_auc"][1] == pytest.approx(roc_auc_score(data.y[test], p), abs=1e-3)


def test_only_what_is_new_runs(settings):
    assert runs_done(settings) == 4
    first = Path("out/results.csv").read_bytes()
    assert runs_done(settings) == 0
    assert Path("out/results.csv").read_bytes() == first
    assert runs_done(settings | {"methods": [{"model": "b2m", "name": "ours"}], "title": "New"}) == 0
    assert runs_done(settings | {"seeds": [0, 1, 2]}) == 2
    assert runs_done(settings | {"methods": ["b2m", "b2m/random"]}) == 2


@pytest.mark.parametrize(
    "change",
    [
        {"batch_size": 15},
        {"budget": 20},
        {"initial": 0},
        {"max_pool": 50},
        {"methods": [{"model": "b2m", "options": {"n_mixtures": 2}}]},
        {"methods": [{"model": "b2m", "threshold": 0.5}]},
        {"datasets": [{"source": "topics.npz", "top_labels": 3}]},
    ],
    ids=str,
)
def test_changed_settings_reuse_nothing(settings, change):
    settings["seeds"] = [0]
    before = run_study(settings, "out").table.query("model == 'b2m'")
    after = run_study(settings | change, "out").table.query("model == 'b2m'")
    assert set(before["run"]).isdisjoint(after["run"])


@pytest.mark.parametrize("part", ["x", "y"])
def test_one_changed_value_in_the_data_reuses_nothing(settings, part):
    runs_done(settings)
    arrays = dict(np.load("topics.npz"))
    arrays[part][0, 0] = not arrays[part][0, 0]
    np.savez("topics.npz", **arrays)
    assert runs_done(settings) == 4


def test_users_own_objects_run_and_are_told_apart_by_their_state(settings, documents):
    def study(smoothing, c):
        methods = [
            {"model": MeanLabels(smoothing), "strategy": FirstRows()},
            LogisticRegression(C=c),
            GPB2M(n_mixtures=c),
        ]
        return settings | {
            "datasets": [MultiLabelDataset(*documents, list("abcdef"))],
            "methods": methods,
            "seeds": [0],
        }

    assert runs_done(study(1, 1)) == 4
    assert runs_done(study(1, 1)) == 0
    assert runs_done(study(2, 1)) == 1
    assert runs_done(study(2, 2)) == 2


def test_a_failing_method_is_reported_and_the_others_finish(settings):
    result = run_study(settings | {"methods": [Diverges(), "b2m"]}, "out")
    assert set(result.table["model"]) == {"b2m", "frequency"}
    assert len(result.failures) == 2
    assert all("cholesky" in cause for cause in result.failures.values())
    assert "Failed runs: 2" in Path("out/report.html").read_text()


def test_a_damaged_run_is_done_again_and_one_of_a_later_format_is_left_alone(settings):
    runs_done(settings)
    path = next(Path("out/runs").glob("*.json"))
    path.write_text(path.read_text()[:100])
    with pytest.warns(DataWarning, match="damaged"):
        assert runs_done(settings) == 1
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 99}))
    with pytest.raises(InputError, match="format version 99"):
        runs_done(settings)


def test_runs_stored_in_format_version_1_are_reused(folder):
    shutil.copytree(Path(__file__).parents[1] / "stored" / "study_1", "old")
    assert runs_done("old/study.toml", "old") == 0
    scores = [step["macro_auc"] for run in stored("old") for step in run["rounds"]]
    assert sorted(pd.read_csv("old/results.csv")["macro_auc"]) == pytest.approx(sorted(scores))


def test_runs_of_two_releases_are_never_compared_and_the_earlier_ones_are_kept(folder):
    shutil.copytree(Path(__file__).parents[1] / "stored" / "study_1", "old")
    earlier = stored("old")
    assert "b2m_torch 0.1.0" in run_study("old/study.toml", "old").summary
    study = Path("old/study.toml")
    study.write_text(study.read_text().replace("methods = [", 'methods = ["br_logistic", '))
    with pytest.warns(DataWarning, match="2 runs of another release"):
        assert runs_done(study, "old") == 3
    assert {run["versions"]["b2m_torch"] for run in stored("old")} == {version("b2m_torch")}
    assert stored("old/earlier/0.1.0") == earlier
    assert runs_done(study, "old") == 0
