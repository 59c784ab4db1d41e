"""The active-learning loop: a pool, the labels so far, a model and a strategy."""

from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import pad

from b2m_torch._utils.inference_mode import ordinary_tensors
from b2m_torch._utils.limits import check_size
from b2m_torch._utils.options import (
    Count,
    Flag,
    Probability,
    Seed,
    check,
    checked,
    one_of,
    usable_device,
)
from b2m_torch.data.examples import Examples
from b2m_torch.data.groups import checked_groups, normalised, with_one_of_each, with_rivals_absent
from b2m_torch.data.labels import as_labels
from b2m_torch.data.loaders import as_rows
from b2m_torch.data.pool import Pool, checked_positions
from b2m_torch.data.rows import as_matrix
from b2m_torch.errors import InputError, note
from b2m_torch.models.base import THRESHOLD_ROWS, Model
from b2m_torch.models.baselines.from_sklearn import ScikitLearnModel
from b2m_torch.models.decisions import GOALS, f1_thresholds, with_evidence
from b2m_torch.models.first_guess import FirstGuess
from b2m_torch.models.network.model import NetworkModel
from b2m_torch.prediction import probabilities_of
from b2m_torch.registry import names
from b2m_torch.registry.loading import rebuild_model
from b2m_torch.registry.resolving import as_model, as_strategy, check_pair, describe, takes_groups
from b2m_torch.storage.tensor_files import complete, read_file, write_file
from b2m_torch.strategies.base import State, pick
from b2m_torch.strategies.network_state import NetworkState


class ActiveLearner:
    """Picks rows of a pool to label, and learns from the answers.

    Args:
        pool: features (M, D), or for a `NetworkModel` or a model of your own any array or `Dataset`. It is not
            copied, so leave it unchanged.
        n_labels: L.
        model: a name, a `NetworkModel`, a scikit-learn classifier, or an object that has
            `fit(x, y, *, unlabeled=None)` and returns a Prediction when called. One that is fitted already is used as
            it is until the first `teach`.
        strategy: a name, or an object that has `select(state, n)`. By default, the one that suits the model.
        groups: lists of labels' positions, for a built-in model. Each row has exactly one label of each list.
        seed: fixes the picks, and a model that is given by name.
        device: such as "cuda". A PyTorch model is moved there. By default, the device that the model is on.
    """

    @checked
    def __init__(
        self,
        pool: Any,
        n_labels: Count,
        *,
        model: Any = "b2m",
        strategy: Any = None,
        groups: Any = (),
        seed: Seed = 0,
        device: str | torch.device | None = None,
    ) -> None:
        self.n_labels, self.seed = n_labels, seed
        check_size(labels=self.n_labels)
        self._model = as_model(model, self.seed)
        self.groups = checked_groups(groups, n_labels)
        is_network = isinstance(self._model, NetworkModel)
        if self.groups and not takes_groups(self._model):
            raise InputError("Only the built-in models take groups.")
        is_users = not isinstance(self._model, Model | NetworkModel | ScikitLearnModel)
        self._pool = Pool(pool, self.seed, allow_items=is_users, for_network=is_network)
        if strategy is None and is_users and not self._pool.has_features:
            strategy = "entropy"
        self.strategy = as_strategy(strategy, self._model)
        check_pair(self._model, self.strategy)
        self._device = None if device is None else usable_device(device)
        if self._device is not None and isinstance(self._model, torch.nn.Module):
            self._model.to(self._device)
        self._labelled, self._labels = np.empty(0, np.int64), torch.empty(0, self.n_labels, dtype=torch.float32)
        self._is_stale = True
        self._came_fitted = self._suits_the_pool(self._model)

    def _suits_the_pool(self, model: Any) -> bool:
        """Whether the model is fitted already, to such features and this many labels."""
        if not getattr(model, "is_fitted", False):
            return False
        try:
            shape = probabilities_of(model, self._pool.take(np.arange(1), model)).shape
        except ValueError:
            shape = None
        if shape != (1, self.n_labels):
            note("The model was fitted to other features or labels, so that fit is not used.")
        return shape == (1, self.n_labels)

    @property
    def _can_predict(self) -> bool:
        return self._came_fitted or len(self._labelled) > 0

    @property
    def labelled(self) -> np.ndarray:
        """The pool positions taught so far, in the order of their first teaching, (N,)."""
        return self._labelled.copy()

    @property
    def labels(self) -> Tensor:
        """Their labels, (N, L)."""
        return self._labels.clone()

    @property
    def model(self) -> Any:
        """The model, fitted to the labels so far. A fit happens when it is first needed, not in `teach`."""
        if self._is_stale and len(self._labelled):
            x, pool = (self._pool.take(rows, self._model) for rows in (self._labelled, None))
            with ordinary_tensors(), torch.enable_grad():  # whoever first needs the model may have turned gradients off
                self._model.fit(x, self.labels, unlabeled=pool, **({"groups": self.groups} if self.groups else {}))
            self._is_stale = False
        return self._model

    @checked
    def query(self, n: Count = 1, *, exclude: Any = (), partly_labelled: Flag = False) -> np.ndarray:
        """The positions of the n rows to label next, or of all that are left. Asking changes nothing.

        `exclude` names rows to pass over, such as those that are out with an annotator. With `partly_labelled`, rows
        that were taught with some labels unknown may be offered again.
        """
        return pick(self.strategy, self.state(exclude=exclude, partly_labelled=partly_labelled), n)

    def state(self, *, exclude: Any = (), partly_labelled: bool = False) -> State:
        """What the strategy would see in `query`."""
        done = self._labelled[~self._labels.isnan().any(1).numpy()] if partly_labelled else self._labelled
        taken = np.concatenate([done, self._pool.positions(exclude, "Excluded rows")])
        is_network = isinstance(self._model, NetworkModel)
        head = self._model.head if is_network else self._model
        device = head.labels.device if isinstance(head, Model) else self._device or torch.device("cpu")
        state = (NetworkState if is_network else State).of(
            self._pool,
            lambda: self.model,
            self.labelled,
            self.labels,
            taken=taken,
            seed=self.seed,
            device=device,
            groups=self.groups,
        )
        state.has_model = self._can_predict
        return state

    def teach(self, rows: Any, y: Any) -> None:
        """Take the labels y (n, L) of any n rows, asked for or not: all of them or, after an error, none.

        Teaching a row again replaces all its labels.
        """
        rows = self._pool.positions(rows)
        values, counts = np.unique(rows, return_counts=True)
        if (counts > 1).any():
            raise InputError(f"Row {values[counts > 1][0]} is given more than once.")
        self._record(rows, slice(None), as_labels(y, len(rows), self.n_labels))

    def teach_cells(self, rows: Any, labels: Any, values: Any) -> None:
        """Take single answers: row `rows[i]` has `values[i]` for the label at `labels[i]`. Its other labels stay.

        Any of the three may be one number for all. A value is 1, 0, or NaN to take an answer back.
        """
        rows = self._pool.positions(rows)
        labels = checked_positions(labels, self.n_labels, "Labels", "the last label")
        try:
            rows, labels, values = np.broadcast_arrays(rows, labels, np.ravel(as_matrix(values, "Values")))
        except ValueError:
            raise InputError("rows, labels and values must be numbers, and of one length.") from None
        if len(np.unique(rows * self.n_labels + labels)) < len(rows):
            raise InputError("A cell is given more than once.")
        self._record(rows, torch.tensor(labels), as_labels(values[:, None], len(rows))[:, 0])

    def _record(self, rows: np.ndarray, columns: Tensor | slice, y: Tensor) -> None:
        labelled = pd.unique(np.concatenate([self._labelled, rows]))
        labels = pad(self._labels, (0, 0, 0, len(labelled) - len(self._labelled)), value=torch.nan)
        labels[torch.from_numpy(pd.Index(labelled).get_indexer(rows)), columns] = y
        with_rivals_absent(labels, self.groups)  # refuses answers that break a group
        self._labelled, self._labels, self._is_stale = labelled, labels, self._is_stale or len(rows) > 0

    def predict_proba(self, x: Any) -> Tensor:
        """Each label's probability, (M, L). Before any labels it is a guess from the hints or, with none, ½."""
        if not self._can_predict:
            rows = as_rows(x).like(self._pool.rows) if self._pool.has_features else x
            if isinstance(self._model, NetworkModel):
                rows = Examples.of(x)
            if self._has_hints:
                return self._first_guess().predict_proba(rows)
            return normalised(torch.full((len(rows), self.n_labels), 0.5, device=self._device), self.groups)
        return probabilities_of(self.model, x)

    @property
    def _has_hints(self) -> bool:
        return self._pool.has_features and self._pool.rows.hints is not None

    def _first_guess(self) -> FirstGuess:
        return FirstGuess.of(self._pool.rows, self.n_labels, self._device, self.groups)

    def predict(self, x: Any, *, threshold: str | float = "f1") -> Tensor:
        """0 or 1 for each label, (M, L), as a model's `predict` gives them."""
        thresholds, p = self.thresholds(threshold), self.predict_proba(x)
        return with_one_of_each(p > thresholds, p, self.groups).long()

    def thresholds(self, goal: str | float = "f1") -> Tensor:
        """The probability above which `predict` gives each label, (L,)."""
        if not self._can_predict:
            if not self._has_hints:
                raise InputError("There are no labels to predict from yet. Call teach first.")
            return self._first_guess().thresholds(goal)
        if isinstance(self._model, Model | NetworkModel):
            return self.model.thresholds(goal)
        p = self.predict_proba(self._pool.take(self._pool.order[:THRESHOLD_ROWS], self._model))
        if isinstance(goal, str):
            thresholds = f1_thresholds(p, GOALS[one_of("threshold", goal, GOALS)])
            return with_evidence(thresholds, self._labels.to(p), has_hints=False) if len(self._labelled) else thresholds
        return torch.full_like(p[0], check("threshold", goal, Probability))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the labels and the settings. The pool and the fitted model are not written."""
        content = {
            "rows": torch.from_numpy(self._labelled),
            "labels": self._labels,
            "row_keys": torch.from_numpy(self._pool.keys_of(self._labelled).view(np.int64)),
            "groups": self.groups,
            "seed": self.seed,
            "model": describe(self._model),
            "strategy": describe(self.strategy),
        }
        write_file(path, "learner", content)

    @classmethod
    def load(
        cls,
        path: str | PathLike[str],
        pool: Any,
        *,
        model: Any = None,
        strategy: Any = None,
        device: str | torch.device | None = None,
    ) -> Self:
        """Continue from `save`, on the same pool, which may have grown. Pass your own model or strategy again."""
        content = read_file(path, "learner")
        with complete(path):
            for role, given in (("model", model), ("strategy", strategy)):
                if given is None and content[role] is None:
                    raise InputError(f"{path} was saved with a {role} of your own. Pass it again as {role}=.")
            if model is None:
                saved = content["model"]
                model = rebuild_model(saved["name"], saved["options"]).to(saved["dtype"])
            if strategy is None:
                strategy = names.make_strategy(content["strategy"]["name"], **content["strategy"]["options"])
            rows, labels, keys, groups, seed = (
                content[key] for key in ("rows", "labels", "row_keys", "groups", "seed")
            )
        learner = cls(pool, labels.shape[1], model=model, strategy=strategy, groups=groups, seed=seed, device=device)
        if not learner._pool.has(rows.numpy(), keys.numpy().view(np.uint64)):
            raise InputError(f"The labels in {path} belong to another pool, or to this one in another order.")
        learner.teach(rows, labels)
        if isinstance(model, NetworkModel) and model.warm_start and model.has_learned(labels):
            learner._is_stale = False  # one more fit would train it further than the saved learner's
        return learner
