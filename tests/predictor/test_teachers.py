"""Guesses are one thing, wherever they come from, and trust belongs to the teacher that gave them."""

import random
import sqlite3
from contextlib import closing
from functools import partial

import numpy as np
import pandas as pd
import pytest
from endpoints import by_words
from problems import TAGS, tickets

from b2m_torch import LLM, LabellingProject, Tagger

pytestmark = [pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning"), pytest.mark.usefixtures("b2m")]
POOL, TRUTH = tickets(300)
NEW, NEW_TRUTH = tickets(150, seed=1)
CELLS = ["; ".join(tags) or "none" for tags in TRUTH.values()]


def good(texts, tags):
    return list(map(by_words, texts))


def at_random(texts, tags):
    return [random.Random(text).sample(TAGS, 2) for text in texts]


def contrary(texts, tags):
    return [sorted(set(TAGS) - set(by_words(text))) for text in texts]


def f1(project, **how):
    table = project.predict(NEW.assign(labels=list(NEW_TRUTH.values())), **how)
    return table.attrs["scores"]["overall"]["f1"]["value"]


def with_answers(n, folder="p", pool=POOL, **options):
    project = LabellingProject.create(folder, pool, labels=TAGS, **options)
    project.teach(dict(list(TRUTH.items())[:n]))
    return project


def test_a_guess_column_helps_items_that_have_no_guess():
    guessed, answers = POOL.assign(llm=CELLS), list(TRUTH.values())[:8]
    plain = Tagger(TAGS).fit(POOL[:8], answers, unlabeled=POOL)
    taught = Tagger(TAGS, guess_column="llm").fit(guessed[:8], answers, unlabeled=guessed)
    scores = [tagger.score(NEW, list(NEW_TRUTH.values())) for tagger in (plain, taught)]
    assert scores[0] < 0.8 < 0.95 < scores[1]


def test_a_guess_column_is_the_same_as_added_guesses():
    of_column = with_answers(20, "p", POOL.assign(llm=CELLS[:200] + [""] * 100), guess_column="llm")
    added = with_answers(20, "q")
    added.add_guesses(POOL[:200].assign(guess=CELLS[:200]))
    pd.testing.assert_frame_equal(of_column.predict(), added.predict())
    assert of_column.status()["teacher"]["guessed"] == 200
    assert of_column.next(10)["item_id"].tolist() == added.next(10)["item_id"].tolist()


def test_items_with_no_text_keep_their_own_guesses():
    pool = pd.DataFrame({"id": POOL["id"], "desk": ["a", "b"] * 150, "llm": CELLS})
    project = with_answers(40, pool=pool, feature_columns="desk", guess_column="llm")
    assert (project.predict()["tags"] == pool["llm"]).mean() > 0.95


def test_a_guess_column_does_not_refuse_a_tag_that_came_after_it():
    early = ["; ".join(tag for tag in tags if tag != "bug") or "none" for tags in TRUTH.values()]
    tags = [tag for tag in TAGS if tag != "bug"]
    project = LabellingProject.create("p", POOL.assign(llm=early), labels=tags, guess_column="llm")
    project.add_tags(["bug"])
    project.teach(dict(list(TRUTH.items())[:40]))
    with_guess, without = (project.predict(NEW.assign(llm=cell))["p_bug"] for cell in ("none", ""))
    np.testing.assert_allclose(with_guess, without, atol=1e-5)
    assert np.mean((without > 0.5) == ["bug" in own for own in NEW_TRUTH.values()]) > 0.9


def test_a_late_tag_gets_the_guesses_that_the_column_has_for_it():
    tags = [tag for tag in TAGS if tag != "bug"]
    project = LabellingProject.create("p", POOL.assign(llm=CELLS), labels=tags, guess_column="llm")
    project.add_tags(["bug"])
    assert (project.predict()["p_bug"] > 0.5).tolist() == ["bug" in own for own in TRUTH.values()]
    assert LabellingProject("p").status()["teacher"]["outdated"] == 0


def test_a_cascade_does_not_change_whose_student_the_model_is():
    project = with_answers(10)
    project.ask(good, 50)
    before = project.status()["teacher"]
    project.predict(NEW, teacher=at_random, share=0.2)
    after = project.status()["teacher"]
    assert (after["name"], after["outdated"]) == (before["name"], 0)


def test_closures_that_capture_other_numbers_are_two_teachers():
    def teacher_of(n_tags):
        return lambda texts, tags: [by_words(text)[:n_tags] for text in texts]

    project = with_answers(0)
    assert [project.ask(teacher_of(n_tags), 300).guessed for n_tags in (1, 4, 4)] == [300, 300, 0]


@pytest.mark.parametrize("n_answers", [0, 20])
@pytest.mark.parametrize("n_tried", [0, 3])
@pytest.mark.parametrize("bad", [at_random, contrary])
def test_a_bad_teacher_has_none_of_a_good_ones_trust(bad, n_tried, n_answers):
    project = with_answers(n_answers)
    project.ask(good, 100)
    if n_tried:
        project.ask(bad, n_tried)
    assert f1(project, teacher=bad, share=1) > f1(project) - 0.02
    assert project.tagger().predict(NEW, teacher=bad, share=1) == [
        [] if cell == "none" else cell.split("; ") for cell in project.predict(NEW, teacher=bad, share=1)["tags"]
    ]


@pytest.mark.parametrize("order", [(good, at_random), (at_random, good)])
def test_the_student_learns_from_the_teacher_that_the_answers_bear_out(order):
    project = with_answers(12)
    for teacher in order:
        project.ask(teacher, 200)
    assert f1(project) > 0.95
    assert (project.predict()["tags"] == CELLS).mean() > 0.9


def test_a_cascade_asks_again_about_what_another_teacher_has_guessed():
    project, asked = with_answers(0), []

    def recorded(texts, tags):
        asked.extend(texts)
        return good(texts, tags)

    project.ask(at_random, 150)
    project.ask(recorded, 100)
    project.predict(teacher=recorded, share=1)
    assert sorted(asked) == sorted(set(POOL["text"]))


def test_two_partials_are_two_teachers():
    def llm(texts, tags, model):
        return good(texts, tags) if model == "b" else at_random(texts, tags)

    project = with_answers(8)
    assert f1(project, teacher=partial(llm, model="a"), share=1) < 0.8
    assert f1(project, teacher=partial(llm, model="b"), share=1) > 0.9


def test_reading_writes_nothing_to_the_projects_file(endpoint):
    project = with_answers(20)
    project.teach({item: TRUTH[item] for item in project.audit(30)["item_id"]})

    def content():
        with closing(sqlite3.connect("p/project.sqlite")) as connection:
            return list(connection.iterdump())

    before = content()
    project.size_of_asking(LLM(endpoint.url, model="m"))
    project.status()
    project.predict(precision=0.8)
    project.explain("t0")
    project.shares()
    project.tagger()
    assert content() == before
