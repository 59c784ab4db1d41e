"""CS-BPCA-GP (Shi and Yu, ICML 2019). docs/cs_bpca_gp.md has the equations and the symbols."""

from dataclasses import asdict, dataclass, fields
from typing import Annotated, Any, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from b2m_torch._utils.limits import check_memory
from b2m_torch._utils.options import (
    Count,
    Number,
    Positive,
    Seed,
    among,
    checked,
)
from b2m_torch.data.labels import label_rates
from b2m_torch.data.rows import Rows
from b2m_torch.features.scaling import FeatureKind, Features
from b2m_torch.models.base import Model
from b2m_torch.models.calibration import Platt
from b2m_torch.models.cs_bpca_gp import bayesian_search
from b2m_torch.models.cs_bpca_gp.bpca import BayesianPCA
from b2m_torch.models.cs_bpca_gp.likelihood import Geometry, MarginalLikelihood
from b2m_torch.models.cs_bpca_gp.recovery import recover
from b2m_torch.models.cs_bpca_gp.sensing import n_measurements, sensing_matrix
from b2m_torch.models.cs_bpca_gp.simplex import Simplex
from b2m_torch.models.cs_bpca_gp.target_gp import TargetGP
from b2m_torch.prediction import Prediction

SEARCHES = ("gradient", "simplex", "bayesian")
CALIBRATION_ROWS = 500


@dataclass(frozen=True)
class SearchReport:
    log_likelihood: float  # the marginal likelihood reached, for each target and searched row
    evaluations: int  # of the likelihood, over all kernels


@dataclass(frozen=True)
class Settings:
    compression_rate: float | None
    kernels: str
    noise: float | None
    search: str
    search_rows: int | None
    reflection: float
    expansion: float
    contraction: float
    recovery_noise: float
    recovery_iterations: int
    features: str
    seed: int


class CSBPCAGP(Model):
    """Gaussian processes on a few targets, which compressed sensing and Bayesian PCA make of the labels.

    Args:
        compression_rate: measurements for each label, m / L. By default m follows the restricted-isometry bound.
        kernels: one kernel that is "shared" by all targets, or one "per_target".
        noise: the targets' noise variance. By default it is fitted with the kernel.
        search: how the kernel is fitted: "gradient", "simplex" (S-OPT) or "bayesian" (B-OPT).
        search_rows: the search sees at most this many labelled rows, or all if None. The fit uses all.
        reflection, expansion, contraction: β, γ and λ of the simplex search.
        recovery_noise: χ, the deviation that the recovery allows between A y and the predicted measurements.
        recovery_iterations: the first is linear; each further one makes the scores sparser, at O(m² L) a row.
        features: "auto", "counts", "table", "coordinates" or "raw".
        seed: fixes the sensing matrix, the searched rows and B-OPT's draws.
    """

    name = "cs_bpca_gp"
    sensing: Tensor  # A, (m, L)
    rates: Tensor  # of the labels, (L,); also their first variances in the recovery

    @checked
    def __init__(
        self,
        *,
        compression_rate: Annotated[Positive, Field(le=1)] | None = None,
        kernels: Annotated[str, among("choice of kernels", ("shared", "per_target"))] = "shared",
        noise: Positive | None = None,
        search: Annotated[str, among("search", SEARCHES)] = "gradient",
        search_rows: Count | None = 300,
        reflection: Positive = 1.0,
        expansion: Positive = 1.0,
        contraction: Annotated[Positive, Field(lt=1)] = 0.5,
        recovery_noise: Annotated[Number, Field(ge=1e-4, le=100)] = 0.02,
        recovery_iterations: Count = 1,
        features: FeatureKind = "auto",
        seed: Seed = 0,
    ) -> None:
        given = locals()
        super().__init__("sensing", "rates")
        self.settings = Settings(**{field.name: given[field.name] for field in fields(Settings)})
        self.features = Features(features)
        self.pca, self.gp, self.calibration = BayesianPCA(), TargetGP(), Platt()
        self.report: SearchReport | None = None

    @classmethod
    def paper(cls, **options: Any) -> Self:
        """The paper's settings, with S-OPT, in float64. Options replace single settings."""
        published: dict[str, Any] = {
            "compression_rate": 0.5,
            "kernels": "per_target",
            "noise": 1e-5,
            "search": "simplex",
            "search_rows": None,
            "recovery_noise": 0.1,
            "recovery_iterations": 50,
            "features": "raw",
        }
        return cls(**published | options).double()

    def options(self) -> dict[str, Any]:
        return asdict(self.settings)

    @torch.no_grad()
    def target_variances(self, x: Any) -> Tensor:
        """The predictive variance of each target, noise included, (M, q)."""
        return torch.cat([self.gp.variances(self.features(chunk)[0]).to(self.labels) for chunk in self._chunks(x)])

    def _fit(self, rows: Rows, y: Tensor, pool: Rows) -> None:
        settings = self.settings
        self._check_fits(len(y), n_kernels=1)
        u = self._fit_targets(y)
        groups = u.split(1, dim=1) if settings.kernels == "per_target" else (self._by_importance(u),)
        self._check_fits(len(y), len(groups))

        self.features.fit(pool)
        x = self.features(rows)[0]
        geometry, order = Geometry.between(x, x), torch.from_numpy(rows.shuffled(settings.seed)).to(u.device)
        left_out = self.gp.fit(x, geometry, u, self._search_kernels(geometry, groups, order[: settings.search_rows]))
        self.calibration.fit(self._scores(left_out[order[:CALIBRATION_ROWS]]), y[order[:CALIBRATION_ROWS]])

    def _check_fits(self, n_rows: int, n_kernels: int) -> None:
        check_memory(8 * n_rows**2 * (8 + 2 * n_kernels), f"CS-BPCA-GP on {n_rows:,} rows", "Take a sample of the rows")

    def _fit_targets(self, y: Tensor) -> Tensor:
        """u, (N, q) in float64. An unknown label counts as its rate."""
        rates = label_rates(y)
        filled = torch.where(y.isnan(), rates, y).double()
        m = n_measurements(filled, self.settings.compression_rate)
        check_memory(80 * m * len(rates), f"Compressing to {m:,} measurements", "Use a lower compression_rate")
        generator = torch.Generator().manual_seed(self.settings.seed)
        self.store(sensing=sensing_matrix(m, len(rates), generator), rates=rates)
        compressed = filled @ self.sensing.double().T
        self.pca.fit(compressed)
        return self.pca(compressed)

    def _by_importance(self, u: Tensor) -> Tensor:
        """The targets scaled by |w_g|. On equal terms, the many that are mostly noise would choose a shared kernel."""
        lengths = self.pca.loadings.double().norm(dim=0).clamp(min=1e-12)
        return u * lengths / lengths.square().mean().sqrt()

    def _search_kernels(self, geometry: Geometry, groups: tuple[Tensor, ...], rows: Tensor) -> Tensor:
        """The logarithms of each group's parameters, (G, 5), fitted to the labelled rows at these positions."""
        geometry = geometry.take(rows, rows)
        found, values, evaluations = [], [], 0
        for u in groups:
            likelihood = MarginalLikelihood(geometry, u[rows], self.settings.noise)
            point = self._maximise(likelihood)
            evaluations += likelihood.evaluations
            found.append(likelihood.completed(point))
            values.append(likelihood(point))
        self.report = SearchReport(float(np.mean(values)), evaluations)
        return torch.stack(found)

    def _maximise(self, likelihood: MarginalLikelihood) -> np.ndarray:
        settings = self.settings
        if settings.search == "simplex":
            simplex = Simplex(settings.reflection, settings.expansion, settings.contraction)
            return simplex.maximise(likelihood, likelihood.box)
        if settings.search == "bayesian":
            return bayesian_search.maximise(likelihood, likelihood.box, np.random.default_rng(settings.seed))
        return likelihood.maximise_by_gradients()

    def _scores(self, u: Tensor) -> Tensor:
        """(M, L) from targets (M, q)."""
        z, noise, iterations = self.pca.inverse(u), self.settings.recovery_noise, self.settings.recovery_iterations
        return recover(z, self.sensing.to(z), noise=noise, iterations=iterations, start=self.rates.to(z)).to(self.rates)

    def _predict(self, rows: Rows) -> Prediction:
        return Prediction.independent(self.calibration(self._scores(self.gp.means(self.features(rows)[0]))))

    def _values_per_row(self) -> int:
        return max(*self.labels.shape, self.features.values_per_row())
