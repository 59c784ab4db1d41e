"""Themes that a project's tags do not cover yet."""

from collections.abc import Collection
from itertools import chain, count

import numpy as np

from b2m_torch.analysis.themes import Theme, find_themes
from b2m_torch.errors import InputError, note
from b2m_torch.io.tag_cells import tag_key
from b2m_torch.io.tag_lists import new_tags, one_line
from b2m_torch.labelling.analysing.setting_aside import set_aside, summary
from b2m_torch.labelling.analysing.theme_sources import Source, encoding, source_of
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.store import themes as stored
from b2m_torch.labelling.store.database import transaction
from b2m_torch.teachers.llm import LLM

N_SHOWN = 6  # texts of each theme, that a teacher gets
LONGEST_NAME, LONGEST_DESCRIPTION = 60, 300


def propose(snapshot: Snapshot, n: int, teacher: object = None, stop_words: Collection[str] = ()) -> None:
    """They are stored, in the place of the last ones."""
    features = snapshot.features
    if not isinstance(teacher, LLM | None):
        raise InputError("Only an LLM(url, model=...) can name themes. A callable that guesses tags cannot.")
    if teacher and not features.layout.outgoing_columns:
        raise InputError("An LLM names themes by their texts, and no column of these items was taken for one.")
    with transaction(features.folder) as store:
        settled = [own for own in stored.every(store) if own.tag is not None or own.state == stored.DROPPED]
    source = source_of(snapshot, settled)
    themes = _found(snapshot, source, n, stop_words)
    aside = []
    if source.sifted:
        aside = set_aside(source.sifted, features.outgoing[features.present].tolist(), features.present)
    if teacher and source.texts:
        features.layout.note_what_goes()
        clearest = [theme._replace(items=_one_of_each_item(theme, source)) for theme in themes]
        named = _named_by(teacher, clearest, source.texts)
        themes = [own._replace(items=theme.items) for own, theme in zip(named, themes, strict=True)]
    taken = set(map(tag_key, [*snapshot.scheme.names, *(group.name for group in aside)]))
    rows = []
    for theme in themes:
        names = chain([theme.name], (f"{own} {k}" for k in count(2) for own in (theme.name, "theme")))
        name = next(own for own in names if tag_key(own) not in taken and _can_name_a_tag(own))
        taken.add(tag_key(name))
        items = source.items[_one_of_each_item(theme, source)]
        passages = None if source.spans is None else np.column_stack([source.items, source.spans])[theme.items]
        rows.append(stored.Proposal(name, theme.description, items, passages))
    with transaction(features.folder, write=True) as store:
        stored.propose(store, rows + aside)
    if aside:
        note(summary(aside))
    if len(rows) < n:
        note(f"These items show only {len(rows)} themes{' beyond the tags' * bool(snapshot.scheme.names)}.")


def _found(snapshot: Snapshot, source: Source, n: int, stop_words: Collection[str]) -> list[Theme]:
    if len(source.items) < 2:
        return []
    words = encoding(snapshot.features, "texts")
    owners = None if source.spans is None else source.items
    seed = snapshot.settings["seed"]
    themes = find_themes(n, source.texts, source.vectors, words, source.covered, seed, owners, stop_words)
    return [theme for theme in themes if len(_one_of_each_item(theme, source)) > 1]


def _one_of_each_item(theme: Theme, source: Source) -> np.ndarray:
    """Of a theme's rows in the source, each item's clearest."""
    firsts = np.unique(source.items[theme.items], return_index=True)[1]
    return theme.items[np.sort(firsts)]


def _named_by(teacher: LLM, themes: list[Theme], texts: list[str]) -> list[Theme]:
    """It sees texts from all over a theme's clearer half."""
    shown = [np.unique(np.linspace(0, len(own.items) // 2, N_SHOWN).astype(int)) for own in themes]
    said = teacher.names(
        [
            (own.description, [texts[item] for item in own.items[places]])
            for own, places in zip(themes, shown, strict=True)
        ]
    )
    named = {place: own for place, own in said.items() if _can_name_a_tag(one_line(own.name)[:LONGEST_NAME])}
    if n_left := len(themes) - len(named):
        note(f"The LLM gave no usable name for {n_left} of the themes, so they are named by their words.")
    return [
        Theme(
            one_line(own.name)[:LONGEST_NAME].strip(),
            one_line(own.description)[:LONGEST_DESCRIPTION] or theme.description,
            theme.items,
        )
        if (own := named.get(place))
        else theme
        for place, theme in enumerate(themes)
    ]


def _can_name_a_tag(name: str) -> bool:
    try:
        return list(new_tags([name])) == [name.strip()]
    except InputError:
        return False
