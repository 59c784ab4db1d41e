"""Covering as much of the pool as possible with balls of one radius (Yehuda et al., 2022)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from b2m_torch._utils.options import Positive
from b2m_torch.strategies.base import State, Strategy
from b2m_torch.strategies.geometry import Space, Vectors, covered_rows

MAX_CANDIDATES = 10_000
PURITY = 0.95
MAX_CLASSES = 100
SLACK = 1 + 1e-9  # a row at the very radius is inside, however its distance was rounded


@dataclass(kw_only=True)
class ProbCover(Strategy):
    """Takes the row whose ball holds the most candidates that lie in no ball of a row labelled, out or picked.

    Without a `radius`, it is the largest at which 95% of the balls lie within one k-means cluster, with a cluster for
    each label. Once all is covered, the radius shrinks so that half of the remaining candidates are uncovered again.
    """

    name = "probcover"
    radius: Positive | None = None

    def select(self, state: State, n: int) -> np.ndarray:
        space = Space(state, in_given_units=self.radius is not None)
        most_rows = min(MAX_CANDIDATES, space.most_rows())
        radius = self.radius
        if radius is None:
            distinct = np.unique(state.rows.keys, return_index=True)[1]  # by their hashes: the same in every round
            n_classes = min(max(state.labels.shape[1], 2), MAX_CLASSES)
            radius = pure_radius(space.vectors(distinct[:most_rows]), n_classes)
        candidates = state.sampled(max(most_rows, n)).candidates
        vectors = space.vectors(candidates)
        return candidates[greedy_cover(vectors, space.nearest(vectors, covered_rows(state)), radius, n)]


def pure_radius(vectors: Vectors, n_classes: int) -> float:
    """The largest radius at which the share `PURITY` of the rows have no row of another cluster in their ball."""
    clusters = torch.from_numpy(vectors.clusters(n_classes)).to(vectors.squared_lengths.device)
    to_others = torch.empty_like(vectors.squared_lengths)
    for part, distances in vectors.distances_in_parts(vectors):
        to_others[part] = distances.masked_fill_(clusters[part, None] == clusters, torch.inf).amin(1)
    first_too_many = to_others.sort().values[int((1 - PURITY) * vectors.size)]
    return float(first_too_many.sqrt()) / SLACK


def greedy_cover(vectors: Vectors, nearest: Tensor, radius: float, n: int) -> np.ndarray:
    """n places, given each row's squared distance to the nearest centre so far, (M,). No graph is held."""
    reach = radius * radius * SLACK
    is_free = torch.ones_like(nearest, dtype=torch.bool)
    is_open = nearest > reach
    gains = _count_within(vectors, is_open, reach)
    picks: list[int] = []
    while len(picks) < n:
        if not is_open.any():
            reach = float(nearest[is_free].median()) * SLACK
            is_open = is_free & (nearest > reach)
            gains = _count_within(vectors, is_open, reach)
        pick = gains.masked_fill(~is_free, -1).argmax(0, keepdim=True)
        nearest = nearest.minimum(vectors.squared_distances(vectors.take(pick))[:, 0])
        is_free.index_fill_(0, pick, False)
        is_closed_now = is_open & ((nearest <= reach) | ~is_free)
        gains -= _count_within(vectors, is_closed_now, reach)
        is_open &= ~is_closed_now
        picks.append(int(pick))
    return np.array(picks)


def _count_within(vectors: Vectors, is_counted: Tensor, reach: float) -> Tensor:
    """For each row, how many of the counted ones lie within the squared distance `reach`, (M,)."""
    counts = torch.zeros_like(is_counted, dtype=torch.int64)
    if is_counted.any():
        for _, distances in vectors.take(is_counted.nonzero()[:, 0]).distances_in_parts(vectors):
            counts += (distances <= reach).sum(0)
    return counts
