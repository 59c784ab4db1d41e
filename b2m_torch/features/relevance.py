"""What single features say about single labels."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from scipy.special import betaln, expit, logit
from torch import Tensor

from b2m_torch._utils.linalg import to_scipy
from b2m_torch.data.labels import label_rates
from b2m_torch.features.evidence import standardised

KEYWORD_LOG_ODDS = -5.0  # that a given feature marks a given label, before any data


@dataclass(frozen=True)
class Cooccurrences:
    """One entry for each feature and label that occur together. Nearly all pairs do not, so this stays small."""

    feature: np.ndarray
    label: np.ndarray
    together: np.ndarray  # o: rows with the feature and the label
    rows: np.ndarray  # n: rows with the feature, where the label is known
    rate: np.ndarray  # r: the label's rate

    @classmethod
    def of(cls, x: Tensor, y: Tensor) -> "Cooccurrences":
        """For sparse rows (N, D) and labels (N, L)."""
        has = (to_scipy(x) != 0).T.tocsr().astype(np.float64)
        present, unknown = (has @ sparse.csr_matrix(mask.cpu().numpy()) for mask in (y == 1, y.isnan()))
        pairs = present.tocoo()
        rows = has.getnnz(1)[pairs.row].astype(np.float64)
        if pairs.nnz and unknown.nnz:
            rows -= np.asarray(unknown[pairs.row, pairs.col]).ravel()
        return cls(pairs.row, pairs.col, pairs.data, rows, label_rates(y).double().cpu().numpy()[pairs.col])


def count_relevance(x: Tensor, y: Tensor) -> Tensor:
    """(D,) max over labels of o ln((o + 1) / (n r + 1)) / (n + 3), and at least 0."""
    pairs = Cooccurrences.of(x, y)
    o, n = pairs.together, pairs.rows
    relevance = np.zeros(x.shape[1])
    np.maximum.at(relevance, pairs.feature, o * np.log((o + 1) / (n * pairs.rate + 1)) / (n + 3))
    return torch.from_numpy(relevance).to(y)


def measurement_relevance(x: Tensor, y: Tensor) -> Tensor:
    """(D,) the largest squared correlation with a label, less what chance gives among L labels, and at least 0."""
    n_rows, n_labels = y.shape
    correlation = standardised(x).T @ standardised(y) / n_rows
    return (correlation.square().amax(1) - 2 * math.log(2 * n_labels) / n_rows).clamp(min=0)


def keywords(x: Tensor, y: Tensor, n_keywords: int) -> tuple[Tensor, Tensor]:
    """Each label's strongest features and the logit that each adds, both (n_keywords, L). Unused places add 0.

    Given a feature, the label has either its usual rate r or, rarely, a uniform rate of its own. The effect is the
    probability of the second case times the rise in log odds.
    """
    pairs = Cooccurrences.of(x, y)
    o, n, r = pairs.together, pairs.rows, pairs.rate
    log_bayes_factor = betaln(o + 1, n - o + 1) - o * np.log(r) - (n - o) * np.log1p(-r)
    effect = (expit(log_bayes_factor + KEYWORD_LOG_ODDS) * (logit((o + 2 * r) / (n + 2)) - logit(r))).clip(min=0)

    order = np.lexsort((pairs.feature, -effect, pairs.label))
    label = pairs.label[order]
    rank = np.arange(len(order)) - label.searchsorted(label)
    best, place = order[rank < n_keywords], (rank[rank < n_keywords], label[rank < n_keywords])
    features, effects = np.zeros((n_keywords, y.shape[1]), np.int64), np.zeros((n_keywords, y.shape[1]))
    features[place], effects[place] = pairs.feature[best], effect[best]
    return torch.from_numpy(features).to(y.device), torch.from_numpy(effects).to(y)
