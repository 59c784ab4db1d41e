"""Log loss and accuracy for groups of which exactly one tag applies, on collections whose tags.csv has groups.

A third of the items is held out. Figures are means over the groups and the seeds.
"""

import argparse
import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import protocol
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from tagging import Case

from b2m_torch import ActiveLearner
from b2m_torch.evaluation.simulation import Split
from b2m_torch.features.featuriser import Featuriser
from b2m_torch.studies.inputs import on_axes, tag_items


def score(p: np.ndarray, y: np.ndarray, groups: list[list[int]]) -> np.ndarray:
    right = [(p[:, group] * y[:, group]).sum(1) / p[:, group].sum(1) for group in groups]
    is_hit = [p[:, group].argmax(1) == y[:, group].argmax(1) for group in groups]
    return np.array([-np.log(np.clip(right, 1e-6, 1)).mean(), np.mean(is_hit)])


def learners(split: Split, groups: list[list[int]], seed: int, budgets: list[int]) -> Iterator[ActiveLearner]:
    learner = ActiveLearner(split.pool, split.pool_labels.shape[1], groups=groups, seed=seed)
    while len(learner.labelled) < max(budgets):
        learner.teach(rows := learner.query(25), split.pool_labels[rows])
        if len(learner.labelled) in budgets:
            yield learner


def multinomial(case: Case, seed: int, picked: np.ndarray) -> np.ndarray:
    """Scores for each setting: C, the hints' scale, and whether each tag's text is one more example.

    It gets our picks, and the rows as our kernel sees them, beside the hints.
    """
    (pool, test), featuriser = case.rows(seed), Featuriser(case.tags, case.encoder)
    rows = featuriser(case.items[pool])
    others = featuriser(case.items[test] + tag_items(case.tags, case.items, None))
    embedded, scores = on_axes(Split(rows, case.y[pool], others, case.y[test])), []
    hints = np.vstack([part.hints.scores @ part.hints.prior[:, 0] for part in (rows, others)])
    y, tested = np.vstack([case.y[pool], case.y[test], np.eye(len(case.tags))]), len(pool) + np.arange(len(test))
    for scale, has_tags in product((0, 0.02, 0.05), (False, True)):
        x = sparse.hstack([sparse.vstack([embedded.pool, embedded.test]), scale * hints], "csr")
        seen = np.r_[picked, len(pool) + len(test) : len(y)] if has_tags else picked
        known, held_out = protocol.in_span(x[seen], x[tested])
        for c in (10, 30, 100, 300):
            p = np.full((len(test), len(case.tags)), 0.1 / len(seen))  # for a tag with no example
            for group in map(np.array, case.groups):
                is_used = y[seen][:, group].any(1)
                model = LogisticRegression(C=c, max_iter=300).fit(known[is_used], y[seen][is_used][:, group].argmax(1))
                p[:, group[model.classes_]] = model.predict_proba(held_out)
            scores.append(score(p, case.y[test], case.groups))
    return np.array(scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--encoder")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--budgets", nargs="+", type=int, default=[100, 500])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    protocol.print_header(["Data", "Answers", "Method", "Log loss", "Accuracy"])
    for folder in arguments.folders:
        case, results = Case(folder, arguments.encoder), []
        for seed, groups in product(arguments.seeds, (case.groups, [])):
            for learner in learners(split := case.split(seed), groups, seed, arguments.budgets):
                own = score(learner.predict_proba(split.test).numpy(), split.test_labels, case.groups)
                results.append((len(learner.labelled), "With groups" if groups else "No groups, normalised", *own))
                if groups:
                    tuned = multinomial(case, seed, learner.labelled)
                    results.append((len(learner.labelled), "Multinomial", tuned[:, 0].min(), tuned[:, 1].max()))
        for (n, method), row in pd.DataFrame(results).groupby([0, 1]).mean().iterrows():
            protocol.print_row(folder.name, n, method, *row.map("{:.3f}".format))


if __name__ == "__main__":
    main()
