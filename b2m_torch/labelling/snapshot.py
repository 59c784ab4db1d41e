"""A project as it was at one moment, with its features and its model."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import torch

from b2m_torch._utils.options import usable_device
from b2m_torch.data.parents import with_parents
from b2m_torch.data.pool import Pool
from b2m_torch.data.rows import Rows
from b2m_torch.errors import InputError
from b2m_torch.features.kernel import RowKernel
from b2m_torch.labelling.contents import Contents
from b2m_torch.labelling.database import transaction
from b2m_torch.labelling.status import Ledger
from b2m_torch.labelling.store import REMOVED, Store
from b2m_torch.models.base import Model
from b2m_torch.models.baselines.frequency import LabelFrequency
from b2m_torch.models.gpb2m.default.label_head import LabelHead
from b2m_torch.models.gpb2m.model import GPB2M
from b2m_torch.registry.loading import model_from
from b2m_torch.strategies.base import State, pick
from b2m_torch.strategies.variance_reduction import VarianceReduction
from b2m_torch.tagger.steps import Fitted, fitted_model

N_FOLDS = 5
QUICK_ROWS = 600  # that a quick model rests on, and that its picks are conditioned on
QUICK_THRESHOLD_ROWS = 1000
USUAL_RATE = 0.03  # of a tag that only steered answers speak of


class Kept(NamedTuple):
    key: object
    n_answers: int
    model: Model


class Snapshot:
    """A program that stays open passes its `earlier` one, whose features and models are kept while they hold."""

    def __init__(self, store: Store, device: str = "cpu", earlier: "Snapshot | None" = None) -> None:
        self._device = usable_device(device)
        self.ledger = Ledger.of(store)
        self.answers, self.handouts = self.ledger.answers, self.ledger.handouts
        self.tag_set, is_learned = self.answers.tags, ~self.answers.is_audit
        self.tags, self.descriptions = self.tag_set.names, self.tag_set.descriptions
        self.labelled, self.labels = self.answers.items[is_learned], self.answers.y[is_learned]
        last_kinds = {handout.item: handout.kind for handout in self.handouts if handout.kind != "review"}
        self._steered = [item for item, kind in last_kinds.items() if kind in ("hunt", "search", "like")]
        self.contents: Contents = (
            earlier.contents if earlier and earlier.contents.is_current(store) else Contents(store, str(self._device))
        )
        self.settings: dict[str, Any] = self.contents.settings | {"parents": self.tag_set.parents}
        is_same_task = earlier is not None and earlier.contents is self.contents
        self._models: dict[tuple[str, bool], Kept] = dict(earlier._models) if earlier and is_same_task else {}
        self.is_quick = False  # whether a round's cost is bounded, for a slightly worse model of many answers
        self.may_lag = False  # whether the earlier one's models will do, though they lack the latest answers
        self._is_first = earlier is None  # later ones store no model, which would be a file for every answer

    @classmethod
    def of(cls, folder: Path, device: str, earlier: "Snapshot | None" = None) -> "Snapshot":
        with transaction(folder) as store:
            snapshot = cls(store, device, earlier)
        if snapshot.contents.encoder and snapshot.contents.encoder.weights is None:  # format 1 did not record them
            record = snapshot.contents.encoder.record()
            with transaction(folder, write=True) as store:
                store.change_settings(encoder=record)
        return snapshot

    @property
    def present(self) -> np.ndarray:
        """The items that have not been removed."""
        removed = [item for item, state in self.answers.states.items() if state == REMOVED]
        return np.delete(np.arange(len(self.contents.ids)), removed)

    @property
    def pool(self) -> Rows:
        return self.contents.pool

    @property
    def model(self) -> Model:
        return self._fitted("model", len(self.labelled), is_stored=self._is_first and not self.is_quick)

    @property
    def n_learned(self) -> int:
        """How many answers the model knows."""
        kept = self._models.get(("model", self.is_quick))
        return kept.n_answers if self.may_lag and kept else len(self.labelled)

    @property
    def fitted(self) -> Fitted:
        return Fitted(self.settings, self.contents.views, self.model)

    def probabilities(self, rows: Rows) -> np.ndarray:
        return with_parents(self.model.predict_proba(rows).cpu().numpy(), self.tag_set.parents)

    @cached_property
    def pool_probabilities(self) -> np.ndarray:
        return self.probabilities(self.pool)

    def decide(self, p: np.ndarray) -> np.ndarray:
        return with_parents(p > self.model.thresholds().cpu().numpy(), self.tag_set.parents)

    def decided_after(self, n: int, rows: Rows) -> np.ndarray:
        """The tags that a model of the first n answers gives, (M, L)."""
        model = self.model if n == len(self.labelled) else self._fit(self.labelled[:n], self.labels[:n])
        return with_parents((model.predict_proba(rows) > model.thresholds()).cpu().numpy(), self.tag_set.parents)

    def query(self, n: int, taken: np.ndarray, pending: np.ndarray) -> np.ndarray:
        """The most informative items, given that the `pending` ones will be answered too."""
        seed, latest = self.settings["seed"], slice(-QUICK_ROWS if self.is_quick else None, None)
        pool, rows, labels = Pool(self.pool, seed), self.labelled[latest], torch.from_numpy(self.labels[latest])
        state = State.of(pool, lambda: self.model, rows, labels, taken=taken, seed=seed, device=self._device)
        state.generator = np.random.default_rng([seed, len(self.labelled)])
        state.pending = pending
        return pick(VarianceReduction(), state, n)

    @torch.no_grad()
    def likeness(self, rows: Rows, others: Rows) -> np.ndarray:
        """The kernel between one row and the others, (M,)."""
        kernel = RowKernel().of_pool(self.pool, self._device)
        parts = [kernel(kernel.embed(chunk), kernel.embed(rows))[:, 0] for chunk in others.chunks(values_per_row=256)]
        return torch.cat(parts).cpu().numpy()

    def forecasts(self, rows: np.ndarray) -> np.ndarray:
        """(M, 3, L): probabilities from the model, from one with the first half of the answers, and tag frequency."""
        half = (len(self.labelled) + 1) // 2
        step = 2 ** max(half.bit_length() - 4, 0) if self.is_quick else 1  # about a tenth, so that few fits are needed
        earlier = self._fitted("earlier_model", half // step * step)
        models = self.model, earlier, LabelFrequency().fit(self.pool[self.labelled], self.labels)
        return np.stack([model.predict_proba(self.pool[rows]).cpu().numpy() for model in models], axis=1)

    def cross_validated(self) -> tuple[np.ndarray, np.ndarray]:
        """For each answer, from a model that did not see it: its log probability (N,), and the tags' (N, L)."""
        if len(self.labelled) < N_FOLDS:
            raise InputError(f"A review needs at least {N_FOLDS} answers.")
        log_prob, p = np.empty(len(self.labels)), np.empty_like(self.labels)
        for fold in range(N_FOLDS):
            held = np.arange(len(self.labels)) % N_FOLDS == fold
            prediction = self._fit(self.labelled[~held], self.labels[~held])(self.pool[self.labelled[held]])
            log_prob[held], p[held] = prediction.log_prob(self.labels[held]).cpu(), prediction.probabilities.cpu()
        return log_prob, p

    def _fit(self, rows: np.ndarray, y: np.ndarray) -> Model:
        model = GPB2M(seed=self.settings["seed"])
        if self.is_quick:
            model = GPB2M(seed=self.settings["seed"], n_inducing=QUICK_ROWS)
            model.n_threshold_rows = QUICK_THRESHOLD_ROWS
        if (is_steered := np.isin(rows, self._steered)).any():
            model.thresholds_count_labelled_rows = True
            present, known = (y[~is_steered] == 1).sum(0), (~np.isnan(y[~is_steered])).sum(0)
            cast(LabelHead, model.head).highest_rates = torch.from_numpy((present + 0.5) / (known + 0.5 / USUAL_RATE))
        return fitted_model(model, self.pool, rows, y, self._device)

    def _fitted(self, name: str, n: int, *, is_stored: bool = False) -> Model:
        """To the first n answers."""
        rows, y, cache = self.labelled[:n], self.labels[:n], self.contents.cache
        answers = rows.tobytes() + y.tobytes() + np.isin(rows, self._steered).tobytes()
        key = self.contents.key, self.settings["seed"], hashlib.sha256(answers).hexdigest()
        if (kept := self._models.get((name, self.is_quick))) and (self.may_lag or kept.key == key):
            return kept.model
        content = cache.get(name, key) if is_stored else None
        model = model_from(content).to(self._device) if content else self._fit(rows, y)
        if is_stored and not content:
            cache.put(name, key, model.content())
        self._models[name, self.is_quick] = Kept(key, n, model)
        return model
