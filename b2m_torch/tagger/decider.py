"""The one decider of tags: thresholds, parents, groups and a promise."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from b2m_torch._utils.options import Probability, check, one_of
from b2m_torch.data.scheme import Scheme
from b2m_torch.evaluation.promise import Promise
from b2m_torch.models.base import Model
from b2m_torch.models.decisions import GOALS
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
    def of(cls, model: Model, scheme: Scheme) -> "Decider":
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

    def __call__(self, p: np.ndarray, known: np.ndarray | None = None, threshold: str | float = "f1") -> Decisions:
        """From probabilities, (M, L). What people have said of these items, `known`, stands."""
        rules, thresholds = self._rules, self._thresholds(threshold)
        known = np.full_like(p, np.nan) if known is None else rules.usable(known)
        is_known, is_refused = ~np.isnan(known), rules.with_descendants(known == 0)
        given, p = known == 1, np.where(is_known, known, p)
        for tags in sorted(rules.members, key=lambda tags: -max(len(rules.ancestors.get(tag, ())) for tag in tags)):
            p[:, tags] /= p[:, tags].sum(1, keepdims=True).clip(min=1e-30) ** is_known[:, tags].any(1, keepdims=True)
            rank = p[:, tags] - (is_refused | rules.rivals(given))[:, tags]
            is_blind = ((thresholds[tags] >= 1).all() & (np.ptp(rank, axis=1) == 0)) | ~p[:, tags].any(1)
            rows = np.flatnonzero(~given[:, tags].any(1) & ~is_blind)
            given[rows, np.array(tags)[rank[rows].argmax(1)]] = True
            given = rules.with_ancestors(given)
        given = rules.with_ancestors(given | ((p > thresholds) & ~is_refused & ~rules.rivals(given)))
        accepted = given
        if promise := self.promise:
            is_sure = (p >= promise.threshold) & ~np.isin(np.arange(p.shape[1]), promise.unchecked_tags)
            accepted = rules.with_ancestors(given & (is_known | is_sure))
        return Decisions(p, accepted, given & ~accepted)

    def _thresholds(self, goal: str | float) -> np.ndarray:
        if isinstance(goal, str):
            return self.thresholds[one_of("threshold", goal, self.thresholds)]
        return np.full(len(self.scheme.names), check("threshold", goal, Probability), np.float32)

    @cached_property
    def _rules(self) -> Scheme:
        return self.scheme.as_one_group() if self.one_tag_each else self.scheme


def coherent(p: np.ndarray, scheme: Scheme) -> np.ndarray:
    """A model's probabilities, (M, L), with a parent as likely as its children. Groups still sum to 1."""
    if not scheme.parents:
        return p
    p, is_free = scheme.with_ancestors(p), np.ones(p.shape[1], bool)
    for tags in scheme.members:
        p[:, tags], is_free[tags] = p[:, tags] / p[:, tags].sum(1, keepdims=True), False
    return np.where(is_free, -scheme.with_descendants(-p), p)
