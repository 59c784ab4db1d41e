import math

import pytest
import torch
from sklearn.linear_model import LogisticRegression

from b2m_torch.models.default.one_vs_rest import OneVsRest
from b2m_torch.models.gpb2m.solvers import DenseSolver, SpectralSolver


@pytest.mark.parametrize("solver", [DenseSolver(), SpectralSolver()])
def test_newton_steps_reach_the_logistic_regression_of_the_known_rows(solver):
    x = torch.randn(30, 40, generator=torch.Generator().manual_seed(0), dtype=torch.float64) / 4
    y = (x[:, :1] > 0.1).double()
    y[25:] = math.nan
    sites = OneVsRest().double()
    solver.double().start(x @ x.T, torch.zeros(1), torch.tensor([20.0]))
    for _ in range(30):
        sites.update(solver.mean, solver.variance)
        solver.update(*sites.sites(y), sites.max_step)

    reference = LogisticRegression(C=20, fit_intercept=False, tol=1e-10).fit(x[:25], y[:25, 0])
    assert solver.mean[:, 0].numpy() == pytest.approx(reference.decision_function(x), abs=1e-4)


def test_the_bound_equals_a_sampled_expectation():
    phi, m, v = torch.tensor([[[0.7, 0.3]], [[1.0, -2.0]], [[0.5, 4.0]]])
    f = m + v.sqrt() * torch.randn(400_000, 1, 2, generator=torch.Generator().manual_seed(0))
    sampled = (phi * f.sigmoid().log() + (1 - phi) * (-f).sigmoid().log()).mean(0).sum()
    assert OneVsRest().bound(phi, m, v) == pytest.approx(sampled.item(), abs=0.005)
