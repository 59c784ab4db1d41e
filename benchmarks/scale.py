"""Rounds on large synthetic pools, and fits to many labelled rows. Each case runs in a process of its own."""

import argparse
import statistics
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import protocol
import psutil
import torch
from scipy import sparse
from torch.utils.data import DataLoader

from b2m_torch import GPB2M, ActiveLearner
from b2m_torch.evaluation.metrics import evaluate

BATCH, N_LABELLED, N_TOPICS = 25, 500, 200
NUS_WIDE_ROWS = 269_648


class Problem:
    """Each row has two topics, which decide its features and, up to noise, its labels."""

    def __init__(self, n_rows: int, n_labels: int) -> None:
        self.generator = np.random.default_rng(0)
        self.topics = self.generator.integers(N_TOPICS, size=(n_rows, 2))
        self.label_rates = np.where(self.generator.random((N_TOPICS, n_labels)) < 2 / n_labels, 0.8, 0.2 / n_labels)

    def labels(self, rows: np.ndarray) -> np.ndarray:
        rates = self.label_rates[self.topics[rows]].max(1)
        return self.generator.random(rates.shape) < rates

    def measurements(self, out: np.ndarray) -> np.ndarray:
        centres = self.generator.normal(size=(N_TOPICS, out.shape[1]))
        for start in range(0, len(out), 10_000):
            means = centres[self.topics[start : start + 10_000]].sum(1)
            out[start : start + 10_000] = self.generator.normal(means)
        return out

    def words(self, n_columns: int, per_row: int = 100) -> sparse.csr_matrix:
        """Half of a row's words come from its topics' vocabularies, and half from anywhere."""
        n_rows, vocabulary = len(self.topics), self.generator.integers(n_columns, size=(N_TOPICS, 500))
        topical = vocabulary[self.topics[..., None], self.generator.integers(500, size=(n_rows, 2, per_row // 4))]
        columns = np.hstack(
            [topical.reshape(n_rows, -1), self.generator.integers(n_columns, size=(n_rows, per_row // 2))]
        )
        starts = np.arange(n_rows + 1) * per_row
        return sparse.csr_matrix((np.ones(columns.size, np.float32), columns.ravel(), starts), (n_rows, n_columns))


class WorkingMemory(threading.Thread):
    """The peak of resident memory, less the pages of mapped files, which the system can drop at any time."""

    gigabytes = 0.0

    def run(self) -> None:
        while True:
            memory = psutil.Process().memory_info()
            self.gigabytes = max(self.gigabytes, (memory.rss - getattr(memory, "shared", 0)) / 1e9)
            time.sleep(0.005)


def seconds(job: Callable[[], Any]) -> float:
    start = time.perf_counter()
    job()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def rounds(storage: str, n_rows: int, n_columns: int, n_labels: int, device: str) -> list[str]:
    problem, memory = Problem(n_rows, n_labels), WorkingMemory(daemon=True)
    with tempfile.TemporaryDirectory() as folder:
        if storage == "sparse":
            pool: Any = problem.words(n_columns)
        elif storage == "array":
            pool = problem.measurements(np.empty((n_rows, n_columns), np.float32))
        else:
            pool = problem.measurements(np.memmap(Path(folder) / "pool", np.float32, "w+", shape=(n_rows, n_columns)))
        source = DataLoader(range(0, n_rows, 4096), None, collate_fn=lambda start: pool[start : start + 4096])
        memory.start()

        start = time.perf_counter()
        learner = ActiveLearner(source if storage == "loader" else pool, n_labels, device=device)
        asked = learner.query(BATCH)
        first = time.perf_counter() - start
        others = np.setdiff1d(np.arange(N_LABELLED), asked)[: N_LABELLED - 3 * BATCH]
        learner.teach(others, problem.labels(others))

        def one_round() -> None:
            learner.teach(asked, problem.labels(asked))
            asked[:] = learner.query(BATCH)

        def tag_all() -> None:
            for start in range(0, n_rows, 20_000):
                learner.predict_proba(pool[start : start + 20_000])

        times = [first, statistics.median(seconds(one_round) for _ in range(5)), seconds(tag_all)]
        return [f"{figure:.2f}" for figure in (*times, memory.gigabytes, protocol.peak_gigabytes())]


def pools(device: str) -> None:
    times = ["Start and first batch, s", "Round, s", "Predicting all rows, s"]
    protocol.print_header(["Pool", "Rows", "Columns", "Labels", *times, "Working GB", "With mapped files, GB"])
    for storage, *shape in [
        ("array", NUS_WIDE_ROWS // 10, 64, 128),
        ("array", NUS_WIDE_ROWS, 64, 128),
        ("array", 1_000_000, 64, 128),
        ("mapped", 10 * NUS_WIDE_ROWS, 64, 128),
        ("loader", 10 * NUS_WIDE_ROWS, 64, 128),
        ("sparse", 100_000, 1_000_000, 1000),
    ]:
        protocol.print_row(
            storage, *(f"{n:,}" for n in shape), *protocol.in_own_process(rounds, storage, *shape, device)
        )


def solvers(device: str) -> None:
    """The paper's model and inference, for the same number of sweeps."""
    split = protocol.split(protocol.read("bibtex"), seed=0)
    x, y = split.pool[:1000], split.pool_labels[:1000]
    protocol.print_header(["Solver", "Fit to 1,000 Bibtex rows, K = 25, s", "Macro AUC"])
    for solver in ("dense", "spectral"):
        model = GPB2M.paper(solver=solver, features="auto", tolerance=0).to(device)
        fit = statistics.median(seconds(lambda model=model: model.fit(x, y)) for _ in range(3))
        score = evaluate(split.test_labels, model.predict_proba(split.test).cpu().numpy())["macro_auc"]
        protocol.print_row(solver, f"{fit:.2f}", f"{score:.3f}")


def fit(n: int, device: str) -> list[str]:
    problem = Problem(25_000, 128)
    x, y = problem.measurements(np.empty((25_000, 64), np.float32)), problem.labels(np.arange(25_000))
    model = GPB2M().to(device)
    duration = statistics.median(seconds(lambda: model.fit(x[:n], y[:n], unlabeled=x[:20_000])) for _ in range(3))
    scores = evaluate(y[20_000:], model.predict_proba(x[20_000:]).cpu().numpy())
    return [f"{duration:.2f}", *(f"{score:.3f}" for score in scores.values()), f"{protocol.peak_gigabytes():.2f}"]


def labelled(device: str) -> None:
    protocol.print_header(
        ["Labelled", "Fit, s", "Micro AUC", "Macro AUC", "Micro AP", "Macro AP", "Log loss", "Peak GB"]
    )
    for n in (2000, 5000, 10_000, 20_000):
        protocol.print_row(f"{n:,}", *protocol.in_own_process(fit, n, device))


def main() -> None:
    tables = {table.__name__: table for table in (pools, solvers, labelled)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    for name in arguments.tables:
        tables[name](arguments.device)
        print()


if __name__ == "__main__":
    main()
