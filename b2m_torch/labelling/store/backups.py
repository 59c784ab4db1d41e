"""Copies of a project's file, made through SQLite's own API, so that each is whole whatever else is being written.

The journal has what came after a copy. A restore replays it, and counts what it could not bring back.
"""

import re
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import NamedTuple

from b2m_torch.errors import InputError
from b2m_torch.labelling.store import journal
from b2m_torch.labelling.store.checksums import State, state_of
from b2m_torch.labelling.store.database import (
    BACKUPS,
    FILE_NAME,
    Damaged,
    backups_of,
    connected,
    opened,
    project_file,
    revision_of,
    transaction,
)
from b2m_torch.storage.atomic import replacing

N_LATEST, N_DAYS = 3, 3  # beside the latest, the last of each of some earlier days is kept
SMALL_BYTES = 2**24  # a file that is quick enough to copy after every change
PAUSE_SECONDS = 300  # between copies of a larger one, or of one that is open in the page
MOST_ENTRIES = 2000  # in the journal since the latest copy, before another is due whatever the time
MOST_JOURNAL_BYTES = 2**24  # in those entries
MOST_KEPT_ENTRIES = 10 * MOST_ENTRIES  # even while no copy can be made
DRAFT = re.compile(r"\.[0-9a-f]{32}\.(sqlite|gz)")  # what `replacing` leaves if it is killed
DRAFT_SECONDS = 3600  # after which nobody is still writing a draft
TIME = "%Y-%m-%dT%H-%M-%S.%fZ"
HAS_LOST_WORK = "has_lost_work"  # a setting, once a restore may have lost the record of a sheet that is out


class Restored(NamedTuple):
    """What a restore could not bring back. As text, it is the message for the user."""

    n_lost_changes: int
    n_lost_answers: int
    is_known: bool  # whether the journal or the damaged file shows that no change came later
    backup_time: datetime

    def __str__(self) -> str:
        advice = (
            "Teach the later sheets again. An audit or a hunt that `status` does not list has to be handed out anew."
        )
        backup = f"the backup of {self.backup_time.astimezone():%Y-%m-%d at %H:%M}"
        if self.n_lost_changes or self.n_lost_answers:
            counts = f"changes: {max(self.n_lost_changes, 1):,}, answers: {self.n_lost_answers:,}"
            return f"Some of the work after {backup} is lost (at least this much: {counts}). {advice}"
        if not self.is_known:
            return f"The project is as in {backup}. No record says how much was done after it. {advice}"
        return "The project is back as it was after its last change. Nothing was lost."


def back_up(folder: Path, *, is_busy: bool = False) -> None:
    """Make a copy if one is due. A full disk costs only the backup."""
    with suppress(OSError, InputError):
        with opened(path := project_file(folder)) as connection:
            revision = state_of(connection).revision
        if is_covered(folder, revision):
            latest = backups_of(folder)[0]
            is_recent = time.time() - latest.stat().st_mtime < PAUSE_SECONDS
            can_wait = is_busy or path.stat().st_size > SMALL_BYTES
            if revision_of(latest) == revision or (is_recent and can_wait):
                return
        back_up_now(folder)


def is_covered(folder: Path, revision: int) -> bool:
    """Whether the latest copy and a short journal, with no gap in it, lead to this revision."""
    backups = backups_of(folder)
    start = revision_of(backups[0]) if backups else 0
    if not start or not 0 <= revision - start <= MOST_ENTRIES:
        return False
    sizes = [journal.size(folder, later) for later in range(start + 1, revision + 1)]
    return all(sizes) and sum(sizes) <= MOST_JOURNAL_BYTES


def back_up_now(folder: Path) -> bool:
    """Make a copy, and say whether that worked. A copy of a damaged file never takes the place of a whole one."""
    with suppress(OSError, InputError):
        path = project_file(folder)
        with opened(path) as connection:
            revision = state_of(connection).revision
            _clear_up(folder, revision)
            if shutil.disk_usage(folder).free < 2 * path.stat().st_size:  # the project itself needs the room more
                return False
            backup = folder / BACKUPS / f"{datetime.now(UTC):{TIME}}-{revision}.sqlite"
            with replacing(backup) as draft:
                _copy(connection, draft)
        try:
            with opened(backup, verify=True):
                pass
        except Damaged:
            backup.unlink()
            return False
        journal.mark(folder, revision)
        _prune(folder)
        return True
    return False


def restore(folder: Path) -> Restored:
    """Replace a damaged file, which is kept, with the latest whole backup and the changes that came after it."""
    with suppress(Damaged), opened(project_file(folder), verify=True):
        raise InputError(f"{folder / FILE_NAME} is whole, so nothing was restored.")
    for backup in backups_of(folder):
        with suppress(Damaged):
            return _restore_from(backup, folder)
    raise InputError(f"{folder} has no whole backup. Nothing was changed.")


def _restore_from(backup: Path, folder: Path) -> Restored:
    with replacing(folder / FILE_NAME) as draft:
        with connected(backup) as connection:
            _copy(connection, draft)
        with opened(draft, write=True, verify=True) as connection:  # an older format is migrated here
            journal.replay(folder, connection)
        damaged = _put_aside(folder)
        with opened(draft, write=True) as connection:
            state = journal.replay(folder, connection)  # an open page may have written in the meantime
            n_answers = journal.n_answers_in(connection)
        witnesses = [_by_backups(folder, backup, state), _by_damaged_file(damaged, state)]
    restored = Restored(
        n_lost_changes=max(0, max(own.revision for own in witnesses) - state.revision),
        n_lost_answers=max(0, max(own.n_answers for own in witnesses) - n_answers),
        is_known=any(own.agrees for own in witnesses),
        backup_time=datetime.strptime(backup.name.partition("Z")[0] + "Z", TIME).replace(tzinfo=UTC),
    )
    with suppress(OSError, InputError), opened(folder / FILE_NAME, write=True) as connection:
        journal.forget_after(folder, state_of(connection).revision)  # those entries follow from nothing now
    back_up_now(folder)
    if restored.n_lost_changes or restored.n_lost_answers or not restored.is_known:
        with transaction(folder, write=True) as store:
            store.change_settings(**{HAS_LOST_WORK: True})
    return restored


class _Witness(NamedTuple):
    """How far the project had come at least, by one source."""

    revision: int = 0
    n_answers: int = 0
    agrees: bool = False  # whether it shows that the restored state was the last


def _by_backups(folder: Path, used: Path, restored: State) -> _Witness:
    """What the journal and the latest copy's name say."""
    latest = backups_of(folder)[0]
    revisions = journal.revisions(folder)
    last = max(revisions, default=0)
    entries = (journal.read(folder, revision) for revision in reversed(revisions))
    entry = next(filter(None, entries), None)
    is_same = entry is not None and entry.checksum == restored.checksum
    agrees = is_same or (used == latest and revision_of(used) == last == restored.revision)
    return _Witness(max(last, revision_of(latest)), entry.n_answers if entry else 0, agrees)


def _by_damaged_file(path: Path, restored: State) -> _Witness:
    """What is readable in a damaged file. It serves only to count a loss."""
    revision = 0
    n_answers = 0
    if not path.is_file():
        return _Witness()
    with suppress(InputError), connected(path) as connection:
        connection.execute("PRAGMA writable_schema = ON")  # so that SQLite reads what it can of a file that is cut
        connection.execute("PRAGMA query_only = ON")
        with suppress(sqlite3.Error, TypeError, ValueError):  # older formats have no revision
            state = state_of(connection)
            if state.checksum == restored.checksum:
                return _Witness(agrees=True)
            revision = int(state.revision)
        with suppress(TypeError, ValueError):
            n_answers = int(journal.n_answers_in(connection))
    return _Witness(revision, n_answers)


def _put_aside(folder: Path) -> Path:
    """Rename the project's file, with SQLite's own files beside it, which would corrupt its successor."""
    names = (f"damaged-{number}.sqlite" for number in count(1))
    aside = next(name for name in names if not any(folder.glob(f"{name}*")))
    for ending in ("", "-journal", "-wal", "-shm"):
        with suppress(FileNotFoundError):
            (folder / f"{FILE_NAME}{ending}").rename(folder / f"{aside}{ending}")
    return folder / aside


def _prune(folder: Path) -> None:
    """Delete the copies that are not kept, and the entries that none of the latest copies needs."""
    backups = backups_of(folder)
    latest = backups[:N_LATEST]
    older = backups[N_LATEST:]
    by_day = {path.name[:10]: path for path in reversed(older) if path.name[:10] != latest[-1].name[:10]}
    for path in set(older) - set(list(by_day.values())[-N_DAYS:]):
        path.unlink(missing_ok=True)
    journal.forget_before(folder, min(map(revision_of, latest)))


def _clear_up(folder: Path, revision: int) -> None:
    """Delete what would pile up if commands are killed, or if no copy can be made."""
    journal.forget_before(folder, revision - MOST_KEPT_ENTRIES)
    for path in [*(folder / BACKUPS).glob(".*"), *(folder / journal.FOLDER).glob(".*")]:
        with suppress(FileNotFoundError):
            if DRAFT.fullmatch(path.name) and time.time() - path.stat().st_mtime > DRAFT_SECONDS:
                path.unlink()


def _copy(connection: sqlite3.Connection, draft: Path) -> None:
    with closing(sqlite3.connect(draft)) as copy:
        copy.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")  # `replacing` makes it durable
        connection.backup(copy)
    with closing(sqlite3.connect(draft)) as copy:
        copy.execute("PRAGMA journal_mode = DELETE")  # a copy is one file, even if its source is in WAL mode
