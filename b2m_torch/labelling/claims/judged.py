"""Each tag of each item: what the model says, what people have said, and whether the audit could have drawn it."""

from functools import cached_property

import numpy as np
import pandas as pd

from b2m_torch.evaluation.sample import Sample
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.predictor.predictor import Predicted
from b2m_torch.tagger.copies import Originals


class Judged:
    """Arrays are (M,) or (M, L), for all of a project's items. Removed ones stay in the frames that they were in.

    `predicted` is for the items that are present. By default it has no cascade.
    """

    def __init__(self, snapshot: Snapshot, predicted: Predicted | None = None) -> None:
        self.snapshot, self.audit = snapshot, snapshot.ledger.audit
        self._predicted = snapshot.pool_predicted if predicted is None else predicted
        self._items = np.arange(len(snapshot.features.ids))
        self.is_present = np.isin(self._items, snapshot.features.present)
        self.said = snapshot.said(self._items)  # by answers to the item, or to its copies
        self.verdicts = snapshot.verdicts(self._items)  # of checks
        self.is_open = np.isnan(snapshot.known(self._items)) & self.is_present[:, None]
        self.is_in_scope = self.audit.has_item[:, None] & self.audit.has_tag

    @cached_property
    def y(self) -> np.ndarray:
        """All that people have said, the audit's removed items included."""
        y, audit, digests = self.snapshot.known(self._items), self.audit, self.snapshot.features.digests
        of_audit = Originals.of(digests[audit.items], audit.y).known(digests)
        of_audit[audit.items] = audit.y
        return np.where(np.isnan(y).all(1, keepdims=True), of_audit, y)

    @cached_property
    def is_answered(self) -> np.ndarray:
        """(M,) whether a person has judged the item as a whole."""
        answers = self.snapshot.answers
        return np.isin(self._items, [*answers.items[answers.is_whole], *self.audit.items])

    @cached_property
    def is_learned(self) -> np.ndarray:
        """(M,) whether the model has seen an answer to the item, or to a copy."""
        keys = self.snapshot.features.keys
        return np.isin(keys, keys[self.snapshot.labelled])

    @cached_property
    def sample(self) -> Sample:
        """Once an item is answered, its copies are known too. So they leave the frames with it."""
        keys, until = self.snapshot.features.keys, self.audit.until
        first_known = pd.Series(np.where(self.is_answered, until, np.inf)).groupby(keys).transform("min").to_numpy()
        is_lost = ~self.is_present & np.isnan(self.y).all(1)
        return Sample.of(self.audit.sample, self.audit.ranks, np.minimum(until, first_known), is_lost)

    @cached_property
    def p(self) -> np.ndarray:
        """An open tag has its probability in the tagged file. One that the model has learned has it as if new."""
        snapshot = self.snapshot
        p = np.zeros(self.said.shape, np.float32)
        p[self.is_present] = self._predicted.p
        removed = np.flatnonzero(~self.is_present & (self.sample.n_frames > 0))
        if len(removed):
            p[removed] = snapshot.probabilities(removed)
        learned = np.flatnonzero(self.is_present & self.is_learned & (self.sample.n_frames > 0))
        if len(learned):
            p[learned] = np.where(np.isnan(self.said[learned]), p[learned], self.as_if_new(learned))
        return p

    def as_if_new(self, items: np.ndarray) -> np.ndarray:
        """The probabilities of these items, (m, L), from a model that has not seen their answers."""
        predictor, cases = self.snapshot.tagger.predictor, self.snapshot.cases(items)
        return predictor.with_guesses(cases, predictor.as_if_new(cases)).p

    @cached_property
    def given(self) -> np.ndarray:
        """The model's tags, before any check."""
        decider = self.snapshot.tagger.decider
        given = decider(self.p).tags
        partly = np.flatnonzero(np.isnan(self.said).any(1) & ~np.isnan(self.said).all(1))
        in_the_file = decider(self.p[partly], self.said[partly]).tags
        given[partly] = np.where(np.isnan(self.said[partly]), in_the_file, given[partly])
        return given
