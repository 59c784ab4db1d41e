import itertools
import math
from functools import partial

import pyro
import pytest
import torch
from problems import random_prediction
from torch.testing import assert_close

from b2m_torch import InputError, Prediction

ALL_SETS = torch.tensor(list(itertools.product([0.0, 1.0], repeat=5)), dtype=torch.float64)


def chances(prediction):
    """(32, M): the probability of every label set."""
    return torch.stack([prediction.log_prob(y.expand(len(prediction), -1)).exp() for y in ALL_SETS])


def test_a_worked_example():
    prediction = Prediction(torch.tensor([[0.25, 0.75]]), torch.tensor([[0.8, 0.8], [0.4, 0.0]]))
    assert_close(prediction.probabilities, torch.tensor([[0.5, 0.2]]))
    assert_close(prediction.covariance(), torch.tensor([[[0.25, 0.06], [0.06, 0.16]]]))
    assert prediction.log_prob([[1, 0]]).exp().item() == pytest.approx(0.25 * 0.8 * 0.2 + 0.75 * 0.4)
    assert prediction.log_prob([[math.nan, 1]]).exp().item() == pytest.approx(0.2, abs=1e-6)


def test_label_sets_sum_to_one_and_give_the_marginals():
    prediction = random_prediction()
    assert_close(chances(prediction).sum(0), torch.ones(4, dtype=torch.float64))
    assert_close(chances(prediction).T @ ALL_SETS, prediction.probabilities)


def test_the_covariance_equals_that_of_samples():
    prediction = random_prediction()
    samples = prediction.sample(100_000, generator=torch.Generator().manual_seed(0))
    assert samples.shape == (100_000, 4, 5)
    assert_close(samples.mean(0), prediction.probabilities, atol=0.006, rtol=0)
    sampled = torch.stack([row.T.cov() for row in samples.unbind(1)])
    assert_close(sampled, prediction.covariance(), atol=0.004, rtol=0)
    assert sampled.triu(1).abs().max() > 0.03


@pytest.mark.parametrize(("n_shared", "n_labels"), [(2, 9), (9, 2), (0, 3), (3, 700)])
def test_the_log_determinant_equals_the_dense_one(n_shared, n_labels):
    prediction = random_prediction(n_shared=n_shared, n_labels=n_labels)
    assert_close(prediction.log_det_covariance(), prediction.covariance().logdet())


def test_chunks_change_nothing(monkeypatch):
    prediction = random_prediction(n_rows=7)
    whole = prediction.log_det_covariance(), prediction.covariance()
    monkeypatch.setattr("b2m_torch.prediction.CHUNK_VALUES", 50)
    assert_close((prediction.log_det_covariance(), prediction.covariance()), whole)


def test_certain_independent_labels_stay_finite():
    prediction = Prediction.independent([[0.0, 1.0, 0.5]])
    assert prediction.weights.shape == (1, 1)
    assert prediction.log_det_covariance().isfinite().all()
    assert prediction.log_prob([[1, 0, 1]]).isfinite().all()


def test_wrong_shapes_and_values_are_refused():
    with pytest.raises(InputError, match="between 0 and 1"):
        Prediction.independent([[1.5]])
    with pytest.raises(InputError, match=r"not \(2, 3\), \(4, 5\)"):
        Prediction(torch.ones(2, 3), torch.ones(4, 5))


@pytest.mark.parametrize("tilted", [False, True])
def test_conditioning_equals_bayes_rule_over_all_label_sets(tilted):
    prediction = random_prediction()
    if tilted:
        prediction = prediction.with_probabilities(random_prediction(seed=1).probabilities ** 3)
    joint = chances(prediction) * ((ALL_SETS[:, 0] == 1) & (ALL_SETS[:, 3] == 0))[:, None]
    nan = math.nan
    at_once = prediction.given([1, nan, nan, 0, nan])
    in_turn = prediction.given([1, nan, nan, nan, nan]).given(torch.tensor([[nan, nan, nan, 0, nan]] * 4))
    for given in (at_once, in_turn):
        assert_close(given.probabilities, (joint / joint.sum(0)).T @ ALL_SETS)
        assert_close(chances(given), joint / joint.sum(0))
        assert (given.sample(50)[..., [0, 3]] == torch.tensor([1, 0])).all()


def test_other_marginals_still_give_a_distribution():
    target = random_prediction(seed=1).probabilities ** 3
    prediction = random_prediction().with_probabilities(target)
    assert_close(prediction.probabilities, target)
    assert_close(chances(prediction).T @ ALL_SETS, target)
    assert_close(prediction[[2, 0]].covariance().diagonal(dim1=1, dim2=2), (target * (1 - target))[[2, 0]])


def test_the_entropy_equals_the_sum_over_all_label_sets():
    prediction = random_prediction()
    label_sets = torch.cartesian_prod(*[torch.tensor([0.0, 1.0])] * 5)
    log_p = torch.stack([prediction.log_prob(y.expand(4, -1)) for y in label_sets])
    sampled = prediction.entropy(20_000, generator=torch.Generator().manual_seed(0))
    assert_close(sampled, -(log_p.exp() * log_p).sum(0), atol=0.01, rtol=0)


def test_the_distribution_agrees_with_the_prediction_and_works_in_pyro():
    prediction = random_prediction().with_probabilities(random_prediction(seed=1).probabilities)
    distribution, y = prediction.distribution(), prediction.sample((2, 3))
    assert (y.shape, distribution.batch_shape, distribution.event_shape) == ((2, 3, 4, 5), (4,), (5,))
    assert_close(distribution.log_prob(y), prediction.log_prob(y))
    assert_close(distribution.mean, prediction.probabilities)

    def model():
        with pyro.plate("rows", 4):
            pyro.sample("seen", distribution, obs=y[0, 0])
            return pyro.sample("drawn", distribution)

    trace = pyro.poutine.trace(model).get_trace()
    assert_close(trace.log_prob_sum(), prediction.log_prob(torch.stack([y[0, 0], trace.nodes["drawn"]["value"]])).sum())


def test_samples_keep_their_shapes_and_to_moves_everything():
    prediction = random_prediction().given([1, *[math.nan] * 4])
    assert [prediction.sample(n).shape for n in (3, (3,), ())] == [(3, 4, 5), (3, 4, 5), (4, 5)]
    assert prediction.log_prob(prediction.sample()).shape == (1, 4)
    assert_close(prediction.to(torch.float32).covariance(), prediction.covariance().float())


def grouped(form):
    """Over five labels, of which the first, third and fourth exclude each other. In "part", a sixth completes them."""
    if form == "part":
        return random_prediction(n_labels=6).with_groups([[0, 2, 3, 5]]).of_labels(range(5))
    prediction = random_prediction().with_groups([[0, 2, 3], [1, 4]] if form == "two" else [[0, 2, 3]])
    return (
        prediction.with_probabilities(random_prediction(seed=1).probabilities ** 3) if form == "moved" else prediction
    )


@pytest.mark.parametrize("form", ["one", "two", "moved", "part"])
def test_with_groups_all_figures_are_those_of_one_distribution_that_keeps_the_rule(form):
    prediction, generator = grouped(form), torch.Generator().manual_seed(0)
    p, joint = prediction.probabilities, chances(prediction)
    n_chosen = ALL_SETS[:, [0, 2, 3]].sum(1)
    is_possible = n_chosen <= 1 if form == "part" else n_chosen == 1
    close = partial(assert_close, atol=1e-5, rtol=0)
    close(joint[is_possible].sum(0), torch.ones_like(p[:, 0]))
    close(joint[~is_possible].sum(0), torch.zeros_like(p[:, 0]))
    close(joint.T @ ALL_SETS, p)

    covariance = torch.einsum("sm,sa,sb->mab", joint, ALL_SETS, ALL_SETS) - p[:, :, None] * p[:, None]
    close(prediction.covariance(), covariance)
    kept = {"part": [0, 1, 2, 3, 4], "two": [2, 3, 4]}.get(form, [1, 2, 3, 4])
    close(prediction.log_det_covariance(), covariance[:, kept][:, :, kept].logdet(), atol=0.01)
    close(prediction.entropy(20_000, generator=generator), torch.special.entr(joint).sum(0), atol=0.01)
    is_drawn = (prediction.sample(20_000, generator=generator) == ALL_SETS[:, None, None]).all(3)
    close(is_drawn.double().mean(1), joint, atol=0.015)
    assert not is_drawn[~is_possible].any()

    for label, value in ((0, 1), (2, 0), (1, 1)):
        known = torch.full((5,), math.nan).index_fill(0, torch.tensor(label), value)
        expected = joint * (is_possible & (ALL_SETS[:, label] == value))[:, None]
        close(prediction.given(known).probabilities, (expected / expected.sum(0)).T @ ALL_SETS, atol=1e-4)
        close(chances(prediction.given(known)), expected / expected.sum(0), atol=1e-4)


def test_a_group_keeps_its_shares_refuses_two_labels_and_works_in_pyro():
    prediction = Prediction.independent([[0.1, 0.3, 0.1, 0.9]]).with_groups([[0, 1, 2]])
    assert_close(prediction.probabilities, torch.tensor([[0.2, 0.6, 0.2, 0.9]]))
    assert_close(prediction.given([0, *[math.nan] * 3]).probabilities, torch.tensor([[0, 0.75, 0.25, 0.9]]))
    with pytest.raises(InputError, match="2 labels of the group"):
        prediction.given([1, 1, math.nan, math.nan])
    with pyro.poutine.trace() as tracer, pyro.plate("draws", 30, dim=-2):
        y = pyro.sample("y", prediction.distribution())
    assert y[..., :3].sum(2).tolist() == [[1]] * 30
    assert_close(tracer.trace.log_prob_sum(), prediction.log_prob(y).sum())
