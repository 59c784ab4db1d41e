"""A multi-output Gaussian process with a learned covariance between labels."""

from typing import Any, NamedTuple

import torch
from gpytorch.kernels import IndexKernel
from torch import Tensor
from torch.distributions import LowRankMultivariateNormal

from b2m_torch._utils.limits import check_memory
from b2m_torch._utils.linalg import squared_distances
from b2m_torch._utils.options import Count, Positive, Seed, checked
from b2m_torch.data.labels import label_rates
from b2m_torch.data.rows import Rows
from b2m_torch.features.covariance import Points, covariance, rbf
from b2m_torch.features.scaling import Features
from b2m_torch.models.base import Model
from b2m_torch.models.calibration import Platt
from b2m_torch.models.descent import descend
from b2m_torch.prediction import Prediction

LENGTH_SCALES = (0.25, 0.5, 1.0, 2.0)  # in root mean squared distances between labelled rows
SIGNAL_TO_NOISE = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0)
LEAST_NOISE = 1e-2
PRIOR_DEVIATION = 0.5  # of the logarithm of each label's variances, around the values that all labels share


class Start(NamedTuple):
    """The best fit in which labels are independent and alike: B = signal · I and Σ = noise · I."""

    log_likelihood: float
    length_scale: float
    signal: float
    noise: float
    eigenvalues: Tensor  # s of K = U diag(s) Uᵀ, (N,)
    eigenvectors: Tensor  # U, (N, N)


class MultiOutputGP(Model):
    """Regresses the standardised labels T (N, L) with the covariance K ⊗ B + I ⊗ Σ, exactly.

    K is an RBF kernel, B = W Wᵀ + diag(v), and Σ is diagonal noise. With P such that Pᵀ Σ P = I and Pᵀ B P = diag(λ),
    the entries of Uᵀ T P are independent, with variances s_i λ_j + 1, so no NL × NL matrix is ever made.
    An unknown label stands at its rate.

    Args:
        rank: the columns of W, or L if that is smaller.
        length_scale: of K. By default, the likeliest of a few.
        steps: of L-BFGS on the marginal likelihood of W, v and Σ.
        features: the kind of features; see `Features`.
        seed: taken like every model's; nothing is drawn.
    """

    name = "mogp"
    rows: Tensor  # the prepared labelled rows, (N, D)
    fitted_length_scale: Tensor
    label_covariance: Tensor  # B, (L, L)
    noise: Tensor  # diag Σ, (L,)
    row_eigenvalues: Tensor  # s, (N,)
    row_eigenvectors: Tensor  # U, (N, N)
    label_eigenvalues: Tensor  # λ, (L,)
    coefficients: Tensor  # the posterior mean is k(x, labelled) @ coefficients, (N, L)
    left_out_scores: Tensor  # each labelled row's posterior mean given the others, (N, L)

    @checked
    def __init__(
        self,
        *,
        rank: Count = 5,
        length_scale: Positive | None = None,
        steps: Count = 30,
        features: str = "auto",
        seed: Seed = 0,
    ) -> None:
        spectra = ("row_eigenvalues", "row_eigenvectors", "label_eigenvalues")
        super().__init__(
            "rows", "fitted_length_scale", "label_covariance", "noise", "coefficients", "left_out_scores", *spectra
        )
        self.rank, self.length_scale, self.steps, self.seed = rank, length_scale, steps, seed
        self.features, self.platt = Features(features), Platt()

    def options(self) -> dict[str, Any]:
        plain = ("rank", "length_scale", "steps", "seed")
        return {name: getattr(self, name) for name in plain} | {"features": self.features.requested_kind}

    @torch.no_grad()
    def target_variances(self, x: Any) -> Tensor:
        """(M, L). A row's Σ ln is ln det of the predictive covariance of its standardised labels, noise included."""
        return torch.cat([self._target_variances(chunk) for chunk in self._chunks(x)])

    def _fit(self, rows: Rows, y: Tensor, pool: Rows) -> None:
        (n, n_labels), rank = y.shape, min(self.rank, y.shape[1])
        n_bytes = 64 * (n**2 + n_labels**2 + y.numel() * rank)
        check_memory(n_bytes, "The multi-output GP", "Take a sample of the rows, or keep the most frequent labels")
        self.features.fit(pool)
        self.store(rows=self.features(rows)[0])
        x, t = self.rows.double(), standardised(y)
        start = max((_start(x, t, scale) for scale in self._length_scales(x)), key=lambda fit: fit.log_likelihood)
        s, u = start.eigenvalues, start.eigenvectors
        b, noise = _learn_label_covariance(u.T @ t, start, rank, self.steps)

        lam, vectors = torch.linalg.eigh(b / noise.outer(noise).sqrt())
        p = vectors / noise.sqrt()[:, None]
        p_inverse = (noise[:, None] * p).T
        precision = 1 / (s.outer(lam) + 1)
        alpha = u @ (u.T @ t @ p * precision)  # one column for each independent GP
        self.store(fitted_length_scale=torch.tensor(start.length_scale), label_covariance=b, noise=noise)
        self.store(row_eigenvalues=s, row_eigenvectors=u, label_eigenvalues=lam, coefficients=alpha * lam @ p_inverse)
        self.store(left_out_scores=t - alpha / (u.square() @ precision) @ p_inverse)
        self.platt.fit(self.left_out_scores, y)

    def _length_scales(self, x: Tensor) -> list[float]:
        if self.length_scale is not None:
            return [self.length_scale]
        distance = float(squared_distances(x, x).mean().sqrt())
        return [factor * (distance if distance > 1e-6 else 1.0) for factor in LENGTH_SCALES]

    def _predict(self, rows: Rows) -> Prediction:
        scores = self._kernel_to_labelled(rows) @ self.coefficients.double()
        return Prediction.independent(self.platt(scores.to(self.coefficients)))

    def _target_variances(self, rows: Rows) -> Tensor:
        s, lam = self.row_eigenvalues.double(), self.label_eigenvalues.double()
        projections = self._kernel_to_labelled(rows) @ self.row_eigenvectors.double()
        latent = lam - projections.square() @ (lam.square() / (s.outer(lam) + 1))
        # Going back from T P to T adds ln det Σ, which the L targets share equally.
        return (latent.clamp(min=0) + 1).to(self.noise) * self.noise.log().mean().exp()

    def _kernel_to_labelled(self, rows: Rows) -> Tensor:
        return _kernel(self.features(rows)[0].double(), self.rows.double(), float(self.fitted_length_scale))

    def _held_out_probabilities(self, rows: Rows) -> Tensor:
        return self.platt(self.left_out_scores)

    def _values_per_row(self) -> int:
        return max(*self.labels.shape, self.features.values_per_row())


def standardised(y: Tensor) -> Tensor:
    """T, (N, L) in float64."""
    rates = label_rates(y.double())
    return ((y - rates) / (rates * (1 - rates)).sqrt()).nan_to_num(0.0)


def _kernel(x: Tensor, other: Tensor, length_scale: float) -> Tensor:
    return covariance(rbf(length_scale).to(x.device, x.dtype), Points.of(x), Points.of(other))


def _start(x: Tensor, t: Tensor, length_scale: float) -> Start:
    s, u = torch.linalg.eigh(_kernel(x, x, length_scale))
    s = s.clamp(min=0)
    power = (u.T @ t).square().mean(1)
    ratios = s.new_tensor(SIGNAL_TO_NOISE)
    shapes = ratios.outer(s) + 1
    noises = (power / shapes).mean(1).clamp(min=LEAST_NOISE)
    variances = noises[:, None] * shapes
    log_likelihood, best = (-(variances.log() + power / variances).sum(1) / 2).max(0)
    return Start(float(log_likelihood), length_scale, float(ratios[best] * noises[best]), float(noises[best]), s, u)


def _learn_label_covariance(rotated: Tensor, start: Start, rank: int, steps: int) -> tuple[Tensor, Tensor]:
    """B and diag Σ, given Uᵀ T, whose row i is N(0, s_i B + Σ).

    They are learned in units of the start, with a prior that holds them near it: the likelihood alone would send the
    variances of a label with no positives to zero.
    """
    s, n_labels = start.eigenvalues[:, None], rotated.shape[1]
    with torch.random.fork_rng(devices=[]):  # its constructor draws from the global generator
        index_kernel = IndexKernel(num_tasks=n_labels, rank=rank).to(rotated)
    smooth = rotated * s / (start.signal * s + start.noise)
    directions = torch.linalg.eigh(smooth.T @ smooth).eigenvectors[:, -rank:]
    index_kernel.covar_factor.copy_(directions)
    index_kernel.var = rotated.new_ones(n_labels)
    log_noise = rotated.new_zeros(n_labels, requires_grad=True)

    def loss() -> Tensor:
        w, v, signal = index_kernel.covar_factor, index_kernel.var, start.signal * s
        factor, diagonal = signal.sqrt()[..., None] * w, signal * v + start.noise * log_noise.exp()
        rows = LowRankMultivariateNormal(torch.zeros_like(v), factor, diagonal, validate_args=False)
        penalty = (v.log().square() + log_noise.square()).sum() / PRIOR_DEVIATION**2 + w.square().sum()
        return (penalty / 2 - rows.log_prob(rotated).sum()) / len(rotated)

    descend(loss, [*index_kernel.parameters(), log_noise], steps)
    return start.signal * index_kernel.covar_matrix.to_dense(), start.noise * log_noise.exp()
