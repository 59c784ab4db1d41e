"""Rows as vectors, for the strategies that go by distance. Dense columns on one scale are used as given."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.random_projection import SparseRandomProjection
from torch import Tensor

from b2m_torch._utils.linalg import inner_products, squared_lengths, to_scipy
from b2m_torch.data.rows import CHUNK_VALUES
from b2m_torch.data.views import Views
from b2m_torch.features.covariance import Points
from b2m_torch.features.scaling import ColumnStatistics
from b2m_torch.strategies.base import State
from b2m_torch.strategies.network_state import NetworkState

MAX_HELD_VALUES = 2**26  # of the candidates' vectors: 100,000 rows of 671 numbers
CENTRE_ROWS = 101
SCALE_ROWS = 1000
ONE_SCALE = 3.0  # the widest column's deviation, over the narrowest one's
PROJECTED_COLUMNS = 256  # that stand for sparse ones in k-means, whose centres are dense
ROWS_AT_ONCE = 1024


class Vectors(NamedTuple):
    """M rows in float64, where |a|² + |b|² − 2 a·b keeps small distances and cannot overflow."""

    points: Points
    squared_lengths: Tensor  # (M,)

    @classmethod
    def of(cls, points: Points) -> "Vectors":
        rows = points.rows.double()
        others = points.others.double()
        return cls(Points(rows, others), _squared_lengths(rows) + _squared_lengths(others))

    @property
    def size(self) -> int:
        return len(self.squared_lengths)

    def take(self, places: Tensor) -> "Vectors":
        return Vectors(self.points.take(places), self.squared_lengths[places])

    def inner_products(self, other: "Vectors") -> Tensor:
        """(M, N)."""
        inner = inner_products(self.points.rows, other.points.rows)
        return inner.addmm_(self.points.others, other.points.others.T) if self.points.others.shape[1] else inner

    def squared_distances(self, other: "Vectors") -> Tensor:
        """(M, N)."""
        inner = self.inner_products(other)
        return inner.mul_(-2).add_(self.squared_lengths[:, None]).add_(other.squared_lengths).clamp_(min=0)

    def distances_in_parts(self, other: "Vectors") -> Iterator[tuple[Tensor, Tensor]]:
        """For consecutive parts of these rows: their places (m,), and their squared distances to `other`, (m, N)."""
        places = torch.arange(self.size, device=self.squared_lengths.device)
        for part in places.split(max(1, CHUNK_VALUES // other.size)):
            yield part, self.take(part).squared_distances(other)

    def clusters(self, n_clusters: int) -> np.ndarray:
        """Each row's cluster by k-means, (M,). The rows come in a random order, so one seed serves all calls."""
        if self.points.rows.is_sparse:
            rows = to_scipy(self.points.rows)
            used = np.union1d(rows.indices, [0])  # at least one column
            projection = SparseRandomProjection(PROJECTED_COLUMNS, density=1 / 32, dense_output=True, random_state=0)
            rows = rows[:, used]
            rows = projection.fit_transform(rows) if len(used) > PROJECTED_COLUMNS else rows.toarray()
        else:
            rows = self.points.rows.cpu().numpy()
        columns = np.hstack([rows, self.points.others.cpu().numpy()])
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # fewer vectors than clusters
            return KMeans(min(n_clusters, self.size), n_init=1, random_state=0, copy_x=False).fit_predict(columns)


class Space:
    """Gives pool positions their vectors. Sparse rows, `Views` and columns on different scales go through the
    embedding of the model's kernel. With `in_given_units`, a dense matrix never does.

    `centred` moves a dense matrix to its median. No distance changes, but a large offset no longer swallows them.
    """

    def __init__(self, state: State, *, centred: bool = True, in_given_units: bool = False) -> None:
        self._rows = state.rows
        self._device = state.device
        is_dense = not isinstance(self._rows, Views) and isinstance(self._rows.matrix, np.ndarray)
        is_plain = is_dense and (in_given_units or _needs_no_scaling(state))
        self._kernel = None if is_plain else state.kernel.of_pool(self._rows, self._device)
        self._origin = np.median(self._rows.sample(CENTRE_ROWS).dense(), axis=0) if is_plain and centred else 0.0

    @torch.no_grad()
    def vectors(self, positions: np.ndarray) -> Vectors:
        if self._kernel is not None:
            return Vectors.of(self._kernel.embed(self._rows[positions]))
        rows = self._rows[positions].dense()
        rows -= self._origin
        return Vectors.of(Points.of(torch.from_numpy(rows).to(self._device)))

    def most_rows(self, extra_values: int = 0) -> int:
        """How many rows' vectors may be held at once, with `extra_values` numbers beside each."""
        values = self._rows.width
        if self._kernel is not None:
            n_dense = self.vectors(np.arange(1)).points.others.shape[1]
            values = 3 * (self._kernel.values_per_row() + n_dense)  # embedding takes room, as do sparse indices
        return max(1, MAX_HELD_VALUES // (values + extra_values))

    def nearest(self, vectors: Vectors, positions: np.ndarray) -> Tensor:
        """Each vector's squared distance to the nearest of these pool rows, (M,). It is infinite if there are none."""
        nearest = torch.full_like(vectors.squared_lengths, torch.inf)
        for start in range(0, len(positions), ROWS_AT_ONCE):
            others = self.vectors(positions[start : start + ROWS_AT_ONCE])
            for part, distances in vectors.distances_in_parts(others):
                nearest[part] = nearest[part].minimum(distances.amin(1))
        return nearest


def covered_rows(state: State) -> np.ndarray:
    """The labelled rows that will not be asked about again, and those that are out."""
    return np.concatenate([state.labelled[np.isin(state.labelled, state.taken)], state.pending])


def _needs_no_scaling(state: State) -> bool:
    """A network has learned its features' scales. Other columns have units, and the largest would drown the rest."""
    if isinstance(state, NetworkState):
        return True
    deviations = ColumnStatistics.of(state.rows.sample(SCALE_ROWS)).deviation
    narrowest = deviations[deviations > 0].min(initial=np.inf)
    return bool(deviations.max() <= ONE_SCALE * narrowest) or state.kernel.features == "raw"


def _squared_lengths(x: Tensor) -> Tensor:
    """(M,), with no second copy of dense rows."""
    return squared_lengths(x) if x.is_sparse else torch.linalg.vector_norm(x, dim=1).square()
