"""An encoder's work on one collection, done once, so that any part of it gets its views with no model at hand."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from b2m_torch.data.items import Items
from b2m_torch.features.encoders import Encoder, TextEncoder
from b2m_torch.features.item_views import ItemViews
from b2m_torch.features.meanings import single_words
from b2m_torch.features.parts import encoded_groups


class RecordedTexts(TextEncoder):
    """It knows these texts and their words, and no others."""

    def __init__(self, encoder: TextEncoder, texts: list[str], cache: Path | None) -> None:
        super().__init__(**encoder.record())
        groups = {"texts": list(dict.fromkeys(texts)), "words": single_words(texts).words}
        parts = [part for group in encoded_groups(encoder, groups, cache) for part in group]
        self._places = {text: place for place, text in enumerate([*groups["texts"], *groups["words"]])}
        self._vectors = np.concatenate(parts)

    def items(self, items: Sequence[str]) -> np.ndarray:
        return self._vectors[[self._places[text] for text in items]]


def recorded_views(views: ItemViews, items: Items, cache: Path | None) -> ItemViews:
    """Views that have seen no pool yet, and are small enough to send to another process."""
    if (encoder := views.encoder) is None:
        return views
    light: Encoder = (
        RecordedTexts(encoder, items.texts or [], cache)
        if isinstance(encoder, TextEncoder)
        else type(encoder)(**encoder.record())
    )
    return ItemViews(views.tags, light, {"tag vectors": encoder.tags(views.tags)})
