"""Pictures of a fitted model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from b2m_torch.errors import InputError
from b2m_torch.plots.curves import COLOURS, plain_text
from b2m_torch.plots.model_summary import ModelSummary, summarise

LONGEST_NAME = 18


def plot_model(model: Any, x: Any = None, *, label_names: Sequence[str] | None = None) -> dict[str, Figure]:
    """Matplotlib figures of an `ActiveLearner`'s model, or of a fitted model over the rows x.

    They are "correlations", "components" for a mixture, and "plane" for two features.
    """
    summary = summarise(model, x)
    if label_names is not None and len(label_names) <= summary.labels.max():
        raise InputError(f"The model has more labels than the {len(label_names)} that are named.")
    with plain_text():
        return draw(summary, label_names)


def draw(summary: ModelSummary, label_names: Sequence[str] | None) -> dict[str, Figure]:
    names = [str(label if label_names is None else label_names[label])[:LONGEST_NAME] for label in summary.labels]
    is_mixture = len(summary.shares) > 1
    figures = {"components": _components(summary, names)} if is_mixture else {}
    figures["correlations"] = _correlations(summary, names)
    if summary.gate is not None and (is_mixture or summary.scored is not None):
        figures["plane"] = _plane(summary)
    return figures


def _components(summary: ModelSummary, names: list[str]) -> Figure:
    n_rows = -(-len(summary.shares) // 3)
    figure = Figure(figsize=(11, 0.6 + n_rows * (1.6 + 0.05 * max(map(len, names)))), layout="constrained")
    figure.suptitle("Label profiles of the heaviest components")
    for k, (share, profile) in enumerate(zip(summary.shares, summary.profiles, strict=True)):
        axes = figure.add_subplot(n_rows, 3, k + 1, ylim=(0, 1), ylabel="" if k % 3 else "Probability")
        is_others = summary.has_others and k == len(summary.shares) - 1
        title, colour = ("All others", "lightgrey") if is_others else (f"Component {k + 1}", COLOURS[k])
        axes.set_title(f"{title}: {share:.0%} of the weight", fontsize="medium")
        axes.bar(range(len(names)), profile, color=colour)
        axes.set_xticks(range(len(names)), names, rotation=90, fontsize=7)
    return figure


def _correlations(summary: ModelSummary, names: list[str]) -> Figure:
    figure = Figure(figsize=(11, 5.2), layout="constrained")
    figure.suptitle("Label correlations under the model")
    panels = {"Over all rows": summary.correlation, "Given a row's features": summary.residual_correlation}
    for axes, (title, matrix) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        image = axes.imshow(np.where(np.eye(len(matrix)), np.nan, matrix), cmap="RdBu_r", vmin=-1, vmax=1)
        axes.set(title=title, facecolor="lightgrey")
        axes.set_xticks(range(len(names)), names, rotation=90, fontsize=7)
        axes.set_yticks(range(len(names)), names, fontsize=7)
    figure.colorbar(image, ax=figure.axes, shrink=0.7)
    return figure


def _plane(summary: ModelSummary) -> Figure:
    assert summary.corners is not None
    assert summary.gate is not None
    has_gate = len(summary.shares) > 1
    n_panels = has_gate + (summary.scored is not None)
    figure = Figure(figsize=(5.5 * n_panels, 4.8), layout="constrained")
    panels = figure.subplots(1, n_panels, squeeze=False, sharex=True, sharey=True)[0]
    if has_gate:
        n_shown = len(summary.shares) - bool(summary.has_others)
        colours, extent = ListedColormap(["whitesmoke", *COLOURS[:n_shown]]), summary.corners.T.ravel()
        image = panels[0].imshow(summary.gate, colours, origin="lower", extent=extent, aspect="auto", alpha=0.7)
        image.set(clim=(-1.5, n_shown - 0.5), interpolation="none")
        figure.colorbar(image).set_ticks(range(-1, n_shown), labels=["Other", *map(str, range(1, n_shown + 1))])
        panels[0].set_title("The gate's heaviest component")
    if summary.scored is not None:
        x, y, score = summary.scored.T
        figure.colorbar(panels[-1].scatter(x, y, c=score, s=40, linewidths=0))
        panels[-1].set_title("Acquisition score of the candidates")
    for axes in panels:
        axes.set(xlabel="Feature 1", ylabel="Feature 2")
        if summary.labelled is not None:
            dots = axes.scatter(*summary.labelled.T, s=12, color="white", edgecolors="black", linewidths=0.6)
    if summary.labelled is not None:
        figure.legend([dots], ["Labelled rows"], loc="outside lower center", frameon=False)
    return figure
