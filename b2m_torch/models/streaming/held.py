"""The first rows of a stream, kept in a module's state until there are enough to rest the model on."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from b2m_torch._utils.stateful import Stateful
from b2m_torch.data.rows import BlockShapes, Hints, Rows
from b2m_torch.data.views import Views


class HeldRows(Stateful):
    """Rows as a sparse matrix, with hints and labels.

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

    def keep(self, rows: Rows, y: Tensor) -> None:
        """Hold these rows and their labels, (N, L), in the place of any earlier ones."""
        cells = rows.sparse()
        hints = rows.hints or Hints(np.empty(0))
        hint_prior = np.empty(0) if hints.prior is None else hints.prior
        self.store(values=_bits(cells.data), columns=torch.tensor(cells.indices), ends=torch.tensor(cells.indptr))
        self.store(labels=y, hints=_bits(hints.scores), hint_prior=_bits(hint_prior))

    def rows(self, layout: BlockShapes) -> Rows:
        """The held rows, cut into the blocks of columns that `layout` names."""
        edges = np.cumsum([0, *(width for width, _ in layout.values())])
        cells = (_numbers(self.values), self.columns.cpu().numpy(), self.ends.cpu().numpy())
        matrix = sparse.csr_matrix(cells, (len(self), edges[-1]))
        blocks = {
            name: Rows(matrix[:, start:end], names)
            for (name, (_, names)), start, end in zip(layout.items(), edges, edges[1:], strict=False)
        }
        if "" in blocks:  # plain rows are one block with no name
            return blocks[""]
        hint_prior = _numbers(self.hint_prior) if len(self.hint_prior) else None
        hints = Hints(_numbers(self.hints), hint_prior) if len(self.hints) else None
        return Views(hints=hints, **blocks)


def _bits(values: np.ndarray) -> Tensor:
    return torch.from_numpy(np.array(values, np.float64).view(np.int64))


def _numbers(bits: Tensor) -> np.ndarray:
    return bits.cpu().numpy().view(np.float64)
