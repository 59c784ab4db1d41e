"""Earlier releases sent an LLM only the opening of a long text. What it said of those is outdated."""

import re

from b2m_torch.labelling.store.queries import Store

LONGEST_SENT = 3000  # characters, then
LLM_NAME = re.compile(r".+ at https?://\S+(, guidelines \w{6})?")  # other teachers got whole texts
ITEMS_AT_ONCE = 1000


def outdate(store: Store) -> None:
    """Those replies go to a teacher of the same name that was told other tags, so they count until they are renewed.

    A reply about another file's text has only a digest. It is taken for cut if this project has any long text.
    """
    llms = [row for row in store.execute("SELECT number, name, tags FROM teachers") if LLM_NAME.fullmatch(row[1])]
    if not llms:
        return
    is_long = _is_long(store)
    has_long_texts = any(is_long.values())
    for number, name, tags in llms:
        replies = store.execute("SELECT number, digest FROM replies WHERE teacher = ?", (number,)).fetchall()
        if cut := [reply for reply, digest in replies if is_long.get(digest, has_long_texts)]:
            earlier = store.execute("INSERT INTO teachers (name, tags) VALUES (?, ?)", (name, f"cut {tags}")).lastrowid
            store.execute_many("UPDATE replies SET teacher = ? WHERE number = ?", [(earlier, reply) for reply in cut])


def _is_long(store: Store) -> dict[int, bool]:
    """By the digest of each item's text."""
    from b2m_torch.features.vector_cache import digests

    layout, n_items = store.layout(), store.n_items()
    found: dict[int, bool] = {}
    for start in range(0, n_items, ITEMS_AT_ONCE):
        items = store.items(range(start, min(start + ITEMS_AT_ONCE, n_items)))
        texts = [text.strip() for text in layout.outgoing(items) or ()]
        found |= zip(digests(texts).tolist(), (len(text) > LONGEST_SENT for text in texts), strict=True)
    return found
