"""An encoder's work on one collection, done once, so that any part of it gets its views with no model at hand."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from b2m_torch.data.items import Items
from b2m_torch.features.encoders import Encoder, TextEncoder
from b2m_torch.features.featuriser import Featuriser
from b2m_torch.features.meanings import single_words
from b2m_torch.features.vector_cache import encoded


class RecordedTexts(TextEncoder):
    """It knows these texts and their words, and no others."""

    def __init__(self, encoder: TextEncoder, texts: list[str], cache: Path | None) -> None:
        super().__init__(**encoder.record())
        known = [*texts, *single_words(texts).words]
        self._places = {text: place for place, text in enumerate(known)}
        self._vectors = encoded(encoder, known, cache, "texts")

    def items(self, items: Sequence[str]) -> np.ndarray:
        return self._vectors[[self._places[text] for text in items]]


def recorded_views(views: Featuriser, items: Items, cache: Path | None) -> Featuriser:
    """Views that have seen no pool yet, and are small enough to send to another process."""
    if (encoder := views.encoder) is None:
        return views
    light: Encoder = (
        RecordedTexts(encoder, items.texts or [], cache)
        if isinstance(encoder, TextEncoder)
        else type(encoder)(**encoder.record())
    )
    return Featuriser(views.tags, light, {"tag vectors": encoder.tags(views.tags)})
