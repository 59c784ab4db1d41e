"""A tagger in production: its speed beside the bare encoder, its memory, its file and its service.

FOLDER is a collection as in tagging.py. The tagger learns from 100 answers, and has the first 1,000 texts as its pool.
"""

import argparse
import random
import statistics
import string
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from json import dumps
from pathlib import Path

import pandas as pd
import protocol
import torch

from b2m_torch import Tagger
from b2m_torch.tagger.tagger import fitted_of

N_POOL, N_CLIENTS, SECONDS = 1000, 16, 6


def fitted(items: pd.DataFrame, tags: dict[str, str], encoder: str | None, n_pool: int | None = N_POOL) -> Tagger:
    return Tagger(tags, encoder=encoder).fit(
        items["text"][:100], items["labels"][:100], unlabeled=items["text"][:n_pool]
    )


def speed(items: pd.DataFrame, tags: dict[str, str], _: Path) -> None:
    from sentence_transformers import SentenceTransformer

    tagger, new = fitted(items, tags, "english"), items[N_POOL : N_POOL + 2000]
    encoder, texts = fitted_of(tagger).featuriser.encoder, new["text"].tolist()

    def row(title: str, work: Callable[[], object]) -> None:
        start, result = time.process_time(), work()
        seconds.append(time.process_time() - start)
        protocol.print_row(
            title,
            f"{seconds[-1]:.1f}",
            f"{seconds[-1] / seconds[0]:.2f}",
            f"{result:.4f}" if isinstance(result, float) else "",
        )

    def score() -> float:
        return tagger.score(texts, new["labels"])

    protocol.print_header([f"{len(texts):,} texts", "CPU seconds", "Over the bare encoder", "Micro F1"])
    bare, seconds = SentenceTransformer(encoder.name), []
    bare.encode(texts[:50])
    row("The bare encoder", lambda: bare.encode(texts))
    row("The tagger", score)
    encoder.loaded = bare
    row("With torch's own linear layers", score)
    encoder.loaded = torch.ao.quantization.quantize_dynamic(bare, {torch.nn.Linear})
    row("In int8", score)


def memory(items: pd.DataFrame, tags: dict[str, str], folder: Path) -> None:
    protocol.in_own_process(_prepare, items, tags, folder)
    protocol.print_header(["b2m predict", "Seconds", "Peak GB"])
    for suffix in ("csv", "jsonl", "parquet"):
        for n in (30_000, 300_000):
            protocol.measure_command(
                f"{n:,} rows of {suffix}", f"predict {folder}/t.pt {folder}/{n}.{suffix} --out {folder}/out.{suffix}"
            )


def _prepare(items: pd.DataFrame, tags: dict[str, str], folder: Path) -> None:
    fitted(items, tags, None).save(folder / "t.pt")
    for n in (30_000, 300_000):
        texts = items["text"].sample(n, replace=True, random_state=0)
        table = pd.DataFrame({"id": range(n), "text": [f"{text} {row}" for row, text in enumerate(texts)]})
        table.to_csv(folder / f"{n}.csv", index=False)
        table.to_json(folder / f"{n}.jsonl", orient="records", lines=True)
        table.to_parquet(folder / f"{n}.parquet")


def file(items: pd.DataFrame, tags: dict[str, str], folder: Path) -> None:
    protocol.print_header(["Encoder", "MB"])
    for encoder in (None, "english"):
        fitted(items, tags, encoder, None).save(folder / "t.pt")
        protocol.print_row(str(encoder), f"{(folder / 't.pt').stat().st_size / 1e6:.1f}")


@contextmanager
def serving(path: Path) -> Iterator[Callable[[], Callable[[list[str]], float]]]:
    """Gives a maker of clients. A client posts texts, and gives the seconds that it took."""
    command = [sys.executable, "-m", "b2m_torch", "serve", path, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        address = server.stdout.readline().strip().removeprefix("http://")

        def client() -> Callable[[list[str]], float]:
            def post(texts: list[str]) -> float:
                start = time.perf_counter()
                connection.request("POST", "/predict", dumps({"items": texts}), {"Content-Type": "application/json"})
                (reply := connection.getresponse()).read()
                assert reply.status == 200
                return time.perf_counter() - start

            connection = HTTPConnection(address, timeout=900)
            return post

        try:
            client()(["to warm up"])
            yield client
        finally:
            server.kill()


def service(items: pd.DataFrame, tags: dict[str, str], folder: Path) -> None:
    texts, generator = items["text"][N_POOL:].tolist(), random.Random(0)
    largest = [
        " ".join("".join(generator.choices(string.ascii_lowercase, k=5)) for _ in range(333)) for _ in range(1000)
    ]

    def singles(post: Callable[[list[str]], float]) -> list[float]:
        end = time.perf_counter() + SECONDS
        return [post([generator.choice(texts)]) for _ in iter(lambda: time.perf_counter() < end, False)]

    protocol.print_header(
        ["Encoder", "One client, ms", "Its texts a second", f"With {N_CLIENTS}", "Slowest beside the largest, s"]
    )
    for encoder in (None, "english"):
        fitted(items, tags, encoder).save(folder / "t.pt")
        with ThreadPoolExecutor(N_CLIENTS) as threads, serving(folder / "t.pt") as client:
            alone, together = (
                singles(client()),
                sum(map(len, threads.map(singles, [client() for _ in range(N_CLIENTS)]))),
            )
            large, post, beside, end = (
                threads.submit(client(), largest),
                client(),
                [],
                time.perf_counter() + 3 * SECONDS,
            )
            while not large.done() and time.perf_counter() < end:
                beside.append(post([generator.choice(texts)]))
        rates = (f"{n / SECONDS:.0f}" for n in (len(alone), together))
        protocol.print_row(str(encoder), f"{1000 * statistics.median(alone):.0f}", *rates, f"{max(beside):.2f}")


def main() -> None:
    parts = {own.__name__: own for own in (speed, memory, file, service)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="+", choices=parts)
    options = parser.parse_args()
    items, tags = (pd.read_csv(options.folder / name, keep_default_na=False) for name in ("items.csv", "tags.csv"))
    for part in options.parts:
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            parts[part](items.replace({"labels": {"": "none"}}), dict(tags.to_numpy()), Path(folder))


if __name__ == "__main__":
    main()
