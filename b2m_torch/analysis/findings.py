"""Differences that are larger than chance, and tags that go together."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.stats import hypergeom, norm

from b2m_torch.analysis.shares import Census, Share
from b2m_torch.data.scheme import Scheme

RISK = 0.05  # that any of the findings is chance
FEWEST_ITEMS = 20
SCREENING = 1.9  # standard errors, below which a difference is not worth the exact test
N_TEST_DRAWS = 5000
LEAST_LIFT, FEWEST_TOGETHER = 1.5, 5


class Contrast(NamedTuple):
    """Two parts of the items that have none in common."""

    section: str
    name: str
    rows: np.ndarray
    other_name: str
    other_rows: np.ndarray


class Difference(NamedTuple):
    tag: int
    contrast: Contrast
    share: float
    other_share: float


def differences(census: Census, contrasts: Iterable[Contrast]) -> tuple[list[Difference], int]:
    """Those that hold by Holm's rule, the clearest first, and how many were looked at.

    Chance is both the doubt about the items' tags, and which items happened to come. Only shares that people's answers
    or an audit speak for are compared, since the model may err in a way of its own in each part.
    """
    promising, p_values, n_tested = [], [], 0
    of_tag = cache(census.of_tag)
    for contrast in contrasts:
        if min(census.n_items(contrast.rows), census.n_items(contrast.other_rows)) < FEWEST_ITEMS:
            continue
        if not (census.total_weight(contrast.rows) and census.total_weight(contrast.other_rows)):
            continue
        one, other = census.share(contrast.rows), census.share(contrast.other_rows)
        is_measured = ~np.isnan(one.low + other.low)
        n_tested += int(is_measured.sum())
        gaps = _angle(one.value, one) - _angle(other.value, other)
        variances = sum(_angle(own.draws, own).var(0) + 1 / (4 * own.n_effective) for own in (one, other))
        for tag in np.flatnonzero(is_measured & (gaps**2 > SCREENING**2 * variances)).tolist():
            parts = [(contrast.rows, one), (contrast.other_rows, other)]
            promising.append(Difference(tag, contrast, one.value[tag], other.value[tag]))
            p_values.append(_p_value(of_tag(tag), *(parts if gaps[tag] > 0 else parts[::-1])))
    order = np.argsort(p_values, kind="stable")
    holds = np.logical_and.accumulate(np.array(p_values)[order] < RISK / (n_tested - np.arange(len(order))))
    return [promising[place] for place in order[holds]], n_tested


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


class Pair(NamedTuple):
    tag: int
    other: int
    n_together: int
    among: float  # the other's share of the items that have the tag
    overall: float  # and of all items


def pairs(is_given: np.ndarray, scheme: Scheme) -> list[Pair]:
    """Tags, (M, L), that share more items than chance would, the most first. A tag and its parent do not count."""
    given = is_given.astype(np.float32)
    together, sizes, n = (given.T @ given).round().astype(int), is_given.sum(0), len(is_given)
    expected = np.outer(sizes, sizes) / n
    is_found = np.triu((together >= FEWEST_TOGETHER) & (together > LEAST_LIFT * expected), 1)
    for tag, ancestors in scheme.ancestors.items():
        is_found[tag, ancestors] = is_found[ancestors, tag] = False
    first, second = np.nonzero(is_found)
    holds = hypergeom.sf(together[is_found] - 1, n, sizes[first], sizes[second]) < RISK / max(len(sizes) ** 2 / 2, 1)
    order = np.argsort((expected - together)[is_found] / np.sqrt(together[is_found]), kind="stable")
    ranked = (sorted((first[place], second[place]), key=sizes.__getitem__) for place in order if holds[place])
    return [
        Pair(tag, other, together[tag, other], together[tag, other] / sizes[tag], sizes[other] / n)
        for tag, other in ranked
    ]
