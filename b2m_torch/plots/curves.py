"""Figures of learning curves, and how every figure is saved."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from itertools import product
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from b2m_torch.evaluation.metrics import LOWER_IS_BETTER
from b2m_torch.io.storage import replacing

Style = dict[str, Any]
COLOURS = [f"tab:{name}" for name in ("blue", "orange", "green", "red", "purple", "brown", "pink", "olive", "cyan")]
LOOKS = [{"color": c, "linestyle": line} for line, c in product(["-", ":", "-."], COLOURS)]


def plain_text() -> AbstractContextManager[None]:
    """For making and saving figures: dollar signs make no formula, and a PDF embeds fonts that journals take."""
    return matplotlib.rc_context({"text.parse_math": False, "text.usetex": False, "pdf.fonttype": 42})


def styles(models: Mapping[str, str]) -> dict[str, Style]:
    """A look for each method, given its model's name. Label frequency is always grey."""
    return {
        method: {"color": "grey", "linestyle": "--"} if model == "frequency" else LOOKS[position % len(LOOKS)]
        for position, (method, model) in enumerate(models.items())
    }


def figure(
    mean: pd.DataFrame, margin: pd.DataFrame | None, panels: Mapping[str, str], looks: Mapping[str, Style], title: str
) -> Figure:
    """A panel for each of up to six columns. `mean` and `margin` are indexed by method and labelled rows."""
    methods = list(mean.index.unique("method"))
    n_columns = min(len(methods), max(1, 110 // (8 + max(map(len, methods)))))
    result = Figure(figsize=(11, 5.8 + 0.22 * -(-len(methods) // n_columns)), layout="constrained")
    result.suptitle(title)
    for position, (name, panel_title) in enumerate(panels.items(), start=1):
        panel_title += " (lower is better)" if name in LOWER_IS_BETTER else ""
        axes = result.add_subplot(2, 3, position, title=panel_title, xlabel="Labelled rows")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        axes.grid(alpha=0.3)
        for method in methods:
            axes.plot(mean.loc[method, name], marker=".", **looks[method])
        axes.margins(y=0.1)
        axes.set_ylim(axes.get_ylim())  # an interval from two seeds is wide enough to flatten the curves
        for method in methods if margin is not None else ():
            y, half = mean.loc[method, name], margin.loc[method, name]  # type: ignore[union-attr]
            axes.fill_between(y.index, y - half, y + half, color=looks[method]["color"], alpha=0.15, linewidth=0)
    result.legend(result.axes[0].lines, methods, loc="outside lower center", ncols=n_columns, frameon=False)
    return result


def save(figure: Figure, path: Path) -> None:
    with replacing(path) as draft:
        figure.savefig(draft, dpi=120)
