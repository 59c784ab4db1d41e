"""A project's items and their features: all that no answer changes."""

import hashlib
import json
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from b2m_torch._utils.progress import report
from b2m_torch.data.rows import Rows
from b2m_torch.data.views import Hints, Views
from b2m_torch.errors import InputError
from b2m_torch.features.item_views import ItemViews
from b2m_torch.features.kernel import RowKernel
from b2m_torch.io.collection import Collection
from b2m_torch.io.table import folded
from b2m_torch.io.tensor_files import packed, unpacked
from b2m_torch.labelling.cache import Cache
from b2m_torch.labelling.store import Store, item_table
from b2m_torch.tagger.steps import encoder_for


class Contents:
    """It reads all that it needs at once, so no slow step holds up a writer."""

    def __init__(self, store: Store, device: str) -> None:
        self.cache, self._tags = Cache(store.folder / "cache"), store.tags()
        self.settings: dict[str, Any] = store.settings() | {"aliases": self._tags.aliases}
        self.ids, self._cells, self._guesses = store.ids(), store.cells(), store.guesses()
        self._vectors = bytearray().join(store.vectors())
        self.encoder = encoder_for(self.settings, self.settings["encoder"], device)

    def is_current(self, store: Store) -> bool:
        """Items are only ever added, so their number tells."""
        tags = store.tags()
        is_same = (tags.descriptions, tags.aliases) == (self._tags.descriptions, self._tags.aliases)
        return is_same and store.n_items() == len(self.ids)

    def items(self, positions: Any = None) -> pd.DataFrame:
        """The items' own columns, indexed by their ids."""
        rows = range(len(self.ids)) if positions is None else positions
        return item_table([self.ids[row] for row in rows], [self._cells[row] for row in rows], self.settings["columns"])

    def position(self, item_id: object) -> int:
        if str(item_id) not in self.ids:
            raise InputError(f"No item has the id {str(item_id)!r}.")
        return self.ids.index(str(item_id))

    def with_phrase(self, phrase: str) -> np.ndarray:
        """(M,) whether an item's cells have it, in any letter case and with any spaces. A scan needs no index."""
        if not (wanted := folded(phrase)):
            raise InputError("The search has no phrase.")
        return np.array([wanted in text for text in self._folded], bool)

    def collection(self, positions: np.ndarray | None = None) -> Collection:
        rows, widths = slice(None) if positions is None else positions, self.settings["blocks"]
        numbers = np.frombuffer(self._vectors, self.settings["vector_type"]).reshape(len(self.ids), -1)[rows]
        blocks = np.split(numbers, np.cumsum(list(widths.values()), dtype=int), axis=1)
        cells, vectors = self.items(positions), dict(zip(widths, blocks, strict=False))
        guesses = np.array(self._guesses, object)[rows].tolist() if self._guesses else None
        return Collection(cells.index.tolist(), cells, vectors, guesses, np.empty((len(cells), 0)))

    @property
    def views(self) -> ItemViews:
        return self._features[0]

    @property
    def pool(self) -> Rows:
        """The items' features, with all that the pool decides alone worked out."""
        return self._features[1]

    @cached_property
    def key(self) -> str:
        """Of all that decides the features."""
        encoder = self.encoder and self.encoder.record()["weights"]
        about = [self.settings["text_columns"], self._tags.descriptions, encoder, self._guesses, self._tags.aliases]
        digest = hashlib.sha256(json.dumps(about).encode() + self._vectors)
        digest.update("".join(self._cells).encode())
        return digest.hexdigest()

    @cached_property
    def _folded(self) -> list[str]:
        return ["\n".join(map(folded, row)) for row in json.loads(f"[{','.join(self._cells)}]")]

    @cached_property
    def _features(self) -> tuple[ItemViews, Rows]:
        views, kernel = ItemViews(self._tags.descriptions, self.encoder), RowKernel()
        if kept := self.cache.get("pool", self.key):
            views.load_state(kept["statistics"])
            kernel.load_state_dict(kept["kernel"])
            blocks = {name: Rows(unpacked(block)) for name, block in kept["blocks"].items()}
            for name, block in blocks.items():
                block.keys = unpacked(kept["keys"][name])
            pool = blocks.get("") or Views(hints=kept["hints"] and Hints(*map(unpacked, kept["hints"])), **blocks)
        else:
            report("Comparing the items with the tags")
            pool = views(self.collection().items(self.settings, self._tags.names), self.cache.folder)
            report("Finding what the items have in common")
        kernel.fit(pool)  # every later fit to this pool finds the principal axes done
        if not kept:
            value = {
                "statistics": views.state(),
                "kernel": kernel.state_dict(),
                "blocks": {name: packed(block.matrix) for name, block in pool.blocks.items()},
                "keys": {name: packed(block.keys) for name, block in pool.blocks.items()},
                "hints": pool.hints and list(map(packed, pool.hints)),
            }
            self.cache.put("pool", self.key, value)
        return views, pool
