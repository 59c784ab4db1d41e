"""A project as it was at one moment, with its features and its tagger."""

import copy
import hashlib
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from b2m_torch._utils.options import usable_device
from b2m_torch.data.pool import Pool
from b2m_torch.errors import InputError
from b2m_torch.features.kernel import RowKernel
from b2m_torch.labelling.learning.item_features import ItemFeatures
from b2m_torch.labelling.learning.stored_network import StoredNetwork
from b2m_torch.labelling.status import Ledger
from b2m_torch.labelling.store.database import transaction
from b2m_torch.labelling.store.queries import Store
from b2m_torch.models.base import FEW_UNLABELLED, THRESHOLD_ROWS, Model
from b2m_torch.models.baselines.frequency import LabelFrequency
from b2m_torch.models.gpb2m.model import GPB2M
from b2m_torch.registry.loading import model_from
from b2m_torch.storage.tensor_files import packed, unpacked
from b2m_torch.strategies.base import State, pick
from b2m_torch.strategies.variance_reduction import VarianceReduction
from b2m_torch.tagger.copies import Originals
from b2m_torch.tagger.decider import Decisions
from b2m_torch.tagger.tagger import Tagger
from b2m_torch.tagger.teaching import Lessons, with_guesses

N_FOLDS = 5
QUICK_ROWS = 600  # that a quick model rests on, and that its picks are conditioned on
QUICK_THRESHOLD_ROWS = 1000


class Kept(NamedTuple):
    key: object
    n_answers: int
    tagger: Tagger


class Snapshot:
    """Items are their positions.

    Args:
        earlier: that of a program that stays open. Its features and taggers are kept while they hold.
        is_quick: whether a round's cost is bounded, for a slightly worse model of many answers.
        may_lag: whether the earlier one's taggers will do, though they lack the latest answers.
    """

    def __init__(
        self, store: Store, device: str, earlier: "Snapshot | None", *, is_quick: bool = False, may_lag: bool = False
    ) -> None:
        self._device, self._is_quick, self._may_lag = usable_device(device), is_quick, may_lag
        self.ledger, self.settings = Ledger.of(store), store.settings()
        self.answers, self.handouts, self.guesses = self.ledger.answers, self.ledger.handouts, self.ledger.guesses
        self.tag_set, self.scheme, is_learned = self.answers.tags, self.answers.tags.scheme, ~self.answers.is_audit
        self.labelled, self.labels = self.answers.items[is_learned], self.answers.y[is_learned]
        last_kinds = {handout.item: handout.kind for handout in self.handouts if handout.kind != "review"}
        steered = [item for item, kind in last_kinds.items() if kind in ("hunt", "search", "like")]
        self._is_steered = np.isin(self.labelled, steered)
        self.features: ItemFeatures = (
            earlier.features
            if earlier and earlier.features.is_current(store)
            else ItemFeatures(store, str(self._device))
        )
        is_same_task = earlier is not None and earlier.features is self.features and earlier.scheme == self.scheme
        self._taggers: dict[tuple[str, bool], Kept] = dict(earlier._taggers) if earlier and is_same_task else {}
        self.network: StoredNetwork | None = StoredNetwork.of(self.features, earlier.network if earlier else None)
        self._is_first = earlier is None  # later ones store no model, which would be a file for every answer

    @classmethod
    def of(cls, folder: Path, device: str, earlier: "Snapshot | None" = None, **options: bool) -> "Snapshot":
        with transaction(folder) as store:
            snapshot = cls(store, device, earlier, **options)
        if snapshot.features.encoder and snapshot.features.encoder.weights is None:  # format 1 did not record them
            record = snapshot.features.encoder.record()
            with transaction(folder, write=True) as store:
                store.change_settings(encoder=record)
        return snapshot

    def later(self) -> "Snapshot":
        return Snapshot.of(self.features.folder, str(self._device), self, is_quick=self._is_quick)

    @property
    def untuned(self) -> Tagger:
        self.tag_set.require_some()
        return self._kept("model", len(self.labelled), is_stored=self._is_first and not self._is_quick)

    @property
    def tagger(self) -> Tagger:
        untuned, slot = self.untuned, ("tuned", self._is_quick)
        if not (network := self.network):
            return untuned
        if slot not in self._taggers or self._taggers[slot].key != (untuned, network.stamp):
            tuned = network.beside(untuned.model, self.tag_set, len(self.labelled), len(self.guesses.items))
            items = self.like_new()
            tagger = untuned.with_network(
                tuned, lambda own: self.probabilities_by(own, items, np.nan * self.guesses.of(items))
            )
            self._taggers[slot] = Kept((untuned, network.stamp), len(self.labelled), tagger)
        return self._taggers[slot].tagger

    @property
    def key(self) -> str:
        """Of all that decides the tagger."""
        return repr((self._key(len(self.labelled)), self.scheme.parents, self.network and self.network.stamp))

    def like_new(self) -> np.ndarray:
        """Items by which to set thresholds."""
        present = self.features.present[self.features.pool.sample_positions(THRESHOLD_ROWS)]
        return open_ones if len(open_ones := np.setdiff1d(present, self.labelled)) >= FEW_UNLABELLED else present

    @property
    def n_learned(self) -> int:
        """How many answers the tagger knows."""
        kept = self._taggers.get(("model", self._is_quick))
        return kept.n_answers if self._may_lag and kept else len(self.labelled)

    def probabilities(self, items: np.ndarray) -> np.ndarray:
        """(M, L), with the teacher's say where it has guessed."""
        if "_pool_probabilities" not in vars(self):
            return self.probabilities_by(self.tagger, items)
        p, is_present = (
            np.empty((len(items), len(self.scheme.names)), np.float32),
            np.isin(items, self.features.present),
        )
        p[is_present] = self._pool_probabilities[self.features.places(items)]
        if not is_present.all():
            p[~is_present] = self.probabilities_by(self.tagger, items[~is_present])
        return p

    def probabilities_by(self, tagger: Tagger, items: np.ndarray, guesses: np.ndarray | None = None) -> np.ndarray:
        """With these guesses, in place of the stored ones."""
        own = self.network.probabilities[items] if self.network and tagger.tuned else None
        p, model = tagger.row_probabilities(self.features.rows(items), own, as_if_new=True), tagger.model
        return with_guesses(model, self.scheme, p, self.guesses.of(items) if guesses is None else guesses)

    def decide(self, items: np.ndarray, known: np.ndarray | None = None) -> Decisions:
        return self.tagger.decider(self.probabilities(items), known)

    def pool_probabilities(self) -> np.ndarray:
        """Of the items that are present. From then on they are kept."""
        return self._pool_probabilities

    def helped(self, guesses: np.ndarray) -> "Snapshot":
        """As if the present items had these guesses, (M, L). Nothing is learned from them."""
        other = copy.copy(self)
        other._pool_probabilities = self.probabilities_by(self.tagger, self.features.present, guesses)
        return other

    @cached_property
    def _pool_probabilities(self) -> np.ndarray:
        return self.probabilities_by(self.tagger, self.features.present)

    @cached_property
    def originals(self) -> Originals:
        """The answers that are learned from."""
        return Originals.of(self.features.digests[self.labelled], self.labels)

    def known(self, items: np.ndarray) -> np.ndarray:
        """(M, L): what people said of these items or else, the audit included, of their exact copies."""
        own, digests = self.answers.of(items), self.features.digests
        copied = Originals.of(digests[self.answers.items], self.answers.y).known(digests[items])
        return np.where(np.isnan(own).all(1, keepdims=True), copied, own)

    def query(self, n: int, taken: np.ndarray, pending: np.ndarray) -> np.ndarray:
        """The most informative items, given that the `pending` ones will be answered too, or guessed."""
        seed, places, latest = (
            self.settings["seed"],
            self.features.places,
            slice(-QUICK_ROWS if self._is_quick else None, None),
        )
        state = State.of(
            Pool(self.features.pool, seed),
            lambda: self.untuned.model,
            places(self.labelled[latest]),
            torch.from_numpy(self.labels[latest]),
            taken=places(taken),
            seed=seed,
            device=self._device,
            groups=(self.scheme.as_one_group() if self.answers.has_one_tag_each else self.scheme).members,
            pending=places(pending),
            n_labelled=len(self.labelled),
        )
        state.has_model = state.has_model or bool(self.guesses)
        return self.features.present[pick(VarianceReduction(), state, n)]

    @torch.no_grad()
    def likeness(self, item: int, others: np.ndarray) -> np.ndarray:
        """The kernel between one item and the others, (M,)."""
        kernel = RowKernel().of_pool(self.features.pool, self._device)
        own, chunks = kernel.embed(self.features.rows([item])), self.features.rows(others).chunks(values_per_row=256)
        return torch.cat([kernel(kernel.embed(chunk), own)[:, 0] for chunk in chunks]).cpu().numpy()

    def forecasts(self, items: np.ndarray) -> np.ndarray:
        """(M, 3, L): probabilities from the model, from one with the first half of the answers, and tag frequency."""
        half = (len(self.labelled) + 1) // 2
        step = 2 ** max(half.bit_length() - 4, 0) if self._is_quick else 1  # about a tenth, so that few fits are needed
        earlier, rows = self._kept("earlier_model", half // step * step), self.features.rows(items)
        models = self.untuned.model, earlier.model, LabelFrequency().fit(self.features.rows(self.labelled), self.labels)
        return np.stack([model.predict_proba(rows).cpu().numpy() for model in models], axis=1)

    @cached_property
    def cross_validated(self) -> tuple[np.ndarray, np.ndarray]:
        """For each answer, from a model that did not see it: its log probability (N,), and the tags' (N, L)."""
        if len(self.labelled) < N_FOLDS:
            raise InputError(f"A review needs at least {N_FOLDS} answers.")
        key = self._key(len(self.labelled)), self._is_quick
        if kept := self.features.cache.get("held_out", key):
            return unpacked(kept[0]), unpacked(kept[1])
        log_prob, p = np.empty(len(self.labels)), np.empty_like(self.labels)
        for fold in range(N_FOLDS):
            held = np.arange(len(self.labels)) % N_FOLDS == fold
            prediction = self.taught(~held, unguessed=self.labelled[held]).model(
                self.features.rows(self.labelled[held])
            )
            log_prob[held], p[held] = prediction.log_prob(self.labels[held]).cpu(), prediction.probabilities.cpu()
        self.features.cache.put("held_out", key, [packed(log_prob), packed(p)])
        return log_prob, p

    def taught(self, answers: np.ndarray | slice, unguessed: np.ndarray | None = None) -> Tagger:
        """A tagger of these of the answers that are learned from, and of the guesses but for the `unguessed` items'."""
        items, lessons = np.setdiff1d(self.guesses.items, [] if unguessed is None else unguessed).astype(np.int64), None
        if self.guesses:
            examples = self.features.of_texts(self.guesses.examples)
            lessons = Lessons(self.features.places(items), self.guesses.of(items), examples, self.guesses.example_tags)
        model = GPB2M(seed=self.settings["seed"], **({"n_inducing": QUICK_ROWS} if self._is_quick else {}))  # type: ignore[arg-type]
        return self._with(model).learn(
            self.features.pool,
            self.features.places(self.labelled[answers]),
            self.labels[answers],
            one_tag_each=self.answers.has_one_tag_each,
            steered=self._is_steered[answers],
            n_threshold_rows=QUICK_THRESHOLD_ROWS if self._is_quick else THRESHOLD_ROWS,
            lessons=lessons,
        )

    def _with(self, model: Model) -> Tagger:
        return Tagger.of(self.scheme, self.features.layout, self.features.featuriser, model.to(self._device))

    def _key(self, n: int) -> object:
        """Of all that decides a fit to the first n answers."""
        answers = b"".join(part[:n].tobytes() for part in (self.labelled, self.labels, self._is_steered))
        rules = self.scheme.members, self.answers.has_one_tag_each
        return self.features.key, self.settings["seed"], rules, self.guesses.digest, hashlib.sha256(answers).hexdigest()

    def _kept(self, name: str, n: int, *, is_stored: bool = False) -> Tagger:
        """Of the first n answers."""
        if (kept := self._taggers.get((name, self._is_quick))) and self._may_lag:
            return kept.tagger
        key = self._key(n)
        if kept and kept.key == key:
            return kept.tagger
        content = self.features.cache.get(name, key) if is_stored else None
        tagger = self._with(model_from(content)) if content else self.taught(slice(n))
        if is_stored and not content:
            self.features.cache.put(name, key, tagger.model.content())
        self._taggers[name, self._is_quick] = Kept(key, n, tagger)
        return tagger
