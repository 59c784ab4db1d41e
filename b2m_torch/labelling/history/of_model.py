"""The effects of an LLM's job and of fine-tuning."""

from pathlib import Path
from typing import Self

from b2m_torch.labelling.history.effect import Effect
from b2m_torch.labelling.store.database import BACKUPS, NETWORK
from b2m_torch.labelling.store.queries import Store
from b2m_torch.labelling.store.states import Stale

SPARE_NETWORK = Path(BACKUPS, "encoder.spare")  # the one that an undo or a redo brings back


class Guessed(Effect):
    """After an undo the model learns nothing from them. The replies stay, so none is paid for twice."""

    stored_as = "guessed"
    replies: list[tuple[int, int]]  # each one's number, and its item
    examples: list[tuple[int, int | None, str, str]]  # the teacher, the tag, the text, and the scores in hex

    @staticmethod
    def mark(store: Store) -> tuple[int, int]:
        """The numbers of the last reply and the last example."""
        (last_reply,) = store.column("SELECT coalesce(max(number), 0) FROM replies WHERE number > 0")
        (last_example,) = store.column("SELECT coalesce(max(number), 0) FROM examples")
        return last_reply, last_example

    @classmethod
    def since(cls, store: Store, mark: tuple[int, int]) -> Self:
        last_reply, last_example = mark
        of_replies = "SELECT number, item FROM replies WHERE number > ? AND item NOTNULL AND gap ISNULL"
        of_examples = "SELECT teacher, tag, text, hex(scores) FROM examples WHERE number > ?"
        return cls(
            replies=store.execute(of_replies, (last_reply,)).fetchall(),
            examples=store.execute(of_examples, (last_example,)).fetchall(),
        )

    def turn(self, store: Store, *, is_redo: bool) -> None:
        rows = [(item if is_redo else None, number) for number, item in self.replies]
        store.execute_many("UPDATE replies SET item = ? WHERE number = ?", rows)
        store.execute_many("DELETE FROM examples WHERE text = ?", [(text,) for _, _, text, _ in self.examples])
        if is_redo:
            examples = [(teacher, tag, text, bytes.fromhex(scores)) for teacher, tag, text, scores in self.examples]
            store.execute_many("INSERT INTO examples VALUES (NULL, ?, ?, ?, ?)", examples)


class NetworkChanged(Effect):
    """A network is large, so only one is kept beside the one in use. Each is named by `name_of`."""

    stored_as = "network"
    before: str | None
    after: str | None

    def turn(self, store: Store, *, is_redo: bool) -> None:
        old, new = (self.before, self.after) if is_redo else (self.after, self.before)
        in_use = store.folder / NETWORK
        spare = store.folder / SPARE_NETWORK
        if name_of(in_use) != old:
            raise Stale("The fine-tuning has been changed since, so nothing was done.")
        if new and name_of(spare) != new:
            raise Stale("That network is no longer kept, so nothing was done. Fine-tune again.")
        spare.parent.mkdir(exist_ok=True)
        leaving = spare.with_suffix(".leaving")
        if old:
            in_use.replace(leaving)
        if new:
            spare.replace(in_use)
        if old:
            leaving.replace(spare)


def name_of(network: Path) -> str | None:
    """It outlasts a move of the file. None says that there is no such file."""
    if not network.is_file():
        return None
    status = network.stat()
    return f"{status.st_size}-{status.st_mtime_ns}"
