"""Core-set selection by greedy k-centre (Sener and Savarese, 2018)."""

import numpy as np
import torch

from b2m_torch.strategies.base import State, Strategy
from b2m_torch.strategies.geometry import Space, covered_rows


class CoreSet(Strategy):
    """Takes the row farthest from all that are labelled, out or picked. With none of those, it starts at random."""

    name = "coreset"

    def select(self, state: State, n: int) -> np.ndarray:
        space = Space(state)
        candidates = state.sampled(max(space.most_rows(), n)).candidates
        vectors = space.vectors(candidates)
        nearest = space.nearest(vectors, covered_rows(state))
        picks = []
        for _ in range(n):
            pick = nearest.argmax(0, keepdim=True)
            nearest = nearest.minimum(vectors.squared_distances(vectors.take(pick))[:, 0])
            nearest.index_fill_(0, pick, -torch.inf)
            picks.append(pick)
        return candidates[torch.cat(picks).cpu().numpy()]
