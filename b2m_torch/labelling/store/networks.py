"""The file of a project's fine-tuned network. One that leaves becomes the spare; as it is large, only one is kept."""

from collections.abc import Callable
from pathlib import Path

from b2m_torch.labelling.store.database import BACKUPS, NETWORK

SPARE = Path(BACKUPS, "encoder.spare")


def in_use(folder: Path) -> str | None:
    """A name for the network in use, which outlasts a move of its file. None says that there is none."""
    return _name(folder / NETWORK)


def spare(folder: Path) -> str | None:
    """Likewise for the spare one."""
    return _name(folder / SPARE)


def set_aside(folder: Path) -> None:
    if in_use(folder):
        (folder / BACKUPS).mkdir(exist_ok=True)
        (folder / NETWORK).replace(folder / SPARE)


def put_in_use(folder: Path, write: Callable[[Path], object]) -> None:
    """`write` makes the new network's file. The one in use stays until that is whole."""
    coming = folder / f"{NETWORK}.coming"
    write(coming)
    set_aside(folder)
    coming.replace(folder / NETWORK)


def take_the_spare(folder: Path) -> None:
    put_in_use(folder, (folder / SPARE).replace)


def _name(path: Path) -> str | None:
    if not path.is_file():
        return None
    status = path.stat()
    return f"{status.st_size}-{status.st_mtime_ns}"
