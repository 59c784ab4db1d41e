"""The one SQLite file that holds all that cannot be rebuilt: its tables, and transactions on it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from b2m_torch.errors import InputError, note
from b2m_torch.labelling.store.queries import Store
from b2m_torch.storage.atomic import replacing
from b2m_torch.storage.versions import current_version, migrate

FILE_NAME = "project.sqlite"
APPLICATION_ID = int.from_bytes(b"b2mp")
WAIT_SECONDS = 300  # for another command to finish
PAUSE_SECONDS = 0.2  # SQLite's own wait ignores Ctrl-C, so it is kept short
DURABLE = "PRAGMA synchronous = EXTRA"  # a commit then outlasts a power cut too

# Tags keep their positions for good: one that is merged or removed stays, marked so. A column `marks` holds verdicts,
# one character for each tag: 1, 0 or ?. Tags past its end are unknown. A person is '' where no name was given.
# The page's handouts expire, and its lessons carry the id of their request, so that a repeated one is taken once.
SCHEMA = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE tags (
    position INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, description TEXT NOT NULL DEFAULT '', parent INTEGER,
    merged_into INTEGER, removed INTEGER NOT NULL DEFAULT 0, former_names TEXT NOT NULL DEFAULT '[]',
    group_name TEXT NOT NULL DEFAULT ''
);
CREATE TABLE items (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, cells TEXT NOT NULL, state TEXT NOT NULL DEFAULT '',
    removed INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE vectors (item INTEGER PRIMARY KEY REFERENCES items, numbers BLOB NOT NULL);
CREATE TABLE guesses (item INTEGER PRIMARY KEY REFERENCES items, cell TEXT NOT NULL);
CREATE TABLE reviews (item INTEGER PRIMARY KEY REFERENCES items);
CREATE TABLE batches (
    number INTEGER PRIMARY KEY, time TEXT NOT NULL, path TEXT, n_labelled INTEGER NOT NULL,
    released INTEGER NOT NULL DEFAULT 0, kind TEXT NOT NULL DEFAULT 'informative', person TEXT NOT NULL DEFAULT '',
    last_answer INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE handouts (
    batch INTEGER NOT NULL REFERENCES batches, item INTEGER NOT NULL REFERENCES items, marks TEXT NOT NULL,
    forecasts BLOB, question INTEGER, expires REAL, PRIMARY KEY (item, batch)
);
CREATE TABLE lessons (
    number INTEGER PRIMARY KEY, time TEXT NOT NULL, path TEXT, digest TEXT, said TEXT NOT NULL,
    n_blank INTEGER NOT NULL, place TEXT, person TEXT NOT NULL DEFAULT '', request TEXT,
    undone INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE answers (
    number INTEGER PRIMARY KEY, item INTEGER NOT NULL REFERENCES items, lesson INTEGER NOT NULL REFERENCES lessons,
    marks TEXT NOT NULL, settles INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX answers_by_item ON answers (item);
CREATE INDEX answers_by_lesson ON answers (lesson);
CREATE INDEX handouts_by_batch ON handouts (batch);
CREATE INDEX items_by_state ON items (state) WHERE state != '';
CREATE INDEX removed_items ON items (removed) WHERE removed;
CREATE UNIQUE INDEX lessons_by_request ON lessons (request);
"""


class StoreError(InputError):
    """The file could not be read or written, so the same request may work later."""


@contextmanager
def transaction(folder: Path, *, write: bool = False) -> Iterator[Store]:
    """Commits if the block ends without an error. Writers take turns."""
    path = folder / FILE_NAME
    if not path.is_file():
        raise InputError(f"{folder} is not a labelling project: it has no {FILE_NAME}. Make one with b2m init.")
    with _connected(path) as connection:
        _begin(connection, write=write)
        if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise InputError(f"{path} was not written by b2m_torch.")
        if _version(connection) != current_version("project"):
            _upgrade(path, connection)
            _begin(connection, write=write)
        yield Store(connection, folder)
        connection.execute("COMMIT")


def _begin(connection: sqlite3.Connection, *, write: bool) -> None:
    """Take the lock now, so that no later statement has to wait for it."""
    for attempt in count():
        try:
            connection.execute(DURABLE)  # it reads the schema, so it too has to wait for a writer
            connection.execute("BEGIN EXCLUSIVE" if write else "BEGIN")
            _version(connection)
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_BUSY" or attempt * PAUSE_SECONDS > WAIT_SECONDS:
                raise
            connection.rollback()
        if attempt == 5:
            note("Waiting for another command to finish with this project.")


def _version(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]


def _upgrade(path: Path, connection: sqlite3.Connection) -> None:
    """In a transaction of its own, so that a kill leaves the old version whole. Another command may have been first."""
    connection.execute("ROLLBACK")
    _begin(connection, write=True)
    migrate(path, "project", _version(connection), connection)
    connection.execute(f"PRAGMA user_version = {current_version('project')}")
    connection.execute("COMMIT")


@contextmanager
def new_database(folder: Path, settings: dict[str, Any]) -> Iterator[Store]:
    """The file appears once the block has ended without an error."""
    with replacing(folder / FILE_NAME, overwrite=False) as draft, _connected(draft) as connection:
        header = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {current_version('project')};"
        connection.executescript(f"{DURABLE}; PRAGMA journal_mode = MEMORY; BEGIN; {header} {SCHEMA}")
        Store(connection, folder).change_settings(**settings)
        yield Store(connection, folder)
        connection.execute("COMMIT")


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, timeout=PAUSE_SECONDS, isolation_level=None)) as connection:
            yield connection
    except sqlite3.Error as error:
        advice = " Is the disk full?" if "I/O" in str(error) else ""
        raise StoreError(f"{path.parent / FILE_NAME}: {error}. Nothing was changed.{advice}") from error
