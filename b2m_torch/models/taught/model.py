"""A student of guesses and answers, a model of the answers alone, and the trust that weighs them."""

import copy
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from b2m_torch.data.groups import normalised
from b2m_torch.data.rows import Rows
from b2m_torch.models.base import THRESHOLD_ROWS, Model
from b2m_torch.models.taught.trust import Trust
from b2m_torch.prediction import Prediction


class Sources(NamedTuple):
    """What the student's N targets were made of."""

    answers: np.ndarray  # (N, L), NaN where no person has spoken
    guesses: np.ndarray  # (N, L), NaN where the teacher has not
    is_made_up: np.ndarray  # (N,)


class Taught(Model):
    """Its `labels` are the student's targets: the answers, and elsewhere the guesses. Both models copy `template`."""

    name, takes_hints = "taught", True
    keys: Tensor  # of the fitted rows that are not made up, (n,)
    held_out: Tensor  # their probabilities, from models that did not see them, (n, L)
    guesses: Tensor  # theirs, (n, L)
    rates: Tensor  # the mean probabilities, (L,)

    def __init__(self, template: Model) -> None:
        super().__init__("held_out", "guesses", "rates", integers=("keys",))
        self.student, self.alone, self.trust = copy.deepcopy(template), copy.deepcopy(template), Trust()

    def learn(self, rows: Rows, targets: np.ndarray, sources: Sources, **options: Any) -> Self:
        """The options are those of `fit`."""
        self._sources = sources
        return self.fit(rows, targets, **options)

    def options(self) -> dict[str, Any]:
        return {"name": self.student.name, "options": self.student.options()}

    def without_rows(self) -> "Taught":
        """For new rows only, so it need not know the fitted ones."""
        self._settle_thresholds()
        other = copy.copy(self)
        other._buffers = dict(self._buffers)
        other.store(keys=self.keys[:0], held_out=self.held_out[:0], guesses=self.guesses.nanmean(0, keepdim=True))
        return other

    def strategy_kernel(self) -> Any:
        return self.student.strategy_kernel()

    def unseen(self, rows: Rows, p: Tensor) -> Tensor:
        """The probabilities p, (M, L), with the held-out ones for rows that were fitted. Theirs echo their guesses."""
        return self._replaced(p, rows, self.held_out)

    def with_guesses(self, p: Tensor, guesses: Tensor) -> Tensor:
        return self.trust(p, guesses, self.rates, self.groups)

    def doubt(self, rows: Rows, usual: Tensor) -> Tensor:
        """(M, L). The `usual` p (1 − p) is the expected squared gap to a guess. A guessed row's gap is known."""
        expected = self.held_out * (1 - self.held_out)
        gaps = expected + self.trust.reliance * ((self.guesses - self.held_out).square() - expected).nan_to_num(0.0)
        return self._replaced(usual, rows, gaps)

    def _replaced(self, values: Tensor, rows: Rows, fitted: Tensor) -> Tensor:
        places = torch.from_numpy(pd.Index(self.keys.cpu().numpy()).get_indexer(rows.keys.view(np.int64))).to(
            values.device
        )
        return torch.where(places[:, None] < 0, values, fitted[places]) if len(fitted) else values

    def _fit(self, rows: Rows, y: Tensor, pool: Rows) -> None:
        self._fit_steered(rows, y, pool, None)

    def _fit_steered(self, rows: Rows, y: Tensor, pool: Rows, steered: np.ndarray | None) -> None:
        answers, guesses = (torch.from_numpy(part).to(y) for part in self._sources[:2])
        is_real, answered = ~self._sources.is_made_up, np.flatnonzero(~np.isnan(self._sources.answers).all(1))
        # Made-up examples, like rows that were sought out, say nothing of how common a label is.
        is_sought = ~is_real | (False if steered is None else steered)
        self.student.fit(rows, y, unlabeled=pool, groups=self.groups, steered=is_sought if is_real.any() else None)
        student = alone = self.student._held_out_probabilities(rows).logit(1e-7)
        if len(answered):
            own = rows[answered]
            self.alone.fit(own, answers[answered], unlabeled=pool, groups=self.groups, steered=is_sought[answered])
            alone = self.alone.predict_proba(rows).logit(1e-7)
            alone[answered] = self.alone._held_out_probabilities(own).logit(1e-7)
        self.trust.weigh(answers, student, alone)
        self.trust.count(answers, guesses)
        keys, firsts = np.unique(rows.keys[is_real].view(np.int64), return_index=True)
        held_out, kept = normalised(self._blend(student, alone), self.groups), np.flatnonzero(is_real)[firsts]
        self.store(keys=torch.from_numpy(keys), held_out=held_out[kept], guesses=guesses[kept])
        self.store(rates=normalised(self._probabilities(pool.sample(THRESHOLD_ROWS // 6)), self.groups).mean(0))

    def _blend(self, student: Tensor, alone: Tensor) -> Tensor:
        return (self.trust.blend(student, alone) if self.alone.is_fitted else student).sigmoid()

    def _probabilities(self, rows: Rows) -> Tensor:
        student = self.student.predict_proba(rows).logit(1e-7)
        return self._blend(student, self.alone.predict_proba(rows).logit(1e-7) if self.alone.is_fitted else student)

    def _predict(self, rows: Rows) -> Prediction:
        return self.student(rows).with_probabilities(self._probabilities(rows))

    def _for_thresholds(self, labelled: Rows, sample: Rows, is_steered: bool) -> Tensor:
        """Guessed rows were picked for being in doubt, so they must count beside the others."""
        real = sample[np.flatnonzero(~sample.among(labelled) | np.isin(sample.keys.view(np.int64), self.keys.cpu()))]
        return self.unseen(real, self.predict_proba(real)) if len(real) else self.predict_proba(sample)
