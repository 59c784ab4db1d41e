"""The three factors in a loop of one's own."""

import copy
import runpy
from pathlib import Path

import pytest
import torch
from gpytorch import kernels
from problems import two_clusters
from torch.func import functional_call
from torch.testing import assert_close

from b2m_torch import AuxiliaryVariables, BernoulliMixture, GPGate, InputError

X, Y = map(torch.tensor, two_clusters(12))
SITES = tuple(torch.rand(2, 12, 3, generator=torch.Generator().manual_seed(0), dtype=torch.float64))
PRIOR = {"mean": -1.0, "variance": 2.0}


def kernel():
    return kernels.ScaleKernel(kernels.MaternKernel(0.5)).double()


def on_points(points=X[::3]):
    gate = GPGate().start(kernel(), 3, inducing=points, **PRIOR)
    gate.update(*SITES, x=X)
    return gate


@pytest.mark.parametrize("kind", ["kernel", "operator", "matrix"])
def test_a_whole_step_on_all_rows_is_the_dense_update(kind):
    own, new = kernel(), X[:5] + 0.1
    dense, gram = GPGate().start(own(X).to_dense(), 3, **PRIOR), {"operator": own(X), "matrix": own(X).to_dense()}
    gate = GPGate().start(gram.get(kind, own), 3, inducing=X if kind == "kernel" else 12, **PRIOR)
    rows, there = ({"x": X}, [new]) if kind == "kernel" else ({}, [own(new, X), own(new, diag=True)])
    gate.update(SITES[1], SITES[0], **rows)  # a whole step leaves nothing of this one
    for each, options in ((dense, {}), (gate, rows)):
        each.update(*SITES, **options)
    assert_close(gate(**rows), dense.marginals, atol=1e-6, rtol=0)
    assert_close(gate(*there), dense(own(new, X), own(new, diag=True)), atol=1e-6, rtol=0)
    assert_close(gate.bound(), dense.bound(), atol=1e-5, rtol=0)


def test_the_mean_of_the_steps_and_of_the_bounds_is_that_of_all_rows():
    def natural(mixture, gate):
        precision = gate.posterior.factor @ gate.posterior.factor.mT
        return [mixture.a, mixture.b, precision, precision @ gate.posterior.weight_mean.T[..., None]]

    def stepped(rows, **options):
        mixture, gate, auxiliary = *copy.deepcopy(start), AuxiliaryVariables()
        auxiliary.update(*(marginals := gate(X[rows])))
        mixture.update_responsibilities(Y[rows], log_gate := auxiliary(*marginals))
        phi = mixture.responsibilities
        bound = mixture.bound(Y[rows], n_rows=12) + auxiliary.bound(phi, *marginals, n_rows=12)
        mixture.update(Y[rows], log_gate, **options)
        gate.update(*auxiliary.sites(phi), x=X[rows], **options)
        return [*natural(mixture, gate), bound.detach()]

    start = BernoulliMixture().start(Y, 3), on_points()
    *whole, bound = stepped(slice(None))
    steps = [stepped(slice(first, None, 4), n_rows=12, step_size=0.3) for first in range(4)]
    expected = [*(old.lerp(new, 0.3) for old, new in zip(natural(*start), whole, strict=True)), bound]
    assert_close([sum(parts) / 4 for parts in zip(*steps, strict=True)], expected)


def test_the_bound_passes_gradcheck_in_the_kernel_the_inducing_points_and_the_features():
    gate, auxiliary = on_points(X[::3] + 0.05), AuxiliaryVariables()
    auxiliary.update(*gate(X))
    names, values = zip(*gate.named_parameters(), strict=True)

    def bound(x, *values):
        marginals = functional_call(gate, dict(zip(names, values, strict=True)), (x,))
        return auxiliary.bound(SITES[0], *marginals, n_rows=100) + gate.bound()

    inputs = [own.detach().clone().requires_grad_() for own in (X, *values)]
    assert all(own.abs().sum() > 0 for own in torch.autograd.grad(bound(*inputs), inputs))
    assert len(inputs) == 4
    assert torch.autograd.gradcheck(bound, inputs, atol=1e-4)


def test_the_dense_bound_has_the_gradient_of_the_evidence_of_its_sites():
    own, (h, shift) = kernel(), SITES
    gate = GPGate().start(gram := own(X).to_dense(), 3, **PRIOR)
    gate.update(h, shift)
    noisy = torch.distributions.MultivariateNormal(-torch.ones(12).double(), 2 * gram + torch.diag_embed(1 / h.T))
    expected = torch.autograd.grad(noisy.log_prob((shift / h).T).sum(), list(own.parameters()), retain_graph=True)
    assert_close(torch.autograd.grad(gate.bound(gram), list(own.parameters())), expected)
    assert_close(gate.bound(gram), gate.bound())


def test_a_lazy_operator_is_never_evaluated_whole():
    class Watched(kernels.RBFKernel):
        def forward(self, x1, x2, diag=False, **options):
            sizes.append(len(x1) * (1 if diag else len(x2)))
            return super().forward(x1, x2, diag, **options)

    sizes, rows, own = [], torch.arange(0, 200_000, 2000), Watched()
    gate = GPGate().start(own(torch.randn(200_000, 2)), 3, inducing=50)
    gate.update(torch.ones(100, 3), torch.ones(100, 3), x=rows, n_rows=200_000, step_size=0.1)
    gate(rows)[0].sum().backward()
    assert (max(sizes), bool(own.raw_lengthscale.grad != 0)) == (100 * 50, True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("kind", [torch.bool, torch.int64, torch.uint8])
def test_labels_may_be_of_any_dtype_and_forward_changes_nothing(dtype, kind):
    def started(y):
        return BernoulliMixture().to(dtype).start(y, 3, generator=torch.Generator().manual_seed(0))

    x, auxiliary = X.to(dtype), AuxiliaryVariables()
    parts = torch.nn.ModuleList([started(Y.to(kind)), GPGate().start(kernel(), 3, inducing=x[:4]), auxiliary])
    before, (m, v) = copy.deepcopy(parts.state_dict()), parts[1](x)
    phi = parts[0](Y.to(kind), auxiliary(m, v))
    assert_close(parts.state_dict(), before)
    auxiliary.update(m, v)
    (floats := started(Y.to(dtype))).update(Y, auxiliary.log_gate(m, v))
    assert_close(phi, floats.responsibilities)
    assert phi.dtype == m.dtype == dtype


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: BernoulliMixture().update(Y, SITES[0]), "not started"),
        (lambda: GPGate()(X), "not started"),
        (lambda: GPGate().bound(), "not started"),
        (lambda: AuxiliaryVariables().sites(SITES[0]), r"Call update\(m, v\)"),
        (lambda: AuxiliaryVariables()(SITES[0], SITES[1].T), r"v must have the shape \(12 rows, 3 components\)"),
        (lambda: BernoulliMixture().start(Y[0], 3), r"y must have the shape \(rows, labels\), not \(4,\)"),
        (lambda: BernoulliMixture().start(2 * Y, 3), "0, 1 or NaN"),
        (lambda: BernoulliMixture().start(Y, 2)(Y, SITES[0]), r"log_gate must .* 2 components"),
        (lambda: GPGate().start(X, 3), r"\(rows, rows\), not \(12, 1\)"),
        (lambda: GPGate().start(kernel(), 3), "inducing="),
        (lambda: GPGate().start(torch.eye(12), 3).update(*SITES, step_size=0.5), "needs inducing points"),
        (lambda: on_points().update(*SITES, x=X[:5]), r"precision must have the shape \(5 rows"),
        (lambda: on_points().update(*SITES, x=X, n_rows=5), "whole set"),
        (lambda: on_points().update(*SITES, x=X, step_size=2), "step_size must"),
        (lambda: on_points().marginals, "holds no rows"),
    ],
)
def test_a_mistake_gets_one_line(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_the_example_learns_and_a_resumed_run_equals_an_unbroken_one(tmp_path):
    main = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "minibatches.py"))["main"]
    with torch.random.fork_rng():
        first, resumed, unbroken = main(1, tmp_path / "a.pt"), main(4, tmp_path / "a.pt"), main(4, tmp_path / "b.pt")
    assert resumed == unbroken < 0.9 * first
