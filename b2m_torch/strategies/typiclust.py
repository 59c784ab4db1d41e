"""Typical rows of clusters that have no labels yet (Hacohen et al., 2022)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from b2m_torch._utils.options import Count
from b2m_torch.strategies.base import State, Strategy
from b2m_torch.strategies.geometry import Space, Vectors, covered_rows

MAX_CANDIDATES = 20_000
MAX_CLUSTERS = 1000


@dataclass(kw_only=True)
class TypiClust(Strategy):
    """Makes a cluster for each row that is labelled, out or wanted, and picks from the largest that have none of them.

    A cluster gives its most typical row: the one with the least mean distance to its `n_neighbours` nearest there.
    If such clusters run out, those with the fewest rows labelled, out or picked give their next most typical.
    """

    name = "typiclust"
    n_neighbours: Count = 20

    def select(self, state: State, n: int) -> np.ndarray:
        space = Space(state)
        most_rows = min(MAX_CANDIDATES, space.most_rows())
        candidates = state.sampled(max(most_rows, n)).candidates
        covered = covered_rows(state)[-most_rows:]
        vectors = space.vectors(np.concatenate([candidates, covered]))
        clusters = vectors.clusters(min(len(covered) + n, MAX_CLUSTERS))
        sizes = np.bincount(clusters)
        n_covered = np.bincount(clusters[len(candidates) :], minlength=len(sizes))
        clusters = clusters[: len(candidates)]

        # A row's turn is the number of rows that its cluster has given before it.
        turns = n_covered[clusters]
        for cluster in np.unique(clusters):
            members = np.flatnonzero(clusters == cluster)
            inside = vectors.take(torch.from_numpy(members).to(state.device))
            spread = mean_neighbour_distances(inside, self.n_neighbours)
            turns[members[spread.argsort(stable=True).cpu().numpy()]] += np.arange(len(members))
        return candidates[np.lexsort((clusters, -sizes[clusters], turns))[:n]]


def mean_neighbour_distances(vectors: Vectors, n_neighbours: int) -> Tensor:
    """Each row's mean distance to its nearest others, (M,). Typicality is its inverse."""
    k = min(n_neighbours, vectors.size - 1)
    means = torch.zeros_like(vectors.squared_lengths)
    for part, distances in vectors.distances_in_parts(vectors):
        nearest = distances.topk(k + 1, largest=False).values[:, 1:]  # the first is the row itself
        means[part] = nearest.sqrt().sum(1) / max(k, 1)
    return means
