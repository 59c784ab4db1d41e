"""From raw items and named tags to views and hints."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.functional import embedding_bag

from b2m_torch._utils.limits import check_memory
from b2m_torch.data.items import Items
from b2m_torch.data.rows import Rows
from b2m_torch.data.views import Views
from b2m_torch.features.encoders import Encoder, ImageEncoder, TextEncoder
from b2m_torch.features.name_hints import Described, NameHints, unit_rows
from b2m_torch.features.parts import encoded_parts
from b2m_torch.features.words import PHRASE, Bag, hashed_counts
from b2m_torch.io.tensor_files import packed, unpacked

FEW_WORDS = 200
WORDS_WITHIN = 2000  # characters of a text whose single words are compared with the tags


class ItemViews:
    """The first call sees the pool. `statistics` then holds all that later calls need, and no text."""

    def __init__(self, tags: dict[str, str], encoder: Encoder | None, statistics: dict[str, Any] | None = None) -> None:
        self.tags, self.encoder, self.statistics = tags, encoder, statistics or {}

    def __call__(self, items: Items, cache: Path | None = None) -> Rows:
        """Images must be among the vectors already. With a `cache` folder, the encoder does nothing twice."""
        check_memory(100 * len(items) * len(self.tags), "Working out the hints", "Take a sample of the items")
        blocks: dict[str, Any] = dict(items.vectors)
        described = Described(vectors=blocks.get("image"), guesses=items.guesses)
        if self.encoder is not None:
            if "tag vectors" not in self.statistics:
                self.statistics["tag vectors"] = self.encoder.tags(self.tags)
            described = described._replace(tag_vectors=self.statistics["tag vectors"])
        if items.texts is not None:
            bag = Bag.of(items.texts)
            blocks["words"] = hashed_counts(items.texts, bag)
            described = described._replace(bag=bag, counts=blocks["words"])
            if isinstance(self.encoder, TextEncoder):
                blocks["meaning"] = np.concatenate(list(encoded_parts(self.encoder, items.texts, cache, "texts")))
                closest = self._closest_words(self.encoder, items.texts, cache)
                described = described._replace(vectors=blocks["meaning"], closest_words=closest)
        hints, self.statistics["hint names"] = NameHints(self.tags, self.statistics)(described)
        return Rows.checked(*blocks.values()) if hints is None and len(blocks) == 1 else Views(hints=hints, **blocks)

    def _closest_words(self, encoder: TextEncoder, texts: list[str], cache: Path | None) -> np.ndarray:
        """Each tag's largest cosine with any one word of each text, (M, L). A text's vector blurs a word that tells."""
        bag, tags = single_words(texts), self.statistics["tag vectors"]
        cosines = [np.zeros((0, len(tags)), np.float32)]
        is_few = 0 < len(bag.words) <= FEW_WORDS and cache is None
        for vectors in [encoder.words(bag.words)] if is_few else encoded_parts(encoder, bag.words, cache, "words"):
            centre = self.statistics.setdefault("word centre", vectors.mean(0) if len(vectors) > 20 else 0 * vectors[0])
            cosines.append(unit_rows(vectors - centre) @ tags.T)
        if not bag.words:
            return np.zeros((len(texts), len(tags)), np.float32)
        words, starts = (torch.from_numpy(part).long() for part in (bag.counts.indices, bag.counts.indptr[:-1]))
        return embedding_bag(words, torch.from_numpy(np.concatenate(cosines)), starts, mode="max").numpy()

    def state(self) -> dict[str, Any]:
        """As tensors and plain values."""
        return {name: packed(value) for name, value in self.statistics.items()}

    def load_state(self, state: dict[str, Any]) -> None:
        self.statistics = {name: unpacked(value) for name, value in state.items()}


def single_words(texts: list[str]) -> Bag:
    return Bag.of((text[:WORDS_WITHIN] for text in texts), PHRASE)


def with_image_vectors(items: Items, encoder: Encoder | None, cache: Path | None = None) -> tuple[Items, np.ndarray]:
    """The items with their images encoded, and whether each could be read, (M,)."""
    if items.images is None:
        return items, np.ones(len(items), bool)
    assert isinstance(encoder, ImageEncoder)
    vectors = np.concatenate(list(encoded_parts(encoder, items.images, cache, "images", _file_identity)))
    return replace(items, images=None, vectors=items.vectors | {"image": vectors}), ~np.isnan(vectors[:, 0])


def _file_identity(path: str) -> object:
    with suppress(OSError, ValueError):
        return path, Path(path).stat().st_size, Path(path).stat().st_mtime_ns
    return path
