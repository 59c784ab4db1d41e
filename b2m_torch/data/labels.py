"""Label tables: 1 for present, 0 for absent, NaN for unknown."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from b2m_torch._utils.limits import check_size
from b2m_torch.data.rows import as_matrix
from b2m_torch.errors import InputError


def as_labels(y: Any, n_rows: int, n_labels: int | None = None) -> Tensor:
    """A checked float32 copy of the labels, (N, L)."""
    matrix = as_matrix(y, "Labels")
    if matrix.shape == (n_rows,) and matrix.max(initial=0) > 1:
        n_classes = n_labels or int(np.nan_to_num(matrix.max())) + 1
        raise InputError(
            f"Labels must have the shape ({n_rows}, {n_labels or 'labels'}), not one class number for each item. "
            f"Make them one-hot, as torch.nn.functional.one_hot(y, {n_classes}) does, "
            f"and pass groups=[range({n_classes})] to fit or to the learner."
        )
    if matrix.ndim != 2 or matrix.shape[0] != n_rows or matrix.shape[1] == 0 or n_labels not in (None, matrix.shape[1]):
        raise InputError(
            f"Labels must have the shape ({n_rows}, {n_labels or 'labels'}), one row for each item, "
            f"not {tuple(matrix.shape)}."
        )
    check_size(labels=matrix.shape[1])
    values = matrix.toarray() if isinstance(matrix, sparse.csr_matrix) else matrix
    wrong = (values != 0) & (values != 1) & ~np.isnan(values)
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        raise InputError(
            f"Labels must be 0, 1 or NaN (unknown), but row {row}, column {column} is {values[row, column]}."
        )
    return torch.from_numpy(np.array(values, dtype=np.float32, order="C"))


def present_and_absent(y: Tensor) -> tuple[Tensor, Tensor]:
    """Indicators of y = 1 and y = 0, each (N, L). An unknown label is 0 in both, so it drops out of every sum."""
    return y.nan_to_num(0.0), (1 - y).nan_to_num(0.0)


def label_rates(y: Tensor) -> Tensor:
    """(L,) each label's rate, shrunk toward the mean rate by a beta-binomial moment fit; never 0 or 1."""
    present, absent = present_and_absent(y)
    positives = present.sum(0)
    known = positives + absent.sum(0)
    mean = (positives.sum() + 0.5) / (known.sum() + 1)

    # A rate seen in n rows has the variance mean (1 − mean) (1 + (n − 1) ρ) / n, where ρ = 1 / (strength + 1).
    spread = (positives - known * mean).square() / known.clamp(min=1) / (mean * (1 - mean))
    pairs = (known - 1).clamp(min=0).sum()
    correlation = (spread.sum() - (known > 0).sum()) / pairs.clamp(min=1)
    fitted_strength = 1 / correlation.clamp(0.005, 0.5) - 1
    can_fit = (known > 2).sum() > 1
    strength = torch.where(can_fit, fitted_strength, 2.0)
    return ((positives + strength * mean) / (known + strength)).clamp(1e-6, 1 - 1e-6)
