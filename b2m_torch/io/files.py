"""Opening a user's file: decompression, size limits, and one line for whatever goes wrong."""

import bz2
import codecs
import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import IO, Any

from b2m_torch._utils.limits import check_file_size, check_lines
from b2m_torch._utils.options import Flag, check
from b2m_torch.errors import InputError, how

DECOMPRESSORS: dict[str, Callable[[Path], IO[bytes] | io.BufferedIOBase]] = {".gz": gzip.open, ".bz2": bz2.open}
PART_CHARACTERS = 10_000_000


class OtherEncoding(InputError):
    """A text file is not in the encoding that it was read in."""


@dataclass(frozen=True)
class ReadOptions:
    """What a user has said of a file, so that no reader has to guess it."""

    encoding: str | None = None
    header: bool | None = None  # whether a table's first row has names
    named: Sequence[str] = ()  # columns that were named, so a row that has one is the header
    ignored: Sequence[str] = ()
    answers: Sequence[str] = ()  # those of the named columns that hold them
    part_rows: int | None = None  # the most rows to hold at a time, where the format allows it; by default all

    def __post_init__(self) -> None:
        object.__setattr__(self, "header", check("header", self.header, Flag | None))

    def naming(self, *columns: str | Iterable[str] | None) -> "ReadOptions":
        return replace(self, named=[*self.named, *(name for entry in columns for name in comma_list(entry))])

    def answering(self, columns: str | Iterable[str] | None) -> "ReadOptions":
        return replace(self.naming(columns), answers=comma_list(columns))


GUESSED = ReadOptions()


def comma_list(names: str | Iterable[str] | None) -> list[str]:
    return [name for name in map(str, names.split(",") if isinstance(names, str) else names or ()) if name.strip()]


def in_parts(rows: Iterable[Any], size: int | None, length: Callable[[Any], int]) -> Iterator[Iterator[Any]]:
    """At least one `first_part` after another. Each must be used up before the next."""
    rows = iter(rows)
    yield first_part(rows, size, length)
    for first in rows:
        yield first_part(chain([first], rows), size, length)


def first_part(rows: Iterable[Any], size: int | None, length: Callable[[Any], int]) -> Iterator[Any]:
    """`size` rows, or fewer if they are long, by each one's `length` in characters. With no size, all."""
    n_characters = 0
    for row in islice(rows, size):
        n_characters += length(row) if size else 0
        yield row
        if n_characters >= PART_CHARACTERS:
            return


def rows_held(part_rows: int | None, n_rows: int, n_bytes: int) -> int:
    """How many of a file's rows make a part, if all are of the mean length."""
    if not part_rows:
        return n_rows
    return min(part_rows, n_rows, PART_CHARACTERS * n_rows // max(n_bytes, 1) + 1)


def without_compression(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in DECOMPRESSORS else path


def format_suffix(path: Path) -> str:
    return without_compression(path).suffix.lower()


def files_in(folder: Path) -> list[str]:
    """Relative paths, sorted, without hidden files and folders."""
    found = (file.relative_to(folder) for file in folder.rglob("*") if not file.is_dir())
    return sorted(file.as_posix() for file in found if not any(part.startswith(".") for part in file.parts))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn what goes wrong while reading `path` into an InputError that starts with the path."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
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
def open_bytes(path: Path, *, has_lines: bool = False, part_rows: int | None = None) -> Iterator[IO[bytes]]:
    """The decompressed content, once its size is known to be within the limits. With `part_rows`, a part's size."""
    if path.is_dir():
        raise InputError("This is a folder. Name a file in it.")
    decompress = DECOMPRESSORS.get(path.suffix.lower())
    size = path.stat().st_size
    check_file_size(0 if part_rows else size)
    with decompress(path) if decompress else path.open("rb") as stream:
        if decompress or has_lines:  # to count without keeping anything takes a hundredth of the time of reading
            size = n_lines = 0
            while chunk := stream.read(2**22):
                size, n_lines = size + len(chunk), n_lines + has_lines * (chunk.count(b"\n") or chunk.count(b"\r"))
                held = rows_held(part_rows, max(n_lines, 1), size) / max(n_lines, 1)
                check_file_size(round(held * size))
                check_lines(round(held * n_lines), round(held * size))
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
def open_text(path: Path, encoding: str | None, part_rows: int | None = None) -> Iterator[IO[str]]:
    try:
        codec = codecs.lookup(io.TextIOWrapper(io.BytesIO(), encoding=encoding or "utf-8").encoding).name
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Try cp1252 or utf-16.") from None
    try:
        with (
            open_bytes(path, has_lines=True, part_rows=part_rows) as stream,
            io.TextIOWrapper(stream, "utf-8-sig" if codec == "utf-8" else codec) as text,
        ):
            if "\0" in text.read(4096):
                raise UnicodeError
            text.seek(0)
            yield text
    except UnicodeError:
        advice = how(
            "Name its encoding, such as --encoding cp1252 or --encoding utf-16 (encoding= in Python)",
            "Choose another under Encoding",
        )
        raise OtherEncoding(f"This is not {encoding or 'UTF-8'} text. {advice}, or save it as UTF-8.") from None
