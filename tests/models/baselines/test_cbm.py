import math

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from torch.testing import assert_close

from b2m_torch import InputError
from b2m_torch.data.labels import label_rates
from b2m_torch.models.baselines import cbm
from b2m_torch.models.baselines.cbm import ConditionalBernoulliMixture


def test_one_component_is_logistic_regression(documents, monkeypatch):
    monkeypatch.setattr(cbm, "INTERCEPT_VARIANCE", 1e9)  # scikit-learn leaves the intercept free
    x, y = documents[0], documents[1][:40].copy()
    y[::4, 0] = math.nan
    model = ConditionalBernoulliMixture(n_components=1, prior_variance=2.0, steps=50, features="raw").double()
    p = model.fit(x[:40], y).predict_proba(x)
    for label, known in enumerate(~np.isnan(y.T)):
        reference = LogisticRegression(C=2.0, tol=1e-10, max_iter=1000).fit(x[:40][known], y[known, label])
        assert_close(p[:, label].numpy(), reference.predict_proba(x)[:, 1], atol=1e-3, rtol=0)


def test_every_round_of_em_raises_the_log_posterior(documents):
    x, y = documents[0][:80], torch.tensor(documents[1][:80])
    y[::3, 1] = math.nan
    values = []
    for rounds in range(1, 7):
        model = ConditionalBernoulliMixture(n_components=4, prior_variance=5.0, rounds=rounds, steps=3).double()
        model.fit(x, y)
        weights = model.gate[1:].square().sum() + model.experts[1:].square().sum()
        intercepts = model.gate[0].square().sum() + (model.experts[0] - label_rates(y).logit()).square().sum()
        values.append(float(model(x).log_prob(y).sum() - weights / 10 - intercepts / (2 * cbm.INTERCEPT_VARIANCE)))
    assert (np.diff(values) > 0).all()


def test_the_mixture_learns_labels_that_move_together():
    generator = np.random.default_rng(0)
    x, y = generator.normal(size=(200, 2)), np.repeat(generator.integers(2, size=(200, 1)), 5, axis=1)
    log_prob = ConditionalBernoulliMixture(n_components=2).fit(x[:100], y[:100])(x[100:]).log_prob(y[100:])
    assert -1.5 < log_prob.mean() / math.log(2) < -0.95  # about one bit a row; independent labels would cost five


@pytest.mark.parametrize("option", ["n_components", "prior_variance", "rounds", "steps", "features"])
def test_bad_options_are_refused(option):
    with pytest.raises(InputError, match=option):
        ConditionalBernoulliMixture(**{option: 0})
