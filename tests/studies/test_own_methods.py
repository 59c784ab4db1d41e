"""Anyone's model, strategy and measure."""

import random
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from gpytorch import kernels
from own_methods import Network, brier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import hamming_loss

from b2m_torch import GPB2M, ActiveLearner, InputError, run_study
from b2m_torch.registry.names import STRATEGIES
from b2m_torch.studies.plan import read_study

pytestmark = pytest.mark.usefixtures("no_figures")


def key_of(settings, method):
    return next(read_study(settings | {"methods": [method]}).runs()).key


@pytest.mark.parametrize("strategy", sorted(STRATEGIES.keys() - {"target_entropy"}))
def test_a_network_with_gradients_works_with_every_strategy(strategy, documents):
    x, y = documents
    learner = ActiveLearner(x[:60], 6, model=Network(x.shape[1], 6), strategy=strategy)
    learner.teach(range(20), y[:20])
    assert len(learner.query(3)) == 3
    assert learner.predict_proba(x).numpy().shape == learner.predict(x).numpy().shape == y.shape


def test_a_class_takes_options_and_sweeps_and_the_callers_generators_are_left_alone(settings):
    methods = [{"model": Network, "sweep": {"hidden": [2, 16]}}, {"model": LogisticRegression, "options": {"C": 3}}]
    before = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()
    result = run_study(settings | {"methods": methods, "pictures": True}, "out")
    assert before == (torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate())
    assert not result.failures
    assert "Network/variance_reduction (hidden=16)" in set(result.table["method"])
    assert result.table.query("labelled == 30")["log_loss"].nunique() == 8


def scaled(factor):
    return lambda y, p: factor * p.mean()


def test_no_two_settings_share_a_key_and_equal_ones_do(settings, documents):
    def network(seed):
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            return Network(3, 2)

    def methods():
        some = [
            *(kernels.MaternKernel(nu) for nu in (0.5, 2.5)),
            *(kernels.ScaleKernel(kernels.MaternKernel(nu)) for nu in (0.5, 2.5)),
            *(kernels.PolynomialKernel(power) for power in (2, 3)),
            *(kernels.PiecewisePolynomialKernel(q) for q in (1, 2)),
            *(kernels.RBFKernel(active_dims=[column]) for column in (0, 1)),
        ]
        return [
            *({"model": "b2m", "options": {"kernel": kernel}} for kernel in some),
            *(GPB2M(kernel=kernel) for kernel in some),
            *(GPB2M().fit(documents[0][:n], documents[1][:n]) for n in (10, 11)),
            *({"model": Network, "options": {"hidden": hidden}} for hidden in (2, 3)),
            *map(network, (0, 1)),
        ]

    keys = [key_of(settings, method) for method in methods()]
    assert len(set(keys)) == len(keys)
    assert keys == [key_of(settings, method) for method in methods()]
    assert len({key_of(settings | {"measures": {"own": scaled(factor)}}, "b2m") for factor in (1, 2, 2)}) == 2


def test_a_sweep_over_kernels_that_print_alike_gives_different_scores(settings):
    method = {"model": "b2m", "sweep": {"kernel": [kernels.MaternKernel(0.5), kernels.MaternKernel(2.5)]}}
    table = run_study(settings | {"methods": [method], "seeds": [0], "budget": 10}, "out").table
    assert table["log_loss"].nunique() == 3


def test_a_file_names_code_only_with_the_flag(folder, b2m):
    Path("sub").mkdir()
    Path("sub/marked.py").write_text("open('imported', 'w').close()\nfrom own_methods import MeanLabels, brier\n")
    Path("sub/study.toml").write_text(
        'datasets = ["../topics.npz"]\nseeds = [0]\nsizes = [20]\nmeasures = { brier = "marked:brier" }\n'
        'methods = [{ model = "marked:MeanLabels", sweep = { smoothing = [1, 9] } }]'
    )
    status, _, error = b2m("study sub/study.toml")
    assert (status, Path("imported").exists()) == (1, False)
    assert "--allow-imports" in error
    status, output, _ = b2m("study sub/study.toml --allow-imports")
    assert status == 0
    assert "MeanLabels (smoothing=9)" in output


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"methods": ["own_methods:Netwrk"]}, "could not be imported"),
        ({"methods": [{"model": Network, "options": {"hiden": 2}}]}, "Did you mean 'hidden'"),
        ({"methods": [{"model": Network, "options": {"hidden": "many"}}]}, "could not be made"),
        ({"methods": [{"model": Network(2, 2), "options": {"hidden": 2}}]}, "give the model's class"),
        ({"methods": ["tag_logistic"]}, "needs texts or images"),
        ({"measures": {"log_loss": brier}}, "another name"),
        ({"measures": {"own": "brier"}}, "must be a function"),
    ],
)
def test_a_mistake_in_ones_own_parts_is_named(settings, change, message):
    with pytest.raises(InputError, match=message):
        read_study(settings | change, allow_imports=True)


def test_a_measure_of_ones_own_gets_the_tags_and_may_lead_the_report(settings):
    measures = {"wrong": {"function": lambda y, p, tags: hamming_loss(y, tags), "lower_is_better": True}}
    table = run_study(settings | {"measures": measures, "metric": "wrong"}, "out").table
    assert table["wrong"].tolist() == pytest.approx(table["hamming_loss"].tolist())
    best = table.query("labelled == 30").groupby("method", observed=True)["wrong"].mean().min()
    assert f"**{best:.3f}" in Path("out/tables/by_size.md").read_text()


OWN_CODE = """
import functools
from dataclasses import dataclass

from own_methods import MeanLabels

def smoothing():
    return 1.0

@functools.cache
def cached():
    return 2.0

def squared(errors):
    return errors ** 2

@dataclass
class Model(MeanLabels):
    def fit(self, x, y, *, unlabeled=None):
        from imported_late import late
        self.smoothing = smoothing() + cached() + late()
        super().fit(x, y)

def loss(y, p):
    return squared(y - p).mean()
"""


@pytest.mark.parametrize("change", [("1.0", "1.5"), ("2.0", "2.5"), ("3.0", "3.5"), ("** 2", "** 4")], ids=str)
def test_a_key_follows_the_functions_that_a_model_or_a_measure_calls(settings, monkeypatch, change):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # Python misses an edit within the same second
    settings |= {"methods": ["own_code:Model"], "measures": {"loss": "own_code:loss"}}

    def key(old, new):
        Path("own_code.py").write_text(OWN_CODE.replace(old, new))
        Path("imported_late.py").write_text("def late():\n    return 3.0\n".replace(old, new))
        try:
            return next(read_study(settings, allow_imports=True).runs()).key
        finally:
            for name in ("own_code", "imported_late"):
                sys.modules.pop(name, None)

    assert key("", "") == key("def ", "def  ") != key(*change)
