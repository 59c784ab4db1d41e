"""How common each tag is, from a model's probabilities and a random audit. See docs/how-analysis-works.md."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from b2m_torch.data.groups import Groups
from b2m_torch.evaluation.sample import Sample

EDGES = (0.03, 0.15, 0.5, 0.85)  # of the strata, in a tag's probability
PRIOR_ITEMS, LEAST_PRIOR = 2.0, 0.15  # what the model's belief in a stratum's rate is worth
PART_ITEMS, LEAST_IN_A_PART = 2.0, 0.25  # and what the other parts of a split are worth to one of them
STEADYING = 6.0  # the same for a part's best estimate, which one audited item should not throw about
N_DRAWS = 1000
FEW_OUTSIDE = 0.02  # of a part's items, which an interval can take in by assuming the worst of them
COUNTED, MEASURED, BELIEVED = "people's answers", "model and audit", "model's belief"


class Figure(NamedTuple):
    """One share, with its interval."""

    value: float
    low: float  # NaN where it is a belief
    high: float

    @property
    def is_measured(self) -> bool:
        return not np.isnan(self.low)


class Share(NamedTuple):
    """Of one part of the items. Each is (L,), but for the draws."""

    n_items: int
    value: np.ndarray
    low: np.ndarray  # NaN where it is a belief
    high: np.ndarray
    basis: np.ndarray
    draws: np.ndarray  # (N_DRAWS, L)
    n_effective: float  # as many items of equal weight would say as much

    def of(self, tag: int) -> Figure:
        return Figure(float(self.value[tag]), float(self.low[tag]), float(self.high[tag]))


class _Counts(NamedTuple):
    """Of one part, in each stratum: (S, L). Items count by their weights."""

    open: np.ndarray  # items that nobody has judged, of those that the audit speaks for
    covered: np.ndarray  # items in the audit's frames, but for the drawn ones
    n_covered: np.ndarray  # their effective number
    belief: np.ndarray  # their mean probability
    present: np.ndarray  # in the audit, by the draws' worth, and scaled to their effective number
    absent: np.ndarray
    unknown: np.ndarray  # there: passed over, unsure or in dispute
    # The tags of the open items are those of the covered ones, and these. They are negative for what has become known.
    rest: np.ndarray
    unknown_added: np.ndarray  # how many more there may be
    unknown_taken: np.ndarray  # and how many fewer


@dataclass(frozen=True)
class Census:
    """Of M items, with the removed ones that the audit could have drawn. Arrays are (M, L), or else (M,)."""

    p: np.ndarray  # from a model that has seen neither the audit nor the item's own answer
    y: np.ndarray  # what people have said, and NaN for nothing
    is_present: np.ndarray
    is_answered: np.ndarray  # as a whole, though a tag may be left open
    is_in_scope: np.ndarray  # of the audit
    sample: Sample
    groups: Groups
    weights: np.ndarray | None = None  # a survey's, (M,)

    def of_tag(self, tag: int) -> "Census":
        return replace(self, p=self.p[:, [tag]], y=self.y[:, [tag]], is_in_scope=self.is_in_scope[:, [tag]], groups=[])

    def n_items(self, rows: np.ndarray) -> int:
        return int(self.is_present[rows].sum())

    def total_weight(self, rows: np.ndarray) -> float:
        """Of the items at these positions that are present. A part has shares only if it is above 0."""
        return float(self.item_weights[rows[self.is_present[rows]]].sum())

    def share(self, rows: np.ndarray | None = None) -> Share:
        """Of all items, or of the part that has these positions."""
        rows = np.arange(len(self.p)) if rows is None else rows
        there = rows[self.is_present[rows]]
        own, n = self._counts(rows), self.total_weight(rows)
        w = self.item_weights[there, None]
        is_open = np.isnan(self.y[there]) & (w > 0)
        is_outside = is_open & ~self.is_in_scope[there]
        believed = (w * self.p[there] * is_outside).sum(0)

        rates = self._likeliest(own, is_whole=len(rows) == len(self.p))
        in_scope = (own.covered + own.unknown_added - own.unknown_taken) * rates + own.rest
        value = (np.nansum(w * self.y[there], 0) + believed + in_scope.clip(0, own.open).sum(0)) / n
        for tags in self.groups:
            # Each item has one of them, but for an empty one, of which the model believes nothing.
            has_one = (self.p[there][:, tags] > 0).any(1) | (self.y[there][:, tags] == 1).any(1)
            total = max(value[tags].sum(), 1e-9)
            value[tags] *= np.clip(total, w[has_one].sum() / n, 1) / total

        lows = self._draws(rows, own, N_DRAWS, is_high=False)
        is_certain = not (own.unknown + own.unknown_added + own.unknown_taken).any()
        highs = lows + (w * is_outside).sum(0) / n if is_certain else self._draws(rows, own, N_DRAWS, is_high=True)
        low = np.minimum(np.quantile(lows, 0.025, axis=0, method="inverted_cdf"), value)
        high = np.maximum(np.quantile(highs, 0.975, axis=0, method="inverted_cdf"), value)

        # An answered item that leaves a tag open only widens the interval, as long as an audit speaks for the others.
        is_unseen = is_outside & ~(self.is_answered[there, None] & self.is_in_scope.any(0))
        is_belief = (w * is_unseen).sum(0) > FEW_OUTSIDE * n
        low, high = np.where(is_belief, np.nan, [low, high])
        basis = np.select([is_belief, is_open.any(0)], [BELIEVED, MEASURED], COUNTED)
        return Share(len(there), value, low, high, basis, (lows + highs) / 2, n**2 / np.square(w).sum())

    def extreme_draws(self, rows: np.ndarray, n_draws: int, *, is_high: bool) -> np.ndarray:
        """Of a part's shares, (n_draws, L), as if its audit had one more item against them, as an exact test has it."""
        own = self._counts(rows)
        one_more = own.covered / own.covered.sum(0).clip(min=1e-9)
        own = own._replace(present=own.present + one_more * is_high, absent=own.absent + one_more * (not is_high))
        return self._draws(rows, own, n_draws, is_high=is_high)

    def _draws(self, rows: np.ndarray, own: _Counts, n_draws: int, *, is_high: bool) -> np.ndarray:
        """Of the shares, (n_draws, L), with all that is unknown taken to raise them, or else to lower them."""
        generator = np.random.default_rng([len(rows), rows[0]])
        every, shape = self._all, (n_draws, *own.belief.shape)
        if len(rows) == len(self.p):
            prior = _prior(own.belief, PRIOR_ITEMS, LEAST_PRIOR)
        else:  # the model may err in a way of its own here, so the rest of the audit only sets a prior
            a, b = _prior(every.belief, PRIOR_ITEMS, LEAST_PRIOR)
            more_present = (every.present - own.present).clip(min=0)
            more_absent = (every.absent - own.absent).clip(min=0)
            elsewhere = generator.beta(a + more_present, b + more_absent, shape)
            prior = _prior(self._moved(elsewhere, own), PART_ITEMS, LEAST_IN_A_PART)
        present = own.present + own.unknown * is_high
        absent = own.absent + own.unknown * (not is_high)
        rates = generator.beta(prior[0] + present, prior[1] + absent, shape)
        whole_number = np.ceil(own.n_covered - 1e-6).clip(min=1)
        counts = generator.binomial(whole_number.astype(np.int64), rates) * (own.covered / whole_number) + own.rest
        counts += own.unknown_added if is_high else -own.unknown_taken

        there = rows[self.is_present[rows]]
        w = self.item_weights[there, None]
        n_outside = (w * (np.isnan(self.y[there]) & ~self.is_in_scope[there])).sum(0)
        known = np.nansum(w * self.y[there], 0) + n_outside * is_high
        # A stratum that a hunt has nearly emptied can come out below 0 by chance. Its excess still counts in the sum.
        in_scope = (counts * (own.open > 0)).sum(1).clip(0, own.open.sum(0))
        return (known + in_scope) / w.sum()

    def _likeliest(self, own: _Counts, *, is_whole: bool) -> np.ndarray:
        """The rates, (S, L), without the least prior, which is there for the intervals and would inflate rare tags."""
        every, n = self._all, own.present + own.absent
        if is_whole:
            return (own.present + PRIOR_ITEMS * own.belief) / (n + PRIOR_ITEMS)
        n_elsewhere = every.present + every.absent - n
        elsewhere = (every.present - own.present + PRIOR_ITEMS * every.belief) / (n_elsewhere + PRIOR_ITEMS)
        return (own.present + STEADYING * self._moved(elsewhere, own)) / (n + STEADYING)

    def _moved(self, rates: np.ndarray, own: _Counts) -> np.ndarray:
        """By as much as the model believes this part to differ, within each stratum."""
        return expit(logit(rates.clip(1e-6, 1 - 1e-6)) + logit(own.belief) - logit(self._all.belief))

    @cached_property
    def item_weights(self) -> np.ndarray:
        return np.ones(len(self.p)) if self.weights is None else self.weights

    @cached_property
    def _strata(self) -> np.ndarray:
        return np.searchsorted(EDGES, self.p).astype(np.int8)

    @cached_property
    def _is_open(self) -> np.ndarray:
        return np.isnan(self.y) & self.is_in_scope & self.is_present[:, None]

    @cached_property
    def _coverage_and_worth(self) -> tuple[np.ndarray, np.ndarray]:
        """Each (M, L): how far the audit's frames cover an item that was not drawn, and what a drawn one is worth."""
        coverage, worth = np.zeros((2, *self.p.shape), np.float32)
        if len(self.sample):
            weights = self.sample.weights(self.p * self._is_open, self.p)
            coverage[:] = self.sample.coverage(weights, np.arange(len(self.p)))
            coverage[self.sample.rows] = 0
            expansion = weights.expansion
            worth[self.sample.rows] = expansion * expansion.sum(0) / np.square(expansion).sum(0)
        is_asked = self.is_in_scope.any(0)
        return coverage * is_asked, worth * is_asked

    @cached_property
    def _all(self) -> _Counts:
        return self._counts(np.arange(len(self.p)))

    def _counts(self, rows: np.ndarray) -> _Counts:
        p, y, is_open = self.p[rows], self.y[rows], self._is_open[rows]
        coverage, worth = (own[rows] for own in self._coverage_and_worth)
        w = self.item_weights[rows, None]
        n_tags = p.shape[1]
        cells = (self._strata[rows] * np.int64(n_tags) + np.arange(n_tags)).ravel()

        def by_stratum(values: np.ndarray) -> np.ndarray:
            return np.bincount(cells, values.ravel(), (len(EDGES) + 1) * n_tags).reshape(-1, n_tags)

        def items_per_weight(counted: np.ndarray) -> np.ndarray:
            """Kish's effective number of these items, (Σ w)² / Σ w², over their summed weight."""
            return by_stratum(counted * w) / by_stratum(counted * w**2).clip(min=1e-12)

        in_frames = coverage + (worth > 0)
        n_in_frames = by_stratum(w * in_frames)
        belief = np.where(n_in_frames > 0, by_stratum(w * p * in_frames) / n_in_frames.clip(min=1e-9), 0.5)
        factors = w * np.where(np.abs(is_open - coverage) > 1e-5, is_open - coverage, 0)
        covered = by_stratum(w * coverage)
        # An audit that has drawn only light items is no surer for their being alike, so the frames' weights count too.
        per_weight = np.minimum(items_per_weight(worth), items_per_weight(in_frames))
        return _Counts(
            open=by_stratum(w * is_open),
            covered=covered,
            n_covered=covered * items_per_weight(coverage),
            belief=belief.clip(1e-5, 1 - 1e-5),
            present=per_weight * by_stratum(w * worth * (y == 1)),
            absent=per_weight * by_stratum(w * worth * (y == 0)),
            unknown=per_weight * by_stratum(w * worth * np.isnan(y)),
            rest=by_stratum(factors * (y == 1)),
            unknown_added=by_stratum(factors.clip(min=0) * np.isnan(y)),
            unknown_taken=by_stratum(-factors.clip(max=0) * np.isnan(y)),
        )


def _prior(rates: np.ndarray, n_items: float, least: float) -> tuple[np.ndarray, np.ndarray]:
    """The two parameters of a Beta prior around these rates, which is worth so many items."""
    return (n_items * rates).clip(min=least), (n_items * (1 - rates)).clip(min=least)
