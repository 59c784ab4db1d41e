"""From sheets to recorded answers."""

import json
from dataclasses import dataclass, field

import pandas as pd

from b2m_torch.errors import InputError
from b2m_torch.io.files import listed
from b2m_torch.io.tag_cells import Answer, TagReader
from b2m_torch.io.writing import tag_cells
from b2m_torch.labelling.database import Records, to_labels
from b2m_torch.labelling.matching import Matcher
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
            lines.append(f"Left as a later sheet corrected them: {listed(self.outdated)}.")
        return "\n".join(lines)


def teach(records: Records, sheets: list[Sheet]) -> Lesson:
    reader, matcher, lesson = TagReader(records.tags()), Matcher(records), Lesson()
    current = records.answers()
    # An answer speaks only of the tags that there were when its item was handed out, or last answered.
    n_offered = dict(records.execute("SELECT item, max(length(marks)) FROM handouts GROUP BY item"))
    given: dict[int, tuple[Answer, str]] = {}

    for sheet in sheets:
        said, places = _answers_in(sheet, reader, matcher)
        said_before = _said_before(records, sheet)
        n_used = 1 + max((tag for answer in said.values() for tag in answer.present + answer.unsure), default=0)
        updates = {}
        for item, answer in said.items():
            old = current.get(item, "")
            verdicts = answer.verdicts(max(max(n_offered.get(item, 0), len(old)) or len(reader.names), n_used))
            if said_before.get(item) == answer:
                is_same = Answer(*([t for t, mark in enumerate(old) if mark == m] for m in "1?")) == answer
                (lesson.unchanged if is_same else lesson.outdated).append(matcher.ids[item])
                continue
            _refuse_conflict(given.setdefault(item, (answer, places[item])), answer, places[item], matcher.ids[item])
            (lesson.unchanged if verdicts == old else lesson.changed if old else lesson.new).append(matcher.ids[item])
            if verdicts != old:
                updates[item] = current[item] = verdicts

        blank = sheet.ids[sheet.labels == ""].tolist()
        lesson.blank += blank
        is_known = records.column("SELECT digest FROM lessons WHERE path IS ? ORDER BY number DESC", sheet.path)[:1]
        if updates or is_known != [sheet.digest]:
            about = {"path": sheet.path, "digest": sheet.digest, "n_blank": len(blank)}
            record(records, updates, said=json.dumps(said if sheet.path else {}), **about)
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


def _answers_in(sheet: Sheet, reader: TagReader, matcher: Matcher) -> tuple[dict[int, Answer], dict[int, str]]:
    """Each item's answer, and where it stands."""
    answers: dict[int, Answer] = {}
    places: dict[int, str] = {}
    unnamed = sheet.others.filter(regex=r"^column_\d+$").drop(columns=matcher.own_columns, errors="ignore")
    for row, cells in unnamed.iterrows():
        if stray := next(filter(reader.is_tag, cells), None):
            raise InputError(f"{sheet.name}: Row {row} has {stray!r} outside the column labels. Put ; between tags.")
    for row, item in matcher.positions(sheet).items():
        try:
            answer = reader.read(sheet.labels[row])
        except InputError as error:
            raise InputError(f"{sheet.name}: Row {row}, column {sheet.labels.name!r}: {error}") from None
        if answer is not None:
            place = f"row {row} of {sheet.name}"
            first = answers.setdefault(item, answer), places.setdefault(item, place)
            _refuse_conflict(first, answer, place, matcher.ids[item])
    return answers, places


def _refuse_conflict(first: tuple[Answer, str], answer: Answer, place: str, item_id: str) -> None:
    if first[0] != answer:
        raise InputError(f"The item {item_id!r} has different answers in {first[1]} and {place}. Keep one.")


def _said_before(records: Records, sheet: Sheet) -> dict[int, Answer]:
    """What this file said when it was last taught, under this name or, unchanged, under another."""
    query = "SELECT said FROM lessons WHERE path = ? OR digest = ? ORDER BY path = ?, number"
    said: dict[int, Answer] = {}
    for lesson in records.column(query, sheet.path, sheet.digest, sheet.path):
        said |= {int(item): Answer(*answer) for item, answer in json.loads(lesson).items()}
    return said
