"""Making a project of a collection, and adding later ones, with any answers that they have."""

import json
from collections import Counter, defaultdict
from dataclasses import asdict, replace
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from b2m_torch._utils.limits import check_size
from b2m_torch._utils.options import usable_device
from b2m_torch.data.scheme import Scheme
from b2m_torch.errors import InputError, how, listed, note
from b2m_torch.features.encoders import Encoder
from b2m_torch.io import tag_columns
from b2m_torch.io.files import path_of, reading_source
from b2m_torch.io.table import TEXT, Table
from b2m_torch.io.tag_cells import Answer
from b2m_torch.io.workbooks import as_quantity
from b2m_torch.items.collection import Collection, distinct_ids, later_columns, read_answers, read_collection
from b2m_torch.items.label_columns import Answered
from b2m_torch.items.labelled import Request, read_first
from b2m_torch.items.sources import read_source
from b2m_torch.labelling.sheets.reading import Sheet, digest_of
from b2m_torch.labelling.sheets.repeats import Statement
from b2m_torch.labelling.sheets.teaching import SheetImport
from b2m_torch.labelling.store import guess_column, states
from b2m_torch.labelling.store.database import new_database, transaction
from b2m_torch.labelling.store.queries import Store, StoredAnswer
from b2m_torch.labelling.store.tag_set import TagSet, to_verdicts
from b2m_torch.storage.atomic import replacing
from b2m_torch.tagger.encoding import encoder_for, readable_part


def create(folder: Path, pool: Any, request: Request, device: str, **settings: Any) -> None:
    table = read_source(pool, request.options, embeddings=request.embeddings, list_column=request.image_column)
    with reading_source(pool):
        first = read_first(table, request)
        layout = first.collection.layout
        found = replace(first.collection, ids=distinct_ids(table, layout))
        found.items(first.scheme)  # a bad guess must leave no project behind
    encoder = encoder_for(layout, request.encoder, str(usable_device(device)))
    settings |= asdict(layout) | {"encoder": encoder and encoder.record()}  # a wrong name fails here
    found = _with_images(found, encoder, folder)
    is_single = all(block.dtype == np.float32 for block in found.vectors.values())
    settings |= {"blocks": {name: block.shape[1] for name, block in found.vectors.items()}}
    with new_database(folder, settings | {"vector_type": "<f4" if is_single else "<f8"}) as store:
        store.save_tags(TagSet().with_tags(first.scheme) if first.scheme.names else TagSet())
        _store_items(store, found, path_of(pool))
    ids = f"ids come from {layout.id_column!r}" if layout.id_column else "items are numbered from 1"
    note(f"{layout.summary}, and {ids}.")
    if layout.outgoing_columns != layout.text_columns:
        only = listed(layout.outgoing_columns)
        note(f"An LLM or a report gets only {only}. {how('--text-column names others.', '')}".strip())
    if not first.scheme.names:
        note("There are no tags yet. b2m themes proposes some, and b2m add takes your own.")
    if layout.text_columns and not layout.vector_width and encoder is None:
        note("With --encoder english or multilingual, a download, it would learn from meanings too.")


def add(folder: Path, pool: Any, request: Request, device: str, *, override: bool) -> int:
    """A later pool, any new tags and any changed answers, or nothing. Gives the number of new items."""
    with transaction(folder) as store:
        layout, record, before = store.layout(), store.settings()["encoder"], store.tags()
    tags = before if request.labels is None else before.with_tags(request.labels)
    options = request.options.naming(layout.source_columns)
    table = read_source(pool, options, embeddings=request.embeddings, list_column=layout.list_column)
    with reading_source(pool):
        ids = distinct_ids(table, layout)
        answered = later_columns(table, layout, tags.scheme, request.label_column)
        y = read_answers(table, answered, tags.scheme, blank_is_none=request.blank_is_none)
        found = replace(read_collection(table, layout), ids=ids, y=y)
        found.items(tags.scheme)  # a bad guess must add nothing
    if encoder := encoder_for(layout, record, device):
        _ = encoder.loaded  # if its weights have changed, nothing is added
    found = _with_images(found, encoder, folder)
    with transaction(folder, write=True) as store, reading_source(pool):
        if store.tags().stored != before.stored:
            raise InputError("Another command has changed the tags meanwhile. Try again.")
        store.change_tags(tags)
        known = _store_items(store, found, path_of(pool))
        if known:
            statements = _statements(table, answered, tags.scheme, found, known)
            result = statements and SheetImport(store).teach_pool(_as_sheet(pool), statements, override=override)
            outcome = " ".join(str(result or "").splitlines())
            note(f"{len(known):,} of the rows are in the project already. {outcome}".strip())
        return len(found.cells) - len(known)


def _statements(
    table: Table, answered: Answered, scheme: Scheme, found: Collection, known: dict[int, int]
) -> dict[int, Statement]:
    """What the rows say of known items. Yes/no columns speak only of the tags that they give or refuse."""
    numbers = found.cells.index
    typed: list[Answer | None] = [None] * len(numbers)
    if answered.tag_column:
        typed, _ = tag_columns.read_answers(table.text(answered.tag_column).loc[numbers], scheme.names)
    times = table.cells.attrs.get("times", {})
    statements: dict[int, Statement] = {}
    unused = []
    for row, item in known.items():
        y = found.y[row]
        if np.isnan(y).all():
            continue
        answer = typed[row] or Answer(np.flatnonzero(y == 1).tolist(), [], np.flatnonzero(y == 0).tolist())
        if statements.setdefault(item, Statement(answer, times.get(numbers[row]))).answer != answer:
            unused.append(f"row {numbers[row]}")
    if unused:
        note(f"The same item has other tags in an earlier row, which count in place of these: {listed(unused)}.")
    return statements


def _as_sheet(pool: Any) -> Sheet:
    """Where a pool's answers come from. Its rows have been read and matched already."""
    no_rows = pd.Series([], dtype=TEXT)
    return Sheet("the pool", no_rows, no_rows, pd.DataFrame(), **_about(path_of(pool)), is_pool=True)


def _about(path: Path | None) -> dict[str, Any]:
    return {"path": path and str(path.resolve()), "digest": digest_of(path) if path and path.is_file() else None}


def _with_images(found: Collection, encoder: Encoder | None, folder: Path) -> Collection:
    """Images that came inside a table become files in the project."""
    result = readable_part(found, encoder, folder / "cache")
    for name, image in zip(found.cells.get(found.layout.image_column, ()), found.images or (), strict=True):
        if isinstance(image, bytes) and not (folder / name).exists():
            with replacing(folder / name) as draft:
                draft.write_bytes(image)
    return result


def _store_items(store: Store, collection: Collection, path: Path | None) -> dict[int, int]:
    """Store the new items with their answers. Gives the item that each of the other rows is."""
    settings, layout, known_ids = store.settings(), collection.layout, store.ids()
    if layout.id_column and collection.ids is None:
        raise InputError(f"The project's ids come from the column {layout.id_column!r}, which is missing.")
    cells = [json.dumps(row, ensure_ascii=False) for row in collection.cells.to_numpy().tolist()]
    blocks = [collection.vectors[name] for name in settings["blocks"]]
    vectors = [row.tobytes() for row in np.hstack(blocks).astype(settings["vector_type"], copy=False)] if blocks else []

    known = _known_rows(store, collection.ids, cells, vectors) if known_ids else {}
    new = [row for row in range(len(cells)) if row not in known]
    if collection.ids is None:
        ids = [str(len(known_ids) + number) for number in range(1, len(new) + 1)]
    else:
        ids = [collection.ids[row] for row in new]
    check_size(rows=len(known_ids) + len(new))
    if not new:
        return known

    store.add_items(ids, [cells[i] for i in new], [vectors[i] for i in new] if vectors else [])
    if collection.guesses is not None:
        guess_column.add_cells(store, len(known_ids), [collection.guesses[i] for i in new])
    y = collection.y[new]
    answered = np.flatnonzero(~np.isnan(y).all(1))
    verdicts = zip((len(known_ids) + answered).tolist(), to_verdicts(store.tags().spread(y[answered])), strict=True)
    answers = [StoredAnswer(item, row, "", False) for item, row in verdicts]
    # It counts as having a blank, so that no sheet ever takes its place.
    states.answer(store, answers, said="{}", n_blank=1, **_about(path))
    return known


def _known_rows(store: Store, ids: list[str] | None, cells: list[str], vectors: list[bytes]) -> dict[int, int]:
    """The item of each row that the project has: by its id or, without ids, by its content."""
    is_compared = vectors and not store.layout().image_column  # an image's vector is rounded anew in each batch
    contents = zip(cells, vectors if is_compared else repeat(b""), strict=False)
    stored = list(zip(store.cells(), store.vectors() if is_compared else repeat(b""), strict=False))
    known = {}
    if ids is not None:
        positions = {item_id: item for item, item_id in enumerate(store.ids())}
        for row, (item_id, content) in enumerate(zip(ids, contents, strict=True)):
            if item_id in positions:
                known[row] = positions[item_id]
                if _identity(*content) != _identity(*stored[known[row]]):
                    raise InputError(f"The project has an item {item_id!r} already, with other content.")
        return known

    copies = defaultdict(list)
    for item, content in enumerate(stored):
        copies[_identity(*content)].append(item)
    n_seen = Counter[tuple[object, ...]]()
    for row, content in enumerate(contents):
        identity = _identity(*content)
        if items := copies.get(identity):
            known[row] = items[min(n_seen[identity], len(items) - 1)]  # copies are paired in their order
            n_seen[identity] += 1
    return known


def _identity(cells: str, vector: bytes) -> tuple[object, ...]:
    """An item's content, with numbers by their values: a workbook gives 19.90 back as 19.9."""
    values = [cell if (number := as_quantity(cell)) is None else float(f"{number:.15g}") for cell in json.loads(cells)]
    return *values, vector
