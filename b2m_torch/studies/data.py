"""A study's data set: features, examples for a network, or raw items with named tags, and how it is split."""

import copy
import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from b2m_torch.data.items import Items
from b2m_torch.data.rows import Rows
from b2m_torch.data.scheme import Scheme
from b2m_torch.evaluation.simulation import Split
from b2m_torch.features.encoders import TextEncoder
from b2m_torch.features.featuriser import GUESSES_ARE_A_FEATURE, Featuriser
from b2m_torch.features.recorded import recorded_views
from b2m_torch.studies import inputs
from b2m_torch.studies.example_sets import ExampleSet
from b2m_torch.studies.splits import Splitter, with_noise
from b2m_torch.tagger.encoding import readable


@dataclass(frozen=True)
class Data:
    name: str
    x: Any  # a matrix (N, D), an ExampleSet, or Items
    y: np.ndarray  # (N, L)
    label_names: list[str]
    views: Featuriser | None = None  # for items; it has seen no pool
    splitter: Splitter = field(default_factory=Splitter)
    label_noise: float = 0.0
    raw: list[str] | None = None  # the items' texts, or else their images' paths
    scheme: Scheme = field(default_factory=lambda: Scheme({}))  # for items, with the tags' groups and parents

    @property
    def encoder_name(self) -> str | None:
        return self.views.encoder.name if self.views and self.views.encoder else None

    def rows(self, seed: int, max_pool: int | None) -> tuple[np.ndarray, np.ndarray]:
        return self.splitter.rows(self, seed, max_pool)

    def encoded(self, cache: Path) -> "Data":
        """With all of the encoder's work done, once for every run and worker."""
        if self.views is None:
            return self
        cache = cache / hashlib.sha256(json.dumps([self.encoder_name, self.raw]).encode()).hexdigest()[:16]
        items, kept = readable(self.x, self.views.encoder, cache)
        views = recorded_views(self.views, items + inputs.tag_items(self.views.tags, items, None), cache)
        raw = self.raw and [self.raw[row] for row in kept]
        return replace(self, x=items, y=self.y[kept], views=views, splitter=self.splitter[kept], raw=raw)

    def split(self, seed: int, max_pool: int | None, form: str, *, tag_examples: bool) -> Split:
        """In one of the `INPUTS`, or a form that `ExampleSet.take` has.

        Every statistic comes from the pool, and only its labels are noisy. Labels come with all that they imply.
        """
        pool, test = self.rows(seed, max_pool)
        y = self.scheme.implied(self.y[pool])
        if self.label_noise:
            y = self.scheme.implied(with_noise(y, self.label_noise, seed, self.scheme.members))
        test_y = self.scheme.usable(self.y[test])
        if isinstance(self.x, ExampleSet):
            taken = "flat" if form == "axes" else form
            split = Split(self.x.take(pool, taken), y, self.x.take(test, taken), test_y)
        else:
            split = Split(self.x[pool], y, self.x[test], test_y)
        if self.views is not None:
            statistics = self.views.statistics | {GUESSES_ARE_A_FEATURE: True}
            views = Featuriser(self.views.tags, copy.copy(self.views.encoder), statistics)
            raw_pool, raw_test = ([(self.raw or [])[row] for row in rows] for rows in (pool, test))
            if tag_examples:
                tags = inputs.tag_items(views.tags, split.pool, views.statistics.get("tag vectors"))
                y = np.vstack([y, self.scheme.implied(np.eye(len(tags), dtype=y.dtype))])
                raw_pool = raw_pool + (tags.texts or [])
                split = replace(split, pool=split.pool + tags, pool_labels=y, n_examples=len(tags))
            if form == "items":
                return replace(split, pool=inputs.RawItems(raw_pool), test=inputs.RawItems(raw_test))
            split = replace(split, pool=views(split.pool), test=views(split.test))
        return (
            inputs.on_axes(split) if form == "axes" else inputs.on_embeddings(split) if form == "embeddings" else split
        )

    @cached_property
    def checksum(self) -> str:
        """Of all that decides a run. Stored runs are found by it, so what has been hashed must stay as it is."""
        y = np.nan_to_num(self.y, nan=-1).astype(np.int8)
        if isinstance(self.x, ExampleSet):
            parts = [np.array(y.shape, "<i8").tobytes(), self.x.digest, y.tobytes()]
        elif self.views is None:
            rows = Rows.checked(self.x)
            parts = [np.array([*y.shape, rows.width], "<i8").tobytes(), rows.keys.astype("<u8").tobytes(), y.tobytes()]
        else:
            parts = [_item_digest(self.x, self.raw or [], self.views), y.tobytes()]
        noise = repr(self.label_noise).encode() if self.label_noise else b""
        if self.scheme.groups or self.scheme.parents:
            parts.append(json.dumps([self.scheme.members, sorted(self.scheme.ancestors.items())]).encode())
        return hashlib.sha256(b"".join([*parts, self.splitter.digest(), noise])).hexdigest()

    def __str__(self) -> str:
        if self.views is not None:
            kind = "texts" if self.x.texts else "images"
        else:
            kind = str(self.x) if isinstance(self.x, ExampleSet) else f"rows of {self.x.shape[1]:,} features"
        about = [f"{len(self.y):,} {kind}", f"{len(self.label_names)} labels", str(self.splitter)]
        about += [f"encoded by {self.encoder_name}"] * bool(self.encoder_name)
        return ", ".join(about + [f"label noise {self.label_noise:g}"] * bool(self.label_noise))


def _item_digest(items: Items, raw: list[str], views: Featuriser) -> bytes:
    """Images count by their files, since their vectors are rounded in another way on each machine."""
    about: list[object] = [items.texts, list(views.tags.items()), views.encoder and views.encoder.record()["weights"]]
    about += (
        [views.encoder.recipe] if isinstance(views.encoder, TextEncoder) and views.encoder.tells_tasks_apart else []
    )
    digest = hashlib.sha256(json.dumps(about).encode())
    for name, block in (items.vectors | {"guesses": np.asarray(0 if items.guesses is None else items.guesses)}).items():
        if name == "image" and not items.texts:
            digest.update(b"".join(hashlib.sha256(Path(path).read_bytes()).digest() for path in raw))
        else:
            digest.update(block.tobytes())
    return digest.digest()
