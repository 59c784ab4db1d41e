"""The effects of an LLM's job and of fine-tuning."""

from typing import Self

from b2m_torch.labelling.history.effect import Effect
from b2m_torch.labelling.store import networks
from b2m_torch.labelling.store.queries import Store
from b2m_torch.labelling.store.states import Stale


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
    stored_as = "network"
    before: str | None  # as `networks.in_use` names it
    after: str | None

    def turn(self, store: Store, *, is_redo: bool) -> None:
        old, new = (self.before, self.after) if is_redo else (self.after, self.before)
        if networks.in_use(store.folder) != old:
            raise Stale("The fine-tuning has been changed since, so nothing was done.")
        if new is None:
            networks.set_aside(store.folder)
        elif networks.spare(store.folder) == new:
            networks.take_the_spare(store.folder)
        else:
            raise Stale("That network is no longer kept, so nothing was done. Fine-tune again.")
