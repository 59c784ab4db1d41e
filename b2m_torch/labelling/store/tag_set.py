"""A project's tags through renames, merges and removals.

Stored answers speak of every tag that there has ever been, so that no change loses any. All else speaks of today's.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from b2m_torch.data.scheme import Scheme
from b2m_torch.errors import InputError, unknown_name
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
    former_names: Sequence[str] = ()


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
            if tag.parent is not None and self.today[tag.parent] not in (IGNORED, today):
                parents[tag.name] = self.names[self.today[tag.parent]]
        pairs = zip(self.stored, self.today, strict=True)
        aliases = {name: today for tag, today in pairs for name in (*tag.former_names, tag.name)}
        return Scheme(
            descriptions, {name: tags for name, tags in groups.items() if name and tags[1:]}, parents, aliases
        )

    def find(self, name: str) -> int:
        if (key := tag_key(str(name))) not in (keys := list(map(tag_key, self.names))):
            raise unknown_name("tag", name, self.names)
        return keys.index(key)

    def labels(self, verdicts: Iterable[str]) -> np.ndarray:
        """(N, L) of 1, 0 and NaN, from stored verdicts. A merged tag is present if any part is, absent if all are."""
        padded = "".join(row.ljust(len(self.stored), "?") for row in verdicts).encode()
        codes = np.frombuffer(padded, "S1").reshape(-1, len(self.stored))
        y = self.highest(np.where(codes == b"?", 0.5, codes == b"1"))
        return np.where(y == 0.5, np.nan, y).astype(np.float32)

    def highest(self, values: np.ndarray) -> np.ndarray:
        """(..., L) from a value for each stored tag."""
        result = values[..., self.positions]
        for position, tag in enumerate(self.stored):
            if tag.merged_into is not None and (today := self.today[position]) != IGNORED:
                result[..., today] = np.maximum(result[..., today], values[..., position])
        return result

    def spread(self, values: np.ndarray) -> np.ndarray:
        """A value for each stored tag, from (..., L). A removed tag's is 0."""
        return np.where(np.array(self.today) == IGNORED, 0, values[..., np.maximum(self.today, 0)])

    def as_stored(self, answer: Answer) -> Answer:
        present, unsure, absent = (part and [n for n, tag in enumerate(self.today) if tag in part] for part in answer)
        return Answer(present or [], unsure or [], absent)

    def as_today(self, answer: Answer) -> Answer:
        present, unsure, absent = (part and sorted({self.today[n] for n in part} - {IGNORED}) for part in answer)
        return Answer(present or [], [tag for tag in unsure or () if tag not in (present or ())], absent)

    def with_groups_kept(self, answer: Answer) -> Answer:
        """Of today's tags. It may not give two of a group. A partial one refuses its tags' rivals."""
        if not self.scheme.groups:
            return answer
        y = answer.labels(len(self.names))[None]
        for clash in self.scheme.clashes(y).values():
            raise InputError(clash)
        rivals = set(np.flatnonzero(self.scheme.rivals(y == 1)).tolist()) - set(answer.unsure)
        return answer if answer.absent is None else answer._replace(absent=sorted(rivals.union(answer.absent)))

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

    def _checked(self) -> "TagSet":
        checked(self.scheme)
        return self

    def _grouped(self, groups: dict[str, list[str]]) -> "TagSet":
        group_of = {name: group for group, names in groups.items() for name in names}
        return TagSet([tag._replace(group=group_of.get(tag.name, "")) for tag in self.stored])

    def _changed(self, tag: int, **fields: Any) -> "TagSet":
        return TagSet(
            [row._replace(**fields) if n == self.positions[tag] else row for n, row in enumerate(self.stored)]
        )

    def _making_room(self, names: Iterable[str]) -> list[StoredTag]:
        """A tag that is gone gives its name up."""
        keys = set(map(tag_key, names))
        return [
            tag._replace(name=f"{tag.name} (former tag {n + 1})")
            if n not in self.positions and tag_key(tag.name) in keys
            else tag
            for n, tag in enumerate(self.stored)
        ]


def to_verdicts(y: np.ndarray) -> list[str]:
    return [row.tobytes().decode() for row in np.where(np.isnan(y), b"?", np.where(y == 1, b"1", b"0"))]
