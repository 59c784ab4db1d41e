"""`Tagger`: raw items and named tags in, names out."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from b2m_torch._utils.options import Seed, checked, usable_device
from b2m_torch.data.items import Items
from b2m_torch.data.parents import with_parents
from b2m_torch.errors import InputError
from b2m_torch.features.encoders import SHORT_NAMES, full_name
from b2m_torch.features.item_views import ItemViews, with_image_vectors
from b2m_torch.io import collection
from b2m_torch.io.collection import Columns, Layout
from b2m_torch.io.tag_columns import read_tag_lists
from b2m_torch.io.tag_lists import described_tags
from b2m_torch.io.tensor_files import write_file
from b2m_torch.models.base import Model
from b2m_torch.models.first_guess import FirstGuess
from b2m_torch.registry.names import make_model
from b2m_torch.tagger.steps import Fitted, encoder_for, fitted_model, note_evidence, note_unreadable, unreadable

ITEMS_AT_ONCE = 10_000


class Tagger:
    """Learns from the tags' names, the items' words and an encoder at once, so it is of use even with no answers.

    Items are a list of texts, of images or of their paths, a data frame or a table's file, or an array of embeddings.

    Args:
        tags: names, or a dictionary from names to descriptions.
        encoder: "english", "multilingual", "images", or any model's name on the hub or folder. Images need one.
        text_column, image_column, feature_columns: what to learn from in a table. By default they are guessed.
        guess_column: a table's column of guesses that you have already, such as an LLM's tags or probabilities.
        model: the name of a built-in model, or an unfitted one.
    """

    @checked
    def __init__(
        self,
        tags: str | Iterable[str],
        *,
        encoder: str | PathLike[str] | None = None,
        text_column: str | Sequence[str] = (),
        image_column: str | None = None,
        feature_columns: str | Sequence[str] = (),
        guess_column: str | None = None,
        model: str | Model = "b2m",
        seed: Seed = 0,
        device: str = "cpu",
    ) -> None:
        self.tags, self._device = described_tags(tags), usable_device(device)
        self._encoder_name = full_name(encoder) if encoder else None
        self._columns = Columns.named(
            texts=text_column, features=feature_columns, image=image_column, guesses=guess_column
        )
        self._unfitted = make_model(model, seed=seed) if isinstance(model, str) else model
        if not isinstance(self._unfitted, Model):
            raise InputError("A tagger's model must be a built-in one, or its name.")
        self._fitted: Fitted | None = None

    def fit(self, items: Any = None, tags: Any = None, *, unlabeled: Any = None) -> Self:
        """Learn from items and each one's list of tags, or a table (N, L) of 1, 0 and NaN. `unlabeled` is the pool.

        The pool may include the items. With it alone, the tagger guesses from the tags' names.
        """
        if (items is None) != (tags is None) or (items is None and unlabeled is None):
            raise InputError("Give items with their tags, a pool as unlabeled=, or both.")
        sources = [source for source in (items, unlabeled) if source is not None and not _is_empty(source)]
        if not sources:
            raise InputError("There are no items to learn from.")
        layout = self._choose_layout(sources[-1])
        views = ItemViews(
            self.tags, encoder_for(layout, self._encoder_name and {"name": self._encoder_name}, str(self._device))
        )
        pool, *others = (_read(source, layout, list(self.tags)) for source in sources)
        y = read_tag_lists(
            [] if tags is None else tags, list(self.tags), 0 if items is None or _is_empty(items) else len(pool)
        )
        for other in others:
            known = set(pool.keys())
            pool += other[np.flatnonzero([key not in known for key in other.keys()])]  # noqa: SIM118

        encoded, is_readable = with_image_vectors(pool, views.encoder)
        note_unreadable(pool, is_readable)
        rows, y = views(encoded[np.flatnonzero(is_readable)]), y[is_readable[: len(y)]]
        self._fitted = Fitted(layout, views, fitted_model(self._unfitted, rows, np.arange(len(y)), y, self._device))
        return self

    def predict_proba(self, items: Any) -> np.ndarray:
        """Each tag's probability, (M, L), in the order of `tags`."""
        layout, views, model = self.parts
        if _is_empty(items):
            return np.empty((0, len(self.tags)), np.float32)
        found = _read(items, layout, list(self.tags))
        encoded, is_readable = with_image_vectors(found, views.encoder)
        if not is_readable.all():
            raise InputError(f"These images cannot be read: {unreadable(found, is_readable)}.")
        parts = np.array_split(np.arange(len(encoded)), -(-len(encoded) // ITEMS_AT_ONCE))
        p = np.concatenate([model.predict_proba(views(encoded[part])).cpu().numpy() for part in parts])
        return with_parents(p, layout.get("parents", {}))

    def predict(self, items: Any, *, threshold: str | float = "f1") -> list[list[str]]:
        """Each item's tags: those whose probability is above `model.thresholds(threshold)`."""
        given = self.predict_proba(items) > self.model.thresholds(threshold).cpu().numpy()
        note_evidence(self.model, list(self.tags))
        names = np.array(list(self.tags), object)
        return [names[row].tolist() for row in with_parents(given, self.parts.layout.get("parents", {}))]

    @property
    def model(self) -> Model:
        return self.parts.model

    def save(self, path: str | PathLike[str]) -> None:
        """Write all that `load` needs but for the encoder's weights. The file holds no text of any item."""
        write_file(path, "tagger", self._content())

    def to(self, device: str) -> Self:
        """Move the model and the encoder."""
        layout, views, model = self.parts
        self._device = usable_device(device)
        views.encoder = encoder_for(layout, views.encoder and views.encoder.record(), str(self._device))
        model.to(self._device)
        return self

    @classmethod
    def of(cls, fitted: Fitted) -> Self:
        """From parts that were fitted elsewhere, as a project's are."""
        layout, encoder, model = fitted.layout, fitted.views.encoder, fitted.model
        source = dict(zip(layout["columns"], layout["source_columns"], strict=True))
        tagger = cls(
            fitted.views.tags,
            encoder=encoder.name if encoder else None,
            text_column=[source[name] for name in layout["text_columns"]],
            image_column=source.get(layout["image_column"]),
            feature_columns=[column["name"] for column in layout["feature_columns"] or ()],
            guess_column=layout["guess_column"],
            model="b2m" if isinstance(model, FirstGuess) else model,
            device=str(model.labels.device),
        )
        tagger._fitted = fitted
        return tagger

    def _content(self) -> dict[str, Any]:
        layout, views, model = self.parts
        content = {"tags": self.tags, "layout": layout, "encoder": views.encoder and views.encoder.record()}
        return content | {"statistics": views.state(), "model": model.content()}

    def _choose_layout(self, source: Any) -> Layout:
        named = self._columns
        if _are_pictures(source):
            source, named = pd.DataFrame({"image": [""]}), replace(named, image="image")
        is_for_images = self._encoder_name == SHORT_NAMES["images"] and not named.texts
        table, vectors = collection.read_source(
            source, list_column=named.image or next(iter(named.texts), "image" if is_for_images else None)
        )
        if is_for_images and table.names == ["image"]:
            named = replace(named, image="image")
        named = replace(named, id="", labels=collection.choose_label_column(table, None, named.guesses))
        return collection.choose_layout(table, vectors, list(self.tags), named)

    @property
    def parts(self) -> Fitted:
        """For the commands and projects, which take the steps of a prediction one by one."""
        if self._fitted is None:
            raise InputError("This tagger is not fitted yet. Call fit first, with unlabeled= alone if need be.")
        return self._fitted


def _read(source: Any, layout: Layout, tags: list[str]) -> Items:
    if _are_pictures(source):
        if layout["text_columns"] or layout["feature_columns"] or not layout["image_column"]:
            raise InputError("This tagger takes more than images. Pass a table like the one that it was fitted to.")
        return Items(
            images=list(source), guesses=np.full((len(source), len(tags)), np.nan) if layout["guess_column"] else None
        )
    table, vectors = collection.read_source(source, list_column=collection.list_column(layout))
    return collection.read_collection(table, vectors, layout | {"id_column": None}, None).items(layout, tags)


def _are_pictures(source: Any) -> bool:
    return isinstance(source, list | tuple) and any(hasattr(item, "getexif") for item in source)


def _is_empty(source: Any) -> bool:
    if isinstance(source, str) and not Path(source[:255]).exists():
        raise InputError(f"There is no file {source[:60]!r}. To tag one text, put it in a list.")
    return isinstance(source, list | tuple | pd.Series | pd.DataFrame | np.ndarray) and not len(source)
