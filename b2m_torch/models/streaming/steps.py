"""A fitted model's step from one more batch. docs/default.md has the reasons."""

import copy
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from b2m_torch._utils.stateful import Stateful
from b2m_torch.data.groups import Groups, normalised
from b2m_torch.features.kernel import RowKernel
from b2m_torch.models.default.label_head import LabelHead
from b2m_torch.models.default.one_vs_rest import OneVsRest
from b2m_torch.models.gpb2m.head import Inputs, MixtureHead
from b2m_torch.models.gpb2m.inference import Inference
from b2m_torch.models.gpb2m.steps import Step
from b2m_torch.models.gpb2m.weighting import AverageOverDraws
from b2m_torch.models.streaming.weights import RunningWeights

WIDER = 4.0  # the priors' variance, over that of the fit, whose few Newton steps hold its weights back as well
BLEND_PACE = 4.0  # the blend follows a model that improves, so it goes by the latest quarter of the rows
BLEND_PRIOR = 30.0  # the precision with which each of its steps stays put
RECENT_ROWS = 3000


class Parts(NamedTuple):
    kernel: RowKernel
    factors: Inference
    weighting: AverageOverDraws
    head: MixtureHead


class Steps(Stateful):
    """It begins from a fit, and then writes what it learns into that fit's parts."""

    rotation: Tensor  # U / √E for the R eigenvalues of k(Z, Z) that are more than jitter, (Z, R)
    centre: Tensor  # the rows' mean on that basis, (R,)
    n_rows: Tensor  # that the statistics stand for
    curvature: Tensor  # of a row's log loss in the blend's weights and in its label's intercept, (L, 6, 6)
    recent: Tensor  # the latest rows' probabilities, from before each was learned, (n, L)
    counts: Tensor  # how often each label was absent, and present, (2, L)

    def __init__(self) -> None:
        super().__init__("rotation", "centre", "curvature", "recent", integers=("n_rows", "counts"))
        self.gate, self.own = RunningWeights(), RunningWeights()

    @property
    def has_begun(self) -> bool:
        return self.n_rows.numel() > 0

    def begin(self, parts: Parts, x: Inputs, y: Tensor, recent: Tensor) -> None:
        """After a fit to the labels y. Rows that were no inducing ones are taken to be like the batch x."""
        kernel, (_, gate, _), _, head = parts
        gram = kernel.gram()
        eigenvalues, vectors = torch.linalg.eigh(gram.double())
        is_kept = eigenvalues - kernel.jitter > max(kernel.jitter / 100, 1e-7 * float(eigenvalues[-1]))
        is_kept[-1] = True
        root, vectors = eigenvalues[is_kept].sqrt(), vectors[:, is_kept]
        self.store(rotation=vectors / root, n_rows=torch.tensor(len(y)), recent=recent)
        self.store(counts=torch.stack([(y == 0).sum(0), (y == 1).sum(0)]))
        basis, n_others = (vectors * root).to(gram), len(y) - len(gram)
        self.store(centre=basis.mean(0))
        others = (x.cross @ self.rotation).square().mean(0)

        def begin(weights: RunningWeights, coefficients: Tensor, h: Tensor, scale: Tensor) -> None:
            """h is that of the labelled rows, or else of the inducing ones."""
            evidence = basis.square().T @ h if len(h) == len(gram) else basis.square().sum(0)[:, None] * h.mean(0)
            weights.store(
                mean=basis.T @ coefficients,
                evidence=evidence + n_others * others[:, None] * h.mean(0),
                scale=WIDER * scale,
            )

        solver, likelihood = gate.solver, parts.factors.likelihood
        begin(self.gate, solver.coefficients, likelihood.sites(parts.factors.mixture.responsibilities)[0], solver.scale)
        if isinstance(head, LabelHead):
            p = (head.offsets + gram @ head.coefficients).sigmoid()
            h = p * (1 - p) * (~y.isnan()).to(p).mean(0)
            begin(self.own, head.coefficients, h, torch.full_like(head.offsets, head.label_variance(x)))

    def take(self, parts: Parts, x: Inputs, y: Tensor, groups: Groups, n_rows: int | None) -> None:
        """`n_rows` is the most that the statistics may stand for."""
        kernel, (mixture, gate, likelihood), weighting, head = parts
        before, basis, prior = int(self.n_rows), x.cross @ self.rotation, kernel.diagonal(x.points)
        after = max(min(before + len(y), n_rows or before + len(y)), len(y))
        keep, pace = (after - len(y)) / before, len(y) / after
        offset = gate.solver.offset

        of_mixture = (weighting(parts.factors, x.cross, prior) @ mixture.mean).clamp(max=1)
        p = normalised(head.probabilities(of_mixture, x, groups), groups)
        self.store(recent=torch.cat([self.recent, p])[-RECENT_ROWS:], n_rows=torch.tensor(after))
        self.store(counts=self.counts + torch.stack([(y == 0).sum(0), (y == 1).sum(0)]))
        if isinstance(head, LabelHead):
            self._move_blend(head, head.terms(of_mixture, x), y, after)
            self.own.step(basis, head.prior_mean(x), lambda m: OneVsRest.sites_at(m, y), keep, pace)
            head.store(coefficients=self.rotation @ self.own.mean)
            head.group_blend.store(weights=y[:0, 0])  # its regression cannot follow, so the blend takes over

        local, (mean, variance) = copy.copy(likelihood), self._marginals(basis, prior)
        local._buffers = dict(likelihood._buffers)  # type: ignore[attr-defined]
        local.update(offset + mean, variance)
        phi = mixture(y, local.log_gate(offset + mean, variance)) * ~y.isnan().all(1, keepdim=True)
        mixture.update_components(y, phi, Step(keep, 1.0))

        def sites_at(m: Tensor) -> tuple[Tensor, Tensor]:
            local.update(m, variance)
            h, shift = local.sites(phi)
            return h * phi.any(1, keepdim=True), shift * phi.any(1, keepdim=True)

        self.gate.step(basis, offset, sites_at, keep, pace)
        self.store(centre=self.centre.lerp(basis.mean(0), pace))
        weighting.follow(parts.factors, offset + mean, offset + self.centre @ self.gate.mean, min(BLEND_PACE * pace, 1))
        gate.spectral().rest_on(self.rotation, self.gate.mean, self.gate.variance)

    def _marginals(self, basis: Tensor, prior: Tensor) -> tuple[Tensor, Tensor]:
        unexplained = (prior - basis.square().sum(1)).clamp(min=0)[:, None]
        return basis @ self.gate.mean, basis.square() @ self.gate.variance + self.gate.scale * unexplained

    def _move_blend(self, head: LabelHead, terms: Tensor, y: Tensor, n_rows: int) -> None:
        """A Newton step on terms (B, L, 5) that have not seen these labels. Each label's intercept is eliminated."""
        p, is_known = (terms @ head.blend_weights + head.intercepts).sigmoid(), ~y.isnan()
        inputs, memory = pad(terms, (0, 1), value=1).permute(1, 2, 0).double(), max(n_rows / BLEND_PACE, len(y))
        gradient = (inputs @ (y - p).nan_to_num(0.0).T.double()[..., None])[..., 0]  # (L, 6)
        own = (inputs * (p * (1 - p) * is_known).T[:, None]) @ inputs.mT / len(y)
        self.store(curvature=self.curvature.double().lerp(own, len(y) / memory) if len(self.curvature) else own)
        curvature = memory * self.curvature.double()
        across, alone = curvature[:, :-1, -1], curvature[:, -1, -1:] + 1
        shared = curvature[:, :-1, :-1].sum(0) - (across / alone).T @ across + BLEND_PRIOR * torch.eye(5).to(own)
        step = torch.linalg.solve(shared, gradient[:, :-1].sum(0) - (across / alone).T @ gradient[:, -1])
        levels = (gradient[:, -1] - across @ step) / alone[:, 0]
        head.store(blend_weights=head.blend_weights + step, intercepts=head.intercepts + levels)
