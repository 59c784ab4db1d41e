"""A project as it was at one moment: its records, read as evidence. Reading writes nothing to the project's file."""

import hashlib
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from b2m_torch._utils.options import usable_device
from b2m_torch.labelling.learning.fits import Fits
from b2m_torch.labelling.learning.item_features import ItemFeatures
from b2m_torch.labelling.learning.stored_network import StoredNetwork
from b2m_torch.labelling.status import Ledger
from b2m_torch.labelling.store.database import transaction
from b2m_torch.labelling.store.queries import Store
from b2m_torch.predictor.cases import Cases
from b2m_torch.predictor.cross_validation import CrossValidated
from b2m_torch.predictor.evidence import Answered, Evidence, Examples, Guessed
from b2m_torch.predictor.predictor import Predicted, Predictor
from b2m_torch.tagger.copies import Originals, with_verdicts
from b2m_torch.tagger.decider import Decisions
from b2m_torch.tagger.fitted import FittedTagger

SOUGHT_KINDS = ("hunt", "search", "like")  # of batches


class Snapshot:
    """Items are their positions.

    Args:
        earlier: that of a program that stays open. Its features and fits are kept while they hold.
        is_quick: whether a round's cost is bounded, for a slightly worse model of many answers.
        learned: evidence whose tagger will do, though it lacks the latest answers.
    """

    def __init__(
        self,
        store: Store,
        device: str,
        earlier: "Snapshot | None" = None,
        *,
        is_quick: bool = False,
        learned: Evidence | None = None,
    ) -> None:
        self.device, self.is_quick = usable_device(device), is_quick
        self.ledger, self.settings = Ledger.of(store), store.settings()
        self.answers, self.handouts, self.guesses = self.ledger.answers, self.ledger.handouts, self.ledger.guesses
        self.tag_set = self.answers.tags
        self.scheme = self.tag_set.scheme
        self.labelled = self.answers.items[~self.answers.is_audit]
        self.labels = self.answers.y[~self.answers.is_audit]

        self.features: ItemFeatures
        self.fits: Fits
        if earlier and earlier.features.is_current(store):
            self.features, self.fits = earlier.features, earlier.fits
        else:
            self.features = ItemFeatures(store, str(self.device))
            self.fits = Fits(self.features, self.settings["seed"], self.device)
        self.network: StoredNetwork | None = StoredNetwork.of(self.features, earlier.network if earlier else None)
        self._learned = learned
        self._is_first = earlier is None  # later ones keep no fit on disk, which would be a file for every answer

    @classmethod
    def of(
        cls,
        folder: Path,
        device: str,
        earlier: "Snapshot | None" = None,
        *,
        is_quick: bool = False,
        learned: Evidence | None = None,
    ) -> "Snapshot":
        with transaction(folder) as store:
            return cls(store, device, earlier, is_quick=is_quick, learned=learned)

    def later(self) -> "Snapshot":
        """The project as it is now."""
        return Snapshot.of(self.features.folder, str(self.device), self, is_quick=self.is_quick)

    @cached_property
    def evidence(self) -> Evidence:
        """All that there is to learn from. The audit's answers are not among it."""
        self.tag_set.require_some()
        features, guesses = self.features, self.guesses
        last_kinds = {handout.item: handout.kind for handout in self.handouts if handout.kind != "review"}
        sought = [item for item, kind in last_kinds.items() if kind in SOUGHT_KINDS]
        examples = features.of_texts(guesses.examples)
        examples_digest = hashlib.sha256(repr(guesses.examples).encode()).hexdigest()
        return Evidence(
            pool=self.cases(features.present),
            scheme=self.scheme,
            answered=Answered(features.places(self.labelled), self.labels, np.isin(self.labelled, sought)),
            one_tag_each=self.answers.has_one_tag_each,
            guessed=tuple(Guessed(own.name, features.places(own.items), own.scores) for own in guesses.by_teacher),
            examples=None if examples is None else Examples(examples, guesses.example_tags),
            trained=self.network.trained(self.tag_set) if self.network else None,
            origin=features.key + examples_digest,
        )

    @property
    def learned(self) -> Evidence:
        """The evidence behind its tagger. Earlier evidence will not do once items, tags or the network have changed."""
        if (learned := self._learned) is None:
            return self.evidence
        is_same_task = learned.pool.rows is self.features.pool and learned.scheme == self.scheme
        is_same_network = (learned.trained and learned.trained.network) is (self.network and self.network.network)
        return learned if is_same_task and is_same_network else self.evidence

    def cross_validated(self) -> CrossValidated:
        """For each answer that is learned from, in their order."""
        return self.fits.cross_validated(self.evidence, is_quick=self.is_quick)

    @property
    def tagger(self) -> FittedTagger:
        return self.fits.tagger(self.learned, is_quick=self.is_quick, is_stored=self._is_first)

    @property
    def predictor(self) -> Predictor:
        """The tagger's, without the cost of its thresholds."""
        return self.fits.predictor(self.learned, is_quick=self.is_quick)

    def cases(self, items: np.ndarray) -> Cases:
        """Any of the items, as a predictor takes them."""
        cases = self.features.cases(items)
        return replace(cases, texts=self.features.texts[items]) if self.network else cases

    def probabilities(self, items: np.ndarray) -> np.ndarray:
        """(M, L), with a teacher's say where it has guessed."""
        return self.tagger.predictor.probabilities(self.cases(items))

    def decide(self, items: np.ndarray, known: np.ndarray | None = None) -> Decisions:
        return self.tagger.decider(self.probabilities(items), known)

    @cached_property
    def pool_predicted(self) -> Predicted:
        """For the items that are present."""
        return self.fits.pool_predicted(self.tagger.predictor, self.evidence)

    def said(self, items: np.ndarray) -> np.ndarray:
        """(M, L): the answers to these items or else, the audit's included, to their exact copies."""
        own, digests = self.answers.of(items), self.features.digests
        copied = Originals.of(digests[self.answers.items], self.answers.y).known(digests[items])
        return np.where(np.isnan(own).all(1, keepdims=True), copied, own)

    def verdicts(self, items: np.ndarray) -> np.ndarray:
        """(M, L), of checks."""
        return self.ledger.checks.of(self.features.keys[items])

    def known(self, items: np.ndarray) -> np.ndarray:
        """(M, L): all that people have said of these items, in answers and in checks."""
        return with_verdicts(self.said(items), self.verdicts(items))
