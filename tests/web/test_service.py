import base64
import hashlib
import io
import json
import socket
import threading
import time

import httpx
import numpy as np
import pytest
from fastapi.testclient import TestClient
from PIL import Image
from problems import TAGS, tickets
from serving import Server
from warm import cold

from b2m_torch import GPB2M, Tagger
from b2m_torch._utils.progress import carry_on
from b2m_torch.evaluation.promise import Promise
from b2m_torch.tagger.tagger import fitted_of, tagger_of
from b2m_torch.web.batching import BATCH_COST, Batcher
from b2m_torch.web.guard import Address
from b2m_torch.web.service import MOST_CHARACTERS, MOST_ITEMS, service_app


@pytest.fixture(scope="module")
def tagger():
    items, truth = tickets(60)
    return Tagger(TAGS).fit(items["text"].tolist(), list(truth.values()))


def client_of(tagger, key=None):
    return TestClient(service_app(tagger, Address(), key), "http://localhost")


def probabilities(reply):
    assert reply.status_code == 200, reply.text
    return np.array([list(own["probabilities"].values()) for own in reply.json()["predictions"]])


def test_the_command_serves_what_the_tagger_predicts(tagger, tmp_path):
    tagger.save(tmp_path / "tagger.pt")
    texts = ["the invoice has a wrong charge", "", "frozen crash", " ", "tagger.pt"]
    with (
        Server("serve", tmp_path / "tagger.pt", launch=cold) as server,
        httpx.Client(base_url=server.link, timeout=60) as client,
    ):
        reply = client.post("/predict", json={"items": texts})
        assert probabilities(reply) == pytest.approx(tagger.predict_proba(texts), abs=1e-5)
        assert [own["tags"] for own in reply.json()["predictions"]] == tagger.predict(texts)
        assert hashlib.sha256((tmp_path / "tagger.pt").read_bytes()).hexdigest()[:16] == reply.json()["tagger"]
        assert client.get("/health").json() == {"status": "ok"}
        assert f"{MOST_ITEMS:,} items" in client.get("/openapi.json").json()["info"]["description"]
        assert client.post("/predict", json={"items": []}).json()["predictions"] == []
        assert client.get("/health", headers={"Host": "elsewhere.test"}).status_code == 403

        body = json.dumps({"items": texts}).encode()
        with socket.create_connection(("127.0.0.1", client.base_url.port)) as slow:
            slow.sendall(b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n")
            slow.sendall(b"Content-Length: %d\r\n\r\n%s" % (len(body), body[:5]))
            client.get("/health")
            server.process.terminate()
            time.sleep(2.5)
            slow.sendall(body[5:])
            assert slow.recv(12) == b"HTTP/1.1 200"


def test_beyond_loopback_it_needs_a_key(tagger, b2m, monkeypatch):
    tagger.save("tagger.pt")
    apps = []
    monkeypatch.setattr("b2m_torch.web.running.serve", lambda app, *_, **__: apps.append(app))
    _, _, error = b2m("serve tagger.pt --port 0 --public-url https://tags.example.org")
    client, key = TestClient(apps[0], "https://tags.example.org"), error.split("Bearer ")[1].split()[0]
    headers = [{}, {"Authorization": "Bearer wrong"}, {"Authorization": f"Bearer {key}"}]
    assert [client.post("/predict", json={"items": ["a"]}, headers=own).status_code for own in headers] == [
        401,
        401,
        200,
    ]
    assert client.get("/health").status_code == 200
    assert not Address("0.0.0.0").is_private


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"items": ["a"] * (MOST_ITEMS + 1)}, "at most 1000"),
        ({"items": ["a" * (MOST_CHARACTERS + 1)]}, "too much text"),
        ({"items": "a text"}, "list"),
        ({"items": ["a", None]}, "Each item"),
        ({"items": [{"body": "a"}]}, "no 'text'"),
        ({"items": [[1, 2], [3]]}, "same length"),
        ({"items": [[1, 2]]}, "no embeddings"),
    ],
)
def test_a_bad_request_is_told_why(tagger, body, message):
    reply = client_of(tagger).post("/predict", json=body)
    assert reply.status_code in (400, 422)
    assert message in reply.json()["detail"]


def test_rows_and_vectors_are_taken_too():
    items, truth = tickets(60)
    table, x = items.assign(size=np.arange(60.0), kind=["a", "b"] * 30), np.random.default_rng(0).normal(size=(60, 20))
    by_table = Tagger(TAGS, text_column="text", feature_columns="size,kind").fit(table, list(truth.values()))
    by_vectors = Tagger(TAGS).fit(x, list(truth.values()))
    for tagger, source, sent in (
        (by_table, table[:3], table[:3].to_dict("records")),
        (by_vectors, x[:3], x[:3].tolist()),
    ):
        reply = client_of(tagger).post("/predict", json={"items": sent})
        assert probabilities(reply) == pytest.approx(tagger.predict_proba(source), abs=1e-5)


def test_images_come_in_base64_and_never_by_a_path(image_encoders, tmp_path):
    pictures = [Image.new("RGB", (20, 20), colour) for colour in ("red", "blue", "green")]
    tagger = Tagger(["warm", "cold"], encoder=image_encoders["clip"]).fit(unlabeled=pictures)
    pictures[0].save(content := io.BytesIO(), "PNG")
    pictures[0].save(path := tmp_path / "red.png")
    client = client_of(tagger)
    reply = client.post("/predict", json={"items": [base64.b64encode(content.getvalue()).decode()]})
    assert probabilities(reply) == pytest.approx(tagger.predict_proba(pictures[:1]), abs=1e-5)
    assert reply.json()["source"] == "guess from the names"
    for item in (str(path), {"image": str(path)}):
        assert "no image in base64" in client.post("/predict", json={"items": [item]}).json()["detail"]


def test_a_model_of_features_is_refused(b2m):
    GPB2M().fit(np.eye(4), np.eye(4)).save("model.pt")
    status, _, error = b2m("serve model.pt")
    assert status == 1
    assert "not a tagger" in error


def test_a_saved_promise_is_kept_and_named(tagger):
    reply = (
        client_of(tagger_of(fitted_of(tagger).with_promise(Promise(0.9, 2.0))))
        .post("/predict", json={"items": ["refund invoice"]})
        .json()
    )
    assert (reply["predictions"][0]["tags"], reply["predictions"][0]["to_check"]) == ([], ["billing"])
    assert reply["promise"] == {"precision": 0.9, "basis": "model's belief"}


def test_waiting_requests_share_a_batch_pass_a_large_one_and_keep_their_errors():
    batches, has_begun, may_go_on = [], threading.Event(), threading.Event()

    def work(requests):
        if requests == ["large"]:
            has_begun.set()
            may_go_on.wait()
            carry_on()
        batches.append(requests)
        return [request.upper() for request in requests]

    batcher = Batcher(work)
    large = [batcher.submit("large", 50 * BATCH_COST)]
    has_begun.wait()
    large.append(batcher.submit("larger", 51 * BATCH_COST))
    small = [batcher.submit(request, 1) for request in ("a", None, "b")]
    may_go_on.set()
    assert [own.result() for own in (*large, small[0], small[2])] == ["LARGE", "LARGER", "A", "B"]
    assert isinstance(small[1].exception(), AttributeError)
    assert batches == [["a", None, "b"], ["a"], [None], ["b"], ["large"], ["larger"]]


def test_passages_have_their_places_in_the_text_that_was_sent(tagger):
    client = client_of(tagger, key="secret")
    texts = ["  🙂 Good morning to all of you. The invoice has a wrong charge.", "", "frozen crash"]
    tag = next(iter(TAGS))
    request = {"items": texts, "tags": [tag], "n": 2}
    assert client.post("/passages", json=request).status_code == 401
    client.headers["Authorization"] = "Bearer secret"
    reply = client.post("/passages", json=request).json()
    assert reply["source"] == "model"
    assert [len(own) for own in reply["passages"]] == [2, 0, 1]
    found = [(text, passage) for text, own in zip(texts, reply["passages"], strict=True) for passage in own]
    assert all(text[own["start"] : own["end"]] == own["text"] for text, own in found)
    assert [own["score"] for _, own in found] == pytest.approx(list(tagger.passages(texts, tag, 2)["score"]), abs=1e-6)

    by_default = client.post("/passages", json={"items": texts}).json()["passages"]
    assert [{passage["tag"] for passage in own} for own in by_default] == list(map(set, tagger.predict(texts)))
    too_many = {"items": ["a"] * MOST_ITEMS, "tags": list(TAGS), "n": 50}
    for wrong in ({"tags": ["nothing"]}, {"n": 0}, {"items": ["a" * (MOST_CHARACTERS + 1)]}, too_many):
        assert client.post("/passages", json=request | wrong).status_code // 100 == 4
