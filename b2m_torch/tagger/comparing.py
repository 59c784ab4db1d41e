"""`compare`: what a new tagger would change."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from b2m_torch.errors import InputError
from b2m_torch.evaluation.comparison import compared
from b2m_torch.io.tag_cells import tag_cells
from b2m_torch.tagger.tables import NewItems, TableJob
from b2m_torch.tagger.tagger import Tagger

LONGEST = 300  # characters of a text that is shown


def compare(old: Tagger, new: Tagger, items: Any, **reading: Any) -> dict[str, Any]:
    """What changes on these items if `new` takes the place of `old`. `reading` is as for a project's `predict`.

    Gives the number of `items`, the `changes` as a table, how often each tag is `gained` and `lost`, and the tags that
    were `added` and `removed`. With true tags, `scores` has the difference in F1 and a verdict. Items that either has
    learned from are not scored.
    """
    source, (before, after) = NewItems(items, **reading), (tagger.scheme.names for tagger in (old, new))
    renamed = {name: after[tag] for name in before if (tag := new.scheme.aliases.get(name, -1)) >= 0}
    before = [
        renamed.get(name, name) if list(renamed.values()).count(renamed.get(name, "")) == 1 else name for name in before
    ]
    names, shared = list(dict.fromkeys(before + after)), [name for name in before if name in after]
    if not shared:
        raise InputError("These taggers have no tag in common.")
    jobs, start, changes, decided, truths = [TableJob(old, source), TableJob(new, source)], 0, [], [], []
    for table in source.parts(old.layout, new.layout):
        jobs = jobs if start else [job.for_first(table) for job in jobs]
        with warnings.catch_warnings(action="ignore"):  # the file's tags need only suit the new one
            unscored = replace(jobs[0], new=jobs[0].new._replace(labels=None, label_column=None))
            found = [unscored.read(table, start)]
        found.append(jobs[1].read(table, start))
        contents = [own.items(job.tagger.scheme) for own, job in zip(found, jobs, strict=True)]
        tagged = [job.tagger.tagged(own) for own, job in zip(contents, jobs, strict=True)]
        was, now = (
            _in_order(own.decisions.tags, tags, names) for own, tags in zip(tagged, (before, after), strict=True)
        )
        rows = (
            jobs[1]
            .front(found[1])
            .assign(
                **({"text": [text[:LONGEST] for text in contents[1].texts]} if contents[1].texts else {}),
                **{
                    name: tag_cells(tags, names)
                    for name, tags in (("old", was), ("new", now), ("gained", now & ~was), ("lost", was & ~now))
                },
            )
        )
        is_new = np.isnan(tagged[0].known).all(1) & np.isnan(tagged[1].known).all(1)
        y = _in_order(found[1].y, after, shared).astype(np.float16)
        truths.append(np.where(is_new[:, None], y, np.nan))
        changes.append(rows[(was != now).any(1)])
        decided.append(np.stack([was, now]))
        start += len(table.cells)
    (was, now), y = np.concatenate(decided, axis=1), np.vstack(truths)
    is_scored = ~np.isnan(y).all(1)
    scored = (_in_order(tags[is_scored], names, shared) for tags in (was, now))
    return {
        "items": len(y),
        "changes": pd.concat(changes, ignore_index=True),
        "gained": dict(zip(names, (now & ~was).sum(0).tolist(), strict=True)),
        "lost": dict(zip(names, (was & ~now).sum(0).tolist(), strict=True)),
        "added": [name for name in after if name not in before],
        "removed": [name for name in before if name not in after],
        "scores": compared(y[is_scored], next(scored), next(scored), shared) if is_scored.any() else None,
    }


def _in_order(values: np.ndarray, names: list[str], wanted: list[str]) -> np.ndarray:
    """The columns by name, with False for one that is lacking."""
    return np.column_stack([values, np.zeros(len(values), values.dtype)])[:, pd.Index(names).get_indexer(wanted)]
