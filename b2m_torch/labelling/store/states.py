"""The one place where an item's state changes.

out        with a person, from a handout until they answer, it is given back or released, or a lease ends
answered   a whole answer stands, not just one tag's; `Answers` works out if it is disputed, or settled by a review
audit      last handed out at random while unanswered. It leaves only if it comes back with no answer.
postponed  unanswered and set aside, until it is handed out or answered, or all batches are released
removed    takes no answer and is never out. It comes back in the state that it had.
"""

import time
from collections.abc import Iterable, Sequence
from typing import Any

from b2m_torch.errors import InputError
from b2m_torch.labelling.store import checks
from b2m_torch.labelling.store.queries import AUDIT, ORDINARY, POSTPONED, TAKEN, WITHDRAWN, Store, StoredAnswer, now

LEASES_IN_A_BATCH = 25
WHY_NOT_POSTPONED = "Only unanswered items can be, and not the audit's: to skip its hard ones would flatter the model."
UNANSWERED = f"NOT EXISTS (SELECT 1 FROM {TAKEN} WHERE item = position AND NOT partial)"

Offered = tuple[int, str, bytes | None, int | None]  # an item, the suggested verdicts, any forecasts, any question


class Stale(InputError):
    """An action from a view that is out of date."""


def hand_out(store: Store, offered: Sequence[Offered], **batch: Any) -> int:
    """Gives the number of the new batch, which has a kind and a person."""
    number = _new_batch(store, **batch)
    _join(store, number, offered, batch["kind"], None)
    return number


def lease(store: Store, offered: Offered, seconds: float, **batch: Any) -> None:
    """Hand one item out for a while. It joins the person's last such batch, if it has no past."""
    query = """SELECT batch FROM handouts
               WHERE batch = (SELECT max(number) FROM batches WHERE person = ? AND kind = ? AND NOT released)
               GROUP BY batch HAVING count(*) < ? AND count(expires) = count(*)"""
    is_new = not store.answers(offered[0]) and not store.handouts(offered[0])
    found = store.column(query, batch["person"], batch["kind"], LEASES_IN_A_BATCH) if is_new else []
    _join(store, found[0] if found else _new_batch(store, **batch), [offered], batch["kind"], time.time() + seconds)


def give_back(store: Store, person: str, item: int | None = None) -> int:
    """End the person's leases, or that of one item. Gives the number that were open."""
    held = [handout for handout in store.out(item) if handout.person == person and handout.expires is not None]
    store.execute_many("UPDATE handouts SET expires = 0 WHERE item = ? AND batch = ?", [own[:2] for own in held])
    _set(store, [handout.item for handout in held], ORDINARY, f"state = '{AUDIT}' AND {UNANSWERED}")
    return len(held)


def release(store: Store, batches: Sequence[int]) -> int:
    """These batches or, with none, all of them, the checks and the postponed items. Gives the number that were out."""
    numbers, before = store.column("SELECT number FROM batches"), {handout.item for handout in store.out()}
    for number in (number for number in batches if number not in numbers):
        raise InputError(f"There is no batch {number!r}. b2m status lists them.")
    store.execute_many("UPDATE batches SET released = 1 WHERE number = ?", [(int(n),) for n in batches or numbers])
    last_batches = {handout.item: handout.batch for handout in store.handouts()}
    returned = [item for item, batch in last_batches.items() if not batches or batch in batches]
    _set(store, returned, ORDINARY, f"state = '{AUDIT}' AND {UNANSWERED}")
    if not batches:
        resume(store, store.column(f"SELECT position FROM items WHERE state = '{POSTPONED}'"))
    n_checks = 0 if batches else checks.release(store)
    return len(before - {handout.item for handout in store.out()}) + n_checks


def answer(store: Store, answers: Sequence[StoredAnswer], **lesson: object) -> int:
    """Record a file or a request, with its answers. Gives the number of that lesson."""
    number = _insert(store, "lessons", **lesson)
    rows = [
        (own.item, number, own.verdicts.replace("-", "?"), own.settles, own.is_partial, own.is_unaware)
        for own in answers
    ]
    store.execute_many("INSERT INTO answers VALUES (NULL, ?, ?, ?, ?, ?, ?)", rows)
    store.execute_many("DELETE FROM reviews WHERE item = ?", [(own.item,) for own in answers if own.settles])
    resume(store, [own.item for own in answers])
    return number


def set_undone(store: Store, lesson: int, is_undone: bool) -> None:
    """Set a lesson's answers aside, or let them count again."""
    store.execute("UPDATE lessons SET undone = ? WHERE number = ?", (is_undone, lesson))
    if not is_undone:
        resume(store, store.column("SELECT item FROM answers WHERE lesson = ?", lesson))


def put_in_review(store: Store, items: Iterable[int]) -> None:
    """The next answer to each of them settles it."""
    store.execute_many("REPLACE INTO reviews VALUES (?)", [(int(item),) for item in items])


def postpone(store: Store, items: Iterable[int]) -> list[int]:
    """Gives those that could be."""
    return _set(store, items, POSTPONED, f"state = '{ORDINARY}' AND NOT removed AND {UNANSWERED}")


def resume(store: Store, items: Iterable[int]) -> None:
    _set(store, items, ORDINARY, f"state = '{POSTPONED}'")


def remove(store: Store, items: Iterable[int], *, restore: bool = False) -> None:
    store.execute_many("UPDATE items SET removed = ? WHERE position = ?", [(not restore, item) for item in items])


def withdraw(store: Store, items: Iterable[int], *, restore: bool = False) -> None:
    """Like `remove`, but they come back if they are added again. Items that a person has removed stay so."""
    old, new = (WITHDRAWN, 0) if restore else (0, WITHDRAWN)
    query = "UPDATE items SET removed = ? WHERE position = ? AND removed = ?"
    store.execute_many(query, [(new, item, old) for item in items])


def _join(store: Store, batch: int, offered: Sequence[Offered], kind: str, expires: float | None) -> None:
    items = [row[0] for row in offered]
    for item in _set(store, items, ORDINARY, f"state = '{POSTPONED}'"):  # whoever had it then has let it go
        store.execute("UPDATE handouts SET expires = 0 WHERE item = ?", (item,))
    store.execute_many("INSERT INTO handouts VALUES (?, ?, ?, ?, ?, ?)", [(batch, *row, expires) for row in offered])
    if kind == "audit":
        store.execute_many("UPDATE draws SET drawn = 1 WHERE item = ?", [(item,) for item in items])
    _set(store, items, AUDIT if kind == "audit" else ORDINARY, UNANSWERED)


def _set(store: Store, items: Iterable[int], state: str, condition: str) -> list[int]:
    query = f"UPDATE items SET state = ? WHERE position = ? AND {condition}"
    return [item for item in items if store.execute(query, (state, int(item))).rowcount]


def _new_batch(store: Store, **batch: object) -> int:
    (last_answer,) = store.column("SELECT coalesce(max(number), 0) FROM answers")
    return _insert(store, "batches", last_answer=last_answer, **batch)


def _insert(store: Store, table: str, **values: object) -> int:
    """A row of batches or lessons, which gets the time and the next number."""
    values["time"] = now()
    query = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
    return store.execute(query, tuple(values.values())).lastrowid or 0
