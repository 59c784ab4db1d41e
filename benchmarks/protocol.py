"""The data sets and splits that the benchmarks share."""

import argparse
import multiprocessing
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.extmath import safe_sparse_dot

from b2m_torch import MultiLabelDataset, read_dataset
from b2m_torch.evaluation import simulation

# The numbers of labels in the GP-B²M paper. We keep the most frequent.
PAPER_LABELS = {"enron": 53, "bibtex": 127, "corel5k": 132, "delicious": 156}
MAX_POOL = 3000


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("datasets", nargs="*", default=list(PAPER_LABELS), help="names or files")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    return parser


def read(source: str) -> MultiLabelDataset:
    data = read_dataset(source)
    return data.most_frequent_labels(PAPER_LABELS.get(Path(source).stem.lower(), len(data.label_names)))


def split(data: MultiLabelDataset, seed: int) -> simulation.Split:
    return simulation.split(data, seed, MAX_POOL)


def in_span(x: Any, *others: Any) -> list[np.ndarray]:
    """All as coordinates in the span of the rows of x. They give a linear model the same fit, and are far fewer."""
    products = [safe_sparse_dot(rows, x.T, dense_output=True) for rows in (x, *others)]
    lengths, vectors = np.linalg.eigh(products[0].astype(float))
    axes = vectors[:, lengths > 1e-5] / np.sqrt(lengths[lengths > 1e-5])
    return [(own @ axes).astype(np.float32) for own in products]


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(titles: Iterable[str]) -> None:
    titles = list(titles)
    print_row(*titles)
    print("|" + "---|" * len(titles))


def in_own_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """So that each case has a peak memory of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(function, *arguments).result()


def peak_gigabytes(usage: resource.struct_rusage | None = None) -> float:
    """Of this process, unless another's usage is given."""
    usage = usage or resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def open_page(folder: Path, port: int = 0) -> tuple[subprocess.Popen, str]:
    """The server of `b2m open`, and the owner's link."""
    command = [sys.executable, "-m", "b2m_torch", "open", str(folder), "--no-browser", "--port", str(port)]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    return server, server.stdout.readline().strip()


def measure_command(title: str, command: str) -> None:
    """Print a row with the seconds and the peak memory of a `b2m` command."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "b2m_torch", *command.split()], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"b2m {command} failed.")
    print_row(title, f"{time.perf_counter() - start:.1f}", f"{peak_gigabytes(usage):.2f}")
