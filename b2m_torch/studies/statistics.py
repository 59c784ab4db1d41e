"""From a table of rounds to means with intervals, paired differences, ranks and summaries of curves."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd
from scipy import stats

from b2m_torch.evaluation.metrics import LOWER_IS_BETTER

METHOD = ["dataset", "method"]
RUN = [*METHOD, "seed"]
N_SHUFFLES = 20_000


def by_run(table: pd.DataFrame) -> pd.DataFrame:
    """Each run's last round, indexed by data set, method and seed."""
    last = table.groupby("dataset", observed=True)["labelled"].transform("max")
    return table[table["labelled"] == last].set_index(RUN)


def mean_and_margin(values: pd.DataFrame, by: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each group's mean, and half the width of its 95% Student interval, which is NaN for a single value."""
    groups = values.groupby(by, observed=True)
    return groups.mean(), groups.sem() * stats.t.ppf(0.975, groups.count() - 1)


def paired_differences(scores: pd.DataFrame, reference: str) -> pd.DataFrame:
    """Scores by run, less the reference's on the same data set and seed."""
    is_reference = scores.index.get_level_values("method") == reference
    others = scores[~is_reference]
    return others - scores[is_reference].droplevel("method").reindex(others.index.droplevel("method")).to_numpy()


def mean_ranks(scores: pd.DataFrame, lower: Collection[str] = LOWER_IS_BETTER) -> pd.DataFrame:
    """Each method's rank within a data set and seed, averaged. 1 is the best, and ties share their mean rank.

    Only the data sets and seeds that all methods finished count, since a missing method would lift the others.
    """
    contests = oriented(scores, lower).groupby(["dataset", "seed"], observed=True)
    is_complete = contests.transform("count") == scores.index.get_level_values("method").nunique()
    return contests.rank(ascending=False).where(is_complete).groupby("method", observed=True).mean()


def rank_test(scores: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Friedman's test, for scores (data sets, methods) of which higher is better.

    It gives the mean ranks, p, and the difference in mean rank that Nemenyi's test takes for real at 5%. p comes from
    shuffling each data set's ranks, since the usual χ² is poor for a handful of data sets.
    """
    ranks, (n, k) = stats.rankdata(-scores, axis=1), scores.shape
    shuffled = np.random.default_rng(0).permuted(np.tile(ranks, (N_SHUFFLES, 1, 1)), axis=2)
    n_as_uneven = (np.square(shuffled.sum(1)).sum(1) >= np.square(ranks.sum(0)).sum()).sum()
    difference = stats.studentized_range.ppf(0.95, k, np.inf) * np.sqrt(k * (k + 1) / (12 * n))
    return ranks.mean(0), (1 + n_as_uneven) / (1 + N_SHUFFLES), difference


def curve_areas(table: pd.DataFrame, measures: Iterable[str]) -> pd.DataFrame:
    """Each run's area under its learning curve, over the curve's width: the mean height."""

    def area(rounds: pd.DataFrame) -> pd.Series:
        x, y = rounds.pop("labelled").to_numpy(), rounds.to_numpy()
        return pd.Series(np.trapezoid(y, x, axis=0) / (x[-1] - x[0]) if len(x) > 1 else y[0], rounds.columns)

    return table.groupby(RUN, observed=True)[["labelled", *measures]].apply(area)


def labels_needed(
    table: pd.DataFrame, measures: list[str], reference: str, lower: Collection[str] = LOWER_IS_BETTER
) -> pd.DataFrame:
    """Where each method's mean curve first reaches the end of the reference's. ∞ if never; NaN with no reference."""
    curves = oriented(table.groupby([*METHOD, "labelled"], observed=True)[measures].mean(), lower)
    ends = curves.groupby(METHOD, observed=True).tail(1).droplevel("labelled")
    needed = pd.DataFrame(np.nan, ends.index, measures)
    for (dataset, method), curve in curves.groupby(METHOD, observed=True):
        if (dataset, reference) in ends.index:
            sizes, goals = curve.index.get_level_values("labelled").to_numpy(), ends.loc[dataset, reference]
            needed.loc[dataset, method] = [_crossing(sizes, curve[name].to_numpy(), goals[name]) for name in measures]
    return needed


def oriented(scores: pd.DataFrame, lower: Collection[str]) -> pd.DataFrame:
    """With signs such that higher is better."""
    return scores * [-1 if name in lower else 1 for name in scores.columns]


def _crossing(x: np.ndarray, y: np.ndarray, goal: float) -> float:
    if not (y >= goal).any():
        return np.nan if np.isnan(goal) else np.inf
    first = int((y >= goal).argmax())
    step = slice(max(first - 1, 0), first + 1)
    return float(np.interp(goal, y[step], x[step]))
