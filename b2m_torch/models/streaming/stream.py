"""Where a model stands in a stream of minibatches."""

import torch
from torch import Tensor

from b2m_torch._utils.stateful import Stateful
from b2m_torch.data.groups import Groups
from b2m_torch.errors import note
from b2m_torch.models.gpb2m.head import Inputs
from b2m_torch.models.streaming.held import HeldRows
from b2m_torch.models.streaming.steps import Parts, Steps

GROWTH = 1.5  # of the rows, from one fit at a stream's start to the next
STEP_ROWS = 500  # the most in one step
SORTED = 25.0  # times the variance of labels' counts in a shuffled batch


class Stream(Stateful):
    """The state that `GPB2M.partial_fit` keeps between batches. It never calls the model that holds it.

    A stream's first rows become the inducing rows. Until there are `n_inducing` of them they are `held`, and the model
    is fitted to them anew as they grow. A batch that is in no such fit is learned by `steps`, and then dropped.
    """

    # How many inducing rows are taken by rows that are not held: those of a `fit` that the stream went on from, of
    # which only the embedding is left, or `n_inducing` once no more can be added. Empty before the first batch.
    n_given: Tensor

    def __init__(self, n_inducing: int) -> None:
        super().__init__(integers=("n_given",))
        self.n_inducing = n_inducing
        self.held = HeldRows()
        self.steps = Steps()
        self._has_noted_order = False

    @property
    def has_begun(self) -> bool:
        """Whether the model's parts follow the stream, and so are no longer those of a fit alone."""
        return self.steps.has_begun

    def reset(self, like: Tensor) -> None:
        """Forget all batches. The new state has the device and dtype of `like`."""
        self.held = HeldRows().to(like)
        self.steps = Steps().to(like)
        self.store(n_given=torch.empty(0))

    def follow_fit(self, n_fitted: int, *, has_hints: bool) -> None:
        """Before the first batch after a `fit` to `n_fitted` rows, count those rows. Later calls change nothing."""
        if self.n_given.numel():
            return
        can_grow = not self.has_begun and not has_hints  # a fit's hints are not kept
        self.store(n_given=torch.tensor(n_fitted if can_grow else self.n_inducing))

    def room(self, n_rows: int | None) -> int:
        """How many more rows can become inducing ones, in a set of `n_rows` if that is known."""
        return max(self.n_wanted(n_rows) - int(self.n_given) - len(self.held), 0)

    def n_wanted(self, n_rows: int | None) -> int:
        """The number of inducing rows at which no more are held, in a set of `n_rows` if that is known."""
        return min(self.n_inducing, n_rows or self.n_inducing)

    def begin(self, parts: Parts, x: Inputs, y: Tensor) -> None:
        """Start the steps from parts that are fitted to the labels y, (N, L). x is a batch like the rows to come."""
        is_growing = self.n_given < self.n_inducing
        held_out = parts.head.held_out_probabilities() if is_growing else None
        self.steps.begin(parts, x, y, recent=y[:0] if held_out is None else held_out)

    def learn(self, parts: Parts, x: Inputs, y: Tensor, groups: Groups, n_rows: int | None) -> None:
        """Move the parts by one step on a batch with the labels y, (B, L), of a set of `n_rows` if that is known."""
        self._note_order(y)
        self.steps.take(parts, x, y, groups, n_rows)

    def _note_order(self, y: Tensor) -> None:
        """Warn, once, of a batch whose labels' counts are too far from the earlier rates for a shuffled stream."""
        n_earlier = self.steps.counts.sum(0)
        n_present_earlier = self.steps.counts[1]
        rates = (n_present_earlier + 1) / (n_earlier + 2)
        n_known = (~y.isnan()).sum(0)
        variance = (n_known * rates * (1 - rates) + 1) * (1 + n_known / (n_earlier + 1))
        surprise = ((y.nansum(0) - n_known * rates).square() / variance).mean()
        if surprise > SORTED and not self._has_noted_order:
            self._has_noted_order = True
            note(
                "This batch's labels are unlike the earlier ones. A stream must be shuffled, or the model will be poor."
            )
