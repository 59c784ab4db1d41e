"""`partial_fit`, and `fit` on a loader that is too large."""

import numpy as np
import pytest
import torch
from problems import topics
from scipy import sparse
from torch.testing import assert_close
from torch.utils.data import DataLoader, IterableDataset

from b2m_torch import GPB2M, DataWarning, InputError, Views, load, synthetic_dataset
from b2m_torch.data import loaders
from b2m_torch.evaluation.metrics import evaluate

DATA = synthetic_dataset(4000)
X, Y, X_TEST, Y_TEST = DATA.x[:3000], DATA.y[:3000], DATA.x[3000:], DATA.y[3000:]


def streamed(model, x, y, size=100, **options):
    for start in range(0, len(y), size):
        model.partial_fit(x[start : start + size], y[start : start + size], **options)
    return model


def loss(model, x=X_TEST, y=Y_TEST):
    return evaluate(y, model.predict_proba(x).numpy())["log_loss"]


def test_the_state_stops_growing_once_the_sample_is_full():
    def size(model):
        return sum(own.numel() for name, own in model.state_dict().items() if name != "stream.steps.recent")

    model = streamed(GPB2M(n_inducing=50), X[:500], Y[:500], size=500)
    n_values = size(model)
    assert size(streamed(model, X[500:], Y[500:], size=500)) == n_values


def test_one_pass_comes_near_the_full_fit():
    model = streamed(GPB2M(n_inducing=300), X[:600], Y[:600])
    early = loss(model)
    full = GPB2M(n_inducing=300).fit(X, Y)
    assert loss(streamed(model, X[600:], Y[600:])) < min(1.05 * loss(full), 0.85 * early)
    assert (model.predict(X_TEST) == full.predict(X_TEST)).float().mean() > 0.98
    assert_close(model(X_TEST).probabilities, model.predict_proba(X_TEST), atol=1e-4, rtol=0)


def test_until_it_has_its_inducing_rows_a_stream_is_a_fit():
    x, y = topics(60)
    assert_close(streamed(GPB2M(), x, y, 20).predict_proba(x), GPB2M().fit(x, y).predict_proba(x))


MODELS = {
    "default": lambda: GPB2M(n_inducing=70),
    "augmented": lambda: GPB2M(n_inducing=70, inference="augmented"),
    "paper": lambda: GPB2M.paper(n_inducing=70, n_components=8, features="counts", rho=0),
}


@pytest.mark.parametrize(("name", "kind"), [*((name, "sparse") for name in MODELS), ("default", "views")])
@pytest.mark.parametrize("is_fitted_first", [False, True])
def test_a_saved_stream_goes_on_as_if_unbroken(name, kind, is_fitted_first, tmp_path):
    x, y = topics(500)
    hints, y_seen = y + np.random.default_rng(0).normal(size=y.shape), y.copy()
    x = sparse.csr_matrix(x) if kind == "sparse" else Views(words=x, more=x[:, :3], hints=hints)
    y_seen[::3, 1] = y_seen[::7] = np.nan
    unbroken, resumed = (
        getattr(MODELS[name](), "fit" if is_fitted_first else "partial_fit")(x[:30], y_seen[:30]) for _ in "ab"
    )
    before = loss(unbroken, x[300:], y[300:])
    for start, end in ((30, 40), (40, 60), (60, 130), (130, 300)):
        resumed.save(tmp_path / "model.pt")
        resumed = load(tmp_path / "model.pt").partial_fit(x[start:end], y_seen[start:end])
        unbroken.partial_fit(x[start:end], y_seen[start:end])
    assert_close(resumed.predict_proba(x), unbroken.predict_proba(x), atol=0, rtol=0)
    assert_close(resumed.thresholds(), unbroken.thresholds(), atol=0, rtol=0)
    assert_close(resumed(x[:9]).weight_variance, unbroken(x[:9]).weight_variance)
    assert loss(resumed, x[300:], y[300:]) < 0.97 * before
    assert_close(resumed.fit(x[:40], y[:40]).predict_proba(x), MODELS[name]().fit(x[:40], y[:40]).predict_proba(x))


def test_a_label_that_comes_late_is_given_and_groups_stay_whole():
    y = np.column_stack([Y[:, 0], 1 - Y[:, 0], Y[:, 8]])
    y[:200, 2] = np.nan
    model = streamed(GPB2M(n_inducing=100).partial_fit(X[:1], y[:1], groups=[[0, 1]]), X[1:1200], y[1:1200])
    assert (model.predict(X_TEST).numpy()[:, [0, 2]] == Y_TEST[:, [0, 8]]).mean(0).min() > 0.96
    assert_close(model.predict_proba(X_TEST)[:, :2].sum(1), torch.ones(1000))


def test_with_the_size_of_the_set_epochs_do_not_count_rows_twice():
    model = GPB2M(n_inducing=100)
    for _ in range(3):
        streamed(model, X[:400], Y[:400], n_rows=400)
    counts = model.mixture.a + model.mixture.b - model.mixture.prior_a - model.mixture.prior_b
    assert counts[:, 0].sum() == pytest.approx(400 * model.mixture.n_mixtures, rel=1e-3)


def test_a_bad_batch_is_refused_whole_and_a_sorted_stream_is_named():
    model = streamed(GPB2M(n_inducing=100), X[:300], Y[:300])
    before = model.predict_proba(X_TEST)
    for x, y in ((X[:9, :1], Y[:9]), (X[:9], Y[:9, :3]), (X[:9] * np.nan, Y[:9])):
        with pytest.raises(InputError):
            model.partial_fit(x, y)
    assert_close(model.predict_proba(X_TEST), before)
    with pytest.warns(DataWarning, match="must be shuffled"):
        model.partial_fit(X[Y[:, 5] == 1], Y[Y[:, 5] == 1])


def test_a_loader_past_the_limit_is_read_once_and_not_held(monkeypatch):
    class Stream(IterableDataset):
        def __iter__(self):
            yield from rows

    monkeypatch.setattr(loaders, "MOST_HELD_ROWS", 600)
    rows = zip(X, Y, strict=True)
    model = GPB2M(n_inducing=300).fit(DataLoader(Stream(), batch_size=64))
    assert (len(model.labels), int(model.stream.steps.n_rows)) == (300, 3000)
    assert loss(model) < 1.05 * loss(GPB2M(n_inducing=300).fit(X, Y))


def test_a_sorted_set_past_the_limit_is_learned_as_well_as_a_shuffled_one(monkeypatch):
    monkeypatch.setattr(loaders, "MOST_HELD_ROWS", 600)
    order = np.lexsort(np.asarray(Y).T)
    rows = list(zip(X[order], Y[order], strict=True))
    model = GPB2M(n_inducing=300).fit(DataLoader(rows, batch_size=64))
    assert int(model.stream.steps.n_rows) == len(X)
    assert loss(model) < 1.05 * loss(GPB2M(n_inducing=300).fit(X, Y))


def test_a_stream_whose_first_rows_have_no_known_label_recovers():
    data = synthetic_dataset(900)
    x, y = torch.tensor(data.x).float(), torch.tensor(data.y)
    losses = []
    for first_labels in (y[:50], y[:50] * torch.nan):
        model = GPB2M(n_inducing=40, n_mixtures=1).partial_fit(x[:50], first_labels)
        for rows in torch.arange(50, 650).split(100):
            model.partial_fit(x[rows], y[rows])
        losses.append(torch.nn.functional.binary_cross_entropy(model.predict_proba(x[650:]), y[650:]))
    assert losses[1] < 1.2 * losses[0]
