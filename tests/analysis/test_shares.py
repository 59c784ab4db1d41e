from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from b2m_torch import DataWarning, InputError
from b2m_torch.analysis.findings import Contrast, differences
from b2m_torch.analysis.pairs import proposed_pairs
from b2m_torch.analysis.shares import BELIEVED, COUNTED, Census
from b2m_torch.analysis.splits import BLANK, date_columns, split
from b2m_torch.analysis.weights import read_weights, weight_columns
from b2m_torch.data.scheme import Scheme
from b2m_torch.evaluation.sample import Sample

M, RATES = 2000, np.array([0.4, 0.1, 0.01])
HALVES = np.arange(M // 2), np.arange(M // 2, M)


def audited(seed, n=200, rates=RATES, is_blind=False):
    """A model that doubles the odds, and may see nothing of the second tag in the last 400 items."""
    generator = np.random.default_rng(seed)
    y = (generator.random((M, 3)) < rates).astype(float)
    p = 1 / (1 + np.exp(-(6 * (y - 0.5) + generator.normal(0, 2.45, y.shape) + np.log(2 * RATES / (1 - RATES)))))
    p[-400:, 1] *= 0.1 if is_blind else 1
    rows = generator.choice(M, n, replace=False)
    is_audited, ranks, until = np.isin(np.arange(M), rows), np.arange(n), np.full(M, n)
    until[rows] = ranks
    sample, is_there = Sample.of(rows, ranks, until, np.zeros(M, bool)), np.ones(M, bool)
    said = np.where(is_audited[:, None], y, np.nan)
    return Census(p, said, is_there, is_audited, np.full(y.shape, n > 0), sample, []), y


def test_intervals_hold_the_truth_are_unbiased_and_beat_the_audit_alone():
    holds, errors, widths = [], [], []
    for seed in range(100):
        census, y = audited(seed, is_blind=True)
        shares = [(census.share(rows), y[rows].mean(0)) for rows in (np.arange(M), np.arange(M - 400, M))]
        holds.append([(own.low <= true) & (true <= own.high) for own, true in shares])
        errors.append([shares[0][0].value - y.mean(0), census.p.mean(0) - y.mean(0)])
        widths.append(shares[0][0].high[0] - shares[0][0].low[0])
    assert np.mean(holds, 0).min() >= 0.9
    assert np.abs(np.mean(errors, 0)[0]).max() < 0.004 < np.mean(errors, 0)[1, 0] / 5
    assert np.mean(widths) < 0.7 * 2 * 1.96 * np.sqrt(0.24 / 200)


def test_with_no_audit_it_is_a_belief_and_with_all_answers_a_count():
    census, y = audited(0, n=0)
    np.testing.assert_allclose((belief := census.share()).value, census.p.mean(0))
    assert (np.isnan(belief.low).all(), set(belief.basis)) == (True, {BELIEVED})
    count = audited(0, n=M)[0].share()
    np.testing.assert_allclose([count.low, count.value, count.high], [y.mean(0)] * 3)
    assert set(count.basis) == {COUNTED}


def test_chance_gives_no_findings_and_a_real_change_does():
    parts = np.array_split(np.arange(M), 10)
    many = [Contrast("", "", rows, "", np.setdiff1d(np.arange(M), rows)) for rows in parts]
    assert sum(bool(differences(audited(seed)[0], many)[0]) for seed in range(20)) <= 1
    census, _ = audited(0, rates=np.repeat([RATES, [0.4, 0.3, 0.01]], M // 2, axis=0))
    found, n_tested = differences(census, [Contrast("", "", HALVES[1], "", HALVES[0])])
    assert ([own.tag for own in found], n_tested) == ([1], 3)


def test_tags_go_together_unless_by_chance_or_as_tag_and_parent():
    given = np.random.default_rng(0).random((M, 5)) < 0.1
    given[:, 1] |= given[:, 0]
    given[:, 3] |= given[:, 2]
    assert proposed_pairs(given, Scheme(dict.fromkeys("abcde", ""), parents={"c": "d"})) == [(0, 1)]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-12-31", "2025-02-03"],
        ["2024-12-31T23:30:00-08:00", "2025-02-03 01:00:00+02:00"],
        ["31/12/2024", "03/02/2025"],
        ["12/31/24 11:00 PM", "2/3/25"],
        ["31.12.2024", "3.2.2025"],
        ["Tue, 31 Dec 2024 23:00:00 -0500", "February 3, 2025"],
        ["Tue Dec 31 10:00:00 +0000 2024", "3 Feb 2025"],
        ["1735641000", "1738580000000"],
        ["20241231", "20250203"],
    ],
)
def test_dates_as_people_write_them(cells):
    table = pd.DataFrame(
        {"text": ["May 2020 was a fine month", "b", "c"], "n": ["12", "2024", "7"], "sent": [*cells, ""]}
    )
    periods = {"week": ["2025-W01", "2025-W06"], "Month": ["2024-12", "2025-02"], "quarter": ["2024-Q4", "2025-Q1"]}
    assert date_columns(table) == ["sent"]
    for period, names in periods.items():
        assert {name: rows.tolist() for name, rows in split(table, period).items()} == {
            names[0]: [0],
            names[1]: [1],
            BLANK: [2],
        }


def test_what_is_unclear_about_a_split_is_named():
    table = pd.DataFrame(
        {"sent": ["01/02/2025", "03/04/2025"] * 3 + ["soon"], "land": ["UK", "uk ", "UK", "", "FR", "FR", "FR"]}
    )
    with pytest.raises(InputError, match="day or the month"):
        split(table, "month")
    with pytest.warns(DataWarning, match="'soon'"):
        assert list(split(table, "month", day_first=True)) == ["2025-02", "2025-04", BLANK]
    with pytest.raises(InputError, match="Each of 'sent', 'read' has dates"):
        split(table.assign(read=table["sent"]), "year")
    assert {name: len(rows) for name, rows in split(table, "Land").items()} == {"FR": 3, "UK": 3, BLANK: 1}


def test_weighted_intervals_hold_the_weighted_truth_and_equal_weights_change_nothing():
    holds, errors = [], []
    for seed in range(60):
        census, y = audited(seed, is_blind=True)
        weights = 1 + 3 * np.maximum(y[:, 1], np.arange(M) >= M - 400)
        weighted = replace(census, weights=weights)
        shares = [(weighted.share(rows), np.average(y[rows], 0, weights[rows])) for rows in (np.arange(M), HALVES[1])]
        holds.append([(own.low <= true) & (true <= own.high) for own, true in shares])
        errors.append([own.share().value[1] - shares[0][1][1] for own in (weighted, census)])
    assert np.mean(holds, 0).min() >= 0.9
    assert abs(np.mean(errors, 0)[0]) < 0.01 < -np.mean(errors, 0)[1] / 5
    np.testing.assert_allclose(replace(census, weights=np.full(M, 4.0)).share()[1:4], census.share()[1:4], atol=1e-6)

    counted, y = audited(0, n=M)
    np.testing.assert_allclose(replace(counted, weights=weights).share()[1:4], [np.average(y, 0, weights)] * 3)


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        (["0,5", "1,250", "2"], [0.5, 1.25, 2]),
        (["0,875", "1,250", "1"], [0.875, 1.25, 1]),
        (["1,051", "0.877", "1.25"], [1.051, 0.877, 1.25]),
        (["1.250", "850,5", "2.000,5"], [1250, 850.5, 2000.5]),
        (["850", "1,250", "0"], [850, 1250, 0]),
        (["1,250.5", "1e1", " 3 "], [1250.5, 10, 3]),
    ],
)
def test_weights_are_read_as_people_write_them(cells, wanted):
    name, weights = read_weights(pd.DataFrame({"Weight": cells}), "weight", np.ones(3, bool))
    assert name == "Weight"
    np.testing.assert_allclose(weights, wanted / np.mean(wanted))


@pytest.mark.parametrize("bad", ["", "-1", "n/a", "inf", "1,5,0"])
def test_an_item_with_no_weight_is_named_unless_it_is_removed(bad):
    cells = pd.DataFrame({"w": ["1.5", bad], "wt_final": ["1", "2"], "newton": ["1", "2"]}, index=["a", "b"])
    with pytest.raises(InputError, match="the item 'b'"):
        read_weights(cells, "w", np.ones(2, bool))
    assert read_weights(cells, "w", np.array([True, False]))[1].tolist() == [1, 1]
    assert weight_columns(cells) == ["wt_final"]
