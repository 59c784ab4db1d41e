"""A survey's weights, from a column of the items."""

import re

import numpy as np
import pandas as pd

from b2m_torch.errors import InputError, how, unknown_name
from b2m_torch.io.column_names import is_of_weights
from b2m_torch.io.table import Names


def weight_columns(cells: pd.DataFrame) -> list[str]:
    """Those that are called a weight, and have numbers that differ."""
    named = [name for name in cells if is_of_weights(name)]
    return [name for name in named if _numbers(cells[name]).nunique() > 1]


def possible_weights(cells: pd.DataFrame) -> list[str]:
    """The columns that are called a weight, and then any others in which every cell is a number from 0 up."""
    usable = [name for name in cells if _are_weights(cells[name].head(100)) and _are_weights(cells[name])]
    return list(dict.fromkeys(weight_columns(cells) + usable))


def read_weights(cells: pd.DataFrame, name: str, is_present: np.ndarray) -> tuple[str, np.ndarray]:
    """The column's own name, and its weights (M,), which average 1. A removed item with no weight gets that mean."""
    column = Names(list(cells)).find(name)
    if column is None:
        raise unknown_name("column", name, list(cells))
    weights = _numbers(cells[column]).to_numpy(float)
    is_usable = np.isfinite(weights) & (weights >= 0)
    unusable = cells[column][is_present & ~is_usable]
    if len(unusable):
        others = f" So do {len(unusable) - 1:,} more." if len(unusable) > 1 else ""
        again = how("add it again with b2m add", "choose it again under New items")
        raise InputError(
            f"A weight is a number from 0 up, but the item {unusable.index[0]!r} has {unusable.iloc[0][:40]!r} in the "
            f"column {column!r}.{others} Fill in any blank ones in your file and {again}, or remove such items."
        )
    mean = weights[is_present].mean()
    if not mean:
        raise InputError(f"All weights in the column {column!r} are 0.")
    return column, np.where(is_usable, weights / mean, 1.0)


def _are_weights(cells: pd.Series) -> bool:
    return bool((_numbers(cells) >= 0).all())


def _numbers(cells: pd.Series) -> pd.Series:
    """NaN for what is none. Two waves of a survey may differ in their decimal signs."""
    cells = cells.astype(str).str.replace(r"[\s']", "", regex=True)
    for sign in ",.":
        if _parts_thousands(cells, re.escape(sign)):
            cells = cells.str.replace(sign, "")
    return pd.to_numeric(cells.str.replace(",", "."), errors="coerce")


def _parts_thousands(cells: pd.Series, sign: str) -> bool:
    """Beside 850, 1,250 is over a thousand. Beside 1 and 2 it is one and a quarter."""
    has_sign = cells.str.contains(sign)
    are_grouped = cells[has_sign].str.fullmatch(rf"[1-9]\d{{0,2}}(?:{sign}\d{{3}})+(?:[.,]\d*)?").all()
    are_large = cells[has_sign].str.count("[.,]").gt(1).any() or cells[~has_sign].str.match(r"\d{3}").any()
    return bool(are_grouped and are_large)
