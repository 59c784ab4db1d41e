"""The precision that can be promised, and what it rests on."""

import math
from typing import NamedTuple

import numpy as np

from b2m_torch.evaluation.betting import AuditTest
from b2m_torch.evaluation.promise import CHECKED, NOT_VOUCHED, Promise, believed, items_lacking, vouched
from b2m_torch.labelling.claims.candidates import GONE, Candidates
from b2m_torch.labelling.claims.judged import Judged
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.store.checks import UNSURE_VALUE
from b2m_torch.predictor.cross_validation import N_FOLDS
from b2m_torch.tagger.decider import Decisions

# A held-out fold is weaker than the whole model, so its errors on answered items count only this much.
HELD_OUT_ERROR = 0.5


class Claim(NamedTuple):
    """What an audit and checks vouch for, among a project's M items."""

    promise: Promise
    has_row: np.ndarray  # (M,), whether it speaks for the item
    has_cell: np.ndarray  # (M, L), whether it speaks for the tag there
    n_accepted: int


def claim_of(judged: Judged, precision: float) -> Claim | None:
    """None if there is neither an audit nor a check. Checks alone can speak for the items that an audit leaves out."""
    by_audit = _by_audit(judged, precision) if judged.audit.n_answered else None
    is_likely = _is_likely(judged)
    if by_audit and not (is_likely & ~judged.is_in_scope).any():
        return by_audit
    candidates = pool_candidates(judged)
    if not candidates.is_checked.any():
        return by_audit
    promise = by_checks(candidates, precision)
    has_cell = is_likely & (judged.verdicts != UNSURE_VALUE)
    claim = Claim(promise, judged.is_present, has_cell, _n_accepted(judged, has_cell, promise))
    return by_audit if by_audit and by_audit.n_accepted >= claim.n_accepted else claim


def by_checks(candidates: Candidates, precision: float) -> Promise:
    test = candidates.test
    threshold = vouched(candidates.ranked, precision, lambda tried: test.log_wealth(tried, precision)).threshold
    return Promise(precision, threshold, CHECKED if threshold < math.inf else NOT_VOUCHED)


def pool_candidates(judged: Judged, among: np.ndarray | bool = True) -> Candidates:
    """The likely tags that no answer has judged, of the cells that are `among`, (M, L).

    A tag that a check refused stays one, though its item has been answered or removed since. People do that to the
    wrong ones, and the rest would flatter the model.
    """
    snapshot, keys = judged.snapshot, judged.snapshot.features.keys
    rows, tags = np.nonzero(_is_likely(judged) & among)
    parts = [(rows, keys[rows], tags, judged.p[rows, tags])]
    for (key, tag), p in snapshot.ledger.checks.refused.items():
        own = np.flatnonzero(keys == key)
        if not (np.isnan(judged.said[own, tag]) & judged.is_present[own]).any():
            parts.append((np.array([GONE]), np.array([key]), np.array([tag]), np.array([p], np.float32)))
    return Candidates.of(snapshot, *map(np.concatenate, zip(*parts, strict=True)))


def belief(snapshot: Snapshot, precision: float, claim: Claim | None) -> Promise:
    """For items that no audit could have drawn and nobody has checked. It is never bolder than the claim."""
    if claim and claim.promise.basis == NOT_VOUCHED:
        return claim.promise
    if len(snapshot.labelled) < N_FOLDS:
        return Promise(precision, math.inf)
    evidence, decider = snapshot.evidence, snapshot.tagger.decider

    def likely(p: np.ndarray) -> np.ndarray:
        return p * decider(p).tags

    pool = likely(np.delete(snapshot.pool_predicted.p, evidence.answered.places, axis=0))
    unguessed = snapshot.cross_validated().unguessed
    guessed = snapshot.predictor.with_guesses(evidence.pool[evidence.answered.places], unguessed).p
    # It must hold for the items that have a guess, and for those that have none.
    thresholds = [believed(pool, likely(p), snapshot.labels, precision).threshold for p in (unguessed, guessed)]
    return Promise(precision, max(*thresholds, claim.promise.threshold if claim else 0))


def under_promise(judged: Judged, p: np.ndarray, precision: float, claim: Claim | None) -> tuple[Decisions, np.ndarray]:
    """The decisions for the items that are present, from their probabilities, and what each row's rest on."""
    snapshot, present = judged.snapshot, judged.snapshot.features.present
    known, is_open = snapshot.known(present), judged.is_open[present].any(1)
    decisions, basis = snapshot.tagger.decider(p, known), np.full(len(p), "", object)

    def decide(rows: np.ndarray, promise: Promise, allowed: np.ndarray) -> None:
        decider = snapshot.tagger.with_promise(promise).decider
        _, decisions.tags[rows], decisions.to_check[rows] = decider(
            p[rows], known[rows], allowed=allowed[present][rows]
        )
        basis[rows] = promise.basis

    is_claimed = claim.has_row[present] if claim else np.zeros(len(p), bool)
    if claim:
        decide(is_open & is_claimed, claim.promise, claim.has_cell)
    if (is_open & ~is_claimed).any():
        decide(is_open & ~is_claimed, belief(snapshot, precision, claim), judged.verdicts != UNSURE_VALUE)
    return decisions, basis


def _by_audit(judged: Judged, precision: float) -> Claim:
    """For the tags that each of its draws could have taken. Any checks of those add their evidence."""
    audit, sample = judged.audit, judged.sample
    is_covered = judged.is_in_scope & sample.is_in_all_frames[:, None]
    has_cell = _is_likely(judged) & is_covered & (judged.verdicts != UNSURE_VALUE)
    candidates = pool_candidates(judged, is_covered)
    of_checks, of_audit = candidates.test, _audit_test(judged, has_cell & judged.is_open)

    def log_wealth(threshold: float) -> float:
        return of_audit.log_wealth(threshold, precision) + of_checks.log_wealth(threshold, precision)

    ranked = candidates.ranked
    if len(ranked):
        threshold, progress = vouched(ranked, precision, log_wealth)
    else:  # no tag is left to accept, but a tagger for new items still needs to know
        threshold, progress = _of_the_sample(judged, of_audit, precision)
    more_items = None if threshold < math.inf else items_lacking(progress, len(sample), audit.n_free)
    basis = CHECKED if threshold < math.inf else NOT_VOUCHED
    promise = Promise(precision, threshold, basis, more_items, np.flatnonzero(~audit.has_tag).tolist())
    return Claim(promise, audit.has_item, has_cell, _n_accepted(judged, has_cell, promise))


def _of_the_sample(judged: Judged, test: AuditTest, precision: float) -> tuple[float, float]:
    """The lowest threshold from which the drawn tags reach the precision, by their count."""
    is_drawn = judged.sample.is_drawn[test.rows]
    p, right = test.p[is_drawn], test.right[is_drawn]
    return believed(p, p, right, precision).threshold, 0.0


def _audit_test(judged: Judged, is_open: np.ndarray) -> AuditTest:
    """What is unknown counts against the promise: as wrong in a drawn item, and as right in one that is taken off."""
    keys, sample = judged.snapshot.features.keys, judged.sample
    rows, tags = np.nonzero(judged.given & judged.audit.has_tag & (sample.n_frames > 0)[:, None])
    y = judged.y[rows, tags]
    is_like_a_draw = np.isin(keys, keys[np.intersect1d(sample.rows, judged.audit.items)]) | sample.is_drawn
    taken_off = np.where(judged.is_learned[rows], y + (1 - y) * (1 - HELD_OUT_ERROR), y)
    right = np.where(is_like_a_draw[rows], y == 1, np.nan_to_num(taken_off, nan=1))
    return AuditTest(sample, rows, judged.p[rows, tags], right, is_open[rows, tags])


def _is_likely(judged: Judged) -> np.ndarray:
    """(M, L): the tags that the model gives where no answer has spoken. A check may have."""
    return judged.given & np.isnan(judged.said) & judged.is_present[:, None]


def _n_accepted(judged: Judged, has_cell: np.ndarray, promise: Promise) -> int:
    return int((has_cell & judged.is_open & (judged.p >= promise.threshold)).sum())
