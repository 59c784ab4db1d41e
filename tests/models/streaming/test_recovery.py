"""A stream with a poor start is renewed from a sample of its rows."""

import numpy as np
import pytest
import torch
from scipy import stats
from sklearn.metrics import f1_score
from torch.testing import assert_close

from b2m_torch import GPB2M, DataWarning, Views, load
from b2m_torch.data.rows import Rows
from b2m_torch.models.streaming.held import HeldRows
from b2m_torch.models.streaming.order import BEYOND_CHANCE, rates_differ

GENERATOR = np.random.default_rng(0)
ALL_X = GENERATOR.normal(size=(1500, 6))
ALL_Y = (ALL_X @ GENERATOR.normal(size=(6, 4)) + 0.3 * GENERATOR.normal(size=(1500, 4)) > 1).astype(float)
X, X_TEST = np.split(ALL_X * np.logspace(-2, 2, 6), [1000])
Y, Y_TEST = np.split(ALL_Y, [1000])
BY_LABEL = np.lexsort(Y.T)


def small(n_inducing=80):
    return GPB2M(n_inducing=n_inducing, n_components=4, n_mixtures=1)


def streamed(model, x, y, size=100, **options):
    for start in range(0, len(y), size):
        model.partial_fit(x[start : start + size], y[start : start + size], **options)
    return model


def f1(model):
    return f1_score(Y_TEST, model.predict(X_TEST), average="micro")


@pytest.fixture(scope="module")
def full_f1():
    return f1(small().fit(X, Y))


@pytest.mark.parametrize("has_pool", [False, True])
def test_a_fit_to_three_rows_is_outgrown(has_pool, full_f1):
    model = small().fit(X[:3], Y[:3], unlabeled=X if has_pool else None)
    assert f1(streamed(model, X[3:], Y[3:])) > full_f1 - 0.03


@pytest.mark.parametrize(("value", "n_constant", "n_fitted"), [(7.1, 100, 0), (7.1, 100, 100), (0.001, 500, 0)])
def test_features_that_were_constant_come_into_use(value, n_constant, n_fitted):
    x = X.copy()
    x[:n_constant, :3] = value
    model = small().fit(x[:n_fitted], Y[:n_fitted]) if n_fitted else small()
    assert f1(streamed(model, x[n_fitted:], Y[n_fitted:])) > f1(small().fit(x, Y)) - 0.03 > 0.8


def test_a_sorted_stream_in_batches_of_ten_is_noted_and_learned(full_f1):
    with pytest.warns(DataWarning, match="must be shuffled") as notes:
        model = streamed(small(), X[BY_LABEL], Y[BY_LABEL], size=10)
    assert len(notes) == 1
    assert f1(model) > full_f1 - 0.05
    assert len(model.stream.held) == 800


@pytest.mark.filterwarnings("error::b2m_torch.DataWarning")
def test_a_shuffled_stream_forgets_nothing():
    model = streamed(small(), X, Y, size=25)
    assert int(model.stream.steps.n_rows) == len(X)
    assert not model.stream.is_renewed


def test_words_that_the_first_rows_lack_by_chance_cause_no_renewal():
    words = np.random.default_rng(2).random((300, 3000)) < 0.03
    assert not streamed(GPB2M(n_inducing=50, n_components=2, features="counts"), words, Y[:300]).stream.is_renewed


@pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
def test_a_fit_is_not_forgotten_for_a_stream_that_lacks_its_labels():
    lacking = Y[:, 0] == 0
    model = streamed(small().fit(X[:50], Y[:50]), X[lacking], Y[lacking])
    assert not model.stream.is_renewed
    assert (model.labels[:, 0] == 1).sum() == Y[:50, 0].sum()


@pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
def test_a_stream_that_is_saved_between_renewals_goes_on_as_if_unbroken(tmp_path):
    y = np.column_stack([Y, 1 - Y[:, 3]])[BY_LABEL][580:]
    x = Views(sizes=X[BY_LABEL][580:], hints=y + np.random.default_rng(1).normal(size=y.shape))
    y[::5, 1] = np.nan
    unbroken = small(n_inducing=30)
    resumed = small(n_inducing=30)
    for start in range(0, len(y), 140):
        for model in (unbroken, resumed):
            streamed(model, x[start : start + 140], y[start : start + 140], size=110, groups=[[3, 4]])
        resumed.save(tmp_path / "model.pt")
        resumed = load(tmp_path / "model.pt")
    assert resumed.stream.is_renewed
    assert_close(resumed.state_dict(), unbroken.state_dict(), atol=0, rtol=0, equal_nan=True)


def test_the_sample_is_uniform_whatever_the_batches_and_keeps_rows_with_their_labels():
    def sampled(size):
        numbers = np.arange(5000.0)[:, None]
        held = HeldRows()
        for start in range(0, len(numbers), size):
            part = numbers[start : start + size]
            held.offer(Rows(part), torch.tensor(part).float(), {"": (1, None)}, start, capacity=300)
        assert_close(held.rows({"": (1, None)}).dense(), held.labels.double().numpy())
        return held.labels[:, 0].numpy()

    assert_close(sampled(70), sampled(5000))
    assert stats.kstest(sampled(70) / 5000, "uniform").pvalue > 0.01


@pytest.mark.parametrize("n_present", [50, 60, 70, 80])
def test_rates_differ_by_scipys_g_test(n_present):
    table = np.array([[800, 200], [100 - n_present, n_present]])
    g = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    assert rates_differ(*torch.tensor(table)[..., None]) == (g > BEYOND_CHANCE)
