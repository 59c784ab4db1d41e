"""Learning from a teacher, on collections as in tagging.py that also have guesses.csv, and perhaps examples.csv.

A third of the items with a guess is held out. The project gets the examples, asks about 400 items, and then takes 100
answers in batches of 25. Figures are micro and macro F1 on the held-out items. The teacher's guesses are replayed.
"""

import argparse
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from b2m_torch import LabellingProject
from b2m_torch.io.tag_lists import read_tag_list
from b2m_torch.items.guesses import read_guesses

N_ASKED, N_ANSWERS, BATCH = 400, 100, 25
N_CONVENTIONS = 3


def with_too_many(guesses: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Five times as many of each tag."""
    return np.maximum(guesses, generator.random(guesses.shape) < 4 * (guesses == 1).mean(0))


def common_tags(guesses: np.ndarray) -> np.ndarray:
    return np.argsort(-(guesses == 1).sum(0), kind="stable")[1 : 1 + N_CONVENTIONS]


def with_other_conventions(guesses: np.ndarray, _: np.random.Generator) -> np.ndarray:
    """Three common tags each stand for the next."""
    guesses, tags = guesses.copy(), common_tags(guesses)
    guesses[:, tags] = guesses[:, np.roll(tags, 1)]
    return guesses


TEACHERS: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray] | None] = {
    "recorded": lambda guesses, _: guesses,
    "none": None,
    "shuffled": lambda guesses, generator: generator.permutation(guesses),
    "too_many": with_too_many,
    "conventions": with_other_conventions,
}


def run(folder: Path, kind: str, seed: int, options: argparse.Namespace) -> dict[str, list[float]]:
    items, recorded = (
        pd.read_csv(path, dtype=str, keep_default_na=False)
        for path in (folder / "items.csv", options.guesses or folder / "guesses.csv")
    )
    items, scheme = items.merge(recorded, on="id"), read_tag_list(folder / "tags.csv")
    y = items["labels"].str.get_dummies(";").reindex(columns=scheme.names, fill_value=0).to_numpy()
    guesses, order = (
        read_guesses(items["guess"].tolist(), scheme.names),
        np.random.default_rng(seed).permutation(len(y)),
    )
    (test, pool), special, found = np.split(order, [len(y) // 3]), common_tags(guesses), {}

    def f1(given: np.ndarray) -> list[float]:
        """And the mean over the tags whose conventions may differ."""
        hits, size = (y[test] * given).sum(0), y[test].sum(0) + given.sum(0)
        by_tag = 2 * hits / size.clip(1)
        return [2 * hits.sum() / size.sum(), by_tag[y[test].any(0)].mean(), by_tag[special].mean()]

    def score(**how: object) -> list[float]:
        cells = project.predict(items[["id", "text"]].iloc[test], **how)["tags"]
        return f1(read_guesses(cells.tolist(), scheme.names) == 1)

    def teacher(texts: list[str], _: object) -> list[dict[str, float] | None]:
        rows = (guesses[places[text]] for text in texts)
        return [None if np.isnan(row).all() else dict(zip(scheme.names, row.tolist(), strict=True)) for row in rows]

    with tempfile.TemporaryDirectory() as place, warnings.catch_warnings(action="ignore"):
        places = {text.strip(): row for row, text in enumerate(items["text"])}
        project = LabellingProject.create(
            place, items[["id", "text"]].iloc[pool], labels=scheme, encoder=options.encoder, seed=seed
        )
        if change := TEACHERS[kind]:
            guesses = change(guesses, np.random.default_rng(seed))
            if kind == "recorded" and not options.guesses and (folder / "examples.csv").exists():
                project.add_examples(folder / "examples.csv")
            project.ask(teacher, N_ASKED)
            found |= {"teacher alone": f1(guesses[test] == 1), "guesses alone": score()}
        truth = dict(zip(items["id"], items["labels"].replace("", "none"), strict=True))
        for _ in range(N_ANSWERS // BATCH):
            project.teach({item: truth[item] for item in project.next(BATCH)["item_id"]})
        found["0"] = score()
        return found | {f"{share:g}": score(teacher=teacher, share=share) for share in options.shares if change}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--teachers", nargs="+", choices=TEACHERS, default=["recorded"])
    parser.add_argument("--guesses", type=Path, help="another teacher's, in place of the folder's")
    parser.add_argument("--shares", nargs="+", type=float, default=[0.3, 1.0])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    parser.add_argument("--encoder", default="english")
    options = parser.parse_args()
    print("collection,teacher,seed,stage,micro,macro,three tags")
    for folder in options.folders:
        for kind in options.teachers:
            for seed in options.seeds:
                for stage, figures in run(folder, kind, seed, options).items():
                    print(folder.name, kind, seed, stage, *(f"{own:.4f}" for own in figures), sep=",", flush=True)


if __name__ == "__main__":
    main()
