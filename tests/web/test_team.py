"""Several people on one server, commands beside it, and a kill."""

import os
import signal
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest
from serving import until
from warm import cold


def test_an_answer_reaches_the_suggestions_and_so_does_a_sheet(owner, project, truth):
    card = owner.next()
    owner.answer(card["id"], truth[card["id"]])
    project.teach({"t299": truth["t299"]})
    until(lambda: owner.project["learned_from"] == project.status()["labelled"])
    cards = [owner.next() for _ in range(10)]
    assert cards[-1]["learned_from"] == project.status()["labelled"]
    assert sum(card["suggested"] == sorted(map(owner.tag_id, truth[card["id"]])) for card in cards) >= 8


def test_a_sheet_gets_no_item_that_is_open_in_the_page_nor_the_page_one_of_a_sheet(owner, project):
    held, batch = {owner.next()["id"] for _ in range(5)}, set(project.next(20)["item_id"])
    later = {owner.next()["id"] for _ in range(10)}
    assert len(held | batch | later) == 35
    project.release()


@pytest.mark.parametrize("launch", [cold])
def test_a_model_process_that_dies_is_started_again(owner, server):
    (worker,) = (
        child for child in psutil.Process(server.process.pid).children() if "spawn_main" in str(child.cmdline())
    )
    os.kill(worker.pid, signal.SIGKILL)
    assert until(lambda: owner.post("browse", json={}).json().get("total")) == 300


@pytest.mark.parametrize("launch", [cold])
def test_a_kill_under_load_beside_a_teach_loses_and_doubles_nothing(owner, server, project, truth):
    people, confirmed = [owner.invite(f"person {number}") for number in range(5)], []

    def again_and_again(action):
        while True:
            try:
                return action()
            except httpx.TransportError:
                time.sleep(0.1)

    def work(person):
        for _ in range(20):
            item, request = again_and_again(person.next)["id"], uuid.uuid4().hex
            for _ in range(2):
                again_and_again(lambda: person.answer(item, truth[item], request=request))  # noqa: B023
            confirmed.append(item)

    with ThreadPoolExecutor(5) as threads:
        jobs = [threads.submit(work, person) for person in people]
        until(lambda: len(confirmed) > 20)
        project.teach({f"t{number}": ["bug", "billing", "log in"] for number in range(10)})
        children = psutil.Process(server.process.pid).children()
        server.kill()
        server.start()
        for job in jobs:
            job.result()
    history = project.history()
    assert Counter(history[history["by"].str.startswith("person")]["item_id"]) == dict.fromkeys(confirmed, 1)
    assert len(set(confirmed)) == 100
    assert (history.query("current").set_index("item_id")["labels"][["t0", "t9"]] == "billing; bug; log in").all()
    assert children
    assert not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children)
