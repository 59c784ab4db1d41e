"""The labelled rows, kept as the basis of a model, so that its size does not grow with the number of features."""

import torch
from torch import Tensor

from b2m_torch._utils.limits import check_memory
from b2m_torch._utils.linalg import inner_products
from b2m_torch._utils.stateful import Stateful

LEAST_EIGENVALUE = 1e-8  # relative to the longest row's square; below it an axis is rounding error


class StoredRows(Stateful):
    """Prepared rows (N, D), dense or sparse, in plain buffers."""

    values: Tensor  # (N, D), or the nonzero ones
    indices: Tensor  # (2, nonzero); 1-D and empty for dense rows
    shape: Tensor

    def __init__(self) -> None:
        super().__init__("values", integers=("indices", "shape"))

    def keep(self, x: Tensor) -> None:
        values, indices = (x.values(), x.indices()) if x.is_sparse else (x, torch.empty(0))
        self.store(values=values, indices=indices, shape=torch.tensor(x.shape))

    def forward(self) -> Tensor:
        """The rows, in float64."""
        if self.values.ndim == 2:
            return self.values.double()
        shape = self.shape.tolist()
        return torch.sparse_coo_tensor(self.indices, self.values.double(), shape, check_invariants=True).coalesce()


class Span(Stateful):
    """Coordinates along the R < N principal axes of the labelled rows.

    Linear weights with an isotropic prior lie in that span, so a linear model loses nothing by working in it.
    """

    axes: Tensor  # each as a combination of the rows, (N, R)
    centre: Tensor  # (R,)

    def __init__(self) -> None:
        super().__init__("axes", "centre")
        self.rows = StoredRows()

    def fit(self, x: Tensor) -> Tensor:
        """The coordinates of x itself, (N, R) in float64: centred, with orthogonal columns."""
        check_memory(48 * len(x) ** 2, f"Fitting {len(x):,} rows", "Take a sample of the rows")
        self.rows.keep(x)
        gram = inner_products(self.rows(), self.rows())
        eigenvalues, vectors = torch.linalg.eigh(gram - gram.mean(0) - gram.mean(1, keepdim=True) + gram.mean())
        kept = eigenvalues > LEAST_EIGENVALUE * gram.max()
        vectors, lengths = vectors[:, kept], eigenvalues[kept].sqrt()
        self.store(axes=vectors / lengths)
        self.store(centre=gram.mean(0) @ self.axes.double())
        return vectors * lengths

    def forward(self, x: Tensor) -> Tensor:
        """(M, R) in float64."""
        return inner_products(x.double(), self.rows()) @ self.axes.double() - self.centre
