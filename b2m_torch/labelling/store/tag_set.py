"""A project's tags through renames, merges and removals.

Stored answers speak of every tag that there has ever been, so that no change loses any. All else speaks of today's.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import dropwhile
from typing import Any, NamedTuple

import numpy as np

from b2m_torch.data.scheme import Scheme
from b2m_torch.errors import InputError, listed, unknown_name
from b2m_torch.io.table import folded
from b2m_torch.io.tag_cells import IGNORED, Answer, TagReader, tag_key
from b2m_torch.io.tag_lists import Tags, checked, new_tags, one_line, scheme_of


class StoredTag(NamedTuple):
    name: str
    description: str = ""
    parent: int | None = None
    merged_into: int | None = None
    removed: bool = False
    group: str = ""
    former_names: Sequence[str] = []


class TagSet:
    """A change gives a new one."""

    def __init__(self, stored: Sequence[StoredTag] = ()) -> None:
        self.stored = list(stored)
        self.positions = [n for n, tag in enumerate(stored) if tag.merged_into is None and not tag.removed]
        self.names = [stored[position].name for position in self.positions]
        # Today's tag for each stored one.
        place = {position: tag for tag, position in enumerate(self.positions)}
        self.today = [
            place.get(n if tag.merged_into is None else tag.merged_into, IGNORED) for n, tag in enumerate(stored)
        ]

    @cached_property
    def scheme(self) -> Scheme:
        """Of today's tags. Its aliases let a sheet from before a change still teach."""
        descriptions, parents, groups = {}, {}, dict[str, list[str]]()
        for today, tag in enumerate(self.stored[position] for position in self.positions):
            descriptions[tag.name] = tag.description
            groups.setdefault(tag.group, []).append(tag.name)
            above = (self.today[parent] for parent in self._line(self.positions[today])[1:])
            if (parent := next((own for own in above if own not in (IGNORED, today)), None)) is not None:
                parents[tag.name] = self.names[parent]
        pairs = zip(self.stored, self.today, strict=True)
        aliases = {name: today for tag, today in pairs for name in (*tag.former_names, tag.name)}
        return Scheme(
            descriptions, {name: tags for name, tags in groups.items() if name and tags[1:]}, parents, aliases
        )

    def require_some(self) -> None:
        if not self.names:
            raise InputError("This project has no tags yet. Keep some of its themes, or add tags of your own.")

    def find(self, name: str) -> int:
        if (key := tag_key(str(name))) not in (keys := list(map(tag_key, self.names))):
            raise unknown_name("tag", name, self.names)
        return keys.index(key)

    def today_of(self, position: int) -> int:
        """The place among today's tags of the tag stored at this position. One that was removed is refused."""
        if not 0 <= position < len(self.stored) or self.today[position] == IGNORED:
            raise InputError("That tag has been removed.")
        return self.today[position]

    @cached_property
    def _implied_through_gone_tags(self) -> dict[int, list[int]]:
        """By stored position. A tag that was merged or removed still brings its parent to the items that had it."""
        live = set(self.positions)
        lines = {
            position: list(dropwhile(live.__contains__, self._line(position))) for position in range(len(self.stored))
        }
        return {position: line[1:] for position, line in lines.items() if line[1:]}

    def _line(self, position: int) -> list[int]:
        """A stored tag, its parent, and so on."""
        line = [position]
        while (parent := self.stored[line[-1]].parent) is not None and parent not in line:
            line.append(parent)
        return line

    def labels(self, verdicts: Iterable[str]) -> np.ndarray:
        """(N, L) of 1, 0 and NaN, from stored verdicts.

        A merged tag is present if any part is, and absent if all are but for those that came after the answer.
        """
        rows = [row.ljust(len(self.stored), "-") for row in verdicts]
        codes = np.frombuffer("".join(rows).encode(), "S1").reshape(len(rows), len(self.stored))
        values = np.select([codes == b"1", codes == b"?", codes == b"0"], [1, 0.5, 0], -1)
        for position, ancestors in self._implied_through_gone_tags.items():
            values[np.ix_(codes[:, position] == b"1", ancestors)] = 1
        y = self.highest(values)
        return np.where((y == 0) | (y == 1), y, np.nan).astype(np.float32)

    def verdicts(self, answer: Answer, earlier: str, seen: Collection[int], named: Collection[int] = ()) -> str:
        """What to store of an answer in today's tags, on top of the `earlier` verdicts.

        It speaks only of the stored tags that were `seen`. A merged tag's yes is that of its parts that were `named`,
        or else of the part that lives on. A partial answer takes back the earlier tags that it rules out.
        """
        (old,), new = self.labels([earlier]), answer.labels(len(self.names))
        is_spoken = ~np.isnan(new) | np.isin(np.arange(len(new)), answer.unsure)
        ruled_out = self.scheme.rivals(new[None] == 1) | self.scheme.with_descendants(new[None] == 0)
        is_taken_back = ruled_out[0] & (old == 1) & ~is_spoken
        new[is_taken_back], is_spoken = 0, is_spoken | is_taken_back
        marks, n_parts = list(earlier.ljust(len(self.stored), "-" if earlier else "?")), Counter(self.today)
        named = [own for own in named if self.today[own] in answer.present]
        chosen = {*named, *(self.positions[tag] for tag in set(answer.present) - {self.today[own] for own in named})}
        for position, tag in enumerate(self.today):
            if tag != IGNORED and position in seen and is_spoken[tag] and (n_parts[tag] == 1 or new[tag] != old[tag]):
                marks[position] = "0" if new[tag] == 0 else "1" if position in chosen else "?"
        (is_given,) = self.scheme.with_ancestors(np.where(is_spoken, new, old)[None] == 1)
        for position, ancestors in self._implied_through_gone_tags.items():
            is_refused = any(not is_given[tag] for own in ancestors if (tag := self.today[own]) != IGNORED)
            if marks[position] == "1" and is_refused and position not in (*self.positions, *chosen):
                marks[position] = "?"
        return "".join(marks[: max(len(earlier), max(seen, default=0) + 1)])

    def highest(self, values: np.ndarray) -> np.ndarray:
        """(..., L) from a value for each stored tag."""
        result = values[..., self.positions]
        for position, tag in enumerate(self.stored):
            if tag.merged_into is not None and (today := self.today[position]) != IGNORED:
                result[..., today] = np.maximum(result[..., today], values[..., position])
        return result

    def spread(self, values: np.ndarray) -> np.ndarray:
        """A value for each stored tag, from (..., L). A removed tag's is 0."""
        return (
            np.where(np.array(self.today) == IGNORED, 0, values[..., np.maximum(self.today, 0).astype(int)])
            if self.names
            else np.zeros((*values.shape[:-1], len(self.stored)))
        )

    def as_stored(self, answer: Answer) -> Answer:
        present, unsure, absent = (part and [n for n, tag in enumerate(self.today) if tag in part] for part in answer)
        return Answer(present or [], unsure or [], absent)

    def as_today(self, answer: Answer) -> Answer:
        present, unsure, absent = (part and sorted({self.today[n] for n in part} - {IGNORED}) for part in answer)
        return Answer(present or [], [tag for tag in unsure or () if tag not in (present or ())], absent)

    def refuse_clashes(self, answer: Answer) -> None:
        """Of today's tags."""
        if self.scheme.groups:
            for clash in self.scheme.clashes(answer.labels(len(self.names))[None]).values():
                raise InputError(clash)

    def reader(self) -> TagReader:
        return TagReader(self.names, aliases=self.scheme.aliases)

    def with_tags(self, tags: Tags) -> "TagSet":
        """A tag list's groups and parents may take in the tags that there are."""
        scheme = scheme_of(tags, known=self.scheme)
        new = list(scheme.descriptions.items())[len(self.names) :]
        result = TagSet([*self._making_room(dict(new)), *(StoredTag(*tag) for tag in new)])._grouped(scheme.groups)
        places, stored = dict(zip(result.names, result.positions, strict=True)), result.stored
        for name, parent in scheme.parents.items():
            stored[places[name]] = stored[places[name]]._replace(parent=places[parent])
        return TagSet(stored)

    def with_group(self, name: str, tags: str | Iterable[str]) -> "TagSet":
        """In place of any group of that name. With no tags, there is none."""
        others = {group: own for group, own in self.scheme.groups.items() if folded(group) != folded(str(name))}
        if not (tags := tags if isinstance(tags, str) else list(tags)) and len(others) == len(self.scheme.groups):
            raise unknown_name("group", name, list(others))
        groups = others | ({name: tags} if tags else {})
        return self._grouped(scheme_of(self.names, groups, self.scheme.parents).groups)

    def renamed(self, old: str, new: str) -> "TagSet":
        tag = self.find(old)
        (new,) = new_tags([new], self.names[:tag] + self.names[tag + 1 :])
        stored = self.stored[self.positions[tag]]
        return TagSet(self._making_room([new]))._changed(
            tag, name=new, former_names=[*stored.former_names, stored.name]
        )

    def merged(self, names: Sequence[str], into: str) -> "TagSet":
        tags = list(dict.fromkeys(map(self.find, names)))
        if tags and tag_key(into) not in map(tag_key, self.names):
            return self.renamed(self.names[tags[0]], into).merged([into, *(self.names[tag] for tag in tags[1:])], into)
        if not (others := [tag for tag in tags if tag != self.find(into)]):
            raise InputError("Name at least two tags to merge.")
        kept, texts = (
            self.positions[self.find(into)],
            (self.scheme.descriptions[self.names[tag]] for tag in (self.find(into), *others)),
        )
        stored = [
            tag._replace(merged_into=kept) if today in others else tag
            for tag, today in zip(self.stored, self.today, strict=True)
        ]
        stored[kept] = stored[kept]._replace(description="; ".join(filter(None, dict.fromkeys(texts))))
        return TagSet(stored)._checked()

    def without(self, name: str) -> "TagSet":
        if len(self.names) == 1 and self.find(name) == 0:
            raise InputError("A project needs at least one tag.")
        return self._changed(self.find(name), removed=True)

    def described(self, name: str, description: str) -> "TagSet":
        return self._changed(self.find(name), description=one_line(description))

    def with_parent(self, name: str, parent: str | None) -> "TagSet":
        if parent and self.find(parent) == self.find(name):
            raise InputError("A tag cannot be its own parent.")
        return self._changed(self.find(name), parent=self.positions[self.find(parent)] if parent else None)._checked()

    def back_to(self, before: "TagSet") -> "TagSet":
        """Tags that were added since are removed, and keep their answers."""
        added = [tag._replace(removed=True, merged_into=None) for tag in self.stored[len(before.stored) :]]
        taken = {tag.name for tag in before.stored}
        for place, tag in enumerate(added):
            if tag.name in taken:
                added[place] = tag._replace(name=name_given_up(tag.name, len(before.stored) + place))
        return TagSet([*before.stored, *added])

    def change_since(self, before: "TagSet") -> str:
        """In a few words."""
        if added := [self.stored[position].name for position in self.positions if position not in before.positions]:
            return f"adding {listed(added)}"
        gone = [position for position in before.positions if position not in self.positions]
        if gone:
            names, into = listed([before.stored[position].name for position in gone]), self.today[gone[0]]
            return f"removing {names}" if into == IGNORED else f"merging {names} into {self.names[into]!r}"
        edited = [before.stored[own].name for own in self.positions if self.stored[own] != before.stored[own]]
        return f"editing {listed(edited)}"

    def _checked(self) -> "TagSet":
        checked(self.scheme)
        return self

    def _grouped(self, groups: dict[str, list[str]]) -> "TagSet":
        """A tag that is gone keeps its place in a group that does not change, as it may come back."""
        group_of = {name: group for group, names in groups.items() for name in names}
        stored = []
        for tag in self.stored:
            is_unchanged = groups.get(tag.group) == self.scheme.groups.get(tag.group)
            stored.append(tag._replace(group=group_of.get(tag.name, tag.group if is_unchanged else "")))
        return TagSet(stored)

    def _changed(self, tag: int, **fields: Any) -> "TagSet":
        return TagSet(
            [row._replace(**fields) if n == self.positions[tag] else row for n, row in enumerate(self.stored)]
        )

    def _making_room(self, names: Iterable[str]) -> list[StoredTag]:
        """A tag that is gone gives its name up."""
        keys = set(map(tag_key, names))
        return [
            tag._replace(name=name_given_up(tag.name, n))
            if n not in self.positions and tag_key(tag.name) in keys
            else tag
            for n, tag in enumerate(self.stored)
        ]


def name_given_up(name: str, position: int) -> str:
    """What a tag that is gone is called once another has its name."""
    return f"{name} (former tag {position + 1})"


def to_verdicts(y: np.ndarray) -> list[str]:
    return [row.tobytes().decode() for row in np.where(np.isnan(y), b"?", np.where(y == 1, b"1", b"0"))]
