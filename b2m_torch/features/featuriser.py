"""From raw items and named tags to views and hints."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from b2m_torch._utils.limits import check_memory
from b2m_torch._utils.progress import carry_on
from b2m_torch.data.items import Items
from b2m_torch.data.rows import Rows
from b2m_torch.data.views import Views
from b2m_torch.features.encoders import Encoder, ImageEncoder, TextEncoder
from b2m_torch.features.meanings import meanings
from b2m_torch.features.name_hints import Described, NameHints
from b2m_torch.features.passages import Cut, Passages
from b2m_torch.features.vector_cache import encoded
from b2m_torch.features.words import Bag, hashed_counts
from b2m_torch.storage.tensor_files import packed, unpacked

# A statistic that a comparison of bare models sets, as those have no trust to weigh a guess by. So does the migration
# of a tagger that was fitted that way.
GUESSES_ARE_A_FEATURE = "guesses are a feature"


class Featuriser:
    """The first call sees the pool. `statistics` then holds all that later calls need, and no text."""

    def __init__(self, tags: dict[str, str], encoder: Encoder | None, statistics: dict[str, Any] | None = None) -> None:
        self.tags, self.encoder, self.statistics = tags, encoder, statistics or {}

    def __call__(self, items: Items, cache: Path | None = None, members: np.ndarray | None = None) -> Rows:
        """The features of whole items. The arguments are as for `with_passages`."""
        return self.with_passages(items, cache, members)[0]

    def with_passages(
        self, items: Items, cache: Path | None = None, members: np.ndarray | None = None, *, may_cut: bool = False
    ) -> tuple[Rows, Passages | None]:
        """The features of the items, and of their passages if the pool's texts were cut into any.

        Args:
            items: any images must be among their vectors already.
            cache: a folder, with which the encoder does nothing twice.
            members: a pool's items of the themes that tags were made of, (M, L).
            may_cut: for a pool, whether its texts are cut into passages if they are long enough.
        """
        check_memory(100 * len(items) * len(self.tags), "Working out the hints", "Take a sample of the items")
        cut = self._cut(items, may_cut)
        of_passages = None
        blocks: dict[str, Any] = dict(items.vectors)
        guesses = items.guesses if self.statistics.get(GUESSES_ARE_A_FEATURE) else None
        described = Described(vectors=blocks.get("image"), guesses=guesses, blocks=items.vectors, members=members)
        if self.encoder is not None:
            if "tag vectors" not in self.statistics:
                self.statistics["tag vectors"] = self.encoder.tags(self.tags)
            self.encoder.check_tag_vectors(self.tags, self.statistics["tag vectors"])
            described = described._replace(tag_vectors=self.statistics["tag vectors"])
        if items.texts is not None:
            bag = Bag.of(items.texts)
            blocks["words"] = hashed_counts(items.texts, bag)
            described = described._replace(bag=bag, counts=blocks["words"])
            if isinstance(self.encoder, TextEncoder):
                of_passages = cut.encoded(self.encoder, cache) if cut else None
                known = cut.vectors_of_long_texts(items.texts, of_passages) if cut else {}
                found = meanings(self.encoder, items.texts, self.statistics, cache, known)
                blocks |= {"meaning": found.whole, "related words": found.related}
                described = described._replace(vectors=found.whole, closest_words=found.closest)
        carry_on()
        hints, self.statistics["hint names"] = NameHints(self.tags, self.statistics)(described)
        rows = Rows.checked(*blocks.values()) if hints is None and len(blocks) == 1 else Views(hints=hints, **blocks)
        if cut is None:
            return rows, None
        vectors = cut.with_whole_texts(of_passages, blocks.get("meaning", np.empty((len(items), 0))))
        return rows, Passages.of(cut, vectors, self.tags, self.statistics)

    @property
    def has_passages(self) -> bool:
        return "passage words" in self.statistics

    def _cut(self, items: Items, may_cut: bool) -> Cut | None:
        if items.texts is None or not (may_cut or self.has_passages):
            return None
        cut = Cut.of(items.texts)
        return cut if self.has_passages or cut.is_worth_learning_from else None

    def state(self) -> dict[str, Any]:
        """As tensors and plain values."""
        return {name: packed(value) for name, value in self.statistics.items()}

    def load_state(self, state: dict[str, Any]) -> None:
        self.statistics = {name: unpacked(value) for name, value in state.items()}


def with_image_vectors(items: Items, encoder: Encoder | None, cache: Path | None = None) -> tuple[Items, np.ndarray]:
    """The items with their images encoded, and whether each could be read, (M,)."""
    if items.images is None:
        return items, np.ones(len(items), bool)
    assert isinstance(encoder, ImageEncoder)
    vectors = encoded(encoder, items.images, cache, "images", _identity)
    return replace(items, images=None, vectors=items.vectors | {"image": vectors}), ~np.isnan(vectors[:, 0])


def _identity(image: Any) -> str:
    if isinstance(image, bytes):
        return hashlib.sha256(image).hexdigest()
    with suppress(OSError, ValueError):
        return repr((image, Path(image).stat().st_size, Path(image).stat().st_mtime_ns))
    return image
