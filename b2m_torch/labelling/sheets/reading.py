"""What people hand back, as rows of an id and an answer."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from b2m_torch._utils.options import one_of
from b2m_torch.errors import InputError, unknown_name
from b2m_torch.io.cells import TABLE_SUFFIXES, frame_cells, read_cells
from b2m_torch.io.files import ReadOptions, format_suffix, is_path, reading
from b2m_torch.io.table import Names, column_key, refuse_cells


@dataclass(frozen=True)
class Sheet:
    """Each series is indexed by the rows' numbers."""

    name: str  # for messages
    ids: pd.Series
    labels: pd.Series  # the cells as they were typed
    others: pd.DataFrame  # the remaining columns
    path: str | None = None
    digest: str | None = None
    may_be_altered: bool = False  # whether a spreadsheet program may have changed the ids
    times: Mapping[int, float] = field(default_factory=dict)  # at which an export's answers were given, by row
    person: str = ""
    annotators: Sequence["Sheet"] = ()  # an export's answers, person by person
    is_pool: bool = False  # whether it is a table of items that was added, with their tags

    def column(self, name: str, own_columns: list[str]) -> pd.Series | None:
        """One of those that we write, unless the items have one of that name."""
        found = [
            other for other in self.others if column_key(other) == name and name not in map(column_key, own_columns)
        ]
        return self.others[found[0]] if found else None


def read_sheet(source: Any, encoding: str | None = None, label_column: str | None = None) -> Sheet:
    """From a file, a data frame, or a dictionary from ids to tags."""
    options = ReadOptions(encoding).answering(label_column and [label_column])
    if isinstance(source, Mapping):
        source = pd.DataFrame(source.items(), columns=["item_id", "labels"], dtype=object)
        return Sheet("The answers", *_columns(frame_cells(source)))
    if isinstance(source, pd.DataFrame):
        return _sheet(_as_labels(frame_cells(source, options), label_column), "The answers", may_be_altered=True)
    if not is_path(source):
        raise InputError("Answers must be a file's name, a data frame, or a dictionary from ids to lists of tags.")
    path = Path(source)
    with reading(path):
        digest = digest_of(path)
        suffix = one_of("file type", format_suffix(path), TABLE_SUFFIXES)
        about = {"path": str(path.resolve()), "digest": digest, "may_be_altered": suffix != ".json"}
        cells = read_cells(path, options, key="item_id")
        return _sheet(_as_labels(cells, label_column), str(path), **about)


def _as_labels(cells: pd.DataFrame, name: str | None) -> pd.DataFrame:
    """The named column takes the place of `labels`."""
    if not name:
        return cells
    found = Names(cells.columns, cells.attrs.get("other_names")).find(name)
    if found is None:
        raise unknown_name("label column", name, list(cells.columns))
    replaced = [other for other in cells if other != found and column_key(other) == "labels"]
    return cells.drop(columns=replaced).rename(columns={found: "labels"})


def _sheet(cells: pd.DataFrame, name: str, **about: Any) -> Sheet:
    people = [
        replace(_sheet(own, name, **about), person=person) for person, own in cells.attrs.get("people", {}).items()
    ]
    return Sheet(name, *_columns(cells), **about, times=cells.attrs.get("times", {}), annotators=people)


def by_person(sheet: Sheet, person: str, own_columns: list[str]) -> list[Sheet]:
    """A sheet for each person whose answers it has. A name that is given counts for all but an export's annotators."""
    if sheet.annotators:
        blank = replace(sheet, ids=sheet.ids[sheet.labels == ""], labels=sheet.labels[sheet.labels == ""])
        is_one = len(sheet.annotators) == 1 and person
        return [*(replace(own, person=person) if is_one else own for own in reversed(sheet.annotators)), blank]
    if person or (names := sheet.column("by", own_columns)) is None:
        return [replace(sheet, person=person)]
    return [
        replace(sheet, ids=sheet.ids[rows], labels=sheet.labels[rows], person=name)
        for name, rows in names.groupby(names).groups.items()
    ]


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _columns(cells: pd.DataFrame) -> tuple[pd.Series, pd.Series, pd.DataFrame]:
    names = []
    for wanted in ("item_id", "labels"):
        found = [name for name in cells if column_key(name) == column_key(wanted)]
        found *= 1 + (wanted == "item_id" and wanted in cells.attrs.get("repeated", ()))
        if len(found) != 1:
            raise InputError(f"There must be one column {wanted}, and there are {len(found) or 'none'}.")
        names += found
    ids, labels = (cells[name] for name in names)
    refuse_cells(ids, (ids == "") & (labels != ""), "leaves that row's labels with no item.")
    cells = cells[ids != ""]  # such as a remark below the table
    return cells[names[0]], cells[names[1]], cells.drop(columns=names)
