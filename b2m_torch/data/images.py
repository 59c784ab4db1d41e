"""Image files."""

import io
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif", ".heic", ".heif")
ORIENTATION = 0x0112  # its number in EXIF
# Pillow's own exif_transpose also writes the EXIF anew, which fails on what some cameras put there.
TURNS = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_270",
    7: "TRANSVERSE",
    8: "ROTATE_90",
}
LIGHT = 200  # of 255: a drawing that would be lost on white


def looks_like_image(name: object) -> bool:
    return str(name).lower().endswith(IMAGE_SUFFIXES)


@cache
def _pillow() -> Any:
    from pi_heif import register_heif_opener
    from PIL import Image

    register_heif_opener()
    return Image


def image_suffix(content: bytes) -> str | None:
    """None for bytes that are no image."""
    try:
        suffix = f".{_pillow().open(io.BytesIO(content)).format.lower()}"
    except (OSError, ValueError, SyntaxError, _pillow().DecompressionBombError):
        return None
    return suffix if suffix in IMAGE_SUFFIXES else ".jpg" if suffix == ".mpo" else None


def read_image(source: Any) -> Any:
    """A path, a file's bytes or a PIL image as an upright RGB image, or None if it cannot be read."""
    pil, source = _pillow(), io.BytesIO(source) if isinstance(source, bytes) else source
    try:
        with nullcontext(source) if isinstance(source, pil.Image) else pil.open(source) as image:
            is_deep = image.mode[0] in "IF" or any(";16" in str(tile[3]) for tile in getattr(image, "tile", ()))
            image.load()
            turn = _turn(image)
            image = (_stretched(image) if is_deep else image).convert("RGBA")
    except (OSError, ValueError, SyntaxError, pil.DecompressionBombError):
        return None
    return _on_a_ground(image.transpose(pil.Transpose[turn]) if turn else image)


def _turn(image: Any) -> str | None:
    try:
        return TURNS.get(int(image.getexif().get(ORIENTATION, 1)))
    except Exception:  # damaged EXIF raises all kinds, and the picture is still good
        return None


def _stretched(image: Any) -> Any:
    """More than 8 bits state no range, so the picture's own is taken, less a few outliers."""
    values = np.array(image, np.float64)
    shades = values[..., :-1] if image.mode.endswith("A") else values
    finite = shades[np.isfinite(shades)]
    low, high = np.quantile(finite, [0.001, 0.999]) if finite.size else (0, 0)
    low, high = (low, high) if low < high or not finite.size else (finite.min(), finite.max())
    if low == high:  # one shade has no range of its own
        low, high = 0, {"I": 65535, "F": max(high, 1)}.get(image.mode[0], 255)
    shades[:] = np.nan_to_num(255 * (shades - low) / (high - low)).clip(0, 255)
    return _pillow().fromarray(values.round().astype(np.uint8))


def _on_a_ground(image: Any) -> Any:
    """White, or black under a light drawing."""
    alpha = image.getchannel("A")
    is_light = (
        alpha.getextrema()[0] < 128 <= alpha.getextrema()[1]
        and np.average(image.convert("L"), weights=np.asarray(alpha, np.float32)) > LIGHT
    )
    return (
        _pillow()
        .alpha_composite(_pillow().new("RGBA", image.size, "black" if is_light else "white"), image)
        .convert("RGB")
    )


def thumbnail(path: str | Path, side: int) -> bytes | None:
    """A JPEG of at most side × side pixels."""
    if (image := read_image(path)) is None:
        return None
    image.thumbnail((side, side))
    image.save(content := io.BytesIO(), "JPEG")
    return content.getvalue()
