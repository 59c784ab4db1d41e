"""The tags' shares of a project's items."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from b2m_torch.analysis.shares import BELIEVED, Census
from b2m_torch.analysis.splits import MOST_PARTS, split
from b2m_torch.errors import InputError, note
from b2m_torch.labelling.learning.snapshot import Snapshot

FEWEST_AUDITED = 20
OWN_COLUMNS = ("tag", "share", "low", "high", "items", "basis")


def census_of(snapshot: Snapshot) -> Census:
    """For the items that are present."""
    present, audit, p = snapshot.features.present, snapshot.ledger.audit, snapshot.pool_predicted.p
    y = snapshot.answers.of(present)
    is_audited = np.isin(present, audit.items)[:, None] & audit.has_tag & ~np.isnan(y)
    is_in_scope = audit.has_item[present, None] & audit.has_tag & (is_audited.sum(0) >= FEWEST_AUDITED)
    return Census(p, y, is_audited, is_in_scope, snapshot.scheme.members)


def shares(snapshot: Snapshot, by: Sequence[str], date_column: str | None, day_first: bool | None) -> pd.DataFrame:
    cells, census = snapshot.features.items(snapshot.features.present), census_of(snapshot)
    parts: dict[tuple[str, ...], np.ndarray] = {(): np.arange(len(cells))}
    for name in by:
        pairs = product(parts.items(), split(cells, name, date_column, day_first).items())
        parts = {
            (*key, own): both for (key, rows), (own, more) in pairs if len(both := np.intersect1d(rows, more, True))
        }
        if len(parts) > MOST_PARTS:
            raise InputError(f"That splits the items into {len(parts):,} parts, and the limit is {MOST_PARTS:,}.")
    columns, tables = [f"{name} (item)" if name in OWN_COLUMNS else name for name in by], []
    for key, rows in parts.items():
        own = census.share(rows)
        figures = {"share": own.value, "low": own.low, "high": own.high, "items": own.n_items, "basis": own.basis}
        tables.append(pd.DataFrame({"tag": snapshot.scheme.names, **dict(zip(columns, key, strict=True)), **figures}))
    table = pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)
    if words := limits(snapshot, table["basis"].to_numpy()):
        note(words)
    return table


def limits(snapshot: Snapshot, bases: np.ndarray) -> str:
    audit, n_believed = snapshot.ledger.audit, (bases == BELIEVED).sum()
    if n_believed and len(audit.items) < FEWEST_AUDITED:
        return f"With no audit of {FEWEST_AUDITED} items or more, a share is the model's belief, and has no interval."
    scope = audit.scope(snapshot.scheme.names) if audit.n_answered else {}
    sentences = {
        "Some shares are the model's belief, and have no interval: the audit could not have drawn their items, "
        "or was not asked about their tag. Top it up.": n_believed,
        "Some of the audit's items were passed over. If those differ from the others, so may the shares.": scope.get(
            "unanswered"
        ),
    }
    return " ".join(sentence for sentence, holds in sentences.items() if holds)
