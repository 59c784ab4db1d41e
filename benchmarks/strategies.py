"""BADGE, core-set, TypiClust and ProbCover beside scikit-activeml's: whether the picks agree, and time and memory.

Run it with any of `agree`, `speed` and `large`. The first two need scikit-activeml 1.0.
"""

import sys
import time
import warnings
from typing import Any

import numpy as np
import protocol
import torch
from scipy import sparse
from scipy.special import softmax

from b2m_torch import ActiveLearner, Prediction, make_strategy
from b2m_torch.strategies.geometry import Space
from b2m_torch.strategies.probcover import pure_radius

NAMES = ["badge", "coreset", "typiclust", "probcover"]
N_CLASSES = 10
N_LABELLED = 100
N_PICKS = 100
PEER_PROBCOVER_ROWS = 25_000  # it holds about 8 bytes for each pair of rows: 20 GB at 50,000


class Softmax:
    """A fixed linear classifier, which both libraries are given."""

    def __init__(self, width: int) -> None:
        self.weights = np.random.default_rng(0).normal(size=(width, N_CLASSES)) / np.sqrt(width)

    def fit(self, x: Any, y: Any, *, unlabeled: Any = None) -> None:
        pass

    def probabilities(self, x: Any) -> np.ndarray:
        return softmax(x @ self.weights, axis=1)

    def __call__(self, x: Any) -> Prediction:
        return Prediction.independent(torch.from_numpy(self.probabilities(x)))


def blobs(n_rows: int, width: int, seed: int = 0) -> np.ndarray:
    """50 overlapping Gaussian clusters, in float32."""
    generator = np.random.default_rng(seed)
    x = generator.standard_normal((n_rows, width), np.float32)
    x += generator.standard_normal((50, width), np.float32)[generator.integers(50, size=n_rows)]
    return x


def our_learner(name: str, x: Any, **options: Any) -> ActiveLearner:
    learner = ActiveLearner(x, N_CLASSES, model=Softmax(x.shape[1]), strategy=make_strategy(name, **options))
    learner.teach(range(N_LABELLED), np.eye(N_CLASSES)[np.arange(N_LABELLED) % N_CLASSES])
    return learner


def peer_of(name: str, width: int, **options: Any) -> tuple[Any, dict[str, Any]]:
    """scikit-activeml's strategy, and what its query needs beside the data."""
    from skactiveml import pool
    from skactiveml.base import SkactivemlClassifier

    class Classifier(SkactivemlClassifier):
        def fit(self, x: Any, y: Any, sample_weight: Any = None) -> "Classifier":
            return self

        def predict_proba(self, x: Any) -> np.ndarray:
            return Softmax(width).probabilities(x)

    kinds = {"badge": pool.Badge, "coreset": pool.CoreSet, "typiclust": pool.TypiClust, "probcover": pool.ProbCover}
    extras = {"clf": Classifier(), "fit_clf": False} if name == "badge" else {}
    return kinds[name](random_state=0, **options), extras


def peer_labels(rows: np.ndarray) -> np.ndarray:
    return np.where(rows < N_LABELLED, rows % N_CLASSES, np.nan)


def agreement(name: str, seed: int) -> int:
    """How many of our picks the peer makes too. It gets the rows in our order, and the same random numbers."""
    x = blobs(2000, 16, seed).astype(np.float64)
    learner = our_learner(name, x)
    state = learner.state()
    state.groups = [list(range(N_CLASSES))]
    order = np.concatenate([state.candidates, state.labelled])
    y = peer_labels(order)
    if name == "probcover":
        return _probcover_agreement(learner, x)
    options = {"k": 20, "cluster_algo_dict": {"n_init": 1, "random_state": 0}} if name == "typiclust" else {}
    peer, extras = peer_of(name, x.shape[1], **options)
    peer._validate_data(x[order], y, None, N_PICKS, False)  # seeds its generator as a query does
    state.generator = peer.random_state_
    ours = learner.strategy.select(state, N_PICKS)
    peer, extras = peer_of(name, x.shape[1], **options)
    theirs = order[peer.query(x[order], y, batch_size=N_PICKS, **extras)]
    if name == "typiclust":  # the peer takes clusters of one size in a random order
        return len(np.intersect1d(ours, theirs))
    return int((ours == theirs).sum())


def _probcover_agreement(learner: ActiveLearner, x: np.ndarray) -> int:
    """Ties are common, and the peer breaks them at random. So each of our picks must be among its best at that step."""
    distinct = np.unique(learner.state().rows.keys, return_index=True)[1]
    radius = pure_radius(Space(learner.state()).vectors(distinct), N_CLASSES)
    peer, _ = peer_of("probcover", x.shape[1], deltas=[radius])
    y = peer_labels(np.arange(len(x)))
    n_agreed = 0
    for row in learner.query(N_PICKS):
        gains = peer.query(x, y, return_utilities=True)[1][0]
        n_agreed += int(gains[row] == np.nanmax(gains) > 0)
        y[row] = 0
    return n_agreed


def our_cost(name: str, n_rows: int, width: int, is_sparse: bool = False) -> tuple[float, float]:
    """CPU seconds, with the learner's checks of the pool, and the process's peak GB."""
    generator = np.random.default_rng(0)
    x = sparse.random(n_rows, width, 50 / width, "csr", random_state=generator) if is_sparse else blobs(n_rows, width)
    make_strategy(name)  # imports it
    start = time.process_time()
    our_learner(name, x).query(N_PICKS)
    return time.process_time() - start, protocol.peak_gigabytes()


def peer_cost(name: str, n_rows: int, width: int) -> tuple[float, float]:
    """With its default options."""
    x = blobs(n_rows, width)
    peer, extras = peer_of(name, width)
    start = time.process_time()
    peer.query(x, peer_labels(np.arange(n_rows)), batch_size=N_PICKS, **extras)
    return time.process_time() - start, protocol.peak_gigabytes()


def agree() -> None:
    warnings.filterwarnings("ignore", "The maximum purity")  # which it says whenever it is given one radius
    protocol.print_header(["Strategy", f"Picks that agree, of {N_PICKS}, for three seeds"])
    for name in NAMES:
        protocol.print_row(name, ", ".join(str(agreement(name, seed)) for seed in range(3)))


def speed() -> None:
    protocol.print_header(["Strategy", "Rows", "Ours, s", "scikit-activeml, s", "Our speed", "Peak GB of each"])
    for name in NAMES:
        n_rows = PEER_PROBCOVER_ROWS if name == "probcover" else 50_000
        ours, our_peak = protocol.in_own_process(our_cost, name, n_rows, 128)
        theirs, their_peak = protocol.in_own_process(peer_cost, name, n_rows, 128)
        times = f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}×"
        protocol.print_row(name, f"{n_rows:,}", *times, f"{our_peak:.2f}, {their_peak:.2f}")


def large() -> None:
    pools = {"128 columns": (128, False), "512 columns": (512, False), "Sparse, 200,000 columns": (200_000, True)}
    protocol.print_header(["Seconds and peak GB at 100,000 rows", *pools])
    for name in NAMES:
        costs = [protocol.in_own_process(our_cost, name, 100_000, *pool) for pool in pools.values()]
        protocol.print_row(name, *(f"{seconds:.1f}, {peak:.2f}" for seconds, peak in costs))


if __name__ == "__main__":
    parts = {"agree": agree, "speed": speed, "large": large}
    for part in sys.argv[1:] or parts:
        parts[part]()
