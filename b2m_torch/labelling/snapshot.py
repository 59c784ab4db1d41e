"""A project as it was at one moment, with its features and its model."""

import hashlib
import json
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd
import torch

from b2m_torch._utils.options import usable_device
from b2m_torch.data.parents import with_parents
from b2m_torch.data.pool import Pool
from b2m_torch.data.rows import Rows
from b2m_torch.data.views import Hints, Views
from b2m_torch.errors import InputError
from b2m_torch.features.item_views import ItemViews
from b2m_torch.features.kernel import RowKernel
from b2m_torch.io.collection import Collection
from b2m_torch.io.tensor_files import packed, unpacked
from b2m_torch.labelling.answers import Answers
from b2m_torch.labelling.cache import Cache
from b2m_torch.labelling.store import REMOVED, Store, item_table
from b2m_torch.models.base import Model
from b2m_torch.models.baselines.frequency import LabelFrequency
from b2m_torch.models.gpb2m.default.label_head import LabelHead
from b2m_torch.models.gpb2m.model import GPB2M
from b2m_torch.registry.loading import model_from
from b2m_torch.strategies.base import State, pick
from b2m_torch.strategies.variance_reduction import VarianceReduction
from b2m_torch.tagger.steps import Fitted, encoder_for, fitted_model

N_FOLDS = 5
USUAL_RATE = 0.03  # of a tag that only steered answers speak of


class Snapshot:
    """It reads all that it needs at once, so no slow step holds up a writer."""

    def __init__(self, store: Store, device: str = "cpu") -> None:
        self._device, self._cache = usable_device(device), Cache(store.folder / "cache")
        self.answers, self.handouts = Answers(store), store.handouts()
        self.tag_set, is_learned = self.answers.tags, ~self.answers.is_audit
        self.tags, self.descriptions = self.tag_set.names, self.tag_set.descriptions
        self.settings: dict[str, Any] = store.settings() | {
            "aliases": self.tag_set.aliases,
            "parents": self.tag_set.parents,
        }
        self.labelled, self.labels = self.answers.items[is_learned], self.answers.y[is_learned]
        steered = {batch["number"] for batch in store.batches() if batch["kind"] in ("hunt", "search", "like")}
        self._steered = [handout.item for handout in self.handouts if handout.batch in steered]
        self.ids, self._cells, self._guesses = store.ids(), store.cells(), store.guesses()
        self._vectors = bytearray().join(store.vectors())
        self.encoder = encoder_for(self.settings, self.settings["encoder"], str(self._device))

    def items(self, positions: Any = None) -> pd.DataFrame:
        """The items' own columns, indexed by their ids."""
        rows = range(len(self.ids)) if positions is None else positions
        return item_table([self.ids[row] for row in rows], [self._cells[row] for row in rows], self.settings["columns"])

    def position(self, item_id: object) -> int:
        if str(item_id) not in self.ids:
            raise InputError(f"No item has the id {str(item_id)!r}.")
        return self.ids.index(str(item_id))

    @property
    def present(self) -> np.ndarray:
        """The items that have not been removed."""
        removed = [item for item, state in self.answers.states.items() if state == REMOVED]
        return np.delete(np.arange(len(self.ids)), removed)

    def rows(self, positions: np.ndarray) -> Rows:
        """The features of a few items. Without an encoder, it is quicker to make them than to read all."""
        if (
            "_features" not in vars(self)
            and not self.encoder
            and (state := self._cache.get("statistics", self._pool_key))
        ):
            views = ItemViews(self.descriptions, None)
            views.load_state(state)
            return views(self.collection(positions).items(self.settings, self.tags))
        return self.pool[positions]

    @property
    def pool(self) -> Rows:
        """The items' features, with all that the pool decides alone worked out."""
        return self._features[1]

    @cached_property
    def model(self) -> Model:
        return self._fitted("model", len(self.labelled))

    @property
    def fitted(self) -> Fitted:
        return Fitted(self.settings, self._features[0], self.model)

    def probabilities(self, rows: Rows) -> np.ndarray:
        return with_parents(self.model.predict_proba(rows).cpu().numpy(), self.tag_set.parents)

    @cached_property
    def pool_probabilities(self) -> np.ndarray:
        return self.probabilities(self.pool)

    def decide(self, p: np.ndarray) -> np.ndarray:
        return with_parents(p > self.model.thresholds().cpu().numpy(), self.tag_set.parents)

    def query(self, n: int, taken: np.ndarray, pending: np.ndarray) -> np.ndarray:
        """The most informative items, given that the `pending` ones will be answered too."""
        seed, labels = self.settings["seed"], torch.from_numpy(self.labels)
        pool = Pool(self.pool, seed)
        state = State.of(pool, lambda: self.model, self.labelled, labels, taken=taken, seed=seed, device=self._device)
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
        earlier = self._fitted("earlier_model", (len(self.labelled) + 1) // 2)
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

    @cached_property
    def _pool_key(self) -> str:
        encoder = self.encoder and self.encoder.record()["weights"]
        about = [self.settings["text_columns"], self.descriptions, encoder, self._guesses, self.tag_set.aliases]
        digest = hashlib.sha256(json.dumps(about).encode() + self._vectors)
        digest.update("".join(self._cells).encode())
        return digest.hexdigest()

    @cached_property
    def _features(self) -> tuple[ItemViews, Rows]:
        views, kernel = ItemViews(self.descriptions, self.encoder), RowKernel()
        statistics = self._cache.get("statistics", self._pool_key)
        if kept := statistics and self._cache.get("pool", self._pool_key):
            views.load_state(statistics)
            kernel.load_state_dict(kept["kernel"])
            blocks = {name: Rows(unpacked(block)) for name, block in kept["blocks"].items()}
            pool = blocks.get("") or Views(hints=kept["hints"] and Hints(*map(unpacked, kept["hints"])), **blocks)
        else:
            pool = views(self.collection().items(self.settings, self.tags), self._cache.folder)
        kernel.fit(pool)  # every later fit to this pool finds the principal axes done
        if not kept:
            blocks = {name: packed(block.matrix) for name, block in pool.blocks.items()}
            value = {"kernel": kernel.state_dict(), "blocks": blocks}
            self._cache.put("pool", self._pool_key, value | {"hints": pool.hints and list(map(packed, pool.hints))})
            self._cache.put("statistics", self._pool_key, views.state())
        return views, pool

    def collection(self, positions: np.ndarray | None = None) -> Collection:
        rows = slice(None) if positions is None else positions
        widths = self.settings["blocks"]
        numbers = np.frombuffer(self._vectors, self.settings["vector_type"]).reshape(len(self.ids), -1)[rows]
        vectors = dict(
            zip(widths, np.split(numbers, np.cumsum(list(widths.values()), dtype=int), axis=1), strict=False)
        )
        cells, guesses = (
            self.items(positions),
            np.array(self._guesses, object)[rows].tolist() if self._guesses else None,
        )
        return Collection(cells.index.tolist(), cells, vectors, guesses, np.empty((len(cells), 0)))

    def _fit(self, rows: np.ndarray, y: np.ndarray) -> Model:
        model = GPB2M(seed=self.settings["seed"])
        if (is_steered := np.isin(rows, self._steered)).any():
            present, known = (y[~is_steered] == 1).sum(0), (~np.isnan(y[~is_steered])).sum(0)
            cast(LabelHead, model.head).highest_rates = torch.from_numpy((present + 0.5) / (known + 0.5 / USUAL_RATE))
        return fitted_model(model, self.pool, rows, y, self._device)

    def _fitted(self, name: str, n: int) -> Model:
        """To the first n answers."""
        rows, y = self.labelled[:n], self.labels[:n]
        answers = rows.tobytes() + y.tobytes() + np.isin(rows, self._steered).tobytes()
        key = self._pool_key, self.settings["seed"], hashlib.sha256(answers).hexdigest()
        if content := self._cache.get(name, key):
            return model_from(content).to(self._device)
        model = self._fit(rows, y)
        self._cache.put(name, key, model.content())
        return model
