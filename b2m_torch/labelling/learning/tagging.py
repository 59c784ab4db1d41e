"""The tagged table of a project."""

import numpy as np
import pandas as pd

from b2m_torch.analysis.drift import MOST_NEW
from b2m_torch.errors import note
from b2m_torch.labelling.learning.asking import Asker
from b2m_torch.labelling.learning.promises import checked_promise, in_words, promising, unchecked_promise, under_promise
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.predictor.predictor import Predicted
from b2m_torch.predictor.teachers import teacher_key
from b2m_torch.tagger.cascade import Cascade
from b2m_torch.tagger.tables import NewItems, TableJob, promise_columns, sources, tagged_table
from b2m_torch.teachers.asking import Teacher


def cascade_for(snapshot: Snapshot, teacher: Teacher | None, share: float | None) -> Cascade | None:
    """One whose replies the project keeps."""
    return Cascade.of(teacher, share, lambda own: Asker(snapshot, own).guesses)


def tagged(snapshot: Snapshot, precision: float | None, cascade: Cascade | None = None) -> pd.DataFrame:
    """The project's own items. What a person gave stands, and the model fills in the rest."""
    tagger, names, present = snapshot.tagger, snapshot.scheme.names, snapshot.features.present
    predicted = _helped(snapshot, cascade) if cascade else snapshot.pool_predicted
    p, known = predicted.p, snapshot.known(present)
    tagger.note_evidence()
    more = {"source": sources(tagger, p, snapshot.answers.of(present), known, predicted.is_helped)}
    attrs = {}
    if precision is None:
        decisions = tagger.decider(p, known)
    else:
        promise = checked_promise(snapshot, precision, p)
        is_in_scope = snapshot.ledger.audit.has_item[present]
        decisions, basis = under_promise(snapshot, precision, promise, p, known, is_in_scope)
        more |= promise_columns(decisions, names, basis)
        attrs["promise"] = (promise or unchecked_promise(snapshot, precision, None))._asdict()
        note(in_words(snapshot, precision, promise))
    table = tagged_table(snapshot.features.items(present).reset_index(), decisions, names, **more)
    table.attrs |= attrs
    return table


def job_for(snapshot: Snapshot, new: NewItems, precision: float | None, cascade: Cascade | None) -> TableJob:
    """For new items."""
    return TableJob(promising(snapshot, precision), new, keeps_cells=True, cascade=cascade, n_sampled=MOST_NEW)


def _helped(snapshot: Snapshot, cascade: Cascade) -> Predicted:
    """The pool's probabilities, once the teacher has been asked about those that lack its guess for today's tags."""
    features, present, predicted = snapshot.features, snapshot.features.present, snapshot.pool_predicted
    # The audit's items take their chance with the others, so that it measures the mix that is used.
    is_open = np.isnan(snapshot.answers.of(present)).any(1) | np.isin(present, snapshot.ledger.audit.sample)
    is_open &= np.isnan(snapshot.tagger.originals.known(features.digests[present])).any(1)
    has_its_guess = predicted.teachers == teacher_key(cascade.teacher)
    has_its_guess &= np.isin(present, snapshot.guesses.up_to_date(cascade.teacher))
    texts = features.texts[present].tolist()
    return cascade.run(snapshot.tagger.predictor, predicted, texts, is_open & ~has_its_guess)
