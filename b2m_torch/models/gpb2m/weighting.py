"""From the gate's latent functions to mixture weights."""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from b2m_torch._utils.stateful import Stateful
from b2m_torch.models.gpb2m.inference import Inference

N_DRAWS = 64


class AverageOverDraws(Stateful):
    """The paper's rule: π is averaged over draws of f. Methods take k(x, Z), (M, Z), and k(x, x), (M,)."""

    draws: Tensor  # standard normal, (S, K). Every row uses the same, so its scores do not depend on the others.

    def __init__(self, *buffers: str) -> None:
        super().__init__("draws", *buffers)

    def fit(self, factors: Inference, generator: torch.Generator) -> None:
        half = torch.randn(N_DRAWS // 2, len(factors.mixture.a), generator=generator, device=generator.device)
        self.store(draws=torch.cat([half, -half]))

    def follow(self, factors: Inference, m: Tensor, centre: Tensor, pace: float) -> None:
        """In a stream: the gate's mean at a batch before it was learned, (B, K), and since then over all rows, (K,)."""

    def forward(self, factors: Inference, cross: Tensor, prior: Tensor) -> Tensor:
        """π, (M, K)."""
        return self.moments(factors, cross, prior)[0]

    def moments(self, factors: Inference, cross: Tensor, prior: Tensor) -> tuple[Tensor, Tensor]:
        """π and Var π, each (M, K)."""
        mean, variance = factors.gate(cross, prior)
        moments = []
        for m, v in zip(mean.split(64), variance.split(64), strict=True):
            pi = logistic_softmax(m + v.sqrt() * self.draws[:, None], factors.mixture.n_mixtures)  # (S, 64, K)
            average = pi.mean(0)
            moments.append(torch.stack([average, (pi - average).square().mean(0)]))
        weights, weight_variance = torch.cat(moments, dim=1)
        return weights, weight_variance


def logistic_softmax(f: Tensor, n_mixtures: int) -> Tensor:
    """π_k = σ(f_k) / Σ_j σ(f_j) within each of R mixtures, over R, for f (..., R·K)."""
    return logsigmoid(f).unflatten(-1, (n_mixtures, -1)).softmax(-1).flatten(-2) / n_mixtures
