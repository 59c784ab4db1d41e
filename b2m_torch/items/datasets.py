"""`read_dataset`: finds the file and hands it to the reader for its format."""

import os
from collections.abc import Sequence
from pathlib import Path

from b2m_torch.data.dataset import MultiLabelDataset, Schema
from b2m_torch.data.synthetic import synthetic_dataset
from b2m_torch.errors import InputError, unknown_name
from b2m_torch.io.arff import declared_labels, read_arff
from b2m_torch.io.cells import TABLE_SUFFIXES, read_cells
from b2m_torch.io.files import ReadOptions, comma_list, format_suffix, reading, without_compression
from b2m_torch.io.folders import read_folder
from b2m_torch.io.named_sets import NAMED_SETS, fetch
from b2m_torch.io.npz import read_npz
from b2m_torch.io.svmlight import looks_like_svmlight, read_svmlight
from b2m_torch.io.table import Table
from b2m_torch.items.table_datasets import dataset_from_table

SVMLIGHT_SUFFIXES = (".svm", ".svmlight", ".libsvm")
OPEN_SUFFIXES = (".txt", ".dat", ".data", "")  # svmlight or a table, whichever the content is


def read_dataset(
    source: str | os.PathLike[str],
    *,
    labels: str | Sequence[str] | None = None,
    schema: Schema | None = None,
    ignore_columns: str | Sequence[str] = (),
    encoding: str | None = None,
    header: bool | None = None,
) -> MultiLabelDataset:
    """Read a multi-label data set.

    Args:
        source: An ARFF, svmlight, CSV, TSV, xlsx, Parquet, JSON Lines or .npz file, which may be compressed as .gz or
            .bz2; or one of the names enron, bibtex, corel5k and delicious, which are downloaded once; or synthetic.
        labels: The label columns, as a list or separated by commas: one column of tags, or a yes/no column for each
            label. `[]` says that there are none. By default they are those that the file declares or makes obvious.
        schema: The `schema` of another data set, to get exactly its features and labels. Labels that this file lacks
            are NaN.
        ignore_columns: Columns of a table or an ARFF file to leave out.
        encoding: Of a text file that is not UTF-8, such as "cp1252" or "utf-16".
        header: Whether a table's first row has names. By default it is guessed.

    Raises:
        InputError: with the file and the cause. What was guessed or left out is reported as a DataWarning.
    """
    return read_named(source, labels, schema, ReadOptions(encoding, header, ignored=comma_list(ignore_columns)))


def read_named(
    source: str | os.PathLike[str], labels: str | Sequence[str] | None, schema: Schema | None, options: ReadOptions
) -> MultiLabelDataset:
    if source == "synthetic" and not Path(source).is_file():
        return synthetic_dataset()
    path, name = locate(os.fspath(source))
    table = read_table(path, options.answering(labels))
    with reading(path):
        dataset = dataset_from_table(table, labels, schema) if table else _read_matrix(path, labels, schema, options)
    dataset.name = name
    return dataset


def locate(source: str) -> tuple[Path, str]:
    path = Path(os.path.expanduser(source))  # noqa: PTH111  (Path.expanduser raises for a name such as ~$book.xlsx)
    with reading(path):
        is_file, exists = path.is_file(), path.exists()
    if not is_file and source.lower() in NAMED_SETS:
        return fetch(source.lower()), source.lower()
    if not exists and source.isalnum():
        raise unknown_name("file or data set", source, ["synthetic", *NAMED_SETS])
    if not is_file and not path.is_dir():
        raise InputError(f"{path}: {'This is a device, not a file' if exists else 'No such file'}.")
    return path, without_compression(path).stem


def read_table(path: Path, options: ReadOptions) -> Table | None:
    """None for the formats that are no tables."""
    if path.is_dir():
        return Table(list((cells := read_folder(path, options, None)).columns), cells, folder=path)
    with reading(path):
        suffix = format_suffix(path)
        is_table = (
            not looks_like_svmlight(path, options.encoding) if suffix in OPEN_SUFFIXES else suffix in TABLE_SUFFIXES
        )
        cells = read_cells(path, options) if is_table else None
    return None if cells is None else Table(list(cells.columns), cells, folder=path.parent)


def _read_matrix(
    path: Path, labels: str | Sequence[str] | None, schema: Schema | None, options: ReadOptions
) -> MultiLabelDataset:
    if (suffix := format_suffix(path)) == ".arff":
        table, relation = read_arff(path, options.encoding)
        if labels is None and schema is None:
            labels = declared_labels(path, relation, table.names)
        return dataset_from_table(table.without(map(table.find, options.ignored)), labels, schema)
    if suffix not in (".npz", *SVMLIGHT_SUFFIXES, *OPEN_SUFFIXES):
        raise unknown_name("file type", suffix, (".arff", *TABLE_SUFFIXES, *SVMLIGHT_SUFFIXES, ".npz"))
    if labels is not None:
        raise InputError("This format has no named columns, so labels= (--labels) does not apply.")
    if schema is not None and "width" not in schema:
        raise InputError("The model was fitted on named columns, so it needs a table or an ARFF file.")
    return read_npz(path, schema) if suffix == ".npz" else read_svmlight(path, options.encoding, schema)
