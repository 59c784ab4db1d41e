"""Proposed themes, and what people have made of them. A kept one's items are a hint, and never answers."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from b2m_torch.data.theme_words import is_word_list
from b2m_torch.errors import InputError, unknown_name
from b2m_torch.io.table import Names
from b2m_torch.io.tag_cells import IGNORED, tag_key
from b2m_torch.io.tag_lists import one_line
from b2m_torch.labelling.store.queries import Store
from b2m_torch.labelling.store.states import Stale

PROPOSED, DROPPED = "proposed", "dropped"
SET_ASIDE = "set aside"  # such as the non-answers: no theme, but it can be kept as one is
PASSAGES_FOLLOW = -1  # in the column `items`, after the positions


class StoredTheme(NamedTuple):
    number: int
    name: str
    description: str
    items: np.ndarray  # positions, the clearest first
    state: str
    tag: int | None  # today's, if it was kept and its tag is still there
    passages: np.ndarray | None  # of long texts: item, start and end in its outgoing text, the clearest first, (S, 3)


class Proposal(NamedTuple):
    name: str
    description: str
    items: np.ndarray
    passages: np.ndarray | None = None
    state: str = PROPOSED


class Choice(NamedTuple):
    """A theme to keep, by its number or its name. Themes that are given one name are merged, into any tag of it."""

    theme: int | str
    name: str | None = None
    description: str | None = None


def every(store: Store) -> list[StoredTheme]:
    today, query = store.tags().today, "SELECT number, name, description, items, state, tag FROM themes ORDER BY number"
    found = []
    for number, name, text, members, state, stored_tag in store.execute(query):
        items, passages = _unpacked(members)
        tag = None if stored_tag is None or today[stored_tag] == IGNORED else today[stored_tag]
        found.append(StoredTheme(number, name, text, items, state, tag, passages))
    return found


def open_ones(store: Store) -> list[StoredTheme]:
    """Of the latest proposal. One whose tag was taken back is among them again."""
    return [theme for theme in every(store) if theme.state in (PROPOSED, SET_ASIDE) and theme.tag is None]


def propose(store: Store, themes: Iterable[Proposal]) -> None:
    """In the place of the last proposal. No number is used twice, so an old list cannot keep the wrong theme."""
    (first,) = store.column("SELECT coalesce(max(number), 0) + 1 FROM themes")
    rows = [(number, own.name, own.description, _packed(own), own.state) for number, own in enumerate(themes, first)]
    store.execute("UPDATE themes SET state = '' WHERE state IN (?, ?)", (PROPOSED, SET_ASIDE))
    store.execute("UPDATE themes SET items = x'' WHERE state = '' AND tag IS NULL")
    store.execute_many("INSERT INTO themes VALUES (?, ?, ?, ?, ?, NULL)", rows)


def keep(store: Store, choices: Iterable[Choice]) -> list[str]:
    """Gives the tags' names. It is one change of the tags, which can be undone."""
    tags, kept, found = store.tags(), dict[int, int](), open_ones(store)
    for choice in choices:
        theme = _find(found, choice.theme)
        if not (name := one_line(theme.name if choice.name is None else choice.name)):
            raise InputError(f"The theme {theme.name!r} needs a name.")
        if tag_key(name) not in map(tag_key, tags.names):
            tags = tags.with_tags({name: _description(theme, choice)})
        kept[theme.number] = tags.find(name)
    if not kept:
        raise InputError("No theme is named to keep.")
    store.change_tags(tags)
    store.execute_many(
        "UPDATE themes SET tag = ? WHERE number = ?", [(tags.positions[tag], n) for n, tag in kept.items()]
    )
    return [tags.names[tag] for tag in dict.fromkeys(kept.values())]


def drop(store: Store, themes: Iterable[int | str], *, undo: bool = False) -> None:
    """They are not proposed again."""
    found = [theme for theme in every(store) if theme.state == DROPPED] if undo else open_ones(store)
    chosen = [_find(found, own) for own in themes]
    rows = [(PROPOSED if undo else DROPPED, theme.number) for theme in chosen if theme.state != SET_ASIDE]
    store.execute_many("UPDATE themes SET state = ? WHERE number = ?", rows)


def stored_tags(store: Store) -> dict[int, int | None]:
    """For each theme's number, the stored position of the tag that it was kept for."""
    return dict(store.execute("SELECT number, tag FROM themes"))


def members_of(store: Store, theme: int) -> bytes:
    """Its items and passages, as they are stored."""
    return store.column("SELECT items FROM themes WHERE number = ?", theme)[0]


def keep_for(store: Store, theme: int, tag: int | None, members: bytes) -> None:
    """`tag` is a stored position."""
    store.execute("UPDATE themes SET tag = ?, items = ? WHERE number = ?", (tag, members, theme))


def _description(theme: StoredTheme, choice: Choice) -> str:
    """Of a new tag. A list of words stays with the theme, where only the model reads it."""
    given = theme.description if choice.description is None else choice.description
    return "" if one_line(given) == theme.description and is_word_list(theme.description) else given


def _packed(theme: Proposal) -> bytes:
    parts = [theme.items]
    if theme.passages is not None:
        parts += [np.array([PASSAGES_FOLLOW]), theme.passages.ravel()]
    return np.concatenate(parts).astype("<i4").tobytes()


def _unpacked(members: bytes) -> tuple[np.ndarray, np.ndarray | None]:
    numbers = np.frombuffer(members, "<i4")
    if PASSAGES_FOLLOW not in numbers:
        return numbers, None
    end = np.argmax(numbers == PASSAGES_FOLLOW)
    return numbers[:end], numbers[end + 1 :].reshape(-1, 3)


def _find(themes: list[StoredTheme], wanted: int | str) -> StoredTheme:
    by_name = {theme.name: theme for theme in themes}
    if isinstance(wanted, str) and (name := Names(by_name).find(wanted)):
        return by_name[name]
    if not str(wanted).strip().isdecimal():
        raise unknown_name("theme", wanted, list(by_name))
    for theme in themes:
        if theme.number == int(wanted):
            return theme
    raise Stale(f"Theme {wanted} is not among those that are proposed now: it was kept, dropped or replaced.")
