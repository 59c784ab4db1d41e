"""`partial_fit`, and `fit` for a loader that is too large to hold."""

from abc import abstractmethod
from collections.abc import Iterable
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from b2m_torch._utils.options import Count, checked
from b2m_torch._utils.precision import full_precision
from b2m_torch.data.groups import Groups, checked_groups, with_rivals_absent
from b2m_torch.data.labels import as_labels
from b2m_torch.data.loaders import as_training_data, is_loader, labelled_parts
from b2m_torch.data.rows import Rows
from b2m_torch.errors import InputError, note
from b2m_torch.features.covariance import Points
from b2m_torch.models.base import FEW_UNLABELLED, Model
from b2m_torch.models.gpb2m.head import Inputs
from b2m_torch.models.streaming.held import HeldRows
from b2m_torch.models.streaming.steps import Parts, Steps

GROWTH = 1.5  # of the rows, from one fit at a stream's start to the next
STEP_ROWS = 500  # the most in one step
SORTED = 25.0  # times the variance of labels' counts in a shuffled batch


class Streaming(Model):
    """A stream's first rows become the inducing ones, so up to then they are held, and fitted anew as they grow.

    Every other batch is one step, after which it is dropped.
    """

    def __init__(self) -> None:
        super().__init__(integers=("n_given",))
        self.held, self.steps, self._has_noted_order = HeldRows(), Steps(), False

    n_given: Tensor  # the rows of a `fit` that a stream went on from, of which only the embedding is left

    def fit(self, x: Any, y: Any = None, **options: Any) -> Self:
        """As `Model.fit`. A loader of more than 50,000 rows or 256 MiB is learned in one pass, by `partial_fit`."""
        if y is not None or not is_loader(x) or options.get("steered") is not None:
            return super().fit(x, y, **options)
        rows, labels, is_all = next(parts := labelled_parts(x))
        if is_all:
            return super().fit(rows, labels, **options)
        first, rest = np.split(rows.shuffled(0), [self._most_anchors])
        pool = rows if options.get("unlabeled") is None else options["unlabeled"]
        options["unlabeled"] = pool
        super().fit(rows[first], labels[first], **options)
        try:
            for part, part_labels, _ in chain([(rows[rest], labels[rest], False)] * bool(len(rest)), parts):
                self.partial_fit(part, part_labels)
        except BaseException:
            self.store(labels=torch.empty(0))  # half a fit must not pass for a whole one
            raise
        return self

    @checked
    def partial_fit(
        self, x: Any, y: Any = None, *, groups: Iterable[Iterable[int]] | None = None, n_rows: Count | None = None
    ) -> Self:
        """Learn from one more batch, which is as for `fit`. Batches should come in a random order.

        Args:
            groups: as for `fit`. Only the first batch needs them.
            n_rows: the size of the whole set, if you pass over it more than once. Without it, every row counts as new.
        """
        self._warn_of_gradients(x)
        rows, labels = as_training_data(x, y)
        if self.is_fitted:
            rows, labels = self._like_the_first(rows, labels, groups)
        own_groups = self.groups if self.is_fitted else checked_groups(groups or (), labels.shape[1])
        labels, start = with_rivals_absent(labels, own_groups).to(self.labels), 0
        with torch.inference_mode(False), torch.no_grad(), full_precision():
            if room := self._room(rows, n_rows):
                start = self._hold(rows[:room], labels[:room], own_groups, n_rows)
            for first in range(start, len(rows), STEP_ROWS):
                self._step(rows[first : first + STEP_ROWS], labels[first : first + STEP_ROWS], n_rows)
        return self

    def prepare_for(self, state: dict[str, Any], prefix: str) -> None:
        super().prepare_for(state, prefix)
        if f"{prefix}labels" in state and f"{prefix}n_given" not in state:  # from before there were streams
            state[f"{prefix}n_given"] = self.n_given.new_empty(0)
            for name, empty in (("held", HeldRows()), ("steps", Steps())):
                state |= empty.to(state[f"{prefix}labels"].dtype).state_dict(prefix=f"{prefix}{name}.")

    def _like_the_first(self, rows: Rows, y: Tensor, groups: Iterable[Iterable[int]] | None) -> tuple[Rows, Tensor]:
        """It refuses a batch before any of it is learned."""
        if groups is not None and checked_groups(groups, self.labels.shape[1]) != self.groups:
            raise InputError("These are not the groups that the model began with.")
        rows = rows.matched(int(self.n_features), self.columns)
        self.predict_proba(rows[:1])
        return rows, as_labels(y, len(rows), self.labels.shape[1])

    def _room(self, rows: Rows, n_rows: int | None) -> int:
        """How many more rows can become inducing ones."""
        if not self.is_fitted:
            return self._most_anchors
        if not self.n_given.numel():
            can_grow = not self.steps.has_begun and rows.hints is None  # a fit's hints are not kept
            self.store(n_given=torch.tensor(len(self.labels) if can_grow else self._most_anchors))
        return max(min(self._most_anchors, n_rows or self._most_anchors) - int(self.n_given) - len(self.held), 0)

    def _hold(self, rows: Rows, y: Tensor, groups: Groups, n_rows: int | None) -> int:
        """Gives how many of these rows it has fitted: all, or none if no fit is due."""
        n_new, n_given = len(y), int(self.n_given) if self.is_fitted else 0
        if self.is_fitted and len(self.held):
            rows, y = self.held.rows(self._parts.kernel.layout).followed_by(rows), torch.cat([self.held.labels, y])
        is_full = n_given + len(y) >= min(self._most_anchors, n_rows or self._most_anchors)
        is_due = is_full or n_given + len(y) >= GROWTH * len(self.labels)
        if is_due and n_given:
            earlier = self._parts.kernel.anchors.take(torch.arange(n_given, device=y.device))
            self._fit_points(rows, labels := torch.cat([self.labels[:n_given], y]), rows, None, earlier)
            self._forget_the_stream()
            self.store(labels=labels, f1_thresholds=torch.empty(0))
            self._threshold_rows = rows, rows, False
        elif is_due:
            super().fit(rows, y, groups=groups)
        self.store(n_given=torch.tensor(self._most_anchors if is_full else n_given))
        if not is_full:
            self.held.keep(rows, y)
        if is_due:
            self._begin(self.inputs(rows[-STEP_ROWS:]))
        return n_new * is_due

    def _begin(self, x: Inputs) -> None:
        recent = self._parts.head.held_out_probabilities() if self.n_given < self._most_anchors else None
        self.steps.begin(self._parts, x, self.labels, self.labels[:0] if recent is None else recent)

    def _step(self, rows: Rows, y: Tensor, n_rows: int | None) -> None:
        x = self.inputs(rows)
        if not self.steps.has_begun:
            self._begin(x)
        self._note_order(y)
        self.steps.take(self._parts, x, y, self.groups, n_rows)
        self.store(f1_thresholds=torch.empty(0))

    def _note_order(self, y: Tensor) -> None:
        counts, n = self.steps.counts, (~y.isnan()).sum(0)
        rates = (counts[1] + 1) / (counts.sum(0) + 2)
        variance = (n * rates * (1 - rates) + 1) * (1 + n / (counts.sum(0) + 1))
        if not self._has_noted_order and ((y.nansum(0) - n * rates).square() / variance).mean() > SORTED:
            self._has_noted_order = True
            note(
                "This batch's labels are unlike the earlier ones. A stream must be shuffled, or the model will be poor."
            )

    def _forget_the_stream(self) -> None:
        self.held, self.steps = HeldRows().to(self.labels), Steps().to(self.labels)
        self.store(n_given=torch.empty(0))

    def _like_new(self) -> tuple[Tensor, bool] | None:
        if not self.steps.has_begun or (len(self.steps.recent) < FEW_UNLABELLED and self._threshold_rows):
            return super()._like_new()
        return self.steps.recent, len(getattr(self._parts.head, "hint_weights", [[]])[0]) > 0

    @property
    def _evidence(self) -> Tensor:
        if not self.steps.has_begun:
            return self.labels
        return torch.where(self.steps.counts > 0, self.labels.new_tensor([[0], [1]]), torch.nan)

    @property
    @abstractmethod
    def _parts(self) -> Parts: ...

    @property
    @abstractmethod
    def _most_anchors(self) -> int: ...

    @abstractmethod
    def inputs(self, rows: Rows) -> Inputs: ...

    @abstractmethod
    def _fit_points(
        self, rows: Rows, y: Tensor, pool: Rows, steered: np.ndarray | None, earlier: Points | None = None
    ) -> None: ...
