"""Noticing damage. SQLite checks how its pages fit together, but not what they hold.

The file keeps the sum of a CRC of each row, so a write has to look only at the rows that it changes.
"""

import re
import sqlite3
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

MODULUS = 2**62
WRITTEN = re.compile(r"\b(?:INTO|UPDATE|DELETE FROM) (\w+)")


def broken_structure(connection: sqlite3.Connection, path: Path) -> str | None:
    (n_pages,), (page_size,) = (connection.execute(f"PRAGMA {name}").fetchone() for name in ("page_count", "page_size"))
    if path.stat().st_size < n_pages * page_size:
        return "it is cut short"
    (verdict,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
    return None if verdict == "ok" else verdict


def changed_content(connection: sqlite3.Connection) -> str | None:
    is_same = connection.execute("SELECT value FROM checksum").fetchall() == [(_total(connection),)]
    return None if is_same else "its content does not match its checksum"


def record(connection: sqlite3.Connection) -> None:
    connection.execute("DELETE FROM checksum")
    connection.execute("INSERT INTO checksum VALUES (?)", (_total(connection),))


class Watched:
    """A connection whose writes keep the checksum current, through triggers that count each row in and out.

    A table gets its triggers when it is first written, as making them all would take longer than most writes.
    """

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection, self._change, self.written = connection, 0, set[str]()
        connection.create_function("count_row", -1, self._count)
        connection.execute("PRAGMA recursive_triggers = ON")  # so that REPLACE counts the row that it deletes

    def execute(self, query: str, values: Any = ()) -> sqlite3.Cursor:
        return self._connection.execute(self._watching(query), values)

    def executemany(self, query: str, rows: Iterable[Any]) -> sqlite3.Cursor:
        return self._connection.executemany(self._watching(query), rows)

    def finish(self) -> None:
        if self._change:
            self._connection.execute("UPDATE checksum SET value = (value + ?) % ?", (self._change % MODULUS, MODULUS))

    def _count(self, sign: int, *row: object) -> None:
        self._change += sign * _of_row(row)

    def _watching(self, query: str) -> str:
        for table in set(WRITTEN.findall(query)) - self.written:
            self.written.add(table)
            columns = [column[1] for column in self._connection.execute(f"PRAGMA table_info({table})")]
            old, new = (
                f"SELECT count_row({sign}, '{table}', {', '.join(f'{row}.{column}' for column in columns)});"
                for sign, row in ((-1, "old"), (1, "new"))
            )
            for event, steps in {"INSERT": new, "DELETE": old, "UPDATE": old + new}.items():
                self._connection.execute(
                    f"CREATE TEMP TRIGGER {table}_{event} AFTER {event} ON {table} BEGIN {steps} END"
                )
        return query


def _total(connection: sqlite3.Connection) -> int:
    queries = [f"SELECT '{table}', * FROM {table}" for table in _tables(connection)]
    rows = (connection.execute(query) for query in [*queries, "SELECT name, sql FROM sqlite_master"])
    return sum(sum(map(_of_row, each)) for each in rows) % MODULUS


def _tables(connection: sqlite3.Connection) -> list[str]:
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'checksum' AND name NOT GLOB '*[^a-z_]*'"
    return [name for (name,) in connection.execute(query)]


def _of_row(row: tuple[object, ...]) -> int:
    crc = 0
    for value in row:
        crc = zlib.crc32(value if isinstance(value, bytes) else f"{type(value).__name__}{value}".encode(), crc)
    return crc
