"""Guesses that users have already, such as an LLM's tags or probabilities. They are hints, and never answers."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from b2m_torch.errors import InputError, listed, note
from b2m_torch.io.table import MISSING
from b2m_torch.io.tag_cells import STRONG, TagReader, structure

SCORE = re.compile(r"(.+?)\s*[:=(]\s*([01]?(?:[.,]\d+)?|\d+(?:\.\d+)?%)\)?")


def read_guesses(cells: Sequence[str], tags: list[str], aliases: dict[str, int] | None = None) -> np.ndarray:
    """(M, L) from 0 to 1, and NaN for a blank cell. A tag that is not known is passed over, since an LLM invents some.

    A cell has tags as in a sheet, `tag: 0.9` pairs, a JSON object of probabilities, or a list of all L of them.
    """
    codes, distinct = pd.factorize(np.array(cells, object))
    reader, guesses = TagReader(tags, aliases=aliases), np.zeros((len(distinct), len(tags)), np.float32)
    unknown: dict[str, None] = {}
    for row, cell in zip(guesses, distinct, strict=True):
        row[:], names = read_guess(cell, reader)
        unknown |= dict.fromkeys(names)
    if unknown:
        note(f"These guesses name no tag, and are passed over: {listed(list(unknown))}.")
    return guesses[codes]


def read_guess(cell: str, reader: TagReader) -> tuple[np.ndarray, list[str]]:
    """(L,), and the names that are no tags."""
    row, unknown = np.zeros(len(reader.names), np.float32), []
    if cell.lower() in MISSING and not reader.is_tag(cell):
        return row * np.nan, []
    for name, score in _scores(cell, reader):
        if not isinstance(score, int | float) or not 0 <= score <= 1:
            raise InputError(f"The guess {cell[:60]!r} has {score!r} for {name!r}. Give a number from 0 to 1.")
        try:
            answer = reader.read_list([name])
            row[answer.present], row[answer.unsure] = score, score / 2
        except InputError:
            unknown.append(name.strip())
    return row, unknown


def _scores(cell: str, reader: TagReader) -> list[tuple[str, object]]:
    value = None if reader.is_tag(cell) else structure(cell)
    if isinstance(value, dict):
        return list(value.items())
    if value is not None:
        with suppress(ValueError):
            if not any(map(reader.is_tag, value)):
                return list(zip(reader.names, map(float, value), strict=True))
        return [(tag, 1) for tag in value]
    pieces = [piece for piece in re.split(f"[{STRONG}]", cell) if piece.strip()]
    pieces = [
        part for piece in pieces for part in ([piece] if reader.is_tag(piece) else re.split(r",(?!\d)|\|", piece))
    ]
    return [_scored(piece.strip(), reader) for piece in pieces]


def _scored(piece: str, reader: TagReader) -> tuple[str, float]:
    if reader.is_tag(piece) or not (pair := SCORE.fullmatch(piece)) or not pair[2]:
        return piece, 1
    return pair[1], float(pair[2][:-1]) / 100 if pair[2].endswith("%") else float(pair[2].replace(",", "."))
