"""What single features say about single labels."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from scipy.special import expit, gammaln, logit
from torch import Tensor

from b2m_torch._utils.linalg import take_columns, to_scipy
from b2m_torch.data.labels import label_rates
from b2m_torch.features.marginal_likelihood import standardised

KEYWORD_LOG_ODDS = -5.0  # that a given feature marks a given label, before any data
NOTABLE = 2.0  # standard deviations


class Presence(NamedTuple):
    """Which of N sparse rows have each of the D' features that any has."""

    columns: np.ndarray  # (D',), sorted
    has: sparse.csr_matrix  # (N, D')

    @classmethod
    def of(cls, x: Tensor) -> "Presence":
        cells = to_scipy(x)
        places, columns = pd.factorize(cells.indices, sort=True)
        return cls(
            columns, sparse.csr_matrix((np.ones(cells.nnz, np.float32), places, cells.indptr), (len(x), len(columns)))
        )


@dataclass(frozen=True)
class Cooccurrences:
    """One entry for each feature and label that go together. Nearly all pairs do not, so this stays small."""

    feature: np.ndarray
    label: np.ndarray
    together: np.ndarray  # o: rows with the feature and the label
    rows: np.ndarray  # n: rows with the feature, where the label is known
    rate: np.ndarray  # r: the label's rate

    @classmethod
    def of(cls, presence: Presence, y: Tensor) -> "Cooccurrences":
        """For labels (N, L), the pairs that occur together more than once, and well above chance."""
        labels, has = y.cpu().numpy(), presence.has
        is_answered = ~np.isnan(labels).all(1)
        is_unknown = np.isnan(labels) & is_answered[:, None]
        pairs = (sparse.csr_matrix(labels.T == 1, dtype=np.float32) @ has).tocoo(copy=False)
        repeated = np.flatnonzero(pairs.data > 1)
        label, feature, together = (part[repeated] for part in (pairs.row, pairs.col, pairs.data))
        rows = (is_answered @ has)[feature]
        if len(feature) and is_unknown.any():
            rows -= np.asarray((sparse.csr_matrix(is_unknown.T) @ has)[label, feature]).ravel()
        rate = label_rates(y).double().cpu().numpy()[label]
        # Below this, the Bayes factor is too small against the prior odds for any effect.
        kept = np.flatnonzero(together > rate * rows + NOTABLE * np.sqrt(rows * rate * (1 - rate)))
        counts = together[kept].astype(int), rows[kept].astype(int)
        return cls(presence.columns[feature[kept]], label[kept], *counts, rate[kept])


def measurement_relevance(x: Tensor, y: Tensor) -> Tensor:
    """(D,) the largest squared correlation with a label, less what chance gives among L labels, and at least 0."""
    n_rows, n_labels = y.shape
    correlation = standardised(x).T @ standardised(y) / n_rows
    return (correlation.square().amax(1) - 2 * math.log(2 * n_labels) / n_rows).clamp(min=0)


def keyword_effect(x: Tensor, columns: Tensor, effects: Tensor) -> Tensor:
    """(M, L): the largest effect among each label's keywords that a sparse row has."""
    distinct, places = columns.unique(return_inverse=True)
    return ((take_columns(x, distinct) != 0)[:, places] * effects).amax(1)


def keywords(x: Tensor, label_tables: list[Tensor], n_keywords: int) -> list[tuple[Tensor, Tensor]]:
    """For each table of labels, each label's strongest features and the logit that each adds, both (n_keywords, L).

    Given a feature, the label has either its usual rate r or, rarely, a uniform rate of its own. The effect is the
    probability of the second case times the rise in log odds. Unused places add 0.
    """
    presence = Presence.of(x)
    return [_keywords(Cooccurrences.of(presence, y), y, n_keywords) for y in label_tables]


def _keywords(pairs: Cooccurrences, y: Tensor, n_keywords: int) -> tuple[Tensor, Tensor]:
    o, n, r = pairs.together, pairs.rows, pairs.rate
    log_factorial = gammaln(1 + np.arange(len(y) + 2))
    log_beta = log_factorial[o] + log_factorial[n - o] - log_factorial[n + 1]  # ln B(o + 1, n − o + 1)
    log_bayes_factor = log_beta - o * np.log(r) - (n - o) * np.log1p(-r)
    effect = (expit(log_bayes_factor + KEYWORD_LOG_ODDS) * (logit((o + 2 * r) / (n + 2)) - logit(r))).clip(min=0)

    order = np.lexsort((pairs.feature, -effect, pairs.label))
    label = pairs.label[order]
    rank = np.arange(len(order)) - label.searchsorted(label)
    best, place = order[rank < n_keywords], (rank[rank < n_keywords], label[rank < n_keywords])
    features, effects = np.zeros((n_keywords, y.shape[1]), np.int64), np.zeros((n_keywords, y.shape[1]))
    features[place], effects[place] = pairs.feature[best], effect[best]
    return torch.from_numpy(features).to(y.device), torch.from_numpy(effects).to(y)
