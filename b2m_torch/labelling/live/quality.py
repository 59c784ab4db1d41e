"""How good the model is, and what a promised precision would accept."""

from typing import Any

from b2m_torch.evaluation.audit import scores
from b2m_torch.labelling.claims import advice
from b2m_torch.labelling.claims.judged import Judged
from b2m_torch.labelling.claims.measuring import audit_scores, measured_status, on_the_audit
from b2m_torch.labelling.claims.promises import claim_of, under_promise
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.live.next_steps import FIRST_ANSWERS, next_step
from b2m_torch.labelling.status import progress

PRECISIONS = (0.7, 0.8, 0.85, 0.9, 0.95, 0.98)
FEWEST_ITEMS = 20  # of an audit, for any figure
CURVE_SHARES = (0, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)  # of the answers


def report(snapshot: Snapshot) -> dict[str, Any]:
    figures = measured_status(snapshot)
    del figures["batches"]  # they name the server's files
    return figures | {"next_step": next_step(figures), "fewest_audited": FEWEST_ITEMS, "first_answers": FIRST_ANSWERS}


def curve(snapshot: Snapshot) -> dict[str, Any]:
    """Micro F1 on the audit, of models that know the first answers only. With no audit, that of the suggestions."""
    if (snapshot.ledger.audit.y == 1).any(1).sum() < FEWEST_ITEMS:
        return {"on": "suggestions", "points": progress(snapshot.ledger)}
    points = []
    for n in sorted({round(share * len(snapshot.labelled)) for share in CURVE_SHARES}):
        points.append({"answers": n} | _f1_after(snapshot, n))
    return {"on": "audit", "points": points}


def _f1_after(snapshot: Snapshot, n_answers: int) -> dict[str, float]:
    """Today's is the figure that stands beside the curve."""
    if n_answers < len(snapshot.labelled):
        tagger = snapshot.fits.tagger(snapshot.evidence.with_first_answers(n_answers))
        return on_the_audit(snapshot, tagger)["overall"]["f1"]
    figures = audit_scores(Judged(snapshot))
    f1 = (figures["new_items"] or figures["overall"])["f1"]
    return f1 or on_the_audit(snapshot, snapshot.tagger)["overall"]["f1"]  # if nothing is left to find


def by_precision(snapshot: Snapshot) -> list[dict[str, Any]]:
    """For each precision: how many of the model's tags it accepts, how many are left to check, and its recall."""
    judged, audit, results = Judged(snapshot), snapshot.ledger.audit, []
    is_open = judged.is_open[snapshot.features.present]
    for precision in PRECISIONS:
        claim = claim_of(judged, precision)
        (_, given, to_check), _ = under_promise(judged, snapshot.pool_predicted.p, precision, claim)
        outlook = advice.of_pool(judged, precision, claim)
        recall = None
        if claim and len(audit.items) >= FEWEST_ITEMS:
            accepted = snapshot.tagger.with_promise(claim.promise).decider(judged.p[audit.items]).tags
            recall = scores(audit.y, accepted, [])["overall"]["recall"]
        results.append(
            {
                "precision": precision,
                "basis": outlook.in_words,
                "reachable": outlook.reachable,
                "more_checks": outlook.more_checks,
                "recall": recall,
                "accepted": int((given & is_open).sum()),
                "to_check": int(to_check.sum()),
                "items_to_check": int(to_check.any(1).sum()),
                "items": int(is_open.any(1).sum()),
            }
        )
    return results
