"""Which rows are the pool and which are held out, and the mistakes of simulated annotators."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from b2m_torch.errors import InputError
from b2m_torch.evaluation.simulation import HasLabels, split_rows


@dataclass(frozen=True)
class Splitter:
    """At random by the seed, unless a test set or folds are given. With folds, the seed is a fold's number too."""

    is_test: np.ndarray | None = None  # (N,)
    folds: np.ndarray | None = None  # from 0 up, (N,)
    train_folds: int | None = None  # this many are the pool, and not all but one

    def __getitem__(self, rows: np.ndarray) -> "Splitter":
        kept: dict[str, Any] = {name: own[rows] for name, own in vars(self).items() if isinstance(own, np.ndarray)}
        return replace(self, **kept)

    @property
    def n_turns(self) -> int | None:
        """How many different splits the folds give."""
        return None if self.folds is None else (int(self.folds.max()) + 1) // (self.train_folds or 1)

    def rows(self, data: HasLabels, seed: int, max_pool: int | None) -> tuple[np.ndarray, np.ndarray]:
        """The shuffled pool, and the test rows."""
        if self.folds is not None:
            is_test = self.folds // self.train_folds != seed if self.train_folds else self.folds == seed
        elif self.is_test is not None:
            is_test = self.is_test
        else:
            return split_rows(data, seed, max_pool)
        answered = np.flatnonzero(~np.isnan(data.y).all(1))
        pool, test = np.random.default_rng(seed).permutation(answered[~is_test[answered]]), answered[is_test[answered]]
        if not len(pool) or not len(test):
            raise InputError(
                f"This split leaves {len(pool)} rows with labels for the pool and {len(test)} for testing."
            )
        return pool[:max_pool], test

    def digest(self) -> bytes:
        given = [own.astype("<i8").tobytes() for own in (self.is_test, self.folds) if own is not None]
        return repr([self.folds is None, self.train_folds]).encode() + b"".join(given) if given else b""

    def __str__(self) -> str:
        if self.folds is None:
            return "held out at random" if self.is_test is None else "a fixed test set"
        return f"{self.folds.max() + 1} folds, with {self.train_folds or 'all but one'} as the pool"


def with_noise(y: np.ndarray, share: float, seed: int, groups: Sequence[list[int]] = ()) -> np.ndarray:
    """That share of each label's positives is missed, and about as many of its negatives are given it in error.

    Flipping every cell alike would bury a rare label under false ones. In a group, a missed label goes to a rival.
    """
    generator = np.random.default_rng([seed, 1])
    present, absent = (y == 1).sum(0), (y == 0).sum(0)
    chance = np.where(y == 1, share, share * present / np.maximum(absent, 1))
    is_flipped = generator.random(y.shape) < chance
    for group in groups:
        is_flipped[:, group] &= y[:, group] == 1
        rows, missed = np.nonzero(is_flipped[:, group])
        rivals = (missed + generator.integers(1, len(group), len(rows))) % len(group)
        is_flipped[rows, np.array(group)[rivals]] = True
    return np.where(is_flipped, 1 - y, y)
