"""Reading and writing SPSS files. Their library is the extra `spss`."""

import re
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd

from b2m_torch._utils.limits import check_memory, check_size
from b2m_torch.errors import InputError, note
from b2m_torch.io.files import open_bytes
from b2m_torch.io.table import TEXT, as_text

SPSS_SUFFIXES = (".sav", ".zsav")
INSTALL = 'SPSS files need another package. In the clone, run pip install ".[spss]".'
LONGEST_NAME, LONGEST_LABEL, LONGEST_STRING = 64, 255, 32_767  # in bytes
KEYWORDS = ("all", "and", "by", "eq", "ge", "gt", "le", "lt", "ne", "not", "or", "to", "with")
DENIAL = re.compile(r"(?i)(?:no|not|nein|nicht|non|un(?:checked|selected|ticked))\b.*|")
ZERO_PADDED = re.compile(r"N(\d+)(?:\.0)?")  # the format of codes such as 007


def library() -> ModuleType:
    try:
        import pyreadstat
    except ImportError:
        raise InputError(INSTALL) from None
    return pyreadstat


def read_spss(path: Path) -> pd.DataFrame:
    """As SPSS shows it with value labels on. What it declares missing is blank. A variable's label names it too."""
    pyreadstat = library()
    with open_bytes(path) as stream:
        try:
            _, about = pyreadstat.read_sav(stream, metadataonly=True, output_format="dict")
            n_rows = about.number_rows or 0  # some writers do not state it
            check_size(rows=n_rows, features=about.number_columns)
            check_memory(64 * n_rows * about.number_columns, "Reading the file", "Save fewer variables or cases")
            stream.seek(0)
            columns, about = pyreadstat.read_sav(stream, output_format="dict")
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
            raise InputError(f"The file is cut off, damaged or not from SPSS ({error}).") from None
    cells = pd.DataFrame({name: _cells(name, values, about) for name, values in columns.items()}, dtype=TEXT)
    cells.index += 1
    labels = pd.Series(about.column_names_to_labels, dtype=object).dropna().drop_duplicates(keep=False)
    cells.attrs["other_names"] = {label: name for name, label in labels.items()}
    return cells


def _cells(name: str, values: Iterable[Any], about: Any) -> list[str]:
    cells = list(map(_spelled, values))
    labels = {_spelled(code): as_text(label) for code, label in about.variable_value_labels.get(name, {}).items()}
    if labels and _are_categories(set(cells) - {""}, labels, about.column_names_to_labels[name]):
        return [labels.get(cell) or cell for cell in cells]
    if padded := ZERO_PADDED.fullmatch(about.original_variable_types[name] or ""):
        return [cell and cell.zfill(int(padded[1])) for cell in cells]
    return cells


def _spelled(value: object) -> str:
    """SPSS keeps whole numbers as floats."""
    return as_text(value).removesuffix(".0") if isinstance(value, float) else as_text(value)


def _are_categories(codes: set[str], labels: dict[str, str], question: str | None) -> bool:
    """A scale that labels only its ends is not, and nor is an option that is ticked with 1."""
    n_unlabelled = len(codes - labels.keys())
    is_scale = n_unlabelled >= max(2, len(codes) / 3) or n_unlabelled == len(codes)
    is_tick = codes <= {"0", "1"} and (DENIAL.fullmatch(labels.get("0", "")) or labels.get("1") == question)
    return not (is_scale or is_tick)


def write_spss(table: pd.DataFrame, path: Path) -> None:
    """Each column gets a name that SPSS allows, and its own name as the label."""
    names = variable_names(map(str, table.columns))
    columns, formats, value_labels = {}, {}, {}
    for name, (_, column) in zip(names, table.reset_index(drop=True).items(), strict=True):
        if column.dtype.kind in "biuf":
            columns[name] = column.astype(float)
            formats[name] = "F12.4" if (columns[name].dropna() % 1).any() else "F12.0"
        elif column.dtype.kind == "M":
            is_days = column.dt.normalize().equals(column)
            columns[name] = column.dt.date.where(column.notna(), None) if is_days else column
        else:
            columns[name] = _strings(column)
        if column.dtype.kind == "b":
            value_labels[name] = {0: "no", 1: "yes"}
    library().write_sav(
        pd.DataFrame(columns),
        path,
        column_labels=[_cut(as_text(name), LONGEST_LABEL) for name in table.columns],
        variable_format=formats,
        variable_value_labels=value_labels,
        row_compress=True,  # or every text would take the room of the longest
    )


def variable_names(names: Iterable[str]) -> list[str]:
    """Letters, digits and underscores, with a letter first. Letter case does not tell two apart."""
    taken, found = set(KEYWORDS), []
    for name in names:
        stem = re.sub(r"\W+", "_", name).strip("_")
        if not stem[:1].isalpha():
            stem = f"v_{stem}"
        legal = _cut(stem, LONGEST_NAME).rstrip("_")
        number = 1
        while legal.casefold() in taken:
            number += 1
            legal = _cut(stem, LONGEST_NAME - len(f"_{number}")).rstrip("_") + f"_{number}"
        taken.add(legal.casefold())
        found.append(legal)
    return found


def _strings(column: pd.Series) -> pd.Series:
    texts = [as_text(cell) for cell in column]
    kept = [_cut(text, LONGEST_STRING) for text in texts]
    if kept != texts:
        note(f"SPSS holds {LONGEST_STRING:,} bytes of a text, so some in {column.name!r} are cut. A .csv keeps them.")
    return pd.Series(kept, dtype=object)


def _cut(text: str, n_bytes: int) -> str:
    return text.encode()[:n_bytes].decode(errors="ignore")
