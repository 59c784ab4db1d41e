"""What every named strategy promises."""

import math

import numpy as np
import pytest

from b2m_torch import ActiveLearner
from b2m_torch.registry.names import MODELS, STRATEGIES

pytestmark = pytest.mark.parametrize("strategy", STRATEGIES)


def new_learner(x, n_labels, strategy):
    """With a model whose default it is, if there is one."""
    model = next((name for name, entry in MODELS.items() if entry.strategy == strategy), "br_logistic")
    return ActiveLearner(x, n_labels, model=model, strategy=strategy)


def picks(x, y, strategy, rounds=3):
    learner = new_learner(x, y.shape[1], strategy)
    for _ in range(rounds):
        rows = learner.query(8)
        learner.teach(rows, y[rows])
    return learner.labelled


def test_batches_are_new_rows_from_an_empty_start_and_ignore_the_pools_order(strategy, documents):
    x, y = documents
    rows, order = picks(x, y, strategy), np.random.default_rng(0).permutation(len(x))
    assert len(set(rows)) == 24
    assert order[picks(x[order], y[order], strategy)].tolist() == rows.tolist()


@pytest.mark.parametrize("labels", [0, 1, math.nan])
def test_labels_of_one_class_or_none_still_give_batches(strategy, documents, labels):
    assert len(set(picks(documents[0], np.full((240, 3), labels), strategy))) == 24


def test_one_label_and_one_labelled_row(strategy, documents):
    learner = new_learner(documents[0], 1, strategy)
    learner.teach([0], [[1]])
    assert len(set(learner.query(5)) - {0}) == 5


def test_a_saved_learner_picks_the_same_and_asking_leaves_the_model_alone(strategy, documents, tmp_path):
    x, y = documents
    learner = new_learner(x, 6, strategy)
    learner.teach(range(20), y[:20])
    learner.save(tmp_path / "learner.pt")
    before = learner.predict_proba(x)
    assert ActiveLearner.load(tmp_path / "learner.pt", x).query(4).tolist() == learner.query(4).tolist()
    assert learner.predict_proba(x).equal(before)


def test_copies_are_picked_only_when_nothing_else_is_left(strategy, documents):
    x, y = (np.tile(array[:20], (3, 1)) for array in documents)
    rows = picks(x, y, strategy, rounds=9)
    assert len(set(rows[:20] % 20)) == 20
    assert sorted(rows) == list(range(60))
