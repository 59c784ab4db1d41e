from math import nan

import pytest
import torch

from b2m_torch.data.labels import label_rates
from b2m_torch.models.gpb2m.mixture import BernoulliMixture
from b2m_torch.models.gpb2m.start import cluster_label_sets


def worked_example():
    mixture = BernoulliMixture()
    y = torch.tensor([[1, 0], [1, nan], [0, 1]])
    mixture.start_from(y, torch.tensor([[1, 0], [0.75, 0.25], [1, 0]]))
    return mixture


def test_counts_leave_out_unknown_labels():
    mixture = worked_example()
    assert mixture.a.tolist() == [[2.75, 2], [1.25, 1]]
    assert mixture.b.tolist() == [[2, 2], [1, 1]]
    # Under Beta(1, 1), E ln θ = −1.
    assert mixture.expected_log_likelihood(torch.tensor([[nan, 1]]))[0, 1] == pytest.approx(-1)


@pytest.mark.parametrize(("rho", "kept"), [(0.65, [True, True]), (0.66, [True, False]), (9, [True, False])])
def test_pruning_compares_sizes_with_their_mean(rho, kept):
    assert worked_example().large_components(rho).tolist() == kept  # the sizes are 8.75 and 4.25


def test_the_start_separates_label_sets():
    y = torch.eye(3).repeat(5, 1)
    phi = cluster_label_sets(y, y.mean(0), 2, 3, torch.Generator().manual_seed(0))
    assert torch.equal(phi @ phi.T, 2 * y @ y.T)


def test_shrunk_rates_are_nearer_the_truth_than_raw_ones():
    generator = torch.Generator().manual_seed(0)
    truth = 0.3 * torch.rand(500, generator=generator)
    y = torch.bernoulli(truth.expand(15, -1), generator=generator)
    assert (label_rates(y) - truth).square().mean() < 0.6 * (y.mean(0) - truth).square().mean()
    torch.testing.assert_close(label_rates(torch.cat([y, y * nan])), label_rates(y))
