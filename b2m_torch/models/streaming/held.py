"""A uniform sample of a stream's rows, kept in a module's state, from which the model can be fitted anew."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from b2m_torch._utils.stateful import Stateful
from b2m_torch.data.rows import BlockShapes, Hints, Rows, scramble
from b2m_torch.data.views import Views


class HeldRows(Stateful):
    """Rows as a sparse matrix, with hints and labels. Until it is full, it has all rows in the order of their arrival.

    Numbers are stored as the bits of float64, so that the module's dtype does not round them.
    """

    values: Tensor
    columns: Tensor
    ends: Tensor
    hints: Tensor
    hint_prior: Tensor
    labels: Tensor

    def __init__(self) -> None:
        super().__init__("labels", integers=("values", "columns", "ends", "hints", "hint_prior"))

    def __len__(self) -> int:
        return len(self.labels)

    def offer(self, rows: Rows, y: Tensor, layout: BlockShapes, n_earlier: int, capacity: int) -> np.ndarray:
        """Reservoir sampling of rows with the labels y, (B, L), after `n_earlier` others. Gives those that it takes."""
        slots = _slots(np.arange(n_earlier, n_earlier + len(y)), capacity)
        taken = np.flatnonzero(slots < capacity)
        if not len(taken):
            return taken
        # Each slot's row, as a position among the held rows followed by the taken ones. The latest wins.
        kept = np.arange(min(len(self) + len(taken), capacity))
        np.maximum.at(kept, slots[taken], len(self) + np.arange(len(taken)))

        rows = rows[taken]
        cells = sparse.hstack([block.sparse() for block in rows.blocks_like(layout).values()], format="csr")
        labels = y[torch.from_numpy(taken).to(y.device)]
        hints = rows.hints
        if len(self):
            cells = sparse.vstack([self._matrix(cells.shape[1]), cells], format="csr")
            labels = torch.cat([self.labels, labels])
            hints = self._hints_followed_by(hints)
        cells = cells[kept]
        self.store(values=_bits(cells.data), columns=torch.from_numpy(cells.indices))
        self.store(ends=torch.from_numpy(cells.indptr), labels=labels[torch.from_numpy(kept).to(y.device)])
        self.store(hints=_bits(np.empty(0) if hints is None else hints.scores[kept]))
        self.store(hint_prior=_bits(np.empty(0) if hints is None or hints.prior is None else hints.prior))
        return taken

    def rows(self, layout: BlockShapes) -> Rows:
        """The held rows, cut into the blocks of columns that `layout` names."""
        edges = np.cumsum([0, *(width for width, _ in layout.values())])
        matrix = self._matrix(edges[-1])
        blocks = {
            name: Rows(matrix[:, start:end], names)
            for (name, (_, names)), start, end in zip(layout.items(), edges, edges[1:], strict=False)
        }
        if "" in blocks:  # plain rows are one block with no name
            return blocks[""]
        hint_prior = _numbers(self.hint_prior) if len(self.hint_prior) else None
        hints = Hints(_numbers(self.hints), hint_prior) if len(self.hints) else None
        return Views(hints=hints, **blocks)

    def _matrix(self, width: int) -> sparse.csr_matrix:
        cells = (_numbers(self.values), self.columns.cpu().numpy(), self.ends.cpu().numpy())
        return sparse.csr_matrix(cells, (len(self), width))

    def _hints_followed_by(self, hints: Hints | None) -> Hints | None:
        if hints is None or not len(self.hints):
            return None
        return hints._replace(scores=np.concatenate([_numbers(self.hints), hints.scores]))


def _slots(numbers: np.ndarray, capacity: int) -> np.ndarray:
    """Row t goes to slot t while there is room, and later to one of 0 to t at random. Only its number decides that."""
    counts = numbers.astype(np.uint64) + np.uint64(1)
    drawn = (scramble(counts) % counts).astype(np.int64)
    return np.where(numbers < capacity, numbers, drawn)


def _bits(values: np.ndarray) -> Tensor:
    return torch.from_numpy(np.array(values, np.float64).view(np.int64))


def _numbers(bits: Tensor) -> np.ndarray:
    return bits.cpu().numpy().view(np.float64)
