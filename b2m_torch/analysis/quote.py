"""A typical item, as the report and the codebook quote it."""

from typing import NamedTuple


class Quote(NamedTuple):
    item_id: str
    text: str
    picture: bytes | None  # a JPEG
    is_peoples: bool  # whether a person gave the item the tag
    is_passage: bool  # of a longer text, as the model chose it

    @property
    def source(self) -> str:
        tagged = "tagged by a person" if self.is_peoples else "tagged by the model"
        return f"item {self.item_id}, {tagged}" + ", passage chosen by the model" * self.is_passage
