"""A job ends in guesses or in its cause, on any server, and nothing is paid for twice."""

import _thread
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from endpoints import by_words
from problems import TAGS, tickets
from servers import FAILING, WORKING, Server, error, ollama, refusing

from b2m_torch import LLM, InputError, LabellingProject, Tagger
from b2m_torch.teachers.tokens import is_cut

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
POOL, TRUTH = tickets(100)
TEXTS = POOL["text"].tolist()


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    return LabellingProject.create(tmp_path_factory.mktemp("jobs"), POOL, labels=TAGS).folder


@pytest.fixture
def server():
    with Server() as own:
        yield own


def llm_at(server, **options):
    return LLM(server.url, model="m", **options)


def assert_all_are_guessed_right(project):
    (guesses,) = project._snapshot().guesses.by_teacher
    assert guesses.scores.tolist() == [np.isin(TAGS, by_words(text)).tolist() for text in TEXTS]


@pytest.mark.parametrize("name", WORKING)
def test_every_right_reply_is_taken(server, name):
    server.habit = WORKING[name]
    guesses = llm_at(server)(TEXTS, TAGS)
    assert [re.findall('"(.*?)": 1', own) for own in guesses] == list(map(by_words, TEXTS))
    assert len(server.requests) <= 13


@pytest.mark.parametrize("name", FAILING)
def test_a_fault_of_the_server_stops_the_job_is_named_and_is_no_items(project, server, name):
    server.habit, words = FAILING[name]
    asked = project.ask(llm_at(server), 100)
    assert re.search(words, str(asked))
    assert len(server.requests) - asked.guessed // 10 <= 10
    server.recover()
    assert not project.ask(llm_at(server), 100).stopped
    assert_all_are_guessed_right(project)
    assert sorted(server.paid) == sorted(TEXTS)
    assert project.status()["teacher"]["gaps"] == {}


def test_a_flagged_text_is_its_own_gap_until_the_user_asks_again(project, server):
    server.habit = refusing(lambda own: TEXTS[7] in own.texts, 403, "Your input was flagged for violence", code=403)
    asked = project.ask(llm_at(server), 100)
    assert (asked.guessed, dict(asked.gaps), asked.stopped) == (99, {"refusal": 1}, "")
    server.recover()
    assert project.ask(llm_at(server), 100).calls == 0
    assert project.ask(llm_at(server), 100, again=True).calls == 1
    assert_all_are_guessed_right(project)


def test_a_job_costs_what_it_said(project, server):
    llm = llm_at(server, price=2.0)
    size, asked = project.size_of_asking(llm, 100), project.ask(llm, 100)
    assert size["calls"] == asked.calls == len(server.requests) == 10
    assert asked.tokens == pytest.approx(size["tokens"], rel=0.3)
    assert asked.cost == pytest.approx(2e-6 * asked.tokens)
    assert project.size_of_asking(llm, 100)["calls"] == 0


@pytest.mark.parametrize("is_garbled", [lambda own: True, lambda own: len(own.texts) > 2])
def test_a_job_stops_at_twice_its_size(project, server, is_garbled):
    server.habit = lambda own: own.reply("%&#") if is_garbled(own) else None
    assert project.size_of_asking(llm_at(server), 30)["calls"] == 3
    assert "unreadable reply" in project.ask(llm_at(server), 30).stopped
    assert len(server.requests) == 6


def test_a_budget_is_kept_though_the_model_thinks_at_length(project, server):
    server.habit = lambda own: own.reply(n_read=3000)
    assert "twice its stated size" in project.ask(llm_at(server, n_parallel=1), 30).stopped
    asked = project.ask(llm_at(server, token_budget=15_000), 100)
    assert (asked.calls, "budget of 15,000" in asked.stopped) == (4, True)


@pytest.mark.parametrize("way", ["stop", "Ctrl+C"])
def test_the_replies_in_flight_outlast_a_stop(project, server, way):
    llm = llm_at(server)

    def stop_at_the_third(request):
        if request.number == 2:
            llm.stop() if way == "stop" else _thread.interrupt_main()
        time.sleep(0.3 * (request.number > 0))

    server.habit = stop_at_the_third
    if way == "stop":
        assert "was stopped" in project.ask(llm, 100).stopped
    else:
        with pytest.raises(KeyboardInterrupt):
            project.ask(llm, 100)
    assert 30 <= project.status()["teacher"]["guessed"] == len(server.paid) < 100
    server.recover()
    project.ask(llm, 100)
    assert sorted(server.paid) == sorted(TEXTS)


def test_two_jobs_at_once_send_no_item_twice(project, server):
    with ThreadPoolExecutor(2) as threads:
        jobs = [threads.submit(LabellingProject(project.folder).ask, llm_at(server), 40) for _ in range(2)]
    assert [job.result().guessed for job in jobs] == [40, 40]
    assert len(set(server.paid)) == len(server.paid) == 80


def test_a_taggers_cascade_that_is_cut_short_writes_nothing_and_goes_on(server, b2m):
    Tagger(TAGS).fit(TEXTS[:8], list(TRUTH.values())[:8]).save("tagger.pt")
    tickets(100, seed=1)[0].to_csv("new.csv", index=False)
    line = f"predict tagger.pt new.csv --url {server.url} --model m --share 1 --out out.csv"
    server.habit = FAILING["OpenAI's credit"][0]
    status, _, said = b2m(line)
    assert (status, "used-up credit" in said, Path("out.csv").exists()) == (1, True, False)
    server.recover()
    assert b2m(line)[0] == 0
    assert len(server.paid) == len(set(server.paid)) == 100
    assert set(pd.read_csv("out.csv")["source"]) == {"model and teacher"}
    assert not list(Path().glob(".out*"))


@pytest.mark.parametrize(
    "line", ["ask p -n 6", "predict p --share 0.02 --out out.csv", "check p --share 0.02 --out out.csv"]
)
def test_every_command_can_send_each_text_on_its_own(project, server, b2m, line):
    project.teach(dict(list(TRUTH.items())[:30]))
    b2m(f"{line} --url {server.url} --model m --batch-size 1")
    assert len(server.requests) == len(server.paid) > 1


def test_themes_are_named_one_at_a_time_too(endpoint):
    endpoint.fault = lambda _: {"content": '{"items": [{"id": 1, "name": "named", "description": ""}]}'}
    named = LLM(endpoint.url, model="m", batch_size=1).names([("words", ["a text"])] * 3)
    assert len(named) == len(endpoint.requests) == 3


def test_guidelines_belong_to_the_project(project, server, b2m):
    Path("rules.txt").write_text("A fee is billing.")
    assert b2m(f"ask p --url {server.url} --model m -n 20 --guidelines rules.txt")[0] == 0
    assert b2m(f"ask p --url {server.url} --model m -n 100")[0] == 0
    assert all("A fee is billing." in request.prompt for request in server.requests)
    assert sorted(server.paid) == sorted(TEXTS)


@pytest.mark.parametrize("script", ["請求書の金額が違います。", "ใบแจ้งหนี้ไม่ถูกต้อง", "счёт выставлен неверно "])
def test_long_texts_in_any_script_fit_ollamas_context_and_a_cut_prompt_shows(server, script):
    server.habit = ollama
    texts = [f"invoice {row} " + (script * 60)[:590] for row in range(10)]
    assert llm_at(server)(texts, TAGS) == ['{"billing": 1}'] * 10
    assert llm_at(server, guidelines=script * (13_000 // len(script.encode())))(texts, TAGS) == [None] * 10


def test_azures_address_is_taken_and_no_other_hosts_header_is_sent(server, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: hush\nAuthorization: Bearer hush")
    monkeypatch.setenv("OPENAI_ORG_ID", "hush")
    path = "/openai/deployments/mine/chat/completions?api-version=2024-10-21"
    for url in (server.url.removesuffix("/v1") + path, server.url):
        assert LLM(url, model="m", key="key")(["a crash"], TAGS) == ['{"bug": 1}']
    azure, other = server.requests
    assert (azure.path, azure.headers["api-key"], other.headers["Authorization"]) == (path, "key", "Bearer key")
    assert "hush" not in f"{azure.headers}{other.headers}"
    with pytest.raises(InputError, match="no user, key or query"):
        LLM(f"{server.url}?key=hush", model="m")


def test_a_thousand_tags_fit_a_small_context(server):
    names = {f"topic {number} of many": "What a description of a tag might say" for number in range(996)}
    words = {"billing": "invoice refund charge payment", "bug": "crash error frozen broken"}
    words |= {"log in": "password locked username reset", "shipping, late": "parcel courier delayed tracking"}
    project = LabellingProject.create("many", POOL[:30], labels=names | words)
    server.habit = lambda own: error(400, "too many tokens") if own.n_tokens > 4096 else None
    asked = project.ask(llm_at(server), 30)
    assert (asked.guessed, len(server.requests)) == (30, 3)
    (guesses,) = project._snapshot().guesses.by_teacher
    y = np.array([np.isin(TAGS, by_words(text)) for text in TEXTS[:30]])
    assert 0.9 * y.sum() <= guesses.scores[:, -4:][y].sum() == guesses.scores.sum()  # a shortlist may lack a tag


def test_no_whole_prompt_is_taken_for_a_cut_one():
    assert not any(is_cut("x" * 4 * n_tokens, n_tokens) for n_tokens in range(1, 5000))
