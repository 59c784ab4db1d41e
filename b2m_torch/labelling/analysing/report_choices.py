"""What an analyst chooses for a report, in Python, in a command or on the page."""

from dataclasses import dataclass

AUTO, NONE = "auto", "none"  # for a period: one that suits the dates, and no trends
N_QUOTES, MOST_QUOTES = 2, 10


@dataclass(frozen=True)
class Choices:
    """`LabellingProject.report` says what each means."""

    title: str | None = None
    summary: str | None = None
    by: list[str] | None = None
    period: str | None = None
    tags: list[str] | None = None
    quotes: int = N_QUOTES
    not_quoted: list[str] | None = None
    weights: str | None = None
    date_column: str | None = None
    day_first: bool | None = None
