"""Keeping private values out of the names of a report's parts."""

from dataclasses import replace

import pandas as pd

from b2m_torch.analysis.cuts import FEWEST_ITEMS
from b2m_torch.analysis.splits import BLANK, Split
from b2m_torch.errors import note
from b2m_torch.items.private_columns import has_private_values, is_contact


def without_private_values(split: Split, cells: pd.Series) -> Split:
    """The split by these cells, with a number for each value that says how to reach someone.

    In a column about people, or of what they wrote, a value that few items share gets a number too.
    """
    is_private = has_private_values(cells)
    parts = {}
    for number, (name, rows) in enumerate(split.parts.items(), start=1):
        is_rare = is_private and len(rows) < FEWEST_ITEMS
        is_hidden = name != BLANK and (is_rare or is_contact(name, in_private_column=is_private))
        parts[f"({cells.name} {number})" if is_hidden else name] = rows
    if parts.keys() == split.parts.keys():
        return split
    note(f"The report has numbers in the place of private values of {cells.name!r}. b2m shares has them in that order.")
    return replace(split, parts=parts, ordered=[])
