"""Labels that are written as one column of tags."""

import json
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from b2m_torch._utils.limits import check_labels
from b2m_torch.io.table import Names, folded, is_missing, refuse_cells

LIST_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,][^,]*)""")


def read_tags(cells: pd.Series, known: Sequence[str] = ()) -> tuple[np.ndarray, list[str]]:
    """y (N, L) and the sorted tags. A missing cell is unknown; `none` and `[]` say that no tag applies."""
    is_unknown = is_missing(cells)
    is_broken = cells.str.startswith("{") | (cells.str.startswith("[") & ~cells.str.contains("]", regex=False))
    refuse_cells(cells, is_broken | cells.str.fullmatch(r"-?\d+\.\d*[1-9]\d*"), "is not a list of tags.")
    codes, distinct = cells.mask(is_unknown, "none").factorize()
    lists = _split_cells(list(distinct), known)

    given = [tags for cell, tags in zip(distinct, lists, strict=True) if cell != "none"]
    if _are_indicators(given):
        names = [str(label) for label in range(len(given[0]))]
        lists = [[name for name, bit in zip(names, tags, strict=False) if bit == "1"] for tags in lists]
    else:
        first_spellings = {folded(tag): tag for tags in reversed(lists) for tag in tags}
        names = sorted(first_spellings.values(), key=_numbers_in_order)
    check_labels(len(cells), len(names))
    positions = {folded(name): label for label, name in enumerate(names)}
    patterns = np.zeros((len(lists), len(names)), dtype=np.float32)
    for pattern, tags in zip(patterns, lists, strict=True):
        pattern[[positions[folded(tag)] for tag in tags]] = 1
    y = patterns[codes]
    y[is_unknown] = np.nan
    return y, names


def _split_cells(cells: list[str], known: Sequence[str]) -> list[list[str]]:
    """Commas separate tags, unless the column uses semicolons or bars, which leaves tags free to hold commas."""
    plain = [cell for cell in cells if not _is_list(cell)]
    separator = r"[;|\n]" if any(re.search(r"[;|\n]", cell) for cell in plain) else ","
    lookup = Names(known)
    lists = [[cell] if lookup.find(cell) else _split(cell, separator) for cell in cells]
    if separator == ",":
        return lists
    # Someone typed "a, b" in a column where a and b are tags of their own.
    seen = {folded(tag) for tags in lists for tag in tags}

    def parts(tag: str) -> list[str]:
        pieces = [piece.strip() for piece in tag.split(",")]
        return pieces if seen.issuperset(map(folded, pieces)) and not lookup.find(tag) else [tag]

    return [[part for tag in tags for part in parts(tag)] for tags in lists]


def _is_list(cell: str) -> bool:
    return cell[:1] + cell[-1:] in ("[]", "()")


def _split(cell: str, separator: str) -> list[str]:
    if cell.lower() == "none":
        return []
    if re.fullmatch(r"[\[(]?(?:\d++(?:\.0)?[\s,;|]*+)+[\])]?", cell):
        return re.findall(r"(\d+)(?:\.0)?", cell)
    if not _is_list(cell):
        tags = re.split(separator, cell)
    else:
        try:
            tags = [str(int(tag) if isinstance(tag, bool) else tag) for tag in json.loads(cell)]
        except (ValueError, RecursionError):  # a list as Python or NumPy prints it
            tags = ["".join(groups) for groups in LIST_ITEM.findall(cell[1:-1])]
    return [tag.strip() for tag in tags if tag.strip()]


def _are_indicators(lists: list[list[str]]) -> bool:
    """Whether the lists are like [0, 1, 0]: all 0 and 1, and of one length above one."""
    return len(set(map(len, lists))) == 1 and len(lists[0]) > 1 and all(set(tags) <= {"0", "1"} for tags in lists)


def _numbers_in_order(tag: str) -> tuple[bool, int, str]:
    return not tag.isdecimal(), len(tag) if tag.isdecimal() else 0, folded(tag)
