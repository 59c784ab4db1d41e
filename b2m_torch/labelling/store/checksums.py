"""Noticing damage. SQLite checks how its pages fit together, but not what they hold.

The file keeps the sum of a CRC of each row, so a write has to look only at the rows that it changes. The sum covers
the tables and indexes that are named beside it, and not what a database viewer may add.
"""

import re
import sqlite3
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from b2m_torch.storage.project_migrations import OBJECTS_3

MODULUS = 2**62
WRITTEN = re.compile(r"\b(?:INTO|UPDATE|DELETE FROM) (\w+)")
MOST_KEPT_BYTES = 2**22  # of the rows that one transaction changes


class State(NamedTuple):
    revision: int  # the number of transactions that have changed the file
    checksum: int


class ChangedRow(NamedTuple):
    table: str
    old: Sequence[object]  # empty for a row that was inserted
    new: Sequence[object]  # empty for a row that was deleted


def state_of(connection: sqlite3.Connection) -> State:
    return State(*connection.execute("SELECT max(revision), max(value) FROM checksum").fetchone())


def broken_structure(connection: sqlite3.Connection, path: Path) -> str | None:
    (n_pages,) = connection.execute("PRAGMA page_count").fetchone()
    (page_size,) = connection.execute("PRAGMA page_size").fetchone()
    (mode,) = connection.execute("PRAGMA journal_mode").fetchone()
    if mode != "wal" and path.stat().st_size < n_pages * page_size:  # in WAL mode, new pages wait in another file
        return "it is cut short"
    (verdict,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
    return None if verdict == "ok" else verdict


def changed_content(connection: sqlite3.Connection) -> str | None:
    match connection.execute("SELECT value, revision, objects FROM checksum").fetchall():
        case [(value, int(revision), str(objects))] if value == _value(connection, revision, objects):
            return None
    return "its content does not match its checksum"


def changed_content_3(connection: sqlite3.Connection) -> str | None:
    """Check a file of format 3. Its sum was made of all that the file had then, which a viewer may have added to."""
    stored = connection.execute("SELECT value FROM checksum").fetchall()
    owners = dict(connection.execute("SELECT name, tbl_name FROM sqlite_master"))
    automatic = [name for name, table in owners.items() if table in OBJECTS_3 and str(name).startswith("sqlite_auto")]
    is_same = any(stored == [(_total(connection, names),)] for names in ([*OBJECTS_3, *automatic], list(owners)))
    return None if is_same else "its content does not match its checksum"


def record(connection: sqlite3.Connection, names: list[str]) -> None:
    """Sum the tables and indexes with these names anew, as one more revision."""
    (revision,) = connection.execute("SELECT coalesce(max(revision), 0) + 1 FROM checksum").fetchone()
    objects = " ".join(names)
    connection.execute("DELETE FROM checksum")
    connection.execute(
        "INSERT INTO checksum VALUES (?, ?, ?)", (_value(connection, revision, objects), revision, objects)
    )


def columns_of(connection: sqlite3.Connection, table: str) -> list[str]:
    return [name for (name,) in connection.execute("SELECT name FROM pragma_table_info(?)", (table,))]


class Watched:
    """A connection whose writes keep the checksum current, through triggers that count each row in and out.

    A table gets its triggers when it is first written, as making them all would take longer than most writes.
    """

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.written = set[str]()
        self.rows: list[ChangedRow] | None = []  # in order, or None if they are too many to keep
        self._connection = connection
        self._change = 0
        self._n_bytes = 0
        connection.create_function("count_row", -1, self._count)
        connection.execute("PRAGMA recursive_triggers = ON")  # so that REPLACE counts the row that it deletes

    def execute(self, query: str, values: Any = ()) -> sqlite3.Cursor:
        return self._connection.execute(self._watching(query), values)

    def executemany(self, query: str, rows: Iterable[Any]) -> sqlite3.Cursor:
        return self._connection.executemany(self._watching(query), rows)

    def finish(self) -> bool:
        """Make a revision of the writes since the last one, and say whether they changed anything."""
        if not self._change:
            return False
        query = "UPDATE checksum SET value = (value + ? + 1) % ?, revision = revision + 1"
        self._connection.execute(query, (self._change % MODULUS, MODULUS))
        self._change = 0
        return True

    def _count(self, table: str, n_old: int, *values: object) -> None:
        old = values[:n_old]
        new = values[n_old:]
        if old:
            self._change -= _of_row((table, *old))
        if new:
            self._change += _of_row((table, *new))
        if self.rows is not None:
            self.rows.append(ChangedRow(table, old, new))
            self._n_bytes += sum(len(value) if isinstance(value, str | bytes) else 8 for value in values)
            if self._n_bytes > MOST_KEPT_BYTES:
                self.rows = None

    def _watching(self, query: str) -> str:
        for table in set(WRITTEN.findall(query)) - self.written:
            self.written.add(table)
            columns = columns_of(self._connection, table)
            old = [f"old.{column}" for column in columns]
            new = [f"new.{column}" for column in columns]
            for event, values in {"INSERT": new, "DELETE": old, "UPDATE": old + new}.items():
                n_old = 0 if event == "INSERT" else len(old)
                step = f"SELECT count_row('{table}', {n_old}, {', '.join(values)});"
                self._connection.execute(
                    f"CREATE TEMP TRIGGER {table}_{event} AFTER {event} ON {table} BEGIN {step} END"
                )
        return query


def _value(connection: sqlite3.Connection, revision: int, objects: str) -> int:
    return (_total(connection, objects.split()) + _of_row((objects,)) + revision) % MODULUS


def _total(connection: sqlite3.Connection, names: list[str]) -> int:
    """The sum over the definitions of these tables and indexes, and over the tables' rows."""
    total = 0
    for kind, name, definition in connection.execute("SELECT type, name, sql FROM sqlite_master").fetchall():
        if name not in names:
            continue
        total += _of_row((name, definition))
        if kind == "table" and name != "checksum" and re.fullmatch("[a-z_]+", name):
            total += sum(map(_of_row, connection.execute(f"SELECT '{name}', * FROM \"{name}\"")))
    return total % MODULUS


def _of_row(row: tuple[object, ...]) -> int:
    crc = 0
    for value in row:
        crc = zlib.crc32(value if isinstance(value, bytes) else f"{type(value).__name__}{value}".encode(), crc)
    return crc
