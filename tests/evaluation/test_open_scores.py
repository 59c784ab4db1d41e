import numpy as np
import pytest

from b2m_torch.evaluation.open_scores import Cells, open_scores
from b2m_torch.evaluation.sample import Sample

N_ITEMS, N_DRAWN = 600, 150


def after_a_hunt(seed, n_left):
    """One tag that the model gives well. After the audit, a hunt has judged all but `n_left` wrongly given ones."""
    rng = np.random.default_rng(seed)
    true = rng.random(N_ITEMS) < 0.4
    given = true & (rng.random(N_ITEMS) < 0.8)
    left = N_DRAWN + np.flatnonzero(~true[N_DRAWN:])[:n_left]
    is_open = ~given & (np.arange(N_ITEMS) >= N_DRAWN)
    given[left] = True
    y = np.where(is_open, np.nan, true)
    columns = given, np.where(given, 0.9, 0.1), y, is_open, np.zeros(N_ITEMS, bool)
    sample = Sample(np.arange(N_DRAWN), np.full(N_ITEMS, N_DRAWN), np.zeros(N_ITEMS, bool))
    return open_scores(Cells(*(column[:, None] for column in columns)), sample, ["tag"])


@pytest.mark.parametrize("n_left", [0, 1])
def test_where_a_hunt_has_left_no_hit_the_recall_of_the_rest_can_be_zero(n_left):
    for seed in range(10):
        found = after_a_hunt(seed, n_left)
        for figures in (found["overall"], found["tags"]["tag"]):
            assert figures["recall"]["low"] == figures["f1"]["low"] == 0
            assert figures["recall"]["high"] < 0.2
            assert (figures["precision"] is None) == (n_left == 0)
