import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler, normalize

from b2m_torch import GPB2M
from b2m_torch.data.rows import Rows
from b2m_torch.features import covariance as kernels
from b2m_torch.features.scaling import Features

MEASUREMENTS = np.random.default_rng(0).normal(size=(240, 20)) * np.logspace(-3, 5, 20) + 7


def prepared(x, kind="auto"):
    features, rows = Features(kind).double(), Rows.checked(x)
    features.fit(rows, idf_power=1)
    return features.kind, features(rows)[0]


def as_table(x):
    squashed = np.arcsinh(StandardScaler().fit_transform(x) / 1.5)
    return normalize(squashed - squashed.mean(0))


def points(rows):
    return kernels.Points(rows, torch.empty(len(rows), 0, dtype=rows.dtype))


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix])
def test_each_kind_is_told_from_the_values_and_matches_scikit_learn(documents, store):
    counts, few = documents[0], MEASUREMENTS[:, :4]
    mixed = np.column_stack([counts > 0, MEASUREMENTS[:, -1]])
    for x, expected_kind, expected in [
        (counts, "counts", TfidfTransformer().fit_transform(np.arcsinh(counts)).toarray()),
        (MEASUREMENTS, "table", as_table(MEASUREMENTS)),
        (mixed, "table", as_table(mixed)),
        (few, "coordinates", StandardScaler().fit_transform(few) / 2),
    ]:
        kind, values = prepared(store(x))
        assert (kind, values.is_sparse) == (expected_kind, expected_kind == "counts")
        np.testing.assert_allclose(values.to_dense(), expected, atol=1e-9)


@pytest.mark.parametrize("kind", ["counts", "table", "coordinates"])
def test_a_constant_column_gets_no_weight(documents, kind):
    _, with_column = prepared(np.column_stack([documents[0], np.full(240, 0.1)]), kind)
    torch.testing.assert_close(with_column.to_dense()[:, :-1], prepared(documents[0], kind)[1].to_dense())
    assert not with_column.to_dense()[:, -1].any()


def test_labelled_rows_count_once_whether_or_not_the_pool_has_them():
    for pool in (MEASUREMENTS, MEASUREMENTS[10:]):
        model = GPB2M().double().fit(MEASUREMENTS[:10], np.eye(10), unlabeled=pool)
        np.testing.assert_allclose(model.kernel.embeddings[0].principal_axes.features.shift, MEASUREMENTS.mean(0))


def test_the_kernel_on_sparse_rows_matches_scikit_learn(documents):
    x = prepared(documents[0] * (np.arange(240) % 9 > 0)[:, None])[1]
    some = x.to_dense()[:5].to_sparse()
    expected = rbf_kernel(x.to_dense(), some.to_dense(), gamma=1 / 8)
    np.testing.assert_allclose(
        kernels.covariance(kernels.rbf(2.0), points(x), points(some)).detach(), expected, atol=1e-6
    )


def test_a_copy_of_a_long_float32_row_has_covariance_one():
    x = 100 * torch.randn(40, 30, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(
        kernels.covariance(kernels.rbf(1.0), points(x[:30]), points(x)).diagonal(), torch.ones(30)
    )


@pytest.mark.parametrize("n_columns", [4, 20])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix])
def test_one_wild_row_changes_next_to_nothing(n_columns, store):
    x = np.column_stack([MEASUREMENTS[:, : n_columns - 1], np.arange(240) % 30 == 0])
    y, wild = x[:, :2] > 7, np.vstack([x, np.full(n_columns, 1e12)])
    clean, spoilt = (GPB2M().fit(store(x[:60]), y[:60], unlabeled=store(pool)).predict_proba(x) for pool in (x, wild))
    assert (clean - spoilt).abs().mean() < 0.01
