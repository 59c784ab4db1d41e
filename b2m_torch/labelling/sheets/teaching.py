"""From sheets to recorded answers."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from b2m_torch.errors import Faults, InputError, listed
from b2m_torch.io.table import YES_NO
from b2m_torch.io.tag_cells import STRONG, WEAK, Answer, TagReader, tag_cells
from b2m_torch.io.tag_columns import read_answers
from b2m_torch.labelling.sheets.matching import Matcher
from b2m_torch.labelling.sheets.reading import Sheet, by_person
from b2m_torch.labelling.sheets.repeats import Statement, Taught, old_items
from b2m_torch.labelling.store import states
from b2m_torch.labelling.store.answers import Answers
from b2m_torch.labelling.store.queries import AUDIT, POSTPONED, REMOVED, Handout, Store, StoredAnswer

ACCEPT = re.compile(rf"(?is)(?:ok|✓|✔)\s*(?:[{STRONG}{WEAK}]\s*(.*))?")
LATER = "later"


@dataclass
class TeachingResult:
    """The ids of the items in the sheets, by what became of them."""

    new: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    outdated: list[str] = field(default_factory=list)  # a correction or a settlement has come since the sheet
    blank: list[str] = field(default_factory=list)
    postponed: list[str] = field(default_factory=list)
    not_postponed: list[str] = field(default_factory=list)
    taken_back: list[str] = field(default_factory=list)  # the answer rules out a tag that it does not name
    disputed: list[str] = field(default_factory=list)  # another person has answered otherwise
    incomplete: list[str] = field(default_factory=list)  # the answer gives no tag of some group

    def __str__(self) -> str:
        lines = [
            f"New answers: {len(self.new)}. Changed: {len(self.changed)}. "
            f"Skipped: {len(self.unchanged)} known already, {len(self.blank)} blank."
        ]
        for ids, line in (
            (self.changed, "Changed: {}."),
            (self.outdated, "Left as they were corrected or settled since: {}. To take them, pass --override."),
            (self.postponed, "Postponed: {}."),
            (self.not_postponed, f"Not postponed: {{}}. {states.WHY_NOT_POSTPONED}"),
            (self.taken_back, "A refused parent's children, or a group's other tag, were taken back from {}."),
            (self.disputed, "People disagree on {}. b2m review lists them first."),
            (self.incomplete, "No tag of a group is given to {}. That stays unknown, and b2m review lists them first."),
        ):
            lines += [line.format(listed(ids))] * bool(ids)
        return "\n".join(lines)


class Said(NamedTuple):
    """A sheet's content, in today's tags."""

    statements: dict[int, Statement]
    places: dict[int, str]  # where each item's answer stands
    postponed: list[int]
    shown: dict[int, Answer]  # as the given answer, in a review's sheet
    named: dict[int, list[int]]  # the stored tags whose own names a cell has, where some are merged


class SheetImport:
    """Takes all of some sheets or, after any fault, none."""

    def __init__(self, store: Store) -> None:
        self.store, self.matcher, self.answers = store, Matcher(store), Answers(store)
        self.tags, self.result, self.in_review = self.answers.tags, TeachingResult(), store.in_review()
        self.faults: list[str] = []
        self.handouts: dict[int, list[Handout]] = {}
        for handout in store.handouts():
            self.handouts.setdefault(handout.item, []).append(handout)
        self._unaware = {answer[:5] for answer in self.answers.all if answer.is_unaware}
        is_merged = any(tag.merged_into is not None for tag in self.tags.stored)
        self._every_tag = TagReader([tag.name for tag in self.tags.stored]) if is_merged else None
        self._given: dict[tuple[int, str], tuple[Answer, str]] = {}

    def teach(self, sheets: list[Sheet], person: str, *, override: bool) -> TeachingResult:
        for sheet in (own for whole in sheets for own in by_person(whole, person, self.matcher.own_columns)):
            self._take(sheet, self._read(sheet), override=override)
        if faults := list(dict.fromkeys(self.faults)):
            raise Faults(
                "\n".join([f"Nothing was taken. There are {len(faults)} faults:"] * (len(faults) > 1) + faults)
            )
        after, taught = Answers(self.store), {*self.result.new, *self.result.changed}
        for ids, is_meant in ((self.result.disputed, after.is_disputed), (self.result.incomplete, after.is_broken)):
            ids += [own for item in after.items[is_meant.any(1)] if (own := self.matcher.ids[item]) in taught]
        return self.result

    def _take(self, sheet: Sheet, said: Said, *, override: bool) -> None:
        lessons, place = self.store.lessons() if sheet.path else [], _place(self.store, sheet)
        old = set() if override else old_items(said.statements, self._taught_before(sheet, lessons, place))
        stored = {item: self.tags.as_stored(answer) for item, (answer, _) in said.statements.items()}
        used = (tag for answer, _ in said.statements.values() for part in answer for tag in part or ())
        n_used, updates = 1 + max((self.tags.positions[tag] for tag in used), default=0), []
        for item, (answer, _) in said.statements.items():
            item_id, handouts, shown = self.matcher.ids[item], self.handouts.get(item, []), said.shown.get(item)
            people, settlement = self.answers.standing.get(item, {}), self.answers.settlement(item)
            is_own_item = any(handout.is_out and handout.person == sheet.person for handout in handouts)
            is_review = shown is not None or (item in self.in_review and not is_own_item)
            is_settler = settlement is not None and (settlement.person == sheet.person or override)
            settles = bool(people) and (is_review or is_settler)
            before = self.answers.as_seen_by(item, sheet.person, settles=settles)
            # An answer speaks only of the tags that there were when its item was handed out, or last answered.
            n_offered = max([len(before), *(len(handout.suggested) for handout in handouts)]) or len(self.tags.stored)
            verdicts = self.tags.verdicts(answer, before, range(max(n_offered, n_used)), said.named.get(item, ()))
            new_y, old_y = self.tags.labels([verdicts, before])
            is_same = bool(before) and np.array_equal(new_y, old_y, equal_nan=True)
            if item in old or (shown is not None and not override and self._has_changed(item, shown, sheet)):
                is_same = bool(before) and ((new_y == old_y) | (np.isnan(old_y) & (new_y != 1))).all()
                (self.result.unchanged if is_same else self.result.outdated).append(item_id)
                continue
            self._note_conflict(item, sheet.person, answer, said.places[item])
            new = StoredAnswer(item, verdicts, sheet.person, settles, False, settlement is not None and not settles)
            if new.is_unaware:  # it is kept, and counts for the agreement
                own_y, settled_y = self.answers.labels([new, settlement or new])
                is_same = np.array_equal(own_y, settled_y, equal_nan=True)
                (self.result.unchanged if is_same else self.result.outdated).append(item_id)
                updates += [new] * (new[:5] not in self._unaware)
                continue
            (self.result.unchanged if is_same else self.result.changed if before else self.result.new).append(item_id)
            self.result.taken_back += [item_id] * bool(
                answer.absent and set(np.flatnonzero((old_y == 1) & (new_y == 0))) - set(answer.absent)
            )
            is_first_whole = all(own.is_partial for own in people.values())
            if (
                not is_same
                or sheet.person not in people
                or is_first_whole
                or (settles and not (settlement and len(people) == 1))
            ):
                updates.append(new)
                self.answers.take(new)

        postponed = states.postpone(self.store, [item for item in said.postponed if item not in said.statements])
        self.result.not_postponed += [
            self.matcher.ids[item]
            for item in said.postponed
            if item not in postponed and self.answers.states.get(item) != POSTPONED
        ]
        self.result.postponed += [self.matcher.ids[item] for item in postponed]
        self.result.blank += (blank := sheet.ids[sheet.labels == ""].tolist())
        digests = [row["digest"] for row in lessons if (row["place"], row["person"]) == (place, sheet.person)]
        if updates or (sheet.path and digests[-1:] != [sheet.digest]):
            content = {item: [*answer, said.statements[item].time] for item, answer in stored.items() if sheet.path}
            about = {"path": sheet.path, "place": place, "digest": sheet.digest, "person": sheet.person}
            states.answer(self.store, updates, said=json.dumps(content), n_blank=len(blank), **about)

    def _has_changed(self, item: int, shown: Answer, sheet: Sheet) -> bool:
        """Since a review's sheet showed it, other than by that file."""
        (y,) = self.tags.scheme.implied(self.tags.labels([self.answers.as_seen_by(item, "", settles=True)]))
        seen = self.tags.scheme.implied(shown.labels(len(y))[None])[0]
        is_by_this_file = all(
            own.settles and (own.path, own.person) == (sheet.path, sheet.person)
            for own in self.answers.standing.get(item, {}).values()
        )
        return not is_by_this_file and bool(((y != seen) & ~np.isnan(y) | (seen == 1) & np.isnan(y)).any())

    def _read(self, sheet: Sheet) -> Said:
        """All that is wrong with the sheet is added to `faults`."""
        (items, bad_ids), reader = self.matcher.positions(sheet), self.tags.reader()
        found = [(row, f", column {sheet.ids.name!r}: {fault}") for row, fault in bad_ids.items()]
        unnamed = sheet.others.filter(regex=r"^column_\d+$").drop(columns=self.matcher.own_columns, errors="ignore")
        for row, *cells in unnamed.itertuples():
            if stray := next(filter(reader.is_tag, cells), None):
                found.append((row, f" has {stray!r} outside the column labels. Put ; between tags."))

        said, (answers, bad_tags) = (
            Said({}, {}, [], {}, {}),
            read_answers(sheet.labels, self.tags.names, self.tags.scheme.aliases),
        )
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
                    self.faults.append(_conflict(self.matcher.ids[item], said.places[item], place))
                said.places.setdefault(item, place)
        self.faults += [f"{sheet.name}: Row {row}{fault}" for row, fault in sorted(found)]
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
            disputed = self.answers.is_disputed[self.answers.items == item].any(0)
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

    def _note_conflict(self, item: int, person: str, answer: Answer, place: str) -> None:
        first, first_place = self._given.setdefault((item, person), (answer, place))
        if first != answer:
            self.faults.append(_conflict(self.matcher.ids[item], first_place, place))

    def _taught_before(self, sheet: Sheet, lessons: list[dict[str, Any]], place: str | None) -> Iterator[Taught]:
        for lesson in lessons:
            is_this_file = lesson["place"] == place if lesson["place"] else lesson["path"] == sheet.path
            if lesson["person"] == sheet.person or (
                not lesson["person"] and (sheet.times or lesson["digest"] == sheet.digest)
            ):
                rows = json.loads(lesson["said"]).items()
                yield Taught(
                    {int(item): Statement(self.tags.as_today(Answer(*row[:3])), *row[3:]) for item, row in rows},
                    is_this_file,
                )


def _conflict(item_id: str, first_place: str, place: str) -> str:
    return f"The item {item_id!r} has different answers in {first_place} and {place}. Keep one."


def _place(store: Store, sheet: Sheet) -> str | None:
    """The file's path from the project's folder, which stays the same when both are moved."""
    with suppress(ValueError):  # on another drive
        return sheet.path and Path(os.path.relpath(sheet.path, store.folder.resolve())).as_posix()
    return sheet.path


def history(store: Store) -> pd.DataFrame:
    answers, ids = Answers(store), store.ids()
    standing = {id(answer) for people in answers.standing.values() for answer in people.values()}
    columns: dict[str, Any] = {
        "item_id": [ids[answer.item] for answer in answers.all],
        "labels": tag_cells(answers.tags.labels(answer.verdicts for answer in answers.all), answers.tags.names),
        "time": [answer.time for answer in answers.all],
        "file": [answer.path or "" for answer in answers.all],
        "current": np.array([id(answer) in standing for answer in answers.all], bool),
        "by": [answer.person for answer in answers.all],
    }
    return pd.DataFrame(columns).drop(columns=[] if any(columns["by"]) else "by")
