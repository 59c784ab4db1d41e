"""What fine-tuning and the export for transformers are worth, on collections as in teacher.py.

The pool is two thirds of the items with a guess. The project gets their guesses and the made-up examples or, with
--answers, that many answers. Figures are micro and macro F1 on up to 1,200 other items, and on the pool's open ones.
"""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

import pandas as pd
import protocol

from b2m_torch import LabellingProject
from b2m_torch.io.tag_lists import read_tag_list

N_TEST = 1200


def run(folder: Path, seed: int, options: argparse.Namespace, place: Path) -> list[str]:
    items, guesses = (
        pd.read_csv(folder / name, dtype=str, keep_default_na=False) for name in ("items.csv", "guesses.csv")
    )
    scheme, pool = (
        read_tag_list(folder / "tags.csv"),
        items.merge(guesses, on="id").sample(frac=2 / 3, random_state=seed),
    )
    test = items[~items["id"].isin(pool["id"])].sample(frac=1, random_state=seed)[:N_TEST]

    def f1(rows: pd.DataFrame, cells: list[str]) -> str:
        y, given = (
            pd.Series(own)
            .str.replace("; ", ";")
            .str.get_dummies(";")
            .reindex(columns=scheme.names, fill_value=0)
            .to_numpy()
            for own in (rows["labels"].tolist(), cells)
        )
        hits, size = (y * given).sum(0), y.sum(0) + given.sum(0)
        return f"{2 * hits.sum() / size.sum():.3f} / {(2 * hits / size.clip(1))[y.any(0)].mean():.3f}"

    def on_new_and_own() -> list[str]:
        own = project.predict()[options.answers :]
        return [
            f1(test, project.predict(test[["id", "text"]])["tags"].tolist()),
            f1(pool[options.answers :], own["tags"].tolist()),
        ]

    project = LabellingProject.create(
        place / "project", pool[["id", "text"]], labels=scheme, encoder="english", seed=seed
    )
    if options.answers:
        project.teach(pool[: options.answers].replace({"labels": {"": "none"}}).set_index("id")["labels"].to_dict())
    else:
        project.add_guesses(pool[["id", "guess"]])
        if (folder / "examples.csv").exists():
            project.add_examples(folder / "examples.csv")
    before, start = on_new_and_own(), time.process_time()
    result = project.tune()
    check = f"{'kept' if result.kept else 'not kept'} ({result.f1[1] - result.f1[0]:+.3f})"
    minutes, after, exported = f"{(time.process_time() - start) / 60:.1f}", on_new_and_own(), ""
    if options.export:
        from transformers import pipeline

        project.export(place / "exported", format="transformers")
        tag = pipeline("text-classification", str(place / "exported"), top_k=None, truncation=True)
        scores = tag(test["text"].tolist())
        is_one = tag.model.config.problem_type.startswith("single")
        exported = f1(
            test,
            [
                ";".join(own["label"] for own in row if (own is row[0] if is_one else own["score"] > 0.5))
                for row in scores
            ],
        )
    return [before[0], after[0], exported, check, minutes, before[1], after[1]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--answers", type=int, default=0)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--export", action="store_true")
    options = parser.parse_args()
    protocol.print_header(
        ["Collection", "Seed", "Before", "Tuned", "Export", "Check", "CPU minutes", "Pool before", "Pool tuned"]
    )
    for folder in options.folders:
        for seed in options.seeds:
            with tempfile.TemporaryDirectory() as place, warnings.catch_warnings(action="ignore"):
                protocol.print_row(folder.name, str(seed), *run(folder, seed, options, Path(place)))


if __name__ == "__main__":
    main()
