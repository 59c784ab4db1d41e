"""The four-parameter kernel on GPyTorch, and the marginal likelihood that the searches maximise."""

import math
from typing import Any, NamedTuple, Self

import gpytorch
import numpy as np
import torch
from gpytorch.constraints import Positive
from gpytorch.distributions import MultivariateNormal
from linear_operator.utils.errors import NanError, NotPSDError
from scipy.optimize import minimize
from torch import Tensor, nn

from b2m_torch._utils.linalg import squared_distances, squared_lengths
from b2m_torch.models.cs_bpca_gp.objective import Box

# The logarithms of c₁, ℓ, s₀, c₂ and the noise variance.
BOX = Box(
    start=np.log([1.0, 0.5, 1.0, 1.0, 0.5]),
    lower=np.log([1e-4, 1e-4, 1e-5, 1e-4, 1e-3]),
    upper=np.log([10.0, 100.0, 1e5, 10.0, 10.0]),
)
ROUNDING = 1e-13  # times its trace, on a Gram matrix's diagonal: large raw features would round the noise away


class Geometry(NamedTuple):
    """All that the kernel needs of pairs of rows. It is computed once, and is small however wide the rows are."""

    distances: Tensor  # |x − x'|²
    inner: Tensor  # x · x'

    @classmethod
    def between(cls, x: Tensor, other: Tensor) -> Self:
        """(M, N) in float64, for dense or sparse rows (M, D) and (N, D)."""
        x, other = x.double(), other.double()
        distances = squared_distances(x, other)
        return cls(distances, (squared_lengths(x)[:, None] + squared_lengths(other) - distances) / 2)

    @classmethod
    def diagonal(cls, x: Tensor) -> Self:
        """(M,) for each row with itself."""
        lengths = squared_lengths(x.double())
        return cls(torch.zeros_like(lengths), lengths)

    def take(self, rows: Tensor, columns: Tensor) -> "Geometry":
        return Geometry(*(values.index_select(0, rows).index_select(1, columns) for values in self))


class FourParameterKernel(gpytorch.kernels.Kernel):
    """k(x, x') = c₁ exp(−|x − x'|² / 2ℓ²) + c₂ (s₀² + x · x').

    GPyTorch takes dense inputs only, so this kernel's inputs are positions in a geometry.
    """

    def __init__(self, geometry: Geometry, log_parameters: Tensor) -> None:
        super().__init__()
        self.geometry = geometry
        self.log_parameters = nn.Parameter(log_parameters.to(geometry.inner, copy=True))

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **_: Any) -> Tensor:
        values = self.on(self.geometry.take(x1[:, 0], x2[:, 0]))
        return values.diagonal() if diag else values

    def on(self, pairs: Geometry) -> Tensor:
        c1, length_scale, s0, c2 = self.log_parameters.exp()
        exponent = (pairs.distances * (-0.5 / length_scale**2)).clamp(min=-100)  # denormal numbers are slow
        return c1 * exponent.exp() + c2 * (s0**2 + pairs.inner)


class ExactTargets(gpytorch.models.ExactGP):
    """Zero-mean GPs for targets u (N, q) that share one kernel and one noise, given as five logarithms."""

    def __init__(self, geometry: Geometry, u: Tensor, log_parameters: Tensor) -> None:
        likelihood = gpytorch.likelihoods.GaussianLikelihood(noise_constraint=Positive(torch.exp, torch.log)).to(u)
        super().__init__(torch.arange(len(u), device=u.device), u.T, likelihood)
        self.kernel = FourParameterKernel(geometry, log_parameters[:4])
        self.likelihood.raw_noise.data.copy_(log_parameters[4:])

    def forward(self, positions: Tensor) -> MultivariateNormal:
        gram = self.kernel(positions).evaluate_kernel()
        rounding = ROUNDING * gram.diagonal().sum().detach()
        return MultivariateNormal(gram.to_dense().new_zeros(len(positions)), gram.add_diagonal(rounding))

    def marginal(self) -> MultivariateNormal:
        """N(0, C), with C = K + noise · I."""
        return self.likelihood(self(*self.train_inputs))

    def log_likelihood(self) -> Tensor:
        """ln p(u) / (N q), by Cholesky: above 800 rows GPyTorch would estimate it from random probes."""
        with gpytorch.settings.fast_computations(False, False, False):
            return self.marginal().log_prob(self.train_targets).sum() / self.train_targets.numel()


class MarginalLikelihood:
    """ln p(u) / (N q) as a function of the logarithms of the kernel's parameters, and of the noise if it is None."""

    @torch.inference_mode(False)  # gradients are needed whatever mode the caller is in, on copies made outside it
    def __init__(self, geometry: Geometry, u: Tensor, noise: float | None) -> None:
        self.fixed = [] if noise is None else [math.log(noise)]
        self.box = Box(*(side[: 5 - len(self.fixed)] for side in BOX))
        self.gp = ExactTargets(Geometry(*map(torch.clone, geometry)), u.clone(), self.completed(self.box.start))
        self.evaluations = 0

    def completed(self, point: np.ndarray) -> Tensor:
        """All five logarithms."""
        return torch.from_numpy(np.append(point, self.fixed))

    @torch.no_grad()
    def __call__(self, point: np.ndarray) -> float:
        value = self._at(point)
        return -math.inf if value is None else float(value)

    def maximise_by_gradients(self) -> np.ndarray:
        bounds = list(zip(self.box.lower, self.box.upper, strict=True))
        return minimize(self._loss, self.box.start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6).x

    @torch.inference_mode(False)
    @torch.enable_grad()
    def _loss(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        if (value := self._at(point)) is None:
            return math.inf, np.zeros_like(point)
        gradient = torch.cat(torch.autograd.grad(value, [self.gp.kernel.log_parameters, self.gp.likelihood.raw_noise]))
        return -float(value.detach()), -gradient[: len(point)].cpu().numpy()

    def _at(self, point: np.ndarray) -> Tensor | None:
        self.evaluations += 1
        values = self.completed(point)
        self.gp.kernel.log_parameters.data.copy_(values[:4])
        self.gp.likelihood.raw_noise.data.copy_(values[4:])
        try:
            return self.gp.log_likelihood()
        except (NotPSDError, NanError):
            return None
