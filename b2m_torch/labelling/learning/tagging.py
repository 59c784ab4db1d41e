"""The tagged table of a project."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from b2m_torch.errors import note
from b2m_torch.labelling.learning.asking import Asker
from b2m_torch.labelling.learning.promises import checked_promise, in_words, unchecked_promise, under_promise
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.tagger.tables import Help, NewItems, promise_columns, read_new, scored, sources, tagged_table
from b2m_torch.tagger.teaching import cascade, n_to_ask, texts_of, with_guesses


class Found(NamedTuple):
    """All that is known of M items, before their tags are decided."""

    cells: pd.DataFrame
    p: np.ndarray  # (M, L), as are the next three
    own: np.ndarray  # what people said of each item
    known: np.ndarray  # or of its copies
    guesses: np.ndarray
    is_in_scope: np.ndarray  # of the audit, (M,)
    y: np.ndarray  # true tags to score against, if any


def tagged(
    snapshot: Snapshot, new: NewItems | None, precision: float | None, helper: Help | None = None
) -> pd.DataFrame:
    """The project's items, or new ones. What a person gave stands, and the model fills in the rest."""
    tagger, names, helper = snapshot.tagger, snapshot.scheme.names, helper or Help()
    snapshot, found = _own_items(snapshot, helper) if new is None else (snapshot, _new_items(snapshot, new, helper))
    cells, p, own, known, guesses, is_in_scope, y = found
    tagger.note_evidence()
    more, decisions, attrs = (
        {"source": sources(tagger, p, own, known, ~np.isnan(guesses).all(1))},
        tagger.decider(p, known),
        {},
    )
    if precision is not None:
        promise = checked_promise(snapshot, precision)
        decisions, basis = under_promise(snapshot, precision, promise, p, known, is_in_scope)
        more |= promise_columns(decisions, names, basis)
        attrs = {"promise": (promise or unchecked_promise(snapshot, precision, None))._asdict()}
        note(in_words(snapshot, precision, promise, is_for_new_items=new is not None))
    table = tagged_table(cells.reset_index(), decisions if new is None else decisions._replace(p=p), names, **more)
    table.attrs |= attrs
    return scored(table, y, np.where(np.isnan(known), decisions.tags, tagger.decider(p).tags), names)


def _own_items(snapshot: Snapshot, helper: Help) -> tuple[Snapshot, Found]:
    """With the snapshot that has the teacher's help."""
    features, audit, present = snapshot.features, snapshot.ledger.audit, snapshot.features.present
    own, guesses = snapshot.answers.of(present), snapshot.guesses.of(present)
    if n := n_to_ask(*helper, len(present)):
        # The audit's items take their chance with the others, so that it measures the mix that is used.
        is_open = np.isnan(own).any(1) | np.isin(present, audit.sample)
        is_open &= np.isnan(guesses).any(1) & np.isnan(snapshot.originals.known(features.digests[present])).any(1)
        texts = [features.texts[item] for item in present]
        asked = cascade(Asker(snapshot, helper.teacher).guesses, texts, snapshot.pool_probabilities(), is_open, n)
        snapshot = snapshot.helped(guesses := np.where(np.isnan(asked), guesses, asked))
    p, known = snapshot.pool_probabilities(), snapshot.known(present)
    return snapshot, Found(features.items(present), p, own, known, guesses, audit.has_item[present], np.empty(0))


def _new_items(snapshot: Snapshot, new: NewItems, helper: Help) -> Found:
    found, _ = read_new(tagger := snapshot.tagger, new)
    p = tagger.probabilities(items := found.items(tagger.scheme))
    known, nothing = snapshot.originals.known(items.digests()), np.full_like(p, np.nan)
    guesses = nothing
    if n := n_to_ask(*helper, len(p)):
        guesses = cascade(Asker(snapshot, helper.teacher).guesses, texts_of(items), p, np.isnan(known).any(1), n)
        p = with_guesses(tagger.model, tagger.scheme, p, guesses)
    cells = found.cells.set_axis(pd.Index(found.ids, name="item_id"))
    return Found(cells, p, nothing, known, guesses, np.zeros(len(p), bool), found.y)
