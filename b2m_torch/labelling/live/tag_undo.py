"""The last change of the tags, and what to undo it would cost."""

from typing import Any

import numpy as np

from b2m_torch.labelling.live import as_seen
from b2m_torch.labelling.store import checks
from b2m_torch.labelling.store.answers import Answers
from b2m_torch.labelling.store.queries import Store


def last_change(store: Store) -> dict[str, Any] | None:
    """In `words`, with the numbers of `answers` and `checks` that go with the tags which it added."""
    if (before := store.tags_before()) is None:
        return None
    tags = store.tags()
    added = [position for position in tags.positions if position >= len(before.stored)]
    lost = {"answers": 0, "giving": 0, "checks": 0}
    if added:
        standing = [said for people in Answers(store).standing.values() for said in people.values()]
        y = tags.labels(said.verdicts for said in standing)[:, [tags.today[position] for position in added]]
        lost["answers"] = int((~np.isnan(y)).any(1).sum())
        lost["giving"] = int((y == 1).any(1).sum())
        lost["checks"] = sum(own.verdict != checks.OPEN and set(own.parts) <= set(added) for own in checks.every(store))
    return lost | {"words": tags.change_since(before), "seen": as_seen.stamp(before.stored, tags.stored, lost)}


def undo(store: Store, seen: int) -> str:
    """Take back the change that `last_change` named so, and say what it was."""
    change = last_change(store)
    as_seen.require(seen, change and change["seen"], "The tags or their answers have changed since")
    return store.undo_tag_change()
