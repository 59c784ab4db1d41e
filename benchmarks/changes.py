"""Whether a report places a planted step in its month, and how often it has a false finding, on made-up collections.

Each has two years of items and eight tags. A model sees each tag through noise and doubles its odds, and a random
audit corrects it. The report's comparisons are made: each tag over time, by five channels, and by a rating of 1 to 10.
"""

import argparse
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from b2m_torch.analysis import contrasts
from b2m_torch.analysis.findings import Difference, differences
from b2m_torch.analysis.shares import Census
from b2m_torch.analysis.splits import split_by
from b2m_torch.evaluation.sample import Sample

MONTHS = pd.period_range("2024-01", periods=24, freq="M").astype(str).tolist()
RATES = np.array([0.1, 0.4, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01])  # the first tag takes the step
EDGE = 3  # months at either end, in which no step is planted


class Case(NamedTuple):
    items: int
    audit: int
    after: float  # the first tag's rate from the planted month on
    noise: float  # of the model. `f1` in the output says what it comes to.
    model_shifts: bool = False  # the model's odds of the second tag rise in that month, and its true rate does not


CASES = [
    Case(2400, 200, 0.1, 2.45, model_shifts=True),
    Case(2400, 200, 0.3, 1.5),
    Case(2400, 200, 0.3, 2.45),
    Case(2400, 400, 0.3, 2.45),
    Case(2400, 400, 0.2, 1.5),
]


def findings(case: Case, seed: int) -> tuple[list[Difference], int, float]:
    """The findings, the planted month, and the model's F1 on the first tag."""
    generator = np.random.default_rng(seed)
    n = case.items
    planted = int(generator.integers(EDGE, len(MONTHS) - EDGE + 1))
    months = generator.integers(len(MONTHS), size=n)
    rates = np.tile(RATES, (n, 1))
    rates[months >= planted, 0] = case.after
    y = (generator.random(rates.shape) < rates).astype(float)
    seen = 6 * (y - 0.5) + generator.normal(0, case.noise, y.shape)
    odds = seen * 6 / case.noise**2 + logit(RATES) + np.log(2)
    odds[months >= planted, 1] += 2 * case.model_shifts

    drawn = generator.choice(n, case.audit, replace=False)
    ranks, until = np.arange(case.audit), np.full(n, case.audit)
    until[drawn] = ranks
    is_drawn = np.isin(np.arange(n), drawn)
    census = Census(
        p=expit(odds),
        y=np.where(is_drawn[:, None], y, np.nan),
        is_present=np.ones(n, bool),
        is_answered=is_drawn,
        is_in_scope=np.ones(y.shape, bool),
        sample=Sample.of(drawn, ranks, until, np.zeros(n, bool)),
        groups=[],
    )
    cells = pd.DataFrame({"sent": np.array(MONTHS)[months]})
    cells["channel"] = generator.choice(list("abcde"), n)
    cells["rating"] = generator.integers(1, 11, n).astype(str)
    compared = contrasts.over_time(split_by(cells, "month", "sent", None), census)
    for column in ("channel", "rating"):
        compared += contrasts.of_column(split_by(cells, column, None, None), census)
    is_given = odds[:, 0] > 0
    f1 = 2 * y[is_given, 0].sum() / (is_given.sum() + y[:, 0].sum())
    return differences(census, compared)[0], planted, f1


def judged(case: Case, seed: int) -> dict[str, float]:
    found, planted, f1 = findings(case, seed)
    is_planted = case.after != RATES[0]
    true = [own for own in found if is_planted and own.tag == 0 and own.contrast.periods]
    result: dict[str, float] = {"f1": f1, "false finding": len(found) > len(true)}
    if is_planted:
        step = true[0].contrast.step if true else None
        result["found"] = bool(true)
        result["within a month"] = step is not None and abs(MONTHS.index(step.start) - planted) <= 1
        result["range holds"] = step.earliest <= MONTHS[planted] <= step.latest if step else np.nan
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.runs)
    rates = [pd.DataFrame([judged(case, seed) for seed in seeds]).astype(float).mean() for case in CASES]
    print(pd.DataFrame(CASES).join(pd.DataFrame(rates)).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
