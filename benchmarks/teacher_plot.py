"""The README's figure, from what teacher.py prints with --teachers recorded none."""

import argparse
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from teacher import N_ANSWERS, N_ASKED

N_NEW = 10_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    means = pd.read_csv(options.results).groupby(["teacher", "stage"])[["micro", "macro"]].mean()
    taught = means.loc["recorded"]
    shares = sorted((stage for stage in taught.index if stage[0].isdigit()), key=float)
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    for axes, name in zip(figure.subplots(1, 2), ("micro", "macro"), strict=True):
        calls = [N_ASKED + float(share) * N_NEW for share in shares]
        axes.plot(calls, taught.loc[shares, name], "o-", label=f"{N_ANSWERS} answers, and the LLM as teacher")
        axes.plot(N_NEW, taught.at["teacher alone", name], "s", label="The LLM alone")
        axes.plot(0, means.loc[("none", "0"), name], "^", color="grey", label=f"{N_ANSWERS} answers alone")
        axes.set(xlabel=f"Items sent to the LLM, to tag {N_NEW:,}", title=f"{name.capitalize()} F1")
        axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(options.out, metadata={"Date": None} if options.out.suffix == ".svg" else None)


if __name__ == "__main__":
    main()
