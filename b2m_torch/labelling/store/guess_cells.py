"""The last step of the migration to version 4 of a project, in which a guess column becomes a teacher's replies."""

import warnings

import numpy as np

from b2m_torch.data.items import GUESS_COLUMN
from b2m_torch.items.guesses import read_guesses
from b2m_torch.labelling.store import teachers
from b2m_torch.labelling.store.queries import Store


def take_over(store: Store) -> None:
    """The column came before any teacher was asked, so its replies get numbers below theirs."""
    if not store.column("SELECT 1 FROM sqlite_master WHERE name = 'guess_cells'"):
        return
    cells = store.column("SELECT cell FROM guess_cells ORDER BY item")
    store.execute("DROP TABLE guess_cells")
    tags = store.tags()
    if not cells or not tags.names:
        return
    with warnings.catch_warnings(action="ignore"):  # the cells were reported on when they came
        scores = read_guesses(cells, tags.names, tags.scheme.aliases)
    scores[:, ~(scores > 0).any(0)] = np.nan  # a tag that no cell names may have come after the column
    (last,) = store.column("SELECT coalesce(max(number), 0) FROM replies")
    teachers.add_guesses(store, GUESS_COLUMN, np.arange(len(cells)), scores)
    store.execute("UPDATE replies SET number = number - ? WHERE number > ?", (last + len(cells) + 1, last))
