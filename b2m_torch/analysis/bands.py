"""Neighbouring periods, ratings and the like, joined so that there are few enough and none is tiny."""

import math

import numpy as np

from b2m_torch.analysis.cuts import FEWEST_ITEMS
from b2m_torch.analysis.shares import Census
from b2m_torch.analysis.splits import Split

MOST_BANDS = 6
FEWEST_IN_A_PERIOD = 30


def bands_of(split: Split, census: Census) -> list[list[str]]:
    """The split's ordered parts, in runs. Every one of them is in some run."""
    sizes = {name: census.n_items(split.parts[name]) for name in split.ordered}
    names = list(sizes)
    if not names:
        return []
    if split.is_period:
        usual = np.median(np.repeat(list(sizes.values()), list(sizes.values())))  # of the period that an item is in
        return _joined([[name] for name in names], sizes, max(FEWEST_IN_A_PERIOD, usual / 2))
    if len(names) <= MOST_BANDS:
        return [[name] for name in names]
    width = math.ceil(len(names) / MOST_BANDS)
    return _joined([names[start : start + width] for start in range(0, len(names), width)], sizes, FEWEST_ITEMS)


def span(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}"


def rows_of(split: Split, names: list[str]) -> np.ndarray:
    return np.sort(np.concatenate([split.parts[name] for name in names]))


def banded(split: Split, bands: list[list[str]]) -> dict[str, np.ndarray]:
    """The rows of each band, and then those of the parts that have no place in the order."""
    ordered = set(split.ordered)
    others = {name: rows for name, rows in split.parts.items() if name not in ordered}
    return {span(names): rows_of(split, names) for names in bands} | others


def _joined(runs: list[list[str]], sizes: dict[str, int], fewest: float) -> list[list[str]]:
    """The smallest run joins its smaller neighbour, until each has so many items."""
    totals = [sum(sizes[name] for name in run) for run in runs]
    while len(runs) > 1 and min(totals) < fewest:
        smallest = totals.index(min(totals))
        neighbours = [place for place in (smallest - 1, smallest + 1) if 0 <= place < len(runs)]
        first = min(smallest, min(neighbours, key=totals.__getitem__))
        runs[first : first + 2] = [runs[first] + runs[first + 1]]
        totals[first : first + 2] = [totals[first] + totals[first + 1]]
    return runs
