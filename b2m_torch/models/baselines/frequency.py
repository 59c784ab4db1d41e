"""The baseline that ignores the features."""

from typing import Any

from torch import Tensor

from b2m_torch._utils.options import Seed, checked
from b2m_torch.data.labels import present_and_absent
from b2m_torch.data.rows import Rows
from b2m_torch.models.base import Model
from b2m_torch.prediction import Prediction


class LabelFrequency(Model):
    """Predicts (positives + ½) / (known + 1) for each label. It takes a seed like every model, and draws nothing."""

    name = "frequency"
    rates: Tensor  # (L,)

    @checked
    def __init__(self, *, seed: Seed = 0) -> None:
        super().__init__("rates")
        self.seed = seed

    def options(self) -> dict[str, Any]:
        return {"seed": self.seed}

    def _fit(self, rows: Rows, y: Tensor, pool: Rows) -> None:
        present, absent = present_and_absent(y)
        self.store(rates=(present.sum(0) + 0.5) / ((present + absent).sum(0) + 1))

    def _predict(self, rows: Rows) -> Prediction:
        return Prediction(self.rates.new_ones(len(rows), 1), self.rates[None])
