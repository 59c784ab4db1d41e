"""Where a model stands in a stream of minibatches. docs/default.md has the reasons."""

import numpy as np
import torch
from torch import Tensor

from b2m_torch._utils.stateful import Stateful
from b2m_torch.data.rows import BlockShapes, Rows
from b2m_torch.features.kernel import RowKernel
from b2m_torch.models.streaming.held import HeldRows
from b2m_torch.models.streaming.order import LabelOrder, excess_loss, label_counts, rates_differ
from b2m_torch.models.streaming.steps import Steps

GROWTH = 1.5  # of the rows, from one fit at a stream's start to the next
STEP_ROWS = 500  # the most in one step
HELD_VALUES = 2**22  # past the inducing rows, no more are held than have this many numbers
VALUES_PER_LABEL = 4  # a fit has that many outputs for each

REVIEW_GROWTH = 1.1  # of the rows, from one review to the next
FEWEST_REVIEWED = 100  # held rows, to judge a scale or the labels' rates by
OUTGROWN_SHARE = 0.05  # of the rows, that must lie outside a feature's scale
MISSED_ROWS = 25  # a fit does not lack that many of a kind by chance
OUTNUMBERED = 2  # times as many rows must follow those that a renewal would forget
UNMATCHED_SHARE = 0.01  # the most forgotten examples that later ones do not make up for, as a share of those
FAR_OUTNUMBERED = 8  # after this, a first `fit` is renewed even if nothing seems wrong with it
BETTER_KNOWN = 4  # times as large a share of the rows must know a label, to renew for that
POOR_RATES = 0.1  # the excess loss for which a renewal may forget what the steps have learned


class Stream(Stateful):
    """The state that `GPB2M.partial_fit` keeps between batches. It never calls the model that holds it.

    A uniform sample of the rows is `held`. Until there are `n_inducing` rows, the model is fitted to them anew as they
    grow. Later it is renewed from them if a review finds that its start was poor. Other batches are learned by `steps`.

    Args:
        most_held: the most rows in the sample, at least `n_inducing`.
    """

    # How many inducing rows are taken by rows that are not held: those of a `fit` that the stream went on from, of
    # which only the embedding is left, or `n_inducing` once no more can be added. Empty before the first batch.
    n_given: Tensor
    n_pool: Tensor  # the rows that set the features' scale
    capacity: Tensor  # of the sample; empty before the first batch
    n_offered: Tensor  # the rows that the sample is drawn from
    n_unsampled: Tensor  # the rows that were learned before those, and that a renewal would forget
    unsampled_examples: Tensor  # how many of them had each label, (L,)
    n_reviewed: Tensor  # n_offered at the last fit or review
    is_renewed: Tensor

    def __init__(self, n_inducing: int, most_held: int) -> None:
        counts = ("n_given", "n_pool", "capacity", "n_offered", "n_unsampled", "n_reviewed")
        super().__init__(integers=(*counts, "unsampled_examples", "is_renewed"))
        self.n_inducing = n_inducing
        self.most_held = most_held
        self.held = HeldRows()
        self.order = LabelOrder()
        self.steps = Steps()

    @property
    def has_begun(self) -> bool:
        """Whether the model's parts follow the stream, and so are no longer those of a fit alone."""
        return self.steps.has_begun

    def drop_steps(self, like: Tensor) -> None:
        """After any fit. The new state has the device and dtype of `like`."""
        self.steps = Steps().to(like)

    def drop_rows(self) -> None:
        """Forget the sample, so that the next batch finds the model as after a `fit`."""
        self.held = HeldRows().to(self.held.labels)
        self.store(n_given=torch.empty(0), capacity=torch.empty(0))

    def open(self, fitted: Tensor, rows: Rows) -> None:
        """Before a first batch of `rows`, count the labels that the model is `fitted` to, (N, L), where N may be 0.

        Later calls change nothing.
        """
        if not self.n_given.numel():
            can_grow = not len(fitted) or (not self.has_begun and rows.hints is None)  # a fit's hints are not kept
            self.store(n_given=torch.tensor(len(fitted) if can_grow else self.n_inducing))
        if self.capacity.numel():
            return
        affordable = HELD_VALUES // (rows.values_per_row + VALUES_PER_LABEL * fitted.shape[1])
        n_learned = int(self.steps.n_rows) if self.has_begun else len(fitted)
        self.store(capacity=torch.tensor(affordable).clamp(self.n_inducing, self.most_held))
        self.store(n_offered=torch.tensor(len(self.held)), n_reviewed=torch.tensor(len(self.held)))
        self.store(n_unsampled=torch.tensor(n_learned - len(self.held)), is_renewed=torch.tensor(False))
        self.order.begin(self.steps.counts if self.has_begun else label_counts(fitted))
        n_held_examples = (self.held.labels == 1).sum(0) if len(self.held) else 0
        self.store(unsampled_examples=self.order.counts[1] - n_held_examples)

    def room(self, n_rows: int | None) -> int:
        """How many more rows can become inducing ones, in a set of `n_rows` if that is known."""
        n_wanted = min(self.n_inducing, n_rows or self.n_inducing)
        return max(n_wanted - int(self.n_given) - len(self.held), 0)

    def offer(self, rows: Rows, y: Tensor, layout: BlockShapes, n_rows: int | None) -> np.ndarray:
        """Count and sample a batch with the labels y, (B, L). Gives the positions of the rows that steps may learn."""
        self.order.add(y)
        if n_rows is not None and self.n_unsampled + self.n_offered >= n_rows:  # a later epoch has no new rows
            return np.arange(len(y))
        taken = self.held.offer(rows, y, layout, int(self.n_offered), int(self.capacity))
        self.store(n_offered=self.n_offered + len(y))
        # A renewed model knows only a sample of the earlier rows, and all rows of a sorted stretch would outweigh them.
        return taken if self.is_renewed and self.order.is_sorted else np.arange(len(y))

    def review(self, kernel: RowKernel, fitted: Tensor) -> bool:
        """Whether to renew a model that has this kernel, and was last fitted to the labels `fitted`, (N, L)."""
        if self.n_offered < max(REVIEW_GROWTH * int(self.n_reviewed), OUTNUMBERED * int(self.n_unsampled)):
            return False
        self.store(n_reviewed=self.n_offered)
        if self._would_forget_labels():
            return False
        n_pool = int(self.n_pool) if self.n_pool.numel() else len(fitted)  # older files do not say
        if self._outnumbers_the_first_fit(n_pool):
            return True
        if len(self.held) < FEWEST_REVIEWED:
            return False
        if self._has_other_rates(label_counts(fitted)) or self._knows_more_labels(fitted):
            return True
        return kernel.is_outgrown_by(self.held.rows(kernel.layout), max(OUTGROWN_SHARE, MISSED_ROWS / n_pool))

    def rest_on_the_sample(self, *, is_renewal: bool) -> None:
        """Record a fit to the held rows alone."""
        self.store(n_unsampled=torch.tensor(0), unsampled_examples=torch.zeros_like(self.unsampled_examples))
        self.store(n_reviewed=self.n_offered, is_renewed=self.is_renewed | is_renewal)
        self.store(n_given=torch.tensor(0 if len(self.held) < self.n_inducing else self.n_inducing))

    def _would_forget_labels(self) -> bool:
        """Whether the rows from before the sample showed labels that the stream has since brought fewer of."""
        later_examples = self.order.counts[1] - self.unsampled_examples
        n_unmatched = (self.unsampled_examples - later_examples).clamp(min=0).sum()
        return bool(n_unmatched > UNMATCHED_SHARE * later_examples.sum())

    def _outnumbers_the_first_fit(self, n_pool: int) -> bool:
        """Whether the sample has far more labels than a first `fit` had, and as many rows as its pool, or is full."""
        if not self.n_unsampled:
            return False
        return len(self.held) >= max(FAR_OUTNUMBERED * int(self.n_unsampled), min(n_pool, int(self.capacity)))

    def _knows_more_labels(self, fitted: Tensor) -> bool:
        """Whether the sample knows a label well that was mostly unknown in the labels of the last fit, (N, L)."""
        n_known = (~self.held.labels.isnan()).sum(0)
        share_then = (~fitted.isnan()).sum(0) / len(fitted)
        is_better_known = n_known / len(self.held) > BETTER_KNOWN * share_then
        return bool((is_better_known & (n_known >= FEWEST_REVIEWED)).any())

    def _has_other_rates(self, fitted: Tensor) -> bool:
        """Whether the stream's label rates are far enough from a fit's counts, (2, L), to be worth a renewal."""
        if not rates_differ(fitted, self.order.counts):
            return False
        has_little_to_lose = int(self.steps.n_rows) <= GROWTH * len(self.held)
        return has_little_to_lose or excess_loss(self.order.counts, fitted) > POOR_RATES
