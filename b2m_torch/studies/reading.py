"""One entry of a study's `datasets`, read and checked."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from torch.utils.data import DataLoader, Dataset

from b2m_torch._utils.options import Count, Flag, Probability, check
from b2m_torch._utils.seeding import seeded
from b2m_torch.data.dataset import MultiLabelDataset
from b2m_torch.data.labels import as_labels
from b2m_torch.data.mosaics import N_POOL, mosaics
from b2m_torch.data.pool import checked_positions
from b2m_torch.data.rows import Rows, as_matrix
from b2m_torch.errors import InputError
from b2m_torch.features.encoders import full_name
from b2m_torch.features.featuriser import Featuriser
from b2m_torch.io.files import ReadOptions, comma_list, path_of
from b2m_torch.io.named_sets import NAMED_SETS
from b2m_torch.io.table import folded
from b2m_torch.io.tag_columns import align_labels
from b2m_torch.io.tag_lists import read_tag_list
from b2m_torch.items.datasets import locate, read_named, read_table
from b2m_torch.items.labelled import LabelledItems, Request, read_labelled
from b2m_torch.studies.data import Data
from b2m_torch.studies.entries import as_list, as_text, refuse_repeats
from b2m_torch.studies.example_sets import holds_examples, read_examples
from b2m_torch.studies.importing import NAME, Importer
from b2m_torch.studies.splits import Splitter
from b2m_torch.tagger.encoding import encoder_for

ITEM_KEYS = ("tags", "encoder", "text_column", "image_column", "guess_column", "blank_is_none")
SPLIT_KEYS = ("test", "split_column", "folds")
KEYS = (
    *("source", "name", "labels", "label_names", "top_labels", "optional", "ignore_columns", "encoding"),
    *ITEM_KEYS,
    *SPLIT_KEYS,
    *("fold_pattern", "train_folds", "label_noise"),
)
FILE_KEYS = ("labels", "ignore_columns", "encoding", *ITEM_KEYS)
Source = MultiLabelDataset | Path | str


def with_imports(entry: dict[str, Any], importer: Importer) -> dict[str, Any]:
    """With the data itself in place of code that names it or makes it."""
    entry = dict(entry)
    for key in ("source", "test"):
        given = entry.get(key)
        is_code = isinstance(given, str) and NAME.fullmatch(given) and not (importer.folder / given).exists()
        if not is_code and not _is_maker(given):
            continue
        name = str(given).rpartition(":")[2] if is_code else getattr(given, "__name__", "data")
        with seeded(0):  # it may draw its items, or split them at random
            entry[key] = _made(importer(given), name)
        if not isinstance(entry[key], MultiLabelDataset) and not holds_examples(entry[key]):
            raise InputError(f"{name} must give a Dataset, a DataLoader or a pair (x, y).")
        entry.setdefault("name", name)
    return entry


def _is_maker(given: Any) -> bool:
    return callable(given) and not isinstance(given, Dataset | DataLoader)


def _made(given: Any, name: str) -> Any:
    try:
        return given() if _is_maker(given) else given
    except Exception as error:  # a user's function can raise anything
        raise InputError(f"{name} could not be made: {type(error).__name__}: {error}") from error


def source_of(entry: dict[str, Any], folder: Path, key: str = "source") -> Any:
    """A `Source`, or what `holds_examples`."""
    source = entry.get(key)
    if isinstance(source, MultiLabelDataset) or holds_examples(source):
        return source
    if hasattr(source, "shape"):
        raise InputError(f"An array needs its labels. Give {key} as a pair (x, y).")
    source = as_text(key, os.fspath(source) if isinstance(source, os.PathLike) else source)
    path = folder / Path(source).expanduser()
    is_name = source.lower() in ("synthetic", "mosaics", *NAMED_SETS) or (
        source.isalnum() and not entry.get("optional")
    )
    return source.lower() if is_name and not path.is_file() else path


def read_data(entry: dict[str, Any], folder: Path, device: str) -> Data:
    if len(given := [key for key in SPLIT_KEYS if key in entry]) > 1:
        raise InputError(f"Give {given[0]} or {given[1]}, not both.")
    if "folds" not in entry and (stray := [key for key in ("fold_pattern", "train_folds") if key in entry]):
        raise InputError(f"{stray[0]} needs folds.")
    sources = [source_of(entry, folder)]
    if isinstance(entry.get("test"), str | os.PathLike | MultiLabelDataset) or holds_examples(entry.get("test")):
        sources.append(source_of(entry, folder, "test"))
    if isinstance(sources[0], str) and sources[0] == "mosaics":
        if given:
            raise InputError(f"mosaics has its own test set, so {given[0]} does not apply.")
        x, y = mosaics()
        sources = [(x[:N_POOL], y[:N_POOL]), (x[N_POOL:], y[N_POOL:])]
        entry = {"name": "mosaics"} | entry
    labels = entry.get("labels")
    if labels is not None and not isinstance(labels, str):
        labels = [as_text("Each of the labels", name) for name in as_list("labels", labels)]
    column = next((entry[key] for key in ("split_column", "folds") if isinstance(entry.get(key), str)), None)
    ignored = [*comma_list(entry.get("ignore_columns")), *filter(None, [column])]  # it must not be learned from
    cells = None if column is None else _column(sources[0], column, ReadOptions(entry.get("encoding")))
    options, is_items = ReadOptions(entry.get("encoding"), ignored=ignored), any(key in entry for key in ITEM_KEYS)
    if any(map(holds_examples, sources)):
        data = _examples(entry, sources)
    elif is_items:
        data = _items(entry, sources, labels, options, folder, device)
    else:
        data = _features(sources, labels, options)
    if "label_names" in entry:
        data = _with_label_names(data, entry["label_names"])
    if "top_labels" in entry:
        data = _most_frequent(data, check("top_labels", entry["top_labels"], Count))
    name, noise = as_text("name", entry.get("name", data.name)), entry.get("label_noise", 0.0)
    data = replace(data, name=name, label_noise=check("label_noise", noise, Probability))
    return data if len(sources) > 1 else replace(data, splitter=_splitter(entry, cells, len(data.y)))


def _features(sources: list[Source], labels: Any, options: ReadOptions) -> Data:
    first, *tests = sources
    first = first if isinstance(first, MultiLabelDataset) else read_named(first, labels, None, options)
    x, y = first.x, as_labels(first.y, len(first)).numpy()
    for test in tests:
        test = test if isinstance(test, MultiLabelDataset) else read_named(test, None, first.schema, options)
        if (test.x.shape[1], test.label_names) != (x.shape[1], first.label_names):
            raise InputError("The test set has other features or labels.")
        x = (
            sparse.vstack([x, test.x], "csr")
            if sparse.issparse(x) or sparse.issparse(test.x)
            else np.vstack([x, test.x])
        )
        y = np.vstack([y, as_labels(test.y, len(test)).numpy()])
    Rows.checked(x)
    return Data(first.name, x, y, first.label_names, splitter=Splitter(np.arange(len(y)) >= len(first)))


def _examples(entry: dict[str, Any], sources: list[Any]) -> Data:
    if stray := [key for key in FILE_KEYS if key in entry]:
        raise InputError(f"{stray[0]} is for files. The labels of a Dataset or an array are named by label_names.")
    if not all(map(holds_examples, sources)):
        raise InputError("If one of source and test is a Dataset, a DataLoader or a pair (x, y), both must be.")
    if all(isinstance(source, tuple) and len(getattr(source[0], "shape", ())) == 2 for source in sources):
        return _features([_as_features(*source) for source in sources], None, ReadOptions())
    examples, y = read_examples(sources)
    is_test = np.arange(len(y)) >= len(examples.parts[0])
    return Data("data", examples, y, [str(label) for label in range(y.shape[1])], splitter=Splitter(is_test))


def _as_features(x: Any, y: Any) -> MultiLabelDataset:
    labels = as_labels(y, x.shape[0]).numpy()
    return MultiLabelDataset(as_matrix(x, "Features"), labels, [str(label) for label in range(labels.shape[1])])


def _with_label_names(data: Data, given: Any) -> Data:
    names = [as_text("Each of the label_names", name) for name in as_list("label_names", given)]
    refuse_repeats("label name", names)
    if data.views is not None:
        raise InputError("A collection's labels are named by its tags, so label_names does not apply.")
    if len(names) != len(data.label_names):
        raise InputError(f"There are {len(names)} label_names, for {len(data.label_names)} labels.")
    return replace(data, label_names=names)


def _items(
    entry: dict[str, Any], sources: list[Source], labels: Any, options: ReadOptions, folder: Path, device: str
) -> Data:
    image, guesses = (entry.get(key) and as_text(key, entry[key]) for key in ("image_column", "guess_column"))
    tags = entry.get("tags")
    if path := path_of(tags):
        tags = read_tag_list(folder / path.expanduser(), options.encoding)
    elif not isinstance(tags, Mapping | None):
        tags = as_list("tags", tags)
    encoder = entry.get("encoder") and as_text("encoder", entry["encoder"])
    encoder = encoder and full_name(folder / encoder if (folder / encoder / "config.json").is_file() else encoder)
    request = Request(
        labels=tags,
        text_column=entry.get("text_column", ()),
        image_column=image,
        label_column=labels,
        guess_column=guesses,
        blank_is_none=check("blank_is_none", entry.get("blank_is_none", False), Flag),
        encoder=encoder,
        ignore_columns=options.ignored,
        encoding=options.encoding,
    )

    def read(source: Source) -> LabelledItems:
        found = None if isinstance(source, MultiLabelDataset) else read_labelled(source, request)
        if not isinstance(found, LabelledItems) or not (
            found.collection.layout.text_columns or found.collection.images
        ):
            raise InputError(f"{source} has no texts or images, so it takes no tags and no encoder.")
        return found

    first = read(sources[0])
    scheme, layout, names = first.scheme, first.collection.layout, first.scheme.names
    items, y = first.collection.items(scheme), first.y
    for test in map(read, sources[1:]):
        keys = "text_columns", "image_column", "feature_columns"
        if any(getattr(test.collection.layout, key) != getattr(layout, key) for key in keys):
            raise InputError(
                "The test file has other columns or categories. Put both in one file, with a split_column."
            )
        items, aligned = items + test.collection.items(scheme), align_labels(test.y, test.scheme.names, names, fill=0)
        y = np.vstack([y, np.where(np.isnan(test.y).all(1, keepdims=True), np.nan, aligned)])
    views = Featuriser(scheme.descriptions, encoder_for(layout, encoder, device))
    splitter = Splitter(np.arange(len(y)) >= len(first.y))
    return Data(first.name, items, y, names, views, splitter, raw=items.texts or items.images, scheme=scheme)


def _most_frequent(data: Data, n: int) -> Data:
    y = data.scheme.implied(data.y)  # a parent may be kept without the tags that imply it
    kept = np.sort(np.argsort(-(y == 1).sum(0), kind="stable")[:n])
    data = replace(data, y=y[:, kept], label_names=[data.label_names[label] for label in kept])
    if data.views is None:
        return data
    views = Featuriser({name: data.views.tags[name] for name in data.label_names}, data.views.encoder)
    data = replace(data, scheme=data.scheme.only(data.label_names))
    return replace(
        data, views=views, x=replace(data.x, guesses=None if data.x.guesses is None else data.x.guesses[:, kept])
    )


def _column(source: Source, name: str, options: ReadOptions) -> pd.Series:
    if (
        not isinstance(source, Path | str)
        or source == "synthetic"
        or not (table := read_table(locate(str(source))[0], options))
    ):
        raise InputError(f"Only a table has a column {name!r}. Give a list, with an entry for each row.")
    return table.text(table.find(name))


def _splitter(entry: dict[str, Any], cells: pd.Series | None, n_rows: int) -> Splitter:
    if "test" in entry:
        return Splitter(np.isin(np.arange(n_rows), checked_positions(entry["test"], n_rows, "test", "the last row")))
    if cells is None and "folds" not in entry:
        if "split_column" in entry:
            as_text("split_column", entry["split_column"])
        return Splitter()
    cells = pd.Series(list(map(str, as_list("folds", entry["folds"])))) if cells is None else cells
    if len(cells) != n_rows:
        raise InputError(f"The split has {len(cells):,} entries, for {n_rows:,} rows.")
    if "split_column" in entry:
        if not (is_test := cells.map(folded).to_numpy() == "test").any():
            raise InputError(f"No cell of the column {entry['split_column']!r} says test.")
        return Splitter(is_test)
    folds = _fold_numbers(cells, entry.get("fold_pattern"))
    train_folds = check("train_folds", entry.get("train_folds"), Count | None)
    if folds.max() < (train_folds or 1):
        raise InputError(f"There are only {folds.max() + 1} folds, which leaves none to test on or to learn from.")
    return Splitter(folds=folds, train_folds=train_folds)


def _fold_numbers(cells: pd.Series, pattern: Any) -> np.ndarray:
    """From 0 up, in the order of the folds' numbers, or else of their names."""
    try:
        finder = re.compile("(?s).+" if pattern is None else as_text("fold_pattern", pattern))
    except re.error as error:
        raise InputError(f"fold_pattern is no regular expression: {error}.") from None
    found = [(match := finder.search(cell)) and match[min(finder.groups, 1)] for cell in cells]
    if not all(found):
        raise InputError(f"{cells.iloc[[bool(name) for name in found].index(False)]!r} names no fold.")
    names = [folded(str(name)) for name in found]
    return np.unique(list(map(int, names)) if all(map(str.isdecimal, names)) else names, return_inverse=True)[1]
