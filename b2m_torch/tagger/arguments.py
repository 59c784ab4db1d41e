"""The items and answers that a program passes to a tagger."""

from collections import defaultdict
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from b2m_torch.data.items import Items
from b2m_torch.data.labels import as_labels
from b2m_torch.data.scheme import Scheme
from b2m_torch.errors import InputError
from b2m_torch.features.encoders import SHORT_NAMES
from b2m_torch.io.files import GUESSED
from b2m_torch.io.table import as_text
from b2m_torch.io.tag_columns import read_labels
from b2m_torch.items.choosing import choose_layout
from b2m_torch.items.collection import read_collection
from b2m_torch.items.label_columns import choose_answers
from b2m_torch.items.layout import Columns, Layout
from b2m_torch.items.sources import read_later, read_source

Source = tuple[Any, Any]  # items, and their embeddings or None


def read_pool(
    answered: Source, unlabeled: Source, scheme: Scheme, named: Columns, encoder: str | None
) -> tuple[Layout, Items, np.ndarray]:
    """The layout, the pool with any answered items that it lacks, and the positions of all those."""
    has_answered, has_pool = (source is not None and not is_empty(source) for source, _ in (answered, unlabeled))
    if not has_answered and not has_pool:
        raise InputError("There are no items to learn from.")
    source, embeddings = unlabeled if has_pool else answered
    column = named.image or next(iter(named.texts), "image" if encoder == SHORT_NAMES["images"] else None)
    table = read_source(source, GUESSED.naming(named.names), embeddings=embeddings, list_column=column)
    answers = choose_answers(table.without(map(table.find, named.names)), None, scheme.names)
    pool = read_collection(table, layout := choose_layout(table, named, answers, encoder)).items(scheme)
    if not has_answered or not has_pool:
        return layout, pool, np.arange(len(pool) if has_answered else 0)

    items, copies = read_items(*answered, layout, scheme), defaultdict(list)
    for position, key in enumerate(pool.keys()):
        copies[key].append(position)
    positions = np.array([copies[key].pop() if copies[key] else -1 for key in items.keys()])  # noqa: SIM118
    lacking = np.flatnonzero(positions < 0)
    positions[lacking] = len(pool) + np.arange(len(lacking))
    return layout, pool + items[lacking], positions


def read_items(source: Any, embeddings: Any, layout: Layout, scheme: Scheme) -> Items:
    return read_collection(read_later(source, layout, embeddings), layout).items(scheme)


def indents(source: Any, layout: Layout) -> np.ndarray | None:
    """(M,) how much white space a reader takes off the start of each text, for texts that a program holds."""
    if isinstance(source, pd.DataFrame):
        source = source.get(layout.chosen.texts[0])
    if not isinstance(source, list | pd.Series | np.ndarray):
        return None
    return np.array([len(text) - len(text.lstrip()) if isinstance(text, str) else 0 for text in source], np.int64)


def with_indents(passages: pd.DataFrame, source: Any, layout: Layout) -> pd.DataFrame:
    """The table of passages, with their places in the texts as the program holds them."""
    lengths = indents(source, layout)
    shift = 0 if lengths is None else lengths[passages["item"].to_numpy()]
    return passages.assign(start=passages["start"] + shift, end=passages["end"] + shift)


def made_up(texts: list[str], layout: Layout) -> pd.DataFrame:
    """A table of these texts, whose other columns are blank."""
    chosen = layout.chosen
    blanks = dict.fromkeys([*chosen.texts, *chosen.features, *filter(None, [chosen.guesses])], "")
    return pd.DataFrame(blanks | {layout.list_column: texts})


def read_answers(answers: Any, scheme: Scheme, n_items: int, columns: list[str] | None = None) -> np.ndarray:
    """(N, L) from such a table, or from each item's list of tags or cell of them. None and '' are no answer.

    `columns` are the tags in the order of a table that does not name them.
    """
    if matrix_columns(answers, scheme):
        is_named = isinstance(answers, pd.DataFrame) and set(scheme.names) <= set(answers)
        y = as_labels(answers[scheme.names] if is_named else answers, n_items, len(scheme.names)).numpy()
        if columns and not is_named:
            y = y[:, list(map(columns.index, scheme.names))]
    elif isinstance(answers, str) or len(answers := list(answers)) != n_items:
        raise InputError(f"There must be a list of tags for each of the {n_items:,} items.")
    else:
        y = read_labels(pd.Series(list(map(as_text, answers)), name="tags", dtype=object), scheme.names)
    for row, clash in scheme.clashes(y).items():
        raise InputError(f"Row {row}: {clash}")
    return y


def matrix_columns(answers: Any, scheme: Scheme) -> list[str] | None:
    """The tags in the order of a matrix's columns, or None if the answers are names."""
    if isinstance(answers, pd.DataFrame) and set(scheme.names) <= set(answers):
        return [name for name in answers if name in scheme.descriptions]
    is_nested = (
        isinstance(answers, list)
        and len(answers) > 0
        and all(
            isinstance(row, list | np.ndarray)
            and len(row) == len(scheme.names)
            and all(isinstance(cell, Real | np.bool_) and (cell in (0, 1) or cell != cell) for cell in row)
            for row in answers
        )
    )
    return scheme.names if is_nested or len(getattr(answers, "shape", ())) == 2 else None


def is_empty(source: Any) -> bool:
    if isinstance(source, str) and not Path(source[:255]).exists():
        raise InputError(f"There is no file {source[:60]!r}. To tag one text, put it in a list.")
    return isinstance(source, list | pd.DataFrame | np.ndarray | pa.Table) and not len(source)
