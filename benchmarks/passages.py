"""What passages gain and cost, on folders with items.csv and tags.csv as for tagging.py. Times are CPU seconds."""

import argparse
import resource
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import protocol

from b2m_torch import LabellingProject, Tagger
from b2m_torch.evaluation.metrics import evaluate

WAYS = ("Whole texts", "With passages")


@contextmanager
def learning(way: str) -> Iterator[None]:
    """With whole texts, no passage is learned from or shown."""
    with ExitStack() as stack:
        if way == WAYS[0]:
            stack.enter_context(patch("b2m_torch.features.passages.FEWEST_PER_TEXT", np.inf))
            stack.enter_context(patch("b2m_torch.labelling.learning.passages.LONG", np.inf))
        yield


def read(folder: Path, n_items: int | None) -> tuple[np.ndarray, pd.DataFrame]:
    """The texts, and a column of 0 and 1 for each tag."""
    items = pd.read_csv(folder / "items.csv", dtype=str, keep_default_na=False)[:n_items]
    names = pd.read_csv(folder / "tags.csv", dtype=str, keep_default_na=False)["tag"]
    return items["text"].to_numpy(object), items["labels"].str.get_dummies(";").reindex(columns=names, fill_value=0)


def gain(folder: Path, arguments: argparse.Namespace) -> None:
    """On a held-out third, with 100 random answers."""
    texts, y = read(folder, arguments.items)
    protocol.print_header([folder.name, "Micro AP", "Macro AP", "Log loss"])
    for way in WAYS:
        scores = []
        for seed in arguments.seeds:
            test, pool = np.split(np.random.default_rng(seed).permutation(len(y)), [len(y) // 3])
            tagger = Tagger(folder / "tags.csv", encoder=arguments.encoder, seed=seed)
            with learning(way):
                tagger.fit(list(texts[pool[:100]]), y.iloc[pool[:100]], unlabeled=list(texts[pool]))
            scores.append(evaluate(y.iloc[test].to_numpy(), tagger.predict_proba(list(texts[test]))))
        mean = pd.DataFrame(scores).mean()
        protocol.print_row(way, *(f"{mean[name]:.3f}" for name in ("micro_ap", "macro_ap", "log_loss")))


def speed(folder: Path, arguments: argparse.Namespace) -> None:
    """Making a project, and a round that ends at up to 100 answers: teach, fit and pick."""
    texts, y = read(folder, arguments.items)
    table = pd.DataFrame({"id": y.index.astype(str), "text": texts})
    answers = [(str(row), y.columns[own == 1].tolist()) for row, own in y[: min(100, len(y) // 2)].iterrows()]
    Tagger(["a"], encoder=arguments.encoder).fit(["a", "b"], [["a"], []])  # loads all that is loaded once
    protocol.print_header([folder.name, "Making the project", f"A round at {len(answers)} answers"])
    for way in WAYS:
        with tempfile.TemporaryDirectory() as place, learning(way):
            start = time.process_time()
            project = LabellingProject.create(place, table, labels=folder / "tags.csv", encoder=arguments.encoder)
            making = time.process_time() - start
            rounds = []
            project.teach(dict(answers[:-3]))
            for answer in answers[-3:]:
                start = time.process_time()
                project.teach(dict([answer]))
                project.next(5)
                rounds.append(time.process_time() - start)
        protocol.print_row(way, f"{making:.1f}", f"{np.median(rounds):.2f}")


def growth(folder: Path, arguments: argparse.Namespace) -> None:
    """A tagger of ever more texts, which are the collection's with their lines shuffled, and one ever longer text."""
    texts, y = read(folder, None)
    generator = np.random.default_rng(0)
    protocol.print_header(["Job", "Million characters", "Seconds", "Peak GB so far"])

    def report(job: str, n_characters: int, start: float) -> None:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        protocol.print_row(job, f"{n_characters / 1e6:.2f}", f"{time.process_time() - start:.1f}", f"{peak:.2f}")

    tagger = Tagger(folder / "tags.csv", encoder=arguments.encoder).fit(list(texts[:100]), y[:100])
    for length in (250_000, 1_000_000):
        start = time.process_time()
        tagger.passages(["\n".join(texts)[:length]])
        report("Tags and passages of one text", length, start)
    for millions in arguments.millions:
        drawn = generator.choice(texts, round(millions * 1e6 / np.mean(list(map(len, texts)))))
        pool = ["\n".join(generator.permutation(text.split("\n"))) for text in drawn]
        start = time.process_time()
        tagger.fit(list(texts[:100]), y[:100], unlabeled=pool)
        report("Fitting to a pool", sum(map(len, pool)), start)


def main() -> None:
    jobs = {job.__name__: job for job in (gain, speed, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--encoder")
    parser.add_argument("--items", type=int, help="only the first of them")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    parser.add_argument("--millions", nargs="+", type=float, default=[25, 100])
    arguments = parser.parse_args()
    for folder in arguments.folders:
        with warnings.catch_warnings(action="ignore"):
            jobs[arguments.job](folder, arguments)


if __name__ == "__main__":
    main()
