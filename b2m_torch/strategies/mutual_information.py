"""The criterion of MIML."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from b2m_torch._utils.limits import check_memory
from b2m_torch._utils.linalg import inner_products, squared_distances
from b2m_torch._utils.options import Number, among
from b2m_torch.features.scaling import Features
from b2m_torch.strategies.base import State, Strategy

MAX_CANDIDATES = 2000  # a fresh sample each round, so that a round's cost does not grow with the pool
FEATURE_ROWS = 10_000


@dataclass(kw_only=True)
class MutualInformation(Strategy):
    """Greedily takes the row with the largest ln var(x | labelled or picked) − ln var(x | the other candidates).

    That is twice the gain in mutual information between the rows taken and the rest, under a Gaussian process on the
    prepared features. Neither the labels nor the model play a part.

    Args:
        kernel: "rbf", with a length scale of 1, or "linear".
        noise: the variance that is added to the kernel's diagonal.
    """

    name = "mutual_information"
    kernel: Annotated[str, among("kernel", ("rbf", "linear"))] = "rbf"
    noise: Annotated[Number, Field(ge=1e-6)] = 0.25

    def select(self, state: State, n: int) -> np.ndarray:
        rows = state.random(min(len(state.candidates), max(MAX_CANDIDATES, 2 * n)))
        n_labelled = len(state.labelled)
        check_memory(48 * (n_labelled + len(rows)) ** 2, f"Picking {n:,} rows", "Use the strategy 'random'")
        features = Features().double()
        features.fit(state.rows.sample(FEATURE_ROWS))
        x, _ = features(state.rows[np.concatenate([state.labelled, rows])])
        covariance = inner_products(x, x) if self.kernel == "linear" else squared_distances(x, x).div_(-2).exp_()
        covariance.diagonal().add_(self.noise)
        return rows[greedy_information(covariance, n_labelled, n)]


def greedy_information(covariance: Tensor, n_labelled: int, n: int) -> list[int]:
    """n of the M candidates, given the covariance (N + M, N + M) of the labelled rows followed by the candidates."""
    factor = torch.linalg.cholesky(covariance[:n_labelled, :n_labelled])
    explained = torch.linalg.solve_triangular(factor, covariance[:n_labelled, n_labelled:], upper=False)
    prior = covariance[n_labelled:, n_labelled:]
    posterior = prior - explained.T @ explained
    precision = torch.cholesky_inverse(torch.linalg.cholesky(prior))  # its diagonal is 1 / var(x | other candidates)
    picks: list[int] = []
    for _ in range(n):
        ratio = posterior.diagonal() * precision.diagonal()
        ratio[picks] = -torch.inf
        pick = int(ratio.argmax())
        picks.append(pick)
        # One Schur complement conditions a covariance on the pick, and drops the pick from a precision.
        for matrix in (posterior, precision):
            column = matrix[pick] / matrix[pick, pick].sqrt()
            matrix.addr_(column, column, alpha=-1)
    return picks
