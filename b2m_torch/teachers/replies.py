"""What comes back from a teacher."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

# The causes of gaps after which the same question may well get a reply.
RATE_LIMIT, TIMEOUT, UNREACHABLE, SERVER_ERROR = PASSING = "rate limit", "timeout", "no connection", "server error"


class Gap(NamedTuple):
    """In place of a guess. It never says that no tag applies."""

    cause: str


class Reply(NamedTuple):
    guesses: dict[int, Any]  # by the text's position: what a guess column may hold, or a `Gap`
    calls: int = 1
    tokens: int = 0
    extra_items: int = 0  # that it spoke of unasked


@dataclass
class Asked:
    """What a job came to."""

    guessed: int = 0
    gaps: Counter[str] = field(default_factory=Counter)  # items with no guess, by cause
    calls: int = 0
    tokens: int = 0
    extra_items: int = 0
    wanted: int = field(default=0, repr=False)  # of a job that has several rounds

    def __str__(self) -> str:
        cost = f"{self.calls:,} call{'s' * (self.calls != 1)}" + f" and {self.tokens:,} tokens" * bool(self.tokens)
        gaps = ", ".join(f"{cause} ({n:,})" for cause, n in self.gaps.most_common())
        extra = f" {self.extra_items:,} guesses for items that were not sent are ignored." * bool(self.extra_items)
        return (
            f"The teacher gave {self.guessed:,} guess{'es' * (self.guessed != 1)}, in {cost}."
            + f" Left with none: {gaps}." * bool(gaps)
            + extra
        )
