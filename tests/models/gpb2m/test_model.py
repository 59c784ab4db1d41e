import math
from dataclasses import replace
from functools import partial

import gpytorch
import numpy as np
import pandas as pd
import pytest
import torch
from problems import topics, two_clusters
from sklearn.metrics import f1_score, log_loss, roc_auc_score
from torch.testing import assert_close
from torch.utils.data import DataLoader, TensorDataset

from b2m_torch import (
    GPB2M,
    AuxiliaryVariables,
    BernoulliMixture,
    GPGate,
    InputError,
    Prediction,
    load,
    make_strategy,
    synthetic_dataset,
)


@pytest.mark.parametrize("inference", ["one_vs_rest", "augmented"])
def test_it_finds_every_region_of_the_synthetic_plane(inference):
    data = synthetic_dataset(1300, seed=11)
    p = GPB2M(inference=inference).fit(data.x[:300], data.y[:300]).predict_proba(data.x[300:])
    assert roc_auc_score(data.y[300:, :9], p[:, :9], average=None).min() > 0.95


def test_the_mixture_beats_its_own_marginals_on_whole_label_sets_and_on_conditioning():
    data = synthetic_dataset(1000, seed=11)
    prediction, y = GPB2M().fit(data.x[:200], data.y[:200])(data.x[200:]), data.y[200:]
    independent = Prediction.independent(prediction.probabilities)
    assert prediction.log_prob(y).mean() > independent.log_prob(y).mean() + 0.3

    e3 = data.label_names.index("E3")  # the features cannot tell it from E2, but the other labels can
    given_the_others = prediction.given(np.where(np.arange(19) == e3, np.nan, y))
    before, after = (log_loss(y[:, e3], p.probabilities[:, e3]) for p in (prediction, given_the_others))
    assert after < 0.85 * before


@pytest.mark.parametrize("unlabeled", [True, False])
def test_chosen_thresholds_find_rare_labels_that_one_half_misses(unlabeled):
    x, y = topics(900, n_labels=12)
    y *= np.random.default_rng(0).random(y.shape) < 0.4
    model = GPB2M().fit(x[:200], y[:200], unlabeled=x[:500] if unlabeled else None)
    chosen, half = (f1_score(y[500:], model.predict(x[500:], threshold=t), average="macro") for t in ("f1", 0.5))
    assert chosen > half + 0.08
    assert torch.equal(model.predict(x[500:501]), model.predict(x[500:])[:1])


@pytest.mark.parametrize("options", [{"rho": 0.75}, {"warm_start": True}, {"solver": "dense"}, {"prior": (1, 1)}])
def test_options_combine_with_the_default_inference(options, documents):
    x, y = documents
    model = GPB2M(n_components=8, **options).fit(x[:50], y[:50]).fit(x[:60], y[:60])
    assert roc_auc_score(y[60:], model(x[60:]).probabilities) > 0.7
    assert model.elbo().isfinite()


def test_the_report_tells_convergence_from_running_out_of_sweeps():
    x, y = two_clusters(24)
    short, long = (GPB2M.paper(n_components=2, rho=0, max_sweeps=n).fit(x, y) for n in (2, 200))
    assert (short.report.converged, short.report.sweeps) == (False, 2)
    assert long.report.converged
    assert long.report.changes[-1] <= 1e-3 < long.report.changes[-2]
    assert np.diff(long.report.bounds).min() > 0
    assert long.report.bounds[-1] == long.elbo()


@pytest.mark.parametrize("solver", ["dense", "spectral"])
def test_pruning_drops_components_and_only_a_warm_start_carries_that_forward(solver, documents):
    x, y = documents[0][:100], documents[1][:100]
    for warm_start, start_size in ((False, 25), (True, None)):
        model = GPB2M.paper(solver=solver, warm_start=warm_start).fit(x, y)
        kept = model.report.n_components
        assert model(x).weights.shape[1] == kept < 25
        assert model.elbo().isfinite()
        model.settings = replace(model.settings, rho=1e-9)
        assert model.fit(x, y).report.n_components == (start_size or kept)


def test_a_warm_start_begins_near_the_last_fit(documents):
    x, y = documents
    options = {"n_components": 8, "rho": 0, "features": "counts"}
    warm = GPB2M.paper(warm_start=True, **options).fit(x[:100], y[:100]).fit(x[:105], y[:105])
    cold = GPB2M.paper(**options).fit(x[:105], y[:105])
    assert warm.report.bounds[0] > cold.report.bounds[0] + 5


def test_a_second_fit_forgets_the_first(documents):
    x, y = documents
    refitted = GPB2M().fit(*two_clusters(30)).fit(x[:40], y[:40])
    assert torch.equal(refitted.predict_proba(x), GPB2M().fit(x[:40], y[:40]).predict_proba(x))


@pytest.mark.parametrize("preset", [GPB2M, GPB2M.paper, partial(GPB2M, inference="augmented")])
def test_scores_do_not_depend_on_the_order_or_the_chunk_size(preset, documents):
    x, y = documents
    whole, chunked = (preset(chunk_size=size).double().fit(x[:40], y[:40]) for size in (None, 7))
    score = make_strategy("label_covariance", eta=1e4).score
    assert_close(score(chunked(x[::-1])).flip(0), score(whole(x)))


def test_weights_and_their_variance_equal_those_of_many_draws():
    x, y = two_clusters(24)
    model = GPB2M.paper(n_components=2).fit(x, y)
    mean, variance = model.gate(model.kernel(model.kernel.anchors), torch.ones(24))
    f = mean + variance.sqrt() * torch.randn(20_000, 24, 2, generator=torch.Generator().manual_seed(0))
    pi = f.sigmoid() / f.sigmoid().sum(-1, keepdim=True)
    assert_close(model(x).weights, pi.mean(0), atol=0.01, rtol=0)
    assert_close(model(x).weight_variance, pi.var(0), atol=0, rtol=0.4)


def test_a_shuffling_loader_keeps_features_and_labels_paired():
    x, y = map(torch.tensor, two_clusters(80))
    loader = DataLoader(TensorDataset(x, y), batch_size=7, shuffle=True, generator=torch.Generator().manual_seed(0))
    model = GPB2M().fit(loader)
    assert model.predict(torch.tensor([[-1.5], [1.5]])).tolist() == [[1, 1, 0, 0], [0, 0, 1, 1]]
    with pytest.raises(InputError, match="shuffle=False"):
        model.predict_proba(loader)


def test_the_columns_of_a_data_frame_are_matched_by_name():
    data = synthetic_dataset(60)
    frame = pd.DataFrame(data.x, columns=["east", "north"])
    model = GPB2M().fit(frame, data.y)
    assert torch.equal(model.predict_proba(frame[["north", "east"]]), model.predict_proba(frame))
    with pytest.raises(InputError, match="lack the column 'north'"):
        model.predict_proba(frame.rename(columns={"north": "up"}))


def test_a_kernel_that_ignores_the_useful_column_cannot_learn():
    x, y = two_clusters(60)
    x = np.column_stack([x, np.random.default_rng(0).normal(size=60)])
    useful, useless = (
        GPB2M(kernel=gpytorch.kernels.MaternKernel(active_dims=[column])).fit(x[::2], y[::2]) for column in (0, 1)
    )
    assert roc_auc_score(y[1::2], useful.predict_proba(x[1::2])) > 0.8
    assert roc_auc_score(y[1::2], useless.predict_proba(x[1::2])) < 0.7


def test_a_kernel_of_the_wrong_width_is_named_and_leaves_no_half_fit(documents):
    model = GPB2M(kernel=gpytorch.kernels.RBFKernel(ard_num_dims=3))
    with pytest.raises(InputError, match="kernel does not work on rows of"):
        model.fit(*documents)
    assert not model.is_fitted


@pytest.mark.parametrize(
    "options",
    [
        {"n_components": 0},
        {"n_components": 2.5},
        {"rho": -1},
        {"prior": (0, 1)},
        {"prior": "flat"},
        {"solver": "fast"},
        {"features": "words"},
        {"kernel": "rbf"},
        {"tolerance": math.nan},
        {"seed": -1},
        {"label_wise": "no"},
        {"warm_start": "false"},
        {"learn_kernel": 2},
        {"inference": "exact"},
        {"sharpen": True},
        {"n_mixtures": 2, "rho": 0.5},
        {"label_wise": True, "inference": "augmented"},
    ],
)
def test_a_wrong_option_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        GPB2M(**options)


@pytest.mark.parametrize(
    "item",
    [
        lambda x, y, n: (x, y, n),
        lambda x, y, n: {"labels": y, "Features": x, "note": "text"},
        lambda x, y, n: {"index": n, "counts": x, "y": y},
    ],
)
def test_a_loader_may_give_an_index_or_dictionaries(item):
    x, y = two_clusters(20)
    loader = DataLoader(list(map(item, x, y, range(20))), batch_size=7)
    assert torch.equal(GPB2M().fit(loader).predict_proba(loader), GPB2M().fit(x, y).predict_proba(x))


def test_the_public_factors_give_the_papers_model():
    x, y = map(torch.tensor, two_clusters(24))
    gram = (-(x - x.T).square() / 2).exp() + 1e-3 * torch.eye(24)
    mixture = BernoulliMixture().start(y, 2, generator=torch.Generator().manual_seed(0))
    gate, auxiliary = GPGate().start(gram, 2), AuxiliaryVariables()
    auxiliary.update(*gate.marginals)
    for _ in range(5):
        gate.update(*auxiliary.sites(mixture.responsibilities))
        auxiliary.update(*gate.marginals)
        mixture.update(y, auxiliary.log_gate(*gate.marginals))
    bound = mixture.bound(y) + gate.bound() + auxiliary.bound(mixture.responsibilities, *gate.marginals)
    assert_close(bound, GPB2M.paper(n_components=2, rho=0, max_sweeps=5).fit(x, y).elbo(), atol=1e-5, rtol=0)


def test_options_may_be_numpy_values_and_flags_may_be_0_or_1():
    model = GPB2M(n_components=np.int64(3), rho=np.float32(0.5), label_wise=0, warm_start=np.True_)
    assert model.options() == GPB2M(n_components=3, rho=0.5, label_wise=False, warm_start=True).options()


def test_random_fourier_features_are_drawn_once_and_saved(tmp_path):
    x, y = two_clusters(24)
    first, second = (GPB2M(kernel=gpytorch.kernels.RFFKernel(20)).fit(x, y) for _ in range(2))
    first.save(tmp_path / "model.pt")
    for other in (first, second, load(tmp_path / "model.pt", kernel=gpytorch.kernels.RFFKernel(20))):
        assert torch.equal(other.predict_proba(x), first.predict_proba(x))


def test_an_indefinite_kernel_is_refused_before_the_fit():
    data = synthetic_dataset(40)
    with pytest.raises(InputError, match="not positive semi-definite"):
        GPB2M(kernel=gpytorch.kernels.CosineKernel()).fit(data.x, data.y)
