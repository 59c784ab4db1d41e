"""Image files."""

import io
from contextlib import nullcontext
from pathlib import Path
from typing import Any

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif", ".heic")


def looks_like_image(name: object) -> bool:
    return str(name).lower().endswith(IMAGE_SUFFIXES)


def images_in(folder: Path) -> list[str]:
    """Relative paths, sorted, without hidden files and folders."""
    found = (file.relative_to(folder) for file in folder.rglob("*") if looks_like_image(file))
    return sorted(file.as_posix() for file in found if not any(part.startswith(".") for part in file.parts))


def read_image(source: Any) -> Any:
    """A path or a PIL image as an upright RGB image on white, or None if it cannot be read."""
    from PIL import Image, ImageOps

    try:
        with nullcontext(source) if isinstance(source, Image.Image) else Image.open(source) as opened:
            image = ImageOps.exif_transpose(opened)
            if image.mode.startswith("I"):  # 16 bits, which a plain conversion would clip to white
                image = image.convert("I").point(lambda value: value / 256).convert("L")
            image = image.convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def thumbnail(path: str | Path, side: int) -> bytes | None:
    """A JPEG of at most side × side pixels."""
    if (image := read_image(path)) is None:
        return None
    image.thumbnail((side, side))
    image.save(content := io.BytesIO(), "JPEG")
    return content.getvalue()
