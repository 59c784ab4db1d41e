"""All of the embedding that the pool decides alone, with no labels."""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary
from zlib import crc32

import torch
from torch import Tensor

from b2m_torch._utils.linalg import columns_as_rows, product_with, unit_length
from b2m_torch._utils.stateful import Stateful
from b2m_torch.data.rows import Rows
from b2m_torch.features.hyperparameters import KernelHyperparameters
from b2m_torch.features.scaling import Features
from b2m_torch.features.words import N_BUCKETS

MAX_AXIS_COLUMNS = 32_768
SPARE_AXES = 20  # make the randomised SVD accurate
SAMPLE_VALUES = 2**22  # the most numbers in the sample of the pool that the axes come from
MAX_SAMPLE_ROWS = 20_000

# A pool's fitted states, by all else that decides them, so that a model and a strategy share one fit.
Key = tuple[str, bool, torch.dtype, KernelHyperparameters]
_FITTED: WeakKeyDictionary[Rows, dict[Key, dict[str, Tensor]]] = WeakKeyDictionary()


class Prepared(NamedTuple):
    x: Tensor  # the prepared features, (M, D), dense or sparse
    projections: Tensor  # on each block of leading axes, of unit length together, (M, P)
    length: Tensor  # the standardised log length, (M, 1)


class PrincipalAxes(Stateful):
    """The preparation of the features and, for counts and tables with `adaptive` on, the pool's principal axes."""

    axis_columns: Tensor  # (D',), the features that the axes use
    axes: Tensor  # (D', 128)
    centre: Tensor  # the pool's mean on the axes, (128,)
    block_sizes: Tensor  # how many of the axes each projection has
    share: Tensor  # of the squared length, that suits the row itself; its projections have the rest
    length_map: Tensor  # slope and intercept from a log length to its block
    fingerprint: Tensor  # of the rows that it learned from, the precision that it kept, and the hyperparameters

    def __init__(self, kind: str = "auto", *, adaptive: bool = True) -> None:
        super().__init__(
            "axes", "centre", "share", "length_map", integers=("axis_columns", "block_sizes", "fingerprint")
        )
        self.features, self.adaptive = Features(kind), adaptive

    @property
    def has_blocks(self) -> bool:
        return self.adaptive and self.features.kind in ("counts", "table")

    def fit(self, pool: Rows, numbers: KernelHyperparameters) -> None:
        """The same rows again cost nothing."""
        key = self.features.requested_kind, self.adaptive, self.axes.dtype, numbers
        fingerprint = torch.tensor([pool.fingerprint >> 1, crc32(repr(key).encode())], device="cpu")
        fitted = _FITTED.setdefault(pool, {})
        if not torch.equal(self.fingerprint.cpu(), fingerprint):
            self.store(fingerprint=torch.empty(0))
            if key in fitted:
                self.load_state_dict(fitted[key])
            else:
                self._learn(pool, numbers)
            self.store(fingerprint=fingerprint)
        if key not in fitted:
            fitted[key] = self.state_dict()

    def forward(self, rows: Rows) -> Prepared:
        x, log_length = self.features(rows)
        if not self.has_blocks:
            return Prepared(x, *log_length.new_empty(2, len(x), 0))
        z = product_with(x, self.axis_columns)(self.axes) - self.centre
        blocks = [unit_length(z[:, :n]) for n in self.block_sizes.tolist()]
        projections = torch.cat(blocks, dim=1) / math.sqrt(len(blocks))
        slope, intercept = self.length_map
        return Prepared(x, projections, (slope * log_length[:, None] + intercept).clamp(-1.5, 1.5))

    def _learn(self, pool: Rows, numbers: KernelHyperparameters) -> None:
        self.features.fit(pool, numbers.idf_power)
        if self.has_blocks:
            values_per_row = self.features.values_per_row()
            sample = pool.sample(min(MAX_SAMPLE_ROWS, max(SAMPLE_VALUES // values_per_row, 256)))
            x, log_length = self.features(sample)
            self._fit_axes(x, max(numbers.block_sizes))
            self.store(block_sizes=torch.tensor(numbers.block_sizes), share=torch.tensor(_share(x, numbers)))
            weight = numbers.length_weight if x.is_sparse else numbers.length_weight / 3
            log_length = log_length.clamp(*log_length.quantile(log_length.new_tensor([0.01, 0.99])))
            slope = math.sqrt(weight) / log_length.std(correction=0).clamp(min=0.05)  # a tiny spread is only noise
            self.store(length_map=torch.stack([slope, -slope * log_length.mean()]))

    def _fit_axes(self, x: Tensor, n_axes: int) -> None:
        """A randomised SVD of the centred rows, by products alone, so that sparse rows stay sparse."""
        columns = torch.arange(x.shape[1], device=x.device)
        if x.is_sparse:
            uses = x.indices()[1].bincount(minlength=x.shape[1])
            uses *= (uses > 1) | (x.shape[1] != N_BUCKETS)  # a word of one row shapes no axis, and would tell of it
            n_columns = min(max(int(uses.count_nonzero()), n_axes + SPARE_AXES), MAX_AXIS_COLUMNS)
            columns = uses.argsort(descending=True, stable=True)[:n_columns]
        times = product_with(x, columns)
        transposed_times = product_with(columns_as_rows(x, columns), torch.arange(len(x), device=x.device))

        generator = torch.Generator().manual_seed(0)
        basis = torch.randn(len(columns), n_axes + SPARE_AXES, generator=generator, device="cpu").to(self.axes)
        for _ in range(5):
            scores = times(basis)
            basis = transposed_times(torch.linalg.qr(scores - scores.mean(0)).Q)
        basis = torch.linalg.qr(basis).Q
        scores = times(basis)
        _, spread, rotation = torch.linalg.svd(scores - scores.mean(0), full_matrices=False)
        # Leading axes count a little more than their variance alone makes them. Axes of rounding error count nothing.
        emphasis = torch.where(spread > 1e-3, spread**0.25, 0)
        rotation = (rotation.T * emphasis)[:, :n_axes]
        self.store(axis_columns=columns, axes=basis @ rotation, centre=scores.mean(0) @ rotation)


def _share(x: Tensor, numbers: KernelHyperparameters) -> float:
    if not x.is_sparse:
        return numbers.table_share
    uses = x.indices()[1].bincount()
    uses = uses[uses > 0]
    has_long_tail = len(uses) > 0 and uses.median() <= max(4, len(x) / 500)
    return numbers.long_tail_share if has_long_tail else numbers.count_share
