"""What a study measures after each round."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch

from b2m_torch._utils.options import Flag, check
from b2m_torch.data.groups import Groups, with_one_of_each
from b2m_torch.errors import InputError
from b2m_torch.evaluation.metrics import METRICS, calibration_error, evaluate, micro_f1, reliability, row_losses
from b2m_torch.evaluation.simulation import Split
from b2m_torch.learner import ActiveLearner
from b2m_torch.models.decisions import GOALS
from b2m_torch.prediction import prediction_of
from b2m_torch.studies.entries import as_table
from b2m_torch.studies.fingerprints import fingerprint
from b2m_torch.studies.importing import Importer

THRESHOLDS = (*GOALS, "top_k")
RECALLS = {"rare_recall": "Recall, rare", "middling_recall": "Recall, middling", "frequent_recall": "Recall, frequent"}
TAG_MEASURES = {"micro_f1": "Micro F1", "macro_f1": "Macro F1", **RECALLS, "missed_labels": "Missed labels"}
SET_MEASURES = {
    "joint_log_loss": "Joint log loss",
    "calibration_error": "Calibration error",
    "hamming_loss": "Hamming loss",
}
MEASURES = METRICS | TAG_MEASURES | SET_MEASURES
SECONDS = {"fit_seconds": "Fitting", "query_seconds": "Querying"}
ABOUT_A_ROUND = ("dataset", "method", "model", "strategy", "seed", "labelled", "run", "rows")


def bounds(name: str) -> tuple[float, float]:
    """What a figure can be. No interval is shown beyond that."""
    if name in ("log_loss", "joint_log_loss", "missed_labels", *SECONDS):
        return 0, np.inf
    return (0, 1) if name in MEASURES else (-np.inf, np.inf)


@dataclass(frozen=True)
class OwnMeasure:
    """A user's function of the held-out labels and probabilities, each (M, L), and of `tags` if it takes them."""

    function: Callable[..., Any]
    lower_is_better: bool = False

    @cached_property
    def code(self) -> str:
        return fingerprint(self.function)

    @property
    def takes_tags(self) -> bool:
        return "tags" in inspect.signature(self.function).parameters

    def __call__(self, y: np.ndarray, p: np.ndarray, tags: np.ndarray) -> float:
        more = {"tags": tags.copy()} if self.takes_tags else {}
        return float(self.function(y.copy(), p.copy(), **more))


def read_measures(given: Any, importer: Importer) -> dict[str, OwnMeasure]:
    measures = {}
    for name, entry in as_table("measures", given).items():
        entry = entry if isinstance(entry, Mapping) else {"function": entry}
        entry = as_table("A measure", entry, ("function", "lower_is_better"))
        if name in (*MEASURES, *SECONDS, *ABOUT_A_ROUND):
            raise InputError(f"The results have a column {name!r} already. Give the measure another name.")
        if not callable(function := importer(entry.get("function"))):
            raise InputError(f"The measure {name!r} must be a function, or name one as module:function.")
        measures[str(name)] = OwnMeasure(function, check("lower_is_better", entry.get("lower_is_better", False), Flag))
    return measures


def measure(
    learner: ActiveLearner, split: Split, threshold: str | float, own: dict[str, OwnMeasure], groups: Groups
) -> tuple[dict[str, float], np.ndarray]:
    """The measures, and the bins of a reliability plot. A model that takes no groups is held to them here."""
    y, prediction = split.test_labels, prediction_of(learner.model, split.test)
    if groups and not learner.groups:
        prediction = prediction.with_groups(groups)
    p = prediction.probabilities.cpu().numpy()
    if threshold == "top_k":
        n_tags = learner.labels[split.n_examples :].nansum(1).mean()
        tags = top_k(p, max(1, round(float(n_tags))))
    else:
        tags = p > learner.thresholds(threshold).cpu().numpy()
    tags = with_one_of_each(torch.from_numpy(tags), torch.from_numpy(p), groups).numpy()
    is_independent = prediction.weights.shape[1] == 1 and not groups
    joint_losses = torch.from_numpy(row_losses(y, p.astype(float))) if is_independent else -prediction.log_prob(y)
    scores = evaluate(y, p) | evaluate_tags(y, tags, (split.pool_labels == 1).sum(0))
    scores |= {
        "joint_log_loss": float(joint_losses.double().mean()),
        "calibration_error": calibration_error(y, p),
        "hamming_loss": float((tags != y)[~np.isnan(y)].mean()),
    }
    return scores | {name: function(y, p, tags) for name, function in own.items()}, reliability(y, p)


def top_k(p: np.ndarray, k: int) -> np.ndarray:
    """Each row's k likeliest labels, (M, L)."""
    return (-p).argsort(1, kind="stable").argsort(1) < k


def evaluate_tags(y: np.ndarray, tags: np.ndarray, frequency: np.ndarray) -> dict[str, float]:
    """TAG_MEASURES for labels and tags (M, L). All but micro F1 skip labels with no positive in y.

    The remaining labels are cut into thirds by `frequency`, (L,).
    """
    hits, positives, given = ((y == 1) & tags).sum(0), (y == 1).sum(0), (~np.isnan(y) & tags).sum(0)
    seen = np.flatnonzero(positives)
    thirds = np.array_split(seen[frequency[seen].argsort(kind="stable")], 3)
    return {
        "micro_f1": micro_f1(y, tags),
        "macro_f1": _mean(2 * hits[seen] / (positives + given)[seen]),
        **{name: _mean(hits[third] / positives[third]) for name, third in zip(RECALLS, thirds, strict=True)},
        "missed_labels": int((hits[seen] == 0).sum()),
    }


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else np.nan
