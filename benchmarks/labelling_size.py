"""Seconds and memory of each command, start-up included, for 50,000 texts of three GoEmotions comments each."""

import argparse
import contextlib
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import protocol
from labelling import read
from protocol import measure_command


def many_texts(data: Path) -> pd.DataFrame:
    comments = read(data / "dev.tsv", (data / "labels.txt").read_text().split())
    parts = np.random.default_rng(0).integers(len(comments), size=(50_000, 3))
    texts, labels = (comments[column].to_numpy()[parts] for column in ("text", "labels"))
    return pd.DataFrame({"text": map(" ".join, texts), "labels": map("; ".join, labels)}, range(1, len(parts) + 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with dev.tsv and labels.txt")
    pool = many_texts(parser.parse_args().data)

    protocol.print_header(["Command", "Seconds", "GB"])
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        pool.assign(labels=pool["labels"][:475]).to_csv("pool.csv", index_label="id")
        measure_command("`init`", "init project --pool pool.csv")
        measure_command("`next`, 475 answers", "next project --out first.csv")
        sheet = pd.read_csv("first.csv")
        sheet.assign(labels=pool["labels"][sheet["item_id"]].to_numpy()).to_csv("first.csv", index=False)
        measure_command("`teach`", "teach project first.csv")
        measure_command("`status`", "status project")
        measure_command("`next`, 500 answers", "next project --out second.xlsx")
        measure_command("`predict`", "predict project --out tagged.csv")


if __name__ == "__main__":
    main()
