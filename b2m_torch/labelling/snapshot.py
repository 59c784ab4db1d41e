"""A project as it was at one moment, with its features and its model."""

import hashlib
import json
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from b2m_torch._utils.options import usable_device
from b2m_torch.data.pool import Pool
from b2m_torch.data.rows import Rows
from b2m_torch.data.views import Hints, Views
from b2m_torch.errors import InputError
from b2m_torch.features.item_views import ItemViews
from b2m_torch.features.kernel import RowKernel
from b2m_torch.io.collection import Collection
from b2m_torch.io.tensor_files import packed, unpacked
from b2m_torch.labelling.cache import Cache
from b2m_torch.labelling.database import Records, to_labels
from b2m_torch.models.base import Model
from b2m_torch.models.baselines.frequency import LabelFrequency
from b2m_torch.models.gpb2m.model import GPB2M
from b2m_torch.registry.loading import model_from
from b2m_torch.strategies.base import State, pick
from b2m_torch.strategies.variance_reduction import VarianceReduction
from b2m_torch.tagger.steps import Fitted, encoder_for, fitted_model

N_FOLDS = 5


class Snapshot:
    """It reads all that it needs at once, so no slow step holds up a writer."""

    def __init__(self, records: Records, folder: Path, device: str = "cpu") -> None:
        self._device, self._cache = usable_device(device), Cache(folder / "cache")
        self.settings, self.descriptions, answers = records.settings(), records.descriptions(), records.answers()
        self.tags, self.out = list(self.descriptions), records.out()
        self.labelled, self.labels = np.array(list(answers), np.int64), to_labels(answers.values(), len(self.tags))
        self.ids, self._cells = records.ids(), records.column("SELECT cells FROM items ORDER BY position")
        self._vectors = bytearray().join(records.column("SELECT numbers FROM vectors ORDER BY item"))
        self._guesses = records.column("SELECT cell FROM guesses ORDER BY item")
        self.encoder = encoder_for(self.settings, self.settings["encoder"], str(self._device))

    def items(self, positions: np.ndarray | None = None) -> pd.DataFrame:
        """The items' own columns, indexed by their ids."""
        rows = range(len(self.ids)) if positions is None else positions
        cells, ids = json.loads(f"[{','.join(self._cells[row] for row in rows)}]"), [self.ids[row] for row in rows]
        return pd.DataFrame(cells, pd.Index(ids, name="item_id"), self.settings["columns"], dtype=object)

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
        return self.model.predict_proba(rows).cpu().numpy()

    def decide(self, p: np.ndarray) -> np.ndarray:
        return p > self.model.thresholds().cpu().numpy()

    def query(self, n: int, exclude: list[int]) -> np.ndarray:
        seed, taken = self.settings["seed"], np.union1d(self.labelled, exclude).astype(np.int64)
        pool, labels = Pool(self.pool, seed), torch.from_numpy(self.labels)
        state = State.of(pool, lambda: self.model, self.labelled, labels, taken=taken, seed=seed, device=self._device)
        return pick(VarianceReduction(), state, n)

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
        about = [self.settings["text_columns"], self.descriptions, encoder, self._guesses]
        digest = hashlib.sha256(json.dumps(about).encode() + self._vectors)
        digest.update("".join(self._cells).encode())
        return digest.hexdigest()

    @cached_property
    def _features(self) -> tuple[ItemViews, Rows]:
        views, kernel = ItemViews(self.descriptions, self.encoder), RowKernel()
        if kept := self._cache.get("pool", self._pool_key):
            views.load_state(kept["statistics"])
            kernel.load_state_dict(kept["kernel"])
            blocks = {name: Rows(unpacked(block)) for name, block in kept["blocks"].items()}
            pool = blocks.get("") or Views(hints=kept["hints"] and Hints(*map(unpacked, kept["hints"])), **blocks)
        else:
            pool = views(self._collection().items(self.settings, self.tags), self._cache.folder)
        kernel.fit(pool)  # every later fit to this pool finds the principal axes done
        if not kept:
            blocks = {name: packed(block.matrix) for name, block in pool.blocks.items()}
            value = {"statistics": views.state(), "kernel": kernel.state_dict(), "blocks": blocks}
            self._cache.put("pool", self._pool_key, value | {"hints": pool.hints and list(map(packed, pool.hints))})
        return views, pool

    def _collection(self) -> Collection:
        widths = self.settings["blocks"]
        numbers = np.frombuffer(self._vectors, self.settings["vector_type"]).reshape(len(self.ids), -1)
        vectors = dict(
            zip(widths, np.split(numbers, np.cumsum(list(widths.values()), dtype=int), axis=1), strict=False)
        )
        return Collection(self.ids, self.items(), vectors, self._guesses or None, np.empty(0))

    def _fit(self, rows: np.ndarray, y: np.ndarray) -> Model:
        return fitted_model(GPB2M(seed=self.settings["seed"]), self.pool, rows, y, self._device)

    def _fitted(self, name: str, n: int) -> Model:
        """To the first n answers."""
        rows, y = self.labelled[:n], self.labels[:n]
        key = self._pool_key, self.settings["seed"], hashlib.sha256(rows.tobytes() + y.tobytes()).hexdigest()
        if content := self._cache.get(name, key):
            return model_from(content).to(self._device)
        model = self._fit(rows, y)
        self._cache.put(name, key, model.content())
        return model
