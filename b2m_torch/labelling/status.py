"""Counts, and an estimate of quality from the forecasts that were made before their answers came."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from b2m_torch.evaluation.metrics import evaluate, micro_f1, row_losses
from b2m_torch.labelling.database import Records, to_labels

WINDOW = 200  # the latest answers that count: more would be steadier, but would come from older models
FEWEST = 20
N_RESAMPLES = 200
BIAS = (
    "Each batch is scored by the model from before it was taught. That model knew fewer answers than today's, and the "
    "rows were picked for being informative, not at random, so the figures tend to be too low. They are too high if "
    "people accept suggestions without checking them."
)


def status(records: Records) -> dict[str, Any]:
    tags, answers, out = records.tags(), records.answers(), records.out()
    y = to_labels(answers.values(), len(tags))
    counts = zip(tags, (y == 1).sum(0).tolist(), (y == 0).sum(0).tolist(), np.isnan(y).sum(0).tolist(), strict=True)
    by_tag = {tag: {"yes": yes, "no": no, "unknown": unknown} for tag, yes, no, unknown in counts}

    # Of an item that went out twice, the later forecast counts.
    query = "SELECT item, batch, marks, forecasts FROM handouts WHERE forecasts IS NOT NULL ORDER BY batch"
    scored = sorted({row[0]: row for row in records.execute(query) if row[0] in answers}.values(), key=lambda r: r[1])
    n_open, batches = Counter(out.values()), []
    for number, time, path, n_labelled in records.execute("SELECT number, time, path, n_labelled FROM batches"):
        batch_y, suggested, _ = _arrays([row for row in scored if row[1] == number], answers, len(tags))
        about = {"number": number, "time": time, "path": path, "labelled_before": n_labelled, "out": n_open[number]}
        batches.append(
            about | {"scored": len(batch_y), "micro_f1": micro_f1(batch_y, suggested) if len(batch_y) else None}
        )

    recent = scored[-min(WINDOW, max(len(scored) // 2, 2 * FEWEST)) :]
    return {
        "pool": records.n_items(),
        "labelled": len(answers),
        "out": len(out),
        "tags": by_tag,
        "never_seen": [tag for tag in tags if not by_tag[tag]["yes"]],
        "batches": batches,
        "quality": _quality(*_arrays(recent, answers, len(tags))) if len(recent) >= FEWEST else None,
    }


def _arrays(handouts: list[Any], answers: dict[int, str], n_tags: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The answers and suggestions, (n, L), and the forecasts, (3, n, L). Tags that came later count as unknown."""
    y = to_labels((answers[item][: len(verdicts)] for item, _, verdicts, _ in handouts), n_tags)
    forecasts = np.full((3, *y.shape), 0.5)
    for row, (_, _, verdicts, stored) in enumerate(handouts):
        forecasts[:, row, : len(verdicts)] = np.frombuffer(stored, "<f4").reshape(3, -1)
    return y, to_labels((verdicts for _, _, verdicts, _ in handouts), n_tags) == 1, forecasts


def _quality(y: np.ndarray, suggested: np.ndarray, forecasts: np.ndarray) -> dict[str, Any]:
    loss, earlier_loss, frequency_loss = (row_losses(y, p) for p in forecasts)

    def figures(rows: np.ndarray) -> dict[str, float]:
        scores = evaluate(y[rows], forecasts[0, rows])
        return {
            "micro_f1": micro_f1(y[rows], suggested[rows]),
            **{name: scores[name] for name in ("macro_auc", "micro_ap", "log_loss")},
            "gain_over_frequency": 1 - loss[rows].sum() / max(frequency_loss[rows].sum(), 1e-9),
            "gain_from_doubling": 1 - loss[rows].sum() / max(earlier_loss[rows].sum(), 1e-9),
        }

    estimates = _with_intervals(figures, len(y))
    gain = estimates["gain_from_doubling"]
    verdict = "yes" if gain["low"] > 0 else "little" if gain["high"] < 0.02 else "unclear"
    return {"scored": len(y), **estimates, "more_labels_help": verdict, "bias": BIAS}


def _with_intervals(figures: Callable[[np.ndarray], dict[str, float]], n: int) -> dict[str, Any]:
    """95% intervals, by resampling the n rows. A figure that the answers do not decide is None."""
    draws = [figures(rows) for rows in np.random.default_rng(0).integers(n, size=(N_RESAMPLES, n))]
    result: dict[str, Any] = {}
    for name, value in figures(np.arange(n)).items():
        if np.isnan(value):
            result[name] = None
        else:
            low, high = np.nanpercentile([draw[name] for draw in draws], [2.5, 97.5]).tolist()
            result[name] = {"value": float(value), "low": low, "high": high}
    return result
