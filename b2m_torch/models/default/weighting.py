"""Mixture weights at the gate's posterior mean, which are sharper than the paper's average."""

import torch
from torch import Tensor

from b2m_torch.models.gpb2m.inference import Inference
from b2m_torch.models.gpb2m.weighting import AverageOverDraws, logistic_softmax

MAX_SHARPNESS = 40


class AtTheMean(AverageOverDraws):
    """The mixture weights π(E f), at the mean of the gate's functions."""

    def forward(self, factors: Inference, cross: Tensor, prior: Tensor) -> Tensor:
        return logistic_softmax(factors.gate.mean_at(cross), factors.mixture.n_mixtures)

    def moments(self, factors: Inference, cross: Tensor, prior: Tensor) -> tuple[Tensor, Tensor]:
        """The variance is the posterior's, but never more than weights of this size can have."""
        weights = self(factors, cross, prior)
        _, variance = super().moments(factors, cross, prior)
        return weights, torch.minimum(variance, weights * (1 - weights))


class Sharpened(AtTheMean):
    """π = softmax(ln share_k + τ (f_k − mean f_k)), for the augmented bound, which leaves the gate too flat."""

    sharpness: Tensor  # τ

    def __init__(self) -> None:
        super().__init__("sharpness")

    def fit(self, factors: Inference, generator: torch.Generator) -> None:
        """τ f gets unit spread over new rows, judged by each labelled row's mean without its own site."""
        super().fit(factors, generator)
        m, v = factors.gate.marginals
        precision, shift = factors.likelihood.sites(factors.mixture.responsibilities)
        left_out = (m - v * shift) / (1 - v * precision).clamp(min=1e-3)
        spread = (factors.mixture.shares * left_out.var(0, correction=0)).sum().sqrt()
        self.store(sharpness=(1 / spread).clamp(1, MAX_SHARPNESS))

    def follow(self, factors: Inference, m: Tensor, centre: Tensor, pace: float) -> None:
        solver = factors.gate.solver
        before = factors.gate.marginals[0].mean(0)
        solver.store(mean=solver.mean + centre - before)
        batch_variance = (factors.mixture.shares * (m - before).square().mean(0)).sum()
        variance = (self.sharpness**-2).lerp(batch_variance, pace)
        self.store(sharpness=variance.rsqrt().clamp(1, MAX_SHARPNESS))

    def forward(self, factors: Inference, cross: Tensor, prior: Tensor) -> Tensor:
        centred = factors.gate.mean_at(cross) - factors.gate.marginals[0].mean(0)
        return (factors.mixture.shares.log() + self.sharpness * centred).softmax(-1)
