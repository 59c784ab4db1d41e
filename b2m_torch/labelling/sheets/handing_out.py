"""Sheets for people to fill in. None ever takes the place of a file that may hold answers."""

import io
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from b2m_torch._utils.options import one_of
from b2m_torch.data.images import thumbnail
from b2m_torch.data.scheme import Scheme
from b2m_torch.errors import InputError, listed, note
from b2m_torch.io.cells import read_cells
from b2m_torch.io.files import GUESSED, reading
from b2m_torch.io.table import column_key
from b2m_torch.io.tag_cells import tag_cells
from b2m_torch.io.workbooks import WIDEST_COLUMN, table_rows, text_cell
from b2m_torch.io.writing import SUFFIXES, check_table_path, fill_file
from b2m_torch.labelling.sheets import label_studio, long_texts
from b2m_torch.labelling.sheets.reading import digest_of
from b2m_torch.labelling.store import audits, states
from b2m_torch.labelling.store.queries import ORDINARY, Store
from b2m_torch.labelling.store.tag_set import TagSet, to_verdicts
from b2m_torch.storage.atomic import replacing

HELP = (
    "In labels, put ; between tags, or write ok to accept the suggestion. Write none if no tag applies, tag? if you "
    "are unsure of one, and later to postpone the item. The start of a tag will do, with a * after it."
)
MARKS = {"ok": "The suggestion is right", "none": "No tag applies", "later": "Postpone this item"}
BATCH_SUFFIXES = (*SUFFIXES, ".json")
PICTURE_SIDE = 240


@dataclass(frozen=True)
class Form:
    """What a person needs beside the items' cells."""

    scheme: Scheme
    image_column: str | None
    help: str | None = None  # for a sheet that takes other answers than tags
    marks: dict[str, str] | None = None  # those answers, with their meanings


@dataclass(frozen=True)
class Batch:
    kind: str
    person: str
    rows: np.ndarray  # the items' positions, (n,)
    items: pd.DataFrame
    form: Form
    n_labelled: int
    suggested: np.ndarray | None = None  # (n, L), and NaN in a row that gets no suggestion
    probabilities: np.ndarray | None = None  # (n, L)
    forecasts: np.ndarray | None = None  # (n, 3, L), the model's first
    questions: np.ndarray | None = None  # (n,): the one tag for which an answered item comes back, or −1
    passages: np.ndarray | None = None  # (n,): the cells that quote long texts

    def __getitem__(self, is_kept: np.ndarray) -> "Batch":
        by_row = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray | pd.DataFrame)}
        kept: dict[str, Any] = {name: value[is_kept] for name, value in by_row.items()}
        return replace(self, **kept)

    def handouts(self, tags: TagSet) -> list[states.Offered]:
        """As the store takes them."""
        suggested = self.shown
        forecasts = [
            None if self.forecasts is None or is_blind else tags.spread(self.forecasts[row]).astype("<f4").tobytes()
            for row, is_blind in enumerate(np.isnan(suggested[:, 0]))
        ]
        asked = [-1] * len(self.rows) if self.questions is None else self.questions.tolist()
        questions = [None if tag < 0 else tags.positions[tag] for tag in asked]
        return list(zip(self.rows.tolist(), to_verdicts(tags.spread(suggested)), forecasts, questions, strict=True))

    @property
    def shown(self) -> np.ndarray:
        return (
            np.full((len(self.rows), len(self.form.scheme.names)), np.nan) if self.suggested is None else self.suggested
        )


def help_for(scheme: Scheme) -> str:
    return HELP + f" Give exactly one tag of each group: {listed(list(scheme.groups))}." * bool(scheme.groups)


def audit_batch(store: Store, n: int, person: str) -> Batch:
    if not (offered := audits.draw(store, n)):
        raise InputError("Every item has an answer or is out. b2m release takes batches back.")
    tags, rows = store.tags(), np.array([item for item, *_ in offered])
    questions = np.array([-1 if question is None else tags.today[question] for *_, question in offered])
    form, n_labelled = Form(tags.scheme, store.layout().image_column), store.counts().get(ORDINARY, 0)
    return Batch(
        "audit", person, rows, store.layout().as_read(store.items(rows)), form, n_labelled, questions=questions
    )


def hand_out(store: Store, batch: Batch, path: Path | None) -> pd.DataFrame:
    """Record the batch, write it to `path`, and give it as a table."""
    if path is not None:
        check_sheet_path(store, path, BATCH_SUFFIXES)
    tags, suggested = store.tags(), batch.shown
    about = {"path": path and str(path.resolve()), "kind": batch.kind, "person": batch.person}
    number = states.hand_out(store, batch.handouts(tags), n_labelled=batch.n_labelled, **about)

    table = batch.items.reset_index()
    if batch.person and "by" not in table:
        table["by"] = batch.person
    if batch.questions is not None and (batch.questions >= 0).any() and "question" not in table:
        table["question"] = [
            f"Only this: {tags.names[tag]}? Write yes or no." * (tag >= 0) for tag in batch.questions.tolist()
        ]
    cells = np.where(np.isnan(suggested[:, 0]), "", tag_cells(suggested, tags.names))
    table = table.assign(suggested=cells, labels="")
    if batch.passages is not None:
        table = long_texts.with_passages(table, batch.passages.tolist())
    table.attrs |= {"batch": number, "help": help_for(tags.scheme)}
    if path is not None:
        _write_tasks(batch, suggested, path) if path.suffix.lower() == ".json" else write_sheet(table, batch.form, path)
    return table


def check_output_path(store: Store, path: Path) -> None:
    """For tables that nobody fills in, which may replace an older one. A pool or a sheet is told by its content."""
    check_table_path(path)
    if not path.is_file():
        return
    names, pool_names = (
        set(map(column_key, _cells_of(path))),
        set(map(column_key, store.layout().source_columns)),
    )
    is_output = "itemid" in names and bool(names & {"source", "current", "audit", "auditchance"})
    is_input = {"itemid", "labels"} <= names or bool(pool_names and pool_names <= names)
    if _lessons_of(store, path) or (is_input and not is_output):
        raise InputError(f"{path} is this project's pool or one of its sheets. Choose another name.")


def check_sheet_path(store: Store, path: Path, suffixes: tuple[str, ...] = SUFFIXES) -> None:
    one_of("file type to write", path.suffix.lower(), suffixes)
    is_taught = path.is_file() and (lessons := _lessons_of(store, path)) and not any(row["n_blank"] for row in lessons)
    if path.exists() and not (path.is_file() and (is_taught or _is_unused(store, path))):
        raise InputError(f"{path} is there already, and may hold answers. Choose another name, or move it away.")


def _is_unused(store: Store, path: Path) -> bool:
    """Whether it is what a killed command leaves: a blank sheet of which no item is out."""
    cells, ids = _cells_of(path), store.ids()
    if not {"item_id", "labels"} <= set(cells) or "given" in cells:
        return path.stat().st_size == 0
    free = set(ids) - {ids[item] for item, *_ in store.out()}
    return bool((cells["labels"] == "").all()) and free.issuperset(cells["item_id"])


def _lessons_of(store: Store, path: Path) -> list[dict[str, Any]]:
    digest = digest_of(path)
    return [lesson for lesson in store.lessons() if lesson["digest"] == digest]


def _cells_of(path: Path) -> pd.DataFrame:
    for key in ("item_id", None):
        with suppress(InputError), reading(path), warnings.catch_warnings(action="ignore"):
            return read_cells(path, GUESSED, key)
    return pd.DataFrame()


def write_sheet(table: pd.DataFrame, form: Form, path: Path) -> None:
    _set_aside(path)
    if path.suffix.lower() in (".csv", ".tsv"):
        long_texts.note_any_too_long(table)
    with replacing(path, overwrite=False) as draft:
        if path.suffix.lower() == ".xlsx":
            _write_workbook(table, form, draft)
        else:
            fill_file(
                lambda: [table], draft, needs_mark=not "".join(form.scheme.names).isascii()
            )  # people will type them


def _write_tasks(batch: Batch, suggested: np.ndarray, path: Path) -> None:
    _set_aside(path)
    tags, image_column = list(batch.form.scheme.names), batch.form.image_column
    content = label_studio.tasks(batch.items, tags, suggested == 1, batch.probabilities, image_column)
    with replacing(path, overwrite=False) as tasks, replacing(configuration_path(path)) as configuration:
        tasks.write_text(content, encoding="utf-8")
        configuration.write_text(
            label_studio.configuration(batch.form.scheme.descriptions, image_column), encoding="utf-8"
        )


def configuration_path(tasks: Path) -> Path:
    return tasks.with_suffix(".config.xml")


def _set_aside(path: Path) -> None:
    """A finished sheet that has been taught makes way. It is kept, since it may hold remarks."""
    if path.exists():
        aside = next(new for n in count(1) if not (new := path.with_stem(f"{path.stem}.taught-{n}")).exists())
        path.rename(aside)
        note(f"{path} has no answer that is not taught, so it is now {aside}.")


def _write_workbook(table: pd.DataFrame, form: Form, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    book, group_of = Workbook(), form.scheme.group_of
    tags = [
        (name, text, *[f"One of {group_of.get(name)}"] * (name in group_of))
        for name, text in form.scheme.descriptions.items()
    ]
    offered = list(form.marks.items()) if form.marks else [*MARKS.items(), *tags]
    batch, help_sheet = book.active, book.create_sheet("Tags")
    batch.title, batch.freeze_panes = "Batch", "A2"
    table, rests = long_texts.fitted(table)
    for row in table_rows(batch, table):
        batch.append(row)
    for texts in ([form.help or help_for(form.scheme)], *offered):
        help_sheet.append([text_cell(help_sheet, text) for text in texts])
    for cell in (*batch[1], *help_sheet[1]):
        cell.font = Font(bold=True)
    for number, cells in enumerate(batch.columns, start=1):
        width = max(30 if cells[0].value == "labels" else 0, *(len(str(cell.value)) + 3 for cell in cells))
        batch.column_dimensions[get_column_letter(number)].width = min(width, WIDEST_COLUMN)
        for cell in cells:
            cell.alignment = Alignment(wrap_text=True, vertical="top")
            if cell.data_type == "s":  # this keeps what is typed into it from becoming a number, a date or a formula
                cell.number_format = "@"
    help_sheet.column_dimensions["A"].width = min(3 + max(map(len, form.scheme.names)), WIDEST_COLUMN)
    # The list offers the marks and the tags, and lets anything else be typed.
    choices = DataValidation("list", formula1=f"Tags!$A$2:$A${len(offered) + 1}", showErrorMessage=False)
    choices.add(f"{(last := get_column_letter(table.shape[1]))}2:{last}{len(table) + 1}")
    batch.add_data_validation(choices)
    help_sheet.column_dimensions["B"].width = WIDEST_COLUMN
    if form.image_column:
        _add_pictures(batch, table[form.image_column], get_column_letter(table.shape[1] + 1))
    else:  # sorting would leave pictures where they are
        batch.auto_filter.ref = batch.dimensions
    if rests:
        _add_rests(book.create_sheet(long_texts.REST), rests)
    book.save(path)


def _add_rests(sheet: Any, rests: list[list[str]]) -> None:
    from openpyxl.styles import Alignment

    for texts in (["Item", "Column", "The text goes on, from left to right"], *rests):
        sheet.append([text_cell(sheet, text) for text in texts])
    for cells in sheet.iter_cols(min_col=3):
        sheet.column_dimensions[cells[0].column_letter].width = 3 * WIDEST_COLUMN
        for cell in cells:
            cell.alignment = Alignment(wrap_text=True, vertical="top")


def _add_pictures(sheet: Any, paths: pd.Series, column: str) -> None:
    from openpyxl.drawing.image import Image

    for row, path in enumerate(paths, start=2):
        if picture := thumbnail(path, PICTURE_SIDE):
            sheet.add_image(image := Image(io.BytesIO(picture)), f"{column}{row}")
            sheet.row_dimensions[row].height = 0.75 * image.height + 4  # in points
