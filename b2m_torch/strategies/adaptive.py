"""Adaptive multi-label active learning."""

import numpy as np
import torch
from torch import Tensor

from b2m_torch.data.groups import with_one_of_each
from b2m_torch.strategies.base import State, Strategy

MAX_CANDIDATES = 5000


class Adaptive(Strategy):
    """Scores u^b c^(1 − b), where u is 1 / the separation margin and c the gap to the mean number of labels.

    Each b in 0, 0.1, ..., 1 nominates a row, which is added with its predicted labels for a refit. The b whose refit
    has the least hinge loss on the pool fills the batch.
    """

    name = "adaptive"

    def select(self, state: State, n: int) -> np.ndarray:
        if not len(state.labelled):
            return state.random(n)
        state = state.sampled(max(MAX_CANDIDATES, n))
        f = decision_values(state)
        scores = blended_scores(f, float(state.labels.nansum(1).mean()))
        nominees = scores.argmax(1)

        def loss_with(nominee: int) -> float:
            rows = np.append(state.labelled, state.candidates[nominee])
            predicted = with_one_of_each(f[nominee, None] > 0, f[nominee, None], state.groups)
            labels = torch.cat([state.labels, predicted.to(state.labels)])
            return float(hinge_loss(decision_values(state.refitted(rows, labels))))

        winner = min(nominees.unique().tolist(), key=loss_with)
        return state.best(scores[(nominees == winner).nonzero().median()], n)  # several b can nominate one row


def decision_values(state: State) -> Tensor:
    """(M, L) for the candidates: an SVM's own, and any other model's logits."""
    if hasattr(state.model, "decision_function"):
        return torch.as_tensor(state.model.decision_function(state.features(state.candidates))).detach()
    return state.probabilities(state.candidates).logit(1e-6)


def blended_scores(f: Tensor, mean_count: float) -> Tensor:
    """(11, M), a row for each b."""
    uncertainty = 1 / _margins(f).nan_to_num(posinf=0.0).sum(0).clamp(min=1e-6)
    inconsistency = ((f > 0).sum(1) - mean_count).abs()
    b = torch.linspace(0, 1, 11, device=f.device)[:, None]
    return uncertainty**b * inconsistency ** (1 - b)


def hinge_loss(f: Tensor) -> Tensor:
    """Σ over rows of the largest hinge loss among the predicted labels, plus that among the others."""
    return (1 - _margins(f)).relu().sum()


def _margins(f: Tensor) -> Tensor:
    """(2, M): the least |f| on each side of the boundary, and ∞ for a side with no label."""
    return torch.stack([f.where(f > 0, torch.inf).amin(1), (-f).where(f <= 0, torch.inf).amin(1)])
