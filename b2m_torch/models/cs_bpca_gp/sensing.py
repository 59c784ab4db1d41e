"""Compressed sensing: a label vector y (L,) with few positives is kept as r = A y (m,)."""

import math

import torch
from torch import Tensor

BOUND_CONSTANT = 4.0  # the restricted-isometry bound gives the order of m, and leaves this factor open


def n_measurements(y: Tensor, rate: float | None = None) -> int:
    """m for labels y (N, L): ⌊rate · L⌋, or else c k ln(e L / k) for at most k positives a row. From 1 to L."""
    n_labels = y.shape[1]
    if rate is not None:
        return min(max(math.floor(rate * n_labels + 1e-9), 1), n_labels)
    k = max(float(y.nansum(1).max()), 1.0)
    return min(math.ceil(BOUND_CONSTANT * k * (1 + math.log(n_labels / k))), n_labels)


def sensing_matrix(m: int, n_labels: int, generator: torch.Generator) -> Tensor:
    """A, (m, L) in float64, with entries N(0, 1/m), so that |A y|² is |y|² on average."""
    return torch.randn(m, n_labels, generator=generator, dtype=torch.float64, device=generator.device) / math.sqrt(m)
