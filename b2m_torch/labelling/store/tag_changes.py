"""The changes that people make to a project's tags, from Python, the commands or the page."""

from collections.abc import Iterable, Sequence

from b2m_torch.io.tag_lists import Tags
from b2m_torch.labelling.store.answers import Answers
from b2m_torch.labelling.store.queries import Store


class TagEditor:
    """Changes the stored tags, inside one transaction. Each call is one change, which is undone whole."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def name_at(self, position: int) -> str:
        """Today's name of the tag that was stored at this position. One that was removed is refused."""
        tags = self._store.tags()
        return tags.names[tags.today_of(position)]

    def add(self, new: Tags) -> dict[str, int]:
        """Add tags, and give the stored position of each by its name."""
        before = self._store.tags()
        after = before.with_tags(new)
        self._store.change_tags(after)
        n_before = len(before.names)
        return dict(zip(after.names[n_before:], after.positions[n_before:], strict=True))

    def rename(self, tag: str, name: str) -> None:
        self._store.change_tags(self._store.tags().renamed(tag, name))

    def describe(self, tag: str, description: str) -> None:
        self._store.change_tags(self._store.tags().described(tag, description))

    def set_parent(self, tag: str, parent: str | None) -> None:
        self._store.change_tags(self._store.tags().with_parent(tag, parent))

    def edit(self, tag: str, *, name: str, description: str, parent: str | None) -> None:
        """Set a tag's name, description and parent in one change."""
        tags = self._store.tags().described(tag, description)
        tags = tags.with_parent(tag, parent)
        if name != tag:
            tags = tags.renamed(tag, name)
        self._store.change_tags(tags)

    def merge(self, tags: Sequence[str], into: str) -> None:
        self._store.change_tags(self._store.tags().merged(tags, into))

    def remove(self, tag: str) -> None:
        self._store.change_tags(self._store.tags().without(tag))

    def set_group(self, name: str, tags: str | Iterable[str]) -> int:
        """Make a group, or with no tags end it. Gives the number of answers that now break a group."""
        self._store.change_tags(self._store.tags().with_group(name, tags))
        return int(Answers(self._store).is_broken.any(1).sum())
