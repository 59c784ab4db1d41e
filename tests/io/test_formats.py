"""What a release stored opens whole, and a newer format is refused."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import torch
from gpytorch.kernels import MaternKernel
from problems import TAGS, tickets
from torch.testing import assert_close

from b2m_torch import GPB2M, InputError, LabellingProject, load, make_model
from b2m_torch.features.kernel import RowKernel
from b2m_torch.io import formats
from b2m_torch.models.gpb2m.default.label_head import LabelHead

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
    monkeypatch.setitem(formats.MIGRATIONS, "run", [lambda steps, n=n: steps.append(n) for n in (2, 3, 4)])
    formats.migrate("file", "run", 2, steps := [])
    assert steps == [3, 4]


def test_a_projects_migration_is_all_or_nothing_and_runs_once(monkeypatch, tmp_path):
    project = LabellingProject.create(tmp_path, tickets(9)[0], labels=TAGS)
    chain = [*formats.MIGRATIONS["project"], lambda connection: connection.execute("CREATE TABLE later (n)")]
    monkeypatch.setitem(formats.MIGRATIONS, "project", [*chain, lambda connection: 1 / 0])
    with pytest.raises(ZeroDivisionError):
        project.status()
    monkeypatch.setitem(formats.MIGRATIONS, "project", chain)
    assert project.status()["pool"] == project.status()["pool"] == 9
    with closing(sqlite3.connect(tmp_path / "project.sqlite")) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (len(chain) + 1,)
