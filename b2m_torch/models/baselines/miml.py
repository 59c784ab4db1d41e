"""The model behind MIML: Bayesian compressed sensing of the labels."""

from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from b2m_torch._utils.limits import check_memory
from b2m_torch._utils.options import Count, Number, Positive, Seed, checked
from b2m_torch.data.labels import label_rates
from b2m_torch.data.rows import Rows
from b2m_torch.features.scaling import Features
from b2m_torch.models.base import Model
from b2m_torch.models.baselines.span import Span
from b2m_torch.models.calibration import Platt
from b2m_torch.models.cs_bpca_gp.recovery import recover
from b2m_torch.models.cs_bpca_gp.sensing import n_measurements
from b2m_torch.prediction import Prediction

RIDGES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)  # in mean squared distances of the labelled rows from their centre


class MIML(Model):
    """Compresses the labels to z = A y, predicts z by ridge regression, and recovers a sparse y from it.

    An unknown label stands at its rate.

    Args:
        rate: the length of z over that of y, above 0 and up to 1. By default the restricted-isometry bound sets it.
        ridge: the penalty on the weights. By default, the one of a few with the least leave-one-out error.
        noise: the standard deviation of z around A y in the recovery.
        iterations: of the recovery. The first is linear; the others make the result sparse.
        features: the kind of features; see `Features`.
    """

    name = "miml"
    sensing: Tensor  # A, (m, L)
    weights: Tensor  # (R, m)
    intercepts: Tensor  # (m,)
    left_out_scores: Tensor  # each labelled row's recovered labels given the others, (N, L)

    @checked
    def __init__(
        self,
        *,
        rate: Annotated[Positive, Field(le=1)] | None = None,
        ridge: Positive | None = None,
        noise: Annotated[Number, Field(ge=1e-4)] = 0.01,
        iterations: Count = 2,
        features: str = "auto",
        seed: Seed = 0,
    ) -> None:
        super().__init__("sensing", "weights", "intercepts", "left_out_scores")
        self.rate, self.ridge, self.noise, self.iterations, self.seed = rate, ridge, noise, iterations, seed
        self.features, self.span, self.platt = Features(features), Span(), Platt()

    def options(self) -> dict[str, Any]:
        plain = ("rate", "ridge", "noise", "iterations", "seed")
        return {name: getattr(self, name) for name in plain} | {"features": self.features.requested_kind}

    def _fit(self, rows: Rows, y: Tensor, pool: Rows) -> None:
        self.store(sensing=_sensing_matrix(n_measurements(y, self.rate), y.shape[1], self.seed))
        z = torch.where(y.isnan(), label_rates(y), y).double() @ self.sensing.double().T

        self.features.fit(pool)
        x = self.span.fit(self.features(rows)[0])
        spread = float(x.square().sum(1).mean())
        ridges = [factor * spread for factor in RIDGES] if self.ridge is None else [self.ridge]
        weights, errors = min((_ridge(x, z, ridge) for ridge in ridges), key=lambda fit: float(fit[1].square().sum()))
        self.store(weights=weights, intercepts=z.mean(0), left_out_scores=self._recover(z - errors))
        self.platt.fit(self.left_out_scores, y)

    def _predict(self, rows: Rows) -> Prediction:
        z = self.span(self.features(rows)[0]) @ self.weights.double() + self.intercepts
        return Prediction.independent(self.platt(self._recover(z).to(self.weights)))

    def _recover(self, z: Tensor) -> Tensor:
        return recover(z, self.sensing.double(), noise=self.noise, iterations=self.iterations)

    def _held_out_probabilities(self, rows: Rows) -> Tensor:
        return self.platt(self.left_out_scores)

    def _values_per_row(self) -> int:
        return max(*self.labels.shape, self.features.values_per_row())


def _sensing_matrix(m: int, n_labels: int, seed: int) -> Tensor:
    """A, (m, L), uniform with unit columns. For m = L it is I: a random square matrix can be all but singular."""
    check_memory(40 * m * n_labels, "Compressing the labels", "Use a lower rate, or fewer labels")
    if m == n_labels:
        return torch.eye(m)
    generator = torch.Generator().manual_seed(seed)
    a = 2 * torch.rand(m, n_labels, generator=generator, dtype=torch.float64, device="cpu") - 1
    return a / a.norm(dim=0)


def _ridge(x: Tensor, z: Tensor, ridge: float) -> tuple[Tensor, Tensor]:
    """Weights (R, m) and leave-one-out errors (N, m), with a free intercept, for centred orthogonal columns x."""
    shrunk = x / (x.square().sum(0) + ridge)
    weights = shrunk.T @ z
    if len(x) == 1:
        return weights, z  # with no other row, the prediction is the prior's 0
    leverage = 1 / len(x) + (x * shrunk).sum(1, keepdim=True)
    return weights, (z - z.mean(0) - x @ weights) / (1 - leverage).clamp(min=1e-12)
