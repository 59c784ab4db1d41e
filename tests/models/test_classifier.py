import numpy as np
import pytest
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from b2m_torch import GPB2M, B2MClassifier


@parametrize_with_checks([B2MClassifier(n_components=3, n_mixtures=1)])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_it_is_the_model(documents):
    x, y = documents
    classifier = clone(B2MClassifier(n_components=4, threshold=0.3, random_state=5)).fit(x[:50], y[:50], unlabeled=x)
    p = GPB2M(n_components=4, seed=5).double().fit(x[:50], y[:50], unlabeled=x).predict_proba(x).numpy()
    np.testing.assert_allclose(classifier.predict_proba(x), p)
    assert (classifier.predict(x) == (p > 0.3)).all()


@pytest.mark.parametrize("n_labels", [2, 6])
@pytest.mark.parametrize("scoring", ["roc_auc", "f1_micro"])
def test_a_grid_search_over_a_text_pipeline_finds_the_better_option(documents, n_labels, scoring):
    texts = [" ".join(f"word{column} " * int(count) for column, count in enumerate(row)) for row in documents[0]]
    pipeline = make_pipeline(CountVectorizer(), B2MClassifier(label_wise=False, n_mixtures=1))
    search = GridSearchCV(
        pipeline, {"b2mclassifier__n_components": [1, 12]}, scoring=scoring, cv=2, error_score="raise"
    )
    assert search.fit(texts, documents[1][:, :n_labels]).best_params_ == {"b2mclassifier__n_components": 12}


def test_cross_validated_probabilities_have_a_column_for_each_label(documents):
    x, y = documents
    assert cross_val_predict(B2MClassifier(), x[:60], y[:60], cv=2, method="predict_proba").shape == (60, 6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_classes_are_fitted_as_one_group(documents, n_classes):
    x, y = documents
    classes = np.asarray(y).argmax(1) % n_classes
    classifier = B2MClassifier(n_components=4).fit(x[:50], classes[:50])
    group = list(range(n_classes))
    model = GPB2M(n_components=4).double().fit(x[:50], np.eye(n_classes)[classes[:50]], groups=[group])
    np.testing.assert_allclose(classifier.predict_proba(x), model.predict_proba(x).numpy())
    assert classifier.model_.groups == [group]


def test_a_single_class_is_always_predicted(documents):
    x, _ = documents
    classifier = B2MClassifier().fit(x[:10], ["only"] * 10)
    assert set(classifier.predict(x)) == {"only"}
    assert (classifier.predict_proba(x) == 1).all()
