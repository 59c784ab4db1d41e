"""The steps of a tagger's fit. A project takes them one by one, to keep each result in its cache."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from b2m_torch.data.dataset import MultiLabelDataset
from b2m_torch.data.items import Items
from b2m_torch.data.parents import with_parents
from b2m_torch.data.rows import Rows
from b2m_torch.errors import InputError
from b2m_torch.features.encoders import Encoder, ImageEncoder, TextEncoder, full_name
from b2m_torch.features.item_views import ItemViews, with_image_vectors
from b2m_torch.io.collection import Collection, Layout, list_column, read_source, read_to_predict
from b2m_torch.io.files import note, reading, settling
from b2m_torch.io.id_columns import find_id_columns
from b2m_torch.io.labelled import LabelledItems
from b2m_torch.io.writing import prediction_table
from b2m_torch.models.base import Model
from b2m_torch.models.decisions import note_missing_evidence
from b2m_torch.models.first_guess import FirstGuess


class Fitted(NamedTuple):
    layout: Layout  # how a table's columns become items
    views: ItemViews  # how items become rows
    model: Model


def encoder_for(layout: Layout, record: Any, device: str) -> Encoder | None:
    """From an encoder's `record()`, or only its name in one."""
    if layout["image_column"]:
        if not record:
            raise InputError("Images need an encoder. Pass --encoder images, or encoder='images' in Python.")
        return ImageEncoder(**record, device=device)
    if record and not layout["text_columns"]:
        raise InputError("An encoder needs texts or images. Name their column with --text-column or --image-column.")
    return TextEncoder(**record, device=device) if record else None


def fitted_model(unfitted: Model, pool: Rows, labelled: np.ndarray, y: np.ndarray, device: torch.device) -> Model:
    """A copy that is fitted to the answers y, (N, L), at these positions or, if none is known, the first guess."""
    answered = np.flatnonzero(~np.isnan(y).all(1))
    if not len(answered):
        return FirstGuess.of(pool, y.shape[1], device)
    return copy.deepcopy(unfitted).to(device).fit(pool[labelled[answered]], y[answered], unlabeled=pool)


def model_of_dataset(model: Model, dataset: MultiLabelDataset) -> Model:
    """Fitted to the rows that have labels. It remembers their names, and how columns became features."""
    answered = np.flatnonzero(~np.isnan(dataset.y).all(1))
    model.metadata = {"label_names": dataset.label_names, "schema": dataset.schema}
    return model.fit(dataset.x[answered], dataset.y[answered], unlabeled=dataset.x)


def note_evidence(model: Model, tags: list[str]) -> None:
    if not isinstance(model, FirstGuess):
        note_missing_evidence(model.labels.cpu().numpy(), tags)
    elif len(model.hint_scale.scale):
        note("There are no answers yet, so the tags are a guess from their names and any guesses that you gave.")
    else:
        note("There are no answers yet, and nothing to guess from, so no item gets a tag.")


def unreadable(items: Items, is_readable: np.ndarray) -> str:
    return ", ".join(repr(str(image)) for image in items[np.flatnonzero(~is_readable)].images or ())


def note_unreadable(items: Items, is_readable: np.ndarray) -> None:
    if not is_readable.any():
        raise InputError(f"None of the images can be read. The first is {str(items.images and items.images[0])!r}.")
    if not is_readable.all():
        note(f"Left out because they cannot be read as images: {unreadable(items, is_readable)}.")


def readable_part(found: Collection, layout: Layout, encoder: Encoder | None, cache: Path | None = None) -> Collection:
    """The collection with its images among the vectors, less those that cannot be read."""
    if not layout["image_column"]:
        return found
    images = Items(images=found.cells[layout["image_column"]].tolist())
    encoded, is_readable = with_image_vectors(images, encoder, cache)
    note_unreadable(images, is_readable)
    return replace(found, vectors=found.vectors | encoded.vectors)[np.flatnonzero(is_readable)]


def prepared(data: LabelledItems, encoder: str | None, device: str) -> tuple[Collection, ItemViews]:
    """The items that can be read, and what will turn them into rows."""
    model = encoder_for(data.layout, encoder and {"name": full_name(encoder)}, device)
    return readable_part(data.collection, data.layout, model), ItemViews(data.tags, model)


def tagged_table(fitted: Fitted, source: str) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """The ids, tags and probabilities of a file's items; any labels that it has; and the decisions."""
    (layout, views, model), tags = fitted, list(fitted.views.tags)
    with settling(named=[layout["source_columns"]]):
        table, vectors = read_source(source, list_column=list_column(layout))
    with reading(Path(source)):
        found = read_to_predict(table, vectors, layout | {"id_column": None}, tags)
    spare = [name for name in table.names if name not in layout["source_columns"]]
    id_column = (layout["id_column"] and table.lookup.find(layout["id_column"])) or next(
        iter(find_id_columns(table, spare)), None
    )
    ids = table.text(id_column).tolist() if id_column else list(map(str, range(1, len(found.cells) + 1)))
    found = readable_part(replace(found, ids=ids), layout, views.encoder)
    parents = layout.get("parents", {})
    p = with_parents(model.predict_proba(views(found.items(layout, tags))).cpu().numpy(), parents)
    given = with_parents(p > model.thresholds().cpu().numpy(), parents)
    note_evidence(model, tags)
    result = prediction_table(found.ids, tags, p, given)
    return result if id_column else result.rename(columns={"id": "row"}).astype({"row": int}), found.y, given
