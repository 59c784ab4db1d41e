"""Answers from the page. Each carries the id of its request, and is taken once however often it is sent."""

from collections.abc import Sequence

import numpy as np

from b2m_torch.errors import InputError
from b2m_torch.io.tag_cells import IGNORED, Answer
from b2m_torch.labelling.store import states
from b2m_torch.labelling.store.answers import Answers
from b2m_torch.labelling.store.queries import AUDIT, ORDINARY, REMOVED, Store
from b2m_torch.labelling.store.tag_set import TagSet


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
    if answers.states[item] == REMOVED:
        raise InputError("This item has been removed from the project.")
    verdicts = tags.as_stored(tags.with_groups_kept(tags.as_today(answer))).verdicts(len(tags.stored))[:n_tags]
    settles, own = settles and bool(people), people.get(person)
    is_repeat = own is not None and own.verdicts == verdicts and (not settles or (own.settles and len(people) == 1))
    _record(store, request, person, {} if is_repeat else {item: (verdicts, settles)})


def answer_tag(store: Store, request: str, person: str, items: Sequence[int], position: int, is_given: bool) -> int:
    """Give or refuse one tag, and leave the others as they are. Gives the number of items that it was taken for.

    The audit's items are left out: to correct only those that a search brings up would flatter the model.
    """
    answers = Answers(store, items)
    tags, tag = answers.tags, today(answers.tags, position)
    implying = tags.scheme.with_descendants(np.arange(len(tags.names))[None] == tag)[0]
    change = tags.with_groups_kept(
        Answer([tag], [], []) if is_given else Answer([], [], np.flatnonzero(implying).tolist())
    )
    implying[change.absent] = True
    change = tags.as_stored(change)
    disputed, updates = dict(zip(answers.items.tolist(), answers.is_disputed & ~implying, strict=True)), {}
    for item in (item for item in items if answers.states[item] not in (AUDIT, REMOVED)):
        others = [said for name, said in answers.standing.get(item, {}).items() if name not in ("", person)]
        # The person saw what stands, and overrules it, unless that would bury a dispute about another tag.
        settles = bool((answers.labels(others)[:, tag] == (not is_given)).any()) and not disputed[item].any()
        updates[item] = change.verdicts(len(tags.stored), answers.as_seen_by(item, person, settles=settles)), settles
    if sought := [item for item in updates if item not in answers.standing]:  # they are no random sample of the tag
        blank = [(item, "?" * len(tags.stored), None, None) for item in sought]
        states.hand_out(
            store, blank, n_labelled=store.counts().get(ORDINARY, 0), kind="search", person=person, released=1
        )
    _record(store, request, person, updates)
    return len(updates)


def _record(store: Store, request: str, person: str, answers: dict[int, tuple[str, bool]]) -> None:
    states.answer(store, answers, request=request, person=person, said="{}", n_blank=0)
