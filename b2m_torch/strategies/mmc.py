"""Maximum loss reduction with maximal confidence."""

from collections.abc import Callable

import numpy as np
import torch
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from b2m_torch.strategies.base import State, TopScores


class MMC(TopScores):
    """Guesses how many labels a row has, gives it its likeliest ones, and picks the rows that then lose most."""

    name = "mmc"
    needs_labels = True

    def scores(self, state: State) -> Tensor:
        count = fit_label_counter(state.probabilities(state.labelled), state.labels)

        def score(rows: np.ndarray) -> Tensor:
            p = state.probabilities(rows)
            return loss_reduction(p, count(p))

        return state.over_candidates(score)


def loss_reduction(p: Tensor, counts: Tensor) -> Tensor:
    """Σ_l (1 − ŷ_l f_l) / 2, (M,), with f = 2p − 1, and ŷ = 1 on a row's `counts` likeliest labels and −1 elsewhere."""
    ranked = p.sort(1, descending=True).values
    is_given = torch.arange(p.shape[1], device=p.device) < counts[:, None]
    return torch.where(is_given, 1 - ranked, ranked).sum(1)


def fit_label_counter(p: Tensor, y: Tensor) -> Callable[[Tensor], Tensor]:
    """A multinomial logistic regression from a row's sorted, normalised probabilities to its number of labels."""
    counts = y.nansum(1).long().numpy()
    classifier = LogisticRegression(max_iter=500) if counts.min() < counts.max() else DummyClassifier()
    classifier.fit(_profile(p), counts)
    return lambda p: torch.from_numpy(classifier.predict(_profile(p))).to(p.device)


def _profile(p: Tensor) -> np.ndarray:
    ranked = p.double().sort(1, descending=True).values
    return (ranked / ranked.sum(1, keepdim=True).clamp(min=1e-12)).cpu().numpy()
