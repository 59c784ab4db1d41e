"""The passages behind the tags of a project's items."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.tagger.passages import best_passages, check_has_texts, wanted_tags


def passages_at(snapshot: Snapshot, items: np.ndarray, wanted: np.ndarray, n: int = 1) -> pd.DataFrame:
    """As `best_passages`, for the items at these positions. The column `item` has places in `items`."""
    read = snapshot.features.collection(items).items(snapshot.scheme)
    return best_passages(snapshot.tagger, read, snapshot.cases(items), wanted, n)


def project_passages(snapshot: Snapshot, tags: str | Iterable[str] | None, n: int) -> pd.DataFrame:
    """Of all items that are present, for these tags or else those that people or the model give each."""
    check_has_texts(snapshot.tagger)
    items = snapshot.features.present
    if tags is None:
        wanted = snapshot.tagger.decider(snapshot.pool_predicted.p, snapshot.known(items)).tags
    else:
        wanted = np.tile(wanted_tags(tags, snapshot.scheme), (len(items), 1))
    table = passages_at(snapshot, items, wanted, n)
    table["item"] = items[table["item"]]
    table.insert(0, "item_id", [snapshot.features.ids[item] for item in table["item"]])
    return table
