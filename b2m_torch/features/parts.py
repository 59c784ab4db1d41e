"""Slow features are worked out in parts, and a part that is on disk is not worked out again."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from rich.console import Console
from rich.progress import track

from b2m_torch._utils.progress import report
from b2m_torch.features.encoders import Encoder
from b2m_torch.io.storage import replacing

FEW_ITEMS = 16


def encoded_groups(encoder: Encoder, groups: dict[str, list[str]], folder: Path | None) -> list[Iterable[np.ndarray]]:
    """The parts of each group. A few items share one call, which costs little more than one of them would."""
    sizes = [len(items) for items in groups.values()]
    if folder or not 0 < sum(sizes) <= FEW_ITEMS:
        return [encoded_parts(encoder, items, folder, what) for what, items in groups.items()]
    vectors = encoder.items([item for items in groups.values() for item in items])
    return [[part] if len(part) else [] for part in np.split(vectors, np.cumsum(sizes[:-1]))]


def encoded_parts(
    encoder: Encoder, items: Sequence[Any], folder: Path | None, what: str, identify: Callable[[Any], Any] = str
) -> Iterator[np.ndarray]:
    """The items' vectors, in consecutive parts. A part's file is named by its items and the encoder's weights."""
    parts = [items[start : start + encoder.part_size] for start in range(0, len(items), encoder.part_size)]
    step, used, shown = f"Encoding the {what}", set(), iter(parts)
    if len(parts) > 1 and (console := Console(stderr=True)).is_terminal:
        shown = iter(track(parts, step, console=console, transient=True))
    for n_done, part in enumerate(shown):
        report(step, n_done / len(parts))
        if folder is None:
            yield encoder.items(part)
            continue
        key = json.dumps([encoder.record()["weights"], list(map(identify, part))])
        used.add(path := folder / what / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npz")
        if (vectors := _read(path)) is None:
            vectors = encoder.items(part)
            with suppress(OSError), replacing(path) as draft:  # a full disk costs only time
                np.savez(draft, vectors=vectors)
        yield vectors
    for outdated in set((folder / what).glob("[!.]*.npz")) - used if folder else ():
        outdated.unlink(missing_ok=True)


def _read(path: Path) -> np.ndarray | None:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            return arrays["vectors"]
    except (OSError, ValueError, KeyError, EOFError, BadZipFile, NotImplementedError, RuntimeError):
        return None
