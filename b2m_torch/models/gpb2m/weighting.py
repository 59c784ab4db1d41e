"""From the gate's latent functions to mixture weights."""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

MAX_SHARPNESS = 40


def logistic_softmax(f: Tensor, n_mixtures: int) -> Tensor:
    """π_k = σ(f_k) / Σ_j σ(f_j) within each of R mixtures, over R, for f (..., R·K)."""
    return logsigmoid(f).unflatten(-1, (n_mixtures, -1)).softmax(-1).flatten(-2) / n_mixtures


def weight_moments(mean: Tensor, variance: Tensor, draws: Tensor, n_mixtures: int) -> tuple[Tensor, Tensor]:
    """E π and Var π, each (M, K), over standard normal draws (S, K)."""
    moments = []
    for m, v in zip(mean.split(64), variance.split(64), strict=True):
        pi = logistic_softmax(m + v.sqrt() * draws[:, None], n_mixtures)  # (S, 64, K)
        average = pi.mean(0)
        moments.append(torch.stack([average, (pi - average).square().mean(0)]))
    weights, weight_variance = torch.cat(moments, dim=1)
    return weights, weight_variance


def sharpened_weights(centred: Tensor, shares: Tensor, tau: Tensor) -> Tensor:
    """π = softmax(ln share_k + τ (f_k − mean f_k)), (M, K)."""
    return (shares.log() + tau * centred).softmax(-1)


def sharpness(m: Tensor, v: Tensor, precision: Tensor, shift: Tensor, shares: Tensor) -> Tensor:
    """The τ at which τ f has unit spread over new rows, judged by each labelled row's mean without its own site."""
    left_out = (m - v * shift) / (1 - v * precision).clamp(min=1e-3)
    spread = (shares * left_out.var(0, correction=0)).sum().sqrt()
    return (1 / spread).clamp(1, MAX_SHARPNESS)
