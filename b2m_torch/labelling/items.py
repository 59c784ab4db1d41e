"""Adding a collection's items, and their answers, to a project."""

import json
from pathlib import Path

import numpy as np

from b2m_torch._utils.limits import check_size
from b2m_torch.errors import InputError
from b2m_torch.io.collection import Collection
from b2m_torch.io.files import note
from b2m_torch.labelling.database import Records, to_verdicts
from b2m_torch.labelling.sheets import digest_of
from b2m_torch.labelling.teaching import record


def add_tags(records: Records, tags: dict[str, str]) -> None:
    rows = [(position, *tag) for position, tag in enumerate(tags.items(), start=len(records.tags()))]
    records.executemany("INSERT INTO tags VALUES (?, ?, ?)", rows)


def add_items(records: Records, collection: Collection, path: Path | None) -> int:
    """The number that were new. Those that the project has already are passed over, with their labels."""
    settings, start = records.settings(), records.n_items()
    if settings["id_column"] and collection.ids is None:
        raise InputError(f"The project's ids come from the column {settings['id_column']!r}, which is missing.")
    cells = [json.dumps(row, ensure_ascii=False) for row in collection.cells.to_numpy().tolist()]
    blocks = [collection.vectors[name] for name in settings["blocks"]]
    vectors = np.hstack(blocks).astype(settings["vector_type"], copy=False) if blocks else None
    is_compared = not settings["image_column"]  # an image's vector is rounded in another way in each batch
    contents = [
        (row, vectors[i].tobytes() if vectors is not None and is_compared else None) for i, row in enumerate(cells)
    ]

    query = "SELECT id, cells, numbers FROM items LEFT JOIN vectors ON item = position"
    known = {item_id: (row, numbers if is_compared else None) for item_id, row, numbers in records.execute(query)}
    if collection.ids is None:
        known_contents = set(known.values())
        new = [i for i, content in enumerate(contents) if content not in known_contents]
        ids = [str(start + number) for number in range(1, len(new) + 1)]
    else:
        for item_id, content in zip(collection.ids, contents, strict=True):
            if known.get(item_id, content) != content:
                raise InputError(f"The project has an item {item_id!r} already, with other content.")
        new = [i for i, item_id in enumerate(collection.ids) if item_id not in known]
        ids = [collection.ids[i] for i in new]
    if len(new) < len(contents):
        note(f"{len(contents) - len(new):,} of the rows are in the project already, and are left as they are.")
    check_size(rows=start + len(new))

    positions = range(start, start + len(new))
    records.executemany("INSERT INTO items VALUES (?, ?, ?)", zip(positions, ids, (cells[i] for i in new), strict=True))
    if vectors is not None:
        records.executemany("INSERT INTO vectors VALUES (?, ?)", enumerate((vectors[i].tobytes() for i in new), start))
    if collection.guesses is not None:
        records.executemany("INSERT INTO guesses VALUES (?, ?)", enumerate((collection.guesses[i] for i in new), start))
    y = collection.y[new]
    answered = np.flatnonzero(~np.isnan(y).all(1))
    if new:
        digest = digest_of(path) if path and path.is_file() else None  # with a blank, so that no sheet takes its place
        verdicts = dict(zip((start + answered).tolist(), to_verdicts(y[answered]), strict=True))
        record(records, verdicts, path=path and str(path.resolve()), digest=digest, said="{}", n_blank=1)
    return len(new)
