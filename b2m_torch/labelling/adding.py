"""Making a project of a collection, and adding later ones, with any answers that they have."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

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
from b2m_torch.items.collection import Collection, distinct_ids, later_columns, read_answers, read_collection
from b2m_torch.items.label_columns import Answered
from b2m_torch.items.labelled import Request, read_first
from b2m_torch.items.layout import Layout
from b2m_torch.items.sources import read_source
from b2m_torch.labelling.known_items import Matching, stored_cells, stored_vectors
from b2m_torch.labelling.sheets.reading import Sheet, digest_of
from b2m_torch.labelling.sheets.repeats import Statement
from b2m_torch.labelling.sheets.teaching import SheetImport
from b2m_torch.labelling.store import guess_column, lent_ids, states
from b2m_torch.labelling.store.answers import Answers
from b2m_torch.labelling.store.database import new_database, transaction
from b2m_torch.labelling.store.queries import Filling, Store, StoredAnswer
from b2m_torch.labelling.store.tag_set import TagSet, to_verdicts
from b2m_torch.storage.atomic import replacing
from b2m_torch.tagger.encoding import encoder_for, readable_part


class Survey(NamedTuple):
    """How the rows of a later pool stand to the project's items. An id clashes if an item with other content has it."""

    n_new: int
    n_known: int
    n_differing: int  # of the known ones, whose answers are not those that stand
    clashing: list[str]  # the ids of the other rows
    free_ids: dict[str, str]  # to use in the place of those, and of any whose row was added under such an id before


class Added(NamedTuple):
    """What a later pool has changed."""

    items: list[int]  # that are new, or are back after their adding was undone
    lessons: list[int]  # with its answers for the other items
    fillings: list[Filling]
    returned: list[int]  # those of the items whose earlier adding had been undone


def create(
    folder: Path,
    pool: Any,
    request: Request,
    device: str,
    *,
    seed: int = 0,
    overlap: float = 0.0,
    finish: Callable[[Store], None] | None = None,
) -> None:
    """`finish` is the last step before the project appears. If it fails or is stopped, there is none."""
    settings: dict[str, Any] = {"seed": seed, "overlap": overlap}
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
        if finish:
            finish(store)
    ids = f"ids come from {layout.id_column!r}" if layout.id_column else "items are numbered from 1"
    note(f"{layout.summary}, and {ids}.")
    if layout.outgoing_columns != layout.text_columns:
        only = listed(layout.outgoing_columns)
        note(f"An LLM or a report gets only {only}. {how('--text-column names others.', '')}".strip())
    if not first.scheme.names:
        note("There are no tags yet. b2m themes proposes some, and b2m add takes your own.")
    if layout.text_columns and not layout.vector_width and encoder is None:
        note("With --encoder english or multilingual, a download, it would learn from meanings too.")


def survey(folder: Path, pool: Any, request: Request) -> Survey:
    """It changes nothing."""
    with transaction(folder) as store:
        layout = store.layout()
        answers = Answers(store)  # now, so that they have the tags by which the pool is read
    _, _, found = _read_later(folder, pool, request, layout, answers.tags.scheme)
    with transaction(folder) as store, reading_source(pool):
        matching = Matching(store, found)
        withdrawn = store.withdrawn()
        if found.ids is None:
            known = {row: item for row, item in matching.known_rows().items() if item not in withdrawn}
            return Survey(len(found.cells) - len(known), len(known), _n_differing(answers, found, known), [], {})

        stored = matching.positions
        present = {item_id for item_id, item in stored.items() if item not in withdrawn}
        free_ids, clashing = {}, []
        in_the_file = set(found.ids)
        for row, item_id in enumerate(found.ids):
            if matching.has(item_id, row):
                continue
            others = (f"{item_id} ({number})" for number in count(2))
            unused = (own for own in others if own not in in_the_file)
            free = next(own for own in unused if own not in stored or matching.has(own, row))
            if item_id in present or free in stored:  # a row that once got another id keeps it, though its own is free
                free_ids[item_id] = free
            if item_id in present and free not in present:
                clashing.append(item_id)
        ids = enumerate(free_ids.get(own, own) for own in found.ids)
        known = {row: stored[item_id] for row, item_id in ids if item_id in present}
        n_new = len(found.ids) - len(known) - len(clashing)
        return Survey(n_new, len(known), _n_differing(answers, found, known), clashing, free_ids)


def _n_differing(answers: Answers, found: Collection, known: dict[int, int]) -> int:
    """The known rows that say the opposite of what stands, on some tag."""
    standing = answers.of(np.array(list(known.values()), np.int64))
    return int((found.y[list(known)] == 1 - standing).any(1).sum())


def add(
    folder: Path,
    pool: Any,
    request: Request,
    device: str,
    *,
    override: bool,
    other_ids: Mapping[str, str] | None = None,
    left_out: Sequence[str] = (),
    finish: Callable[[Store, Added], None] | None = None,
) -> int:
    """A later pool, any new tags and any changed answers, or nothing. Gives the number of new items.

    `other_ids` and `left_out` go by the ids that the rows have in the pool. `finish` is the transaction's last step.
    """
    with transaction(folder) as store:
        layout, record, before = store.layout(), store.settings()["encoder"], store.tags()
    tags = before if request.labels is None else before.with_tags(request.labels)
    table, answered, found = _read_later(folder, pool, request, layout, tags.scheme)
    if left_out:
        found = found[np.flatnonzero(~pd.Index(found.ids).isin(left_out))]
    if other_ids and found.ids:
        found = replace(found, ids=[other_ids.get(own, own) for own in found.ids])
    if encoder := encoder_for(layout, record, device):
        _ = encoder.loaded  # if its weights have changed, nothing is added
    found = _with_images(found, encoder, folder)
    with transaction(folder, write=True) as store, reading_source(pool):
        if store.tags().stored != before.stored:
            raise InputError("Another command has changed the tags meanwhile. Try again.")
        store.change_tags(tags)
        n_before = store.n_items()
        withdrawn = store.withdrawn()
        if withdrawn:
            lent_ids.lend(store, Matching(store, found).displaced())
            lent_ids.take_back(store, Matching(store, found).returning())
        matching = Matching(store, found)
        known = matching.known_rows()
        if fillings := matching.fill_blanks(known):
            note(f"Blank cells were filled in for {len(fillings):,} of the project's items.")
        _store_items(store, found, path_of(pool), known)
        back = sorted(withdrawn.intersection(known.values()))
        states.withdraw(store, back, restore=True)
        known = {row: item for row, item in known.items() if item not in withdrawn}
        last_lesson = store.last_lesson()
        if known:
            statements = _statements(table, answered, tags.scheme, found, known)
            result = statements and SheetImport(store).teach_pool(_as_sheet(pool), statements, override=override)
            outcome = " ".join(str(result or "").splitlines())
            note(f"{len(known):,} of the rows are in the project already. {outcome}".strip())
        lessons = [*range(last_lesson + 1, store.last_lesson() + 1)]
        added = Added([*back, *range(n_before, store.n_items())], lessons, fillings, back)
        if finish:
            finish(store, added)
        return len(added.items)


def _read_later(
    folder: Path, pool: Any, request: Request, layout: Layout, scheme: Scheme
) -> tuple[Table, Answered, Collection]:
    options = request.options.naming(layout.source_columns)
    table = read_source(pool, options, embeddings=request.embeddings, list_column=layout.list_column)
    with reading_source(pool):
        ids = distinct_ids(table, layout)
        answered = later_columns(table, layout, scheme, request.label_column)
        y = read_answers(table, answered, scheme, blank_is_none=request.blank_is_none)
        found = replace(read_collection(table, layout), ids=ids, y=y)
        found.items(scheme)  # a bad guess must add nothing
        _require_ids(found)
    if (path := path_of(pool)) and (path.is_dir() or table.cells.attrs.get("is_document")):
        with transaction(folder) as store:
            found = Matching(store, found).with_known_paths(table.folder)
    return table, answered, found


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


def _store_items(store: Store, collection: Collection, path: Path | None, known: Container[int] = ()) -> None:
    """Store the items with their answers, but for the `known` rows."""
    known_ids = store.ids()
    cells = stored_cells(collection)
    vectors = stored_vectors(store, collection)

    new = [row for row in range(len(cells)) if row not in known]
    if collection.ids is None:
        ids = [str(len(known_ids) + number) for number in range(1, len(new) + 1)]
    else:
        ids = [collection.ids[row] for row in new]
    check_size(rows=len(known_ids) + len(new))
    if not new:
        return

    store.add_items(ids, [cells[i] for i in new], [vectors[i] for i in new] if vectors else [])
    if collection.guesses is not None:
        guess_column.add_cells(store, len(known_ids), [collection.guesses[i] for i in new])
    y = collection.y[new]
    answered = np.flatnonzero(~np.isnan(y).all(1))
    verdicts = zip((len(known_ids) + answered).tolist(), to_verdicts(store.tags().spread(y[answered])), strict=True)
    answers = [StoredAnswer(item, row, "", False) for item, row in verdicts]
    # It counts as having a blank, so that no sheet ever takes its place.
    states.answer(store, answers, said="{}", n_blank=1, **_about(path))


def _require_ids(collection: Collection) -> None:
    if (column := collection.layout.id_column) and collection.ids is None:
        raise InputError(f"The project's ids come from the column {column!r}, which is missing.")
