"""The augmented inference against its own bound, and the bound against the evidence."""

import math

import pytest
import torch
from problems import topics, two_clusters
from torch.nn.functional import logsigmoid

from b2m_torch import GPB2M
from b2m_torch.models.gpb2m.auxiliary import AuxiliaryVariables


def single_updates(model):
    y, mixture, gate, auxiliary = model.labels, model.mixture, model.gate, model.likelihood
    return [
        lambda: mixture.update_components(y),
        lambda: mixture.update_responsibilities(y, auxiliary.log_gate(*gate.marginals)),
        lambda: auxiliary.update(*gate.marginals),
        lambda: gate.update(*auxiliary.sites(mixture.responsibilities)),
    ]


def started(solver, seed=0):
    x, y = topics(30, seed=seed)
    y[::4, 1] = math.nan
    options = {"features": "counts", "prior_variance": 3.0, "rho": 0, "max_sweeps": 1}
    return GPB2M.paper(n_components=4, solver=solver, seed=seed, **options).fit(x, y)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("solver", ["dense", "spectral"])
def test_no_single_update_lowers_the_bound_in_any_order(solver, seed):
    model = started(solver, seed)
    updates, bounds = single_updates(model), [model.elbo()]
    for choice in torch.randint(4, (80,), generator=torch.Generator().manual_seed(seed)):
        updates[choice]()
        bounds.append(model.elbo())
    assert torch.stack(bounds).diff().min() > -1e-9
    assert bounds[-1] > bounds[0] + 0.1


@pytest.mark.parametrize(
    ("update", "buffers"),
    [
        (0, ["mixture.a", "mixture.b"]),
        (2, ["likelihood.tilt", "likelihood.poisson_rate", "likelihood.gamma_shape"]),
        (3, ["gate.solver.weight_mean", "gate.solver.weight_variance"]),
    ],
)
def test_an_update_leaves_no_gradient_in_its_own_factor(update, buffers):
    model = started("spectral")
    solver = model.gate.solver
    solver.steps = 40
    single_updates(model)[update]()
    state = [model.get_buffer(name).requires_grad_() for name in buffers]
    solver.mean = solver.offset + solver.basis @ solver.weight_mean
    solver.variance = solver.basis.square() @ solver.weight_variance
    for gradient in torch.autograd.grad(model.elbo(), state):
        assert gradient.abs().max() < 1e-6


@pytest.mark.parametrize("solver", ["dense", "spectral"])
@pytest.mark.parametrize(("inference", "n_components"), [("augmented", 1), ("augmented", 3), ("one_vs_rest", 3)])
def test_the_bound_stays_under_a_sampled_evidence(solver, inference, n_components):
    x, y = (torch.tensor(array) for array in two_clusters(6))
    y = y[:, 1:3]
    options = {"inference": inference, "label_wise": False, "n_mixtures": 1, "n_components": n_components}
    model = GPB2M.paper(solver=solver, rho=0, max_sweeps=200, **options).fit(x, y)

    draw = {"generator": torch.Generator().manual_seed(0), "dtype": torch.float64}
    gram = (-(x - x.T).square() / 2).exp() + 1e-3 * torch.eye(6)
    f = torch.linalg.cholesky(gram) @ torch.randn(200_000, 6, n_components, **draw)
    f += model.gate.solver.offset
    theta = torch.rand(200_000, 2, n_components, **draw)
    per_draw = (logsigmoid(f).log_softmax(-1) + y @ theta.log() + (1 - y) @ (1 - theta).log()).logsumexp(-1).sum(-1)
    evidence = per_draw.logsumexp(0) - math.log(200_000)
    assert evidence - 8 < model.elbo() < evidence


def test_gamma_and_poisson_reach_their_fixed_point_when_every_sigmoid_is_small():
    auxiliary = AuxiliaryVariables().double()
    m = torch.tensor([[-9.0, -8.0], [0.0, 0.0], [30.0, 40.0]], dtype=torch.float64)
    auxiliary.update(m, torch.zeros_like(m))
    torch.testing.assert_close(auxiliary.gamma_shape, 1 + auxiliary.poisson_rate.sum(1))
    assert auxiliary.gamma_shape[0] > 1000
