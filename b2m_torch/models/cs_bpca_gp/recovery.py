"""Sparse recovery of label scores from their compression, by automatic relevance determination."""

import torch
from torch import Tensor
from torch.linalg import solve_triangular

from b2m_torch._utils.limits import check_memory
from b2m_torch.data.rows import CHUNK_VALUES

VAGUE = 1e-6  # the shape and the rate of the Gamma prior on each precision α_l


def recover(z: Tensor, a: Tensor, *, noise: float = 0.1, iterations: int = 50, start: Tensor | None = None) -> Tensor:
    """The posterior mean of y, (M, L), given z (M, m) ~ N(A y, noise² I) for A (m, L), and y_l ~ N(0, 1/α_l).

    Every row learns its own α, from the variances `start` (L,), or from 1. Every row also takes the same number of
    iterations, so that it does not depend on the others. Each costs O(m² L) a row, but for the first, which all share.
    """
    check_memory(4 * a.numel() * a.element_size(), "Sparse recovery", "Use a lower compression rate, or fewer labels")
    first, first_spread = _posterior(z, a, a.new_ones(a.shape[1]) if start is None else start, noise)
    size, recovered = max(1, CHUNK_VALUES // a.numel()), []
    for part, y in zip(z.split(size), first.split(size), strict=True):
        spread = first_spread
        for _ in range(iterations - 1):
            variances = (VAGUE + (y.square() + spread) / 2) / (VAGUE + 0.5)
            means, spread = _posterior(part[:, None], a, variances, noise)
            y = means[:, 0]
        recovered.append(y)
    return torch.cat(recovered)


def _posterior(z: Tensor, a: Tensor, variances: Tensor, noise: float) -> tuple[Tensor, Tensor]:
    """Means (..., n, L) and variances (..., L) of y, for z (..., n, m) and prior variances γ = 1/α (..., L).

    By Woodbury's identity, with the m × m matrix S = A Γ Aᵀ + noise² I, they are Γ Aᵀ S⁻¹ z and γ − γ² diag(Aᵀ S⁻¹ A).
    """
    s = (a * variances[..., None, :]) @ a.T
    s.diagonal(dim1=-2, dim2=-1).add_(noise**2)
    factor = torch.linalg.cholesky(s)
    whitened = solve_triangular(factor, a, upper=False)
    means = variances[..., None, :] * (solve_triangular(factor, z.mT, upper=False).mT @ whitened)
    return means, (variances - variances.square() * whitened.square().sum(-2)).clamp(min=0)
