"""What changes on some items if one tagger takes another's place."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from b2m_torch.errors import InputError
from b2m_torch.evaluation.comparison import compared
from b2m_torch.io.tag_cells import tag_cells
from b2m_torch.tagger.fitted import FittedTagger
from b2m_torch.tagger.tables import NewItems, TableJob

LONGEST = 300  # characters of a text that is shown


def comparison(old: FittedTagger, new: FittedTagger, source: NewItems) -> dict[str, Any]:
    """The result of `b2m_torch.compare`."""
    before, after = _in_new_names(old, new), new.scheme.names
    names = list(dict.fromkeys(before + after))
    shared = [name for name in before if name in after]
    if not shared:
        raise InputError("These taggers have no tag in common.")
    old_job = TableJob(old, source._replace(labels=None, label_column=None))
    new_job = TableJob(new, source)
    start = 0
    changes, old_parts, new_parts, truths = [], [], [], []
    for table in source.parts(old.layout, new.layout):
        if not start:
            old_job, new_job = old_job.for_first(table), new_job.for_first(table)
        with warnings.catch_warnings(action="ignore"):  # the file's tags need only suit the new one
            old_items = old_job.read(table, start).items(old.scheme)
        found = new_job.read(table, start)
        new_items = found.items(new.scheme)
        start += len(table.cells)

        by_old, by_new = old.tagged(old_items), new.tagged(new_items)
        was = _in_order(by_old.decisions.tags, before, names)
        now = _in_order(by_new.decisions.tags, after, names)
        rows = new_job.front(found)
        if new_items.texts:
            rows["text"] = [text[:LONGEST] for text in new_items.texts]
        for column, tags in (("old", was), ("new", now), ("gained", now & ~was), ("lost", was & ~now)):
            rows[column] = tag_cells(tags, names)
        changes.append(rows[(was != now).any(1)])
        old_parts.append(was)
        new_parts.append(now)
        is_new_to_both = np.isnan(by_old.known).all(1) & np.isnan(by_new.known).all(1)
        y = _in_order(found.y, after, shared).astype(np.float16)
        truths.append(np.where(is_new_to_both[:, None], y, np.nan))

    was, now, y = np.vstack(old_parts), np.vstack(new_parts), np.vstack(truths)
    is_scored = ~np.isnan(y).all(1)
    scores = None
    if is_scored.any():
        old_tags = _in_order(was[is_scored], names, shared)
        new_tags = _in_order(now[is_scored], names, shared)
        scores = compared(y[is_scored], old_tags, new_tags, shared)
    return {
        "items": len(y),
        "changes": pd.concat(changes, ignore_index=True),
        "gained": dict(zip(names, (now & ~was).sum(0).tolist(), strict=True)),
        "lost": dict(zip(names, (was & ~now).sum(0).tolist(), strict=True)),
        "added": [name for name in after if name not in before],
        "removed": [name for name in before if name not in after],
        "scores": scores,
    }


def _in_new_names(old: FittedTagger, new: FittedTagger) -> list[str]:
    """The old tagger's tags, as the new one has renamed them. Tags that were merged into one keep their own names."""
    aliases, names = new.scheme.aliases, new.scheme.names
    renamed = {name: names[aliases[name]] for name in old.scheme.names if aliases.get(name, -1) >= 0}
    targets = list(renamed.values())
    return [renamed[name] if targets.count(renamed.get(name, "")) == 1 else name for name in old.scheme.names]


def _in_order(values: np.ndarray, names: list[str], wanted: list[str]) -> np.ndarray:
    """The columns by name, with False for one that is lacking."""
    return np.column_stack([values, np.zeros(len(values), values.dtype)])[:, pd.Index(names).get_indexer(wanted)]
