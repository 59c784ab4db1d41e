"""A folder as a table: a Hugging Face set, or images or texts with one item in each file."""

import re
from pathlib import Path

import pandas as pd
import pyarrow as pa

from b2m_torch.data.images import looks_like_image
from b2m_torch.errors import InputError, listed, note
from b2m_torch.io.arrow import arrow_cells, read_arrow
from b2m_torch.io.cells import finished, frame_cells, read_cells
from b2m_torch.io.column_names import is_text_name
from b2m_torch.io.documents import DOCUMENT_SUFFIXES, named, read_documents
from b2m_torch.io.files import ReadOptions, files_in, reading
from b2m_torch.io.office import OTHER_FORMATS, SAVE_AS

SHARD = re.compile(r"(.*?)(?:[-_]?\d+(?:-of-\d+.*)?)?\.(parquet|arrow)")  # train-00000-of-00002.parquet


def read_folder(folder: Path, options: ReadOptions, column: str | None) -> pd.DataFrame:
    """`column` is the name that a lone text or image gets."""
    names = [name for name in files_in(folder) if not Path(name).name.startswith("~$")]  # Word's, while one is open
    images = list(filter(looks_like_image, names))
    texts = [name for name in names if name.lower().endswith(DOCUMENT_SUFFIXES)]
    shards = [found for name in names if (found := SHARD.fullmatch(name)) and not Path(name).name.startswith("cache-")]
    if listing := next(
        (name for name in names if images and re.fullmatch(r"metadata\.(csv|jsonl|parquet)", name)), None
    ):
        with reading(folder / listing):
            if "file_name" in (cells := read_cells(folder / listing, options)):
                return cells.rename(columns={"file_name": column or "image"})
    if shards and len(images) + len(texts) <= len(shards) + 1:  # a set comes with a README
        return finished(arrow_cells(_joined(folder, shards)), options)
    unread = [name for name in names if name.lower().endswith(OTHER_FORMATS)]
    why_unread = f"{named(unread)}: This format is not read. {SAVE_AS}"
    if not images and not texts:
        advice = why_unread if unread else "Name a table's file."
        raise InputError(f"{folder}: This folder has no images, texts or mail. {advice}")
    are_images = _are_images(len(images), len(texts), column)
    if unread and not are_images:
        note(f"Left out {why_unread}")
    if n_others := len(names) - len(images if are_images else texts + unread):
        note(f"The {'images' if are_images else 'texts'} are the items. {n_others:,} other files are left out.")
    if are_images:
        return frame_cells(pd.DataFrame({"id": images, column or "image": images}), options)
    return finished(read_documents(folder, texts, options.encoding).rename(columns={"text": column or "text"}), options)


def _are_images(n_images: int, n_texts: int, column: str | None) -> bool:
    """The kind that the column asks for, or else the kind that there is more of."""
    if n_images and n_texts and column and (column == "image" or is_text_name(column)):
        return column == "image"
    return n_images >= n_texts


def _joined(folder: Path, shards: list[re.Match[str]]) -> pa.Table:
    if len(splits := list(dict.fromkeys(shard[1] for shard in shards))) > 1:
        raise InputError(f"{folder} has several sets or splits: {listed(splits)}. Name the folder or the file of one.")
    tables = []
    for shard in shards:
        with reading(folder / shard[0]):
            tables += list(read_arrow(folder / shard[0], is_parquet=shard[2] == "parquet"))
            if tables[-1].schema != tables[0].schema:
                raise InputError(f"It has other columns than {shards[0][0]}.")
    return pa.concat_tables(tables)
