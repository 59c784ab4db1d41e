"""The queries of a project's file, but for those that change an item's state. Items and tags are their positions."""

import json
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from b2m_torch.errors import InputError
from b2m_torch.items.layout import Layout
from b2m_torch.labelling.store.checksums import Watched
from b2m_torch.labelling.store.tag_set import StoredTag, TagSet

ORDINARY, AUDIT, POSTPONED, REMOVED = "", "audit", "postponed", "removed"  # the states of an item
STATE = "CASE WHEN removed THEN 'removed' ELSE state END"  # a removed item keeps the state that it will come back to
WITHDRAWN = 2  # in the column `removed`, for an item whose adding was undone
AS_BEFORE = "."  # among the verdicts of an answer on one tag. `Answers` fills these in.
TAKEN = "answers JOIN lessons ON lesson = lessons.number AND NOT undone"


class StoredAnswer(NamedTuple):
    item: int
    verdicts: str  # 1, 0 or ? for each stored tag, and - for one that came later and has not been judged
    person: str
    settles: bool  # whether it was given in a review, with the other answers in sight
    is_partial: bool = False  # whether only one tag was judged
    is_unaware: bool = False  # of a settlement that stood when it arrived
    number: int = 0
    time: str = ""
    path: str | None = None
    carried: tuple[str, ...] = ()  # the other people whose verdicts an answer on one tag has taken over

    @property
    def authors(self) -> tuple[str, ...]:
        return *self.carried, self.person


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


class Filling(NamedTuple):
    """An item's cells, as they are stored, before and after its blank ones were filled in."""

    item: int
    before: str
    after: str


class Store:
    """The file's content, inside one transaction."""

    def __init__(self, connection: sqlite3.Connection | Watched, folder: Path) -> None:
        self.folder, self.execute, self.execute_many = folder, connection.execute, connection.executemany

    def settings(self) -> dict[str, Any]:
        return {name: json.loads(value) for name, value in self.execute("SELECT name, value FROM settings")}

    def change_settings(self, **settings: Any) -> None:
        self.execute_many("REPLACE INTO settings VALUES (?, ?)", [(k, json.dumps(v)) for k, v in settings.items()])

    def layout(self) -> Layout:
        return Layout.among(self.settings())

    def tags(self) -> TagSet:
        query = """SELECT name, description, parent, merged_into, removed, group_name, former_names
                   FROM tags ORDER BY position"""
        return TagSet([StoredTag._make([*row[:6], json.loads(row[6])]) for row in self.execute(query)])

    def save_tags(self, tags: TagSet) -> None:
        self.execute("DELETE FROM tags")
        rows = [
            (position, *tag[:5], json.dumps(tag.former_names), tag.group) for position, tag in enumerate(tags.stored)
        ]
        self.execute_many("INSERT INTO tags VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def change_tags(self, tags: TagSet) -> None:
        """In a way that can be undone."""
        if tags.stored != (before := self.tags().stored):
            self.execute("INSERT INTO tag_changes (tags_before) VALUES (?)", (json.dumps(before),))
            self.save_tags(tags)

    def tags_before(self) -> TagSet | None:
        """As they were before the last change that has not been undone."""
        found = self.column("SELECT tags_before FROM tag_changes ORDER BY number DESC LIMIT 1")
        return TagSet(list(map(StoredTag._make, json.loads(found[0])))) if found else None

    def undo_tag_change(self) -> str:
        """Says what it was."""
        if (before := self.tags_before()) is None:
            raise InputError("There is no change of the tags to undo.")
        self.execute("DELETE FROM tag_changes WHERE number = (SELECT max(number) FROM tag_changes)")
        self.save_tags((tags := self.tags()).back_to(before))
        return tags.change_since(before)

    def n_items(self) -> int:
        return self.column("SELECT coalesce(max(position) + 1, 0) FROM items")[0]

    def ids(self) -> list[str]:
        return self.column("SELECT id FROM items ORDER BY position")

    def id_of(self, item: int) -> str:
        return self.column("SELECT id FROM items WHERE position = ?", int(item))[0]

    def position(self, item_id: str) -> int:
        if not (found := self.column("SELECT position FROM items WHERE id = ?", item_id)):
            raise InputError(f"No item has the id {item_id[:80]!r}.")
        return found[0]

    def cells(self) -> list[str]:
        """Each item's own columns, as a JSON list."""
        return self.column("SELECT cells FROM items ORDER BY position")

    def items(self, positions: Iterable[int] | None = None) -> pd.DataFrame:
        """The items' own columns, indexed by their ids."""
        if positions is None:
            return item_table(self.ids(), self.cells(), self.layout(), self.folder)
        query = "SELECT id, cells FROM items WHERE position = ?"
        rows = [self.execute(query, (int(position),)).fetchone() for position in positions]
        return item_table([row[0] for row in rows], [row[1] for row in rows], self.layout(), self.folder)

    def vectors(self) -> list[bytes]:
        return self.column("SELECT numbers FROM vectors ORDER BY item")

    def add_items(self, ids: list[str], cells: list[str], vectors: Iterable[bytes]) -> None:
        start = self.n_items()
        rows = ((position, *row) for position, row in enumerate(zip(ids, cells, strict=True), start))
        self.execute_many("INSERT INTO items (position, id, cells) VALUES (?, ?, ?)", rows)
        self.execute_many("INSERT INTO vectors VALUES (?, ?)", enumerate(vectors, start))

    def change_cells(self, cells: dict[int, str]) -> None:
        if cells:
            self.execute_many("UPDATE items SET cells = ? WHERE position = ?", [(own, n) for n, own in cells.items()])
            self.change_settings(n_fillings=self.settings().get("n_fillings", 0) + 1)  # by which an open page notices

    def states(self) -> dict[int, str]:
        """Of the items that are not ordinary."""
        states = dict(self.execute("SELECT position, state FROM items WHERE state != ''"))
        return states | dict.fromkeys(self.column("SELECT position FROM items WHERE removed"), REMOVED)

    def withdrawn(self) -> set[int]:
        return set(self.column("SELECT position FROM items WHERE removed AND removed = ?", WITHDRAWN))

    def state(self, item: int) -> str:
        return self.column(f"SELECT {STATE} FROM items WHERE position = ?", item)[0]

    def answers(self, item: int | None = None) -> list[StoredAnswer]:
        """All that were ever taken and not undone, or one item's, oldest first."""
        query = f"""SELECT item, marks, person, settles, partial, unaware, answers.number, time, path
                    FROM {TAKEN} {_only(item)} ORDER BY answers.number"""
        found, n_at_first = [], dict[int, int]()
        for own, marks, *more in self.execute(query):
            n = n_at_first.setdefault(own, len(marks))
            found.append(StoredAnswer(own, marks[:n] + marks[n:].replace("?", "-"), *more))
        return found

    def counts(self) -> dict[str, int]:
        """Of the items that have a whole answer, by their state."""
        states, query = self.states(), f"SELECT DISTINCT item FROM {TAKEN} WHERE NOT partial"
        return Counter(states.get(item, ORDINARY) for item in self.column(query))

    def last_change(self) -> tuple[object, ...]:
        """It differs whenever the answers, the guesses, the items or the tags do."""
        lessons = self.execute("SELECT count(*), (SELECT total(turns) FROM actions) FROM lessons").fetchone()
        guesses = self.execute(
            "SELECT count(item), (SELECT count(*) FROM examples), (SELECT count(tag) FROM themes) FROM replies"
        ).fetchone()
        return lessons, guesses, self.n_items(), self.states(), self.tags().stored

    def answered_by_another(self, person: str) -> list[int]:
        """A few random items that one other named person has answered in full, and that nobody has settled."""
        query = f"""SELECT item FROM {TAKEN} GROUP BY item
                    HAVING min(person) = max(person) AND min(person) NOT IN ('', ?) AND NOT max(settles)
                           AND NOT instr(min(marks) FILTER (WHERE NOT partial), '?') ORDER BY random() LIMIT 10"""
        return self.column(query, person)

    def last_lesson(self) -> int:
        return self.column("SELECT coalesce(max(number), 0) FROM lessons")[0]

    def has_request(self, request: str) -> bool:
        return bool(self.column("SELECT 1 FROM lessons WHERE request = ?", request))

    def lessons(self) -> list[dict[str, Any]]:
        return self._records("SELECT * FROM lessons WHERE digest IS NOT NULL AND NOT undone ORDER BY number")

    def in_review(self) -> set[int]:
        return set(self.column("SELECT item FROM reviews"))

    def batches(self) -> list[dict[str, Any]]:
        return self._records("SELECT * FROM batches ORDER BY number")

    def handouts(self, item: int | None = None) -> list[Handout]:
        query = f"""SELECT item, batch, marks, forecasts, question, person, kind, expires,
                           NOT released AND state != 'postponed' AND NOT removed AND coalesce(expires > ?, 1)
                           AND NOT EXISTS (
                               SELECT 1 FROM {TAKEN} WHERE answers.item = handouts.item AND answers.number > last_answer
                               AND (lessons.person = batches.person OR '' IN (lessons.person, batches.person)))
                    FROM handouts JOIN batches ON batch = batches.number JOIN items ON item = position {_only(item)}
                    ORDER BY batch"""
        return list(map(Handout._make, self.execute(query, (time.time(),))))

    def out(self, item: int | None = None) -> list[Handout]:
        return [handout for handout in self.handouts(item) if handout.is_out]

    def column(self, query: str, *values: object) -> list[Any]:
        return [row[0] for row in self.execute(query, values)]

    def _records(self, query: str) -> list[dict[str, Any]]:
        cursor = self.execute(query)
        return [dict(zip((column[0] for column in cursor.description), row, strict=True)) for row in cursor]


def now() -> str:
    """The time, as the file's rows have it."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def _only(item: int | None) -> str:
    return "" if item is None else f"WHERE item = {int(item)}"


def item_table(ids: list[str], cells: list[str], layout: Layout, folder: Path) -> pd.DataFrame:
    table = pd.DataFrame(
        json.loads(f"[{','.join(cells)}]"), pd.Index(ids, name="item_id"), layout.columns, dtype=object
    )
    if column := layout.image_column:  # the project's own images have relative paths, so that it can be moved
        table[column] = [path and str(folder.absolute() / path) for path in table[column]]
    return table
