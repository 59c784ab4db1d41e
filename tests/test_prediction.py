import itertools
import math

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
