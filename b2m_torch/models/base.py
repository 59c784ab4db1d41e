"""What every built-in model shares: input checks, chunks of rows, decisions and saving."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from os import PathLike
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from b2m_torch._utils.limits import check_memory
from b2m_torch._utils.options import Probability, check, one_of
from b2m_torch._utils.precision import full_precision
from b2m_torch._utils.progress import carry_on
from b2m_torch._utils.stateful import Stateful
from b2m_torch.data.groups import Groups, checked_groups, normalised, with_one_of_each, with_rivals_absent
from b2m_torch.data.loaders import as_rows, as_training_data
from b2m_torch.data.rows import Rows
from b2m_torch.errors import InputError
from b2m_torch.features.kernel import RowKernel
from b2m_torch.models.decisions import GOALS, goal_thresholds, note_missing_evidence, threshold_rows
from b2m_torch.prediction import Prediction, concatenate
from b2m_torch.storage.model_states import STATE_VERSION, upgrade_state
from b2m_torch.storage.tensor_files import write_file

THRESHOLD_ROWS = 3000


class Model(Stateful, ABC):
    name: str  # its key in names.MODELS
    takes_checked_rows = True
    takes_hints = False
    chunk_size: int | None = None

    labels: Tensor  # y of the last fit, (N, L); empty until a fit has ended
    n_features: Tensor
    group_members: Tensor  # pairs of a group's number and one of its labels
    f1_thresholds: Tensor  # (goals, L); empty until they are first needed, which in most rounds of a learner is never

    def __init__(self, *buffers: str, integers: tuple[str, ...] = ()) -> None:
        integers = ("n_features", "group_members", "state_version", *integers)
        super().__init__("labels", "f1_thresholds", *buffers, integers=integers)
        self.store(state_version=torch.tensor(STATE_VERSION))
        self._has_warned_of_gradients = False
        self._threshold_rows: tuple[Rows, Rows, bool] | None = None  # labelled, a sample of all, whether steered
        self.register_state_dict_pre_hook(Model._settle_thresholds)
        self.columns: list[str] | None = None  # of the data frame that it was fitted to
        self.metadata: dict[str, Any] = {}  # plain values that are saved with the model

    def fit(
        self,
        x: Any,
        y: Any = None,
        *,
        unlabeled: Any = None,
        groups: Iterable[Iterable[int]] = (),
        steered: np.ndarray | None = None,
        n_threshold_rows: int = THRESHOLD_ROWS,
    ) -> Self:
        """Fit to features x (N, D) and labels y (N, L), or to a data set or DataLoader of (x, y).

        A label is 0, 1 or NaN (unknown).

        Args:
            unlabeled: rows that help to prepare the features. They may include those of x.
            groups: lists of labels' positions. Each row has exactly one label of each list.
            steered: (N,), whether a row was sought out for a label, and so says nothing of how common that is.
            n_threshold_rows: how many of all these rows set the thresholds.
        """
        self._warn_of_gradients(x, unlabeled)
        if self.labels.element_size() < 4:
            raise InputError(f"A fit needs float32 or float64, not {self.labels.dtype}. Call float() on this model.")
        rows, labels = as_training_data(x, y)
        groups = checked_groups(groups, labels.shape[1])
        labels, steered = (
            with_rivals_absent(labels, groups),
            None if steered is None or not np.any(steered) else steered,
        )
        pool = rows
        if unlabeled is not None:
            pool = as_rows(unlabeled, keep_order=False).like(rows).including(rows)
        try:
            with torch.inference_mode(False), torch.no_grad(), full_precision():  # a fit may turn gradients on
                labels = labels.to(self.labels, copy=True)
                members = [(number, label) for number, group in enumerate(groups) for label in group]
                self.store(group_members=torch.tensor(members))
                self._fit_steered(rows, labels, pool, steered)
        except BaseException:
            self.store(labels=torch.empty(0))  # half a fit must not pass for a whole one
            raise
        self.store(labels=labels, n_features=torch.tensor(rows.width), f1_thresholds=torch.empty(0))
        self._threshold_rows = rows, pool.sample(n_threshold_rows), steered is not None
        self.columns = rows.columns
        return self

    def forward(self, x: Any) -> Prediction:
        """The distribution over label sets for each of M rows. It carries no gradient."""
        self._warn_of_gradients(x)
        with torch.no_grad(), full_precision():
            return concatenate([self._predict(chunk) for chunk in self._chunks(x)]).with_groups(self.groups)

    def predict_proba(self, x: Any) -> Tensor:
        """Each label's probability, (M, L)."""
        self._require_fit()
        self._warn_of_gradients(x)
        rows, done = as_rows(x), 0
        shape = len(rows), self.labels.shape[1]
        check_memory(self.labels.element_size() * math.prod(shape), "Holding the probabilities", "Predict in parts")
        p = self.labels.new_empty(shape)
        with torch.no_grad(), full_precision():
            for chunk in self._chunks(rows):
                p[done : done + len(chunk)] = normalised(self._probabilities(chunk), self.groups)
                done += len(chunk)
                carry_on()
        return p

    def predict(self, x: Any, *, threshold: str | float = "f1") -> Tensor:
        """0 or 1 for each label, (M, L): whether its probability is above `thresholds(threshold)`.

        Of a group, the likeliest label is given.
        """
        p = self.predict_proba(x)
        tags = with_one_of_each(p > self.thresholds(threshold), p, self.groups).long()
        if isinstance(threshold, str):
            note_missing_evidence(self._evidence.cpu().numpy())
        return tags

    def thresholds(self, goal: str | float = "f1") -> Tensor:
        """(L,) for the best expected "micro_f1", "macro_f1" or their mean "f1". A number is every label's threshold.

        They come from the model's own probabilities for the rows that it was fitted with, not for those it predicts.
        """
        self._require_fit()
        if not isinstance(goal, str):
            return torch.full_like(self.labels[0], check("threshold", goal, Probability))
        position = list(GOALS).index(one_of("threshold", goal, GOALS))
        self._settle_thresholds()
        return self.f1_thresholds[position].clone()

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file that `b2m_torch.load` reads."""
        write_file(path, "model", self.content())

    def content(self) -> dict[str, Any]:
        """All that a file needs, as tensors and plain values."""
        self._require_fit()
        state = {name: tensor.cpu() for name, tensor in self.state_dict().items()}
        content = {"name": self.name, "options": self.options(), "columns": self.columns, "metadata": self.metadata}
        return {**content, "state": state}

    def prepare_for(self, state: dict[str, Any], prefix: str) -> None:
        upgrade_state(state, prefix)

    def strategy_kernel(self) -> RowKernel:
        """By which a strategy tells which rows are alike."""
        return RowKernel(features=self.options().get("features", "auto"))

    @property
    def is_fitted(self) -> bool:
        return self.labels.numel() > 0

    @property
    def groups(self) -> Groups:
        """Of the last fit."""
        found: dict[int, list[int]] = {}
        for number, label in self.group_members.tolist() if len(self.group_members) else ():
            found.setdefault(number, []).append(label)
        return list(found.values())

    @abstractmethod
    def options(self) -> dict[str, Any]:
        """The constructor's arguments, as plain values."""

    @abstractmethod
    def _fit(self, rows: Rows, y: Tensor, pool: Rows) -> None:
        """`pool` has all the rows that are known, the labelled ones included."""

    @abstractmethod
    def _predict(self, rows: Rows) -> Prediction: ...

    def _fit_steered(self, rows: Rows, y: Tensor, pool: Rows, steered: np.ndarray | None) -> None:
        """For a model that can allow for steered rows."""
        self._fit(rows, y, pool)

    def _probabilities(self, rows: Rows) -> Tensor:
        return self._predict(rows).probabilities

    def _held_out_probabilities(self, rows: Rows) -> Tensor:
        """For the labelled rows, as if they were new. A model that fits its own rows closely does better than this."""
        return self.predict_proba(rows)

    @torch.no_grad()
    @full_precision()
    def _settle_thresholds(self, *_: object) -> None:
        if self.is_fitted and not self.f1_thresholds.numel() and (found := self._like_new()):
            self.store(f1_thresholds=goal_thresholds(found[0], self._evidence, has_hints=found[1]))
            self._threshold_rows = None

    def _like_new(self) -> tuple[Tensor, bool] | None:
        """The probabilities that set the thresholds, and whether they had hints."""
        if self._threshold_rows is None:
            return None
        labelled, sample, is_steered = self._threshold_rows
        has_hints = self.takes_hints and labelled.hints is not None
        return self._for_thresholds(labelled, sample, is_steered), has_hints

    @property
    def _evidence(self) -> Tensor:
        """Labels that show which of them have been seen present, and absent."""
        return self.labels

    def _for_thresholds(self, labelled: Rows, sample: Rows, is_steered: bool) -> Tensor:
        """Probabilities like those of new rows."""
        kept = threshold_rows(sample.among(labelled), is_steered=is_steered)
        return self._held_out_probabilities(labelled) if kept is None else self.predict_proba(sample[kept])

    def _values_per_row(self) -> int:
        """The widest array that a prediction makes, which sets the size of a chunk."""
        return max(self.labels.shape)

    def _chunks(self, x: Any) -> Iterator[Rows]:
        self._require_fit()
        rows = as_rows(x).matched(int(self.n_features), self.columns)
        return rows.chunks(self.chunk_size, values_per_row=self._values_per_row())

    def _warn_of_gradients(self, *inputs: Any) -> None:
        is_expected = torch.is_grad_enabled() and any(isinstance(x, Tensor) and x.requires_grad for x in inputs)
        if is_expected and not self._has_warned_of_gradients:
            self._has_warned_of_gradients = True
            message = f"No gradient passes through {type(self).__name__}. To train a network, put a B2MHead on it."
            warnings.warn(f"{message} Detach the features to silence this.", stacklevel=3)

    def _require_fit(self) -> None:
        if not self.is_fitted:
            raise InputError("This model is not fitted yet. Call fit first.")
