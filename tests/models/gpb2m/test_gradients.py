"""Kernel learning, and the head that trains a network."""

import math
from functools import partial

import numpy as np
import pytest
import torch
from gpytorch import kernels, priors
from problems import two_clusters
from safetensors.torch import load_file, save_file
from torch.autograd import gradcheck
from torch.distributions import MultivariateNormal
from torch.testing import assert_close
from torch.utils.data import DataLoader, TensorDataset

from b2m_torch import GPB2M, B2MHead, InputError, load
from b2m_torch.features.covariance import Points, covariance
from b2m_torch.models.gpb2m.kernel_learning import log_evidence


def with_noise(n_rows, seed=0):
    """Only the first of six columns matters."""
    x, y = two_clusters(n_rows, seed)
    x = np.column_stack([x, np.random.default_rng(seed + 1).uniform(-2, 2, (n_rows, 5))])
    return torch.tensor(x, dtype=torch.float32), torch.tensor(y, dtype=torch.float32)


X, Y = with_noise(60)
NEW_X, NEW_Y = with_noise(300, seed=5)


def sites():
    generator = torch.Generator().manual_seed(0)
    precision, shift = torch.rand(2, 8, 2, generator=generator, dtype=torch.float64) + 0.1
    return precision, shift, *torch.tensor([[-1.0, 0.5], [1.0, 9.0]], dtype=torch.float64)


def test_the_evidence_of_the_sites_differs_between_kernels_as_a_gaussian_density_does():
    h, kappa, offset, scale = sites()

    def gap(gram):
        marginal = MultivariateNormal(
            offset[:, None].expand(2, 8), scale[:, None, None] * gram + torch.diag_embed(1 / h.T)
        )
        return marginal.log_prob((kappa / h).T).sum() - log_evidence(gram, h, kappa, offset, scale)

    assert_close(gap((X[:8] @ X[:8].T).double()), gap(torch.eye(8).double()))


@pytest.mark.parametrize("is_sparse", [False, True])
def test_gradients_reach_a_kernels_parameters_even_with_repeated_rows(is_sparse):
    kernel = kernels.RBFKernel() if is_sparse else kernels.ScaleKernel(kernels.MaternKernel(ard_num_dims=6))
    rows = X[:4].repeat(2, 1).double()
    x = Points.of(rows.to_sparse() if is_sparse else rows)
    # gradcheck moves its inputs in place, so the kernel sees the moved parameters.
    assert gradcheck(lambda *_: log_evidence(covariance(kernel, x, x), *sites()), tuple(kernel.double().parameters()))


@pytest.mark.parametrize("preset", [GPB2M, partial(GPB2M.paper, n_components=2, rho=0)])
def test_a_learned_kernel_finds_the_useful_column(preset):
    given = kernels.RBFKernel(ard_num_dims=6)
    fixed, learned = (preset(kernel=given, learn_kernel=learn).fit(X, Y) for learn in (False, True))
    length_scales = learned.kernel.function.lengthscale[0]
    assert length_scales[0] < length_scales[1:].min()
    assert learned(NEW_X).log_prob(NEW_Y).mean() > fixed(NEW_X).log_prob(NEW_Y).mean()
    assert learned.elbo() > fixed.elbo()
    assert not given.raw_lengthscale.any()
    assert not learned.predict_proba(NEW_X).requires_grad


def test_learning_starts_afresh_in_each_fit_and_its_result_is_saved(tmp_path):
    model = GPB2M(kernel=kernels.RBFKernel(ard_num_dims=6), learn_kernel=True, n_components=2)
    first = model.fit(X, Y).predict_proba(NEW_X)
    model.save(tmp_path / "model.pt")
    loaded = load(tmp_path / "model.pt")
    assert torch.equal(loaded.predict_proba(NEW_X), first)
    with torch.inference_mode():
        assert_close(loaded.fit(X, Y).predict_proba(NEW_X), first)


def test_learning_obeys_frozen_parameters_and_priors():
    kernel = kernels.ScaleKernel(kernels.RBFKernel(lengthscale_prior=priors.NormalPrior(0.3, 0.001)))
    kernel.raw_outputscale.requires_grad_(False)
    learned = GPB2M(kernel=kernel, learn_kernel=True, n_components=2).fit(X, Y).kernel.function
    assert learned.raw_outputscale == 0
    assert learned.base_kernel.lengthscale.item() == pytest.approx(0.3, abs=0.05)


def test_the_heads_gradients_are_exact():
    head, x, y = B2MHead(4).double(), X[::5, :3].double().requires_grad_(), Y[::5].clone()
    y[0, 1] = y[3] = math.nan
    assert gradcheck(lambda x, *_: head.loss(x, y), (x, *head.parameters()))
    head.fit(x, y)
    new = NEW_X[::100, :3].double().requires_grad_()
    assert gradcheck(lambda new: (head(new).probabilities, head(new).log_prob(y[:3])), (new,))


def test_minibatches_through_the_head_teach_a_network_to_drop_the_noise():
    torch.manual_seed(0)
    net, head = torch.nn.Linear(6, 2), B2MHead(4)
    net.weight.data[:, 0] *= 0.1
    before = head.fit(net(X), Y)(net(NEW_X)).log_prob(NEW_Y).mean()
    optimiser = torch.optim.Adam([*net.parameters(), *head.parameters()], lr=0.05)
    for _ in range(10):
        for x, y in DataLoader(TensorDataset(X, Y), batch_size=29, shuffle=True):  # the last batch has two rows
            optimiser.zero_grad()
            with torch.autocast("cpu"):
                head.loss(net(x), y).backward()
            optimiser.step()
    assert head.fit(net(X), Y)(net(NEW_X)).log_prob(NEW_Y).mean() > 0.8 * before


@pytest.mark.parametrize("x", [X[:1], torch.ones(6, 3)], ids=["one row", "equal rows"])
def test_a_batch_with_nothing_to_learn_gives_finite_gradients(x):
    x = x.clone().requires_grad_()
    B2MHead(4).loss(x, Y[: len(x)]).backward()
    assert x.grad.isfinite().all()


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:.*deprecated")
def test_a_head_is_saved_with_its_network_and_refuses_tracing(tmp_path):
    net, other = (torch.nn.Sequential(torch.nn.Linear(6, 3), B2MHead(4)) for _ in range(2))
    net[1].fit(net[0](X), Y)
    save_file(net.state_dict(), tmp_path / "net.safetensors")
    other.load_state_dict(load_file(tmp_path / "net.safetensors"))
    assert_close(other(NEW_X).probabilities, net(NEW_X).probabilities)
    with pytest.raises(InputError, match="cannot be traced"):
        torch.jit.trace(lambda x: other[1](x).probabilities, X[:5, :3])


def test_a_heads_mistakes_are_named():
    with pytest.raises(InputError, match="not fitted"):
        B2MHead(4)(X)
    with pytest.raises(InputError, match=r"shape \(60, 3\)"):
        B2MHead(3).loss(X, Y)
    with pytest.raises(InputError, match="6 features, but these have 2"):
        B2MHead(4).fit(X, Y)(X[:, :2])
