"""A project's tags, and what a person means by a cell of them."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from b2m_torch._utils.limits import check_size
from b2m_torch.errors import InputError, unknown_name
from b2m_torch.io.cells import as_text
from b2m_torch.io.table import folded


class Answer(NamedTuple):
    """Positions of tags, sorted. The tags in neither list are absent."""

    present: list[int]
    unsure: list[int]

    def verdicts(self, n_tags: int) -> str:
        return "".join("1" if tag in self.present else "?" if tag in self.unsure else "0" for tag in range(n_tags))

    def labels(self, n_tags: int) -> np.ndarray:
        y = np.zeros(n_tags, np.float32)
        y[self.present], y[self.unsure] = 1, np.nan
        return y


def described_tags(given: str | Iterable[object], existing: Sequence[str] = ()) -> dict[str, str]:
    """Checked names with their descriptions, which only a dictionary has."""
    texts = given if isinstance(given, Mapping) else {}
    by_name = {" ".join(str(name).split()): " ".join(as_text(text).split()) for name, text in texts.items()}
    return {name: by_name.get(name, "") for name in new_tags(given, existing)}


def new_tags(given: str | Iterable[object], existing: Sequence[str] = ()) -> list[str]:
    """Checked names. In one string, semicolons or lines separate them or, if it has none, commas."""
    if isinstance(given, str):
        given = re.split(r"[;\n]" if re.search(r"[;\n]", given) else ",", given)
    names = [name for name in (" ".join(str(entry).split()) for entry in given) if name]
    check_size(labels=len(existing) + len(names))
    seen = {_key(name).rstrip("?"): name for name in existing}
    for name in names:
        key = _key(name).rstrip("?")
        if key in ("none", "") or ";" in key:
            raise InputError(f"{name!r} cannot be a tag: in a sheet, none, ? and ; have meanings of their own.")
        if key in seen:
            raise InputError(f"The tag {name!r} could not be told from {seen[key]!r}, which is there already.")
        seen[key] = name
    if not names:
        raise InputError("No tags are named. Give them as --labels a,b,c.")
    return names


class TagReader:
    def __init__(self, names: list[str]) -> None:
        self.names = names
        self._positions = {_key(name): position for position, name in enumerate(names)}
        self._most_parts = 1 + max(len(re.findall("[,|]", key)) for key in self._positions)

    def is_tag(self, text: str) -> bool:
        return self._find(text) is not None

    def read(self, cell: str) -> Answer | None:
        """None for a blank cell."""
        if cell.strip() == "?":
            return Answer([], list(range(len(self.names))))
        if (listed := _as_list(cell)) is not None and not self.is_tag(cell):
            return self.read_list(listed)
        pieces = [piece for piece in re.split(r"[;\n]", cell) if piece.strip(" ,|")]
        return self.read_list(pieces) if pieces else None

    def read_list(self, pieces: Iterable[str]) -> Answer:
        pieces = list(pieces)
        others = [piece for piece in pieces if _key(piece) != "none"]
        found = {tag for piece in others for tag in self._split(piece)}
        present, unsure = ([tag for tag, is_sure in sorted(found) if is_sure == sure] for sure in (True, False))
        if present and len(others) < len(pieces):
            raise InputError(f"It says both none and {self.names[present[0]]!r}.")
        if both := set(present) & set(unsure):
            raise InputError(f"It is both sure and unsure of {self.names[min(both)]!r}.")
        return Answer(present, unsure)

    def _find(self, text: str) -> tuple[int, bool] | None:
        """A tag's position, and whether it is sure. The apostrophe is the one that we put before + or -."""
        for key in (_key(text), _key(text).removeprefix("'")):
            if key in self._positions:
                return self._positions[key], True
            if key.endswith("?") and key[:-1].rstrip() in self._positions:
                return self._positions[key[:-1].rstrip()], False
        return None

    def _split(self, piece: str) -> list[tuple[int, bool]]:
        """Commas and bars can separate tags, and can be part of one."""
        if whole := self._find(piece):
            return [whole]
        parts = list(re.finditer(r"[^,|]*[^,|\s][^,|]*", piece))
        readings: list[list[list[tuple[int, bool]]]] = [[[]]]  # of the first i parts
        for end, last in enumerate(parts):
            starts = range(max(0, end + 1 - self._most_parts), end + 1)
            tags = {start: self._find(piece[parts[start].start() : last.end()]) for start in starts}
            readings.append([[*known, tag] for start, tag in tags.items() if tag for known in readings[start]][:2])
        if len(readings[-1]) > 1:
            raise InputError(f"{piece.strip()!r} can be cut into tags in two ways. Put ; between them.")
        if not readings[-1]:
            stuck = max(position for position, known in enumerate(readings) if known)
            raise unknown_name("tag", parts[stuck].group().strip().removesuffix("?")[:80], self.names)
        return readings[-1][0]


def _key(name: str) -> str:
    return re.sub(r" ?([,|]) ?", r"\1", folded(name)).replace("’", "'")  # spreadsheets curl the apostrophes


def _as_list(cell: str) -> list[str] | None:
    """Parquet and JSON Lines can hold the tags as a list."""
    try:
        return [str(tag) for tag in json.loads(cell)] if cell.startswith("[") else None
    except (ValueError, RecursionError):
        return None


def read_tag_lists(answers: Any, tags: list[str], n_items: int) -> np.ndarray:
    """(N, L) from such a table, or from each item's list of tags or cell of them. None and '' are no answer."""
    if hasattr(answers, "shape") and len(answers.shape) == 2:
        answers = answers[tags] if isinstance(answers, pd.DataFrame) and set(tags) <= set(answers) else answers
        from b2m_torch.data.labels import as_labels  # imports torch, which a project's teach does without

        return as_labels(answers, n_items, len(tags)).numpy()
    if isinstance(answers, str) or len(answers := list(answers)) != n_items:
        raise InputError(f"There must be a list of tags for each of the {n_items:,} items.")
    reader, y = TagReader(tags), np.full((n_items, len(tags)), np.nan, np.float32)
    for position, given in enumerate(answers):
        try:
            if (answer := reader.read(as_text(given))) is not None:
                y[position] = answer.labels(len(tags))
        except InputError as error:
            raise InputError(f"The tags of item {position}: {error}") from None
    return y
