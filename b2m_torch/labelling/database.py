"""The one SQLite file that holds all that cannot be rebuilt."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from b2m_torch.errors import InputError
from b2m_torch.io.files import note
from b2m_torch.io.formats import current_version, migrate
from b2m_torch.io.storage import replacing

FILE_NAME = "project.sqlite"
APPLICATION_ID = int.from_bytes(b"b2mp")
WAIT_SECONDS = 300  # for another command to finish
PAUSE_SECONDS = 0.2  # SQLite's own wait ignores Ctrl-C, so it is kept short

# A column `marks` holds verdicts: one character for each tag, in order, 1, 0 or ?. Tags past its end are unknown.
SCHEMA = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE tags (position INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, description TEXT NOT NULL DEFAULT '');
CREATE TABLE items (position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, cells TEXT NOT NULL);
CREATE TABLE vectors (item INTEGER PRIMARY KEY REFERENCES items, numbers BLOB NOT NULL);
CREATE TABLE guesses (item INTEGER PRIMARY KEY REFERENCES items, cell TEXT NOT NULL);
CREATE TABLE batches (
    number INTEGER PRIMARY KEY, time TEXT NOT NULL, path TEXT, n_labelled INTEGER NOT NULL,
    released INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE handouts (
    batch INTEGER NOT NULL REFERENCES batches, item INTEGER NOT NULL REFERENCES items, marks TEXT NOT NULL,
    forecasts BLOB, PRIMARY KEY (item, batch)
);
CREATE TABLE lessons (
    number INTEGER PRIMARY KEY, time TEXT NOT NULL, path TEXT, digest TEXT, said TEXT NOT NULL,
    n_blank INTEGER NOT NULL, place TEXT
);
CREATE TABLE answers (
    number INTEGER PRIMARY KEY, item INTEGER NOT NULL REFERENCES items, lesson INTEGER NOT NULL REFERENCES lessons,
    marks TEXT NOT NULL
);
"""


class Records:
    """The file's content, inside one transaction."""

    def __init__(self, connection: sqlite3.Connection, folder: Path) -> None:
        self.folder = folder
        self.execute, self.executemany = connection.execute, connection.executemany

    def column(self, query: str, *values: object) -> list[Any]:
        return [row[0] for row in self.execute(query, values)]

    def insert(self, table: str, **values: object) -> int:
        """A row of batches or lessons, which gets the time and the next number."""
        values["time"] = datetime.now(UTC).isoformat(timespec="seconds")
        query = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
        return self.execute(query, tuple(values.values())).lastrowid or 0

    def settings(self) -> dict[str, Any]:
        return {name: json.loads(value) for name, value in self.execute("SELECT name, value FROM settings")}

    def tags(self) -> list[str]:
        return self.column("SELECT name FROM tags ORDER BY position")

    def descriptions(self) -> dict[str, str]:
        return dict(self.execute("SELECT name, description FROM tags ORDER BY position"))

    def change_setting(self, name: str, value: Any) -> None:
        self.execute("REPLACE INTO settings VALUES (?, ?)", (name, json.dumps(value)))

    def ids(self) -> list[str]:
        return self.column("SELECT id FROM items ORDER BY position")

    def n_items(self) -> int:
        return self.column("SELECT count(*) FROM items")[0]

    def items(self, positions: Any = None) -> pd.DataFrame:
        """The items' own columns, indexed by their ids. All of them, unless `positions` are given."""
        if positions is None:
            rows = self.execute("SELECT id, cells FROM items ORDER BY position").fetchall()
        else:
            query = "SELECT id, cells FROM items WHERE position = ?"
            rows = [self.execute(query, (int(position),)).fetchone() for position in positions]
        cells, ids = [json.loads(row[1]) for row in rows], pd.Index([row[0] for row in rows], name="item_id")
        return pd.DataFrame(cells, ids, self.settings()["columns"], dtype=object)

    def answers(self) -> dict[int, str]:
        """Each answered item's latest verdicts, in the order of their first answers."""
        return dict(self.execute("SELECT item, marks FROM answers ORDER BY number"))

    def out(self) -> dict[int, int]:
        """The batch of each item that is handed out, and neither answered nor released."""
        query = """SELECT item, batch FROM handouts JOIN batches ON batch = batches.number
                   WHERE NOT released AND item NOT IN (SELECT item FROM answers)"""
        return dict(self.execute(query))


@contextmanager
def transaction(folder: Path, *, write: bool = False) -> Iterator[Records]:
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
        yield Records(connection, folder)
        connection.execute("COMMIT")


def _begin(connection: sqlite3.Connection, *, write: bool) -> None:
    """Take the lock now, so that no later statement has to wait for it."""
    for attempt in count():
        try:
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
def new_database(folder: Path, settings: dict[str, Any]) -> Iterator[Records]:
    """The file appears once the block has ended without an error."""
    with replacing(folder / FILE_NAME, overwrite=False) as draft, _connected(draft) as connection:
        header = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {current_version('project')};"
        connection.executescript(f"PRAGMA journal_mode = MEMORY; BEGIN; {header} {SCHEMA}")
        connection.executemany("INSERT INTO settings VALUES (?, ?)", [(k, json.dumps(v)) for k, v in settings.items()])
        yield Records(connection, folder)
        connection.execute("COMMIT")


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, timeout=PAUSE_SECONDS, isolation_level=None)) as connection:
            connection.execute("PRAGMA synchronous = EXTRA")  # a commit then outlasts a power cut too
            yield connection
    except sqlite3.Error as error:
        advice = " Is the disk full?" if "I/O" in str(error) else ""
        raise InputError(f"{path.parent / FILE_NAME}: {error}. Nothing was changed.{advice}") from error


def to_labels(verdicts: Any, n_tags: int) -> np.ndarray:
    """(N, L) of 1, 0 and NaN."""
    codes = np.frombuffer("".join(row.ljust(n_tags, "?") for row in verdicts).encode(), "S1").reshape(-1, n_tags)
    return np.where(codes == b"?", np.nan, codes == b"1").astype(np.float32)


def to_verdicts(y: np.ndarray) -> list[str]:
    return [row.tobytes().decode() for row in np.where(np.isnan(y), b"?", np.where(y == 1, b"1", b"0"))]
