"""Two tabs are worked at random and at speed, on every screen. B2M_HASTE_SEED gives another run."""

import os
import random
import time
from collections import Counter
from itertools import count, cycle

import numpy as np
from contents import content
from haste.judge import Judge
from haste.person import Tab, visit, work
from serving import until

from b2m_torch.labelling.store import actions, themes
from b2m_torch.labelling.store.database import transaction

N_PRESSES = 2000
MOST_SECONDS = 600  # so that a fault cannot hang the tests
STAYS = {"label informative": 45, "label audit": 30, "label hunt": 20, "label review": 15, "label check": 25}
STAYS |= {"browse": 35, "tags": 30, "themes": 12, "history": 15, "team": 8, "teacher": 4, "quality": 6, "report": 5}
READY = {  # of the screens that are slow to come, and would otherwise be left empty
    "quality": "[type=range]",
    "report": ".panel:last-child [role=status] button",
    "label check": ".asked .shown, .asked .empty h2",
}
FILES = count()


def tour(tab):
    """Each step is one thing done in this tab."""
    for screen in cycle(tab.rng.sample(list(STAYS), len(STAYS))):
        yield from visit(tab, screen)
        if screen == "report":
            number = next(FILES)
            rows = "".join(f"new {number} {row},my parcel number {row} is delayed\n" for row in range(3))
            file = {"name": f"{number}.csv", "mimeType": "text/csv", "buffer": f"id,text\n{rows}".encode()}
            tab.page.locator("[type=file]").set_input_files(file)
        while screen in READY and not tab.page.locator(f"{READY[screen]}, main .error").count():
            tab.page.wait_for_timeout(20)
            yield
        for _ in range(STAYS[screen]):
            work(tab, screen)
            yield


def newly_given(store):
    """For each request and item, the stored tags that its answer gives, and that no answer before it gave."""
    query = """SELECT request, id, marks FROM answers JOIN lessons ON lesson = lessons.number
               JOIN items ON item = position ORDER BY answers.number"""
    found = {}
    earlier = {}
    for request, item, marks in store.execute(query):
        given = {tag for tag, mark in enumerate(marks) if mark == "1"}
        found.setdefault(request, {})[item] = given - earlier.get(item, set())
        earlier[item] = given | earlier.get(item, set())
    return found


def undo_all(owner, requests):
    """An entry that a later one stands on has to wait for its turn."""
    while requests:
        refused = []
        for request in requests:
            reply = owner.post("undo", json={"request": request})
            if question := reply.json().get("question"):
                reply = owner.post("undo", json={"request": request, "agreed": question})
            refused += [request] * (reply.status_code != 200)
        if refused == requests:
            return
        requests = refused


def test_each_change_was_seen_and_chosen_and_all_can_be_undone(page, server, owner, project):
    with transaction(project.folder, write=True) as store:
        themes.propose(store, [themes.Proposal(f"theme {n}", "", np.arange(n, 300, 30)) for n in range(12)])
        start = content(store)
    page.expected += ["status of 409", "status of 400", "status of 422"]
    page.expected += ["Blocked script execution in 'about:srcdoc'"]  # the witness, in the report's preview
    seed = int(os.environ.get("B2M_HASTE_SEED", 0))
    tabs = [
        Tab(page, random.Random(2 * seed), is_phone=False),
        Tab(page.context.new_page(), random.Random(2 * seed + 1), is_phone=True),
    ]
    for tab in tabs:
        tab.page.goto(server.link)
        tab.page.locator("nav a").first.wait_for()

    def screens_used():
        return {press["screen"].partition("?")[0] for tab in tabs for press in tab.presses}

    deadline = time.monotonic() + MOST_SECONDS
    for _ in zip(*map(tour, tabs), strict=True):
        if sum(len(tab.presses) for tab in tabs) >= N_PRESSES:
            break
        assert time.monotonic() < deadline, "a screen never came"
    for tab in tabs:
        until(lambda tab=tab: tab.page.evaluate("isIdle()"))

    with transaction(project.folder) as store:
        stored = {action.request: action for action in actions.of_person(store, "owner", None)}
        judges = [Judge(tab, stored, newly_given(store)) for tab in tabs]
        assert content(store) != start
    for judge in judges:
        judge.hear_all()
    explained = sum((judge.explained for judge in judges), Counter())
    kinds = sum((judge.kinds for judge in judges), Counter())
    assert explained == {request: 1 + action.turns for request, action in stored.items()}
    assert screens_used() == {screen.partition(" ")[0] for screen in STAYS}
    assert min(kinds["POST answer"], kinds["POST undo"], len(kinds)) >= 8

    undo_all(owner, [request for request, action in stored.items() if not action.is_undone])
    with transaction(project.folder) as store:
        assert content(store) == start
