"""Binary relevance: one scikit-learn logistic regression for each label."""

from typing import Any

import numpy as np
import torch
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from b2m_torch._utils.limits import check_memory
from b2m_torch._utils.linalg import product_with, to_scipy
from b2m_torch._utils.options import Positive, Seed, checked
from b2m_torch.data.rows import Rows
from b2m_torch.features.scaling import Features
from b2m_torch.models.base import Model
from b2m_torch.prediction import Prediction

N_FOLDS = 3
INTERCEPT_SCALING = 3.0  # liblinear penalises the intercept; this weakens that ninefold


class LabelWiseLogistic(Model):
    """A label with one class only gets its rate. The weights are kept as tensors, so a saved model holds no pickle.

    Args:
        C: the inverse strength of the L2 penalty.
    """

    name = "br_logistic"
    used: Tensor  # (D',), the features that a labelled row has
    weights: Tensor  # (D', L)
    intercepts: Tensor  # (L,)

    @checked
    def __init__(self, *, C: Positive = 5.0, features: str = "auto", seed: Seed = 0) -> None:
        super().__init__("weights", "intercepts", integers=("used",))
        self.C, self.seed, self.features = C, seed, Features(features)

    def options(self) -> dict[str, Any]:
        return {"C": self.C, "features": self.features.requested_kind, "seed": self.seed}

    def _fit(self, rows: Rows, y: Tensor, pool: Rows) -> None:
        self.features.fit(pool)
        x, _ = self.features(rows)
        matrix = to_scipy(x) if x.is_sparse else x.cpu().numpy()
        used = np.unique(matrix.nonzero()[1])
        check_memory(12 * len(used) * y.shape[1], "A weight for each feature and label", "Drop the rare features")
        matrix = matrix[:, used].astype(np.float64)

        weights, intercepts = np.zeros((len(used), y.shape[1])), np.zeros(y.shape[1])
        classifier = LogisticRegression(
            C=self.C, solver="liblinear", intercept_scaling=INTERCEPT_SCALING, random_state=self.seed
        )
        for label, column in enumerate(y.cpu().numpy().T):
            known = ~np.isnan(column)
            if 0 < column[known].sum() < known.sum() and len(used):
                classifier.fit(matrix if known.all() else matrix[known], column[known])
                weights[:, label], intercepts[label] = classifier.coef_[0], classifier.intercept_[0]
            else:
                intercepts[label] = logit((column[known].sum() + 0.5) / (known.sum() + 1))
        self.store(used=torch.tensor(used), weights=torch.tensor(weights), intercepts=torch.tensor(intercepts))

    def _held_out_probabilities(self, rows: Rows) -> Tensor:
        """On its own rows it is far surer than on new ones, which would set the thresholds too high."""
        p, folds = self.predict_proba(rows), np.arange(len(rows)) % N_FOLDS
        for fold in range(N_FOLDS if len(rows) >= N_FOLDS else 0):
            held, seen = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
            if not self.labels[seen].isnan().all():
                other = LabelWiseLogistic(**self.options()).to(p).fit(rows[seen], self.labels[seen], unlabeled=rows)
                p[held] = other.predict_proba(rows[held])
        return p

    def _predict(self, rows: Rows) -> Prediction:
        x, _ = self.features(rows)
        return Prediction.independent((product_with(x, self.used)(self.weights) + self.intercepts).sigmoid())

    def _values_per_row(self) -> int:
        return max(self.labels.shape[1], self.features.values_per_row())
