"""How columns become features: `describe_features` decides, and `encode_features` follows its description."""

import hashlib
import json
import re
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from b2m_torch._utils.limits import check_memory, check_size
from b2m_torch.data.dataset import Matrix
from b2m_torch.data.texts import normalised
from b2m_torch.errors import InputError, listed, note
from b2m_torch.io.cell_kinds import UNSPACED, length_in_words
from b2m_torch.io.table import MISSING, YES_NO, Table, folded, is_missing, refuse_cells, spellings
from b2m_torch.io.thousands import SIGNS, marks_fractions, may_be_thousands
from b2m_torch.items.id_columns import NUMBER_LIKE

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
IS_MISSING = "is a missing feature value. Fill it in, or remove the row or the column."
IS_UNCLEAR = "may be a fraction or over a thousand. Save the column with no thousands separator, or with four decimals."

# {"name", "kind"}; a "category" or "text" also has "values", and a "vector" has "width". "gap" allows missing values.
# One that is "hashed" has the digests of its words or categories for values.
Column = dict[str, Any]


def describe_features(table: Table, names: list[str], *, allow_gaps: bool = False) -> list[Column]:
    """With `allow_gaps`, a missing value will count as the column's median, or as no category."""
    described = {name: _describe(table, name) for name in names}
    for name, column in described.items() if allow_gaps else ():
        if column and column["kind"] in ("number", "category"):
            filled = table.text(name)[~is_missing(table.text(name))]
            is_number = column["kind"] == "number"
            column["gap"] = (
                float(np.median(_numbers(filled, _has_decimal_commas(table, [name])))) if is_number else None
            )
    if empty := [name for name, column in described.items() if column is None]:
        note(f"Left out because they hold nothing to learn from: {listed(empty)}.")
    columns = [{"name": name, **column} for name, column in described.items() if column]
    if not columns:
        raise InputError("No column is left to use as a feature.")
    return columns


def without_words(columns: list[Column]) -> list[Column]:
    """Columns that give the same features, for a file that must hold no word of any item."""
    return [
        own | {"values": list(map(_digest, own["values"])), "hashed": True} if "values" in own else own
        for own in columns
    ]


def feature_names(columns: list[Column]) -> list[str]:
    names = []
    for column in columns:
        if column["kind"] == "number":
            names.append(column["name"])
        else:
            names += [f"{column['name']}={part}" for part in column.get("values") or range(column["width"])]
    return names


def encode_features(table: Table, columns: list[Column], *, as_sparse: bool) -> Matrix:
    if absent := [column["name"] for column in columns if table.lookup.find(column["name"]) is None]:
        raise InputError(f"The model needs columns that are missing: {listed(absent)}. Found {listed(table.names)}.")
    columns = [{**column, "name": table.lookup.find(column["name"])} for column in columns]
    width = len(feature_names(columns))
    check_size(features=width)
    if not as_sparse:
        check_memory(16 * len(table.cells) * width, "Holding the features", "Drop columns with many different values")

    def is_declared(column: Column) -> bool:
        return column["kind"] == "number" and column["name"] in table.number_positions

    written = [column["name"] for column in columns if column["kind"] == "number" and not is_declared(column)]
    decimal_comma = _has_decimal_commas(table, written)
    _refuse_thousands(table, written)
    blocks: list[Matrix] = []
    for declared, run in groupby(columns, is_declared):
        if declared:  # in one slice, as there may be a million of them
            blocks.append(_declared_numbers(table, [column["name"] for column in run]))
        else:
            blocks += [_encode(table.column(column["name"]), column, decimal_comma) for column in run]
    if as_sparse:
        return sparse.hstack([sparse.csr_matrix(block) for block in blocks], format="csr").sorted_indices()
    return np.hstack([block if isinstance(block, np.ndarray) else block.toarray() for block in blocks])


def _describe(table: Table, name: str) -> Column | None:
    if name in table.number_positions:
        return {"kind": "number"}
    if name in table.categories:
        return {"kind": "category", "values": table.categories[name]}
    cells = table.column(name)
    match kind := kind_of(cells):
        case "number":
            return {"kind": kind}
        case "vector":
            return {"kind": kind, "width": cells[~is_missing(cells)].iloc[0].count(",") + 1}
        case "text" if vocabulary := _vocabulary(cells, by_character := _is_unsplit(cells)):
            return {"kind": kind, "values": vocabulary} | ({"by_character": True} if by_character else {})
        case "category":
            return {"kind": kind, "values": sorted({folded(cell) for cell in cells.unique()} - {"", "?"})}
    return None


def kind_of(cells: pd.Series) -> str | None:
    """None for a column with nothing in it."""
    filled = cells[~is_missing(cells)]
    if filled.empty:
        return None
    # Mostly numbers is enough, so that a typo is reported and does not turn the column into categories.
    if filled.str.fullmatch(NUMBER_LIKE).mean() >= 0.5 or _is_yes_no(distinct := spellings(filled)):
        return "number"
    if filled.str.fullmatch(r"\[[-+\d.,\seE]+\]").mean() >= 0.5:
        return "vector"
    is_varied = len(distinct) > max(20, len(filled) / 2)
    is_named_so = folded(str(cells.name)) in ("text", *cells.attrs.get("texts", ()))
    is_text = is_named_so or is_varied or np.mean(list(map(length_in_words, filled[:1000]))) >= 3
    return "text" if is_text else "category"


def _is_yes_no(distinct: set[str]) -> bool:
    """Not so for, say, x and y, which are two categories though each can mean yes."""
    words = {spelling for spelling in distinct if not spelling[:1].isdigit()}
    return distinct <= YES_NO.keys() and (len(words) < 2 or len({YES_NO[word] for word in words}) == 2)


def _is_unsplit(cells: pd.Series) -> bool:
    """Whether it is in a script with no spaces, and nobody has put any between the words."""
    runs = re.findall(f"{UNSPACED.pattern}+", " ".join(cells[:1000]))
    return bool(runs) and sum(map(len, runs)) > 3.5 * len(runs)


def _word_counter(by_character: bool, **options: Any) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    # Stored vocabularies depend on these ways of finding words.
    if by_character:
        options["token_pattern"] = rf"{UNSPACED.pattern}|[^\W{UNSPACED.pattern[1:]}{{2,}}"
    return CountVectorizer(preprocessor=lambda text: normalised("NFC", text).lower(), dtype=np.float64, **options)


def _vocabulary(cells: pd.Series, by_character: bool) -> list[str]:
    try:  # a word that a large file uses once cannot carry over to another row
        return (
            _word_counter(by_character, min_df=2 if len(cells) >= 1000 else 1)
            .fit(cells)
            .get_feature_names_out()
            .tolist()
        )
    except ValueError:  # no words
        return []


def _encode(cells: pd.Series, column: Column, decimal_comma: bool) -> Matrix:
    if column["kind"] == "number" and "gap" in column and spellings(cells) != {"x", ""}:
        values, is_filled = np.full(len(cells), column["gap"]), ~is_missing(cells)
        values[is_filled] = _numbers(cells[is_filled], decimal_comma)
        return values[:, None]
    if column["kind"] == "number":
        return _numbers(cells, decimal_comma)[:, None]
    if column["kind"] == "vector":
        return read_vectors(cells, column["width"])
    if column["kind"] == "category":
        if column.get("hashed"):
            cells = cells.map({cell: cell if cell in ("", "?") else _digest(folded(cell)) for cell in cells.unique()})
        return _one_hot(cells, column["values"], allow_gaps="gap" in column)
    counter = _word_counter(column.get("by_character", False), vocabulary=column["values"])
    if column.get("hashed"):
        words_of = counter.build_analyzer()
        counter.set_params(analyzer=lambda text: map(_digest, words_of(text)))
    return counter.transform(cells)


def _digest(word: str) -> str:
    return hashlib.blake2s(word.encode(), digest_size=8).hexdigest()


def _declared_numbers(table: Table, names: list[str]) -> sparse.csr_matrix:
    block = table.declared_numbers(names)
    if (bad := block.indices[~np.isfinite(block.data)]).size:
        _numbers(table.text(names[bad[0]]), decimal_comma=False)  # raises, and names the cell
    return block


def _has_decimal_commas(table: Table, names: list[str]) -> bool:
    """Whether 1,234 is a little over one. That takes semicolons between cells, or a number such as 0,5."""
    pattern = r"[-+]?(?:0,\d+|\d+,(?:\d{1,2}|\d{4,})(?:[eE].*)?)"
    if table.cells.attrs.get("separator") == ";" and not any(_matches(table, name, r".*\..*") for name in names):
        return True
    return any(_matches(table, name, pattern) for name in names)


def _refuse_thousands(table: Table, names: list[str]) -> None:
    """1.200 beside 950 may be twelve hundred, unless another number of the file shows what its sign means."""
    for sign in SIGNS:
        found = (may_be_thousands(table.text(name), sign, table.cells.attrs.get("separator")) for name in names)
        unclear = next((cells for cells in found if len(cells)), None)
        if unclear is not None and not any(marks_fractions(table.text(name), sign) for name in table.names):
            refuse_cells(unclear, unclear.notna(), IS_UNCLEAR)


def _matches(table: Table, name: str, pattern: str) -> bool:
    return bool(table.text(name).str.fullmatch(pattern).any())


def _numbers(cells: pd.Series, decimal_comma: bool) -> np.ndarray:
    lower = cells.str.lower()
    if lower.isin({"x", ""}).all() and (lower == "x").any():
        return (lower == "x").to_numpy(float)
    refuse_cells(cells, lower.isin(MISSING), IS_MISSING)
    if lower.isin(YES_NO.keys()).all():
        return lower.map(YES_NO).to_numpy(float)
    plain = cells.str.replace("−", "-")
    if decimal_comma:
        refuse_cells(cells, cells.str.contains(r"\d\.\d"), "has a point, but other numbers have a decimal comma.")
        plain = plain.str.replace(",", ".")
    refuse_cells(cells, ~plain.str.fullmatch(NUMBER), "is not a plain number, such as 1234.5.")
    values = plain.astype("float64[pyarrow]").to_numpy(float)
    refuse_cells(cells, ~np.isfinite(values), "is too large a number.")
    return values


def read_vectors(cells: pd.Series, width: int) -> np.ndarray:
    vectors = np.full((len(cells), width), np.nan)
    for row, cell in enumerate(cells):
        try:
            vectors[row] = np.array(json.loads(cell), dtype=float).reshape(width)
        except (ValueError, TypeError):
            break  # the row stays NaN
    refuse_cells(cells, ~np.isfinite(vectors).all(axis=1), f"is not a list of {width} numbers.")
    return vectors


def _one_hot(cells: pd.Series, categories: list[str], allow_gaps: bool) -> sparse.csr_matrix:
    """A value that is not among the categories gets a row of zeros."""
    positions = {folded(value): column for column, value in enumerate(categories)}
    positions |= {value: column for column, value in enumerate(categories)}
    refuse_cells(cells, cells.isin(set() if allow_gaps else {"", "?"} - positions.keys()), IS_MISSING)
    codes, distinct = cells.factorize()
    columns = np.array([positions.get(value, positions.get(folded(value), -1)) for value in distinct])[codes]
    rows = np.flatnonzero(columns >= 0)
    return sparse.csr_matrix((np.ones(len(rows)), (rows, columns[rows])), shape=(len(cells), len(categories)))
