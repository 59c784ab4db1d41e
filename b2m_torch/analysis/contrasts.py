"""Which parts of a split are compared with which."""

import numpy as np

from b2m_torch.analysis.bands import banded, bands_of, rows_of, span
from b2m_torch.analysis.cuts import best_cuts
from b2m_torch.analysis.findings import Contrast
from b2m_torch.analysis.periods import in_years
from b2m_torch.analysis.shares import Census
from b2m_torch.analysis.splits import BLANK, Split

MOST_PARTS = 12  # of a column with no order, that are compared and drawn
THE_REST = "the others"


def of_column(split: Split, census: Census) -> list[Contrast]:
    """Each part or band against the rest, and for values with an order, those after each tag's best cut too."""
    parts = {name: rows for name, rows in banded(split, bands_of(split, census)).items() if name != BLANK}
    if len(parts) < 2:
        return []
    contrasts = []
    for name in largest(parts, 1 if len(parts) == 2 else MOST_PARTS):
        others = [own for own in parts if own != name]
        other_rows = np.sort(np.concatenate([parts[own] for own in others]))
        other_name = others[0] if len(others) == 1 else THE_REST
        contrasts.append(Contrast(split.name, name, parts[name], other_name, other_rows))
    if len(split.ordered) > 2:
        contrasts += _at_cuts(split, census, split.ordered, np.arange(len(split.ordered)))
    return contrasts


def over_time(split: Split, census: Census) -> list[Contrast]:
    """For each tag, the periods after its best cut against those before. Last ones with no audit are left out."""
    periods = list(split.ordered)
    is_vouched_for = census.is_in_scope.any(1) | ~np.isnan(census.y).all(1)
    while periods and is_vouched_for[split.parts[periods[-1]]].mean() < 0.5:
        periods.pop()
    return _at_cuts(split, census, periods, np.array([in_years(name) for name in periods]))


def largest(parts: dict[str, np.ndarray], n: int) -> list[str]:
    """The n that have the most items, in the order that they had."""
    kept = sorted(parts, key=lambda name: -len(parts[name]))[:n]
    return [name for name in parts if name in kept]


def _at_cuts(split: Split, census: Census, names: list[str], positions: np.ndarray) -> list[Contrast]:
    cuts = best_cuts(census, [split.parts[name] for name in names], positions)
    sides = {}
    for place in {cut.place for cut in cuts}:
        before, after = names[:place], names[place:]
        sides[place] = Contrast(split.name, span(after), rows_of(split, after), span(before), rows_of(split, before))
    periods = names if split.is_period else None
    return [sides[cut.place]._replace(cut=cut, periods=periods) for cut in cuts]
