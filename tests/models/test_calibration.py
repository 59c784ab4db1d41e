import torch

from b2m_torch.models.calibration import Platt


def test_it_recovers_the_probabilities_behind_rescaled_scores():
    generator = torch.Generator().manual_seed(0)
    signal = torch.randn(4000, 8, generator=generator)
    p = (1.5 * signal + torch.linspace(-4, 0, 8)).sigmoid()
    scores, platt = 0.01 * signal + torch.arange(8), Platt()
    platt.fit(scores, torch.bernoulli(p, generator=generator))
    assert (platt(scores) - p).abs().mean() < 0.01


def test_misleading_scores_keep_their_ranking():
    y, platt = (torch.arange(40.0) % 2)[:, None], Platt()
    platt.fit(-y, y)
    low, high = platt(torch.tensor([[-1.0], [0.0]]))
    assert low < high < low + 0.05
