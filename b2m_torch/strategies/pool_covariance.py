"""S: the covariance of a Gaussian process on the model's kernel, given noisy values at the labelled rows."""

from collections.abc import Hashable
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from b2m_torch.data.rows import Rows
from b2m_torch.strategies.base import State
from b2m_torch.strategies.geometry import covered_rows

NOISE = 0.25
MAX_GIVEN = 3000  # the latest labelled rows of a large pool; they cost time by the cube
BLOCK = 100


class Kept(NamedTuple):
    key: Hashable  # the kernel's identity, the device and the dtype
    given: np.ndarray
    covariance: Tensor


_KEPT: WeakKeyDictionary[Rows, Kept] = WeakKeyDictionary()  # for as long as the pool lives


@torch.no_grad()
def of_rows(state: State, rows: np.ndarray) -> Tensor:
    """S on these pool positions, (M, M)."""
    kernel = state.kernel.of_pool(state.rows, state.device)
    points, given = kernel.embed(state.rows[rows]), covered_rows(state)[-MAX_GIVEN:]
    if not len(given):
        return kernel(points, points)
    labelled = kernel.embed(state.rows[given])
    return _given(kernel(points, points), kernel(labelled, points), kernel(labelled, labelled))


@torch.no_grad()
def of_whole_pool(state: State) -> tuple[Tensor, np.ndarray]:
    """S on the pool's distinct rows, and each pool position's place in it. Leave S unchanged: it may be kept.

    S is kept as of the last whole block of labelled rows. The blocks do not depend on how the labels arrived, so a
    resumed learner gets the same numbers as one that never stopped.
    """
    _, distinct, slots = np.unique(state.rows.keys, return_index=True, return_inverse=True)
    given, key = slots[covered_rows(state)], (state.kernel.identity(), state.device, torch.get_default_dtype())
    kept = _KEPT.get(state.rows)
    if kept is None or kept.key != key or not np.array_equal(kept.given, given[: len(kept.given)]):
        kernel = state.kernel.of_pool(state.rows, state.device)
        points = kernel.embed(state.rows[distinct])
        kept = _KEPT[state.rows] = Kept(key, given[:0], kernel(points, points))
    s, places = kept.covariance, torch.from_numpy(given).to(state.device)
    for start in range(len(kept.given), len(given), BLOCK):
        block = places[start : start + BLOCK]
        cross = s[block]
        s = _given(s, cross, cross[:, block])
        if len(block) == BLOCK:
            _KEPT[state.rows] = Kept(key, given[: start + BLOCK], s)
    return s, slots


def _given(prior: Tensor, cross: Tensor, gram: Tensor) -> Tensor:
    """prior − crossᵀ (gram + noise I)⁻¹ cross, for (M, M), (n, M) and (n, n). It overwrites gram."""
    gram.diagonal().add_(NOISE)
    factor = torch.linalg.cholesky_ex(gram).L  # the noise makes it safe, and a check would wait for the device
    explained = torch.linalg.solve_triangular(factor, cross, upper=False)
    return prior.addmm(explained.T, explained, alpha=-1)
