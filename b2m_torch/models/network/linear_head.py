"""The linear layer that a network was trained under, as a model of its features."""

from typing import Any

import torch
from torch import Tensor, nn

from b2m_torch._utils.linalg import to_tensor
from b2m_torch.data.groups import link
from b2m_torch.data.rows import Rows
from b2m_torch.models.base import Model
from b2m_torch.prediction import Prediction


class LinearHead(Model):
    """Its weights come from `keep`. A fit only records the labels, the groups and the rows that set thresholds."""

    name = "linear"
    weight: Tensor  # (L, D)
    bias: Tensor  # (L,)

    def __init__(self) -> None:
        super().__init__("weight", "bias")

    def keep(self, layer: nn.Linear) -> None:
        self.store(weight=layer.weight.detach(), bias=layer.bias.detach())

    @torch.no_grad()
    def continue_in(self, layer: nn.Linear) -> None:
        """Start a new layer from these weights, if it is for the same features and labels."""
        if layer.weight.shape == self.weight.shape:
            layer.weight.copy_(self.weight)
            layer.bias.copy_(self.bias)

    def options(self) -> dict[str, Any]:
        return {}

    def _fit(self, rows: Rows, y: Tensor, pool: Rows) -> None:
        pass

    def _predict(self, rows: Rows) -> Prediction:
        logits = to_tensor(rows.dense(), like=self.weight) @ self.weight.T + self.bias
        return Prediction.independent(link(logits, self.groups))
