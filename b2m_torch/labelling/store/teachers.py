"""What teachers have said. It is kept apart from the answers, and each reply stays with whoever gave it."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from b2m_torch.data.items import GUESS_COLUMN
from b2m_torch.features.vector_cache import digests
from b2m_torch.labelling.store.queries import Store
from b2m_torch.labelling.store.tag_set import TagSet

FINAL = "final: "  # before the cause of a gap that the item itself is to blame for
Row = tuple[int, int | None, np.ndarray | str]  # a text's digest, any item, and a guess or the cause of a gap


class OfTeacher(NamedTuple):
    """One teacher's latest guess for each item."""

    name: str
    items: np.ndarray  # (n,), in order
    scores: np.ndarray  # (n, L)


def find(store: Store, name: str, tags: TagSet) -> int | None:
    """The number of this teacher with these tags, if it has been told them."""
    return next(iter(store.column("SELECT number FROM teachers WHERE name = ? AND tags = ?", name, _told(tags))), None)


def number_of(store: Store, name: str, tags: TagSet) -> int:
    """The number of this teacher with these tags, which is new if either is."""
    if (number := find(store, name, tags)) is not None:
        return number
    return store.execute("INSERT INTO teachers (name, tags) VALUES (?, ?)", (name, _told(tags))).lastrowid or 0


def carry_over(store: Store, before: TagSet, after: TagSet) -> None:
    """Teachers that were told the tags `before` count as told those `after`, which mean the same."""
    store.execute("UPDATE teachers SET tags = ? WHERE tags = ?", (_told(after), _told(before)))


def add_guesses(store: Store, name: str, items: np.ndarray, scores: np.ndarray, tags: TagSet | None = None) -> int:
    """Guesses that people have already, (n, L), under the name of their source. Gives how many were not blank."""
    is_guessed = ~np.isnan(scores).all(1)
    if not is_guessed.any():
        return 0
    items, tags = items[is_guessed], tags or store.tags()
    texts = store.layout().outgoing(store.items(items)) or [""] * len(items)
    keys = digests([text.strip() for text in texts]).tolist()
    add_replies(store, number_of(store, name, tags), tags, zip(keys, items.tolist(), scores[is_guessed], strict=True))
    return len(items)


def add_replies(store: Store, teacher: int, tags: TagSet, rows: Iterable[Row]) -> None:
    values = [
        (teacher, digest, item, *((None, own) if isinstance(own, str) else (_packed(tags, own), None)))
        for digest, item, own in rows
    ]
    store.execute_many("INSERT INTO replies VALUES (NULL, ?, ?, ?, ?, ?)", values)


def add_cost(store: Store, teacher: int, calls: int, tokens: int, items: int) -> None:
    query = "UPDATE teachers SET calls = calls + ?, tokens = tokens + ?, items = items + ? WHERE number = ?"
    store.execute(query, (calls, tokens, items, teacher))


def add_examples(
    store: Store, teacher: int, tags: TagSet, examples: dict[str, np.ndarray], tag: int | None = None
) -> int:
    """Gives the number that were new. `tag` is the one that they were made up for."""
    known = set(store.column("SELECT text FROM examples"))
    rows = [(teacher, tag, text, _packed(tags, y)) for text, y in examples.items() if text not in known]
    store.execute_many("INSERT INTO examples VALUES (NULL, ?, ?, ?, ?)", rows)
    return len(rows)


def replies_of(store: Store, teacher: int | None) -> dict[int, np.ndarray | str]:
    """The latest for each digest."""
    rows = store.execute(
        "SELECT digest, scores, gap FROM replies WHERE teacher = ? ORDER BY number", (teacher,)
    ).fetchall()
    guesses = _unpacked(store.tags(), [scores or b"" for _, scores, _ in rows])
    return {digest: gap or guess for (digest, _, gap), guess in zip(rows, guesses, strict=True)}


def guesses_among(replies: dict[int, np.ndarray | str], keys: list[int], n_tags: int) -> np.ndarray:
    """(n, L) for these digests, with NaN for a gap or no reply."""
    none = np.full(n_tags, np.nan, np.float32)
    return np.array([none if isinstance(own := replies.get(key, ""), str) else own for key in keys])


class StoredGuesses:
    """The guesses for the items that are not removed, and the made-up examples, in today's tags.

    Attributes:
        by_teacher: the teacher that spoke last comes last. A tag that came after a guess is NaN there.
        items, teachers: each item that has a guess, and the number of the teacher that gave the latest.
    """

    def __init__(self, store: Store) -> None:
        tags = store.tags()
        query = """SELECT name, item, teacher, scores, max(replies.number) AS latest
                   FROM replies JOIN items ON item = position JOIN teachers ON teacher = teachers.number
                   WHERE gap IS NULL AND NOT removed GROUP BY name, item ORDER BY latest"""
        by_name: dict[str, dict[int, bytes]] = {}
        last_teachers: dict[int, int] = {}
        self._numbers: dict[int, list[int]] = {}  # the items of each teacher's number
        for name, item, number, scores, _ in store.execute(query):
            by_name[name] = by_name.pop(name, {})  # it moves to the end
            by_name[name][item] = scores
            last_teachers[item] = number
            self._numbers.setdefault(number, []).append(item)
        self.by_teacher = [
            OfTeacher(name, np.array(sorted(own), np.int64), _unpacked(tags, [own[item] for item in sorted(own)]))
            for name, own in by_name.items()
        ]
        self.items, self.teachers = np.array(sorted(last_teachers.items()), np.int64).reshape(-1, 2).T

        examples = store.execute("SELECT text, scores FROM examples").fetchall()
        self.examples: list[str] = [text for text, _ in examples]
        self.example_tags = _unpacked(tags, [scores for _, scores in examples])
        gaps = store.column("SELECT gap FROM replies WHERE number IN (SELECT max(number) FROM replies GROUP BY digest)")
        self._gaps = Counter(gap.removeprefix(FINAL) for gap in gaps if gap)
        columns = "number", "name", "tags", "calls", "tokens", "items"
        query = f"""SELECT {", ".join(columns)} FROM teachers
                    JOIN (SELECT teacher, max(number) AS last FROM replies GROUP BY 1) ON number = teacher
                    ORDER BY last"""
        self._about = [dict(zip(columns, row, strict=True)) for row in store.execute(query)]
        self._told = _told(tags)
        # The teacher that last replied, if it was told today's tags.
        self.current = next((own for own in self._about[-1:] if own["tags"] == self._told), None)

    def __bool__(self) -> bool:
        return bool(len(self.items) or self.examples)

    def up_to_date(self, name: str) -> list[int]:
        """The items that the teacher of that name has guessed with today's tags."""
        numbers = [own["number"] for own in self._about if (own["name"], own["tags"]) == (name, self._told)]
        return self._numbers.get(numbers[0], []) if numbers else []

    def summary(self) -> dict[str, Any] | None:
        """`name` is the teacher that was last learned from. `outdated` are other guesses, or those of earlier tags."""
        if not self and not self._about:
            return None
        names = [own.name for own in self.by_teacher] or [own["name"] for own in self._about] or [""]
        is_renewed = np.isin(self.items, self.up_to_date(names[-1]))
        if self.by_teacher and names[0] == GUESS_COLUMN:  # nobody can ask it again
            is_renewed |= np.isin(self.items, self.by_teacher[0].items)
        outdated = int((~is_renewed).sum())
        counts = {
            "guessed": len(self.items),
            "outdated": outdated,
            "examples": len(self.examples),
            "gaps": dict(self._gaps),
        }
        costs = {name: sum(own[name] for own in self._about) for name in ("calls", "tokens")}
        return {"name": names[-1]} | counts | costs


def _told(tags: TagSet) -> str:
    scheme = tags.scheme
    return hashlib.sha256(
        repr((tags.positions, scheme.descriptions, scheme.groups, scheme.parents)).encode()
    ).hexdigest()[:16]


def _packed(tags: TagSet, scores: np.ndarray) -> bytes:
    stored = np.full(len(tags.stored), -1, "<f4")  # for a tag that is gone, and may come back
    stored[tags.positions] = np.nan_to_num(scores, nan=-1)
    return stored.tobytes()


def _unpacked(tags: TagSet, blobs: list[bytes]) -> np.ndarray:
    stored = np.full((len(blobs), len(tags.stored)), -1, np.float32)
    for row, blob in zip(stored, blobs, strict=True):
        row[: len(blob) // 4] = np.frombuffer(blob, "<f4")
    return np.where((scores := tags.highest(stored)) < 0, np.nan, scores)
