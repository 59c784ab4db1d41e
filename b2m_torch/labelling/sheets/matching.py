"""Which item a row of a sheet means, after a spreadsheet program may have taken its id for a number."""

import re
from collections import defaultdict
from decimal import Decimal
from functools import cached_property
from itertools import repeat

from b2m_torch.errors import InputError, listed
from b2m_torch.io.table import column_key, folded
from b2m_torch.labelling.sheets.label_studio import task_text
from b2m_torch.labelling.sheets.long_texts import before_the_cut
from b2m_torch.labelling.sheets.reading import Sheet
from b2m_torch.labelling.store.queries import Store

NUMBER = re.compile(r"[-+]?[0-9]+(?:[.,][0-9]+)?(?:[eE][-+]?[0-9]{1,3})?")
SPREADSHEET_DIGITS = 15
GIST_LENGTH = 15_000  # a full cell has that many, even of emoji


class Matcher:
    def __init__(self, store: Store) -> None:
        self._store, self.ids = store, store.ids()
        self._positions = {item_id: position for position, item_id in enumerate(self.ids)}
        self.own_columns, self._text_columns = store.layout().columns, store.layout().text_columns
        self._carried: list[str] = []  # the text columns that the sheet in hand has
        self._value_tables: dict[int, dict[Decimal, list[int]]] = {}

    def positions(self, sheet: Sheet) -> tuple[dict[int, int], dict[int, str]]:
        """The item of each row that has an answer, and the fault of each that has no item, by the rows' numbers."""
        keeps_ids = not sheet.may_be_altered or bool(sheet.ids.str.fullmatch(r"0\d+").any())
        by_key = {column_key(name): name for name in sheet.others}
        self._carried = [name for name in self._text_columns if column_key(name) in by_key]
        # A Label Studio task has all of an item's columns in one text.
        carried = [by_key[column_key(name)] for name in self._carried] or [
            by_key[key] for key in by_key.keys() & {"text"}
        ]
        joined = {row: before_the_cut(" ".join(cells)) for row, *cells in sheet.others[carried].itertuples()}
        texts = {row: text for row, text in joined.items() if _gist(text)}
        found, faults = {}, {}
        for row, cell in sheet.ids[sheet.labels != ""].items():
            try:
                found[row] = self._position(cell, texts.get(row), keeps_ids)
            except InputError as error:
                faults[row] = str(error)
        return found, faults | self._other_texts({row: (found[row], texts[row]) for row in found if row in texts})

    def _position(self, cell: str, text: str | None, keeps_ids: bool) -> int:
        # We write an apostrophe before an id that starts with + or -.
        exact = self._positions.get(cell, self._positions.get(cell.removeprefix("'")))
        if exact is not None and (keeps_ids or cell.startswith("'") or re.match(r"0\d", cell)):
            return exact
        candidates = self._lookalikes(cell.removeprefix("'"), exact is not None)
        if exact is not None and exact not in candidates:
            return exact
        if len(candidates) > 1 and text:
            candidates = [item for item in candidates if _gist(text) in self._gists([item])[0]] or candidates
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
        return {handout.item for handout in self._store.handouts()}

    def _gists(self, items: list[int] | None) -> list[set[str]]:
        """The forms in which a sheet may carry each item's text."""
        cells = self._store.layout().as_read(stored := self._store.items(items))
        forms = [
            own[names].to_numpy() for own in (cells, stored) for names in (self._carried, self._text_columns) if names
        ]
        tasks = (
            (_gist(task_text(row)) for _, row in cells.iterrows()) if cells.shape[1] > 1 or not forms else repeat("")
        )
        return [{task, *(_gist(" ".join(row)) for row in rows)} for task, *rows in zip(tasks, *forms, strict=False)]

    def _other_texts(self, rows: dict[int, tuple[int, str]]) -> dict[int, str]:
        """People correct a text now and then. But another item's text, or mostly other texts, mean wrong ids."""
        if not rows or not self.own_columns:
            return {}
        own = dict(zip(rows, self._gists([item for item, _ in rows.values()]), strict=True))
        differing = {row: gist for row, (_, text) in rows.items() if (gist := _gist(text)) not in own[row]}
        everyones = set().union(*self._gists(None)) if differing else set()
        swapped = [row for row, gist in differing.items() if gist in everyones]
        strange = [row for row in differing if not any(_could_be(rows[row][1], gist) for gist in own[row] - {""})]
        advice = "The sheet is of another project, or only some of its columns were sorted."
        wrong = swapped or (strange if len(strange) > max(2, len(rows) / 2) else [])
        return {row: f"The id {self.ids[rows[row][0]]!r} stands beside another item's text. {advice}" for row in wrong}


def _rounded(value: Decimal, digits: int) -> Decimal:
    return Decimal(f"{value:.{digits - 1}e}")


def _gist(text: str) -> str:
    """The letters, digits and emoji of any script, which outlast any program's spaces and quotation marks."""
    return re.sub(r"[^\w\u2600-\u27bf\U0001f000-\U0001faff]|_", "", folded(text[: 4 * GIST_LENGTH]))[:GIST_LENGTH]


def _could_be(text: str, gist: str) -> bool:
    """Whether the text is the start of an item's, or what a wrong encoding would leave of it."""
    is_damaged = re.search("[?\ufffdÂÃÐÑâãå]", text)
    ascii_part, own_ascii_part = (re.sub("[^a-z0-9]", "", each.lower()) for each in (text[:GIST_LENGTH], gist))
    return gist.startswith(_gist(text)) or bool(is_damaged and own_ascii_part.startswith(ascii_part))
