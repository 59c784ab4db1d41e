"""Whatever a project has learned from, its exported tagger, the service and `predict_file` give its tags."""

import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from endpoints import by_words
from fastapi.testclient import TestClient
from problems import GROUPS, MOODS, TAGS, moody_tickets

from b2m_torch import LabellingProject, load
from b2m_torch.labelling.learning import tuning
from b2m_torch.tagger import tables
from b2m_torch.web.guard import Address
from b2m_torch.web.service import service_app

pytestmark = [pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning"), pytest.mark.usefixtures("b2m")]
KINDS = ("answers", "hunt", "groups", "parents", "teacher", "second teacher", "column", "examples", "tuned", "changes")
KINDS += ("long texts",)


def careful(texts, tags):
    return list(map(by_words, texts))


def careless(texts, tags):
    return [by_words(text)[:1] + random.Random(text).sample(TAGS, 1) for text in texts]


def with_guesses(table, truth):
    """Two items in three have one."""
    return table.assign(llm=["; ".join(tags) if row % 3 else "" for row, tags in enumerate(truth.values())])


def with_long_texts(table):
    """Two texts in three stand among sentences that say nothing."""
    padded = [
        "\n\n".join(["Good morning to all of you.", text, *["That is all from me for now."] * (row % 3 + 1)])
        for row, text in enumerate(table["text"])
    ]
    return table.assign(text=np.where(np.arange(len(table)) % 3, padded, table["text"]))


def project_with(kinds, draw, encoder):
    pool, truth = moody_tickets(170, draw.randrange(100))
    pool = with_long_texts(pool) if "long texts" in kinds else pool
    options = {"groups": GROUPS} if "groups" in kinds else {}
    if "column" in kinds:
        pool, options = with_guesses(pool, truth), options | {"guess_column": "llm"}
    project = LabellingProject.create("p", pool, labels=[*TAGS, *MOODS], encoder=encoder, **options)

    def answer(batch):
        project.teach({item: truth[item] for item in batch["item_id"]})

    def change():
        project.add_tags(["late"])
        project.remove_items(["t3", "t4"])

    steps = {
        "answers": lambda: answer(project.next(25)),
        "hunt": lambda: answer(project.next(15, tag="bug")),
        "parents": lambda: project.set_parent("bug", "billing"),
        "teacher": lambda: project.ask(careful, 25),
        "second teacher": lambda: project.ask(careless, 25),
        "examples": lambda: project.add_examples(pd.DataFrame({"text": ["lovely refund"], "labels": "billing; happy"})),
        "changes": change,
    }
    for kind in draw.sample(list(steps), len(steps)):
        if kind in kinds:
            steps[kind]()
    if "tuned" in kinds:
        answer(project.next(55))
        assert project.tune().kept
    return project


@pytest.mark.parametrize("seed", range(10))
def test_every_way_gives_the_same_tags(seed, tiny_encoder, monkeypatch):
    monkeypatch.setattr(tuning.Tuner, "_checked", lambda *_: tuning.TuningResult(True, 20, (1, 1), (1, 1)))
    monkeypatch.setattr(tables, "PART_ROWS", 25)
    draw = random.Random(seed)
    kinds = set(KINDS) if seed == 0 else {kind for kind in KINDS if draw.random() < 0.5}
    project = project_with(kinds, draw, tiny_encoder if "tuned" in kinds else None)
    own = project.predict()
    new = with_guesses(*moody_tickets(30, seed=100)).assign(id=[f"n{row}" for row in range(30)])
    new = with_long_texts(new) if "long texts" in kinds else new
    # The project's own items too, of which it has answers and guesses.
    items = pd.concat([new, own[["item_id", "text"]][::4].rename(columns={"item_id": "id"}).assign(llm="")])
    items = items if "column" in kinds else items.drop(columns="llm")
    items.to_csv("items.csv", index=False)

    expected = project.predict(items)
    project.predict_file("items.csv", "file.csv")
    project.export("tagger.pt")
    tagger = load("tagger.pt")
    client = TestClient(service_app(tagger, Address(), None), "http://localhost")
    served = client.post("/predict", json={"items": items.to_dict("records")}).json()["predictions"]
    from_file = pd.read_csv("file.csv")
    Path("p/cache/model.pt").unlink()

    tags, p = expected["tags"].tolist(), expected.filter(regex="^p_").to_numpy()
    assert from_file["tags"].tolist() == project.predict(items)["tags"].tolist() == tags
    assert ["; ".join(row) or "none" for row in tagger.predict(items)] == tags
    assert ["; ".join(row["tags"]) or "none" for row in served] == tags
    assert own["tags"][::4].tolist() == tags[30:]
    np.testing.assert_allclose(from_file.filter(regex="^p_"), p, atol=1e-4)
    np.testing.assert_allclose(tagger.predict_proba(items), p, atol=1e-4)
    np.testing.assert_allclose([list(row["probabilities"].values()) for row in served], p, atol=1e-4)
    in_project, in_tagger = project.passages("bug")[::4], tagger.passages(items[30:], "bug")
    assert in_project["text"].tolist() == in_tagger["text"].tolist()
    np.testing.assert_allclose(in_project["score"], in_tagger["score"], atol=1e-4)
