"""Real servers on loopback, for the tests of the page and the service."""

import time
import uuid
from urllib.parse import urlsplit

import httpx
from warm import warm


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It did not come about."
        time.sleep(0.05)
    return result


class Server:
    """A `b2m` command that serves. `launch` is `warm` or `cold`."""

    def __init__(self, *arguments, launch=warm):
        self.arguments = list(map(str, arguments))
        self.launch = launch
        self.start(port=0)

    def start(self, port=None):
        port = urlsplit(self.link).port if port is None else port
        arguments = [*self.arguments, "--port", str(port)]
        self.process = self.launch(f"from b2m_torch.cli import main; main({arguments})", streams=["stdout"])
        self.link = self.process.stdout.readline().strip()
        self.address, _, self.key = self.link.partition("/#key=")

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(20)
        self.process.stdout.close()


class Person(httpx.Client):
    """Sends what the page sends."""

    def __init__(self, server, key=None):
        self.server, self.key = server, key or server.key
        super().__init__(base_url=f"{server.address}/api/", headers={"Authorization": f"Bearer {self.key}"}, timeout=90)

    def ask(self, path, method="POST", /, **body):
        reply = self.request(method, path, json=body)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def invite(self, name):
        self.ask("links", name=name)
        return Person(self.server, dict(self.get("links").json())[name])

    @property
    def project(self):
        return self.get("state").json()["project"]

    def tag_id(self, name):
        return next(tag["id"] for tag in self.project["tags"] if tag["name"] == name)

    def next(self, **mode):
        """A card, or None if no item is left."""
        return until(lambda: not (reply := self.ask("next", **mode)).get("waiting") and reply)["card"]

    def answer(self, item, names, **more):
        """Gives the request's id."""
        project = self.project
        present = [tag["id"] for tag in project["tags"] if tag["name"] in names]
        body = {"request": uuid.uuid4().hex, "item": item, "present": present, "n_tags": project["n_tags"]} | more
        self.ask("answer", **body)
        return body["request"]
