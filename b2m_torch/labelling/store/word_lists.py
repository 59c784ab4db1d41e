"""Earlier releases gave a tag the word list of its theme for a description, as if a person had written that."""

import json

from b2m_torch.data.theme_words import is_word_list
from b2m_torch.labelling.store import teachers
from b2m_torch.labelling.store.queries import Store
from b2m_torch.labelling.store.tag_set import StoredTag, TagSet


def take_out(store: Store) -> None:
    """The hints still have each list, from its theme. What teachers have said stays current."""
    lists = set(filter(is_word_list, store.column("SELECT description FROM themes WHERE tag NOTNULL")))
    if not lists:
        return

    def without_lists(tags: TagSet) -> TagSet:
        stored = []
        for tag in tags.stored:
            parts = tag.description.split("; ")  # a merged tag has several
            stored.append(tag._replace(description="; ".join(part for part in parts if part not in lists)))
        after = TagSet(stored)
        teachers.carry_over(store, tags, after)
        return after

    store.save_tags(without_lists(store.tags()))
    for number, text in store.execute("SELECT number, tags_before FROM tag_changes").fetchall():
        earlier = without_lists(TagSet(list(map(StoredTag._make, json.loads(text)))))
        store.execute("UPDATE tag_changes SET tags_before = ? WHERE number = ?", (json.dumps(earlier.stored), number))
