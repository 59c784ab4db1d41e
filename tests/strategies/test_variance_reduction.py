import gpytorch
import numpy as np
import problems
import pytest
import torch
from torch.testing import assert_close

from b2m_torch import GPB2M, ActiveLearner, Prediction
from b2m_torch.data.rows import Rows
from b2m_torch.strategies import pool_covariance, variance_reduction
from b2m_torch.strategies.pool_covariance import NOISE
from b2m_torch.strategies.variance_reduction import greedy_batch


def given(prior, rows):
    noisy = prior[rows][:, rows] + NOISE * torch.eye(len(rows))
    return prior - prior[:, rows] @ noisy.inverse() @ prior[rows]


@pytest.mark.parametrize("n", [8, 40])
def test_the_greedy_batch_equals_conditioning_from_scratch(n):
    generator = torch.Generator().manual_seed(0)
    x, need = torch.rand(60, 2, generator=generator).double(), torch.rand(60, generator=generator).double()
    prior, expected = (-4 * torch.cdist(x, x).square()).exp(), []
    for _ in range(n):
        s = given(prior, expected)
        scores = {
            row: need[row] * sum(s[row, t] ** 2 for t in range(20) if t != row) / (s[row, row] + NOISE)
            for row in range(60)
            if row not in expected
        }
        expected.append(max(scores, key=scores.get))
    assert greedy_batch(prior, need, torch.arange(60) < 20, n).tolist() == expected


def state_of(learner):
    return learner.state()


def test_the_kept_covariance_equals_the_formula_and_does_not_depend_on_how_labels_arrived():
    x, y = problems.topics(400)
    in_steps, at_once = ActiveLearner(x, 6), ActiveLearner(x, 6)
    prior = pool_covariance.of_rows(state_of(at_once), np.arange(400)).double()
    for rows in np.array_split(np.arange(230), 7):
        in_steps.teach(rows, y[rows])
        s, slots = pool_covariance.of_whole_pool(state_of(in_steps))
    at_once.teach(np.arange(230), y[:230])
    expected = given(prior, list(range(230))).float()
    assert_close(s[slots][:, slots], expected, atol=1e-4, rtol=0)
    assert_close(pool_covariance.of_rows(state_of(at_once), np.arange(400)), expected, atol=1e-4, rtol=0)
    assert torch.equal(pool_covariance.of_whole_pool(state_of(at_once))[0], s)


def test_a_kept_covariance_is_not_used_for_other_labelled_rows():
    x, y = problems.topics(400)
    learner = ActiveLearner(x, 6)
    learner.teach(np.arange(150), y[:150])
    pool_covariance.of_whole_pool(state := state_of(learner))
    other = state.refitted(np.arange(200, 350), torch.as_tensor(y[200:350]))
    s, slots = pool_covariance.of_whole_pool(other)
    assert_close(s[slots][:, slots], pool_covariance.of_rows(other, np.arange(400)), atol=1e-4, rtol=0)


@pytest.fixture(params=["small pool", "large pool"])
def either_size(request, monkeypatch):
    if request.param == "large pool":
        for name, value in {"MAX_WHOLE_POOL": 0, "N_SCANNED": 90, "N_TARGETS": 50, "N_NEEDIEST": 20}.items():
            monkeypatch.setattr(variance_reduction, name, value)


def clusters():
    """Five clusters of 20 rows on a ring, and one outlier."""
    angles = np.arange(100) // 20 * 2 * np.pi / 5
    ring = np.column_stack([np.cos(angles), np.sin(angles)]) + np.random.default_rng(0).normal(0, 0.03, (100, 2))
    return np.vstack([ring, [3, 3]])


def test_a_cold_start_covers_the_clusters_and_skips_the_outlier(either_size):
    assert sorted(ActiveLearner(clusters(), 1).query(5) // 20) == [0, 1, 2, 3, 4]


def test_rows_that_the_model_is_sure_of_are_passed_over(either_size):
    class DoubtsTheLeft:
        def fit(self, x, y, *, unlabeled=None):
            pass

        def __call__(self, x):
            return Prediction.independent(np.where(x[:, :1] < -0.5, 0.5, 1e-4))

    learner = ActiveLearner(clusters(), 1, model=DoubtsTheLeft())
    learner.teach([100], [[0]])
    assert (clusters()[learner.query(6), 0] < -0.5).all()


def test_a_batch_can_take_all_that_is_left(either_size):
    assert sorted(ActiveLearner(clusters(), 1).query(100, exclude=[7])) == [row for row in range(101) if row != 7]


def test_the_targets_change_from_round_to_round_in_a_pool_that_is_scanned_whole(monkeypatch):
    monkeypatch.setattr(variance_reduction, "N_TARGETS", 20)
    learner, targets = ActiveLearner(clusters(), 1), []
    for row in range(2):
        learner.teach([row], [[row]])
        rows, _ = variance_reduction._scan(state_of(learner), 5)
        targets.append(set(rows[:20]))
    assert len(targets[0] & targets[1]) < 10


def test_the_strategy_uses_the_models_kernel_and_features():
    x = np.random.default_rng(0).normal(size=(30, 3))
    pool, kernel = Rows.checked(x), gpytorch.kernels.MaternKernel(nu=0.5, active_dims=[1])
    pool_covariance.of_whole_pool(ActiveLearner(pool, 1).state())  # what is kept for another kernel must not serve
    state = ActiveLearner(pool, 1, model=GPB2M(kernel=kernel, features="raw")).state()
    expected = torch.tensor(np.exp(-abs(x[:, 1, None] - x[:, 1]) / np.log(2)), dtype=torch.float32)
    s, slots = pool_covariance.of_whole_pool(state)
    assert_close(s[slots][:, slots], expected)
    assert_close(pool_covariance.of_rows(state, np.arange(30)), expected)
