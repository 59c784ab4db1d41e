import numpy as np
import pytest
import torch
from scipy.linalg import subspace_angles
from torch.testing import assert_close

from b2m_torch.models.cs_bpca_gp.bpca import BayesianPCA


def fitted(r):
    pca = BayesianPCA().double()
    pca.fit(r)
    return pca


@pytest.mark.parametrize("rank", [1, 3, 7])
def test_it_finds_a_planted_rank_with_its_subspace_and_noise(rank):
    generator = np.random.default_rng(rank)
    w = generator.normal(size=(20, rank))
    signal = torch.from_numpy(5 + generator.normal(size=(400, rank)) @ w.T)
    r = signal + torch.from_numpy(generator.normal(scale=0.3, size=(400, 20)))
    pca = fitted(r)
    assert pca.loadings.shape == (20, rank)
    assert subspace_angles(w, pca.loadings.numpy()).max() < 0.1
    assert pca.noise == pytest.approx(0.09, rel=0.1)
    assert (pca.inverse(pca(r)) - signal).square().mean() == pytest.approx(0.09 * rank / 20, rel=0.25)


def test_one_target_is_left_of_pure_noise_and_of_constant_rows():
    noise = torch.from_numpy(np.random.default_rng(0).normal(size=(100, 10)))
    assert fitted(noise)(noise).shape == (100, 1)
    constant = torch.full((4, 3), 2.0).double()
    assert_close(fitted(constant).inverse(torch.ones(4, 1).double()), constant)
