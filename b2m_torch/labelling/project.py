"""`LabellingProject`: the loop from a collection with no labels to tagged output. `methods/` has most of it."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, Self

from b2m_torch._utils.options import Probability, Seed, checked
from b2m_torch.errors import InputError, how, note
from b2m_torch.io.tag_lists import Groups, Tags
from b2m_torch.labelling.methods.analysis import Analysing
from b2m_torch.labelling.methods.base import PathName
from b2m_torch.labelling.methods.publishing import Publishing
from b2m_torch.labelling.methods.results import Tagging
from b2m_torch.labelling.methods.rounds import Labelling
from b2m_torch.labelling.methods.tags import ChangingTags
from b2m_torch.labelling.methods.teacher import Asking
from b2m_torch.labelling.methods.themes import Theming
from b2m_torch.labelling.store import backups
from b2m_torch.labelling.store.database import FILE_NAME, transaction


class LabellingProject(Labelling, ChangingTags, Asking, Tagging, Theming, Analysing, Publishing):
    """A folder that holds a collection, its answers and the batches handed out. Each method is one `b2m` command.

    The object keeps nothing in memory, so several programs can work on one project. Models run on `device`.
    """

    def __init__(self, folder: PathName, *, device: str = "cpu") -> None:
        self.folder, self._device = Path(folder), device
        with transaction(self.folder, verify=True):
            pass

    @classmethod
    def restore(cls, folder: PathName, *, device: str = "cpu") -> Self:
        """Put the latest whole backup in the place of a damaged project's file, which is kept."""
        note(str(backups.restore(Path(folder))))
        return cls(folder, device=device)

    @classmethod
    @checked
    def create(
        cls,
        folder: PathName,
        pool: Any,
        *,
        labels: Tags | None = None,
        groups: Groups | None = None,
        id_column: str | None = None,
        text_column: str | Sequence[str] = (),
        image_column: str | None = None,
        feature_columns: str | Sequence[str] = (),
        guess_column: str | None = None,
        label_column: str | None = None,
        blank_is_none: bool = False,
        embeddings: Any = None,
        encoder: PathName | None = None,
        seed: Seed = 0,
        overlap: Probability = 0.0,
        ignore_columns: str | Sequence[str] = (),
        encoding: str | None = None,
        header: bool | None = None,
        device: str = "cpu",
    ) -> Self:
        """Make a project. A column that is not named is guessed, and '' says that there is none.

        Args:
            pool: a table's file, a data frame, a list of texts, a folder of images, or embeddings alone.
            labels: the tags, a dictionary of descriptions, or a tag list's `Path`. By default, the label column's,
                or none yet.
            groups: a name for each list of tags of which exactly one applies.
            text_column: the one or more columns that the features come from.
            image_column: a column of images' paths, which start from the table's folder.
            feature_columns: columns of numbers or categories, alone or beside texts or images.
            guess_column: guesses that you have already, such as an LLM's. They count as a teacher's, never as answers.
            label_column: a column of answers that exist already, written as in a sheet.
            blank_is_none: whether a blank there says that no tag applies, and not that there is no answer.
            embeddings: ready features (M, D), in the order of the pool's rows: an array, or a .npy or .npz file.
            encoder: "english", "multilingual", "images", or any model's name on the hub or folder.
            overlap: the share of a named person's batch that a second person answers too.
            ignore_columns: columns to leave out of the project, and so of its sheets.
            encoding, header: of a text file that is not UTF-8; whether the table's first row has names.
        """
        given = locals()
        from b2m_torch.items.labelled import Request
        from b2m_torch.labelling import adding

        if (Path(folder) / FILE_NAME).exists():
            advice = how("Go on with b2m next, or add items with b2m add.", "Reload the page to see it.")
            raise InputError(f"{Path(folder)} is a project already. {advice}")
        request = Request(**{field.name: given[field.name] for field in fields(Request)})
        adding.create(Path(folder), pool, request, device, seed=seed, overlap=overlap)
        project = cls(folder, device=device)
        backups.back_up(project.folder)
        project._snapshot().features.prepare()
        return project

    def add_items(
        self,
        pool: Any,
        *,
        embeddings: Any = None,
        labels: Tags | None = None,
        label_column: str | None = None,
        blank_is_none: bool = False,
        ignore_columns: str | Sequence[str] = (),
        encoding: str | None = None,
        header: bool | None = None,
        override: bool = False,
    ) -> int:
        """Add rows with the columns of the first pool, and any new tags, or nothing. Gives the number of new rows.

        The answer in a row that the project has already is taken as `teach` takes it. One that the item has had
        before does not undo a later one, unless you `override` that. Such a row also fills in the item's blank cells,
        but for its texts. The other options are those of `create`.
        """
        from b2m_torch.items.labelled import Request
        from b2m_torch.labelling import adding
        from b2m_torch.labelling.analysing import drifting

        request = Request(
            labels=labels,
            label_column=label_column,
            blank_is_none=blank_is_none,
            embeddings=embeddings,
            ignore_columns=ignore_columns,
            encoding=encoding,
            header=header,
        )
        n_new = adding.add(self.folder, pool, request, self._device, override=override)
        backups.back_up(self.folder)
        (snapshot := self._snapshot()).features.prepare()
        drifting.note_of_added(snapshot, n_new)
        return n_new
