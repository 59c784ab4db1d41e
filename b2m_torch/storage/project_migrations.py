"""Migrations of a project's SQLite file. Each runs inside a transaction, so it uses no `executescript`."""

import json
import random
import re
import sqlite3
from itertools import count, pairwise

OBJECTS_3 = (
    *("settings", "tags", "items", "vectors", "guesses", "reviews", "batches", "handouts", "lessons", "answers"),
    *("draws", "teachers", "replies", "examples", "themes", "tag_changes", "checksum"),
    *("draws_by_rank", "answers_by_item", "answers_by_lesson", "handouts_by_batch", "items_by_state"),
    *("removed_items", "lessons_by_request"),
)  # the tables and indexes of version 3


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
    for column in ("partial", "unaware"):
        connection.execute(f"ALTER TABLE answers ADD COLUMN {column} INTEGER NOT NULL DEFAULT 0")
    # One tag that was given in Browse left a blank handout, in a batch that was released at once.
    connection.execute("""
        UPDATE answers SET partial = 1 WHERE instr(marks, '?')
        AND lesson IN (SELECT number FROM lessons WHERE request IS NOT NULL)
        AND item IN (SELECT item FROM handouts JOIN batches ON batch = batches.number
                     WHERE kind = 'search' AND released AND expires IS NULL AND trim(handouts.marks, '?') = '')
    """)
    connection.execute("CREATE TABLE tag_changes (number INTEGER PRIMARY KEY, tags_before TEXT NOT NULL)")
    connection.execute("CREATE TABLE checksum (value INTEGER NOT NULL)")
    columns = "item INTEGER PRIMARY KEY REFERENCES items, cohort INTEGER NOT NULL, rank REAL NOT NULL"
    connection.execute(f"CREATE TABLE draws ({columns}, drawn INTEGER NOT NULL)")
    connection.execute("CREATE INDEX draws_by_rank ON draws (rank)")
    _rank_audits(connection)
    costs = ", ".join(f"{name} INTEGER NOT NULL DEFAULT 0" for name in ("calls", "tokens", "items"))
    for table, columns in {
        "teachers": f"name TEXT NOT NULL, tags TEXT NOT NULL, {costs}",
        "replies": "teacher INTEGER NOT NULL, digest INTEGER NOT NULL, item INTEGER, scores BLOB, gap TEXT",
        "themes": "name TEXT NOT NULL, description TEXT NOT NULL, items BLOB NOT NULL, "
        "state TEXT NOT NULL, tag INTEGER",
        "examples": "teacher INTEGER NOT NULL, tag INTEGER, text TEXT, scores BLOB",
    }.items():
        connection.execute(f"CREATE TABLE {table} (number INTEGER PRIMARY KEY, {columns})")


def project_4(connection: sqlite3.Connection) -> None:
    """The store then reads a guess column as a teacher's replies, and chooses again among the guessed texts."""
    connection.execute("DROP TABLE checksum")  # the store fills it after the last migration
    connection.execute(
        "CREATE TABLE checksum (value INTEGER NOT NULL, revision INTEGER NOT NULL, objects TEXT NOT NULL)"
    )
    _free_name(connection, "checks")
    connection.execute("""CREATE TABLE checks (
        number INTEGER PRIMARY KEY, key INTEGER NOT NULL, item_id TEXT NOT NULL, is_own INTEGER NOT NULL,
        parts TEXT NOT NULL, probability REAL NOT NULL, sheet INTEGER, is_out INTEGER NOT NULL, verdict TEXT NOT NULL,
        person TEXT NOT NULL, time TEXT NOT NULL, request TEXT, replaced TEXT NOT NULL DEFAULT ''
    )""")
    _free_name(connection, "actions")
    connection.execute("""CREATE TABLE actions (
        number INTEGER PRIMARY KEY, request TEXT NOT NULL UNIQUE, person TEXT NOT NULL, kind TEXT NOT NULL,
        words TEXT NOT NULL, item INTEGER, time TEXT NOT NULL, turns INTEGER NOT NULL, effects TEXT NOT NULL
    )""")
    connection.execute("ALTER TABLE draws ADD COLUMN left_at REAL")
    # An item that was not drawn had left the pool before each audit's batch that came after its first answer.
    connection.execute("""
        WITH reached AS MATERIALIZED (
            SELECT last_answer, max(rank) AS reach FROM batches JOIN handouts ON batch = number JOIN draws USING (item)
            WHERE kind = 'audit' AND drawn GROUP BY number
        )
        UPDATE draws SET left_at = (
            SELECT coalesce(max(reach), 0) FROM reached
            WHERE last_answer < (SELECT min(number) FROM answers WHERE answers.item = draws.item)
        ) WHERE NOT drawn AND item IN (SELECT item FROM answers)
    """)


def _free_name(connection: sqlite3.Connection, name: str) -> None:
    """Give another name to a user's own table, view or index, if it has the name that a new table needs."""
    query = "SELECT lower(name), type, sql FROM sqlite_master WHERE type != 'trigger'"
    taken = {own: (kind, definition) for own, kind, definition in connection.execute(query)}
    if name not in taken:
        return
    kind, definition = taken[name]
    other = next(f"{name}_{number}" for number in count(1) if f"{name}_{number}" not in taken)
    if kind == "table":
        connection.execute(f"ALTER TABLE {name} RENAME TO {other}")
    else:
        connection.execute(f"DROP {kind} {name}")
        connection.execute(re.sub(rf"\b{name}\b", other, definition, count=1, flags=re.IGNORECASE))


def _rank_audits(connection: sqlite3.Connection) -> None:
    """Version 2 kept no scope. Where items were added after an audit, it reaches only as far as its last item."""
    answered = "SELECT item FROM answers JOIN lessons ON lesson = lessons.number AND NOT undone"
    query = f"""SELECT item, max(time) FROM handouts JOIN batches ON batch = number JOIN items ON item = position
                WHERE kind = 'audit' AND state = 'audit' GROUP BY item ORDER BY item NOT IN ({answered}), min(batch)"""
    if not (drawn := dict(connection.execute(query))):
        return
    query = f"SELECT position FROM items WHERE state != 'audit' AND NOT removed AND position NOT IN ({answered})"
    random.Random(0).shuffle(others := [item for (item,) in connection.execute(query)])
    query = "SELECT time FROM lessons WHERE number > 1 AND said = '{}' AND n_blank = 1 AND time >= ? ORDER BY time"
    additions = [time for (time,) in connection.execute(query, (min(drawn.values()),))]
    ends = sorted({max(item for item in drawn if drawn[item] <= time) for time in additions})
    if not additions or max(drawn.values()) > additions[-1]:
        ends.append(max([*drawn, *others]))
    for cohort, (start, end) in enumerate(pairwise([-1, *ends])):
        own = [item for item in (*drawn, *others) if start < item <= end]
        rows = [(item, cohort, (place + 0.5) / len(own), item in drawn) for place, item in enumerate(own)]
        connection.executemany("INSERT INTO draws VALUES (?, ?, ?, ?)", rows)
