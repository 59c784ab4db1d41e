"""How good predicted probabilities are. Unknown labels (NaN) are left out of every figure."""

import numpy as np

METRICS = {
    "micro_auc": "Micro AUC",
    "macro_auc": "Macro AUC",
    "micro_ap": "Micro AP",
    "macro_ap": "Macro AP",
    "log_loss": "Log loss",
}
LOWER_IS_BETTER = ("log_loss", "missed_labels", "joint_log_loss", "calibration_error", "hamming_loss")
N_BINS = 15


def evaluate(y: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    """METRICS for labels and probabilities, each (M, L).

    Macro figures skip labels with one class only, and are NaN if none is left. Log loss is in nats per row.
    """
    known, p = ~np.isnan(y), np.asarray(probabilities, dtype=np.float64)
    micro_auc, micro_ap = _ranking(y[known], p[known])
    by_label = np.array([_ranking(y[rows, label], p[rows, label]) for label, rows in enumerate(known.T)])
    by_label = by_label[~np.isnan(by_label[:, 0])]
    macro_auc, macro_ap = by_label.mean(0) if len(by_label) else (np.nan, np.nan)
    log_loss = row_losses(y, p).mean()
    return dict(zip(METRICS, map(float, (micro_auc, macro_auc, micro_ap, macro_ap, log_loss)), strict=True))


def row_losses(y: np.ndarray, p: np.ndarray) -> np.ndarray:
    """Each row's log loss, (M,)."""
    p = p.clip(1e-6, 1 - 1e-6)
    return -np.where(y == 1, np.log(p), np.log1p(-p)).sum(1, where=~np.isnan(y))


def micro_f1(y: np.ndarray, tags: np.ndarray) -> float:
    """For labels and boolean tags, each (M, L)."""
    return 2 * float((tags & (y == 1)).sum()) / max(int((y == 1).sum() + (tags & ~np.isnan(y)).sum()), 1)


def reliability(y: np.ndarray, p: np.ndarray) -> np.ndarray:
    """(3, 15): for each bin of equal width, its (row, label) pairs, their summed probability, and the true ones."""
    y, p = y[~np.isnan(y)], p[~np.isnan(y)]
    bins = np.minimum(p * N_BINS, N_BINS - 1).astype(int)
    return np.stack([np.bincount(bins, weights, N_BINS) for weights in (None, p, y)])


def calibration_error(y: np.ndarray, p: np.ndarray) -> float:
    """The expected calibration error: the mean over pairs of |their bin's true share − its mean probability|."""
    n, expected, found = reliability(y, p)
    return float(np.abs(found - expected).sum() / n.sum())


def _ranking(y: np.ndarray, p: np.ndarray) -> tuple[float, float]:
    """AUC and average precision, as scikit-learn defines them. Its own functions would take most of a study's time."""
    positives, negatives = np.sort(p[y == 1]), np.sort(p[y == 0])
    if not len(positives) or not len(negatives):
        return np.nan, np.nan
    below, below_or_tied = negatives.searchsorted(positives, "left"), negatives.searchsorted(positives, "right")
    hits = len(positives) - positives.searchsorted(positives)  # with each positive as the threshold
    return (below + below_or_tied).mean() / 2 / len(negatives), (hits / (hits + len(negatives) - below)).mean()
