"""scikit-learn's classifier chain, for labels that may be unknown."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import cross_val_predict
from sklearn.multioutput import ClassifierChain
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data


class ChainWithUnknowns(ClassifierChain):
    """Each link learns from the rows where its label is known. An unknown earlier label is that link's guess."""

    def fit(self, x: Any, y: np.ndarray) -> Self:
        x = validate_data(self, x, accept_sparse="csr")
        base = getattr(self, "estimator", None)
        base = self.base_estimator if base is None else base  # its name before scikit-learn 1.7
        self.chain_method_ = next(str(name) for name in np.atleast_1d(self.chain_method) if hasattr(base, name))
        self.order_ = self._order(y.shape[1])
        self.estimators_ = []
        for label in y.T[self.order_]:
            is_known = ~np.isnan(label)
            rows, answers = x[is_known], label[is_known].astype(int)
            link = clone(base).fit(rows, answers)
            self.estimators_.append(link)
            column = _of_presence(getattr(link, self.chain_method_)(x)).astype(float)
            if self.cv is not None:
                answers = _of_presence(cross_val_predict(base, rows, answers, cv=self.cv, method=self.chain_method_))
            column[is_known] = answers
            x = sparse.hstack([x, column[:, None]], "csr") if sparse.issparse(x) else np.column_stack([x, column])
        self.classes_ = [link.classes_ for link in self.estimators_]
        return self

    def _order(self, n_labels: int) -> np.ndarray:
        if isinstance(self.order, str):
            return check_random_state(self.random_state).permutation(n_labels)
        return np.arange(n_labels) if self.order is None else np.asarray(self.order)


def chain_for(classifier: BaseEstimator, labels: np.ndarray, *, has_unknowns: bool) -> BaseEstimator:
    """A chain, or a pipeline that ends in one, that links only the labels at these positions."""
    if isinstance(classifier, Pipeline):
        name, last = classifier.steps[-1]
        return clone(classifier).set_params(**{name: chain_for(last, labels, has_unknowns=has_unknowns)})
    chain = ChainWithUnknowns(**classifier.get_params(deep=False)) if has_unknowns else clone(classifier)
    if np.ndim(chain.order) == 1:
        chain.order = [labels.tolist().index(label) for label in chain.order if label in labels]
    return chain


def _of_presence(output: np.ndarray) -> np.ndarray:
    """(N,), from a classifier's output for both classes or for one."""
    return output[:, -1] if output.ndim > 1 else output
