"""The default model with one ingredient taken away at a time, on the same random training rows.

A data set may be a collection's folder. Changes are in thousandths, with their standard errors over the seeds.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
import protocol
from tagging import Case, on_random_rows

from b2m_torch import GPB2M
from b2m_torch.evaluation.metrics import METRICS
from b2m_torch.models.default.blend import BLEND_PRIOR, FIXED

OFF = (0, FIXED)

# Each is (options of GPB2M, changes to its hyperparameters).
ABLATIONS = {
    "Default": ({}, {}),
    "No principal axes": ({}, {"count_share": 1.0, "long_tail_share": 1.0, "table_share": 1.0}),
    "No length block": ({}, {"length_weight": 0}),
    "Plain idf": ({}, {"idf_power": 1}),
    "No stretch of measurements": ({}, {"measurement_relevance": 0}),
    "Beta(1, 1) prior": ({"prior": (1, 1)}, {}),
    "One mixture": ({"n_mixtures": 1}, {}),
    "No mixtures in the blend": ({}, {"blend": BLEND_PRIOR._replace(mixtures=OFF)}),
    "No keywords": ({}, {"blend": BLEND_PRIOR._replace(keywords=OFF)}),
    "No crowding": ({}, {"blend": BLEND_PRIOR._replace(crowding=OFF)}),
    "Blend weights not learned": ({}, {"blend": BLEND_PRIOR._make((mean, FIXED) for mean, _ in BLEND_PRIOR)}),
    "Mixtures only": ({"label_wise": False}, {}),
    "One mixture only, augmented inference": ({"inference": "augmented"}, {}),
}


def main() -> None:
    parser = protocol.arguments(__doc__)
    parser.add_argument("--budget", type=int, default=500)
    arguments = parser.parse_args()
    splits = []
    for source in arguments.datasets:
        make = (
            Case(Path(source), None).split if Path(source).is_dir() else partial(protocol.split, protocol.read(source))
        )
        splits += [(seed, make(seed)) for seed in arguments.seeds]

    protocol.print_header(["Model", *METRICS.values()])
    default = None
    for name, (options, changes) in ABLATIONS.items():
        scores = []
        for seed, split in splits:
            model = GPB2M(seed=seed, **options)
            for part in (model.kernel, model.head) if changes else ():
                own = {name: value for name, value in changes.items() if hasattr(part.hyperparameters, name)}
                part.hyperparameters = replace(part.hyperparameters, **own)
            scores.append(on_random_rows(split, arguments.budget, seed, model))
        by_seed = pd.DataFrame(scores).groupby([seed for seed, _ in splits]).mean()
        if default is None:
            default = by_seed
            protocol.print_row(name, *default.mean().map("{:.3f}".format))
        else:
            change = 1000 * (by_seed - default)
            protocol.print_row(name, *map("{:+.0f} ± {:.0f}".format, change.mean(), change.sem()))


if __name__ == "__main__":
    main()
