"""Operations on feature rows that are dense tensors or coalesced sparse COO tensors."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag

MAX_TABLE_VALUES = 2**22  # of sparse rows made dense at one time; so few that those in use stay in the cache


def to_tensor(matrix: np.ndarray | sparse.csr_matrix, like: Tensor) -> Tensor:
    """The matrix on the device and in the dtype of `like`."""
    if isinstance(matrix, np.ndarray):
        return torch.from_numpy(matrix).to(like)
    cells = matrix.tocoo()
    indices = torch.from_numpy(np.stack([cells.row, cells.col])).to(like.device, torch.int64)
    return _sparse(indices, torch.from_numpy(cells.data).to(like), cells.shape)


def to_scipy(x: Tensor) -> sparse.csr_matrix:
    """A sparse tensor on the host, with no stored zeros."""
    matrix = sparse.csr_matrix((x.values().cpu().numpy(), tuple(x.indices().cpu().numpy())), shape=tuple(x.shape))
    matrix.eliminate_zeros()
    return matrix


def squared_lengths(x: Tensor) -> Tensor:
    """(M,) for rows (M, D)."""
    if not x.is_sparse:
        return x.square().sum(-1)
    return x.values().new_zeros(len(x)).index_add_(0, x.indices()[0], x.values().square())


def unit_length(x: Tensor) -> Tensor:
    """Each row divided by its length. A row of zeros stays zero."""
    length = squared_lengths(x).sqrt().clamp(min=1e-12)
    if not x.is_sparse:
        return x / length[..., None]
    return _sparse(x.indices(), x.values() / length[x.indices()[0]], x.shape)


def scale_columns(x: Tensor, scale: Tensor) -> Tensor:
    """x · diag(scale), for scale (D,) or one number."""
    if not x.is_sparse:
        return x * scale
    return _sparse(x.indices(), x.values() * scale.expand(x.shape[1])[x.indices()[1]], x.shape)


def take_rows(x: Tensor, rows: Tensor) -> Tensor:
    return x.index_select(0, rows).coalesce() if x.is_sparse else x[rows]


def take_columns(x: Tensor, columns: Tensor) -> Tensor:
    """x[:, columns] of sparse rows, as a dense tensor, for columns with no repeats."""
    taken = x.values().new_zeros(len(x), len(columns) + 1)
    taken[x.indices()[0], _slots(x, columns)] = x.values()
    return taken[:, :-1]


def columns_as_rows(x: Tensor, columns: Tensor) -> Tensor:
    """x[:, columns]ᵀ. SciPy turns sparse rows in linear time, where torch would sort them."""
    if not x.is_sparse:
        return x.T[columns]
    return to_tensor(to_scipy(x).T.tocsr()[columns.cpu().numpy()], like=x.values())


def inner_products(x: Tensor, other: Tensor) -> Tensor:
    """(M, N) for rows (M, D) and (N, D). Sparse rows cost memory by the columns in use, not by D."""
    if not x.is_sparse:
        return x @ other.T
    if 16 * len(x) < len(other):  # the table is made of the side with fewer rows
        return inner_products(other, x).T
    used, places = other.indices()[1].unique(return_inverse=True)
    width = max(min(MAX_TABLE_VALUES // max(len(used), 1), len(other)), 1)
    rows, table, products = other.indices()[0], other.values().new_zeros(len(used), width), product_with(x, used)
    ends = torch.searchsorted(rows, torch.arange(0, max(len(other), 1) + width, width, device=x.device)).tolist()
    parts = []
    for start, end in pairwise(ends):
        cells = places[start:end], rows[start:end] % width
        parts.append(products(table.index_put_(cells, other.values()[start:end])))
        table[cells] = 0
    return (torch.cat(parts, dim=1) if len(parts) > 1 else parts[0])[:, : len(other)]


def squared_distances(x: Tensor, other: Tensor) -> Tensor:
    """(M, N) for rows (M, D) and (N, D)."""
    inner = inner_products(x, other)
    return inner.mul_(-2).add_(squared_lengths(x)[:, None]).add_(squared_lengths(other)).clamp_(min=0)


def product_with(x: Tensor, columns: Tensor) -> Callable[[Tensor], Tensor]:
    """From a table (D', P) to x[:, columns] @ table, (M, P), for columns (D',) with no repeats."""
    if not x.is_sparse:
        return x[:, columns].matmul
    slots = _slots(x, columns)
    values, slots = x.values() * (slots < len(columns)), slots.clamp(max=len(columns) - 1)
    starts = torch.searchsorted(x.indices()[0], torch.arange(len(x), device=x.device))

    def product(table: Tensor) -> Tensor:
        if not table.numel():
            return table.new_zeros(len(x), table.shape[1])
        # A weighted sum of table rows is a sparse-dense product, and much the fastest one that torch has.
        return embedding_bag(slots, table.contiguous(), starts, mode="sum", per_sample_weights=values)

    return product


def _slots(x: Tensor, columns: Tensor) -> Tensor:
    """For each stored value, its column's place in `columns`, or len(columns) if it has none."""
    slot_of = torch.full((x.shape[1],), len(columns), device=x.device)
    slot_of[columns] = torch.arange(len(columns), device=x.device)
    return slot_of[x.indices()[1]]


def _sparse(indices: Tensor, values: Tensor, shape: tuple[int, ...]) -> Tensor:
    return torch.sparse_coo_tensor(indices, values, shape, is_coalesced=True, check_invariants=False)
