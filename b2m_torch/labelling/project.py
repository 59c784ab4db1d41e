"""`LabellingProject`: the loop from a collection with no labels to tagged output."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from b2m_torch._utils.options import Count, Seed, checked
from b2m_torch.errors import InputError
from b2m_torch.io.files import note, reading
from b2m_torch.io.writing import write_table
from b2m_torch.labelling import handing_out, teaching
from b2m_torch.labelling.database import FILE_NAME, Records, new_database, transaction
from b2m_torch.labelling.sheets import read_sheet
from b2m_torch.labelling.status import status
from b2m_torch.labelling.tags import new_tags

if TYPE_CHECKING:
    from b2m_torch.labelling.snapshot import Snapshot

PathName = str | os.PathLike[str]


class LabellingProject:
    """A folder that holds a collection, its answers and the batches handed out. Each method is one `b2m` command.

    The object keeps nothing in memory, so several programs can work on one project. Models run on `device`.
    """

    def __init__(self, folder: PathName, *, device: str = "cpu") -> None:
        self.folder, self._device = Path(folder), device
        with transaction(self.folder):
            pass

    @classmethod
    @checked
    def create(
        cls,
        folder: PathName,
        pool: Any,
        *,
        labels: str | Iterable[str] | None = None,
        id_column: str | None = None,
        text_column: str | Sequence[str] = (),
        feature_columns: str | Sequence[str] = (),
        label_column: str | None = None,
        embeddings: Any = None,
        encoder: PathName | None = None,
        seed: Seed = 0,
    ) -> Self:
        """Make a project. A column that is not named is guessed, and '' says that there is none.

        Args:
            pool: a table's file, a data frame, a list of texts, or embeddings alone.
            labels: the tags. By default, those that the label column has.
            text_column: the one or more columns that the features come from.
            feature_columns: columns of numbers or categories, in place of texts.
            label_column: a column of answers that exist already, written as in a sheet.
            embeddings: ready features (M, D), in the order of the pool's rows: an array, or a .npy or .npz file.
            encoder: a sentence-transformers model for the texts, by name or folder, in place of TF-IDF.
        """
        from b2m_torch.labelling import collection, items
        from b2m_torch.labelling.text import load_encoder

        folder = Path(folder)
        if (folder / FILE_NAME).exists():
            raise InputError(f"{folder} is a project already. Go on with b2m next, or add items with b2m add.")
        tags = None if labels is None else new_tags(labels)
        table, vectors = collection.read_source(pool, embeddings)
        with _naming(pool):
            label_column = collection.choose_label_column(table, label_column)
            tags = tags or new_tags(collection.tags_in(table, label_column))
            layout = collection.choose_layout(
                table,
                vectors,
                tags,
                id_column=id_column,
                text_columns=[text_column] if isinstance(text_column, str) else text_column,
                feature_columns=feature_columns.split(",") if isinstance(feature_columns, str) else feature_columns,
                label_column=label_column,
            )
            found = collection.read_collection(table, vectors, layout, tags)
        if encoder is not None:
            if found.vectors is not None:
                raise InputError("An encoder needs texts, and no embeddings. Name their column with --text-column.")
            encoder = str(Path(encoder).resolve() if Path(encoder).is_dir() else encoder)
            load_encoder(encoder)  # a wrong name must leave no project behind
        is_single = found.vectors is not None and found.vectors.dtype == np.float32
        settings = layout | {"encoder": encoder, "seed": seed, "vector_type": "<f4" if is_single else "<f8"}
        with new_database(folder, settings) as records:
            items.add_tags(records, tags)
            items.add_items(records, found, _path_of(pool))
        note(collection.summary(settings))
        project = cls(folder)
        _ = project._snapshot().pool  # now, so that the first batch is as quick as any other
        return project

    def add_items(self, pool: Any, *, embeddings: Any = None) -> int:
        """Add rows with the columns of the first pool, and give the number that were new."""
        from b2m_torch.labelling import collection, items

        table, vectors = collection.read_source(pool, embeddings)
        with transaction(self.folder, write=True) as records, _naming(pool):
            found = collection.read_collection(table, vectors, records.settings(), records.tags())
            n_new = items.add_items(records, found, _path_of(pool))
        _ = self._snapshot().pool
        return n_new

    def add_tags(self, labels: str | Iterable[str]) -> list[str]:
        """Add tags, and give their names. On the answers so far, they are unknown."""
        from b2m_torch.labelling import items

        with transaction(self.folder, write=True) as records:
            items.add_tags(records, names := new_tags(labels, records.tags()))
        return names

    @checked
    def next(self, n: Count = 25, out: PathName | None = None) -> pd.DataFrame:
        """Hand out n items. The table has item_id, the items' own columns, suggested, and labels to fill in.

        `out` is a file for it; a .json file gets Label Studio tasks. `attrs["batch"]` is the batch's number.
        """
        from b2m_torch.labelling import outputs

        path = None if out is None else Path(out)
        self._check(path, partial(handing_out.check_sheet_path, suffixes=handing_out.BATCH_SUFFIXES))
        snapshot = self._snapshot()
        _ = snapshot.model if len(snapshot.labelled) else snapshot.pool  # the slow part, before others have to wait
        with transaction(self.folder, write=True) as records:
            batch = outputs.next_batch(snapshot, n, taken=[*records.out(), *records.answers()])
            return handing_out.hand_out(records, batch, path)

    def teach(self, *sheets: Any) -> teaching.Lesson:
        """Take the answers in all of the sheets or, after an error, in none.

        A sheet is a file, a data frame with item_id and labels, or a dictionary from ids to lists of tags.
        """
        read = [read_sheet(sheet) for sheet in sheets]
        with transaction(self.folder, write=True) as records:
            return teaching.teach(records, read)

    def release(self, *batches: int) -> int:
        """Let the unanswered items of these batches, or of all, be handed out again. Gives their number."""
        with transaction(self.folder, write=True) as records:
            numbers, n_out = records.column("SELECT number FROM batches"), len(records.out())
            for number in batches or numbers:
                if number not in numbers:
                    raise InputError(f"There is no batch {number!r}. b2m status lists them.")
                records.execute("UPDATE batches SET released = 1 WHERE number = ?", (int(number),))
            return n_out - len(records.out())

    def status(self) -> dict[str, Any]:
        """Counts and an estimate of quality, as plain values. It fits nothing."""
        with transaction(self.folder) as records:
            return status(records)

    def history(self, out: PathName | None = None) -> pd.DataFrame:
        """Every answer that was ever taken, oldest first: item_id, labels, time, file, and whether it is current."""
        self._check(out, handing_out.check_output_path)
        with transaction(self.folder) as records:
            return _written(teaching.history(records), out)

    def predict(self, pool: Any = None, out: PathName | None = None, *, embeddings: Any = None) -> pd.DataFrame:
        """Every item with its tags, their source and their probabilities. With `pool`, those rows in their place."""
        from b2m_torch.labelling import collection, outputs

        self._check(out, handing_out.check_output_path)
        snapshot, others = self._snapshot(), None
        if pool is not None:
            table, vectors = collection.read_source(pool, embeddings)
            with _naming(pool):
                others = collection.read_collection(table, vectors, snapshot.settings, None)
        return _written(outputs.tagged(snapshot, others), out)

    @checked
    def review(self, n: Count = 20, out: PathName | None = None) -> pd.DataFrame:
        """The n answers that a model fitted without them finds least likely, as a sheet to correct and teach."""
        from b2m_torch.labelling import outputs

        self._check(out, handing_out.check_sheet_path)
        snapshot = self._snapshot()
        table = outputs.doubtful(snapshot, n)
        if out is not None:
            self._check(out, handing_out.check_sheet_path)  # again, as time has passed
            handing_out.write_sheet(table, snapshot.tags, Path(out))
        return table

    def _check(self, out: PathName | None, check: Callable[[Records, Path], None]) -> None:
        if out is not None:
            with transaction(self.folder) as records:
                check(records, Path(out))

    def _snapshot(self) -> "Snapshot":
        from b2m_torch.labelling.snapshot import Snapshot  # imports torch, which teach and status do without

        with transaction(self.folder) as records:
            return Snapshot(records, self.folder, self._device)


def _written(table: pd.DataFrame, out: PathName | None) -> pd.DataFrame:
    if out is not None:
        write_table(table, Path(out))
    return table


def _path_of(source: Any) -> str | None:
    return str(Path(source).resolve()) if isinstance(source, str | os.PathLike) else None


def _naming(source: Any) -> Any:
    """Errors in the block start with the file's name, if the source is a file."""
    return reading(Path(source)) if isinstance(source, str | os.PathLike) else nullcontext()
