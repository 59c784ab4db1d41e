"""The tagged table of a project or of another file, and its tagger, under any promise."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from b2m_torch.analysis.drift import MOST_NEW
from b2m_torch.analysis.passage_drift import MOST_PASSAGES
from b2m_torch.errors import InputError, note
from b2m_torch.labelling.claims import advice, other_files
from b2m_torch.labelling.claims.judged import Judged
from b2m_torch.labelling.claims.promises import belief, by_checks, claim_of, under_promise
from b2m_torch.labelling.learning.asking import Asker
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.made_up import with_made_up_sources
from b2m_torch.predictor.predictor import Predicted
from b2m_torch.predictor.teachers import teacher_key
from b2m_torch.tagger.cascade import Cascade
from b2m_torch.tagger.copies import with_verdicts
from b2m_torch.tagger.fitted import FittedTagger
from b2m_torch.tagger.sampling import Sampling
from b2m_torch.tagger.tables import NewItems, TableJob, promise_columns, sources, tagged_table
from b2m_torch.teachers.asking import Teacher


def cascade_for(snapshot: Snapshot, teacher: Teacher | None, share: float | None) -> Cascade | None:
    """One whose replies the project keeps."""
    return Cascade.of(teacher, share, lambda own: Asker(snapshot, own).guesses)


def tagged(snapshot: Snapshot, precision: float | None, cascade: Cascade | None = None) -> pd.DataFrame:
    """The project's own items. What a person gave stands, and the model fills in the rest."""
    tagger, names, present = snapshot.tagger, snapshot.scheme.names, snapshot.features.present
    predicted = pool_predicted(snapshot, cascade)
    p, known = predicted.p, snapshot.known(present)
    own = with_verdicts(snapshot.answers.of(present), snapshot.verdicts(present))
    tagger.note_evidence()
    whose = sources(tagger, p, own, known, predicted.is_helped)
    more = {"source": with_made_up_sources(whose, present, snapshot.answers, snapshot.features.digests)}
    attrs = {}
    if precision is None:
        decisions = tagger.decider(p, known)
    else:
        judged = Judged(snapshot, predicted)
        claim = claim_of(judged, precision)
        decisions, basis = under_promise(judged, p, precision, claim)
        outlook = advice.of_pool(judged, precision, claim)
        more |= promise_columns(decisions, names, basis)
        attrs["promise"] = (claim.promise if claim else belief(snapshot, precision, None))._asdict()
        attrs["outlook"] = outlook._asdict()
        note(outlook.in_words)
    table = tagged_table(snapshot.features.items(present).reset_index(), decisions, names, **more)
    table.attrs |= attrs
    return table


def job_for(snapshot: Snapshot, new: NewItems, precision: float | None, cascade: Cascade | None) -> TableJob:
    """For new items. Under a promise, a file that has been checked is gone through once before it is tagged."""
    checks = snapshot.ledger.checks
    sampling = Sampling(MOST_NEW, MOST_PASSAGES if snapshot.features.has_long_texts else 0)
    job = TableJob(
        snapshot.tagger, new.collected(), True, cascade, sampling=sampling, verdicts=checks.of if checks else None
    )
    if precision is None:
        return job
    if n_checked := other_files.n_checked_items(snapshot, job):
        candidates = other_files.file_candidates(snapshot, job)
        promise = by_checks(candidates, precision)
        if other_files.is_about_the_file(n_checked, promise.basis):
            note(advice.of_file(candidates, promise).in_words)
            # The next pass may round a probability in another way.
            promise = promise._replace(threshold=promise.threshold * (1 - 1e-6))
            return replace(job, tagger=snapshot.tagger.with_promise(promise))
    tagger, words = _believing(snapshot, precision)
    note(words)
    return replace(job, tagger=tagger)


def for_export(snapshot: Snapshot, precision: float | None) -> FittedTagger:
    """The tagger for items elsewhere, which with a precision accepts only what is believed to reach it."""
    if precision is None:
        return snapshot.tagger
    tagger, words = _believing(snapshot, precision)
    if tagger.decider.promise and tagger.decider.promise.threshold == math.inf:
        raise InputError(f"This tagger would give no tag to anything, so it is not exported. {words}")
    note(words)
    return tagger


def pool_predicted(snapshot: Snapshot, cascade: Cascade | None) -> Predicted:
    """For the items that are present. A teacher is asked about those that lack its guess for today's tags."""
    if cascade is None:
        return snapshot.pool_predicted
    texts = snapshot.features.outgoing[snapshot.features.present].tolist()
    return cascade.run(snapshot.tagger.predictor, snapshot.pool_predicted, texts, _is_open(snapshot, cascade))


def doubted_items(snapshot: Snapshot, cascade: Cascade | None) -> np.ndarray:
    """The items that `pool_predicted` would ask about. It sends nothing."""
    if cascade is None:
        return np.empty(0, np.int64)
    items = snapshot.features.present[cascade.doubted(snapshot.pool_predicted, _is_open(snapshot, cascade))]
    return items[snapshot.features.outgoing[items] != ""]


def _is_open(snapshot: Snapshot, cascade: Cascade) -> np.ndarray:
    """For each item that is present, whether the teacher may be asked about it."""
    features = snapshot.features
    present = features.present
    # The audit's items take their chance with the others, so that it measures the mix that is used.
    is_open = np.isnan(snapshot.answers.of(present)).any(1) | np.isin(present, snapshot.ledger.audit.sample)
    is_open &= np.isnan(snapshot.tagger.originals.known(features.digests[present])).any(1)
    has_its_guess = snapshot.pool_predicted.teachers == teacher_key(cascade.teacher)
    has_its_guess &= np.isin(present, snapshot.guesses.up_to_date(cascade.teacher))
    return is_open & ~has_its_guess


def _believing(snapshot: Snapshot, precision: float) -> tuple[FittedTagger, str]:
    """The tagger with the promise that is believed for new items, and what that rests on, in words."""
    judged = Judged(snapshot)
    claim = claim_of(judged, precision)
    promise = belief(snapshot, precision, claim)
    if promise.threshold < math.inf:
        words = advice.of_belief(precision)
    elif claim and claim.promise.threshold < math.inf:
        words = advice.of_doubt(precision)
    else:
        words = f"On the project's own items: {advice.of_pool(judged, precision, claim).in_words} {advice.for_a_file()}"
    return snapshot.tagger.with_promise(promise), words.strip()
