"""A table and its answers give the same tags through a fit, a project, its tagger and the service."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from problems import GROUPS, MOODS, TAGS, moody_tickets, tickets

from b2m_torch import DataWarning, InputError, LabellingProject, Tagger, load
from b2m_torch.labelling.learning import cache
from b2m_torch.tagger.tagger import fitted_of
from b2m_torch.web.guard import Address
from b2m_torch.web.service import service_app

pytestmark = [pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning"), pytest.mark.usefixtures("b2m")]


def with_more_columns(n_rows, seed=0):
    table, truth = moody_tickets(n_rows, seed)
    subjects = [f"A question about {tags[0]} today" for tags in truth.values()]
    priorities = ["high" if "bug" in tags else "low" for tags in truth.values()]
    return table.assign(subject=subjects, priority=priorities, cost=np.arange(n_rows) % 7), truth


def cells(truth, n_answered):
    return ["; ".join(tags) or "none" if row < n_answered else "" for row, tags in enumerate(truth.values())]


def served(tagger, items):
    client = TestClient(service_app(tagger, Address(), None), "http://localhost")
    return client.post("/predict", json={"items": items}).json()["predictions"]


def test_every_way_gives_the_same(b2m):
    (table, truth), new = with_more_columns(200), with_more_columns(40, seed=1)[0]
    table.assign(labels=cells(truth, 60)).to_csv("train.csv", index=False), new.to_csv("new.csv", index=False)
    tags = pd.DataFrame(
        {"tag": [*TAGS, *MOODS], "group": [""] * 4 + ["mood"] * 3, "parent": ["", "", "bug"] + [""] * 4}
    )
    tags.to_csv("tags.csv", index=False)
    for line in (
        "fit train.csv --labels-file tags.csv --out fit.pt",
        "init p --pool train.csv --labels-file tags.csv",
        "export p --out exported.pt",
        *(f"predict {name} new.csv --out {name}.csv" for name in ("fit.pt", "p", "exported.pt")),
    ):
        assert b2m(line)[0] == 0
    taught = LabellingProject.create("q", table, labels=Path("tags.csv"))
    taught.teach(dict(reversed(list(truth.items())[:60])))
    in_python = Tagger(Path("tags.csv")).fit(table[:60], list(truth.values())[:60], unlabeled=table)

    expected, replies = pd.read_csv("p.csv"), served(load("exported.pt"), new.to_dict("records"))
    for other in (pd.read_csv("fit.pt.csv"), pd.read_csv("exported.pt.csv"), taught.predict(new)):
        np.testing.assert_allclose(other.filter(regex="^p_"), expected.filter(regex="^p_"), atol=1e-4)
        assert other["tags"].tolist() == expected["tags"].tolist()
    for p in (in_python.predict_proba(new), [list(own["probabilities"].values()) for own in replies]):
        np.testing.assert_allclose(p, expected.filter(regex="^p_"), atol=1e-4)
    assert ["; ".join(own["tags"]) for own in replies] == expected["tags"].tolist()


def test_columns_that_nobody_named_help_but_never_stop_the_job():
    table, truth = with_more_columns(150)
    table = table.assign(text=tickets(150, seed=7)[0]["text"], price=["$1,200"] + ["3"] * 149)
    with pytest.warns(DataWarning, match="'price' is not used"):
        tagger = Tagger([*TAGS, *MOODS]).fit(table[:100], list(truth.values())[:100])
    assert ["bug" in tags for tags in tagger.predict(table[100:])] == (table["priority"][100:] == "high").tolist()
    with pytest.warns(DataWarning, match="These items lack that"):
        assert len(tagger.predict(["a text alone"])) == 1
    with pytest.warns(DataWarning, match="'cost' is not used"):
        assert len(tagger.predict(table[:2].assign(cost=["1", "much"]))) == 2
    tagger.save("tagger.pt")
    assert "high" not in str(fitted_of(load("tagger.pt")).layout)
    with pytest.raises(InputError, match="priority"):
        Tagger(TAGS, text_column="text", feature_columns="priority").fit(unlabeled=table).predict(["a text alone"])


def test_the_tagger_of_texts_and_embeddings_takes_them_in_every_way(b2m):
    (table, truth), x = tickets(80), np.random.default_rng(0).normal(size=(80, 16))
    project = LabellingProject.create("p", table[:70], labels=TAGS, text_column="text", embeddings=x[:70])
    project.teach(dict(list(truth.items())[:30]))
    project.export("tagger.pt"), np.save("x.npy", x[70:]), table[70:].to_csv("new.csv", index=False)
    assert b2m("predict tagger.pt new.csv --embeddings x.npy --out out.csv")[0] == 0
    tagger, beside = load("tagger.pt"), table[70:].assign(embeddings=x[70:].tolist())
    again = load("tagger.pt").fit(
        table[:30], list(truth.values())[:30], embeddings=x[:30], unlabeled=table[:70], unlabeled_embeddings=x[:70]
    )
    for p in (
        tagger.predict_proba(table["text"][70:], embeddings=x[70:]),
        tagger.predict_proba(beside),
        again.predict_proba(beside),
        pd.read_csv("out.csv").filter(like="p_"),
        [list(own["probabilities"].values()) for own in served(tagger, beside.to_dict("records"))],
    ):
        np.testing.assert_allclose(p, project.predict(table[70:], embeddings=x[70:]).filter(like="p_"), atol=1e-4)
    answers = list(truth.values())[70:]
    assert tagger.score(table[70:], answers, embeddings=x[70:]) == tagger.score(beside, answers) > 0
    with pytest.raises(InputError, match="--embeddings"):
        tagger.predict(["a text alone"])


def test_an_exported_tagger_keeps_its_rules_through_another_fit():
    table, truth = moody_tickets(120)
    project = LabellingProject.create("p", table, labels=[*TAGS, *MOODS], groups=GROUPS)
    project.set_parent("bug", "billing")
    project.export("tagger.pt")
    tagger = load("tagger.pt").fit(table["text"][:60], list(truth.values())[:60])
    given = tagger.predict(table["text"])
    assert (tagger.parents, tagger.groups) == ({"bug": "billing"}, GROUPS)
    assert {"billing" in tags for tags in given if "bug" in tags} == {True}


def test_a_promise_is_saved_with_the_tagger(b2m):
    (table, truth), new = tickets(200), tickets(60, seed=1)[0]
    project = LabellingProject.create("p", table, labels=TAGS)
    project.teach(dict(list(truth.items())[:40]))
    new.to_csv("new.csv", index=False)
    assert b2m("export p --precision 0.95 --out tagger.pt")[0] == b2m("predict tagger.pt new.csv --out out.csv")[0] == 0
    expected, columns = project.predict(new, precision=0.95), ["tags", "to_check", "promise"]
    assert pd.read_csv("out.csv", keep_default_na=False)[columns].to_dict() == expected[columns].to_dict()
    held_back = ["; ".join(own["to_check"]) for own in served(load("tagger.pt"), new["text"].tolist())]
    assert (held_back, any(held_back)) == (expected["to_check"].tolist(), True)


def test_removed_junk_shapes_nothing():
    (table, truth), junk = tickets(200), pd.DataFrame({"id": range(150), "text": "cheap invoice watches refund"})
    clean, cleaned = (
        LabellingProject.create(name, pool, labels=TAGS)
        for name, pool in (("p", table), ("q", pd.concat([junk, table])))
    )
    cleaned.remove_items(range(150))
    for project in (clean, cleaned):
        project.teach(dict(list(truth.items())[:30]))
    pd.testing.assert_frame_equal(cleaned.predict(), clean.predict())
    assert cleaned.explain("0")[0]["tag"] == "billing"


@pytest.mark.parametrize("model", ["p", "tagger.pt"])
def test_labels_means_the_same_in_every_command(b2m, model):
    table, truth = tickets(80)
    table.assign(topic=cells(truth, 80)).to_csv("train.csv", index=False)
    assert b2m("init p --pool train.csv --labels topic")[1] == "p has 80 items, 4 tags and 80 answers.\n"
    assert b2m("fit train.csv --labels topic --out tagger.pt")[1].startswith("Fitted b2m to 80 rows with 4 labels")
    assert "with 2 labels" in b2m("fit train.csv --labels bug,billing --label-column topic --out two.pt")[1]
    assert "Did you mean 'topic'" in b2m("fit train.csv --labels topics --label-column topic --out two.pt")[2]

    table.assign(truth=cells(truth, 80)).to_csv("new.csv", index=False)
    n_all, n_bugs = sum(map(len, truth.values())), sum("bug" in tags for tags in truth.values())
    for options, n_scored in (("--labels truth", n_all), ("--label-column truth --labels bug", n_bugs)):
        assert f"All tags {n_scored} " in " ".join(b2m(f"predict {model} new.csv {options} --out out.csv")[1].split())
    assert b2m(f"predict {model} new.csv --labels absent --out out.csv")[0] == 1


def test_any_change_of_the_code_makes_the_cache_stale(monkeypatch, tmp_path):
    package = Path(cache.__file__).parents[2]
    copy = shutil.copytree(package, tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(cache, "__file__", str(copy / Path(cache.__file__).relative_to(package)))
    digests = [cache._source_digest.__wrapped__()]
    for file in ("labelling/learning/snapshot.py", "prediction.py"):
        (copy / file).write_text("changed")
        digests.append(cache._source_digest.__wrapped__())
    assert len(set(digests)) == 3


def test_the_version_is_printed(b2m):
    assert b2m("--version")[:2] == (0, "b2m 0.4.0\n")
