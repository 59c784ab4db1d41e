"""The appendix of a paper: each tag with its figures and examples, as a table or as a page to print."""

from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from b2m_torch.analysis.quote import Quote
from b2m_torch.analysis.templates import page_environment
from b2m_torch.data.scheme import Scheme
from b2m_torch.errors import counted
from b2m_torch.storage.atomic import replacing

SCORES = ("precision", "recall")
ENDS = {"": "value", "_low": "low", "_high": "high"}


class Making(NamedTuple):
    """How the tags came about."""

    n_items: int
    n_answered: int  # the audit's items included
    n_partly_answered: int
    n_learned: int
    n_checks: int
    n_people: int  # with a name
    has_unnamed: bool
    teachers: dict[str, int]  # how many items each has guessed
    n_made_up: int
    encoder: str | None
    has_embeddings: bool
    is_tuned: bool
    notes: list[str]  # that come before all else


@dataclass(frozen=True)
class Codebook:
    """Lists have an entry for each tag. `agreement` and `audit` are those of a project's status."""

    title: str
    scheme: Scheme
    counts: list[int]
    peoples_counts: list[int]
    quotes: list[list[Quote]]
    agreement: dict[str, Any] | None
    audit: dict[str, Any] | None
    making: Making

    def rows(self) -> list[dict[str, Any]]:
        """A figure that was not measured is None."""
        rows = []
        for tag, name in enumerate(self.scheme.names):
            agreement = self.agreement["tags"][name] if self.agreement else {}
            audited = self.audit["tags"][name] if self.audit else {}
            row = {
                "tag": name,
                "group": self.scheme.group_of.get(name, ""),
                "parent": self.scheme.parents.get(name, ""),
                "description": self.scheme.descriptions[name],
                "count": self.counts[tag],
                "count_by_people": self.peoples_counts[tag],
                "agreement": agreement.get("alpha"),
                "agreement_items": agreement.get("given"),
            }
            for score in SCORES:
                row |= {score + suffix: (audited.get(score) or {}).get(end) for suffix, end in ENDS.items()}
            rows.append(row)
        return rows

    def table(self) -> pd.DataFrame:
        figures = ["agreement", "agreement_items", *(score + suffix for score in SCORES for suffix in ENDS)]
        table = pd.DataFrame(self.rows()).astype(dict.fromkeys(figures, float))
        table["examples"] = [
            "\n".join(f"{own.text} ({own.source})".strip() for own in quotes) for quotes in self.quotes
        ]
        table.attrs = {"method": self.method(), "agreement": self.agreement}
        return table

    def method(self) -> str:
        """One paragraph, with the project's own numbers."""
        making = self.making
        sentences = making.notes + _of_answers(making, len(self.scheme.names)) + _of_model(making)
        sentences += _of_audit(self.audit, is_needed=making.n_answered < making.n_items)
        return " ".join(sentences + _of_agreement(self.agreement))


def write_page(codebook: Codebook, path: Path) -> None:
    """One file with no script."""
    groups: dict[str, list[dict[str, Any]]] = {name: [] for name in (*codebook.scheme.group_of.values(), "")}
    for row, quotes in zip(codebook.rows(), codebook.quotes, strict=True):
        groups[row["group"]].append(row | {"quotes": quotes})
    page = page_environment().get_template("codebook.html").render(book=codebook, groups=groups)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _of_answers(making: Making, n_tags: int) -> list[str]:
    sentences = [f"The collection has {counted(making.n_items, 'item')} and {counted(n_tags, 'tag')}."]
    people = "1 person" if making.n_people == 1 else f"{making.n_people:,} people"
    if not making.n_people:
        people = "people whose names and number were not recorded"
    elif making.has_unnamed:
        people += " by name, and an unrecorded number without one,"
    work = {
        f"tagged {counted(making.n_answered, 'item')}": making.n_answered,
        f"judged single tags of {counted(making.n_partly_answered, 'item')}": making.n_partly_answered,
    }
    done = " and ".join(words for words, n in work.items() if n)
    sentences.append(f"In all, {people} {done}." if done else "No person has tagged an item.")
    if making.n_checks:
        sentences.append(f"People also said yes or no to {making.n_checks:,} of the model's tags.")
    return sentences


def _of_model(making: Making) -> list[str]:
    model = f"a model (b2m_torch {metadata.version('b2m_torch')})"
    basis = f"learned from {making.n_learned:,} of these answers" if making.n_learned else "has seen no answer"
    if making.encoder:
        reading = f"the encoder {making.encoder}" + ", which was fine-tuned" * making.is_tuned
    else:
        reading = "embeddings that came with the items" if making.has_embeddings else "no pretrained encoder"
    sentences = [f"Whatever people did not judge was tagged by {model} that {basis}. It used {reading}."]
    lessons = [f"guesses for {counted(n, 'item')} from {teacher}" for teacher, n in making.teachers.items()]
    if making.n_made_up:
        lessons.append(counted(making.n_made_up, "made-up example"))
    if lessons:
        sentences.append(f"It also learned from {' and '.join(lessons)}.")
        sentences.append("Those count as a model's output, and never as people's answers.")
    return sentences


def _of_audit(audit: dict[str, Any] | None, *, is_needed: bool) -> list[str]:
    if not audit or not audit["items"]:
        return ["There was no audit, so the model's precision and recall were not measured."] * is_needed
    sentences = [
        f"Of the answers, {audit['items']:,} are an audit: items drawn at random and tagged with no suggestions, "
        "which the model did not learn from."
    ]
    scores = [
        "{} was {value:.2f} (95% interval {low:.2f} to {high:.2f})".format(score, **audit["overall"][score])
        for score in SCORES
        if audit["overall"][score]
    ]
    if scores:
        sentences.append(f"By that audit, over all tags, the model's {' and its '.join(scores)}.")
    scope = audit["scope"]
    if scope["items_outside"]:
        sentences.append(f"It says nothing of {counted(scope['items_outside'], 'item')} that it could not have drawn.")
    if scope["removed"]:
        sentences.append(f"It still counts {counted(scope['removed'], 'item')} that the collection no longer has.")
    if scope["tags_outside"]:
        sentences.append(f"It was not asked about {counted(len(scope['tags_outside']), 'tag')} that came later.")
    if n_unclear := scope["unanswered"] + scope["unsure"]:
        sentences.append(f"People skipped or were unsure of {n_unclear:,} of its items, which widens the intervals.")
    return sentences


def _of_agreement(agreement: dict[str, Any] | None) -> list[str]:
    if not agreement or not agreement["whole_items"]["items"]:
        return ["No item was tagged in full by two named people, so agreement on whole items was not measured."]
    whole = agreement["whole_items"]
    sentence = (
        f"Two or more people tagged {counted(whole['items'], 'item')} separately, and differed in at least one tag on "
        f"{whole['differing']:,} ({whole['share']:.0%})"
    )
    if whole["alpha"] is not None:
        sentence += f"; Krippendorff's α for whole sets of tags was {whole['alpha']:.2f}"
    return [f"{sentence}."]
