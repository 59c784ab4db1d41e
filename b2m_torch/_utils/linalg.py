"""Operations on feature rows that are dense tensors or coalesced sparse COO tensors."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag

MAX_TABLE_VALUES = 2**24  # of sparse rows made dense at one time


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


def times(x: Tensor, columns: Tensor, table: Tensor) -> Tensor:
    """x[:, columns] @ table, (M, P), for columns (D',) with no repeats and a table (D', P)."""
    if not x.is_sparse:
        return x[:, columns] @ table
    return _sum_table_rows(x, columns, table.contiguous())


def inner_products(x: Tensor, other: Tensor) -> Tensor:
    """(M, N) for rows (M, D) and (N, D). Sparse rows cost memory by the columns in use, not by D."""
    if not x.is_sparse:
        return x @ other.T
    if 16 * len(x) < len(other):  # the table is made of the side with fewer rows
        return inner_products(other, x).T
    used, places = other.indices()[1].unique(return_inverse=True)
    if len(used) * len(other) > MAX_TABLE_VALUES and len(other) > 1:
        halves = torch.arange(len(other), device=x.device).chunk(2)
        return torch.cat([inner_products(x, take_rows(other, half)) for half in halves], dim=1)
    table = other.values().new_zeros(len(used), len(other))
    table[places, other.indices()[0]] = other.values()
    return _sum_table_rows(x, used, table)


def squared_distances(x: Tensor, other: Tensor) -> Tensor:
    """(M, N) for rows (M, D) and (N, D)."""
    inner = inner_products(x, other)
    return inner.mul_(-2).add_(squared_lengths(x)[:, None]).add_(squared_lengths(other)).clamp_(min=0)


def _sum_table_rows(x: Tensor, columns: Tensor, table: Tensor) -> Tensor:
    """x[:, columns] @ table."""
    if not table.numel():
        return table.new_zeros(len(x), table.shape[1])
    slots = _slots(x, columns)
    values, slots = x.values() * (slots < len(columns)), slots.clamp(max=len(columns) - 1)
    starts = torch.searchsorted(x.indices()[0], torch.arange(len(x), device=x.device))
    # A weighted sum of table rows is a sparse-dense product, and much the fastest one that torch has.
    return embedding_bag(slots, table, starts, mode="sum", per_sample_weights=values)


def _slots(x: Tensor, columns: Tensor) -> Tensor:
    """For each stored value, its column's place in `columns`, or len(columns) if it has none."""
    slot_of = torch.full((x.shape[1],), len(columns), device=x.device)
    slot_of[columns] = torch.arange(len(columns), device=x.device)
    return slot_of[x.indices()[1]]


def _sparse(indices: Tensor, values: Tensor, shape: tuple[int, ...]) -> Tensor:
    return torch.sparse_coo_tensor(indices, values, shape, is_coalesced=True, check_invariants=False)
