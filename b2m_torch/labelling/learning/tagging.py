"""The tagged table of a project."""

import numpy as np
import pandas as pd

from b2m_torch.errors import note
from b2m_torch.labelling.learning.asking import Asker
from b2m_torch.labelling.learning.promises import checked_promise, in_words, promising, unchecked_promise, under_promise
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.tagger.tables import Help, NewItems, TableJob, promise_columns, sources, tagged_table
from b2m_torch.tagger.teaching import cascade, n_to_ask


def tagged(snapshot: Snapshot, precision: float | None, helper: Help | None = None) -> pd.DataFrame:
    """The project's own items. What a person gave stands, and the model fills in the rest."""
    tagger, names, present = snapshot.tagger, snapshot.scheme.names, snapshot.features.present
    snapshot, guesses = _helped(snapshot, helper or Help())
    p, own, known = snapshot.pool_probabilities(), snapshot.answers.of(present), snapshot.known(present)
    tagger.note_evidence()
    more, decisions = {"source": sources(tagger, p, own, known, ~np.isnan(guesses).all(1))}, tagger.decider(p, known)
    attrs = {}
    if precision is not None:
        promise = checked_promise(snapshot, precision)
        decisions, basis = under_promise(
            snapshot, precision, promise, p, known, snapshot.ledger.audit.has_item[present]
        )
        more |= promise_columns(decisions, names, basis)
        attrs = {"promise": (promise or unchecked_promise(snapshot, precision, None))._asdict()}
        note(in_words(snapshot, precision, promise))
    table = tagged_table(snapshot.features.items(present).reset_index(), decisions, names, **more)
    table.attrs |= attrs
    return table


def job_for(snapshot: Snapshot, new: NewItems, precision: float | None, helper: Help) -> TableJob:
    """For new items."""
    ask = None if helper.teacher is None else Asker(snapshot, helper.teacher).guesses
    return TableJob(promising(snapshot, precision), new, keeps_cells=True, ask=ask, share=helper.share)


def _helped(snapshot: Snapshot, helper: Help) -> tuple[Snapshot, np.ndarray]:
    """The snapshot that has the teacher's help, and all guesses, (M, L)."""
    features, present = snapshot.features, snapshot.features.present
    guesses = snapshot.guesses.of(present)
    if not (n := n_to_ask(*helper, len(present))):
        return snapshot, guesses
    # The audit's items take their chance with the others, so that it measures the mix that is used.
    is_open = np.isnan(snapshot.answers.of(present)).any(1) | np.isin(present, snapshot.ledger.audit.sample)
    is_open &= np.isnan(guesses).any(1) & np.isnan(snapshot.originals.known(features.digests[present])).any(1)
    texts = [features.texts[item] for item in present]
    asked = cascade(Asker(snapshot, helper.teacher).guesses, texts, snapshot.pool_probabilities(), is_open, n)
    return snapshot.helped(guesses := np.where(np.isnan(asked), guesses, asked)), guesses
