"""Where along an order, of periods or of ratings, each tag's share takes its largest step."""

from typing import NamedTuple

import numpy as np
from scipy.special import owens_t
from scipy.stats import norm

from b2m_torch.analysis.shares import Census

FEWEST_ITEMS = 20  # on each side of a comparison
AS_LIKELY = 7.35  # a cut's chi-square is within this of the best one's, 19 times out of 20, if the step is there


class Cut(NamedTuple):
    """A cut's place is that of the first part after it."""

    tag: int
    place: int
    earliest: int  # of the places that fit about as well
    latest: int
    is_gradual: bool  # a straight line fits better than any step
    correlations: np.ndarray  # (C - 1,), between the tests at neighbouring cuts, of all C that were searched

    def allowing_for_the_search(self, p_value: float) -> float:
        """A bound on the chance that any searched cut does as well as this two-sided p-value (Hunter's inequality).

        That is the chance for the first cut, plus for each later one that it passes while its neighbour does not.
        """
        z = norm.isf(min(p_value, 1) / 2)
        slopes = np.sqrt((1 - self.correlations) / (1 + self.correlations))
        return float(p_value + 4 * owens_t(z, slopes).sum())


def best_cuts(census: Census, parts: list[np.ndarray], positions: np.ndarray) -> list[Cut]:
    """One for each tag, by people's answers and elsewhere the model's probabilities. Whether it is real is not tested.

    Args:
        parts: the rows of each of K parts, in their order.
        positions: (K,), where each lies along that order.
    """
    parts = [rows[census.is_present[rows]] for rows in parts]
    n_items = np.array([len(rows) for rows in parts])
    n_before = n_items.cumsum()[:-1]
    places = 1 + np.flatnonzero(np.minimum(n_before, n_items.sum() - n_before) >= FEWEST_ITEMS)
    if not len(places):
        return []
    sizes, sums = _standardised(census, parts)
    before = sizes.cumsum()[places - 1]
    after = sizes.sum() - before
    of_steps = sums.cumsum(0)[places - 1] ** 2 * (1 / before + 1 / after)[:, None]  # chi-squares, (C, L)
    of_lines = np.maximum(_of_a_line(sizes, sums, positions), _of_a_line(sizes, sums, sizes.cumsum() - sizes / 2))
    odds = before / after
    correlations = np.sqrt(odds[:-1] / odds[1:])
    cuts = []
    for tag, fits in enumerate(of_steps.T):
        likely = places[fits >= fits.max() - AS_LIKELY].tolist()
        is_gradual = len(parts) > 2 and bool(of_lines[tag] > fits.max())
        cuts.append(Cut(tag, int(places[fits.argmax()]), likely[0], likely[-1], is_gradual, correlations))
    return cuts


def _standardised(census: Census, parts: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each part's effective number of items, (K,), and its summed scores, (K, L), of mean 0 and variance 1 an item."""
    rows = np.concatenate(parts)
    starts = np.cumsum([0, *map(len, parts[:-1])])
    w = census.item_weights[rows]
    w = w * w.sum() / np.square(w).sum()
    scores = np.where(np.isnan(census.y[rows]), census.p[rows], census.y[rows]).astype(float)
    scores -= np.average(scores, 0, w)
    scores /= np.sqrt(np.average(scores**2, 0, w)).clip(min=1e-9)
    return np.add.reduceat(w, starts), np.add.reduceat(w[:, None] * scores, starts)


def _of_a_line(sizes: np.ndarray, sums: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The chi-square of a straight line in these positions, (L,)."""
    centred = positions - np.average(positions, weights=sizes)
    return (centred @ sums) ** 2 / (sizes @ centred**2)
