"""The people of a story: their project, how they fill in a sheet, and their own record of what they have judged."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from b2m_torch import LabellingProject
from stories.collection import AFTERWARDS, SUBJECTS, Collection
from stories.teachers import Teacher

GROUP = ["business", "private"]


class Team:
    """Ann answers truly, or says that she is unsure. Anyone else's answer is only ever a second opinion."""

    def __init__(self, folder: Path, seed: int) -> None:
        self.rng = np.random.default_rng([seed, 0])
        self.collection = Collection(np.random.default_rng([seed, 1]))
        self.meanings = {subject: [subject] for subject in SUBJECTS}  # of each name that a tag has or had
        self.tags = ["billing", "delivery", "account", "refund"]
        self.has_parent = False
        self.has_group = False
        self.precision = self.pick(0.8, 0.9)  # what the team hopes to promise

        good = Teacher("good", 0.03, self.collection, self.meanings)
        poor = Teacher("poor", 0.3, self.collection, self.meanings)
        self.teachers = [good, poor]
        self.cascade = {"teacher": self.pick(good, poor), "share": self.pick(0.2, 0.5)}

        pool = self._first_pool()
        self.other_file = self.collection.write(250, AFTERWARDS, another_kind=self.pick(False, False, True))
        self.project = LabellingProject.create(
            folder, pool, labels=self.tags, id_column="id", text_column="text", seed=seed
        )
        self.present = pool["id"].tolist()
        self.removed: list[str] = []
        self.late: set[str] = set()  # items that came after an audit was drawn
        self.audited: list[str] = []  # all that an audit has handed out
        self.unfinished: list[pd.DataFrame] = []
        self.judged: set[tuple[str, str]] = set()  # item and subject

    def _first_pool(self) -> pd.DataFrame:
        if self.rng.random() < 0.7:
            return self.collection.write(self.between(600, 850))
        originals = self.collection.write(self.between(500, 600))
        copies = self.collection.copy_easy(self.between(4, 20), self.between(150, 300))
        return pd.concat([originals, copies]).sample(frac=1, random_state=self.rng)

    @property
    def truth(self) -> pd.DataFrame:
        return self.collection.truth

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def between(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def some(self, ids: Iterable[str], n: int) -> list[str]:
        """Up to n of these ids, at random."""
        return self.rng.permutation(sorted(set(ids)))[:n].tolist()

    def easy(self, ids: Iterable[str]) -> np.ndarray:
        return self.truth.loc[list(ids), "is_easy"].to_numpy()

    def untouched(self) -> list[str]:
        """The present items that have no answer, and that no audit has handed out."""
        touched = {item for item, _ in self.judged} | set(self.audited)
        return [item for item in self.present if item not in touched]

    def true_tags(self, ids: Iterable[str]) -> pd.DataFrame:
        """Whether each of these items has each of today's tags."""
        rows = self.truth.loc[list(ids)]
        return pd.DataFrame({tag: rows[self.meanings[tag]].any(axis=1) for tag in self.tags})

    def given_tags(self, table: pd.DataFrame) -> pd.DataFrame:
        """Whether each row of a table from `predict` is given each of today's tags."""
        cells = [cell.split("; ") for cell in table["tags"]]
        return pd.DataFrame({tag: [tag in cell for cell in cells] for tag in self.tags}, index=table["item_id"])

    def judged_tags(self, ids: Iterable[str]) -> pd.DataFrame:
        """Whether a person has decided each of today's tags for each of these items, or for an exact copy."""
        rows = self.truth.loc[list(ids)]
        text_of = self.truth["text"].drop(self.removed).to_dict()
        said = {(text_of[item], subject) for item, subject in self.judged if item in text_of}
        known = pd.DataFrame({own: [(text, own) in said for text in rows["text"]] for own in SUBJECTS}, rows.index)
        if self.has_parent:
            known["billing"] |= known["refund"] & rows["refund"]
        if self.has_group:
            known["business"] = known["private"] = known[GROUP].any(axis=1)
        is_confirmed = known & rows[SUBJECTS]
        parts = {tag: self.meanings[tag] for tag in self.tags}
        return pd.DataFrame({tag: known[own].all(axis=1) | is_confirmed[own].any(axis=1) for tag, own in parts.items()})

    def answer_items(self, ids: Iterable[str]) -> None:
        """Teach whole answers for items that the team chose itself."""
        self.answer(pd.DataFrame({"item_id": list(ids)}))

    def answer(self, sheet: pd.DataFrame, unsure: frozenset[tuple[str, str]] = frozenset()) -> pd.DataFrame:
        """Fill in a sheet and teach it, with a question mark on the `unsure` pairs of item and tag. Gives the sheet."""
        truth = self.truth.loc[sheet["item_id"], SUBJECTS].to_dict("records")
        cells = []
        decided = set()
        for row, subjects in zip(sheet.to_dict("records"), truth, strict=True):
            question = self._asked_tag(row)
            asked = [question] if question else self.tags
            doubted = [tag for tag in asked if (row["item_id"], tag) in unsure]
            sure = [tag for tag in asked if tag not in doubted]
            present = [tag for tag in sure if any(subjects[own] for own in self.meanings[tag])]
            if question:
                cells.append("?" if doubted else "yes" if present else "no")
            else:
                cells.append("; ".join(present + [f"{tag}?" for tag in doubted]) or "none")
            decided |= {(row["item_id"], own) for tag in sure for own in self.meanings[tag]}
        filled = sheet.assign(labels=cells)
        if cells:
            self.project.teach(filled, by="Ann")
        self.judged |= decided
        return filled

    def _asked_tag(self, row: dict) -> str | None:
        """The one tag that a row of a sheet asks about, if it asks for yes or no."""
        if row.get("tag"):
            return row["tag"]
        words = re.findall(r"\w+", row.get("question") or "")
        return next((word for word in words if word in self.meanings), None)
