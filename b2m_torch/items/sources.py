"""Whatever a user passes as items, as a table: a file, a data frame, a list, a folder of images, or embeddings."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from b2m_torch._utils.options import one_of
from b2m_torch.data.images import images_in, looks_like_image
from b2m_torch.data.rows import Rows
from b2m_torch.errors import InputError
from b2m_torch.io.cells import TABLE_SUFFIXES, frame_cells, read_cells
from b2m_torch.io.files import GUESSED, ReadOptions, format_suffix, is_path, reading
from b2m_torch.io.npz import read_array
from b2m_torch.io.table import Table
from b2m_torch.items.layout import Layout

ARRAY_SUFFIXES = (".npy", ".npz")


def read_source(
    source: Any, options: ReadOptions = GUESSED, *, embeddings: Any = None, list_column: str | None = None
) -> Table:
    """A list of texts, of images or of their paths becomes `list_column`. Embeddings may be a file too."""
    folder, pictures = Path(source).parent if is_path(source) else Path(), None
    if is_path(source) and Path(source).is_dir():
        if not (names := images_in(folder := Path(source))):
            raise InputError(f"{source}: This folder has no images. Name a table's file, or a folder of images.")
        source = pd.DataFrame({"id": names, list_column or "image": names})
    elif isinstance(source, list | tuple) and any(hasattr(item, "getexif") for item in source):
        source, pictures = pd.DataFrame({list_column or "image": ["picture.png"] * len(source)}), list(source)
    elif isinstance(source, list | tuple | pd.Series | np.ndarray) and all(map(is_path, source)):
        are_images = all(map(looks_like_image, source)) and any(Path(name).is_file() for name in source)
        source = pd.DataFrame({list_column or ("image" if are_images else "text"): list(map(str, source))})

    if isinstance(source, pd.DataFrame):
        cells = frame_cells(source, options)
    elif is_path(source) and Path(source).suffix.lower() not in ARRAY_SUFFIXES:
        with reading(Path(source)):
            one_of("file type", format_suffix(Path(source)), (*TABLE_SUFFIXES, *ARRAY_SUFFIXES))
            cells = read_cells(Path(source), options)
    else:
        embeddings = read_embeddings(source)
        cells = pd.DataFrame(index=range(1, len(embeddings) + 1))
    if not len(cells):
        raise InputError("The pool has no rows.")
    embeddings = None if embeddings is None else read_embeddings(embeddings, len(cells))
    return Table(list(cells.columns), cells, folder=folder, embeddings=embeddings, pictures=pictures)


def read_later(source: Any, layout: Layout, embeddings: Any = None, encoding: str | None = None) -> Table:
    """Items like those that decided the layout."""
    options = ReadOptions(encoding, named=layout.source_columns)
    return read_source(source, options, embeddings=embeddings, list_column=layout.list_column)


def read_embeddings(source: Any, n_rows: int | None = None) -> np.ndarray:
    if is_path(source):
        with reading(Path(source)):
            return read_embeddings(read_array(Path(source)), n_rows)
    if len(rows := Rows.checked(source)) != (n_rows or len(rows)):
        raise InputError(f"There are {len(rows):,} embeddings for {n_rows:,} rows.")
    return rows.matrix if isinstance(rows.matrix, np.ndarray) else rows.dense()
