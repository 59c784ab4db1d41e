"""A study's tables, as text cells that every format shows alike."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from b2m_torch.evaluation.metrics import METRICS
from b2m_torch.evaluation.simulation import evenly_spaced
from b2m_torch.studies import statistics
from b2m_torch.studies.measures import MEASURES, TAG_MEASURES
from b2m_torch.studies.plan import Study
from b2m_torch.studies.statistics import METHOD, by_run, mean_and_margin

TITLES = MEASURES | {"fit_seconds": "Fitting", "query_seconds": "Querying", "dataset": "Data", "method": "Method"}
DIGITS = {"log_loss": 2, "missed_labels": 1, "fit_seconds": 2, "query_seconds": 2}
MAX_SIZES = 5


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


def all_tables(study: Study, table: pd.DataFrame) -> dict[str, Table]:
    """By the name of their files."""
    final, main, name = by_run(table), list(dict.fromkeys([*METRICS, study.metric])), MEASURES[study.metric]
    steps = table[table["labelled"].isin(_shown_sizes(table, study.passive))].set_index([*statistics.RUN, "labelled"])
    seconds = steps["fit_seconds"] + steps["query_seconds"]
    total_seconds = table.groupby(statistics.RUN, observed=True)[["fit_seconds", "query_seconds"]].sum()
    ranks = statistics.mean_ranks(final[main])
    needed = statistics.labels_needed(table, main, study.reference)
    tables = {
        "scores": _means("Final scores", "After the last round. The best mean is bold.", final[main]),
        "differences": _differences(study.reference, final[main]),
        "ranks": Table(
            "Ranks",
            "By final score, averaged over the data sets and seeds that every method finished. 1 is the best.",
            ranks.map(lambda rank: _text(rank, np.nan, ".2f")),
            ranks == ranks.min(),
        ),
        "by_size": _means(
            f"{name} by labelled rows", "The best mean is bold.", steps[study.metric].unstack(), study.metric
        ),
        "areas": _means(
            "Area under the learning curve",
            "Divided by the curve's width, so on the scale of the score.",
            statistics.curve_areas(table, main),
        ),
        "labels_needed": Table(
            "Labels needed",
            f"Where a method's mean curve first reaches the final mean score of {study.reference}.",
            needed.map(lambda n: "not reached" if n == np.inf else _text(np.ceil(n), np.nan, ".0f")),
        ),
        "tags": _means(
            "Tags",
            "After the last round. Labels are cut into thirds by their frequency in the pool. A label is missed if it "
            "has held-out positives and none of them is tagged.",
            final[list(TAG_MEASURES)],
        ),
        "round_seconds": _means(
            "Seconds for one round",
            "Querying and fitting on one thread, by labelled rows.",
            seconds.unstack(),
            "fit_seconds",
        ),
        "total_seconds": _means("Seconds in all", "Summed over the rounds of one seed, on one thread.", total_seconds),
    }
    return {key: table for key, table in tables.items() if len(table.cells)}


def headline(study: Study, table: pd.DataFrame) -> str:
    """The final scores, for a terminal."""
    if table.empty:
        return "No run finished."
    scores = _means("", "", by_run(table)[list(dict.fromkeys([*METRICS, study.metric]))])
    return scores.cells.rename(columns=TITLES).rename_axis([None, None]).to_string()


def _means(title: str, caption: str, values: pd.DataFrame, measure: str | None = None) -> Table:
    """For values by run. Their columns are measures, unless `measure` names the one that all of them are."""
    mean, margin = mean_and_margin(values, METHOD)
    measures = [measure or column for column in values.columns]
    cells = _cells(mean, margin, [f".{DIGITS.get(name, 3)}f" for name in measures])
    if measures[0] not in MEASURES:
        return Table(title, caption, cells)
    oriented = statistics.oriented(mean.set_axis(measures, axis=1)).set_axis(mean.columns, axis=1)
    return Table(title, caption, cells, oriented == oriented.groupby("dataset", observed=True).transform("max"))


def _differences(reference: str, final: pd.DataFrame) -> Table:
    mean, margin = mean_and_margin(statistics.paired_differences(final, reference), METHOD)
    return Table(
        f"Differences from {reference}",
        "Of final scores, paired by seed. Bold where the interval leaves out 0, with no correction for the number of "
        "comparisons.",
        _cells(mean, margin, [f"+.{DIGITS.get(name, 3)}f" for name in final.columns]),
        mean.abs() > margin,
    )


def _cells(mean: pd.DataFrame, margin: pd.DataFrame, formats: list[str]) -> pd.DataFrame:
    rows = zip(mean.to_numpy(), margin.to_numpy(), strict=True)
    return pd.DataFrame([list(map(_text, *row, formats)) for row in rows], mean.index, mean.columns)


def _text(mean: float, margin: float, form: str) -> str:
    if np.isnan(mean):
        return "n/a"
    return f"{mean:{form}}" if np.isnan(margin) else f"{mean:{form}} ± {margin:{form.lstrip('+')}}"


def _shown_sizes(table: pd.DataFrame, passive: bool) -> np.ndarray:
    sizes = np.sort(table["labelled"].unique())
    return sizes if passive else evenly_spaced(sizes, MAX_SIZES)
