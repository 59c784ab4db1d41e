"""Posteriors of C latent functions with one Gram matrix, given Gaussian sites.

Output c has the prior f ~ N(offset_c, s_c Gram), and row n adds the site exp(κ_nc f − h_nc f² / 2).
A solver does not know where the sites came from. The Gram matrix is that of Z rows: all N labelled ones, or for
the spectral solver some of them, the inducing rows.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor

from b2m_torch._utils.limits import check_memory
from b2m_torch._utils.stateful import Stateful

STEPS_WITHIN_NEWTON = 2  # of conjugate gradients, since the next Newton step corrects what they leave
SitesAt = Callable[[Tensor], tuple[Tensor, Tensor]]


class Solver(Stateful, ABC):
    offset: Tensor  # (C,)
    scale: Tensor  # s, (C,)
    mean: Tensor  # m at the labelled rows, (N, C)
    variance: Tensor  # v at the labelled rows, (N, C)
    coefficients: Tensor  # (Z, C): the mean at a new row is offset + k(x, Z) coefficients
    per_output: tuple[str, ...] = ("offset", "scale", "mean", "variance", "coefficients")  # last axis C

    @abstractmethod
    def check_fits(self, n_rows: int, n_inducing: int, n_outputs: int) -> None:
        """Refuse a problem that is too large, before anything is allocated."""

    @abstractmethod
    def start(self, gram: Tensor, offset: Tensor, scale: Tensor) -> None:
        """Set the posterior to the prior."""

    @abstractmethod
    def sibling(self, offset: Tensor, scale: Tensor) -> "Solver":
        """A solver for other outputs on the same rows, at their prior. Nothing is factorised again."""

    @abstractmethod
    def update(self, precision: Tensor, shift: Tensor, max_step: float = math.inf) -> None:
        """Move the posterior toward the best one for the sites h and κ, each (N, C). The bound never falls.

        No mean at a labelled row moves by more than `max_step`.
        """

    @abstractmethod
    def kl(self) -> Tensor:
        """KL(q(f_c) ‖ p(f_c)), (C,)."""

    @abstractmethod
    def variance_at(self, cross: Tensor, prior: Tensor) -> Tensor:
        """(M, C), from k(x, Z), (M, Z), and k(x, x), (M,)."""

    def mode(self, sites_at: SitesAt, n_steps: int, max_step: float) -> Tensor:
        """The coefficients after Newton steps, for sites that depend on the mean. The solver is then spent."""
        for _ in range(n_steps):
            self.update(*sites_at(self.mean), max_step)
        return self.coefficients

    def mean_at(self, cross: Tensor) -> Tensor:
        """(M, C), from k(x, Z), (M, Z)."""
        return self.offset + cross @ self.coefficients

    def keep(self, outputs: Tensor) -> None:
        self.store(**{name: self.get_buffer(name)[..., outputs] for name in self.per_output})

    def _step_share(self, new_mean: Tensor, max_step: float) -> Tensor:
        """(C,) how much of the way to the new mean each output may go."""
        return (max_step / (new_mean - self.mean).abs().amax(0).clamp(min=1e-12)).clamp(max=1)

    def _start_at_prior(self, n_anchors: int, prior: Tensor, offset: Tensor, scale: Tensor) -> None:
        """`prior` is k(x, x) at the labelled rows, (N,)."""
        self.store(offset=offset, scale=scale, mean=offset.repeat(len(prior), 1), variance=prior[:, None] * scale)
        self.store(coefficients=prior.new_zeros(n_anchors, len(offset)))


class DenseSolver(Solver):
    """Eqs. 41 and 42 through the Cholesky factor of B = I + √h s Gram √h. The reference, at O(C N³)."""

    gram: Tensor  # (N, N)
    precision: Tensor  # h, (N, C)
    log_det: Tensor  # ln det B, (C,)
    per_output = (*Solver.per_output, "precision", "log_det")

    def __init__(self) -> None:
        super().__init__(*self.per_output, "gram")

    def check_fits(self, n_rows: int, n_inducing: int, n_outputs: int) -> None:
        check_memory(40 * n_outputs * n_rows**2, f"The dense solver on {n_rows:,} rows", "Use solver='spectral'")

    def start(self, gram: Tensor, offset: Tensor, scale: Tensor) -> None:
        self._start_at_prior(len(gram), gram.diagonal(), offset, scale)
        self.store(gram=gram, precision=torch.zeros_like(self.mean), log_det=torch.zeros_like(offset))

    def sibling(self, offset: Tensor, scale: Tensor) -> "DenseSolver":
        other = DenseSolver().to(self.gram)
        other.start(self.gram, offset, scale)
        return other

    def update(self, precision: Tensor, shift: Tensor, max_step: float = math.inf) -> None:
        self.store(precision=precision)
        gram, s = self.gram.double(), self.scale.double()
        root, factor = self._factorise()
        pull = s * (shift - precision * self.offset).double()
        correction = root * torch.cholesky_solve(root * (gram @ pull).T[..., None], factor)
        coefficients = pull - s * correction[..., 0].T
        share = self._step_share(self.offset + gram @ coefficients, max_step)
        coefficients = self.coefficients.double().lerp(coefficients, share)
        self.store(
            coefficients=coefficients,
            mean=self.offset + gram @ coefficients,
            variance=self._variance(root, factor, gram, gram.diagonal()),
            log_det=2 * factor.diagonal(dim1=1, dim2=2).log().sum(1),
        )

    def kl(self) -> Tensor:
        # tr((s Gram)⁻¹ Cov) − N = −Σ_n h v, so no inverse is needed.
        distance = (self.coefficients * (self.mean - self.offset) / self.scale).sum(0)
        return (distance - (self.precision * self.variance).sum(0) + self.log_det) / 2

    def kl_from(self, gram: Tensor) -> Tensor:
        """Its sum is that of `kl` for the prior with another Gram matrix, at the same q(f)."""
        (root, factor), s = self._factorise(), self.scale.double()[:, None, None]
        explained = torch.linalg.solve_triangular(factor, root * s * self.gram, upper=False)
        mean = (self.mean - self.offset).double().T[..., None]
        moment = ((s * self.gram - explained.mT @ explained + mean @ mean.mT) / s).mean(0)  # of (f − offset) / √s

        def surprise(own: Tensor) -> Tensor:
            lower = torch.linalg.cholesky(own.double())
            return torch.cholesky_solve(moment, lower).trace() / 2 + lower.diagonal().log().sum()

        return self.kl() + (surprise(gram) - surprise(self.gram)).to(gram)

    def variance_at(self, cross: Tensor, prior: Tensor) -> Tensor:
        root, factor = self._factorise()
        parts = zip(cross.double().split(256), prior.split(256), strict=True)  # each part takes (C, N, 256) numbers
        return torch.cat([self._variance(root, factor, *part) for part in parts]).to(cross)

    def _factorise(self) -> tuple[Tensor, Tensor]:
        """√h, (C, N, 1), and the Cholesky factor of B, (C, N, N)."""
        root = self.precision.double().sqrt().T[..., None]
        b = (root * self.scale[:, None, None] * root.mT).mul_(self.gram)
        b.diagonal(dim1=1, dim2=2).add_(1)
        return root, torch.linalg.cholesky(b)

    def _variance(self, root: Tensor, factor: Tensor, cross: Tensor, prior: Tensor) -> Tensor:
        explained = torch.linalg.solve_triangular(factor, root * cross.T, upper=False).square_().sum(1).T
        return self.scale * (prior[:, None] - self.scale * explained).clamp(min=0)


class SpectralSolver(Solver):
    """f = offset + Φ w, where Gram = U E Uᵀ and Φ = k(X, Z) U / √E, with q(w) = N(w, diag V). O(C N Z) an update."""

    rotation: Tensor  # U / √E, (Z, Z)
    basis: Tensor  # Φ, (N, Z); only updates need it
    unexplained: Tensor  # k(x, x) − |Φ|² at the labelled rows, (N,); 0 where Z is all of them
    weight_mean: Tensor  # w, (Z, C)
    weight_variance: Tensor  # V, (Z, C)
    per_output = (*Solver.per_output, "weight_mean", "weight_variance")

    def __init__(self, steps: int = 3) -> None:
        super().__init__(*self.per_output, "rotation", unsaved=("basis", "unexplained"))
        self.steps = steps

    def check_fits(self, n_rows: int, n_inducing: int, n_outputs: int) -> None:
        n_values = 6 * n_inducing**2 + n_rows * (3 * n_inducing + 14 * n_outputs)
        advice = "Use fewer rows or labels, or a smaller n_inducing"
        check_memory(self.mean.element_size() * n_values, f"A fit to {n_rows:,} labelled rows", advice)

    def start(self, gram: Tensor, offset: Tensor, scale: Tensor) -> None:
        self.store(basis=self._factorise(gram), unexplained=gram.new_zeros(len(gram)))
        self._start_outputs(offset, scale)

    def start_with_inducing_rows(
        self, gram: Tensor, cross: Tensor, prior: Tensor, offset: Tensor, scale: Tensor
    ) -> None:
        """For k(X, Z), (N, Z), and k(x, x), (N,), of the labelled rows."""
        self._factorise(gram)
        basis = cross @ self.rotation
        self.store(basis=basis, unexplained=(prior - basis.square().sum(1)).clamp(min=0))
        self._start_outputs(offset, scale)

    def sibling(self, offset: Tensor, scale: Tensor) -> "SpectralSolver":
        other = SpectralSolver(self.steps).to(self.basis)
        other.store(rotation=self.rotation, basis=self.basis, unexplained=self.unexplained)
        other._start_outputs(offset, scale)
        return other

    def _start_outputs(self, offset: Tensor, scale: Tensor) -> None:
        self._start_at_prior(len(self.rotation), self.basis.square().sum(1) + self.unexplained, offset, scale)
        self.store(weight_mean=torch.zeros_like(self.coefficients), weight_variance=scale.expand_as(self.coefficients))

    def _factorise(self, gram: Tensor) -> Tensor:
        """Set the rotation, and give U √E."""
        eigenvalues, vectors = torch.linalg.eigh(gram)
        floor = (torch.finfo(gram.dtype).eps * eigenvalues[-1]).clamp(min=1e-5)  # below it lies rounding error
        root = eigenvalues.maximum(floor).sqrt()
        self.store(rotation=vectors / root)
        return vectors * root

    def update(self, precision: Tensor, shift: Tensor, max_step: float = math.inf) -> None:
        self._update_weights(precision, shift, max_step, self.steps if max_step == math.inf else STEPS_WITHIN_NEWTON)
        self.store(coefficients=self.rotation @ self.weight_mean)
        self.store(variance=(self.basis.square() @ self.weight_variance).addr_(self.unexplained, self.scale))

    def mode(self, sites_at: SitesAt, n_steps: int, max_step: float) -> Tensor:
        for steps_left in reversed(range(n_steps)):  # far from the mode, a rough direction will do
            self._update_weights(*sites_at(self.mean), max_step, 1 if steps_left else STEPS_WITHIN_NEWTON)
        return self.rotation @ self.weight_mean

    def _update_weights(self, precision: Tensor, shift: Tensor, max_step: float, n_steps: int) -> None:
        """V = 1 / ((Φ²)ᵀ h + 1/s), and conjugate-gradient steps on (Φᵀ diag(h) Φ + I/s) w = Φᵀ(κ − h · offset)."""
        basis, s = self.basis, self.scale
        variance = torch.addmm(1 / s, basis.square().T, precision).reciprocal_()  # also the preconditioner
        w, f = conjugate_gradients(
            basis, precision, shift, (self.weight_mean, self.mean), (1 / s, 0.0), variance, n_steps
        )
        share = self._step_share(f, max_step)
        w, f = self.weight_mean.lerp(w, share), self.mean.lerp(f, share)
        self.store(weight_mean=w, weight_variance=variance, mean=f)

    def rest_on(self, rotation: Tensor, mean: Tensor, variance: Tensor) -> None:
        """Predict from weights that were learned elsewhere, each (R, C), on the basis k(x, Z) rotation."""
        self.store(rotation=rotation, weight_mean=mean, weight_variance=variance, coefficients=rotation @ mean)

    def kl(self) -> Tensor:
        ratio = self.weight_variance / self.scale
        return (ratio + self.weight_mean.square() / self.scale - 1 - ratio.log()).sum(0) / 2

    def variance_at(self, cross: Tensor, prior: Tensor) -> Tensor:
        """Φ*² V + s (k(x, x) − |Φ*|²), with Φ* = k(x, Z) U / √E."""
        squared = (cross @ self.rotation).square()
        return squared @ self.weight_variance + self.scale * (prior - squared.sum(1)).clamp(min=0)[:, None]


def conjugate_gradients(
    basis: Tensor,
    precision: Tensor,
    shift: Tensor,
    start: tuple[Tensor, Tensor],
    prior: tuple[Tensor, Tensor | float],
    variance: Tensor,
    n_steps: int,
) -> tuple[Tensor, Tensor]:
    """Steps from w, (Z, C), and its f, (N, C), toward the best ones for these sites.

    `prior` is a diagonal precision for w and its shift, and `variance` the preconditioner, (Z, C).
    """
    (w, f), (prior_precision, prior_shift), tiny = start, prior, torch.finfo(basis.dtype).tiny
    residual = torch.addmm(prior_shift - w * prior_precision, basis.T, shift.addcmul(precision, f, value=-1))
    direction = variance * residual
    size = (residual * direction).sum(0)
    for steps_left in reversed(range(n_steps)):
        f_direction = basis @ direction
        by_sites, by_prior = precision * f_direction, direction * prior_precision
        length = size / ((f_direction * by_sites).sum(0) + (direction * by_prior).sum(0)).clamp(min=tiny)
        w, f = w.addcmul(length, direction), f.addcmul(length, f_direction)
        if steps_left:
            residual = residual.addcmul(length, by_prior.addmm(basis.T, by_sites), value=-1)
            descent = variance * residual
            size, last_size = (residual * descent).sum(0), size
            direction = descent.addcmul(size / last_size.clamp(min=tiny), direction)
    return w, f


SOLVERS = {"spectral": SpectralSolver, "dense": DenseSolver}
