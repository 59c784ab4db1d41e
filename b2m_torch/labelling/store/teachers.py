"""What teachers have said. It is kept apart from the answers, and each reply stays with whoever gave it."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from b2m_torch.labelling.store.queries import Store
from b2m_torch.labelling.store.tag_set import TagSet

Row = tuple[int, int | None, np.ndarray | str]  # a text's digest, any item, and a guess or the cause of a gap


def number_of(store: Store, name: str, tags: TagSet) -> int:
    """Of this teacher with these tags. It is new if either is."""
    found = store.column("SELECT number FROM teachers WHERE name = ? AND tags = ?", name, told := _told(tags))
    return (
        found[0]
        if found
        else store.execute("INSERT INTO teachers (name, tags) VALUES (?, ?)", (name, told)).lastrowid or 0
    )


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


def replies_of(store: Store, teacher: int) -> dict[int, np.ndarray | str]:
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


class Guesses:
    """The latest guess for each item that is not removed, and the made-up examples, in today's tags.

    A tag that came after a guess is NaN there.
    """

    def __init__(self, store: Store) -> None:
        tags = store.tags()
        query = """SELECT item, teacher, scores, max(number) FROM replies JOIN items ON item = position
                   WHERE gap IS NULL AND NOT removed GROUP BY item ORDER BY item"""
        latest, examples = (store.execute(own).fetchall() for own in (query, "SELECT text, scores FROM examples"))
        self.items, self.teachers = np.array([row[:2] for row in latest], np.int64).reshape(-1, 2).T
        self.scores, self.example_tags = (
            _unpacked(tags, [row[2] for row in latest]),
            _unpacked(tags, [row[1] for row in examples]),
        )
        self.examples: list[str] = [text for text, _ in examples]
        gaps = store.column("SELECT gap FROM replies WHERE number IN (SELECT max(number) FROM replies GROUP BY digest)")
        self._gaps = Counter(filter(None, gaps))
        columns = "number", "name", "tags", "calls", "tokens", "items"
        query = f"""SELECT {", ".join(columns)} FROM teachers
                    JOIN (SELECT teacher, max(number) AS last FROM replies GROUP BY 1) ON number = teacher
                    ORDER BY last"""
        self._about = [dict(zip(columns, row, strict=True)) for row in store.execute(query)]
        # The teacher that last replied, if it was told today's tags.
        self.current = next((own for own in self._about[-1:] if own["tags"] == _told(tags)), None)

    def __bool__(self) -> bool:
        return bool(len(self.items) or self.examples)

    def of(self, items: np.ndarray) -> np.ndarray:
        """(M, L), with NaN for an item that has none."""
        rows = np.where(np.isin(items, self.items), np.searchsorted(self.items, items), -1)
        return np.vstack([self.scores, np.full((1, self.scores.shape[1]), np.nan, np.float32)])[rows]

    @property
    def digest(self) -> str:
        parts = self.items, self.scores, self.example_tags
        return hashlib.sha256(b"".join(part.tobytes() for part in parts) + repr(self.examples).encode()).hexdigest()

    def summary(self) -> dict[str, Any] | None:
        """`outdated` are the guesses of another teacher than the last, or from before a change of the tags."""
        if not self and not self._about:
            return None
        outdated = int((self.teachers != (self.current["number"] if self.current else -1)).sum())
        counts = {
            "guessed": len(self.items),
            "outdated": outdated,
            "examples": len(self.examples),
            "gaps": dict(self._gaps),
        }
        costs = {name: sum(own[name] for own in self._about) for name in ("calls", "tokens")}
        return {"name": self._about[-1]["name"] if self._about else ""} | counts | costs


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
