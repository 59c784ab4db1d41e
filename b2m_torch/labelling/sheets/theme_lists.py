"""Themes as a table that people edit: they delete rows, change names, and give several rows one name."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from b2m_torch.errors import InputError
from b2m_torch.io.cells import read_cells
from b2m_torch.io.files import ReadOptions, reading
from b2m_torch.io.table import Names, as_text
from b2m_torch.labelling.sheets.label_studio import task_text
from b2m_torch.labelling.store import themes
from b2m_torch.labelling.store.queries import REMOVED, Store
from b2m_torch.labelling.store.themes import Choice

N_EXAMPLES, LONGEST = 3, 240
N_CANDIDATES = 30  # for examples that differ
MOST_STOP_WORDS = 5000


def theme_table(store: Store, *, with_examples: bool = False) -> pd.DataFrame:
    """The open themes and what was set aside, indexed by their numbers.

    `with_examples` has a few texts or passages in the place of all the ids.
    """
    ids, layout, rows = np.array(store.ids(), object), store.layout(), {}
    removed = [item for item, state in store.states().items() if state == REMOVED]
    for theme in themes.open_ones(store):
        items = theme.items[~np.isin(theme.items, removed)]
        rows[theme.number] = [
            theme.name,
            theme.description,
            len(items) / max(len(ids) - len(removed), 1),
            ids[items].tolist(),
            len(items),
            theme.state == themes.SET_ASIDE,
        ]
        if with_examples and theme.passages is not None:
            rows[theme.number][3] = _clearest_passages(store, items[:N_EXAMPLES], theme.passages)
        elif with_examples:
            cells = layout.as_read(store.items(items[:N_CANDIDATES]))
            shown = (cells[layout.text_columns] if layout.text_columns else cells).drop_duplicates()[:N_EXAMPLES]
            rows[theme.number][3] = {item: task_text(own)[:LONGEST] for item, own in shown.iterrows()}
    columns = ["theme", "description", "share", "examples" if with_examples else "item_ids", "n_items", "is_set_aside"]
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="number"), columns).astype(
        {"is_set_aside": bool}
    )


def _clearest_passages(store: Store, items: np.ndarray, passages: np.ndarray) -> dict[str, str]:
    """One of each of these items, by its id."""
    cells = store.items(items)
    found = {}
    for item, item_id, text in zip(items, cells.index, store.layout().outgoing(cells) or (), strict=False):
        _, start, end = passages[passages[:, 0] == item][0]
        found[item_id] = " ".join(text.strip()[start:end].split())
    return found


def stop_words_of(given: str | Iterable[str]) -> list[str]:
    """From a list of words and phrases, or one text with commas or line breaks between them."""
    if isinstance(given, str):
        given = re.split(r"[,;\n，、]", given)
    words = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(word, str) for word in words):
        raise InputError('stop_words must be words or phrases, such as ["acme", "customer service"].')
    if len(words) > MOST_STOP_WORDS:
        raise InputError(f"There can be at most {MOST_STOP_WORDS:,} stop words.")
    return [word.strip() for word in words if word.strip()]


def choices_of(chosen: Any) -> list[Choice]:
    """From rows of `theme_table`, such a file, numbers or names, or a dictionary from those to new names."""
    if isinstance(chosen, Path) or (isinstance(chosen, str) and Path(chosen[:255]).is_file()):
        with reading(Path(chosen)):
            cells = read_cells(Path(chosen), ReadOptions(), "number")
        names = Names(cells.columns)
        chosen = cells.rename(columns={names.find(name): name for name in ("number", "theme", "description")})
    if isinstance(chosen, pd.DataFrame):
        if "theme" not in chosen or "number" not in (*chosen, chosen.index.name):
            raise InputError("A table of themes needs their numbers and the column theme, as themes gave them.")
        rows = (chosen if "number" in chosen else chosen.reset_index()).to_dict("records")
        return [
            Choice(
                as_text(row["number"]).removesuffix(".0"),
                as_text(row["theme"]),
                as_text(row["description"]) if "description" in row else None,
            )
            for row in rows
        ]
    if isinstance(chosen, Mapping):
        return [Choice(theme, name) for theme, name in chosen.items()]
    return [Choice(theme) for theme in ([chosen] if isinstance(chosen, str | int) else chosen)]
