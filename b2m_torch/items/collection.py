"""The one reader of items: a table's ids, cells to show, features, and any answers that it has already."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from b2m_torch.data.items import Items
from b2m_torch.data.scheme import Scheme
from b2m_torch.errors import InputError, how, listed, note
from b2m_torch.io.table import SPREADSHEET_ERRORS, TEXT, Table, refuse_cells, spellings
from b2m_torch.io.tag_columns import align_labels, read_labels
from b2m_torch.items.choosing import is_readable
from b2m_torch.items.feature_columns import encode_features, read_vectors
from b2m_torch.items.guesses import read_guesses
from b2m_torch.items.id_columns import machine_rows
from b2m_torch.items.label_columns import Answered, choose_answers, read_yes_no_columns
from b2m_torch.items.layout import Layout

IF_NONE = "If a blank says that no tag applies, pass --blank-is-none.", "Write none where no tag applies."
EMBEDDINGS = "embeddings"  # the column in which a table may bring its own


@dataclass(frozen=True)
class Collection:
    layout: Layout
    ids: list[str] | None
    cells: pd.DataFrame  # the layout's columns
    vectors: dict[str, np.ndarray]  # blocks of numbers by name, each (M, width)
    guesses: list[str] | None  # the cells of the guess column
    y: np.ndarray  # (M, L), NaN where there is no answer; (M, 0) if none were read
    images: list[Any] | None = None  # paths or files' bytes, until they are among the vectors

    def items(self, scheme: Scheme) -> Items:
        guesses = None if self.guesses is None else read_guesses(self.guesses, scheme.names, scheme.aliases)
        texts = self.layout.texts(self.cells)
        are_all_named = self.layout.outgoing_columns == self.layout.text_columns
        outgoing = texts if are_all_named else self.layout.outgoing(self.cells)
        return Items(texts, self.images, self.vectors, guesses, outgoing)

    def __getitem__(self, rows: np.ndarray) -> "Collection":
        ids, guesses, images = (part and [part[row] for row in rows] for part in (self.ids, self.guesses, self.images))
        vectors = {name: block[rows] for name, block in self.vectors.items()}
        return Collection(self.layout, ids, self.cells.iloc[rows], vectors, guesses, self.y[rows], images)


def read_collection(table: Table, layout: Layout) -> Collection:
    """With no ids and no answers."""
    table, chosen = _with_optional_columns(table, layout), layout.chosen
    blocks = {EMBEDDINGS: _embeddings(table, layout.vector_width)} if layout.vector_width else {}
    if table.embeddings is not None and not blocks:
        raise InputError("This model takes no embeddings.")
    pictures = table.cells.attrs.get("pictures", {})
    if any(table.text(table.find(name)).isin(list(pictures)).any() for name in chosen.texts if pictures):
        raise InputError("This model takes no images.")
    if layout.feature_columns:
        blocks["metadata"] = np.asarray(encode_features(table, layout.feature_columns, as_sparse=False))
    cells, images, guesses = {}, None, None
    for source, name in zip(layout.source_columns, layout.columns, strict=True):
        if source in (*chosen.texts, chosen.image):
            cells[name] = _texts(table, table.find(source))
        else:
            cells[name] = table.text(found) if (found := table.lookup.find(source)) else ""
    if column := layout.image_column:
        cells[column] = [path if not path or path in pictures else _absolute(table, path) for path in cells[column]]
        images = [pictures.get(path, path) for path in cells[column]]
    if layout.guess_column:
        if not (found := table.lookup.find(layout.guess_column)):
            note(f"There is no column {layout.guess_column!r}, so these items bring no guesses of their own.")
        guesses = table.text(found).tolist() if found else [""] * len(table.cells)
    no_answers = np.empty((len(table.cells), 0), np.float32)
    return Collection(layout, None, pd.DataFrame(cells, table.cells.index), blocks, guesses, no_answers, images)


def distinct_ids(table: Table, layout: Layout) -> list[str] | None:
    if not (name := layout.id_column and (table.lookup.find(layout.id_column) or table.lookup.find("item_id"))):
        return None
    advice = how("name another with --id-column", "give the column another role")
    refuse_cells(cells := table.column(name), cells == "", f"is no id. Fill it in, or {advice}.")
    refuse_cells(cells, cells.duplicated(), "is the id of an earlier row too.")
    return cells.tolist()


def later_columns(table: Table, layout: Layout, scheme: Scheme, named: str | Sequence[str] | None) -> Answered:
    """Those with answers, in a table after the first. It may bring some though that had none."""
    if named is None and layout.label_column:
        named = table.lookup.find(layout.label_column)
    if named is None:
        table = table.without(map(table.lookup.find, [*layout.source_columns, layout.guess_column or ""]))
    return choose_answers(table, named, scheme.names)


def read_answers(table: Table, answered: Answered, scheme: Scheme, *, blank_is_none: bool = False) -> np.ndarray:
    """(M, L). A row in which all of these columns are blank has not been looked at, unless `blank_is_none`."""
    y = align_labels(
        read_yes_no_columns(table, list(answered.yes_no)), list(answered.yes_no), scheme.names, fill=np.nan
    )
    if answered.tag_column:
        try:
            given = read_labels(table.text(answered.tag_column), scheme.names)
        except InputError as error:
            advice = how("pass --label-column ''", "give it another role")
            raise InputError(f"{error} If the column holds no labels, {advice}.") from None
        y = np.where(np.isnan(given).all(1, keepdims=True), y, given)
    is_blank = (table.cells[answered.columns] == "").all(axis=1).to_numpy()
    y[is_blank] = 0 if blank_is_none and answered.columns else np.nan
    if len(guessed := machine_rows(table)) and answered.tag_column == "tags":
        note(f"The tags of {len(guessed):,} rows are a model's predictions, so they are not taken as answers.")
        y[guessed] = np.nan
    if not blank_is_none and _is_placeholder(table, answered, y):
        note(f"No row has a tag in {listed(answered.columns)}, so that is no answer. {how(*IF_NONE)}")
        y[:] = np.nan
    for row, clash in scheme.clashes(y).items():
        raise InputError(f"Row {table.cells.index[row]}: {clash}")
    return y


def _absolute(table: Table, path: str) -> str:
    return os.path.abspath(table.folder / path)  # noqa: PTH100  (links stay as they are)


def _is_placeholder(table: Table, answered: Answered, y: np.ndarray) -> bool:
    """Empty lists or zeros all the way down. The word none is an answer."""
    says_none = answered.tag_column and "none" in spellings(table.text(answered.tag_column))
    return bool((y == 0).any() and not (y == 1).any() and not says_none)


def _with_optional_columns(table: Table, layout: Layout) -> Table:
    """Any that is missing or cannot be read is blank."""
    described = {column["name"]: [column] for column in layout.feature_columns or ()}
    found = {name: table.lookup.find(name) for name in layout.optional_columns}
    if absent := [name for name in found if not found[name]]:
        note(f"The model has learned from {listed(absent)} too. These items lack that, and may fare worse.")
    odd = [
        own for name, own in found.items() if own and name in described and not is_readable(table, own, described[name])
    ]
    cells = table.cells.assign(**dict.fromkeys(absent + odd, pd.Series("", table.cells.index, TEXT)))
    return replace(table, names=table.names + absent, cells=cells)


def _embeddings(table: Table, width: int) -> np.ndarray:
    if table.embeddings is None and (column := table.lookup.find(EMBEDDINGS)):
        return read_vectors(table.text(column), width)
    if table.embeddings is None or table.embeddings.shape[1] != width:
        advice = f"Give them {how('as --embeddings (embeddings= in Python), or ', '')}in a column {EMBEDDINGS!r}."
        raise InputError(f"This model takes embeddings of {width} numbers. {advice}")
    return table.embeddings


def _texts(table: Table, name: str) -> pd.Series:
    """Outside a workbook, #NAME? may be all that a spreadsheet once left of a text, and the others are of use."""
    cells = table.text(name)
    if table.cells.attrs.get("is_workbook") or not (is_error := cells.isin(SPREADSHEET_ERRORS)).any():
        return table.column(name)
    note(f"Row {cells.index[is_error][0]}, column {name!r} has a spreadsheet's error in place of a text.")
    return cells
