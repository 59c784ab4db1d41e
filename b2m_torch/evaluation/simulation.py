"""Active learning on a data set whose labels are known, with the data set as the annotator."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from b2m_torch.data.dataset import MultiLabelDataset
from b2m_torch.data.items import Items
from b2m_torch.errors import InputError
from b2m_torch.evaluation.metrics import evaluate
from b2m_torch.features.featuriser import GUESSES_ARE_A_FEATURE, Featuriser
from b2m_torch.learner import ActiveLearner


class HasLabels(Protocol):
    @property
    def y(self) -> np.ndarray: ...


@dataclass(frozen=True)
class Split:
    pool: Any  # as a learner takes it
    pool_labels: np.ndarray
    test: Any
    test_labels: np.ndarray
    n_examples: int = 0  # the pool's last rows, which come from the tags' texts, and cost no answer


@dataclass(frozen=True)
class Round:
    rows: np.ndarray  # picked in this round
    n_labelled: int
    query_seconds: float
    fit_seconds: float


def split(data: MultiLabelDataset, seed: int, max_pool: int | None = None) -> Split:
    pool, test = split_rows(data, seed, max_pool)
    return Split(data.x[pool], data.y[pool], data.x[test], data.y[test])


def split_items(items: Items, y: np.ndarray, views: Featuriser, pool: np.ndarray, test: np.ndarray) -> Split:
    """As a tagger would see them: every statistic comes from the pool."""
    views.statistics[GUESSES_ARE_A_FEATURE] = True
    return Split(views(items[pool]), y[pool], views(items[test]), y[test])


def split_rows(data: HasLabels, seed: int, max_pool: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The pool and the test rows. Of the shuffled rows with any known label, 40%, at most 1,500, are for testing."""
    answered = np.flatnonzero(~np.isnan(data.y).all(1))
    if len(answered) < 5:
        raise InputError(
            f"A simulation needs at least 5 rows with known labels, and this data set has {len(answered)}."
        )
    order = np.random.default_rng(seed).permutation(answered)
    n_test = min(1500, int(0.4 * len(order)))
    return order[n_test:][:max_pool], order[:n_test]


def simulate(learner: ActiveLearner, data: Split, budget: int, batch_size: int, initial: int = 0) -> Iterator[Round]:
    """Query, teach and fit, until `budget` rows or the whole pool have labels.

    The first round takes the shuffled pool's first `initial` rows, if any, in place of a query.
    """
    n_items = len(data.pool_labels) - data.n_examples
    budget = min(budget, n_items)
    if data.n_examples:
        learner.teach(np.arange(n_items, len(data.pool_labels)), data.pool_labels[n_items:])
    while (n_labelled := len(learner.labelled) - data.n_examples) < budget:
        start = time.perf_counter()
        is_given = n_labelled < initial
        rows = np.arange(min(initial, budget)) if is_given else learner.query(min(batch_size, budget - n_labelled))
        queried = time.perf_counter()
        learner.teach(rows, data.pool_labels[rows])
        _ = learner.model  # fit now, so that the time counts as fitting
        yield Round(rows, n_labelled + len(rows), queried - start, time.perf_counter() - queried)


def score(learner: ActiveLearner, data: Split) -> dict[str, float]:
    """On the test rows."""
    return evaluate(data.test_labels, learner.predict_proba(data.test).cpu().numpy())


def evenly_spaced(sizes: np.ndarray, n: int) -> np.ndarray:
    """At most n of the sorted sizes, the last among them."""
    return np.unique(sizes[np.ceil(np.arange(1, n + 1) * len(sizes) / n).astype(int) - 1])
