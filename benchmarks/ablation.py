"""The default model with one ingredient taken away at a time, on the same random training rows."""

from dataclasses import replace

import pandas as pd
import protocol

from b2m_torch import GPB2M
from b2m_torch.evaluation.metrics import METRICS, evaluate
from b2m_torch.features.covariance import rbf
from b2m_torch.features.embedding import LENGTH_SCALE

# Each is (options of GPB2M, changes to its hyperparameters).
ABLATIONS = {
    "Default": ({}, {}),
    "Plain RBF kernel on the prepared features": ({"kernel": rbf(LENGTH_SCALE)}, {}),
    "No principal axes": ({}, {"row_shares": (1.0,)}),
    "Share fixed at ½, not chosen by the evidence": ({}, {"row_shares": (0.5,)}),
    "No feature stretch": ({}, {"count_relevance": 0, "measurement_relevance": 0}),
    "No length block": ({}, {"length_weight": 0}),
    "Plain idf": ({}, {"idf_power": 1}),
    "Beta(1, 1) prior": ({"prior": (1, 1)}, {}),
    "One mixture": ({"n_mixtures": 1}, {}),
    "Label-wise outputs only": ({}, {"label_share": 1.0}),
    "No label coupling": ({}, {"coupling": 0}),
    "No keywords": ({}, {"keyword_weight": 0}),
    "Mixtures only": ({"label_wise": False}, {}),
    "One mixture only": ({"label_wise": False, "n_mixtures": 1}, {}),
    "One mixture only, augmented inference": ({"inference": "augmented"}, {}),
}


def main() -> None:
    parser = protocol.arguments(__doc__)
    parser.add_argument("--budget", type=int, default=500)
    arguments = parser.parse_args()
    n, sets = arguments.budget, map(protocol.read, arguments.datasets)
    splits = [(seed, protocol.split(data, seed)) for data in sets for seed in arguments.seeds]
    protocol.print_header(["Model", *METRICS.values()])
    for name, (options, changes) in ABLATIONS.items():
        scores = []
        for seed, split in splits:
            model = GPB2M(seed=seed, **options)
            for part in (model.kernel, model.head) if changes else ():
                own = {name: value for name, value in changes.items() if hasattr(part.hyperparameters, name)}
                part.hyperparameters = replace(part.hyperparameters, **own)
            model.fit(split.pool[:n], split.pool_labels[:n], unlabeled=split.pool)
            scores.append(evaluate(split.test_labels, model.predict_proba(split.test).numpy()))
        protocol.print_row(name, *pd.DataFrame(scores).mean().map("{:.3f}".format))


if __name__ == "__main__":
    main()
