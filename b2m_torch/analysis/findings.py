"""Differences that are larger than chance, and tags that go together."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.stats import hypergeom, norm

from b2m_torch.analysis.shares import Census, Share
from b2m_torch.data.scheme import Scheme

RISK = 0.05  # that any of the findings is chance
FEWEST_ITEMS = 20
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
    is_measured: bool


def differences(census: Census, contrasts: Iterable[Contrast]) -> tuple[list[Difference], int]:
    """Those that hold by Holm's rule, the clearest first, and how many were looked at.

    Chance is both the doubt about the items' tags, and which items happened to come.
    """
    tested, scores = [], []
    for contrast in contrasts:
        if min(len(contrast.rows), len(contrast.other_rows)) >= FEWEST_ITEMS:
            one, other = census.share(contrast.rows), census.share(contrast.other_rows)
            gap = _angle(one.value, one) - _angle(other.value, other)
            variance = sum(_angle(own.draws, own).var(0) + 1 / (4 * own.n_items) for own in (one, other))
            scores += np.abs(gap / np.sqrt(variance)).tolist()
            is_measured = ~np.isnan(one.low + other.low)
            tested += [
                Difference(tag, contrast, *own)
                for tag, own in enumerate(zip(one.value, other.value, is_measured, strict=True))
            ]
    order = np.argsort(scores)[::-1]
    holds = np.logical_and.accumulate(2 * norm.sf(np.array(scores)[order]) < RISK / np.arange(len(order), 0, -1))
    return [tested[place] for place in order[holds]], len(tested)


def _angle(shares: np.ndarray, part: Share) -> np.ndarray:
    """On this scale, a share of n random items has the variance 1 / 4n, whatever its size."""
    return np.arcsin(np.sqrt(((shares * part.n_items + 3 / 8) / (part.n_items + 3 / 4)).clip(0, 1)))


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
