"""Seeded random moves on a project's file, beside a plain model of the rules in `states`."""

import random
import uuid
from dataclasses import dataclass, field

import pytest

from b2m_torch.io.tag_cells import Answer
from b2m_torch.labelling.history import entries
from b2m_torch.labelling.live import recording
from b2m_torch.labelling.store import states
from b2m_torch.labelling.store.answers import Answers
from b2m_torch.labelling.store.database import transaction

PEOPLE, N_ITEMS, LEASE = ["first", "second"], 12, 100


@dataclass
class Hold:
    batch: int
    person: str
    until: float | None
    n_answers_before: int


@dataclass
class Item:
    answers: list = field(default_factory=list)  # (number, request, person, whether it has the tag, whether it settles)
    holds: list = field(default_factory=list)
    last_batch: int | None = None
    audit: bool = False
    postponed: bool = False
    removed: bool = False

    def holders(self, now):
        def is_open(hold):
            is_answered = any(n > hold.n_answers_before and who == hold.person for n, _, who, *_ in self.answers)
            return not is_answered and (hold.until is None or hold.until > now)

        return [] if self.postponed or self.removed else [hold for hold in self.holds if is_open(hold)]

    def standing(self):
        people = {}
        for *_, person, has_tag, settles in self.answers:
            people = ({} if settles else people) | {person: (has_tag, settles)}
        return {} if self.removed else people

    def summary(self, now):
        people = self.standing()
        disputed = len({has_tag for has_tag, _ in people.values()}) > 1
        state = "removed" if self.removed else "audit" if self.audit else "postponed" if self.postponed else ""
        settled = not disputed and any(settles for _, settles in people.values())
        return state, sorted(hold.person for hold in self.holders(now)), bool(people), disputed, settled


class Machine:
    """Each move is made on the store, and on the model."""

    def __init__(self, store, seed):
        self.store, self.random, self.now = store, random.Random(seed), 1000.0
        self.items, self.requests = [Item() for _ in range(N_ITEMS)], []

    def hand_out(self, n, item, person):
        if item.removed or item.holders(self.now):
            return
        kind = "review" if item.answers else self.random.choice(["informative", "audit"])
        until, batch = self.random.choice([None, self.now + LEASE]), {"kind": kind, "person": person, "n_labelled": 0}
        if until:
            states.lease(self.store, (n, "?", None, None), LEASE, **batch)
        else:
            states.hand_out(self.store, [(n, "?", None, None)], **batch)
        item.last_batch = self.store.handouts(n)[-1].batch
        item.holds = [*([] if item.postponed else item.holds), Hold(item.last_batch, person, until, len(self.requests))]
        item.audit, item.postponed = item.audit if item.answers else kind == "audit", False

    def answer(self, n, item, person):
        has_tag, settles = self.random.random() < 0.5, bool(item.answers) and self.random.random() < 0.3
        own, people = item.standing().get(person), item.standing()
        settles |= any(settled for _, settled in people.values())  # the page then shows the settlement
        if item.removed or (own and own[0] == has_tag and (not settles or (own[1] and len(people) == 1))):
            return
        self.requests.append((request := uuid.uuid4().hex, person))
        recording.answer_item(self.store, request, person, n, Answer([0] * has_tag, []), {0: 0}, settles)
        item.answers.append((len(self.requests), request, person, has_tag, settles))
        item.postponed = False

    def undo(self, n, item, person):
        request, _ = self.random.choice(self.requests or [("none", "")])
        for each in self.items:
            for number, *_ in (said for said in each.answers if said[1:3] == (request, person)):
                if any(later[0] > number and (later[2] == person or later[4]) for later in each.answers):
                    with pytest.raises(states.Stale):
                        entries.turn(self.store, request, person, is_redo=False)
                    return
        entries.turn(self.store, request, person, is_redo=False)
        for each in self.items:
            each.answers = [said for said in each.answers if said[1:3] != (request, person)]

    def give_back(self, n, item, person):
        states.give_back(self.store, person, n)
        held = [hold for hold in item.holders(self.now) if hold.person == person and hold.until]
        item.holds = [hold for hold in item.holds if hold not in held]
        item.audit &= bool(item.answers) or not held

    def release(self, n, item, person):
        batches = [item.last_batch] if item.last_batch and self.random.random() < 0.8 else []
        states.release(self.store, batches)
        for each in self.items:
            each.holds = [hold for hold in each.holds if batches and hold.batch not in batches]
            each.audit &= bool(each.answers) or bool(batches and each.last_batch not in batches)
            each.postponed &= bool(batches)

    def postpone(self, n, item, person):
        states.postpone(self.store, [n])
        item.postponed |= not (item.answers or item.audit or item.removed)

    def resume(self, n, item, person):
        states.resume(self.store, [n])
        item.postponed = False

    def remove(self, n, item, person):
        item.removed = self.random.random() < 0.3
        states.remove(self.store, [n], restore=not item.removed)

    def wait(self, n, item, person):
        self.now += 0.6 * LEASE

    def stored(self):
        answers, out = Answers(self.store), self.store.out()
        rows = {item: row for row, item in enumerate(answers.items)}
        return [
            (
                self.store.state(n),
                sorted(handout.person for handout in out if handout.item == n),
                n in rows,
                n in rows and bool(answers.is_disputed[rows[n]].any()),
                n in rows and bool(answers.is_confirmed[rows[n]]),
            )
            for n in range(N_ITEMS)
        ]


MOVES = {
    "hand_out": 5,
    "answer": 2,
    "undo": 3,
    "give_back": 2,
    "release": 1,
    "postpone": 2,
    "resume": 1,
    "remove": 2,
    "wait": 1,
}


@pytest.mark.parametrize("seed", range(10))
def test_the_states_follow_the_rules(with_ids, monkeypatch, seed):
    with transaction(with_ids(*"abcdefghijkl", labels=["tag"]).folder, write=True) as store:
        machine, seen = Machine(store, seed), set()
        monkeypatch.setattr("time.time", lambda: machine.now)
        for move in machine.random.choices(list(MOVES), list(MOVES.values()), k=500):
            n = machine.random.randrange(N_ITEMS)
            getattr(machine, move)(n, machine.items[n], machine.random.choice(PEOPLE))
            expected = [item.summary(machine.now) for item in machine.items]
            assert machine.stored() == expected, move
            seen |= {summary[0] for summary in expected}
    assert seen == {"", "audit", "postponed", "removed"}
