"""From the mixture to the labels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from torch import Tensor

from b2m_torch._utils.stateful import Stateful
from b2m_torch.data.groups import Groups
from b2m_torch.data.rows import Rows
from b2m_torch.features.covariance import Points
from b2m_torch.models.gpb2m.inference import Inference
from b2m_torch.prediction import Prediction


class Inputs(NamedTuple):
    """M rows, as a head sees them."""

    points: Points
    cross: Tensor  # k(x, Z), (M, Z)
    rows: Rows | None = None  # for their hints


class Labelled(NamedTuple):
    """What a fit knows of the labels."""

    y: Tensor  # (N, L)
    groups: Groups
    steered: np.ndarray | None  # (N,), whether a row was sought out for a label; None if none was


class MixtureHead(Stateful):
    """The paper's: the mixture's prediction stands."""

    n_outputs_per_label = 0  # that a fit adds to the gate's

    def fit(
        self,
        factors: Inference,
        x: Inputs,
        labels: Labelled,
        pool: Rows,
        inputs_of: Callable[[Rows], Inputs],
        gram: Callable[[], Tensor],
    ) -> None:
        """`gram` gives k(Z, Z)."""

    def held_out_probabilities(self) -> Tensor | None:
        """For the labelled rows as if they were new, (N, L), if the fit has worked them out."""
        return None

    def probabilities(self, of_mixture: Tensor, x: Inputs, groups: Groups) -> Tensor:
        """p, (M, L)."""
        return of_mixture

    def forward(self, of_mixture: Prediction, x: Inputs, groups: Groups) -> Prediction:
        return of_mixture
