"""Python's values as cells of text. An image among them gets a file's name, and is kept beside the table."""

import hashlib
import io
from collections.abc import Iterable
from typing import Any

import pandas as pd

from b2m_torch.data.images import image_suffix, read_image
from b2m_torch.io.table import TEXT, as_text


def text_cells(values: Iterable[Any], pictures: dict[str, bytes]) -> pd.Series:
    """It adds each image's content to `pictures`, under the name in its cell."""
    return pd.Series([as_cell(value, pictures) for value in values], dtype=TEXT)


def as_cell(value: Any, pictures: dict[str, bytes]) -> str:
    path = None
    if isinstance(value, dict) and value.keys() == {"bytes", "path"}:  # a file in a Hugging Face set
        path, value = value["path"] or "", value["bytes"]
    if hasattr(value, "getexif"):
        value = _encoded(value)
    if isinstance(value, bytes) and (suffix := image_suffix(value)):
        pictures[name := f"images/{hashlib.sha256(value).hexdigest()[:24]}{suffix}"] = value
        return name
    return as_text(value if path is None else path)


def _encoded(image: Any) -> bytes:
    content = io.BytesIO()
    if upright := read_image(image):
        upright.save(content, "PNG", compress_level=1)
    return content.getvalue()
