"""Tags that go together. The given tags propose pairs, and the audit measures them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import hypergeom

from b2m_torch.analysis.findings import RISK
from b2m_torch.analysis.shares import N_DRAWS, Census, Figure, Share
from b2m_torch.data.scheme import Scheme

LEAST_LIFT, FEWEST_TOGETHER = 1.5, 5
MOST_MEASURED = 40


class Pair(NamedTuple):
    tag: int
    other: int
    among: Figure  # the other's share of the items that have the tag


def pairs(census: Census, overall: Share, proposed: list[tuple[int, int]]) -> list[Pair]:
    """Those whose interval lies above the other tag's interval among all items."""
    measured = (Pair(tag, other, share_among(census, tag, other)) for tag, other in proposed[:MOST_MEASURED])
    return [pair for pair in measured if pair.among.low > overall.high[pair.other]]


def share_among(census: Census, tag: int, other: int) -> Figure:
    """The other tag's share of the items that have the tag, from a census of "both" and of "the tag alone"."""
    has = np.column_stack([census.y[:, other], 1 - census.y[:, other]])
    first = census.y[:, [tag]]
    is_in_scope = census.is_in_scope[:, [tag, other]].all(1, keepdims=True)
    joint = replace(
        census,
        p=census.p[:, [tag]] * np.column_stack([census.p[:, other], 1 - census.p[:, other]]),
        y=np.where((first == 0) | (has == 0), 0, first * has),
        is_in_scope=np.repeat(is_in_scope, 2, axis=1),
        groups=[],
    )
    share = joint.share()
    value = float(_part_of_both(*share.value))
    if np.isnan(share.low).any():
        return Figure(value, np.nan, np.nan)
    rows = np.arange(len(joint.p))
    lows = joint.extreme_draws(rows, N_DRAWS, is_high=False)
    highs = joint.extreme_draws(rows, N_DRAWS, is_high=True)[::-1]  # reversed, as both have the same random numbers
    low = np.quantile(_part_of_both(lows[:, 0], highs[:, 1]), 0.025)
    high = np.quantile(_part_of_both(highs[:, 0], lows[:, 1]), 0.975)
    return Figure(value, min(float(low), value), max(float(high), value))


def proposed_pairs(is_given: np.ndarray, scheme: Scheme) -> list[tuple[int, int]]:
    """Tags, (M, L), that share more items than chance would, the most first, and the rarer tag of each first.

    A tag and its parent do not count.
    """
    given = is_given.astype(np.float32)
    together = (given.T @ given).round().astype(int)
    sizes, n = is_given.sum(0), len(is_given)
    expected = np.outer(sizes, sizes) / n
    is_found = np.triu((together >= FEWEST_TOGETHER) & (together > LEAST_LIFT * expected), 1)
    for tag, ancestors in scheme.ancestors.items():
        is_found[tag, ancestors] = is_found[ancestors, tag] = False
    first, second = np.nonzero(is_found)
    holds = hypergeom.sf(together[is_found] - 1, n, sizes[first], sizes[second]) < RISK / max(len(sizes) ** 2 / 2, 1)
    order = np.argsort((expected - together)[is_found] / np.sqrt(together[is_found]), kind="stable")
    ranked = (sorted((first[place], second[place]), key=sizes.__getitem__) for place in order if holds[place])
    return [(int(tag), int(other)) for tag, other in ranked]


def _part_of_both(both: np.ndarray, alone: np.ndarray) -> np.ndarray:
    return both / np.maximum(both + alone, 1e-12)
