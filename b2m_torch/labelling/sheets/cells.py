"""What the cells of a sheet mean, given what was suggested or asked."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from b2m_torch.errors import InputError, listed
from b2m_torch.io.table import YES_NO
from b2m_torch.io.tag_cells import STRONG, WEAK, Answer, TagReader
from b2m_torch.io.tag_columns import read_answers
from b2m_torch.labelling.sheets.matching import Matcher
from b2m_torch.labelling.sheets.reading import Sheet
from b2m_torch.labelling.sheets.repeats import Statement
from b2m_torch.labelling.store.answers import Answers
from b2m_torch.labelling.store.queries import AUDIT, REMOVED, Handout

ACCEPT = re.compile(rf"(?is)(?:ok|✓|✔)\s*(?:[{STRONG}{WEAK}]\s*(.*))?")
LATER = "later"


class Said(NamedTuple):
    """A sheet's content, in today's tags."""

    statements: dict[int, Statement]
    places: dict[int, str]  # where each item's answer stands
    postponed: list[int]
    shown: dict[int, Answer]  # as the given answer, in a review's sheet
    named: dict[int, list[int]]  # the stored tags whose own names a cell has, where some are merged
    faults: list[str]


class CellReader:
    """`handouts` has each item's, the oldest first, and `in_review` the items that are out for a review."""

    def __init__(
        self, matcher: Matcher, answers: Answers, handouts: dict[int, list[Handout]], in_review: Collection[int]
    ) -> None:
        self.matcher = matcher
        self.answers = answers
        self.tags = answers.tags
        self.handouts = handouts
        self.in_review = in_review
        is_merged = any(tag.merged_into is not None for tag in self.tags.stored)
        self._every_tag = TagReader([tag.name for tag in self.tags.stored]) if is_merged else None

    def read(self, sheet: Sheet) -> Said:
        """With all that is wrong with the sheet."""
        items, bad_ids = self.matcher.positions(sheet)
        reader = self.tags.reader()
        found = [(row, f", column {sheet.ids.name!r}: {fault}") for row, fault in bad_ids.items()]
        unnamed = sheet.others.filter(regex=r"^column_\d+$").drop(columns=self.matcher.own_columns, errors="ignore")
        for row, *cells in unnamed.itertuples():
            if stray := next(filter(reader.is_tag, cells), None):
                found.append((row, f" has {stray!r} outside the column labels. Put ; between tags."))

        said = Said({}, {}, [], {}, {}, [])
        answers, bad_tags = read_answers(sheet.labels, self.tags.names, self.tags.scheme.aliases)
        given = sheet.column("given", self.matcher.own_columns)
        for (row, cell), answer in zip(sheet.labels.items(), answers, strict=True):
            item, fault = items.get(row), bad_tags.get(row)
            if item is not None and self.answers.states.get(item) == REMOVED:
                continue
            if item is not None and fault and cell.lower() == LATER:
                said.postponed.append(item)
                continue
            try:
                if item is not None:
                    answer = self._in_context(sheet, row, item, answer, fault)
                    if answer:
                        self.tags.refuse_clashes(answer)
                        said.named[item] = self._named(cell)
                    if given is not None:
                        said.shown[item] = reader.read(given[row]) or Answer([], [], [])
                elif fault and not ACCEPT.fullmatch(cell):
                    raise InputError(fault)
            except InputError as error:
                found.append((row, f", column {sheet.labels.name!r}: {error}"))
            if answer is not None and item is not None:
                place = f"row {row} of {sheet.name}"
                if said.statements.setdefault(item, Statement(answer, sheet.times.get(row))).answer != answer:
                    said.faults.append(conflict(self.matcher.ids[item], said.places[item], place))
                said.places.setdefault(item, place)
        said.faults.extend(f"{sheet.name}: Row {row}{fault}" for row, fault in sorted(found))
        return said

    def _in_context(self, sheet: Sheet, row: int, item: int, answer: Answer | None, fault: str | None) -> Answer | None:
        """What a cell means, given what was suggested or asked."""
        handouts = [
            h for h in self.handouts.get(item, ()) if "" in (h.person, sheet.person) or h.person == sheet.person
        ]
        asked = sheet.column("question", self.matcher.own_columns)
        is_asked = handouts and (handouts[-1].is_out if asked is None else asked[row] != "")
        question = handouts[-1].question if is_asked else None
        cell, reader = sheet.labels[row], self.tags.reader() if fault else None
        if fault and reader and (accepted := ACCEPT.fullmatch(cell)):
            changes = reader.read(f"{accepted[1] or ''}; ?")
            answer = self._amended(self._shown(sheet, row, item, handouts), changes)
            disputed = self.answers.disputed_tags(item)
            if left := [
                self.tags.names[tag]
                for tag in answer.unsure
                if disputed[tag] and tag not in (changes.unsure if changes else ())
            ]:
                raise InputError(f"People disagree on {listed(left)}, so ok says nothing of that. Write the tags.")
        elif fault and question is not None and cell.lower() in YES_NO:
            answer = Answer([self.tags.today[question]] * int(YES_NO[cell.lower()]), [])
        elif fault:
            raise InputError(fault)
        if question is None or answer is None or answer.absent is not None or (tag := self.tags.today[question]) < 0:
            return answer
        unsure = [tag] * (tag in answer.unsure)
        return Answer(answer.present, unsure, [tag] * (tag not in answer.present + unsure))

    def _shown(self, sheet: Sheet, row: int, item: int, handouts: list[Handout]) -> Answer:
        """What ok accepts: in a review the given answer, and else the suggestion."""
        for name in ("given", "suggested"):
            if (cells := sheet.column(name, [])) is not None and (answer := self.tags.reader().read(cells[row])):
                return answer
        if item in self.in_review:
            (y,) = self.tags.labels([self.answers.as_seen_by(item, "", settles=True)])
        elif handouts and self.answers.states.get(item) != AUDIT and "?" not in handouts[-1].suggested:
            (y,) = self.tags.labels([handouts[-1].suggested])
        else:
            raise InputError("ok accepts a suggestion, but this item came with none.")
        return Answer(np.flatnonzero(y == 1).tolist(), np.flatnonzero(np.isnan(y)).tolist())

    def _amended(self, answer: Answer, changes: Answer | None) -> Answer:
        """A change takes back the tags that it rules out."""
        if changes is None:
            return answer
        y = changes.labels(len(self.tags.names))[None]
        ruled_out = self.tags.scheme.rivals(y == 1) | self.tags.scheme.with_descendants(y == 0)
        named = {*np.flatnonzero(ruled_out), *changes.present, *changes.unsure}
        present, unsure = ([tag for tag in part if tag not in named] for part in answer[:2])
        return Answer(sorted(present + changes.present), sorted(unsure + changes.unsure))

    def _named(self, cell: str) -> list[int]:
        with suppress(InputError):
            if self._every_tag and (answer := self._every_tag.read(cell)):
                return answer.present
        return []


def conflict(item_id: str, first_place: str, place: str) -> str:
    return f"The item {item_id!r} has different answers in {first_place} and {place}. Keep one."
