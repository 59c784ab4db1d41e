"""The gate: one Gaussian process for each component, all with the same kernel."""

import math
from typing import Annotated, Any, Self

import torch
from gpytorch.kernels import Kernel
from linear_operator import LinearOperator, to_dense
from torch import Tensor

from b2m_torch._utils.options import Count, among, checked
from b2m_torch._utils.precision import full_precision
from b2m_torch._utils.shapes import check_shape
from b2m_torch._utils.stateful import Stateful
from b2m_torch.errors import InputError
from b2m_torch.models.gpb2m.inducing import InducingPosterior
from b2m_torch.models.gpb2m.solvers import SOLVERS, DenseSolver, Solver, SpectralSolver
from b2m_torch.models.gpb2m.sources import FromKernel, FromOperator
from b2m_torch.models.gpb2m.steps import Step

SolverName = Annotated[str, among("solver", SOLVERS)]


class GPGate(Stateful):
    """q(f_k) for K outputs. It sees only a kernel and Gaussian sites, so any kernel and likelihood will do.

    Args:
        solver: for a dense Gram matrix: "dense" for eqs. 41 and 42 exactly, at a cubic cost, or "spectral".
    """

    source: FromKernel | FromOperator | None  # only a gate on inducing points has one, and a `posterior`
    posterior: InducingPosterior

    @checked
    def __init__(self, *, solver: SolverName = "dense") -> None:
        super().__init__()
        self.solver: Solver = SOLVERS[solver]()
        self.source = None

    @checked
    def start(
        self,
        gram: Tensor | LinearOperator | Kernel,
        n_outputs: Count,
        *,
        inducing: Tensor | int | None = None,
        mean: Tensor | float = 0.0,
        variance: Tensor | float = 1.0,
        labelled: tuple[Tensor, Tensor] | None = None,
    ) -> Self:
        """Begin at the prior f_k ~ GP(mean_k, variance_k · kernel), on the device and in the dtype of what is given.

        Args:
            gram: the labelled rows' Gram matrix, (N, N), as a tensor or a lazy operator; or a GPyTorch kernel.
            inducing: for a kernel, points (Z, D), which become a parameter. For a matrix, how many of its rows, or
                their positions. An operator takes 256 unless told. Only on inducing points does it take minibatches.
            labelled: for the spectral solver, if `gram` is that of Z inducing rows: k(X, Z), (N, Z), and k(x, x), (N,).
        """
        if not isinstance(gram, Kernel) and (
            len(shape := tuple(getattr(gram, "shape", ()))) != 2 or len(set(shape)) != 1
        ):
            raise InputError(
                f"The gate needs a kernel, or a Gram matrix of the shape (rows, rows), not {tuple(shape)}."
            )
        self.source = (
            FromKernel(gram, inducing)
            if isinstance(gram, Kernel)
            else None
            if isinstance(gram, Tensor) and inducing is None
            else FromOperator(gram, inducing)
        )
        like: Any = inducing if isinstance(gram, Kernel) else gram
        if not like.dtype.is_floating_point:
            raise InputError(f"The Gram matrix must have floats, not {like.dtype}.")
        offset, scale = (torch.zeros(n_outputs, device=like.device, dtype=like.dtype) + own for own in (mean, variance))
        if self.source is not None:
            self.posterior = InducingPosterior().to(offset)
            self.posterior.start(len(self.source.points), offset.detach(), scale.detach())
        elif labelled is None:
            self.solver.to(offset).start(like.detach(), offset, scale)
        else:
            assert isinstance(self.solver, SpectralSolver), "inducing rows need the spectral solver"
            self.solver.to(offset).start_with_inducing_rows(like.detach(), *labelled, offset, scale)
        return self

    @full_precision()
    def forward(self, x: Tensor | LinearOperator | None = None, prior: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The mean and variance of f, each (M, K). On inducing points, they are differentiable.

        With a kernel, x is features, (M, D). With a matrix, it is k(x, X), (M, N), beside `prior`, k(x, x), (M,); or on
        inducing rows, positions among the labelled ones. With no x, they are those of all labelled rows.
        """
        self._require_start()
        if self.source is not None:
            return self.posterior(self.source(x, prior))
        if x is None:
            return self.solver.mean, self.solver.variance
        check_shape("cross", cross := to_dense(x), **{"rows": None, "labelled rows": len(self.solver.coefficients)})
        check_shape("prior", prior, rows=len(cross))
        cross, prior = cross.to(self.solver.offset), prior.to(self.solver.offset)  # type: ignore[union-attr]
        return self.solver.mean_at(cross), self.solver.variance_at(cross, prior)

    @torch.no_grad()
    @full_precision()
    def update(
        self,
        precision: Tensor,
        shift: Tensor,
        max_step: float = math.inf,
        *,
        x: Tensor | None = None,
        n_rows: int | None = None,
        step_size: float = 1.0,
    ) -> None:
        """Cov f_k = (Gram⁻¹ + diag h_k)⁻¹ and m_k = (Cov f_k) κ_k, eqs. 41 and 42, for sites h and κ, each (N, K).

        For a minibatch x of a set of `n_rows`, it takes a natural-gradient step toward that.
        """
        self._require_start()
        if self.source is None and (x is not None or step_size != 1 or n_rows not in (None, len(self.solver.mean))):
            raise InputError("A step from a minibatch needs inducing points. Give start a kernel, or inducing=.")
        if self.source is not None and max_step < math.inf:
            raise InputError("On inducing points, use step_size in the place of max_step.")
        basis = None if self.source is None else self.source(x)
        own, n = (self.solver, len(self.solver.mean)) if basis is None else (self.posterior, len(basis.phi))
        for name, sites in (("precision", precision), ("shift", shift)):
            check_shape(name, sites, rows=n, components=len(own.offset))
        if basis is None:
            self.solver.update(precision.to(own.offset), shift.to(own.offset), max_step)
        else:
            self.posterior.update(basis, precision, shift, Step.of(n, n_rows, step_size))

    def bound(self, gram: Tensor | None = None) -> Tensor:
        """−Σ_k KL(q(f_k) ‖ p(f_k)). The dense solver takes another Gram matrix for p, and passes it a gradient."""
        self._require_start()
        if gram is None:
            return -(self.solver if self.source is None else self.posterior).kl().sum()
        if self.source is not None or not isinstance(self.solver, DenseSolver):
            raise InputError(
                "Only the dense solver's bound takes a Gram matrix. Else the gradient comes through gate(x)."
            )
        check_shape("gram", gram := to_dense(gram), rows=len(self.solver.gram), columns=len(self.solver.gram))
        return -self.solver.kl_from(gram).sum()

    @property
    @torch.no_grad()
    def marginals(self) -> tuple[Tensor, Tensor]:
        """The mean and variance of f at the labelled rows, each (N, K)."""
        return self()

    def mean_at(self, cross: Tensor) -> Tensor:
        """(M, K) at new rows, from k(x, Z), (M, Z), without the cost of the variance."""
        return self.solver.mean_at(cross)

    def spectral(self) -> SpectralSolver:
        """Its solver from now on, with the prior and the marginals of the one that it had."""
        if not isinstance(old := self.solver, SpectralSolver):
            self.solver = SpectralSolver().to(old.offset)
            self.solver.store(**{name: old.get_buffer(name) for name in Solver.per_output})
        return self.solver  # type: ignore[return-value]

    def prepare_for(self, state: dict[str, Any], prefix: str) -> None:
        for name, own in (("rotation", SpectralSolver), ("gram", DenseSolver)):
            if f"{prefix}solver.{name}" in state and not isinstance(self.solver, own):
                self.solver = own().to(self.solver.offset)

    def _require_start(self) -> None:
        if self.source is None and not self.solver.offset.numel():
            raise InputError("This gate is not started yet. Call start(gram, n_outputs) first.")
