"""The methods of a `LabellingProject` that learn from a teacher's guesses."""

from typing import TYPE_CHECKING, Any, Literal

from b2m_torch._utils.options import Count, Flag, checked
from b2m_torch.errors import note
from b2m_torch.labelling.methods.base import ProjectBase
from b2m_torch.labelling.store import backups

if TYPE_CHECKING:
    from b2m_torch.labelling.learning.asking import Asker
    from b2m_torch.teachers.replies import Asked


class Asking(ProjectBase):
    @checked
    def ask(self, teacher: Any, n: Count = 400, *, again: Flag = False) -> "Asked":
        """Send the texts of up to n items to a teacher, and learn from its guesses. They never count as answers.

        `again` starts with the items that it has failed on, even for good.
        """
        return self._noted(self._asker(teacher).ask(n, again=again))

    @checked
    def ask_for_examples(self, teacher: Any, n: Count = 6) -> "Asked":
        """Have an LLM make up n texts for each tag, and learn from them. It gets the tags, and no item."""
        return self._noted(self._asker(teacher).make_up_examples(n))

    @checked
    def size_of_asking(
        self, teacher: Any, n: int = 400, *, of: Literal["guesses", "examples", "verdict"] = "guesses"
    ) -> dict[str, Any]:
        """For an LLM: the items, calls, tokens and cost of a job, roughly, and a prompt. It sends nothing."""
        asker = self._asker(teacher)
        if of == "verdict":
            return asker.size_about(asker.snapshot.ledger.audit.items)
        return asker.size_of_examples() if of == "examples" else asker.size_of(n)

    def add_guesses(self, table: Any) -> int:
        """Learn from guesses that you have: a file or a data frame with id and guess. Gives the number taken."""
        from b2m_torch.labelling.learning.given_guesses import add_guesses

        return add_guesses(self._snapshot(), table)

    def add_examples(self, table: Any) -> int:
        """Learn from made-up texts: a file or a data frame with text and labels. Gives the number of new ones."""
        from b2m_torch.labelling.learning.given_guesses import add_examples

        return add_examples(self._snapshot(), table)

    def verdict(self, teacher: Any = None) -> dict[str, Any]:
        """The audit's figures for the teacher, the student and their mixes. It is asked about the audit's texts."""
        from b2m_torch.labelling.learning.verdict import verdict

        return verdict(self._snapshot(), teacher)

    def _asker(self, teacher: Any) -> "Asker":
        from b2m_torch.labelling.learning.asking import Asker

        return Asker(self._snapshot(), teacher)

    def _noted(self, asked: "Asked") -> "Asked":
        backups.back_up(self.folder)
        if +asked.gaps or asked.extra_items or asked.stopped:
            note(str(asked))
        return asked
