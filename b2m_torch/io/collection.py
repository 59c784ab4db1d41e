"""A user's collection, read into items: ids, cells to show, features, and any answers that it has already."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from b2m_torch._utils.options import one_of
from b2m_torch.data.items import Items
from b2m_torch.data.rows import Rows
from b2m_torch.errors import InputError, unknown_name
from b2m_torch.io.cells import TABLE_SUFFIXES, frame_cells, read_cells
from b2m_torch.io.feature_columns import describe_features, encode_features, kind_of
from b2m_torch.io.files import format_suffix, is_path, listed, note, reading
from b2m_torch.io.guesses import read_guesses
from b2m_torch.io.id_columns import ID_NAME, find_id_columns, machine_rows, our_outputs, worth_learning_from
from b2m_torch.io.images import images_in, looks_like_image
from b2m_torch.io.label_columns import align_labels, read_yes_no_columns
from b2m_torch.io.npz import read_array
from b2m_torch.io.table import (
    LABEL_NAMES,
    MISSING,
    SPREADSHEET_ERRORS,
    YES_NO,
    Table,
    column_key,
    folded,
    refuse_cells,
    spellings,
)
from b2m_torch.io.tag_columns import read_labels, tags_used

# The sheets that we write have these columns, so an item's own gets another name.
RESERVED = (
    "itemid",
    "suggested",
    "labels",
    "tags",
    "source",
    "given",
    "doubt",
    "annotationid",
    "by",
    "question",
    "tocheck",
)
ARRAY_SUFFIXES = (".npy", ".npz")

Layout = dict[str, Any]  # how a table's columns are used; stored in the project's settings


@dataclass(frozen=True)
class Collection:
    ids: list[str] | None
    cells: pd.DataFrame  # the layout's columns
    vectors: dict[str, np.ndarray]  # blocks of numbers by name, each (M, width)
    guesses: list[str] | None  # the cells of the guess column
    y: np.ndarray  # (M, L), NaN where there is no answer

    def items(self, layout: Layout, tags: list[str]) -> Items:
        columns, image_column = layout["text_columns"], layout["image_column"]
        texts = ["\n".join(row) for row in self.cells[columns].to_numpy()] if columns else None
        images = self.cells[image_column].tolist() if image_column and "image" not in self.vectors else None
        return Items(
            texts,
            images,
            self.vectors,
            None if self.guesses is None else read_guesses(self.guesses, tags, layout.get("aliases")),
        )

    def __getitem__(self, rows: np.ndarray) -> "Collection":
        ids, guesses = (part and [part[row] for row in rows] for part in (self.ids, self.guesses))
        vectors = {name: block[rows] for name, block in self.vectors.items()}
        return Collection(ids, self.cells.iloc[rows], vectors, guesses, self.y[rows])


def read_source(
    pool: Any, embeddings: Any = None, *, list_column: str | None = None
) -> tuple[Table, np.ndarray | None]:
    """A table and its embeddings. Either may be a file, and embeddings may stand alone as the pool.

    So may a folder of images, or a list of texts or of images' paths, which becomes `list_column`.
    """
    folder = Path(pool).parent if is_path(pool) else Path()
    if is_path(pool) and Path(pool).is_dir():
        if not (names := images_in(folder := Path(pool))):
            raise InputError(f"{pool}: This folder has no images. Name a table's file, or a folder of images.")
        pool = pd.DataFrame({"id": names, list_column or "image": names})
    elif isinstance(pool, list | tuple | pd.Series | np.ndarray) and all(map(is_path, pool)):
        are_images = len(pool) > 0 and all(map(looks_like_image, pool)) and any(Path(name).is_file() for name in pool)
        pool = pd.DataFrame({list_column or ("image" if are_images else "text"): list(map(str, pool))})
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
    return Table(list(cells.columns), cells, folder=folder), embeddings


def choose_label_column(table: Table, named: str | None, guess_column: str | None = None) -> str | None:
    guesses = guess_column and _column(table, guess_column)
    if named is not None:
        if named and _column(table, named) == guesses:
            raise InputError(f"The column {guesses!r} cannot hold both guesses and people's answers.")
        return _column(table, named) if named else None
    found = [name for name in table.names if folded(name) in LABEL_NAMES and name != guesses]
    if len(found) > 1:
        raise InputError(f"Each of {listed(found)} could hold existing labels. Name one with --label-column.")
    return next(iter(found), None)


def with_label_column(table: Table, layout: Layout) -> Layout:
    """More items may bring answers, though the first had none."""
    if layout["label_column"] and table.lookup.find(layout["label_column"]):
        return layout
    taken = set(map(folded, [*layout["source_columns"], layout["guess_column"] or ""]))
    spare = replace(table, names=[name for name in table.names if folded(name) not in taken])
    return layout | {"label_column": choose_label_column(spare, None)}


def tags_in(table: Table, label_column: str | None) -> list[str]:
    return tags_used(table.text(label_column)) if label_column else []


@dataclass(frozen=True)
class Columns:
    """What a user has said of a table's columns. None and () leave it to a guess, and '' says that there is none."""

    id: str | None = None
    texts: Sequence[str] = ()
    image: str | None = None
    features: Sequence[str] = ()
    labels: str | None = None
    guesses: str | None = None

    @classmethod
    def named(cls, *, texts: str | Sequence[str], features: str | Sequence[str], **others: str | None) -> "Columns":
        texts = [texts] if isinstance(texts, str) else list(texts)
        features = features.split(",") if isinstance(features, str) else list(features)
        return cls(texts=list(filter(None, texts)), features=list(filter(None, features)), **others)


def choose_layout(table: Table, vectors: np.ndarray | None, tags: list[str], named: Columns) -> Layout:
    texts, numbers = ([_column(table, name) for name in names] for names in (named.texts, named.features))
    image, guesses = (name and _column(table, name) for name in (named.image, named.guesses))
    id_column = (
        _id_column(table, [*texts, *numbers, guesses or ""])
        if named.id is None
        else named.id and _column(table, named.id)
    )
    taken = {id_column, named.labels, guesses, *_yes_no_columns(table, tags), *our_outputs(table)} - {
        *texts,
        *numbers,
        image,
    }
    own = [name for name in table.names if name not in taken]
    kinds = {name: "text" if name in texts else kind_of(table.text(name)) for name in own}
    by_kind = {kind: [name for name in own if kinds[name] == kind] for kind in ("vector", "text")}

    if not (texts or numbers or image or vectors is not None):
        usable = worth_learning_from(table, [name for name in own if name not in find_id_columns(table, [name])])
        if by_kind["vector"]:
            numbers = by_kind["vector"]
        elif texts := [name for name in usable if name in by_kind["text"] and not has_images(table, name)]:
            texts = [name for name in texts if folded(name) == "text"] or texts
        elif image is not None or not (image := next((name for name in own if has_images(table, name)), None)):
            numbers = usable
    shown = {name: name + " (item)" * (column_key(name) in RESERVED) for name in own if name not in by_kind["vector"]}
    is_metadata = bool(texts or image or vectors is not None)
    return {
        "id_column": id_column or None,
        "label_column": named.labels,
        "guess_column": guesses or None,
        "source_columns": list(shown),
        "columns": list(shown.values()),
        "text_columns": [shown[name] for name in texts],
        "image_column": shown[image] if image else None,
        "feature_columns": describe_features(table, numbers, allow_gaps=is_metadata)
        if numbers or not is_metadata
        else None,
        "vector_width": None if vectors is None else vectors.shape[1],
    }


def list_column(layout: Layout) -> str | None:
    """The column that a plain list of texts or images stands for."""
    shown = layout["image_column"] or next(iter(layout["text_columns"]), None)
    return shown and layout["source_columns"][layout["columns"].index(shown)]


def summary(layout: Layout) -> str:
    columns = [*layout["text_columns"], *filter(None, [layout["image_column"]])]
    columns += [column["name"] for column in layout["feature_columns"] or []]
    features = " and ".join(filter(None, [listed(columns), layout["vector_width"] and "the embeddings"]))
    ids = f"ids come from {layout['id_column']!r}" if layout["id_column"] else "items are numbered from 1"
    return f"The model learns from {features}, and {ids}."


def read_collection(table: Table, vectors: np.ndarray | None, layout: Layout, tags: list[str] | None) -> Collection:
    """With no `tags`, answers are not read."""
    if (None if vectors is None else vectors.shape[1]) != layout["vector_width"]:
        width = layout["vector_width"]
        raise InputError(f"This model takes {f'embeddings of {width} numbers' if width else 'no embeddings'}.")
    blocks = {} if vectors is None else {"embeddings": vectors}
    if layout["feature_columns"]:
        blocks["metadata"] = np.asarray(encode_features(table, layout["feature_columns"], as_sparse=False))
    cells = {}
    for source, name in zip(layout["source_columns"], layout["columns"], strict=True):
        is_needed = name in (*layout["text_columns"], layout["image_column"])
        found = _column(table, source) if is_needed else table.lookup.find(source)
        cells[name] = "" if not found else _texts(table, found) if is_needed else table.text(found)
    if name := layout["image_column"]:
        cells[name] = [os.path.abspath(table.folder / path) if path else "" for path in cells[name]]  # noqa: PTH100
    guesses = None
    if layout["guess_column"]:
        if not (found := table.lookup.find(layout["guess_column"])):
            note(f"There is no column {layout['guess_column']!r}, so these items have no guesses, and fare worse.")
        guesses = table.text(found).tolist() if found else [""] * len(table.cells)
    id_column = layout["id_column"] and (table.lookup.find(layout["id_column"]) or table.lookup.find("item_id"))
    y = _existing_labels(table, layout, tags) if tags else np.empty((len(table.cells), 0))
    ids = _ids(table.column(id_column)) if id_column else None
    return Collection(ids, pd.DataFrame(cells, table.cells.index), blocks, guesses, y)


def read_to_predict(table: Table, vectors: np.ndarray | None, layout: Layout, tags: list[str]) -> Collection:
    """With the true tags, to score the predictions by, if the table has any that can be read."""
    try:
        return read_collection(table, vectors, with_label_column(table, layout), tags)
    except InputError as error:
        found = read_collection(table, vectors, layout, None)
        note(f"The predictions are not scored. {error}")
        return found


def has_images(table: Table, name: str) -> bool:
    return name not in table.number_positions and table.text(name).map(looks_like_image).mean() > 0.5


def _column(table: Table, name: str) -> str:
    if (found := table.lookup.find(name)) is None:
        raise unknown_name("column", name, table.names)
    return found


def _id_column(table: Table, features: list[str]) -> str | None:
    """One that is called an id, or else one that looks like it and has no repeats."""
    names = find_id_columns(table, [name for name in table.names if name not in features])
    return next((n for n in names if ID_NAME.fullmatch(n) or (table.text(n).is_unique and all(table.text(n)))), None)


def _texts(table: Table, name: str) -> pd.Series:
    """Outside a workbook, #NAME? may be all that a spreadsheet once left of a text, and the others are of use."""
    cells = table.text(name)
    if table.cells.attrs.get("is_workbook") or not (is_error := cells.isin(SPREADSHEET_ERRORS)).any():
        return table.column(name)
    note(f"Row {cells.index[is_error][0]}, column {name!r} has a spreadsheet's error in place of a text.")
    return cells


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
        try:
            given = read_labels(table.text(column), tags)
        except InputError as error:
            raise InputError(f"{error} If the column holds no labels, pass --label-column ''.") from None
        y = np.where(np.isnan(given).all(1, keepdims=True), y, given)
        names.append(column)
    if len(guessed := machine_rows(table)):
        note(f"The tags of {len(guessed):,} rows are a model's, so they are not taken as answers.")
        y[guessed] = np.nan
    if not np.isnan(y).all():
        note(f"Existing labels are taken from {listed(names)}.")
    return y


def _read_vectors(source: Any) -> np.ndarray:
    if not is_path(source):
        return np.asarray(Rows.checked(source).dense() if hasattr(source, "tocsr") else Rows.checked(source).matrix)
    with reading(Path(source)):
        return _read_vectors(read_array(Path(source)))
