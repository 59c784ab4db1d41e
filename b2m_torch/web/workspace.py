"""The project that the page shows, or the steps toward one."""

import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from b2m_torch.errors import InputError
from b2m_torch.example import plant_shop
from b2m_torch.labelling.live import stand_in
from b2m_torch.labelling.live.open_project import OpenProject
from b2m_torch.labelling.live.worker import Worker
from b2m_torch.labelling.store.database import FILE_NAME

if TYPE_CHECKING:
    from b2m_torch.labelling.live.starting import Starter

HERE = Path(__file__).parent
EXAMPLE = "made-up-shop"  # a folder inside the project's, which so stays free for the real one
CONFIRMED = ("The model learns from", "With --encoder", "There are no tags")  # notes on what the person has just chosen


class Workspace:
    def __init__(self, folder: Path, device: str = "cpu") -> None:
        self.folder, self._device, self._turn = folder, device, threading.RLock()
        self._uploads = tempfile.TemporaryDirectory(prefix="b2m-")
        self.uploads = Path(self._uploads.name)
        self.project: OpenProject | None = None
        self._starter: Worker | None = None
        self._making: str | None = None  # the id of the attempt that is under way
        self.notes: list[str] = []  # from the making of the project
        self._open(folder if (folder / FILE_NAME).is_file() else None)

    @property
    def is_example(self) -> bool:
        return self.project is not None and self.project.folder != self.folder

    @property
    def has_example(self) -> bool:
        """Whether the example has been made here, now or before a restart."""
        return (self.folder / EXAMPLE / FILE_NAME).is_file()

    @property
    def making(self) -> dict[str, Any] | None:
        """The attempt that is under way: its `id`, its `step`, and any `share` of that which is done."""
        starter = self._starter
        if (making := self._making) is None:
            return None
        step, share = (starter and starter.progress) or ("Starting", None)
        return {"id": making, "step": step, "share": share}

    @contextmanager
    def starter(self) -> Iterator["Starter"]:
        with self._turn, self.naming_uploads():
            if self._starter is None:
                raise InputError("There is a project here already. Reload the page to see it.")
            yield cast("Starter", self._starter)

    @contextmanager
    def naming_uploads(self) -> Iterator[None]:
        """Messages name an uploaded file as its owner does."""
        try:
            yield
        except InputError as error:
            error.args = (self._without_upload_folders(str(error)),)
            raise

    def create(
        self,
        source: Path | pd.DataFrame,
        roles: dict[str, str],
        options: dict[str, Any],
        making: str,
        folder: Path | None = None,
    ) -> None:
        with self.starter() as starter:
            self._making = making
            try:
                starter.create(folder or self.folder, source, roles, options | {"device": self._device})
                notes = map(self._without_upload_folders, cast(Worker, starter).notes)
                self.notes = [note for note in notes if not note.startswith(CONFIRMED)]
                self._open(folder or self.folder)
            finally:
                self._making = None

    def stop_making(self, making: str) -> None:
        """Only that attempt, and not another tab's. A project is stored last, so one that is stored is whole."""
        if self._making == making and (starter := self._starter):
            starter.interrupt()

    def open_example(self, making: str) -> None:
        with self.starter():
            if self.has_example:
                self._open(self.folder / EXAMPLE)
            else:
                self.create(plant_shop()[0], {"id": "id", "text": "text"}, {}, making, self.folder / EXAMPLE)

    def fill_in_example(self, kind: stand_in.Kind, person: str) -> dict[str, Any]:
        """Gives its entry in the person's history. No other project takes made-up answers."""
        with self._turn:
            if self.project is None or not self.is_example:
                raise InputError("Only the made-up example has made-up answers.")
            self.project.give_back(person)  # an audit's item that stayed open would count as passed over
            return self.project.analyst.fill_in_example(kind, person)

    def leave_example(self) -> None:
        with self._turn:
            if self.is_example:
                self._open(None)

    def notice_a_new_project(self) -> None:
        """One that `b2m init` has made in the folder."""
        if self.project is None and self._making is None and (self.folder / FILE_NAME).is_file():
            with self._turn:
                if self.project is None:
                    self._open(self.folder)

    def close(self) -> None:
        self._stop()
        self._uploads.cleanup()

    def _without_upload_folders(self, message: str) -> str:
        return re.sub(rf"{re.escape(str(self.uploads))}[/\\]\w+[/\\]", "", message)

    def _open(self, folder: Path | None) -> None:
        self._stop()
        self._starter = None if folder else Worker("b2m_torch.labelling.live.starting:Starter")
        self.project = OpenProject(folder, self._device) if folder else None

    def _stop(self) -> None:
        for part in (self.project, self._starter):
            if part is not None:
                part.close()
