"""Category vector inconsistency and ranking of scores."""

import numpy as np
import torch
from scipy.stats import rankdata
from torch import Tensor
from torch.special import entr

from b2m_torch.data.labels import present_and_absent
from b2m_torch.data.rows import CHUNK_VALUES
from b2m_torch.strategies.base import State, Strategy

MAX_CANDIDATES = 20_000


class CVIRS(Strategy):
    """Picks the rows that rank as doubtful on many labels, and whose predicted label set is unlike the known ones."""

    name = "cvirs"

    def select(self, state: State, n: int) -> np.ndarray:
        if not len(state.labelled):
            return state.random(n)
        state = state.sampled(max(MAX_CANDIDATES, n))
        p = state.probabilities(state.candidates).cpu()
        label_sets, which = (p > 0.5).unique(dim=0, return_inverse=True)
        parts = label_sets.split(max(1, CHUNK_VALUES // (4 * len(state.labels))))
        inconsistency = torch.cat([entropy_distances(part, state.labels).mean(1) for part in parts])
        return state.best(borda_doubt(p) * inconsistency[which], n)


def borda_doubt(p: Tensor) -> Tensor:
    """Σ_l (M − rank_l) / (L (M − 1)), (M,). Rank 1 is the smallest |2p − 1|, and ties share their mean rank."""
    ranks = torch.from_numpy(rankdata((2 * p.double() - 1).abs(), axis=0))
    return (len(p) - ranks).mean(1) / max(len(p) - 1, 1)


def entropy_distances(predicted: Tensor, y: Tensor) -> Tensor:
    """2 − (H(a) + H(b)) / H(a, b), (M, N), over the known labels of each pair of rows. It is 1 for complements."""
    a, b = torch.stack([predicted, ~predicted]).double(), torch.stack(present_and_absent(y)).double()
    counts = torch.einsum("iml,jnl->ijmn", a, b)
    shares = counts / counts.sum((0, 1)).clamp(min=1)
    joint, separate = entr(shares).sum((0, 1)), entr(shares.sum(0)).sum(0) + entr(shares.sum(1)).sum(0)
    distances = torch.where(joint > 0, 2 - separate / joint, 0)
    return distances.where(counts[0, 0] + counts[1, 1] > 0, 1)
