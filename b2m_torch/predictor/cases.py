"""Items as a predictor takes them, and values that are kept for some of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from b2m_torch.data.rows import Rows, scramble
from b2m_torch.features.passages import Passages
from b2m_torch.storage.tensor_files import packed, unpacked


@dataclass(frozen=True)
class Cases:
    """M items with their features."""

    rows: Rows
    digests: np.ndarray  # (M,), equal for exact copies, and 0 for an item that has nothing to tell it from others
    is_empty: np.ndarray  # (M,), whether there is nothing to go by
    texts: np.ndarray | None = None  # (M,), for a tuned network
    guesses: np.ndarray | None = None  # (M, L), of the guess column, with NaN for none
    numbers: np.ndarray | None = None  # (M,), in the collection that is learned from; new items have none
    passages: Passages | None = None  # if the pool's texts are long

    def __len__(self) -> int:
        return len(self.digests)

    def __getitem__(self, positions: np.ndarray) -> "Cases":
        parts = self.rows, self.digests, self.is_empty, self.texts, self.guesses, self.numbers, self.passages
        taken: list[Any] = [None if part is None else part[positions] for part in parts]
        return Cases(*taken)

    @cached_property
    def keys(self) -> np.ndarray:
        """(M,), by which a predictor knows an item again."""
        return self.digests if self.numbers is None else keys_of(self.digests, self.numbers)


def keys_of(digests: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """A collection's item goes by its digest or, if it has none, by its number."""
    of_numbers = scramble(numbers.astype(np.uint64) + np.uint64(1)).view(np.int64)
    return np.where(digests == 0, of_numbers, digests)


@dataclass(frozen=True)
class ByItem:
    """A row of values for each of some items."""

    keys: np.ndarray  # (n,), distinct
    values: np.ndarray  # (n, L)

    @classmethod
    def of(cls, keys: np.ndarray, values: np.ndarray) -> "ByItem":
        """Of an item's copies, the first counts."""
        distinct, firsts = np.unique(keys, return_index=True)
        return cls(distinct, values[firsts])

    @classmethod
    def from_content(cls, content: list[Any]) -> "ByItem":
        return cls(*map(unpacked, content))

    def content(self) -> list[Any]:
        return [packed(self.keys), packed(self.values)]

    def has(self, keys: np.ndarray) -> np.ndarray:
        """(M,) whether there are values for each of these items."""
        return self._index.get_indexer(keys) >= 0

    def get(self, keys: np.ndarray) -> np.ndarray:
        """The values for these items, (M, L), with NaN for one that has none."""
        places = self._index.get_indexer(keys)
        found = np.full((len(keys), self.values.shape[1]), np.nan, self.values.dtype)
        found[places >= 0] = self.values[places[places >= 0]]
        return found

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.keys)
