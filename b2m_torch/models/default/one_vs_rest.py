"""Sites for the default inference, in which each output is a logistic regression on soft targets."""

import numpy as np
from torch import Tensor
from torch.nn.functional import logsigmoid

from b2m_torch._utils.stateful import Stateful


class OneVsRest(Stateful):
    """σ(f_z) Π_{j≠z} σ(−f_j) ≤ π_z, so the gate may maximise Σ φ ln σ(f) + (1 − φ) ln σ(−f) + ln p(f).

    The sites make the gate's update a Newton step on that. This is a Laplace approximation with no auxiliary variables,
    so unlike theirs, a step can lower the bound. It has the same methods as they do, on tensors (N, C).
    """

    max_step = 3.0  # in f; a full Newton step overshoots where the sigmoid is flat
    never_lowers_the_bound = False
    expansion_point: Tensor  # m, (N, C)

    def __init__(self) -> None:
        super().__init__("expansion_point")

    def prior_mean(self, shares: Tensor) -> Tensor:
        return shares.logit(1e-6)

    def update(self, m: Tensor, v: Tensor) -> None:
        self.to(m).store(expansion_point=m)

    def log_gate(self, m: Tensor, v: Tensor) -> Tensor:
        """The gate's part of ln φ: ln σ(f) − ln σ(−f) = f."""
        return m

    def sites(self, targets: Tensor) -> tuple[Tensor, Tensor]:
        return self.sites_at(self.expansion_point, targets)

    @staticmethod
    def sites_at(m: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """h = p (1 − p) and κ = target − p + h m, with p = σ(m). An unknown target (NaN) gives h = κ = 0."""
        p = m.sigmoid()
        precision = p.addcmul(p, p, value=-1) * ~targets.isnan()
        return precision, (targets - p).nan_to_num(0.0).addcmul(precision, m)

    def bound(self, phi: Tensor, m: Tensor, v: Tensor) -> Tensor:
        """Σ E[φ f + ln σ(−f)], a lower bound on E ln p(z | f), by Gauss-Hermite quadrature."""
        nodes, weights = map(m.new_tensor, np.polynomial.hermite_e.hermegauss(32))
        absent = logsigmoid(-m[..., None] - v.sqrt()[..., None] * nodes) @ (weights / weights.sum())
        return (phi * m + absent).sum()
