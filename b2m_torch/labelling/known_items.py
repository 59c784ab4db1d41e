"""Which rows of a later pool are items that the project has already."""

import json
import os
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np

from b2m_torch.errors import InputError
from b2m_torch.io.table import MISSING
from b2m_torch.io.workbooks import as_quantity
from b2m_torch.items.collection import Collection
from b2m_torch.labelling.store import lent_ids
from b2m_torch.labelling.store.queries import Filling, Store

FEWEST_IN_A_RUN = 10  # rows with no ids that must repeat the project's items in their order, to be taken for them


class Content(NamedTuple):
    """An item's, with numbers by their values: a workbook gives 19.90 back as 19.9."""

    values: tuple[str | float, ...]
    vector: bytes

    @classmethod
    def of(cls, cells: str, vector: bytes) -> "Content":
        return cls(tuple(map(_value, json.loads(cells))), vector)


class Matching:
    """A later pool's rows beside the project's items. Both are known by their positions."""

    def __init__(self, store: Store, collection: Collection) -> None:
        self._store = store
        self._collection = collection
        self.positions = {item_id: item for item, item_id in enumerate(store.ids())}
        layout, settings = store.layout(), store.settings()
        # An image's vector is rounded anew in each batch.
        self._are_vectors_compared = bool(settings["blocks"]) and not layout.image_column
        self._settings = settings
        self._n_fillings = settings.get("n_fillings", 0)
        self._can_be_filled = [name not in (*layout.text_columns, layout.image_column) for name in layout.columns]

    def is_same(self, row: int, item: int) -> bool:
        """Whether they have the same content, but for cells beside the texts that either leaves blank."""
        new, old = self._rows[row], self._items[item]
        if new == old:
            return True
        cells = zip(new.values, old.values, self._can_be_filled, strict=True)
        if not all(one == other or (can and (_is_blank(one) or _is_blank(other))) for one, other, can in cells):
            return False
        # An item keeps its vector when a cell is filled in, as its checks and a teacher's guesses are found by it.
        has_other_blanks = new.values != old.values or self._n_fillings > 0
        return has_other_blanks and self._without_metadata(new.vector) == self._without_metadata(old.vector)

    def fill_blanks(self, known: dict[int, int]) -> list[Filling]:
        """Give the item of each known row the cells that it lacks. Gives those items that gain some."""
        differing = {row: item for row, item in known.items() if self._rows[row].values != self._items[item].values}
        if not differing:
            return []
        rows, items = stored_cells(self._collection), self._store.cells()
        changes = []
        for row, item in differing.items():
            cells = zip(json.loads(rows[row]), json.loads(items[item]), strict=True)
            filled = [new if _is_blank(old) and not _is_blank(new) else old for new, old in cells]
            if filled != json.loads(items[item]):
                changes.append(Filling(item, items[item], json.dumps(filled, ensure_ascii=False)))
        self._store.change_cells({change.item: change.after for change in changes})
        return changes

    def displaced(self) -> list[int]:
        """The items whose adding was undone, and whose ids these rows have with other content."""
        withdrawn = self._store.withdrawn()
        items = ((row, self.positions.get(item_id, -1)) for row, item_id in enumerate(self._collection.ids or ()))
        return [item for row, item in items if item in withdrawn and not self.is_same(row, item)]

    def returning(self) -> list[int]:
        """The items that have lent their ids, and that these rows bring back, as no other item has those ids now."""
        rows = {item_id: row for row, item_id in enumerate(self._collection.ids or ())}
        free = {item: own for item, own in lent_ids.lent(self._store).items() if own not in self.positions}
        return [item for item, own in free.items() if own in rows and self.is_same(rows[own], item)]

    def has(self, item_id: str, row: int) -> bool:
        """Whether the project has this row under that id."""
        return item_id in self.positions and self.is_same(row, self.positions[item_id])

    def known_rows(self) -> dict[int, int]:
        """The item of each row that the project has: by its id or, without ids, by its content."""
        if not self.positions:
            return {}
        ids = self._collection.ids
        if ids is None:
            return self._by_content() | self._by_order()
        known = {row: self.positions[item_id] for row, item_id in enumerate(ids) if item_id in self.positions}
        for row, item in known.items():
            if not self.is_same(row, item):
                raise InputError(f"The project has an item {ids[row]!r} already, with other content.")
        return known

    def with_known_paths(self, folder: Path) -> Collection:
        """The collection, whose ids are paths within this folder, with the ids that the project has for its files.

        Those depend on the folder that was named then. So a file is known by its content, and any end of its full path.
        """
        ids = list(self._collection.ids or ())
        known = {own for row, own in enumerate(ids) if self.has(own, row)}
        taken = set(known)
        for row, own in enumerate(ids):
            if own in known:
                continue
            parts = Path(os.path.abspath(folder / own)).parts  # noqa: PTH100  (links stay as they are)
            ends = ("/".join(parts[start:]) for start in range(1, len(parts)))
            if found := next((end for end in ends if end not in taken and self.has(end, row)), None):
                ids[row] = found
                taken.add(found)
        return replace(self._collection, ids=ids) if ids else self._collection

    def _without_metadata(self, vector: bytes) -> bytes:
        """A stored vector without the numbers that were made of the item's cells."""
        if not vector:
            return vector
        blocks = self._settings["blocks"]
        is_kept = np.repeat([name != "metadata" for name in blocks], list(blocks.values()))
        return np.frombuffer(vector, self._settings["vector_type"])[is_kept].tobytes()

    def _by_content(self) -> dict[int, int]:
        copies = defaultdict(list)
        for item, content in enumerate(self._items):
            copies[content].append(item)
        known = {}
        n_seen = Counter[Content]()
        for row, content in enumerate(self._rows):
            if items := copies.get(content):
                known[row] = items[min(n_seen[content], len(items) - 1)]  # copies are paired in their order
                n_seen[content] += 1
        return known

    def _by_order(self) -> dict[int, int]:
        """The first rows, if they repeat a run of the items. One row alone may be a new item with the same text."""
        n_items = len(self._items)
        for start in range(n_items):
            length = min(len(self._rows), n_items - start)
            if length < min(FEWEST_IN_A_RUN, n_items):
                break
            if all(self.is_same(row, start + row) for row in range(length)):
                return {row: start + row for row in range(length)}
        return {}

    @cached_property
    def _rows(self) -> list[Content]:
        vectors = stored_vectors(self._store, self._collection) if self._are_vectors_compared else repeat(b"")
        return list(map(Content.of, stored_cells(self._collection), vectors))

    @cached_property
    def _items(self) -> list[Content]:
        vectors = self._store.vectors() if self._are_vectors_compared else repeat(b"")
        return list(map(Content.of, self._store.cells(), vectors))


def stored_cells(collection: Collection) -> list[str]:
    """Each row's cells, as they are stored."""
    return [json.dumps(row, ensure_ascii=False) for row in collection.cells.to_numpy().tolist()]


def stored_vectors(store: Store, collection: Collection) -> list[bytes]:
    """Each row's numbers, as they are stored, or none if the project has none."""
    settings = store.settings()
    blocks = [collection.vectors[name] for name in settings["blocks"]]
    return [row.tobytes() for row in np.hstack(blocks).astype(settings["vector_type"], copy=False)] if blocks else []


def _value(cell: str) -> str | float:
    number = as_quantity(cell)
    return cell if number is None else float(f"{number:.15g}")


def _is_blank(cell: str | float) -> bool:
    return isinstance(cell, str) and cell.lower() in MISSING
