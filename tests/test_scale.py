"""Inputs that are too large to treat plainly give the plain result, or a quick refusal."""

import subprocess
import sys
import tracemalloc

import numpy as np
import problems
import pytest
import torch
from scipy import sparse
from sklearn.metrics import roc_auc_score
from torch.testing import assert_close
from torch.utils.data import DataLoader

from b2m_torch import GPB2M, ActiveLearner, InputError, load
from b2m_torch._utils import limits, linalg
from b2m_torch.data import rows
from b2m_torch.models.default.label_head import POOL_ROWS

X, Y = problems.topics(900)


def second_batch(pool):
    learner = ActiveLearner(pool, Y.shape[1])
    first = learner.query(20)
    learner.teach(first, Y[first])
    return learner.query(20).tolist()


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(rows, "MAX_HELD_BYTES", 10_000)
    monkeypatch.setattr(rows, "CHUNK_VALUES", 10_000)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.uint8])
def test_a_mapped_file_and_a_spilled_loader_give_the_picks_of_an_array(little_memory, tmp_path, dtype):
    np.save(tmp_path / "pool.npy", X.astype(dtype))
    expected = second_batch(X)
    assert second_batch(np.load(tmp_path / "pool.npy", mmap_mode="r")) == expected
    assert second_batch(DataLoader(X.astype(dtype), batch_size=64)) == expected


def test_a_long_loader_is_not_held_in_memory(little_memory):
    loader = DataLoader(torch.ones(10_000, 1000), batch_size=100)
    tracemalloc.start()
    learner = ActiveLearner(loader, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(learner._pool) == 10_000
    assert peak < loader.dataset.nbytes / 5


def test_a_spilled_loader_whose_type_widens_is_refused_and_not_cut(little_memory):
    batches = [torch.ones(100, 200, dtype=torch.uint8), torch.full((100, 200), 0.5)]
    with pytest.raises(InputError, match="uint8, but a later one is not"):
        ActiveLearner(DataLoader(batches, batch_size=None), 2)


def test_sparse_products_in_blocks_equal_the_dense_product(monkeypatch):
    monkeypatch.setattr(linalg, "MAX_TABLE_VALUES", 100)
    a, b = torch.tensor(X[:30]), torch.tensor(X[30:47])
    assert_close(linalg.inner_products(a.to_sparse(), b.to_sparse()), a @ b.T)


def test_a_million_columns_stay_sparse():
    narrow = sparse.csr_matrix(X[:POOL_ROWS])  # of more, each would centre its blend on another sample
    wide = sparse.csr_matrix((narrow.data, narrow.indices * 16_000, narrow.indptr), (POOL_ROWS, 1_000_000))
    expected = GPB2M().fit(narrow[:100], Y[:100], unlabeled=narrow).predict_proba(narrow)
    assert_close(GPB2M().fit(wide[:100], Y[:100], unlabeled=wide).predict_proba(wide), expected, atol=0.001, rtol=0)


def test_inducing_rows_learn_from_all_the_labelled_rows_and_are_saved(tmp_path):
    def auc(model):
        return roc_auc_score(Y[600:], model.predict_proba(X[600:]))

    model = GPB2M(n_inducing=40).fit(X[:600], Y[:600])
    assert len(model.kernel.anchor_rows) == 40
    assert auc(model) > auc(GPB2M().fit(X[:40], Y[:40], unlabeled=X[:600])) + 0.01
    assert auc(model) > auc(GPB2M().fit(X[:600], Y[:600])) - 0.01
    model.save(tmp_path / "model.pt")
    assert torch.equal(load(tmp_path / "model.pt").predict(X), model.predict(X))


CAPPED = """
import resource, numpy, psutil, b2m_torch
x, y = numpy.random.default_rng(0).random((2, 4000, 20))
model = b2m_torch.GPB2M(max_sweeps=1).fit(x[:50], y[:50] > 0.5)
resource.setrlimit(resource.RLIMIT_AS, [psutil.Process().memory_info().vms + 10**9] * 2)
b2m_torch._utils.limits._most_memory.cache_clear()
for job in (
    lambda: b2m_torch.GPB2M(solver="dense").fit(x, y > 0.5),
    lambda: b2m_torch.GPB2M(n_inducing=12000).fit(numpy.tile(x, (3, 1)), numpy.tile(y > 0.5, (3, 1))),
    lambda: b2m_torch.ActiveLearner(x.reshape(-1, 1), 2).query(20_000),
    lambda: b2m_torch.ActiveLearner(numpy.broadcast_to(1.0, (10**9, 64)), 2),
):
    try:
        job()
    except b2m_torch.InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")
def test_jobs_that_pass_a_cap_on_memory_are_refused_with_advice():
    result = subprocess.run([sys.executable, "-c", CAPPED], capture_output=True, text=True, check=True)
    advice = ["solver='spectral'", "smaller n_inducing", "strategy 'random'", "sample of the rows"]
    assert [part in line for part, line in zip(advice, result.stdout.splitlines(), strict=True)] == [True] * 4


@pytest.mark.parametrize("place", [0, 1], ids=["cgroup v2", "cgroup v1"])
def test_a_containers_limit_counts(tmp_path, monkeypatch, place):
    files = [tmp_path / "v2", tmp_path / "v1"]
    files[place].write_text("1000000\n")
    monkeypatch.setattr(limits, "CONTAINER_LIMITS", files)
    assert limits._most_memory.__wrapped__() == 1_000_000
