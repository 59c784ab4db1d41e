"""What every stored file shares: it is written whole or not at all."""

import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike, fsync
from pathlib import Path

from b2m_torch.errors import InputError

if sys.platform == "darwin":
    import fcntl


@contextmanager
def replacing(path: str | PathLike[str], *, overwrite: bool = True) -> Iterator[Path]:
    """Give a file to write, which takes the place of `path` only if the block ends without an error."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield draft
        with draft.open("rb+") as file:
            fsync(file.fileno())
            if sys.platform == "darwin":  # where fsync stops at the drive's own cache
                with suppress(OSError):  # a network drive may not offer it
                    fcntl.fcntl(file, fcntl.F_FULLFSYNC)
        if not overwrite:
            path.touch(exist_ok=False)  # of two programs that want this name, one fails here
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
