"""Sheets for people to fill in. None ever takes the place of a file that may hold answers."""

import io
import warnings
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from b2m_torch._utils.options import one_of
from b2m_torch.errors import InputError
from b2m_torch.io.cells import read_cells
from b2m_torch.io.files import note, reading
from b2m_torch.io.images import thumbnail
from b2m_torch.io.storage import replacing
from b2m_torch.io.table import column_key
from b2m_torch.io.tag_cells import tag_cells
from b2m_torch.io.workbooks import text_cell
from b2m_torch.io.writing import SUFFIXES, check_table_path, fill_file
from b2m_torch.labelling import label_studio
from b2m_torch.labelling.database import Records, to_verdicts
from b2m_torch.labelling.sheets import digest_of

HELP = "In labels, put ; between tags. Write none if no tag applies, and tag? if you are unsure of one."
BATCH_SUFFIXES = (*SUFFIXES, ".json")
WIDEST_COLUMN = 70
PICTURE_SIDE = 240


@dataclass(frozen=True)
class Form:
    """What a person needs beside the items' cells."""

    tags: dict[str, str]  # with their descriptions
    image_column: str | None


@dataclass(frozen=True)
class Batch:
    rows: np.ndarray  # the items' positions, (n,)
    items: pd.DataFrame
    form: Form
    suggested: np.ndarray  # (n, L)
    probabilities: np.ndarray | None  # (n, L); None if there is nothing to suggest from
    forecasts: np.ndarray | None  # (n, 3, L), the model's first; None before any answers
    n_labelled: int


def hand_out(records: Records, batch: Batch, path: Path | None) -> pd.DataFrame:
    """Record the batch, write it to `path`, and give it as a table."""
    if path is not None:
        check_sheet_path(records, path, BATCH_SUFFIXES)
    number = records.insert("batches", path=path and str(path.resolve()), n_labelled=batch.n_labelled)
    for i, (item, verdicts) in enumerate(zip(batch.rows.tolist(), to_verdicts(batch.suggested), strict=True)):
        forecasts = None if batch.forecasts is None else batch.forecasts[i].astype("<f4").tobytes()
        records.execute("INSERT INTO handouts VALUES (?, ?, ?, ?)", (number, item, verdicts, forecasts))
    suggested = "" if batch.probabilities is None else tag_cells(batch.suggested, list(batch.form.tags))
    table = batch.items.reset_index().assign(suggested=suggested, labels="")
    table.attrs["batch"] = number
    if path is not None:
        _write_tasks(batch, path) if path.suffix.lower() == ".json" else write_sheet(table, batch.form, path)
    return table


def check_output_path(records: Records, path: Path) -> None:
    """For tables that nobody fills in, which may replace an older one. A pool or a sheet is told by its content."""
    check_table_path(path)
    if not path.is_file():
        return
    names, pool_names = (
        set(map(column_key, _cells_of(path))),
        set(map(column_key, records.settings()["source_columns"])),
    )
    is_output = "itemid" in names and bool(names & {"source", "current"})
    is_input = {"itemid", "labels"} <= names or bool(pool_names and pool_names <= names)
    if records.column("SELECT 1 FROM lessons WHERE digest = ?", digest_of(path)) or (is_input and not is_output):
        raise InputError(f"{path} is this project's pool or one of its sheets. Choose another name.")


def check_sheet_path(records: Records, path: Path, suffixes: tuple[str, ...] = SUFFIXES) -> None:
    one_of("file type to write", path.suffix.lower(), suffixes)
    query = "SELECT 1 FROM lessons WHERE digest = ? AND n_blank = 0"
    if path.exists() and not (path.is_file() and (records.column(query, digest_of(path)) or _is_unused(records, path))):
        raise InputError(f"{path} is there already, and may hold answers. Choose another name, or move it away.")


def _is_unused(records: Records, path: Path) -> bool:
    """Whether it is what a killed command leaves: a blank sheet of which no item is out."""
    cells, ids = _cells_of(path), records.ids()
    if not {"item_id", "labels"} <= set(cells) or "given" in cells:
        return path.stat().st_size == 0
    free = set(ids) - {ids[item] for item in records.out()}
    return bool((cells["labels"] == "").all()) and free.issuperset(cells["item_id"])


def _cells_of(path: Path) -> pd.DataFrame:
    for key in ("item_id", None):
        with suppress(InputError), reading(path), warnings.catch_warnings(action="ignore"):
            return read_cells(path, key)
    return pd.DataFrame()


def write_sheet(table: pd.DataFrame, form: Form, path: Path) -> None:
    _set_aside(path)
    with replacing(path, overwrite=False) as draft:
        if path.suffix.lower() == ".xlsx":
            _write_workbook(table, form, draft)
        else:
            # Without the mark at its start, Excel takes UTF-8 for a local encoding.
            is_ascii = all(str(cell).isascii() for cell in [*table.columns, *table.to_numpy().flat, *form.tags])
            fill_file(table, draft, encoding="utf-8" if is_ascii else "utf-8-sig")


def _write_tasks(batch: Batch, path: Path) -> None:
    _set_aside(path)
    tags, image_column = list(batch.form.tags), batch.form.image_column
    content = label_studio.tasks(batch.items, tags, batch.suggested, batch.probabilities, image_column)
    with replacing(path, overwrite=False) as tasks, replacing(configuration_path(path)) as configuration:
        tasks.write_text(content, encoding="utf-8")
        configuration.write_text(label_studio.configuration(batch.form.tags, image_column), encoding="utf-8")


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

    book = Workbook()
    batch, help_sheet = book.active, book.create_sheet("Tags")
    batch.title, batch.freeze_panes = "Batch", "A2"
    for sheet, rows in ((batch, [table.columns, *table.to_numpy()]), (help_sheet, [[HELP], *form.tags.items()])):
        for row in rows:
            sheet.append([text_cell(sheet, str(value)) for value in row])
        for cell in sheet[1]:
            cell.font = Font(bold=True)
    for number, cells in enumerate(batch.columns, start=1):
        width = max(30 if cells[0].value == "labels" else 0, *(len(cell.value) + 3 for cell in cells))
        batch.column_dimensions[get_column_letter(number)].width = min(width, WIDEST_COLUMN)
        for cell in cells:
            # The format "@" keeps what is typed into a cell from becoming a number, a date or a formula.
            cell.number_format, cell.alignment = "@", Alignment(wrap_text=True, vertical="top")
    help_sheet.column_dimensions["A"].width = min(3 + max(map(len, form.tags)), WIDEST_COLUMN)
    if form.image_column:
        _add_pictures(batch, table[form.image_column], get_column_letter(table.shape[1] + 1))
    book.save(path)


def _add_pictures(sheet: Any, paths: pd.Series, column: str) -> None:
    from openpyxl.drawing.image import Image

    for row, path in enumerate(paths, start=2):
        if picture := thumbnail(path, PICTURE_SIDE):
            sheet.add_image(image := Image(io.BytesIO(picture)), f"{column}{row}")
            sheet.row_dimensions[row].height = 0.75 * image.height + 4  # in points
