"""The encoder that suits a layout, and images that it cannot read."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from b2m_torch.data.items import Items
from b2m_torch.errors import InputError, how, note
from b2m_torch.features.encoders import Encoder, ImageEncoder, TextEncoder, full_name
from b2m_torch.features.featuriser import with_image_vectors
from b2m_torch.items.collection import Collection
from b2m_torch.items.layout import Layout


def encoder_for(layout: Layout, record: Any, device: str) -> Encoder | None:
    """From an encoder's name or folder, or its `record()`."""
    record = {"name": full_name(record)} if record and not isinstance(record, dict) else record
    if layout.image_column:
        if not record:
            raise InputError("Images need an encoder. Pass --encoder images, or encoder='images' in Python.")
        return ImageEncoder(**record, device=device)
    if record and not layout.text_columns:
        advice = how("Name their column with --text-column or --image-column.", "Give a column that role.")
        raise InputError(f"An encoder needs texts or images. {advice}")
    return TextEncoder(**record, device=device) if record else None


def readable(items: Items, encoder: Encoder | None, cache: Path | None = None) -> tuple[Items, np.ndarray]:
    """The items that can be read, with their images among the vectors, and their positions."""
    encoded, is_readable = with_image_vectors(items, encoder, cache)
    if not is_readable.any():
        raise InputError(f"None of the images can be read. The first is {names_of(items[np.arange(1)], ~is_readable)}.")
    if not is_readable.all():
        note(f"Left out because they cannot be read as images: {names_of(items, ~is_readable)}.")
    return encoded[kept := np.flatnonzero(is_readable)], kept


def readable_part(found: Collection, encoder: Encoder | None, cache: Path | None = None) -> Collection:
    """`readable` for a collection."""
    if found.images is None:
        return found
    encoded, kept = readable(Items(images=found.images, vectors=found.vectors), encoder, cache)
    return replace(found[kept], images=None, vectors=encoded.vectors)


def names_of(items: Items, is_named: np.ndarray) -> str:
    return ", ".join(
        repr(image) if image and isinstance(image, str) else f"that of row {row + 1}"
        for row, image in enumerate(items.images or ())
        if is_named[row]
    )
