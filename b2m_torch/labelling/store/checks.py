"""Checks: yes or no on one tag of one item, which may be another file's. They correct results, and teach no model."""

import json
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from b2m_torch.labelling.store.queries import Store, now
from b2m_torch.labelling.store.tag_set import TagSet

OPEN, YES, NO, UNSURE = "", "1", "0", "?"
UNSURE_VALUE = 0.5  # among verdicts as numbers


class Question(NamedTuple):
    key: int  # of the item's content, so that its copies share the verdict
    item_id: str
    is_own: bool  # whether the item is the project's
    tag: int  # among today's
    probability: float


class StoredCheck(NamedTuple):
    number: int
    key: int
    item_id: str
    is_own: bool
    parts: list[int]  # the stored tags that the tag stood for
    probability: float
    is_out: bool
    verdict: str
    person: str
    replaced: str  # the verdicts that it had before


def every(store: Store) -> list[StoredCheck]:
    """The oldest first."""
    query = f"SELECT {', '.join(StoredCheck._fields)} FROM checks ORDER BY number"
    return [StoredCheck._make([*row[:4], json.loads(row[4]), *row[5:]]) for row in store.execute(query)]


def hand_out(store: Store, questions: Iterable[Question], person: str) -> tuple[int, list[int]]:
    """Gives the number of the sheet, and those of its checks."""
    (sheet,) = store.column("SELECT coalesce(max(sheet), 0) + 1 FROM checks")
    tags = store.tags()
    return sheet, [_insert(store, tags, own, sheet=sheet, verdict=OPEN, person=person) for own in questions]


def has_request(store: Store, request: str) -> bool:
    return bool(store.column("SELECT 1 FROM checks WHERE request = ?", request))


def record(store: Store, question: Question, verdict: str, person: str, request: str) -> int:
    """A verdict from the page. Gives the number of its check."""
    return _insert(store, store.tags(), question, verdict=verdict, person=person, request=request)


def answer(store: Store, number: int, verdict: str, person: str, *, overruled: str = "") -> None:
    """A verdict on a check that was handed out. Any that is `overruled` counts as replaced too."""
    query = """UPDATE checks SET replaced = replaced || verdict || ?, verdict = ?, is_out = 0, time = ?,
               person = coalesce(nullif(?, ''), person) WHERE number = ?"""
    store.execute(query, (overruled, verdict, now(), person, number))


def set_verdict(store: Store, number: int, verdict: str) -> None:
    """`OPEN` takes one back. Its row stays, so that a late repeat of the request does not bring the verdict back."""
    store.execute("UPDATE checks SET verdict = ? WHERE number = ?", (verdict, number))


def is_judged_again(store: Store, number: int) -> bool:
    """Whether a later check has a verdict on the same tag and item."""
    query = """SELECT 1 FROM checks AS own JOIN checks AS later USING (key, parts)
               WHERE own.number = ? AND later.number > own.number AND later.verdict != ?"""
    return bool(store.column(query, number, OPEN))


def release(store: Store, numbers: Iterable[int] | None = None) -> int:
    """These checks, or all that are out, may be asked again. Gives how many were out."""
    numbers = store.column("SELECT number FROM checks WHERE is_out") if numbers is None else numbers
    query = "UPDATE checks SET is_out = 0 WHERE number = ? AND is_out"
    return sum(store.execute(query, (number,)).rowcount for number in numbers)


class Checks:
    """All of a project's, in today's tags. A later verdict replaces an earlier one."""

    def __init__(self, store: Store) -> None:
        tags = store.tags()
        self._scheme = tags.scheme
        self.verdicts: dict[int, dict[int, float]] = {}  # by key and tag
        self.out: set[tuple[int, int]] = set()  # keys and tags
        self.refused: dict[tuple[int, int], float] = {}  # of the project's own items, with their probability then
        self.of_other_files: set[int] = set()  # keys with a verdict
        for check in every(store):
            if (tag := tag_of(check, tags)) is None:
                continue
            if check.verdict == OPEN:
                self.out |= {(check.key, tag)} if check.is_out else set()
                continue
            value = UNSURE_VALUE if check.verdict == UNSURE else float(check.verdict)
            self.verdicts.setdefault(check.key, {})[tag] = value
            self.refused.pop((check.key, tag), None)
            if not check.is_own:
                self.of_other_files.add(check.key)
            elif check.verdict != YES:
                self.refused[check.key, tag] = check.probability

    def __bool__(self) -> bool:
        return bool(self.verdicts)

    def of(self, keys: np.ndarray) -> np.ndarray:
        """The verdicts on these items and what they imply, (M, L): 1, 0, `UNSURE_VALUE`, or NaN for none."""
        found = np.full((len(keys), len(self._scheme.names)), np.nan, np.float32)
        rows = np.flatnonzero(np.isin(keys, np.array(list(self.verdicts), np.int64)))
        for row in rows:
            for tag, value in self.verdicts[keys[row]].items():
                found[row, tag] = value
        said = found[rows]
        is_ruled_out = self._scheme.with_descendants(said == 0) | self._scheme.rivals(said == 1)
        implied = np.where(is_ruled_out, 0, np.where(self._scheme.with_ancestors(said == 1), 1, np.nan))
        found[rows] = np.where(np.isnan(said), implied, said)
        return found

    def summary(self) -> dict[str, int]:
        values = [value for own in self.verdicts.values() for value in own.values()]
        counts = {"yes": values.count(1), "no": values.count(0), "unsure": values.count(UNSURE_VALUE)}
        return counts | {"out": len(self.out)}


def tag_of(check: StoredCheck, tags: TagSet) -> int | None:
    """Today's tag that the check speaks of. After a merge a no speaks of none, as another part may apply."""
    today = {tags.today[part] for part in check.parts}
    tag = today.pop()
    if today or tag < 0:
        return None
    has_grown = tags.today.count(tag) > len(check.parts)
    return None if has_grown and check.verdict in (NO, UNSURE) else tag


def _insert(store: Store, tags: TagSet, question: Question, **more: object) -> int:
    parts = [position for position, tag in enumerate(tags.today) if tag == question.tag]
    values = question._asdict() | more | {"parts": json.dumps(parts), "time": now()}
    values["is_out"] = values["verdict"] == OPEN
    del values["tag"]
    query = f"INSERT INTO checks ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
    return store.execute(query, tuple(values.values())).lastrowid or 0
