"""Opening a user's file: decompression, size limits, and one line for whatever goes wrong."""

import bz2
import gzip
import io
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from b2m_torch._utils.limits import check_file_size
from b2m_torch.errors import DataWarning, InputError

DECOMPRESSORS: dict[str, Callable[[Path], IO[bytes] | io.BufferedIOBase]] = {".gz": gzip.open, ".bz2": bz2.open}


def without_compression(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in DECOMPRESSORS else path


def format_suffix(path: Path) -> str:
    return without_compression(path).suffix.lower()


def note(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=2)


def listed(names: list[str]) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - 8:,} more" if len(names) > 8 else ""
    return ", ".join(repr(name[:40]) for name in names[:8]) + more


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn what goes wrong while reading `path` into an InputError that starts with the path."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: This is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8').") from None
    except MemoryError:
        raise InputError(f"{path}: This does not fit in memory. Take a sample of the rows.") from None
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or f"The file is cut off, damaged or misnamed ({error})"
        raise InputError(f"{path}: {' '.join(cause.split())}.") from error


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The decompressed content, once its size is known to be within the limits."""
    if path.is_dir():
        raise InputError("This is a folder. Name a file in it.")
    decompress = DECOMPRESSORS.get(path.suffix.lower())
    with decompress(path) if decompress else path.open("rb") as stream:
        size = 0 if decompress else path.stat().st_size
        # Neither format states its size reliably, so count without keeping anything.
        while decompress and (chunk := stream.read(2**24)):
            size += len(chunk)
            check_file_size(size)
        check_file_size(size)
        if size == 0:
            raise InputError("The file is empty.")
        stream.seek(0)
        yield stream  # type: ignore[misc]


@contextmanager
def open_zip(path: Path) -> Iterator[IO[bytes]]:
    """`open_bytes` for the formats that are zip archives inside."""
    with open_bytes(path) as stream:
        with zipfile.ZipFile(stream) as archive:
            check_file_size(sum(member.file_size for member in archive.infolist()))
        stream.seek(0)
        yield stream


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    with open_bytes(path) as stream, io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
        if "\0" in text.read(4096):
            raise InputError("This is binary, not UTF-8 text.")
        text.seek(0)
        yield text
