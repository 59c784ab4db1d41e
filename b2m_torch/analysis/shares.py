"""How common each tag is, from a model's probabilities and a random audit. docs/analysis.md has the method."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from b2m_torch.data.groups import Groups

EDGES = (0.03, 0.15, 0.5, 0.85)  # of the strata, in a tag's probability
PRIOR_ITEMS, LEAST_PRIOR = 2.0, 0.15  # what the model's belief in a stratum's rate is worth
PART_ITEMS, LEAST_IN_A_PART = 2.0, 0.25  # and what the other parts of a split are worth to one of them
STEADYING = 6.0  # the same for a part's best estimate, which one audited item should not throw about
N_DRAWS = 1000
FEW_OUTSIDE = 0.02  # of a part's items, which an interval can take in by assuming the worst of them
COUNTED, MEASURED, BELIEVED = "people's answers", "model and audit", "model's belief"


class Share(NamedTuple):
    """Of one part of the items. Each is (L,), but for the draws."""

    n_items: int
    value: np.ndarray
    low: np.ndarray  # NaN where it is a belief
    high: np.ndarray
    basis: np.ndarray
    draws: np.ndarray  # (N_DRAWS, L)


@dataclass(frozen=True)
class Census:
    """Each is (M, L)."""

    p: np.ndarray  # from a model that has not seen the audit
    y: np.ndarray  # people's answers, and NaN for none
    is_audited: np.ndarray  # whether that answer is one of a random sample
    is_in_scope: np.ndarray  # of that sample
    groups: Groups

    def share(self, rows: np.ndarray | None = None) -> Share:
        """Of all items, or of the part that has these positions."""
        is_whole = rows is None or len(rows) == len(self.p)
        rows = np.arange(len(self.p)) if rows is None else rows
        generator, own = np.random.default_rng([len(rows), rows[0]]), self._counts(rows)
        rates = self._rates if is_whole else self._rates_of_part(own, generator)
        is_open, is_outside = np.isnan(self.y[rows]), np.isnan(self.y[rows]) & ~self.is_in_scope[rows]
        known, believed, n_outside = np.nansum(self.y[rows], 0), (self.p[rows] * is_outside).sum(0), is_outside.sum(0)
        counts = known + generator.binomial(own.open.astype(np.int64), rates).sum(1)  # (N_DRAWS, L)
        value = (known + believed + (own.open * self._likeliest(own, is_whole)).sum(0)) / len(rows)
        for tags in self.groups:
            value[tags] /= max(value[tags].sum(), 1e-9)
        low, high = (
            np.quantile(counts, [0.025, 0.975], axis=0, method="inverted_cdf") + np.outer([0, 1], n_outside)
        ) / len(rows)
        is_belief = n_outside > FEW_OUTSIDE * len(rows)
        low, high = np.where(is_belief, np.nan, [np.minimum(low, value), np.maximum(high, value)])
        basis = np.select([is_belief, is_open.any(0)], [BELIEVED, MEASURED], COUNTED)
        return Share(len(rows), value, low, high, basis, (counts + believed) / len(rows))

    def _likeliest(self, own: "_Counts", is_whole: bool) -> np.ndarray:
        """The rates, (S, L), without the least prior, which is there for the intervals and would inflate rare tags."""
        every, n = self._all, own.present + own.absent
        if is_whole:
            return (own.present + PRIOR_ITEMS * own.belief) / (n + PRIOR_ITEMS)
        elsewhere = (every.present - own.present + PRIOR_ITEMS * every.belief) / (
            every.present + every.absent - n + PRIOR_ITEMS
        )
        return (own.present + STEADYING * self._moved(elsewhere, own)) / (n + STEADYING)

    def _moved(self, rates: np.ndarray, own: "_Counts") -> np.ndarray:
        """By as much as the model believes this part to differ, within each stratum."""
        return expit(logit(rates.clip(1e-6, 1 - 1e-6)) + logit(own.belief) - logit(self._all.belief))

    @cached_property
    def _strata(self) -> np.ndarray:
        return np.searchsorted(EDGES, self.p).astype(np.int8)

    @cached_property
    def _all(self) -> "_Counts":
        return self._counts(np.arange(len(self.p)))

    @cached_property
    def _rates(self) -> np.ndarray:
        """Draws of each stratum's true rate, (N_DRAWS, S, L)."""
        return _drawn(self._all.belief, self._all.present, self._all.absent, np.random.default_rng(0))

    def _rates_of_part(self, own: "_Counts", generator: np.random.Generator) -> np.ndarray:
        """The model may err in a way of its own here, so the rest of the audit only sets a prior."""
        every = self._all
        elsewhere = _drawn(every.belief, every.present - own.present, every.absent - own.absent, generator)
        centre = self._moved(elsewhere, own)
        return generator.beta(
            *(
                (PART_ITEMS * rate).clip(min=LEAST_IN_A_PART) + n
                for rate, n in ((centre, own.present), (1 - centre, own.absent))
            )
        )

    def _counts(self, rows: np.ndarray) -> "_Counts":
        p, y, is_audited = self.p[rows], self.y[rows], self.is_audited[rows]
        is_open = np.isnan(y) & self.is_in_scope[rows]
        cells = self._strata[rows] * np.int64(p.shape[1]) + np.arange(p.shape[1])

        def by_stratum(values: np.ndarray) -> np.ndarray:
            return np.bincount(cells.ravel(), values.ravel(), (len(EDGES) + 1) * p.shape[1]).reshape(-1, p.shape[1])

        n_unseen = by_stratum(is_open | is_audited)
        belief = np.where(n_unseen, by_stratum(p * (is_open | is_audited)) / n_unseen.clip(min=1), 0.5).clip(
            1e-5, 1 - 1e-5
        )
        return _Counts(
            by_stratum(is_open), belief, by_stratum(is_audited & (y == 1)), by_stratum(is_audited & (y == 0))
        )


class _Counts(NamedTuple):
    """In each stratum, (S, L)."""

    open: np.ndarray  # items with no answer, of those that the audit speaks for
    belief: np.ndarray  # the mean probability
    present: np.ndarray  # in the audit
    absent: np.ndarray


def _drawn(belief: np.ndarray, present: np.ndarray, absent: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    a, b = ((PRIOR_ITEMS * own).clip(min=LEAST_PRIOR) for own in (belief, 1 - belief))
    return generator.beta(a + present, b + absent, (N_DRAWS, *belief.shape))
