"""The factor of trust against Bayes' rule, and against teachers whose faults are known."""

import pytest
import torch

from b2m_torch import Trust


def test_with_many_answers_it_is_bayes_rule_for_the_teachers_true_rates():
    generator, sensitivity, false_alarms = (
        torch.Generator().manual_seed(0),
        torch.tensor([0.9, 0.3]),
        torch.tensor([0.02, 0.3]),
    )
    y = (torch.rand(100_000, 2, generator=generator) < 0.2).float()
    guesses = (torch.rand(y.shape, generator=generator) < torch.where(y == 1, sensitivity, false_alarms)).float()
    (trust := Trust()).weigh(y, -4 * (2 * y - 1), 0 * y)  # a student of no use repeats nothing
    trust.count(y, guesses)
    p, seen = torch.full((3, 2), 0.4), torch.tensor([[1.0, 1.0], [0.0, 0.0], [torch.nan, torch.nan]])
    likely, unlikely = (torch.stack([rate, 1 - rate, torch.ones(2)]) for rate in (sensitivity, false_alarms))
    expected = p * likely / (p * likely + (1 - p) * unlikely)
    assert trust(p, seen, torch.full((2,), 0.2), []) == pytest.approx(expected, abs=0.01)


def test_each_label_relies_on_the_student_only_where_it_predicts_the_answers():
    generator = torch.Generator().manual_seed(0)
    true = 3 * torch.randn(100, 10, generator=generator) - 2
    y = (torch.rand(true.shape, generator=generator) < true.sigmoid()).float()
    (trust := Trust()).weigh(y, torch.cat([true[:, :8], true[:, [9, 8]]], dim=1), 0.4 * true - 0.5)
    assert trust.reliance.tolist() == pytest.approx([1] * 8 + [0] * 2, abs=0.15)


def test_guesses_that_the_answers_bear_out_count_though_no_student_could_learn_them():
    generator = torch.Generator().manual_seed(0)
    y = (torch.rand(60, 2, generator=generator) < 0.3).float()
    guesses = torch.stack([y[:, 0], y[:, 1].roll(1)], dim=1)  # right, and by chance
    (trust := Trust()).weigh(y, -4 * (2 * y - 1), 0 * y)
    trust.count(y, guesses)
    after = trust(torch.full((1, 2), 0.7), torch.zeros(1, 2), torch.full((2,), 0.3), [])[0]
    assert after[0] < 0.1 < 0.6 < after[1]
