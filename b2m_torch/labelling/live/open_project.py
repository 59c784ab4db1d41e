"""People take items and give answers, one at a time. It imports no torch, and never waits for a fit."""

import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from b2m_torch.errors import InputError
from b2m_torch.io.tag_cells import Answer
from b2m_torch.labelling.live import cards, recording
from b2m_torch.labelling.live.offers import Mode, Offer
from b2m_torch.labelling.live.queues import Queues
from b2m_torch.labelling.live.worker import Worker
from b2m_torch.labelling.status import tag_counts
from b2m_torch.labelling.store import states
from b2m_torch.labelling.store.answers import Answers
from b2m_torch.labelling.store.database import transaction
from b2m_torch.labelling.store.queries import AUDIT, ORDINARY, REMOVED, Store
from b2m_torch.labelling.store.tag_set import TagSet

if TYPE_CHECKING:
    from b2m_torch.labelling.live.model_server import ModelServer

LEASE_SECONDS = 15 * 60  # after which an item that was left open goes back
PATIENCE_SECONDS = 2  # for an empty queue, before the page is told to ask again


class OpenProject:
    """Items are their ids, and tags their stored positions. What a method records is on disk when it returns."""

    def __init__(self, folder: Path, device: str = "cpu") -> None:
        self.folder, self._turn = folder, threading.Lock()
        with transaction(folder):
            pass
        self._worker = Worker("b2m_torch.labelling.live.model_server:ModelServer", folder, device)
        self.model = cast("ModelServer", self._worker)
        self._queues = Queues(folder, self.model)

    def close(self) -> None:
        self._queues.close(self._worker.close)

    def overview(self) -> dict[str, Any]:
        with self._store() as store:
            settings, counts, tags = store.settings(), store.counts(), store.tags()
            n_items = store.n_items() - list(store.states().values()).count(REMOVED)
        return cards.tag_list(tags) | {
            "name": self.folder.resolve().name,
            "items": n_items,
            "labelled": counts.get(ORDINARY, 0),
            "audited": counts.get(AUDIT, 0),
            "learned_from": self._queues.n_learned,
            "overlap": settings.get("overlap", 0),
            "has_text": bool(settings["columns"]),
            "lease_seconds": LEASE_SECONDS,
            "error": self._queues.error,
        }

    def tally(self) -> dict[str, Any]:
        """How often each tag was given, and how many items each person has answered."""
        with self._store() as store:
            answers = Answers(store)
        people = [name for standing in answers.standing.values() for name in standing]
        by_tag = dict(zip(answers.tags.positions, tag_counts(answers.said), strict=True))
        return {"tags": by_tag, "people": {name: people.count(name) for name in sorted(set(people))}}

    def next(self, person: str, mode: Mode) -> dict[str, Any]:
        """A `card` that is now this person's, or else whether to ask again."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self._queues.wait_for(mode, max(deadline - time.monotonic(), 0)):
            with self._store(write=True) as store:
                if mode.tag is not None:
                    recording.today(store.tags(), mode.tag)
                if offer := self._shared(store, person, mode) or self._queued(store, mode):
                    return {"card": self._lease(store, offer, mode.kind, person)}
                is_exhausted = self._queues.is_exhausted(mode)
                # The last items may be held by a tab that this person has closed.
                if is_exhausted and not states.give_back(store, person):
                    return {"card": None, "waiting": False}
            self._queues.wake(items_came_back=is_exhausted)
        return {"card": None, "waiting": True, "progress": self._worker.progress, "error": self._queues.error}

    def open(self, person: str, item_id: str) -> dict[str, Any]:
        """The card of an item that the person has chosen."""
        with self._store() as store:
            item = store.position(item_id)
            is_blind = store.state(item) == AUDIT
        offer = Offer(item, "") if is_blind else self.model.suggest(item)
        with self._store(write=True) as store:
            people, out = Answers(store, [item]).standing.get(item, {}), store.out(item)
            if people:
                return cards.card(store, offer, "own" if person in people and len(people) == 1 else "review", person)
            if holders := [handout.person or "a sheet" for handout in out if handout.person != person]:
                raise InputError(f"This item is out with {holders[0]}.")
            if out or is_blind:
                return cards.card(store, offer, "audit" if is_blind else "search", person)
            return self._lease(store, offer, "search", person)

    def answer(self, request: str, person: str, item_id: str, answer: Answer, n_tags: int, settles: bool) -> None:
        with self._store(write=True) as store:
            if not store.has_request(request):
                recording.answer_item(store, request, person, store.position(item_id), answer, n_tags, settles)
        self._queues.wake()

    def answer_tag(self, request: str, person: str, ids: list[str], tag: int, is_given: bool) -> int | None:
        """The number of items that took it, or None for a repeated request."""
        with self._store(write=True) as store:
            if store.has_request(request):
                return None
            items = list(map(store.position, dict.fromkeys(ids)))
            n_taken = recording.answer_tag(store, request, person, items, tag, is_given)
        self._queues.wake()
        return n_taken

    def undo(self, request: str, person: str) -> None:
        with self._store(write=True) as store:
            states.undo(store, request, person)
        self._queues.wake()

    def postpone(self, person: str, item_id: str, *, undo: bool = False) -> None:
        """An unanswered item comes last from now on. An answered one is passed over while the server runs."""
        with self._store(write=True) as store:
            item = store.position(item_id)
            if store.answers(item):
                states.give_back(store, person, item)
                self._queues.pass_over(item)
            else:
                (states.resume if undo else states.postpone)(store, [item])
        self._queues.wake(items_came_back=True)

    def give_back(self, person: str, item_id: str | None = None) -> None:
        with self._store(write=True) as store:
            states.give_back(store, person, None if item_id is None else store.position(item_id))
        self._queues.wake(items_came_back=True)

    def image_path(self, item_id: str) -> str | None:
        with self._store() as store:
            column = store.layout().image_column
            return store.items([store.position(item_id)])[column].iloc[0] if column else None

    def add_tag(self, name: str, description: str) -> int:
        tags = self._change_tags(lambda tags: tags.with_tags({name: description}))
        return tags.positions[-1]

    def edit_tag(self, tag: int, name: str, description: str, parent: int | None) -> None:
        def edited(tags: TagSet) -> TagSet:
            old = _name(tags, tag)
            tags = tags.described(old, description).with_parent(old, None if parent is None else _name(tags, parent))
            return tags if name == old else tags.renamed(old, name)

        self._change_tags(edited)

    def set_group(self, name: str, members: list[int]) -> int:
        """Gives the number of answers that break a group."""
        self._change_tags(lambda tags: tags.with_group(name, [_name(tags, tag) for tag in members]))
        with self._store() as store:
            return int(Answers(store).is_broken.any(1).sum())

    def merge_tag(self, tag: int, into: int) -> None:
        self._change_tags(lambda tags: tags.merged([_name(tags, tag)], _name(tags, into)))

    def remove_tag(self, tag: int) -> None:
        self._change_tags(lambda tags: tags.without(_name(tags, tag)))

    def set_overlap(self, share: float) -> None:
        with self._store(write=True) as store:
            store.change_settings(overlap=share)

    def _change_tags(self, change: Callable[[TagSet], TagSet]) -> TagSet:
        with self._store(write=True) as store:
            store.save_tags(tags := change(store.tags()))
        self._queues.wake()
        return tags

    def _queued(self, store: Store, mode: Mode) -> Offer | None:
        return next((offer for offer in self._queues.take(mode) if offer.is_free(store)), None)

    def _shared(self, store: Store, person: str, mode: Mode) -> Offer | None:
        """It gets no suggestion, as the model has learned the first person's answer and would give it away."""
        if mode.kind != "informative" or random.random() >= store.settings().get("overlap", 0):
            return None
        free = (item for item in store.answered_by_another(person) if not store.state(item) and not store.out(item))
        return next((Offer(item, "?" * len(store.tags().stored)) for item in free), None)

    def _lease(self, store: Store, offer: Offer, kind: str, person: str) -> dict[str, Any]:
        states.lease(store, offer[:4], LEASE_SECONDS, n_labelled=offer.n_learned, kind=kind, person=person)
        return cards.card(store, offer, kind, person)

    @contextmanager
    def _store(self, *, write: bool = False) -> Iterator[Store]:
        """Threads queue here, since SQLite would have them sleep and try again."""
        with self._turn, transaction(self.folder, write=write) as store:
            yield store


def _name(tags: TagSet, position: int) -> str:
    return tags.names[recording.today(tags, position)]
