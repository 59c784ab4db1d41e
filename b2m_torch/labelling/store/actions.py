"""What each person did on the page, with all that is needed to undo and redo it."""

import json
from typing import Any, Literal, NamedTuple

from b2m_torch.labelling.store.queries import Store, now

Kind = Literal["answers", "many", "checks", "tags", "items", "model", "settings"]


class Action(NamedTuple):
    request: str  # names it
    person: str
    kind: Kind
    words: str  # with the names that the tags had then
    item: int | None  # if it is about one
    number: int = 0
    time: str = ""
    turns: int = 0  # how often it was undone or redone

    @property
    def is_undone(self) -> bool:
        return self.turns % 2 == 1


COLUMNS = ", ".join(Action._fields)


def add(store: Store, action: Action, effects: dict[str, Any]) -> None:
    values = (action.request, action.person, action.kind, action.words, action.item, now(), json.dumps(effects))
    store.execute(f"INSERT INTO actions ({COLUMNS}, effects) VALUES (?, ?, ?, ?, ?, NULL, ?, 0, ?)", values)


def find(store: Store, request: str, person: str) -> Action | None:
    query = f"SELECT {COLUMNS} FROM actions WHERE request = ? AND person = ?"
    row = store.execute(query, (request, person)).fetchone()
    return row and Action._make(row)


def of_person(store: Store, person: str, kind: Kind | None) -> list[Action]:
    """The latest first."""
    query = f"SELECT {COLUMNS} FROM actions WHERE person = ? AND kind = coalesce(?, kind) ORDER BY number DESC"
    return list(map(Action._make, store.execute(query, (person, kind))))


def of_kind(store: Store, kind: Kind) -> list[Action]:
    """Everybody's, the latest first."""
    query = f"SELECT {COLUMNS} FROM actions WHERE kind = ? ORDER BY number DESC"
    return list(map(Action._make, store.execute(query, (kind,))))


def items_with(store: Store, phrase: str) -> set[int]:
    """The items of any action whose cells have this phrase, which is case-folded."""
    rows = store.execute("SELECT position, cells FROM items WHERE position IN (SELECT item FROM actions)")
    return {item for item, cells in rows if phrase in cells.casefold()}


def effects_of(store: Store, action: Action) -> dict[str, Any]:
    (text,) = store.column("SELECT effects FROM actions WHERE number = ?", action.number)
    return json.loads(text)


def count_turn(store: Store, action: Action) -> None:
    store.execute("UPDATE actions SET turns = turns + 1 WHERE number = ?", (action.number,))
