"""Every query of a project's file. Items and tags are their positions."""

import json
import sqlite3
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from b2m_torch.errors import InputError
from b2m_torch.labelling.tag_set import StoredTag, TagSet

ORDINARY, AUDIT, POSTPONED, REMOVED = "", "audit", "postponed", "removed"  # the states of an item
LEASES_IN_A_BATCH = 25
TAKEN = "answers JOIN lessons ON lesson = lessons.number AND NOT undone"


class StoredAnswer(NamedTuple):
    item: int
    verdicts: str
    person: str
    settles: bool  # whether it was given in a review, with the other answers in sight
    time: str
    path: str | None


class Handout(NamedTuple):
    item: int
    batch: int
    suggested: str  # verdicts
    forecasts: bytes | None
    question: int | None  # the one tag that was asked about, of an item that had an answer
    person: str
    kind: str  # its batch's
    expires: float | None  # in seconds since 1970, for an item that the page holds
    is_out: bool  # neither answered by that person since, nor released, nor expired


class Store:
    """The file's content, inside one transaction."""

    def __init__(self, connection: sqlite3.Connection, folder: Path) -> None:
        self.folder, self._execute, self._execute_many = folder, connection.execute, connection.executemany

    def settings(self) -> dict[str, Any]:
        return {name: json.loads(value) for name, value in self._execute("SELECT name, value FROM settings")}

    def change_settings(self, **settings: Any) -> None:
        self._execute_many("REPLACE INTO settings VALUES (?, ?)", [(k, json.dumps(v)) for k, v in settings.items()])

    def tags(self) -> TagSet:
        query = "SELECT name, description, parent, merged_into, removed, former_names FROM tags ORDER BY position"
        return TagSet([StoredTag._make([*row[:5], json.loads(row[5])]) for row in self._execute(query)])

    def save_tags(self, tags: TagSet) -> None:
        self._execute("DELETE FROM tags")
        rows = [(position, *tag[:5], json.dumps(tag.former_names)) for position, tag in enumerate(tags.stored)]
        self._execute_many("INSERT INTO tags VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def n_items(self) -> int:
        return self._column("SELECT coalesce(max(position) + 1, 0) FROM items")[0]

    def ids(self) -> list[str]:
        return self._column("SELECT id FROM items ORDER BY position")

    def position(self, item_id: str) -> int:
        if not (found := self._column("SELECT position FROM items WHERE id = ?", item_id)):
            raise InputError(f"No item has the id {item_id[:80]!r}.")
        return found[0]

    def cells(self) -> list[str]:
        """Each item's own columns, as a JSON list."""
        return self._column("SELECT cells FROM items ORDER BY position")

    def items(self, positions: Iterable[int] | None = None) -> pd.DataFrame:
        """The items' own columns, indexed by their ids."""
        if positions is None:
            return item_table(self.ids(), self.cells(), self.settings()["columns"])
        query = "SELECT id, cells FROM items WHERE position = ?"
        rows = [self._execute(query, (int(position),)).fetchone() for position in positions]
        return item_table([row[0] for row in rows], [row[1] for row in rows], self.settings()["columns"])

    def vectors(self) -> list[bytes]:
        return self._column("SELECT numbers FROM vectors ORDER BY item")

    def guesses(self) -> list[str]:
        return self._column("SELECT cell FROM guesses ORDER BY item")

    def add_items(self, ids: list[str], cells: list[str], vectors: Iterable[bytes], guesses: Iterable[str]) -> None:
        start = self.n_items()
        rows = ((position, *row) for position, row in enumerate(zip(ids, cells, strict=True), start))
        self._execute_many("INSERT INTO items (position, id, cells) VALUES (?, ?, ?)", rows)
        self._execute_many("INSERT INTO vectors VALUES (?, ?)", enumerate(vectors, start))
        self._execute_many("INSERT INTO guesses VALUES (?, ?)", enumerate(guesses, start))

    def states(self) -> dict[int, str]:
        """Of the items that are not ordinary."""
        return dict(self._execute("SELECT position, state FROM items WHERE state != ''"))

    def state(self, item: int) -> str:
        return self._column("SELECT state FROM items WHERE position = ?", item)[0]

    def set_state(self, items: Iterable[int], state: str) -> None:
        self._execute_many("UPDATE items SET state = ? WHERE position = ?", [(state, int(item)) for item in items])

    def answers(self, item: int | None = None) -> list[StoredAnswer]:
        """All that were ever taken and not undone, or one item's, oldest first."""
        query = f"SELECT item, marks, person, settles, time, path FROM {TAKEN} {_only(item)} ORDER BY answers.number"
        return list(map(StoredAnswer._make, self._execute(query)))

    def counts(self) -> dict[str, int]:
        """Of the answered items, by their state."""
        query = f"""SELECT coalesce(state, ''), count(DISTINCT item) FROM {TAKEN}
                    LEFT JOIN items INDEXED BY items_by_state ON item = position AND state != '' GROUP BY 1"""
        return dict(self._execute(query))

    def last_change(self) -> tuple[object, ...]:
        """It differs whenever the answers, the items or the tags do."""
        lessons = self._execute("SELECT count(*), total(undone) FROM lessons").fetchone()
        return lessons, self.n_items(), self.states(), self.tags().stored

    def answered_by_another(self, person: str) -> list[int]:
        """A few random items that one other named person has answered in full, and that nobody has settled."""
        query = f"""SELECT item FROM {TAKEN} GROUP BY item
                    HAVING min(person) = max(person) AND min(person) NOT IN ('', ?) AND NOT max(settles)
                           AND NOT instr(min(marks), '?') ORDER BY random() LIMIT 10"""
        return self._column(query, person)

    def add_lesson(self, answers: dict[int, tuple[str, bool]], **about: object) -> None:
        """A file or a call, with each item's verdicts and whether they settle it."""
        number = self._insert("lessons", **about)
        rows = [(item, number, *answer) for item, answer in answers.items()]
        self._execute_many("INSERT INTO answers (item, lesson, marks, settles) VALUES (?, ?, ?, ?)", rows)
        self._execute_many("DELETE FROM reviews WHERE item = ?", [(item,) for item in answers])

    def has_request(self, request: str) -> bool:
        return bool(self._column("SELECT 1 FROM lessons WHERE request = ?", request))

    def undo(self, request: str, person: str) -> list[int]:
        """Set that lesson aside, if it is this person's, and give its items."""
        lesson = "SELECT number FROM lessons WHERE request = ? AND person = ?"
        self._execute(f"UPDATE lessons SET undone = 1 WHERE number IN ({lesson})", (request, person))
        return self._column(f"SELECT item FROM answers WHERE lesson IN ({lesson})", request, person)

    def lessons(self) -> list[dict[str, Any]]:
        return self._records("SELECT * FROM lessons WHERE digest IS NOT NULL ORDER BY number")

    def in_review(self) -> set[int]:
        return set(self._column("SELECT item FROM reviews"))

    def put_in_review(self, items: Iterable[int]) -> None:
        self._execute_many("REPLACE INTO reviews VALUES (?)", [(int(item),) for item in items])

    def batches(self) -> list[dict[str, Any]]:
        return self._records("SELECT * FROM batches ORDER BY number")

    def handouts(self, item: int | None = None) -> list[Handout]:
        query = f"""SELECT item, batch, marks, forecasts, question, person, kind, expires,
                           NOT released AND state NOT IN ('postponed', 'removed') AND coalesce(expires > ?, 1)
                           AND NOT EXISTS (
                               SELECT 1 FROM {TAKEN} WHERE answers.item = handouts.item AND answers.number > last_answer
                               AND (lessons.person = batches.person OR '' IN (lessons.person, batches.person)))
                    FROM handouts JOIN batches ON batch = batches.number JOIN items ON item = position {_only(item)}
                    ORDER BY batch"""
        return list(map(Handout._make, self._execute(query, (time.time(),))))

    def out(self, item: int | None = None) -> list[Handout]:
        return [handout for handout in self.handouts(item) if handout.is_out]

    def add_batch(self, handouts: Iterable[tuple[int, str, bytes | None, int | None]], **about: object) -> int:
        """Its number. A handout is an item, the suggested verdicts, any forecasts, and any question."""
        (last_answer,) = self._column("SELECT coalesce(max(number), 0) FROM answers")
        number = self._insert("batches", last_answer=last_answer, **about)
        self._execute_many("INSERT INTO handouts VALUES (?, ?, ?, ?, ?, NULL)", [(number, *row) for row in handouts])
        return number

    def lease(self, handout: tuple[int, str, bytes | None, int | None], seconds: float, **about: Any) -> None:
        """Hand one item out for a while. It joins the person's last such batch, if that is newer than its past."""
        query = """SELECT batch FROM handouts
                   WHERE batch = (SELECT max(number) FROM batches WHERE person = ? AND kind = ? AND NOT released)
                   GROUP BY batch HAVING count(*) < ? AND count(expires)"""
        is_new = not self.answers(handout[0]) and not self.handouts(handout[0])
        found = self._column(query, about["person"], about["kind"], LEASES_IN_A_BATCH) if is_new else []
        number = found[0] if found else self.add_batch([], **about)
        self._execute("INSERT INTO handouts VALUES (?, ?, ?, ?, ?, ?)", (number, *handout, time.time() + seconds))

    def take_back(self, person: str, item: int | None = None) -> int:
        """End the person's leases, or that of one item. Gives the number that were open."""
        held = [h for h in self.out(item) if h.person == person and h.expires is not None]
        self._execute_many("UPDATE handouts SET expires = 0 WHERE item = ? AND batch = ?", [h[:2] for h in held])
        return len(held)

    def release(self, batch: int) -> None:
        self._execute("UPDATE batches SET released = 1 WHERE number = ?", (int(batch),))

    def _column(self, query: str, *values: object) -> list[Any]:
        return [row[0] for row in self._execute(query, values)]

    def _records(self, query: str) -> list[dict[str, Any]]:
        cursor = self._execute(query)
        return [dict(zip((column[0] for column in cursor.description), row, strict=True)) for row in cursor]

    def _insert(self, table: str, **values: object) -> int:
        """A row of batches or lessons, which gets the time and the next number."""
        values["time"] = datetime.now(UTC).isoformat(timespec="seconds")
        query = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
        return self._execute(query, tuple(values.values())).lastrowid or 0


def _only(item: int | None) -> str:
    return "" if item is None else f"WHERE item = {int(item)}"


def item_table(ids: list[str], cells: list[str], columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame(json.loads(f"[{','.join(cells)}]"), pd.Index(ids, name="item_id"), columns, dtype=object)
