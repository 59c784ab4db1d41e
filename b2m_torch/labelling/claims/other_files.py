"""Checks and promises for items that are not the project's."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from b2m_torch.evaluation.promise import CHECKED
from b2m_torch.labelling.claims.candidates import Candidates
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.tagger.tables import TableJob

FEWEST_CHECKED = 20  # items of a file; fewer may be texts that it shares with another one


def file_candidates(snapshot: Snapshot, job: TableJob) -> Candidates:
    """Their rows count the file's items from 0. It holds a few numbers for each likely tag, and none of the file."""
    job = replace(job, tagger=job.tagger.with_promise(None))
    parts, start = [], 0
    for found in job.collections():
        items = found.items(snapshot.scheme)
        (p, given, _), known, *_ = job.tagger.tagged(items, cascade=job.cascade)
        rows, tags = np.nonzero(given & np.isnan(known))
        parts.append((start + rows, items.keys_with(found.ids or [])[rows], tags, p[rows, tags]))
        start += len(items)
    return Candidates.of(snapshot, *map(np.concatenate, zip(*parts, strict=True)))


def n_checked_items(snapshot: Snapshot, job: TableJob) -> int:
    """Of this file. It needs no model."""
    checked = np.array(list(snapshot.ledger.checks.of_other_files), np.int64)
    if not len(checked):
        return 0
    found: set[int] = set()
    with warnings.catch_warnings(action="ignore"):  # the file is read again, and reported on then
        for part in job.collections():
            found.update(np.intersect1d(part.items(snapshot.scheme).keys_with(part.ids or []), checked).tolist())
    return len(found)


def is_about_the_file(n_checked: int, basis: str) -> bool:
    return basis == CHECKED or n_checked >= FEWEST_CHECKED


def cells_at(job: TableJob, rows: np.ndarray) -> pd.DataFrame:
    """The columns of the items at these rows, for people to read, indexed by their ids."""
    parts, start = {}, 0
    with warnings.catch_warnings(action="ignore"):
        for found in job.collections():
            cells = found.cells.set_axis(pd.Index(found.ids, name="item_id"))
            for row in rows[(start <= rows) & (rows < start + len(cells))].tolist():
                parts[row] = cells.iloc[[row - start]]
            start += len(cells)
    return job.tagger.layout.as_read(pd.concat([parts[row] for row in rows.tolist()]))
