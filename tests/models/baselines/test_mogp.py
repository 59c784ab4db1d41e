import math

import gpytorch
import numpy as np
import pytest
import torch
from torch.testing import assert_close

from b2m_torch import InputError
from b2m_torch.models.baselines.mogp import MultiOutputGP, standardised

N, L, LENGTH_SCALE = 20, 6, 3.0


@pytest.fixture(scope="module")
def case(documents):
    """A fit, its targets as one vector, and GPyTorch's dense covariance of its N rows and 4 more, noise included."""
    x, y = torch.tensor(documents[0][: N + 4]), torch.tensor(documents[1][:N])
    model = MultiOutputGP(rank=2, length_scale=LENGTH_SCALE, features="raw").double().fit(x[:N], y)
    with torch.random.fork_rng(), torch.no_grad():
        kernel = gpytorch.kernels.MultitaskKernel(gpytorch.kernels.RBFKernel(), num_tasks=L, rank=L).double()
        kernel.data_covar_module.lengthscale = LENGTH_SCALE
        kernel.task_covar_module.covar_factor.copy_(torch.linalg.cholesky(model.label_covariance))
        kernel.task_covar_module.raw_var.fill_(-100)
        covariance = kernel(x).to_dense() + model.noise.repeat(N + 4).diag()
    return model, x, standardised(y).flatten(), covariance


def conditional(covariance, targets, row):
    """One row's mean (L,) and covariance (L, L), given the other labelled rows."""
    row_of = torch.arange(len(covariance)) // L
    own, given = row_of == row, (row_of != row) & (row_of < N)
    gain = torch.linalg.solve(covariance[given][:, given], covariance[given][:, own]).T
    return gain @ targets[given[: N * L]], covariance[own][:, own] - gain @ covariance[given][:, own]


def test_predictions_equal_the_dense_formula(case):
    model, x, targets, covariance = case
    means, covariances = map(
        torch.stack, zip(*(conditional(covariance, targets, N + i) for i in range(4)), strict=True)
    )
    assert_close(model.predict_proba(x[N:]), model.platt(means), atol=1e-6, rtol=0)
    assert_close(model.target_variances(x[N:]).log().sum(1), covariances.logdet(), atol=1e-5, rtol=0)


def test_left_out_scores_equal_leaving_the_row_out(case):
    model, _, targets, covariance = case
    expected = torch.stack([conditional(covariance, targets, row)[0] for row in range(N)])
    assert_close(model.left_out_scores, expected, atol=1e-5, rtol=0)


def test_target_variances_do_not_depend_on_chunks(case, monkeypatch):
    model, x, *_ = case
    whole = model.target_variances(x)
    monkeypatch.setattr(model, "chunk_size", 5)
    assert_close(model.target_variances(x), whole)
    assert model.target_variances(x[:0]).shape == (0, L)


def test_it_finds_which_labels_share_a_function():
    generator = np.random.default_rng(0)
    x = generator.uniform(-6, 6, (300, 2))
    f = np.column_stack([np.sin(x[:, 0]), np.sin(x[:, 0]), -np.sin(x[:, 0]), np.sin(x[:, 1])])
    b = MultiOutputGP(rank=2).fit(x, f + 0.5 * generator.normal(size=f.shape) > 0).label_covariance
    correlation = b[0] / (b[0, 0] * b.diagonal()).sqrt()
    assert correlation[1] > 0.6
    assert correlation[2] < -0.6
    assert abs(correlation[3]) < 0.3


@pytest.mark.parametrize("options", [{"rank": 0}, {"length_scale": math.nan}, {"steps": 1.5}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        MultiOutputGP(**options)
