"""Which column is the main text, and which ones only say who or what a row is. docs/data.md has the rules."""

import re

import numpy as np
import pandas as pd

from b2m_torch.io.cell_kinds import length_in_words
from b2m_torch.io.column_names import is_internal, is_of_birth, is_personal, is_text_name, is_title
from b2m_torch.io.dates import has_dates
from b2m_torch.io.table import Table, folded, is_missing
from b2m_torch.items.feature_columns import kind_of

N_SAMPLED = 1000
FEWEST_WORDS, LONG = 3, 15  # in a cell of prose; from the second on, whatever its words look like
FEW_VALUES = 7  # so many categories can all differ in a handful of rows
ACCOUNT_NUMBER = r"\+?(?:\d[ ./-]?){7,}"
E_MAIL = r"[^\s@]@[^\s@]+\.\w"
RECORDS = r'\[?\s*\{\s*"'
WORD = re.compile(r"[^\W\d_]+|\d+")


def main_text(table: Table, names: list[str]) -> str | None:
    """The column called text, or else the longest of prose. Names or addresses are it only if there is nothing else."""
    kinds = {name: kind_of(table.text(name)) for name in names}
    texts = [name for name in names if kinds[name] == "text"]
    if any(kinds[name] and not is_personal(name) for name in names):
        texts = [name for name in texts if not is_personal(name)]

    def rank(name: str) -> tuple[bool, bool, bool, int]:
        cells = table.text(name)
        is_written = is_text_name(name) or _is_written(cells)
        # What many rows repeat, such as a form's options, counts once.
        return (
            folded(name) == "text",
            is_written,
            not is_held_back(table, name),
            cells.drop_duplicates().str.len().sum(),
        )

    return max(texts, key=rank, default=None)


def is_held_back(table: Table, name: str) -> bool:
    """Whether it is the main text only where there is no other: notes, contact details, or nested records."""
    questions = [other for other, own in (table.cells.attrs.get("other_names") or {}).items() if own == name]
    filled = table.text(name)[table.text(name) != ""][:N_SAMPLED]
    return any(map(is_internal, [name, *questions])) or filled.str.match(RECORDS).mean() > 0.5


def private_columns(table: Table, names: list[str]) -> list[str]:
    """Those whose short values differ from row to row, but for the main text and its title."""
    names = [name for name in names if name not in table.number_positions and name not in table.categories]
    main = main_text(table, names)
    return [name for name in names if name != main and _is_private(table.text(name), is_beside_a_text=bool(main))]


def has_private_values(cells: pd.Series) -> bool:
    """Whether a column is about people, has the team's notes, or has words or codes that differ from row to row."""
    if has_private_name(cells):
        return True
    if has_dates(cells):
        return is_of_birth(str(cells.name))
    filled = cells[~is_missing(cells)]
    is_written = 2 * filled.nunique() > len(filled) and kind_of(cells) == "text"
    return is_written or _is_private(cells, is_beside_a_text=True)


def has_private_name(cells: pd.Series) -> bool:
    """Whether the column's name says that it is about people, or has the team's notes."""
    name = str(cells.name)
    are_grades = folded(name) == "note" and cells.str.fullmatch(r"[\d.,]*").all()  # as German and French call them
    return (is_internal(name) and not are_grades) or any(map(is_personal, name.split("/")))


def is_contact(value: str, *, in_private_column: bool) -> bool:
    """Whether it has an e-mail address or, where a long number is no date or amount, that of a phone or an account."""
    return bool(re.search(E_MAIL, value) or (in_private_column and re.search(ACCOUNT_NUMBER, value)))


def _is_private(cells: pd.Series, *, is_beside_a_text: bool) -> bool:
    filled, name = cells[~is_missing(cells)], str(cells.name)
    n_values = filled.nunique()
    if 2 * n_values <= len(filled):
        return False
    if is_personal(name):
        return True
    match kind_of(cells):
        case "number":  # measurements differ too
            return is_beside_a_text and bool(filled.str.fullmatch(ACCOUNT_NUMBER).all()) and _are_alike(filled)
        case "text":
            return not (is_text_name(name) or _is_written(cells))
        case "category":
            return n_values > FEW_VALUES and not (is_text_name(name) or is_title(name))
    return False


def _are_alike(numbers: pd.Series) -> bool:
    """In their length, as codes are and amounts are not."""
    lengths = numbers.str.len()
    return bool(lengths.isin([lengths.median() - 1, lengths.median(), lengths.median() + 1]).mean() >= 0.9)


def _is_written(cells: pd.Series) -> bool:
    """Whether it is a title, or prose. The words of names and addresses are mostly numbers, or start with a capital."""
    name = str(cells.name)
    if is_title(name) or folded(name) in cells.attrs.get("texts", ()):
        return True
    sample = cells[~is_missing(cells)][:N_SAMPLED].tolist()
    length = np.mean(list(map(length_in_words, sample)))
    is_plain = [not word[0].isupper() and not word.isdecimal() for cell in sample for word in WORD.findall(cell)]
    return bool(length >= LONG or (length >= FEWEST_WORDS and 2 * sum(is_plain) > len(is_plain)))
