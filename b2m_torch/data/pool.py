"""The rows that a learner can ask about."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, IterableDataset, SequentialSampler, Subset

from b2m_torch.data.examples import Examples
from b2m_torch.data.loaders import as_rows, features_and_labels
from b2m_torch.data.rows import Rows, as_matrix
from b2m_torch.data.views import Views
from b2m_torch.errors import InputError, note


class Pool:
    """Feature rows or, for a model that can read them, items of any kind: a `Dataset`, or an array of more axes."""

    examples: Examples  # only a network's pool has them

    def __init__(self, x: Any, seed: int, *, allow_items: bool = False, for_network: bool = False) -> None:
        items = _as_items(x) if allow_items else None
        self._is_for_network = for_network
        if for_network:
            items = self.examples = Examples.of(x)
        self._items = items
        self.has_features = items is None
        # Items are not read here, so a position stands in for each.
        self._rows = as_rows(x) if items is None else Rows(np.arange(1, len(items) + 1)[:, None])
        if len(self._rows) == 0:
            raise InputError("The pool has no rows.")
        self.as_given = self._rows.matrix if items is None else items
        if for_network or isinstance(x, Tensor | pd.DataFrame | Views):
            self.as_given = x
        self.keys, self.order = self._rows.keys, self._rows.shuffled(seed)
        # Copies share a group, and lie side by side in that order.
        keys = self.keys[self.order]
        is_first = np.concatenate([[True], keys[1:] != keys[:-1]])
        self.groups = np.empty(len(keys), np.int64)
        self.groups[self.order] = is_first.cumsum() - 1
        self._first_of_group = self.order[is_first]

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def rows(self) -> Rows:
        if not self.has_features:
            raise InputError(
                "This needs a pool of feature rows. For other items, use a NetworkModel, "
                "or a strategy such as 'entropy'."
            )
        return self._rows

    def take(self, positions: np.ndarray | None, model: object) -> Any:
        """Rows (all, for None) for a model: checked ones for a built-in model, and the user's type for their own."""
        source = self.as_given
        if getattr(model, "takes_checked_rows", False):
            source = self.examples if self._is_for_network else self.rows
        if positions is None:
            return source
        if isinstance(source, Dataset):
            return Subset(source, positions.tolist())
        return source.iloc[positions] if isinstance(source, pd.DataFrame) else source[positions]

    def keys_of(self, positions: np.ndarray) -> np.ndarray:
        """(n,) hashes by which a saved learner knows these rows again."""
        if self.has_features:
            return self.keys[positions]
        keys = self._item_keys(positions)
        if np.array_equal(keys, self._item_keys(positions)):
            return keys
        note(
            "These items change from one reading to the next, whatever the seed, so they are known by their positions "
            "alone. Keep the pool's order, or let the transform draw from a global generator."
        )
        return self.keys[positions]

    def has(self, positions: np.ndarray, keys: np.ndarray) -> bool:
        """Whether the rows at these positions are those that `keys_of` gave these keys for."""
        if (positions >= len(self)).any():
            return False
        if np.array_equal(keys, self.keys[positions]):  # of the features, or of items that are known by position
            return True
        return not self.has_features and np.array_equal(keys, self._item_keys(positions))

    def _item_keys(self, positions: np.ndarray) -> np.ndarray:
        examples = self.examples if self._is_for_network else Examples(self._items, np.arange(len(self)))
        return examples[positions].keys()

    def free(self, taken: np.ndarray) -> np.ndarray:
        """The positions that are not taken, in the pool's seeded order."""
        return self.order[~np.isin(self.order, taken, kind="table")]

    def distinct(self, taken: np.ndarray, prefer: np.ndarray) -> np.ndarray:
        """One position for each set of copies that has none taken, in the pool's seeded order."""
        chosen = self._first_of_group.copy()
        chosen[self.groups[prefer]] = prefer
        return np.delete(chosen, self.groups[taken])

    def positions(self, values: Any, what: str = "Rows") -> np.ndarray:
        """Checked positions, (n,)."""
        return checked_positions(values, len(self), what, "the pool's last row")


def checked_positions(values: Any, size: int, what: str, last: str) -> np.ndarray:
    if isinstance(values, Tensor):
        values = values.cpu().numpy()
    elif isinstance(values, Iterable) and not isinstance(values, np.ndarray):
        values = list(values)
    positions = np.atleast_1d(values)
    if positions.ndim != 1 or (positions.size and positions.dtype.kind not in "iu"):
        raise InputError(f"{what} must be a list of whole numbers: positions from 0.")
    if (outside := positions[(positions < 0) | (positions >= size)]).size:
        raise InputError(f"{what} must lie from 0 to {size - 1}, {last}, not {outside[0]}.")
    return positions.astype(np.int64)


def _as_items(x: Any) -> Any:
    """x as something to index, if its items are not vectors of numbers; else None."""
    if isinstance(x, Tensor | np.ndarray):
        return x if x.ndim > 2 else None
    is_loader = isinstance(x, DataLoader) and isinstance(getattr(x.batch_sampler, "sampler", None), SequentialSampler)
    dataset = x.dataset if is_loader else x
    if not isinstance(dataset, Dataset) or isinstance(dataset, IterableDataset) or not len(dataset):  # type: ignore[arg-type]
        return None
    with suppress(InputError, TypeError):  # TypeError: an item that cannot be batched, such as a PIL image
        batch = next(iter(x if is_loader else DataLoader(dataset)))
        if as_matrix(features_and_labels(batch)[0], "Features").ndim == 2:
            return None
    return dataset
