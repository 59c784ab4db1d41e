import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal

from b2m_torch.models.cs_bpca_gp.likelihood import Geometry, MarginalLikelihood
from b2m_torch.models.cs_bpca_gp.target_gp import TargetGP

PARAMETERS = np.array([[1.5, 0.8, 0.4, 0.3, 0.2], [0.5, 2.0, 1.2, 0.1, 0.05]])  # c₁, ℓ, s₀, c₂, noise


def kernel(x, other, parameters):
    c1, length_scale, s0, c2, _ = parameters
    return c1 * np.exp(-cdist(x, other, "sqeuclidean") / (2 * length_scale**2)) + c2 * (s0**2 + x @ other.T)


def problem(n_rows):
    generator = np.random.default_rng(0)
    u = generator.normal(size=(n_rows, 2))
    return generator.normal(size=(n_rows, 5)) * (generator.random((n_rows, 5)) < 0.5), u - u.mean(0)


@pytest.mark.parametrize("n_kernels", [1, 2])
@pytest.mark.parametrize("store", [torch.tensor, lambda x: torch.tensor(x).to_sparse()], ids=["dense", "sparse"])
def test_the_gp_equals_the_dense_formula(n_kernels, store):
    (x, u), new = problem(12), problem(5)[0]
    gp, log_parameters = TargetGP().double(), torch.tensor(PARAMETERS[:n_kernels]).log()
    left_out = gp.fit(store(x), Geometry.between(store(x), store(x)), torch.tensor(u), log_parameters)
    for g in range(2):
        parameters = PARAMETERS[g % n_kernels]
        c, cross = kernel(x, x, parameters) + parameters[4] * np.eye(12), kernel(new, x, parameters)
        covariance = kernel(new, new, parameters) - cross @ np.linalg.solve(c, cross.T)
        assert_allclose(gp.means(store(new))[:, g], cross @ np.linalg.solve(c, u[:, g]), atol=1e-8)
        assert_allclose(gp.variances(store(new))[:, g], covariance.diagonal() + parameters[4], atol=1e-8)
        others = u[1:, g] - u[1:, g].mean()
        assert left_out[0, g] == pytest.approx(c[0, 1:] @ np.linalg.solve(c[1:, 1:], others))


@pytest.mark.parametrize("n_rows", [12, 810])
def test_the_likelihood_is_exact_also_where_gpytorch_would_estimate_it(n_rows):
    x, u = problem(n_rows)
    likelihood = MarginalLikelihood(Geometry.between(torch.tensor(x), torch.tensor(x)), torch.tensor(u), None)
    normal = multivariate_normal(cov=kernel(x, x, PARAMETERS[0]) + PARAMETERS[0, 4] * np.eye(n_rows))
    assert likelihood(np.log(PARAMETERS[0])) == pytest.approx(normal.logpdf(u.T).sum() / u.size)
