"""Seeded random moves by two people whose pages go stale, against what each of them saw and chose."""

import random
import uuid
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from b2m_torch import InputError
from b2m_torch.io.tag_cells import Answer
from b2m_torch.labelling.history import entries
from b2m_torch.labelling.live import cards, recording
from b2m_torch.labelling.store import states
from b2m_torch.labelling.store.answers import Answers
from b2m_torch.labelling.store.database import transaction

N_ITEMS = 20


@dataclass
class View:
    """What a tab shows."""

    item: int
    person: str
    tags: list
    shown: dict  # for each stored tag, the one that stands for it
    seen: list
    settles: bool


class Team:
    def __init__(self, store):
        self.store, self.random, self.counts = store, random.Random(0), Counter()
        self.tabs = {}
        self.sent = []
        self.rows = []  # each stored answer, with its request
        self.undone = set()  # requests
        self.tags_before = []

    def look(self, tab):
        item, listed = self.random.randrange(N_ITEMS), cards.tag_list(self.store.tags())
        card = cards.standing(self.store, item, tab[0], settles=self.random.random() < 0.2)
        ids = [tag["id"] for tag in listed["tags"]]
        shown = {n: under for n in range(listed["n_tags"]) if (under := listed["merged"].get(n, n)) in ids}
        self.tabs[tab] = View(item, tab[0], ids, shown, card["seen"], card["settles"])

    def answer(self, tab):
        view, request = self.tabs[tab], uuid.uuid4().hex
        chosen = {tag: self.random.choice("1100000?") for tag in view.tags}
        answer = Answer(*([tag for tag in chosen if chosen[tag] == mark] for mark in "1?"))
        arguments = request, view.person, view.item, answer, view.shown, view.settles, view.seen
        self.send(view, request, chosen, lambda: recording.answer_item(self.store, *arguments))

    def give_one(self, tab):
        view, request = self.tabs[tab], uuid.uuid4().hex
        tag, mark = self.random.choice(view.tags), self.random.choice("10")
        arguments = request, view.person, {view.item: view.seen}, tag, mark == "1"
        self.send(view, request, {tag: mark}, lambda: recording.answer_tag(self.store, *arguments, view.shown))

    def send(self, view, request, chosen, record):
        before, tags = Answers(self.store, [view.item]), self.store.tags()
        try:
            record()
        except InputError:
            self.counts["refused"] += 1
            has_news = any(said.number not in view.seen for said in before.standing.get(view.item, {}).values())
            assert has_news or not set(chosen) <= set(tags.positions)
            return
        after = Answers(self.store, [view.item])
        self.sent.append((request, view.person, record))
        self.rows += [(request, said) for said in after.all[len(before.all) :]]
        stood, stands = (list(each.standing.get(view.item, {}).values()) for each in (before, after))
        assert all(said.number in view.seen for said in stood if said not in stands), "an unseen answer was replaced"
        (own,) = (said for said in stands if said.person == view.person)
        for tag, mark in enumerate(own.verdicts.ljust(len(tags.stored), "?")):
            earlier = {said.verdicts[tag : tag + 1] for said in stood} & {"0", "1"}
            choice = chosen.get(view.shown.get(tag))
            if mark in "01":
                assert mark in earlier or (mark == choice and (mark == "0" or tag in chosen)), "nobody chose this"
            if (
                choice is None
                and len(earlier) == 1
                and not any(tags.today[other] == tags.today[tag] for other in chosen)
            ):
                assert earlier <= {said.verdicts[tag : tag + 1] for said in stands}, "an unseen tag's verdict was lost"
        (y,) = after.labels([own])
        for tag, choice in chosen.items():
            parts = {part for part, today in enumerate(tags.today) if today == tags.today[tag]}
            if tag in tags.positions and parts == {part for part, under in view.shown.items() if under == tag}:
                assert choice == {1: "1", 0: "0"}.get(y[tags.today[tag]], "?"), "a choice was lost"
        self.counts["taken"] += 1

    def repeat(self, tab):
        for *_, record in self.sent[-5:]:
            record()

    def undo(self, tab):
        request, person, *_ = self.random.choice(self.sent[-12:] or [("none", "")])
        try:
            entries.turn(self.store, request, tab[0], is_redo=False)
        except states.Stale:
            self.counts["undo refused"] += 1
            return
        self.counts["undone"] += person == tab[0]
        self.undone |= {request} if person == tab[0] else set()

    def redo(self, tab):
        request, person, *_ = self.random.choice(self.sent[-12:] or [("none", "")])
        with suppress(states.Stale):
            entries.turn(self.store, request, tab[0], is_redo=True)
            self.counts["redone"] += person == tab[0] and request in self.undone
            self.undone -= {request} if person == tab[0] else set()

    def change_tags(self, _):
        tags, before = self.store.tags(), Answers(self.store)
        first, second = self.random.sample(tags.names, 2)
        change = self.random.choice(["merge", "remove", "add", "rename"] if len(tags.names) > 3 else ["add"])
        self.store.change_tags(
            {
                "merge": lambda: tags.merged([first], second),
                "remove": lambda: tags.without(first),
                "add": lambda: tags.with_tags([f"tag {len(tags.stored)}"]),
                "rename": lambda: tags.renamed(first, f"{first}x"),
            }[change]()
        )
        self.tags_before.append(tags)
        after = Answers(self.store)
        for name in set(tags.names) & set(after.tags.names) - {second}:
            np.testing.assert_array_equal(before.said[:, tags.find(name)], after.said[:, after.tags.find(name)])

    def undo_tag_change(self, _):
        if self.tags_before:
            self.store.undo_tag_change()
            assert self.store.tags().names == self.tags_before.pop().names


MOVES = {"look": 12, "answer": 8, "give_one": 3, "repeat": 1, "undo": 3, "redo": 2}
MOVES |= {"change_tags": 1, "undo_tag_change": 0.5}


def test_every_stored_verdict_is_one_that_a_person_saw_and_chose_and_none_is_lost(with_ids):
    tabs = [(person, number) for person in ("first", "second") for number in range(2)]
    with transaction(with_ids(*map(str, range(N_ITEMS))).folder, write=True) as store:
        team = Team(store)
        for tab in tabs:
            team.look(tab)
        for move in team.random.choices(list(MOVES), list(MOVES.values()), k=2000):
            getattr(team, move)(team.random.choice(tabs))
            taken = [said.number for request, said in team.rows if request not in team.undone]
            assert [said.number for said in store.answers()] == taken
    assert min(team.counts[name] for name in ("taken", "refused", "undone", "redone", "undo refused")) > 3
