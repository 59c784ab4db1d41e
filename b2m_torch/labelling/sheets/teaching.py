"""From sheets to recorded answers."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from b2m_torch.errors import Faults, InputError, how, listed
from b2m_torch.io.table import YES_NO
from b2m_torch.io.tag_cells import STRONG, WEAK, Answer, TagReader, tag_cells
from b2m_torch.io.tag_columns import read_answers
from b2m_torch.labelling.sheets.check_sheets import CheckImport, is_of_checks, refuse_bare_verdicts
from b2m_torch.labelling.sheets.matching import Matcher
from b2m_torch.labelling.sheets.orphans import faults_of_orphan
from b2m_torch.labelling.sheets.reading import Sheet, by_person
from b2m_torch.labelling.sheets.repeats import Statement, Taught, old_items
from b2m_torch.labelling.store import states
from b2m_torch.labelling.store.answers import Answers
from b2m_torch.labelling.store.queries import AUDIT, POSTPONED, REMOVED, Handout, Store, StoredAnswer
from b2m_torch.labelling.store.settling import Turn

ACCEPT = re.compile(rf"(?is)(?:ok|✓|✔)\s*(?:[{STRONG}{WEAK}]\s*(.*))?")
LATER = "later"
OVERRIDE = " To take them, pass --override.", ""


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
    checks: dict[str, int] = field(default_factory=dict)  # how many rows of checks say yes, no or unsure, or are blank
    disputed_checks: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [
            f"New answers: {len(self.new)}. Changed: {len(self.changed)}. "
            f"Skipped: {len(self.unchanged)} known already, {len(self.blank)} blank."
        ]
        if self.checks:
            lines = lines if self.new or self.changed or self.unchanged or self.blank else []
            lines.append("Checks: {yes} yes, {no} no, {unsure} unsure, {blank} blank.".format(**self.checks))
        for ids, line in (
            (self.changed, "Changed: {}."),
            (self.outdated, f"Left as they were corrected or settled since: {{}}.{how(*OVERRIDE)}"),
            (self.postponed, "Postponed: {}."),
            (self.not_postponed, f"Not postponed: {{}}. {states.WHY_NOT_POSTPONED}"),
            (self.taken_back, "A refused parent's children, or a group's other tag, were taken back from {}."),
            (self.disputed, "People disagree on {}. b2m review lists them first."),
            (self.disputed_checks, "People disagree on checks of {}, which now count as unsure. --override settles."),
            (self.incomplete, "No tag of a group is given to {}. That stays unknown, and b2m review lists them first."),
        ):
            if ids:
                lines.append(line.format(listed(ids)))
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
        self.store = store
        self.matcher = Matcher(store)
        self.answers = Answers(store)
        self.tags = self.answers.tags
        self.in_review = store.in_review()
        self.result = TeachingResult()
        self.faults: list[str] = []
        self.handouts: dict[int, list[Handout]] = {}
        for handout in store.handouts():
            self.handouts.setdefault(handout.item, []).append(handout)
        self._unaware = {_content(answer) for answer in self.answers.all if answer.is_unaware}
        is_merged = any(tag.merged_into is not None for tag in self.tags.stored)
        self._every_tag = TagReader([tag.name for tag in self.tags.stored]) if is_merged else None
        self._given: dict[tuple[int, str], tuple[Answer, str]] = {}

    def teach(self, sheets: list[Sheet], person: str, *, override: bool) -> TeachingResult:
        of_checks = CheckImport(self.store)
        for whole in sheets:
            if is_of_checks(self.store, whole):
                of_checks.take(whole, person, override=override)
                self.result.checks = of_checks.counts
                continue
            refuse_bare_verdicts(self.store, whole)
            for sheet in by_person(whole, person, self.matcher.own_columns):
                said = self._read(sheet)
                if not override:
                    self.faults += faults_of_orphan(self.store, sheet, self._never_handed_out(said))
                self._take(sheet, said, override=override)
        self.result.outdated += of_checks.outdated
        self.result.disputed_checks += of_checks.disputed
        return self._finished(self.faults + of_checks.faults)

    def teach_pool(self, pool: Sheet, statements: dict[int, Statement], *, override: bool) -> TeachingResult:
        """Take what a table of items says of those that the project has already."""
        present = {item: own for item, own in statements.items() if self.answers.states.get(item) != REMOVED}
        self._take(pool, Said(present, dict.fromkeys(present, pool.name), [], {}, {}), override=override)
        return self._finished(self.faults)

    def _never_handed_out(self, said: Said) -> list[str]:
        """The ids of the items that the sheet answers, and that have neither been out nor had an answer."""
        items = [item for item in said.statements if item not in self.handouts and item not in self.answers.standing]
        return [self.matcher.ids[item] for item in items]

    def _finished(self, faults: list[str]) -> TeachingResult:
        faults = list(dict.fromkeys(faults))
        if len(faults) > 1:
            faults.insert(0, f"Nothing was taken. There are {len(faults)} faults:")
        if faults:
            raise Faults("\n".join(faults))
        after = Answers(self.store)
        self.result.disputed += self._taught_among(after.items[after.is_disputed.any(1)])
        self.result.incomplete += self._taught_among(after.items[after.is_broken.any(1)])
        return self.result

    def _taught_among(self, items: np.ndarray) -> list[str]:
        """The ids of those of these items that got a new or a changed answer."""
        taught = {*self.result.new, *self.result.changed}
        ids = [self.matcher.ids[item] for item in items]
        return [item_id for item_id in ids if item_id in taught]

    def _take(self, sheet: Sheet, said: Said, *, override: bool) -> None:
        """Record what is new in one person's sheet, and add what became of each item to `result`."""
        lessons = self.store.lessons() if sheet.path else []
        old = set() if override else old_items(said.statements, self._taught_before(sheet, lessons))
        n_used = self._n_tags_used(said)
        updates: list[StoredAnswer] = []
        for item, (answer, _) in said.statements.items():
            is_review = item in said.shown or self._awaits_review(item, sheet.person)
            turn = Turn(self.answers, item, sheet.person, is_review=is_review, override=override)
            n_spoken_of = max(self._n_tags_offered(turn), n_used)
            verdicts = self.tags.verdicts(answer, turn.before, range(n_spoken_of), said.named.get(item, ()))
            is_old_review = item in said.shown and not override and self._has_changed(item, said.shown[item], sheet)
            is_old_row = sheet.is_pool and not override and self._had_before(item, answer, verdicts, sheet)
            if item in old or is_old_review or is_old_row:
                self._report_left(item, agrees=turn.fits_before(verdicts))
                continue
            self._note_conflict(item, sheet.person, answer, said.places[item])
            new = turn.answer(verdicts)
            if turn.is_unaware:
                self._report_left(item, agrees=turn.agrees_with_settlement(verdicts))
                if _content(new) not in self._unaware:
                    updates.append(new)  # it counts for the agreement
                continue
            self._report_taken(turn, answer, verdicts)
            if not turn.is_repeat(verdicts):
                updates.append(new)
                self.answers.take(new)
        self._postpone(said)
        blank = sheet.ids[sheet.labels == ""].tolist()
        self.result.blank += blank
        if updates or self._is_new_file(sheet, lessons):
            # A pool counts as having a blank, so that no sheet ever takes its place.
            self._record(sheet, said, updates, n_blank=len(blank) + sheet.is_pool)

    def _had_before(self, item: int, answer: Answer, verdicts: str, pool: Sheet) -> bool:
        """Whether a pool's row repeats an answer of the item's history, as an old file or an old export does.

        The file that gave the standing answer may change it back.
        """
        standing = list(self.answers.standing.get(item, {}).values())
        if pool.path and all(own.path == pool.path for own in standing):
            return False
        (new,) = self.tags.scheme.implied(self.tags.labels([verdicts]))
        is_spoken = ~np.isnan(answer.labels(len(new)))
        is_spoken[answer.unsure] = True
        for earlier in self._history.get(item, []):
            (old,) = self.answers.labels([earlier])
            # To refuse a tag that stands as unknown is news. An old file refuses any tag that came after it.
            is_open = np.isnan(new) if earlier in standing or earlier.is_partial else new != 1
            is_same = (new == old) | (np.isnan(old) & is_open)
            if is_same[is_spoken].all():
                return True
        return False

    @cached_property
    def _history(self) -> dict[int, list[StoredAnswer]]:
        by_item: dict[int, list[StoredAnswer]] = {}
        for answer in self.answers.all:
            by_item.setdefault(answer.item, []).append(answer)
        return by_item

    def _awaits_review(self, item: int, person: str) -> bool:
        """Whether the item is in review, and not also out with this person for an answer of their own."""
        is_own_item = any(handout.is_out and handout.person == person for handout in self.handouts.get(item, []))
        return item in self.in_review and not is_own_item

    def _n_tags_used(self, said: Said) -> int:
        """The number of stored tags up to the last one that the sheet names, all of which its person must know."""
        n_used = 1
        for answer, _ in said.statements.values():
            for tag in (*answer.present, *answer.unsure, *(answer.absent or ())):
                n_used = max(n_used, self.tags.positions[tag] + 1)
        return n_used

    def _n_tags_offered(self, turn: Turn) -> int:
        """The number of stored tags when the item was handed out or last answered, or else today."""
        counts = [len(handout.suggested) for handout in self.handouts.get(turn.item, [])]
        return max([len(turn.before), *counts]) or len(self.tags.stored)

    def _report_left(self, item: int, *, agrees: bool) -> None:
        """List an item whose standing answer is left as it is, whether or not the sheet agrees with it."""
        ids = self.result.unchanged if agrees else self.result.outdated
        ids.append(self.matcher.ids[item])

    def _report_taken(self, turn: Turn, answer: Answer, verdicts: str) -> None:
        """List an item whose answer is taken, by what that changes."""
        item_id = self.matcher.ids[turn.item]
        if turn.is_same_as_before(verdicts):
            self.result.unchanged.append(item_id)
        elif turn.before:
            self.result.changed.append(item_id)
        else:
            self.result.new.append(item_id)
        if answer.absent:
            new, old = self.tags.labels([verdicts, turn.before])
            lost = set(np.flatnonzero((old == 1) & (new == 0)))
            if lost - set(answer.absent):
                self.result.taken_back.append(item_id)

    def _postpone(self, said: Said) -> None:
        """Set aside the items that are marked for later, and list those that cannot be."""
        unanswered = [item for item in said.postponed if item not in said.statements]
        postponed = states.postpone(self.store, unanswered)
        self.result.postponed += [self.matcher.ids[item] for item in postponed]
        for item in said.postponed:
            if item not in postponed and self.answers.states.get(item) != POSTPONED:
                self.result.not_postponed.append(self.matcher.ids[item])

    def _is_new_file(self, sheet: Sheet, lessons: list[dict[str, Any]]) -> bool:
        """Whether the sheet is a file that differs from the last one that this person taught from its place."""
        if not sheet.path:
            return False
        place = _place(self.store, sheet)
        digests = [row["digest"] for row in lessons if row["place"] == place and row["person"] == sheet.person]
        return not digests or digests[-1] != sheet.digest

    def _record(self, sheet: Sheet, said: Said, updates: list[StoredAnswer], *, n_blank: int) -> None:
        """Store the answers. Of a file, store all that it says too, by which its rows are known if they come again."""
        content = {}
        if sheet.path:
            content = {item: [*self.tags.as_stored(answer), time] for item, (answer, time) in said.statements.items()}
        states.answer(
            self.store,
            updates,
            said=json.dumps(content),
            n_blank=n_blank,
            path=sheet.path,
            place=_place(self.store, sheet),
            digest=sheet.digest,
            person=sheet.person,
        )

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

    def _note_conflict(self, item: int, person: str, answer: Answer, place: str) -> None:
        first, first_place = self._given.setdefault((item, person), (answer, place))
        if first != answer:
            self.faults.append(_conflict(self.matcher.ids[item], first_place, place))

    def _taught_before(self, sheet: Sheet, lessons: list[dict[str, Any]]) -> Iterator[Taught]:
        place = _place(self.store, sheet)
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


def _content(answer: StoredAnswer) -> tuple[object, ...]:
    """What an answer says and who says it, without when or from which file."""
    return answer.item, answer.verdicts, answer.person, answer.settles, answer.is_partial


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
