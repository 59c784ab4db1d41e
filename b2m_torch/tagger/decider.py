"""The one decider of tags: thresholds, parents, groups and a promise."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from b2m_torch._utils.options import Probability, check, one_of
from b2m_torch.data.scheme import Scheme
from b2m_torch.evaluation.promise import Promise
from b2m_torch.models.base import THRESHOLD_ROWS, Model
from b2m_torch.models.decisions import GOALS, goal_thresholds, threshold_rows
from b2m_torch.predictor.evidence import Evidence
from b2m_torch.predictor.predictor import Predictor
from b2m_torch.storage.tensor_files import packed, unpacked


class Decisions(NamedTuple):
    """Each is (M, L)."""

    p: np.ndarray
    tags: np.ndarray  # those that are given
    to_check: np.ndarray  # those that are likely, but that a promise holds back


@dataclass(frozen=True)
class Decider:
    scheme: Scheme
    thresholds: dict[str, np.ndarray]  # for each goal, (L,); 1 where nothing speaks for a tag
    one_tag_each: bool = False  # whether the answers have shown all tags to be one group
    promise: Promise | None = None

    @classmethod
    def fit(cls, predictor: Predictor, evidence: Evidence, n_rows: int = THRESHOLD_ROWS) -> "Decider":
        """With the thresholds that give the best expected F1 on up to n_rows of the pool, taken as new items."""
        places = like_new(evidence, n_rows)
        if places is None:
            p = predictor.as_if_new(evidence.pool[evidence.answered.places])
        else:
            p = predictor.unguessed(evidence.pool[places])
        return cls(evidence.scheme, thresholds_of(p, predictor, evidence), evidence.one_tag_each)

    @classmethod
    def of_model(cls, model: Model, scheme: Scheme) -> "Decider":
        """For a bare model of features, which has its own thresholds and groups."""
        groups = {str(number): [scheme.names[tag] for tag in tags] for number, tags in enumerate(model.groups)}
        one_tag_each = not scheme.groups and model.groups == [list(range(len(scheme.names)))]
        scheme = scheme if scheme.groups or one_tag_each else replace(scheme, groups=groups)
        return cls(scheme, {goal: model.thresholds(goal).cpu().numpy() for goal in GOALS}, one_tag_each)

    @classmethod
    def from_content(cls, scheme: Scheme, content: dict[str, Any]) -> "Decider":
        thresholds = {goal: unpacked(values) for goal, values in content["thresholds"].items()}
        return cls(scheme, thresholds, content["one_tag_each"], content["promise"] and Promise(**content["promise"]))

    def content(self) -> dict[str, Any]:
        thresholds = {goal: packed(values) for goal, values in self.thresholds.items()}
        promise = self.promise and self.promise._asdict()
        return {"thresholds": thresholds, "one_tag_each": self.one_tag_each, "promise": promise}

    def __call__(
        self, p: np.ndarray, known: np.ndarray | None = None, threshold: str | float = "f1", allowed: Any = True
    ) -> Decisions:
        """From probabilities, (M, L). What people have said of these items, `known`, stands.

        A promise accepts no tag but where it is `allowed`, (M, L).
        """
        rules, thresholds = self._rules, self._thresholds(threshold)
        known = np.full_like(p, np.nan) if known is None else rules.usable(known)
        is_known = ~np.isnan(known)
        is_refused = rules.with_descendants(known == 0)
        given = known == 1
        models_own = p
        p = np.where(is_known, known, p)
        for tags in _finest_first(rules):
            is_partly_known = is_known[:, tags].any(1, keepdims=True)
            p[:, tags] /= np.where(is_partly_known, p[:, tags].sum(1, keepdims=True).clip(min=1e-30), 1)
            rank = p[:, tags] - (is_refused | rules.rivals(given))[:, tags]
            has_no_grounds = (thresholds[tags] >= 1).all() & (np.ptp(rank, axis=1) == 0)
            rows = np.flatnonzero(~given[:, tags].any(1) & ~has_no_grounds & p[:, tags].any(1))
            given[rows, np.array(tags)[rank[rows].argmax(1)]] = True
            given = rules.with_ancestors(given)
        is_likely = (p > thresholds) & ~is_refused & ~rules.rivals(given)
        given = rules.with_ancestors(given | is_likely)
        accepted = given
        if promise := self.promise:
            is_sure = (models_own >= promise.threshold) & allowed
            is_sure &= ~np.isin(np.arange(p.shape[1]), promise.unchecked_tags)
            accepted = rules.with_ancestors(given & (is_known | is_sure))
        return Decisions(p, accepted, given & ~accepted)

    def _thresholds(self, goal: str | float) -> np.ndarray:
        if isinstance(goal, str):
            return self.thresholds[one_of("threshold", goal, self.thresholds)]
        return np.full(len(self.scheme.names), check("threshold", goal, Probability), np.float32)

    @cached_property
    def _rules(self) -> Scheme:
        return self.scheme.as_one_group() if self.one_tag_each else self.scheme


def _finest_first(rules: Scheme) -> list[list[int]]:
    """The groups, in an order in which a child's choice decides its parent's."""
    return sorted(rules.members, key=lambda tags: -max(len(rules.ancestors.get(tag, ())) for tag in tags))


def like_new(evidence: Evidence, n_rows: int = THRESHOLD_ROWS) -> np.ndarray | None:
    """The places of the items that set thresholds, or None if the answered ones must stand in for them."""
    rows, answered = evidence.pool.rows, evidence.answered
    sample = rows.sample_positions(n_rows)
    if evidence.has_teacher:  # guessed items were picked for being in doubt, so they must count beside the others
        return sample
    is_answered = np.isin(rows.keys[sample], rows.keys[answered.places])
    kept = threshold_rows(is_answered, is_steered=bool(answered.is_sought.any()))
    if kept is None and np.isnan(evidence.rules.usable(answered.y)).all():
        return sample
    return None if kept is None else sample[kept]


def thresholds_of(p: np.ndarray, predictor: Predictor, evidence: Evidence) -> dict[str, np.ndarray]:
    """For each goal, (L,), from the probabilities of items like new ones, (M, L)."""
    labels = predictor.model.labels
    has_hints = evidence.pool.rows.hints is not None and predictor.model.takes_hints
    thresholds = goal_thresholds(torch.from_numpy(p).to(labels), labels, has_hints=has_hints)
    return dict(zip(GOALS, thresholds.cpu().numpy(), strict=True))
