"""What themes are found among: a project's whole items or, where texts are long, their passages."""

from collections.abc import Callable
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from b2m_torch.analysis.sifting import Sifted, sift
from b2m_torch.features.encoders import TextEncoder
from b2m_torch.features.passages import LONG_FROM, Cut
from b2m_torch.features.vector_cache import encoded
from b2m_torch.labelling.learning.item_features import ItemFeatures
from b2m_torch.labelling.learning.passages import passages_at
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.store.themes import StoredTheme

N_COVERED = 3  # passages of a text, at most, that one tag is taken to cover


class Source(NamedTuple):
    """S whole items, or S passages of their outgoing texts. Non-answers and boilerplate are not among them."""

    items: np.ndarray  # the position of each one's item, (S,)
    spans: np.ndarray | None  # of passages, (S, 2)
    texts: list[str] | None  # they may be sent
    vectors: np.ndarray | None  # (S, E)
    covered: np.ndarray  # whether each belongs to a tag, or to a theme that was kept or dropped, (S, L)
    sifted: Sifted | None = None  # the pool's outgoing texts

    def only(self, is_kept: np.ndarray) -> "Source":
        return self._replace(
            items=self.items[is_kept],
            spans=None if self.spans is None else self.spans[is_kept],
            texts=self.texts and list(compress(self.texts, is_kept)),
            vectors=None if self.vectors is None else self.vectors[is_kept],
            covered=self.covered[is_kept],
        )


def source_of(snapshot: Snapshot, settled: list[StoredTheme]) -> Source:
    """Ready embeddings and pictures are of whole items, so a project that goes by those is never cut."""
    features, layout = snapshot.features, snapshot.features.layout
    present = features.present
    texts = features.outgoing[present].tolist() if layout.outgoing_columns else None
    is_given = np.zeros((len(present), 0), bool)
    if snapshot.scheme.names:
        is_given = snapshot.decide(present, snapshot.known(present)).tags
    goes_by_text = isinstance(features.encoder, TextEncoder) or not (layout.image_column or layout.vector_width)
    if texts and goes_by_text and (cut := Cut.of(texts)).sizes.mean() >= LONG_FROM:
        sifted = sift(texts, are_long=True)
        return _passages(snapshot, cut, settled, is_given)._replace(sifted=sifted).only(_have_content(cut, sifted))
    covered = np.column_stack([*(np.isin(present, theme.items) for theme in settled), is_given])
    if not texts or layout.image_column:  # a picture says something, whatever its caption
        return Source(present, None, texts, features.vectors(), covered)
    sifted = sift(texts)
    vectors = features.vectors(lambda learned: sifted.texts if learned == texts else sift(learned).texts)
    return Source(present, None, sifted.texts, vectors, covered, sifted).only(sifted.has_content)


def encoding(features: ItemFeatures, what: str) -> Callable[[list[str]], np.ndarray] | None:
    """The project's encoder of texts, if it has one, with this folder of its cache."""
    if not isinstance(features.encoder, TextEncoder):
        return None
    return partial(encoded, features.encoder, cache=features.cache.folder, what=what)


def _have_content(cut: Cut, sifted: Sifted) -> np.ndarray:
    """(S,) whether a passage is of a text that says something, and is less than half boilerplate."""
    found = np.repeat(sifted.has_content, cut.sizes)
    for text in np.flatnonzero(sifted.has_boilerplate):
        rows = slice(cut.ends[text], cut.ends[text + 1])
        starts, ends = np.transpose(sifted.boilerplate[text])
        overlaps = np.minimum(cut.spans[rows, 1:], ends) - np.maximum(cut.spans[rows, :1], starts)
        found[rows] &= overlaps.clip(min=0).sum(1) < np.diff(cut.spans[rows])[:, 0] / 2
    return found


def _passages(snapshot: Snapshot, cut: Cut, settled: list[StoredTheme], is_given: np.ndarray) -> Source:
    items = np.repeat(snapshot.features.present, cut.sizes)
    places = pd.MultiIndex.from_arrays([items, cut.spans[:, 0]])
    covered = [np.zeros((len(items), 0), bool)]
    for theme in settled:
        if theme.passages is None:  # it was found among whole texts
            covered.append(np.isin(items, theme.items))
        else:
            covered.append(places.isin(pd.MultiIndex.from_arrays(theme.passages[:, :2].T)))
    if is_given.any():
        best = passages_at(snapshot, snapshot.features.present, is_given, N_COVERED)
        best = best[~best.duplicated(["item", "tag"]) | (best["score"] > 0.5)]
        wordings = pd.Index(cut.texts)  # the places in `best` count the columns that are not outgoing too
        covered += [wordings.isin(own) for _, own in best.groupby("tag")["text"]]
    encode = encoding(snapshot.features, "passages")
    return Source(items, cut.spans, cut.texts, encode(cut.texts) if encode else None, np.column_stack(covered))
