"""Which columns hold the labels, and what they say."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from b2m_torch._utils.limits import check_labels
from b2m_torch.errors import InputError, how, listed, note, unknown_name
from b2m_torch.io.files import comma_list
from b2m_torch.io.table import LABEL_NAMES, MISSING, TICKS, YES_NO, Table, folded, is_missing, refuse_cells, spellings
from b2m_torch.io.tag_columns import tags_used
from b2m_torch.items.id_columns import find_id_columns

HOW_TO_NAME = "Name them with --labels (labels= in Python).", "Give one the role “People's answers”."
NOT_A_LABEL = "is not a label value. Use 1/0, TRUE/FALSE, yes/no or x, and ? for unknown."


class Answered(NamedTuple):
    """Where a table has answers: in a column of tags, and in yes/no columns that are named after theirs."""

    tag_column: str | None = None
    yes_no: Sequence[str] = ()

    @property
    def columns(self) -> list[str]:
        return [*filter(None, [self.tag_column]), *self.yes_no]

    def tags(self, table: Table, known: Sequence[str] = ()) -> list[str]:
        """The known ones, and then any others that the table uses."""
        if self.tag_column:
            declared = table.cells.attrs.get("classes", {}).get(self.tag_column, ())
            known = [*known, *(name for name in declared if folded(name) not in {"none", *map(folded, known)})]
            return [*known, *tags_used(table.text(self.tag_column), known)]
        return [*known, *(name for name in self.yes_no if folded(name) not in set(map(folded, known)))]


def choose_answers(
    table: Table, named: str | Sequence[str] | None, tags: Sequence[str] = (), *, needed: bool = False
) -> Answered:
    """Columns of an unusual name or form are taken only where no tag is known, or where answers are `needed`."""
    yes_no = [name for name in map(table.lookup.find, tags) if name and _says_yes_or_no(table, name)]
    if named is not None:
        found = named_label_columns(table, named)
    else:
        table, is_open = table.without(yes_no), not tags or (needed and not yes_no)
        rules = (_called_labels, *((_prefixed, _lists_of_numbers, _yes_no_block) if is_open else ()))
        found = next(filter(None, (rule(table) for rule in rules)), [])
        if needed and found:
            note(f"Taking the labels from {listed(found)}.{how(' If that is wrong, name them with --labels.', '')}")
        elif needed and not yes_no:
            raise InputError(
                f"It is not clear which of the columns {listed(table.names)} hold the labels. {how(*HOW_TO_NAME)}"
            )
    if is_tag_column(table, found) or (tags and len(found) == 1 and found[0] not in yes_no):
        return Answered(found[0], [name for name in yes_no if name != found[0]])
    return Answered(None, found or yes_no)


def named_label_columns(table: Table, labels: str | Sequence[str]) -> list[str]:
    """The columns that `labels` names, in the file's order."""
    found = set()
    for name in [labels] if isinstance(labels, str) and table.lookup.find(labels) else comma_list(labels):
        if (column := table.lookup.find(name)) is None:
            raise unknown_name("label column", name, table.names)
        found.add(column)
    return [name for name in table.names if name in found]


def is_tag_column(table: Table, names: list[str]) -> bool:
    if len(names) != 1 or names[0] in table.number_positions:
        return False
    cells = table.text(names[0]).str.lower()
    if not (distinct := set(cells.unique()) - MISSING):
        return folded(names[0]) in LABEL_NAMES
    # Beside other tags, 0 and 1 are tags too. Beside yes and no, anything else is a typo.
    yes_no_words = cells.isin({"yes", "no", "true", "false"})
    return not distinct <= YES_NO.keys() - {"1,0"} and yes_no_words.mean() < 0.5


def _ticks(cells: pd.Series) -> pd.Series:
    """Forms with a column for each option write the option's name where it is ticked."""
    return cells if str(cells.name).lower() in YES_NO.keys() | MISSING else cells.mask(cells == cells.name, "x")


def _says_yes_or_no(table: Table, name: str) -> bool:
    return not (said := spellings(_ticks(table.text(name))) - MISSING) or bool(said & YES_NO.keys())


def read_yes_no_columns(table: Table, names: list[str]) -> np.ndarray:
    """y (N, L). A blank cell is unknown, except among ticks, where it is the only way to say no."""
    check_labels(len(table.cells), len(names))
    if names and all(name in table.number_positions for name in names):
        y = table.declared_numbers(names).astype(np.float32).toarray()
        if ((y == 0) | (y == 1) | np.isnan(y)).all():
            return y
    y = np.empty((len(table.cells), len(names)), dtype=np.float32)
    is_blank = np.empty(y.shape, dtype=bool)
    is_ticked = np.empty(len(names), dtype=bool)
    for label, name in enumerate(names):
        cells = _ticks(table.column(name))
        lower = cells.str.lower()
        refuse_cells(cells, ~lower.isin(YES_NO.keys() | MISSING), NOT_A_LABEL)
        y[:, label] = lower.map(YES_NO).to_numpy(float, na_value=np.nan)
        is_blank[:, label] = cells == ""
        is_ticked[label] = set() < spellings(cells) - MISSING <= TICKS
    if (y == 1).any() and not (y == 0).any():
        if is_blank.any() and not is_ticked.any():
            note("No label cell says no, so the blank ones are taken as no. Write ? for unknown.")
        is_ticked[:] = True
    y[is_blank & is_ticked] = 0
    return y


def _called_labels(table: Table) -> list[str]:
    found = [name for name in table.names if name not in table.number_positions and folded(name) in LABEL_NAMES]
    if len(found) > 1:
        raise InputError(f"Each of {listed(found)} could hold the labels. {how(*HOW_TO_NAME)}")
    return found


def _prefixed(table: Table) -> list[str]:
    found = [name for name in table.names if re.match(r"(labels?|tags?)([-_.: ].|\d)", name, re.IGNORECASE)]
    return found if len(found) > 1 else []


def _lists_of_numbers(table: Table) -> list[str]:
    """In a file with no header, the only column like 4 and 4,27."""
    if table.cells.attrs.get("has_header", True):
        return []
    found = [name for name in table.names if table.text(name).str.fullmatch(r"(\d+(, ?\d+)*)?").all()]
    return found if len(found) == 1 and table.text(found[0]).str.contains(",").any() else []


def _yes_no_block(table: Table) -> list[str]:
    """All the yes/no columns, if they stand together at one end."""
    if table.is_sparse:
        return []
    ids = find_id_columns(table, table.names)
    names = [name for name in table.names if name not in ids]
    found = [name for name in names if spellings(_ticks(table.text(name))) - MISSING <= YES_NO.keys()]
    is_block = 1 < len(found) < len(names) and found in (names[: len(found)], names[-len(found) :])
    return found if is_block and not all(is_missing(table.text(name)).all() for name in found) else []
