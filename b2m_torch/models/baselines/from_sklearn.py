"""A user's scikit-learn classifier as a model."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from b2m_torch.data.labels import as_labels
from b2m_torch.data.loaders import as_rows
from b2m_torch.errors import DataWarning, InputError
from b2m_torch.prediction import Prediction

FEW_EXAMPLES = 10  # of one class; a classifier that cross-validates inside can fail below that


class ScikitLearnModel:
    """Fits clones of the classifier to the features as the user gave them. A label with one class only gets its rate.

    A classifier that takes a table of labels is fitted once if no label is unknown. Any other is fitted label by label.
    """

    name = "a scikit-learn classifier"

    def __init__(self, classifier: BaseEstimator, seed: int) -> None:
        if not is_classifier(classifier):
            raise InputError(f"{type(classifier).__name__} is not a classifier, so it cannot be a model.")
        unseeded = [key for key, value in classifier.get_params().items() if "random_state" in key and value is None]
        self.classifier = clone(classifier).set_params(**dict.fromkeys(unseeded, seed))
        tags = get_tags(_last_step(classifier))
        self.needs_table = not tags.target_tags.single_output
        self.takes_table = self.needs_table or tags.classifier_tags.multi_label
        self._given = classifier
        try:
            check_is_fitted(classifier)
            self.is_fitted = True
        except NotFittedError:
            self.is_fitted = False

    def fit(self, x: Any, y: Any, *, unlabeled: Any = None) -> Self:
        x = _as_input(x)
        y = as_labels(y, x.shape[0]).numpy()
        positives, negatives = (y == 1).sum(0), (y == 0).sum(0)
        rarer_class = np.minimum(positives, negatives)
        varying = np.flatnonzero(rarer_class)
        is_joint = self.takes_table and len(varying) > 1 and not np.isnan(y[:, varying]).any()

        fitted = []
        for labels in [varying] if is_joint else varying[:, None]:
            known = np.flatnonzero(~np.isnan(y[:, labels[0]]))
            table = y[np.ix_(known, labels)].astype(int)
            targets = table if is_joint or self.needs_table else table[:, 0]
            try:
                rows = x.iloc[known] if isinstance(x, pd.DataFrame) else x[known]
                fitted.append((labels, clone(self.classifier).fit(rows, targets)))
            except ValueError as error:
                if is_joint or rarer_class[labels[0]] >= FEW_EXAMPLES:
                    raise
                cause = str(error).strip().splitlines()[0]
                warnings.warn(f"A label with few examples gets its rate: {cause}", DataWarning, stacklevel=2)
        self._given, self.is_fitted = None, True
        self.fitted, self.rates = fitted, (positives + 0.5) / (positives + negatives + 1)
        return self

    def __call__(self, x: Any) -> Prediction:
        x = _as_input(x)
        if self._given is not None:
            return Prediction.independent(_probabilities(self._given, x))
        p = np.tile(self.rates.astype(np.float32), (x.shape[0], 1))
        for labels, classifier in self.fitted if len(p) else []:
            p[:, labels] = _probabilities(classifier, x)[:, -len(labels) :]
        return Prediction.independent(p)


def _last_step(classifier: BaseEstimator) -> BaseEstimator:
    return _last_step(classifier[-1]) if isinstance(classifier, Pipeline) else classifier


def _as_input(x: Any) -> Any:
    return x if isinstance(x, pd.DataFrame) else as_rows(x).matrix


def _probabilities(classifier: BaseEstimator, x: Any) -> np.ndarray:
    """(M, ...) whose last columns are the probabilities of the classifier's labels."""
    if hasattr(classifier, "predict_proba"):
        p = classifier.predict_proba(x)
    else:
        p = (
            expit(classifier.decision_function(x))
            if hasattr(classifier, "decision_function")
            else classifier.predict(x)
        )
    if isinstance(p, list):  # one (M, 2) for each label
        return np.column_stack([pair[:, 1] for pair in p])
    return p.toarray() if sparse.issparse(p) else p.reshape(len(p), -1)
