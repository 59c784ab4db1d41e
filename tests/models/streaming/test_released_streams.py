"""What release 7bd87af stored, in mid-stream too, opens and goes on as it did there."""

from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from b2m_torch import GPB2M, ActiveLearner, Views, load

STORED = Path(__file__).parents[2] / "stored"
EXPECTED = torch.load(STORED / "models_3" / "expected.pt")
X = EXPECTED["x"].numpy()
Y = EXPECTED["y"].numpy()
BATCHES = [slice(40, 44), slice(44, 70), slice(70, 100)]


def from_its_file(path, tmp_path):
    return load(path)


def saved_again(path, tmp_path):
    load(path).save(tmp_path / "again.pt")
    return load(tmp_path / "again.pt")


def from_its_state_in_a_network(path, tmp_path):
    content = torch.load(path)
    make = GPB2M.paper if content["name"] == "b2m_paper" else GPB2M
    options = {name: value for name, value in content["options"].items() if name != "kernel"}
    network = torch.nn.Sequential(make(**options))
    network.load_state_dict({f"0.{key}": value for key, value in content["state"].items()})
    return network[0]


@pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
@pytest.mark.parametrize("opened", [from_its_file, saved_again, from_its_state_in_a_network])
@pytest.mark.parametrize("name", ["fitted", "holding", "holding_after_a_fit", "stepping", "stepping_paper"])
def test_a_released_model_predicts_and_goes_on_as_it_did(name, opened, tmp_path):
    rows = Views(words=X, hints=EXPECTED["hints"].numpy()) if name == "holding" else X
    model = opened(STORED / "models_3" / f"{name}.pt", tmp_path)

    def figures():
        return {"p": model.predict_proba(rows[100:]), "thresholds": model.thresholds()}

    stages = [figures()]
    for batch in BATCHES:
        model.partial_fit(rows[batch], Y[batch])
        stages.append(figures())
    assert_close(stages, EXPECTED[name], atol=1e-5, rtol=0)


def test_a_released_learner_picks_as_it_did():
    expected = EXPECTED["learner"]
    learner = ActiveLearner.load(STORED / "models_3" / "learner.pt", X)
    assert_close(learner.predict_proba(X[100:]), expected["p"], atol=1e-5, rtol=0)
    picks = learner.query(4)
    assert picks.tolist() == expected["picks"].tolist()
    learner.teach(picks, Y[picks])
    assert_close(learner.predict_proba(X[100:]), expected["p_after"], atol=1e-5, rtol=0)


def test_a_state_from_before_there_were_streams_gets_an_empty_one():
    model = load(STORED / "models_1" / "b2m.pt")
    assert_close(model.stream.state_dict(), GPB2M().stream.state_dict())
    rows = torch.load(STORED / "models_1" / "expected.pt")["pool"][:5]
    model.partial_fit(rows, np.zeros((5, model.labels.shape[1])))
    assert model.predict_proba(rows).isfinite().all()
