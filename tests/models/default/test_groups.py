import numpy as np
import pytest
import torch
from problems import topics
from torch.testing import assert_close

from b2m_torch import GPB2M, ActiveLearner, InputError, load, make_model
from b2m_torch.models.default import group_blend

X = topics(400, n_labels=5)[0]
CLASSES = np.argmax([X[:, topic::5].sum(1) for topic in range(5)], axis=0)
Y = np.column_stack([np.eye(5)[CLASSES], X[:, 0] > 0])
GROUP = [0, 1, 2, 3, 4]


def test_the_regression_is_a_gaussian_process_and_leaves_each_row_out():
    x, y = torch.randn(12, 3, dtype=torch.float64, generator=torch.manual_seed(0)), torch.eye(3).double().repeat(4, 1)
    gram, r, y[5] = (-torch.cdist(x, x).square() / 2).exp(), y - y[torch.arange(12) != 5].mean(0), torch.nan
    coefficients, left_out = group_blend.regression(gram, gram, y)

    def mean_given(rows):
        noisy = gram[rows][:, rows] + group_blend.NOISE * torch.eye(len(rows))
        return gram[:, rows] @ torch.linalg.solve(noisy, r[rows])

    known = [row for row in range(12) if row != 5]
    assert_close(gram @ coefficients, mean_given(known), atol=1e-4, rtol=0)
    expected = torch.stack([mean_given([other for other in known if other != row])[row] for row in range(12)])
    assert_close(left_out, expected, atol=1e-4, rtol=0)


def test_the_blend_is_at_the_mode_of_a_softmax_with_partly_known_rows():
    terms, y = torch.randn(30, 6, 5, generator=torch.manual_seed(0)).double(), torch.tensor(Y[:30])
    y[:5, :5] = torch.tensor([0, 0, *[torch.nan] * 3])
    weights, levels = (part.requires_grad_() for part in group_blend.softmax_mode(terms, y, torch.ones(6), [GROUP]))
    p, (mean, deviation) = (levels + terms @ weights)[:, :5].softmax(1), torch.tensor(group_blend.PRIOR).T
    log_prior = (
        -((weights - mean) / deviation).square().sum() - ((levels - 1) / group_blend.LEVEL_DEVIATION).square().sum()
    )
    ((p * y[:, :5].nan_to_num(1.0)).sum(1).log().sum() + log_prior / 2).backward()
    assert max(weights.grad.abs().max(), levels.grad.abs().max()) < 0.01


@pytest.mark.parametrize("name", ["b2m", "b2m_paper", "br_logistic", "frequency"])
def test_any_model_gives_one_label_of_a_group_and_keeps_that_in_its_file(name, tmp_path):
    make_model(name).fit(X[:60], Y[:60], unlabeled=X, groups=[GROUP]).save(tmp_path / "model.pt")
    model = load(tmp_path / "model.pt")
    p = model.predict_proba(X)
    assert_close(p[:, GROUP].sum(1), torch.ones_like(p[:, 0]))
    assert_close(model(X).probabilities, p, atol=1e-5, rtol=0)
    assert (model.predict(X)[:, GROUP].sum(1) == 1).all()
    assert (model(X).sample(5)[..., GROUP].sum(2) == 1).all()


def test_a_model_that_knows_the_group_has_a_lower_loss_than_one_that_is_normalised():
    def loss(**options):
        p = GPB2M().fit(X[:150], Y[:150], unlabeled=X, **options).predict_proba(X[150:])[:, GROUP].numpy()
        return -np.log((p / p.sum(1, keepdims=True))[np.arange(250), CLASSES[150:]]).mean()

    assert loss(groups=[GROUP]) < loss()


def test_a_learner_keeps_its_groups_and_refuses_answers_that_break_them(tmp_path):
    learner = ActiveLearner(X, 6, groups=[GROUP])
    learner.teach(rows := learner.query(20), Y[rows])
    with pytest.raises(InputError, match="2 labels of the group"):
        learner.teach_cells(rows[0], (CLASSES[rows[0]] + 1) % 5, 1)
    learner.save(tmp_path / "learner.pt")
    assert (ActiveLearner.load(tmp_path / "learner.pt", X).predict(X)[:, GROUP].sum(1) == 1).all()


@pytest.mark.parametrize("groups", [[[0]], [[0, 1], [1, 2]], [[0, 6]], [0, 1], [["a", "b"]]])
def test_impossible_groups_are_refused(groups):
    with pytest.raises(InputError, match="group"):
        GPB2M().fit(X[:9], Y[:9], groups=groups)


def test_the_strategy_doubts_a_close_second_more_than_a_long_tail():
    learner = ActiveLearner(np.array([[0.0], [1.0], [-1.0]]), 5, groups=[GROUP])
    learner.teach([0], [[1, 0, 0, 0, 0]])
    state, p = learner.state(), torch.tensor([[1, 0, 0, 0, 0], [0.5, 0.5, 0, 0, 0], [0.4, 0.15, 0.15, 0.15, 0.15]])
    state.probabilities = lambda rows: p[rows]
    assert learner.strategy.select(state, 1).tolist() == [1]
    state.groups = []
    assert learner.strategy.select(state, 1).tolist() == [2]
