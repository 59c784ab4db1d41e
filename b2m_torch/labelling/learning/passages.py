"""The passages behind the tags of a project's items."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.sheets.long_texts import LONG
from b2m_torch.labelling.store.checks import Question
from b2m_torch.labelling.store.queries import AUDIT
from b2m_torch.tagger.passages import COLUMNS, best_passages, check_has_texts, wanted_tags


def passages_at(snapshot: Snapshot, items: np.ndarray, wanted: np.ndarray, n: int = 1) -> pd.DataFrame:
    """As `best_passages`, for the items at these positions. The column `item` has places in `items`."""
    read = snapshot.features.collection(items).items(snapshot.scheme)
    return best_passages(snapshot.tagger, read, snapshot.cases(items), wanted, n)


def are_long(snapshot: Snapshot, items: np.ndarray) -> np.ndarray:
    """(M,) whether an item's text is long enough for its passages to be shown."""
    texts = snapshot.features.layout.texts(snapshot.features.items(items)) or [""] * len(items)
    return np.array([len(text) > LONG for text in texts], bool)


def passages_to_show(snapshot: Snapshot, items: np.ndarray, wanted: np.ndarray) -> pd.DataFrame:
    """As `passages_at`, for a person who answers: only of long texts, and never of an audit's item."""
    is_audit = np.array([snapshot.answers.states.get(item) == AUDIT for item in items.tolist()], bool)
    rows = np.flatnonzero(wanted.any(1) & ~is_audit & are_long(snapshot, items))
    if not len(rows):
        return pd.DataFrame(columns=list(COLUMNS)).astype(COLUMNS)
    table = passages_at(snapshot, items[rows], wanted[rows])
    return table.assign(item=rows[table["item"]])


def passage_cells(snapshot: Snapshot, items: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """(M,) for a sheet: a paragraph for each tag that is `wanted`, (M, L), with its passage."""
    paragraphs: list[list[str]] = [[] for _ in items]
    for passage in passages_to_show(snapshot, items, wanted).to_dict("records"):
        page = "" if pd.isna(passage.get("page")) else f" (page {passage['page']})"
        paragraphs[passage["item"]].append(f"{passage['tag']}{page}: {' '.join(passage['text'].split())}")
    return np.array(["\n\n".join(own) for own in paragraphs], object)


def cells_of_checks(snapshot: Snapshot, questions: list[Question]) -> list[str]:
    """For a sheet of checks of the project's own items: the passage of the tag that each asks about."""
    positions = {item_id: position for position, item_id in enumerate(snapshot.features.ids)}
    items = np.array([positions[own.item_id] for own in questions], np.int64)
    wanted = np.array([own.tag for own in questions])[:, None] == np.arange(len(snapshot.scheme.names))
    return passage_cells(snapshot, items, wanted).tolist()


def project_passages(snapshot: Snapshot, tags: str | Iterable[str] | None, n: int) -> pd.DataFrame:
    """Of all items that are present, for these tags or else those that people or the model give each."""
    check_has_texts(snapshot.tagger)
    items = snapshot.features.present
    if tags is None:
        wanted = snapshot.tagger.decider(snapshot.pool_predicted.p, snapshot.known(items)).tags
    else:
        wanted = np.tile(wanted_tags(tags, snapshot.scheme), (len(items), 1))
    table = passages_at(snapshot, items, wanted, n)
    table.insert(0, "item_id", pd.Series([snapshot.features.ids[item] for item in items[table["item"]]], dtype=str))
    return table
