"""The model of passages against its formula, which autograd differentiates."""

import pytest
import torch
from scipy import sparse
from torch.nn.functional import binary_cross_entropy_with_logits

from b2m_torch.features.passage_hints import PassagePart
from b2m_torch.models.default import passage_model
from b2m_torch.models.default.passage_model import LEVEL, VECTOR, WORD, PassageModel

N, L, E, V = 40, 2, 4, 6


@pytest.fixture
def task(monkeypatch):
    monkeypatch.setattr(passage_model, "NEWTON_STEPS", 40)
    generator = torch.Generator().manual_seed(0)
    sizes = torch.randint(1, 6, (N,), generator=generator)
    x = 0.3 * torch.randn(int(sizes.sum()), E + V, generator=generator)
    hints = torch.randn(len(x), L, 2, generator=generator)
    y = torch.stack([(own[:, [0, E]] > 0.25).any(0) for own in x.split(sizes.tolist())]).float()
    y[::7, 1] = torch.nan
    return PassagePart(sizes, x[:, :E], sparse.csr_matrix(x[:, E:]), hints, torch.tensor([0.2, 0.1])), x, y


def log_odds(model, part, x, weights, intercepts):
    scores = (part.hints * model.hint_weights).sum(2) + x @ weights
    pooled = torch.stack([own.logsumexp(0) for own in scores.split(part.sizes.tolist())])
    return intercepts + model.size_weights * part.sizes[:, None].log() + pooled


def with_fitted_hints(part, y):
    model = PassageModel().start(part)
    model._fit_hints(part, y)
    return model


@pytest.mark.parametrize("sketch", [256, 4])
def test_the_steps_end_at_the_posteriors_mode_whatever_the_sketch(task, monkeypatch, sketch):
    monkeypatch.setattr(passage_model, "SKETCH", sketch)
    monkeypatch.setattr(passage_model, "STEP_SIZES", (0.0, 0.01, 0.03, 0.1, 0.3, 1.0))
    part, x, y = task
    prior_level = with_fitted_hints(part, y).intercepts
    deviations = torch.tensor([VECTOR] * E + [WORD] * V)[:, None]

    def loss(weights, intercepts):
        f = log_odds(model, part, x, weights, intercepts)[~y.isnan()]
        prior = (weights / deviations).square().sum() + ((intercepts - prior_level) / LEVEL).square().sum()
        return binary_cross_entropy_with_logits(f, y[~y.isnan()], reduction="sum") + prior / 2

    model = PassageModel()
    model.fit(part, y)
    assert torch.allclose(model(part), log_odds(model, part, x, model.weights, model.intercepts), atol=1e-4)
    found = [model.weights.clone().requires_grad_(), model.intercepts.clone().requires_grad_()]
    optimiser = torch.optim.LBFGS(found, max_iter=100, line_search_fn="strong_wolfe")

    def closure():
        optimiser.zero_grad()
        value = loss(*found)
        value.backward()
        return value.detach()

    optimiser.step(closure)
    assert loss(model.weights, model.intercepts) - loss(*found) < 0.02
    assert loss(0 * model.weights, prior_level) - loss(*found) > 5


def test_the_closed_form_is_near_real_fits_that_leave_a_text_out(task):
    part, _, y = task
    model = with_fitted_hints(part, y)
    left_out = model._fit_weights(part, y)[:8]
    refitted = []
    for text in range(8):
        other = with_fitted_hints(part, y)
        other._fit_weights(part, y.index_fill(0, torch.tensor(text), torch.nan))
        refitted.append(other(part)[text])
    refitted = torch.stack(refitted)
    assert (left_out - refitted).abs().mean() < 0.35 * (model(part)[:8] - refitted).abs().mean()
