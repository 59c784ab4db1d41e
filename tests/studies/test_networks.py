"""Networks, data sets and images in a study."""

import sys
from dataclasses import replace
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
import torch
from own_methods import MeanLabels
from torch import nn
from torch.utils.data import DataLoader, Dataset, TensorDataset

from b2m_torch import ActiveLearner, DataWarning, InputError, NetworkModel, plot_model, run_study
from b2m_torch.studies.plan import read_study
from b2m_torch.studies.runs import attempt

pytestmark = pytest.mark.usefixtures("no_figures", "folder")
X = torch.randn(60, 1, 2, 3, generator=torch.Generator().manual_seed(0))
Y = (X[:, 0, 0] > 0).float()
FAST = {"head": "linear", "n_steps": 5}
NETS = """
import torch
from torch import nn

SCALE = 2.0

def squashed(x):
    return (SCALE * x).tanh()

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(6, 4)

    def forward(self, x):
        return squashed(self.layer(x.flatten(1)))

def make_net():
    net = Net()
    net.layer.bias.data = torch.load("bias.pt")
    return net

class Noisy(torch.utils.data.Dataset):
    def __init__(self, noise=0.1):
        self.x, self.noise = torch.randn(40, 1, 2, 3), noise

    def __len__(self):
        return 40

    def __getitem__(self, i):
        return {"image": self.x[i] + self.noise * torch.randn(1, 2, 3), "labels": self.x[i, 0, 0] > 0}

def plain():
    return Noisy(0)
"""
STUDY = """
datasets = [{ source = "code/nets.py:Noisy", test = "code/nets.py:plain" }]
methods = [{ network = "code/nets.py:make_net", options = { head = "linear", n_steps = 5 } }]
seeds = [0]
budget = 20
batch_size = 10
"""


class Items(Dataset):
    def __init__(self, item):
        self.item = item

    def __len__(self):
        return len(X)

    def __getitem__(self, i):
        return self.item(i)


def mlp(n_features, hidden=4):
    return nn.Sequential(nn.Flatten(), nn.Linear(n_features, hidden))


def study_of(data, *methods, **more):
    return {"datasets": [data], "methods": list(methods), "seeds": [0], "budget": 20, "batch_size": 10} | more


def keys_of(study):
    return [run.key for run in read_study(study, allow_imports=True).runs() if run.method.kind == "network"]


@pytest.fixture
def own_file(folder):
    Path("code").mkdir()
    Path("code/nets.py").write_text(NETS)
    Path("study.toml").write_text(STUDY)
    torch.save(torch.zeros(4), "bias.pt")
    return "study.toml"


def test_every_form_of_the_same_images_gives_the_same_scores():
    forms = {
        "pair": (X.numpy(), Y.numpy()),
        "tuples": TensorDataset(X, Y),
        "dictionaries": Items(lambda i: {"image": X[i], "labels": Y[i]}),
        "loader": DataLoader(TensorDataset(X, Y), batch_size=7, shuffle=True),
        "flat": (X.flatten(1), Y),
    }
    study = study_of(None, {"network": mlp, "options": FAST, "strategy": "entropy"}, "br_logistic/random")
    study["datasets"] = [{"source": source, "name": name} for name, source in forms.items()]
    result = run_study(study, "out")
    assert not result.failures
    losses = result.table.pivot_table("log_loss", ["method", "labelled"], "dataset", observed=True)
    assert losses.shape == (6, 5)
    # Random picks follow the rows' values where there are features, and label frequency gets none of images.
    assert losses.drop(columns="flat").std(axis=1).max() < 1e-5
    assert losses.drop("frequency/random").std(axis=1).max() < 1e-5


def test_a_run_is_what_a_learner_gives_with_a_network_made_under_its_seed():
    method = {"network": mlp, "options": FAST | {"hidden": 3}, "strategy": "random"}
    study = study_of({"source": (X[:40], Y[:40]), "test": (X[40:], Y[40:])}, method, seeds=[3], budget=10)
    first = np.random.default_rng(3).permutation(40)[:10]
    with torch.random.fork_rng():
        torch.manual_seed(3)
        model = NetworkModel(mlp(6, 3), seed=3, **FAST).fit(X[first], Y[first])
    expected = nn.functional.binary_cross_entropy(model.predict_proba(X[40:]).float(), Y[40:]) * 3
    assert run_study(study, "out").table["log_loss"][0] == pytest.approx(float(expected), rel=1e-5)


def test_a_key_follows_the_networks_code_its_weights_and_the_data(own_file):
    (first,) = keys_of(own_file)
    Path("code/nets.py").write_text(NETS + "layer = torch.rand(1)  # not the attribute of that name\n")
    assert keys_of(own_file) == [first]
    keys = {first}
    changes = [("2.0", "3.0"), ("tanh", "relu"), ("squashed(self", "-squashed(self"), ("noise=0.1", "noise=0.2")]
    for old, new in changes:
        Path("code/nets.py").write_text(NETS.replace(old, new))
        keys.update(keys_of(own_file))
    Path("code/nets.py").write_text(NETS)
    torch.save(torch.ones(4), "bias.pt")
    keys.update(keys_of(own_file))
    assert len(keys) == len(changes) + 2


def test_a_given_network_or_model_is_told_by_its_weights_and_options():
    first, second = mlp(6), mlp(6)

    def keys():
        methods = [{"network": first}, {"network": second}, {"network": first, "options": {"n_steps": 9}}]
        methods += [NetworkModel(first), NetworkModel(second), NetworkModel(first, n_steps=9)]
        return [keys_of(study_of((X[:40].flatten(1), Y[:40]), method))[0] for method in methods]

    found = keys()
    assert found == keys()
    assert len(set(found[:3])) == len(set(found[3:])) == 3


def test_a_worker_needs_no_copy_of_the_file_and_repeats_the_augmentation(own_file, monkeypatch):
    with pytest.raises(InputError, match="--allow-imports"):
        read_study(own_file)
    study = read_study(own_file, allow_imports=True)
    job = next(study.runs()), study.data["Noisy"]
    sent = cloudpickle.dumps(job)
    here = attempt(*job)["rounds"]
    monkeypatch.delitem(sys.modules, job[0].method.model.source.given.__module__)
    Path("code/nets.py").unlink()
    there = attempt(*cloudpickle.loads(sent))["rounds"]
    assert [(step["rows"], step["log_loss"]) for step in here] == [(step["rows"], step["log_loss"]) for step in there]


def test_randomness_that_spoils_a_study_is_pointed_out():
    generator = np.random.default_rng()
    with pytest.warns(DataWarning, match="cannot be repeated"):
        read_study(study_of(Items(lambda i: (X[i] + generator.random(), Y[i])), "frequency"))
    with pytest.warns(DataWarning, match="test rows have a random transform"):
        read_study(study_of(Items(lambda i: (X[i] + torch.rand(1), Y[i])), "frequency"))


def test_networks_are_drawn_by_their_heads():
    learner = ActiveLearner(X, 3, model=NetworkModel(mlp(6, 2), n_steps=2))
    learner.teach(range(20), Y[:20])
    assert set(plot_model(learner)) == set(plot_model(learner.model, X)) == {"components", "correlations", "plane"}
    methods = [NetworkModel(mlp(6), **FAST), {"model": MeanLabels, "strategy": "entropy"}]
    assert not run_study(study_of((X, Y), *methods, pictures=True, budget=10), "out").failures


@pytest.mark.parametrize(
    ("data", "method", "message"),
    [
        ((X, Y), mlp(6), "write network in place of model"),
        ((X, Y), {"network": mlp(5)}, "The network cannot read these rows"),
        ((X, Y), {"network": mlp, "options": {"hiden": 2}}, "Did you mean 'hidden'"),
        ((X, Y), {"network": mlp, "model": "b2m"}, "not both"),
        ((X, Y), {"network": "resnet"}, "network must be"),
        ((X, Y), MeanLabels, "compares features"),
        ((X, Y[:9]), "b2m", "Labels must have the shape"),
        (X, "b2m", "needs its labels"),
        (TensorDataset(X), "b2m", "have no labels"),
        (Items(lambda i: {"left": X[i], "right": X[i], "y": Y[i]}), "b2m", "needs rows of features"),
        ({"source": (X, Y), "label_names": ["a"]}, "b2m", "1 label_names, for 3 labels"),
        ({"source": (X, Y), "test": "topics.npz"}, "b2m", "both must be"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(data, method, message):
    with pytest.raises(InputError, match=message):
        run_study(study_of(data, method), "out")
    assert not list(Path().glob("out/runs/*"))


def test_the_built_in_study_has_a_fixed_test_set_and_its_network_reads_it():
    study = read_study("mosaics")
    assert len({run.key for run in replace(study, given_seeds=[0]).runs()}) == 11
    pool, test = study.data["mosaics"].rows(1, None)
    assert (sorted(pool), list(test)) == (list(range(3000)), list(range(3000, 5000)))
