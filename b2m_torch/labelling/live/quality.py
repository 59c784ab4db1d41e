"""How good the model is, and what a promised precision would accept."""

from typing import Any

import numpy as np

from b2m_torch.evaluation.audit import scores
from b2m_torch.labelling.learning import promises
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.live.next_steps import next_step
from b2m_torch.labelling.status import progress, status

PRECISIONS = (0.7, 0.8, 0.85, 0.9, 0.95, 0.98)
FEWEST_ITEMS = 20  # of an audit, for any figure
CURVE_SHARES = (0, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)  # of the answers


def report(snapshot: Snapshot) -> dict[str, Any]:
    figures = status(snapshot.ledger)
    figures["audit"] = promises.audit_scores(snapshot)
    del figures["batches"]  # they name the server's files
    return figures | {"next_step": next_step(figures), "fewest_audited": FEWEST_ITEMS}


def curve(snapshot: Snapshot) -> dict[str, Any]:
    """Micro F1 on the audit, of models that know the first answers only. With no audit, that of the suggestions."""
    if (snapshot.ledger.audit.y == 1).any(1).sum() < FEWEST_ITEMS:
        return {"on": "suggestions", "points": progress(snapshot.ledger)}
    points = []
    for n in sorted({round(share * len(snapshot.labelled)) for share in CURVE_SHARES}):
        is_all = n == len(snapshot.labelled)
        tagger = snapshot.tagger if is_all else snapshot.fits.tagger(snapshot.evidence.with_first_answers(n))
        points.append({"answers": n} | (promises.audit_scores(snapshot, tagger) or {})["overall"]["f1"])
    return {"on": "audit", "points": points}


def by_precision(snapshot: Snapshot) -> list[dict[str, Any]]:
    """For each precision: how many of the model's tags it accepts, how many are left to check, and its recall."""
    items, audit, results = np.setdiff1d(snapshot.features.present, snapshot.answers.items), snapshot.ledger.audit, []
    p, audited = snapshot.pool_predicted.p[snapshot.features.places(items)], snapshot.probabilities(audit.items)
    for precision in PRECISIONS:
        checked = promises.checked_promise(snapshot, precision)
        known, is_in_scope = np.full_like(p, np.nan), audit.has_item[items]
        (_, accepted, to_check), _ = promises.under_promise(snapshot, precision, checked, p, known, is_in_scope)
        recall = None
        if checked and len(audit.items) >= FEWEST_ITEMS:
            recall = scores(audit.y, snapshot.tagger.with_promise(checked).decider(audited).tags, [])["overall"][
                "recall"
            ]
        results.append(
            {
                "precision": precision,
                "basis": promises.in_words(snapshot, precision, checked),
                "recall": recall,
                "accepted": int(accepted.sum()),
                "to_check": int(to_check.sum()),
                "items_to_check": int(to_check.any(1).sum()),
                "items": len(p),
            }
        )
    return results
