"""A person's list: to add to it, to show it, and to undo or redo an entry."""

import uuid
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BaseModel, Field

from b2m_torch.data.texts import readable
from b2m_torch.labelling.history import of_labelling, of_model, of_project, of_tags
from b2m_torch.labelling.history.effect import Effect
from b2m_torch.labelling.store import actions
from b2m_torch.labelling.store.actions import Action, Kind
from b2m_torch.labelling.store.queries import REMOVED, Store
from b2m_torch.labelling.store.states import Stale
from b2m_torch.labelling.store.tag_edits import Edit

PAGE_SIZE = 50
SHOWN_CHARACTERS = 200  # of an item's text
EFFECTS: tuple[type[Effect], ...] = (
    of_labelling.Answered,
    of_labelling.Checked,
    of_labelling.Postponed,
    of_tags.TagsEdited,
    of_tags.ThemesKept,
    of_tags.ThemesDropped,
    of_project.ItemsAdded,
    of_project.Taught,
    of_project.SettingChanged,
    of_model.Guessed,
    of_model.NetworkChanged,
)

Entry = dict[str, Any]  # for the page. It has at least the `request` that names it, and its `words`.


class Wanted(BaseModel):
    kind: Kind | None = None
    phrase: str = ""
    offset: Annotated[int, Field(ge=0)] = 0


def record(
    store: Store, person: str, kind: Kind, words: str, *effects: Effect, item: int | None = None, request: str = ""
) -> Entry:
    """Call it in the transaction that had these effects. With no `request`, one is made up."""
    action = Action(request or uuid.uuid4().hex, person, kind, words, item)
    actions.add(store, action, {effect.stored_as: effect.model_dump(mode="json") for effect in effects})
    return {"request": action.request, "words": words}


def page(store: Store, person: str, wanted: Wanted) -> dict[str, Any]:
    """Some of the `entries` that match, the latest first, and their `total`."""
    phrase = wanted.phrase.strip().casefold()
    items = actions.items_with(store, phrase) if phrase else set()
    own_actions = actions.of_person(store, person, wanted.kind)
    found = [own for own in own_actions if phrase in own.words.casefold() or own.item in items]
    shown = found[wanted.offset : wanted.offset + PAGE_SIZE]
    return {"entries": [_entry(store, own) for own in shown], "total": len(found), "page_size": PAGE_SIZE}


def turn(store: Store, request: str, person: str, *, is_redo: bool, agreed: str = "") -> Entry | None:
    """Undo or redo an action of this person's. A repeat does nothing, and nor does a request that changed nothing.

    If an undo would take later work with it, the entry has a `question`, and nothing is done until that is `agreed`.
    """
    if (action := actions.find(store, request, person)) is None:
        return None
    entry: Entry = {"request": request, "words": action.words}
    if action.is_undone != is_redo:
        return entry

    effects = _effects(store, action)
    if not is_redo:
        question = " ".join(filter(None, [effect.at_stake(store) for effect in effects]))
        if question and question != agreed:
            return entry | {"question": question}
    remarks = [effect.turn(store, is_redo=is_redo) for effect in effects]
    actions.count_turn(store, action)
    return entry | {"remark": " ".join(filter(None, remarks))}


def follow_tag_undo(store: Store, taken_back: list[Edit]) -> None:
    """A command has taken these edits back. If the page had made them, their entry says so, and can be redone."""
    for action in actions.of_kind(store, "tags"):
        tags, *others = _effects(store, action)
        if isinstance(tags, of_tags.TagsEdited) and tags.edits_of(is_redo=not action.is_undone) == taken_back:
            for effect in others:
                with suppress(Stale):
                    effect.turn(store, is_redo=action.is_undone)
            actions.count_turn(store, action)
            return


def _effects(store: Store, action: Action) -> list[Effect]:
    stored = actions.effects_of(store, action)
    return [kind(**stored[kind.stored_as]) for kind in EFFECTS if kind.stored_as in stored]


def _entry(store: Store, action: Action) -> Entry:
    entry: Entry = {"request": action.request, "words": action.words, "time": action.time}
    entry["is_undone"] = action.is_undone
    effect = _effects(store, action)[0]
    entry["why_void"] = effect.why_void(store)
    if action.item is None:
        return entry | {"text": effect.details(store)}

    cells = store.items([action.item]).iloc[0]
    texts = [readable(cells[column]) for column in store.layout().text_columns]
    entry["item"] = cells.name
    entry["text"] = " ".join(texts)[:SHOWN_CHARACTERS]
    if store.state(action.item) == REMOVED:
        return entry | {"why_void": "its item is gone"}
    return entry | {"can_open": action.kind == "answers"}
