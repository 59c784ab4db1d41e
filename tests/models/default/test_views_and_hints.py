import math

import numpy as np
import pandas as pd
import pytest
import torch
from problems import topics
from safetensors.torch import load_file, save_file
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_score
from torch.testing import assert_close

from b2m_torch import GPB2M, ActiveLearner, B2MClassifier, DataWarning, InputError, Prediction, Views, load, make_model
from b2m_torch.models.default.shared_logistic import fit_shared_logistic
from b2m_torch.models.descent import descend
from b2m_torch.registry.names import MODELS

X, Y = topics(500)
RANDOM = np.random.default_rng(1)
GOOD_HINTS, USELESS_HINTS = Y + RANDOM.normal(0, 0.5, Y.shape), RANDOM.normal(size=Y.shape)


def quality(x, n=30, y=Y):
    model = GPB2M().fit(x[:n], y[:n], unlabeled=x[:300])
    return average_precision_score(y[300:], model.predict_proba(x[300:]))


def test_two_views_beat_either_alone():
    other_x, other_y = topics(500, seed=1)
    y, dense = np.hstack([Y, other_y]), other_x @ RANDOM.normal(size=(60, 130))
    assert quality(Views(words=sparse.csr_matrix(X), meaning=dense), 100, y) > 0.08 + max(
        quality(x, 100, y) for x in (X, dense)
    )


def test_metadata_counts_where_it_tells_and_not_where_it_is_noise():
    numbers = RANDOM.normal(size=(500, 3))
    assert quality(Views(words=X, metadata=numbers), 100) > quality(X, 100) - 0.015
    assert quality(Views(words=X, metadata=numbers), 100, numbers[:, :2] > 0.5) > 0.9


def test_a_hints_weight_is_learned_whatever_its_scale():
    without, good = quality(X), quality(Views(words=X, hints=GOOD_HINTS))
    assert good > without + 0.15
    assert quality(Views(words=X, hints=1000 * GOOD_HINTS + 7)) == pytest.approx(good, abs=1e-3)
    assert quality(Views(words=X, hints=USELESS_HINTS)) > without - 0.02
    assert quality(Views(words=X, hints=np.dstack([USELESS_HINTS, -GOOD_HINTS]))) > without + 0.1


def test_hints_serve_before_any_label():
    x = Views(words=X, hints=GOOD_HINTS)
    learner = ActiveLearner(x[:300], 6)
    assert average_precision_score(Y[300:], learner.predict_proba(x[300:])) > 0.7
    assert (learner.predict(x[300:]).numpy() == Y[300:]).mean() > 0.8
    assert learner.query(10).tolist() != ActiveLearner(Views(words=X[:300]), 6).query(10).tolist()


def test_one_view_is_the_plain_matrix():
    assert quality(Views(anything=X)) == pytest.approx(quality(X), abs=1e-4)


@pytest.mark.parametrize("model", [*MODELS, LogisticRegression()], ids=str)
def test_every_model_takes_views(model):
    x = Views(words=sparse.csr_matrix(X[:40]), sizes=X[:40, :2], hints=GOOD_HINTS[:40])
    learner = ActiveLearner(x, 6, model=model)
    learner.teach(range(15), Y[:15])
    assert learner.predict_proba(x[learner.query(3)]).shape == (3, 6)


def test_scikit_learn_can_split_views():
    assert (
        cross_val_score(
            B2MClassifier(), Views(words=X[:60], hints=GOOD_HINTS[:60]), Y[:60], cv=2, scoring="f1_micro"
        ).min()
        > 0.6
    )


def test_a_model_of_views_is_saved_and_matches_blocks_by_name(tmp_path):
    frame = pd.DataFrame(X[:, :2], columns=["a", "b"])
    x = Views(words=X, sizes=frame, hints=GOOD_HINTS)
    model, copied = GPB2M().fit(x[:20], Y[:20], unlabeled=x[20:]), GPB2M()
    model.save(tmp_path / "model.pt")
    save_file(model.state_dict(), tmp_path / "state")
    copied.load_state_dict(load_file(tmp_path / "state"))
    shuffled = Views(hints=GOOD_HINTS, sizes=frame[["b", "a"]], words=X)
    for other in (load(tmp_path / "model.pt"), copied):
        assert torch.equal(other.predict_proba(shuffled), model.predict_proba(x))
    for wrong, message in [
        (np.hstack([X, frame]), r"as Views\(sizes, words\)"),
        (Views(words=X, sizes=frame), "have no hints"),
    ]:
        with pytest.raises(InputError, match=message):
            model.predict_proba(wrong)


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ({}, "at least one"),
        ({"a": X, "b": X[:9]}, "same number of rows"),
        ({"a": X * np.nan}, "block 'a'.*NaN"),
        ({"a": X, "hints": Y[:, 0]}, "Hints must have the shape"),
        ({"a": X, "hints": Y[:, :5]}, "6 labels, but the hints are for 5"),
    ],
)
def test_bad_views_are_named(blocks, message):
    with pytest.raises(InputError, match=message):
        GPB2M().fit(Views(**blocks), Y)


def test_a_label_without_evidence_goes_to_nobody_and_says_so():
    y = np.column_stack([Y[:66], np.zeros(66), [np.nan] * 60 + [1] * 6])
    for name in ("b2m", "br_logistic", "frequency"):
        model = make_model(name).fit(X[:66], y, unlabeled=X)
        with pytest.warns(DataWarning, match="example of '[67]'"):
            assert not model.predict(X)[:, 6:].any()
    assert GPB2M().fit(X[:66], y, unlabeled=X).predict_proba(X)[:, 6:].mean(0).max() < 0.1


def test_the_blend_does_not_invert_or_trust_a_model_of_noise():
    y = RANDOM.random((500, 30)) < 0.04
    p = GPB2M().fit(X[:50], y[:50], unlabeled=X).predict_proba(X[50:])
    assert -Prediction.independent(p).log_prob(y[50:]).mean() < 1.06 * 30 * 0.168  # the entropy of such a label


def test_the_shared_logistic_fit_is_the_mode_of_its_posterior():
    generator = torch.Generator().manual_seed(0)
    x, offset = torch.randn(40, 3, 2, generator=generator).double(), torch.tensor([-1.0, 0, 1]).double()
    y = torch.bernoulli((x[..., 0] + offset).sigmoid(), generator=generator)
    y[:5, 0], prior = math.nan, torch.tensor([[0.5, 0.4, 0.3], [0.0, 1.0, 0.1]]).double()
    shared, own = torch.zeros(2).double().requires_grad_(), torch.zeros(3, 2).double().requires_grad_()

    def loss():
        f = offset + (x * (shared + own)).sum(2)
        fit = ((torch.nn.functional.softplus(f) - y.nan_to_num() * f) * ~y.isnan()).sum()
        return fit + ((shared - prior[:, 0]) / prior[:, 1]).square().sum() / 2 + (own / prior[:, 2]).square().sum() / 2

    descend(loss, [shared, own], 100)
    assert_close(fit_shared_logistic(x, y, offset, prior), (shared + own).detach(), atol=1e-4, rtol=0)
