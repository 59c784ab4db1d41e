"""Whether new items are like those that a project's model learned from and was audited on."""

from typing import Any

import numpy as np

from b2m_torch.analysis.drift import FEWEST, MOST_EARLIER, MOST_NEW, Drift, drift
from b2m_torch.data.rows import Rows
from b2m_torch.errors import InputError, how, note
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.tagger.tables import NewItems, TableJob

N_SHOWN, LONGEST = 10, 300
DIFFER = (
    "These items differ from those that the model learned from, so its tags may be worse here, and an audit's figures "
    "may not hold."
)


def of_new_items(snapshot: Snapshot, new: NewItems) -> dict[str, Any]:
    """A long file is sampled as it is read."""
    job, generator, n_read, kept = TableJob(snapshot.tagger, new, keeps_cells=True), np.random.default_rng(0), 0, None
    for table in new.parts(layout := snapshot.features.layout):
        job = job if n_read else job.for_first(table)
        found = job.read(table, n_read)
        items, shown = (
            found.items(snapshot.scheme),
            _shown(layout.as_read(found.cells), layout.text_columns, found.ids or []),
        )
        ranks, n_read = generator.random(len(items)), n_read + len(table.cells)
        if kept:
            items, shown, ranks = kept[0] + items, kept[1] + shown, np.append(kept[2], ranks)
        rows = np.sort(np.argsort(ranks)[:MOST_NEW])
        kept = items[rows], [shown[row] for row in rows], ranks[rows]
    assert kept
    if (result := _tested(snapshot, snapshot.features.featuriser(kept[0]))) is None:
        raise InputError(f"A comparison takes at least {FEWEST} items on each side.")
    return _as_plain_values(result, kept[1], n_read)


def note_of_added(snapshot: Snapshot, n_new: int) -> None:
    """They are the project's last."""
    features, n_before = snapshot.features, len(snapshot.features.ids) - n_new
    if len(snapshot.labelled) or snapshot.guesses:
        new = np.random.default_rng(0).permutation(np.arange(n_before, len(features.ids)))[:MOST_NEW]
        if (result := _tested(snapshot, features.rows(new), n_before)) and result.differs:
            ids = ", ".join(features.ids[item] for item in new[np.argsort(-result.unlikeness)[:5]])
            note(f"{DIFFER} Label some, and top the audit up. The most unlike are {ids}.")


def note_of_tagged(snapshot: Snapshot, sample: Rows | None) -> None:
    """From the features of a sample of items that were just tagged."""
    if sample is not None and (result := _tested(snapshot, sample)) and result.differs:
        note(f"{DIFFER} {how('b2m drift', 'Report')} shows the most unlike ones.")


def _tested(snapshot: Snapshot, new: Rows, n_before: int | None = None) -> Drift | None:
    present, audit = snapshot.features.present, snapshot.ledger.audit
    earlier = present[audit.has_item[present] | np.isin(present, snapshot.labelled)] if len(audit.items) else present
    earlier = np.random.default_rng(0).permutation(earlier if n_before is None else earlier[earlier < n_before])
    return drift(snapshot.features.rows(earlier[:MOST_EARLIER]), new) if min(len(earlier), len(new)) >= FEWEST else None


def _shown(cells: Any, text_columns: list[str], ids: list[str]) -> list[dict[str, str]]:
    rows = (cells[text_columns] if text_columns else cells).to_numpy()
    return [{"item_id": item, "text": " ".join(map(str, row))[:LONGEST]} for item, row in zip(ids, rows, strict=True)]


def _as_plain_values(result: Drift, shown: list[dict[str, str]], n_items: int) -> dict[str, Any]:
    alike = "Nothing shows that these items differ from the project's. A small or slight difference could be missed."
    return {
        "differs": result.differs,
        "p_value": result.p_value,
        "items": n_items,
        "most_unlike": [shown[row] for row in np.argsort(-result.unlikeness, kind="stable")[:N_SHOWN]],
        "in_words": DIFFER if result.differs else alike,
    }
