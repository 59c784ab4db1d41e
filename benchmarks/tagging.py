"""Label efficiency on collections of texts or images: folders with items.csv and tags.csv.

items.csv has text or image, and labels, joined by semicolons; blank means none. tags.csv has tag and description.
Each seed shuffles the items, holds out the first third, and leaves the rest as the pool.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import protocol
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize

from b2m_torch import GPB2M, ActiveLearner, Views
from b2m_torch.data.items import Items
from b2m_torch.evaluation.metrics import METRICS, evaluate
from b2m_torch.evaluation.simulation import Split, split_items
from b2m_torch.features.featuriser import Featuriser
from b2m_torch.items.labelled import Request, read_labelled
from b2m_torch.tagger.encoding import encoder_for, readable_part

Scores = dict[str, dict[str, float]]  # by the name of a line in the table


class Case:
    """A collection. Each text is encoded once, whatever the seeds and variants."""

    def __init__(self, folder: Path, encoder: str | None) -> None:
        data = read_labelled(
            folder / "items.csv", Request(labels=folder / "tags.csv", blank_is_none=True, encoder=encoder)
        )
        self.encoder = encoder_for(data.collection.layout, encoder, "cpu")
        found = readable_part(data.collection, self.encoder)
        self.tags, self.groups, self.y = data.scheme.descriptions, data.scheme.members, found.y
        self.items = found.items(data.scheme)
        if self.encoder and self.items.texts:
            self.encoder.items = _remembering(self.encoder.items)

    def rows(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        order = np.random.default_rng(seed).permutation(len(self.y))
        return order[len(order) // 3 :], order[: len(order) // 3]

    def split(self, seed: int, *, tags: dict[str, str] | None = None) -> Split:
        views = Featuriser(tags or self.tags, self.encoder)
        return split_items(self.items, self.y, views, *self.rows(seed))


def _remembering(encode: Callable[[list[str]], np.ndarray]) -> Callable[[list[str]], np.ndarray]:
    known: dict[str, np.ndarray] = {}

    def remembered(texts: list[str]) -> np.ndarray:
        if new := [text for text in texts if text not in known]:
            known.update(zip(new, encode(new), strict=True))
        return np.stack([known[text] for text in texts])

    return remembered


def on_random_rows(split: Split, n: int, seed: int, model: GPB2M | None = None) -> dict[str, float]:
    model = (model or GPB2M(seed=seed)).fit(split.pool[:n], split.pool_labels[:n], unlabeled=split.pool)
    return evaluate(split.test_labels, model.predict_proba(split.test).numpy())


def best_logistic(tasks: list[tuple[np.ndarray, np.ndarray, np.ndarray]], truth: np.ndarray) -> dict[str, float]:
    """Each figure at its best on the test rows, over C and the tasks (x, y, test rows)."""
    scores = []
    for x, y, test in tasks:
        for c in (1, 3, 10, 30, 100, 300):
            with warnings.catch_warnings(action="ignore"):  # about tags with no example
                model = OneVsRestClassifier(LogisticRegression(C=c, max_iter=300)).fit(x, y.astype(int))
            scores.append(evaluate(truth, np.where(y.any(0), model.predict_proba(test), 0.5 / (len(y) + 1))))
    table = pd.DataFrame(scores)
    return table.max().to_dict() | {"log_loss": table["log_loss"].min()}


def curve(case: Case, seed: int, budgets: list[int]) -> Scores:
    split, scores = case.split(seed), {}
    learner = ActiveLearner(split.pool, len(case.tags), seed=seed)
    for n in range(0, max(budgets) + 1, 25):
        if n:
            rows = learner.query(25)
            learner.teach(rows, split.pool_labels[rows])
        if n in budgets:
            scores[f"Ours, {n}"] = evaluate(split.test_labels, learner.predict_proba(split.test).numpy())
    return scores


def baseline(case: Case, seed: int, budgets: list[int]) -> Scores:
    """Logistic regression on random rows, with words, n-grams and the encoder, and with or without each tag's text as
    one more example. With an encoder, a second one gets our related words too.
    """
    (pool, test), scores = case.rows(seed), {}
    texts = case.items.texts + [f"{name.replace('_', ' ')} {text}" for name, text in case.tags.items()]
    counters = (
        TfidfVectorizer(sublinear_tf=True),
        TfidfVectorizer(sublinear_tf=True, analyzer="char_wb", ngram_range=(2, 4), min_df=2),
    )
    x = normalize(sparse.hstack([counter.fit([texts[row] for row in pool]).transform(texts) for counter in counters]))
    views = {"Logistic": [x]}
    if case.encoder:
        ours = Featuriser(case.tags, case.encoder)
        ours(case.items[pool])
        related = ours(Items(texts)).blocks["related words"].matrix.arcsinh()
        views["Logistic"].append(case.encoder.items(texts))
        views["With related words"] = [*views["Logistic"], TfidfTransformer().fit(related[pool]).transform(related)]
    y = np.vstack([case.y, np.eye(len(case.tags))])
    for n, name in product(filter(None, budgets), views):
        x, tasks = normalize(sparse.hstack(views[name])).tocsr(), []
        for rows in (pool[:n], np.r_[pool[:n], len(case.y) : len(y)]):
            known, held_out = protocol.in_span(x[rows], x[test])
            tasks.append((known, y[rows], held_out))
        scores[f"{name}, {n}"] = best_logistic(tasks, case.y[test])
    return scores


def hints(case: Case, seed: int, budgets: list[int]) -> Scores:
    """On random rows: with names that are wrong, and with none."""
    plain, tags = case.split(seed), list(case.tags.items())
    splits = {
        "Random rows": plain,
        "No hints": replace(plain, pool=Views(**plain.pool.blocks), test=Views(**plain.test.blocks)),
        "Names rotated by one": case.split(seed, tags=dict(tags[1:] + tags[:1])),
    }
    return {f"{name}, {n}": on_random_rows(split, n, seed) for name, split in splits.items() for n in budgets}


def embeddings(case: Case, seed: int, budgets: list[int]) -> Scores:
    """On random rows, with the encoder's vectors and nothing else."""
    (pool, test), x = case.rows(seed), case.items.vectors.get("image")
    x = case.encoder.items(case.items.texts) if x is None else x
    split, scores = Split(x[pool], case.y[pool], x[test], case.y[test]), {}
    for n in filter(None, budgets):
        scores[f"Ours on embeddings, {n}"] = on_random_rows(split, n, seed)
        scores[f"Logistic on embeddings, {n}"] = best_logistic([(x[pool[:n]], case.y[pool[:n]], x[test])], case.y[test])
    return scores


EXPERIMENTS = {function.__name__: function for function in (curve, baseline, hints, embeddings)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--encoder")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    parser.add_argument(
        "--run", nargs="+", default=["curve=0,100,200,500"], help=f"NAME=BUDGETS, of {list(EXPERIMENTS)}"
    )
    arguments, results = parser.parse_args(), []
    protocol.print_header(["Data", "Method, labels", *METRICS.values()])
    for folder in arguments.folders:
        case = Case(folder, arguments.encoder)
        for name, budgets in (run.split("=") for run in arguments.run):
            runs = [EXPERIMENTS[name](case, seed, list(map(int, budgets.split(",")))) for seed in arguments.seeds]
            results.append(sum(pd.DataFrame(run).T for run in runs) / len(runs))
            for method, row in results[-1].iterrows():
                protocol.print_row(folder.name, method, *row.map("{:.3f}".format))
    for method, row in pd.concat(results).groupby(level=0, sort=False).mean().iterrows():
        protocol.print_row("Mean", method, *row.map("{:.3f}".format))


if __name__ == "__main__":
    main()
