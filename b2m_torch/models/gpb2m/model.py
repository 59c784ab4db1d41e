"""GP-B²M (Shi, Yu and Yu, NeurIPS 2021). docs/model.md has the equations and the symbols."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import torch
from gpytorch.kernels import Kernel
from torch import Tensor

from b2m_torch._utils.options import Count, Flag, NonNegative, Positive, Seed, checked
from b2m_torch._utils.precision import full_precision
from b2m_torch.data.groups import Groups, checked_groups, with_rivals_absent
from b2m_torch.data.labels import as_labels, label_rates
from b2m_torch.data.loaders import as_training_data, is_loader, labelled_parts
from b2m_torch.data.rows import Rows
from b2m_torch.errors import InputError
from b2m_torch.features.covariance import Points, rbf
from b2m_torch.features.kernel import RowKernel
from b2m_torch.features.scaling import FeatureKind
from b2m_torch.models.base import THRESHOLD_ROWS, Model
from b2m_torch.models.decisions import FEW_UNLABELLED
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
from b2m_torch.models.streaming.steps import Parts
from b2m_torch.models.streaming.stream import GROWTH, STEP_ROWS, Stream
from b2m_torch.prediction import Prediction

MAX_COMPONENTS = 50
MOST_DENSE_ROWS = 400  # that a stream rests on, with the dense solver
HELD_PER_INDUCING = 10  # the most rows in a stream's sample, for each inducing row
MOST_HELD_ROWS = 8000  # unless there are more inducing rows


class GPB2M(Model):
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
        self.settings = settings
        self.chunk_size = chunk_size
        self.report: FitReport | None = None

        # The options choose the parts. Nothing below asks which were chosen.
        is_augmented = inference == "augmented"
        self.kernel = RowKernel(kernel, features, jitter)
        self.mixture = BernoulliMixture()
        self.gate = GPGate(solver=solver)
        self.likelihood: Likelihood = AuxiliaryVariables() if is_augmented else OneVsRest()
        self.weighting: AverageOverDraws
        if settings.sharpen:
            self.weighting = Sharpened()
        elif is_augmented:
            self.weighting = AverageOverDraws()
        else:
            self.weighting = AtTheMean()
        self.head = LabelHead() if settings.label_wise else MixtureHead()
        self.takes_hints = settings.label_wise
        if solver == "dense":  # every row of its fit is an inducing one
            n_dense = min(n_inducing, MOST_DENSE_ROWS)
            self.stream = Stream(n_dense, most_held=n_dense)
        else:
            most_held = min(HELD_PER_INDUCING * n_inducing, MOST_HELD_ROWS)
            self.stream = Stream(n_inducing, most_held=max(most_held, n_inducing))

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
        if self.stream.has_begun:
            raise InputError("The bound needs all labelled rows, and after partial_fit the model no longer has them.")
        return self.inference.bound(self.labels)

    def strategy_kernel(self) -> RowKernel:
        return self.kernel

    def predict_points(self, points: Points, rows: Rows | None = None) -> Prediction:
        """The prediction for embedded rows. Unlike a call of the model, it passes gradients to them."""
        self._require_fit()
        x = Inputs(points, self.kernel(points), rows)
        weights, variance = self.weighting.moments(self.inference, x.cross, self.kernel.diagonal(points))
        return self.head(Prediction(weights, self.mixture.mean, weight_variance=variance), x, self.groups)

    def inputs(self, rows: Rows) -> Inputs:
        """The rows with their embedding and k(x, Z), as the head takes them."""
        points = self.kernel.embed(rows)
        return Inputs(points, self.kernel(points), rows)

    # Fitting. `Model.fit` checks the input and calls `_fit_steered`; all the work is in `_fit_parts`.

    def fit(self, x: Any, y: Any = None, **options: Any) -> Self:
        """As `Model.fit`. A loader of more than 50,000 rows or 256 MiB is learned in one pass, by `partial_fit`."""
        if y is not None or not is_loader(x) or options.get("steered") is not None:
            super().fit(x, y, **options)
        else:
            self._fit_loader(x, options)
        self.stream.drop_rows()
        return self

    def _fit_loader(self, loader: Any, options: dict[str, Any]) -> None:
        batches = labelled_parts(loader)
        rows, labels, is_all = next(batches)
        if is_all:
            super().fit(rows, labels, **options)
            return

        if options.get("unlabeled") is None:
            options["unlabeled"] = rows
        inducing, others = np.split(rows.shuffled(0), [self.stream.n_inducing])
        super().fit(rows[inducing], labels[inducing], **options)
        try:
            self.stream.drop_rows()
            self.stream.open(self.labels[:0], rows)
            self.stream.offer(rows[inducing], self.labels, self.kernel.layout, n_rows=None)
            self.stream.rest_on_the_sample(is_renewal=False)
            if len(others):
                self.partial_fit(rows[others], labels[others])
            for batch, batch_labels, _ in batches:
                self.partial_fit(batch, batch_labels)
        except BaseException:
            self.store(labels=torch.empty(0))  # half a fit must not pass for a whole one
            raise

    def _fit(self, rows: Rows, y: Tensor, pool: Rows) -> None:
        self._fit_parts(rows, y, pool)

    def _fit_steered(self, rows: Rows, y: Tensor, pool: Rows, steered: np.ndarray | None) -> None:
        self._fit_parts(rows, y, pool, steered=steered)

    def _fit_parts(
        self, rows: Rows, y: Tensor, pool: Rows, *, steered: np.ndarray | None = None, earlier: Points | None = None
    ) -> None:
        """Fit the kernel, the three factors and the head to labels y, (N, L), and forget any stream's steps.

        Args:
            earlier: rows that are embedded already, and come before `rows` in y. The embedding then stays as it is.
        """
        settings = self.settings
        generator = torch.Generator().manual_seed(settings.seed)
        n_components = settings.n_components or min(max(len(y) // 2, 2), MAX_COMPONENTS)
        n_inducing = min(len(y), settings.n_inducing) if settings.solver == "spectral" else len(y)
        n_outputs = settings.n_mixtures * n_components + self.head.n_outputs_per_label * y.shape[1]
        solver = SOLVERS[settings.solver]().to(y)
        solver.check_fits(len(y), n_inducing, n_outputs)

        self._start_mixture(rows, y, n_components, generator)  # a warm start reads the last fit's kernel and solver
        self.gate.solver = solver

        if earlier is None:
            self.kernel.fit(pool, rows, y)
            self.stream.store(n_pool=torch.tensor(len(pool)))
            points = self.kernel.embed(rows)
        else:
            points = earlier.followed_by(self.kernel.embed(rows))
        inducing = points
        if n_inducing < len(y):
            chosen = rows.shuffled(settings.seed)[:n_inducing]
            inducing = points.take(torch.from_numpy(chosen).to(y.device))
        self.kernel.anchor_at(inducing)
        if settings.learn_kernel:
            self._learn_kernel(points, y, generator)

        x = Inputs(points, self.kernel(points), rows if earlier is None else None)
        self.report = self._infer(x, y, rho=settings.rho)
        self.weighting.fit(self.inference, generator)
        self.head.fit(self.inference, x, Labelled(y, self.groups, steered), pool, self.inputs, self.kernel.gram)
        self.stream.drop_steps(like=y)

    def _start_mixture(self, rows: Rows, y: Tensor, n_components: int, generator: torch.Generator) -> None:
        settings = self.settings
        rates = label_rates(y)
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

    def _learn_kernel(self, points: Points, y: Tensor, generator: torch.Generator) -> None:
        """Variational EM on the kernel's parameters, starting from those that the user gave."""
        self.kernel.forget_learning()
        for _ in range(kernel_learning.ROUNDS):
            self._infer(Inputs(points, self.kernel(points)), y, rho=0)
            kernel_learning.improve_kernel(self.kernel, points, self.inference, generator)

    def _infer(self, x: Inputs, y: Tensor, *, rho: float) -> FitReport:
        """Start the gate at its prior, and run the coordinate ascent."""
        settings = self.settings
        mean = self.likelihood.prior_mean(self.mixture.shares)
        if x.cross.shape[1] < len(y):  # only some labelled rows are inducing ones
            gram = self.kernel.gram()
            labelled = (x.cross, self.kernel.diagonal(x.points))
        else:
            gram = self.kernel.with_jitter(x.cross)
            labelled = None
        self.gate.start(gram, len(mean), mean=mean, variance=settings.prior_variance, labelled=labelled)
        return self.inference.run(y, max_sweeps=settings.max_sweeps, tolerance=settings.tolerance, rho=rho)

    # Streams

    @checked
    def partial_fit(
        self, x: Any, y: Any = None, *, groups: Iterable[Iterable[int]] | None = None, n_rows: Count | None = None
    ) -> Self:
        """Learn from one more batch, which is as for `fit`. Batches should come in a random order.

        Args:
            groups: as for `fit`. Only the first batch needs them.
            n_rows: the size of the whole set, if you pass over it more than once. Without it, every row counts as new.
        """
        self._warn_of_gradients(x)
        rows, labels = as_training_data(x, y)
        if self.is_fitted:
            rows, labels = self._checked_batch(rows, labels, groups)
            groups = self.groups
        else:
            groups = checked_groups(groups or (), labels.shape[1])
        labels = with_rivals_absent(labels, groups).to(self.labels)

        with torch.inference_mode(False), torch.no_grad(), full_precision():
            if self.is_fitted:
                self.stream.open(self.labels, rows)
                n_inducing = self.stream.room(n_rows)
            else:
                self.stream.drop_rows()
                self.stream.drop_steps(like=labels)
                self.stream.open(labels[:0], rows)
                n_inducing = self.stream.n_inducing
            if n_inducing:
                self._take(rows[:n_inducing], labels[:n_inducing], groups, n_rows, is_inducing=True)
            for start in range(n_inducing, len(rows), STEP_ROWS):
                part = slice(start, start + STEP_ROWS)
                self._take(rows[part], labels[part], groups, n_rows, is_inducing=False)
        return self

    def _checked_batch(self, rows: Rows, y: Tensor, groups: Iterable[Iterable[int]] | None) -> tuple[Rows, Tensor]:
        """A batch with the model's columns and labels. One that has others is refused before any of it is learned."""
        if groups is not None and checked_groups(groups, self.labels.shape[1]) != self.groups:
            raise InputError("These are not the groups that the model began with.")
        rows = rows.matched(int(self.n_features), self.columns)
        self.predict_proba(rows[:1])
        return rows, as_labels(y, len(rows), self.labels.shape[1])

    def _take(self, rows: Rows, y: Tensor, groups: Groups, n_rows: int | None, *, is_inducing: bool) -> None:
        """Learn part of a batch by a fit to the held rows, if one is due, and else by steps."""
        stream = self.stream
        layout = self.kernel.layout if self.is_fitted else rows.block_shapes
        stepped = stream.offer(rows, y, layout, n_rows)
        is_full = not stream.room(n_rows)
        has_grown = int(stream.n_given) + len(stream.held) >= GROWTH * len(self.labels)

        if self.is_fitted and stream.review(self.kernel, self.labels):
            self._renew(groups)
        elif is_inducing and (is_full or has_grown):
            self._grow(stream.held.rows(layout), groups, is_full=is_full)
        else:
            for start in range(0, len(stepped), STEP_ROWS):
                part = stepped[start : start + STEP_ROWS]
                self._step(rows[part], y[torch.from_numpy(part).to(y.device)], groups, n_rows)

    def _grow(self, rows: Rows, groups: Groups, *, is_full: bool) -> None:
        """Fit to a stream's first rows, which are all held, after those of any `fit` that it went on from."""
        stream = self.stream
        if stream.n_given:
            earlier = self.kernel.anchors.take(torch.arange(int(stream.n_given), device=self.labels.device))
            labels = torch.cat([self.labels[: len(earlier.rows)], stream.held.labels])
            self._fit_parts(rows, labels, pool=rows, earlier=earlier)
            self.store(labels=labels, f1_thresholds=torch.empty(0))
            self._threshold_rows = (rows, rows, False)
        else:
            super().fit(rows, stream.held.labels, groups=groups)
            stream.rest_on_the_sample(is_renewal=False)
        if is_full:
            stream.store(n_given=torch.tensor(stream.n_inducing))
        self._begin_steps(rows[-STEP_ROWS:], with_held_out=not is_full)

    def _renew(self, groups: Groups) -> None:
        """Fit to the stream's sample alone, which gives a new scale and new inducing rows."""
        held = self.stream.held
        rows = held.rows(self.kernel.layout)
        order = rows.shuffled(self.settings.seed)  # so that the last rows, which set the thresholds, are like all
        rows = rows[order]
        super().fit(rows, held.labels[torch.from_numpy(order).to(held.labels.device)], groups=groups)
        self.stream.rest_on_the_sample(is_renewal=True)
        self._begin_steps(rows[-STEP_ROWS:], with_held_out=True)

    def _begin_steps(self, rows: Rows, *, with_held_out: bool) -> None:
        """Start the steps from the last fit. The rows are like those to come."""
        held_out = self.head.held_out_probabilities() if with_held_out else None
        recent = self.labels[:0] if held_out is None else held_out
        self.stream.steps.begin(self._parts, self.inputs(rows), self.labels, recent)

    def _step(self, rows: Rows, y: Tensor, groups: Groups, n_rows: int | None) -> None:
        stream = self.stream
        if not stream.has_begun:
            self._begin_steps(rows, with_held_out=bool(stream.n_given < stream.n_inducing))
        stream.steps.take(self._parts, self.inputs(rows), y, groups, n_rows, is_sorted=bool(stream.order.is_sorted))
        self.store(f1_thresholds=torch.empty(0))

    @property
    def _parts(self) -> Parts:
        return Parts(self.kernel, self.inference, self.weighting, self.head)

    def _like_new(self) -> tuple[Tensor, bool] | None:
        """The probabilities that set the thresholds, and whether they had hints. A stream gives its latest rows'."""
        recent = self.stream.steps.recent
        if not self.stream.has_begun or (len(recent) < FEW_UNLABELLED and self._threshold_rows):
            return super()._like_new()
        has_hints = isinstance(self.head, LabelHead) and self.head.hint_weights.shape[1] > 0
        return recent, has_hints

    @property
    def _evidence(self) -> Tensor:
        """Labels that show which have been seen absent, and present. Of a stream, two rows (2, L) stand for all."""
        if not self.stream.has_begun:
            return self.labels
        return torch.where(self.stream.steps.counts > 0, self.labels.new_tensor([[0], [1]]), torch.nan)

    # Predicting

    def _predict(self, rows: Rows) -> Prediction:
        return self.predict_points(self.kernel.embed(rows), rows)

    def _probabilities(self, rows: Rows) -> Tensor:
        return self._marginals(self.inputs(rows))

    def _held_out_probabilities(self, rows: Rows) -> Tensor:
        from_folds = self.head.held_out_probabilities()
        if from_folds is not None:
            return from_folds
        others = rows.shuffled(self.settings.seed)[len(self.kernel.anchor_rows) :]
        if len(others) >= FEW_UNLABELLED:  # the gate cannot fit a row closely that is not among the inducing ones
            return self.predict_proba(rows[others[:THRESHOLD_ROWS]])
        return self._marginals(Inputs(self.kernel.anchors, self.kernel.left_out_cross()))

    def _weights(self, x: Inputs) -> Tensor:
        """The mixture weights π, (M, R·K)."""
        return self.weighting(self.inference, x.cross, self.kernel.diagonal(x.points))

    def _marginals(self, x: Inputs) -> Tensor:
        """p, (M, L), without the cost of the joint distribution."""
        return self.head.probabilities((self._weights(x) @ self.mixture.mean).clamp(max=1), x, self.groups)

    def _values_per_row(self) -> int:
        return max(len(self.mixture.a), 5 * self.labels.shape[1], self.kernel.values_per_row())
