"""The gate: one Gaussian process for each output, all with the same kernel and labelled rows."""

import math

import torch
from gpytorch.kernels import Kernel
from torch import Tensor

from b2m_torch._utils.stateful import Stateful
from b2m_torch.features.kernel import Points, covariance, prior_variance
from b2m_torch.models.gpb2m.solvers import Solver, SpectralSolver


class GPGate(Stateful):
    """q(f), held by a solver."""

    rows: Tensor  # the two blocks of the points Z: the labelled rows, or the inducing ones among them
    others: Tensor

    def __init__(self, kernel: Kernel, solver: Solver, jitter: float = 0.0) -> None:
        super().__init__("rows", "others")
        self.kernel = kernel
        self.solver = solver
        self.jitter = jitter

    def start(self, points: Points, offset: Tensor, scale: Tensor, inducing: Tensor | None = None) -> None:
        """Begin at the prior f_c ~ GP(offset_c, scale_c · kernel). `inducing` has positions among the points."""
        z = points if inducing is None else points.take(inducing)
        self.store(rows=z.rows, others=z.others)
        if inducing is None:
            self.solver.start(self.gram(), offset, scale)
        else:
            assert isinstance(self.solver, SpectralSolver)
            cross, prior = covariance(self.kernel, points, z), prior_variance(self.kernel, points)
            self.solver.start_with_inducing_rows(self.gram(), cross, prior, offset, scale)

    def update(self, precision: Tensor, shift: Tensor, max_step: float = math.inf) -> None:
        """Cov f_c = (Gram⁻¹ + diag h_c)⁻¹ and m_c = (Cov f_c) κ_c, eqs. 41 and 42, for sites (N, C)."""
        self.solver.update(precision, shift, max_step)

    @property
    def points(self) -> Points:
        return Points(self.rows, self.others)

    @property
    def marginals(self) -> tuple[Tensor, Tensor]:
        """The mean and variance of f at the labelled rows, each (N, C)."""
        return self.solver.mean, self.solver.variance

    def gram(self) -> Tensor:
        gram = covariance(self.kernel, self.points, self.points)
        gram.diagonal().add_(self.jitter)
        return gram

    def left_out_means(self) -> Tensor:
        """Roughly what the mean at each row of Z would be without its own site, (Z, C).

        That is m − u · coefficient, where u is the kernel's variance at the row given the other rows. One u serves all
        outputs: the one for sites of a typical precision.
        """
        gram = self.gram()
        mean, gram = self.solver.mean_at(gram), gram.double()
        noise = gram.diagonal().mean() / 2
        gram.diagonal().add_(noise)
        unexplained = 1 / torch.cholesky_inverse(torch.linalg.cholesky(gram)).diagonal() - noise
        return mean - unexplained.to(mean)[:, None] * self.solver.coefficients

    def mean_at(self, x: Points) -> Tensor:
        """(M, C)."""
        return self.solver.mean_at(covariance(self.kernel, x, self.points))

    def forward(self, x: Points) -> tuple[Tensor, Tensor]:
        """The mean and variance of f at new rows, each (M, C)."""
        cross = covariance(self.kernel, x, self.points)
        return self.solver.mean_at(cross), self.solver.variance_at(cross, prior_variance(self.kernel, x))
