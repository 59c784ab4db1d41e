"""Labelled data for `fit`, `simulate` and studies: raw items if a table has texts or images, and else features."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from b2m_torch.data.dataset import MultiLabelDataset
from b2m_torch.errors import InputError
from b2m_torch.io.collection import Collection, Columns, Layout, choose_layout, has_images, read_collection
from b2m_torch.io.columns import dataset_from_table, note_machine_labels
from b2m_torch.io.feature_columns import kind_of
from b2m_torch.io.files import note, reading, without_compression
from b2m_torch.io.id_columns import find_id_columns, worth_learning_from
from b2m_torch.io.label_columns import (
    align_labels,
    infer_label_columns,
    is_tag_column,
    named_label_columns,
    read_tag_column,
    read_yes_no_columns,
)
from b2m_torch.io.read import locate, read_dataset, read_table
from b2m_torch.io.table import Table
from b2m_torch.io.tag_lists import described_tags, read_tag_list


@dataclass(frozen=True)
class LabelledItems:
    name: str
    tags: dict[str, str]  # with their descriptions
    layout: Layout
    collection: Collection

    @property
    def y(self) -> np.ndarray:
        return self.collection.y


def read_labelled(
    source: str | Path,
    *,
    named: Columns,
    labels: str | Sequence[str] | None = None,
    tag_list: Path | Iterable[str] | None = None,
    top_labels: int | None = None,
    blank_is_none: bool = False,
    encoder: object = None,
) -> MultiLabelDataset | LabelledItems:
    dataset: MultiLabelDataset | LabelledItems
    path = None if source == "synthetic" and not Path(source).is_file() else locate(str(source))[0]
    if path is None or (table := read_table(path)) is None:
        if named.texts or named.image or named.guesses or tag_list:
            raise InputError(f"{source} is no table of texts or images, so it takes no tag list and no such columns.")
        dataset = read_dataset(source, labels=labels)
    else:
        tags = read_tag_list(tag_list) if isinstance(tag_list, Path) else described_tags(tag_list) if tag_list else None
        with reading(path):
            dataset = _from_table(table, named, labels, tags, blank_is_none, bool(encoder))
        if isinstance(dataset, LabelledItems):
            return replace(_most_frequent(dataset, top_labels), name=without_compression(path).stem)
        dataset.name = without_compression(path).stem
    if encoder:
        raise InputError(f"{source} has no texts or images, so it takes no encoder.")
    return dataset if top_labels is None else dataset.most_frequent_labels(top_labels)


def _from_table(
    table: Table,
    named: Columns,
    labels: str | Sequence[str] | None,
    tags: dict[str, str] | None,
    blank_is_none: bool,
    has_encoder: bool,
) -> MultiLabelDataset | LabelledItems:
    guesses = named.guesses and table.lookup.find(named.guesses)
    candidates = replace(
        table, names=[n for n in table.names if n != guesses], cells=table.cells.drop(columns=guesses or [])
    )
    label_columns = infer_label_columns(candidates) if labels is None else named_label_columns(candidates, labels)
    if blank_is_none and is_tag_column(table, label_columns):
        table.cells[label_columns[0]] = table.text(label_columns[0]).replace("", "none")

    others = [name for name in candidates.names if name not in label_columns]
    image = named.image or next((name for name in others if has_images(table, name)), None)
    if image and not (named.image or has_encoder):
        note(f"The column {image!r} names images. To learn from the pictures, pass --encoder images.")
        image = None
    others = [name for name in others if name not in (image, *find_id_columns(table, others))]
    with warnings.catch_warnings(record=True) as left_out:  # a data set says so itself
        others = worth_learning_from(table, others)
    texts = named.texts or [name for name in others if kind_of(table.text(name)) == "text"]
    if not (texts or image):
        if named.guesses or tags:
            raise InputError("There are no texts or images, so a tag list and guesses do not apply.")
        return dataset_from_table(table, label_columns, None)

    for warning in left_out if not (named.texts or named.image) else ():
        note(str(warning.message))
    note_machine_labels(table)
    if is_tag_column(table, label_columns):
        y, names = read_tag_column(table, label_columns[0], list(tags or ()))
    else:
        y, names = read_yes_no_columns(table, label_columns), label_columns
    tags = tags or described_tags(names)
    y = align_labels(y, names, list(tags), fill=np.nan)

    # Where the user names a column to learn from, the others are not used.
    is_named = named.texts or named.image
    features = [] if is_named else [name for name in others if name not in texts and kind_of(table.text(name))]
    own = replace(table, names=[name for name in table.names if name not in label_columns])
    layout = choose_layout(own, None, [], replace(named, texts=texts, image=image, features=named.features or features))
    collection = replace(read_collection(own, None, layout | {"id_column": None}, None), y=y)
    return LabelledItems("", tags, layout, collection)


def _most_frequent(data: LabelledItems, n: int | None) -> LabelledItems:
    kept = np.sort(np.argsort(-(data.y == 1).sum(0), kind="stable")[:n])
    tags = dict(list(data.tags.items())[tag] for tag in kept)
    return replace(data, tags=tags, collection=replace(data.collection, y=data.y[:, kept]))
