import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.svm import LinearSVC

from b2m_torch import ActiveLearner, B2MClassifier, DataWarning, InputError

CLASSIFIERS = [
    LogisticRegression(),
    LinearSVC(),
    RidgeClassifier(alpha=10),
    MultinomialNB(),
    KNeighborsClassifier(),
    RandomForestClassifier(20),
    OneVsRestClassifier(LinearSVC()),
    MultiOutputClassifier(LogisticRegression()),
    ClassifierChain(LogisticRegression()),
    make_pipeline(Normalizer(), MultiOutputClassifier(LogisticRegression())),
    B2MClassifier(n_components=3),
]


def taught(pool, y, classifier):
    learner = ActiveLearner(pool, y.shape[1], model=classifier, strategy="entropy")
    learner.teach(range(len(y)), y)
    return learner


@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=lambda classifier: type(classifier).__name__)
@pytest.mark.parametrize("unknown", [False, True])
def test_any_classifier_learns_beside_a_one_class_label(classifier, unknown, documents):
    x, y = documents
    known = np.column_stack([np.zeros(99), y[:99, :3]])
    known[: 10 * unknown, 2] = np.nan
    learner = taught(x, known, classifier)
    p = learner.predict_proba(x[99:])
    assert roc_auc_score(y[99:, :3], p[:, 1:]) > 0.65
    assert (p[:, 0] == 0.005).all()
    assert len(learner.query(3)) == 3
    assert not hasattr(classifier, "classes_")


@pytest.mark.parametrize("convert", [np.asarray, torch.tensor, sparse.csr_matrix])
def test_probabilities_are_the_classifiers_own(convert, documents):
    x, y = documents
    expected = LogisticRegression().fit(x[:50], y[:50, 2]).predict_proba(x)[:, 1]
    p = taught(convert(x), y[:50], LogisticRegression()).predict_proba(convert(x))
    np.testing.assert_allclose(p[:, 2], expected, atol=1e-4)


def test_a_pipeline_sees_the_frames_column_names(documents):
    frame = pd.DataFrame(documents[0]).add_prefix("word")
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["word0"])), LogisticRegression())
    p = taught(frame, documents[1][:50], pipeline).predict_proba(frame)
    assert len(p[:, 0].unique()) == frame["word0"].nunique()


def test_the_learners_seed_fixes_a_random_classifier(documents):
    x, y = documents
    first, again = (taught(x, y[:30], RandomForestClassifier(3)).predict_proba(x) for _ in range(2))
    assert torch.equal(first, again)


def test_a_label_too_rare_for_the_classifier_gets_its_rate(documents):
    learner = taught(documents[0], np.eye(19)[:, :1], CalibratedClassifierCV())
    with pytest.warns(DataWarning, match="few examples"):
        assert (learner.predict_proba(documents[0]) == 0.075).all()


def test_a_regressor_is_refused(documents):
    with pytest.raises(InputError, match="Ridge is not a classifier"):
        ActiveLearner(documents[0], 6, model=Ridge())


@pytest.mark.parametrize("options", [{}, {"order": [3, 0, 2, 1]}, {"order": "random"}, {"cv": 2}], ids=str)
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
def test_a_chain_keeps_its_links_where_labels_are_unknown(options, convert, documents):
    """A row with no known label changes nothing, so the chain must be scikit-learn's on the others."""
    x, y = convert(documents[0][:61]), np.column_stack([documents[1][:61, :3], np.zeros(61)])
    y[60] = np.nan
    plain = options | {"order": [0, 2, 1]} if isinstance(options.get("order"), list) else options
    expected = make_pipeline(Normalizer(), ClassifierChain(LogisticRegression(), random_state=0, **plain))
    chain = make_pipeline(Normalizer(), ClassifierChain(LogisticRegression(), **options))
    p = taught(x, y, chain).predict_proba(x)
    np.testing.assert_allclose(p[:, :3], expected.fit(x[:60], y[:60, :3]).predict_proba(x), atol=1e-4)


def test_a_chain_learns_a_label_from_rows_where_an_earlier_one_is_unknown():
    x = np.linspace(-1, 1, 40)[:, None]
    y = np.column_stack([x > 0, x > 0]).astype(float)
    y[::2, 0] = np.nan
    y[1::2, 1] = np.nan
    p = taught(x, y, ClassifierChain(LogisticRegression())).predict_proba(x)
    with_guess = np.column_stack([x, LogisticRegression().fit(x[1::2], y[1::2, 0]).predict(x)])
    expected = LogisticRegression().fit(with_guess[::2], y[::2, 1]).predict_proba(with_guess)
    np.testing.assert_allclose(p[:, 1], expected[:, 1], atol=1e-4)
