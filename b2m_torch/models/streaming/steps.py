"""A fitted model's step from one more batch. docs/default.md has the reasons."""

import copy
from typing import NamedTuple

import torch
from torch import Tensor

from b2m_torch._utils.stateful import Stateful
from b2m_torch.data.groups import Groups, normalised
from b2m_torch.features.kernel import RowKernel
from b2m_torch.models.default.blend import blend_step
from b2m_torch.models.default.label_head import LabelHead
from b2m_torch.models.default.one_vs_rest import OneVsRest
from b2m_torch.models.gpb2m.head import Inputs, MixtureHead
from b2m_torch.models.gpb2m.inference import Inference
from b2m_torch.models.gpb2m.steps import Step
from b2m_torch.models.gpb2m.weighting import AverageOverDraws
from b2m_torch.models.streaming.order import label_counts
from b2m_torch.models.streaming.weights import RunningWeights

WIDER = 4.0  # the priors' variance, over that of the fit, whose few Newton steps hold its weights back as well
BLEND_PACE = 4.0  # the blend follows a model that improves, so it goes by the latest quarter of the rows
RECENT_ROWS = 3000


class Parts(NamedTuple):
    """What a `GPB2M` is made of."""

    kernel: RowKernel
    factors: Inference
    weighting: AverageOverDraws
    head: MixtureHead


class Steps(Stateful):
    """The statistics of a stream's batches. They begin from a fit, and each step writes into that fit's parts."""

    rotation: Tensor  # U / √E for the R eigenvalues of k(Z, Z) that are more than jitter, (Z, R)
    centre: Tensor  # the rows' mean on that basis, (R,)
    n_rows: Tensor  # that the statistics stand for
    curvature: Tensor  # of a row's log loss in the blend's weights and in its label's intercept, (L, 6, 6)
    recent: Tensor  # the latest rows' probabilities, from before each was learned, (n, L)
    counts: Tensor  # how often each label was absent, and present, (2, L)

    def __init__(self) -> None:
        super().__init__("rotation", "centre", "curvature", "recent", integers=("n_rows", "counts"))
        self.gate = RunningWeights()
        self.own = RunningWeights()  # of the labels' own Gaussian processes

    @property
    def has_begun(self) -> bool:
        return self.n_rows.numel() > 0

    def begin(self, parts: Parts, x: Inputs, y: Tensor, recent: Tensor) -> None:
        """Start from parts that are fitted to the labels y, (N, L), with `recent` held-out probabilities, (n, L).

        Labelled rows that are not among the inducing ones are taken to be like the batch x.
        """
        gram = parts.kernel.gram()
        root, vectors = _spectrum(gram, parts.kernel.jitter)
        basis = (vectors * root).to(gram)  # Φ at the inducing rows, (Z, R)
        self.store(rotation=vectors / root, centre=basis.mean(0))
        self.store(n_rows=torch.tensor(len(y)), counts=label_counts(y), recent=recent)
        n_others = len(y) - len(gram)
        others_squared = (x.cross @ self.rotation).square().mean(0)  # the mean Φ² of such a row, (R,)

        def start(weights: RunningWeights, coefficients: Tensor, h: Tensor, scale: Tensor) -> None:
            """From a fit's coefficients, (Z, C), its sites' precisions, (Z, C) or (N, C), and prior variances, (C,)."""
            squares = basis.square()
            of_inducing = squares.T @ h if len(h) == len(gram) else squares.sum(0)[:, None] * h.mean(0)
            evidence = of_inducing + n_others * others_squared[:, None] * h.mean(0)
            weights.store(mean=basis.T @ coefficients, evidence=evidence, scale=WIDER * scale)

        mixture, gate, likelihood = parts.factors
        h, _ = likelihood.sites(mixture.responsibilities)
        start(self.gate, gate.solver.coefficients, h, gate.solver.scale)
        head = parts.head
        if isinstance(head, LabelHead):
            p = (head.offsets + gram @ head.coefficients).sigmoid()
            share_known = (~y.isnan()).to(p).mean(0)
            scale = torch.full_like(head.offsets, head.label_variance(x))
            start(self.own, head.coefficients, p * (1 - p) * share_known, scale)

    def take(self, parts: Parts, x: Inputs, y: Tensor, groups: Groups, n_rows: int | None, *, is_sorted: bool) -> None:
        """Learn a batch with the labels y, (B, L).

        Args:
            n_rows: the most rows that the statistics may stand for.
            is_sorted: whether the batch is unlike the earlier rows. The blend, which follows the latest, then stays.
        """
        n_before = int(self.n_rows)
        n_after = n_before + len(y)
        if n_rows is not None:
            n_after = max(min(n_after, n_rows), len(y))
        keep = (n_after - len(y)) / n_before  # how much each earlier row still counts
        pace = len(y) / n_after  # the batch's share of all rows
        basis = x.cross @ self.rotation
        prior = parts.kernel.diagonal(x.points)

        # The batch is predicted before it is learned, so these probabilities are like those of new rows.
        head = parts.head
        weights = parts.weighting(parts.factors, x.cross, prior)
        of_mixture = (weights @ parts.factors.mixture.mean).clamp(max=1)
        p = normalised(head.probabilities(of_mixture, x, groups), groups)
        self.store(recent=torch.cat([self.recent, p])[-RECENT_ROWS:])
        self.store(n_rows=torch.tensor(n_after), counts=self.counts + label_counts(y))

        if isinstance(head, LabelHead):
            if not is_sorted:
                self._move_blend(head, head.terms(of_mixture, x), y)
            self.own.step(basis, head.prior_mean(x), lambda m: OneVsRest.sites_at(m, y), keep, pace)
            head.store(coefficients=self.rotation @ self.own.mean)
            head.group_blend.store(weights=torch.empty(0))  # its regression cannot follow, so the blend takes over
        self._move_mixtures(parts, basis, prior, y, keep, pace)

    def _move_blend(self, head: LabelHead, terms: Tensor, y: Tensor) -> None:
        """Move the blend's weights and intercepts, by terms (B, L, 5) that have not seen the labels y, (B, L)."""
        p = (terms @ head.blend_weights + head.intercepts).sigmoid()
        memory = max(int(self.n_rows) / BLEND_PACE, len(y))
        step = blend_step(terms, p, y, self.curvature, memory)
        self.store(curvature=step.curvature)
        head.store(blend_weights=head.blend_weights + step.weights, intercepts=head.intercepts + step.intercepts)

    def _move_mixtures(self, parts: Parts, basis: Tensor, prior: Tensor, y: Tensor, keep: float, pace: float) -> None:
        """Move the components and the gate, by a batch with Φ, (B, R), k(x, x), (B,), and labels y, (B, L)."""
        mixture, gate, fitted_likelihood = parts.factors
        offset = gate.solver.offset
        unexplained = (prior - basis.square().sum(1)).clamp(min=0)[:, None]
        mean = offset + basis @ self.gate.mean
        variance = basis.square() @ self.gate.variance + self.gate.scale * unexplained

        # The batch gets a likelihood of its own, so that the model's keeps the sites of the fitted rows.
        likelihood = copy.copy(fitted_likelihood)
        likelihood._buffers = dict(fitted_likelihood._buffers)  # type: ignore[attr-defined]
        likelihood.update(mean, variance)
        has_label = ~y.isnan().all(1, keepdim=True)
        phi = mixture(y, likelihood.log_gate(mean, variance)) * has_label
        mixture.update_components(y, phi, Step(keep, 1.0))

        def sites_at(m: Tensor) -> tuple[Tensor, Tensor]:
            likelihood.update(m, variance)
            h, shift = likelihood.sites(phi)
            is_assigned = phi.any(1, keepdim=True)
            return h * is_assigned, shift * is_assigned

        self.gate.step(basis, offset, sites_at, keep, pace)
        self.store(centre=self.centre.lerp(basis.mean(0), pace))
        mean_of_all_rows = offset + self.centre @ self.gate.mean
        parts.weighting.follow(parts.factors, mean, mean_of_all_rows, min(BLEND_PACE * pace, 1))
        gate.spectral().rest_on(self.rotation, self.gate.mean, self.gate.variance)


def _spectrum(gram: Tensor, jitter: float) -> tuple[Tensor, Tensor]:
    """√E, (R,), and U, (Z, R), in float64, for the eigenvalues of a Gram matrix, (Z, Z), that are more than jitter."""
    eigenvalues, vectors = torch.linalg.eigh(gram.double())
    is_kept = eigenvalues - jitter > max(jitter / 100, 1e-7 * float(eigenvalues[-1]))
    is_kept[-1] = True
    return eigenvalues[is_kept].sqrt(), vectors[:, is_kept]
