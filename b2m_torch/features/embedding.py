"""The space in which the default kernel measures distance. The pool shapes it first, and then the labels."""

import math

import torch
from torch import Tensor

from b2m_torch._utils.linalg import scale_columns, squared_distances, take_rows, unit_length
from b2m_torch._utils.stateful import Stateful
from b2m_torch.data.rows import Rows
from b2m_torch.features.covariance import Points
from b2m_torch.features.evidence import best_gram, spread_rows
from b2m_torch.features.hyperparameters import KernelHyperparameters
from b2m_torch.features.principal_axes import PrincipalAxes
from b2m_torch.features.relevance import count_relevance, measurement_relevance

LENGTH_SCALE = math.sqrt(2)  # of the RBF kernel on the embedding
FIRST_SHARE = 0.35  # until there are labels
COORDINATE_LENGTH_SCALES = (0.5, 0.3, 1.0, 2.0)  # ties go to the first


class Embedding(Stateful):
    """A row becomes three blocks, side by side:

    - its prepared features, each stretched by its relevance to the labels, at squared length `share`;
    - its unit-length projections on the pool's first 16, 32, 64 and 128 principal axes, which split the rest;
    - its log length, which unit length would otherwise lose.

    Coordinates and raw features have the first block only, and no unit length. With `adaptive` off, so has every kind.
    """

    stretch: Tensor  # (D,)
    share: Tensor

    def __init__(self, kind: str = "auto", *, adaptive: bool = True) -> None:
        super().__init__("stretch", "share")
        self.principal_axes = PrincipalAxes(kind, adaptive=adaptive)

    def fit_pool(self, rows: Rows, numbers: KernelHyperparameters) -> None:
        """Learn all that needs no labels."""
        self.principal_axes.fit(rows, numbers)
        has_length_scale = self.principal_axes.adaptive and self.principal_axes.features.kind == "coordinates"
        stretch = LENGTH_SCALE / COORDINATE_LENGTH_SCALES[0] if has_length_scale else 1.0
        self.store(stretch=torch.full((rows.width,), stretch), share=torch.tensor(FIRST_SHARE))

    def fit_labels(self, rows: Rows, y: Tensor, numbers: KernelHyperparameters) -> None:
        """Learn the features' stretch, and the blocks' shares or the length scale."""
        if not self.principal_axes.adaptive or self.principal_axes.features.kind == "raw":
            return
        x, projections, _ = self.principal_axes(rows)
        if x.is_sparse:
            stretch = (1 + numbers.count_relevance * count_relevance(x, y)).sqrt()
        else:
            stretch = (1 + numbers.measurement_relevance * measurement_relevance(x, y)).sqrt()

        some = spread_rows(y)
        x, projections, y = take_rows(x, some), projections[some], y[some]
        if self.principal_axes.has_blocks:
            # Judged before the stretch, which has seen the labels and would flatter the first block.
            first, second = squared_distances(x, x), squared_distances(projections, projections)
            shares = y.new_tensor(numbers.row_shares)
            grams = ((-(s * first + (1 - s) * second) / (2 * LENGTH_SCALE**2)).exp() for s in shares)
            self.store(stretch=stretch, share=shares[best_gram(grams, y)])
        else:
            stretch = stretch / stretch.square().mean().sqrt()
            scales, distances = y.new_tensor(COORDINATE_LENGTH_SCALES), squared_distances(x * stretch, x * stretch)
            grams = ((-distances / (2 * scale**2)).exp() for scale in scales)
            self.store(stretch=stretch * LENGTH_SCALE / scales[best_gram(grams, y)])

    def forward(self, rows: Rows) -> Points:
        x, projections, length = self.principal_axes(rows)
        stretched = scale_columns(x, self.stretch)
        if not self.principal_axes.has_blocks:
            return Points(stretched, projections)
        others = torch.cat([(1 - self.share).sqrt() * projections, length], dim=1)
        return Points(scale_columns(unit_length(stretched), self.share.sqrt()), others)
