"""The learner of a project. What is slow to work out is kept in a cache, which never changes a result."""

import hashlib
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from b2m_torch._utils.options import usable_device
from b2m_torch._utils.stateful import Stateful
from b2m_torch.data.pool import Pool
from b2m_torch.data.rows import Matrix, Rows
from b2m_torch.errors import InputError
from b2m_torch.features.kernel import RowKernel
from b2m_torch.features.principal_axes import PrincipalAxes
from b2m_torch.io.tensor_files import read_file, write_file
from b2m_torch.labelling.database import Records, to_labels
from b2m_torch.labelling.text import Counts, Encoder, text_features
from b2m_torch.models.baselines.frequency import LabelFrequency
from b2m_torch.models.gpb2m.default.label_head import LabelHead
from b2m_torch.models.gpb2m.model import GPB2M
from b2m_torch.strategies.base import State, pick
from b2m_torch.strategies.variance_reduction import VarianceReduction

N_FOLDS = 5


class Snapshot:
    """The project as it was at one moment. It reads all that it needs at once, so no slow step holds up a writer."""

    def __init__(self, records: Records, folder: Path, device: str = "cpu") -> None:
        self._device = usable_device(device)
        self.settings, self.tags, answers = records.settings(), records.tags(), records.answers()
        self.items = records.items()
        self.labelled, self.labels = np.array(list(answers), np.int64), to_labels(answers.values(), len(self.tags))
        self._vectors = records.column("SELECT numbers FROM vectors ORDER BY item")
        self._cache = folder / "cache"
        self.text_method = Encoder(self.settings["encoder"]) if self.settings["encoder"] else Counts()

    @cached_property
    def pool(self) -> Rows:
        """The items' features, with all that the pool decides alone worked out."""
        if self._vectors:
            numbers = np.frombuffer(bytearray().join(self._vectors), self.settings["vector_type"])
            pool, self._vectors = Rows.checked(numbers.reshape(len(self.items), -1)), []
        else:
            pool = Rows.checked(self.features_of_texts(self.items, self._cache / "texts"))
        axes = PrincipalAxes()
        is_cached = self._restore(axes, "axes", key := [pool.fingerprint])
        axes.fit(pool, RowKernel.hyperparameters)
        if not is_cached:
            self._keep(axes, "axes", key)
        return pool

    def features_of_texts(self, cells: pd.DataFrame, folder: Path | None = None) -> Matrix:
        texts = ["\n".join(row) for row in cells[self.settings["text_columns"]].to_numpy()]
        return text_features(texts, self.text_method, folder)

    @cached_property
    def model(self) -> GPB2M:
        if not len(self.labelled):
            raise InputError("The project has no answers yet. Start with b2m next, and then b2m teach.")
        return self._fitted("model", len(self.labelled))

    def probabilities(self, x: Rows | Matrix) -> np.ndarray:
        return self.model.predict_proba(x).cpu().numpy()

    def decide(self, p: np.ndarray) -> np.ndarray:
        return p > self.model.thresholds().cpu().numpy()

    def query(self, n: int, exclude: list[int]) -> np.ndarray:
        model = self.model if len(self.labelled) else self._new_model()
        seed, taken = self.settings["seed"], np.union1d(self.labelled, exclude).astype(np.int64)
        labels = torch.from_numpy(self.labels)
        state = State.of(
            Pool(self.pool, seed), lambda: model, self.labelled, labels, taken=taken, seed=seed, device=self._device
        )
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
            model = self._new_model().fit(self.pool[self.labelled[~held]], self.labels[~held], unlabeled=self.pool)
            prediction = model(self.pool[self.labelled[held]])
            log_prob[held], p[held] = prediction.log_prob(self.labels[held]).cpu(), prediction.probabilities.cpu()
        return log_prob, p

    def _new_model(self) -> GPB2M:
        return GPB2M(seed=self.settings["seed"]).to(self._device)

    def _fitted(self, name: str, n: int) -> GPB2M:
        """To the first n answers."""
        rows, y, model = self.pool[self.labelled[:n]], self.labels[:n], self._new_model()
        key = [self.pool.fingerprint, hashlib.sha256(rows.keys.tobytes() + y.tobytes()).hexdigest(), model.options()]
        if not self._restore(model, name, key):
            self._keep(model.fit(rows, y, unlabeled=self.pool), name, key)
        return model

    def _restore(self, module: Stateful, name: str, key: list[Any]) -> bool:
        with suppress(InputError, KeyError, RuntimeError):  # missing, damaged or of another release
            content = read_file(self._cache / f"{name}.pt", "cache")
            if content["key"] == _stamp(key):
                module.load_state_dict(content["state"])
                return True
        return False

    def _keep(self, module: torch.nn.Module, name: str, key: list[Any]) -> None:
        write_file(
            self._cache / f"{name}.pt",
            "cache",
            {"key": _stamp(key), "state": {part: tensor.cpu() for part, tensor in module.state_dict().items()}},
        )


def _stamp(key: list[Any]) -> str:
    return repr([_source_digest(), RowKernel.hyperparameters, LabelHead.hyperparameters, *key])


@cache
def _source_digest() -> str:
    """Of the code that decides a fit. The package's version would miss a change between two commits."""
    package = Path(__file__).parents[1]
    files = sorted(file for folder in ("data", "features", "models") for file in (package / folder).rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
