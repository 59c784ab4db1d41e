"""Raw items, before they have features."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

GUESS_COLUMN = "the guess column"  # as the name of a teacher


@dataclass(frozen=True)
class Items:
    """M items. What they do not have is None."""

    texts: list[str] | None = None
    images: list[Any] | None = None  # paths or files' bytes, until they are among the vectors
    vectors: dict[str, np.ndarray] = field(default_factory=dict)  # blocks of numbers by name, each (M, width)
    guesses: np.ndarray | None = None  # from 0 to 1, and NaN where there is none, (M, L)
    outgoing: list[str] | None = None  # the part of each text that may be sent or quoted

    def __len__(self) -> int:
        return len(next(part for part in (self.texts, self.images, *self.vectors.values()) if part is not None))

    def __getitem__(self, positions: np.ndarray) -> "Items":
        lists = self.texts, self.images, self.outgoing
        texts, images, outgoing = (part and [part[position] for position in positions] for part in lists)
        vectors = {name: block[positions] for name, block in self.vectors.items()}
        return Items(texts, images, vectors, None if self.guesses is None else self.guesses[positions], outgoing)

    def __add__(self, other: "Items") -> "Items":
        texts = None if self.texts is None else self.texts + (other.texts or [])
        images = None if self.images is None else self.images + (other.images or [])
        vectors = {name: np.concatenate([block, other.vectors[name]]) for name, block in self.vectors.items()}
        guesses = (
            None if self.guesses is None or other.guesses is None else np.concatenate([self.guesses, other.guesses])
        )
        outgoing = None if self.outgoing is None else self.outgoing + (other.outgoing or [])
        return Items(texts, images, vectors, guesses, outgoing)

    def keys(self) -> list[tuple[Any, ...]]:
        """Equal for copies of an item."""
        numbers = (
            [row.tobytes() for row in block] for block in (*self.vectors.values(), self.guesses) if block is not None
        )
        return list(zip(*filter(None, (self.texts, self.images, *numbers)), strict=True))

    def keys_with(self, ids: Sequence[str]) -> np.ndarray:
        """(M,) their digests. An item that has none goes by its id and its numbers."""
        keys = self.digests()
        for row in np.flatnonzero(keys == 0).tolist():
            numbers = [self.vectors[name][row].astype("<f4").tobytes() for name in sorted(self.vectors)]
            content = b"".join([ids[row].encode(errors="replace"), *numbers])
            keys[row] = np.frombuffer(hashlib.blake2s(content, digest_size=8).digest(), "<i8")[0]
        return keys

    def digests(self) -> np.ndarray:
        """(M,) of all that is learned from but for guesses, once images are among the vectors.

        It is 0 with no text, image or embedding: rows can share all their categories and be no copies.
        """
        texts = self.texts or [""] * len(self)
        blocks = [self.vectors[name].astype("<f4") + 0 for name in sorted(self.vectors)]
        contents = (
            b"".join([text.encode(errors="replace"), *(block[row].tobytes() for block in blocks)])
            for row, text in enumerate(texts)
        )
        digests = np.frombuffer(b"".join(hashlib.blake2s(own, digest_size=8).digest() for own in contents), "<i8")
        return digests * np.array([bool(text.strip() or self.vectors.keys() - {"metadata"}) for text in texts], bool)
