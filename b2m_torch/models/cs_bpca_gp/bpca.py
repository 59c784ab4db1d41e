"""Bayesian PCA (Bishop, 1999): r = W u + r̄ + noise, with a prior that removes the columns of W that are not needed."""

import torch
from torch import Tensor

from b2m_torch._utils.stateful import Stateful

ITERATIONS = 200
NEGLIGIBLE = 1e-6  # of the total variance: a shorter column is dropped


class BayesianPCA(Stateful):
    """Maps compressed labels r (N, m) to q targets u (N, q) and back. It finds q, and keeps at least one."""

    mean: Tensor  # r̄, (m,)
    loadings: Tensor  # W, (m, q)
    noise: Tensor  # σ²

    def __init__(self) -> None:
        super().__init__("mean", "loadings", "noise")

    def fit(self, r: Tensor) -> None:
        centred = r.double() - r.double().mean(0)
        loadings, noise = _expectation_maximisation(centred.T @ centred, len(r))
        self.store(mean=r.mean(0), loadings=loadings, noise=noise)

    def forward(self, r: Tensor) -> Tensor:
        """u = M⁻¹ Wᵀ (r − r̄), with M = WᵀW + σ² I."""
        w = self.loadings.to(r)
        return torch.linalg.solve(_moment(w, self.noise), w.T @ (r - self.mean).T).T

    def inverse(self, u: Tensor) -> Tensor:
        """W u + r̄."""
        return u @ self.loadings.to(u).T + self.mean


def _moment(w: Tensor, noise: Tensor) -> Tensor:
    return w.T @ w + torch.diag(noise.to(w).expand(w.shape[1]))


def _expectation_maximisation(scatter: Tensor, n: int) -> tuple[Tensor, Tensor]:
    """W and σ² from Σ_n r_n r_nᵀ (m, m) of n centred rows, which is all that the updates need."""
    m, total = len(scatter), scatter.trace() / n
    if total < 1e-12:
        return scatter.new_zeros(m, 1), scatter.new_ones(())
    values, vectors = torch.linalg.eigh(scatter / n)
    start = (vectors * values.clamp(min=0).sqrt()).flip(1)[:, : max(min(m, n) - 1, 1)], 0.01 * total / m

    w, noise = start
    for _ in range(ITERATIONS):
        w = w[:, w.square().sum(0) > NEGLIGIBLE * total]
        if w.shape[1] == 0:
            return start[0][:, :1], start[1]
        precisions = m / w.square().sum(0)  # α
        inverse = _moment(w, noise).inverse()
        cross = scatter @ w @ inverse  # Σ r uᵀ
        second = n * noise * inverse + inverse @ w.T @ cross  # Σ E[u uᵀ]
        w = torch.linalg.solve(second + torch.diag(noise * precisions), cross.T).T
        residual = scatter.trace() - 2 * (cross * w).sum() + (second * (w.T @ w)).sum()
        noise = (residual / (n * m)).clamp(min=NEGLIGIBLE * total / m)
    return w, noise
