"""`LabellingProject`: the loop from a collection with no labels to tagged output."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from b2m_torch._utils.options import Count, Seed, checked, usable_device
from b2m_torch.errors import InputError
from b2m_torch.io.files import note, reading, settling
from b2m_torch.io.guesses import read_guesses
from b2m_torch.io.tag_lists import described_tags
from b2m_torch.io.writing import write_table
from b2m_torch.labelling import handing_out, teaching
from b2m_torch.labelling.database import FILE_NAME, Records, new_database, transaction
from b2m_torch.labelling.sheets import read_sheet
from b2m_torch.labelling.status import status

if TYPE_CHECKING:
    from b2m_torch.labelling.snapshot import Snapshot
    from b2m_torch.tagger.tagger import Tagger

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
        image_column: str | None = None,
        feature_columns: str | Sequence[str] = (),
        guess_column: str | None = None,
        label_column: str | None = None,
        embeddings: Any = None,
        encoder: PathName | None = None,
        seed: Seed = 0,
        ignore_columns: str | Sequence[str] = (),
        encoding: str | None = None,
        header: bool | None = None,
        device: str = "cpu",
    ) -> Self:
        """Make a project. A column that is not named is guessed, and '' says that there is none.

        Args:
            pool: a table's file, a data frame, a list of texts, a folder of images, or embeddings alone.
            labels: the tags, or a dictionary from tags to descriptions. By default, those that the label column has.
            text_column: the one or more columns that the features come from.
            image_column: a column of images' paths, which start from the table's folder.
            feature_columns: columns of numbers or categories, alone or beside texts or images.
            guess_column: guesses that you have already, such as an LLM's. They are hints, and never answers.
            label_column: a column of answers that exist already, written as in a sheet.
            embeddings: ready features (M, D), in the order of the pool's rows: an array, or a .npy or .npz file.
            encoder: "english", "multilingual", "images", or any model's name on the hub or folder.
            ignore_columns: columns to leave out of the project, and so of its sheets.
            encoding, header: of a text file that is not UTF-8; whether the table's first row has names.
        """
        from b2m_torch.features.encoders import full_name
        from b2m_torch.io import collection
        from b2m_torch.labelling import items
        from b2m_torch.tagger.steps import encoder_for, readable_part

        folder = Path(folder)
        if (folder / FILE_NAME).exists():
            raise InputError(f"{folder} is a project already. Go on with b2m next, or add items with b2m add.")
        tags = None if labels is None else described_tags(labels)
        columns = id_column, text_column, image_column, feature_columns, guess_column, label_column
        with settling(encoding, header, named=columns, ignored=ignore_columns):
            table, vectors = collection.read_source(pool, embeddings, list_column=image_column)
        with _naming(pool):
            label_column = collection.choose_label_column(table, label_column, guess_column)
            tags = tags or described_tags(collection.tags_in(table, label_column))
            named = collection.Columns.named(
                id=id_column,
                texts=text_column,
                image=image_column,
                features=feature_columns,
                labels=label_column,
                guesses=guess_column,
            )
            layout = collection.choose_layout(table, vectors, list(tags), named)
            found = collection.read_collection(table, vectors, layout, list(tags))
            read_guesses(found.guesses or [], list(tags))  # a bad one must leave no project behind
        model = encoder_for(layout, encoder and {"name": full_name(encoder)}, str(usable_device(device)))
        settings = layout | {"encoder": model and model.record(), "seed": seed}  # and so must a wrong name
        found = readable_part(found, layout, model, folder / "cache")
        is_single = all(block.dtype == np.float32 for block in found.vectors.values())
        settings |= {"blocks": {name: block.shape[1] for name, block in found.vectors.items()}}
        with new_database(folder, settings | {"vector_type": "<f4" if is_single else "<f8"}) as records:
            items.add_tags(records, tags)
            items.add_items(records, found, _path_of(pool))
        note(collection.summary(settings))
        if layout["text_columns"] and not found.vectors and model is None:
            note("With --encoder english or multilingual, a download, it would learn from meanings too.")
        project = cls(folder, device=device)
        _ = project._snapshot().pool  # now, so that the first batch is quick
        return project

    def add_items(
        self,
        pool: Any,
        *,
        embeddings: Any = None,
        labels: str | Iterable[str] | None = None,
        encoding: str | None = None,
    ) -> int:
        """Add rows with the columns of the first pool, and any new tags, or nothing. Gives the number of new rows."""
        from b2m_torch.io import collection
        from b2m_torch.labelling import items
        from b2m_torch.tagger.steps import encoder_for, readable_part

        with transaction(self.folder) as records:
            settings, tags = records.settings(), records.tags()
        new_tags = {} if labels is None else described_tags(labels, tags)
        tags += new_tags
        with settling(encoding, named=[settings["source_columns"]]):
            table, vectors = collection.read_source(pool, embeddings, list_column=collection.list_column(settings))
        with _naming(pool):
            found = collection.read_collection(table, vectors, collection.with_label_column(table, settings), tags)
            read_guesses(found.guesses or [], tags)
        if encoder := encoder_for(settings, settings["encoder"], self._device):
            _ = encoder.loaded  # if its weights have changed, nothing is added
        found = readable_part(found, settings, encoder, self.folder / "cache")
        with transaction(self.folder, write=True) as records, _naming(pool):
            if records.tags() + list(new_tags) != tags:
                raise InputError("Another command has changed the tags meanwhile. Try again.")
            items.add_tags(records, new_tags)
            n_new = items.add_items(records, found, _path_of(pool))
        _ = self._snapshot().pool
        return n_new

    def add_tags(self, labels: str | Iterable[str]) -> list[str]:
        """Add tags, which a dictionary describes, and give their names. On the answers so far, they are unknown."""
        from b2m_torch.labelling import items

        with transaction(self.folder, write=True) as records:
            items.add_tags(records, tags := described_tags(labels, records.tags()))
        return list(tags)

    @checked
    def next(self, n: Count = 25, out: PathName | None = None) -> pd.DataFrame:
        """Hand out n items. The table has item_id, the items' own columns, suggested, and labels to fill in.

        `out` is a file for it; a .json file gets Label Studio tasks. `attrs["batch"]` is the batch's number.
        """
        from b2m_torch.labelling import outputs

        path = None if out is None else Path(out)
        self._check(path, partial(handing_out.check_sheet_path, suffixes=handing_out.BATCH_SUFFIXES))
        snapshot = self._snapshot()
        taken = set(snapshot.out)
        while True:  # the slow part holds no lock, so another command may take the same items first
            batch = outputs.next_batch(snapshot, n, list(taken))
            with transaction(self.folder, write=True) as records:
                taken = {*records.out(), *records.answers()}
                if taken.isdisjoint(batch.rows.tolist()):
                    return handing_out.hand_out(records, batch, path)

    def teach(self, *sheets: Any, encoding: str | None = None, override: bool = False) -> teaching.Lesson:
        """Take the answers in all of the sheets or, after an error, in none.

        A sheet is a file, a data frame with item_id and labels, or a dictionary from ids to lists of tags. What a
        file has said before does not undo a later correction, unless you `override` it.
        """
        with settling(encoding):
            read = [read_sheet(sheet) for sheet in sheets]
        with transaction(self.folder, write=True) as records:
            return teaching.teach(records, read, override=override)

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

    def predict(
        self, pool: Any = None, out: PathName | None = None, *, embeddings: Any = None, encoding: str | None = None
    ) -> pd.DataFrame:
        """Every item with its tags, their source and their probabilities. With `pool`, those rows in their place."""
        from b2m_torch.io import collection
        from b2m_torch.labelling import outputs

        self._check(out, handing_out.check_output_path)
        snapshot, others = self._snapshot(), None
        if pool is not None:
            with settling(encoding, named=[snapshot.settings["source_columns"]]):
                table, vectors = collection.read_source(
                    pool, embeddings, list_column=collection.list_column(snapshot.settings)
                )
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
            form = handing_out.Form(snapshot.descriptions, snapshot.settings["image_column"])
            handing_out.write_sheet(table, form, Path(out))
        return table

    def tagger(self) -> "Tagger":
        """The model of all answers so far, with all that it needs to tag new items anywhere."""
        from b2m_torch.tagger.tagger import Tagger

        return Tagger.of(self._snapshot().fitted)

    def _check(self, out: PathName | None, check: Callable[[Records, Path], None]) -> None:
        if out is not None:
            with transaction(self.folder) as records:
                check(records, Path(out))

    def _snapshot(self) -> "Snapshot":
        from b2m_torch.labelling.snapshot import Snapshot  # imports torch, which teach and status do without

        with transaction(self.folder) as records:
            snapshot = Snapshot(records, self.folder, self._device)
        if snapshot.encoder and snapshot.encoder.weights is None:  # format 1 did not record them
            record = snapshot.encoder.record()
            with transaction(self.folder, write=True) as records:
                records.change_setting("encoder", record)
        return snapshot


def _written(table: pd.DataFrame, out: PathName | None) -> pd.DataFrame:
    if out is not None:
        write_table(table, Path(out))
    return table


def _path_of(source: Any) -> Path | None:
    return Path(source) if isinstance(source, str | os.PathLike) else None


def _naming(source: Any) -> Any:
    """Errors in the block start with the file's name, if the source is a file."""
    return reading(Path(source)) if isinstance(source, str | os.PathLike) else nullcontext()
