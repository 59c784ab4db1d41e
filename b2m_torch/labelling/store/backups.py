"""Copies of a project's file, made through SQLite's own API, so that each is whole whatever else is being written."""

import sqlite3
import time
from contextlib import closing, suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from b2m_torch.errors import InputError
from b2m_torch.labelling.store.database import BACKUPS, FILE_NAME, Damaged, backups_of, opened, transaction
from b2m_torch.storage.atomic import replacing

N_LATEST, N_DAYS = 3, 3  # beside the latest, the last of each of some earlier days is kept
SMALL_BYTES = 2**24  # a file that is quick enough to copy after every change
PAUSE_SECONDS = 300  # between copies of a larger one, or of one that is open in the page
TIME = "%Y-%m-%dT%H-%M-%S.%fZ"


def back_up(folder: Path, *, is_busy: bool = False) -> None:
    """If one is due. A full disk costs only the backup."""
    with suppress(OSError, InputError):
        file, earlier = (folder / FILE_NAME).stat(), backups_of(folder)
        last = earlier[0].stat().st_mtime if earlier else 0
        if (is_busy or file.st_size > SMALL_BYTES) and time.time() - last < PAUSE_SECONDS:
            return
        if file.st_mtime < last - 2:  # some file systems round their times
            return
        _copy(folder / FILE_NAME, folder / BACKUPS / f"{datetime.now(UTC):{TIME}}.sqlite")
        latest, older = (backups := backups_of(folder))[:N_LATEST], backups[N_LATEST:]
        by_day = {path.name[:10]: path for path in reversed(older) if path.name[:10] != latest[-1].name[:10]}
        for path in set(older) - set(list(by_day.values())[-N_DAYS:]):
            path.unlink()


def restore(folder: Path) -> datetime:
    """Gives the time of the backup. The damaged file is kept beside it."""
    with suppress(Damaged), transaction(folder, verify=True):
        raise InputError(f"{folder / FILE_NAME} is whole, so nothing was restored.")
    for backup in backups_of(folder):
        with suppress(Damaged):
            with opened(backup, verify=True):
                aside = next(name for n in count(1) if not (folder / (name := f"damaged-{n}.sqlite")).exists())
            for ending in ("", "-journal"):
                with suppress(FileNotFoundError):
                    (folder / f"{FILE_NAME}{ending}").rename(folder / f"{aside}{ending}")
            _copy(backup, folder / FILE_NAME)
            return datetime.strptime(backup.stem, TIME).replace(tzinfo=UTC)
    raise InputError(f"{folder} has no whole backup. Nothing was changed.")


def _copy(source: Path, target: Path) -> None:
    with replacing(target) as draft, closing(sqlite3.connect(draft)) as copy, opened(source) as connection:
        copy.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")  # `replacing` makes it durable
        connection.backup(copy)
