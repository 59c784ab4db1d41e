"""What a strategy sees, and what the built-in ones share."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from functools import cache, cached_property
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from b2m_torch._utils.inference_mode import ordinary_tensors
from b2m_torch._utils.options import check
from b2m_torch._utils.precision import full_precision
from b2m_torch.data.groups import Groups
from b2m_torch.data.pool import Pool
from b2m_torch.data.rows import CHUNK_VALUES, Rows
from b2m_torch.errors import InputError
from b2m_torch.features.kernel import RowKernel
from b2m_torch.models.base import Model
from b2m_torch.prediction import Prediction, prediction_of, probabilities_of

CANDIDATES_AT_ONCE = 8192


class State:
    """The learner as a strategy sees it.

    Attributes:
        labelled: pool positions that have labels, (N,). Partly labelled ones are candidates too, if the user asks.
        labels: their labels, (N, L), with NaN for unknown.
        candidates: pool positions to pick from, with no copies among them. Their order is random, fixed by the seed
            and the rows' values, so a strategy that breaks ties by it does not depend on the pool's order.
        generator: a NumPy generator, seeded by the learner's seed and the number of labelled rows.
        device: where the learner computes.
        groups: lists of the positions of labels of which exactly one applies.
    """

    def __init__(
        self,
        pool: Pool,
        fitted_model: Callable[[], Any],
        labelled: np.ndarray,
        labels: Tensor,
        candidates: np.ndarray,
        generator: np.random.Generator,
        device: torch.device,
    ) -> None:
        self._pool, self._fitted_model, self.device = pool, fitted_model, device
        self.labelled, self.labels, self.candidates, self.generator = labelled, labels, candidates, generator
        self.taken, self.has_model = labelled, len(labelled) > 0
        self.pending = labelled[:0]  # rows that are out, and will have labels soon
        self.groups: Groups = []

    @classmethod
    def of(
        cls,
        pool: Pool,
        fitted_model: Callable[[], Any],
        labelled: np.ndarray,
        labels: Tensor,
        *,
        taken: np.ndarray,
        seed: int,
        device: torch.device,
        groups: Groups,
        pending: np.ndarray | None = None,
        n_labelled: int | None = None,
    ) -> Self:
        """With all of the pool as candidates, but for the rows that are `taken` and their copies.

        `pending` rows are out, and will have labels soon. `n_labelled` counts all, if these are only the latest.
        """
        generator = np.random.default_rng([seed, len(labelled) if n_labelled is None else n_labelled])
        state = cls(pool, fitted_model, labelled, labels, pool.distinct(taken, prefer=labelled), generator, device)
        state.taken, state.groups, state.pending = taken, groups, labelled[:0] if pending is None else pending
        return state

    @property
    def pool(self) -> Any:
        """The pool's features as they were given; an array, if they came from a loader."""
        return self._pool.as_given

    @cached_property
    def rows(self) -> Rows:
        """The pool's features as the built-in strategies take them. With a `NetworkModel` they are the network's."""
        return self._pool.rows

    @cached_property
    def model(self) -> Any:
        """The model, fitted to the labels so far. None while there are none, unless it came fitted."""
        return self._fitted_model() if self.has_model else None

    @property
    def kernel(self) -> RowKernel:
        """The model's, or the default one for a model that has none."""
        model = self._fitted_model()
        return model.strategy_kernel() if isinstance(model, Model) else RowKernel()

    def features(self, rows: np.ndarray) -> Any:
        """These pool positions, in the form that the model takes."""
        return self._pool.take(rows, self.model)

    def predict(self, rows: np.ndarray) -> Prediction:
        """The model's prediction for these pool positions."""
        return prediction_of(self.model, self.features(rows))

    def probabilities(self, rows: np.ndarray) -> Tensor:
        """The model's probabilities alone, (M, L), which can be much cheaper."""
        return probabilities_of(self.model, self.features(rows))

    def doubt(self, rows: np.ndarray, p: Tensor, usual: Tensor) -> Tensor:
        """How much each label of these rows is in doubt, (M, L). A state that knows more than p may change it."""
        return usual

    def score(self, criterion: Callable[[Prediction], Tensor]) -> Tensor:
        """A criterion (one value or vector for each row of a prediction) on all candidates, in bounded memory."""
        return self.over_candidates(lambda rows: criterion(self.predict(rows)))

    def over_candidates(self, function: Callable[[np.ndarray], Tensor]) -> Tensor:
        """A function of pool positions, on all candidates in chunks."""
        size = min(CANDIDATES_AT_ONCE, max(1, CHUNK_VALUES // self.labels.shape[1]))
        parts = np.array_split(self.candidates, -(-len(self.candidates) // size))
        return torch.cat([function(part) for part in parts])

    def sampled(self, n: int) -> "State":
        """The state with at most n of the candidates, drawn afresh each round."""
        if len(self.candidates) <= n:
            return self
        sampled = copy.copy(self)
        sampled.candidates = self.random(n)
        return sampled

    def refitted(self, rows: np.ndarray, labels: Tensor) -> "State":
        """The state with other labels, (n, L) for n pool positions, and a copy of the model that is fitted to them."""

        @ordinary_tensors()
        @torch.enable_grad()
        def fitted_copy() -> Any:
            model = copy.deepcopy(self.model)
            groups = {"groups": self.groups} if self.groups else {}  # a user's model need not take any
            model.fit(self.features(rows), labels, unlabeled=self._pool.take(None, model), **groups)
            return model

        state = type(self)(self._pool, cache(fitted_copy), rows, labels, self.candidates, self.generator, self.device)
        state.groups = self.groups
        return state

    def without_copies(self) -> "State":
        """The state without the candidates that turn out to be copies once the pool is read."""
        return self

    def best(self, scores: Tensor, n: int) -> np.ndarray:
        """The n candidates with the highest scores."""
        return self.candidates[scores.argsort(descending=True, stable=True)[:n].cpu().numpy()]

    def random(self, n: int) -> np.ndarray:
        """n candidates at random."""
        return self.generator.choice(self.candidates, n, replace=False)


def pick(strategy: Any, state: State, n: int) -> np.ndarray:
    """The strategy's n picks, checked, or all rows that are not taken."""
    if getattr(strategy, "reads_the_pool", False):
        state = state.without_copies()
    pool, candidates = state._pool, state.candidates
    if len(candidates) < n:  # only now are copies worth a label
        copies = pool.free(np.concatenate([state.taken, candidates]))
        return np.concatenate([candidates, state.generator.permutation(copies)[: n - len(candidates)]])
    with full_precision():
        picks = pool.positions(strategy.select(state, n), "A strategy's picks")
    if len(picks) != n or len(np.setdiff1d(picks, state.taken)) != n:
        raise InputError(f"The strategy must pick {n} different rows that are neither labelled nor excluded.")
    return picks


@dataclass(kw_only=True)
class Strategy(ABC):
    """A built-in strategy. Its fields are its options."""

    name: ClassVar[str]  # its key in names.STRATEGIES
    reads_the_pool: ClassVar[bool] = True

    def __post_init__(self) -> None:
        for field in fields(self):
            setattr(self, field.name, check(field.name, getattr(self, field.name), field.type))

    @abstractmethod
    def select(self, state: State, n: int) -> np.ndarray:
        """n different positions from `state.candidates`."""

    def options(self) -> dict[str, Any]:
        return asdict(self)


class TopScores(Strategy):
    """Picks the candidates with the highest scores, and random rows before any labels."""

    needs_labels: ClassVar[bool] = False  # beyond a model that came fitted

    def select(self, state: State, n: int) -> np.ndarray:
        is_blind = state.model is None or (self.needs_labels and not len(state.labelled))
        return state.random(n) if is_blind else state.best(self.scores(state), n)

    @abstractmethod
    def scores(self, state: State) -> Tensor:
        """One for each candidate."""
