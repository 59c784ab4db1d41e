"""Adding a collection's items, and their answers, to a project."""

import json
from itertools import repeat
from pathlib import Path

import numpy as np

from b2m_torch._utils.limits import check_size
from b2m_torch.errors import InputError
from b2m_torch.io.collection import Collection
from b2m_torch.io.files import note
from b2m_torch.labelling.sheets import digest_of
from b2m_torch.labelling.store import Store
from b2m_torch.labelling.tag_set import to_verdicts


def add_items(store: Store, collection: Collection, path: Path | None) -> int:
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
