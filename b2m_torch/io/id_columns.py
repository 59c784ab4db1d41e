"""Columns that name a row and say nothing about it."""

import re

from b2m_torch.io.table import Table, folded

ID_NAME = re.compile(r"(?i:(item[-_ ]?)?id|uuid)")
# The last two are how pandas saves an index.
ID_LIKE_NAME = re.compile(r"(?i:(.*[-_ .])?(id|uuid)|index|row|unnamed: 0)|.*[a-z]I[dD]|__index_level_0__")
NUMBER_LIKE = r"[-+−($€£ ]*\.?\d[\d.,' \x{a0}\x{202f}]*(?:[eE][-+]?\d+)?[ %$€£)]*"


def find_id_columns(table: Table, names: list[str]) -> list[str]:
    """The ids among `names`, with the one that best names a row first."""
    found = [name for name in names if _is_id(table, name)]
    return sorted(found, key=lambda name: (not ID_NAME.fullmatch(name), not ID_LIKE_NAME.fullmatch(name)))


def _is_id(table: Table, name: str) -> bool:
    is_named_so = bool(ID_LIKE_NAME.fullmatch(name))
    if name in table.number_positions:  # in a bag of words, "id" is a word like any other
        return is_named_so and table.text(name).is_unique and not table.text(name).isin(["0", "1"]).all()
    if ID_NAME.fullmatch(name):
        return True
    cells = table.text(name)
    if folded(name) == "text" or cells.nunique() < 0.9 * len(cells):
        return False
    if is_named_so:
        return True
    if name == "column_1" and table.cells.attrs.get("has_header"):  # an index that was saved without a name
        return True
    if cells.str.fullmatch(r"\w+").all() and cells.str.match(r"0\d").any():  # 007 is no quantity
        return True
    is_code = cells.str.fullmatch(r"[!-Z\\-~][!-~]*").all() and cells.str.fullmatch(NUMBER_LIKE).mean() < 0.5
    # In a handful of rows, ordinary categories can all differ too.
    return bool(is_code and (len(cells) >= 20 or cells.str.contains(r"\d").mean() > 0.5))
