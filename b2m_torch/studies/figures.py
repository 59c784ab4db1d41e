"""A study's figures."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from b2m_torch.evaluation.metrics import METRICS
from b2m_torch.plots import curves
from b2m_torch.studies.measures import RECALLS, bounds
from b2m_torch.studies.plan import Study
from b2m_torch.studies.statistics import METHOD, by_run, mean_and_margin, paired_differences

FEWEST_IN_A_BIN = 20


def learning_curves(study: Study, table: pd.DataFrame, dataset: str) -> Figure:
    shown = [*METRICS, "macro_f1" if study.metric in METRICS else study.metric]
    rows, lower = table[table["dataset"] == dataset], study.lower_is_better
    panels = [_panel(rows, name, curves.titled(name, study.titles[name], lower)) for name in shown]
    return curves.figure(panels, _styles(study), dataset)


def overview(study: Study, table: pd.DataFrame) -> Figure:
    """The study's metric on each data set, and the time for a round. Label frequency would flatten the curves."""
    table = table[table["model"] != "frequency"].assign(seconds=table["fit_seconds"] + table["query_seconds"])
    panels = [_panel(rows, study.metric, str(name)) for name, rows in table.groupby("dataset", observed=True)]
    seconds = table.groupby(["method", "labelled"], observed=True)["seconds"].median()
    panels.append(curves.Panel("Seconds for a round (median)", seconds, is_logarithmic=True))
    title = curves.titled(study.metric, f"{study.titles[study.metric]} on held-out rows", study.lower_is_better)
    return curves.figure(panels, _styles(study), title)


def reliability(study: Study, bins: dict[tuple[str, str], list[Any]]) -> Figure:
    """From each run's bins, by data set and method. The seeds are pooled."""
    datasets, styles = list(dict.fromkeys(dataset for dataset, _ in bins)), _styles(study)
    n_columns = min(len(datasets), 3)
    n_rows = -(-len(datasets) // n_columns)
    figure = Figure(figsize=(11, 0.3 + 3.3 * n_rows), layout="constrained")
    for position, dataset in enumerate(datasets, start=1):
        axes = figure.add_subplot(n_rows, n_columns, position, title=dataset, aspect="equal")
        axes.set(xlabel="Predicted probability", ylabel="Share that is true")
        axes.plot([0, 1], [0, 1], color="black", linewidth=0.8)
        axes.grid(alpha=0.3)
        for method in (method for own, method in bins if own == dataset):
            n, expected, found = np.sum(bins[dataset, method], axis=0)
            shown = n >= FEWEST_IN_A_BIN
            axes.plot(expected[shown] / n[shown], found[shown] / n[shown], marker=".", label=method, **styles[method])
    curves.add_legend(figure, styles)
    return figure


def _panel(rows: pd.DataFrame, measure: str, title: str) -> curves.Panel:
    by = ["method", "labelled"]
    mean, margin = (frame[measure] for frame in mean_and_margin(rows[[*by, measure]], by))
    return curves.Panel(title, mean, *((mean + sign * margin).clip(*bounds(measure)) for sign in (-1, 1)))


def differences(study: Study, table: pd.DataFrame) -> Figure:
    values = paired_differences(by_run(table)[[study.metric]], study.reference)
    figure = _dots(study, values, {study.metric: "o"}, f"{study.titles[study.metric]}, less that of {study.reference}")
    for axes in figure.axes:
        axes.axvline(0, color="black", linewidth=0.8)
    return figure


def recall_by_rarity(study: Study, table: pd.DataFrame) -> Figure:
    markers = dict(zip(RECALLS, "os^", strict=True))
    figure = _dots(study, by_run(table)[list(RECALLS)], markers, "Mean recall of the labels in each third", (0, 1))
    keys = [figure.axes[0].plot([], [], marker, color="black")[0] for marker in markers.values()]
    figure.legend(keys, ["Rare", "Middling", "Frequent"], loc="outside upper center", ncols=3, frameon=False)
    return figure


def _dots(
    study: Study,
    values: pd.DataFrame,
    markers: dict[str, str],
    label: str,
    limits: tuple[float, float] = (-np.inf, np.inf),
) -> Figure:
    """A panel for each data set and a row for each method, with the mean and interval of each column of `values`."""
    mean, margin = mean_and_margin(values, METHOD)
    methods, styles = list(mean.index.unique("method").sort_values()), _styles(study)
    n_columns = min(len(study.data), 4)
    n_rows = -(-len(study.data) // n_columns)
    height = 0.8 + n_rows * (0.7 + (0.18 + 0.08 * len(markers)) * len(methods))
    figure = Figure(figsize=(min(11, 5 + 2 * n_columns), height), layout="constrained")
    shifts = dict(zip(markers, 0.25 * (np.arange(len(markers)) - (len(markers) - 1) / 2), strict=True))
    for position, dataset in enumerate(study.data):
        axes = figure.add_subplot(n_rows, n_columns, position + 1, title=dataset, ylim=(len(methods) - 0.4, -0.6))
        axes.set_yticks(range(len(methods)), [name if position % n_columns == 0 else "" for name in methods])
        axes.locator_params(axis="x", nbins=4)
        axes.grid(alpha=0.3)
        for row, method in enumerate(methods):
            for name, marker in markers.items() if (dataset, method) in mean.index else ():
                x, error = (frame.loc[(dataset, method), name] for frame in (mean, margin))
                sides = np.abs(np.clip([[x - error], [x + error]], *limits) - x)
                axes.errorbar(x, row + shifts[name], xerr=sides, marker=marker, ms=5, color=styles[method]["color"])
    figure.supxlabel(label, fontsize="medium")
    return figure


def _styles(study: Study) -> dict[str, curves.Style]:
    return curves.styles({method.name: method.model.name for method in study.methods})
