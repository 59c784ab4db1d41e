"""Guesses and made-up examples that people have already."""

from typing import Any

import numpy as np

from b2m_torch.errors import InputError, listed, note
from b2m_torch.io.files import GUESSED, path_of, reading_source
from b2m_torch.io.table import Table, column_key, refuse_cells
from b2m_torch.items.guesses import read_guess
from b2m_torch.items.sources import read_source
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.store import teachers
from b2m_torch.labelling.store.database import transaction

IDS, TAGS = ("itemid", "id"), ("guess", "guesses", "labels", "tags", "label", "tag")


def add_guesses(snapshot: Snapshot, source: Any) -> int:
    """Gives the number that were taken."""
    table = read_source(source, GUESSED.naming(IDS))
    positions = {own: n for n, own in enumerate(snapshot.features.ids)}
    with reading_source(source):
        ids = table.text(_column(table, (*IDS, column_key(snapshot.features.layout.id_column))))
        refuse_cells(ids, ids.duplicated(), "is the id of an earlier row too.")
        if not ids.isin(list(positions)).any():
            refuse_cells(ids, ids == ids, "is no item's id, nor is any other in this column.")
        by_id = {ids.iloc[row]: guess for row, guess in _guesses(snapshot, table).items()}
    if others := [own for own in by_id if own not in positions]:
        note(f"{len(others):,} guesses are for no item of this project, such as {listed(others[:3])}.")
    guesses = {positions[own]: guess for own, guess in by_id.items() if own in positions}
    items = np.array(list(guesses), np.int64)
    scores = np.array(list(guesses.values()), np.float32).reshape(len(items), len(snapshot.scheme.names))
    with transaction(snapshot.features.folder, write=True) as store:
        return teachers.add_guesses(store, _name(source), items, scores, snapshot.tag_set)


def add_examples(snapshot: Snapshot, source: Any) -> int:
    """Gives the number that were new."""
    snapshot.features.check_takes_texts()
    table = read_source(source, GUESSED.naming("text"))
    with reading_source(source):
        texts = table.text(_column(table, ("text", column_key(snapshot.features.layout.list_column)))).tolist()
        examples = {texts[row]: guess for row, guess in _guesses(snapshot, table).items() if texts[row]}
    with transaction(snapshot.features.folder, write=True) as store:
        return teachers.add_examples(
            store, teachers.number_of(store, _name(source), snapshot.tag_set), snapshot.tag_set, examples
        )


def _guesses(snapshot: Snapshot, table: Table) -> dict[int, np.ndarray]:
    """By the row's position. One that is blank or names an unknown tag has none."""
    reader = snapshot.tag_set.reader()
    read = [read_guess(cell, reader) for cell in table.text(_column(table, TAGS))]
    if unknown := [names for _, names in read if names]:
        note(
            f"{len(unknown):,} rows are left out, as they name what is no tag: {listed(sorted(set().union(*unknown)))}."
        )
    return {row: guess for row, (guess, names) in enumerate(read) if not names and not np.isnan(guess).all()}


def _column(table: Table, keys: tuple[str, ...]) -> str:
    if not (found := [name for key in keys for name in table.names if column_key(name) == key]):
        raise InputError(f"There is no column {'id' if keys[0] == IDS[0] else keys[0]}, but {listed(table.names)}.")
    return found[0]


def _name(source: Any) -> str:
    return path.name if (path := path_of(source)) else "a table"
