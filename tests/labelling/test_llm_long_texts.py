"""An LLM reads the whole of a long text, in parts that are counted, and paid for once."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from problems import TAGS
from servers import FAILING, Server, refusing

from b2m_torch import LLM, LabellingProject, Tagger
from b2m_torch.data.scheme import Scheme
from b2m_torch.io.tag_lists import scheme_of
from b2m_torch.labelling.store import cut_guesses
from b2m_torch.labelling.store.database import transaction
from b2m_torch.teachers import prompts
from b2m_torch.teachers.asking import Asking
from b2m_torch.teachers.llm import Help
from b2m_torch.teachers.parts import LONGEST_PART, joined, parts_of

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")


def long_text(name, decisive):
    """Its decisive sentence is at character 20,000."""
    filler = " ".join(f"Clause {number} of {name} says little that matters." for number in range(600))
    return f"{filler[:19_998]}. {decisive} {filler[-3000:]}"


TEXTS = [long_text("one", "The invoice is due today."), long_text("two", "A crash ends the deal."), "a parcel came"]
GUESSES = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]]
PARTS = sorted(part.text for text in TEXTS for part in parts_of(text))


@pytest.fixture
def server():
    with Server() as own:
        yield own


@pytest.fixture
def llm(server):
    return LLM(server.url, model="m", n_parallel=1)


@pytest.fixture
def project(tmp_path):
    return LabellingProject.create(tmp_path / "p", TEXTS, labels=TAGS)


def guesses_of(project):
    return project._snapshot().guesses.by_teacher[0].scores.tolist()


@pytest.mark.parametrize(
    "text", [TEXTS[0], "請求書の金額が違います。" * 900, "x" * 7000, "a b" + " " * 9000 + "c d"], ids=len
)
def test_parts_fit_and_leave_out_nothing(text):
    parts = [part.text for part in parts_of(text)]
    assert max(map(len, parts)) <= LONGEST_PART
    assert "".join("".join(parts).split()) == "".join(text.split())


def test_a_late_sentence_gets_its_tag_at_the_stated_size(project, server, llm, b2m):
    said = b2m(f"ask {project.folder} --url {server.url} --model m --dry-run")[1]
    assert f"2 long texts go in {len(PARTS) - 1} parts" in said
    size = project.size_of_asking(llm)
    asked = project.ask(llm)
    assert guesses_of(project) == GUESSES
    assert sorted(server.paid) == PARTS
    assert all(part.endswith(".") for part in PARTS if len(part) > 20)
    assert (size["in_parts"], asked.in_parts, size["calls"]) == (2, 2, asked.calls)
    assert asked.tokens == pytest.approx(size["tokens"], rel=0.3)
    assert llm(TEXTS[:1], TAGS) == ['{"billing": 1}']


def test_the_size_is_that_of_the_texts_that_are_picked(tmp_path, server, llm, monkeypatch):
    project = LabellingProject.create(tmp_path / "p", ["hello", TEXTS[0], "a parcel", "a crash"], labels=TAGS)
    monkeypatch.setattr("b2m_torch.labelling.learning.asking.most_informative", lambda *_: np.array([1]))
    assert project.size_of_asking(llm, 1)["calls"] == project.ask(llm, 1).calls > 1


def test_parts_are_joined_by_their_surest_and_vote_in_a_group():
    scheme = Scheme(dict.fromkeys("abcxyz", ""), groups={"kind": list("xyz")}, parents={"c": "y"})
    scores = np.array([[0.5, 0.5, 0, 1, 0, 0], [1, 0, 0, 1, 0, 0], [0, 0.5, 0, 1, 0, 0.5], [0, 0, 1, 0, 0, 0]])
    assert joined(scores, scheme).tolist() == [1, 0.5, 0.25, 0.75, 0, 0]
    assert joined(np.array([[0, 0, 0, 0.5, 0, 0], [0, 0, 0, 0, 0, 1]]), scheme).tolist() == [0, 0, 0, 0, 0, 1]


def test_a_job_that_stops_within_a_text_pays_for_no_part_twice(project, server, llm):
    asked = project.ask(LLM(server.url, model="m", n_parallel=1, token_budget=4000))
    assert (asked.guessed, "budget" in asked.stopped) == (0, True)
    assert 0 < len(server.paid) == len(PARTS) - 1 - project.size_of_asking(llm)["parts"]
    project.ask(llm)
    assert (guesses_of(project), sorted(server.paid)) == (GUESSES, PARTS)


def test_an_llms_guesses_for_cut_texts_are_learned_from_until_they_are_renewed(project, server, llm):
    def whole(texts, _):
        return [[] for _ in texts]

    project.ask(whole)
    project.ask(llm)
    (project.folder / "cache" / "parts.sqlite").unlink()
    with transaction(project.folder, write=True) as store:
        cut_guesses.outdate(store)
    teacher = project.status()["teacher"]
    assert (teacher["guessed"], teacher["outdated"]) == (3, 2)
    assert (project.ask(llm).guessed, project.status()["teacher"]["outdated"], project.ask(whole).calls) == (2, 0, 0)


def test_a_damaged_file_of_parts_costs_only_those(project, llm):
    (project.folder / "cache").mkdir(exist_ok=True)
    (project.folder / "cache" / "parts.sqlite").write_bytes(b"damaged" * 100)
    assert project.ask(llm).guessed == 3


@pytest.mark.parametrize("words", ["Clause 200 of one", "of one"])
def test_a_text_with_a_refused_part_is_a_gap_and_stops_no_other(project, server, llm, words):
    server.habit = refusing(lambda own: words in " ".join(own.texts), 403, "Your input was flagged", code=403)
    asked = project.ask(llm)
    assert (guesses_of(project), dict(asked.gaps), asked.stopped) == (GUESSES[1:], {"refusal": 1}, "")
    server.recover()
    assert project.ask(llm).calls == 0
    project.ask(llm, again=True)
    assert (guesses_of(project), sorted(server.paid)) == (GUESSES, PARTS)


def test_a_huge_text_is_refused_aloud_but_a_callable_gets_all(tmp_path, server, llm):
    texts = ["The invoice is due. " * 15_001 + "End.", *TEXTS[1:]]
    project = LabellingProject.create(tmp_path / "p", texts, labels=TAGS)
    assert "1 text has over 300,000 characters" in project.size_of_asking(llm)["long_texts"]
    assert dict(project.ask(llm).gaps) == {"over 300,000 characters": 1}
    assert not any("invoice" in text for text in server.paid)
    seen = []
    project.ask(lambda given, _: [seen.append(text) or [] for text in given])
    assert sorted(seen) == sorted(texts)


def test_a_taggers_cascade_goes_on_within_a_text(server, b2m):
    Tagger(TAGS).fit(["an invoice", "a crash", "hello"], [["billing"], ["bug"], []]).save("tagger.pt")
    pd.DataFrame({"text": TEXTS}).to_csv("new.csv", index=False)
    line = f"predict tagger.pt new.csv --url {server.url} --model m --share 1 --out out.csv"
    server.habit = FAILING["OpenAI's credit"][0]
    assert (b2m(line)[0], Path("out.csv").exists()) == (1, False)
    server.recover()
    assert b2m(line)[0] == 0
    assert sorted(server.paid) == PARTS


def test_a_part_has_the_shortlist_of_its_text(server):
    job = Asking(LLM(server.url, model="m", shortlist=1, batch_size=1), scheme_of(TAGS))
    replies = job.guesses(TEXTS, Help(np.array(GUESSES, float)))
    assert {place: own.tolist() for reply in replies for place, own in reply.by_text.items()} == dict(
        enumerate(GUESSES)
    )
    assert {request.prompt.count('\n- "') for request in server.requests} == {1}


def test_a_long_answered_text_is_shown_by_its_passage(tmp_path, server):
    table = pd.DataFrame({"id": ["a", "b", "c"], "text": [*TEXTS[:2], "a crash came"]})
    project = LabellingProject.create(tmp_path / "p", table, labels={"billing": "invoice", "bug": "crash"})
    project.teach({"b": ["bug"]})
    project.ask(LLM(server.url, model="m", n_nearest=1), 1)
    (shown,) = server.requests[0].data["answered"]
    assert shown["text"].endswith(f"A crash ends the deal. {prompts.OMITTED}")


def test_a_shortened_text_of_a_theme_is_marked():
    (theme,) = json.loads(prompts.for_names([("words", [TEXTS[0], "short"])], "").data)["themes"]
    assert [text.endswith(prompts.OMITTED) for text in theme["texts"]] == [True, False]
