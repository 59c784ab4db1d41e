"""What a guess column is worth, on collections as in teacher.py.

A third of the items with a guess is held out. Figures are micro F1 on those, with their guesses and without.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from b2m_torch import LabellingProject

BATCH = 30
BUDGETS = (30, 90)


def run(folder: Path, kind: str, seed: int, encoder: str) -> list[float]:
    items = pd.read_csv(folder / "items.csv", dtype=str, keep_default_na=False).replace({"labels": {"": "none"}})
    items = items.merge(pd.read_csv(folder / "guesses.csv", dtype=str, keep_default_na=False), on="id")
    generator = np.random.default_rng(seed)
    items = items.iloc[generator.permutation(len(items))]
    if kind == "shuffled":
        items = items.assign(guess=generator.permutation(items["guess"].to_numpy()))
    if kind == "none":
        items = items.assign(guess="")
    test, pool = items[: len(items) // 3], items[len(items) // 3 :]
    truth = dict(zip(pool["id"], pool["labels"], strict=True))

    figures = []
    with tempfile.TemporaryDirectory() as place, warnings.catch_warnings(action="ignore"):
        options = {"labels": folder / "tags.csv", "guess_column": "guess", "encoder": encoder, "seed": seed}
        project = LabellingProject.create(place, pool[["id", "text", "guess"]], **options)
        for n in range(BATCH, max(BUDGETS) + 1, BATCH):
            project.teach({item: truth[item] for item in project.next(BATCH)["item_id"]})
            for new in (test, test.assign(guess="")) if n in BUDGETS else ():
                figures.append(project.predict(new).attrs["scores"]["overall"]["f1"]["value"])
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--encoder", default="english")
    options = parser.parse_args()
    print("collection,guesses", *(f"{n} answers {how}" for n in BUDGETS for how in ("with", "without")), sep=",")
    for folder in options.folders:
        for kind in ("none", "recorded", "shuffled"):
            figures = np.mean([run(folder, kind, seed, options.encoder) for seed in options.seeds], axis=0)
            print(folder.name, kind, *(f"{own:.3f}" for own in figures), sep=",", flush=True)


if __name__ == "__main__":
    main()
