"""Features and labels from whatever a user passes: arrays, a data set or a DataLoader."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from torch import Generator, Tensor, randperm
from torch.utils.data import (
    DataLoader,
    Dataset,
    RandomSampler,
    SequentialSampler,
    SubsetRandomSampler,
    WeightedRandomSampler,
)

from b2m_torch._utils.limits import check_size
from b2m_torch.data.dataset import MultiLabelDataset
from b2m_torch.data.labels import as_labels
from b2m_torch.data.rows import Matrix, Rows, as_matrix, gather, stack
from b2m_torch.errors import InputError

FEATURE_KEYS = ("x", "features", "feature", "inputs", "input", "embeddings", "embedding", "data")
LABEL_KEYS = ("y", "labels", "label", "targets", "target", "tags")
INDEX_KEYS = ("index", "indices", "idx", "id", "ids")
MOST_HELD_ROWS, MOST_HELD_BYTES, PART_ROWS = 50_000, 2**28, 500


def as_rows(x: Any, *, keep_order: bool = True) -> Rows:
    """Checked features. With `keep_order`, a loader that shuffles is refused: results are matched by position."""
    if keep_order:
        refuse_shuffling(x)
    return _split(x, with_labels=False)[0]


def refuse_shuffling(x: Any) -> None:
    if shuffles(x):
        raise InputError("This DataLoader shuffles, so its rows could not be matched to results. Use shuffle=False.")


def as_training_data(x: Any, y: Any) -> tuple[Rows, Tensor]:
    """Checked features and labels (N, L). Without `y`, the labels come from `x`, a data set or a loader."""
    rows, y = _split(x, with_labels=True) if y is None else (as_rows(x), y)
    if y is None:
        raise InputError("Fitting needs labels: pass y, or a DataLoader whose batches are (x, y).")
    if len(rows) == 0:
        raise InputError("Fitting needs at least one row.")
    return rows, as_labels(y, len(rows))


def is_loader(x: Any) -> bool:
    return isinstance(x, DataLoader | Dataset) and not isinstance(x, MultiLabelDataset)


def labelled_parts(x: Any) -> Iterator[tuple[Rows, Tensor, bool]]:
    """A loader's rows and labels, and whether they are all of them: as many as can be held, and then small parts."""
    held, n_rows, n_bytes, most = list[list[Matrix]](), 0, 0, MOST_HELD_ROWS

    def joined() -> tuple[Rows, Tensor]:
        features, *labels = (stack(list(parts)) for parts in zip(*held, strict=True))
        held.clear()
        return as_training_data(Rows.checked(features), *labels or [None])

    loader = x if isinstance(x, DataLoader) else DataLoader(x, batch_size=256)
    for batch in _batches(loader, 2):
        if n_rows >= most or n_bytes >= MOST_HELD_BYTES:
            if type(loader.sampler) is SequentialSampler and (loader.batch_size or loader.batch_sampler is None):
                held.clear()
                yield from labelled_parts(_shuffled(loader))
                return
            yield *joined(), False
            n_rows, n_bytes, most = 0, 0, PART_ROWS
        held.append(batch)
        n_rows += max(batch[0].shape[:1], default=1)
        n_bytes += sum(part.nbytes if isinstance(part, np.ndarray) else 12 * part.nnz for part in batch)
    yield *joined(), most == MOST_HELD_ROWS


def features_and_labels(batch: Any) -> list[Any]:
    """[x] or [x, y], of a batch or of a data set's item."""
    if isinstance(batch, Mapping):
        by_key = {str(key).lower(): value for key, value in batch.items()}
        others = [key for key in by_key if key not in LABEL_KEYS + INDEX_KEYS]
        x, y = [key for key in others if key in FEATURE_KEYS] or others, [key for key in by_key if key in LABEL_KEYS]
        if len(x) != 1 or len(y) > 1:
            raise InputError(f"It is not clear which of {list(batch)} are features and labels. Call them 'x' and 'y'.")
        return [by_key[key] for key in x + y]
    parts = batch if isinstance(batch, tuple | list) else [batch]
    is_indexed = len(parts) == 3 and len(getattr(parts[2], "shape", ())) < 2
    if len(parts) not in (1, 2) and not is_indexed:
        raise InputError("A DataLoader's batch must be x, (x,), (x, y), (x, y, index) or a dictionary.")
    return list(parts[:2])


def _shuffled(loader: DataLoader) -> DataLoader:
    """One pass needs a random order, and files are often sorted."""
    names = ("batch_size", "collate_fn", "drop_last", "num_workers", "worker_init_fn", "multiprocessing_context")
    kept = {name: getattr(loader, name) for name in names}
    order = randperm(len(loader.dataset), generator=Generator().manual_seed(0), device="cpu")  # type: ignore[arg-type]
    return DataLoader(loader.dataset, sampler=order.tolist(), **kept)


def shuffles(x: Any) -> bool:
    if not isinstance(x, DataLoader):
        return False
    sampler = getattr(x.batch_sampler, "sampler", x.sampler)
    random_samplers = RandomSampler | SubsetRandomSampler | WeightedRandomSampler
    return isinstance(sampler, random_samplers) or getattr(sampler, "shuffle", False)


def _split(x: Any, *, with_labels: bool) -> tuple[Rows, Matrix | None]:
    if isinstance(x, Rows):
        return x, None
    if isinstance(x, MultiLabelDataset):
        return Rows.checked(x.x), x.y
    if isinstance(x, Dataset):
        x = DataLoader(x, batch_size=256)
    return _read_loader(x, with_labels) if isinstance(x, DataLoader) else (Rows.checked(x), None)


def _read_loader(loader: DataLoader, with_labels: bool) -> tuple[Rows, Matrix | None]:
    """Read features and labels in one pass, so that a shuffling loader keeps them paired."""
    labels: list[Matrix] = []

    def features() -> Iterator[Matrix]:
        for x, *y in _batches(loader, n_parts=1 + with_labels):
            labels.extend(y)
            yield x

    return Rows.checked(gather(features())), stack(labels) if labels else None


def _batches(loader: DataLoader, n_parts: int) -> Iterator[list[Matrix]]:
    first, n_rows = None, 0
    for batch in loader:
        parts = features_and_labels(batch)
        # Copies, since a loader may reuse its buffer.
        matrices = [
            as_matrix(part, what).copy() for part, what in zip(parts[:n_parts], ("Features", "Labels"), strict=False)
        ]
        shapes = [matrix.shape[1:] for matrix in matrices]
        if shapes != (first := first or shapes):
            raise InputError(f"The DataLoader's rows differ in shape: {first} and {shapes}.")
        check_size(rows=(n_rows := n_rows + max(matrices[0].shape[:1], default=1)))  # a loader may have no end
        yield matrices
    if first is None:
        raise InputError("The DataLoader gave no batches.")
