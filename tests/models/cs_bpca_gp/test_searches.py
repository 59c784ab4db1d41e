import numpy as np
import pytest
import torch

from b2m_torch.models.cs_bpca_gp import bayesian_search
from b2m_torch.models.cs_bpca_gp.likelihood import Geometry, MarginalLikelihood
from b2m_torch.models.cs_bpca_gp.objective import Box
from b2m_torch.models.cs_bpca_gp.simplex import Simplex

# The worst vertex is (0, 0), the centroid of the others (2, 2).
VERTICES, VALUES = np.array([[4.0, 0.0], [0.0, 0.0], [0.0, 4.0]]), np.array([3.0, 1.0, 2.0])
SEARCHES = {
    "simplex": Simplex().maximise,
    "bayesian": lambda objective, box: bayesian_search.maximise(objective, box, np.random.default_rng(0)),
}


@pytest.mark.parametrize(
    ("simplex", "values_on_the_diagonal", "expected"),
    [
        pytest.param(Simplex(), {4: 5, 6: 7}, 6, id="expansion"),
        pytest.param(Simplex(), {4: 5, 6: 4}, 4, id="expansion that overshoots"),
        pytest.param(Simplex(), {4: 2.5}, 4, id="reflection"),
        pytest.param(Simplex(), {4: 1.5, 3: 1.8}, 3, id="contraction toward the reflection"),
        pytest.param(Simplex(), {4: 0.5, 1: 1.8}, 1, id="contraction toward the worst"),
        pytest.param(Simplex(reflection=0.5, expansion=2), {3: 5, 5: 7}, 5, id="other beta and gamma"),
        pytest.param(Simplex(contraction=0.25), {4: 0.5, 1.5: 1.8}, 1.5, id="other lambda"),
    ],
)
def test_each_simplex_case(simplex, values_on_the_diagonal, expected):
    point, value = simplex.replacement(lambda point: values_on_the_diagonal[point[0]], VERTICES, VALUES)
    assert (point.tolist(), value) == ([expected, expected], values_on_the_diagonal[expected])


@pytest.mark.parametrize("search", SEARCHES)
def test_a_search_finds_a_peak_on_the_edge_of_its_box(search):
    box = Box(np.zeros(2), np.full(2, -5.0), np.array([5.0, 1.0]))
    point = SEARCHES[search](lambda point: -np.square(point - [-2, 1.5]).sum(), box)
    assert box.holds(point)
    assert point == pytest.approx([-2, 1], abs=0.15)


@pytest.mark.parametrize("noise", [None, 0.02])
@pytest.mark.parametrize("search", SEARCHES)
def test_a_search_comes_near_the_gradient_optimum(search, noise):
    generator = np.random.default_rng(0)
    x = generator.uniform(-3, 3, (50, 2))
    u = np.sin(x) + 0.3 * x[:, ::-1] + generator.normal(scale=0.1, size=x.shape)
    likelihood = MarginalLikelihood(Geometry.between(*[torch.from_numpy(x)] * 2), torch.from_numpy(u), noise)
    optimum = likelihood(likelihood.maximise_by_gradients())
    assert optimum > likelihood(likelihood.box.start) + 0.5
    assert likelihood(SEARCHES[search](likelihood, likelihood.box)) == pytest.approx(optimum, abs=0.03)
