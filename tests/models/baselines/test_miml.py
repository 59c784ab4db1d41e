import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from torch.testing import assert_close

from b2m_torch import InputError
from b2m_torch.models.baselines.miml import MIML

NOISE, ITERATIONS = 0.1, 4


def recovered(z, a):
    """The variational updates of one row, with dense L × L inverses."""
    alpha = np.ones(a.shape[1])
    for _ in range(ITERATIONS):
        v = np.linalg.inv(np.diag(alpha) + a.T @ a / NOISE**2)
        y = v @ a.T @ z / NOISE**2
        alpha = (1e-6 + 0.5) / (1e-6 + (y**2 + v.diagonal()) / 2)
    return y


@pytest.mark.parametrize("n_columns", [5, 60])
def test_it_is_ridge_regression_followed_by_sparse_recovery(documents, n_columns):
    x, y = documents[0][:40, :n_columns], documents[1][:25]
    model = MIML(rate=0.5, ridge=2.0, noise=NOISE, iterations=ITERATIONS, features="raw").double().fit(x[:25], y)
    a = model.sensing.numpy()
    assert a.shape == (3, 6)
    assert np.allclose(np.linalg.norm(a, axis=0), 1)

    new = Ridge(2.0).fit(x[:25], y @ a.T).predict(x[25:])
    left_out = cross_val_predict(Ridge(2.0), x[:25], y @ a.T, cv=LeaveOneOut())
    new, left_out = (torch.tensor(np.array([recovered(z, a) for z in part])) for part in (new, left_out))
    assert_close(model.predict_proba(x[25:]), model.platt(new))
    assert_close(model.left_out_scores, left_out)


def test_the_default_ridge_is_light_on_signal_and_heavy_on_noise():
    generator = np.random.default_rng(0)
    x = generator.normal(size=(60, 20))
    kept = []
    for y in (x[:, :4] > 0, generator.random((60, 4)) > 0.5):
        kept.append(MIML().fit(x, y).weights.norm() / MIML(ridge=1e-6).fit(x, y).weights.norm())
    assert kept[0] > 0.7
    assert kept[1] < 0.4


def test_with_no_compression_the_seed_costs_nothing():
    x = np.random.default_rng(0).normal(size=(100, 20))
    first, second = (MIML(seed=seed).fit(x[:40], x[:40, :3] > 0).predict_proba(x[40:]) for seed in (0, 1))
    assert_close(first, second)


@pytest.mark.parametrize("options", [{"rate": 0}, {"rate": 1.5}, {"ridge": -1}, {"noise": 0}, {"iterations": 0}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        MIML(**options)
