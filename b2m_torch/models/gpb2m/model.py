"""GP-B²M (Shi, Yu and Yu, NeurIPS 2021). docs/model.md has the equations and the symbols."""

from dataclasses import asdict
from typing import Any, Self

import numpy as np
import torch
from gpytorch.kernels import Kernel
from torch import Tensor

from b2m_torch._utils.options import Count, Flag, NonNegative, Positive, Seed, checked
from b2m_torch.data.labels import label_rates
from b2m_torch.data.rows import Rows
from b2m_torch.errors import InputError
from b2m_torch.features.covariance import Points, rbf
from b2m_torch.features.kernel import RowKernel
from b2m_torch.features.scaling import FeatureKind
from b2m_torch.models.base import FEW_UNLABELLED, THRESHOLD_ROWS
from b2m_torch.models.default.label_head import LabelHead
from b2m_torch.models.default.one_vs_rest import OneVsRest
from b2m_torch.models.default.weighting import AtTheMean, Sharpened
from b2m_torch.models.gpb2m import kernel_learning
from b2m_torch.models.gpb2m.auxiliary import AuxiliaryVariables
from b2m_torch.models.gpb2m.gate import GPGate, SolverName
from b2m_torch.models.gpb2m.head import Inputs, Labelled, MixtureHead
from b2m_torch.models.gpb2m.inference import FitReport, Inference, Likelihood
from b2m_torch.models.gpb2m.mixture import BernoulliMixture
from b2m_torch.models.gpb2m.settings import BetaPrior, InferenceName, complete_settings
from b2m_torch.models.gpb2m.solvers import SOLVERS
from b2m_torch.models.gpb2m.weighting import AverageOverDraws
from b2m_torch.models.streaming.model import Streaming
from b2m_torch.models.streaming.steps import Parts
from b2m_torch.prediction import Prediction

MAX_COMPONENTS = 50
MOST_DENSE_ROWS = 400  # that a stream rests on, with the dense solver


class GPB2M(Streaming):
    """A Bayesian Bernoulli mixture over label sets, whose weights are Gaussian processes of the features.

    An option that is None takes the value that suits the inference.

    Args:
        inference: "one_vs_rest" (Newton steps), or "augmented" (the paper's, whose bound never falls).
        n_components: K in each mixture. By default half the number of labelled rows, from 2 to 50.
        n_mixtures: R, the number of mixtures from different starts that are averaged.
        label_wise: whether each label also gets a Gaussian process of its own.
        kernel: any GPyTorch kernel, on the prepared features. It is copied to `kernel.function`. By default, an RBF
            kernel on an embedding that adapts to the pool and the labels.
        learn_kernel: whether each fit learns that copy's parameters, starting from those given.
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
    """

    name = "b2m"

    @checked
    def __init__(
        self,
        *,
        inference: InferenceName = "one_vs_rest",
        n_components: Count | None = None,
        n_mixtures: Count | None = None,
        label_wise: Flag | None = None,
        kernel: Kernel | None = None,
        learn_kernel: Flag = False,
        features: FeatureKind = "auto",
        prior: BetaPrior = "label_rate",
        prior_variance: Positive | None = None,
        sharpen: Flag | None = None,
        rho: NonNegative = 0.0,
        solver: SolverName = "spectral",
        n_inducing: Count = 2000,
        jitter: NonNegative = 1e-3,
        max_sweeps: Count | None = None,
        tolerance: NonNegative | None = None,
        warm_start: Flag = False,
        chunk_size: Count | None = None,
        seed: Seed = 0,
    ) -> None:
        settings = complete_settings(locals())
        if not isinstance(kernel, Kernel | None):
            raise InputError(f"kernel must be a GPyTorch kernel, such as gpytorch.kernels.RBFKernel(), not {kernel!r}.")
        super().__init__()
        self.settings, self.chunk_size = settings, chunk_size
        self.report: FitReport | None = None

        # The options choose the parts. Nothing below asks which were chosen.
        is_augmented = inference == "augmented"
        self.kernel = RowKernel(kernel, features, jitter)
        self.mixture, self.gate = BernoulliMixture(), GPGate(solver=solver)
        self.likelihood: Likelihood = AuxiliaryVariables() if is_augmented else OneVsRest()
        self.weighting = Sharpened() if settings.sharpen else AverageOverDraws() if is_augmented else AtTheMean()
        self.head = LabelHead() if settings.label_wise else MixtureHead()
        self.takes_hints = settings.label_wise

    @classmethod
    def paper(cls, **options: Any) -> Self:
        """The paper's model, settings (appendix D.1) and inference, in float64. Options replace single settings."""
        published = {
            "inference": "augmented",
            "n_components": 25,
            "kernel": rbf(1.0),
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
        options = asdict(self.settings) | {"kernel": self.kernel.description(as_given=self.settings.learn_kernel)}
        if not self.settings.learn_kernel:
            del options["learn_kernel"]  # a study finds its stored runs by these options, and older runs lack it
        return options

    @property
    def inference(self) -> Inference:
        return Inference(self.mixture, self.gate, self.likelihood)

    def elbo(self) -> Tensor:
        """The evidence lower bound of the fitted labels, constants included. Of several mixtures, the mean bound."""
        self._require_fit()
        if self.steps.has_begun:
            raise InputError("The bound needs all labelled rows, and after partial_fit the model no longer has them.")
        return self.inference.bound(self.labels)

    def strategy_kernel(self) -> RowKernel:
        return self.kernel

    def predict_points(self, points: Points, rows: Rows | None = None) -> Prediction:
        """For embedded rows. Unlike a call of the model, it passes gradients to them."""
        self._require_fit()
        x = Inputs(points, self.kernel(points), rows)
        weights, variance = self.weighting.moments(self.inference, x.cross, self.kernel.diagonal(points))
        return self.head(Prediction(weights, self.mixture.mean, weight_variance=variance), x, self.groups)

    def inputs(self, rows: Rows) -> Inputs:
        points = self.kernel.embed(rows)
        return Inputs(points, self.kernel(points), rows)

    def _fit(self, rows: Rows, y: Tensor, pool: Rows) -> None:
        self._fit_steered(rows, y, pool, None)

    def _fit_steered(self, rows: Rows, y: Tensor, pool: Rows, steered: np.ndarray | None) -> None:
        self._fit_points(rows, y, pool, steered)
        self._forget_the_stream()

    @property
    def _parts(self) -> Parts:
        return Parts(self.kernel, self.inference, self.weighting, self.head)

    @property
    def _most_anchors(self) -> int:
        return (
            min(self.settings.n_inducing, MOST_DENSE_ROWS)
            if self.settings.solver == "dense"
            else self.settings.n_inducing
        )

    def _fit_points(
        self, rows: Rows, y: Tensor, pool: Rows, steered: np.ndarray | None, earlier: Points | None = None
    ) -> None:
        """With `earlier` rows, which come first in y and are embedded already, the embedding stays as it is."""
        settings, generator = self.settings, torch.Generator().manual_seed(self.settings.seed)
        n_components = settings.n_components or min(max(len(y) // 2, 2), MAX_COMPONENTS)
        n_anchors = min(len(y), settings.n_inducing) if settings.solver == "spectral" else len(y)
        n_outputs = settings.n_mixtures * n_components + self.head.n_outputs_per_label * y.shape[1]
        SOLVERS[settings.solver]().to(y).check_fits(len(y), n_anchors, n_outputs)
        self._start_mixture(rows, y, n_components, generator)
        self.gate.solver = SOLVERS[settings.solver]().to(y)

        if earlier is None:
            self.kernel.fit(pool, rows, y)
        x = anchors = self.kernel.embed(rows) if earlier is None else earlier.followed_by(self.kernel.embed(rows))
        if n_anchors < len(y):
            anchors = x.take(torch.from_numpy(rows.shuffled(settings.seed)[:n_anchors]).to(y.device))
        self.kernel.anchor_at(anchors)
        if settings.learn_kernel:
            self.kernel.forget_learning()
            for _ in range(kernel_learning.ROUNDS):
                self._infer(Inputs(x, self.kernel(x)), y, rho=0)
                kernel_learning.improve_kernel(self.kernel, x, self.inference, generator)

        labelled = Inputs(x, self.kernel(x), rows if earlier is None else None)
        self.report = self._infer(labelled, y, rho=settings.rho)
        self.weighting.fit(self.inference, generator)
        self.head.fit(self.inference, labelled, Labelled(y, self.groups, steered), pool, self.inputs, self.kernel.gram)

    def _start_mixture(self, rows: Rows, y: Tensor, n_components: int, generator: torch.Generator) -> None:
        settings, rates = self.settings, label_rates(y)
        prior = (rates, 1 - rates) if isinstance(settings.prior, str) else settings.prior
        if self._continues(rows, y, n_components):
            phi = self.mixture(y, self._weights(self.inputs(rows)).log())
            self.mixture.start_from(y, phi, prior=prior, n_mixtures=settings.n_mixtures)
        else:
            self.mixture.start(y, n_components, prior=prior, n_mixtures=settings.n_mixtures, generator=generator)

    def _continues(self, rows: Rows, y: Tensor, n_components: int) -> bool:
        """Whether to start from the last fit. A K that has grown with the rows needs a fresh start."""
        if not (self.settings.warm_start and self.is_fitted) or len(rows) < len(y):
            return False
        same_task = (int(self.n_features), self.labels.shape[1]) == (rows.width, y.shape[1])
        return same_task and (self.settings.rho > 0 or self.settings.n_mixtures * n_components == len(self.mixture.a))

    def _infer(self, x: Inputs, y: Tensor, *, rho: float) -> FitReport:
        """Start the gate at its prior, and run the coordinate ascent."""
        settings, mean = self.settings, self.likelihood.prior_mean(self.mixture.shares)
        if x.cross.shape[1] < len(y):
            gram, labelled = self.kernel.gram(), (x.cross, self.kernel.diagonal(x.points))
        else:
            gram, labelled = self.kernel.with_jitter(x.cross), None
        self.gate.start(gram, len(mean), mean=mean, variance=settings.prior_variance, labelled=labelled)
        return self.inference.run(y, max_sweeps=settings.max_sweeps, tolerance=settings.tolerance, rho=rho)

    def _predict(self, rows: Rows) -> Prediction:
        return self.predict_points(self.kernel.embed(rows), rows)

    def _probabilities(self, rows: Rows) -> Tensor:
        return self._marginals(self.inputs(rows))

    def _held_out_probabilities(self, rows: Rows) -> Tensor:
        if (from_folds := self.head.held_out_probabilities()) is not None:
            return from_folds
        others = rows.shuffled(self.settings.seed)[len(self.kernel.anchor_rows) :]
        if len(others) >= FEW_UNLABELLED:  # the gate cannot fit a row closely that is not among the inducing ones
            return self.predict_proba(rows[others[:THRESHOLD_ROWS]])
        return self._marginals(Inputs(self.kernel.anchors, self.kernel.left_out_cross()))

    def _weights(self, x: Inputs) -> Tensor:
        return self.weighting(self.inference, x.cross, self.kernel.diagonal(x.points))

    def _marginals(self, x: Inputs) -> Tensor:
        """p, (M, L), without the cost of the joint distribution."""
        return self.head.probabilities((self._weights(x) @ self.mixture.mean).clamp(max=1), x, self.groups)

    def _values_per_row(self) -> int:
        return max(len(self.mixture.a), 5 * self.labels.shape[1], self.kernel.values_per_row())
