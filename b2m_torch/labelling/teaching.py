"""From sheets to recorded answers."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from b2m_torch.errors import Faults
from b2m_torch.io.files import listed
from b2m_torch.io.tag_cells import Answer, TagReader, tag_cells
from b2m_torch.io.tag_columns import read_answers
from b2m_torch.labelling.database import Records, to_labels
from b2m_torch.labelling.matching import Matcher
from b2m_torch.labelling.repeats import Statement, Taught, old_items
from b2m_torch.labelling.sheets import Sheet


@dataclass
class Lesson:
    """The ids of the items in the sheets, by what became of them."""

    new: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    outdated: list[str] = field(default_factory=list)  # the sheet said this before, and another has corrected it since
    blank: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [
            f"New answers: {len(self.new)}. Changed: {len(self.changed)}. "
            f"Skipped: {len(self.unchanged)} known already, {len(self.blank)} blank."
        ]
        if self.changed:
            lines.append(f"Changed: {listed(self.changed)}.")
        if self.outdated:
            lines.append(
                f"Left as a later sheet corrected them: {listed(self.outdated)}. To take them, pass --override."
            )
        return "\n".join(lines)


def teach(records: Records, sheets: list[Sheet], *, override: bool = False) -> Lesson:
    tags, matcher, lesson = records.tags(), Matcher(records), Lesson()
    faults: list[str] = []
    read = [_statements_in(sheet, tags, matcher, faults) for sheet in sheets]
    current = records.answers()
    # An answer speaks only of the tags that there were when its item was handed out, or last answered.
    n_offered = dict(records.execute("SELECT item, max(length(marks)) FROM handouts GROUP BY item"))
    given: dict[int, tuple[Answer, str]] = {}

    for sheet, (said, places) in zip(sheets, read, strict=True):
        old = old_items(said, _taught_before(records, sheet)) if sheet.path and not override else set()
        n_used = 1 + max((tag for answer, _ in said.values() for part in answer for tag in part or ()), default=0)
        updates = {}
        for item, (answer, _) in said.items():
            before = current.get(item, "")
            n_tags = max(max(n_offered.get(item, 0), len(before)) or len(tags), n_used)
            verdicts, item_id = answer.verdicts(n_tags, before), matcher.ids[item]
            if item in old:
                is_same = verdicts[: len(before)] == before and "1" not in verdicts[len(before) :]
                (lesson.unchanged if is_same else lesson.outdated).append(item_id)
                continue
            faults += _conflict(given.setdefault(item, (answer, places[item])), answer, places[item], item_id)
            (lesson.unchanged if verdicts == before else lesson.changed if before else lesson.new).append(item_id)
            if verdicts != before:
                updates[item] = current[item] = verdicts

        blank = sheet.ids[sheet.labels == ""].tolist()
        lesson.blank += blank
        place = _place(records, sheet)
        is_known = records.column("SELECT digest FROM lessons WHERE place IS ? ORDER BY number DESC", place)[:1]
        if updates or is_known != [sheet.digest]:
            stored = {item: [*answer, time] for item, (answer, time) in said.items() if sheet.path}
            about = {"path": sheet.path, "place": place, "digest": sheet.digest, "n_blank": len(blank)}
            record(records, updates, said=json.dumps(stored), **about)
    if faults:
        raise Faults("\n".join([f"Nothing was taken. There are {len(faults)} faults:"] * (len(faults) > 1) + faults))
    return lesson


def record(records: Records, verdicts: dict[int, str], **about: object) -> None:
    number = records.insert("lessons", **about)
    rows = [(item, number, row) for item, row in verdicts.items()]
    records.executemany("INSERT INTO answers (item, lesson, marks) VALUES (?, ?, ?)", rows)


def history(records: Records) -> pd.DataFrame:
    query = """SELECT id, marks, time, path FROM answers JOIN items ON item = position
               JOIN lessons ON lesson = lessons.number ORDER BY answers.number"""
    table, tags = pd.DataFrame(records.execute(query), columns=["item_id", "labels", "time", "file"]), records.tags()
    labels = tag_cells(to_labels(table["labels"], len(tags)), tags)
    return table.assign(labels=labels, file=table["file"].fillna(""), current=~table["item_id"].duplicated(keep="last"))


def _statements_in(
    sheet: Sheet, tags: list[str], matcher: Matcher, faults: list[str]
) -> tuple[dict[int, Statement], dict[int, str]]:
    """What the sheet says of each item, and where. All that is wrong with it is added to `faults`."""
    (items, bad_ids), (answers, bad_tags) = matcher.positions(sheet), read_answers(sheet.labels, tags)
    found = [(row, f", column {sheet.ids.name!r}: {fault}") for row, fault in bad_ids.items()]
    found += [(row, f", column {sheet.labels.name!r}: {fault}") for row, fault in bad_tags.items()]
    unnamed, reader = sheet.others.filter(regex=r"^column_\d+$"), TagReader(tags)
    for row, *cells in unnamed.drop(columns=matcher.own_columns, errors="ignore").itertuples():
        if stray := next(filter(reader.is_tag, cells), None):
            found.append((row, f" has {stray!r} outside the column labels. Put ; between tags."))
    faults += [f"{sheet.name}: Row {row}{fault}" for row, fault in sorted(found)]

    said: dict[int, Statement] = {}
    places: dict[int, str] = {}
    for row, answer in zip(sheet.labels.index, answers, strict=True):
        if answer is not None and row in items:
            item, place = items[row], f"row {row} of {sheet.name}"
            first = said.setdefault(item, Statement(answer, sheet.times.get(row))).answer
            faults += _conflict((first, places.setdefault(item, place)), answer, place, matcher.ids[item])
    return said, places


def _conflict(first: tuple[Answer, str], answer: Answer, place: str, item_id: str) -> list[str]:
    return [f"The item {item_id!r} has different answers in {first[1]} and {place}. Keep one."] * (first[0] != answer)


def _place(records: Records, sheet: Sheet) -> str | None:
    """The file's path from the project's folder, which stays the same when both are moved."""
    with suppress(ValueError):  # on another drive
        return sheet.path and Path(os.path.relpath(sheet.path, records.folder.resolve())).as_posix()
    return sheet.path


def _taught_before(records: Records, sheet: Sheet) -> Iterator[Taught]:
    query = "SELECT said, coalesce(place = ?, path = ?, 0) FROM lessons WHERE said != '{}' ORDER BY number"
    for said, is_this_file in records.execute(query, (_place(records, sheet), sheet.path)).fetchall():
        statements = {int(item): Statement(Answer(*row[:3]), *row[3:]) for item, row in json.loads(said).items()}
        yield Taught(statements, is_this_file)
