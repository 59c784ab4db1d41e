"""A checked feature matrix, whatever it came as, read in chunks of bounded size."""

import tempfile
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from b2m_torch._utils.limits import check_size
from b2m_torch.errors import InputError

Matrix: TypeAlias = np.ndarray | sparse.csr_matrix
BlockShapes: TypeAlias = dict[str, tuple[int, list[str] | None]]  # each block's width, and any names of its columns

CHUNK_VALUES = 2**21  # the most numbers in one array of a chunk
MAX_HELD_BYTES = 2**27  # dense rows that arrive in parts go to a temporary file past this
LARGEST_FEATURE = 1e30  # leaves room below the largest float32


class Hints(NamedTuple):
    """Scores for each row and label. With a `prior`, they are on a known scale; else the model standardises them."""

    scores: np.ndarray  # (M, L, H); NaN says nothing
    prior: np.ndarray | None = None  # the mean and the deviation of each hint's weight, (H, 2)


class Rows:
    """Feature rows (M, D) on the host: a NumPy array, perhaps memory-mapped, or a CSR matrix."""

    hints: Hints | None = None  # only `Views` have any

    def __init__(self, matrix: Matrix, columns: list[str] | None = None) -> None:
        self.matrix = matrix
        self.columns = columns

    @classmethod
    def checked(cls, x: Any) -> Self:
        """Rows from a tensor, an array, a sparse matrix, a data frame or nested lists."""
        named = isinstance(x, pd.DataFrame) and x.columns.is_unique and all(isinstance(c, str) for c in x.columns)
        rows = cls(as_matrix(x, "Features"), list(x.columns) if named else None)
        if rows.matrix.ndim != 2 or rows.width == 0:
            advice = " For images, flatten them or use a NetworkModel." if rows.matrix.ndim > 2 else ""
            raise InputError(f"Features must have the shape (rows, features), not {tuple(rows.matrix.shape)}.{advice}")
        check_size(rows=len(rows), features=rows.width)
        rows._check_finite()
        return rows

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def __getitem__(self, positions: np.ndarray | slice) -> "Rows":
        return Rows(self.matrix[positions], self.columns)

    @property
    def width(self) -> int:
        return self.matrix.shape[1]

    @property
    def values_per_row(self) -> int:
        return self.matrix.nnz // max(len(self), 1) if isinstance(self.matrix, sparse.csr_matrix) else self.width

    @property
    def blocks(self) -> dict[str, "Rows"]:
        """Plain rows are one block with no name."""
        return {"": self}

    @property
    def block_shapes(self) -> "BlockShapes":
        return {name: (block.width, block.columns) for name, block in self.blocks.items()}

    def blocks_like(self, layout: "BlockShapes") -> dict[str, "Rows"]:
        """The blocks, matched to those of other rows."""
        if list(layout) != list(self.blocks):
            wanted, found = (
                f"Views({', '.join(names)})" if any(names) else "one matrix" for names in (layout, self.blocks)
            )
            raise InputError(f"Expected the features as {wanted}, but these are {found}.")
        return {name: block.matched(*layout[name]) for name, block in self.blocks.items()}

    def chunks(self, size: int | None = None, *, values_per_row: int = 1) -> Iterator["Rows"]:
        """Consecutive parts, at least one. `values_per_row` is the widest array that the caller makes of a part."""
        size = size or max(1, CHUNK_VALUES // max(self.values_per_row, values_per_row))
        for start in range(0, max(len(self), 1), size):
            yield self[start : start + size]

    def dense(self) -> np.ndarray:
        """A float64 copy."""
        matrix = self.matrix.toarray() if isinstance(self.matrix, sparse.csr_matrix) else self.matrix
        return np.array(matrix, dtype=np.float64, order="C")

    def sparse(self) -> sparse.csr_matrix:
        """A float64 copy that stores no zeros."""
        matrix = sparse.csr_matrix(
            self.matrix if sparse.issparse(self.matrix) else self.dense(), dtype=np.float64, copy=True
        )
        matrix.eliminate_zeros()
        return matrix

    def unchecked(self) -> Any:
        """In a form that any model takes, a user's too."""
        return pd.DataFrame(self.dense(), columns=self.columns) if self.columns else self.matrix

    def including(self, other: "Rows") -> "Rows":
        """These rows, followed by those of `other` that are not among them."""
        new = np.flatnonzero(~other.among(self))
        return self.followed_by(other[new]) if len(new) else self

    def followed_by(self, other: "Rows") -> "Rows":
        parts = [self.matrix, other.matrix]
        if any(map(sparse.issparse, parts)):
            return Rows(stack(parts), self.columns)
        dtype, chunks = np.result_type(*parts), chain(self.chunks(), other.chunks())
        return Rows(gather(chunk.matrix.astype(dtype) for chunk in chunks), self.columns)

    def among(self, other: "Rows") -> np.ndarray:
        """(M,) whether each row has a copy in `other`."""
        shared = other.keys[pd.Index(other.keys).isin(self.keys)]  # hashes only these keys, however many `other` has
        return pd.Index(self.keys).isin(shared)

    def sample(self, n: int) -> "Rows":
        """At most n rows. Which ones, and their order, depends only on their values."""
        return self[self.sample_positions(n)]

    def sample_positions(self, n: int) -> np.ndarray:
        return self._sample_order[:n]

    def like(self, other: "Rows") -> "Rows":
        """These rows with the blocks and columns of `other`."""
        blocks = self.blocks_like(other.block_shapes)
        if all(blocks[name] is block for name, block in self.blocks.items()):
            return self
        return blocks[""] if "" in blocks else type(self)(hints=self.hints, **blocks)  # type: ignore[call-arg, arg-type]

    def matched(self, width: int, columns: list[str] | None) -> "Rows":
        """These rows with the given columns: by name where both sides have names, and else by position."""
        if columns and self.columns and columns != self.columns:
            position = {name: index for index, name in enumerate(self.columns)}
            if missing := [name for name in columns if name not in position]:
                raise InputError(f"The features lack the column {missing[0]!r}.")
            return Rows(self.matrix[:, [position[name] for name in columns]], columns)
        if self.width != width:
            raise InputError(f"Expected rows of {width} features, but these have {self.width}.")
        return self

    @cached_property
    def keys(self) -> np.ndarray:
        """(M,) 64-bit hashes of the rows' values. Copies share a key, and a key does not depend on the storage."""
        return np.concatenate([_hash_rows(chunk) for chunk in self.chunks()])

    @cached_property
    def fingerprint(self) -> int:
        """A hash of all the rows that ignores their order."""
        return int(scramble(self.keys + np.uint64(self.width)).sum())

    def shuffled(self, seed: int) -> np.ndarray:
        """(M,) all positions in a random order that depends on the rows' values and the seed, not on their order."""
        return np.argsort(scramble(self.keys + scramble(np.array([seed + 1], np.uint64))), kind="stable")

    @cached_property
    def _sample_order(self) -> np.ndarray:
        return self.shuffled(seed=2**32)  # a seed that no learner has

    def _check_finite(self) -> None:
        start = 0
        for chunk in self.chunks():
            values = chunk.matrix.data if isinstance(chunk.matrix, sparse.csr_matrix) else chunk.matrix
            if values.size and not -LARGEST_FEATURE <= float(values.min()) <= float(values.max()) <= LARGEST_FEATURE:
                cells = chunk.sparse().tocoo()
                bad = np.argmin(np.abs(cells.data) <= LARGEST_FEATURE)
                column = repr(self.columns[cells.col[bad]]) if self.columns else cells.col[bad]
                value = "NaN" if np.isnan(cells.data[bad]) else cells.data[bad]
                raise InputError(
                    f"Features must be finite and within ±{LARGEST_FEATURE:g}, but row {start + cells.row[bad]}, "
                    f"column {column} is {value}. Fill in or drop such values."
                )
            start += len(chunk)


def as_matrix(values: Any, what: str) -> Matrix:
    """Numbers as a NumPy array or a CSR matrix, without a copy where they are one already."""
    if isinstance(values, torch.Tensor):
        refuse_tracing()
        values = _from_tensor(values.detach().cpu())
    elif isinstance(values, pd.DataFrame):
        for name, dtype in values.dtypes.items():
            if not pd.api.types.is_numeric_dtype(dtype):
                raise InputError(f"{what} must be numbers, but the column {name!r} is not. Encode or drop it.")
        values = values.to_numpy(dtype=np.float64, na_value=np.nan)
    elif isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    if sparse.issparse(values) and values.ndim == 2:
        values = sparse.csr_matrix(values)
        if not values.has_canonical_format:
            values = values.copy()
            values.sum_duplicates()
    else:
        try:
            values = np.asarray(values)
            values = values.astype(np.float64) if values.dtype == object else values
        except (TypeError, ValueError) as error:
            raise InputError(f"{what} must be a table of numbers with rows of equal length.") from error
    if values.dtype.kind not in "biuf":
        raise InputError(f"{what} must be real numbers, not {'text' if values.dtype.kind in 'SU' else values.dtype}.")
    return values


def refuse_tracing() -> None:
    if torch.jit.is_tracing():
        raise InputError("This model cannot be traced: its answers for the tracing batch would become constants.")


def stack(parts: list[Matrix]) -> Matrix:
    if any(sparse.issparse(part) for part in parts):
        return sparse.vstack([part if sparse.issparse(part) else Rows(part).sparse() for part in parts], format="csr")
    return np.concatenate(parts)


def gather(parts: Iterable[Matrix]) -> Matrix:
    """`stack` for a stream of parts. Many dense ones are memory-mapped from a file that goes when they do."""
    parts, held, n_bytes = iter(parts), [], 0.0
    for part in parts:
        held.append(part)
        n_bytes += part.nbytes if isinstance(part, np.ndarray) else -np.inf
        if n_bytes > MAX_HELD_BYTES:
            return _on_disk(stack(held), parts)
    return stack(held)


def _on_disk(first: Matrix, others: Iterator[Matrix]) -> np.ndarray:
    with tempfile.TemporaryFile() as file:
        for part in chain([first], others):
            if not isinstance(part, np.ndarray) or not np.can_cast(part.dtype, first.dtype):
                raise InputError(f"The first batches are dense and of the type {first.dtype}, but a later one is not.")
            file.write(np.ascontiguousarray(part, first.dtype).data)
        file.flush()
        return np.asarray(np.memmap(file, first.dtype, "r")).reshape(-1, *first.shape[1:])


def _from_tensor(tensor: torch.Tensor) -> Matrix:
    if tensor.dtype in (torch.bfloat16, torch.float16):
        tensor = tensor.float()
    if tensor.layout == torch.strided or tensor.ndim != 2:
        return tensor.to_dense().numpy()
    cells = tensor.to_sparse_coo().coalesce()
    return sparse.csr_matrix((cells.values().numpy(), tuple(cells.indices().numpy())), shape=tuple(tensor.shape))


def scramble(bits: np.ndarray) -> np.ndarray:
    """A one-to-one mixing of 64-bit integers that leaves 0 at 0."""
    bits = (bits ^ (bits >> 31)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 29)) * np.uint64(0xBF58476D1CE4E5B9)
    return bits ^ (bits >> 32)


def _hash_rows(rows: Rows) -> np.ndarray:
    """Sum a hash of each (column, value). Integer sums are exact, and a zero adds nothing, stored or not."""

    def hash_cells(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        bits = (values.astype(np.float64) + 0.0).view(np.uint64)  # + 0.0 turns −0 into 0
        return scramble((bits ^ (bits >> 32)) * (scramble(columns.astype(np.uint64) + 1) | 1))

    matrix = rows.matrix
    if not isinstance(matrix, sparse.csr_matrix):
        return hash_cells(matrix, np.arange(rows.width)).sum(1)
    running = np.concatenate([np.zeros(1, np.uint64), hash_cells(matrix.data, matrix.indices).cumsum()])
    return np.diff(running[matrix.indptr])
