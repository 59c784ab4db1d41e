"""The default's head: hints, one Gaussian process for each label, keywords, and a learned blend with the mixtures."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from b2m_torch.data.groups import Groups, is_grouped, link
from b2m_torch.data.labels import label_rates
from b2m_torch.data.rows import Rows
from b2m_torch.features.hints import HintScale
from b2m_torch.features.relevance import keyword_effect, keywords
from b2m_torch.models.default.blend import BLEND_PRIOR, Terms, fit_blend
from b2m_torch.models.default.group_blend import GroupBlend
from b2m_torch.models.default.refits import mixtures_without, newton_coefficients
from b2m_torch.models.default.shared_logistic import fit_shared_logistic, with_intercept
from b2m_torch.models.gpb2m.head import Inputs, Labelled, MixtureHead
from b2m_torch.models.gpb2m.inference import Inference
from b2m_torch.models.gpb2m.weighting import logistic_softmax
from b2m_torch.prediction import Prediction

N_KEYWORDS = 3
N_FOLDS = 3
POOL_ROWS = 300  # on which the blend's terms are centred
MANY_ROWS = 20
UNOPPOSED_RATE = 0.03  # of a label with no counter-example, whose answers say nothing of its rate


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


class LabelWiseFit(NamedTuple):
    """The labels' own Gaussian processes and keywords, fitted to all labelled rows or to those outside a fold."""

    coefficients: Tensor  # the labels' own outputs are k(x, Z) coefficients, (Z, L)
    keyword_columns: Tensor  # (3, L); empty unless some features are counts
    keyword_effects: Tensor  # (3, L); empty unless some features are counts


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
        label_wise = ("offsets", "hint_weights", "coefficients", "keyword_effects", "prior_means")
        blend = ("blend_weights", "intercepts", "independent_weight")
        super().__init__(*label_wise, *blend, integers=("keyword_columns",), unsaved=("held_out",))
        self.hint_scale = HintScale()
        self.group_blend = GroupBlend()

    def fit(
        self,
        factors: Inference,
        x: Inputs,
        labels: Labelled,
        pool: Rows,
        inputs_of: Callable[[Rows], Inputs],
        gram: Callable[[], Tensor],
    ) -> None:
        """Fit the hints' weights, then the label-wise processes and keywords, then the blend on held-out terms.

        `factors` are fitted to the labelled rows x already. `inputs_of` prepares other rows, and `gram` gives k(Z, Z).
        """
        y = labels.y
        opposed, rates = _opposed_labels_and_rates(labels)
        self.hint_scale.fit(pool, y.shape[1])
        self._fit_prior_mean(self._hints(x), opposed, rates.logit())

        fold_numbers = torch.arange(len(y), device=y.device) % N_FOLDS
        folds = fold_numbers == torch.arange(N_FOLDS, device=y.device)[:, None]  # (folds, N)
        whole, *by_fold = self._fit_label_wise(factors, x, y, folds)
        self.store(**whole._asdict())
        self.store(independent_weight=torch.tensor(self.hyperparameters.independent_weight))

        # Each fit's terms are centred on the pool. Else a held-out example would lower its own label's level, and the
        # blend would learn to turn the model upside down.
        sample = inputs_of(pool.sample(POOL_ROWS))
        held_out_terms = y.new_zeros(*y.shape, len(Terms._fields))
        for fold, fit, mixture in zip(folds, by_fold, mixtures_without(factors, y, folds), strict=True):
            terms = self._terms(fit, mixture(x.cross), x)
            centre = self._terms(fit, mixture(sample.cross), sample).mean(0)
            held_out_terms = torch.where(fold[:, None, None], terms - centre, held_out_terms)
        weights = logistic_softmax(factors.gate.mean_at(sample.cross), factors.mixture.n_mixtures)
        centre = self._terms(whole, weights @ factors.mixture.mean, sample).mean(0)

        self._fit_blend(held_out_terms, opposed, centre)
        if labels.groups:  # their softmax takes the place of the last term, crowding
            p = self.group_blend.fit(
                held_out_terms[..., :-1], centre[:, :-1], self.offsets, y, labels.groups, x.cross, gram()
            )
            self.store(held_out=torch.where(is_grouped(labels.groups, p), p, self.held_out))

    def _fit_prior_mean(self, hints: Tensor, y: Tensor, offsets: Tensor) -> None:
        """Regress the labels y, (N, L), on their hints, (N, L, H), starting from the rates' logits, (L,)."""
        self.store(offsets=offsets, hint_weights=hints.new_zeros(hints.shape[1:]))
        if hints.shape[2]:
            shared_prior = self.hint_scale.prior
            own_deviations = self.hyperparameters.own_hint_share * shared_prior[:, 1:]
            prior = with_intercept(torch.cat([shared_prior, own_deviations], dim=1), self.hyperparameters.own_level)
            weights = fit_shared_logistic(pad(hints, (0, 1), value=1), y, offsets, prior)
            self.store(offsets=offsets + weights[:, -1], hint_weights=weights[:, :-1])
        self.store(prior_means=self.offsets + (hints * self.hint_weights).sum(2))

    def _fit_label_wise(self, factors: Inference, x: Inputs, y: Tensor, folds: Tensor) -> list[LabelWiseFit]:
        """A fit to all labels y, (N, L), and then one without each fold. All are blocks of outputs of one solver."""
        targets = [y, *(torch.where(fold[:, None], torch.nan, y) for fold in folds)]
        means = self.prior_means.repeat(1, len(targets))
        variances = torch.full_like(means[0], self.label_variance(x))
        n_steps = self.hyperparameters.newton_steps
        coefficients = newton_coefficients(factors.gate, torch.cat(targets, 1), means, variances, n_steps)
        if x.points.rows.is_sparse:
            found = keywords(x.points.rows, targets, N_KEYWORDS)
        else:
            found = [(torch.empty(0), torch.empty(0))] * len(targets)
        blocks = coefficients.chunk(len(targets), dim=1)
        return [LabelWiseFit(block, columns, effects) for block, (columns, effects) in zip(blocks, found, strict=True)]

    def _fit_blend(self, terms: Tensor, y: Tensor, centre: Tensor) -> None:
        """Fit the blend to centred, held-out terms, (N, L, 5). `centre`, (L, 5), has the whole fit's pool means."""
        weights, levels = fit_blend(terms, y, self.offsets, self.hyperparameters.blend, self.hyperparameters.own_level)
        self.store(blend_weights=weights, intercepts=levels - centre @ weights)
        self.store(held_out=(levels + terms @ weights).sigmoid())

    def label_variance(self, x: Inputs) -> float:
        """The prior variance of the labels' own Gaussian processes, for rows like x."""
        has_one_view_alone = x.rows is None or (x.rows.hints is None and len(x.rows.blocks) == 1)
        if x.points.rows.is_sparse and has_one_view_alone:
            return self.hyperparameters.variance_on_bare_counts
        return self.hyperparameters.label_variance

    def held_out_probabilities(self) -> Tensor | None:
        return self.held_out if self.held_out.numel() else None

    def prior_mean(self, x: Inputs) -> Tensor:
        """The prior mean of the labels' own Gaussian processes, (M, L)."""
        return self.offsets + (self._hints(x) * self.hint_weights).sum(2)

    def terms(self, of_mixture: Tensor, x: Inputs, own: Tensor | None = None) -> Tensor:
        """The blend's `Terms`, (M, L, 5), given the mixtures' probabilities, (M, L).

        Other values of the labels' `own` outputs, (M, L), may stand in for the fitted ones.
        """
        fit = LabelWiseFit(self.coefficients, self.keyword_columns, self.keyword_effects)
        return self._terms(fit, of_mixture, x, own)

    def probabilities(self, of_mixture: Tensor, x: Inputs, groups: Groups, own: Tensor | None = None) -> Tensor:
        """The blend's probabilities, (M, L), given the mixtures', (M, L). `own` is as for `terms`."""
        terms = self.terms(of_mixture, x, own)
        logits = terms @ self.blend_weights + self.intercepts
        if not groups or not len(self.group_blend.weights):  # a stream drops the groups' blend
            return logits.sigmoid()
        group_logits = self.group_blend(terms[..., :-1], x.cross)
        return link(torch.where(is_grouped(groups, logits), group_logits, logits), groups)

    def forward(self, of_mixture: Prediction, x: Inputs, groups: Groups) -> Prediction:
        """The mixtures and one component with independent labels, moved to the blend's marginals."""
        p = of_mixture.probabilities
        mixtures_weight = 1 - self.independent_weight
        return Prediction(
            torch.cat([mixtures_weight * of_mixture.weights, self.independent_weight.expand(len(p), 1)], dim=1),
            of_mixture.components,
            row_components=p[:, None],
            weight_variance=pad(mixtures_weight**2 * of_mixture.weight_variance, (0, 1)),
        ).with_probabilities(self.probabilities(p, x, groups))

    def hint_effects(self, rows: Rows) -> Tensor:
        """What each hint adds to each logit, (M, L, H)."""
        return self.hint_scale(rows) * self.hint_weights * Terms(*self.blend_weights).hints

    def _terms(self, fit: LabelWiseFit, of_mixture: Tensor, x: Inputs, own: Tensor | None = None) -> Tensor:
        """As `terms`, from this label-wise fit, (M, L, 5)."""
        hints = (self._hints(x) * self.hint_weights).sum(2)
        if own is None:
            own = x.cross @ fit.coefficients
        if x.points.rows.is_sparse:
            of_keywords = keyword_effect(x.points.rows, fit.keyword_columns, fit.keyword_effects)
        else:
            of_keywords = 0 * own
        n_expected = (self.offsets + hints + own).sigmoid().sum(1, keepdim=True)
        has_rivals = own.shape[1] > 1
        crowding = n_expected.clamp(min=1e-6).log().expand_as(own) * has_rivals
        terms = Terms(hints=hints, own=own, mixtures=of_mixture.logit(1e-7), keywords=of_keywords, crowding=crowding)
        return torch.stack(terms, dim=-1)

    def _hints(self, x: Inputs) -> Tensor:
        """The rows' scaled hints, (M, L, H). H is 0 where they have none."""
        return x.cross.new_empty(len(x.cross), len(self.offsets), 0) if x.rows is None else self.hint_scale(x.rows)


def _opposed_labels_and_rates(labels: Labelled) -> tuple[Tensor, Tensor]:
    """The labels, (N, L), with NaN for each label whose answers say nothing of its rate; and the rates, (L,).

    Examples with no counter-example show what a label looks like, but not how common it is, unless they are many and
    all the rows.
    """
    y = labels.y
    has_rate = (y == 0).any(0) | ((y == 1).all(0) & (len(y) >= MANY_ROWS))
    opposed = torch.where(has_rate, y, torch.nan)
    rates = torch.where(has_rate, label_rates(opposed), UNOPPOSED_RATE)
    if labels.steered is not None:  # such rows make a label look common, so the others cap its rate
        others = y[torch.from_numpy(~labels.steered).to(y.device)]
        rates = rates.minimum((others.nansum(0) + 0.5) / ((~others.isnan()).sum(0) + 0.5 / UNOPPOSED_RATE))
    return opposed, rates
