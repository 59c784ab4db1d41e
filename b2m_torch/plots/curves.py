"""Figures of learning curves, and how every figure is saved."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter

from b2m_torch.evaluation.metrics import LOWER_IS_BETTER
from b2m_torch.storage.atomic import replacing

Style = dict[str, Any]
COLOURS = [f"tab:{name}" for name in ("blue", "orange", "green", "red", "purple", "brown", "pink", "olive", "cyan")]
FEW_POINTS = 3
LOOKS = [{"color": c, "linestyle": line} for line, c in product(["-", ":", "-."], COLOURS)]


def plain_text() -> AbstractContextManager[None]:
    """For making and saving figures: dollar signs make no formula, and a PDF embeds fonts that journals take."""
    return matplotlib.rc_context({"text.parse_math": False, "text.usetex": False, "pdf.fonttype": 42})


def titled(name: str, title: str, lower: Collection[str] = LOWER_IS_BETTER) -> str:
    return f"{title} (lower is better)" if name in lower else title


def styles(models: Mapping[str, str]) -> dict[str, Style]:
    """A look for each method, given its model's name. Label frequency is always grey."""
    return {
        method: {"color": "grey", "linestyle": "--"} if model == "frequency" else LOOKS[position % len(LOOKS)]
        for position, (method, model) in enumerate(models.items())
    }


class Panel(NamedTuple):
    """Each series is indexed by method and labelled rows."""

    title: str
    mean: pd.Series
    low: pd.Series | None = None  # the band
    high: pd.Series | None = None
    is_logarithmic: bool = False


def figure(panels: Sequence[Panel], looks: Mapping[str, Style], title: str) -> Figure:
    """Three panels to a row."""
    n_columns = min(len(panels), 3)
    n_rows = -(-len(panels) // n_columns)
    row_height = 2.6 if n_columns == 3 else 4.0
    result = Figure(figsize=(11, 0.6 + row_height * n_rows), layout="constrained")
    result.suptitle(title)
    for position, panel in enumerate(panels, start=1):
        axes = result.add_subplot(n_rows, n_columns, position, title=panel.title, xlabel="Labelled rows")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        axes.grid(alpha=0.3)
        if panel.is_logarithmic:
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter(NullFormatter())
        for method in panel.mean.index.unique("method"):
            y, colour = panel.mean.loc[method], looks[method]["color"]
            axes.plot(y, marker="." if len(y) > FEW_POINTS else "o", label=method, **looks[method])
            if panel.low is not None and panel.high is not None:
                low, high = panel.low.loc[method], panel.high.loc[method]
                if len(y) == 1:
                    axes.vlines(y.index, low, high, color=colour, alpha=0.5)
                axes.fill_between(y.index, low, high, color=colour, alpha=0.15, linewidth=0)
    add_legend(result, looks)
    return result


def add_legend(figure: Figure, looks: Mapping[str, Style]) -> None:
    """Under the panels, of the methods that any of them shows."""
    lines = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    methods = [method for method in looks if method in lines]
    n_columns = max(1, min(len(methods), 110 // (8 + max(map(len, methods), default=0))))
    figure.set_figheight(figure.get_figheight() + 0.22 * -(-len(methods) // n_columns))
    figure.legend(
        [lines[name] for name in methods], methods, loc="outside lower center", ncols=n_columns, frameon=False
    )


def save(figure: Figure, path: Path) -> None:
    with replacing(path) as draft:
        figure.savefig(draft, dpi=120)
