"""Guesses that users have already, such as an LLM's tags or probabilities. They are hints, and never answers."""

import ast
import json
import re
import warnings
from collections.abc import ItemsView, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from b2m_torch.errors import InputError, listed, note
from b2m_torch.io.table import MISSING, as_text
from b2m_torch.io.tag_cells import STRONG, TagReader, structure

SCORE = re.compile(r"(.+?)\s*[:=(]\s*([01]?(?:[.,]\d+)?|\d+(?:\.\d+)?%)\)?")
WRAPPER = re.compile(r"\b(?:tensor|array|float\d+|int\d+|str_)\(")  # as NumPy and torch print their values
GRADIENT = re.compile(r",\s*grad_fn=<\w+>")
UNSEPARATED = re.compile(r"(?<=[})\]])\s+(?=[{(\[])")  # NumPy prints no commas between an array's objects
PRINTED_FLOATS = re.compile(r"\[\s*\d\.[\de+-]*(?:\s+\d\.[\de+-]*)+\s*\]")  # [0.25 0.75 0.  ]
LABEL_KEYS = ("label", "name", "tag")
SCORE_KEYS = ("score", "probability", "confidence")
NOT_A_LITERAL = (ValueError, SyntaxError, TypeError, MemoryError, RecursionError)

Scores = list[tuple[str, object]]  # names, each with what was given as its score


def read_guesses(cells: Sequence[str], tags: list[str], aliases: dict[str, int] | None = None) -> np.ndarray:
    """(M, L) from 0 to 1, and NaN for a blank cell. A tag that is not known is passed over, since an LLM invents some.

    A cell has tags as in a sheet, `tag: 0.9` pairs, a JSON object of probabilities, or a list of all L of them.
    It may also have what a transformers pipeline gives, or (tag, score) pairs, as JSON or as Python prints them.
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


def guess_cell(guess: Any) -> str:
    """A teacher's guess for one text, as the text of a cell."""
    if isinstance(guess, pd.Series) and not isinstance(guess.index, pd.RangeIndex):
        guess = guess.to_dict()
    elif isinstance(guess, Mapping):
        guess = dict(guess)
    elif isinstance(guess, Iterator | ItemsView):
        guess = list(guess)
    elif hasattr(guess, "tolist"):  # a printed tensor is rounded, and cut short if it is long
        guess = guess.tolist()
    return as_text(guess)


def read_guess(cell: str, reader: TagReader) -> tuple[np.ndarray, list[str]]:
    """A cell's score for each tag, (L,), and its names that are no tags. A tag named twice gets the higher score."""
    row = np.zeros(len(reader.names), np.float32)
    unknown = []
    if cell.lower() in MISSING and not reader.is_tag(cell):
        return row * np.nan, []
    for name, score in _scores(cell, reader):
        if not isinstance(score, int | float) or not 0 <= score <= 1:
            raise InputError(f"The guess {cell[:60]!r} has {score!r} for {name!r}. Give a number from 0 to 1.")
        try:
            answer = reader.read_list([name])
        except InputError:
            unknown.append(name.strip())
            continue
        row[answer.present] = np.maximum(row[answer.present], score)
        row[answer.unsure] = np.maximum(row[answer.unsure], score / 2)
    return row, unknown


def _scores(cell: str, reader: TagReader) -> Scores:
    """The names in a cell, each with its score. One that has none gets 1."""
    if reader.is_tag(cell):
        return [(cell, 1)]
    if PRINTED_FLOATS.fullmatch(cell) and len(cell[1:-1].split()) == len(reader.names):
        with suppress(ValueError):
            return list(zip(reader.names, map(float, cell[1:-1].split()), strict=True))
    literal = _literal(cell)
    scores = _labelled_scores(literal, reader)
    if scores is not None:
        return scores
    if literal is not None and WRAPPER.search(cell):
        cell = as_text(literal)
    value = structure(cell)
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


def _literal(cell: str) -> Any:
    """The list or dictionary in a cell, written as JSON or as Python prints it, or else None."""
    if not cell.startswith(("[", "{", "(", "array(", "tensor(")):
        return None
    with suppress(*NOT_A_LITERAL):
        return json.loads(cell)
    if re.search(r"""['"]\s+['"]""", cell) and not cell.startswith("{"):  # Python would join NumPy's ['a' 'b']
        return None
    source = GRADIENT.sub("", cell)
    for attempt in (source, UNSEPARATED.sub(", ", source)):
        with suppress(*NOT_A_LITERAL), warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(_Unwrapping().visit(ast.parse(attempt, mode="eval")))
    return None


class _Unwrapping(ast.NodeTransformer):
    """Turns np.float32(0.5) into 0.5, and tensor([0.5], device='cuda:0') into [0.5]."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        is_wrapper = node.args and WRAPPER.search(f"{ast.unparse(node.func)}(")
        return self.visit(node.args[0]) if is_wrapper else node


def _labelled_scores(value: Any, reader: TagReader) -> Scores | None:
    """The scores in a pipeline's output or in (label, score) pairs, or None if the value is neither."""
    while isinstance(value, list | tuple) and len(value) == 1:  # as a pipeline gives it for a batch of one text
        value = value[0]
    if isinstance(value, dict) and isinstance(value.get("labels"), list | tuple) and "scores" in value:
        return _zero_shot_scores(value["labels"], value["scores"])
    single = _labelled_score(value, reader)
    if single is not None:
        return [single]
    if not isinstance(value, list | tuple | set):
        return None
    entries = list(value)
    found = [_labelled_score(entry, reader) for entry in entries]
    if not any(found):
        return None
    scores: Scores = []
    for entry, scored in zip(entries, found, strict=True):
        scores += [scored] if scored else [(name, 1) for name in structure(as_text([entry])) or ()]
    return scores


def _zero_shot_scores(labels: Sequence[object], scores: object) -> Scores:
    if not isinstance(scores, list | tuple) or len(scores) != len(labels):
        raise InputError(f"A guess has {len(labels)} labels, so it needs a list of as many scores.")
    return list(zip(map(str, labels), scores, strict=True))


def _labelled_score(entry: Any, reader: TagReader) -> tuple[str, object] | None:
    """The label and the score in {"label": ..., "score": ...} or in a pair, or None if the entry is neither."""
    if isinstance(entry, dict):
        labels = [entry[key] for key in LABEL_KEYS if key in entry]
        scores = [entry[key] for key in SCORE_KEYS if key in entry]
        if labels and scores and (isinstance(labels[0], str) or reader.is_tag(str(labels[0]))):
            return str(labels[0]), _as_number(scores[0])
    elif isinstance(entry, list | tuple) and len(entry) == 2:
        label, score = entry
        is_second_tag = isinstance(score, int) and reader.is_tag(str(score))  # tags may be numbers
        if isinstance(label, str) and isinstance(score, int | float) and not is_second_tag:
            return label, score
    return None


def _as_number(score: object) -> object:
    """A score that was written in quotes as a number, and any other as it is."""
    if isinstance(score, str):
        with suppress(ValueError):
            return float(score)
    return score


def _scored(piece: str, reader: TagReader) -> tuple[str, float]:
    if reader.is_tag(piece) or not (pair := SCORE.fullmatch(piece)) or not pair[2]:
        return piece, 1
    return pair[1], float(pair[2][:-1]) / 100 if pair[2].endswith("%") else float(pair[2].replace(",", "."))
