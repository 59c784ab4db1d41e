"""What comes back from a teacher."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from b2m_torch.errors import InputError, counted

BATCH_SIZE = 10  # items that one reply is about, unless the user says otherwise
NOT_SENT = "not sent"  # the cause of a gap


class Gap(NamedTuple):
    """In place of a guess. It never says that no tag applies."""

    cause: str
    is_final: bool = False  # whether other items passed at the same time, so that the item itself is to blame


class Reply(NamedTuple):
    guesses: dict[int, Any]  # by the text's position: what a guess column may hold, or a `Gap`
    calls: int = 1
    tokens: int = 0


@dataclass
class Asked:
    """What a job came to."""

    guessed: int = 0
    gaps: Counter[str] = field(default_factory=Counter)  # items with no guess, by cause
    calls: int = 0
    tokens: int = 0
    extra_items: int = 0  # that it spoke of unasked
    cost: float | None = None  # if the LLM has a price
    stopped: str = ""  # why it ended early
    in_parts: int = 0  # of the guessed texts
    wanted: int = field(default=0, repr=False)  # of a job that has several rounds

    @property
    def spent(self) -> str:
        words = counted(self.calls, "call")
        words += f" and {self.tokens:,} tokens" if self.tokens else ""
        return words if self.cost is None else f"{words}, which cost {money(self.cost)}"

    @property
    def about_parts(self) -> str:
        return f"{counted(self.in_parts, 'long text')} went in parts."

    def require_finished(self) -> None:
        """For a job whose result is of no use in part."""
        if self.stopped:
            raise InputError(str(self))

    def __str__(self) -> str:
        sentences = [f"The teacher gave {self.guessed:,} guess{'es' * (self.guessed != 1)}, in {self.spent}."]
        if self.in_parts:
            sentences.append(self.about_parts)
        if +self.gaps:
            causes = ", ".join(f"{cause} ({n:,})" for cause, n in self.gaps.most_common())
            sentences.append(f"Left with none: {causes}.")
        if self.extra_items:
            sentences.append(f"{self.extra_items:,} guesses for items that were not sent are ignored.")
        return " ".join(filter(None, [*sentences, self.stopped]))


def money(amount: float) -> str:
    """In the price's own currency."""
    return f"{amount:,.2f}" if amount >= 0.1 else f"{amount:.4f}"
