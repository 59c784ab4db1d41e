"""Bayesian active learning by disagreement."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field
from torch import Tensor

from b2m_torch._utils.options import Count
from b2m_torch.models.network.model import NetworkModel
from b2m_torch.prediction import bernoulli_entropy
from b2m_torch.strategies.base import State, TopScores
from b2m_torch.strategies.committee import dropout_committee, fit_committee

MAX_WITH_DROPOUT = 10_000  # candidates, drawn afresh each round, since the network runs on each many times


@dataclass(kw_only=True)
class BALD(TopScores):
    """Picks the rows on which the members of a committee are each sure, and disagree.

    The members are `n_samples` draws of dropout, for a network that has any, and else `n_members` refits.
    """

    name = "bald"
    needs_labels = True
    n_members: Annotated[Count, Field(ge=2)] = 5
    n_samples: Annotated[Count, Field(ge=2)] = 16

    def select(self, state: State, n: int) -> np.ndarray:
        if _has_dropout(state):
            state = state.sampled(max(MAX_WITH_DROPOUT, n))
        return super().select(state, n)

    def scores(self, state: State) -> Tensor:
        if _has_dropout(state):
            committee = dropout_committee(state, self.n_samples)
        else:
            committee = fit_committee(state, self.n_members)
        return state.over_candidates(lambda rows: disagreement(committee(rows)))


def _has_dropout(state: State) -> bool:
    return isinstance(state.model, NetworkModel) and state.model.has_dropout


def disagreement(p: Tensor) -> Tensor:
    """Σ_l H(mean_e p) − mean_e H(p), (M,), for the members' probabilities (E, M, L)."""
    return (bernoulli_entropy(p.mean(0)) - bernoulli_entropy(p).mean(0)).sum(1)
