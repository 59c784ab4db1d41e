"""Bayesian active learning by disagreement."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field
from torch import Tensor

from b2m_torch._utils.options import Count
from b2m_torch.prediction import bernoulli_entropy
from b2m_torch.strategies.base import State, TopScores
from b2m_torch.strategies.committee import fit_committee


@dataclass(kw_only=True)
class BALD(TopScores):
    """Picks the rows on which the members of a committee are each sure, and disagree."""

    name = "bald"
    needs_labels = True
    n_members: Annotated[Count, Field(ge=2)] = 5

    def scores(self, state: State) -> Tensor:
        committee = fit_committee(state, self.n_members)
        return state.over_candidates(lambda rows: disagreement(committee(rows)))


def disagreement(p: Tensor) -> Tensor:
    """Σ_l H(mean_e p) − mean_e H(p), (M,), for the members' probabilities (E, M, L)."""
    return (bernoulli_entropy(p.mean(0)) - bernoulli_entropy(p).mean(0)).sum(1)
