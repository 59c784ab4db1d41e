"""An item whose adding was undone lends its id to any other that wants it, and takes it back when it returns."""

from collections.abc import Iterable

from b2m_torch.errors import listed
from b2m_torch.labelling.store.queries import Store
from b2m_torch.labelling.store.states import Stale


def lend(store: Store, items: Iterable[int]) -> None:
    query = "UPDATE items SET id = id || ? WHERE position = ?"
    store.execute_many(query, [(_suffix(item), item) for item in items])


def lent(store: Store) -> dict[int, str]:
    """The items that go by another id now, each with its own."""
    ids = store.ids()
    lenders = (item for item in sorted(store.withdrawn()) if ids[item].endswith(_suffix(item)))
    return {item: ids[item].removesuffix(_suffix(item)) for item in lenders}


def take_back(store: Store, items: Iterable[int]) -> None:
    """It is refused while an item of the project has one of their ids."""
    own_ids = lent(store)
    wanted = {own_ids[item]: item for item in items if item in own_ids}
    holders = {item: item_id for item, item_id in enumerate(store.ids()) if item_id in wanted}
    withdrawn = store.withdrawn()
    if in_use := [item_id for item, item_id in holders.items() if item not in withdrawn]:
        raise Stale(f"Other items go by {listed(in_use)} now, so nothing was done. Undo their adding first.")
    lend(store, holders)
    store.execute_many("UPDATE items SET id = ? WHERE position = ?", wanted.items())


def _suffix(item: int) -> str:
    return f" (former item {item + 1})"
