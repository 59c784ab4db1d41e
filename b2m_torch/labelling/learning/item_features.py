"""A project's items and their features: all that no answer changes."""

import hashlib
import json
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from b2m_torch._utils.progress import report
from b2m_torch.data.items import Items
from b2m_torch.data.rows import Hints, Rows
from b2m_torch.data.texts import readable
from b2m_torch.data.theme_words import is_word_list
from b2m_torch.data.views import Views
from b2m_torch.errors import InputError, how
from b2m_torch.features.encoders import TextEncoder
from b2m_torch.features.featuriser import Featuriser
from b2m_torch.features.kernel import RowKernel
from b2m_torch.features.name_hints import is_code, spoken
from b2m_torch.features.passages import LONG_FROM, Cut, Passages
from b2m_torch.features.vector_cache import encoded
from b2m_torch.io.table import folded
from b2m_torch.items.collection import Collection
from b2m_torch.labelling.learning.cache import Cache
from b2m_torch.labelling.store import themes
from b2m_torch.labelling.store.queries import REMOVED, Store, item_table
from b2m_torch.predictor.cases import Cases
from b2m_torch.storage.tensor_files import packed, unpacked
from b2m_torch.tagger.arguments import made_up, read_items
from b2m_torch.tagger.cascade import outgoing_texts
from b2m_torch.tagger.encoding import encoder_for
from b2m_torch.tagger.fitted import are_empty


class _Features(NamedTuple):
    """What the cache keeps."""

    featuriser: Featuriser
    pool: Rows
    passages: Passages | None  # of the pool
    digests: np.ndarray  # of all items


class ItemFeatures:
    """It reads all that it needs at once, so no slow step holds up a writer. Removed items shape nothing."""

    def __init__(self, store: Store, device: str) -> None:
        self.folder, self.cache = store.folder, Cache(store.folder / "cache")
        self.layout, self._settings, self._basis = store.layout(), store.settings(), _basis(store)
        self._tags = store.tags()
        self._scheme = self._tags.scheme
        self._made_up: tuple[list[str], Rows | None] = [], None
        self.ids, self._cells = store.ids(), store.cells()
        self._vectors = bytearray().join(store.vectors())
        self.themes = themes.every(store)
        self.present = np.delete(np.arange(len(self.ids)), self._basis[-1])  # the positions of the pool's rows
        self.encoder = encoder_for(self.layout, self._settings["encoder"], device)

    def is_current(self, store: Store) -> bool:
        has_the_same_cells = store.settings().get("n_fillings") == self._settings.get("n_fillings")
        return has_the_same_cells and _basis(store) == self._basis

    def items(self, positions: Any = None) -> pd.DataFrame:
        """The items' own columns, indexed by their ids."""
        rows = range(len(self.ids)) if positions is None else positions
        return item_table([self.ids[row] for row in rows], [self._cells[row] for row in rows], self.layout, self.folder)

    def as_read(self, positions: Any) -> pd.DataFrame:
        return self.layout.as_read(self.items(positions))

    def position(self, item_id: object) -> int:
        if str(item_id) not in self.ids:
            raise InputError(f"No item has the id {str(item_id)!r}.")
        return self.ids.index(str(item_id))

    def with_phrase(self, phrase: str) -> np.ndarray:
        """(M,) whether an item's cells have it, in any letter case and with any spaces. A scan needs no index."""
        if not (wanted := folded(phrase)):
            raise InputError("The search has no phrase.")
        return np.array([wanted in text for text in self._folded], bool)

    def collection(self, positions: np.ndarray) -> Collection:
        widths = self._settings["blocks"]
        numbers = np.frombuffer(self._vectors, self._settings["vector_type"]).reshape(len(self.ids), -1)[positions]
        blocks = np.split(numbers, np.cumsum(list(widths.values()), dtype=int), axis=1)
        cells, vectors = self.items(positions), dict(zip(widths, blocks, strict=False))
        return Collection(self.layout, cells.index.tolist(), cells, vectors, None, np.empty((len(cells), 0)))

    @property
    def featuriser(self) -> Featuriser:
        return self._features.featuriser

    @property
    def pool(self) -> Rows:
        """The features of the items that are `present`, with all that they decide alone worked out."""
        return self._features.pool

    @property
    def passages(self) -> Passages | None:
        """Of the pool, if its texts are long enough to be learned from by passages."""
        return self._features.passages

    @property
    def has_long_texts(self) -> bool:
        """Whether the texts have so many passages that picks and drift go by those."""
        return self.passages is not None and bool(self.passages.sizes.mean() >= LONG_FROM)

    def places(self, positions: np.ndarray) -> np.ndarray:
        """In the pool, of those of these items that are present."""
        return np.searchsorted(self.present, positions[np.isin(positions, self.present, kind="table")])

    def rows(self, positions: Any) -> Rows:
        """Of any items."""
        return self._with_passages(positions)[0]

    def _with_passages(self, positions: Any) -> tuple[Rows, Passages | None]:
        if positions is self.present:
            return self.pool, self.passages
        positions = np.asarray(positions, np.int64)
        places = self.places(positions)
        if len(places) == len(positions):
            return self.pool[places], None if self.passages is None else self.passages[places]
        return self.featuriser.with_passages(self.collection(positions).items(self._scheme), self.cache.folder)

    def cases(self, positions: np.ndarray) -> Cases:
        """Any items, as a predictor takes them, but without their texts."""
        rows, passages = self._with_passages(positions)
        return Cases(rows, self.digests[positions], are_empty(rows, self.layout), numbers=positions, passages=passages)

    def check_takes_texts(self) -> None:
        if not self.layout.text_columns or self.layout.image_column or self.layout.vector_width:
            raise InputError("Made-up examples are texts, and this project learns from images, embeddings or numbers.")

    def of_texts(self, texts: list[str]) -> Rows | None:
        """Of made-up items, whose other columns are blank."""
        if texts != self._made_up[0]:
            items = read_items(made_up(texts, self.layout), None, self.layout, self._scheme)
            self._made_up = texts, self.featuriser(items, self.cache.folder)
        return self._made_up[1]

    @cached_property
    def texts(self) -> np.ndarray:
        """Of all items, as they are learned from, (M,)."""
        return np.array([text.strip() for text in self._all.texts or ()], object)

    @cached_property
    def outgoing(self) -> np.ndarray:
        """Of all items, as a teacher gets them and a report quotes them, (M,)."""
        return np.array(outgoing_texts(self._all), object)

    @cached_property
    def _all(self) -> Items:
        return self.collection(np.arange(len(self.ids))).items(self._scheme)

    @cached_property
    def digests(self) -> np.ndarray:
        """Of all items, removed ones too."""
        return self._features.digests if self._scheme.names and len(self.present) else self._all.digests()

    @cached_property
    def keys(self) -> np.ndarray:
        """Of all items. Only exact copies share one."""
        return self.digests if self.digests.all() else self._all.keys_with(self.ids)

    @cached_property
    def key(self) -> str:
        """Of all that decides the features."""
        about = [
            self.layout.text_columns,
            self.encoder and self.encoder.key,
            self._basis,
            self._described(),
        ]
        return hashlib.sha256(json.dumps(about).encode() + self._vectors + "".join(self._cells).encode()).hexdigest()

    def _described(self) -> dict[str, str]:
        """The tags as the hints read them. One with no description has the words of the themes that it was made of.

        One whose name is a code has its former names too. Any other new name may mean that the old one was wrong.
        """
        found = {}
        for tag, (name, description) in enumerate(self._scheme.descriptions.items()):
            lists = [own.description for own in self.themes if own.tag == tag and is_word_list(own.description)]
            former = [old for old, today in self._scheme.aliases.items() if today == tag and old != name]
            names = list(map(spoken, former)) if is_code(name) else []
            found[name] = "; ".join(names + ([description] if description else lists))
        return found

    def _members(self) -> np.ndarray | None:
        """(M, L) for the pool, if any tag was made of a theme."""
        members = np.zeros((len(self.ids), len(self._scheme.names)), bool)
        for theme in self.themes:
            if theme.tag is not None:
                members[theme.items, theme.tag] = True
        return members[self.present] if members.any() else None

    def vectors(self, edited: Callable[[list[str]], list[str]] = list) -> np.ndarray | None:
        """Of the pool: an encoder's, ready embeddings, or numbers if there is nothing else. They need no tags.

        An encoder gets the texts as `edited` gives them.
        """
        if isinstance(self.encoder, TextEncoder):
            texts = edited(self._all[self.present].texts or [])
            cut = Cut.of(texts)
            of_passages = cut.encoded(self.encoder, self.cache.folder) if cut.is_worth_learning_from else None
            of_long_texts = cut.vectors_of_long_texts(texts, of_passages)  # as the featuriser will take them
            short = ["" if position in of_long_texts else text for position, text in enumerate(texts)]
            vectors = encoded(self.encoder, short, self.cache.folder, "texts")
            for position, vector in of_long_texts.items():
                vectors[position] = vector
            return vectors
        blocks = self._all[self.present].vectors
        if own := [block for name, block in blocks.items() if name != "metadata"]:
            return np.hstack(own)
        numbers = None if self.layout.text_columns else blocks["metadata"]
        return None if numbers is None else (numbers - numbers.mean(0)) / numbers.std(0).clip(min=1e-9)

    def prepare(self) -> None:
        """Do the slow work now, so that the first batch or the first themes are quick."""
        _ = self.pool if self._scheme.names else self.vectors()

    @cached_property
    def _folded(self) -> list[str]:
        return ["\n".join(folded(readable(cell)) for cell in row) for row in json.loads(f"[{','.join(self._cells)}]")]

    @cached_property
    def _features(self) -> _Features:
        if not len(self.present):
            advice = how("Add some, or restore them with b2m remove --restore.", "")
            raise InputError(f"Every item has been removed. {advice}".strip())
        self._tags.require_some()
        featuriser, kernel = Featuriser(self._described(), self.encoder), RowKernel()
        if self.encoder and featuriser.tags != self._scheme.descriptions:
            self.encoder.full_record()  # with no probe, a saved tagger would check its encoder by the descriptions
        if kept := self.cache.get("pool", self.key):
            featuriser.load_state(kept["statistics"])
            kernel.load_state_dict(kept["kernel"])
            blocks = {name: Rows(unpacked(block)) for name, block in kept["blocks"].items()}
            for name, block in blocks.items():
                block.keys = unpacked(kept["keys"][name])
            pool = blocks.get("") or Views(hints=kept["hints"] and Hints(*map(unpacked, kept["hints"])), **blocks)
            passages = kept["passages"] and Passages.from_content(kept["passages"], featuriser.statistics)
            digests = unpacked(kept["digests"])
        else:
            report("Comparing the items with the tags")
            items = self._all[self.present]
            pool, passages = featuriser.with_passages(items, self.cache.folder, self._members(), may_cut=True)
            digests = self._all.digests()
            report("Finding what the items have in common")
        kernel.fit(pool)  # every later fit to this pool finds the principal axes done
        if not kept:
            value = {
                "statistics": featuriser.state(),
                "digests": packed(digests),
                "kernel": kernel.state_dict(),
                "blocks": {name: packed(block.matrix) for name, block in pool.blocks.items()},
                "keys": {name: packed(block.keys) for name, block in pool.blocks.items()},
                "hints": pool.hints and list(map(packed, pool.hints)),
                "passages": None if passages is None else passages.content(),
            }
            self.cache.put("pool", self.key, value)
        return _Features(featuriser, pool, passages, digests)


def _basis(store: Store) -> tuple[dict[str, str], dict[str, int], int, list[int], list[int]]:
    """All that can change the features. Items are only ever added, so their number tells."""
    scheme, removed = store.tags().scheme, sorted(item for item, state in store.states().items() if state == REMOVED)
    return (
        scheme.descriptions,
        scheme.aliases,
        store.n_items(),
        store.column("SELECT tag FROM themes WHERE tag NOTNULL"),
        removed,
    )
