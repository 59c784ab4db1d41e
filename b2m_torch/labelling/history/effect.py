"""What all effects have in common."""

from abc import abstractmethod
from typing import ClassVar

from pydantic import BaseModel

from b2m_torch.labelling.store.queries import Store


class Effect(BaseModel):
    """One thing that an action changed. Its `stored_as` and its fields are part of the project's format."""

    stored_as: ClassVar[str]

    @abstractmethod
    def turn(self, store: Store, *, is_redo: bool) -> str | None:
        """Undo or redo it, or raise `Stale`. Gives a remark if part of it made no difference."""

    def why_void(self, store: Store) -> str | None:
        """In a few words, if something later has taken its place."""
        return None

    def details(self, store: Store) -> str | None:
        """What an entry's words leave out."""
        return None

    def at_stake(self, store: Store) -> str | None:
        """The work since then that an undo would take with it, in words, if there is any."""
        return None
