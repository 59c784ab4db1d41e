"""A hash of an item of any kind, by which a saved learner knows it again. Files hold them, so they must stay."""

import hashlib
from collections.abc import Iterator, Mapping
from numbers import Number
from os import PathLike
from typing import Any

import numpy as np
from scipy import sparse
from torch import Tensor

DEEPEST = 8  # objects may refer to each other in a circle


def item_key(item: Any) -> int:
    """64 bits, of the numbers and texts in it."""
    digest = hashlib.blake2b(digest_size=8)
    for part in _contents(item, DEEPEST):
        digest.update(part)
    return int.from_bytes(digest.digest())


def _contents(value: Any, depth: int) -> Iterator[bytes]:
    if isinstance(value, Tensor):
        yield value.detach().cpu().to_dense().float().numpy().tobytes()
    elif isinstance(value, str | bytes | Number | PathLike):
        yield str(value).encode(errors="backslashreplace")
    elif sparse.issparse(value):
        yield from _contents(value.toarray(), depth)
    elif hasattr(value, "__array__") or hasattr(value, "__array_interface__"):  # such as a PIL image
        array = np.asarray(value)
        if array.dtype.kind in "biuf":
            yield array.astype(np.float32).tobytes()
        else:
            yield from _contents(array.tolist(), depth - 1)
    elif depth > 0:
        for member in _members(value):
            yield from _contents(member, depth - 1)


def _members(value: Any) -> list[Any]:
    if isinstance(value, tuple | list):
        return list(value)
    return list((value if isinstance(value, Mapping) else getattr(value, "__dict__", {})).values())
