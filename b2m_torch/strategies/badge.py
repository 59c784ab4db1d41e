"""Batch active learning by diverse gradient embeddings (Ash et al., 2020), for several labels."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from b2m_torch.data.groups import with_one_of_each
from b2m_torch.data.rows import CHUNK_VALUES
from b2m_torch.strategies.base import CANDIDATES_AT_ONCE, State, Strategy
from b2m_torch.strategies.geometry import Space, Vectors


class BADGE(Strategy):
    """Seeds k-means++ on g = (p − ŷ) ⊗ z, the gradient of a linear head's loss if the model's guesses ŷ were right.

    The first pick has the longest g. Each later one is drawn in proportion to its squared distance from the nearest
    row that is picked or out, or from 0 if that is nearer. Before any labels it picks at random.
    """

    name = "badge"

    def select(self, state: State, n: int) -> np.ndarray:
        if state.model is None:
            return state.random(n)
        space = Space(state, centred=False)
        candidates = state.sampled(max(space.most_rows(state.labels.shape[1]), n)).candidates
        rows = np.concatenate([state.pending, candidates])
        gradients = Gradients.of(_residuals(state, rows), space.vectors(rows))
        return rows[kmeans_plus_plus(gradients, len(state.pending), n, state.generator).cpu().numpy()]


class Gradients(NamedTuple):
    """r ⊗ z for M rows. As (r ⊗ z) · (r' ⊗ z') = (r · r') (z · z'), their L · D values are never formed."""

    residuals: Tensor  # r, (M, L)
    vectors: Vectors  # z
    squared_lengths: Tensor  # (M,)

    @classmethod
    def of(cls, residuals: Tensor, vectors: Vectors) -> "Gradients":
        return cls(residuals, vectors, torch.linalg.vector_norm(residuals, dim=1).square() * vectors.squared_lengths)

    def squared_distances(self, place: Tensor) -> Tensor:
        """(M,), from the row at `place`, (1,)."""
        inner = (self.residuals @ self.residuals[place].T) * self.vectors.inner_products(self.vectors.take(place))
        return (self.squared_lengths + self.squared_lengths[place] - 2 * inner[:, 0]).clamp(min=0)


def kmeans_plus_plus(gradients: Gradients, n_given: int, n: int, generator: np.random.Generator) -> Tensor:
    """The places of n more centres, where the origin and the first `n_given` rows are centres already."""
    nearest = gradients.squared_lengths
    is_free = torch.ones_like(nearest)
    centres = []
    for step in range(n_given + n):
        if step < n_given:
            centre = torch.tensor([step], device=nearest.device)
        elif step == 0:
            centre = nearest.argmax(0, keepdim=True)
        else:
            weights = nearest * is_free
            centre = _draw(torch.where(weights.sum() > 0, weights, is_free), generator)
        nearest = nearest.minimum(gradients.squared_distances(centre))
        is_free.index_fill_(0, centre, 0)
        centres.append(centre)
    return torch.cat(centres[n_given:])


def _draw(weights: Tensor, generator: np.random.Generator) -> Tensor:
    """One place, (1,), in proportion to the weights (M,). On the host, whose running sums repeat exactly."""
    sums = weights.cpu().numpy().cumsum()
    place = np.searchsorted(sums / sums[-1], generator.random(), side="right")
    return torch.tensor([place], device=weights.device)


def _residuals(state: State, rows: np.ndarray) -> Tensor:
    """p − ŷ, (M, L). ŷ has the labels above ½, and each group's likeliest. A label that is known already gives 0."""
    n_labels = state.labels.shape[1]
    residuals = torch.empty(len(rows), n_labels, dtype=torch.float64, device=state.device)
    size = min(CANDIDATES_AT_ONCE, max(1, CHUNK_VALUES // n_labels))
    for start in range(0, len(rows), size):
        p = state.probabilities(rows[start : start + size]).to(residuals)
        residuals[start : start + size] = p - with_one_of_each(p > 0.5, p, state.groups).to(p)
    places = pd.Index(state.labelled).get_indexer(rows)
    again = np.flatnonzero(places >= 0)
    residuals[again] *= state.labels[places[again]].isnan().to(residuals)
    return residuals
