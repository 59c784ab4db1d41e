"""A study's data for networks: arrays of any shape, `Dataset`s and loaders, read a batch at a time."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, Subset

from b2m_torch._utils.seeding import seeded
from b2m_torch.data.dataset import MultiLabelDataset
from b2m_torch.data.examples import Examples
from b2m_torch.data.labels import as_labels
from b2m_torch.data.loaders import INDEX_KEYS
from b2m_torch.data.rows import as_matrix, gather, stack
from b2m_torch.errors import InputError, note
from b2m_torch.studies.hashers import StateHasher

ITEMS_AT_ONCE = 16  # checksums depend on it


def holds_examples(source: Any) -> bool:
    """Whether it is a `Dataset`, a loader, or a pair of inputs and labels."""
    if isinstance(source, tuple) and len(source) == 2:
        return np.ndim(source[1]) == 2 or isinstance(source[0], Dataset | DataLoader) or np.ndim(source[0]) > 0
    return isinstance(source, Dataset | DataLoader) and not isinstance(source, MultiLabelDataset)


@dataclass(frozen=True)
class ExampleSet:
    """The examples of one source, or those of a pool followed by those of a test set."""

    parts: tuple[Examples, ...]
    digest: bytes  # of all inputs
    item_shape: tuple[int, ...] | None  # if each item is one tensor of that shape

    @property
    def n_values(self) -> int | None:
        return None if self.item_shape is None else math.prod(self.item_shape)

    @property
    def has_vectors(self) -> bool:
        return self.item_shape is not None and len(self.item_shape) == 1

    def take(self, positions: np.ndarray, form: str) -> Any:
        """Rows of one part, as "examples", as "flat" rows of features, as their "places" alone, or as "given"."""
        n_first = len(self.parts[0])
        examples = self.parts[0][positions] if positions[0] < n_first else self.parts[1][positions - n_first]
        if form == "examples":
            return examples
        if form == "places":
            return np.arange(1.0, len(examples) + 1)[:, None]
        if form == "flat":
            arrays = (as_matrix(_only_tensor(inputs), "Features") for inputs, _ in examples.batches())
            return gather(array.reshape(len(array), -1) for array in arrays)
        if isinstance(examples.source, Tensor | np.ndarray):
            return examples.source[examples.positions]
        return Subset(examples.source, examples.positions.tolist())

    def __str__(self) -> str:
        return "items" if self.item_shape is None else f"items of {' × '.join(map(str, self.item_shape))} values"


def read_examples(sources: list[Any]) -> tuple[ExampleSet, np.ndarray]:
    """One or two sources and their labels (N, L), in one pass. The last source has the test rows."""
    digest = hashlib.sha256()
    parts: list[Examples] = []
    labels = []
    shapes = set[tuple[int, ...] | None]()
    for source in sources:
        x, given_labels = source if isinstance(source, tuple) else (source, None)
        examples = Examples.of(x, keep_order=given_labels is not None)
        if not len(examples):
            raise InputError("There are no items.")
        examples.refuse_masks()
        _note_randomness(examples, has_test_rows=len(parts) == len(sources) - 1)
        own_labels = []
        batches = np.split(np.arange(len(examples)), range(ITEMS_AT_ONCE, len(examples), ITEMS_AT_ONCE))
        with seeded(0):  # so that a random transform gives the same checksum each time, and another one does not
            for inputs, batch_labels in examples.loader(batches):
                digest.update(StateHasher().hash(inputs).encode())
                tensor = _only_tensor(inputs)
                shapes.add(None if tensor is None else tuple(tensor.shape[1:]))
                if given_labels is None:
                    own_labels.append(_checked_batch(batch_labels))
        parts.append(examples)
        labels.append(as_labels(stack(own_labels) if given_labels is None else given_labels, len(examples)).numpy())
    if labels[0].shape[1] != labels[-1].shape[1]:
        raise InputError("The test set has another number of labels.")
    return ExampleSet(tuple(parts), digest.digest(), shapes.pop() if len(shapes) == 1 else None), np.vstack(labels)


def _checked_batch(labels: Any) -> np.ndarray | sparse.csr_matrix:
    if labels is None:
        raise InputError("The items have no labels. Make each (x, y), or a dictionary with the key 'labels'.")
    return as_matrix(labels, "Labels").copy()  # a loader may reuse its buffer


def _only_tensor(inputs: Any) -> Tensor | None:
    if isinstance(inputs, Mapping):
        values = [value for key, value in inputs.items() if str(key).lower() not in INDEX_KEYS]
        inputs = values[0] if len(values) == 1 else None
    return inputs if isinstance(inputs, Tensor) else None


def _note_randomness(examples: Examples, *, has_test_rows: bool) -> None:
    def first_items(seed: int) -> str:
        with seeded(seed):
            return StateHasher().hash(examples.read(np.arange(min(ITEMS_AT_ONCE, len(examples)))).inputs)

    first = first_items(0)
    if first != first_items(0):
        note(
            "These items change from one reading to the next, whatever the seed, so runs on them cannot be repeated. "
            "Let the transform draw from PyTorch's, NumPy's or Python's global generator."
        )
    elif has_test_rows and first != first_items(1):
        note(
            "The test rows have a random transform. To score on plain items, give a test set without it, or move it "
            "to the method's option augment."
        )
