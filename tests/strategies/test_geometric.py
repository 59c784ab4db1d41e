"""The strategies that go by distance, against dense formulas."""

import copy

import numpy as np
import pytest
import torch
from pretend_gpu import PretendGPU, patch_torch
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from b2m_torch import ActiveLearner, InputError, Prediction, Views, make_model, make_strategy
from b2m_torch.strategies import geometry, probcover, typiclust
from b2m_torch.strategies.base import pick

NAMES = ["badge", "coreset", "typiclust", "probcover"]
GENERATOR = np.random.default_rng(0)
X = 2 * GENERATOR.normal(size=(7, 4))[GENERATOR.integers(7, size=150)] + GENERATOR.normal(size=(150, 4))
WEIGHTS = GENERATOR.normal(size=(4, 5))
Y = (X @ WEIGHTS > 0).astype(float)
LABELLED, PENDING = np.arange(6), np.arange(6, 9)


class Linear:
    def fit(self, x, y, *, unlabeled=None):
        pass

    def __call__(self, x):
        return Prediction.independent(torch.from_numpy(np.asarray(x) @ WEIGHTS).sigmoid())


def state_of(x=X, y=Y, model="frequency", pending=PENDING, **options):
    learner = ActiveLearner(x, y.shape[1], model=model)
    learner.teach(LABELLED, y[LABELLED])
    state = learner.state(exclude=pending, **options)
    state.pending = pending
    return state


def picks(name, state, n, **options):
    return pick(make_strategy(name, **options), state, n).tolist()


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(geometry, "CHUNK_VALUES", 2000)
    monkeypatch.setattr(geometry, "ROWS_AT_ONCE", 4)


def farthest_first(x, candidates, n):
    distances = cdist(x, x)
    centres = [*LABELLED, *PENDING]
    for _ in range(n):
        centres.append(candidates[distances[candidates][:, centres].min(1).argmax()])
    return centres[-n:]


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 1e9), (1e28, 0)])
def test_coreset_takes_the_farthest_rows_at_any_scale(scale, offset):
    state = state_of(scale * X + offset)
    assert picks("coreset", state, 30) == farthest_first(X, state.candidates, 30)


@pytest.mark.parametrize("has_views", [False, True])
def test_sparse_rows_and_views_are_measured_in_the_kernels_embedding(documents, has_views):
    counts = sparse.csr_matrix(documents[0][:150])
    state = state_of(Views(words=counts, more=X) if has_views else counts)
    points = state.kernel.of_pool(state.rows, state.device).embed(state.rows)
    embedded = torch.cat([points.rows.to_dense(), points.others], dim=1)
    assert picks("coreset", state, 20) == farthest_first(embedded, state.candidates, 20)


@pytest.mark.parametrize("pending", [PENDING, PENDING[:0]])
@pytest.mark.parametrize("group", [[], [1, 2, 4]])
def test_badge_is_kmeans_plus_plus_on_the_gradients_that_autograd_gives(pending, group):
    y = Y.copy()
    y[:3, :4] = np.nan
    state = state_of(y=y, model=Linear(), pending=pending, partly_labelled=True)
    state.groups = [group] if group else []
    guesses = (X @ WEIGHTS > 0).astype(float)
    if group:
        guesses[:, group] = np.eye(3)[(X @ WEIGHTS)[:, group].argmax(1)]
    is_unknown = np.ones_like(y)
    is_unknown[LABELLED] = np.isnan(y[LABELLED])

    def loss(weights, z, guess, counts):
        return torch.nn.functional.binary_cross_entropy_with_logits(z @ weights, guess, counts, reduction="sum")

    each_row = torch.func.vmap(torch.func.grad(loss), in_dims=(None, 0, 0, 0))
    g = each_row(*map(torch.from_numpy, (WEIGHTS, X, guesses, is_unknown))).flatten(1).numpy()
    generator, candidates = copy.deepcopy(state.generator), state.candidates
    centres = list(pending) or [candidates[np.square(g[candidates]).sum(1).argmax()]]
    while len(centres) < len(pending) + 40:
        squares = cdist(g[candidates], [0 * g[0], *g[centres]], "sqeuclidean").min(1)
        centres.append(generator.choice(candidates, p=squares / squares.sum()))
    assert picks("badge", state, 40) == centres[-40:]


@pytest.mark.parametrize("most_clusters", [1000, 5])
def test_typiclust_takes_typical_rows_of_the_least_covered_and_largest_clusters(monkeypatch, most_clusters):
    monkeypatch.setattr(typiclust, "MAX_CLUSTERS", most_clusters)
    state = state_of()
    rows = np.concatenate([state.candidates, LABELLED, PENDING])
    clusters = np.empty(len(X), int)
    clusters[rows] = KMeans(min(9 + 12, most_clusters), n_init=1, random_state=0).fit_predict(X[rows])
    sizes, chosen = np.bincount(clusters), [*LABELLED, *PENDING]
    for _ in range(12):
        given = np.bincount(clusters[chosen], minlength=len(sizes))
        cluster = min(np.flatnonzero(given < sizes), key=lambda each: (given[each], -sizes[each]))
        members = state.candidates[clusters[state.candidates] == cluster]
        spread = np.sort(cdist(X[members], X[members]))[:, 1:4].sum(1)
        chosen.append(members[np.where(np.isin(members, chosen), np.inf, spread).argmin()])
    assert picks("typiclust", state, 12, n_neighbours=3) == chosen[-12:]


@pytest.mark.parametrize(
    ("x", "radius"), [(X, 1.5), (X * [9, 1, 1, 1], 4), (X.round(), 2)]
)  # a grid has rows at the radius
def test_probcover_covers_the_most_uncovered_rows(x, radius):
    state = state_of(x)
    candidates, centres = state.candidates, [*LABELLED, *PENDING]
    is_near = cdist(x, x[candidates]) <= radius
    for _ in range(12):
        gains = (is_near & ~is_near[centres].any(0)).sum(1)
        centres.append(candidates[gains[candidates].argmax()])
    assert picks("probcover", state, 12, radius=radius) == centres[-12:]


def test_probcovers_radius_is_the_largest_that_leaves_95_percent_of_balls_pure():
    vectors = geometry.Space(state_of()).vectors(np.arange(len(X)))
    clusters, radius = vectors.clusters(5), probcover.pure_radius(vectors, 5)

    def purity(radius):
        return 1 - ((cdist(X, X) <= radius) & (clusters[:, None] != clusters)).any(1).mean()

    assert purity(radius) >= 0.95 > purity(1.0001 * radius)


def test_probcover_goes_on_to_the_far_crowds_once_all_is_covered():
    x = np.concatenate([np.linspace(0, 1, 60), np.linspace(50, 51, 30), np.linspace(-81, -80, 10)])[:, None]
    first, second = picks("probcover", state_of(x), 2, radius=1000)
    assert 60 <= first < 90 <= second


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("x", [X[:40], sparse.csr_matrix(X[:40])])
def test_all_candidates_can_be_picked_even_past_the_limits(monkeypatch, name, x):
    monkeypatch.setattr(geometry, "MAX_HELD_VALUES", 40)
    assert len(set(picks(name, state_of(x), 3))) == 3
    assert sorted(picks(name, state_of(x), 31)) == list(range(9, 40))


@pytest.mark.parametrize("name", NAMES)
def test_different_rows_with_one_vector_are_each_picked_once(monkeypatch, name):
    vectors = geometry.Space.vectors
    monkeypatch.setattr(geometry.Space, "vectors", lambda space, rows: vectors(space, 0 * rows))
    assert sorted(picks(name, state_of(X[:30]), 21)) == list(range(9, 30))


@pytest.mark.parametrize("name", NAMES)
def test_wide_sparse_rows_and_groups_on_a_device(monkeypatch, name):
    x = sparse.random(60, 200_000, density=1e-4, format="csr", random_state=np.random.default_rng(0))
    patch_torch(monkeypatch)
    with PretendGPU():
        learner = ActiveLearner(x, 3, model="frequency", strategy=name, groups=[[0, 1]], device="cuda")
        for _ in range(2):
            rows = learner.query(5)
            learner.teach(rows, np.eye(3)[rows % 2])
    assert len(learner.labelled) == 10


@pytest.mark.parametrize(("name", "option"), [("probcover", "radius"), ("typiclust", "n_neighbours")])
def test_options_are_checked(name, option):
    with pytest.raises(InputError, match=option):
        make_strategy(name, **{option: 0})


@pytest.mark.parametrize("name", NAMES)
def test_a_columns_unit_does_not_decide_the_picks(name):
    first, second = state_of(X * [1024, 1, 1, 1]), state_of(X * [1, 1, 1, 1 / 1024])
    second.candidates = first.candidates  # whose order follows the rows' values
    second.rows.keys = first.rows.keys
    assert picks(name, first, 10) == picks(name, second, 10)


def test_raw_features_keep_their_units():
    x = X * [1024, 1, 1, 1]
    state = state_of(x, model=make_model("br_logistic", features="raw"))
    assert picks("coreset", state, 10) == farthest_first(x, state.candidates, 10)
