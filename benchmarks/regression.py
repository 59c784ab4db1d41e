"""How often ppi_py's 95% interval holds a collection's odds ratio, from the analysis table.

The collection's tags stand in for people. One model is fitted, with no encoder. Audits are simulated on its table,
once real ones have given the same table.
"""

import argparse
import shutil
import tempfile
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import protocol
from ppi_py import classical_logistic_ci, ppi_logistic_ci

from b2m_torch import LabellingProject
from b2m_torch.evaluation.sample import NEVER, Sample
from b2m_torch.io.tag_lists import read_tag_list

N_BATCHES, BATCH, N_AUDITED, N_HUNTED, N_REAL = 4, 50, 200, 200, 3
COMMON = 0.05


def teach(project: LabellingProject, batch: pd.DataFrame, y: pd.DataFrame) -> None:
    project.teach({item: y.columns[y.loc[item] == 1].tolist() for item in batch["item_id"]})


def audited(table: pd.DataFrame, y: pd.DataFrame, drawn: np.ndarray, hunted: np.ndarray) -> pd.DataFrame:
    """The table after an audit of these rows, in their order. The `hunted` rows were answered halfway through it."""
    ranks = np.arange(len(drawn), dtype=float)
    until = np.where(table[f"answer_{y.columns[0]}"].isna(), np.inf, NEVER)
    until[hunted] = ranks[len(drawn) // 2 - 1]
    until[drawn] = ranks
    sample = Sample.of(drawn, ranks, until, np.zeros(len(table), bool))
    is_answered = until < np.inf
    columns = {"audit_chance": sample.chances, "answer_weight": sample.answer_weights}
    for tag in y:
        columns[f"audit_{tag}"] = np.where(sample.is_drawn, y[tag], np.nan)
        columns[f"answer_{tag}"] = np.where(is_answered, y[tag], np.nan)
    return table.assign(**columns)


def check_real_audits(project: LabellingProject, table: pd.DataFrame, y: pd.DataFrame) -> None:
    """With the hunt, the model changes, and the simulation's does not. So its figures are compared only without."""
    for trial in range(2 * N_REAL):
        copy = LabellingProject(shutil.copytree(project.folder, project.folder.with_name(f"audit {trial}")))
        copy.audit(trial + 1)  # a released audit changes the next one's draws
        copy.release()
        teach(copy, first := copy.audit(N_AUDITED // 2), y)
        hunt = first[:0]
        if trial >= N_REAL:
            teach(copy, hunt := copy.next(N_HUNTED, tag=y.mean().idxmax()), y)
        teach(copy, second := copy.audit(N_AUDITED // 2), y)
        drawn = y.index.get_indexer([*first["item_id"], *second["item_id"]])
        simulated = audited(table, y, drawn, y.index.get_indexer(hunt["item_id"]))
        compared = "^(audit|answer)_" if len(hunt) else "^(audit|answer|model)_"
        pd.testing.assert_frame_equal(copy.analysis_table().filter(regex=compared), simulated.filter(regex=compared))


def intervals(table: pd.DataFrame, tag: str, x: np.ndarray) -> dict[str, tuple[float, float]]:
    """For the log odds ratio, by each method. A fit that fails gives NaN, and so does not hold."""
    answer, model, weight = table[[f"answer_{tag}", f"model_{tag}", "answer_weight"]].to_numpy().T
    counts, drawn = weight > 0, table[f"audit_{tag}"].notna().to_numpy()
    tags = np.where(np.isnan(answer), table[tag], answer)
    methods = {
        "The manual's": partial(ppi_logistic_ci, x[counts], answer[counts], model[counts], x, model, w=weight[counts]),
        "No weights": partial(ppi_logistic_ci, x[drawn], answer[drawn], model[drawn], x[~drawn], model[~drawn]),
        "Audit alone": partial(classical_logistic_ci, x[drawn], answer[drawn]),
        "TAG as the truth": partial(classical_logistic_ci, x, tags),
    }
    found = dict.fromkeys(methods, (np.nan, np.nan))
    for name, method in methods.items():
        with suppress(np.linalg.LinAlgError):
            low, high = method(alpha=0.05)
            found[name] = low[1], high[1]
    return found


def measure(
    table: pd.DataFrame, y: pd.DataFrame, tag: str, x: np.ndarray, n_hunted: int, trials: int, seed: int
) -> None:
    """Prints in how many audits each interval holds, and its median width in log odds."""
    shares = y[tag].groupby(x[:, 1]).mean()
    truth = float(np.diff(np.log(shares / (1 - shares)))[0])
    generator, results = np.random.default_rng(seed), []
    for _ in range(trials):
        order = generator.permutation(np.flatnonzero(table[f"answer_{tag}"].isna()))
        first, rest = np.split(order, [N_AUDITED // 2])
        hunted = table[f"model_{tag}"].iloc[np.sort(rest)].nlargest(n_hunted).index.to_numpy()
        drawn = np.append(first, rest[~np.isin(rest, hunted)][: N_AUDITED // 2])
        for method, (low, high) in intervals(audited(table, y[[tag]], drawn, hunted), tag, x).items():
            results.append({"method": method, "holds": low <= truth <= high, "width": high - low})
    methods = pd.DataFrame(results).groupby("method", sort=False)
    figures = (f"{own['holds'].sum()}, {own['width'].median():.2f}" for _, own in methods)
    protocol.print_row(tag, f"{y[tag].mean():.0%}", f"{np.exp(truth):.2f}", n_hunted, *figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--column", default="country")
    parser.add_argument("--value", default="us", help="the odds of its items are set against all others'")
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    items = pd.read_csv(options.folder / "items.csv", dtype=str, keep_default_na=False)
    names = read_tag_list(options.folder / "tags.csv").names
    y = items.set_index("id")["labels"].str.get_dummies(";").reindex(columns=names, fill_value=0)
    with tempfile.TemporaryDirectory() as place, warnings.catch_warnings(action="ignore"):
        pool, tags = items.drop(columns="labels"), options.folder / "tags.csv"
        project = LabellingProject.create(Path(place, "p"), pool, labels=tags, text_column="text", seed=options.seed)
        for _ in range(N_BATCHES):
            teach(project, project.next(BATCH), y)
        table = project.analysis_table()
        check_real_audits(project, table, y)
        x = np.column_stack([np.ones(len(table)), table[options.column] == options.value]).astype(float)
        methods = "The manual's", "No weights", "Audit alone", "TAG as the truth"
        protocol.print_header(["Tag", "Share", "Odds ratio", "Hunted", *methods])
        for n_hunted in (0, N_HUNTED):
            for tag in y.columns[y.mean() >= COMMON]:
                measure(table, y, tag, x, n_hunted, options.trials, options.seed)


if __name__ == "__main__":
    main()
