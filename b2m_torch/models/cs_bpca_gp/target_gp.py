"""The multi-output Gaussian process from prepared features to targets."""

from collections.abc import Iterator

import torch
from torch import Tensor

from b2m_torch._utils.stateful import Stateful
from b2m_torch.models.cs_bpca_gp.likelihood import ExactTargets, FourParameterKernel, Geometry


class TargetGP(Stateful):
    """Independent GPs for q targets, in G equal groups that each share a kernel: G is 1 or q."""

    rows: Tensor  # (N, D), dense or sparse
    log_parameters: Tensor  # ln of c₁, ℓ, s₀, c₂ and the noise variance, (G, 5)
    factors: Tensor  # the Cholesky factors of C = K + noise · I, (G, N, N)
    weights: Tensor  # C⁻¹ u, (G, N, q / G)

    def __init__(self) -> None:
        super().__init__("rows", "log_parameters", "factors", "weights")

    @torch.no_grad()
    def fit(self, x: Tensor, geometry: Geometry, u: Tensor, log_parameters: Tensor) -> Tensor:
        """Condition on centred targets u (N, q) at rows x, and return each row's mean given the others, (N, q)."""
        self.store(rows=x, log_parameters=log_parameters)
        factors, weights, left_out = [], [], []
        for parameters, targets in zip(self.log_parameters, u.chunk(len(log_parameters), dim=1), strict=True):
            factor = ExactTargets(geometry, targets, parameters).marginal().lazy_covariance_matrix.cholesky().to_dense()
            factors.append(factor.to(self.factors))
            weights.append(torch.cholesky_solve(targets, factor))
            left_out.append(_left_out_means(torch.cholesky_inverse(factor), targets))
        self.store(factors=torch.stack(factors), weights=torch.stack(weights))
        return torch.cat(left_out, dim=1)

    def means(self, x: Tensor) -> Tensor:
        """k*ᵀ C⁻¹ u, (M, q) in float64."""
        groups = zip(self._kernels(x), self.weights, strict=True)
        return torch.cat([kernel.on(kernel.geometry) @ weights.double() for kernel, weights in groups], dim=1)

    def variances(self, x: Tensor) -> Tensor:
        """k(x, x) − k*ᵀ C⁻¹ k* + noise, (M, q) in float64."""
        latent = []
        for kernel, factor in zip(self._kernels(x), self.factors, strict=True):
            whitened = torch.linalg.solve_triangular(factor.double(), kernel.on(kernel.geometry).T, upper=False)
            latent.append(kernel.on(Geometry.diagonal(x)) - whitened.square().sum(0))
        variances = torch.stack(latent, dim=1).clamp(min=0) + self.log_parameters[:, 4].double().exp()
        return variances.repeat_interleave(self.weights.shape[2], dim=1)

    def _kernels(self, x: Tensor) -> Iterator[FourParameterKernel]:
        """Each group's kernel, on the geometry between x and the fitted rows."""
        geometry = Geometry.between(x, self.rows)
        return (
            FourParameterKernel(geometry, parameters[:4]).requires_grad_(False) for parameters in self.log_parameters
        )


def _left_out_means(precision: Tensor, u: Tensor) -> Tensor:
    """Row n's mean given the others is (S u)_n, with S = I − C⁻¹ / diag C⁻¹.

    The others are centred again, by adding u_n / (N − 1): otherwise they would give away the opposite of u_n.
    """
    smoother = (-precision / precision.diagonal()[:, None]).fill_diagonal_(0)
    return smoother @ u + smoother.sum(1, keepdim=True) * u / max(len(u) - 1, 1)
