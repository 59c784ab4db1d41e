"""Which item a row of a sheet means, after a spreadsheet program may have taken its id for a number."""

import re
from collections import defaultdict
from decimal import Decimal
from functools import cached_property

from b2m_torch.errors import InputError
from b2m_torch.io.files import listed
from b2m_torch.labelling.database import Records
from b2m_torch.labelling.sheets import Sheet

NUMBER = re.compile(r"[-+]?[0-9]+(?:[.,][0-9]+)?(?:[eE][-+]?[0-9]{1,3})?")
SPREADSHEET_DIGITS = 15


class Matcher:
    def __init__(self, records: Records) -> None:
        self._records, self.ids = records, records.ids()
        self._positions = {item_id: position for position, item_id in enumerate(self.ids)}
        settings = records.settings()
        self.own_columns, self._text_column = settings["columns"], next(iter(settings["text_columns"]), None)
        self._value_tables: dict[int, dict[Decimal, list[int]]] = {}

    def positions(self, sheet: Sheet) -> dict[int, int]:
        """The item of each row that has an answer, by the row's number."""
        keeps_ids = not sheet.may_be_altered or bool(sheet.ids.str.fullmatch(r"0\d+").any())
        cells = sheet.others[self._text_column].items() if self._text_column in sheet.others else ()
        texts = {row: gist for row, cell in cells if (gist := _gist(cell))}
        found = {}
        for row, cell in sheet.ids[sheet.labels != ""].items():
            try:
                found[row] = self._position(cell, texts.get(row), keeps_ids)
            except InputError as error:
                raise InputError(f"{sheet.name}: Row {row}, column {sheet.ids.name!r}: {error}") from None
        self._refuse_other_texts(sheet.name, {row: (found[row], texts[row]) for row in found if row in texts})
        return found

    def _position(self, cell: str, text: str | None, keeps_ids: bool) -> int:
        # We write an apostrophe before an id that starts with + or -.
        exact = self._positions.get(cell, self._positions.get(cell.removeprefix("'")))
        if exact is not None and (keeps_ids or cell.startswith("'") or re.match(r"0\d", cell)):
            return exact
        candidates = self._lookalikes(cell.removeprefix("'"), exact is not None)
        if exact is not None and exact not in candidates:
            return exact
        if len(candidates) > 1 and text:
            candidates = [item for item in candidates if self._text_of(item) == text] or candidates
        if len(candidates) == 1:
            return candidates[0]
        if exact is not None and exact in candidates and self._handed_out.isdisjoint(set(candidates) - {exact}):
            return exact
        if not candidates:
            raise InputError(f"No item has the id {cell!r}. If a spreadsheet changed it, work in .xlsx batches.")
        meant = listed([self.ids[item] for item in candidates])
        raise InputError(f"{cell!r} could mean any of {meant}. Type the right id with an apostrophe before it.")

    def _lookalikes(self, cell: str, is_an_id: bool) -> list[int]:
        """The items whose id a spreadsheet could have turned into this cell."""
        if not NUMBER.fullmatch(cell):
            return [] if is_an_id else self._by_lower_case.get(cell.lower(), [])
        value = Decimal(cell.replace(",", "."))
        is_rounded = not is_an_id and "e" in cell.lower()  # 1.23457E+15
        digits = min(len(value.as_tuple().digits), SPREADSHEET_DIGITS) if is_rounded else SPREADSHEET_DIGITS
        if is_an_id and value != _rounded(value, digits):
            return []  # it has digits that no spreadsheet would have kept
        return self._by_value(digits).get(_rounded(value, digits), [])

    def _by_value(self, digits: int) -> dict[Decimal, list[int]]:
        if digits not in self._value_tables:
            table = self._value_tables[digits] = defaultdict(list)
            for position, item_id in enumerate(self.ids):
                if NUMBER.fullmatch(item_id):
                    table[_rounded(Decimal(item_id.replace(",", ".")), digits)].append(position)
        return self._value_tables[digits]

    @cached_property
    def _by_lower_case(self) -> dict[str, list[int]]:
        table = defaultdict(list)
        for position, item_id in enumerate(self.ids):
            table[item_id.lower()].append(position)
        return table

    @cached_property
    def _handed_out(self) -> set[int]:
        return set(self._records.column("SELECT item FROM handouts"))

    def _text_of(self, item: int) -> str:
        return _gist(self._records.items([item])[self._text_column].iloc[0])

    def _refuse_other_texts(self, name: str, rows: dict[int, tuple[int, str]]) -> None:
        """People correct a text now and then. But texts that have swapped rows, or mostly differ, mean wrong ids."""
        if not rows:
            return
        own = list(map(_gist, self._records.items([item for item, _ in rows.values()])[self._text_column]))
        differing = [row for row, text in zip(rows, own, strict=True) if text[: len(rows[row][1])] != rows[row][1]]
        swapped = [row for row in differing if rows[row][1] in own]
        if swapped or len(differing) > max(2, len(rows) / 2):
            row = (swapped or differing)[0]
            raise InputError(
                f"{name}: Row {row} has the id {self.ids[rows[row][0]]!r} beside another item's text. The sheet is of "
                "another project, or only some of its columns were sorted."
            )


def _rounded(value: Decimal, digits: int) -> Decimal:
    return Decimal(f"{value:.{digits - 1}e}")


def _gist(text: str) -> str:
    """What outlasts any program's idea of encodings, spaces and quotation marks."""
    return re.sub(r"[^a-z0-9]", "", text[:1000].lower())[:100]
