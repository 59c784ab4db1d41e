"""The effects of changing tags, and of keeping or dropping themes."""

from typing import NamedTuple

import numpy as np

from b2m_torch.errors import counted, listed
from b2m_torch.labelling.history.effect import Effect
from b2m_torch.labelling.store import checks, themes
from b2m_torch.labelling.store.answers import Answers
from b2m_torch.labelling.store.queries import Store
from b2m_torch.labelling.store.states import Stale
from b2m_torch.labelling.store.tag_edits import Edit, edited
from b2m_torch.labelling.store.tag_set import TagSet


class TagsEdited(Effect):
    stored_as = "tags"
    edits: list[Edit]

    def turn(self, store: Store, *, is_redo: bool) -> str | None:
        tags = store.tags()
        if not is_redo:
            self._refuse_later_merges(tags)
        store.change_tags(edited(tags, self.edits_of(is_redo=is_redo)))
        return None if is_redo else self._left_in_doubt(store)

    def edits_of(self, *, is_redo: bool) -> list[Edit]:
        return self.edits if is_redo else [edit.reversed() for edit in self.edits]

    def at_stake(self, store: Store) -> str | None:
        tags = store.tags()
        self._refuse_later_merges(tags)
        going = [tags.today[position] for position in sorted(self._added & set(tags.positions))]
        if not going:
            return None
        standing = [said for people in Answers(store).standing.values() for said in people.values()]
        y = tags.labels(said.verdicts for said in standing)[:, going]
        n_answers = int((~np.isnan(y)).any(1).sum())
        n_giving = int((y == 1).any(1).sum())
        n_checks = sum(own.verdict != checks.OPEN and checks.tag_of(own, tags) in going for own in checks.every(store))

        work = []
        if n_answers:
            work.append(f"{counted(n_answers, 'answer')} ({n_giving:,} yes, {n_answers - n_giving:,} no)")
        if n_checks:
            work.append(counted(n_checks, "check"))
        names = listed([tags.names[tag] for tag in going])
        return f"What people said of {names} goes too: {' and '.join(work)}." if work else None

    @property
    def _added(self) -> set[int]:
        return {edit.position for edit in self.edits if edit.field == "removed" and not edit.new}

    def _left_in_doubt(self, store: Store) -> str | None:
        """Once a merge is undone, a yes to the merged tag stays with the part whose name it had."""
        merges = [edit for edit in self.edits if edit.field == "merged_into" and edit.old is None]
        if not merges:
            return None
        answers = Answers(store)
        tags = answers.tags
        whole = tags.today[merges[0].new]
        parts = [tags.today[edit.position] for edit in merges]
        n_items = int(((answers.said[:, whole] == 1) & np.isnan(answers.said[:, parts]).any(1)).sum())
        if not n_items:
            return None
        name = tags.names[whole]
        others = listed([tags.names[part] for part in parts])
        return f"On {counted(n_items, 'item')}, {name!r} stands and {others} is unknown. Look at them under Browse."

    def _refuse_later_merges(self, tags: TagSet) -> None:
        """A tag that was merged into an added one would go with it."""
        for tag in tags.stored:
            if tag.merged_into is not None and tag.merged_into in self._added:
                whole = tags.stored[tag.merged_into].name
                raise Stale(f"{tag.name!r} has been merged into {whole!r} since, so nothing was done. Undo that first.")


class Move(NamedTuple):
    theme: int
    before: int | None  # the stored tag that it was kept for
    after: int
    members: str  # in hex. A new search empties a theme that is not kept, and a redo needs them.


class ThemesKept(Effect):
    stored_as = "themes kept"
    moves: list[Move]

    def turn(self, store: Store, *, is_redo: bool) -> None:
        stored = themes.stored_tags(store)
        for theme, before, after, members in self.moves:
            old, new = (before, after) if is_redo else (after, before)
            if stored[theme] != old:
                raise Stale("A theme has been kept for another tag since, so nothing was done. Undo that first.")
            themes.keep_for(store, theme, new, bytes.fromhex(members))


class ThemesDropped(Effect):
    stored_as = "themes dropped"
    themes: list[int]

    def turn(self, store: Store, *, is_redo: bool) -> None:
        themes.drop(store, self.themes, undo=not is_redo)
