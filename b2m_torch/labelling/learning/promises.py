"""What a project's audit says of its model, and the precision that can be promised."""

import math
from typing import Any

import numpy as np

from b2m_torch.errors import note
from b2m_torch.evaluation.audit import scores
from b2m_torch.evaluation.promise import CHECKED, NOT_VOUCHED, Promise, believed, vouched
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.predictor.cross_validation import N_FOLDS
from b2m_torch.tagger.decider import Decisions
from b2m_torch.tagger.fitted import FittedTagger


def promising(snapshot: Snapshot, precision: float | None) -> FittedTagger:
    """The tagger for items elsewhere, which with a precision accepts only what is believed to reach it."""
    if precision is None:
        return snapshot.tagger
    note(in_words(snapshot, precision, promise := checked_promise(snapshot, precision), is_for_new_items=True))
    return snapshot.tagger.with_promise(unchecked_promise(snapshot, precision, promise))


def audit_scores(snapshot: Snapshot, tagger: FittedTagger | None = None) -> dict[str, Any] | None:
    if not (audit := snapshot.ledger.audit).n_answered:
        return None
    tagger, names = tagger or snapshot.tagger, snapshot.scheme.names
    given = tagger.decider(tagger.predictor.probabilities(snapshot.cases(audit.items))).tags
    return scores(audit.y, given, names) | {"scope": audit.scope(names)}


def checked_promise(snapshot: Snapshot, precision: float, p: np.ndarray | None = None) -> Promise | None:
    """For the audit's scope, if there is one. p has the pool's probabilities, if a cascade has changed them."""
    if not (audit := snapshot.ledger.audit).n_answered:
        return None
    features, p = snapshot.features, snapshot.pool_predicted.p if p is None else p
    population = np.intersect1d(np.setdiff1d(np.flatnonzero(audit.has_item), snapshot.labelled), features.present)
    of_sample, is_present = np.empty((len(audit.sample), p.shape[1]), p.dtype), np.isin(audit.sample, features.present)
    of_sample[is_present] = p[features.places(audit.sample)]
    if not is_present.all():
        of_sample[~is_present] = snapshot.probabilities(audit.sample[~is_present])
    # The model's tags for copies of what it has learned are never given, and would flatter it.
    is_open = np.isnan(snapshot.tagger.originals.known(features.digests)) & audit.has_tag
    pool = _likely(snapshot, p[features.places(population)]) * is_open[population]
    sample = _likely(snapshot, of_sample) * is_open[audit.sample]
    promise = vouched(pool, sample, audit.sample_y, precision)
    more_items = promise.more_items if (promise.more_items or 0) <= audit.n_free else None
    return promise._replace(more_items=more_items, unchecked_tags=np.flatnonzero(~audit.has_tag).tolist())


def unchecked_promise(snapshot: Snapshot, precision: float, checked: Promise | None) -> Promise:
    """For items that no audit could have drawn. It is never bolder than the checked one."""
    if checked and checked.basis == NOT_VOUCHED:
        return checked
    if len(snapshot.labelled) < N_FOLDS:
        return Promise(precision, math.inf)
    evidence = snapshot.evidence
    pool = _likely(snapshot, np.delete(snapshot.pool_predicted.p, evidence.answered.places, axis=0))
    unguessed = snapshot.cross_validated().unguessed
    guessed = snapshot.predictor.with_guesses(evidence.pool[evidence.answered.places], unguessed).p
    # It must hold for the items that have a guess, and for those that have none.
    beliefs = [believed(pool, _likely(snapshot, p), snapshot.labels, precision) for p in (unguessed, guessed)]
    return Promise(precision, max(own.threshold for own in [*beliefs, *filter(None, [checked])]))


def under_promise(
    snapshot: Snapshot,
    precision: float,
    checked: Promise | None,
    p: np.ndarray,
    known: np.ndarray,
    is_in_scope: np.ndarray,
) -> tuple[Decisions, np.ndarray]:
    """The decisions, and what each row's rest on."""
    decisions, is_open, basis = snapshot.tagger.decider(p, known), np.isnan(known).any(1), np.full(len(p), "", object)
    for rows, is_checked in ((is_open & is_in_scope, True), (is_open & ~is_in_scope, False)):
        if rows.any():
            promise = checked if checked and is_checked else unchecked_promise(snapshot, precision, checked)
            _, decisions.tags[rows], decisions.to_check[rows] = snapshot.tagger.with_promise(promise).decider(
                p[rows], known[rows]
            )
            basis[rows] = promise.basis
    return decisions, basis


def in_words(snapshot: Snapshot, precision: float, checked: Promise | None, *, is_for_new_items: bool = False) -> str:
    audit, belief = (
        snapshot.ledger.audit,
        f"precision of {precision:g} is the model's own belief, set low by held-out answers.",
    )
    if checked is None:
        return f"A {belief} An audit checks it."
    if checked.basis == CHECKED and is_for_new_items:
        return f"The audit could not have drawn these items, so a {belief} To check it, add them, and top the audit up."
    about, none = f"The audit of {len(audit.items):,} items", f"{precision:g}, so no tag is accepted."
    if checked.basis == CHECKED:
        verdict = f"vouches for a precision of {precision:g} over the tags that it checked, at 90% confidence."
    elif checked.more_items:
        verdict = f"is too small to vouch for {none} It needs about {checked.more_items:,} more."
    else:
        verdict = f"cannot vouch for {none} Label more, or ask less."
    return f"{about} {verdict} {audit.scope(snapshot.scheme.names)['limits']}".strip()


def _likely(snapshot: Snapshot, p: np.ndarray) -> np.ndarray:
    """With 0 for the tags that would not be given anyway, so that a promise never adds one."""
    return p * snapshot.tagger.decider(p).tags
