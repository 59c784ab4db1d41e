"""The one test behind a promise, for an audit's items and for checks of single tags. See docs/how-claims-work.md.

A draw's gain is its right tags less the precision times its accepted ones. The promise is broken if the gains of the
open tags sum to less than 0. All that a frame could then hold is the gain of what has been judged.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from b2m_torch.evaluation.sample import Sample

# For an audit, each bet's part of the money, its stake, and the part of the allowed errors that it writes off for items
# with many tags.
BETS = ((0.6, 0.98, 0.2), (0.25, 0.5, 0.2), (0.15, 0.3, 0.0))
CHECK_STAKE = 0.5  # it suits tags with half of the allowed errors


def log_wealths(gains: np.ndarray, null_means: np.ndarray, worst_loss: float, stakes: np.ndarray | float) -> np.ndarray:
    """After each draw, (n,), for gains that are at least −worst_loss, and have these means if the promise is broken."""
    at_stake = (worst_loss + null_means).clip(min=1e-9)
    return np.log1p(stakes * (gains + worst_loss - at_stake) / at_stake).cumsum()


def expected_growth(shares_right: np.ndarray, precision: float) -> np.ndarray:
    """Of the log wealth, from one check of tags that are right so often."""
    won, lost = math.log1p(CHECK_STAKE * (1 - precision) / precision), math.log1p(-CHECK_STAKE)
    return shares_right * won + (1 - shares_right) * lost


@dataclass(frozen=True)
class AuditTest:
    """Of K tags that would be given, among the M rows of a sample's frames."""

    sample: Sample
    rows: np.ndarray  # (K,)
    p: np.ndarray  # (K,)
    right: np.ndarray  # (K,), from 0 to 1. It is 0 for a drawn tag that is unknown, and not read for an open one.
    is_open: np.ndarray  # (K,)

    def log_wealth(self, threshold: float, precision: float) -> float:
        """The stake allows for all of an item's tags being wrong at once. A few crowded items would keep it small, so
        a loss is cut at some number of tags, and what the frame has beyond that is written off in advance.
        """
        sample, is_accepted = self.sample, self.p >= threshold
        if not len(sample):
            return 0.0

        def by_row(values: np.ndarray) -> np.ndarray:
            return np.bincount(self.rows, values * is_accepted, len(sample.n_frames))

        n_accepted = by_row(np.ones(len(self.p)))
        judged_gains = by_row(~self.is_open * (self.right - precision))
        relevance = sample.relevance(by_row(self.is_open), n_accepted)
        judged = sample.totals(judged_gains)
        n_rows = np.bincount(n_accepted[sample.n_frames > 0].astype(int), minlength=2)
        beyond = np.append(n_rows[::-1].cumsum().cumsum()[::-1][1:], 0)  # the tags past an item's first 0, 1, …

        results = []
        for part, stake, allowance in BETS:
            most = max(int(np.argmax(beyond <= allowance * (1 - precision) * beyond[0])), 1)
            written_off = precision * sample.totals((n_accepted - most).clip(min=0))
            gains = judged_gains[sample.rows].clip(min=-precision * most)
            null_means = (judged + written_off) / sample.frame_sizes
            results.append(math.log(part) + log_wealths(gains, null_means, precision * most, stake * relevance)[-1])
        return float(logsumexp(results))


class CheckTest(NamedTuple):
    """Of K tags that would be given, in their random order. Exact copies are one, and come early by their number."""

    p: np.ndarray  # (K,)
    sizes: np.ndarray  # (K,), the number of copies
    right: np.ndarray  # (K,): 1, 0, or NaN where nobody has checked it

    def log_wealth(self, threshold: float, precision: float) -> float:
        """The highest along the order. One that was left out counts as wrong, so what follows many such adds little."""
        is_accepted = self.p >= threshold
        sizes, right = self.sizes[is_accepted], self.right[is_accepted]
        checked = np.flatnonzero(~np.isnan(right))
        if not len(checked):
            return 0.0
        if len(checked) == len(right):
            return math.inf  # nothing is left to vouch for
        if right[checked].mean() < precision:
            return -math.inf  # however well they began
        judged = sizes[checked] @ (right[checked] - precision)
        n_drawn = checked[-1] + 1
        gains = np.nan_to_num(right[:n_drawn]) - precision
        judged_before = np.append(0, (sizes[:n_drawn] * gains).cumsum()[:-1])
        frame_sizes = sizes[::-1].cumsum()[::-1][:n_drawn]
        null_means = (judged - judged_before) / frame_sizes
        return float(log_wealths(gains, null_means, precision, CHECK_STAKE).max(initial=0))
