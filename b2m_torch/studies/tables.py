"""A study's tables, as text cells that every format shows alike."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from b2m_torch.evaluation.metrics import METRICS
from b2m_torch.evaluation.simulation import evenly_spaced
from b2m_torch.studies import statistics
from b2m_torch.studies.contenders import ONE_SIDED, contenders
from b2m_torch.studies.measures import MEASURES, SECONDS, SET_MEASURES, TAG_MEASURES, bounds
from b2m_torch.studies.plan import Study
from b2m_torch.studies.statistics import METHOD, by_run, mean_and_margin

TITLES = MEASURES | SECONDS | {"dataset": "Data", "method": "Method"}
DIGITS = {"log_loss": 2, "joint_log_loss": 2, "missed_labels": 1, "calibration_error": 4, "hamming_loss": 4}
DIGITS |= dict.fromkeys(SECONDS, 2)
MAX_SIZES = 5
INTERVALS = "Cells are means over the seeds, with 95% Student intervals."
Bounds = tuple[float, float]
UNBOUNDED = -np.inf, np.inf


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    cells: pd.DataFrame  # text, indexed by data set and method, or by method
    bold: pd.DataFrame | None = None

    @property
    def n_names(self) -> int:
        return self.cells.index.nlevels

    @property
    def header(self) -> list[str]:
        return [TITLES.get(name, str(name)) for name in [*self.cells.index.names, *self.cells.columns]]

    @property
    def rows(self) -> list[list[tuple[str, bool]]]:
        """Each cell's text, and whether it is bold. A data set is named in its first row only."""
        names = self.cells.index.to_frame(index=False).astype(str)
        if self.n_names > 1:
            names["dataset"] = names["dataset"].mask(names["dataset"].duplicated(), "")
        bold = np.zeros(self.cells.shape, bool) if self.bold is None else self.bold.to_numpy()
        texts, bold = np.hstack([names, self.cells]), np.hstack([np.zeros(names.shape, bool), bold])
        return [list(zip(*row, strict=True)) for row in zip(texts, bold, strict=True)]


def aligned(study: Study, table: pd.DataFrame) -> pd.DataFrame:
    """Folds differ in size. So that their runs can be averaged, one that used its whole pool counts as the largest."""
    table = table.copy()
    for name, data in study.data.items():
        sizes = dict(zip(study.seeds_of(data), study.pool_sizes(data), strict=True))
        is_whole = (table["dataset"] == name) & (table["labelled"] == table["seed"].map(sizes))
        table.loc[is_whole, "labelled"] = min(max(sizes.values()), study.schedules[-1][1])
    return table


def all_tables(study: Study, table: pd.DataFrame) -> dict[str, Table]:
    """By the name of their files."""
    final, main, lower = by_run(table), _main_measures(study), study.lower_is_better
    steps = table[table["labelled"].isin(_shown_sizes(study, table))].set_index([*statistics.RUN, "labelled"])
    seconds = steps["fit_seconds"] + steps["query_seconds"]
    whole = table[pd.MultiIndex.from_frame(table[statistics.RUN]).isin(final.index)]  # the curves that go all the way
    total_seconds = whole.groupby(statistics.RUN, observed=True)[list(SECONDS)].sum()
    may_win = contenders(study, table)
    ranked = [name for name in main if name not in ONE_SIDED]
    ranks = statistics.mean_ranks(final[ranked], lower)
    contending_ranks = ranks.where(may_win[ranked].groupby("method", observed=True).all())
    needed = statistics.labels_needed(whole, main, study.reference, lower)
    means = partial(_means, lower, may_win)
    tables = {
        "scores": means("Final scores", "After the last round. The best mean is bold.", final[main]),
        "differences": _differences(study.reference, final[main]),
        "ranks": Table(
            "Ranks",
            "By final score, averaged over the data sets and seeds that every method finished. 1 is the best.",
            ranks.map(lambda rank: _text(rank, np.nan, ".2f")),
            contending_ranks == contending_ranks.min(),
        ),
        "rank_test": _rank_test(study, final[ranked], may_win),
        "by_size": means(
            f"{study.titles[study.metric]} by labelled rows",
            "More tags can only improve it, so none is bold."
            if study.metric in ONE_SIDED
            else "The best mean is bold.",
            steps[study.metric].unstack(),
            study.metric,
        ),
        "areas": means(
            "Area under the learning curve",
            "Divided by the curve's width, so on the scale of the score.",
            statistics.curve_areas(whole, main),
        ),
        "labels_needed": Table(
            "Labels needed",
            f"Where a method's mean curve first reaches the final mean score of {study.reference}.",
            needed.map(lambda n: "not reached" if n == np.inf else _text(np.ceil(n), np.nan, ".0f")),
        ),
        "label_sets": means(
            "Label sets and calibration",
            "After the last round; lower is better. The joint log loss is that of a row's whole set of labels. It lies "
            "below the log loss where a model knows which labels go together. The Hamming loss is the share of wrong "
            "decisions, at the same thresholds as the tags below. Label frequency is never bold in that or in "
            "calibration, since it can win them without telling any rows apart.",
            final[["log_loss", *SET_MEASURES]],
        ),
        "tags": means(
            "Tags",
            "After the last round. Labels are cut into thirds by their frequency in the pool. A label is missed if it "
            "has held-out positives and none of them is tagged. Recall and missed labels have no best, since tagging "
            "everything wins them.",
            final[list(TAG_MEASURES)],
        ),
        "round_seconds": means(
            "Seconds for one round",
            "Querying and fitting on one thread, by labelled rows. Encoding the items once is not counted.",
            seconds.unstack(),
            "fit_seconds",
        ),
        "total_seconds": means("Seconds in all", "Summed over the rounds of one seed, on one thread.", total_seconds),
    }
    return {key: table for key, table in tables.items() if len(table.cells)}


def headline(study: Study, table: pd.DataFrame) -> str:
    """The final scores, for a terminal."""
    if table.empty:
        return "No run finished."
    scores = _means(study.lower_is_better, contenders(study, table), "", "", by_run(table)[_main_measures(study)])
    return scores.cells.rename(columns=TITLES).rename_axis([None, None]).to_string()


def _main_measures(study: Study) -> list[str]:
    return list(dict.fromkeys([*METRICS, study.metric, *study.measures]))


def _means(
    lower: list[str], may_win: pd.DataFrame, title: str, caption: str, values: pd.DataFrame, measure: str | None = None
) -> Table:
    """For values by run. Their columns are measures, unless `measure` names the one that all of them are.

    `may_win` has the `contenders`, of which the best is bold.
    """
    mean, margin = mean_and_margin(values, METHOD)
    measures = [measure or column for column in values.columns]
    cells = _cells(mean, margin, [f".{DIGITS.get(name, 3)}f" for name in measures], list(map(bounds, measures)))
    caption = f"{caption} {INTERVALS}"
    if measures[0] in SECONDS:
        return Table(title, caption, cells)
    oriented = statistics.oriented(mean.set_axis(measures, axis=1), lower).set_axis(mean.columns, axis=1)
    oriented = oriented.where(may_win.loc[mean.index, measures].to_numpy())
    return Table(title, caption, cells, oriented == oriented.groupby("dataset", observed=True).transform("max"))


def _rank_test(study: Study, final: pd.DataFrame, may_win: pd.DataFrame) -> Table:
    """Label frequency is left out: that it comes last would make any test significant."""
    means = statistics.oriented(final, study.lower_is_better).groupby(METHOD, observed=True).mean()
    means = means.drop([m.name for m in study.methods if m.model.name == "frequency"], level="method", errors="ignore")
    cells, bold = {}, {}
    for name in means.columns:
        scores = means[name].where(may_win[name]).unstack().dropna(axis=1, how="all").dropna()
        if min(scores.shape) > 1:
            ranks, p, difference = statistics.rank_test(scores.to_numpy())
            column = dict(zip(scores.columns, map("{:.2f}".format, ranks), strict=True))
            cells[name] = column | {"Friedman's p": f"{p:.4f}", "Critical difference": f"{difference:.2f}"}
            bold[name] = dict(zip(scores.columns, (p < 0.05) & (ranks - ranks.min() < difference), strict=True))
    table = pd.DataFrame(cells).fillna("n/a").rename_axis("method")
    return Table(
        "Rank test across data sets",
        "Mean ranks of the methods' mean scores, on the data sets that all of them finished. A p below 0.05 says that "
        "the methods differ. Those that then lie within Nemenyi's critical difference of the best are bold.",
        table,
        pd.DataFrame(bold).reindex(table.index).eq(True),
    )


def _differences(reference: str, final: pd.DataFrame) -> Table:
    mean, margin = mean_and_margin(statistics.paired_differences(final, reference), METHOD)
    return Table(
        f"Differences from {reference}",
        "Of final scores, paired by seed. Bold where the interval leaves out 0, with no correction for the number of "
        f"comparisons. {INTERVALS}",
        _cells(mean, margin, [f"+.{DIGITS.get(name, 3)}f" for name in final.columns]),
        mean.abs() > margin,
    )


def _cells(
    mean: pd.DataFrame, margin: pd.DataFrame, formats: list[str], limits: list[Bounds] | None = None
) -> pd.DataFrame:
    rows, limits = zip(mean.to_numpy(), margin.to_numpy(), strict=True), limits or [UNBOUNDED] * len(formats)
    return pd.DataFrame([list(map(_text, *row, formats, limits)) for row in rows], mean.index, mean.columns)


def _text(mean: float, margin: float, form: str, limits: Bounds = UNBOUNDED) -> str:
    if np.isnan(mean):
        return "n/a"
    if mean - margin < limits[0] or mean + margin > limits[1]:
        return f"{mean:{form}} ({max(mean - margin, limits[0]):{form}} to {min(mean + margin, limits[1]):{form}})"
    return f"{mean:{form}}" if np.isnan(margin) else f"{mean:{form}} ± {margin:{form.lstrip('+')}}"


def _shown_sizes(study: Study, table: pd.DataFrame) -> np.ndarray:
    sizes, own = (
        np.sort(table["labelled"].unique()),
        [size for m in study.methods for size in m.limits.get("sizes", ())],
    )
    return sizes if study.passive else np.union1d(evenly_spaced(sizes, MAX_SIZES), own)
