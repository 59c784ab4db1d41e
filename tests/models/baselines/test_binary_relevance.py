import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from b2m_torch import make_model


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_the_svms_equal_scikit_learns_on_the_known_rows(kernel, documents):
    x, y = documents[0], documents[1][:80].copy()
    y[:20, 1] = np.nan
    model = make_model("br_svm", kernel=kernel, length_scale=3, C=1, features="raw").double().fit(x[:80], y)
    for label, rows in ((0, slice(80)), (1, slice(20, 80))):
        expected = SVC(kernel=kernel, gamma=1 / 18).fit(x[rows], y[rows, label]).decision_function(x)
        np.testing.assert_allclose(model.decision_function(x)[:, label], expected, atol=5e-3)


def test_the_regressions_are_near_scikit_learns_with_a_free_intercept(documents):
    x, y = documents
    p = make_model("br_logistic", C=2, features="raw").fit(x[:120], y[:120]).predict_proba(x)
    for label in range(6):
        expected = LogisticRegression(C=2).fit(x[:120], y[:120, label]).predict_proba(x)[:, 1]
        assert np.abs(p[:, label].numpy() - expected).mean() < 0.01
