"""A prediction with groups as a distribution. No distribution of PyTorch joins Bernoulli and categorical parts."""

from typing import Any

import torch
from pyro.distributions import TorchDistribution, constraints
from torch import Tensor


class LabelSets(TorchDistribution):
    """A `Prediction`'s distribution, with the batch shape (M,) and the event shape (L,)."""

    support = constraints.independent(constraints.boolean, 1)

    def __init__(self, prediction: Any) -> None:
        self._prediction = prediction
        shape = prediction.probabilities.shape
        super().__init__(shape[:1], shape[1:], validate_args=False)

    @property
    def arg_constraints(self) -> dict[str, Any]:
        return {}

    @property
    def mean(self) -> Tensor:
        return self._prediction.probabilities

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.mean)

    def sample(self, sample_shape: Any = ()) -> Tensor:
        return self._prediction.sample(tuple(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        return self._prediction.log_prob(value.expand(torch.broadcast_shapes(value.shape, self.shape())))
