"""Making a project of a collection, and adding later ones, with any answers that they have."""

import json
from dataclasses import asdict, replace
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from b2m_torch._utils.limits import check_size
from b2m_torch._utils.options import usable_device
from b2m_torch.errors import InputError, note
from b2m_torch.features.encoders import Encoder
from b2m_torch.io.files import path_of, reading_source
from b2m_torch.io.tag_lists import Tags
from b2m_torch.items.collection import Collection, distinct_ids, later_answers, read_collection
from b2m_torch.items.labelled import Request, read_first
from b2m_torch.items.sources import read_later, read_source
from b2m_torch.labelling.sheets.reading import digest_of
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
    if not first.scheme.names:
        note("There are no tags yet. b2m themes proposes some, and b2m add takes your own.")
    if layout.text_columns and not layout.vector_width and encoder is None:
        note("With --encoder english or multilingual, a download, it would learn from meanings too.")


def add(folder: Path, pool: Any, embeddings: Any, labels: Tags | None, encoding: str | None, device: str) -> int:
    """A later pool and any new tags, or nothing. Gives the number of new items."""
    with transaction(folder) as store:
        layout, record, before = store.layout(), store.settings()["encoder"], store.tags()
    tags, table = before if labels is None else before.with_tags(labels), read_later(pool, layout, embeddings, encoding)
    with reading_source(pool):
        ids, y = distinct_ids(table, layout), later_answers(table, layout, tags.scheme)
        (found := replace(read_collection(table, layout), ids=ids, y=y)).items(tags.scheme)
    if encoder := encoder_for(layout, record, device):
        _ = encoder.loaded  # if its weights have changed, nothing is added
    found = _with_images(found, encoder, folder)
    with transaction(folder, write=True) as store, reading_source(pool):
        if store.tags().stored != before.stored:
            raise InputError("Another command has changed the tags meanwhile. Try again.")
        store.change_tags(tags)
        return _store_items(store, found, path_of(pool))


def _with_images(found: Collection, encoder: Encoder | None, folder: Path) -> Collection:
    """Images that came inside a table become files in the project."""
    result = readable_part(found, encoder, folder / "cache")
    for name, image in zip(found.cells.get(found.layout.image_column, ()), found.images or (), strict=True):
        if isinstance(image, bytes) and not (folder / name).exists():
            with replacing(folder / name) as draft:
                draft.write_bytes(image)
    return result


def _store_items(store: Store, collection: Collection, path: Path | None) -> int:
    """The number that were new. Those that the project has already are passed over, with their labels."""
    settings, layout, known_ids = store.settings(), collection.layout, store.ids()
    if layout.id_column and collection.ids is None:
        raise InputError(f"The project's ids come from the column {layout.id_column!r}, which is missing.")
    cells = [json.dumps(row, ensure_ascii=False) for row in collection.cells.to_numpy().tolist()]
    blocks = [collection.vectors[name] for name in settings["blocks"]]
    vectors = [row.tobytes() for row in np.hstack(blocks).astype(settings["vector_type"], copy=False)] if blocks else []

    is_compared = blocks and not layout.image_column  # an image's vector is rounded in another way in each batch
    contents = list(zip(cells, vectors if is_compared else repeat(b""), strict=False))
    known_contents = list(zip(store.cells(), store.vectors() if is_compared else repeat(b""), strict=False))
    if collection.ids is None:
        seen = set(known_contents)
        new = [i for i, content in enumerate(contents) if content not in seen]
        ids = [str(len(known_ids) + number) for number in range(1, len(new) + 1)]
    else:
        known = dict(zip(known_ids, known_contents, strict=True))
        for item_id, content in zip(collection.ids, contents, strict=True):
            if known.get(item_id, content) != content:
                raise InputError(f"The project has an item {item_id!r} already, with other content.")
        new = [i for i, item_id in enumerate(collection.ids) if item_id not in known]
        ids = [collection.ids[i] for i in new]
    if len(new) < len(contents):
        note(f"{len(contents) - len(new):,} of the rows are in the project already, and are left as they are.")
    check_size(rows=len(known_ids) + len(new))
    if not new:
        return 0

    store.add_items(ids, [cells[i] for i in new], [vectors[i] for i in new] if vectors else [])
    if collection.guesses is not None:
        guess_column.add_cells(store, len(known_ids), [collection.guesses[i] for i in new])
    y = collection.y[new]
    answered = np.flatnonzero(~np.isnan(y).all(1))
    verdicts = zip((len(known_ids) + answered).tolist(), to_verdicts(store.tags().spread(y[answered])), strict=True)
    about = {"path": path and str(path.resolve()), "digest": digest_of(path) if path and path.is_file() else None}
    # It counts as having a blank, so that no sheet ever takes its place.
    states.answer(store, [StoredAnswer(item, row, "", False) for item, row in verdicts], said="{}", n_blank=1, **about)
    return len(new)
