"""Precision, recall and F1 of the tags that nobody has judged, from a sample that was drawn before some were.

The intervals are a Bayesian bootstrap with one adverse item more, which for single tags is Clopper and Pearson's.
"""

from typing import Any, NamedTuple

import numpy as np

from b2m_torch.evaluation.audit import scores
from b2m_torch.evaluation.sample import Sample

N_DRAWS = 2000
MISSED = 3.0  # the worst case for a tag that nobody has looked at, over its probability
HIT, FALSE_ALARM, MISS = range(3)
# The kinds of error that each figure counts.
ERRORS = {"precision": [FALSE_ALARM], "recall": [MISS], "f1": [FALSE_ALARM, MISS]}


class Cells(NamedTuple):
    """Each is (M, L)."""

    given: np.ndarray  # by the model, as if the item were new
    p: np.ndarray
    y: np.ndarray  # what people have said, with NaN for nothing
    is_open: np.ndarray  # whether the figures are about it
    is_doubted: np.ndarray  # whether a person has seen it, and left it unknown

    def of(self, rows: np.ndarray) -> "Cells":
        return Cells(*(part[rows] for part in self))


def open_scores(cells: Cells, sample: Sample, names: list[str]) -> dict[str, Any]:
    """In the form of `scores`. Only a tag that is open in no item has the sample's own figures."""
    drawn = cells.of(sample.rows)
    found = scores(drawn.y, drawn.given, names)
    has_open = cells.is_open.any(0)
    if not len(sample) or not has_open.any():
        return found
    (pooled,) = _estimates(cells, sample, is_pooled=True)
    _replace(found["overall"], pooled)
    by_tag = _estimates(cells, sample, is_pooled=False)
    for tag in np.flatnonzero(has_open):
        _replace(found["tags"][names[tag]], by_tag[tag])
    return found


def _replace(figures: dict[str, Any], estimates: dict[str, np.ndarray]) -> None:
    """The sample's own figure never stands in for a missing one: what a hunt leaves is nothing like the sample."""
    for name, (value, low, high) in estimates.items():
        if figures[name] and np.isfinite([value, low, high]).all():
            figures[name] = {"value": float(value), "low": float(min(low, value)), "high": float(max(high, value))}
        else:
            figures[name] = None


def _estimates(cells: Cells, sample: Sample, *, is_pooled: bool) -> list[dict[str, np.ndarray]]:
    """For each of C columns, which are the tags or all as one: each figure's value, low and high."""
    totals = _Totals(cells, sample, is_pooled=is_pooled)
    gammas = np.random.default_rng(0).standard_exponential((N_DRAWS, len(sample) + 1), np.float32)
    # A false alarm harms recall too. It takes the place of a hit, which matters most where few given tags are open.
    worst = [totals.bound(gammas, adverse, is_low=True) for adverse in (FALSE_ALARM, MISS)]
    best = totals.bound(gammas, HIT, is_low=False)
    likeliest = totals.likeliest()
    figures = {}
    for name, errors in ERRORS.items():
        value = _figure(likeliest, errors, if_none=np.nan)
        lows = [np.quantile(_figure(counts, errors, if_none=0), 0.025, axis=0) for counts in worst]
        high = np.quantile(_figure(best, errors, if_none=1), 0.975, axis=0)
        high[totals.open_given == 0] = 0  # with none given, there is no hit
        figures[name] = np.stack([value, np.min(lows, axis=0), high], axis=1)
    return [{name: values[column] for name, values in figures.items()} for column in range(len(totals.open_given))]


def _figure(counts: np.ndarray, errors: list[int], if_none: float) -> np.ndarray:
    """From counts (3, ...). F1 is the one with two kinds of error, in which a hit counts twice."""
    hits = len(errors) * counts[HIT]
    whole = hits + counts[errors].sum(0)
    return np.where(whole > 0, hits / whole.clip(min=1e-12), if_none)


class _Totals:
    """The hits, false alarms and misses among the open tags: Σ expansion · drawn + Σ (is open − coverage) · all."""

    def __init__(self, cells: Cells, sample: Sample, *, is_pooled: bool) -> None:
        self._is_pooled = is_pooled
        weights = sample.weights(self._by_column(cells.p * cells.is_open), self._by_column(cells.p))
        self._expansion = weights.expansion  # (n, C)
        self._drawn = cells.of(sample.rows)
        self.open_given = self._by_column(cells.given & cells.is_open).sum(0)  # (C,)

        # In most rows every tag is open and covered, and the second sum has nothing.
        has_open = cells.is_open.any(0)
        is_plain = sample.is_in_all_frames & cells.is_open[:, has_open].all(1)
        rows = np.flatnonzero(~is_plain & ((sample.n_frames > 0) | cells.is_open.any(1)))
        self._others = cells.of(rows)
        self._factors = self._others.is_open - sample.coverage(weights, rows)  # (m, L)
        self._is_drawn = sample.is_drawn[rows, None]
        self._covered_given = self.open_given - self._by_column(self._factors * self._others.given).sum(0)

    def likeliest(self) -> np.ndarray:
        """(3, C). For a plain audit, their ratios are those of the sample."""
        is_known = ~np.isnan(self._drawn.y)
        drawn = self._by_column(_counts(self._drawn, self._drawn.p) * is_known)
        covered = (self._expansion * drawn).sum(1)
        known = self._by_column(self._factors * _counts(self._others, self._others.p)).sum(1)
        return self._possible(covered * self._scale(covered) + known)

    def bound(self, gammas: np.ndarray, adverse: int, *, is_low: bool) -> np.ndarray:
        """Draws, (3, N_DRAWS, C), with all that is unknown at its worst or best, and one more item of that kind."""
        drawn = self._by_column(_extreme(self._drawn, is_bad=is_low))  # (3, n, C)
        covered = gammas[:, 1:] @ (self._expansion * drawn)
        sizes = drawn[HIT] + drawn[FALSE_ALARM]  # an item's tags may all err together
        typical_size = (np.square(sizes).sum(0) / sizes.sum(0).clip(min=1)).clip(min=1)
        typical_expansion = np.square(self._expansion).sum(0) / self._expansion.sum(0)
        covered[adverse] += gammas[:, :1] * typical_expansion * typical_size
        covered[:MISS] *= self._scale(covered)

        raises_the_total = (self._factors > 0) | self._is_drawn
        others = _extreme(self._others, is_bad=raises_the_total == is_low)
        return self._possible(covered + self._by_column(self._factors * others).sum(1)[:, None])

    def _scale(self, covered: np.ndarray) -> np.ndarray:
        """The number of given tags is known, so only the share that is right has to be estimated."""
        given = covered[HIT] + covered[FALSE_ALARM]
        return np.where(given > 0, self._covered_given / given.clip(min=1e-12), 1)

    def _possible(self, counts: np.ndarray) -> np.ndarray:
        hits = counts[HIT].clip(0, self.open_given)
        return np.stack([hits, self.open_given - hits, counts[MISS].clip(min=0)])

    def _by_column(self, values: np.ndarray) -> np.ndarray:
        """From (..., L) to (..., C)."""
        return values.sum(-1, keepdims=True) if self._is_pooled else values


def _counts(cells: Cells, if_unknown: np.ndarray) -> np.ndarray:
    """Hits, false alarms and misses, (3, m, L), with these values in the place of unknown labels."""
    y = np.where(np.isnan(cells.y), if_unknown, cells.y)
    return np.stack([cells.given * y, cells.given * (1 - y), ~cells.given * y])


def _extreme(cells: Cells, is_bad: np.ndarray | bool) -> np.ndarray:
    """`_counts` if the model is wrong, or else right, wherever a label is unknown."""
    missed = np.where(cells.is_doubted, 1, (MISSED * cells.p).clip(max=1))
    return _counts(cells, np.where(is_bad, ~cells.given * missed, cells.given))
