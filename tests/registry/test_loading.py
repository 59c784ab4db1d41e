import pickle
from pathlib import Path

import pytest
import torch
from gpytorch import constraints, kernels
from problems import two_clusters
from torch.testing import assert_close

from b2m_torch import GPB2M, ActiveLearner, InputError, load

X, Y = two_clusters(20)


@pytest.fixture
def saved(tmp_path):
    GPB2M().fit(X, Y).save(tmp_path / "model.pt")
    return tmp_path / "model.pt"


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("write", [torch.save, lambda content, path: path.write_bytes(pickle.dumps(content))])
def test_loading_never_runs_code(tmp_path, write):
    write({"format": "b2m_torch.model", "version": 1, "state": Touch(tmp_path / "ran")}, tmp_path / "model.pt")
    with pytest.raises(InputError, match="not a model"):
        load(tmp_path / "model.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
def test_a_cut_off_file_gets_one_line(saved, share):
    content = saved.read_bytes()
    saved.write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match="cut off or damaged"):
        load(saved)


def test_a_changed_byte_is_noticed(saved):
    content = bytearray(saved.read_bytes())
    content[content.index(load(saved).mixture.a.numpy().tobytes()[:16])] ^= 1
    saved.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        load(saved)


@pytest.mark.parametrize(("change", "message"), [({"version": 99}, "version 99"), ({"state": {}}, "lacks a part")])
def test_a_newer_or_incomplete_file_is_refused(saved, change, message):
    torch.save(torch.load(saved) | change, saved)
    with pytest.raises(InputError, match=message):
        load(saved)


def test_a_failed_save_keeps_the_old_file(saved):
    model, before = load(saved), saved.read_bytes()
    model.metadata = {"source": Path("train.csv")}
    with pytest.raises(InputError, match="plain Python values"):
        model.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_float64_checkpoint_is_not_narrowed():
    wide, other = GPB2M().double().fit(X, Y), GPB2M()
    other.load_state_dict(wide.state_dict())
    assert torch.equal(other.predict_proba(X), wide.predict_proba(X))


def test_standard_kernels_are_saved_with_their_parameters(tmp_path):
    matern = kernels.MaternKernel(nu=0.5, ard_num_dims=1)
    matern.lengthscale = 0.37
    kernel = kernels.ScaleKernel(matern) + kernels.PolynomialKernel(2) * kernels.RQKernel(active_dims=[0])
    model = GPB2M(kernel=kernel).fit(X, Y)
    model.save(tmp_path / "model.pt")
    assert torch.equal(load(tmp_path / "model.pt").predict_proba(X), model.predict_proba(X))


class Cauchy(kernels.Kernel):
    def forward(self, x1, x2, diag=False, **_):
        return 1 / (1 + self.covar_dist(x1, x2, square_dist=True, diag=diag))


@pytest.mark.parametrize("kernel", [Cauchy(), kernels.RBFKernel(lengthscale_constraint=constraints.GreaterThan(1))])
def test_other_kernels_are_passed_in_again(tmp_path, kernel):
    model = GPB2M(kernel=kernel).fit(X, Y)
    model.save(tmp_path / "model.pt")
    with pytest.raises(InputError, match="kernel="):
        load(tmp_path / "model.pt")
    assert torch.equal(load(tmp_path / "model.pt", kernel=kernel)(X).probabilities, model(X).probabilities)


STORED = Path(__file__).parent.parent / "stored" / "models_1"


@pytest.mark.parametrize("name", sorted(torch.load(STORED / "expected.pt")["answers"]))
def test_a_model_of_format_version_1_opens_and_gives_the_same_answers(name):
    expected, model = torch.load(STORED / "expected.pt"), load(STORED / f"{name}.pt")
    probabilities, thresholds = expected["answers"][name]
    assert_close(model.predict_proba(expected["pool"]), probabilities, atol=1e-4, rtol=0)
    assert_close(model.thresholds(), thresholds)


def test_a_learner_of_format_version_1_opens_and_goes_on():
    expected = torch.load(STORED / "expected.pt")
    learner = ActiveLearner.load(STORED / "learner.pt", expected["pool"])
    assert (learner.labelled.tolist(), learner.seed) == (list(range(16)), 3)
    assert_close(learner.labels, expected["labels"], equal_nan=True)
    assert (learner.model.settings.n_components, learner.strategy.name) == (4, "entropy")
    assert learner.query(5).min() >= 16
