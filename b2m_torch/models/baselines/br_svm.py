"""Binary relevance: one scikit-learn support vector machine for each label."""

from typing import Annotated, Any

import numpy as np
import torch
from sklearn import config_context
from sklearn.svm import SVC
from torch import Tensor

from b2m_torch._utils.limits import check_memory
from b2m_torch._utils.linalg import squared_distances, squared_lengths
from b2m_torch._utils.options import Positive, Seed, among, checked
from b2m_torch._utils.precision import full_precision
from b2m_torch.data.rows import Rows
from b2m_torch.features.scaling import Features
from b2m_torch.models.base import Model
from b2m_torch.models.calibration import Platt
from b2m_torch.prediction import Prediction

N_FOLDS = 3


class LabelWiseSVM(Model):
    """All labels share one Gram matrix, and one Platt map that is fitted to cross-validated decision values.

    Args:
        kernel: "rbf" with `length_scale`, or "linear".
        C: the weight on the hinge loss.
    """

    name = "br_svm"
    rows: Tensor  # the prepared labelled rows, (N, D)
    coefficients: Tensor  # ±α, (N, L)
    intercepts: Tensor  # (L,)

    @checked
    def __init__(
        self,
        *,
        kernel: Annotated[str, among("kernel", ("rbf", "linear"))] = "rbf",
        length_scale: Positive = 1.0,
        C: Positive = 3.0,
        features: str = "auto",
        seed: Seed = 0,
    ) -> None:
        super().__init__("rows", "coefficients", "intercepts")
        self.kernel, self.length_scale, self.C = kernel, length_scale, C
        self.features, self.seed, self.platt = Features(features), seed, Platt()

    def options(self) -> dict[str, Any]:
        settings = {name: getattr(self, name) for name in ("kernel", "length_scale", "C", "seed")}
        return settings | {"features": self.features.requested_kind}

    @torch.no_grad()
    @full_precision()
    def decision_function(self, x: Any) -> Tensor:
        """(M, L): positive on a label's side of the boundary, and ±1 on the margins."""
        return torch.cat([self._decision_values(chunk) for chunk in self._chunks(x)])

    def _fit(self, rows: Rows, y: Tensor, pool: Rows) -> None:
        check_memory(32 * len(y) ** 2, f"An SVM on {len(y):,} labelled rows", "Use br_logistic")
        self.features.fit(pool)
        self.store(rows=self.features(rows)[0])
        gram, labels = self._covariance(self.rows).double().cpu().numpy(), y.cpu().numpy()
        coefficients, intercepts = self._machines(gram, labels)
        self.store(coefficients=torch.from_numpy(coefficients), intercepts=torch.from_numpy(intercepts))

        held_out, folds = np.empty(y.shape), np.random.default_rng(self.seed).permutation(len(y)) % N_FOLDS
        for fold in range(N_FOLDS):
            seen = folds != fold
            coefficients, intercepts = self._machines(gram[np.ix_(seen, seen)], labels[seen])
            held_out[~seen] = gram[np.ix_(~seen, seen)] @ coefficients + intercepts
        self.platt.fit(torch.from_numpy(held_out).to(y), y)

    def _machines(self, gram: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients (N, L) and intercepts (L,). A label with one class only lies on that class's margin."""
        coefficients, intercepts = np.zeros(y.shape), np.where((y == 1).any(0), 1.0, -1.0)
        machine = SVC(kernel="precomputed", C=self.C, random_state=self.seed)
        with config_context(assume_finite=True, skip_parameter_validation=True):
            for label in np.flatnonzero((y == 1).any(0) & (y == 0).any(0)):
                known = np.flatnonzero(~np.isnan(y[:, label]))
                machine.fit(gram if len(known) == len(y) else gram[np.ix_(known, known)], y[known, label])
                coefficients[known[machine.support_], label] = machine.dual_coef_[0]
                intercepts[label] = machine.intercept_[0]
        return coefficients, intercepts

    def _covariance(self, x: Tensor) -> Tensor:
        """k(x, labelled rows), (M, N)."""
        distances = squared_distances(x, self.rows)
        if self.kernel == "linear":
            return (squared_lengths(x)[:, None] + squared_lengths(self.rows) - distances) / 2
        return (-distances / (2 * self.length_scale**2)).exp()

    def _decision_values(self, rows: Rows) -> Tensor:
        return self._covariance(self.features(rows)[0]) @ self.coefficients + self.intercepts

    def _predict(self, rows: Rows) -> Prediction:
        return Prediction.independent(self.platt(self._decision_values(rows)))

    def _values_per_row(self) -> int:
        return max(*self.labels.shape, self.features.values_per_row())
