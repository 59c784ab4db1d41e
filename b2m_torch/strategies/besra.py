"""Bayesian estimate of scoring-rule gain with Beta scores."""

import math
import warnings
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor

from b2m_torch._utils.linalg import unit_length
from b2m_torch._utils.options import Count, Positive
from b2m_torch.strategies.base import State, Strategy
from b2m_torch.strategies.committee import fit_committee

MAX_CANDIDATES = 3000
VALUES_AT_ONCE = 2**18  # small enough for the processor's cache


@dataclass(kw_only=True)
class BESRA(Strategy):
    """Picks rows whose labels would improve a committee's Beta(a, b) score on reference rows, each in its own way."""

    name = "besra"
    n_members: Annotated[Count, Field(ge=2)] = 5
    n_references: Count = 100
    a: Positive = 0.1
    b: Count = 1

    def select(self, state: State, n: int) -> np.ndarray:
        if not len(state.labelled):
            return state.random(n)
        state = state.sampled(max(MAX_CANDIDATES, 2 * n))
        committee = fit_committee(state, self.n_members)
        references = committee(state.random(min(self.n_references, len(state.candidates))))
        parts = committee(state.candidates).split(max(1, VALUES_AT_ONCE // references[0].numel()), dim=1)
        gains = torch.cat([self.expected_gains(part, references) for part in parts]).cpu()
        if n == 1:
            return state.best(gains.mean(1), 1)
        better_half = gains.mean(1).argsort(descending=True, stable=True)[: max(n, len(gains) // 2)]
        picks = nearest_to_centres(unit_length(gains[better_half]).numpy(), n, int(state.generator.integers(2**32)))
        return state.candidates[better_half.numpy()[picks]]

    def expected_gains(self, p: Tensor, references: Tensor) -> Tensor:
        """Δ = Σ_l Σ_y P(y_l = y) G(q_y, q), (M, T), from the members' probabilities (E, M, L) and (E, T, L).

        q is the committee's probability at a reference row, and q_y the same with members weighted by how well they
        predicted y at the candidate.
        """
        q, gains = references.mean(0).T[:, None], p.new_zeros(p.shape[1], references.shape[1])
        for likelihood in (p, 1 - p):
            q_y = torch.einsum("eml,etl->lmt", likelihood / likelihood.sum(0), references)
            gains += (likelihood.mean(0).T[..., None] * self.divergence(q_y, q)).sum(0)
        return gains

    def divergence(self, p: Tensor, q: Tensor) -> Tensor:
        """G(p, q) = ∫_p^q (c − p) c^(a − 1) (1 − c)^(b − 1) dc, with the last factor expanded into powers of c."""
        total = torch.zeros_like(p)
        for j in range(self.b):
            s = self.a + j
            term = (p.log() * (s + 1)).exp() / (s * (s + 1)) - p * (q**s / s) + q ** (s + 1) / (s + 1)
            total.add_(term, alpha=(-1) ** j * math.comb(self.b - 1, j))
        return total


def nearest_to_centres(points: np.ndarray, n: int, seed: int) -> np.ndarray:
    """n different points, one for each k-means centre."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # about fewer than n different points
        distances = KMeans(n, random_state=seed).fit_transform(points)
    return linear_sum_assignment(distances.T)[1]
