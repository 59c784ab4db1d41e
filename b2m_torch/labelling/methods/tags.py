"""The methods of a `LabellingProject` that change its tags."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import pandas as pd

from b2m_torch.errors import note
from b2m_torch.io.tag_lists import Tags, new_tags
from b2m_torch.labelling.history import entries
from b2m_torch.labelling.methods.base import ProjectBase
from b2m_torch.labelling.store.database import transaction
from b2m_torch.labelling.store.tag_changes import TagEditor
from b2m_torch.labelling.store.tag_edits import edits_between


class ChangingTags(ProjectBase):
    def add_tags(self, labels: Tags) -> list[str]:
        """Add tags, which a dictionary describes, and give their names. On the answers so far, they are unknown."""
        with self._editing_tags() as editor:
            return list(editor.add(labels))

    def tags(self) -> pd.DataFrame:
        """Each tag with its parent, description and group."""
        with transaction(self.folder) as store:
            scheme = store.tags().scheme
        rows = [
            (tag, scheme.parents.get(tag, ""), text, scheme.group_of.get(tag, ""))
            for tag, text in scheme.descriptions.items()
        ]
        return pd.DataFrame(rows, columns=["tag", "parent", "description", "group"])

    def rename_tag(self, old: str, new: str) -> None:
        """Sheets may go on using the old name."""
        with self._editing_tags() as editor:
            editor.rename(old, new)

    def merge_tags(self, tags: str | Sequence[str], *, into: str) -> None:
        """`into` is a new name, or any tag's. An item has it if it had any of the tags."""
        with self._editing_tags() as editor:
            editor.merge(new_tags(tags), into)

    def remove_tag(self, tag: str) -> None:
        """The project's file keeps what people said of it."""
        with self._editing_tags() as editor:
            editor.remove(tag)

    def describe_tag(self, tag: str, description: str) -> None:
        """People see the description, and the model learns from it."""
        with self._editing_tags() as editor:
            editor.describe(tag, description)

    def set_parent(self, tag: str, parent: str | None) -> None:
        """An item that has the tag has its parent too, in answers and in predictions."""
        with self._editing_tags() as editor:
            editor.set_parent(tag, parent)

    def set_group(self, name: str, tags: str | Iterable[str] | None) -> None:
        """Exactly one of these tags applies to an item. Answers that break that go to review. With none, it ends."""
        with self._editing_tags() as editor:
            n_broken = editor.set_group(name, () if tags is None else tags)
        if n_broken:
            note(f"{n_broken:,} answers give no tag of a group, or several. b2m review lists them first.")

    def undo_tag_change(self) -> str:
        """Take back the last change of the tags, and say what it was. Each call goes one further back."""
        with self._changing() as store:
            before = store.tags()
            words = store.undo_tag_change()
            entries.follow_tag_undo(store, edits_between(store.tags(), before))
        return words

    @contextmanager
    def _editing_tags(self) -> Iterator[TagEditor]:
        with self._changing() as store:
            yield TagEditor(store)
