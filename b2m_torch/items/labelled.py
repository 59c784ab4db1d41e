"""The first table of a project, a fit or a study, which decides the layout and, if none are given, the tags."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from b2m_torch.data.dataset import MultiLabelDataset
from b2m_torch.data.scheme import Scheme
from b2m_torch.errors import InputError, how, listed, note, unknown_name
from b2m_torch.io.files import ReadOptions, comma_list, reading, without_compression
from b2m_torch.io.table import Table
from b2m_torch.io.tag_lists import Groups, Tags, scheme_of
from b2m_torch.items.choosing import choose_layout
from b2m_torch.items.collection import IF_NONE, Collection, read_answers, read_collection
from b2m_torch.items.datasets import locate, read_named, read_table
from b2m_torch.items.label_columns import choose_answers, is_tag_column
from b2m_torch.items.layout import Columns
from b2m_torch.items.sources import read_embeddings
from b2m_torch.items.table_datasets import dataset_from_table


@dataclass(frozen=True)
class LabelledItems:
    scheme: Scheme
    collection: Collection
    name: str = ""

    @property
    def y(self) -> np.ndarray:
        return self.collection.y


@dataclass(frozen=True, kw_only=True)
class Request:
    """What a user has said of a first table. `LabellingProject.create` explains each."""

    labels: Tags | None = None
    groups: Groups | None = None
    id_column: str | None = None
    text_column: str | Sequence[str] = ()
    image_column: str | None = None
    feature_columns: str | Sequence[str] = ()
    label_column: str | Sequence[str] | None = None
    guess_column: str | None = None
    blank_is_none: bool = False
    embeddings: Any = None
    encoder: Any = None
    ignore_columns: str | Sequence[str] = ()
    encoding: str | None = None
    header: bool | None = None

    @property
    def columns(self) -> Columns:
        features, labels = self.feature_columns, self.label_column
        return Columns(self.id_column, self.text_column, self.image_column, features, labels, self.guess_column)

    @property
    def options(self) -> ReadOptions:
        return ReadOptions(self.encoding, self.header, self.columns.names, comma_list(self.ignore_columns)).answering(
            self.label_column
        )


def labels_or_column(table: Table, labels: Any, named: Columns) -> tuple[Any, Columns]:
    """--labels names the tags in every command. The name of a column that lists tags stands for those."""
    column = table.lookup.find(labels) if isinstance(labels, str) and labels not in named.texts else None
    if column and named.labels is None and is_tag_column(table, [column]):
        return None, replace(named, labels=column)
    return labels, named


def read_first(table: Table, request: Request, *, to_learn: bool = False) -> LabelledItems:
    """A table `to_learn` from must have answers, and may have other tags than the wanted ones, which are left out."""
    tags, named = labels_or_column(table, request.labels, request.columns)
    guesses = named.guesses and table.find(named.guesses)
    if guesses and isinstance(named.labels, str) and table.lookup.find(named.labels) == guesses:
        raise InputError(f"The column {guesses!r} cannot hold both guesses and people's answers.")
    scheme = None if tags is None else scheme_of(tags, request.groups)
    others = table.without([guesses, *map(table.find, [*named.texts, *named.features])])
    answered = choose_answers(others, named.labels, scheme.names if scheme else (), needed=to_learn)
    if scheme is None:  # a project may find its tags later
        found = answered.tags(table)
        scheme = scheme_of(found, request.groups) if found or to_learn or request.groups or guesses else Scheme({})
    used = Scheme(dict.fromkeys(answered.tags(table, scheme.names), ""), scheme.groups) if to_learn else scheme
    y = read_answers(table, answered, used, blank_is_none=request.blank_is_none)
    if unwanted := used.names[len(scheme.names) :]:
        if not (y[:, : len(scheme.names)] == 1).any():
            raise unknown_name("tag or column", scheme.names[0], [*unwanted, *table.names])
        note(f"Left out because they are not among the tags: {listed(unwanted)}.")
    if not np.isnan(y).all() and (n_open := np.isnan(y).all(1).sum()):
        note(f"Answers come from {listed(answered.columns)}, and {n_open:,} rows have none. {how(*IF_NONE)}")
    elif not np.isnan(y).all() and not to_learn:
        note(f"Existing labels are taken from {listed(answered.columns)}.")
    layout = choose_layout(table, named, answered, request.encoder)
    return LabelledItems(scheme, replace(read_collection(table, layout), y=y[:, : len(scheme.names)]))


def read_labelled(
    source: str | Path, request: Request, top_labels: int | None = None
) -> MultiLabelDataset | LabelledItems:
    """Items, if there are texts, images, embeddings or a list of tags. Else it is a data set of features."""
    named, tags, embeddings = request.columns, request.labels, request.embeddings
    labels: str | Sequence[str] | None = tags if named.labels is None and isinstance(tags, str) else named.labels
    is_plain = not (named.texts or named.image or named.features or named.guesses or request.encoder)
    is_plain = is_plain and embeddings is None and (tags is None or tags is labels)
    options = request.options.answering(labels)
    path = None if source == "synthetic" and not Path(source).is_file() else locate(str(source))[0]
    if path is None or (table := read_table(path, options)) is None:
        if not is_plain:
            raise InputError(
                f"{source} is no table of texts or images, so it takes no tag list, encoder or such columns."
            )
        dataset = read_named(source, labels, None, options)
    else:
        name = without_compression(path).stem
        table.embeddings = None if embeddings is None else read_embeddings(embeddings, len(table.cells))
        with reading(path):
            found = read_first(table, request, to_learn=True)
            layout = found.collection.layout
            are_columns = (
                labels is None or all(map(table.lookup.find, found.scheme.names)) or table.lookup.find(str(labels))
            )
            if layout.text_columns or layout.image_column or not is_plain or not are_columns:
                return _most_frequent(replace(found, name=name), top_labels)
            if request.blank_is_none and layout.label_column:
                table.cells[layout.label_column] = table.text(layout.label_column).replace("", "none")
            dataset = replace(dataset_from_table(table, layout.label_column or found.scheme.names, None), name=name)
    return dataset if top_labels is None else dataset.most_frequent_labels(top_labels)


def _most_frequent(data: LabelledItems, n: int | None) -> LabelledItems:
    kept = np.sort(np.argsort(-(data.y == 1).sum(0), kind="stable")[:n])
    scheme = data.scheme.only([data.scheme.names[tag] for tag in kept])
    return replace(data, scheme=scheme, collection=replace(data.collection, y=data.y[:, kept]))
