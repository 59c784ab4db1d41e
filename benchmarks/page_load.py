"""Five scripted people at once on 50,000 texts with 500 answers: latency, memory, and whether answers are lost.

They send what the page sends. Afterwards the server is killed under that load, right after a `teach`.
"""

import argparse
import random
import tempfile
import threading
import time
import uuid
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import numpy as np
import protocol
import psutil
from labelling_size import many_texts

from b2m_torch import LabellingProject

N_PEOPLE, N_AT_FIRST = 5, 500


class Team:
    def __init__(self, link: str, truth: dict[str, str], seconds: float) -> None:
        self.address, key = link.split("/#key=")
        self.truth, self.seconds, owner = truth, seconds, self.client(key)
        for number in range(N_PEOPLE):
            owner.post("links", json={"name": f"person {number}"})
        self.clients = [self.client(key) for _, key in owner.get("links").json()]
        self.tags = {tag["name"]: tag["id"] for tag in owner.get("state").json()["project"]["tags"]}
        self.confirmed: list[tuple[float, str]] = []  # when, and the item
        self.cards: list[tuple[float, int]] = []  # when, and how many answers its suggestions knew
        self.waits: list[float] = []

    def client(self, key: str) -> httpx.Client:
        return httpx.Client(base_url=f"{self.address}/api/", headers={"Authorization": f"Bearer {key}"}, timeout=60)

    def label(self, n_answers: int) -> None:
        with ThreadPoolExecutor(N_PEOPLE) as people:
            list(people.map(self._work, self.clients, [n_answers // N_PEOPLE] * N_PEOPLE))

    def _work(self, client: httpx.Client, n_answers: int) -> None:
        card = self._next(client)
        for _ in range(n_answers):
            time.sleep(random.expovariate(1 / self.seconds) if self.seconds else 0)
            present = [self.tags[name] for name in self.truth[card["id"]].split("; ")]
            start, said = time.perf_counter(), {"item": card["id"], "present": present, "n_tags": len(self.tags)}
            until_sent(client, "answer", said | {"request": uuid.uuid4().hex})
            self.confirmed.append((time.perf_counter(), card["id"]))
            card = self._next(client)
            self.waits.append(time.perf_counter() - start)
            until_sent(client, "state")

    def _next(self, client: httpx.Client) -> dict:
        while not (card := until_sent(client, "next", {})["card"]):
            pass
        self.cards.append((time.perf_counter(), card["learned_from"]))
        return card

    def delays(self) -> np.ndarray:
        """From each answer to the first card whose suggestions know of it."""
        (times, known), answered = np.array(sorted(self.cards)).T, np.sort([when for when, _ in self.confirmed])
        first = np.maximum.accumulate(known).searchsorted(N_AT_FIRST + 1 + np.arange(len(answered)))
        return times[first[first < len(times)]] - answered[first < len(times)]


def until_sent(client: httpx.Client, path: str, body: dict | None = None) -> dict:
    while True:
        try:
            return (client.get(path) if body is None else client.post(path, json=body)).raise_for_status().json()
        except httpx.TransportError:
            time.sleep(0.5)


def with_memory(team: Team, server: psutil.Process, n_answers: int) -> list[float]:
    """The GB of the server and its worker, twice a second."""
    (work := threading.Thread(target=team.label, args=[n_answers])).start()
    sizes = []
    while work.is_alive():
        sizes.append(sum(process.memory_info().rss for process in [server, *server.children()]) / 1e9)
        work.join(0.5)
    return sizes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="as for labelling_size.py")
    parser.add_argument("--seconds", type=float, default=0.5, help="that a person spends on an item, on average")
    options = parser.parse_args()
    pool = many_texts(options.data).rename(index=str)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        first = pool.assign(labels=pool["labels"][:N_AT_FIRST]).reset_index(names="id")
        project = LabellingProject.create(folder, first)
        server, link = protocol.open_page(project.folder)
        try:
            team = Team(link, pool["labels"].to_dict(), options.seconds)
            protocol.print_header(["Answers", "Median wait, ms", "95th percentile", "Longest", "Mean GB", "Peak GB"])
            for part in range(4):
                sizes, waits = with_memory(team, psutil.Process(server.pid), 500), team.waits[-500:]
                figures = [f"{1000 * wait:.0f}" for wait in np.percentile(waits, [50, 95, 100])]
                protocol.print_row(f"To {1000 + 500 * part}", *figures, f"{np.mean(sizes):.2f}", f"{max(sizes):.2f}")
            for part, delays in enumerate(np.array_split(team.delays(), 4)):
                print(f"To {1000 + 500 * part}: an answer is in the suggestions after", end=" ")
                print("{:.1f} s (median), {:.1f} s at most".format(*np.percentile(delays, [50, 100])))

            (work := threading.Thread(target=team.label, args=[200])).start()
            time.sleep(3)
            taught = project.teach({str(item): ["joy"] for item in range(1, 101)})
            server.kill()
            server.wait()
            server, _ = protocol.open_page(project.folder, urlsplit(link).port)
            work.join()
        finally:
            server.terminate()
            server.wait()
        history, confirmed = project.history(), Counter(item for _, item in team.confirmed)
        stored, n_taught = Counter(history.query("by != ''")["item_id"]), (history["by"] == "").sum() - N_AT_FIRST
        print(f"Confirmed {confirmed.total()}, lost {(confirmed - stored).total()},", end=" ")
        print(f"doubled {stored.total() - len(stored)}. Taught {len(taught.changed)}, of which stored {n_taught}.")


if __name__ == "__main__":
    main()
