"""Each test runs on a stand-in for a GPU, and on a real one where there is one."""

import problems
import pytest
import torch
from pretend_gpu import PretendGPU, patch_torch
from torch.testing import assert_close

from b2m_torch import (
    GPB2M,
    ActiveLearner,
    B2MHead,
    GPGate,
    InputError,
    LabellingProject,
    NetworkModel,
    load,
    make_model,
    plot_model,
    run_study,
)
from b2m_torch.models.gpb2m.solvers import SpectralSolver
from b2m_torch.registry.names import MODELS, STRATEGIES
from b2m_torch.strategies import variance_reduction

NEEDS_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
COUNTS, LABELS = problems.topics(150)
FEATURES = {"counts": COUNTS, "table": COUNTS + 1, "coordinates": COUNTS[:, :8]}


@pytest.fixture(params=["pretend", pytest.param("real", marks=NEEDS_CUDA)])
def cuda(request, monkeypatch):
    if request.param == "real":
        yield "cuda"
    else:
        patch_torch(monkeypatch)
        with PretendGPU():
            yield "cuda"


@pytest.fixture(params=["pretend", pytest.param("real", marks=NEEDS_CUDA)])
def cuda_by_default(request, monkeypatch):
    if request.param == "pretend":
        patch_torch(monkeypatch)
    with torch.device("cuda") if request.param == "real" else PretendGPU(is_default=True):
        yield


def two_rounds(x=COUNTS, n=10, **options):
    learner = ActiveLearner(x, LABELS.shape[1], **options)
    for _ in range(2):
        rows = learner.query(n)
        learner.teach(rows, LABELS[rows])
    return learner


def test_the_stand_in_catches_tensors_on_the_wrong_device(cuda):
    x = torch.ones(2).to(cuda)
    assert (2 * x).device.type == "cuda"
    with pytest.raises(RuntimeError):
        x + torch.ones(2)
    with pytest.raises(TypeError):
        x.numpy()


@pytest.mark.parametrize("kind", FEATURES)
def test_a_round_runs_on_the_gpu_and_its_state_predicts_the_same_on_the_cpu(cuda, kind, tmp_path):
    learner = two_rounds(FEATURES[kind], device=cuda)
    p = learner.predict_proba(FEATURES[kind])
    assert p.device.type == learner.predict(FEATURES[kind]).device.type == "cuda"
    learner.model.save(tmp_path / "model.pt")
    assert_close(load(tmp_path / "model.pt").predict_proba(FEATURES[kind]), p.cpu(), atol=1e-3, rtol=0)
    plot_model(learner)


def test_large_pools_and_inducing_rows_run_on_the_gpu(cuda, monkeypatch):
    monkeypatch.setattr(variance_reduction, "MAX_WHOLE_POOL", 0)
    learner = two_rounds(model=GPB2M(n_inducing=8).to(cuda))
    assert len(set(learner.query(30))) == 30
    assert learner.model(COUNTS).sample(2).device.type == "cuda"


@pytest.mark.parametrize("name", MODELS)
def test_every_model_learns_on_the_gpu(cuda, name):
    learner = two_rounds(model=name, device=cuda)
    prediction = learner.model(COUNTS[:5])
    assert learner.predict(COUNTS).device.type == prediction.covariance().device.type == "cuda"
    assert prediction.log_prob(LABELS[:5]).isfinite().all()


@pytest.mark.parametrize("name", STRATEGIES)
def test_every_strategy_picks_on_the_gpu(cuda, name):
    model = next((model for model, named in MODELS.items() if named.strategy == name), "b2m")
    assert len(two_rounds(n=5, model=model, strategy=name, device=cuda).labelled) == 10


@pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
def test_projects_and_studies_run_on_the_gpu(cuda, tmp_path):
    table, truth = problems.tickets(60)
    LabellingProject.create(tmp_path / "project", table, labels=problems.TAGS)
    project = LabellingProject(tmp_path / "project", device=cuda)
    for _ in range(2):
        project.teach({item: truth[item] for item in project.next(10)["item_id"]})
    assert (len(project.predict()), len(project.review(3))) == (60, 3)
    study = {"datasets": ["synthetic"], "methods": ["b2m"], "seeds": [0], "budget": 50, "pictures": True}
    assert run_study(study, tmp_path / "study", device=cuda).failures == {}


def test_more_sweeps_components_and_picks_add_no_waits_for_the_gpu(monkeypatch):
    patch_torch(monkeypatch)

    def waits(n):
        with PretendGPU() as gpu:
            learner = two_rounds(model=GPB2M(max_sweeps=n, n_components=n), device="cuda")
            gpu.waits = 0
            learner.query(10 * n)
        return gpu.waits

    assert 0 < waits(2) == waits(6)


def test_the_inner_loops_run_on_tensors_that_have_no_values():
    square, sites = torch.empty(600, 600, device="meta"), torch.empty(600, 3, device="meta")
    solver = SpectralSolver().to("meta")
    solver.start(square, sites[0], sites[0])
    solver.update(sites, sites, max_step=3)
    assert solver.mean_at(square).shape == (600, 3)
    assert variance_reduction.greedy_batch(square, square[0], square[0] > 0, 30).shape == (30,)


@pytest.mark.parametrize("device", ["cuda:99", "gpu", "meta", 1.5])
def test_a_device_that_cannot_be_used_is_named(device):
    with pytest.raises(InputError, match=f"The device '{device}' cannot be used"):
        ActiveLearner(COUNTS, 6, model=make_model("b2m"), device=device)


def test_a_head_trains_and_a_kernel_is_learned_on_the_gpu(cuda):
    x, head = torch.tensor(COUNTS[:20], dtype=torch.float32).to(cuda), B2MHead(6).to(cuda)
    assert head.loss(x, LABELS[:20]).device.type == head.fit(x, LABELS[:20])(x).probabilities.device.type == "cuda"
    model = GPB2M(learn_kernel=True, n_components=2).to(cuda).fit(x, LABELS[:20])
    assert model.predict_proba(x).device.type == "cuda"


@pytest.mark.usefixtures("cuda_by_default")
def test_the_stand_in_catches_a_generator_on_the_wrong_device():
    with pytest.raises(RuntimeError, match="generator"):
        torch.randn(2, generator=torch.Generator())


@pytest.mark.usefixtures("cuda_by_default")
@pytest.mark.parametrize("name", ["b2m_paper", "cbm", "cs_bpca_gp", "miml"])
def test_the_models_that_draw_learn_with_the_gpu_as_the_default_device(name):
    model = make_model(name).fit(COUNTS[:20], LABELS[:20])
    assert model.predict(COUNTS[:5]).device.type == model(COUNTS[:5]).sample().device.type == "cuda"


@pytest.mark.usefixtures("cuda_by_default")
def test_streams_groups_heads_and_gates_run_with_the_gpu_as_the_default_device():
    y = LABELS.copy()
    y[:, 1] = 1 - y[:, 0]
    model = GPB2M(n_inducing=30, n_components=2).fit(COUNTS[:3], y[:3], groups=[[0, 1]])
    assert model.partial_fit(COUNTS[3:], y[3:]).stream.is_renewed
    assert model.predict(COUNTS).device.type == "cuda"

    x = torch.tensor(COUNTS[:20], dtype=torch.float32)
    assert B2MHead(6).loss(x, y[:20]).device.type == "cuda"
    assert GPB2M(learn_kernel=True, n_components=2).fit(x, y[:20]).predict_proba(x).device.type == "cuda"
    assert GPGate().start(x @ x.T, 2, inducing=5)()[0].device.type == "cuda"


@pytest.mark.usefixtures("cuda_by_default")
@pytest.mark.parametrize(
    "strategy", ["variance_reduction", "entropy", "bald", "badge", "coreset", "typiclust", "probcover"]
)
def test_a_network_learns_actively_with_the_gpu_as_the_default_device(strategy):
    network = torch.nn.Sequential(torch.nn.Linear(COUNTS.shape[1], 4), torch.nn.Dropout())
    learner = two_rounds(n=5, model=NetworkModel(network, head="linear", n_steps=2), strategy=strategy)
    assert learner.predict(COUNTS).device.type == "cuda"
