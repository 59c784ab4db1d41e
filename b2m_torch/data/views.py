"""Rows that are made of named blocks, with optional hints."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse

from b2m_torch.data.loaders import as_rows
from b2m_torch.data.rows import Hints, Matrix, Rows, as_matrix, scramble
from b2m_torch.errors import InputError


class Views(Rows):
    """Several descriptions of the same M rows, such as `Views(words=counts, meaning=embeddings, hints=scores)`.

    Each block is anything that features may be, and is prepared by its own kind. `hints` are scores for each row and
    label, (M, L) or (M, L, H), that are higher where the label is likelier. Index it like an array to take rows.
    """

    def __init__(self, *, hints: Any = None, **blocks: Any) -> None:
        if not blocks:
            raise InputError("Views needs at least one named block of features, such as Views(words=counts).")
        self._blocks, self.columns = {}, None
        for name in sorted(blocks):
            try:
                self._blocks[name] = as_rows(blocks[name])
            except InputError as error:
                raise InputError(f"The block {name!r}: {error}") from None
        self.hints = hints if isinstance(hints, Hints | None) else Hints(_checked_scores(hints))
        lengths = {name: len(block) for name, block in self._blocks.items()}
        lengths |= {} if self.hints is None else {"hints": len(self.hints.scores)}
        if len(set(lengths.values())) > 1:
            raise InputError(f"All blocks must have the same number of rows, but they have {lengths}.")

    def __len__(self) -> int:
        return len(next(iter(self._blocks.values())))

    def __getitem__(self, positions: Any) -> "Views":
        positions = positions[0] if isinstance(positions, tuple) else positions  # scikit-learn asks for [rows, ...]
        if not isinstance(positions, slice):
            positions = np.atleast_1d(positions.cpu() if isinstance(positions, torch.Tensor) else positions)
            positions = np.flatnonzero(positions) if positions.dtype == bool else positions.astype(np.int64)
        hints = self.hints and self.hints._replace(scores=self.hints.scores[positions])
        return Views(hints=hints, **{name: block[positions] for name, block in self._blocks.items()})

    def __repr__(self) -> str:
        hints = "" if self.hints is None else f", hints={self.hints.scores.shape}"
        return (
            f"Views({', '.join(f'{name}={(len(self), block.width)}' for name, block in self._blocks.items())}{hints})"
        )

    @property
    def blocks(self) -> dict[str, Rows]:
        return self._blocks

    @property
    def width(self) -> int:
        return sum(block.width for block in self._blocks.values())

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    @cached_property
    def matrix(self) -> Matrix:  # type: ignore[override]
        """The blocks side by side, for a model that takes one matrix."""
        blocks = self._blocks.values()
        if any(sparse.issparse(block.matrix) for block in blocks):
            return sparse.hstack([block.sparse() for block in blocks], format="csr")
        return np.hstack([block.matrix for block in blocks])

    @cached_property
    def keys(self) -> np.ndarray:
        keys = np.zeros(len(self), np.uint64)
        for block in self._blocks.values():
            keys = scramble(keys) + block.keys
        return keys

    @property
    def values_per_row(self) -> int:
        hints = 0 if self.hints is None else int(np.prod(self.hints.scores.shape[1:]))
        return max(hints, *(block.values_per_row for block in self._blocks.values()))

    def unchecked(self) -> "Views":
        return self

    def followed_by(self, other: Rows) -> "Views":
        blocks = {name: block.followed_by(other.blocks[name]) for name, block in self._blocks.items()}
        if self.hints is None or other.hints is None:
            return Views(**blocks)
        return Views(
            hints=self.hints._replace(scores=np.concatenate([self.hints.scores, other.hints.scores])), **blocks
        )


def _checked_scores(hints: Any) -> np.ndarray:
    scores = as_matrix(hints, "Hints")
    scores = scores if isinstance(scores, np.ndarray) else scores.toarray()
    if scores.ndim not in (2, 3) or 0 in scores.shape[1:]:
        raise InputError(f"Hints must have the shape (rows, labels) or (rows, labels, hints), not {scores.shape}.")
    if np.isinf(scores).any():
        raise InputError("Hints must be finite, or NaN where there is none.")
    return np.atleast_3d(scores)
