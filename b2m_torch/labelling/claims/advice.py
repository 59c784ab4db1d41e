"""What a promise rests on, in words, and the step that would get more out of it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from b2m_torch.errors import how
from b2m_torch.evaluation.promise import CHECKED, Promise
from b2m_torch.labelling.claims.candidates import Candidates
from b2m_torch.labelling.claims.judged import Judged
from b2m_torch.labelling.claims.measuring import limits_of
from b2m_torch.labelling.claims.promises import Claim, belief, by_checks, claim_of, pool_candidates

LOWER_PRECISIONS = (0.98, 0.95, 0.9, 0.85, 0.8, 0.7, 0.6, 0.5)
BELIEF = "is the model's own belief, with a margin for its errors on held-out answers."


class Outlook(NamedTuple):
    in_words: str
    n_checked: int
    more_checks: int  # that are worth it; 0 says to stop
    reachable: float | None  # the highest lower precision that would accept any tag, if this one accepts none


def of_pool(judged: Judged, precision: float, claim: Claim | None) -> Outlook:
    snapshot, audit = judged.snapshot, judged.audit
    candidates = pool_candidates(judged)
    n_checked = int(candidates.is_checked.sum())
    promise = claim.promise if claim else belief(snapshot, precision, None)

    def promise_at(lower: float) -> Promise:
        lower_claim = claim_of(judged, lower)
        return lower_claim.promise if lower_claim else belief(snapshot, lower, None)

    reachable = _reachable(promise, promise_at)
    more_checks, step = _step(candidates, promise if claim else promise._replace(threshold=math.inf), judged)
    if claim is None:
        sentences = [f"A precision of {precision:g} {BELIEF}"]
        if promise.threshold == math.inf:
            sentences = [f"The model's own belief falls short of a precision of {precision:g}, so no tag is accepted."]
            sentences += [f"It believes in {reachable:g}."] if reachable else []
        return Outlook(" ".join([*sentences, step]), n_checked, more_checks, reachable)

    is_by_audit = claim.has_row is audit.has_item
    grounds = [f"the audit of {len(audit.items):,} items"] if is_by_audit else []
    grounds += [f"{n_checked:,} checks"] if n_checked else []
    sentences = [_verdict(" and ".join(grounds), promise, reachable, claim.n_accepted), step]
    if is_by_audit:
        limits = audit.scope(snapshot.scheme.names)["limits"] if promise.basis == CHECKED else limits_of(judged)
        if promise.more_items and not limits:
            limits = f"It needs about {promise.more_items:,} more items, if you would rather extend it."
        sentences += [f"About the audit: {limits}"] if limits else []
    return Outlook(" ".join(filter(None, sentences)), n_checked, more_checks, reachable)


def of_file(candidates: Candidates, promise: Promise) -> Outlook:
    n_checked = int(candidates.is_checked.sum())
    reachable = _reachable(promise, lambda lower: by_checks(candidates, lower))
    more_checks, step = _step(candidates, promise, None)
    n_accepted = int((~candidates.is_checked & (candidates.p >= promise.threshold)).sum())
    verdict = _verdict(f"{n_checked:,} checks of these items", promise, reachable, n_accepted)
    return Outlook(f"{verdict} {step}", n_checked, more_checks, reachable)


def of_belief(precision: float) -> str:
    return f"No audit could have drawn new items, so a precision of {precision:g} {BELIEF} {for_a_file()}"


def of_doubt(precision: float) -> str:
    """For new items, where the project's own are vouched for."""
    return (
        f"For new items, the held-out answers do not bear out a precision of {precision:g}, so no tag is accepted. "
        f"Label more items, or ask less. {for_a_file()}"
    )


def for_a_file() -> str:
    return how("b2m check with another file can vouch for that file.", "")


def _verdict(grounds: str, promise: Promise, reachable: float | None, n_accepted: int) -> str:
    if promise.basis == CHECKED and not n_accepted:
        return f"At a precision of {promise.precision:g}, the only tags that are accepted are those that people gave."
    if promise.basis == CHECKED:
        return f"With {grounds}, a precision of {promise.precision:g} is vouched for, at 90% confidence."
    verdict = f"With {grounds}, nothing can vouch for a precision of {promise.precision:g}, so no tag is accepted."
    return f"{verdict} A precision of {reachable:g} can be vouched for." if reachable else verdict


def _step(candidates: Candidates, promise: Promise, judged: Judged | None) -> tuple[int, str]:
    """How many more checks are worth it, and the advice in words."""
    if judged and (n_out := len(judged.snapshot.ledger.checks.out)):
        return 0, f"{n_out:,} checks are out. Teach their sheet, or take it back with b2m release."
    more_checks, n_gained = candidates.advice(promise.precision, promise.threshold)
    n_gained = int(np.round(n_gained, -1))
    command = f"b2m check {'PROJECT' if judged else 'PROJECT FILE'} --precision {promise.precision:g}"
    if more_checks:
        with_what = how(f" ({command})", "")
        return more_checks, f"About {more_checks} more checks{with_what} should vouch for {n_gained:,} more tags."
    if (candidates.is_checked | (candidates.p >= promise.threshold)).all():
        return 0, "Every likely tag is accepted or has been checked, so you can stop."
    work_off = how(f"{command} --to-check works off the rest", "You can work off the rest")
    if promise.threshold < math.inf:
        return 0, f"More random checks would add little, so you can stop. {work_off}, the likeliest first."
    return 0, f"Random checks are unlikely to help: label more items, or ask less. {work_off}, the likeliest first."


def _reachable(promise: Promise, promise_at: Callable[[float], Promise]) -> float | None:
    if promise.threshold < math.inf:
        return None
    lower = (own for own in LOWER_PRECISIONS if own < promise.precision)
    return next((own for own in lower if promise_at(own).threshold < math.inf), None)
