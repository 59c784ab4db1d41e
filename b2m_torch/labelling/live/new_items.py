"""A file of new items on the page: what to add it would do, and then doing just that."""

from pathlib import Path
from typing import Any

from b2m_torch.errors import InputError, counted
from b2m_torch.items.labelled import Request
from b2m_torch.labelling import adding
from b2m_torch.labelling.analysing import drifting
from b2m_torch.labelling.history import entries
from b2m_torch.labelling.history.entries import Entry
from b2m_torch.labelling.history.of_project import ItemsAdded, Taught
from b2m_torch.labelling.learning.snapshot import Snapshot
from b2m_torch.labelling.live import as_seen
from b2m_torch.labelling.store import backups
from b2m_torch.labelling.store.queries import Store
from b2m_torch.tagger.tables import NewItems

N_SHOWN_IDS = 3


def look_at(snapshot: Snapshot, path: Path, encoding: str | None) -> dict[str, Any]:
    """How many rows are `new`, `known` or `clashing`, and whether they differ from the project's items."""
    found = adding.survey(snapshot.features.folder, path, Request(encoding=encoding))
    try:
        drift = drifting.of_new_items(snapshot, NewItems(path, encoding=encoding))
    except InputError as error:  # such as too few items, which can be added all the same
        drift = {"differs": False, "most_unlike": [], "in_words": f"These items were not compared. {error}"}
    return drift | {
        "new": found.n_new,
        "known": found.n_known,
        "differing": found.n_differing,
        "clashing": len(found.clashing),
        "free_ids": [(own, found.free_ids[own]) for own in found.clashing[:N_SHOWN_IDS]],
        "seen": as_seen.stamp(found),
    }


def add(
    folder: Path, device: str, person: str, path: Path, encoding: str | None, seen: int, with_clashing: bool
) -> Entry:
    """Gives the number of `new` items too. Rows whose ids clash get free ones, or are left out."""
    request = Request(encoding=encoding)
    found = adding.survey(folder, path, request)
    as_seen.require(seen, as_seen.stamp(found), "The items or their answers have changed since this file was checked")
    left_out = [] if with_clashing else found.clashing
    entry: Entry = {"words": "Nothing in the file was new", "new": 0}

    def record(store: Store, added: adding.Added) -> None:
        if any(added):
            effect = ItemsAdded(
                items=added.items, own_lesson=store.last_lesson(), fillings=added.fillings, returned=added.returned
            )
            what = f"Added {counted(len(added.items), 'item')}" if added.items else "Took what was new"
            words = f"{what} from {path.name}"
            query = "SELECT count(*) FROM answers WHERE lesson >= ?"
            if n_answers := added.lessons and store.column(query, added.lessons[0])[0]:
                words += f", with its answers for {counted(n_answers, 'item')} that the project had"
            entry.update(entries.record(store, person, "items", words, effect, Taught(lessons=added.lessons)))
            entry["new"] = len(added.items)

    adding.add(
        folder, path, request, device, override=False, other_ids=found.free_ids, left_out=left_out, finish=record
    )
    backups.back_up(folder)
    return entry
