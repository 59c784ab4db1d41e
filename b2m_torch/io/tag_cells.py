"""The one grammar of a cell of tags, for data sets, pools and sheets. docs/labelling.md states it."""

import ast
import json
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from b2m_torch.errors import InputError, note, unknown_name
from b2m_torch.io.table import MISSING, SPREADSHEET_ERROR, SPREADSHEET_ERRORS, YES_NO, as_text, folded

STRONG = ";；؛\n"  # these separate tags wherever they stand
WEAK = ",，、،|｜"  # these can also be part of a tag
FAINT = r"#/+&\s"  # and these separate only what are known tags
NUMBERS = re.compile(r"[\[(]?(?:\d++(?:\.0)?[\s,;|]*+)+[\])]?")
LIST_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,\[\]][^,\[\]]*)""")

# Separators inside brackets or quotation marks are part of the tag. A smiley opens none.
ENCLOSED = r"""\((?=\w)(?:[^()]|\([^()]*\)){1,300}\)|\[[^\[\]]{1,300}\]|（[^（）]{1,300}）|"[^"]{1,300}\""""
URI = r"<[a-z][\w+.-]*:[^\s<>]+>|https?://[^\s<>;,|]+"

IGNORED = -2  # the position of a name that is known, but is no tag any more


class TagPath(str):
    """A choice in a taxonomy, from its root: `Billing > Other`."""

    @property
    def steps(self) -> list[tuple[str, str]]:
        """Each level, by its path and by its own name."""
        names = self.split(" > ")
        return [(" > ".join(names[: depth + 1]), name) for depth, name in enumerate(names)]


class Answer(NamedTuple):
    """Positions of tags, sorted. With `absent` None, all other tags are absent; else they stay as they were."""

    present: list[int]
    unsure: list[int]
    absent: list[int] | None = None

    def labels(self, n_tags: int) -> np.ndarray:
        y = np.full(n_tags, 0 if self.absent is None else np.nan, np.float32)
        y[self.present], y[self.unsure], y[self.absent or []] = 1, np.nan, 0
        return y


class TagReader:
    """Reads cells of the tags that it is given. `by_position` says that lists such as [0, 1] are no lists of names."""

    def __init__(
        self, names: Sequence[str], *, by_position: bool = False, aliases: dict[str, int] | None = None
    ) -> None:
        self.names = list(names)
        self._positions = {tag_key(name): position for name, position in (aliases or {}).items()}
        self._positions |= {tag_key(name): position for position, name in enumerate(names)}
        self._by_position = by_position or not self._positions.keys() & {"0", "1"}
        self._most_parts = 1 + max((len(re.findall(f"[{WEAK}{FAINT}]", key)) for key in self._positions), default=0)

    def is_tag(self, text: str) -> bool:
        return self._find(text) is not None

    def read(self, cell: str) -> Answer | None:
        """None for a blank cell."""
        if cell == "?":
            return Answer([], list(range(len(self.names))))
        is_word = cell.lower() in MISSING or cell.lower() == "none"
        if tag_key(cell) in self._positions and cell.lower() != "none":
            return self._answer([(self._positions[tag_key(cell)], "1")])
        if cell in SPREADSHEET_ERRORS:
            raise InputError(f"{cell!r} {SPREADSHEET_ERROR}")
        if is_word:
            return Answer([], []) if cell.lower() == "none" else None
        if self._by_position and (bits := as_bits(cell)) is not None and len(bits) == len(self.names):
            return self._answer(enumerate(bits))
        if isinstance(value := structure(cell), dict):
            return self._answer([*self._stated(value), (-1, "?")]) if value else Answer([], [])
        pieces = (
            [piece for piece in re.split(f"[{STRONG}]", cell) if piece.strip(f" {WEAK}")] if value is None else value
        )
        return None if value is None and not pieces else self.read_list(pieces)

    def read_list(self, pieces: Iterable[str]) -> Answer:
        found = [verdict for piece in pieces for verdict in self._split(piece)]
        if (-1, "0") in found and (present := [tag for tag, verdict in found if verdict == "1" and tag >= 0]):
            raise InputError(f"It says both none and {self.names[present[0]]!r}.")
        return self._answer(found)

    def _answer(self, found: Iterable[tuple[int, str]]) -> Answer:
        """From pairs of a tag and its verdict. The tag −1 stands for all the others."""
        verdicts: dict[int, str] = {}
        for tag, verdict in found:
            if tag != IGNORED and verdicts.setdefault(tag, verdict) != verdict:
                both = "sure and unsure of" if "?" in (verdict, verdicts[tag]) else "for and against"
                raise InputError(f"It is both {both} {self.names[tag] if tag >= 0 else 'the other tags'!r}.")
        is_partial = verdicts.pop(-1, "0") == "?"
        present, unsure, absent = ([tag for tag in sorted(verdicts) if verdicts[tag] == wanted] for wanted in "1?0")
        return Answer(present, unsure, absent if is_partial else None)

    def _stated(self, values: dict[str, Any]) -> Iterator[tuple[int, str]]:
        for name, value in values.items():
            if (tag := self._positions.get(tag_key(name))) is None:
                raise unknown_name("tag", name[:80], self.names)
            if (verdict := _verdict(value)) is None:
                raise InputError(f"{name!r} has {value!r}, which is neither yes nor no.")
            yield tag, verdict

    def _find(self, text: str) -> tuple[int, str] | None:
        """A tag's position and its verdict. The apostrophe is the one that we put before + or -."""
        for key in (tag_key(text), tag_key(text).removeprefix("'")):
            for name, verdict in ((key, "1"), (key.removesuffix("?").rstrip(), "?"), (key.removeprefix("not "), "0")):
                if name in self._positions:
                    return self._positions[name], verdict
        if key.endswith("*") and key[:-1]:  # the start of a name
            starting = [tag for tag, name in enumerate(self.names) if tag_key(name).startswith(key[:-1])]
            return (starting[0], "1") if len(starting) == 1 else None
        return None

    def _split(self, piece: str) -> list[tuple[int, str]]:
        """The one way to cut the piece into tags, by the stronger separators if that can be done."""
        if isinstance(piece, TagPath):  # the levels above the choice need not be tags
            levels = [self._find(path) or self._find(name) for path, name in piece.steps]
            if not levels[-1]:
                raise unknown_name("tag", piece[:80], self.names)
            return list(filter(None, levels))
        if whole := self._find(piece) or {"none": (-1, "0"), "?": (-1, "?")}.get(tag_key(piece)):
            return [whole]
        stuck = piece
        for separators in (STRONG + WEAK, STRONG + WEAK + r"\s", STRONG + WEAK + FAINT):
            parts = [part for part in re.finditer(rf"[^{separators}]+", piece) if part[0].strip()]
            readings: list[list[list[tuple[int, str]]]] = [[[]]]  # of the first i parts
            for end, last in enumerate(parts):
                starts = range(max(0, end - self._most_parts), end + 1)
                tags = {start: self._find(piece[parts[start].start() : last.end()]) for start in starts}
                tags[end] = tags[end] or ((-1, "?") if tag_key(last[0]) == "?" else None)
                readings.append([[*known, tag] for start, tag in tags.items() if tag for known in readings[start]][:2])
            if len(readings[-1]) > 1:
                raise InputError(f"{piece.strip()!r} can be cut into tags in two ways. Put ; between them.")
            if readings[-1]:
                return readings[-1][0]
            if stuck is piece:
                stuck = parts[max(position for position, known in enumerate(readings) if known)][0] + " "
        raise unknown_name("tag", stuck.strip().removesuffix("?")[:80], self.names)


def tag_key(name: str) -> str:
    """The form in which tags are compared. Spreadsheets curl apostrophes, and add .0 to whole numbers."""
    key = re.sub(r" ?([,|]) ?", r"\1", folded(re.sub("[\0-\x08\x0e-\x1b\x7f\ufffd-\uffff]", "", name)))
    return re.sub(r'^(\d+)\.0$|^<(\w+:\S+)>$|^"([^"]+)"$', r"\1\2\3", key.replace("’", "'"))


def split_tags(text: str, separators: str) -> list[str]:
    parts = (part.strip() for part in re.findall(f"(?:{ENCLOSED}|[^{separators}])+", text))
    return [re.sub(r'^"([^"]*,[^"]*)"$', r"\1", part) for part in parts]


def structure(cell: str) -> list[str] | dict[str, Any] | None:
    """The names in a list as any program prints it, however nested; an object's verdicts; or None for plain text."""
    if cell.startswith(("<", "http")) and not re.sub(URI, "", cell).strip(" \n,;|"):
        return [uri.strip("<>") for uri in re.findall(URI, cell)]
    if not (match := re.fullmatch(r"(?s)(?:c|list|array|set|frozenset)?\(.*\)|\[.*\]|\{.*\}|character\(0\)", cell)):
        return None
    try:
        value = json.loads(cell)
    except (ValueError, RecursionError):
        value = _printed(match[0])
    if isinstance(value, dict) and not any(isinstance(part, list | dict) for part in value.values()):
        return {str(name): verdict for name, verdict in value.items()}
    if isinstance(value, list) and len({frozenset(_leaves(part)) for part in value if isinstance(part, list)}) > 1:
        note("Some cells have several lists of tags that differ, as of several people. A tag in any of them counts.")
    return [name for name in _leaves(value) if name]


def _printed(cell: str) -> Any:
    """As Python, NumPy, R or PostgreSQL print a list."""
    inside = "" if cell == "character(0)" else re.sub(r",\s*dtype=.*", "", cell[re.search(r"[\[({]", cell).end() : -1])  # type: ignore[union-attr]
    if not re.search(r"""['"]\s+['"]""", cell):  # Python would join NumPy's ['a' 'b'] into one text
        with (
            suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError),
            warnings.catch_warnings(action="ignore"),
        ):
            return ast.literal_eval(cell if cell[0] == "{" else f"[{inside}]")
    if NUMBERS.fullmatch(inside):
        return re.findall(r"\d+(?:\.0)?", inside)
    return ["".join(groups) for groups in LIST_ITEM.findall(inside)]


def _leaves(value: Any) -> Iterator[str]:
    """A list of names is a path only under the key `taxonomy`. Elsewhere it may be one person's tags."""
    if isinstance(value, dict) and isinstance(value.get("taxonomy"), list):
        yield from (_choice(list(_leaves(path))) for path in value["taxonomy"])
        return
    if isinstance(value, dict):
        lists = [part for part in value.values() if isinstance(part, list)]  # such as {"choices": [...]}
        if len(lists) != 1 and (named := [value[key] for key in ("name", "label", "tag") if key in value]):
            lists = [named[:1]]
        if len(lists) != 1:
            raise InputError(f"It is not clear which part of {as_text(value)[:60]} has the tags.")
        value = lists[0]
    if isinstance(value, list | tuple | set):
        yield from (leaf for part in value for leaf in _leaves(part))
    else:
        yield as_text(int(value) if isinstance(value, bool) else value)


def _choice(path: list[str]) -> str:
    return path[0] if len(path) == 1 else TagPath(" > ".join(path))


def as_bits(cell: str) -> list[str] | None:
    """The verdicts of a cell such as [0, 1, 0]."""
    parts = re.split(r"[\s,;|]+", cell.strip("[]() \n").lower())
    verdicts = [_verdict(part.removesuffix(".")) if part in BITS else None for part in parts]
    return None if None in verdicts else verdicts  # type: ignore[return-value]


BITS = ("0", "1", "0.", "1.", "0.0", "1.0", "true", "false", "null", "nan", "none")


def _verdict(value: object) -> str | None:
    text = str(value).lower()
    return "?" if text in (*MISSING, "none") else None if text not in YES_NO else str(int(YES_NO[text]))


def tag_cells(y: np.ndarray, names: Sequence[str]) -> list[str]:
    """Each row of y (M, L) as `a; b` or `none`. An unknown label is `a?`. Where that would mislead, a JSON list."""
    tags, reader, cells = np.array(names, dtype=object), TagReader(names), {}
    for row in y:
        if (key := row.tobytes()) not in cells:
            pieces = [*tags[row == 1], *tags[np.isnan(row)] + "?"]
            cell = "; ".join(pieces) or "none"
            try:
                is_plain = reader.read(cell) == Answer(
                    np.flatnonzero(row == 1).tolist(), np.flatnonzero(np.isnan(row)).tolist()
                )
            except InputError:
                is_plain = False
            cells[key] = cell if is_plain else as_text(pieces)
    return [cells[row.tobytes()] for row in y]
