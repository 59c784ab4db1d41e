import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.metrics import roc_auc_score
from torch.testing import assert_close

from b2m_torch import InputError, load
from b2m_torch.models.cs_bpca_gp.model import CSBPCAGP


@pytest.fixture(scope="module")
def default(documents):
    return CSBPCAGP().fit(documents[0][:60], documents[1][:60])


@pytest.mark.parametrize("search", ["simplex", "bayesian"])
def test_searches_without_gradients_come_near_them_at_more_evaluations(default, documents, search):
    report = CSBPCAGP(search=search).fit(documents[0][:60], documents[1][:60]).report
    assert report.log_likelihood == pytest.approx(default.report.log_likelihood, abs=0.02)
    assert report.evaluations > default.report.evaluations


def test_the_papers_settings_learn_and_are_saved(documents, tmp_path):
    x, y = documents
    model = CSBPCAGP.paper().fit(x[:60], y[:60])
    variances = model.target_variances(x)
    assert model.sensing.shape == (3, 6)
    assert model.gp.log_parameters[:, 4].exp().tolist() == pytest.approx([1e-5] * variances.shape[1])
    assert variances[:60].max() < 1e-4 < variances[60:].min()
    assert roc_auc_score(y[60:], model.predict_proba(x[60:])) > 0.6

    model.save(tmp_path / "model.pt")
    loaded = load(tmp_path / "model.pt")
    assert loaded.options() == model.options()
    assert torch.equal(loaded.predict_proba(x), model.predict_proba(x))
    assert torch.equal(loaded.target_variances(x), variances)


@pytest.mark.parametrize(
    "edge", [lambda x: x[np.arange(20) % 3], lambda x: 1e9 + 1e6 * x[:20], lambda x: 0 * x[:20], lambda x: x[:1]]
)
def test_the_papers_settings_survive_singular_gram_matrices(documents, edge):
    x = edge(documents[0])
    model = CSBPCAGP.paper().fit(x, documents[1][: len(x)])
    assert model.predict_proba(x + 1).isfinite().all()
    assert model.target_variances(x).log().isfinite().all()


def test_variances_do_not_depend_on_chunks(documents):
    x, y = documents
    model = CSBPCAGP(kernels="per_target", search_rows=20).fit(x[:40], y[:40])
    whole, model.chunk_size = model.target_variances(x), 7
    assert whole.shape == (240, model.pca.loadings.shape[1])
    assert not torch.allclose(whole[:, 0], whole[:, 1])
    assert_close(model.target_variances(x), whole)


def test_a_million_empty_columns_change_nothing(default, documents):
    x, y = documents
    wide = sparse.hstack([sparse.csr_matrix(x), sparse.csr_matrix((240, 10**6))], format="csr")
    assert_close(CSBPCAGP().fit(wide[:60], y[:60]).predict_proba(wide), default.predict_proba(x))


def test_it_fits_in_inference_mode(default, documents):
    x, y = documents
    with torch.inference_mode():
        assert_close(CSBPCAGP().fit(x[:60], y[:60]).predict_proba(x), default.predict_proba(x))


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("compression_rate", 0),
        ("compression_rate", 1.5),
        ("kernels", "rbf"),
        ("noise", 0),
        ("search", "newton"),
        ("search_rows", 0),
        ("reflection", -1),
        ("expansion", 0),
        ("contraction", 1),
        ("recovery_noise", 0),
        ("recovery_iterations", 0.5),
    ],
)
def test_a_bad_option_is_named(option, value):
    with pytest.raises(InputError, match=option):
        CSBPCAGP(**{option: value})
