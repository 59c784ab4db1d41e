"""The labelling loop on GoEmotions, through the commands: its public labels answer 20 batches of 25."""

import argparse
import contextlib
import csv
import io
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import protocol

from b2m_torch.cli import main as run_command
from b2m_torch.evaluation.metrics import evaluate, micro_f1


def b2m(*arguments: object) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as output:
        try:
            run_command(list(map(str, arguments)))
        except SystemExit as stop:
            if stop.code:
                raise
    return output.getvalue()


def read(path: Path, tags: list[str]) -> pd.DataFrame:
    with path.open(encoding="utf-8", newline="") as file:
        table = pd.DataFrame(csv.reader(file, delimiter="\t"), columns=["text", "labels", "id"]).set_index("id")
    return table.assign(labels=["; ".join(tags[int(tag)] for tag in row.split(",")) for row in table["labels"]])


def run(data: Path, options: list[str], seed: int) -> dict[str, float]:
    tags = (data / "labels.txt").read_text().split()
    pool, test = read(data / "dev.tsv", tags), read(data / "test.tsv", tags)
    pool[["text"]].to_csv("pool.csv")
    test[["text"]].to_csv("test.csv")
    b2m("init", "project", "--pool", "pool.csv", "--labels", ",".join(tags), "--seed", seed, *options)
    for number in range(20):
        b2m("next", "project", "-n", 25, "--out", name := f"batch-{number}.csv")
        sheet = pd.read_csv(name, dtype=str, keep_default_na=False)
        sheet.assign(labels=pool["labels"][sheet["item_id"]].to_numpy()).to_csv(name, index=False)
        b2m("teach", "project", name)

    b2m("predict", "project", "test.csv", "--out", "tagged.csv")
    tagged = pd.read_csv("tagged.csv")
    y, given = (
        np.array([np.isin(tags, row.split("; ")) for row in cells]) for cells in (test["labels"], tagged["tags"])
    )
    truth = evaluate(y.astype(float), tagged[[f"p_{tag}" for tag in tags]].to_numpy()) | {
        "micro_f1": micro_f1(y, given)
    }
    estimate = json.loads(b2m("status", "project", "--json"))["quality"]
    result = {"micro_f1": truth["micro_f1"], "micro_f1, belief": estimate["micro_f1"]["value"]}
    for name in ("macro_auc", "micro_ap"):
        is_covered = estimate[name]["low"] <= truth[name] <= estimate[name]["high"]
        result |= {name: truth[name], f"{name}, estimate": estimate[name]["value"], f"{name}, covered": is_covered}
    return result | {"more labels help": estimate["more_labels_help"] == "yes"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with dev.tsv, test.tsv and labels.txt")
    parser.add_argument("--encoder")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    data, options, results = arguments.data.resolve(), ["--encoder", arguments.encoder] * bool(arguments.encoder), {}
    for seed in arguments.seeds:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            results[f"Seed {seed}"] = run(data, options, seed)
    table = pd.DataFrame(results, dtype=float)
    protocol.print_header(["", *table, "Mean"])
    for name, row in table.iterrows():
        protocol.print_row(name, *(f"{value:.3f}" for value in (*row, row.mean())))


if __name__ == "__main__":
    main()
