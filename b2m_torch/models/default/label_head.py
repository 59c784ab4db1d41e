"""The default's head: hints, one Gaussian process for each label, keywords, and a learned blend with the mixtures."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from b2m_torch.data.groups import Groups, is_grouped, link
from b2m_torch.data.labels import label_rates
from b2m_torch.data.rows import Rows
from b2m_torch.features.hints import HintScale
from b2m_torch.features.relevance import keyword_effect, keywords
from b2m_torch.models.default.group_blend import GroupBlend
from b2m_torch.models.default.refits import mixtures_without, newton_coefficients
from b2m_torch.models.default.shared_logistic import fit_shared_logistic
from b2m_torch.models.gpb2m.head import Inputs, Labelled, MixtureHead
from b2m_torch.models.gpb2m.inference import Inference
from b2m_torch.models.gpb2m.weighting import logistic_softmax
from b2m_torch.prediction import Prediction

N_KEYWORDS = 3
N_FOLDS = 3
POOL_ROWS = 300  # on which the blend's terms are centred
FIXED = 1e-3  # a deviation that keeps a label's weight at the shared one
MANY_ROWS = 20
UNOPPOSED_RATE = 0.03  # of a label with no counter-example, whose answers say nothing of its rate


class Terms(NamedTuple):
    """What the blend adds up: each (M, L), or for a prior the mean and the deviation of the term's weight."""

    hints: Any
    own: Any  # the label's Gaussian process
    mixtures: Any  # their logit
    keywords: Any  # the largest effect among the label's keywords that the row has
    crowding: Any  # ln of the row's expected number of labels, by which labels compete


BLEND_PRIOR = Terms(hints=(1.0, 0.3), own=(0.7, 0.4), mixtures=(0.5, 0.15), keywords=(0.3, 0.2), crowding=(-0.3, 0.3))


@dataclass(frozen=True)
class HeadHyperparameters:
    """Only a fit reads them. They may improve between releases, so what a prediction needs is stored in buffers."""

    label_variance: float = 64.0
    variance_on_bare_counts: float = 28.0  # with no hints and no other view, the mixtures do more of the work
    newton_steps: int = 3
    own_hint_share: float = 0.5  # a label's own deviation from a hint's shared weight, over the prior's
    own_level: float = 0.7  # the deviation of a label's own intercept
    blend: Terms = BLEND_PRIOR
    independent_weight: float = 0.1


class Parts(NamedTuple):
    """One fit of what the blend is made of, to all labelled rows or to those outside a fold."""

    coefficients: Tensor  # the labels' own outputs are k(x, Z) coefficients, (Z, L)
    keywords: tuple[Tensor, Tensor]  # columns and effects, each (3, L); empty unless some features are counts


class LabelHead(MixtureHead):
    """logit p_l = intercept_l + Σ weight · term, over the `Terms`. docs/default.md explains each."""

    hyperparameters = HeadHyperparameters()
    n_outputs_per_label = 1 + N_FOLDS
    offsets: Tensor  # the prior mean of each label's output is offset + hints · hint_weights, (L,)
    hint_weights: Tensor  # (L, H)
    coefficients: Tensor  # (Z, L)
    keyword_columns: Tensor  # (3, L)
    keyword_effects: Tensor  # (3, L)
    blend_weights: Tensor  # one for each term
    intercepts: Tensor  # (L,)
    independent_weight: Tensor  # of the component with independent labels, which covers sets that no profile does
    prior_means: Tensor  # at the labelled rows, (N, L)
    held_out: Tensor  # their probabilities from the folds, (N, L)

    def __init__(self) -> None:
        own = "offsets", "hint_weights", "coefficients", "keyword_effects", "prior_means"
        blend = "blend_weights", "intercepts", "independent_weight"
        super().__init__(*own, *blend, integers=("keyword_columns",), unsaved=("held_out",))
        self.hint_scale, self.group_blend = HintScale(), GroupBlend()

    def fit(
        self,
        factors: Inference,
        x: Inputs,
        labels: Labelled,
        pool: Rows,
        inputs_of: Callable[[Rows], Inputs],
        gram: Callable[[], Tensor],
    ) -> None:
        y = labels.y
        # Examples with no counter-example show what a label looks like, but not how common it is, unless they are
        # many and all the rows.
        has_rate = (y == 0).any(0) | ((y == 1).all(0) & (len(y) >= MANY_ROWS))
        opposed = torch.where(has_rate, y, torch.nan)
        rates = torch.where(has_rate, label_rates(opposed), UNOPPOSED_RATE)
        if labels.steered is not None:  # such rows make a label look common, so the others cap its rate
            others = y[torch.from_numpy(~labels.steered).to(y.device)]
            rates = rates.minimum((others.nansum(0) + 0.5) / ((~others.isnan()).sum(0) + 0.5 / UNOPPOSED_RATE))
        self.hint_scale.fit(pool, y.shape[1])
        self._fit_prior_mean(self._hints(x), opposed, rates.logit())

        folds = torch.arange(len(y), device=y.device) % N_FOLDS == torch.arange(N_FOLDS, device=y.device)[:, None]
        whole, *by_fold = self._fit_parts(factors, x, y, folds)
        self.store(
            coefficients=whole.coefficients, keyword_columns=whole.keywords[0], keyword_effects=whole.keywords[1]
        )
        self.store(independent_weight=torch.tensor(self.hyperparameters.independent_weight))

        # Each fit's terms are centred on the pool. Else a held-out example would lower its own label's level, and the
        # blend would learn to turn the model upside down.
        sample, held_out = inputs_of(pool.sample(POOL_ROWS)), y.new_zeros(*y.shape, len(Terms._fields))
        for fold, parts, mixture in zip(folds, by_fold, mixtures_without(factors, y, folds), strict=True):
            terms, centre = (self._terms(parts, mixture(rows.cross), rows) for rows in (x, sample))
            held_out = torch.where(fold[:, None, None], terms - centre.mean(0), held_out)
        mixtures = logistic_softmax(factors.gate.mean_at(sample.cross), factors.mixture.n_mixtures)
        centre = self._terms(whole, mixtures @ factors.mixture.mean, sample).mean(0)
        self._fit_blend(held_out, opposed, centre)
        if groups := labels.groups:
            p = self.group_blend.fit(held_out[..., :-1], centre[:, :-1], self.offsets, y, groups, x.cross, gram())
            self.store(held_out=torch.where(is_grouped(groups, p), p, self.held_out))

    def _fit_prior_mean(self, hints: Tensor, y: Tensor, offsets: Tensor) -> None:
        self.store(offsets=offsets, hint_weights=hints.new_zeros(hints.shape[1:]))
        if hints.shape[2]:
            numbers, prior = self.hyperparameters, self.hint_scale.prior
            prior = torch.cat([prior, numbers.own_hint_share * prior[:, 1:]], dim=1)
            weights = fit_shared_logistic(pad(hints, (0, 1), value=1), y, offsets, self._with_intercept(prior))
            self.store(offsets=offsets + weights[:, -1], hint_weights=weights[:, :-1])
        self.store(prior_means=self.offsets + (hints * self.hint_weights).sum(2))

    def _fit_parts(self, factors: Inference, x: Inputs, y: Tensor, folds: Tensor) -> list[Parts]:
        """To all rows, and then without each fold. They are blocks of outputs of one solver."""
        numbers, targets = self.hyperparameters, [y, *(torch.where(fold[:, None], torch.nan, y) for fold in folds)]
        means = self.prior_means.repeat(1, len(targets))
        variances = torch.full_like(means[0], self.label_variance(x))
        coefficients = newton_coefficients(factors.gate, torch.cat(targets, 1), means, variances, numbers.newton_steps)
        if x.points.rows.is_sparse:
            found = keywords(x.points.rows, targets, N_KEYWORDS)
        else:
            found = [(torch.empty(0), torch.empty(0))] * len(targets)
        return list(map(Parts, coefficients.chunk(len(targets), dim=1), found))

    def label_variance(self, x: Inputs) -> float:
        is_bare = x.points.rows.is_sparse and (x.rows is None or (x.rows.hints is None and len(x.rows.blocks) == 1))
        return self.hyperparameters.variance_on_bare_counts if is_bare else self.hyperparameters.label_variance

    def _fit_blend(self, held_out: Tensor, y: Tensor, centre: Tensor) -> None:
        prior = self._with_intercept(y.new_tensor([(*pair, FIXED) for pair in self.hyperparameters.blend]))
        weights = fit_shared_logistic(pad(held_out, (0, 1), value=1), y, self.offsets, prior)
        blend_weights, levels = weights[:, :-1].mean(0), self.offsets + weights[:, -1]
        self.store(blend_weights=blend_weights, intercepts=levels - centre @ blend_weights)
        self.store(held_out=(levels + held_out @ blend_weights).sigmoid())

    def _with_intercept(self, prior: Tensor) -> Tensor:
        return torch.cat([prior, prior.new_tensor([[0.0, 2.0, self.hyperparameters.own_level]])])

    def held_out_probabilities(self) -> Tensor | None:
        return self.held_out if self.held_out.numel() else None

    def prior_mean(self, x: Inputs) -> Tensor:
        """Of the labels' own outputs, (M, L)."""
        return self.offsets + (self._hints(x) * self.hint_weights).sum(2)

    def terms(self, of_mixture: Tensor, x: Inputs, own: Tensor | None = None) -> Tensor:
        """(M, L, 5). Other values of the labels' `own` outputs, (M, L), may stand in for the fitted ones."""
        return self._terms(Parts(self.coefficients, (self.keyword_columns, self.keyword_effects)), of_mixture, x, own)

    def probabilities(self, of_mixture: Tensor, x: Inputs, groups: Groups, own: Tensor | None = None) -> Tensor:
        terms = self.terms(of_mixture, x, own)
        groups = groups if len(self.group_blend.weights) else []
        logits = terms @ self.blend_weights + self.intercepts
        if groups:
            logits = torch.where(is_grouped(groups, logits), self.group_blend(terms[..., :-1], x.cross), logits)
        return link(logits, groups)

    def forward(self, of_mixture: Prediction, x: Inputs, groups: Groups) -> Prediction:
        """The mixtures and one component with independent labels, moved to the blend's marginals."""
        p, rest = of_mixture.probabilities, 1 - self.independent_weight
        return Prediction(
            torch.cat([rest * of_mixture.weights, self.independent_weight.expand(len(p), 1)], dim=1),
            of_mixture.components,
            row_components=p[:, None],
            weight_variance=pad(rest**2 * of_mixture.weight_variance, (0, 1)),
        ).with_probabilities(self.probabilities(p, x, groups))

    def hint_effects(self, rows: Rows) -> Tensor:
        """What each hint adds to each logit, (M, L, H)."""
        return self.hint_scale(rows) * self.hint_weights * Terms(*self.blend_weights).hints

    def _terms(self, parts: Parts, of_mixture: Tensor, x: Inputs, own: Tensor | None = None) -> Tensor:
        hints, own = (self._hints(x) * self.hint_weights).sum(2), x.cross @ parts.coefficients if own is None else own
        crowding = (self.offsets + hints + own).sigmoid().sum(1, keepdim=True).clamp(min=1e-6).log()
        terms = Terms(
            hints=hints,
            own=own,
            mixtures=of_mixture.logit(1e-7),
            keywords=keyword_effect(x.points.rows, *parts.keywords) if x.points.rows.is_sparse else 0 * own,
            crowding=crowding.expand_as(own) * (own.shape[1] > 1),
        )
        return torch.stack(terms, dim=-1)

    def _hints(self, x: Inputs) -> Tensor:
        return x.cross.new_empty(len(x.cross), len(self.offsets), 0) if x.rows is None else self.hint_scale(x.rows)
