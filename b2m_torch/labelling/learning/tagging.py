"""The tagged table of a project, and what its audit says of it."""

from typing import Any

import numpy as np
import pandas as pd

from b2m_torch.errors import note
from b2m_torch.evaluation import audit
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.tagger.tables import NewItems, promise_columns, read_new, tagged_table
from b2m_torch.tagger.tagger import Tagger


def tagged(snapshot: Snapshot, new: NewItems | None, precision: float | None) -> pd.DataFrame:
    """The project's items, or new ones. What a person gave stands, and the model fills in the rest."""
    tagger = promising(snapshot, precision)
    if new is None:
        present = snapshot.features.present
        items, known, y = snapshot.features.items(present), snapshot.known(present), np.empty(0)
        decisions = tagger.decider(snapshot.probabilities(present), known)
    else:
        found, _ = read_new(tagger, new)
        items, y = found.cells.set_axis(pd.Index(found.ids, name="item_id")), found.y
        decisions, known = tagger.decide(found.items(tagger.scheme)), np.full_like(y, np.nan)
    tagger.note_evidence()
    is_known = ~np.isnan(known)
    source = np.select([is_known.all(1), is_known.any(1)], ["person", "person and model"], tagger.source)
    more = promise_columns(tagger, decisions, is_known.all(1))
    table = tagged_table(items.reset_index(), decisions, tagger.scheme.names, y, source=source, **more)
    if tagger.decider.promise:
        table.attrs["promise"] = tagger.decider.promise._asdict()
    return table


def audit_scores(snapshot: Snapshot, tagger: Tagger | None = None) -> dict[str, Any]:
    items = snapshot.answers.items[snapshot.answers.is_audit]
    given = (tagger or snapshot.tagger).decide(snapshot.features.rows(items)).tags
    return audit.scores(snapshot.known(items), given, snapshot.scheme.names)


def promising(snapshot: Snapshot, precision: float | None) -> Tagger:
    """The project's tagger, which with a precision accepts only what reaches it."""
    tagger, items = snapshot.tagger, snapshot.answers.items[snapshot.answers.is_audit]
    if precision is None:
        return tagger
    if not len(items):
        note(
            f"A precision of {precision:g} is the model's own belief, which tends to be too high. b2m audit checks it."
        )
        p, tags, _ = tagger.decider(snapshot.probabilities(np.setdiff1d(snapshot.features.present, snapshot.labelled)))
        return tagger.with_promise(audit.believed(p * tags, precision))
    p, tags, _ = tagger.decide(snapshot.features.rows(items))
    promise, about = audit.vouched(p * tags, snapshot.known(items), precision), f"The audit of {len(items):,} items"
    if promise.threshold <= 1:
        note(f"{about} vouches for a precision of {precision:g} over all accepted tags, at 90% confidence.")
    elif promise.more_items:
        needed = f"It needs about {promise.more_items:,} more."
        note(f"{about} is too small to vouch for {precision:g}, so no tag is accepted. {needed}")
    else:
        note(f"{about} shows no threshold that reaches {precision:g}, so no tag is accepted. Label more, or ask less.")
    return tagger.with_promise(promise)
