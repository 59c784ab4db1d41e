"""Migrations of a project's SQLite file. Each runs inside a transaction, so it uses no `executescript`."""

import json
import sqlite3


def project_2(connection: sqlite3.Connection) -> None:
    text, number = "TEXT NOT NULL DEFAULT", "INTEGER NOT NULL DEFAULT 0"
    new_columns = {
        "tags": [
            f"description {text} ''",
            "parent INTEGER",
            "merged_into INTEGER",
            f"removed {number}",
            f"former_names {text} '[]'",
        ],
        "items": [f"state {text} ''"],
        "batches": [f"kind {text} 'informative'", f"person {text} ''", f"last_answer {number}"],
        "handouts": ["question INTEGER", "expires REAL"],
        "lessons": ["place TEXT", f"person {text} ''", "request TEXT", f"undone {number}"],
        "answers": [f"settles {number}"],
    }
    for table, columns in new_columns.items():
        for column in columns:
            connection.execute(f"ALTER TABLE {table} ADD COLUMN {column}")
    connection.execute("CREATE TABLE guesses (item INTEGER PRIMARY KEY REFERENCES items, cell TEXT NOT NULL)")
    connection.execute("CREATE TABLE reviews (item INTEGER PRIMARY KEY REFERENCES items)")
    connection.execute("CREATE INDEX answers_by_item ON answers (item)")
    connection.execute("CREATE INDEX answers_by_lesson ON answers (lesson)")
    connection.execute("CREATE INDEX handouts_by_batch ON handouts (batch)")
    connection.execute("CREATE INDEX items_by_state ON items (state) WHERE state != ''")
    connection.execute("CREATE UNIQUE INDEX lessons_by_request ON lessons (request)")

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


def project_3(connection: sqlite3.Connection) -> None:
    connection.execute("ALTER TABLE tags ADD COLUMN group_name TEXT NOT NULL DEFAULT ''")
    connection.execute("ALTER TABLE items ADD COLUMN removed INTEGER NOT NULL DEFAULT 0")
    connection.execute("CREATE INDEX removed_items ON items (removed) WHERE removed")
    # A removed item had no other state. If its audit was released, its answer may have come later, so it stays out.
    connection.execute("""
        UPDATE items SET removed = 1, state = coalesce((
            SELECT CASE WHEN kind = 'audit' AND NOT released THEN 'audit' END
            FROM handouts JOIN batches ON batch = number WHERE item = position AND kind != 'review' ORDER BY batch DESC
        ), '') WHERE state = 'removed'
    """)
