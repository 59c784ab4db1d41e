"""Refits of any model, or draws of a network's dropout, that stand in for draws from its posterior."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from b2m_torch.strategies.base import State

# As many different rows as a bootstrap has. Its repeats would flatter a model that calibrates itself on held-out rows.
SHARE_OF_ROWS = 1 - 1 / math.e


def fit_committee(state: State, n_members: int) -> Callable[[np.ndarray], Tensor]:
    """A function from M pool positions to each member's probabilities, (E, M, L)."""
    n = len(state.labelled)
    subsets = [state.generator.choice(n, math.ceil(SHARE_OF_ROWS * n), replace=False) for _ in range(n_members)]
    members = [state.refitted(state.labelled[subset], state.labels[subset]) for subset in subsets]
    return lambda rows: torch.stack([member.probabilities(rows) for member in members]).double().clamp(1e-6, 1 - 1e-6)


def dropout_committee(state: State, n_samples: int) -> Callable[[np.ndarray], Tensor]:
    """As `fit_committee`, with no refit: each member is the network with other units dropped."""

    def probabilities(rows: np.ndarray) -> Tensor:
        seed = int(state.generator.integers(2**32))
        return state.model.dropout_probabilities(state.features(rows), n_samples, seed).double().clamp(1e-6, 1 - 1e-6)

    return probabilities
