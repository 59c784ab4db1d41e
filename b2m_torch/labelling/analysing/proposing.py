"""Themes that a project's tags do not cover yet."""

from functools import partial
from itertools import chain, count

import numpy as np

from b2m_torch.analysis.themes import Theme, find_themes
from b2m_torch.errors import InputError, note
from b2m_torch.features.encoders import TextEncoder
from b2m_torch.features.vector_cache import encoded
from b2m_torch.io.tag_cells import tag_key
from b2m_torch.io.tag_lists import new_tags, one_line
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.store import themes as stored
from b2m_torch.labelling.store.database import transaction
from b2m_torch.teachers.llm import LLM

N_SHOWN = 6  # texts of each theme, that a teacher gets
LONGEST_NAME, LONGEST_DESCRIPTION = 60, 300


def propose(snapshot: Snapshot, n: int, teacher: object = None) -> None:
    """They are stored, in the place of the last ones."""
    features, present = snapshot.features, snapshot.features.present
    if not isinstance(teacher, LLM | None):
        raise InputError("Only an LLM(url, model=...) can name themes. A callable that guesses tags cannot.")
    texts = [features.outgoing[item] for item in present] if features.layout.outgoing_columns or teacher else None
    with transaction(features.folder) as store:
        settled = [own.items for own in stored.every(store) if own.tag is not None or own.state == stored.DROPPED]
    covered = [np.isin(present, items)[:, None] for items in settled] + [np.zeros((len(present), 0), bool)]
    covered += [snapshot.decide(present, snapshot.known(present)).tags] if snapshot.scheme.names else []
    words = (
        partial(encoded, features.encoder, cache=features.cache.folder, what="texts")
        if isinstance(features.encoder, TextEncoder)
        else None
    )
    themes = find_themes(n, texts, features.vectors(), words, np.hstack(covered), snapshot.settings["seed"])
    if teacher and texts:
        features.layout.note_what_goes()
        themes = _named_by(teacher, themes, texts)
    taken, rows = set(map(tag_key, snapshot.scheme.names)), []
    for name, description, items in themes:
        names = chain([name], (f"{own} {k}" for k in count(2) for own in (name, "theme")))
        name = next(own for own in names if tag_key(own) not in taken and _can_name_a_tag(own))
        taken.add(tag_key(name))
        rows.append((name, description, present[items]))
    with transaction(features.folder, write=True) as store:
        stored.propose(store, rows)
    if len(rows) < n:
        note(f"These items show only {len(rows)} themes{' beyond the tags' * bool(snapshot.scheme.names)}.")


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
