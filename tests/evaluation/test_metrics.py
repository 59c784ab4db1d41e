from math import isnan, log, nan

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from b2m_torch.evaluation.metrics import evaluate


def test_a_worked_example_with_an_unknown_and_a_one_class_label():
    y = np.array([[1, 0], [0, 0], [1, nan]])
    p = np.array([[0.9, 0.1], [0.5, 0.6], [0.4, 0.99]])
    assert evaluate(y, p) == pytest.approx(
        {
            "micro_auc": 4 / 6,
            "macro_auc": 1 / 2,
            "micro_ap": (1 + 2 / 4) / 2,
            "macro_ap": (1 + 2 / 3) / 2,
            "log_loss": -log(0.9 * 0.9 * 0.5 * 0.4 * 0.4) / 3,
        }
    )


def test_figures_that_need_two_classes_are_nan_without_them():
    assert isnan(evaluate(np.zeros((3, 2)), np.full((3, 2), 0.1))["macro_auc"])


@pytest.mark.parametrize("levels", [2, 5, 10_000])
def test_ranking_figures_equal_scikit_learns_with_and_without_ties(levels):
    generator = np.random.default_rng(levels)
    y = (generator.random((200, 4)) < [0.05, 0.2, 0.5, 0.9]).astype(float)
    p = np.floor((0.7 * generator.random(y.shape) + 0.3 * y) * levels) / levels
    scores = evaluate(y, p)
    for mean in ("micro", "macro"):
        assert scores[f"{mean}_auc"] == pytest.approx(roc_auc_score(y, p, average=mean))
        assert scores[f"{mean}_ap"] == pytest.approx(average_precision_score(y, p, average=mean))
