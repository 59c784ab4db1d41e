"""Callable teachers, good and poor, which stand in for an LLM."""

import random
from collections.abc import Iterable

from stories.collection import Collection


class Teacher:
    """Knows the truth, and gets each tag wrong with the chance `error`. A text always gets the same guess."""

    def __init__(self, name: str, error: float, collection: Collection, meanings: dict[str, list[str]]) -> None:
        self.name = name
        self.error = error
        self.collection = collection
        self.meanings = meanings

    def __call__(self, texts: list[str], tags: Iterable[str]) -> list[list[str]]:
        truth = self.collection.truth.drop_duplicates("text").set_index("text").loc[texts]
        has = {tag: truth[self.meanings[tag]].any(axis=1).tolist() for tag in tags}
        return [[tag for tag in has if has[tag][row] != self._errs(text, tag)] for row, text in enumerate(texts)]

    def _errs(self, text: str, tag: str) -> bool:
        return random.Random(f"{self.name} {text} {tag}").random() < self.error
