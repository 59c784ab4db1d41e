"""What a network reads: items of any shape, fetched by position a batch at a time, and never held whole."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor
from torch.utils._pytree import tree_leaves
from torch.utils.data import (
    DataLoader,
    Dataset,
    IterableDataset,
    RandomSampler,
    StackDataset,
    WeightedRandomSampler,
    default_collate,
)

from b2m_torch._utils.limits import check_size
from b2m_torch._utils.seeding import seeded
from b2m_torch.data.item_keys import item_key
from b2m_torch.data.loaders import LABEL_KEYS, features_and_labels, refuse_shuffling, shuffles
from b2m_torch.data.rows import Rows, as_matrix, stack
from b2m_torch.errors import InputError

VALUES_AT_ONCE = 2**20  # of the inputs in a batch that is only read; a network's layers hold many times more
MOST_AT_ONCE = 256
MASKS_TRIED = 64


class Batch(NamedTuple):
    inputs: Any  # a tensor, a dictionary of tensors, or whatever a loader's collate_fn makes
    labels: Any  # (B, L), or None


@dataclass(frozen=True, eq=False)
class Examples:
    """Some items of an array or a data set, with the way in which their loader would read them."""

    source: Any
    positions: np.ndarray
    collate: Callable[[list[Any]], Any] | None = None
    batch_size: int | None = None  # that the user's loader has, and so is known to fit in memory
    n_workers: int = 0
    worker_init: Callable[[int], None] | None = None

    @classmethod
    def of(cls, x: Any, *, keep_order: bool = True) -> "Examples":
        """From an array of any shape, a data set or a loader. With `keep_order`, a loader that shuffles is refused."""
        if isinstance(x, Examples):
            return x
        if not isinstance(x, DataLoader):
            source = _indexable(x)
            n_items = source.shape[0] if _is_array(source) else len(source)
            check_size(rows=n_items)
            return cls(source, np.arange(n_items))
        if keep_order:
            refuse_shuffling(x)
        if x.batch_sampler is None:
            raise InputError("This DataLoader has batch_size=None. Give one whose data set has single items.")
        collate = None if x.collate_fn is default_collate else x.collate_fn
        return cls(_indexable(x.dataset), _positions_of(x), collate, x.batch_size, x.num_workers, x.worker_init_fn)

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, positions: np.ndarray | slice) -> "Examples":
        return replace(self, positions=self.positions[positions])

    def read(self, positions: np.ndarray) -> Batch:
        """These items as one batch. Any labels are taken out of the inputs, so that a network never sees them."""
        positions = self.positions[positions]
        if _is_array(self.source):
            part = self.source[positions]
            return Batch(torch.as_tensor(part.toarray() if sparse.issparse(part) else part), None)
        items = [self.source[position] for position in positions.tolist()]
        if self.collate is not None:
            return _split(self.collate(items), is_batch=True)
        inputs, labels = zip(*map(_split, items), strict=True)
        return Batch(_collated(inputs), None if any(row is None for row in labels) else labels)

    def loader(self, batches: Iterable[np.ndarray], labels: Tensor | None = None) -> DataLoader:
        """Gives a `Batch` for each array of positions, with these labels (N, L) in place of the items' own."""
        return DataLoader(
            _Reader(self, labels),
            batch_size=None,
            sampler=batches,
            collate_fn=_unchanged,
            num_workers=self.n_workers,
            worker_init_fn=self.worker_init,
            persistent_workers=self.n_workers > 0,
        )

    def batches(self) -> Iterator[Batch]:
        """All items, in order."""
        if not len(self):
            return iter(())
        size = self.batch_size or self._suitable_batch_size()
        return iter(self.loader(np.split(np.arange(len(self)), range(size, len(self), size))))

    def labels(self) -> Any:
        """The labels that the items came with, (N, L), or None."""
        parts = []
        for _, labels in self.batches():
            if labels is None:
                return None
            parts.append(as_matrix(labels, "Labels"))
        return stack(parts)

    def refuse_masks(self) -> None:
        """An item that is a pair of tokens and their attention mask would have its mask taken for labels."""
        if _is_array(self.source):
            return
        spread = np.unique(np.linspace(0, len(self) - 1, MASKS_TRIED).astype(int))
        with seeded(0):
            are_masked = all(self._is_masked_at(position) for position in spread)
        if are_masked:
            raise InputError(
                "The second part of each item would be taken for its labels, but it looks like an attention mask. "
                "Make the items dictionaries, as with StackDataset(input_ids=ids, attention_mask=mask, labels=y)."
            )

    def keys(self) -> np.ndarray:
        """(N,) 64-bit hashes of the items' inputs. Each is read alone and seeded, so a random transform repeats."""
        keys = []
        for position in range(len(self)):
            with seeded(0):
                keys.append(item_key(self._inputs_at(position)))
        return np.array(keys, np.uint64)

    def _inputs_at(self, position: int) -> Any:
        """One item without its labels. It need not fit into a batch, as a user's own model reads it itself."""
        if _is_array(self.source) or self.collate is not None:
            return self.read(np.array([position])).inputs
        item = self.source[int(self.positions[position])]
        try:
            return _split(item).inputs
        except InputError:  # its labels cannot be told from the rest
            return item

    def _is_masked_at(self, position: int) -> bool:
        item = self.source[int(self.positions[position])]
        item = item if self.collate is None else self.collate([item])
        return isinstance(item, tuple | list) and len(item) in (2, 3) and _is_mask_of(*item[:2])

    def _suitable_batch_size(self) -> int:
        leaves = tree_leaves(self.read(np.arange(1)).inputs)
        n_values = sum(leaf.numel() for leaf in leaves if isinstance(leaf, Tensor))
        return int(np.clip(VALUES_AT_ONCE // max(n_values, 1), 8, MOST_AT_ONCE))


@dataclass(eq=False)
class _Reader(Dataset):
    examples: Examples
    labels: Tensor | None

    def __getitem__(self, positions: np.ndarray) -> Batch:
        batch = self.examples.read(positions)
        return batch if self.labels is None else Batch(batch.inputs, self.labels[positions])


def _unchanged(batch: Any) -> Any:
    return batch


def _is_array(source: Any) -> bool:
    return isinstance(source, Tensor | np.ndarray | sparse.csr_matrix)


def _indexable(x: Any) -> Any:
    if isinstance(x, Rows) and list(x.blocks) == [""]:
        return x.matrix
    if isinstance(x, Tensor) and x.layout == torch.strided and x.ndim > 0:
        return x.detach()
    if isinstance(x, Mapping) and len({len(part) for part in x.values() if _is_array(part)}) == 1:
        return StackDataset(**{key: part for key, part in x.items() if _is_array(part)})  # such as a tokenizer gives
    if isinstance(x, np.ndarray) and x.dtype.kind in "OU":
        return x.tolist()
    if isinstance(x, Tensor | np.ndarray | pd.DataFrame) or sparse.issparse(x):
        x = as_matrix(x, "Features")
        if x.ndim > 0:
            return x
    is_positional = hasattr(x, "__len__") and hasattr(x, "__getitem__")
    if not is_positional or isinstance(x, IterableDataset | Mapping | Rows | pd.Series | np.ndarray | str):
        raise InputError(
            f"A network reads items by their position, which this {type(x).__name__} does not allow. "
            "Give a tensor, an array, a list, a Dataset with __len__ and __getitem__, or a DataLoader of one."
        )
    return x


def _positions_of(loader: DataLoader) -> np.ndarray:
    """The items that a loader draws from. A sampler that keeps some back, such as the test rows, is obeyed."""
    sampler = getattr(loader.batch_sampler, "sampler", None)
    if isinstance(sampler, WeightedRandomSampler):
        return np.flatnonzero(sampler.weights.cpu().numpy())
    if isinstance(sampler, RandomSampler):
        return np.arange(len(sampler.data_source))
    positions = np.concatenate(list(loader.batch_sampler or ())) if sampler is None else np.fromiter(sampler, np.int64)
    return np.unique(positions) if shuffles(loader) else positions


def _split(item: Any, *, is_batch: bool = False) -> Batch:
    """An item or a batch as its inputs and its labels."""
    if isinstance(item, Mapping):
        label_keys = [key for key in item if str(key).lower() in LABEL_KEYS]
        if len(label_keys) > 1:
            raise InputError(f"It is not clear which of {label_keys} are the labels. Keep one of them.")
        inputs = {key: value for key, value in item.items() if key not in label_keys}
        return Batch(inputs, item[label_keys[0]] if label_keys else None)
    if not isinstance(item, tuple | list) or all(isinstance(part, str) for part in item) or _is_numbers(item):
        return Batch(item, None)
    if len(item) > 3 or (len(item) == 3 and np.ndim(item[2]) > is_batch):  # a third part may only be an index
        raise InputError(
            f"An item has {len(item)} parts. For a network of several inputs, make it a dictionary with the names of "
            "forward's arguments and 'labels', as torch.utils.data.StackDataset does."
        )
    inputs, *labels = features_and_labels(item)
    return Batch(inputs, labels[0] if labels else None)


def _is_mask_of(tokens: Any, mask: Any) -> bool:
    """Whether it has the tokens' shape, and is 1 but for one end, where the tokens are all the same padding."""
    if not all(isinstance(part, Tensor | np.ndarray) or _is_numbers(part) for part in (tokens, mask)):
        return False
    if np.shape(tokens) != np.shape(mask):
        return False
    tokens, mask = (torch.as_tensor(part).flatten().double() for part in (tokens, mask))
    is_token, is_padding = mask == 1, mask == 0
    is_one_run = is_token.any() and (is_token | is_padding).all() and mask.diff().count_nonzero() <= 1
    return bool(len(mask) > 1 and is_one_run and len(tokens[is_padding].unique()) <= 1)


def _is_numbers(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(leaf, Number) for leaf in tree_leaves(value))


def _collated(inputs: tuple[Any, ...]) -> Any:
    if isinstance(inputs[0], Mapping):
        return {key: _collated(tuple(item[key] for item in inputs)) for key in inputs[0]}
    try:
        # PyTorch would take a list of numbers for many fields of one number each.
        return default_collate([torch.tensor(item) if _is_numbers(item) else item for item in inputs])
    except (TypeError, RuntimeError) as error:
        raise InputError(
            f"The items cannot be put into a batch: {str(error).rstrip('.')}. "
            "Make them tensors of one shape, or give a DataLoader with a collate_fn."
        ) from error
