"""Opening a user's file: decompression, size limits, and one line for whatever goes wrong."""

import bz2
import codecs
import gzip
import io
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import IO, Any

from b2m_torch._utils.limits import check_file_size
from b2m_torch._utils.options import Flag, check
from b2m_torch.errors import DataWarning, InputError

DECOMPRESSORS: dict[str, Callable[[Path], IO[bytes] | io.BufferedIOBase]] = {".gz": gzip.open, ".bz2": bz2.open}


@dataclass(frozen=True)
class Settled:
    """What a user has settled about the files of one call, so that no reader has to guess it."""

    encoding: str | None = None
    header: bool | None = None  # whether a table's first row has names
    named: tuple[str, ...] = ()  # columns that were named, so a row that has one is the header
    ignored: tuple[str, ...] = ()

    @property
    def codec(self) -> str:
        try:
            name = io.TextIOWrapper(io.BytesIO(), encoding=self.encoding or "utf-8").encoding
        except LookupError:
            raise InputError(f"There is no encoding {self.encoding!r}. Try cp1252 or utf-16.") from None
        return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name


_SETTLED: ContextVar[Settled | None] = ContextVar("settled", default=None)


def settled() -> Settled:
    return _SETTLED.get() or Settled()


@contextmanager
def settling(
    encoding: str | None = None,
    header: bool | None = None,
    *,
    named: Iterable[Any] = (),
    ignored: str | Iterable[str] = (),
) -> Iterator[None]:
    """For every file that is read in the block. What is not given stays as an outer block has it."""
    outer = settled()
    names = (*outer.named, *(name for entry in named for name in comma_list(entry)))
    header = outer.header if header is None else check("header", header, Flag)
    token = _SETTLED.set(Settled(encoding or outer.encoding, header, names, (*outer.ignored, *comma_list(ignored))))
    try:
        yield
    finally:
        _SETTLED.reset(token)


@contextmanager
def only_the_encoding() -> Iterator[None]:
    """For a file that goes with a table, but has other columns."""
    token = _SETTLED.set(Settled(settled().encoding))
    try:
        yield
    finally:
        _SETTLED.reset(token)


def comma_list(names: str | Iterable[str] | None) -> list[str]:
    return [name for name in map(str, names.split(",") if isinstance(names, str) else names or ()) if name.strip()]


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
    except UnicodeError:
        raise InputError(f"{path}: {_not_text()}") from None
    except MemoryError:
        raise InputError(f"{path}: This does not fit in memory. Take a sample of the rows.") from None
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or f"The file is cut off, damaged or misnamed ({error})"
        raise InputError(f"{path}: {' '.join(cause.split())}.") from error


def is_path(source: Any) -> bool:
    return isinstance(source, str | PathLike)


def path_of(source: Any) -> Path | None:
    return Path(source) if is_path(source) else None


def reading_source(source: Any) -> AbstractContextManager[None]:
    """`reading`, if the source is a file."""
    return reading(path) if (path := path_of(source)) else nullcontext()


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
    with open_bytes(path) as stream, io.TextIOWrapper(stream, encoding=settled().codec) as text:
        if "\0" in text.read(4096):
            raise InputError(_not_text())
        text.seek(0)
        yield text


def _not_text() -> str:
    advice = "Name its encoding, such as --encoding cp1252 or --encoding utf-16 (encoding= in Python)"
    return f"This is not {settled().encoding or 'UTF-8'} text. {advice}, or save it as UTF-8."
