import math
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn.ensemble import RandomForestClassifier
from torch.utils.data import DataLoader, Dataset, StackDataset, TensorDataset

from b2m_torch import GPB2M, ActiveLearner, DataWarning, InputError, Prediction, make_strategy


@pytest.fixture
def learner(documents):
    x, y = documents
    learner = ActiveLearner(x, 6)
    learner.teach(range(20), y[:20])
    return learner


class MeanModel:
    fits = 0

    def fit(self, x, y, *, unlabeled=None):
        self.x, self.pool, self.rates, self.fits = x, unlabeled, y.mean(0), self.fits + 1

    def __call__(self, x):
        return Prediction.independent(self.rates.expand(len(x), -1))


class LongestRows:
    def select(self, state, n):
        return state.best(torch.tensor(state.pool[state.candidates].sum(1)), n)


def test_it_predicts_before_any_labels(documents):
    assert (ActiveLearner(documents[0], 6).predict_proba(documents[0]) == 0.5).all()


def test_it_predicts_as_the_model_fitted_directly(learner, documents):
    x, y = documents
    assert torch.equal(learner.predict_proba(x), GPB2M().fit(x[:20], y[:20], unlabeled=x).predict_proba(x))


def test_asking_changes_nothing_and_excluded_rows_are_passed_over(learner):
    first = learner.query(5)
    assert learner.query(5).tolist() == first.tolist()
    assert not set(learner.query(5, exclude=first)) & set(first)


def test_the_seed_decides_the_first_batch(documents):
    first, again, other = (ActiveLearner(documents[0], 6, model="b2m_paper", seed=s).query(9) for s in (0, 0, 1))
    assert first.tolist() == again.tolist() != other.tolist()


def test_the_papers_strategy_takes_the_highest_scores(documents):
    x, y = documents
    learner = ActiveLearner(x, 6, strategy="label_covariance")
    learner.teach(range(40), y[:40])
    best = 40 + learner.model(x[40:]).covariance().logdet().topk(3).indices
    assert set(learner.query(3)) == set(best.tolist())


@pytest.mark.parametrize(
    ("rows", "y", "message"),
    [
        ([30, 240], np.zeros((2, 6)), "from 0 to 239"),
        ([-1], np.zeros((1, 6)), "not -1"),
        ([30, 30], np.zeros((2, 6)), "more than once"),
        ([0.5], np.zeros((1, 6)), "whole numbers"),
        ([True, False], np.zeros((2, 6)), "whole numbers"),
        ([30], np.zeros((1, 5)), r"shape \(1, 6\)"),
        ([0, 30], [[1] * 6, [2] * 6], "0, 1 or NaN"),
    ],
)
def test_a_refused_teach_leaves_the_learner_as_it_was(learner, rows, y, message):
    before = learner.labelled.tolist(), learner.labels.tolist(), learner.query(3).tolist()
    with pytest.raises(InputError, match=message):
        learner.teach(rows, y)
    assert (learner.labelled.tolist(), learner.labels.tolist(), learner.query(3).tolist()) == before


def test_teaching_a_row_again_replaces_its_labels(documents):
    learner = ActiveLearner(documents[0], 1, model="frequency")
    learner.teach([9, 4], [[0], [math.nan]])
    assert learner.predict_proba(documents[0][:1]) == 0.25
    learner.teach(torch.tensor([7, 4]), [[0], [1]])
    assert (learner.labelled.tolist(), learner.labels.tolist()) == ([9, 4, 7], [[0], [1], [0]])
    assert learner.predict_proba(documents[0][:1]) == 0.375


def test_a_loader_is_the_same_pool_as_its_array(learner, documents):
    x, y = documents
    from_loader = ActiveLearner(DataLoader(torch.tensor(x), batch_size=50), 6)
    from_loader.teach(range(20), y[:20])
    assert from_loader.query(5).tolist() == learner.query(5).tolist()


@pytest.mark.parametrize("convert", [np.asarray, torch.tensor, pd.DataFrame])
def test_a_users_model_gets_the_users_type_and_is_fitted_once_for_many_teachings(documents, convert):
    pool, model = convert(documents[0]), MeanModel()
    learner = ActiveLearner(pool, 1, model=model)
    for row in range(4):
        learner.teach([row], [[row == 0]])
    assert len(learner.query(2)) == 2
    assert (learner.predict_proba(pool) == 0.25).all()
    assert learner.predict(pool).all()  # with nothing to go on, tagging every row is best for F1
    assert not learner.predict(pool, threshold=0.5).any()
    assert (type(model.x), len(model.x), len(model.pool), model.fits) == (type(pool), 4, 240, 1)


def test_a_users_strategy_is_used_and_checked(documents):
    x, _ = documents
    assert x[ActiveLearner(x, 6, strategy=LongestRows()).query(1)].sum() == x.sum(1).max()
    repeats = type("Repeats", (), {"select": lambda self, state, n: [0] * n})()
    with pytest.raises(InputError, match="2 different rows"):
        ActiveLearner(x, 6, strategy=repeats).query(2)


def test_a_misspelt_name_gets_the_nearest(documents):
    with pytest.raises(InputError, match="Did you mean 'random'"):
        ActiveLearner(documents[0], 6, strategy="randon")


def test_a_saved_learner_continues_as_it_would_have(documents, tmp_path):
    x, y = documents
    strategy = make_strategy("label_covariance", eta=1e3)
    learner = ActiveLearner(x, 6, model=GPB2M.paper(n_components=3), strategy=strategy, seed=4)
    learner.teach(range(20), y[:20])
    learner.save(tmp_path / "learner.pt")
    loaded = ActiveLearner.load(tmp_path / "learner.pt", x)
    assert loaded.query(5).tolist() == learner.query(5).tolist()
    assert torch.equal(loaded.predict_proba(x), learner.predict_proba(x))
    for other_pool in (x[::-1], x[:10]):
        with pytest.raises(InputError, match="another pool"):
            ActiveLearner.load(tmp_path / "learner.pt", other_pool)


def test_a_users_model_is_not_saved_but_passed_in_again(documents, tmp_path):
    learner = ActiveLearner(documents[0], 1, model=MeanModel())
    learner.teach([3], [[1]])
    learner.save(tmp_path / "learner.pt")
    with pytest.raises(InputError, match="model="):
        ActiveLearner.load(tmp_path / "learner.pt", documents[0])
    assert ActiveLearner.load(tmp_path / "learner.pt", documents[0], model=MeanModel()).model.rates == 1


def test_single_cells_leave_the_rows_other_labels(documents):
    learner, nan = ActiveLearner(documents[0], 3), math.nan
    learner.teach([5], [[1, 0, nan]])
    learner.teach_cells([5, 9, 9], [2, 0, 1], [1, 0, 1])
    learner.teach_cells([5, 7], 0, nan)
    assert learner.labelled.tolist() == [5, 9, 7]
    np.testing.assert_array_equal(learner.labels, [[nan, 0, 1], [0, 1, nan], [nan] * 3])
    for cells, message in [((5, 3, 1), "from 0 to 2"), (([5, 5], 1, 0), "more than once"), ((5, 1, 2), "0, 1 or NaN")]:
        with pytest.raises(InputError, match=message):
            learner.teach_cells(*cells)


@pytest.mark.parametrize("strategy", ["variance_reduction", "entropy", "mutual_information", "random"])
def test_a_partly_labelled_row_is_offered_again_on_request(documents, strategy):
    x, y = documents[0][:12], documents[1][:12]
    learner = ActiveLearner(x, 6, strategy=strategy)
    learner.teach(range(10), y[:10])
    learner.teach_cells([3, 4], 2, math.nan)
    assert set(learner.query(9)) == {10, 11}
    assert set(learner.query(3, partly_labelled=True, exclude=[4])) == {3, 10, 11}


class Brightness:
    """Reads its items from a data set, as a network would."""

    def fit(self, x, y, *, unlabeled=None):
        self.sizes = len(x), len(unlabeled)

    def __call__(self, x):
        return Prediction.independent([[float(np.mean(np.asarray(x[n][0])))] for n in range(len(x))])


@pytest.mark.parametrize("wrap", [TensorDataset, torch.clone, lambda x: DataLoader(TensorDataset(x), batch_size=3)])
def test_images_are_a_pool_for_a_users_model(wrap, tmp_path):
    images = torch.linspace(0, 1, 11)[:, None, None, None].expand(11, 3, 4, 4)
    learner = ActiveLearner(wrap(images), 1, model=Brightness())
    assert len(learner.query(2)) == 2
    learner.teach([0, 10], [[0], [1]])
    learner.save(tmp_path / "learner.pt")
    learner = ActiveLearner.load(tmp_path / "learner.pt", wrap(images), model=Brightness())
    assert (learner.query(1).tolist(), learner.model.sizes) == ([5], (2, 11))
    assert learner.predict(images).shape == (11, 1)
    with pytest.raises(InputError, match="'entropy'"):
        ActiveLearner(wrap(images), 1, model=Brightness(), strategy="variance_reduction").query(1)


@pytest.mark.parametrize("strategy", ["variance_reduction", "entropy", "bald", "cvirs"])
def test_a_fitted_model_is_used_until_the_first_teach(documents, strategy):
    x, y = documents
    model = GPB2M().fit(x[:50], y[:50])
    before, learner = model.predict_proba(x), ActiveLearner(x, 6, model=model, strategy=strategy)
    assert torch.equal(learner.predict_proba(x), before)
    assert torch.equal(learner.predict(x), model.predict(x))
    is_blind = learner.query(9).tolist() == ActiveLearner(x, 6, strategy=strategy).query(9).tolist()
    assert is_blind == (strategy in ("bald", "cvirs"))  # which need the labels themselves
    learner.teach([0, 1], y[:2])
    assert len(learner.model.labels) == 2


def test_a_fitted_classifier_is_used_too_but_not_a_fit_to_other_labels(documents):
    x, y = documents
    forest = RandomForestClassifier(5, random_state=0).fit(x, y)
    assert (ActiveLearner(x, 6, model=forest).predict_proba(x).round().numpy() == y).mean() > 0.9
    with pytest.warns(DataWarning, match="not used"):
        assert (ActiveLearner(x, 5, model=GPB2M().fit(x[:9], y[:9])).predict_proba(x) == 0.5).all()


class Pictures(Dataset):
    """Items that PyTorch cannot batch."""

    def __init__(self, shades, noise=lambda: 0):
        self.shades, self.noise = shades, noise

    def __len__(self):
        return len(self.shades)

    def __getitem__(self, position):
        return Image.new("F", (2, 2), self.shades[position] + self.noise()), 0


@pytest.mark.parametrize(
    "pool_of",
    [
        lambda shades: TensorDataset(torch.tensor(shades).view(-1, 1, 1)),
        lambda shades: np.reshape(shades, (-1, 1, 1)),
        lambda shades: StackDataset(graph=[SimpleNamespace(nodes=torch.tensor(shade)) for shade in shades]),
        Pictures,
        lambda shades: Pictures(shades, noise=lambda: torch.rand(1).item()),
    ],
)
def test_a_users_model_refuses_its_pool_of_items_in_another_order(pool_of, tmp_path):
    learner = ActiveLearner(pool_of([0.1, 0.2, 0.3]), 1, model=Brightness())
    learner.teach([0, 1], [[0], [1]])
    learner.save(path := tmp_path / "learner.pt")
    assert ActiveLearner.load(path, pool_of([0.1, 0.2, 0.3, 0.4]), model=Brightness()).labelled.tolist() == [0, 1]
    with pytest.raises(InputError, match="another order"):
        ActiveLearner.load(path, pool_of([0.3, 0.2, 0.1]), model=Brightness())


def test_items_that_never_repeat_do_not_lock_their_labels_away(tmp_path):
    pool = Pictures([0.1, 0.2], noise=np.random.default_rng(0).random)
    learner = ActiveLearner(pool, 1, model=Brightness())
    learner.teach([1], [[1]])
    with pytest.warns(DataWarning, match="known by their positions"):
        learner.save(tmp_path / "learner.pt")
    assert ActiveLearner.load(tmp_path / "learner.pt", pool, model=Brightness()).labelled.tolist() == [1]
