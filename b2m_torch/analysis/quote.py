"""A typical item, as the report and the codebook quote it."""

from typing import NamedTuple


class Quote(NamedTuple):
    item_id: str
    text: str
    picture: bytes | None  # a JPEG
    is_answered: bool  # whether an answer gave the item the tag
    is_passage: bool  # of a longer text, as the model chose it
    is_made_up: bool  # whether that answer was filled in for the example, and no person gave it

    @property
    def whose(self) -> str:
        if not self.is_answered:
            return "tagged by the model"
        return "a made-up answer" if self.is_made_up else "tagged by a person"

    @property
    def source(self) -> str:
        return f"item {self.item_id}, {self.whose}" + ", passage chosen by the model" * self.is_passage
