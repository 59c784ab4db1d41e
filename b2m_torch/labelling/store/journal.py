"""The rows that each transaction changed, so that a backup can be brought up to the last commit.

Each revision of a project's file has one small entry, which is written just before the commit, under the file's lock.
An entry that is too large, or finds no room, is left empty: a restore stops there, but knows that something is missing.
"""

import gzip
import json
import re
import sqlite3
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from b2m_torch.labelling.store.checksums import ChangedRow, State, Watched, columns_of, state_of
from b2m_torch.storage.atomic import replacing

FOLDER = Path("backups", "changes")
NAME = re.compile(r"([0-9]{10})\.json\.gz")


class Entry(NamedTuple):
    checksum: int  # of the file, after the change
    n_answers: int  # that the file had taken by then
    rows: list[ChangedRow]


def n_answers_in(connection: sqlite3.Connection) -> int:
    """The number of answers that were ever taken. None is ever deleted."""
    return connection.execute("SELECT coalesce(max(number), 0) FROM answers").fetchone()[0]


def revisions(folder: Path) -> list[int]:
    """The revisions that have an entry, in order."""
    matches = (NAME.fullmatch(path.name) for path in (folder / FOLDER).glob("*.gz"))
    return sorted(int(match[1]) for match in matches if match)


def size(folder: Path, revision: int) -> int:
    """The bytes in a revision's entry, which are 0 if it is missing."""
    try:
        return _path(folder, revision).stat().st_size
    except OSError:
        return 0


def append(folder: Path, connection: sqlite3.Connection, rows: list[ChangedRow] | None) -> bool:
    """Write the entry of the revision that is about to be committed. False if it leaves the journal incomplete."""
    state = state_of(connection)
    path = _path(folder, state.revision)
    with suppress(OSError):
        is_next = _path(folder, state.revision - 1).exists() and not path.exists()
        if not is_next:  # say, a command was killed before its commit, or an earlier file was put in place by hand
            forget_after(folder, state.revision - 1)
        if rows is not None:
            text = json.dumps(Entry(state.checksum, n_answers_in(connection), rows), default=_encoded)
            with replacing(path) as draft:
                draft.write_bytes(gzip.compress(text.encode(), compresslevel=1))
            return is_next
    mark(folder, state.revision)
    return False


def mark(folder: Path, revision: int) -> None:
    """Record that the file has reached a revision, by an empty entry if the journal does not go that far."""
    with suppress(OSError):
        if revision > max(revisions(folder), default=0):
            (folder / FOLDER).mkdir(parents=True, exist_ok=True)
            _path(folder, revision).touch()


def read(folder: Path, revision: int) -> Entry | None:
    """A revision's entry, or None if it is missing, empty or damaged."""
    try:
        text = gzip.decompress(_path(folder, revision).read_bytes())
        checksum, n_answers, rows = json.loads(text, object_hook=_decoded)
    except (OSError, EOFError, ValueError, zlib.error):
        return None
    return Entry(checksum, n_answers, list(map(ChangedRow._make, rows)))


def replay(folder: Path, connection: sqlite3.Connection) -> State:
    """Apply the entries that follow a file's revision, as long as each gives its checksum. Gives the state reached."""
    watched = Watched(connection)
    state = state_of(connection)
    while entry := read(folder, state.revision + 1):
        connection.execute("SAVEPOINT entry")
        with suppress(sqlite3.IntegrityError):  # the entry is of another history, so its checksum will differ
            for row in entry.rows:
                watched.execute(_statement(row, columns_of(connection, row.table)), [*row.new, *row.old])
            watched.finish()
        if state_of(connection) != State(state.revision + 1, entry.checksum):
            connection.execute("ROLLBACK TO entry")
            break
        connection.execute("RELEASE entry")
        state = state_of(connection)
    return state


def forget_after(folder: Path, last: int) -> None:
    for revision in revisions(folder):
        if revision > last:
            _path(folder, revision).unlink(missing_ok=True)


def forget_before(folder: Path, first: int) -> None:
    for revision in revisions(folder):
        if revision < first:
            _path(folder, revision).unlink(missing_ok=True)


def _statement(row: ChangedRow, columns: list[str]) -> str:
    """SQL that takes the new values and then the old. It finds a row by its values, as VACUUM may change row ids."""
    if len(row.old or row.new) != len(columns):
        raise sqlite3.IntegrityError("The row is of another format.")
    is_old = " AND ".join(f"{column} IS ?" for column in columns)
    if not row.old:
        return f"INSERT INTO {row.table} VALUES ({', '.join('?' * len(columns))})"
    if not row.new:
        return f"DELETE FROM {row.table} WHERE {is_old}"
    return f"UPDATE {row.table} SET {', '.join(f'{column} = ?' for column in columns)} WHERE {is_old}"


def _path(folder: Path, revision: int) -> Path:
    return folder / FOLDER / f"{revision:010}.json.gz"


def _encoded(value: bytes) -> dict[str, str]:
    return {"hex": value.hex()}


def _decoded(value: dict[str, str]) -> bytes:
    return bytes.fromhex(value["hex"])
