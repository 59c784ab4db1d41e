"""GP-B²M as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from gpytorch.kernels import Kernel
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from b2m_torch.data.groups import Groups
from b2m_torch.data.views import Views
from b2m_torch.models.gpb2m.model import GPB2M


class B2MClassifier(ClassifierMixin, BaseEstimator):
    """`GPB2M` for `Pipeline`, `clone` and `GridSearchCV`. The options are the model's, and `threshold` is `predict`'s.

    y is a table of labels (N, L), with NaN for unknown, or one class for each row. `model_` is the fitted model.
    """

    def __init__(
        self,
        *,
        inference: str = "one_vs_rest",
        n_components: int | None = None,
        n_mixtures: int | None = None,
        label_wise: bool | None = None,
        kernel: Kernel | None = None,
        learn_kernel: bool = False,
        features: str = "auto",
        prior: str | tuple[float, float] = "label_rate",
        prior_variance: float | None = None,
        rho: float = 0.0,
        max_sweeps: int | None = None,
        threshold: str | float = "f1",
        random_state: Any = 0,
    ) -> None:
        self.inference = inference
        self.n_components = n_components
        self.n_mixtures = n_mixtures
        self.label_wise = label_wise
        self.kernel = kernel
        self.learn_kernel = learn_kernel
        self.features = features
        self.prior = prior
        self.prior_variance = prior_variance
        self.rho = rho
        self.max_sweeps = max_sweeps
        self.threshold = threshold
        self.random_state = random_state

    def fit(self, X: Any, y: Any, unlabeled: Any = None) -> Self:
        """Fit to features (N, D) and labels (N, L), or classes (N,), which are one group of which exactly one applies.

        In a pipeline, `unlabeled` does not pass through the earlier steps.
        """
        X = self._validated(X, reset=True)
        if y is None:
            raise ValueError("B2MClassifier requires y to be passed, but the target y is None.")
        y = y.toarray() if sparse.issparse(y) else np.asarray(y)
        self.multilabel_ = y.ndim == 2 and (y.shape[1] > 1 or bool(((y == 0) | (y == 1) | (y != y)).all()))
        groups: Groups = []
        if self.multilabel_:
            self.classes_ = np.tile([0, 1], (y.shape[1], 1))  # scorers would take a flat [0, 1] for one binary label
        else:
            y = column_or_1d(y, warn=True)
            check_classification_targets(y)
            self.classes_ = np.unique(y)
            y = y[:, None] == self.classes_
            if len(self.classes_) > 1:  # a group needs two labels
                groups = [list(range(len(self.classes_)))]
        if unlabeled is not None:
            unlabeled = self._validated(unlabeled, reset=False)

        options = self.get_params(deep=False)
        del options["threshold"]
        seed = options.pop("random_state")
        seed = seed if isinstance(seed, int | np.integer) else check_random_state(seed).randint(2**31)
        self.model_ = GPB2M(**options, seed=int(seed)).double().fit(X, y, unlabeled=unlabeled, groups=groups)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """(M, L), or (M, classes) with rows that sum to 1."""
        X = self._checked(X)
        p = self.model_.predict_proba(X).numpy()
        return p if self.multilabel_ else p / p.sum(1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """0 or 1 for each label, (M, L), or the likeliest class, (M,)."""
        check_is_fitted(self)
        if self.multilabel_:
            return self.model_.predict(self._checked(X), threshold=self.threshold).numpy()
        return self.classes_[self.predict_proba(X).argmax(1)]

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._validated(X, reset=False)

    def _validated(self, X: Any, *, reset: bool) -> Any:
        return X if isinstance(X, Views) else validate_data(self, X, accept_sparse="csr", reset=reset)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.classifier_tags.multi_label = True
        return tags
