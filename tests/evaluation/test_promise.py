"""The betting test, on made-up models whose truth is known."""

import numpy as np
import pytest

from b2m_torch.evaluation.betting import AuditTest, CheckTest
from b2m_torch.evaluation.promise import vouched
from b2m_torch.evaluation.sample import Sample


def by_audit(p, y, drawn, precision):
    """The threshold, and the tags that it accepts among the rows that were not drawn."""
    until = np.full(len(p), len(drawn))
    until[drawn] = np.arange(len(drawn))
    sample = Sample.of(drawn, until[drawn], until, np.zeros(len(p), bool))
    rows, tags = np.nonzero(p)
    test = AuditTest(sample, rows, p[rows, tags], y[rows, tags].astype(float), ~sample.is_drawn[rows])
    ranked = -np.sort(-test.p[test.is_open])
    threshold = vouched(ranked, precision, lambda tried: test.log_wealth(tried, precision)).threshold
    return (p >= threshold) & ~sample.is_drawn[:, None]


def test_a_promise_holds_for_an_overconfident_model():
    generator = np.random.default_rng(0)
    log_odds = generator.normal(-2, 4, (5000, 8))
    p, y = 1 / (1 + np.exp(-2 * log_odds)), generator.random(log_odds.shape) < 1 / (1 + np.exp(-log_odds))
    accepted = [by_audit(p * (p > 0.3), y, generator.permutation(5000)[:600], 0.93) for _ in range(40)]
    assert np.mean([tags.any() and y[tags].mean() < 0.93 for tags in accepted]) <= 0.1
    hits = y.ravel()[np.argsort(-log_odds, axis=None)].cumsum()
    most_hits = hits[hits >= 0.93 * np.arange(1, y.size + 1)].max()  # with the best threshold, in hindsight
    assert np.mean([y[tags].sum() for tags in accepted]) > 2 / 3 * most_hits * (5000 - 600) / 5000


@pytest.mark.parametrize("sizes", [[200], range(50, 601, 50)], ids=["one look", "until it passes"])
@pytest.mark.parametrize(("share", "n_tags"), [(0.115, 1), (0.01, 12), (0.003, 40)])
def test_no_promise_is_made_where_tags_that_err_together_keep_it_just_out_of_reach(sizes, share, n_tags):
    """A share of the items has n_tags wrong tags at the top probability. The others have one right tag."""
    generator, is_wrong = np.random.default_rng(0), np.arange(3000) < share * 3000
    p = 0.99 * (np.arange(n_tags) < np.where(is_wrong, n_tags, 1)[:, None])
    y = (p > 0) & ~is_wrong[:, None]
    assert 0.88 < y[p > 0].mean() < 0.9
    orders = [generator.permutation(len(p)) for _ in range(100)]
    assert np.mean([any(by_audit(p, y, order[:n], 0.9).any() for n in sizes) for order in orders]) <= 0.1


def is_passed(y, sizes, n, generator):
    """Whether checks of the first n, in an order by size, vouch for 0.9; and the precision of the others."""
    order = np.argsort(generator.exponential(size=len(y)) / sizes)
    y, sizes = y[order], sizes[order]
    test = CheckTest(np.ones(len(y)), sizes, np.where(np.arange(len(y)) < n, y, np.nan))
    return test.log_wealth(0.5, 0.9) >= np.log(10), np.average(y[n:], weights=sizes[n:])


@pytest.mark.parametrize(("n_tags", "n_copied"), [(3000, 0), (400, 0), (3000, 20)])
def test_checks_vouch_for_the_unchecked_tags_alone(n_tags, n_copied):
    """Easy messages with 300 copies each, or checks of most tags, must not speak for the rest."""
    generator = np.random.default_rng(0)
    sizes = np.where(np.arange(n_tags) < n_copied, 300, 1)
    poor, good = (np.arange(n_tags) < share * n_tags for share in (0.897, 0.98))
    results = [is_passed(poor, sizes, 300, generator) for _ in range(400)]
    assert np.mean([is_vouched and rest < 0.9 for is_vouched, rest in results]) <= 0.1
    assert np.mean([is_passed(good, sizes, 300, generator)[0] for _ in range(100)]) > 0.8
