"""GP-B²M (Shi, Yu and Yu, NeurIPS 2021). docs/model.md has the equations and the symbols."""

import copy
from dataclasses import asdict, dataclass
from typing import Any, Self

import torch
from gpytorch.kernels import Kernel
from torch import Tensor
from torch.nn.functional import pad

from b2m_torch.data.labels import label_rates
from b2m_torch.data.rows import Rows
from b2m_torch.errors import InputError
from b2m_torch.features import kernel as kernels
from b2m_torch.features.embedding import LENGTH_SCALE, Embedding
from b2m_torch.features.hyperparameters import Recipe
from b2m_torch.models.base import FEW_UNLABELLED, THRESHOLD_ROWS, Model
from b2m_torch.models.gpb2m.auxiliary import AuxiliaryVariables
from b2m_torch.models.gpb2m.default.label_head import LabelWise
from b2m_torch.models.gpb2m.default.one_vs_rest import OneVsRest
from b2m_torch.models.gpb2m.gate import GPGate
from b2m_torch.models.gpb2m.mixture import BernoulliMixture
from b2m_torch.models.gpb2m.settings import checked_settings
from b2m_torch.models.gpb2m.solvers import SOLVERS
from b2m_torch.models.gpb2m.start import cluster_label_sets
from b2m_torch.models.gpb2m.weighting import logistic_softmax, sharpened_weights, sharpness, weight_moments
from b2m_torch.prediction import Prediction

N_DRAWS = 64
MAX_COMPONENTS = 50
LABEL_WISE_WEIGHT = 0.1  # of the component with independent labels, which covers label sets that no profile does


@dataclass(frozen=True)
class FitReport:
    converged: bool
    changes: list[float]  # the summed squared change of φ and m in each sweep
    bounds: list[float]  # the evidence lower bound after each sweep of the augmented inference
    n_components: int  # in each mixture, after pruning

    @property
    def sweeps(self) -> int:
        return len(self.changes)


class GPB2M(Model):
    """A Bayesian Bernoulli mixture over label sets, whose weights are Gaussian processes of the features.

    An option that is None takes the value that suits the inference.

    Args:
        inference: "one_vs_rest" (Newton steps), or "augmented" (the paper's, whose bound never falls).
        n_components: K in each mixture. By default half the number of labelled rows, from 2 to 50.
        n_mixtures: R, the number of mixtures from different starts that are averaged.
        label_wise: whether each label also gets a Gaussian process of its own.
        kernel: any GPyTorch kernel, on the prepared features. It is copied, and its parameters stay as given.
            By default, an RBF kernel on an embedding that adapts to the pool and the labels.
        features: "auto", "counts", "table", "coordinates" or "raw".
        prior: "label_rate" for Beta(r_l, 1 − r_l), or a pair (a, b) for every label.
        prior_variance: the factor on the kernel, for the gate.
        sharpen: whether to stretch the gate at prediction, which the augmented bound leaves too flat.
        rho: ρ. A component smaller than ρ times the mean size is dropped after the fit.
        solver: "spectral", or "dense" for the exact equations at a cubic cost.
        n_inducing: past this many labelled rows, the spectral solver builds its basis from that many of them, so that
            its cost grows in proportion to the rows.
        jitter: added to the Gram matrix's diagonal.
        max_sweeps, tolerance: a fit ends after that many sweeps, or at that summed squared change of φ and m.
        warm_start: whether a fit starts from the last one's components, so that a pruned K is carried forward.
        chunk_size: rows predicted at a time. It changes memory, not results.
        seed: fixes the start and the draws.

    The gate has C outputs: R·K for the mixtures, followed by L label-wise ones.
    """

    name = "b2m"
    recipe = Recipe()
    draws: Tensor  # standard normal, (S, R·K). Every row uses the same, so its scores do not depend on the others.
    sharpness: Tensor  # τ

    def __init__(
        self,
        *,
        inference: str = "one_vs_rest",
        n_components: int | None = None,
        n_mixtures: int | None = None,
        label_wise: bool | None = None,
        kernel: Kernel | None = None,
        features: str = "auto",
        prior: str | tuple[float, float] = "label_rate",
        prior_variance: float | None = None,
        sharpen: bool | None = None,
        rho: float = 0.0,
        solver: str = "spectral",
        n_inducing: int = 2000,
        jitter: float = 1e-3,
        max_sweeps: int | None = None,
        tolerance: float | None = None,
        warm_start: bool = False,
        chunk_size: int | None = None,
        seed: int = 0,
    ) -> None:
        settings = checked_settings(locals())
        if not isinstance(kernel, Kernel | None):
            raise InputError(f"kernel must be a GPyTorch kernel, such as gpytorch.kernels.RBFKernel(), not {kernel!r}.")
        super().__init__("draws", "sharpness")
        self.settings, self.chunk_size = settings, settings.chunk_size
        self.report: FitReport | None = None

        self.embedding = Embedding(features, adaptive=kernel is None)
        self.mixture = BernoulliMixture(settings.n_mixtures)
        kernel = kernels.rbf(LENGTH_SCALE) if kernel is None else copy.deepcopy(kernel).to(self.labels)
        self.gate = GPGate(kernel, SOLVERS[solver](), settings.jitter)
        self.likelihood = AuxiliaryVariables() if inference == "augmented" else OneVsRest()
        self.label_wise = LabelWise() if settings.label_wise else None

    @classmethod
    def paper(cls, **options: Any) -> Self:
        """The paper's model, settings (appendix D.1) and inference, in float64. Options replace single settings."""
        published = {
            "inference": "augmented",
            "n_components": 25,
            "kernel": kernels.rbf(1.0),
            "features": "raw",
            "prior": (1.0, 1.0),
            "prior_variance": 1.0,
            "sharpen": False,
            "rho": 0.75,
            "solver": "dense",
            "jitter": 1e-3,
            "max_sweeps": 20,
            "tolerance": 1e-3,
        }
        model = cls(**published | options).double()
        model.name = "b2m_paper"
        return model

    def options(self) -> dict[str, Any]:
        kernel = None if self.embedding.space.adaptive else kernels.describe(self.gate.kernel)
        return {**asdict(self.settings), "kernel": kernel}

    def elbo(self) -> Tensor:
        """The evidence lower bound of the fitted labels, constants included. Of several mixtures, the mean bound."""
        self._require_fit()
        return self._bound(self.labels)

    def _fit(self, rows: Rows, y: Tensor, pool: Rows) -> None:
        settings, generator = self.settings, torch.Generator().manual_seed(self.settings.seed)
        self._start(rows, y, pool, generator)

        changes, bounds = [], []
        for _ in range(settings.max_sweeps):
            changes.append(self._sweep(y))
            if settings.inference == "augmented":
                bounds.append(self._bound(y))
            if settings.tolerance and changes[-1] <= settings.tolerance:  # with none, no sweep waits for a GPU
                break
        if settings.rho > 0:
            self._prune(y)

        n_outputs = len(self.mixture.a)
        self.report = FitReport(
            bool(changes[-1] <= settings.tolerance),
            torch.stack(changes).tolist(),
            torch.stack(bounds).tolist() if bounds else [],
            n_outputs // settings.n_mixtures,
        )
        half = torch.randn(N_DRAWS // 2, n_outputs, generator=generator)
        self.store(draws=torch.cat([half, -half]))
        if settings.sharpen:
            sites = self.likelihood.sites(self.mixture.responsibilities)
            self.store(sharpness=sharpness(*self.gate.marginals, *sites, self.mixture.shares))

    def _start(self, rows: Rows, y: Tensor, pool: Rows, generator: torch.Generator) -> None:
        settings, rates = self.settings, label_rates(y)
        n_components = settings.n_components or min(max(len(y) // 2, 2), MAX_COMPONENTS)
        n_inducing = min(len(y), settings.n_inducing) if settings.solver == "spectral" else len(y)
        n_outputs = settings.n_mixtures * n_components + settings.label_wise * len(rates)
        self.gate.solver.check_fits(len(y), n_inducing, n_outputs)
        if self._continues(rows, y, n_components):
            phi = self.mixture.assign(y, self._weights(*self.gate(self.embedding(rows))).log())
        else:
            phi = cluster_label_sets(y, rates, settings.n_mixtures, n_components, generator)
        if isinstance(settings.prior, str):
            self.mixture.start(y, phi, rates, 1 - rates)
        else:
            self.mixture.start(y, phi, *(torch.full_like(rates, value) for value in settings.prior))

        self.embedding.fit_pool(pool, self.recipe)
        self.embedding.fit_labels(rows, y, self.recipe)
        points, shares = self.embedding(rows), self.mixture.shares
        offset = torch.zeros_like(shares) if settings.inference == "augmented" else shares.logit(1e-6)
        scale = torch.full_like(offset, settings.prior_variance)
        if self.label_wise is not None:
            self.label_wise.fit(points.rows, y, rates.logit(), self.recipe)
            offset = torch.cat([offset, rates.logit()])
            scale = pad(scale, (0, len(rates)), value=self.recipe.label_variance)
        inducing = None
        if n_inducing < len(y):
            inducing = torch.from_numpy(rows.shuffled(settings.seed)[:n_inducing]).to(y.device)
        self.gate.start(points, offset, scale, inducing)
        self.likelihood.update(*self.gate.marginals)

    def _continues(self, rows: Rows, y: Tensor, n_components: int) -> bool:
        """Whether to start from the last fit. A K that has grown with the rows needs a fresh start."""
        if not (self.settings.warm_start and self.is_fitted):
            return False
        same_task = (int(self.n_features), self.labels.shape[1]) == (rows.width, y.shape[1])
        return same_task and (self.settings.rho > 0 or self.settings.n_mixtures * n_components == len(self.mixture.a))

    def _sweep(self, y: Tensor) -> Tensor:
        """Update each factor once, and return the summed squared change of φ and m."""
        phi, m = self.mixture.responsibilities, self.gate.solver.mean
        targets = phi if self.label_wise is None else torch.cat([phi, y], dim=1)
        self.gate.update(*self.likelihood.sites(targets), self.likelihood.max_step)
        self.likelihood.update(*self.gate.marginals)
        self.mixture.update(y, self._log_gate())
        return (self.mixture.responsibilities - phi).square().sum() + (self.gate.solver.mean - m).square().sum()

    def _log_gate(self) -> Tensor:
        return self._of_mixtures(self.likelihood.log_gate(*self.gate.marginals))

    def _bound(self, y: Tensor) -> Tensor:
        m, v, kl = map(self._of_mixtures, (*self.gate.marginals, self.gate.solver.kl()))
        total = self.mixture.bound(y) + self.likelihood.bound(self.mixture.responsibilities, m, v) - kl.sum()
        return total / self.settings.n_mixtures

    def _prune(self, y: Tensor) -> None:
        kept = self.mixture.large_components(self.settings.rho)
        self.mixture.keep(kept)
        self.gate.solver.keep(pad(kept, (0, len(self.gate.solver.offset) - len(kept)), value=True))
        # The rows of dropped components go to the others, so that q is a distribution again.
        self.likelihood.update(*self.gate.marginals)
        self.mixture.update_responsibilities(y, self._log_gate())

    def _predict(self, rows: Rows) -> Prediction:
        points = self.embedding(rows)
        mean, variance = self.gate(points)
        weights = self._weights(mean, variance)
        # The variance is the posterior's, but never more than weights of this size can have.
        spread = torch.minimum(self._weight_moments(mean, variance)[1], weights * (1 - weights))
        if self.label_wise is None:
            return Prediction(weights, self.mixture.mean, weight_variance=spread)
        rest = 1 - LABEL_WISE_WEIGHT
        return Prediction(
            pad(rest * weights, (0, 1), value=LABEL_WISE_WEIGHT),
            self.mixture.mean,
            row_components=(weights @ self.mixture.mean)[:, None],
            weight_variance=pad(rest**2 * spread, (0, 1)),
        ).with_probabilities(self._blend(points.rows, mean, weights))

    def _probabilities(self, rows: Rows) -> Tensor:
        if self._averages_draws:
            return self._predict(rows).probabilities
        points = self.embedding(rows)
        mean = self.gate.mean_at(points)
        return self._blend(points.rows, mean, self._weights_at(mean))

    def _held_out_probabilities(self, rows: Rows) -> Tensor:
        others = rows.shuffled(self.settings.seed)[len(self.gate.rows) :]
        if len(others) >= FEW_UNLABELLED:  # the gate cannot fit a row closely that is not among the inducing ones
            return self.predict_proba(rows[others[:THRESHOLD_ROWS]])
        mean = self.gate.left_out_means()
        return self._blend(self.gate.rows, mean, self._weights_at(mean))

    def _blend(self, x: Tensor, mean: Tensor, weights: Tensor) -> Tensor:
        """p, (M, L), from prepared features, the gate's means (M, C) and the mixtures' weights (M, R·K)."""
        p = (weights @ self.mixture.mean).clamp(max=1)
        return p if self.label_wise is None else self.label_wise(x, mean[:, weights.shape[1] :], p)

    @property
    def _averages_draws(self) -> bool:
        """The paper averages π over draws of f. The other gates predict at the mean."""
        return self.settings.inference == "augmented" and not self.settings.sharpen

    def _weights(self, mean: Tensor, variance: Tensor) -> Tensor:
        return self._weight_moments(mean, variance)[0] if self._averages_draws else self._weights_at(mean)

    def _weights_at(self, mean: Tensor) -> Tensor:
        if self.settings.sharpen:
            return sharpened_weights(mean - self.gate.solver.mean.mean(0), self.mixture.shares, self.sharpness)
        return logistic_softmax(self._of_mixtures(mean), self.settings.n_mixtures)

    def _weight_moments(self, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        mean, variance = self._of_mixtures(mean), self._of_mixtures(variance)
        return weight_moments(mean, variance, self.draws, self.settings.n_mixtures)

    def _of_mixtures(self, outputs: Tensor) -> Tensor:
        """(..., C) without the label-wise outputs."""
        return outputs[..., : len(self.mixture.a)]

    def _values_per_row(self) -> int:
        return max(len(self.gate.rows), len(self.gate.solver.offset), self.embedding.space.features.values_per_row())
