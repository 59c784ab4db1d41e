"""Named columns, as ARFF files and tables both hold them."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from b2m_torch.data.texts import normalised
from b2m_torch.errors import InputError, how, unknown_name

TICKS = {"x", "✓", "✔", "☑", "✅"}  # beside which a blank says no
YES_NO = {
    **dict.fromkeys(["1", "1.0", "1,0", "true", "t", "yes", "y", "checked", "selected", *TICKS], 1.0),
    **dict.fromkeys(["0", "0.0", "0,0", "false", "f", "no", "n", "unchecked", "not selected"], 0.0),
}
MISSING = {"", "?", "na", "n/a", "#n/a", "nan", "null"}
TEXT = pd.StringDtype("pyarrow")
UNWRITABLE = re.compile("[\0\ud800-\udfff]")  # in no text file, and in no UTF-8
NO_VALUE = "#NO-VALUE!"  # stands for a formula whose result the workbook does not hold
SPREADSHEET_ERRORS = {NO_VALUE, "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}
SPREADSHEET_ERROR = "is a spreadsheet's error, or a formula with no stored result. Mend it, and save the file there."
LABEL_NAMES = ("labels", "label", "tags", "tag")


def column_key(name: object) -> str:
    """`Item ID` and `item_id` are the same column."""
    return re.sub(r"[\s_-]", "", str(name)).lower()


def as_text(value: object) -> str:
    """A cell: stripped text, '' where it is empty, and JSON where it is a list or an object."""
    if isinstance(value, np.ndarray | tuple | set | frozenset):
        value = value.tolist() if isinstance(value, np.ndarray) else list(value)
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, default=lambda part: getattr(part, "tolist", part.__str__)())
    text = (
        ""
        if is_nothing(value)
        else (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()
    )
    return UNWRITABLE.sub("\ufffd", text)


def is_nothing(value: object) -> bool:
    return value is None or value is pd.NA or value is pd.NaT or (isinstance(value, Number) and value != value)


def folded(name: str) -> str:
    """The form in which names are compared: letter case, extra spaces and Unicode form do not count."""
    return normalised("NFKC", " ".join(name.split())).casefold()


def spellings(cells: pd.Series) -> set[str]:
    return set(cells.str.lower().unique().tolist())


def is_missing(cells: pd.Series) -> np.ndarray:
    return cells.str.lower().isin(MISSING).to_numpy(bool)


def refuse_cells(cells: pd.Series, is_bad: pd.Series | np.ndarray, problem: str) -> None:
    """Raise for the first bad cell, if there is one."""
    if is_bad.any():
        bad = cells[is_bad]
        shown = repr(bad.iloc[0][:40]) if bad.iloc[0] else "The empty cell"
        raise InputError(f"Row {bad.index[0]}, column {cells.name!r}: {shown} {problem}")


class Uncopied(dict[Any, Any]):
    """pandas copies a frame's attributes at every step, which for a large one would take most of the time."""

    def __deepcopy__(self, memo: object) -> "Uncopied":
        return self


class Names:
    """Finds a name as it is spelled or, failing that, whatever its letter case."""

    def __init__(self, names: Iterable[str], other_names: dict[str, str] | None = None) -> None:
        self._exact = dict.fromkeys(names)
        self._by_folded = {folded(other): name for other, name in (other_names or {}).items() if name in self._exact}
        self._by_folded |= {folded(name): name for name in self._exact}

    def find(self, name: str) -> str | None:
        return name if name in self._exact else self._by_folded.get(folded(name))


@dataclass
class Table:
    """Each column is in `cells` as text or, if the file declares it numeric, in `numbers`."""

    names: list[str]  # in the file's order
    cells: pd.DataFrame  # its index is the row's number in the file
    numbers: sparse.csr_matrix | None = None  # NaN = missing
    number_positions: dict[str, int] = field(default_factory=dict)
    categories: dict[str, list[str]] = field(default_factory=dict)  # where the file declares them
    is_sparse: bool = False
    folder: Path = field(default_factory=Path)  # from which the paths in its cells start
    embeddings: np.ndarray | None = None  # that came with it, (M, width)

    @cached_property
    def lookup(self) -> Names:
        return Names(self.names, self.cells.attrs.get("other_names"))

    def find(self, name: str) -> str:
        if (found := self.lookup.find(name)) is None:
            raise unknown_name("column", name, self.names)
        return found

    def without(self, names: Iterable[str | None]) -> "Table":
        gone = set(names)
        return replace(self, names=[name for name in self.names if name not in gone])

    def declared_numbers(self, names: list[str]) -> sparse.csr_matrix:
        assert self.numbers is not None
        return self.numbers[:, [self.number_positions[name] for name in names]]

    def column(self, name: str) -> pd.Series:
        """`text`, for a column that is learned from."""
        if name in self.cells.attrs.get("repeated", ()):
            advice = how(", or leave them out with --ignore-columns", "")
            raise InputError(f"Two columns are named {name!r}. Rename one{advice}.")
        refuse_cells(cells := self.text(name), cells.isin(SPREADSHEET_ERRORS), SPREADSHEET_ERROR)
        return cells

    def text(self, name: str) -> pd.Series:
        if name not in self.number_positions:
            return self.cells[name]
        values = self.declared_numbers([name]).toarray()[:, 0]
        cells = ["?" if np.isnan(value) else repr(value).removesuffix(".0") for value in values.tolist()]
        return pd.Series(cells, index=self.cells.index, name=name, dtype=TEXT)


def with_times(rows: pd.DataFrame, times: pd.Series) -> pd.DataFrame:
    rows = rows.astype(TEXT)
    rows.attrs = {"times": Uncopied(times.dropna().to_dict())}
    return rows
