"""The space in which the default kernel measures distance. The pool shapes it first, and then the labels."""

import math

import numpy as np
import torch
from torch import Tensor

from b2m_torch._utils.linalg import scale_columns, squared_distances, unit_length
from b2m_torch._utils.stateful import Stateful
from b2m_torch.data.rows import Rows
from b2m_torch.features.covariance import Points
from b2m_torch.features.hyperparameters import KernelHyperparameters
from b2m_torch.features.marginal_likelihood import best_gram, spread_rows
from b2m_torch.features.principal_axes import PrincipalAxes
from b2m_torch.features.relevance import measurement_relevance
from b2m_torch.features.scaling import FEW_COLUMNS, MANY_COLUMNS

LENGTH_SCALE = math.sqrt(2)  # of the RBF kernel on the embedding
LARGEST = 10.0  # no prepared value counts as more in the statistics of the labelled rows
FEWEST_EMBEDDING_COLUMNS = 128
COORDINATE_LENGTH_SCALES = (0.5, 0.3, 1.0, 2.0)  # ties go to the first


class Embedding(Stateful):
    """A row becomes three blocks, side by side:

    - its prepared features, with measurements stretched by their relevance to the labels, at squared length `share`;
    - its unit-length projections on the pool's first 8, 16, 32, 64 and 128 principal axes, which split the rest;
    - its log length, which unit length would otherwise lose.

    Coordinates and raw features have the first block only, and no unit length. With `adaptive` off, so has every kind.
    """

    stretch: Tensor  # (D,)

    def __init__(self, kind: str = "auto", *, adaptive: bool = True) -> None:
        super().__init__("stretch")
        self.principal_axes = PrincipalAxes(kind, adaptive=adaptive)

    @property
    def kind(self) -> str:
        return self.principal_axes.features.kind

    @property
    def has_measurements(self) -> bool:
        """Whether single columns mean something. An encoder's vectors have many columns, all on one scale."""
        if self.kind in ("counts", "raw") or len(self.stretch) < FEWEST_EMBEDDING_COLUMNS:
            return self.kind in ("table", "coordinates")
        low, high = np.percentile(self.principal_axes.features.scale.cpu().numpy(), [10, 90])
        return bool(high > 3 * low)

    @property
    def may_be_noise(self) -> bool:
        """Whether it has measurements or categories, which are counts with only a few in a row."""
        is_few = len(self.stretch) <= MANY_COLUMNS and self.values_per_row() <= FEW_COLUMNS
        return self.has_measurements or (self.kind == "counts" and is_few)

    def values_per_row(self) -> int:
        return self.principal_axes.features.values_per_row()

    def fit_pool(self, rows: Rows, numbers: KernelHyperparameters, *, is_alone: bool = True) -> None:
        """Learn all that needs no labels. Coordinates get a length scale only if there is no other view."""
        self.principal_axes.fit(rows, numbers)
        has_length_scale = is_alone and self.principal_axes.adaptive and self.kind == "coordinates"
        stretch = LENGTH_SCALE / COORDINATE_LENGTH_SCALES[0] if has_length_scale else 1.0
        self.store(stretch=torch.full((rows.width,), stretch))

    def fit_labels(self, rows: Rows, y: Tensor, numbers: KernelHyperparameters, *, is_alone: bool = True) -> None:
        """Stretch the measurements that matter, and give lone coordinates their likeliest length scale."""
        if not self.has_measurements:
            return
        x = self.principal_axes(rows).x.clamp(-LARGEST, LARGEST)
        stretch = (1 + numbers.measurement_relevance * measurement_relevance(x, y)).sqrt()
        stretch = stretch / stretch.square().mean().sqrt()
        if is_alone and self.kind == "coordinates":
            some, scales = spread_rows(y), y.new_tensor(COORDINATE_LENGTH_SCALES)
            distances = squared_distances(x[some] * stretch, x[some] * stretch)
            grams = ((-distances / (2 * scale**2)).exp() for scale in scales)
            stretch = stretch * LENGTH_SCALE / scales[best_gram(grams, y[some])]
        self.store(stretch=stretch)

    def forward(self, rows: Rows) -> Points:
        x, projections, length = self.principal_axes(rows)
        stretched = scale_columns(x, self.stretch)
        if not self.principal_axes.has_blocks:
            return Points(stretched, projections)
        others = torch.cat([(1 - self.principal_axes.share).sqrt() * projections, length], dim=1)
        return Points(scale_columns(unit_length(stretched), self.principal_axes.share.sqrt()), others)
