"""Label efficiency of the default learner, beside logistic regression, with calibration, joint likelihood and F1."""

import time
import warnings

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
from b2m_torch.evaluation.metrics import METRICS, evaluate
from b2m_torch.evaluation.simulation import Split

BATCH_SIZE = 25
COLUMNS = METRICS | {"ece": "ECE", "joint_loss": "Joint loss", "micro_f1": "Micro F1", "macro_f1": "Macro F1"}
LOWER_IS_BETTER = ["log_loss", "ece", "joint_loss"]


def calibration_error(y: np.ndarray, p: np.ndarray) -> float:
    """Expected calibration error over all (row, label) pairs, in 15 bins of equal width."""
    bins = np.minimum(p.ravel() * 15, 14).astype(int)
    return np.abs(np.bincount(bins, (y - p).ravel())).sum() / y.size


def score(y: np.ndarray, prediction: Prediction, tags: np.ndarray) -> dict[str, float]:
    p = prediction.probabilities.numpy()
    return evaluate(y, p) | {
        "ece": calibration_error(y, p),
        "joint_loss": -prediction.log_prob(y).mean().item(),
        **{f"{mean}_f1": f1_score(y, tags, average=mean, zero_division=0) for mean in ("micro", "macro")},
    }


def learner(split: Split, budget: int, seed: int, strategy: str) -> dict[str, float]:
    learner = ActiveLearner(split.pool, split.pool_labels.shape[1], strategy=strategy, seed=seed)
    rows = learner.query(BATCH_SIZE)
    while len(learner.labelled) < budget:
        start = time.perf_counter()
        learner.teach(rows, split.pool_labels[rows])
        rows = learner.query(BATCH_SIZE)
        model = learner.model if len(learner.labelled) >= budget else None
        seconds = time.perf_counter() - start
    return score(split.test_labels, model(split.test), model.predict(split.test).numpy()) | {"seconds": seconds}


def logistic(split: Split, budget: int) -> dict[str, float]:
    """One-vs-rest on random rows. It is given an advantage: for each figure, the best C on the test rows."""
    scaler = (TfidfTransformer() if sparse.issparse(split.pool) else StandardScaler()).fit(split.pool)
    x, test = normalize(scaler.transform(split.pool[:budget])), normalize(scaler.transform(split.test))
    y, scores = split.pool_labels[:budget].astype(int), []
    for c in (1, 3, 10, 30, 100):
        with warnings.catch_warnings(action="ignore"):  # about labels with no positive
            model = OneVsRestClassifier(LogisticRegression(C=c, max_iter=300)).fit(x, y)
        p = np.where(y.any(0), model.predict_proba(test), 0.5 / (len(y) + 1))
        scores.append(score(split.test_labels, Prediction.independent(p), p > 0.5))
    table = pd.DataFrame(scores)
    return table.max().to_dict() | table[LOWER_IS_BETTER].min().to_dict()


def main() -> None:
    parser = protocol.arguments(__doc__)
    parser.add_argument("--budget", type=int, default=500)
    options = parser.parse_args()
    n = options.budget
    methods = {
        f"Default, {n}": lambda split, seed: learner(split, n, seed, "variance_reduction"),
        f"Random rows, {n}": lambda split, seed: learner(split, n, seed, "random"),
        f"Logistic, {n}": lambda split, seed: logistic(split, n),
        f"Logistic, {2 * n}": lambda split, seed: logistic(split, 2 * n),
    }
    protocol.print_header(["Data", "Method, labels", *COLUMNS.values(), "Last round, s"])
    for data in map(protocol.read, options.datasets):
        for name, run in methods.items():
            means = pd.DataFrame(run(protocol.split(data, seed), seed) for seed in options.seeds).mean()
            cells = (
                f"{means[column]:.{4 if column == 'ece' else 2 if 'loss' in column else 3}f}" for column in COLUMNS
            )
            protocol.print_row(data.name, name, *cells, f"{means['seconds']:.2f}" if "seconds" in means else "")


if __name__ == "__main__":
    main()
