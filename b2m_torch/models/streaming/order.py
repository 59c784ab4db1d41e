"""Whether a stream's labels come in a random order."""

import torch
from torch import Tensor

from b2m_torch._utils.stateful import Stateful
from b2m_torch.errors import note

WINDOW_ROWS = 50  # small batches are judged together
BEYOND_CHANCE = 50.0  # a χ² with one degree of freedom passes this once in 10¹² times


class LabelOrder(Stateful):
    """Compares the latest rows' labels with all earlier ones. Counts are of absent and present labels, (2, L)."""

    earlier: Tensor
    window: Tensor
    n_in_window: Tensor
    is_sorted: Tensor  # whether the last whole window was unlike the rows before it

    def __init__(self) -> None:
        super().__init__(integers=("earlier", "window", "n_in_window", "is_sorted"))
        self._has_noted = False

    @property
    def counts(self) -> Tensor:
        """Of all rows so far."""
        return self.earlier + self.window

    def begin(self, counts: Tensor) -> None:
        """Start a window after rows with these counts."""
        self.store(earlier=counts, window=torch.zeros_like(counts), n_in_window=torch.tensor(0))
        self.store(is_sorted=torch.tensor(False))

    def add(self, y: Tensor) -> None:
        """Count the labels y, (B, L), and note it once if the stream seems sorted."""
        self.store(window=self.window + label_counts(y), n_in_window=self.n_in_window + len(y))
        if self.n_in_window < WINDOW_ROWS:
            return
        is_sorted = rates_differ(self.earlier, self.window)
        self.begin(self.counts)
        self.store(is_sorted=torch.tensor(is_sorted))
        if is_sorted and not self._has_noted:
            self._has_noted = True
            note(
                "These rows' labels are unlike the earlier ones. The model makes up for that from a sample of the "
                "rows, but a stream must be shuffled to be learned fast and in full."
            )


def label_counts(y: Tensor) -> Tensor:
    """How often each label is absent, and present, (2, L), in labels (N, L)."""
    return torch.stack([(y == 0).sum(0), (y == 1).sum(0)])


def rates_differ(counts: Tensor, others: Tensor) -> bool:
    """Whether some label's rate differs beyond chance between two sets of rows, by the G-test of its 2 × 2 table."""
    both = counts + others
    g = 2 * (_log_loss(both, both) - _log_loss(counts, counts) - _log_loss(others, others))
    return bool(g.max() > BEYOND_CHANCE)


def excess_loss(counts: Tensor, assumed: Tensor) -> float:
    """By what share the log loss of rows with `counts` rises if the rates of the `assumed` counts predict them."""
    best = _log_loss(counts, counts + 0.5).sum()
    return float(_log_loss(counts, assumed + 0.5).sum() / best - 1)


def _log_loss(counts: Tensor, assumed: Tensor) -> Tensor:
    """Summed over the rows, for each label, (L,), in float64."""
    rates = assumed.double() / assumed.sum(0).clamp(min=1)
    return -torch.xlogy(counts.double(), rates).sum(0)
