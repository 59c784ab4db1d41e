"""How good the model is: as an audit measures it, or else as the model believes."""

from typing import Any

import numpy as np

from b2m_torch.evaluation.audit import scores
from b2m_torch.evaluation.open_scores import Cells, open_scores
from b2m_torch.evaluation.promise import BELIEVED
from b2m_torch.labelling.claims.judged import Judged
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.status import FEWEST, status, within_room
from b2m_torch.labelling.store.audits import USEFUL_AUDIT
from b2m_torch.tagger.fitted import FittedTagger

ALL_JUDGED = "People have judged every tag that the model gives, so it finds none of those that are left."
STALE = 0.6  # of its draws: an audit that is worth fewer than that has been overtaken by later answers
# With few answers a weak model is too sure of itself: by this part of what its belief lacks of a good score, at so many
# answers, and less in proportion with more.
OVERCONFIDENCE, GOOD_F1, FEW_ANSWERS = 0.2, 0.8, 100


def measured_status(snapshot: Snapshot) -> dict[str, Any]:
    """The status with the figures that need the model."""
    figures = status(snapshot.ledger)
    if figures["quality"]:
        figures["quality"]["micro_f1"] = believed_f1(snapshot)
    figures["audit"] = audit_scores(Judged(snapshot)) if snapshot.ledger.audit.n_answered else None
    audit = figures["audit"]
    score = audit and audit["items"] >= FEWEST and (audit["new_items"] or audit["overall"])["f1"]
    if figures["quality"] and score:
        figures["quality"] |= within_room(figures["quality"], score, figures["labelled"])
    return figures


def audit_scores(judged: Judged) -> dict[str, Any]:
    """Of the tags in the tagged file that nobody has judged. `new_items` has those of the tagger with no guess."""
    snapshot, names = judged.snapshot, judged.snapshot.scheme.names
    has_tag = judged.audit.has_tag
    cells = Cells(
        given=judged.given & has_tag,
        p=judged.p * has_tag,
        y=np.where(has_tag, judged.y, 0),
        is_open=judged.is_open & judged.is_in_scope,
        is_doubted=np.broadcast_to(judged.is_answered[:, None], judged.y.shape),
    )
    figures = open_scores(cells, judged.sample, names)
    scope = judged.audit.scope(names)
    scope["limits"] = limits_of(judged)
    if cells.is_open.any() and not (cells.given & cells.is_open).any():
        scope["limits"] = f"{scope['limits']} {ALL_JUDGED}".strip()
    is_helped = snapshot.pool_predicted.is_helped[snapshot.features.places(judged.audit.items)].any()
    new_items = on_the_audit(snapshot, snapshot.tagger)["overall"] if is_helped else None
    return figures | {"items": len(judged.audit.items), "scope": scope, "new_items": new_items}


def on_the_audit(snapshot: Snapshot, tagger: FittedTagger) -> dict[str, Any]:
    """The scores of a tagger on the audit's own items, as if they were new and had no guess."""
    audit = snapshot.ledger.audit
    p = tagger.predictor.as_if_new(snapshot.cases(audit.items)) if len(audit.items) else audit.y
    return scores(audit.y, tagger.decider(p).tags, snapshot.scheme.names)


def limits_of(judged: Judged) -> str:
    """What the audit lacks, in words, with one step at a time."""
    scope = judged.audit.scope(judged.snapshot.scheme.names)
    return scope["limits"] if scope["top_up"] else f"{scope['limits']} {_staleness(judged)}".strip()


def _staleness(judged: Judged) -> str:
    """What to say if the audit's frames hold much that is no longer open, or ''."""
    if not len(judged.sample):
        return ""
    mass = (judged.p * judged.audit.has_tag).sum(1)
    open_mass = (judged.p * (judged.is_open & judged.is_in_scope)).sum(1)
    worth = judged.sample.worth(open_mass[:, None], mass[:, None]).sum()
    if worth >= STALE * min(len(judged.sample), USEFUL_AUDIT) or not open_mass.any():
        return ""
    return (
        "Many items were answered or removed after it was drawn, so it says little of those that are left. "
        f"An audit of {USEFUL_AUDIT} more would be drawn from them."
    )


def believed_f1(snapshot: Snapshot) -> dict[str, Any] | None:
    """The micro F1 that the model expects on the items with no answer, if its own probabilities are right."""
    if len(snapshot.labelled) < FEWEST:
        return None
    is_open = np.isnan(snapshot.said(snapshot.features.present)).all(1)
    if is_open.sum() >= FEWEST:
        p = snapshot.pool_predicted.p[is_open]
    else:
        p = snapshot.tagger.predictor.as_if_new(snapshot.evidence.pool)
    given = snapshot.tagger.decider(p).tags
    f1 = float(2 * p[given].sum() / max(given.sum() + p.sum(), 1e-9))
    fewness = min(FEW_ANSWERS / len(snapshot.labelled), 1.5)
    value = max(f1 - OVERCONFIDENCE * fewness * max(GOOD_F1 - f1, 0), 0)
    return {"value": value, "low": None, "high": None, "basis": BELIEVED}
