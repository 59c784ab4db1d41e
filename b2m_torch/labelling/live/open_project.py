"""People take items and give answers, one at a time. It imports no torch, and never waits for a fit."""

import random
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from b2m_torch.errors import InputError
from b2m_torch.io.tag_cells import Answer
from b2m_torch.labelling.history import entries
from b2m_torch.labelling.history.entries import Entry
from b2m_torch.labelling.live import as_seen, cards, recording, teacher_orders
from b2m_torch.labelling.live.job import Job
from b2m_torch.labelling.live.next_steps import FirstStep
from b2m_torch.labelling.live.offers import Mode, Offer
from b2m_torch.labelling.live.owner import Owner
from b2m_torch.labelling.live.queues import Queues
from b2m_torch.labelling.live.recording import Seen
from b2m_torch.labelling.live.teacher_job import TeacherJob
from b2m_torch.labelling.live.worker import Worker
from b2m_torch.labelling.sheets.theme_lists import theme_table
from b2m_torch.labelling.status import tag_counts
from b2m_torch.labelling.store import actions, audits, backups, checks, networks, states
from b2m_torch.labelling.store.answers import Answers
from b2m_torch.labelling.store.database import transaction
from b2m_torch.labelling.store.queries import AUDIT, ORDINARY, REMOVED, Store
from b2m_torch.labelling.store.teachers import StoredGuesses

if TYPE_CHECKING:
    from b2m_torch.labelling.live.analyst import Analyst
    from b2m_torch.labelling.live.model_server import ModelServer

LEASE_SECONDS = 15 * 60  # after which an item that was left open goes back
PATIENCE_SECONDS = 2  # for an empty queue, before the page is told to ask again


class OpenProject:
    """Items are their ids, and tags their stored positions. What a method records is on disk when it returns."""

    def __init__(self, folder: Path, device: str = "cpu") -> None:
        self.folder, self._turn = folder, threading.Lock()
        self.name = folder.resolve().name
        self._passed: dict[tuple[str, str], int] = {}  # answered items that a person would not judge, by request
        with transaction(folder, verify=True):
            pass
        self._worker = Worker("b2m_torch.labelling.live.model_server:ModelServer", folder, device)
        self.model = cast("ModelServer", self._worker)
        self._queues = Queues(folder, self.model)
        self._analysing = Worker("b2m_torch.labelling.live.analyst:Analyst", folder, device, is_lazy=True)
        self.analyst = cast("Analyst", self._analysing)
        self._first_step = FirstStep(folder)
        self.teacher = TeacherJob(folder, device)
        self.theming = Job("theme_steps:ThemeSteps", folder, device, is_busy="Themes are being found already.")
        self.tuning = Job("tuning_steps:TuningSteps", folder, device, is_busy="Fine-tuning is under way already.")

    def close(self) -> None:
        self.teacher.close()
        for job in (self.tuning, self.theming):
            job.stop()
        self._analysing.close()
        self._queues.close(self._worker.close)
        backups.back_up(self.folder)

    def overview(self) -> dict[str, Any]:
        with self._store() as store:
            settings, counts, tags = store.settings(), store.counts(), store.tags()
            outgoing = store.layout().outgoing_columns
            (has_teacher,) = store.column(
                "SELECT EXISTS (SELECT item FROM replies WHERE item NOTNULL UNION ALL SELECT 1 FROM examples)"
            )
            n_items = store.n_items() - list(store.states().values()).count(REMOVED)
        return cards.tag_list(tags) | {
            "name": self.name,
            "items": n_items,
            "labelled": counts.get(ORDINARY, 0),
            "audited": counts.get(AUDIT, 0),
            "first_step": self._first_step(),
            "useful_audit": audits.USEFUL_AUDIT,
            "has_teacher": bool(has_teacher),
            "learned_from": self._queues.n_learned,
            "precision": settings.get("precision"),
            "overlap": settings.get("overlap", 0),
            "has_text": bool(settings["columns"]),
            "takes_teacher": bool(outgoing),
            "outgoing_columns": outgoing,
            "takes_tuning": bool(settings["text_columns"] and settings["encoder"] and not settings["image_column"]),
            "network": networks.in_use(self.folder),  # if the encoder is fine-tuned
            "lease_seconds": LEASE_SECONDS,
            "error": self._queues.error,
        }

    def teacher_state(self) -> dict[str, Any]:
        """The LLM's job in hand, and what the project keeps of earlier ones."""
        state = self.teacher.state  # first, so that a job which has ended has stored all that follows
        with self._store() as store:
            return state | {
                "summary": StoredGuesses(store).summary(),
                "remembered": teacher_orders.remembered(store),
                "unfinished": teacher_orders.unfinished(store),
            }

    def teacher_size(self, order: teacher_orders.Order) -> dict[str, Any]:
        """It sends nothing. The project remembers the connection, once that has proved to be well formed."""
        size = self.analyst.teacher_size(order)
        with self._store(write=True) as store:
            teacher_orders.remember(store, order.connection)
        return size

    def open_themes(self) -> list[dict[str, Any]]:
        with self._store() as store:
            return theme_table(store, with_examples=True).reset_index().to_dict("records")

    def tally(self) -> dict[str, Any]:
        """How often each tag was given, and how many items each person has answered."""
        with self._store() as store:
            answers = Answers(store)
        return {
            "tags": dict(zip(answers.tags.positions, tag_counts(answers.said), strict=True)),
            "people": {name: len(items) for name, items in sorted(answers.items_by_person().items())},
        }

    def next(self, person: str, mode: Mode) -> dict[str, Any]:
        """A `card` that is now this person's, or else whether to ask again."""
        with self._store() as store:
            store.tags().require_some()
        if mode.kind == "audit":
            return self._next_of_audit(person)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self._queues.wait_for(mode, max(deadline - time.monotonic(), 0)):
            with self._store(write=True) as store:
                if mode.tag is not None:
                    store.tags().today_of(mode.tag)  # refuses a tag that was removed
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
            is_blind = store.state(item := store.position(item_id)) == AUDIT
        offer = Offer(item, "") if is_blind else self.model.suggest(item)
        with self._store(write=True) as store:
            answers, out = Answers(store, [item]), store.out(item)
            if answers.is_whole.any():
                return cards.card(store, offer, "own" if list(answers.standing[item]) == [person] else "review", person)
            if holders := [handout.person or "a sheet" for handout in out if handout.person != person]:
                raise InputError(f"This item is out with {holders[0]}.")
            if out or is_blind:
                return cards.card(store, offer, "audit" if is_blind else "search", person)
            return self._lease(store, offer, "search", person)

    def look(self, person: str, position: int, *, settles: bool) -> dict[str, Any]:
        """What stands of an item whose card the person has had. Its id may be another's by now."""
        with self._store() as store:
            if position not in range(store.n_items()) or store.state(position) == REMOVED:
                return {"is_gone": True}
            return cards.standing(store, position, person, settles=settles) | {"is_gone": False}

    def passages(self, item_id: str) -> dict[int, Any]:
        """Each tag's passage, as on a card. A short text and an audit's item have none."""
        with self._store() as store:
            item = store.position(item_id)
            cells = store.items([item]).iloc[0]
            layout = store.layout()
        return cards.with_places(cells, layout, self.model.passages(item))["passages"] or {}

    def answer(
        self,
        request: str,
        person: str,
        item_id: str,
        answer: Answer,
        shown: Mapping[int, int],
        settles: bool,
        seen: Seen = None,
        position: int | None = None,
    ) -> None:
        with self._store(write=True) as store:
            item = as_seen.item(store, item_id, position)
            recording.answer_item(store, request, person, item, answer, shown, settles, seen)
        self._queues.wake()

    def answer_tag(
        self,
        request: str,
        person: str,
        ids: Mapping[str, Seen],
        tag: int,
        is_given: bool,
        shown: Mapping[int, int] | None = None,
        positions: Mapping[str, int] | None = None,
    ) -> Entry:
        positions = positions or {}
        with self._store(write=True) as store:
            items = {as_seen.item(store, own, positions.get(own)): seen for own, seen in ids.items()}
            entry = recording.answer_tag(store, request, person, items, tag, is_given, shown)
        self._queues.wake()
        return entry

    def answer_check(
        self,
        request: str,
        person: str,
        item_id: str,
        key: int,
        tag: int,
        p: float,
        verdict: str,
        version: int,
        position: int | None = None,
    ) -> None:
        """`key`, `tag` and `p` are the card's question, and `version` that of the tags which the person saw."""
        with self._store(write=True) as store:
            tags = store.tags()
            if checks.has_request(store, request):
                return
            if version != cards.version(tags):
                raise states.Stale("The tags were changed after you saw this question, so nothing was saved.")
            if store.state(as_seen.item(store, item_id, position)) == REMOVED:
                raise states.Stale("The item has been taken out of the project.")
            question = checks.Question(key, item_id, True, tags.today_of(tag), p)
            recording.answer_check(store, request, person, question, verdict)

    def history(self, person: str, wanted: entries.Wanted) -> dict[str, Any]:
        with self._store() as store:
            return entries.page(store, person, wanted)

    def undo(self, request: str, person: str, agreed: str = "") -> Entry | None:
        with self._changing() as store:
            self._passed.pop((person, request), None)
            return entries.turn(store, request, person, is_redo=False, agreed=agreed)

    def redo(self, request: str, person: str) -> Entry | None:
        with self._changing() as store:
            return entries.turn(store, request, person, is_redo=True)

    def postpone(self, request: str, person: str, item_id: str, position: int | None = None) -> None:
        """An unanswered item comes last from now on. An answered one is passed over while the server runs."""
        with self._changing() as store:
            item = as_seen.item(store, item_id, position)
            if actions.find(store, request, person):
                return
            if Answers(store, [item]).is_whole.any() and not any(own.kind == "audit" for own in store.out(item)):
                states.give_back(store, person, item)
                self._passed[person, request] = item
                self._queues.pass_over(item)
            else:
                recording.postpone(store, request, person, item)

    def give_back(self, person: str, item_id: str | None = None) -> None:
        with self._changing() as store:
            states.give_back(store, person, None if item_id is None else store.position(item_id))

    def image_path(self, item_id: str) -> str | None:
        with self._store() as store:
            column = store.layout().image_column
            return store.items([store.position(item_id)])[column].iloc[0] if column else None

    def owner(self, person: str) -> Owner:
        return Owner(person, self._changing, self.teacher, self.tuning)

    def _next_of_audit(self, person: str) -> dict[str, Any]:
        """It needs no model."""
        with self._store(write=True) as store:
            if not (offered := audits.draw(store, 1)) and states.give_back(store, person):
                offered = audits.draw(store, 1)
            return {
                "card": self._lease(store, Offer(*offered[0]), "audit", person) if offered else None,
                "waiting": False,
            }

    def _queued(self, store: Store, mode: Mode) -> Offer | None:
        return next((offer for offer in self._queues.take(mode) if offer.is_free(store)), None)

    def _shared(self, store: Store, person: str, mode: Mode) -> Offer | None:
        """It gets no suggestion, as the model has learned the first person's answer and would give it away."""
        if mode.kind != "informative" or random.random() >= store.settings().get("overlap", 0):
            return None
        passed = {item for (name, _), item in self._passed.items() if name == person}
        free = (
            item
            for item in store.answered_by_another(person)
            if not (store.state(item) or store.out(item) or item in passed)
        )
        return next((Offer(item, "?" * len(store.tags().stored)) for item in free), None)

    def _lease(self, store: Store, offer: Offer, kind: str, person: str) -> dict[str, Any]:
        states.lease(store, offer[:4], LEASE_SECONDS, n_labelled=offer.n_learned, kind=kind, person=person)
        return cards.card(store, offer, kind, person)

    @contextmanager
    def _changing(self) -> Iterator[Store]:
        """For a change that may give an empty queue something to offer."""
        with self._store(write=True) as store:
            yield store
        self._queues.wake(items_came_back=True)

    @contextmanager
    def _store(self, *, write: bool = False) -> Iterator[Store]:
        """Threads queue here, since SQLite would have them sleep and try again."""
        with self._turn, transaction(self.folder, write=write) as store:
            yield store
