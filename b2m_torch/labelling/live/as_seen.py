"""An action names what its person was shown, and is refused if something else stands by now.

What the page shows comes with a value that names it, and the page sends that back as `seen`.
"""

import zlib

from b2m_torch.labelling.store.queries import Store
from b2m_torch.labelling.store.states import Stale


def stamp(*shown: object) -> int:
    """A name for plain values that are too large to send back."""
    return zlib.crc32(repr(shown).encode())


def require(seen: object, now: object, news: str) -> None:
    """`news` says what has happened if the two differ."""
    if seen != now:
        raise Stale(f"{news}, so nothing was done. Look again.")


def item(store: Store, item_id: str, seen_position: int | None) -> int:
    """The item's position. An id passes to another item if the adding of its own was undone."""
    position = store.position(item_id)
    if seen_position is not None:
        require(seen_position, position, f"Another item has the id {item_id!r} now")
    return position
