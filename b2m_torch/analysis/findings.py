"""Differences that are larger than chance."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.stats import norm

from b2m_torch.analysis.cuts import FEWEST_ITEMS, Cut
from b2m_torch.analysis.shares import Census, Figure, Share

RISK = 0.05  # that any of the findings is chance
SCREENING = 1.9  # standard errors, below which a difference is not worth the exact test
N_TEST_DRAWS = 5000


class Step(NamedTuple):
    """The period in which a change came, and the first and last that fit about as well."""

    start: str
    earliest: str
    latest: str


class Contrast(NamedTuple):
    """Two parts of the items that have none in common."""

    section: str
    name: str
    rows: np.ndarray
    other_name: str
    other_rows: np.ndarray
    cut: Cut | None = None  # if the parts are the two sides of one tag's best cut. Only that tag is then compared.
    periods: list[str] | None = None  # that were cut, if it is a cut in time

    @property
    def step(self) -> Step | None:
        """None for a gradual change, and for parts that are no times."""
        if not (self.cut and self.periods) or self.cut.is_gradual:
            return None
        return Step(*(self.periods[place] for place in (self.cut.place, self.cut.earliest, self.cut.latest)))


class Difference(NamedTuple):
    tag: int
    contrast: Contrast
    share: Figure
    other_share: Figure


def differences(census: Census, contrasts: Iterable[Contrast]) -> tuple[list[Difference], int]:
    """Those that hold by Holm's rule, the clearest first, and how many were looked at.

    Each section has an equal part of the risk, so that a column with many values does not drown a change over time.
    Chance is both the doubt about the items' tags, and which items happened to come. Only shares that people's answers
    or an audit speak for are compared, since the model may err in a way of its own in each part.
    """
    promising, p_values = [], []
    n_tested = Counter[str]()  # in each section
    of_tag = cache(census.of_tag)
    for contrast in contrasts:
        if min(census.n_items(contrast.rows), census.n_items(contrast.other_rows)) < FEWEST_ITEMS:
            continue
        if not (census.total_weight(contrast.rows) and census.total_weight(contrast.other_rows)):
            continue
        cut = contrast.cut
        tested = of_tag(cut.tag) if cut else census
        one, other = tested.share(contrast.rows), tested.share(contrast.other_rows)
        is_measured = ~np.isnan(one.low + other.low)
        n_tested[contrast.section] += int(is_measured.sum())
        gaps = _angle(one.value, one) - _angle(other.value, other)
        variances = sum(_angle(own.draws, own).var(0) + 1 / (4 * own.n_effective) for own in (one, other))
        for column in np.flatnonzero(is_measured & (gaps**2 > SCREENING**2 * variances)).tolist():
            tag = cut.tag if cut else column
            parts = [(contrast.rows, one), (contrast.other_rows, other)]
            p_value = _p_value(of_tag(tag), *(parts if gaps[column] > 0 else parts[::-1]))
            p_values.append(cut.allowing_for_the_search(p_value) if cut else p_value)
            promising.append(Difference(tag, contrast, one.of(column), other.of(column)))
    n_sections = sum(map(bool, n_tested.values()))
    weights = [1 / (n_sections * n_tested[own.contrast.section]) for own in promising]
    holding = _by_holms_rule(np.array(p_values), np.array(weights))
    return [_among_all_tags(census, promising[place]) for place in holding], n_tested.total()


def _by_holms_rule(p_values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The places of those that hold, the clearest first. The weights of all tests, screened out or not, add up to 1."""
    order = np.argsort(p_values / weights, kind="stable")
    p_values, weights = p_values[order], weights[order]
    weight_left = 1 - (weights.cumsum() - weights)
    return order[np.logical_and.accumulate(p_values < RISK * weights / weight_left)]


def _among_all_tags(census: Census, found: Difference) -> Difference:
    """With the figures that `shares` gives, in which a group's tags add up to 1."""
    contrast = found.contrast
    if not contrast.cut:
        return found
    one, other = census.share(contrast.rows), census.share(contrast.other_rows)
    return found._replace(share=one.of(found.tag), other_share=other.of(found.tag))


def _p_value(census: Census, larger: tuple[np.ndarray, Share], smaller: tuple[np.ndarray, Share]) -> float:
    """Two-sided, for a census of one tag. Each part is taken at its least favourable."""
    lows = _angle(census.extreme_draws(larger[0], N_TEST_DRAWS, is_high=False), larger[1])
    highs = _angle(census.extreme_draws(smaller[0], N_TEST_DRAWS, is_high=True), smaller[1])
    gaps = lows - highs
    of_arrival = 1 / (4 * larger[1].n_effective) + 1 / (4 * smaller[1].n_effective)
    # The draws catch a heavy tail, and the normal curve reaches further than they do.
    by_draws = norm.sf(gaps / np.sqrt(of_arrival)).mean()
    by_curve = norm.sf(gaps.mean() / np.sqrt(gaps.var() + of_arrival))
    return float(2 * max(by_draws, by_curve))


def _angle(shares: np.ndarray, part: Share) -> np.ndarray:
    """On this scale, a share of n random items has the variance 1 / 4n, whatever its size."""
    n = part.n_effective
    return np.arcsin(np.sqrt(((shares * n + 3 / 8) / (n + 3 / 4)).clip(0, 1)))
