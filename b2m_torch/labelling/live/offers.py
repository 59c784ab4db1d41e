"""What an open project and its model server pass to each other. Tags are their stored positions."""

from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field

from b2m_torch.labelling.live.places import Span
from b2m_torch.labelling.store.queries import Store

Kind = Literal["informative", "hunt", "audit", "review"]


class Mode(NamedTuple):
    kind: Kind = "informative"
    tag: int | None = None  # of a hunt


class Offer(NamedTuple):
    """An item that may be handed out, as it was when it was picked."""

    item: int
    suggested: str  # verdicts, all ? where there is no suggestion
    forecasts: bytes | None = None
    question: int | None = None
    probabilities: list[float] | None = None  # for each stored tag
    n_learned: int = 0  # the answers behind the suggestion
    state: str = ""
    n_answers: int = 0
    doubt: str = ""
    doubted: int | None = None  # the tag that a review is about
    passages: dict[int, Span] | None = None  # of the tags that have one ready; None if it must get no such help

    def is_free(self, store: Store) -> bool:
        is_same = (store.state(self.item), len(store.answers(self.item))) == (self.state, self.n_answers)
        return is_same and not store.out(self.item)


MOST_AT_ONCE = 1000  # items that are given a tag


class Filters(BaseModel):
    phrase: str = ""
    like: str | None = None  # an item's id
    tag: int | None = None
    source: Literal["", "person", "model", "audit", "disputed", "postponed"] = ""
    person: str | None = None
    offset: int = 0
    size: Annotated[int, Field(ge=1, le=MOST_AT_ONCE)] = 50
