"""Answers for the page's example, from its messages' made-up tags. They are stored under a name that is no person's."""

from collections import Counter
from typing import Literal

import pandas as pd

from b2m_torch.errors import InputError, counted, listed
from b2m_torch.example import STAND_IN, TAGS, plant_shop
from b2m_torch.io.tag_cells import tag_key
from b2m_torch.labelling.history import entries
from b2m_torch.labelling.history.entries import Entry
from b2m_torch.labelling.history.of_project import Taught
from b2m_torch.labelling.live.next_steps import FIRST_ANSWERS
from b2m_torch.labelling.project import LabellingProject
from b2m_torch.labelling.store import themes
from b2m_torch.labelling.store.database import transaction
from b2m_torch.labelling.store.queries import AUDIT, ORDINARY, Store

Kind = Literal["informative", "audit"]
Truth = dict[str, list[str]]  # each item's made-up tags

AIMS: dict[Kind, int] = {"informative": FIRST_ANSWERS, "audit": 200}  # answered items, with people's
ROUND = 50  # items that are picked by one fit
MOST = 0.8  # of a theme's items, which must have one made-up tag for the theme to mean it


def fill_in(project: LabellingProject, kind: Kind, person: str) -> Entry:
    """Answer the items that the project hands out, until the aim is reached. `person` asked for it, and may undo it."""
    truth = plant_shop()[1]
    with transaction(project.folder) as store:
        if store.n_items() != len(truth):
            raise InputError("Items were added to the example, and it has no made-up answers for those.")
        meanings = _meanings(store, truth)
        unknown = [name for name in store.tags().names if name not in meanings]
        last_lesson = store.last_lesson()
    n_before = n_now = _n_answered(project, kind)
    batches = []
    while (n_left := AIMS[kind] - n_now) > 0:
        if kind == "audit":
            batch = project.audit(n_left, by=STAND_IN)
        else:
            batch = project.next(min(n_left, ROUND), by=STAND_IN, overlap=0)
        batches.append(batch.attrs["batch"])
        if answers := _answers(batch, _questions(project, batch), truth, meanings, unknown):
            project.teach(answers, by=STAND_IN)
        n_now = _n_answered(project, kind)
    # Or their items would be out again after an undo. Not sooner, or a question with no answer would be asked forever.
    for number in batches:
        project.release(number)

    words = f"Filled in {counted(n_now - n_before, 'answer')} from made-up tags, under the name {STAND_IN!r}"
    if unknown:
        words += f", with {listed(unknown)} left unknown, as nothing was made up for that"
    with transaction(project.folder, write=True) as store:
        lessons = store.column("SELECT number FROM lessons WHERE number > ? AND person = ?", last_lesson, STAND_IN)
        return entries.record(store, person, "many", words, Taught(lessons=lessons)) if lessons else {"words": words}


def _answers(
    batch: pd.DataFrame, questions: dict[str, str], truth: Truth, meanings: dict[str, str], unknown: list[str]
) -> dict[str, list[str] | str]:
    """Each item's tags, or yes or no if it is asked about one. A question about an `unknown` tag gets no answer."""
    answers: dict[str, list[str] | str] = {}
    for item in batch["item_id"]:
        present = [tag for tag in meanings if meanings[tag] in truth[item]]
        if item not in questions:
            answers[item] = [*present, *(f"{tag}?" for tag in unknown)]
        elif questions[item] in meanings:
            answers[item] = "yes" if questions[item] in present else "no"
    return answers


def _questions(project: LabellingProject, batch: pd.DataFrame) -> dict[str, str]:
    """The batch's answered items, each with the one tag that it is asked about, which came later."""
    with transaction(project.folder) as store:
        tags = store.tags()
        ids = store.ids()
        handed = [own for own in store.out() if own.batch == batch.attrs["batch"]]
    return {ids[own.item]: tags.names[tags.today[own.question]] for own in handed if own.question is not None}


def _n_answered(project: LabellingProject, kind: Kind) -> int:
    with transaction(project.folder) as store:
        return store.counts().get(AUDIT if kind == "audit" else ORDINARY, 0)


def _meanings(store: Store, truth: Truth) -> dict[str, str]:
    """The made-up tag that each of the project's stands for: its namesake, or that of its themes. Some have none."""
    namesakes = {tag_key(name): name for name in TAGS}
    kept = themes.every(store)
    meanings = {}
    for tag, name in enumerate(store.tags().names):
        items = [item for theme in kept if theme.tag == tag for item in theme.items.tolist()]
        ids = store.items(sorted(set(items))).index
        if meaning := namesakes.get(tag_key(name)) or _tag_of_most([truth.get(own, []) for own in ids]):
            meanings[name] = meaning
    if not meanings:
        raise InputError(f"The example has answers only for {', '.join(TAGS)}. Under Tags, add one of those.")
    return meanings


def _tag_of_most(items_tags: list[list[str]]) -> str | None:
    counts = Counter(tag for own in items_tags for tag in own)
    return next((tag for tag, n in counts.most_common(1) if n >= MOST * len(items_tags)), None)
