"""A user's collection, read into items: ids, cells to show, vectors, and any answers that it has already."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from b2m_torch._utils.options import one_of
from b2m_torch.data.rows import Rows
from b2m_torch.errors import InputError, unknown_name
from b2m_torch.io.cells import TABLE_SUFFIXES, column_key, frame_cells, read_cells
from b2m_torch.io.feature_columns import describe_features, encode_features, kind_of
from b2m_torch.io.files import format_suffix, listed, note, reading
from b2m_torch.io.id_columns import ID_NAME, find_id_columns
from b2m_torch.io.label_columns import align_labels, read_yes_no_columns
from b2m_torch.io.npz import read_array
from b2m_torch.io.table import MISSING, YES_NO, Table, folded, is_missing, refuse_cells, spellings
from b2m_torch.io.tags import read_tags
from b2m_torch.labelling.database import to_labels
from b2m_torch.labelling.tags import TagReader

# The sheets that we write have these columns, so an item's own gets another name.
RESERVED = ("itemid", "suggested", "labels", "tags", "source", "given", "doubt", "annotationid")
ARRAY_SUFFIXES = (".npy", ".npz")

Layout = dict[str, Any]  # how a table's columns are used; stored in the project's settings


@dataclass(frozen=True)
class Collection:
    ids: list[str] | None
    cells: pd.DataFrame  # the layout's columns
    vectors: np.ndarray | None  # (M, D), unless the features come from text
    y: np.ndarray  # (M, L), NaN where there is no answer


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def read_source(pool: Any, embeddings: Any) -> tuple[Table, np.ndarray | None]:
    """A table and its embeddings. Either may be a file, and embeddings may stand alone as the pool."""
    if isinstance(pool, list | tuple | pd.Series) and all(isinstance(text, str) for text in pool):
        pool = pd.DataFrame({"text": list(pool)})
    if not isinstance(pool, pd.DataFrame) and not (is_path(pool) and Path(pool).suffix.lower() not in ARRAY_SUFFIXES):
        vectors = _read_vectors(pool)
        cells, embeddings = pd.DataFrame(index=range(1, len(vectors) + 1)), vectors
    elif is_path(pool):
        with reading(Path(pool)):
            one_of("file type", format_suffix(Path(pool)), (*TABLE_SUFFIXES, *ARRAY_SUFFIXES))
            cells = read_cells(Path(pool))
    else:
        cells = frame_cells(pool)
    if not len(cells):
        raise InputError("The pool has no rows.")
    if embeddings is not None and len(embeddings := _read_vectors(embeddings)) != len(cells):
        raise InputError(f"There are {len(embeddings):,} embeddings for {len(cells):,} rows.")
    return Table(list(cells.columns), cells), embeddings


def choose_label_column(table: Table, named: str | None) -> str | None:
    if named is not None:
        return _column(table, named) if named else None
    found = [name for name in table.names if folded(name) in ("labels", "label", "tags", "tag")]
    if len(found) > 1:
        raise InputError(f"Each of {listed(found)} could hold existing labels. Name one with --label-column.")
    return next(iter(found), None)


def tags_in(table: Table, label_column: str | None) -> list[str]:
    names = read_tags(table.text(label_column))[1] if label_column else []
    return list({folded(name).rstrip("?"): name.rstrip("?") for name in reversed(names)}.values())[::-1]


def choose_layout(
    table: Table,
    vectors: np.ndarray | None,
    tags: list[str],
    *,
    id_column: str | None,
    text_columns: Sequence[str],
    feature_columns: Sequence[str],
    label_column: str | None,
) -> Layout:
    texts, numbers = ([_column(table, name) for name in names] for names in (text_columns, feature_columns))
    if numbers and (texts or vectors is not None):
        raise InputError("Features come from texts, from feature columns or from embeddings. Name only one kind.")
    id_column = _id_column(table, texts + numbers) if id_column is None else id_column and _column(table, id_column)
    taken = {id_column, label_column, *_yes_no_columns(table, tags)} - {*texts, *numbers}
    own = [name for name in table.names if name not in taken]
    kinds = {name: "text" if name in texts else kind_of(table.text(name)) for name in own}
    by_kind = {kind: [name for name in own if kinds[name] == kind] for kind in ("vector", "text")}

    if not (texts or numbers or vectors is not None):
        usable = [name for name in own if name not in find_id_columns(table, [name])]
        if by_kind["vector"]:
            numbers = by_kind["vector"]
        elif texts := [name for name in usable if name in by_kind["text"]]:
            texts = [name for name in texts if folded(name) == "text"] or texts
        else:
            numbers = usable
    shown = {name: name + " (item)" * (column_key(name) in RESERVED) for name in own if name not in by_kind["vector"]}
    return {
        "id_column": id_column or None,
        "label_column": label_column,
        "source_columns": list(shown),
        "columns": list(shown.values()),
        "text_columns": [shown[name] for name in texts],
        "feature_columns": describe_features(table, numbers) if not texts and vectors is None else None,
        "vector_width": None if vectors is None else vectors.shape[1],
    }


def summary(layout: Layout) -> str:
    columns = layout["text_columns"] or [column["name"] for column in layout["feature_columns"] or []]
    features = "the embeddings" if layout["vector_width"] else listed(columns)
    ids = f"ids come from {layout['id_column']!r}" if layout["id_column"] else "items are numbered from 1"
    return f"The model learns from {features}, and {ids}."


def read_collection(table: Table, vectors: np.ndarray | None, layout: Layout, tags: list[str] | None) -> Collection:
    """With no `tags`, answers are not read."""
    if (None if vectors is None else vectors.shape[1]) != layout["vector_width"]:
        width = layout["vector_width"]
        raise InputError(f"This project takes {f'embeddings of {width} numbers' if width else 'no embeddings'}.")
    if layout["feature_columns"]:
        vectors = np.asarray(encode_features(table, layout["feature_columns"], as_sparse=False))
    cells = {}
    for source, name in zip(layout["source_columns"], layout["columns"], strict=True):
        found = _column(table, source) if name in layout["text_columns"] else table.lookup.find(source)
        cells[name] = table.text(found) if found else ""
    id_column = layout["id_column"] and (table.lookup.find(layout["id_column"]) or table.lookup.find("item_id"))
    y = _existing_labels(table, layout, tags) if tags else np.empty((len(table.cells), 0))
    return Collection(
        _ids(table.text(id_column)) if id_column else None, pd.DataFrame(cells, table.cells.index), vectors, y
    )


def _column(table: Table, name: str) -> str:
    if (found := table.lookup.find(name)) is None:
        raise unknown_name("column", name, table.names)
    return found


def _id_column(table: Table, features: list[str]) -> str | None:
    """One that is called an id, or else one that looks like it and has no repeats."""
    names = find_id_columns(table, [name for name in table.names if name not in features])
    return next((n for n in names if ID_NAME.fullmatch(n) or (table.text(n).is_unique and all(table.text(n)))), None)


def _ids(cells: pd.Series) -> list[str]:
    refuse_cells(cells, cells == "", "is no id. Fill it in, or name another column with --id-column.")
    refuse_cells(cells, cells.duplicated(), "is the id of an earlier row too.")
    return cells.tolist()


def _yes_no_columns(table: Table, tags: list[str]) -> list[str]:
    """The columns that are named after a tag, and say yes or no."""
    names = filter(None, map(table.lookup.find, tags))
    return [name for name in names if not (said := spellings(table.text(name)) - MISSING) or said & YES_NO.keys()]


def _existing_labels(table: Table, layout: Layout, tags: list[str]) -> np.ndarray:
    names = [name for name in _yes_no_columns(table, tags) if name not in layout["source_columns"]]
    y = read_yes_no_columns(table, names)
    # In a list of ticks, a row with none has not been looked at.
    y[(table.cells[names] == "").all(axis=1).to_numpy()] = np.nan
    y = align_labels(y, names, tags, fill=np.nan)
    if column := layout["label_column"] and table.lookup.find(layout["label_column"]):
        cells, reader = table.text(column), TagReader(tags)
        for position in np.flatnonzero(~is_missing(cells) | cells.map(reader.is_tag).to_numpy(bool)):
            try:
                answer = reader.read(cells.iloc[position])
            except InputError as error:
                advice = "If the column holds no labels, pass --label-column ''."
                raise InputError(f"Row {cells.index[position]}, column {column!r}: {error} {advice}") from None
            if answer is not None:
                y[position] = to_labels([answer.verdicts(len(tags))], len(tags))[0]
        names.append(column)
    if not np.isnan(y).all():
        note(f"Existing labels are taken from {listed(names)}.")
    return y


def _read_vectors(source: Any) -> np.ndarray:
    if not is_path(source):
        return np.asarray(Rows.checked(source).dense() if hasattr(source, "tocsr") else Rows.checked(source).matrix)
    with reading(Path(source)):
        return _read_vectors(read_array(Path(source)))
