import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

from b2m_torch.evaluation.metrics import calibration_error
from b2m_torch.studies import statistics
from b2m_torch.studies.measures import evaluate_tags, top_k


@pytest.fixture
def scores():
    index = pd.MultiIndex.from_product([["d"], list("abc"), range(5)], names=statistics.RUN)
    return pd.DataFrame(np.random.default_rng(0).random((15, 2)).round(1), index, ["micro_ap", "log_loss"])


def curves(**heights):
    rows = [("d", name, 0, x, y) for name, ys in heights.items() for x, y in zip([10, 20, 50], ys, strict=True)]
    return pd.DataFrame(rows, columns=[*statistics.RUN, "labelled", "micro_ap"])


def test_intervals_are_scipys(scores):
    mean, margin = statistics.mean_and_margin(scores, statistics.METHOD)
    low, high = stats.ttest_1samp(scores.loc["d", "b"], 0).confidence_interval()
    assert np.allclose([(mean - margin).loc["d", "b"], (mean + margin).loc["d", "b"]], [low, high])


def test_differences_are_paired_by_seed_even_when_a_run_is_missing(scores):
    differences = statistics.paired_differences(scores.drop(("d", "a", 1)).sample(frac=1, random_state=0), "a")
    mean, margin = statistics.mean_and_margin(differences, statistics.METHOD)
    low, high = stats.ttest_rel(scores.loc["d", "c"].drop(1), scores.loc["d", "a"].drop(1)).confidence_interval()
    assert np.allclose([(mean - margin).loc["d", "c"], (mean + margin).loc["d", "c"]], [low, high])


def test_ranks_are_scipys_over_the_complete_seeds(scores):
    values = scores.to_numpy().reshape(3, 5, 2)[:, 1:] * [-1, 1]
    assert np.allclose(statistics.mean_ranks(scores.drop(("d", "b", 0))), stats.rankdata(values, axis=0).mean(1))


def test_the_area_is_scikit_learns_over_the_width():
    area = statistics.curve_areas(curves(a=[0.1, 0.5, 0.6]), ["micro_ap"])
    assert area.iloc[0, 0] == pytest.approx(metrics.auc([10, 20, 50], [0.1, 0.5, 0.6]) / 40)


def test_labels_needed_on_a_worked_example():
    table = curves(rival=[0.1, 0.2, 0.4], quick=[0.3, 0.5, 0.3], ahead=[0.9, 0.9, 0.9], slow=[0.1, 0.2, 0.39])
    needed = statistics.labels_needed(table, ["micro_ap"], "rival").loc["d", "micro_ap"]
    assert needed.to_dict() == pytest.approx({"rival": 50, "quick": 15, "ahead": 10, "slow": np.inf})


def test_tag_measures_are_scikit_learns():
    y, tags = np.random.default_rng(0).random((2, 80, 6)) < 0.3
    tags[:, 2] &= ~y[:, 2]
    found = evaluate_tags(y.astype(float), tags, frequency=np.array([6, 5, 4, 3, 2, 1]))
    recalls = metrics.recall_score(y, tags, average=None)
    assert found == pytest.approx(
        {
            "micro_f1": metrics.f1_score(y, tags, average="micro"),
            "macro_f1": metrics.f1_score(y, tags, average="macro"),
            "rare_recall": recalls[4:].mean(),
            "middling_recall": recalls[2:4].mean(),
            "frequent_recall": recalls[:2].mean(),
            "missed_labels": 1,
        }
    )


def test_a_tag_on_an_unknown_label_is_no_mistake():
    assert evaluate_tags(np.array([[1.0], [np.nan]]), np.ones((2, 1), bool), np.ones(1))["micro_f1"] == 1


def test_top_k():
    assert top_k(np.array([[0.1, 0.9, 0.5], [0.7, 0.2, 0.3]]), 2).tolist() == [[False, True, True], [True, False, True]]


def test_the_rank_test_on_a_worked_example_and_against_scipys():
    always_first = np.array([[3.0, 2, 1]] * 4)
    ranks, p, difference = statistics.rank_test(always_first)
    assert ranks.tolist() == [1, 2, 3]
    assert p == pytest.approx(6 / 6**4, abs=0.0015)  # all four data sets agree on one of the six orders
    assert difference == pytest.approx(2.343 * np.sqrt(3 * 4 / (6 * 4)), abs=1e-3)  # q from Demšar's table
    many = np.random.default_rng(0).normal(size=(40, 4)) + np.array([0, 0, 0, 0.4])
    assert statistics.rank_test(many)[1] == pytest.approx(stats.friedmanchisquare(*many.T).pvalue, abs=0.02)


def test_the_calibration_error_is_that_of_scikit_learns_curve():
    generator = np.random.default_rng(0)
    p = generator.random((400, 3))
    y = (generator.random(p.shape) < p**2).astype(float)
    found, expected = calibration_curve(y.ravel(), p.ravel(), n_bins=15)
    sizes = np.histogram(p, 15, (0, 1))[0]
    assert calibration_error(y, p) == pytest.approx(np.average(np.abs(found - expected), weights=sizes))
