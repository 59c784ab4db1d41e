"""The head, the gate and the models among what training loops do: more steps, inference mode, and any kernel."""

import numpy as np
import pytest
import torch
from gpytorch import kernels
from gpytorch.likelihoods import GaussianLikelihood
from problems import topics
from scipy import sparse
from torch.autograd import gradcheck
from torch.testing import assert_close

from b2m_torch import GPB2M, ActiveLearner, AuxiliaryVariables, B2MHead, BernoulliMixture, GPGate, InputError, load
from b2m_torch.features.covariance import Points, covariance, prior_variance
from b2m_torch.models.gpb2m import kernel_learning
from b2m_torch.registry.names import MODELS, make_model

X = torch.randn(30, 2, generator=torch.Generator().manual_seed(0))
Y = torch.column_stack([X > 0, X.sum(1) > 0]).float()


def test_a_head_refuses_to_predict_after_more_training_until_it_is_fitted_again():
    head = B2MHead(3).fit(X, Y)
    p = head(X).probabilities
    head.loss(X, Y).backward()
    copy = B2MHead(3)
    copy.load_state_dict(head.state_dict())
    for stale in (head, copy):
        assert not stale.is_fitted
        with pytest.raises(InputError, match=r"Call fit\(features, y\) again"):
            stale(X)
        assert_close(stale.fit(X, Y)(X).probabilities, p)


def test_a_loss_that_is_only_looked_at_and_a_predictions_gradient_leave_the_fit():
    head = B2MHead(3).fit(X, Y)
    head.loss(X, Y)
    with torch.no_grad():
        head.loss(X, Y)
    head(X.clone().requires_grad_()).probabilities.sum().backward()
    assert head.is_fitted


def test_a_released_heads_state_counts_as_fitted():
    state = B2MHead(3).fit(X, Y).state_dict()
    del state["is_stale"]
    head = B2MHead(3)
    head.loss(X, Y).backward()
    head.load_state_dict(state)
    assert head.is_fitted


@pytest.mark.parametrize("kind", [np.asarray, torch.tensor, sparse.csr_matrix])
def test_a_head_is_a_learners_model(kind):
    x, y = topics(80)
    learner = ActiveLearner(kind(x.astype(int)), 6, model=B2MHead(6))
    for _ in range(2):
        rows = learner.query(15)
        learner.teach(rows, y[rows])
    alone = B2MHead(6).fit(torch.tensor(x[learner.labelled]), y[learner.labelled])
    assert_close(learner.predict_proba(kind(x)), alone(torch.tensor(x)).probabilities)
    assert (learner.predict(kind(x)).numpy() == y).mean() > 0.8


@pytest.mark.parametrize("kernel", [kernels.RBFKernel, lambda: kernels.RFFKernel(20)], ids=["rbf", "drawn"])
def test_gradients_pass_through_a_head_that_was_made_fitted_and_loaded_in_inference_mode(kernel):
    with torch.inference_mode():
        fitted = B2MHead(3, kernel=kernel()).double()
        fitted.loss(X, Y)
        fitted.fit(X, Y)(X)
        loaded = B2MHead(3, kernel=kernel())
        loaded.load_state_dict(fitted.state_dict())
    for head in (fitted, loaded):
        x = X.clone().requires_grad_()
        (head(x).probabilities.sum() + head.loss(x, Y)).backward()
        assert x.grad.abs().sum() > 0
        torch.optim.SGD(head.parameters(), lr=0.1).step()


def test_gradients_pass_through_factors_that_were_started_and_updated_in_inference_mode():
    auxiliary = AuxiliaryVariables()
    with torch.inference_mode():
        mixture = BernoulliMixture().start(Y, 2)
        gate = GPGate().start(kernels.MaternKernel(), 2, inducing=X[:5])
        auxiliary.update(*gate(X))
        gate.update(*auxiliary.sites(mixture.responsibilities), x=X)
    auxiliary.bound(mixture.responsibilities, *gate(X)).backward()
    assert all(parameter.grad.abs().sum() > 0 for parameter in gate.parameters())


@pytest.mark.parametrize("name", MODELS)
def test_no_model_keeps_a_tensor_of_inference_mode(name, tmp_path):
    x, y = topics(15)
    with torch.inference_mode():
        model = make_model(name).fit(x, y)
        model.save(tmp_path / "model.pt")
        loaded = load(tmp_path / "model.pt")
    for own in (model, loaded):
        assert not any(tensor.is_inference() for tensor in (*own.buffers(), *own.parameters()))


def on_inducing_points():
    return kernels.InducingPointKernel(kernels.RBFKernel(), X[:6].clone(), GaussianLikelihood())


@pytest.mark.parametrize("is_training", [True, False])
def test_an_inducing_point_kernel_gives_the_nystrom_formula_at_its_present_parameters(is_training):
    kernel = on_inducing_points().double().train(is_training)
    x = X.double()
    for length_scale in (0.5, 0.8):
        kernel.base_kernel.lengthscale = length_scale
        cross = (-torch.cdist(x, x[:6]).square() / (2 * length_scale**2)).exp()
        expected = cross @ torch.linalg.solve(cross[:6], cross.T)
        assert_close(covariance(kernel, Points.of(x), Points.of(x)), expected)
        assert_close(covariance(kernel, Points.of(x[:3]), Points.of(x)), expected[:3])
        assert_close(prior_variance(kernel, Points.of(x)), expected.diagonal())
    assert kernel.training == is_training
    assert gradcheck(lambda _: covariance(kernel, Points.of(x[8:10]), Points.of(x[10:12])), kernel.inducing_points)


KERNELS = {
    "inducing points": on_inducing_points,
    "grid": lambda: kernels.GridInterpolationKernel(kernels.RBFKernel(), 12, grid_bounds=[(-6, 6)] * 2).eval(),
}


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_with_caches_is_learned_saved_and_trained_through(name, tmp_path, monkeypatch):
    monkeypatch.setattr(kernel_learning, "ROUNDS", 1)
    kernel = KERNELS[name]()
    model = GPB2M(kernel=kernel, learn_kernel=True, n_components=2, n_mixtures=1).double().fit(X, Y)
    assert model.kernel.function.base_kernel.raw_lengthscale != kernel.base_kernel.raw_lengthscale
    assert {parameter.dtype for parameter in kernel.parameters()} == {torch.float32}
    assert (model.predict(X) == Y).float().mean() > 0.85
    model.save(tmp_path / "model.pt")
    assert_close(load(tmp_path / "model.pt", kernel=KERNELS[name]()).predict_proba(X), model.predict_proba(X))

    head = B2MHead(3, kernel=kernel)
    gate = GPGate().start(kernel, 2, inducing=X[:4])
    for _ in range(2):  # a cache would hold the first step's graph
        (head.loss(X, Y) + gate(X)[1].sum()).backward()
    assert head.kernel.base_kernel.raw_lengthscale.grad != 0
    assert kernel.base_kernel.raw_lengthscale.grad != 0
