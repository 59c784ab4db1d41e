"""Which columns hold the labels, and what they say."""

import re
from collections.abc import Sequence

import numpy as np

from b2m_torch._utils.limits import check_labels
from b2m_torch.errors import InputError, unknown_name
from b2m_torch.io.files import listed, note
from b2m_torch.io.id_columns import find_id_columns
from b2m_torch.io.table import LABEL_NAMES, MISSING, YES_NO, Names, Table, folded, is_missing, refuse_cells, spellings
from b2m_torch.io.tag_columns import read_labels, tags_used

HOW_TO_NAME = "Name them with labels= (--labels on the command line)."
NOT_A_LABEL = "is not a label value. Use 1/0, TRUE/FALSE, yes/no or x, and ? for unknown."


def named_label_columns(table: Table, labels: str | Sequence[str]) -> list[str]:
    """The columns that `labels` names, in the file's order."""
    if isinstance(labels, str):
        labels = [labels] if table.lookup.find(labels) else [name for name in labels.split(",") if name.strip()]
    found = set()
    for name in labels:
        if (column := table.lookup.find(str(name))) is None:
            raise unknown_name("label column", name, table.names)
        found.add(column)
    return [name for name in table.names if name in found]


def infer_label_columns(table: Table) -> list[str]:
    for rule in (_called_labels, _prefixed, _lists_of_numbers, _yes_no_block):
        if found := rule(table):
            note(f"Taking the labels from {listed(found)}. If that is wrong, use labels= (--labels).")
            return found
    raise InputError(f"It is not clear which of the columns {listed(table.names)} hold the labels. {HOW_TO_NAME}")


def is_tag_column(table: Table, names: list[str]) -> bool:
    if len(names) != 1 or names[0] in table.number_positions:
        return False
    cells = table.text(names[0]).str.lower()
    distinct = set(cells.unique()) - MISSING
    # Beside other tags, 0 and 1 are tags too. Beside yes and no, anything else is a typo.
    yes_no_words = cells.isin({"yes", "no", "true", "false"})
    return not distinct <= YES_NO.keys() - {"1,0"} and yes_no_words.mean() < 0.5


def read_tag_column(table: Table, name: str, known: Sequence[str] = ()) -> tuple[np.ndarray, list[str]]:
    """y, and its tags: the known ones, and then any others that the column uses."""
    cells = table.text(name)
    if 0 < (count := (is_missing(cells) & (cells != "?")).sum()) < len(cells):
        note(f"Labels are unknown where {name!r} is blank or NA ({count:,} of the rows). Write none if no tag applies.")
    tags = [*known, *tags_used(cells, known)]
    return read_labels(cells, tags), tags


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
        cells = table.column(name)
        lower = cells.str.lower()
        refuse_cells(cells, ~lower.isin(YES_NO.keys() | MISSING), NOT_A_LABEL)
        y[:, label] = lower.map(YES_NO).to_numpy(float, na_value=np.nan)
        is_blank[:, label] = cells == ""
        is_ticked[label] = spellings(cells) - MISSING == {"x"}
    if (y == 1).any() and not (y == 0).any():
        if is_blank.any() and not is_ticked.any():
            note("No label cell says no, so the blank ones are taken as no. Write ? for unknown.")
        is_ticked[:] = True
    y[is_blank & is_ticked] = 0
    return y


def align_labels(y: np.ndarray, names: list[str], wanted: list[str], *, fill: float | np.ndarray) -> np.ndarray:
    """The columns of y in the order of `wanted`, with `fill` (a number, or one per row) for those that it lacks."""
    check_labels(len(y), len(wanted))
    aligned = np.empty((len(y), len(wanted)), dtype=np.float32)
    lookup, unused = Names(names), {name: label for label, name in enumerate(names)}
    for label, name in enumerate(wanted):
        found = lookup.find(name)
        aligned[:, label] = y[:, unused.pop(found)] if found is not None and found in unused else fill
    if unused:
        note(f"Left out because the model does not know these labels: {listed(list(unused))}.")
    return aligned


def _called_labels(table: Table) -> list[str]:
    found = [name for name in table.cells if folded(name) in LABEL_NAMES]
    if len(found) > 1:
        raise InputError(f"Each of {listed(found)} could hold the labels. {HOW_TO_NAME}")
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
    found = [name for name in names if spellings(table.text(name)) - MISSING <= YES_NO.keys()]
    is_block = 1 < len(found) < len(names) and found in (names[: len(found)], names[-len(found) :])
    return found if is_block and not all(is_missing(table.text(name)).all() for name in found) else []
