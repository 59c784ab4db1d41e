"""Raw features brought to a common scale, so that one kernel serves counts, measurements and embeddings."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
import torch
from torch import Tensor

from b2m_torch._utils.linalg import squared_lengths, to_tensor, unit_length
from b2m_torch._utils.options import among, checked
from b2m_torch._utils.stateful import Stateful
from b2m_torch.data.rows import Rows
from b2m_torch.features.hyperparameters import KernelHyperparameters
from b2m_torch.features.words import N_BUCKETS

KINDS = ("counts", "table", "coordinates", "raw")
FeatureKind = Annotated[str, among("kind of features", ("auto", *KINDS))]
FEW_COLUMNS = 12
MANY_COLUMNS = 5000
FENCE = 30.0
FARTHEST = 1e4  # in deviations; a kernel centres its rows, and would lose the others to rounding
FENCE_ROWS = 1000
TABLE_KNEE = 1.5  # in standard deviations: where asinh starts to bend


class Fence(NamedTuple):
    """Far outside a column's ordinary values: at 30 times their usual distance from the median. Each is (D,)."""

    median: np.ndarray
    reach: np.ndarray

    @classmethod
    def around(cls, sample: np.ndarray) -> "Fence":
        median = np.percentile(sample, 50, axis=0, method="lower")
        distances = np.sort(np.abs(sample - median), axis=0)
        n_differing = np.count_nonzero(distances, axis=0)  # only these count, since a rare category is no outlier
        usual = distances[len(sample) - 1 - n_differing // 4 - (n_differing > 1), np.arange(sample.shape[1])]
        return cls(median, np.where(n_differing > 1, FENCE * usual, np.inf))


@dataclass(frozen=True)
class ColumnStatistics:
    """Each (D,)."""

    nonzero: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray  # exactly 0 for a constant column

    @classmethod
    def of(cls, rows: Rows, fence: Fence | None = None) -> "ColumnStatistics":
        """With a `fence`, a value beyond it counts as the median, so that one wild row cannot set the scale."""
        # Sums are taken around the first row: no cancellation, and exact zeros for a constant column.
        origin = rows[:1].dense()[0] if fence is None else fence.median
        nonzero, total, squares = np.zeros((3, rows.width))
        is_dense = isinstance(rows.matrix, np.ndarray) or fence is not None
        for chunk in rows.chunks(values_per_row=rows.width if is_dense else 1):
            if is_dense:
                offsets = (values := chunk.dense()) - origin
                offsets = offsets if fence is None else np.where(np.abs(offsets) > fence.reach, 0, offsets)
                nonzero += np.count_nonzero(values, axis=0)
                total += offsets.sum(0)
                squares += np.einsum("md,md->d", offsets, offsets)
                continue
            cells = chunk.sparse()
            offsets = cells.data - origin[cells.indices]
            nonzero += np.bincount(cells.indices, minlength=rows.width)
            total += np.bincount(cells.indices, offsets, rows.width)
            squares += np.bincount(cells.indices, offsets**2, rows.width)
        zeros = 0 if is_dense else len(rows) - nonzero  # which the sums have not seen
        offset = (total - zeros * origin) / len(rows)
        variance = (squares + zeros * origin**2) / len(rows) - offset**2
        return cls(nonzero, origin + offset, np.sqrt(variance.clip(min=0)))


def tell_kind(columns: ColumnStatistics, n_rows: int) -> str:
    """The kind of features, from their values alone."""
    varies = columns.deviation > 0
    if len(varies) <= FEW_COLUMNS:
        return "coordinates"
    if len(varies) > MANY_COLUMNS and columns.nonzero.mean() < n_rows / 30:
        return "counts"
    if not varies.any() or columns.nonzero[varies].mean() > n_rows / 4:
        return "table" if varies.sum() > FEW_COLUMNS or len(varies) > MANY_COLUMNS else "coordinates"
    # One-hot columns are mostly zero too, but a measurement beside them would drown them if left unscaled.
    size = np.sqrt((columns.deviation**2 + columns.mean**2)[varies] * n_rows / columns.nonzero[varies])
    has_measurement = ((size > 20 * np.median(size)) & (columns.nonzero[varies] > n_rows / 2)).any()
    return "table" if has_measurement and varies.sum() <= MANY_COLUMNS else "counts"


def _unit(kind: str, varies: np.ndarray) -> float:
    """How many standard deviations are 1 in a scaled table, or in coordinates."""
    return TABLE_KNEE if kind == "table" else np.sqrt(max(varies.sum(), 1))


class Features(Stateful):
    """The preparation of each kind. asinh is linear near 0 and logarithmic beyond, so no single value takes over a row.

    counts       asinh, idf weights, unit length; stays sparse
    table        standardised, asinh, centred again, unit length
    coordinates  standardised and divided by √D: in a few dimensions the distance from the centre matters
    raw          unchanged
    """

    shift: Tensor  # (D,)
    scale: Tensor  # (D,), 0 for a constant column
    centre: Tensor  # (D,), of a table after asinh
    kind_number: Tensor
    is_sparse: Tensor
    row_size: Tensor

    @checked
    def __init__(self, kind: FeatureKind = "auto") -> None:
        super().__init__("shift", "scale", "centre", integers=("kind_number", "is_sparse", "row_size"))
        self.requested_kind = kind

    @property
    def kind(self) -> str:
        return KINDS[int(self.kind_number)]

    def fit(self, rows: Rows, idf_power: float = KernelHyperparameters.idf_power) -> None:
        columns, kind = self._describe(rows)
        if kind in ("table", "coordinates") and rows.width <= MANY_COLUMNS:
            columns, kind = self._describe(rows, Fence.around(rows.sample(FENCE_ROWS).dense()))
        varies = columns.deviation > 1e-30
        shift, scale = np.zeros(rows.width), np.ones(rows.width)
        if kind == "counts":
            # Of a tagger's words, a new one weighs as much as one of a single row, so the weights tell of no one row.
            is_rare = (columns.nonzero <= 1) & (rows.width == N_BUCKETS)
            scale = (varies | is_rare) * (1 + np.log((1 + len(rows)) / (1 + columns.nonzero.clip(min=1)))) ** idf_power
        elif kind != "raw":
            shift, scale = columns.mean, varies / np.where(varies, columns.deviation, 1) / _unit(kind, varies)
        is_sparse = kind == "counts" or (kind == "raw" and columns.nonzero.mean() < len(rows) / 20)
        self.store(
            shift=torch.from_numpy(shift),
            scale=torch.from_numpy(scale),
            kind_number=torch.tensor(KINDS.index(kind)),
            is_sparse=torch.tensor(is_sparse),
            row_size=torch.tensor(1 + columns.nonzero.sum() // len(rows) if is_sparse else rows.width),
        )
        if kind == "table":
            chunks = rows.sample(10_000).chunks(values_per_row=rows.width)
            sums = torch.stack([self._scaled(chunk).clamp(-FENCE, FENCE).asinh().sum(0) for chunk in chunks])
            self.store(centre=sums.sum(0) / min(len(rows), 10_000))

    def is_outgrown_by(self, rows: Rows, share: float) -> bool:
        """Whether this share of the rows vary in a column that was constant in the fit, or on another scale."""
        if self.kind == "raw":
            return False
        rows = rows.sample(FENCE_ROWS)
        scale = self.scale.double().cpu().numpy()
        was_constant = scale == 0
        if self.kind == "counts":
            columns = ColumnStatistics.of(rows)
            is_common = columns.nonzero >= share * len(rows)
            return bool((was_constant & is_common & (columns.deviation > 0)).any())

        x = rows.dense()
        old_deviation = ~was_constant / np.where(was_constant, 1, scale) / _unit(self.kind, ~was_constant)
        # The stored shift is rounded, so a column that was constant is measured from its present median.
        fence = Fence.around(x)
        centre = np.where(was_constant, fence.median, self.shift.double().cpu().numpy())
        share_outside = (np.abs(x - centre) > 3 * old_deviation).mean(0)
        deviation = ColumnStatistics.of(rows, fence).deviation
        has_spread = deviation > 2 * old_deviation
        has_moved = np.abs(fence.median - centre) > 3 * old_deviation
        is_too_narrow = (share_outside >= share) & (has_spread | has_moved)
        is_measurement = (x != fence.median).mean(0) > 0.5  # a rare category's deviation varies too much by chance
        # A fit to more columns has no fence, so a few wild values would make it seem too wide every time.
        is_too_wide = is_measurement & (deviation < old_deviation / 4) & (rows.width <= MANY_COLUMNS)
        return bool((is_too_narrow | is_too_wide).any())

    def _describe(self, rows: Rows, fence: Fence | None = None) -> tuple[ColumnStatistics, str]:
        columns = ColumnStatistics.of(rows, fence)
        return columns, tell_kind(columns, len(rows)) if self.requested_kind == "auto" else self.requested_kind

    def values_per_row(self) -> int:
        """How many numbers a prepared row takes, on average."""
        return int(self.row_size)

    def forward(self, rows: Rows) -> tuple[Tensor, Tensor]:
        """The prepared rows (M, D), sparse for counts, and ln(1 + length) before any unit length, (M,)."""
        x = self._scaled(rows)
        if self.kind == "table":
            x = x.asinh() - self.centre
        elif self.kind == "coordinates":
            x = x.clamp(-FARTHEST, FARTHEST)
        return unit_length(x) if self.kind in ("counts", "table") else x, squared_lengths(x).sqrt().log1p()

    def _scaled(self, rows: Rows) -> Tensor:
        # In float64, where a large offset such as a date does not swallow the differences.
        scale = self.scale.double().cpu().numpy()
        if self.is_sparse:
            matrix = rows.sparse()
            matrix.data = (np.arcsinh(matrix.data) if self.kind == "counts" else matrix.data) * scale[matrix.indices]
        else:
            matrix = (rows.dense() - self.shift.double().cpu().numpy()) * scale
        return to_tensor(matrix, like=self.scale)
