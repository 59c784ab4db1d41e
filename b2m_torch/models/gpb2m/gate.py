"""The gate: one Gaussian process for each component, all with the same Gram matrix."""

import math
from typing import Annotated, Self

from torch import Tensor

from b2m_torch._utils.options import Count, among, checked
from b2m_torch._utils.stateful import Stateful
from b2m_torch.models.gpb2m.solvers import SOLVERS, SpectralSolver

SolverName = Annotated[str, among("solver", SOLVERS)]


class GPGate(Stateful):
    """q(f_k) for K outputs. It sees only a kernel's values and Gaussian sites, so any kernel and likelihood will do.

    Args:
        solver: "dense" for eqs. 41 and 42 exactly, at a cubic cost for each output, or "spectral".
    """

    @checked
    def __init__(self, *, solver: SolverName = "dense") -> None:
        super().__init__()
        self.solver = SOLVERS[solver]()

    @checked
    def start(
        self,
        gram: Tensor,
        n_outputs: Count,
        *,
        mean: Tensor | float = 0.0,
        variance: Tensor | float = 1.0,
        labelled: tuple[Tensor, Tensor] | None = None,
    ) -> Self:
        """Begin at the prior f_k ~ GP(mean_k, variance_k · kernel). The state takes the device and dtype of `gram`.

        `gram` is that of the labelled rows, (N, N). For the spectral solver it may be that of Z inducing rows, and
        `labelled` then has k(X, Z), (N, Z), and k(x, x), (N,).
        """
        offset, scale = (gram.new_zeros(n_outputs) + value for value in (mean, variance))
        self.to(gram)
        if labelled is None:
            self.solver.start(gram.detach(), offset, scale)
        else:
            assert isinstance(self.solver, SpectralSolver), "inducing rows need the spectral solver"
            self.solver.start_with_inducing_rows(gram.detach(), *labelled, offset, scale)
        return self

    def update(self, precision: Tensor, shift: Tensor, max_step: float = math.inf) -> None:
        """Cov f_k = (Gram⁻¹ + diag h_k)⁻¹ and m_k = (Cov f_k) κ_k, eqs. 41 and 42, for sites h and κ, each (N, K)."""
        self.solver.update(precision, shift, max_step)

    def bound(self) -> Tensor:
        """−Σ_k KL(q(f_k) ‖ p(f_k))."""
        return -self.solver.kl().sum()

    @property
    def marginals(self) -> tuple[Tensor, Tensor]:
        """The mean and variance of f at the labelled rows, each (N, K)."""
        return self.solver.mean, self.solver.variance

    def mean_at(self, cross: Tensor) -> Tensor:
        """(M, K) at new rows, from k(x, Z), (M, Z)."""
        return self.solver.mean_at(cross)

    def forward(self, cross: Tensor, prior: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and variance of f at new rows, each (M, K), from k(x, Z), (M, Z), and k(x, x), (M,)."""
        return self.solver.mean_at(cross), self.solver.variance_at(cross, prior)
