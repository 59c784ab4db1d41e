"""What a report says, of censuses whose truth is known."""

import html
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from b2m_torch.analysis.bands import bands_of, span
from b2m_torch.analysis.charts import HEIGHT, Timeline
from b2m_torch.analysis.cuts import best_cuts
from b2m_torch.analysis.pairs import share_among
from b2m_torch.analysis.report import Content, rendered
from b2m_torch.analysis.shares import Census
from b2m_torch.analysis.splits import split_by
from b2m_torch.data.scheme import Scheme
from b2m_torch.evaluation.sample import Sample

M = 1800
DAYS = pd.Series(pd.date_range("2025-01-01", "2025-12-31", periods=M).strftime("%Y-%m-%d"))


def census_of(y, p=None, n_audited=300, seed=0):
    generator = np.random.default_rng([seed, 1])
    if p is None:
        p = 1 / (1 + np.exp(-(8 * (y - 0.5) + generator.normal(0, 2, y.shape))))
    rows = generator.choice(M, n_audited, replace=False)
    until = np.full(M, n_audited)
    until[rows] = np.arange(n_audited)
    is_audited = np.isin(np.arange(M), rows)
    sample = Sample.of(rows, np.arange(n_audited), until, np.zeros(M, bool))
    said = np.where(is_audited[:, None], y, np.nan)
    return Census(p, said, np.ones(M, bool), is_audited, np.full(y.shape, n_audited > 0), sample, [])


def drawn(*rates, seed=0):
    """Tags (M, L), each with a rate or with one for each item."""
    rates = np.column_stack([np.broadcast_to(own, M) for own in rates])
    return np.random.default_rng(seed).random(rates.shape) < rates


def words(census, by, cells):
    """The report's text."""
    table = pd.DataFrame({"sent": DAYS, "rating": cells})
    split = split_by(table, by, None, None)
    content = Content(
        title="",
        summary="",
        scheme=Scheme({"price": "", "staff": ""}),
        census=census,
        weight_column=None,
        is_given=census.p > 0.5,
        tags=[0, 1],
        drawn=[0, 1],
        splits=[split],
        fine_periods=split_by(table, "month", None, None) if split.is_period else None,
        examples={},
        trust={"answered": 300, "learned": 0, "guessed": 0, "audit": None, "limits": ""},
        notes=[],
    )
    body = rendered(content).partition("<body>")[2]
    return " ".join(html.unescape(re.sub("<.*?>", "", body)).split())


def test_a_step_is_named_by_its_month_though_quarters_are_drawn():
    y = drawn(np.where(DAYS >= "2025-08", 0.5, 0.1), 0.3)
    text = words(census_of(y), "quarter", "")
    before, after = map(float, re.search(r"price rose in August 2025, from ([\d.]+)% .*? to (\d+)%", text).groups())
    assert (before, after) == pytest.approx((10, 50), abs=5)
    assert text.index("price rose") < text.index("How common each tag is") < text.index("How this was made")
    assert not re.search("staff (rose|fell|has)", text)


def test_a_steady_rise_is_given_no_date_and_no_change_is_said_plainly():
    assert "price has risen over time" in words(census_of(drawn(np.linspace(0.05, 0.7, M), 0.3)), "month", "")
    assert "We found no clear change" in words(census_of(drawn(0.2, 0.3)), "month", "")


def test_a_step_that_only_the_model_sees_is_no_finding():
    y = drawn(0.2, 0.3)
    p = census_of(y).p
    p[DAYS >= "2025-08", 0] = p[DAYS >= "2025-08", 0] ** 0.1
    assert "We found no clear change" in words(census_of(y, p), "month", "")
    assert "We cannot say. People have not checked" in words(census_of(y, p, n_audited=0), "month", "")


def test_the_allowance_for_the_search_bounds_the_best_cut_of_pure_noise():
    parts = np.array_split(np.arange(M), 24)
    cut = best_cuts(census_of(drawn(0.2)), parts, np.arange(24))[0]
    noise = np.random.default_rng(0).normal(size=(100_000, 24))
    sums = (noise - noise.mean(1, keepdims=True)).cumsum(1)[:, :-1]
    n_before = np.arange(1, 24)
    z = np.abs(sums) / np.sqrt(n_before * (24 - n_before) / 24)
    chance = (z.max(1) > 3).mean()
    assert chance < cut.allowing_for_the_search(0.0027) < 1.4 * chance


def test_rare_low_ratings_are_banded_in_order_and_their_difference_is_found():
    ratings = np.random.default_rng(1).choice(np.arange(1, 11), M, p=[0.03] * 4 + [0.88 / 6] * 6)
    y = drawn(np.where(ratings <= 4, 0.62, 0.23), 0.3)
    text = words(census_of(y), "rating", ratings.astype(str))
    told = re.search(r"price comes up more often when the rating is “1 to 4”: in (\d+)% .*? against (\d+)%", text)
    assert tuple(map(int, told.groups())) == pytest.approx((62, 23), abs=7)
    assert re.search("1 to 2.*3 to 4.*5 to 6.*7 to 8.*9 to 10", text.partition("By rating")[2])


def test_small_periods_are_joined_and_no_range_is_clipped():
    years = np.repeat(["2001", "2002", "2003", "2004", "2005", "2009"], [2, 2, 396, 400, 500, 500])
    split = split_by(pd.DataFrame({"sent": years}), "year", "sent", None)
    census = census_of(drawn(0.1), n_audited=40)
    bands = bands_of(split, census)
    assert list(map(span, bands)) == ["2001 to 2003", "2004", "2005", "2009"]
    shares = [census.share(np.flatnonzero(np.isin(years, own))) for own in bands]
    top, points = Timeline(bands, shares).trend(0)
    assert [top * (1 - own.high / HEIGHT) for own in points] == pytest.approx([own.high[0] for own in shares], abs=1e-3)
    assert min(own.high for own in points) >= 0
    assert [own.column.follows_on for own in points] == [False, True, True, False]
    assert all(own.column.label for own in points)


def test_a_pairs_share_is_corrected_for_a_model_that_pairs_too_much():
    holds, errors = [], []
    for seed in range(30):
        y = drawn(0.3, 0.2, seed=seed)
        y[:, 1] |= y[:, 0] & drawn(0.35, seed=seed + 100)[:, 0]
        p = census_of(y, seed=seed).p
        p[y[:, 0], 1] = p[y[:, 0], 1] ** 0.15
        weights = 1.0 + 3 * y[:, 1] * (seed % 2)
        among = share_among(replace(census_of(y, p, seed=seed), weights=weights), 0, 1)
        true = np.average(y[:, 1], weights=weights * y[:, 0])
        holds.append(among.low <= true <= among.high)
        errors.append([among.value - true, np.average(p[:, 1] > 0.5, weights=weights * (p[:, 0] > 0.5)) - true])
    assert np.mean(holds) >= 0.9
    assert abs(np.mean(errors, 0)[0]) < 0.025 < np.mean(errors, 0)[1] / 5
