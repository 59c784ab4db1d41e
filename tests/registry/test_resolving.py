import itertools

import pytest
from sklearn.linear_model import LogisticRegression

from b2m_torch import ActiveLearner, InputError
from b2m_torch.registry.names import MODELS, STRATEGIES

WORKS_ONLY_WITH = {"label_covariance": ["b2m", "b2m_paper", "cbm"], "target_entropy": ["cs_bpca_gp", "mogp"]}


@pytest.mark.parametrize(("model", "strategy"), list(itertools.product(MODELS, STRATEGIES)))
def test_a_pair_picks_rows_or_is_refused_with_those_that_would(model, strategy, documents):
    x, y = documents[0][:30], documents[1][:12]
    if model in WORKS_ONLY_WITH.get(strategy, MODELS):
        learner = ActiveLearner(x, 6, model=model, strategy=strategy)
        learner.teach(range(12), y)
        assert len(set(learner.query(3)) - set(range(12))) == 3
    else:
        with pytest.raises(InputError, match=f"one of {', '.join(WORKS_ONLY_WITH[strategy])}; or {model} with .*mmc"):
            ActiveLearner(x, 6, model=model, strategy=strategy)


@pytest.mark.parametrize("strategy", WORKS_ONLY_WITH)
def test_a_scikit_learn_classifier_has_probabilities_only(strategy, documents):
    with pytest.raises(InputError, match="a scikit-learn classifier does not have"):
        ActiveLearner(documents[0], 6, model=LogisticRegression(), strategy=strategy)


def test_a_users_strategy_can_refuse_a_model(documents):
    class NeedsMargins:
        def check_model(self, model):
            if not hasattr(model, "decision_function"):
                raise InputError("No margins.")

        def select(self, state, n):
            return state.random(n)

    assert len(ActiveLearner(documents[0], 6, model="br_svm", strategy=NeedsMargins()).query(2)) == 2
    with pytest.raises(InputError, match="No margins"):
        ActiveLearner(documents[0], 6, strategy=NeedsMargins())
