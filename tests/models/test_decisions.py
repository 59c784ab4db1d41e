import itertools

import pytest
import torch

from b2m_torch import make_model
from b2m_torch.models.decisions import GOALS, f1_thresholds


def expected_f1(p, threshold, macro_weight):
    tags = p > threshold
    hits, size = (p * tags).sum(0), tags.sum(0) + p.sum(0)
    return macro_weight * (2 * hits / size).mean() + (1 - macro_weight) * 2 * hits.sum() / size.sum()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("macro_weight", GOALS.values())
def test_thresholds_match_a_search_over_all_of_them(seed, macro_weight):
    p = torch.rand(12, 3, generator=torch.Generator().manual_seed(seed)) ** 3 * torch.tensor([1, 0.4, 0.02])
    choices = itertools.product(*torch.cat([p, torch.zeros(1, 3)]).T)
    best = max(expected_f1(p, torch.stack(choice), macro_weight) for choice in choices)
    assert expected_f1(p, f1_thresholds(p, macro_weight), macro_weight) == pytest.approx(best.item(), abs=1e-3)


def test_a_hopeless_label_is_not_given_to_every_row_by_default():
    p = torch.stack([torch.linspace(0, 1, 500), torch.full((500,), 0.002)], dim=1)
    assert not (p > f1_thresholds(p, GOALS["f1"]))[:, 1].any()
    assert (p > f1_thresholds(p, GOALS["macro_f1"]))[:, 1].all()


def test_logistic_thresholds_with_no_unlabelled_rows_are_not_those_of_its_own_fit(documents):
    x, y = documents
    alone, with_pool = (make_model("br_logistic", C=300).fit(x[:45], y[:45], unlabeled=pool) for pool in (None, x))
    own_fit = f1_thresholds(alone.predict_proba(x[:45]), GOALS["micro_f1"]).mean()
    found, wanted = (model.thresholds("micro_f1").mean() for model in (alone, with_pool))
    assert abs(found - wanted) < abs(own_fit - wanted) / 2
