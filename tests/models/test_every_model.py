"""What every named model promises."""

import math

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file, save_file
from scipy import sparse
from sklearn.metrics import roc_auc_score
from torch.testing import assert_close
from torch.utils.data import DataLoader, TensorDataset

from b2m_torch import ActiveLearner, InputError, load
from b2m_torch.registry.names import MODELS, make_model


@pytest.fixture(scope="module", params=MODELS)
def name(request):
    return request.param


def new(name, seed=0):
    return make_model(name, seed=seed)


@pytest.fixture(scope="module")
def fitted(name, documents):
    x, y = documents
    return new(name).fit(x[:60], y[:60], unlabeled=x[:200])


def test_predictions_have_their_shapes_and_agree(fitted, documents):
    x, y = documents
    prediction, p = fitted(x[:7]), fitted.predict_proba(x[:7])
    assert p.shape == fitted.predict(x[:7]).shape == (7, 6)
    assert_close(prediction.probabilities, p, atol=1e-5, rtol=0)
    assert_close(prediction.weights.sum(1), p.new_ones(7))
    assert (prediction.weight_variance >= 0).all()
    assert (prediction.log_prob(y[:7]) < 0).all()
    assert set(fitted.predict(x).unique().tolist()) <= {0, 1}
    assert fitted.predict_proba(x[:0]).shape == (0, 6)


def test_it_learns_from_the_features(name, fitted, documents):
    x, y = documents
    auc = roc_auc_score(y[200:], fitted.predict_proba(x[200:]))
    assert auc == 0.5 if name == "frequency" else auc > 0.65


def test_one_seed_gives_one_result_and_leaves_global_randomness_alone(name, fitted, documents):
    x, y = documents
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    again = new(name)
    with torch.inference_mode():
        again.fit(x[:60], y[:60], unlabeled=x[:200])
    assert torch.equal(again.predict_proba(x), fitted.predict_proba(x))
    assert torch.equal(before[0], torch.get_rng_state())
    assert (before[1] == np.random.get_state()[1]).all()


def test_the_order_of_the_pool_and_of_predicted_rows_changes_nothing(name, fitted, documents):
    x, y = documents
    reordered = new(name).fit(x[:60], y[:60], unlabeled=x[:200][::-1])
    assert_close(reordered.predict_proba(x[::-1]).flip(0), fitted.predict_proba(x), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    "convert",
    [
        torch.tensor,
        sparse.coo_array,
        pd.DataFrame,
        lambda x: torch.tensor(x, dtype=torch.float32).to_sparse(),
        lambda x: DataLoader(TensorDataset(torch.tensor(x)), batch_size=32),
    ],
    ids=["tensor", "scipy", "frame", "sparse tensor", "loader"],
)
def test_storage_does_not_matter(name, fitted, documents, convert):
    x, y = documents
    model = new(name).fit(convert(x[:60]), y[:60], unlabeled=convert(x[:200]))
    assert_close(model.predict_proba(convert(x)), fitted.predict_proba(x), atol=1e-5, rtol=0)


def test_a_saved_model_predicts_the_same(name, fitted, documents, tmp_path):
    x, _ = documents
    fitted.save(tmp_path / "model.pt")
    copied = new(name)
    copied.load_state_dict(fitted.state_dict())
    for other in (load(tmp_path / "model.pt"), copied):
        assert torch.equal(other.predict_proba(x), fitted.predict_proba(x))
        assert torch.equal(other.thresholds(), fitted.thresholds())
        assert torch.equal(other(x).weight_variance, fitted(x).weight_variance)


def test_to_changes_the_dtype_before_and_after_a_fit(name, documents):
    x, y = documents
    model = new(name).to("cpu", torch.float64).fit(x[:30], y[:30])
    wide = model.predict_proba(x)
    narrow = model.to(torch.float32).predict_proba(x)
    assert (wide.dtype, narrow.dtype) == (torch.float64, torch.float32)
    assert_close(narrow.double(), wide, atol=2e-3, rtol=0)


EDGES = {
    "one row": lambda x, y: (x[:1], y[:1]),
    "two rows": lambda x, y: (x[:2], y[:2]),
    "one label": lambda x, y: (x, y[:, :1]),
    "one column": lambda x, y: (x[:, :1], y),
    "constant columns": lambda x, y: (np.full_like(x, 0.1), y),
    "zero rows": lambda x, y: (x * (np.arange(len(x)) % 2)[:, None], y),
    "duplicate rows": lambda x, y: (x[np.arange(len(x)) % 3], y),
    "huge features": lambda x, y: (1e9 + 1e6 * x, y),
    "one-class labels": lambda x, y: (x, np.column_stack([y[:, 2:], 0 * y[:, 0], 1 + 0 * y[:, 0]])),
    "no positive at all": lambda x, y: (x, 0 * y),
    "a label never known": lambda x, y: (x, y * [math.nan, 1, 1, 1, 1, 1]),
    "nothing known": lambda x, y: (x, y * math.nan),
}


@pytest.mark.parametrize("edge", EDGES)
def test_edge_cases_give_finite_results(name, documents, edge):
    x, y = EDGES[edge](documents[0][:20], documents[1][:20])
    model = new(name).fit(x, y)
    prediction = model(np.vstack([x, x + 1]))
    for values in (prediction.probabilities, prediction.weight_variance, prediction.log_det_covariance()):
        assert values.isfinite().all()
    assert model.predict(x).shape == y.shape


def test_a_learner_starts_with_no_labels(name, documents):
    x, y = documents
    learner = ActiveLearner(x[:40], 6, model=name)
    for _ in range(2):
        rows = learner.query(2)
        learner.teach(rows, y[rows])
    assert len(learner.labelled) == 4
    assert learner.predict_proba(x).isfinite().all()


def test_unknown_is_not_absent(name, documents):
    x, y = documents[0][:60], documents[1][:60].copy()
    y[:, 0] = np.where(np.arange(60) < 45, math.nan, np.arange(60) % 5 > 0)
    assert new(name).fit(x, y).predict_proba(x)[:, 0].mean() > 0.45  # as absent, the rate would be 0.2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, y: (x, y[:-1]), r"shape \(20, labels\)"),
        (lambda x, y: (x, y[:, 0]), r"not \(20,\)"),
        (lambda x, y: (x[:, 0], y), r"shape \(rows, features\)"),
        (lambda x, y: (x * math.nan, y), "row 0, column 0 is NaN"),
        (lambda x, y: (x, 2 * y - 1), "0, 1 or NaN"),
        (lambda x, y: (x[:0], y[:0]), "at least one row"),
        (lambda x, y: (x, None), "needs labels"),
    ],
)
def test_bad_input_gets_one_line_and_keeps_the_fit(fitted, documents, change, message):
    x, y = documents[0][:20], documents[1][:20]
    before = fitted.predict_proba(x)
    with pytest.raises(InputError, match=message) as error:
        fitted.fit(*change(x, y))
    assert "\n" not in str(error.value)
    assert torch.equal(fitted.predict_proba(x), before)


def test_predicting_needs_a_fit_and_the_same_columns(name, fitted, documents):
    with pytest.raises(InputError, match="not fitted"):
        new(name).predict_proba(documents[0])
    with pytest.raises(InputError, match="60 features, but these have 59"):
        fitted(documents[0][:, 1:])


def test_the_state_goes_through_safetensors(name, fitted, documents, tmp_path):
    save_file(fitted.state_dict(), tmp_path / "model.safetensors")
    copied = new(name)
    copied.load_state_dict(load_file(tmp_path / "model.safetensors"))
    assert torch.equal(copied.predict_proba(documents[0]), fitted.predict_proba(documents[0]))


def test_autocast_changes_nothing(name, fitted, documents):
    x, y = documents
    with torch.autocast("cpu"):
        model = new(name).fit(x[:60], y[:60], unlabeled=x[:200])
        results = model.predict(x), model(x).probabilities, model(x).log_prob(y)
    assert_close(results, (fitted.predict(x), fitted(x).probabilities, fitted(x).log_prob(y)), atol=0, rtol=0)


def test_the_offered_components_recombine_to_the_probabilities(fitted, documents):
    for prediction in (fitted(documents[0][:7]), fitted(documents[0][:7]).given([1, *[math.nan] * 5])):
        t = torch.cat([prediction.components.expand(7, -1, -1), prediction.row_components], dim=1)
        assert_close(torch.einsum("mk,mkl->ml", prediction.weights, t), prediction.probabilities)


def test_input_that_expects_a_gradient_gets_one_warning(name, documents):
    x, y = torch.tensor(documents[0][:20], requires_grad=True), documents[1][:20]
    with pytest.warns(UserWarning, match="B2MHead") as caught:
        assert not new(name).fit(x, y)(x).probabilities.requires_grad
    assert len([warning for warning in caught if "B2MHead" in str(warning.message)]) == 1


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:.*deprecated")
def test_tracing_is_refused(fitted, documents):
    with pytest.raises(InputError, match="cannot be traced"):
        torch.jit.trace(lambda x: fitted.predict_proba(x), torch.tensor(documents[0][:3]))
