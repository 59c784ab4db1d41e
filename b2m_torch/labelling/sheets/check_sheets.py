"""Sheets of checks: each row asks about one tag of one item, and takes yes or no."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from b2m_torch.errors import InputError
from b2m_torch.io.table import YES_NO, column_key
from b2m_torch.labelling.sheets.handing_out import Form, check_sheet_path, write_sheet
from b2m_torch.labelling.sheets.long_texts import with_passages
from b2m_torch.labelling.sheets.reading import Sheet
from b2m_torch.labelling.store import checks
from b2m_torch.labelling.store.checks import NO, OPEN, UNSURE, YES, Question, StoredCheck
from b2m_torch.labelling.store.queries import Store

HELP = "In labels, write yes if the tag applies to the item, no if it does not, and ? if you cannot tell."
MARKS = {"yes": "The tag applies", "no": "It does not", "?": "You cannot tell"}
OWN_COLUMNS = ("check", "tag", "question", "labels")
WORDS = {YES: "yes", NO: "no", UNSURE: "unsure", OPEN: "blank"}
ASKING = "Does the tag"  # how each question starts


def hand_out(
    store: Store,
    questions: list[Question],
    cells: pd.DataFrame,
    person: str,
    path: Path | None,
    passages: Sequence[str] = (),
) -> pd.DataFrame:
    """Record the questions, write them to `path`, and give them as a table. `cells` has their items' own columns."""
    if path is not None:
        check_sheet_path(store, path)
    scheme = store.tags().scheme
    _, numbers = checks.hand_out(store, questions, person)
    names = [scheme.names[own.tag] for own in questions]
    table = cells.rename(columns={name: f"{name} (item)" for name in cells if column_key(name) in OWN_COLUMNS})
    table = table.reset_index(drop=True)
    table.insert(0, "item_id", [own.item_id for own in questions])
    table["check"] = numbers
    table["tag"] = names
    table["question"] = [f"{ASKING} {name} apply? {scheme.descriptions[name]}".strip() for name in names]
    table["labels"] = ""
    table = with_passages(table, passages, before="labels")
    table.attrs["help"] = HELP
    if path is not None:
        write_sheet(table, Form(scheme, store.layout().image_column, HELP, MARKS), path)
    return table


def is_of_checks(store: Store, sheet: Sheet) -> bool:
    """Whether it has a column of single tags, or of checks' numbers. One that the items have does not count."""
    own_columns = store.layout().columns
    if sheet.column("tag", []) is None:
        return bool(checks.every(store)) and sheet.column("check", own_columns) is not None
    questions = sheet.column("question", [])
    if questions is not None and questions.str.startswith(ASKING).any():
        return True
    is_yes_or_no = sheet.labels.str.lower().isin([*YES_NO, UNSURE, ""]).all()
    return sheet.column("tag", own_columns) is not None and (is_yes_or_no or sheet.column("check", []) is not None)


def refuse_bare_verdicts(store: Store, sheet: Sheet) -> None:
    """A sheet of checks that has lost its columns must not pass for answers to whole items."""
    asked = {check.item_id for check in checks.every(store) if check.is_out}
    if not asked or not sheet.labels.str.lower().isin([*YES_NO, UNSURE, ""]).all() or not set(sheet.ids) <= asked:
        return
    out = store.items([own.item for own in store.out()]).index
    if not set(sheet.ids) <= set(out):
        raise InputError(f"{sheet.name}: These look like checks. Keep their column check or tag.")


class CheckImport:
    """Takes the verdicts in some sheets. After any of its `faults`, the caller must take none."""

    def __init__(self, store: Store) -> None:
        self.faults: list[str] = []
        self.outdated: list[str] = []  # the ids of items, as are the next
        self.disputed: list[str] = []
        self.counts = dict.fromkeys(WORDS.values(), 0)
        self._store, self._tags = store, store.tags()
        self._by_number = {check.number: check for check in checks.every(store)}
        self._by_question: dict[tuple[str, int], list[StoredCheck]] = defaultdict(list)
        for check in self._by_number.values():
            for tag in {self._tags.today[part] for part in check.parts}:
                self._by_question[check.item_id, tag].append(check)
        self._taken: dict[int, str] = {}

    def take(self, sheet: Sheet, person: str, *, override: bool) -> None:
        tags, numbers = sheet.column("tag", []), sheet.column("check", [])
        for row, cell in sheet.labels.items():
            try:
                number = "" if numbers is None else numbers[row]
                check = self._find(sheet.ids[row], "" if tags is None else tags[row], number)
                if check is None:
                    continue
                tag = checks.tag_of(check, self._tags)
                verdict = OPEN if tag is None else self._verdict(cell, tag)  # its tag may be gone since
            except InputError as error:
                self.faults += [f"{sheet.name}: Row {row}: {error}"] if cell else []
                continue
            self.counts[WORDS[verdict]] += 1
            if verdict == OPEN:
                checks.release(self._store, [check.number])
            elif self._taken.setdefault(check.number, verdict) != verdict:
                self.faults.append(f"{sheet.name}: Row {row} has another answer than an earlier row for that check.")
            elif verdict != check.verdict:
                self._record(check, verdict, person, override=override)

    def _record(self, check: StoredCheck, verdict: str, person: str, *, override: bool) -> None:
        is_anothers = person and check.person not in ("", person)
        if verdict in check.replaced and not override:
            self.outdated.append(check.item_id)
        elif is_anothers and {verdict, check.verdict} == {YES, NO} and not override:
            self.disputed.append(check.item_id)
            checks.answer(self._store, check.number, UNSURE, person, overruled=verdict)
        else:
            checks.answer(self._store, check.number, verdict, person)

    def _find(self, item_id: str, tag_cell: str, number: str) -> StoredCheck | None:
        """By its number, which a spreadsheet cannot have changed as it may have the id. Else by its id and tag.

        None says that the tag has been removed since.
        """
        ids, name = {item_id, item_id.removeprefix("'")}, tag_cell.removeprefix("'")
        numbered = self._by_number.get(int(number)) if number.isdecimal() else None
        if numbered and not any(_is_alike(numbered.item_id, own) for own in ids):
            numbered = None
        if numbered and (not name or checks.tag_of(numbered, self._tags) is None):
            return numbered
        if not name:
            raise InputError("It names no tag, and no check of that item.")
        if not (tags := self._tags.reader().read_list([name]).present):
            return None
        if numbered and checks.tag_of(numbered, self._tags) == tags[0]:
            return numbered
        candidates = [check for own in ids for check in self._by_question.get((own, tags[0]), ())]
        candidates = [check for check in candidates if check.is_out] or candidates
        if not candidates:
            raise InputError(f"No check asked about {self._tags.names[tags[0]]!r} for the item {item_id!r}.")
        if len({check.key for check in candidates}) > 1:
            raise InputError(f"Items of two files have the id {item_id!r}. Keep the sheet's column check.")
        return max(candidates)

    def _verdict(self, cell: str, tag: int) -> str:
        if cell.lower() in YES_NO and cell.lower() != "x":  # a cross may say either
            return YES if YES_NO[cell.lower()] else NO
        if cell in (OPEN, UNSURE):
            return cell
        name = self._tags.names[tag].lower()
        spelled = {"ok": YES, name: YES, "none": NO, f"{name}?": UNSURE, "unsure": UNSURE, "later": OPEN}
        if cell.lower() not in spelled:
            raise InputError(f"A check takes yes, no or ?, not {cell[:60]!r}.")
        return spelled[cell.lower()]


def _is_alike(stored: str, cell: str) -> bool:
    """Whether a spreadsheet could have made the cell of that id, by taking it for a number."""
    try:
        return abs(float(stored) - float(cell.replace(",", "."))) <= 1e-4 * abs(float(stored))
    except ValueError:
        return stored.lower() == cell.lower()
