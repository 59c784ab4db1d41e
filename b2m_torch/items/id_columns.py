"""Columns that a model should not learn from: ids, times, addresses, and our own predictions."""

import re

import numpy as np
import pandas as pd

from b2m_torch.errors import listed, note
from b2m_torch.io.cell_kinds import ADDRESS, CLOCK
from b2m_torch.io.column_names import is_reference
from b2m_torch.io.dates import has_dates, has_stamps
from b2m_torch.io.surveys import is_record
from b2m_torch.io.table import Table, folded

ID_NAME = re.compile(r"(?i:((item|response|respondent)[-_ ]?)?id|uuid)")
# The last two are how pandas saves an index.
ID_LIKE_NAME = re.compile(r"(?i:(.*[-_ .])?(id|uuid)|index|row|unnamed: 0)|.*[a-z]I[dD]|__index_level_0__")
NUMBER_LIKE = "[-+−($€£ ]*\\.?\\d[\\d.,' \xa0\u202f]*(?:[eE][-+]?\\d+)?[ %$€£)]*"
TIME_NAME = re.compile(r"(?i).*(time|date|created|updated|epoch).*|.*_(at|ts|utc)|ts")


def find_id_columns(table: Table, names: list[str]) -> list[str]:
    """The ids among `names`, with the one that best names a row first."""
    found = [name for name in names if _is_id(table, name)]
    return sorted(found, key=lambda name: (not ID_NAME.fullmatch(name), not ID_LIKE_NAME.fullmatch(name)))


def id_column_of(table: Table, id_column: str | None, used: list[str]) -> str | None:
    """Of a table to predict, which may bring ids that the first one did not have."""
    if name := id_column and table.lookup.find(id_column):
        return name
    return next(iter(find_id_columns(table, table.without(map(table.lookup.find, used)).names)), None)


def _is_id(table: Table, name: str) -> bool:
    if is_reference(name) and _are_serial_numbers(table.text(name)):
        return True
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
    if _has_times(cells):  # they are of more use for trends
        return False
    if name == "column_1" and table.cells.attrs.get("has_header"):  # an index that was saved without a name
        return True
    if cells.str.fullmatch(r"\w+").all() and cells.str.match(r"0\d").any():  # 007 is no quantity
        return True
    is_code = cells.str.fullmatch(r"[!-Z\\-~][!-~]*").all() and cells.str.fullmatch(NUMBER_LIKE).mean() < 0.5
    # In a handful of rows, ordinary categories can all differ too.
    return bool(is_code and (len(cells) >= 20 or cells.str.contains(r"\d").mean() > 0.5))


def _are_serial_numbers(cells: pd.Series) -> bool:
    """Whether they are whole numbers that nearly all differ, and not yes and no."""
    filled = cells[cells != ""]
    are_distinct = filled.nunique() >= 0.9 * len(cells)
    return bool(are_distinct and filled.str.fullmatch(r"#?\d+").all() and not filled.isin(["0", "1"]).all())


def worth_learning_from(table: Table, names: list[str]) -> list[str]:
    """The names less those of times, addresses and our own predictions, which a model would learn by heart."""
    left_out = {
        *our_outputs(table),
        *table.cells.attrs.get("bookkeeping", ()),
        *(name for name in names if _is_time_or_address(table, name) or is_record(name, table.cells)),
    }
    if found := [name for name in names if name in left_out]:
        note(f"Left out as times, addresses, bookkeeping or a model's output: {listed(found)}.")
    return [name for name in names if name not in left_out]


def our_outputs(table: Table) -> list[str]:
    """The columns that predict, review or history add to the items'."""
    if "tags" in table.names and table.numbers is None:
        chances = [name for name in table.names if name.startswith("p_") and _are_chances(table, name)]
        tags = {folded(tag) for cell in table.text("tags").unique()[:200] for tag in cell.split(";")}
        if "source" in table.names or any(folded(name[2:]) in tags for name in chances):
            return chances + [name for name in ("source", "to_check", "promise") if chances and name in table.names]
    is_sheet = {"item_id", "labels"} <= set(table.names)
    own = (
        ("time", "file", "current", "by")
        if "current" in table.names
        else ("suggested", "model_passages", "given", "doubt", "by", "question", "audit")
    )
    return [name for name in own if is_sheet and name in table.names]


def machine_rows(table: Table) -> np.ndarray:
    """The positions of the rows whose tags we predicted."""
    if "tags" not in table.names or not (outputs := our_outputs(table)):
        return np.empty(0, int)
    return np.flatnonzero(table.text("source") != "person") if "source" in outputs else np.arange(len(table.cells))


def _are_chances(table: Table, name: str) -> bool:
    return bool(table.text(name).str.fullmatch(r"[01](?:[.,]\d+)?|\d(?:[.,]\d+)?[eE]-\d+").all())


def _is_time_or_address(table: Table, name: str) -> bool:
    if name in table.number_positions or name in table.categories:
        return False
    cells = table.text(name)[table.text(name) != ""][:1000]
    return len(cells) > 0 and bool(_has_times(cells) or cells.str.fullmatch(f"{CLOCK}|{ADDRESS}").mean() >= 0.9)


def _has_times(cells: pd.Series) -> bool:
    return has_dates(cells) or bool(TIME_NAME.fullmatch(str(cells.name)) and has_stamps(cells))
