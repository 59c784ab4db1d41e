"""Where the marks of a trend's picture go. The template draws them."""

import math
from typing import NamedTuple

import numpy as np

from b2m_torch.analysis.bands import span
from b2m_torch.analysis.periods import axis_label, in_years, length_in_years
from b2m_torch.analysis.shares import Figure, Share

WIDTH, HEIGHT = 300, 80
TOPS = (0.02, 0.04, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0)
LETTER_WIDTH, LEAST_LETTERS = 6, 4


class Column(NamedTuple):
    """A period, or a run of small ones."""

    name: str
    x: float
    label: tuple[str, str] | None  # none where labels would overlap
    follows_on: bool  # with no empty period since the last
    share: Share


class Point(NamedTuple):
    column: Column
    figure: Figure
    y: float
    low: float
    high: float


class Trend(NamedTuple):
    top: float  # the share at the upper edge, which no range passes
    points: list[Point]


class Timeline:
    """Columns at even steps, with one step left empty where periods have no items."""

    def __init__(self, bands: list[list[str]], shares: list[Share]) -> None:
        starts = np.array([in_years(names[0]) for names in bands])
        ends = np.array([in_years(names[-1]) for names in bands])
        follows_on = np.append(False, starts[1:] - ends[:-1] < 1.9 * length_in_years(bands[0][0]))
        slots = np.cumsum(2 - follows_on) - 2
        self.step = WIDTH / (slots[-1] + 1)
        labels = [axis_label(names[0], names[-1]) for names in bands]
        widths = [LETTER_WIDTH * max(LEAST_LETTERS, *(len(line.rstrip("–")) for line in label)) for label in labels]
        self.columns = []
        free_from = -math.inf
        for place, names in enumerate(bands):
            x = round((slots[place] + 0.5) * self.step, 1)
            has_room = x - widths[place] / 2 >= free_from
            if has_room:
                free_from = x + widths[place] / 2
            label = labels[place] if has_room else None
            self.columns.append(Column(span(names), x, label, bool(follows_on[place]), shares[place]))

    def trend(self, tag: int) -> Trend:
        figures = [column.share.of(tag) for column in self.columns]
        top = next((own for own in TOPS if own >= np.nanmax(figures)), 1.0)
        heights = (HEIGHT * (1 - np.array(figures) / top)).round(1).tolist()
        marks = zip(self.columns, figures, heights, strict=True)
        return Trend(top, [Point(column, figure, *own) for column, figure, own in marks])

    def x_after(self, n_items: int) -> float:
        """Where the first so many items end."""
        totals = np.cumsum([0] + [column.share.n_items for column in self.columns])
        edges = [0] + [column.x + self.step / 2 for column in self.columns]
        return round(float(np.interp(n_items, totals, edges)), 1)
