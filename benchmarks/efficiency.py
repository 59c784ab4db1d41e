"""Label efficiency of the default learner, beside logistic regression, with calibration, joint likelihood and F1."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import protocol
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import StandardScaler, normalize

from b2m_torch import ActiveLearner, Prediction
from b2m_torch.evaluation.metrics import METRICS, calibration_error, evaluate
from b2m_torch.evaluation.simulation import Split, simulate
from b2m_torch.models.decisions import GOALS, f1_thresholds
from b2m_torch.studies.inputs import on_axes

BATCH_SIZE = 25
COLUMNS = METRICS | {"ece": "ECE", "joint_loss": "Joint loss", "micro_f1": "Micro F1", "macro_f1": "Macro F1"}
LOWER_IS_BETTER = ["log_loss", "ece", "joint_loss"]


def score(y: np.ndarray, prediction: Prediction, tags: np.ndarray) -> dict[str, float]:
    p = prediction.probabilities.numpy()
    return evaluate(y, p) | {
        "ece": calibration_error(y, p),
        "joint_loss": -prediction.log_prob(y).mean().item(),
        **{f"{mean}_f1": f1_score(y, tags, average=mean, zero_division=0) for mean in ("micro", "macro")},
    }


def learner(split: Split, seed: int, budget: int, *, picks: bool) -> dict[str, float]:
    learner = ActiveLearner(split.pool, split.pool_labels.shape[1], seed=seed)
    for _ in simulate(learner, split, budget, BATCH_SIZE, initial=0 if picks else budget):
        pass
    return score(split.test_labels, learner.model(split.test), learner.predict(split.test).numpy())


def logistic(split: Split, _: int, budget: int, *, has_axes: bool) -> dict[str, float]:
    """One-vs-rest on random rows, with thresholds chosen as ours are. Each figure is that of the best C on the test."""
    if has_axes:
        pool, test = (split := on_axes(split)).pool, split.test
    else:
        scaler = (TfidfTransformer() if sparse.issparse(split.pool) else StandardScaler()).fit(split.pool)
        pool, test = (normalize(scaler.transform(rows)) for rows in (split.pool, split.test))
    x, unlabelled, test = protocol.in_span(pool[:budget], pool[budget:], test)
    y, scores = split.pool_labels[:budget].astype(int), []
    for c in (1, 3, 10, 30, 100):
        with warnings.catch_warnings(action="ignore"):  # about labels with no positive
            model = OneVsRestClassifier(LogisticRegression(C=c, max_iter=300)).fit(x, y)
        rest, held_out = (
            Prediction.independent(np.where(y.any(0), model.predict_proba(rows), 0.5 / (len(y) + 1)))
            for rows in (unlabelled if len(unlabelled) else x, test)
        )
        tags = held_out.probabilities > f1_thresholds(rest.probabilities, GOALS["f1"])
        scores.append(score(split.test_labels, held_out, tags.numpy() & y.any(0)))
    table = pd.DataFrame(scores)
    return table.max().to_dict() | table[LOWER_IS_BETTER].min().to_dict()


METHODS = {
    "Default": partial(learner, picks=True),
    "Random rows": partial(learner, picks=False),
    "Logistic": partial(logistic, has_axes=False),
    "With axes": partial(logistic, has_axes=True),
}


def main() -> None:
    parser = protocol.arguments(__doc__)
    parser.add_argument("--budget", type=int, default=500)
    options = parser.parse_args()
    cases = [*((name, options.budget) for name in METHODS), ("With axes", 2 * options.budget)]
    protocol.print_header(["Data", "Method, labels", *COLUMNS.values()])
    for data in map(protocol.read, options.datasets):
        for name, n in cases:
            means = pd.DataFrame(METHODS[name](protocol.split(data, seed), seed, n) for seed in options.seeds).mean()
            cells = (f"{means[key]:.{4 if key == 'ece' else 2 if 'loss' in key else 3}f}" for key in COLUMNS)
            protocol.print_row(data.name, f"{name}, {n}", *cells)


if __name__ == "__main__":
    main()
