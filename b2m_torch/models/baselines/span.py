"""The labelled rows, kept as the basis of a model, so that its size does not grow with the number of features."""

import torch
from torch import Tensor

from b2m_torch._utils.limits import check_memory
from b2m_torch._utils.linalg import inner_products
from b2m_torch._utils.stateful import Stateful

LEAST_EIGENVALUE = 1e-8  # relative to the longest row's square; below it an axis is rounding error


class Span(Stateful):
    """Coordinates along the R < N principal axes of the labelled rows.

    Linear weights with an isotropic prior lie in that span, so a linear model loses nothing by working in it.
    """

    rows: Tensor  # (N, D), dense or sparse
    axes: Tensor  # each as a combination of the rows, (N, R)
    centre: Tensor  # (R,)

    def __init__(self) -> None:
        super().__init__("rows", "axes", "centre")

    def fit(self, x: Tensor) -> Tensor:
        """The coordinates of x itself, (N, R) in float64: centred, with orthogonal columns."""
        check_memory(48 * len(x) ** 2, f"Fitting {len(x):,} rows", "Take a sample of the rows")
        self.store(rows=x)
        gram = inner_products(self.rows.double(), self.rows.double())
        eigenvalues, vectors = torch.linalg.eigh(gram - gram.mean(0) - gram.mean(1, keepdim=True) + gram.mean())
        kept = eigenvalues > LEAST_EIGENVALUE * gram.max()
        vectors, lengths = vectors[:, kept], eigenvalues[kept].sqrt()
        self.store(axes=vectors / lengths)
        self.store(centre=gram.mean(0) @ self.axes.double())
        return vectors * lengths

    def forward(self, x: Tensor) -> Tensor:
        """(M, R) in float64."""
        return inner_products(x.double(), self.rows.double()) @ self.axes.double() - self.centre
