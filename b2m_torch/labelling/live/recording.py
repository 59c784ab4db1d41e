"""Answers from the page. Each carries the id of its request, and is taken once however often it is sent."""

from collections.abc import Sequence

import numpy as np

from b2m_torch.data.parents import with_parents
from b2m_torch.errors import InputError
from b2m_torch.io.tag_cells import IGNORED, Answer
from b2m_torch.labelling.answers import Answers
from b2m_torch.labelling.store import AUDIT, ORDINARY, POSTPONED, REMOVED, Store
from b2m_torch.labelling.tag_set import TagSet


def today(tags: TagSet, position: int) -> int:
    """The place among today's tags of a stored one."""
    if not 0 <= position < len(tags.stored) or tags.today[position] == IGNORED:
        raise InputError("That tag has been removed.")
    return tags.today[position]


def answer_item(store: Store, request: str, person: str, item: int, answer: Answer, n_tags: int, settles: bool) -> None:
    """`answer` has stored positions, and speaks of the first `n_tags`, which the page knew."""
    answers = Answers(store, [item])
    tags, people = answers.tags, answers.standing.get(item, {})
    if not 0 < n_tags <= len(tags.stored) or not set(answer.present + answer.unsure) <= set(range(n_tags)):
        raise InputError("The answer names a tag that this project does not have.")
    verdicts = tags.as_stored(tags.as_today(answer)).verdicts(len(tags.stored))[:n_tags]
    settles, own = settles and bool(people), people.get(person)
    is_repeat = own is not None and own.verdicts == verdicts and (not settles or (own.settles and len(people) == 1))
    kinds = [handout.kind for handout in store.handouts(item) if handout.person == person]
    if answers.states[item] in (ORDINARY, POSTPONED):  # only now, so that an item that was left open stays ordinary
        store.set_state([item], AUDIT if kinds[-1:] == ["audit"] and not people else ORDINARY)
    _record(store, request, person, {} if is_repeat else {item: (verdicts, settles)})


def answer_tag(store: Store, request: str, person: str, items: Sequence[int], position: int, is_given: bool) -> int:
    """Give or refuse one tag, and leave the others as they are. Gives the number of items that it was taken for.

    The audit's items are left out: to correct only those that a search brings up would flatter the model.
    """
    answers = Answers(store, items)
    tags, tag = answers.tags, today(answers.tags, position)
    implying = with_parents(np.eye(len(tags.names), dtype=bool), tags.parents)[:, tag]
    change = tags.as_stored(Answer([tag], [], []) if is_given else Answer([], [], np.flatnonzero(implying).tolist()))
    disputed, updates = dict(zip(answers.items.tolist(), answers.is_disputed & ~implying, strict=True)), {}
    for item in (item for item in items if answers.states[item] not in (AUDIT, REMOVED)):
        others = [said for name, said in answers.standing.get(item, {}).items() if name not in ("", person)]
        # The person saw what stands, and overrules it, unless that would bury a dispute about another tag.
        settles = bool((answers.labels(others)[:, tag] == (not is_given)).any()) and not disputed[item].any()
        updates[item] = change.verdicts(len(tags.stored), answers.as_seen_by(item, person, settles=settles)), settles
    if sought := [item for item in updates if item not in answers.standing]:  # they are no random sample of the tag
        blank = [(item, "?" * len(tags.stored), None, None) for item in sought]
        store.add_batch(blank, n_labelled=store.counts().get(ORDINARY, 0), kind="search", person=person, released=1)
    store.set_state([item for item in updates if answers.states[item] == POSTPONED], ORDINARY)
    _record(store, request, person, updates)
    return len(updates)


def undo(store: Store, request: str, person: str) -> None:
    for item in store.undo(request, person):
        is_the_pages = all(handout.expires is not None for handout in store.handouts(item) if handout.kind == "audit")
        if store.state(item) == AUDIT and is_the_pages and not store.answers(item):
            store.set_state([item], ORDINARY)


def _record(store: Store, request: str, person: str, answers: dict[int, tuple[str, bool]]) -> None:
    store.add_lesson(answers, request=request, person=person, said="{}", n_blank=0)
