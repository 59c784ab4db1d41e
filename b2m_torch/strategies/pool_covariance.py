"""S: the covariance of a Gaussian process on the pool-adapted kernel, given noisy values at the labelled rows."""

import numpy as np
import torch
from torch import Tensor

from b2m_torch.features.embedding import LENGTH_SCALE, Embedding
from b2m_torch.features.hyperparameters import Recipe
from b2m_torch.features.kernel import covariance, rbf
from b2m_torch.strategies.base import State

NOISE = 0.25
MAX_GIVEN = 3000  # the latest labelled rows of a large pool; they cost time by the cube
BLOCK = 100


@torch.no_grad()
def of_rows(state: State, rows: np.ndarray) -> Tensor:
    """S on these pool positions, (M, M)."""
    kernel, embedding = rbf(LENGTH_SCALE).to(state.device), _embedding(state)
    points = embedding(state.rows[rows])
    prior = covariance(kernel, points, points)
    if not len(state.labelled):
        return prior
    labelled = embedding(state.rows[state.labelled[-MAX_GIVEN:]])
    return _given(prior, covariance(kernel, labelled, points), covariance(kernel, labelled, labelled))


@torch.no_grad()
def of_whole_pool(state: State) -> tuple[Tensor, np.ndarray]:
    """S on the pool's distinct rows, and each pool position's place in it. Leave S unchanged: the pool may keep it.

    The pool keeps S as of the last whole block of labelled rows. The blocks do not depend on how the labels arrived,
    so a resumed learner gets the same numbers as one that never stopped.
    """
    _, distinct, slots = np.unique(state.rows.keys, return_index=True, return_inverse=True)
    given, key = slots[state.labelled], (__name__, state.device, torch.get_default_dtype())
    known, s = state.rows.derived.get(key, (given[:0], None))
    if s is None or not np.array_equal(known, given[: len(known)]):
        points = _embedding(state)(state.rows[distinct])
        known, s = given[:0], covariance(rbf(LENGTH_SCALE).to(state.device), points, points)
        state.rows.derived[key] = known, s
    places = torch.from_numpy(given).to(state.device)
    for start in range(len(known), len(given), BLOCK):
        block = places[start : start + BLOCK]
        cross = s[block]
        s = _given(s, cross, cross[:, block])
        if len(block) == BLOCK:
            state.rows.derived[key] = given[: start + BLOCK], s
    return s, slots


def _embedding(state: State) -> Embedding:
    embedding = Embedding().to(state.device)
    embedding.fit_pool(state.rows, Recipe())
    return embedding


def _given(prior: Tensor, cross: Tensor, gram: Tensor) -> Tensor:
    """prior − crossᵀ (gram + noise I)⁻¹ cross, for (M, M), (n, M) and (n, n). It overwrites gram."""
    gram.diagonal().add_(NOISE)
    factor = torch.linalg.cholesky_ex(gram).L  # the noise makes it safe, and a check would wait for the device
    explained = torch.linalg.solve_triangular(factor, cross, upper=False)
    return prior.addmm(explained.T, explained, alpha=-1)
