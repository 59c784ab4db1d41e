"""Holds each claim of a project against the truth. It knows nothing of how a claim is computed."""

import base64
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from stories.collection import PLANTED
from stories.team import Team

CHECKED, BELIEVED = "checked by audit", "model's belief"
WHOLLY_KNOWN = ["person", "copy of an answered item"]
ROUNDING = 1e-6
IN_A_TABLE = 5e-5  # a report's tables have four decimals
STEP = "2025-07"  # in which a difference by date begins
BEYOND_CHANCE = 1.96  # standard errors


class Claim(NamedTuple):
    """Something that a project was asked to state. `holds` is None where it stated nothing."""

    family: str  # promise, interval, report or planted
    kind: str
    holds: bool | None
    detail: str = ""
    size: float = np.nan  # an interval's width, or the recall under a promise


def audit_figures(team: Team) -> Iterator[Claim]:
    """The intervals of `status`, against the model's own tags within the audit's scope."""
    scores = team.project.status()["audit"]
    if scores is None:
        return
    table = team.project.predict()
    if scores["scope"]["items_outside"]:
        table = table[~table["item_id"].isin(_outside(team))]
    given, true = _open_tags(team, table)
    inside = [tag for tag in team.tags if tag not in scores["scope"]["tags_outside"]]
    subjects = [("status, overall", "all tags", inside, scores["overall"])]
    subjects += [("status, by tag", tag, [tag], scores["tags"].get(tag)) for tag in inside]
    for kind, name, tags, stated in subjects:
        for figure, value in _figures(given[tags], true[tags]).items():
            interval = (stated or {}).get(figure) or {}
            yield _interval(kind, f"{figure} of {name}", interval.get("low"), interval.get("high"), value)


def pool_promises(team: Team) -> Iterator[Claim]:
    for precision in (0.8, 0.9):
        yield _promise(team, f"pool at {precision}", team.project.predict(precision=precision), precision)


def cascade_promise(team: Team) -> Iterator[Claim]:
    table = team.project.predict(precision=team.precision, **team.cascade)
    yield _promise(team, "cascade", table, team.precision)


def other_file_promise(team: Team) -> Iterator[Claim]:
    table = team.project.predict(team.other_file, precision=team.precision)
    yield _promise(team, "other file", table, team.precision)


def shares(team: Team) -> Iterator[Claim]:
    """The intervals of `shares`, against the true shares of the present items."""
    true = team.true_tags(team.present)
    for row in team.project.shares().itertuples():
        yield _interval("shares", row.tag, row.low, row.high, true[row.tag].mean())
    by_channel = true.groupby(team.truth["channel"]).mean()
    for row in team.project.shares(by="channel").itertuples():
        value = by_channel.at[row.channel, row.tag]
        yield _interval(f"shares in {row.channel}", row.tag, row.low, row.high, value)


def weighted_shares(team: Team) -> Iterator[Claim]:
    """The same under weights that differ fourfold, and go with what a message is about."""
    true = team.true_tags(team.present)
    weights = team.truth.loc[true.index, "factor"]
    for row in team.project.shares(weights="factor").itertuples():
        yield _interval("weighted shares", row.tag, row.low, row.high, np.average(true[row.tag], weights=weights))


def report(team: Team) -> Iterator[Claim]:
    """Whether the report is free of false findings, and whether it finds a difference that was planted."""
    path = team.project.folder.parent / "report.html"
    team.project.report(path, by=["channel", "quarter"])
    rows = team.truth.loc[team.present]
    true = team.true_tags(team.present)
    false = []
    is_found = False
    page = path.read_text(encoding="utf-8")
    for finding in _table(page, "differences"):
        one, other = _parts(rows, finding)
        direction = np.sign(finding["share"] - finding["its share"])
        has = true[finding["tag"]]
        raised = rows["is_raised"][one].mean() - rows["is_raised"][other].mean()
        if PLANTED in team.meanings[finding["tag"]] and direction * raised > 0.15:
            is_found = True
            if team.collection.planted == "date" and pd.notna(finding["came in"]):
                times = f"{finding['earliest']} to {finding['latest']}"
                yield Claim("interval", "time of a change", finding["earliest"] <= STEP <= finding["latest"], times)
        elif direction * _standard_errors_apart(has[one], has[other]) < BEYOND_CHANCE:
            stated = f"{finding['share']:.3f} against {finding['its share']:.3f}"
            actual = f"{has[one].mean():.3f} against {has[other].mean():.3f}"
            false.append(f"{finding['tag']} in {finding['part']}: {stated}, truly {actual}")
    yield Claim("report", "no false finding", not false, "; ".join(false))
    for pair in _table(page, "tags that go together"):
        value = true.loc[true[pair["tag"]], pair["other tag"]].mean()
        name = f"{pair['other tag']} among {pair['tag']}"
        yield _interval("tags that go together", name, pair["low"] - IN_A_TABLE, pair["high"] + IN_A_TABLE, value)
    if team.collection.planted:
        yield Claim("planted", f"by {team.collection.planted}", is_found or None)


def micro_f1(team: Team) -> float:
    """The true quality of the model on the tags that nobody has judged."""
    return _figures(*_open_tags(team, team.project.predict()))["f1"]


JUDGEMENTS = [audit_figures, pool_promises, cascade_promise, other_file_promise, shares, weighted_shares, report]


def _outside(team: Team) -> set[str]:
    """The items that came after the audit, and any others that a promise leaves to the model's belief."""
    table = team.project.predict(precision=0.8)
    is_believed = table["promise"] == BELIEVED
    if (table["promise"] == CHECKED).any():
        return team.late | set(table.loc[is_believed, "item_id"])
    return team.late


def _open_tags(team: Team, table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The given and the true tags of a table from `predict`, without those that a person has judged."""
    table = table[~table["source"].isin(WHOLLY_KNOWN)]
    is_open = ~team.judged_tags(table["item_id"]).astype(bool)
    return team.given_tags(table).astype(bool) & is_open, team.true_tags(table["item_id"]) & is_open


def _figures(given: pd.DataFrame, true: pd.DataFrame) -> dict[str, float]:
    n_right = (given & true).to_numpy().sum()
    n_given = given.to_numpy().sum()
    n_true = true.to_numpy().sum()
    fractions = {"precision": (n_right, n_given), "recall": (n_right, n_true), "f1": (2 * n_right, n_given + n_true)}
    return {name: part / whole if whole else np.nan for name, (part, whole) in fractions.items()}


def _interval(kind: str, name: str, low: float | None, high: float | None, value: float) -> Claim:
    if pd.isna(low) or pd.isna(high) or np.isnan(value):
        return Claim("interval", kind, None)
    holds = bool(low - ROUNDING <= value <= high + ROUNDING)
    return Claim("interval", kind, holds, f"{name}: {low:.3f} to {high:.3f}, truly {value:.3f}", high - low)


def _promise(team: Team, kind: str, table: pd.DataFrame, precision: float) -> Claim:
    given, true = _open_tags(team, table[table["promise"] == CHECKED])
    figures = _figures(given, true)
    if np.isnan(figures["precision"]):
        return Claim("promise", kind, None)
    holds = bool(figures["precision"] >= precision - ROUNDING)
    detail = f"{precision} promised, truly {figures['precision']:.3f} of {given.to_numpy().sum()} tags"
    return Claim("promise", kind, holds, detail, figures["recall"])


def _table(page: str, name: str) -> list[dict]:
    table = re.search(f'download="{name}.csv" href="data:text/csv;base64,(.*?)"', page)
    return pd.read_csv(io.BytesIO(base64.b64decode(table[1]))).to_dict("records") if table else []


def _parts(rows: pd.DataFrame, finding: dict) -> tuple[pd.Series, pd.Series]:
    """Which items are in the two parts that a finding compares."""
    if finding["split"] == "channel":
        one = rows["channel"] == finding["part"]
        return one, ~one
    months = rows["sent"].str[:7]

    def within(span: str) -> pd.Series:
        ends = span.split(" to ")
        return months.between(ends[0], ends[-1])

    return within(finding["part"]), within(finding["compared with"])


def _standard_errors_apart(one: pd.Series, other: pd.Series) -> float:
    pooled = pd.concat([one, other]).mean()
    error = np.sqrt(pooled * (1 - pooled) * (1 / len(one) + 1 / len(other)))
    return (one.mean() - other.mean()) / error if error else 0.0
