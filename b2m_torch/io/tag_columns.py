"""A whole column of tag cells: which tags it uses, and its labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from b2m_torch._utils.limits import check_labels
from b2m_torch.errors import InputError, listed, note
from b2m_torch.io.table import MISSING, SPREADSHEET_ERRORS, Names
from b2m_torch.io.tag_cells import (
    ENCLOSED,
    NUMBERS,
    STRONG,
    Answer,
    TagPath,
    TagReader,
    as_bits,
    split_tags,
    structure,
    tag_key,
)

COMMAS, BARS = ",，、،", "|｜"


def read_answers(
    cells: pd.Series, tags: Sequence[str], aliases: dict[str, int] | None = None
) -> tuple[list[Answer | None], dict[Any, str]]:
    """Each cell's answer, and the fault of each row that has none for that reason."""
    codes, distinct = cells.factorize()
    reader = TagReader(tags, by_position=_n_bits(distinct) > 1, aliases=aliases)
    answers: list[Answer | None] = [None] * len(distinct)
    faults = {}
    for code, cell in enumerate(distinct):
        try:
            answers[code] = reader.read(cell)
        except InputError as error:
            faults[code] = str(error)
    return [answers[code] for code in codes], {
        row: faults[code] for row, code in zip(cells.index, codes, strict=True) if code in faults
    }


def read_labels(cells: pd.Series, tags: Sequence[str]) -> np.ndarray:
    """(N, L), with NaN for unknown."""
    check_labels(len(cells), len(tags))
    answers, faults = read_answers(cells, tags)
    for row, fault in faults.items():
        raise InputError(f"Row {row}, column {cells.name!r}: {fault}")
    y = np.full((len(cells), len(tags)), np.nan, np.float32)
    for position, answer in enumerate(answers):
        if answer is not None:
            y[position] = answer.labels(len(tags))
    return y


def tags_used(cells: pd.Series, known: Sequence[str] = ()) -> list[str]:
    """The tags of a column, sorted, but for those that are known."""
    reader, distinct = TagReader(known), {}
    for row, cell in cells.drop_duplicates().items():
        try:
            reader.read(cell)
        except InputError:
            distinct[row] = cell
    if (n_bits := _n_bits(cells.unique())) > 1:
        return [] if len(known) == n_bits else [str(label) for label in range(n_bits)]

    listed_tags, plain = [], []
    for row, cell in distinct.items():
        try:
            value = None if cell in SPREADSHEET_ERRORS else structure(cell)
            if value is None and re.fullmatch(r"(?s)\{.*|\[[^\]]*|-?\d+\.\d*[1-9]\d*", cell):
                raise InputError(f"{cell[:40]!r} is not a list of tags.")
        except InputError as error:
            raise InputError(f"Row {row}, column {cells.name!r}: {error}") from None
        listed_tags += list(value or ())
        plain += [cell] * (value is None and cell not in SPREADSHEET_ERRORS)

    listed_tags = _with_levels(listed_tags, known)
    names = {tag_key(name): name for name in reversed([*listed_tags, *_plain_tags(plain, [*listed_tags, *known])])}
    taken = {*map(tag_key, known), "", "?"}
    taken |= {key for key in names if key.endswith("?") and key[:-1].rstrip() in names.keys() | taken}
    return sorted((_whole(name) for key, name in names.items() if key not in taken), key=_numbers_in_order)


def _plain_tags(cells: list[str], certain: list[str]) -> list[str]:
    """Commas separate tags, unless the column uses semicolons or bars, which leaves tags free to hold commas."""
    separators = (
        STRONG + BARS if any(re.search(f"[{STRONG}{BARS}]", re.sub(ENCLOSED, "", cell)) for cell in cells) else COMMAS
    )
    rows = [
        re.findall(r"\d+(?:\.0)?", cell) if NUMBERS.fullmatch(cell) else split_tags(cell, separators) for cell in cells
    ]
    pieces = []
    for parts in _with_own_commas(rows, certain) if separators == COMMAS else rows:
        parts = [part for part in map(str.strip, parts) if part.lower() != "none"]
        pieces += [part.removeprefix("not ") if "?" in parts else part for part in parts]

    whole = set(map(tag_key, certain))
    unsure = [piece for piece in pieces if piece.endswith(("?", "？")) and tag_key(piece) not in whole]
    sure = {tag_key(piece) for piece in pieces if piece not in unsure} | whole
    if never_sure := [
        piece for piece in dict.fromkeys(unsure) if piece[:-1].strip() and tag_key(piece[:-1]) not in sure
    ]:
        note(f"A ? says that a tag is unsure, as in {listed(never_sure)}. If it is part of the name, name the tags.")
    pieces = list(dict.fromkeys(piece[:-1].strip() if piece in unsure else piece for piece in pieces))
    seen, tags, doubtful = set(map(tag_key, pieces)) | whole, [], []

    def is_made_of_tags(piece: str, joints: str) -> bool:
        parts = list(filter(None, split_tags(piece, joints)))
        return len(parts) > 1 and seen.issuperset(map(tag_key, parts)) and tag_key(piece) not in whole

    for piece in pieces:
        if not is_made_of_tags(piece, COMMAS + "#"):  # someone typed "a, b" where a and b are tags of their own
            tags.append(piece)
            doubtful += [piece] * is_made_of_tags(piece, r"\s/+&#")
    if doubtful:
        note(f"{listed(doubtful)} count as one tag each, though their parts are tags too. To split them, use ;.")
    return tags


def _with_levels(names: list[str], known: Sequence[str]) -> list[str]:
    """Each level of a taxonomy is a tag. It goes by its path where another has the same name."""
    steps = [step for name in names for step in (name.steps if isinstance(name, TagPath) else [(name, name)])]
    n_places, keys = (
        Counter(tag_key(name) for name in {tag_key(path): name for path, name in steps}.values()),
        set(map(tag_key, known)),
    )
    return [path if n_places[tag_key(name)] > 1 or tag_key(path) in keys else name for path, name in steps]


def _with_own_commas(rows: list[list[str]], certain: list[str]) -> list[list[str]]:
    """Forms join options by commas, though `Yes, please` has one. Its halves never come apart."""
    before, after = defaultdict(set), defaultdict(set)
    for first, second in (pair for parts in rows for pair in pairwise(["", *parts, ""])):
        after[first].add(second)
        before[second].add(first)
    firsts = [parts[0] for parts in rows if parts]
    if len(rows) < 2 or not all(first[:1].isupper() for first in firsts):
        return rows
    known = set(map(tag_key, certain))
    halves = {part for part in before if part[:1].islower() and len(before[part]) == 1 and tag_key(part) not in known}
    halves = {part for part in halves if after[next(iter(before[part]))] == {part}}
    return ["".join(f", {part}" if part in halves else f"\n{part}" for part in parts).split("\n")[1:] for parts in rows]


def _n_bits(cells: Sequence[str]) -> int:
    """The length of the lists if all are like [0, 1, 0], and else 0."""
    lengths = {len(as_bits(cell) or ()) for cell in cells if cell.lower() not in (*MISSING, "none")}
    return lengths.pop() if len(lengths) == 1 else 0


def _whole(name: str) -> str:
    return re.sub(r"^(\d+)\.0$", r"\1", name)


def _numbers_in_order(tag: str) -> tuple[bool, int, str]:
    return not tag.isdecimal(), len(tag) if tag.isdecimal() else 0, tag_key(tag)


def align_labels(y: np.ndarray, names: list[str], wanted: list[str], *, fill: float | np.ndarray) -> np.ndarray:
    """The columns of y in the order of `wanted`, with `fill` (a number, or one per row) for those that it lacks."""
    check_labels(len(y), len(wanted))
    aligned = np.empty((len(y), len(wanted)), dtype=np.float32)
    lookup, unused = Names(names), {name: label for label, name in enumerate(names)}
    for label, name in enumerate(wanted):
        found = lookup.find(name)
        aligned[:, label] = y[:, unused.pop(found)] if found is not None and found in unused else fill
    if unused:
        note(f"Left out because the model does not know these labels: {listed(list(unused))}.")
    return aligned
