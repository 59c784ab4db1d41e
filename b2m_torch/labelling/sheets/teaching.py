"""From sheets to recorded answers."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from b2m_torch.errors import Faults
from b2m_torch.io.tag_cells import Answer
from b2m_torch.labelling.sheets.cells import CellReader, Said, conflict
from b2m_torch.labelling.sheets.check_sheets import CheckImport, is_of_checks, refuse_bare_verdicts
from b2m_torch.labelling.sheets.matching import Matcher
from b2m_torch.labelling.sheets.orphans import faults_of_orphan
from b2m_torch.labelling.sheets.reading import Sheet, by_person
from b2m_torch.labelling.sheets.repeats import Statement, Taught, old_items
from b2m_torch.labelling.sheets.teaching_result import TeachingResult
from b2m_torch.labelling.store import states
from b2m_torch.labelling.store.answers import Answers
from b2m_torch.labelling.store.queries import POSTPONED, REMOVED, Handout, Store, StoredAnswer
from b2m_torch.labelling.store.settling import Turn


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
        self._cells = CellReader(self.matcher, self.answers, self.handouts, self.in_review)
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
                said = self._cells.read(sheet)
                self.faults += said.faults
                if not override:
                    self.faults += faults_of_orphan(self.store, sheet, self._never_handed_out(said))
                self._take(sheet, said, override=override)
        self.result.outdated += of_checks.outdated
        self.result.disputed_checks += of_checks.disputed
        return self._finished(self.faults + of_checks.faults)

    def teach_pool(self, pool: Sheet, statements: dict[int, Statement], *, override: bool) -> TeachingResult:
        """Take what a table of items says of those that the project has already."""
        present = {item: own for item, own in statements.items() if self.answers.states.get(item) != REMOVED}
        self._take(pool, Said(present, dict.fromkeys(present, pool.name), [], {}, {}, []), override=override)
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

    def _note_conflict(self, item: int, person: str, answer: Answer, place: str) -> None:
        first, first_place = self._given.setdefault((item, person), (answer, place))
        if first != answer:
            self.faults.append(conflict(self.matcher.ids[item], first_place, place))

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


def _place(store: Store, sheet: Sheet) -> str | None:
    """The file's path from the project's folder, which stays the same when both are moved."""
    with suppress(ValueError):  # on another drive
        return sheet.path and Path(os.path.relpath(sheet.path, store.folder.resolve())).as_posix()
    return sheet.path
