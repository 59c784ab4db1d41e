"""One change of the tags as the fields that it set, so that it can be undone and redone whatever came after it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from b2m_torch.io.tag_cells import IGNORED, tag_key
from b2m_torch.io.tag_lists import checked
from b2m_torch.labelling.store.states import Stale
from b2m_torch.labelling.store.tag_set import StoredTag, TagSet, name_given_up


class Edit(NamedTuple):
    position: int
    field: str
    old: Any
    new: Any

    def reversed(self) -> "Edit":
        return self._replace(old=self.new, new=self.old)


def edits_between(before: TagSet, after: TagSet) -> list[Edit]:
    """A new tag counts as one that had been removed, since to undo that must keep its answers."""
    old_tags = _with_own_names(before)
    edits = []
    for position, new in enumerate(_with_own_names(after)):
        old = old_tags[position] if position < len(old_tags) else new._replace(removed=True)
        fields = zip(StoredTag._fields, old, new, strict=True)
        edits += [Edit(position, field, was, now) for field, was, now in fields if was != now]
    return edits


def edited(tags: TagSet, edits: Sequence[Edit]) -> TagSet:
    """Refuses an edit whose field no longer has the old value, and a merge with a tag that is gone."""
    stored = _with_own_names(tags)
    for position, field, old, new in edits:
        tag = stored[position]
        if getattr(tag, field) != old:
            raise _changed_since(tag)
        stored[position] = tag._replace(**{field: new})

    merges = [edit for edit in edits if edit.field == "merged_into"]
    for whole in {position for edit in merges for position in (edit.old, edit.new)} - {None}:
        if stored[whole].removed:
            raise Stale(f"{stored[whole].name!r} has been removed since, so nothing was done. Bring it back first.")
    for tag in stored:
        if tag.merged_into is not None and (tag.removed or stored[tag.merged_into].merged_into is not None):
            raise _changed_since(tag)

    result = _with_distinct_names(TagSet(stored))
    checked(result.scheme)
    return result


def _changed_since(tag: StoredTag) -> Stale:
    return Stale(f"{tag.name!r} has been changed since, so nothing was done. Undo the later change first.")


def _with_own_names(tags: TagSet) -> list[StoredTag]:
    """As they were called before any had to give its name up."""
    return [tag._replace(name=tag.name.removesuffix(name_given_up("", n))) for n, tag in enumerate(tags.stored)]


def _with_distinct_names(tags: TagSet) -> TagSet:
    """Today's tags have the first claim on a name, and then those that were merged into one of them."""
    stored = list(tags.stored)
    live = set(tags.positions)
    taken = set()
    for position in sorted(range(len(stored)), key=lambda own: (own not in live, tags.today[own] == IGNORED)):
        tag = stored[position]
        if tag_key(tag.name) not in taken:
            taken.add(tag_key(tag.name))
        elif position in live:
            raise Stale(f"Another tag is called {tag.name!r} now, so nothing was done. Rename that one first.")
        else:
            stored[position] = tag._replace(name=name_given_up(tag.name, position))
    return TagSet(stored)
