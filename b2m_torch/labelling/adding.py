"""Making a project of a collection, and adding later ones, with any answers that they have."""

import json
from collections.abc import Iterable
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from b2m_torch._utils.limits import check_size
from b2m_torch._utils.options import usable_device
from b2m_torch.errors import InputError
from b2m_torch.features.encoders import full_name
from b2m_torch.io import collection as io
from b2m_torch.io.collection import Collection, Columns, Layout
from b2m_torch.io.files import note, path_of, reading_source, settling
from b2m_torch.io.guesses import read_guesses
from b2m_torch.io.tag_lists import described_tags
from b2m_torch.labelling.database import new_database, transaction
from b2m_torch.labelling.sheets import digest_of
from b2m_torch.labelling.store import Store
from b2m_torch.labelling.tag_set import TagSet, to_verdicts
from b2m_torch.tagger.steps import encoder_for, readable_part


class FirstPool(NamedTuple):
    path: Path | None
    tags: dict[str, str]
    layout: Layout
    found: Collection


def read_first(pool: Any, embeddings: Any, named: Columns, tags: dict[str, str] | None) -> FirstPool:
    """It decides the layout and, if none are given, the tags."""
    table, vectors = io.read_source(pool, embeddings, list_column=named.image)
    with reading_source(pool):
        named = replace(named, labels=io.choose_label_column(table, named.labels, named.guesses))
        tags = tags or described_tags(io.tags_in(table, named.labels))
        layout = io.choose_layout(table, vectors, list(tags), named)
        found = io.read_collection(table, vectors, layout, list(tags))
        read_guesses(found.guesses or [], list(tags))  # a bad one must leave no project behind
    return FirstPool(path_of(pool), tags, layout, found)


def create(folder: Path, pool: FirstPool, encoder_name: Any, device: str, **options: float) -> None:
    encoder = encoder_for(pool.layout, encoder_name and {"name": full_name(encoder_name)}, str(usable_device(device)))
    settings = pool.layout | {"encoder": encoder and encoder.record()} | options  # a wrong name fails here
    found = readable_part(pool.found, pool.layout, encoder, folder / "cache")
    is_single = all(block.dtype == np.float32 for block in found.vectors.values())
    settings |= {"blocks": {name: block.shape[1] for name, block in found.vectors.items()}}
    with new_database(folder, settings | {"vector_type": "<f4" if is_single else "<f8"}) as store:
        store.save_tags(TagSet().with_tags(pool.tags))
        _store_items(store, found, pool.path)
    note(io.summary(settings))
    if pool.layout["text_columns"] and not found.vectors and encoder is None:
        note("With --encoder english or multilingual, a download, it would learn from meanings too.")


def add(folder: Path, pool: Any, embeddings: Any, labels: str | Iterable[str] | None, device: str) -> int:
    """A later pool and any new tags, or nothing. Gives the number of new items."""
    with transaction(folder) as store:
        settings, tags = store.settings(), store.tags().names
    new_tags = {} if labels is None else described_tags(labels, tags)
    tags += new_tags
    with settling(named=[settings["source_columns"]]):
        table, vectors = io.read_source(pool, embeddings, list_column=io.list_column(settings))
    with reading_source(pool):
        found = io.read_collection(table, vectors, io.with_label_column(table, settings), tags)
        read_guesses(found.guesses or [], tags)
    if encoder := encoder_for(settings, settings["encoder"], device):
        _ = encoder.loaded  # if its weights have changed, nothing is added
    found = readable_part(found, settings, encoder, folder / "cache")
    with transaction(folder, write=True) as store, reading_source(pool):
        if store.tags().names + list(new_tags) != tags:
            raise InputError("Another command has changed the tags meanwhile. Try again.")
        store.save_tags(store.tags().with_tags(new_tags))
        return _store_items(store, found, path_of(pool))


def _store_items(store: Store, collection: Collection, path: Path | None) -> int:
    """The number that were new. Those that the project has already are passed over, with their labels."""
    settings, known_ids = store.settings(), store.ids()
    if settings["id_column"] and collection.ids is None:
        raise InputError(f"The project's ids come from the column {settings['id_column']!r}, which is missing.")
    cells = [json.dumps(row, ensure_ascii=False) for row in collection.cells.to_numpy().tolist()]
    blocks = [collection.vectors[name] for name in settings["blocks"]]
    vectors = [row.tobytes() for row in np.hstack(blocks).astype(settings["vector_type"], copy=False)] if blocks else []

    is_compared = blocks and not settings["image_column"]  # an image's vector is rounded in another way in each batch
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

    new_vectors, new_guesses = ([part[i] for i in new] if part else [] for part in (vectors, collection.guesses))
    store.add_items(ids, [cells[i] for i in new], new_vectors, new_guesses)  # type: ignore[arg-type]
    y = collection.y[new]
    answered = np.flatnonzero(~np.isnan(y).all(1))
    verdicts = zip((len(known_ids) + answered).tolist(), to_verdicts(store.tags().spread(y[answered])), strict=True)
    about = {"path": path and str(path.resolve()), "digest": digest_of(path) if path and path.is_file() else None}
    # It counts as having a blank, so that no sheet ever takes its place.
    store.add_lesson({item: (row, False) for item, row in verdicts}, said="{}", n_blank=1, **about)
    return len(new)
