"""Answers from the page. Each is taken once however often it is sent, and only for what its person saw.

`seen` has the numbers of the answers that stood when an item was shown. With None, nothing is checked.
"""

from collections.abc import Collection, Iterable, Mapping

from b2m_torch.errors import InputError
from b2m_torch.io.tag_cells import Answer
from b2m_torch.labelling.history import entries
from b2m_torch.labelling.history.entries import Entry
from b2m_torch.labelling.history.of_labelling import Answered, Checked, Postponed
from b2m_torch.labelling.store import checks, states
from b2m_torch.labelling.store.answers import Answers
from b2m_torch.labelling.store.queries import AUDIT, ORDINARY, POSTPONED, REMOVED, Store, StoredAnswer
from b2m_torch.labelling.store.settling import Turn, one_tag_answer
from b2m_torch.labelling.store.states import Stale
from b2m_torch.labelling.store.tag_set import TagSet

Seen = Collection[int] | None
VERDICT_WORDS = {checks.YES: "yes", checks.NO: "no", checks.UNSURE: "unsure"}


def answer_item(
    store: Store,
    request: str,
    person: str,
    item: int,
    answer: Answer,
    shown: Mapping[int, int],
    settles: bool,
    seen: Seen = None,
) -> None:
    """`answer` has stored positions. `shown` has those that it speaks of, each with the tag that stood for it."""
    if store.has_request(request):
        return
    answers = Answers(store, [item])
    tags = answers.tags
    named = set(answer.present + answer.unsure)
    stored = set(range(len(tags.stored)))
    if not shown or not named <= set(shown.values()) <= set(shown) <= stored:
        raise InputError("The answer names a tag that this project does not have.")
    if answers.states[item] == REMOVED:
        raise InputError("This item has been removed from the project.")
    _refuse_merged(tags, answer.present)
    answer = tags.as_today(answer)
    tags.refuse_clashes(answer)
    turn = Turn(answers, item, person, is_review=settles)
    verdicts = tags.verdicts(answer, turn.before, _parts(tags, shown))
    if turn.is_exact_repeat(verdicts):
        _record(store, request, person, [])
    elif _has_news(turn.must_have_seen(), seen):
        raise Stale("This item was answered elsewhere after you saw it, so your answer was not saved.")
    else:
        lesson = _record(store, request, person, [turn.answer(verdicts)])
        verb = "Reviewed" if turn.settles else "Audited" if answers.states[item] == AUDIT else "Answered"
        words = f"{verb} {store.id_of(item)}: {_ticks(tags, answer)}"
        entries.record(store, person, "answers", words, Answered(lesson=lesson), item=item, request=request)


def answer_tag(
    store: Store,
    request: str,
    person: str,
    items: Mapping[int, Seen],
    position: int,
    is_given: bool,
    shown: Mapping[int, int] | None = None,
) -> Entry:
    """Give or refuse one tag, and leave the others as they are. `taken` is the number of items that took it.

    The audit's items are left out unless they were asked for that tag: to correct only those that a search brings up
    would flatter the model.
    """
    if store.has_request(request):
        return {"request": request, "words": "Saved"}
    answers = Answers(store, list(items))
    tags = answers.tags
    tag = tags.today_of(position)
    _refuse_merged(tags, [position])
    if n_changed := sum(_has_news(answers.standing.get(item, {}).values(), seen) for item, seen in items.items()):
        raise Stale(f"{n_changed:,} of the items got an answer after you saw them, so nothing was saved.")
    change = Answer([tag], [], []) if is_given else Answer([], [], [tag])
    every = range(len(tags.stored)) if shown is None else _parts(tags, shown)
    updates = []
    for item in items:
        if answers.states[item] == REMOVED or (answers.states[item] == AUDIT and not _was_asked(store, item, position)):
            continue
        try:
            updates.append(one_tag_answer(answers, item, person, change, every))
        except InputError as error:
            raise InputError(f"Nothing was saved, because of item {store.id_of(item)!r}. {error}") from None
    sought = [own.item for own in updates if own.item not in answers.standing]
    if sought:  # they are no random sample of the tag
        blank = [(item, "?" * len(tags.stored), None, None) for item in sought]
        states.hand_out(
            store, blank, n_labelled=store.counts().get(ORDINARY, 0), kind="search", person=person, released=1
        )
    effect = Answered(lesson=_record(store, request, person, updates), tag=position)
    name = tags.names[tag]
    if not updates:
        entry: Entry = {"words": "No item could take it"}
    elif len(updates) == 1:
        item = updates[0].item
        words = f"Said {'yes' if is_given else 'no'} to {name!r} on {store.id_of(item)}"
        entry = entries.record(store, person, "answers", words, effect, item=item, request=request)
    else:
        start = f"Gave {name!r} to" if is_given else f"Refused {name!r} for"
        entry = entries.record(store, person, "many", f"{start} {len(updates):,} items", effect, request=request)
    return entry | {"taken": len(updates)}


def answer_check(store: Store, request: str, person: str, question: checks.Question, verdict: str) -> None:
    item = store.position(question.item_id)
    effect = Checked(check=checks.record(store, question, verdict, person, request), verdict=verdict)
    words = f"Checked {store.tags().names[question.tag]!r} on {question.item_id}: {VERDICT_WORDS[verdict]}"
    entries.record(store, person, "checks", words, effect, item=item, request=request)


def postpone(store: Store, request: str, person: str, item: int) -> None:
    if states.postpone(store, [item]):
        words = f"Postponed {store.id_of(item)}"
        entries.record(store, person, "answers", words, Postponed(item=item), item=item, request=request)
    elif store.state(item) != POSTPONED:
        raise InputError(f"This item cannot be postponed. {states.WHY_NOT_POSTPONED}")


def _ticks(tags: TagSet, answer: Answer) -> str:
    given = ", ".join(tags.names[tag] for tag in answer.present) or "no tag"
    unsure = ", ".join(tags.names[tag] for tag in answer.unsure)
    return f"{given} (unsure of {unsure})" if unsure else given


def _parts(tags: TagSet, shown: Mapping[int, int]) -> set[int]:
    """Those that are still part of the tag that stood for them."""
    known = range(len(tags.stored))
    return {
        own for own, under in shown.items() if own in known and under in known and tags.today[own] == tags.today[under]
    }


def _was_asked(store: Store, item: int, position: int) -> bool:
    return any((handout.kind, handout.question) == ("audit", position) for handout in store.handouts(item))


def _has_news(standing: Iterable[StoredAnswer], seen: Seen) -> bool:
    return seen is not None and any(said.number not in seen for said in standing)


def _refuse_merged(tags: TagSet, given: list[int]) -> None:
    for tag in (tags.stored[position] for position in given):
        if tag.merged_into is not None:
            into = tags.stored[tag.merged_into].name
            raise Stale(f"{tag.name!r} has just been merged into {into!r}, so nothing was saved. Look again.")


def _record(store: Store, request: str, person: str, answers: list[StoredAnswer]) -> int:
    return states.answer(store, answers, request=request, person=person, said="{}", n_blank=0)
