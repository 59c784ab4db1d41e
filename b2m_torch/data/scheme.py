"""Named tags, and the rules among them: a tag implies its parent, and exactly one tag of a group applies."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from b2m_torch.errors import InputError, listed

FEWEST_SINGLE = 30  # answers, from which one tag each is taken for the rule
ONE_TAG_EACH = "All answers have exactly one tag, so every item gets exactly one, until an answer differs."


@dataclass(frozen=True)
class Scheme:
    descriptions: dict[str, str]  # of each tag, in the order of the labels' columns
    groups: dict[str, list[str]] = field(default_factory=dict)
    parents: dict[str, str] = field(default_factory=dict)
    aliases: dict[str, int] = field(default_factory=dict)  # former names, with the position of today's tag

    @cached_property
    def names(self) -> list[str]:
        return list(self.descriptions)

    @cached_property
    def members(self) -> list[list[int]]:
        """The positions of each group's tags."""
        return [[self._positions[name] for name in names] for names in self.groups.values()]

    @cached_property
    def group_of(self) -> dict[str, str]:
        return {name: group for group, names in self.groups.items() for name in names}

    @cached_property
    def ancestors(self) -> dict[int, list[int]]:
        """Of each tag that has a parent, the nearest first."""
        found = {}
        for name in self.parents:
            line = [name]
            while (parent := self.parents.get(line[-1])) is not None:
                if parent in line:
                    raise InputError(f"That would make {parent!r} its own ancestor.")
                line.append(parent)
            found[self._positions[name]] = [self._positions[parent] for parent in line[1:]]
        return found

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def only(self, names: list[str]) -> "Scheme":
        """A group that loses a tag is none any more."""
        groups = {group: tags for group, tags in self.groups.items() if set(tags) <= set(names)}
        parents = {tag: parent for tag, parent in self.parents.items() if {tag, parent} <= set(names)}
        return Scheme({name: self.descriptions[name] for name in names}, groups, parents)

    def has_one_tag_each(self, y: np.ndarray, others: np.ndarray | None = None) -> bool:
        """Whether enough whole answers y, (N, L), give exactly one tag, and neither they nor the `others` differ."""
        every = y if others is None else np.vstack([y, others])
        if self.groups or self.parents or ((every == 1).sum(1) > 1).any() or (every == 0).all(1).any():
            return False
        whole = y[~np.isnan(y).any(1)]
        return bool(len(whole) >= FEWEST_SINGLE and whole.any(0).sum() > 1)

    def as_one_group(self) -> "Scheme":
        return replace(self, groups={"all tags": self.names})

    def with_ancestors(self, values: np.ndarray) -> np.ndarray:
        """Probabilities or flags, (M, L), in which each tag has at least the value of any below it."""
        values = values.copy()
        for tag, ancestors in self.ancestors.items():
            values[:, ancestors] = np.maximum(values[:, ancestors], values[:, [tag]])
        return values

    def with_descendants(self, values: np.ndarray) -> np.ndarray:
        """The same for any tag above it."""
        values = values.copy()
        for tag, ancestors in self.ancestors.items():
            values[:, tag] = values[:, [tag, *ancestors]].max(1)
        return values

    def rivals(self, is_given: np.ndarray) -> np.ndarray:
        """(M, L): the tags that these rule out, as they or their ancestors share a group."""
        is_given, is_rival = self.with_ancestors(is_given), np.zeros_like(is_given)
        for tags in self.members:
            is_rival[:, tags] = is_given[:, tags].any(1, keepdims=True) & ~is_given[:, tags]
        return self.with_descendants(is_rival) & ~is_given

    def implied(self, y: np.ndarray) -> np.ndarray:
        """Labels (N, L) in which a tag makes its parent present, whatever was said of that, and its rivals absent."""
        return np.where(self.with_ancestors(y == 1), 1, np.where(self.rivals(y == 1), 0, y))

    def broken(self, y: np.ndarray) -> np.ndarray:
        """(N, L): the labels that cannot all be right, as they give two tags of a group, or refuse them all."""
        y, is_broken = self.implied(y), np.zeros(y.shape, bool)
        for tags in self.members:
            is_given, is_refused = y[:, tags] == 1, y[:, tags] == 0
            is_broken[:, tags] = (is_given & (is_given.sum(1, keepdims=True) > 1)) | is_refused.all(1, keepdims=True)
        return is_broken | (self.with_descendants(is_broken) & (y == 1))

    def usable(self, y: np.ndarray) -> np.ndarray:
        """The labels with all that they imply, and unknown where they break a group."""
        return np.where(self.broken(y), np.nan, self.implied(y))

    def clashes(self, y: np.ndarray) -> dict[int, str]:
        """What is wrong with each row that gives several tags of one group."""
        is_given, found = self.with_ancestors(y == 1), {}
        for group, tags in zip(self.groups, self.members, strict=True):
            for row in np.flatnonzero(is_given[:, tags].sum(1) > 1).tolist():
                given = listed([self.names[tag] for tag in tags if is_given[row, tag]])
                found[row] = f"Exactly one tag of the group {group!r} applies, but it has {given}."
        return found
