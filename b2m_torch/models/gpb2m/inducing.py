"""q(f) on inducing points, for minibatches and gradients. docs/model.md has the derivation."""

from typing import NamedTuple

import torch
from linear_operator.utils.cholesky import psd_safe_cholesky
from torch import Tensor

from b2m_torch._utils.stateful import Stateful
from b2m_torch.models.gpb2m.steps import Step

ROWS_AT_ONCE = 1024  # each takes (C, Z) numbers


class Basis(NamedTuple):
    """B rows, as Z inducing points see them. Both are in float64."""

    phi: Tensor  # Φ = k(X, Z) R⁻ᵀ, where R Rᵀ = k(Z, Z), (B, Z)
    unexplained: Tensor  # k(x, x) − |Φ|², (B,)

    @classmethod
    def of(cls, gram: Tensor, cross: Tensor, prior: Tensor) -> "Basis":
        """Gradients through a Cholesky factor stay finite where eigenvalues repeat."""
        jitter = (1e-9 if gram.dtype == torch.float64 else 1e-5) * gram.diagonal().mean()
        root = psd_safe_cholesky(gram.double() + jitter * torch.eye(len(gram), device=gram.device, dtype=torch.float64))
        phi = torch.linalg.solve_triangular(root, cross.double().T, upper=False).T
        return cls(phi, (prior.double() - phi.square().sum(1)).clamp(min=0))


class InducingPosterior(Stateful):
    """f_c = offset_c + Φ w_c + what Φ leaves out, with p(w_c) = N(0, s_c I) and q(w_c) = N(w_c, Λ_c⁻¹).

    Nothing here depends on the kernel, so it stays a valid posterior while gradients move that.
    """

    offset: Tensor  # (C,)
    scale: Tensor  # s, (C,)
    weight_mean: Tensor  # w, (Z, C)
    factor: Tensor  # the Cholesky factor of Λ, (C, Z, Z)

    def __init__(self) -> None:
        super().__init__("offset", "scale", "weight_mean", "factor")

    def start(self, n_inducing: int, offset: Tensor, scale: Tensor) -> None:
        self.store(offset=offset, scale=scale, weight_mean=offset.new_zeros(n_inducing, len(offset)))
        self.store(factor=torch.diag_embed(scale.rsqrt()[:, None].expand(-1, n_inducing)))

    def forward(self, basis: Basis) -> tuple[Tensor, Tensor]:
        """m = offset + Φ w and v = Φ Λ⁻¹ Φᵀ + s (k − |Φ|²), each (B, C)."""
        phi = basis.phi.to(self.factor)
        parts = (torch.linalg.solve_triangular(self.factor, part.T, upper=False) for part in phi.split(ROWS_AT_ONCE))
        explained = torch.cat([part.square().sum(1).T for part in parts])
        return self.offset + phi @ self.weight_mean, explained + self.scale * basis.unexplained[:, None].to(phi)

    def update(self, basis: Basis, precision: Tensor, shift: Tensor, step: Step) -> None:
        """A step toward Λ = I/s + Φᵀ diag(h) Φ and Λ w = Φᵀ(κ − h · offset), for sites h and κ, each (B, C)."""
        phi, h, factor, (keep, weight) = basis.phi, precision.double(), self.factor.double(), step
        old = factor @ factor.mT
        new = keep * old + torch.diag_embed(((1 - keep) / self.scale.double())[:, None].expand(old.shape[:2]))
        for part, own in zip(phi.split(ROWS_AT_ONCE), h.split(ROWS_AT_ONCE), strict=True):
            new += weight * (part.T * own.T[:, None]) @ part
        pull = keep * old @ self.weight_mean.double().T[..., None]
        pull += weight * (phi.T @ (shift - h * self.offset)).T[..., None]
        factor = torch.linalg.cholesky(new)
        self.store(factor=factor, weight_mean=torch.cholesky_solve(pull, factor)[..., 0].T)

    def kl(self) -> Tensor:
        """KL(q(w_c) ‖ p(w_c)), (C,)."""
        factor, s, n = self.factor, self.scale, len(self.weight_mean)
        trace = torch.linalg.solve_triangular(factor, torch.eye(n).to(factor), upper=False).square().sum((1, 2))
        log_det = 2 * factor.diagonal(dim1=1, dim2=2).log().sum(1)
        return ((trace + self.weight_mean.square().sum(0)) / s - n + n * s.log() + log_det) / 2
