"""The model of a tagger that has no answers yet."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from b2m_torch.data.rows import Rows
from b2m_torch.features.hints import HintScale
from b2m_torch.models.base import Model
from b2m_torch.models.decisions import FEW_UNLABELLED
from b2m_torch.prediction import Prediction


class FirstGuess(Model):
    """The hints at their prior weights. It reads nothing but the number of labels from y."""

    name, takes_hints = "first_guess", True

    def __init__(self) -> None:
        super().__init__()
        self.hint_scale = HintScale()

    @classmethod
    def of(
        cls, pool: Rows, n_labels: int, device: torch.device | None = None, groups: Iterable[list[int]] = ()
    ) -> "FirstGuess":
        some = pool.sample(FEW_UNLABELLED)
        return cls().to(device).fit(some, torch.full((len(some), n_labels), torch.nan), unlabeled=pool, groups=groups)

    def options(self) -> dict[str, Any]:
        return {}

    def _fit(self, rows: Rows, y: Tensor, pool: Rows) -> None:
        self.hint_scale.fit(pool, y.shape[1])

    def hint_effects(self, rows: Rows) -> Tensor:
        """What each hint adds to each logit, (M, L, H)."""
        return self.hint_scale(rows) * self.hint_scale.prior[:, 0]

    def _predict(self, rows: Rows) -> Prediction:
        return Prediction.independent(self.hint_scale.first_guess(rows))
