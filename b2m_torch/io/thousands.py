"""Numbers such as 1.200, whose sign may mark a fraction or part the thousands."""

import re

import pandas as pd

from b2m_torch.io.table import is_missing

SIGNS = ".,"
WHOLE = r"[-+]?\d{1,3}"


def may_be_thousands(cells: pd.Series, sign: str, separator: str | None = None) -> pd.Series:
    """Those cells of a column that may be whole numbers, with this sign between their thousands.

    `separator` is that between the file's cells, if it has one.
    """
    is_grouped = cells.str.fullmatch(_grouped(sign))
    grouped = cells[is_grouped]
    if grouped.empty:
        return grouped
    others = cells[~is_grouped & ~is_missing(cells)]
    if not others.str.fullmatch(WHOLE).all():
        return grouped[:0]
    is_foreign = (separator, sign) == (";", ".")  # semicolons go with decimal commas
    is_padded = len(others) > 0 and grouped.str.endswith("0").any()  # what writes 1.2 as 1.200 writes 950 as 950.000
    is_beside_hundreds = separator not in (None, ",") and others.str.contains(r"\d{3}").any()
    return grouped if is_foreign or is_padded or is_beside_hundreds else grouped[:0]


def marks_fractions(cells: pd.Series, sign: str) -> bool:
    """Whether some number, such as 0.5 or 12.25, shows that the sign marks a fraction."""
    has_sign = cells.str.fullmatch(rf"[-+]?\d*{re.escape(sign)}\d+(?:[eE][-+]?\d+)?")
    return bool((has_sign & ~cells.str.fullmatch(_grouped(sign))).any())


def _grouped(sign: str) -> str:
    return rf"[-+]?[1-9]\d{{0,2}}{re.escape(sign)}\d{{3}}"
