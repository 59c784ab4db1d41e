"""What the methods of a `LabellingProject` share."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import pandas as pd
from pydantic import Field

from b2m_torch._utils.options import Positive
from b2m_torch.io.writing import write_table
from b2m_torch.labelling.store import backups
from b2m_torch.labelling.store.database import transaction
from b2m_torch.labelling.store.queries import Store

if TYPE_CHECKING:
    from b2m_torch.labelling.learning.snapshot import Snapshot

PathName = str | os.PathLike[str]
Precision = Annotated[Positive, Field(lt=1)]


class ProjectBase:
    folder: Path
    _device: str

    @contextmanager
    def _changing(self) -> Iterator[Store]:
        """For a change that is worth a backup."""
        with transaction(self.folder, write=True) as store:
            yield store
        backups.back_up(self.folder)

    def _check_path(self, out: PathName | None, check: Callable[[Store, Path], None]) -> None:
        if out is not None:
            with transaction(self.folder) as store:
                check(store, Path(out))

    def _snapshot(self, earlier: "Snapshot | None" = None) -> "Snapshot":
        from b2m_torch.labelling.learning.snapshot import Snapshot  # imports torch, which teach and status do without

        return Snapshot.of(self.folder, self._device, earlier)


def written(table: pd.DataFrame, out: PathName | None) -> pd.DataFrame:
    if out is not None:
        write_table(table, Path(out))
    return table
