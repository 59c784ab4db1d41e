"""Whatever a user passes as items, as a table: a file, a folder, a data frame, a list, or embeddings."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from b2m_torch._utils.options import one_of
from b2m_torch.data.images import looks_like_image
from b2m_torch.data.rows import Rows
from b2m_torch.errors import InputError, listed
from b2m_torch.io.arrow import arrow_cells
from b2m_torch.io.cells import TABLE_SUFFIXES, cell_parts, finished, frame_cells, read_cells
from b2m_torch.io.documents import DOCUMENT_SUFFIXES, read_document
from b2m_torch.io.files import GUESSED, ReadOptions, format_suffix, is_path, reading
from b2m_torch.io.folders import read_folder
from b2m_torch.io.npz import read_array
from b2m_torch.io.office import OFFICE_SUFFIXES, OTHER_FORMATS, SAVE_AS
from b2m_torch.io.table import Table, is_nothing
from b2m_torch.items.layout import Layout

ARRAY_SUFFIXES = (".npy", ".npz")


def read_source(
    source: Any, options: ReadOptions = GUESSED, *, embeddings: Any = None, list_column: str | None = None
) -> Table:
    """A list of texts, of images or of their paths becomes `list_column`. Embeddings may be a file too."""
    source, folder = collected(source), Path(source).parent if is_path(source) else Path()
    if is_path(source) and Path(source).is_dir():
        cells = read_folder(folder := Path(source), options, list_column)
    elif is_path(source) and Path(source).suffix.lower() not in ARRAY_SUFFIXES:
        with reading(Path(source)):
            if format_suffix(Path(source)) in OTHER_FORMATS:
                raise InputError(f"This format is not read. {SAVE_AS}")
            one_of("file type", format_suffix(Path(source)), (*TABLE_SUFFIXES, *ARRAY_SUFFIXES))
            cells = _as_a_list(read_cells(Path(source), options), list_column)
    elif isinstance(source, pa.Table):
        cells = finished(arrow_cells(source), options)
    elif isinstance(source, pd.DataFrame):
        cells = frame_cells(source, options)
    elif isinstance(source, list) and (column := _column_for(source)):
        values = [_text_in(path, options) for path in source] if _are_documents(source) else source
        cells = frame_cells(pd.DataFrame({list_column or column: pd.Series(values, dtype=object)}), options)
    else:
        embeddings = read_embeddings(source)
        cells = pd.DataFrame(index=range(1, len(embeddings) + 1))
    if not len(cells):
        raise InputError("The pool has no rows.")
    embeddings = None if embeddings is None else read_embeddings(embeddings, len(cells))
    return Table(list(cells.columns), cells, folder=folder, embeddings=embeddings)


def _as_a_list(cells: pd.DataFrame, list_column: str | None) -> pd.DataFrame:
    """A single column with no name stands for what a list would, and so does a document's text."""
    if list_column and cells.attrs.get("is_document"):
        return cells.rename(columns={"text": list_column})
    is_bare = cells.shape[1] == 1 and cells.attrs.get("has_header") is False
    return cells.set_axis([list_column], axis=1) if is_bare and list_column else cells


def collected(source: Any) -> Any:
    """What programs hold items in, as a list, a data frame or an Arrow table. A path or numbers pass."""
    if is_path(source) or isinstance(source, pd.DataFrame | pa.Table):
        return source
    if isinstance(source, set | frozenset):
        raise InputError("A set has no order in which its tags could be given. Pass a list.")
    if isinstance(source, Mapping):
        return _from_columns(source)
    if hasattr(source, "features") and hasattr(source, "with_format"):  # a Hugging Face set
        return source.with_format("arrow")[:] if hasattr(source, "__len__") else collected(list(source))
    if hasattr(source, "__arrow_c_stream__") and len(getattr(source, "shape", ())) == 2:  # as of Polars
        return pa.table(source)
    if isinstance(source, np.ndarray) and source.dtype.kind in "OSUT" and source.shape[1:] == (1,):
        source = source[:, 0]
    if len(getattr(source, "shape", ())) > 1 or not (isinstance(source, Iterable) or hasattr(source, "__getitem__")):
        return source
    values = source.to_pylist() if hasattr(source, "to_pylist") else list(source)
    are_records = values and all(isinstance(value, Mapping) and value.keys() != {"bytes", "path"} for value in values)
    return pd.DataFrame(values, dtype=object) if are_records else values


def _from_columns(columns: Mapping[Any, Any]) -> pd.DataFrame:
    if any(hasattr(part, "features") for part in columns.values()):
        raise InputError(f"These are the splits {listed(list(columns))}. Pass one of them.")
    are_lists = all(hasattr(cells, "__len__") and not is_path(cells) for cells in columns.values())
    if not are_lists or len(set(map(len, columns.values()))) != 1:
        raise InputError("A dictionary must have a list of the same length for each column. Put one item in a list.")
    return pd.DataFrame({name: pd.Series(list(cells), dtype=object) for name, cells in columns.items()})


def _are_documents(values: list[Any]) -> bool:
    """Only `Path`s are opened. A string is a text, which may come from anybody."""
    if not all(isinstance(value, Path) for value in values):
        return False
    suffixes = set(map(format_suffix, values))
    return suffixes <= set(DOCUMENT_SUFFIXES) and not suffixes.isdisjoint(OFFICE_SUFFIXES)


def _text_in(path: Path, options: ReadOptions) -> str:
    with reading(path):
        return read_document(path, options.encoding)["text"].iloc[0]


def _column_for(values: list[Any]) -> str | None:
    """What a list holds, where None and NaN are blanks. None says that it is numbers."""
    filled = [value for value in values if not is_nothing(value)]
    if any(hasattr(value, "getexif") or isinstance(value, Mapping) for value in filled):
        return "image"
    if filled and all(map(looks_like_image, filled)) and any(os.path.isfile(str(name)) for name in filled):  # noqa: PTH113
        return "image"
    return "text" if not filled or any(is_path(value) or isinstance(value, bytes) for value in filled) else None


def read_later(
    source: Any, layout: Layout, embeddings: Any = None, encoding: str | None = None, answers: str | None = None
) -> Table:
    """Items like those that decided the layout."""
    options = ReadOptions(encoding, named=layout.source_columns).answering(answers)
    return read_source(source, options, embeddings=embeddings, list_column=layout.list_column)


def later_parts(source: Any, options: ReadOptions, embeddings: Any, list_column: str | None) -> Iterator[Table]:
    """`read_source`, but a table's file comes in parts of `options.part_rows`."""
    if not is_path(source) or Path(source).is_dir() or format_suffix(Path(source)) not in TABLE_SUFFIXES:
        yield read_source(source, options, embeddings=embeddings, list_column=list_column)
        return
    vectors, n_rows = None if embeddings is None else read_embeddings(embeddings), 0
    with reading(path := Path(source)):
        for part in cell_parts(path, options):
            cells = _as_a_list(part, list_column)
            start, n_rows = n_rows, n_rows + len(cells)
            if len(cells) and (vectors is None or n_rows <= len(vectors)):
                own = None if vectors is None else np.array(vectors[start:n_rows])
                yield Table(list(cells.columns), cells, folder=path.parent, embeddings=own)
    if not n_rows:
        raise InputError("The pool has no rows.")
    if vectors is not None and len(vectors) != n_rows:
        raise InputError(f"There are {len(vectors):,} embeddings for {n_rows:,} rows.")


def read_embeddings(source: Any, n_rows: int | None = None) -> np.ndarray:
    if is_path(source):
        with reading(Path(source)):
            return read_embeddings(read_array(Path(source)), n_rows)
    if len(rows := Rows.checked(source)) != (n_rows or len(rows)):
        raise InputError(f"There are {len(rows):,} embeddings for {n_rows:,} rows.")
    return rows.matrix if isinstance(rows.matrix, np.ndarray) else rows.dense()
