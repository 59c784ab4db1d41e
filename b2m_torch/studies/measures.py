"""What a study measures after each round."""

import numpy as np

from b2m_torch.evaluation.metrics import METRICS, evaluate, micro_f1
from b2m_torch.evaluation.simulation import Split
from b2m_torch.learner import ActiveLearner
from b2m_torch.models.decisions import GOALS

THRESHOLDS = (*GOALS, "top_k")
RECALLS = {"rare_recall": "Recall, rare", "middling_recall": "Recall, middling", "frequent_recall": "Recall, frequent"}
TAG_MEASURES = {"micro_f1": "Micro F1", "macro_f1": "Macro F1", **RECALLS, "missed_labels": "Missed labels"}
MEASURES = METRICS | TAG_MEASURES


def measure(learner: ActiveLearner, split: Split, threshold: str | float) -> dict[str, float]:
    p = learner.predict_proba(split.test).cpu().numpy()
    if threshold == "top_k":
        tags = top_k(p, max(1, round(float(learner.labels.nansum(1).mean()))))
    else:
        tags = p > learner.thresholds(threshold).cpu().numpy()
    return evaluate(split.test_labels, p) | evaluate_tags(split.test_labels, tags, (split.pool_labels == 1).sum(0))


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
