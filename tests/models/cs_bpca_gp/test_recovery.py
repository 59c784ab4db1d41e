import math

import pytest
import torch
from torch.testing import assert_close

from b2m_torch.models.cs_bpca_gp.recovery import recover
from b2m_torch.models.cs_bpca_gp.sensing import n_measurements, sensing_matrix


def sparse_labels(n_rows, n_labels, k, generator):
    chosen = torch.rand(n_rows, n_labels, generator=generator).topk(k).indices
    return torch.zeros(n_rows, n_labels, dtype=torch.float64).scatter_(1, chosen, 1.0)


def test_sparse_labels_survive_compression_at_the_bound():
    generator = torch.Generator().manual_seed(0)
    y = sparse_labels(20, 200, 3, generator)
    a = sensing_matrix(n_measurements(y), 200, generator)
    assert len(a) == math.ceil(4 * 3 * (1 + math.log(200 / 3))) == 63
    assert (y @ a.T).square().sum(1).mean() == pytest.approx(3, rel=0.15)
    assert_close(recover(y @ a.T, a), y, atol=0.05, rtol=0)
    assert (recover(y @ a.T, a, iterations=1) - y).abs().max() > 0.5  # the linear first step cannot do it


@pytest.mark.parametrize(("n_labels", "rate", "m"), [(53, 0.5, 26), (100, 0.29, 29), (3, 0.1, 1), (3, None, 3)])
def test_a_rate_sets_the_size_between_one_and_the_number_of_labels(n_labels, rate, m):
    assert n_measurements(torch.zeros(2, n_labels), rate) == m


def test_recovery_equals_the_dense_updates_row_by_row(monkeypatch):
    monkeypatch.setattr("b2m_torch.models.cs_bpca_gp.recovery.CHUNK_VALUES", 2 * 5 * 9)
    generator = torch.Generator().manual_seed(1)
    a, z = sensing_matrix(5, 9, generator), torch.randn(5, 5, generator=generator).double()
    start = torch.linspace(0.1, 1, 9).double()
    for row, recovered in zip(z, recover(z, a, noise=0.3, iterations=6, start=start), strict=True):
        alpha = 1 / start
        for _ in range(6):
            v = torch.inverse(alpha.diag() + a.T @ a / 0.3**2)
            y = v @ a.T @ row / 0.3**2
            alpha = (1e-6 + 0.5) / (1e-6 + (y**2 + v.diagonal()) / 2)
        assert_close(recovered, y)
