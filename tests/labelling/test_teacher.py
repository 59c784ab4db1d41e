"""A project with a teacher."""

import random
import shutil
from pathlib import Path

import pandas as pd
import pytest
from endpoints import by_words
from problems import TAGS, tickets

from b2m_torch import LLM, InputError, LabellingProject, load
from b2m_torch.teachers.asking import name_of

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
NEW, NEW_TRUTH = tickets(100, seed=1)


class Recorder:
    def __init__(self, guess=by_words, most=None):
        self.guess, self.most, self.texts = guess, most, []

    def __call__(self, texts, tags):
        if self.most is not None and len(self.texts) >= self.most:
            raise KeyboardInterrupt
        self.texts += texts
        return list(map(self.guess, texts))


def f1(project, **how):
    table = project.predict(NEW.assign(labels=list(NEW_TRUTH.values())), **how)
    return table.attrs["scores"]["overall"]["f1"]["value"]


def answer(project, truth, n):
    for _ in range(n // 20):
        project.teach({item: truth[item] for item in project.next(20)["item_id"]})


def test_guesses_teach_the_model_and_are_never_answers(project):
    assert (project.ask(teacher := Recorder(), 80).guessed, len(teacher.texts)) == (80, 80)
    status, table = project.status(), project.predict()
    assert (status["labelled"], status["teacher"]["guessed"], len(project.history()), len(project.export())) == (
        0,
        80,
        0,
        0,
    )
    assert table["source"].value_counts().to_dict() == {"model": 220, "model and teacher": 80}
    assert f1(project) > 0.95


def test_a_rerun_pays_for_no_text_twice_unless_the_tags_or_the_model_have_changed(project):
    first = Recorder(most=50)
    second = Recorder()
    first.model = second.model = "one"
    with pytest.raises(KeyboardInterrupt):
        project.ask(first, 300)
    project.ask(second, 300)
    assert sorted(first.texts + second.texts) == sorted(set(tickets(300)[0]["text"]))
    project.add_tags(["late"])
    assert project.status()["teacher"]["outdated"] == 300
    assert project.ask(second, 30).guessed == 30
    second.model = "another"
    assert (project.ask(second, 300).guessed, project.status()["teacher"]["outdated"]) == (300, 0)


def test_a_gap_is_named_and_is_no_guess(project):
    asked = project.ask(
        Recorder(lambda text: None if "crash" in text else "spam" if "error" in text else by_words(text)), 100
    )
    status = project.status()["teacher"]
    assert set(asked.gaps) == {"no guess", "unknown tag"}
    assert (status["gaps"], status["guessed"]) == (dict(asked.gaps), 100 - asked.gaps.total())


@pytest.mark.parametrize("fault", ["random", "too many", "swapped"])
def test_answers_overrule_a_poor_teacher_at_any_share(project, truth, fault):
    draw = random.Random(0)
    guess = {
        "random": lambda _: draw.sample(TAGS, 1),
        "too many": lambda text: sorted({*by_words(text), *draw.sample(TAGS, 3)}),
        "swapped": lambda text: [{"bug": "billing", "billing": "bug"}.get(tag, tag) for tag in by_words(text)],
    }[fault]
    project.ask(teacher := Recorder(guess), 200)
    assert f1(project) < 0.8
    answer(project, truth, 80)
    assert min(f1(project), f1(project, teacher=teacher, share=1)) > 0.95


def test_a_cascade_keeps_to_its_share_helps_and_says_where(project, truth, tmp_path):
    project.teach(dict(list(truth.items())[:8]))
    table = project.predict(NEW, teacher=(teacher := Recorder()), share=0.3)
    assert sorted(table.query("source == 'model and teacher'")["text"]) == sorted(teacher.texts)
    assert f1(project) < f1(project, teacher=teacher, share=0.3) < f1(project, teacher=teacher, share=1)
    assert (len(teacher.texts), project.status()["teacher"]["guessed"]) == (100, 0)
    with pytest.raises(InputError, match="go together"):
        project.predict(NEW, teacher=teacher)


def test_a_model_that_has_met_no_teacher_is_not_misled_by_one_that_guesses_at_random(project, truth):
    project.teach(dict(list(truth.items())[:30]))
    draw = random.Random(0)
    assert f1(project, teacher=Recorder(lambda _: draw.sample(TAGS, 1)), share=1) > f1(project) - 0.02


def test_an_exported_tagger_is_the_projects_and_holds_no_teacher(project, truth, endpoint):
    project.ask(llm := LLM(endpoint.url, model="m", key="secret-123"), 60)
    project.ask_for_examples(llm)
    answer(project, truth, 20)
    project.export("tagger.pt")
    n_requests, tagger = len(endpoint.requests), load("tagger.pt")
    assert tagger.predict_proba(NEW) == pytest.approx(project.predict(NEW).filter(like="p_").to_numpy(), abs=1e-5)
    assert len(endpoint.requests) == n_requests
    tags = tagger.predict(NEW, teacher=llm, share=0.5)
    assert ["; ".join(own) or "none" for own in tags] == project.predict(NEW, teacher=llm, share=0.5)["tags"].tolist()
    assert not any(b"secret-123" in path.read_bytes() for path in Path().rglob("*") if path.is_file())


def test_only_learned_texts_are_sent_and_never_an_audits_answers(endpoint):
    pool, truth = tickets(120)
    project = LabellingProject.create("p", pool.assign(email="private"), labels=TAGS, text_column="text")
    llm = LLM(endpoint.url, model="m", n_nearest=50)
    project.ask_for_examples(llm)
    assert (endpoint.texts, project.status()["teacher"]["examples"]) == ([], 16)
    answer(project, truth, 20)
    project.teach({item: truth[item] for item in project.audit(60)["item_id"]})
    assert "[system]" in project.size_of_asking(llm, 30)["prompt"]
    assert endpoint.texts == []
    project.ask(llm, 30)
    verdict = project.verdict(llm)
    shown = {own["text"] for request in endpoint.requests for own in request.get("answered", ())}
    assert shown == set(project.export().query("not audit")["text"])
    assert ("private" in str(endpoint.requests), len(endpoint.texts)) == (False, len(set(endpoint.texts)))
    ways = {own["way"]: own for own in verdict["ways"]}
    assert (ways["LLM alone"]["f1"]["value"], ways["Student alone"]["calls"]) == (1, 0)
    assert ways["LLM alone"]["tokens"] == pytest.approx(1e5 * (len(endpoint.requests) - 4) / len(endpoint.texts), abs=1)
    assert (project.verdict(), project.status()["teacher"]["guessed"]) == (verdict, 30)


def test_a_promise_is_checked_for_the_mix_that_is_used(project, truth):
    project.ask(Recorder(), 10)
    project.teach({item: truth[item] for item in project.audit(200)["item_id"]})
    misleading = Recorder(lambda text: sorted(set(TAGS) - set(by_words(text))))
    misleading.name = name_of(Recorder())  # the trusted teacher has gone wrong
    for teacher, basis in ((Recorder(), "checked by audit"), (misleading, "not vouched for")):
        unasked = LabellingProject(shutil.copytree(project.folder, basis))
        assert set(unasked.predict(precision=0.9, teacher=teacher, share=1)["promise"]) == {"", basis}


def test_the_commands(b2m, project, truth, endpoint):
    pd.DataFrame({"ID": ["t1", "t2", "other"], "Guess": ["bug; billing?", "none", "bug"]}).to_csv(
        "guesses.csv", sep=";", index=False
    )
    Path("examples.csv").write_text("labels,text\nbug,it is frozen\n")
    assert (
        b2m("ask p --add-guesses guesses.csv --add-examples examples.csv")[1] == "Took 2 guesses.\nTook 1 examples.\n"
    )
    assert "Nothing was sent" in b2m("ask p")[2]
    llm = f"--url {endpoint.url} --model m"
    assert "40 items would take about 4 calls" in b2m(f"ask p {llm} -n 40 --dry-run")[1]
    assert endpoint.requests == []
    assert "40 guesses came" in b2m(f"ask p {llm} -n 40")[1]
    project.teach({item: truth[item] for item in project.audit(40)["item_id"]})
    assert "LLM on 30%" in b2m(f"ask p {llm} --verdict")[1]
    assert b2m(f"predict p {llm} --share 0.1 --out tagged.csv")[0] == 0
    assert "Beside the answers" in b2m("status p")[1]
