"""A guess column as a project's first teacher. Its cells are kept, as they may name a tag that is added later."""

import hashlib
import warnings

import numpy as np

from b2m_torch.data.items import GUESS_COLUMN
from b2m_torch.items.guesses import read_guesses
from b2m_torch.labelling.store import teachers
from b2m_torch.labelling.store.queries import Store

SOURCES = {"tags", "guesses"}  # the tables that its replies are worked out from


def add_cells(store: Store, first_item: int, cells: list[str]) -> None:
    if not first_item:
        store.change_settings(guess_column_tags=len(store.tags().stored))
    store.execute_many("INSERT INTO guesses VALUES (?, ?)", enumerate(cells, first_item))


def keep_current(store: Store) -> None:
    """Read the cells as replies again, if they or the tags' names have changed."""
    settings, tags = store.settings(), store.tags()
    if not settings["guess_column"] or not tags.names:
        return
    cells = store.column("SELECT cell FROM guesses ORDER BY item")
    stamp = hashlib.sha256(repr((len(cells), tags.positions, tags.scheme.aliases)).encode()).hexdigest()[:16]
    if stamp == settings.get("guess_column_read"):
        return
    with warnings.catch_warnings(action="ignore"):  # the cells were reported on when they came
        scores = read_guesses(cells, tags.names, tags.scheme.aliases)
    # Cells that never name a later tag do not refuse it.
    is_later = np.array(tags.positions) >= settings.get("guess_column_tags", 0)
    scores[:, is_later & ~(scores > 0).any(0)] = np.nan

    store.execute("DELETE FROM replies WHERE number < 0")
    (last,) = store.column("SELECT coalesce(max(number), 0) FROM replies")
    teachers.add_guesses(store, GUESS_COLUMN, np.arange(len(cells)), scores)
    store.execute("UPDATE replies SET number = -number WHERE number > ?", (last,))  # before any other teacher's
    store.change_settings(guess_column_read=stamp)
