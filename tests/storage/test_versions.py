"""What a release stored opens whole, and a newer format is refused."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from gpytorch.kernels import MaternKernel
from problems import MOODS, TAGS, moody_tickets, tickets
from torch.testing import assert_close

from b2m_torch import GPB2M, DataWarning, InputError, LabellingProject, Tagger, load, make_model, read_dataset
from b2m_torch.features.kernel import RowKernel
from b2m_torch.models.default.label_head import LabelHead
from b2m_torch.storage import versions

STORED = Path(__file__).parents[1] / "stored"
EXPECTED = torch.load(STORED / "gpb2m_1" / "expected.pt")
OPTIONS = {
    "augmented": {"inference": "augmented"},
    "matern": {"kernel": MaternKernel(nu=1.5)},
    "mixtures_only": {"label_wise": False},
    "dense_pruned": {"solver": "dense"},
}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_released_gpb2m_predicts_as_it_did_from_its_file_and_from_its_state(name, monkeypatch, tmp_path):
    monkeypatch.setattr(RowKernel, "hyperparameters", None)  # no prediction may read today's
    monkeypatch.setattr(LabelHead, "hyperparameters", None)
    path, expected = STORED / "gpb2m_1" / f"{name}.pt", EXPECTED[name]
    load(path).save(tmp_path / "again.pt")
    nested = torch.nn.Sequential(GPB2M(**OPTIONS.get(name, {})))
    nested.load_state_dict({f"0.{key}": value for key, value in torch.load(path)["state"].items()})
    for model in (load(path), load(tmp_path / "again.pt"), nested[0]):
        prediction = model(expected["x"])
        found = {
            "probabilities": model.predict_proba(expected["x"]),
            "weights": prediction.weights,
            "weight_variance": prediction.weight_variance,
            "log_prob": prediction.log_prob(expected["y"]),
            "thresholds": model.thresholds(),
            "elbo": model.elbo(),
        }
        assert_close(found, {key: expected[key] for key in found}, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize(
    "name", ["b2m_paper", "br_logistic", "br_svm", "cbm", "cs_bpca_gp", "frequency", "miml", "mogp"]
)
def test_the_released_state_of_any_model_loads(name):
    path, x = STORED / "models_1" / f"{name}.pt", torch.load(STORED / "models_1" / "expected.pt")["pool"]
    model = make_model(name, **{key: value for key, value in load(path).options().items() if key != "kernel"})
    model.load_state_dict(torch.load(path)["state"])
    assert torch.equal(model.predict_proba(x), load(path).predict_proba(x))


def test_a_state_from_a_later_release_is_refused():
    with pytest.raises(InputError, match="version 99"):
        GPB2M().load_state_dict(GPB2M().state_dict() | {"state_version": torch.tensor(99)})


def test_a_chain_runs_in_order_from_the_stored_version(monkeypatch):
    monkeypatch.setitem(versions.MIGRATIONS, "run", [lambda steps, n=n: steps.append(n) for n in (2, 3, 4)])
    versions.migrate("file", "run", 2, steps := [])
    assert steps == [3, 4]


def test_a_projects_migration_is_all_or_nothing_and_runs_once(monkeypatch, tmp_path):
    project = LabellingProject.create(tmp_path, tickets(9)[0], labels=TAGS)
    chain = [*versions.MIGRATIONS["project"], lambda connection: connection.execute("CREATE TABLE later (n)")]
    monkeypatch.setitem(versions.MIGRATIONS, "project", [*chain, lambda connection: 1 / 0])
    with pytest.raises(ZeroDivisionError):
        project.status()
    monkeypatch.setitem(versions.MIGRATIONS, "project", chain)
    assert project.status()["pool"] == project.status()["pool"] == 9
    with closing(sqlite3.connect(tmp_path / "project.sqlite")) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (len(chain) + 1,)


@pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
@pytest.mark.parametrize("name", ["exported", "first_guess", "with_count_model"])
def test_a_released_tagger_tags_as_it_did(name, tmp_path):
    expected = json.loads((STORED / "taggers_1" / "expected.json").read_text())
    (path := tmp_path / "tagger.pt").write_bytes(gzip.decompress((STORED / "taggers_1" / f"{name}.pt.gz").read_bytes()))
    load(path).save(tmp_path / "again.pt")
    (items := pd.DataFrame(expected["items"])).to_csv(tmp_path / "new.csv", index=False)
    for tagger in (load(path), load(tmp_path / "again.pt")):
        assert type(tagger) is Tagger
        np.testing.assert_allclose(tagger.predict_proba(items), expected[name]["p"], atol=1e-5)
        assert tagger.predict(items) == expected[name]["tags"]
        assert tagger.predict(items, threshold="micro_f1") == expected[name]["micro_f1"]
        assert tagger.parents == ({"bug": "account"} if name == "exported" else {})
        if name == "with_count_model":
            x = read_dataset(tmp_path / "new.csv", schema=tagger.count_model.metadata["schema"]).x
            np.testing.assert_allclose(tagger.count_model.predict_proba(x), expected["count_model"], atol=1e-5)


@pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
@pytest.mark.parametrize("name", ["guess_column", "taught", "teacher_alone"])
def test_a_released_tagger_that_learned_from_guesses_tags_as_it_did(name, tmp_path):
    expected = json.loads((STORED / "taggers_2" / "expected.json").read_text())
    path, items = tmp_path / "tagger.pt", pd.DataFrame(expected["items"])
    path.write_bytes(gzip.decompress((STORED / "taggers_2" / f"{name}.pt.gz").read_bytes()))
    load(path).save(tmp_path / "again.pt")
    for tagger in (load(path), load(tmp_path / "again.pt")):
        np.testing.assert_allclose(tagger.predict_proba(items), expected[name]["p"], atol=1e-5)
        assert tagger.predict(items) == expected[name]["tags"]
    if name == "guess_column":
        with pytest.warns(DataWarning, match="Fit it again"):
            tagger.predict(items.assign(llm=""))


@pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
def test_a_released_projects_guess_column_becomes_its_first_teacher(tmp_path):
    expected = json.loads((STORED / "project_3" / "expected.json").read_text())
    project = LabellingProject(shutil.copytree(STORED / "project_3", tmp_path / "project"))
    status, guesses = project.status(), project._snapshot().guesses
    assert project.history()[["item_id", "labels"]].to_numpy().tolist() == expected["history"]
    assert {name: status[name] for name in expected["counts"]} == expected["counts"]
    assert (status["audit"]["items"], status["teacher"]["examples"]) == (expected["audit_items"], 1)
    column, asked = guesses.by_teacher
    truth = list(moody_tickets(90)[1].values())
    assert (column.items.tolist(), len(asked.items)) == ([item for item in range(89) if item % 3], 10)
    assert column.scores[:, :-1].tolist() == [np.isin([*TAGS, *MOODS], truth[item]).tolist() for item in column.items]
    assert np.isnan(column.scores[:, -1]).all()  # a tag that came later
    assert LabellingProject(project.folder).status() == status


def test_a_migration_does_not_hide_damage(tmp_path):
    shutil.copytree(STORED / "project_3", tmp_path / "project")
    with closing(sqlite3.connect(tmp_path / "project" / "project.sqlite")) as connection, connection:
        connection.execute("UPDATE answers SET marks = '1111111' WHERE number = 1")
    with pytest.raises(InputError, match="checksum"):
        LabellingProject(tmp_path / "project")
