"""A user's scikit-learn classifier as a model."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.multioutput import ClassifierChain
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from b2m_torch.data.labels import as_labels
from b2m_torch.data.loaders import as_rows
from b2m_torch.errors import DataWarning, InputError
from b2m_torch.models.baselines.chains import chain_for
from b2m_torch.prediction import Prediction

FEW_EXAMPLES = 10  # of one class; a classifier that cross-validates inside can fail below that
Fitted = list[tuple[np.ndarray, BaseEstimator]]  # each classifier, after the positions of its labels


class ScikitLearnModel:
    """Fits clones of the classifier to the features as the user gave them. A label with one class only gets its rate.

    A chain is fitted once, as is any classifier that takes a table of labels if no label is unknown. Any other is
    fitted label by label.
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
        self.is_chain = isinstance(_last_step(classifier), ClassifierChain)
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
        has_unknowns = np.isnan(y[:, varying]).any()

        if self.takes_table and len(varying) > 1 and not has_unknowns:
            fitted = [(varying, self._fitted_to(x, y, varying))]
        elif self.is_chain and len(varying) > 1:
            fitted = self._fitted_chain(x, y, varying, rarer_class)
        else:
            fitted = self._fitted_singly(x, y, varying, rarer_class)
        self._given, self.is_fitted = None, True
        self.fitted, self.rates = fitted, (positives + 0.5) / (positives + negatives + 1)
        return self

    def _fitted_to(self, x: Any, y: np.ndarray, labels: np.ndarray) -> BaseEstimator:
        """A clone for the labels at these positions, fitted to the rows where any of them is known."""
        known = np.flatnonzero(~np.isnan(y[:, labels]).all(1))
        rows = x.iloc[known] if isinstance(x, pd.DataFrame) else x[known]
        table = y[np.ix_(known, labels)]
        has_unknowns = bool(np.isnan(table).any())
        table = table if has_unknowns else table.astype(int)
        own = chain_for(self.classifier, labels, has_unknowns=has_unknowns) if self.is_chain else self.classifier
        return clone(own).fit(rows, table if len(labels) > 1 or self.needs_table else table[:, 0])

    def _fitted_singly(self, x: Any, y: np.ndarray, labels: np.ndarray, rarer_class: np.ndarray) -> Fitted:
        fitted = []
        for label in labels[:, None]:
            try:
                fitted.append((label, self._fitted_to(x, y, label)))
            except ValueError as error:
                if rarer_class[label[0]] >= FEW_EXAMPLES:
                    raise
                cause = str(error).strip().splitlines()[0]
                warnings.warn(f"A label with few examples gets its rate: {cause}", DataWarning, stacklevel=3)
        return fitted

    def _fitted_chain(self, x: Any, y: np.ndarray, labels: np.ndarray, rarer_class: np.ndarray) -> Fitted:
        """One chain of all these labels but those that the classifier refuses for having few examples."""
        is_rare = rarer_class[labels] < FEW_EXAMPLES
        accepted = [label[0] for label, _ in self._fitted_singly(x, y, labels[is_rare], rarer_class)]
        labels = labels[~is_rare | np.isin(labels, accepted)]
        return [(labels, self._fitted_to(x, y, labels))] if len(labels) else []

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
