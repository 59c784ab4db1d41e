"""Migrations of a project's SQLite file. Each runs inside a transaction, so it uses no `executescript`."""

import json
import sqlite3


def project_2(connection: sqlite3.Connection) -> None:
    connection.execute("ALTER TABLE tags ADD COLUMN description TEXT NOT NULL DEFAULT ''")
    connection.execute("ALTER TABLE lessons ADD COLUMN place TEXT")
    connection.execute("CREATE TABLE guesses (item INTEGER PRIMARY KEY REFERENCES items, cell TEXT NOT NULL)")

    settings = {name: json.loads(value) for name, value in connection.execute("SELECT name, value FROM settings")}
    (n_bytes,) = connection.execute("SELECT max(length(numbers)) FROM vectors").fetchone()
    block = "embeddings" if settings["vector_width"] else "metadata"
    changed = {
        "blocks": {block: n_bytes // int(settings["vector_type"][-1])} if n_bytes else {},
        "encoder": settings["encoder"] and {"name": settings["encoder"]},
        "image_column": None,
        "guess_column": None,
    }
    connection.executemany("REPLACE INTO settings VALUES (?, ?)", [(k, json.dumps(v)) for k, v in changed.items()])
