"""A teacher's guesses in a small file, so that a job which is cut short does not pay for them again."""

import hashlib
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from b2m_torch.data.scheme import Scheme

TABLE = "CREATE TABLE IF NOT EXISTS guesses (key BLOB PRIMARY KEY, scores BLOB)"


class KeptGuesses:
    """Those of one teacher for one list of tags. The file holds no text, and with no path nothing is kept."""

    def __init__(self, path: Path | None, teacher: str, scheme: Scheme) -> None:
        self._path = path
        self._told = repr((teacher, scheme.descriptions, scheme.groups, scheme.parents))

    def find(self, texts: Sequence[str]) -> dict[int, np.ndarray]:
        """The guesses that it has, each (L,), by the texts' positions."""
        found: dict[int, np.ndarray] = {}
        if texts and self._path and self._path.exists():
            with _opened(self._path) as file:
                for position, text in enumerate(texts):
                    for (scores,) in file.execute("SELECT scores FROM guesses WHERE key = ?", (self._key(text),)):
                        found[position] = np.frombuffer(scores, np.float32)
        return found

    def add(self, by_text: Mapping[str, np.ndarray]) -> None:
        if by_text and self._path:
            rows = [(self._key(text), scores.astype(np.float32).tobytes()) for text, scores in by_text.items()]
            with _opened(self._path) as file:
                file.executemany("REPLACE INTO guesses VALUES (?, ?)", rows)

    def _key(self, text: str) -> bytes:
        return hashlib.sha256(f"{self._told}\n{text}".encode(errors="replace")).digest()


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    """A transaction. A damaged file is begun anew."""
    try:
        with closing(sqlite3.connect(path)) as file:
            file.execute(TABLE)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname not in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
            raise
        path.unlink()
    with closing(sqlite3.connect(path)) as file, file:
        file.execute(TABLE)
        yield file
