"""An encoder's work is done in parts, once for each distinct item, and what is on disk is not done again."""

import hashlib
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from itertools import chain
from pathlib import Path
from typing import Any, Protocol
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from b2m_torch._utils.progress import carry_on, report, showing
from b2m_torch.storage.atomic import replacing

Part = tuple[np.ndarray, np.ndarray]  # the digests of some items, and their vectors


class Encodes(Protocol):
    part_size: int

    @property
    def key(self) -> str: ...
    def items(self, items: Sequence[Any]) -> np.ndarray: ...


def encoded(
    encoder: Encodes, items: Sequence[Any], cache: Path | None, what: str, identify: Callable[[Any], str] = str
) -> np.ndarray:
    """(M, E), for one item or more. They go by length, so a batch has little padding, whatever their order."""
    names = list(map(identify, items))
    by_name = dict(zip(names, items, strict=True))
    distinct = sorted(by_name, key=lambda name: (-len(name), name))
    carry_on()
    keys, is_done, vectors = pd.Index(digests(distinct)), np.zeros(len(distinct), bool), np.empty(0)
    folder = cache and cache / what / encoder.key

    def fresh() -> Iterator[Part]:
        missing = np.flatnonzero(~is_done)
        parts = [missing[start : start + encoder.part_size] for start in range(0, len(missing), encoder.part_size)]
        work, step = np.cumsum([0, *(len(name) + 1 for name in distinct)]), f"Encoding the {what}"
        for rows in parts:
            carry_on()
            report(step, float(work[rows[0]] / work[-1]))
            part = keys.to_numpy()[rows], encoder.items([by_name[distinct[row]] for row in rows])
            if folder:
                with (
                    suppress(OSError),
                    replacing(folder / f"{uuid.uuid4().hex}.npz") as draft,
                ):  # a full disk costs only time
                    np.savez(draft, keys=part[0], vectors=part[1])
            yield part

    with showing() if len(distinct) > encoder.part_size else nullcontext():
        for own_keys, own_vectors in chain(_stored(folder), fresh()):
            vectors = vectors if vectors.size else np.empty((len(distinct), own_vectors.shape[1]), np.float32)
            rows = keys.get_indexer(own_keys)
            vectors[rows[rows >= 0]], is_done[rows[rows >= 0]] = own_vectors[rows >= 0], True
    return vectors[pd.Index(distinct, dtype=object).get_indexer(names)]


def digests(texts: list[str]) -> np.ndarray:
    """What is stored holds no word."""
    hashes = (hashlib.blake2s(text.encode(errors="replace"), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(hashes), "<i8")


def _stored(folder: Path | None) -> Iterator[Part]:
    for path in sorted(folder.glob("[!.]*.npz")) if folder else ():
        damage = suppress(OSError, ValueError, KeyError, EOFError, BadZipFile, NotImplementedError, RuntimeError)
        with damage, path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            yield arrays["keys"], arrays["vectors"]
