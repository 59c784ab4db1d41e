"""A study's figures."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from b2m_torch.evaluation.metrics import METRICS
from b2m_torch.plots import curves
from b2m_torch.studies.measures import MEASURES, RECALLS
from b2m_torch.studies.plan import Study
from b2m_torch.studies.statistics import METHOD, by_run, mean_and_margin, paired_differences


def learning_curves(study: Study, table: pd.DataFrame, dataset: str) -> Figure:
    shown = [*METRICS, "macro_f1" if study.metric in METRICS else study.metric]
    rows = table.loc[table["dataset"] == dataset, ["method", "labelled", *shown]]
    titles = {name: MEASURES[name] for name in shown}
    return curves.figure(*mean_and_margin(rows, ["method", "labelled"]), titles, _styles(study), dataset)


def differences(study: Study, table: pd.DataFrame) -> Figure:
    values = paired_differences(by_run(table)[[study.metric]], study.reference)
    figure = _dots(study, values, {study.metric: "o"}, f"{MEASURES[study.metric]}, less that of {study.reference}")
    for axes in figure.axes:
        axes.axvline(0, color="black", linewidth=0.8)
    return figure


def recall_by_rarity(study: Study, table: pd.DataFrame) -> Figure:
    markers = dict(zip(RECALLS, "os^", strict=True))
    figure = _dots(study, by_run(table)[list(RECALLS)], markers, "Mean recall of the labels in each third")
    keys = [figure.axes[0].plot([], [], marker, color="black")[0] for marker in markers.values()]
    figure.legend(keys, ["Rare", "Middling", "Frequent"], loc="outside upper center", ncols=3, frameon=False)
    return figure


def _dots(study: Study, values: pd.DataFrame, markers: dict[str, str], label: str) -> Figure:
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
                axes.errorbar(x, row + shifts[name], xerr=error, marker=marker, ms=5, color=styles[method]["color"])
    figure.supxlabel(label, fontsize="medium")
    return figure


def _styles(study: Study) -> dict[str, curves.Style]:
    return curves.styles({method.name: method.model.name for method in study.methods})
