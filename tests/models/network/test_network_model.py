import copy
import pickle
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from pretend_gpu import PretendGPU, patch_torch
from safetensors.torch import load, save
from scipy import sparse
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, Dataset, IterableDataset, SubsetRandomSampler, TensorDataset

from b2m_torch import GPB2M, ActiveLearner, InputError, NetworkModel
from b2m_torch.models.network.classifier import Classifier
from b2m_torch.prediction import bernoulli_entropy
from b2m_torch.registry.names import STRATEGIES

GENERATOR = torch.Generator().manual_seed(0)
X = torch.randn(160, 1, 3, 3, generator=GENERATOR)
Y = (X[:, 0, 0] > 0.3).float()
QUICK = {"n_steps": 5, "head": "linear"}


def network(*layers):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return nn.Sequential(nn.Flatten(), nn.Linear(9, 16), nn.ReLU(), *layers)


class Items(Dataset):
    def __init__(self, item):
        self.item = item
        self.n_read = 0

    def __len__(self):
        return len(X)

    def __getitem__(self, row):
        self.n_read += 1
        return self.item(row)


@pytest.mark.parametrize("head", ["b2m", "linear"])
def test_it_learns_and_leaves_the_given_network_and_the_global_generator_alone(head):
    given = network()
    before = copy.deepcopy(given.state_dict())
    generator = torch.get_rng_state()
    model = NetworkModel(given, head=head, n_steps=100).fit(X[:100], Y[:100], unlabeled=X)
    assert (model.predict(X[100:]) == Y[100:]).float().mean() > 0.9
    assert torch.allclose(model(X).probabilities, model.predict_proba(X), atol=1e-5)
    torch.testing.assert_close(given.state_dict(), before)
    assert torch.equal(torch.get_rng_state(), generator)
    assert model.predict_proba(X[:0]).shape == (0, 3)


FORMS = {
    "float64 array": lambda: (X.double().numpy(), Y.numpy()),
    "dataset": lambda: (TensorDataset(X, Y),),
    "shuffling loader": lambda: (DataLoader(TensorDataset(X, Y), batch_size=7, shuffle=True, drop_last=True),),
    "list": lambda: (list(zip(X, Y.tolist(), strict=True)),),
    "dictionaries": lambda: (Items(lambda row: {"image": X[row], "path": "a", "id": row, "Labels": Y[row]}),),
    "dictionaries of lists": lambda: (Items(lambda row: {"x": X[row].tolist(), "y": Y[row].tolist()}),),
    "indexed": lambda: (Items(lambda row: (X[row], Y[row], row)),),
    "labels apart": lambda: (Items(lambda row: (X[row], None)), Y),
    "sparse": lambda: (sparse.csr_matrix(X.flatten(1)), Y),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_same_items_gives_the_same_fit(form):
    wanted = NetworkModel(network(nn.Dropout()), **QUICK).fit(X, Y).predict_proba(X)
    found = NetworkModel(network(nn.Dropout()), **QUICK).fit(*FORMS[form]()).predict_proba(X)
    assert torch.allclose(found, wanted, atol=1e-6)


def test_a_loaders_sampler_keeps_its_rows_back():
    loader = DataLoader(TensorDataset(X, Y), batch_size=8, sampler=SubsetRandomSampler(range(30)))
    found = NetworkModel(network(), **QUICK).fit(loader)
    assert torch.equal(found.head.labels, Y[:30])


class MeanOfTokens(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(6, 8)

    def forward(self, input_ids, attention_mask, labels=None):
        assert labels is None
        return (self.embedding(input_ids) * attention_mask[..., None]).sum(1) / attention_mask.sum(1, keepdim=True)


def test_a_loaders_own_batches_reach_the_network_as_keywords_without_their_labels():
    texts = [torch.tensor([1 + row % 2, 3, 4, 5][: 1 + row % 4]) for row in range(40)]
    y = torch.tensor([[row % 2] for row in range(40)])

    def padded(rows):
        ids = pad_sequence([texts[row] for row in rows], batch_first=True)
        return {"input_ids": ids, "attention_mask": ids > 0, "labels": y[rows], "id": rows}

    loader = DataLoader(range(40), batch_size=16, collate_fn=padded)
    learner = ActiveLearner(loader, 1, model=NetworkModel(MeanOfTokens(), n_steps=60))
    learner.teach(range(20), y[:20])
    assert len(learner.query(3)) == 3
    assert torch.equal(learner.predict(loader, threshold=0.5), y)


def test_the_loss_leaves_out_unknown_labels_and_takes_a_group_as_one_choice():
    classifier = Classifier(network(), nn.Linear(16, 4), groups=[[1, 2, 3]])
    nan = torch.nan
    y = torch.tensor([[1, 0, 1, 0], [nan, nan, nan, nan], [0, 0, nan, nan]])
    logits = classifier(X[:3])
    wanted = binary_cross_entropy_with_logits(logits[[0, 2], 0], y[[0, 2], 0], reduction="sum")
    wanted += cross_entropy(logits[0, 1:], torch.tensor(1))
    wanted -= (1 - logits[2, 1:].softmax(0)[0]).log()
    loss = classifier.loss(X[:3], y)
    assert torch.isclose(loss, wanted / 12)
    loss.backward()
    assert all(parameter.grad.isfinite().all() for parameter in classifier.parameters())


@pytest.mark.parametrize("head", ["b2m", "linear"])
def test_groups_and_unknown_labels_through_a_learner(head):
    y = torch.column_stack([Y[:, 0], 1 - Y[:, 0], Y[:, 1]])
    y[::3, 2] = torch.nan
    learner = ActiveLearner(X, 3, model=NetworkModel(network(), head=head, n_steps=60), groups=[[0, 1]])
    assert learner.predict_proba(DataLoader(X, batch_size=50)).shape == (160, 3)
    learner.teach(range(80), y[:80])
    assert torch.allclose(learner.predict_proba(X)[:, :2].sum(1), torch.ones(160))
    assert (learner.predict(X[80:])[:, 0] == Y[80:, 0]).float().mean() > 0.85
    assert len(learner.query(100, partly_labelled=True)) == 100


def test_a_seed_repeats_a_fit_and_only_a_warm_start_remembers_the_last():
    def twice(**options):
        model = NetworkModel(network(nn.Dropout()), augment=lambda x: x + torch.randn_like(x), **QUICK, **options)
        return [model.fit(X, Y).predict_proba(X) for _ in range(2)]

    first, second = twice()
    assert torch.equal(first, second)
    assert not torch.allclose(first, twice(seed=1)[0])
    warm_first, warm_second = twice(warm_start=True)
    assert torch.equal(warm_first, first)
    assert binary_cross_entropy_with_logits(warm_second.logit(), Y) < binary_cross_entropy_with_logits(first.logit(), Y)


def test_a_users_optimiser_augmentation_and_training_are_used():
    still = NetworkModel(network(), optimiser=lambda parameters: torch.optim.SGD(parameters, lr=0), **QUICK).fit(X, Y)
    assert torch.equal(still.features(X), network()(X))

    flipped = NetworkModel(network(), head="linear", n_steps=100, augment=torch.neg).fit(X, Y)
    assert (flipped.predict(-X, threshold=0.5) == Y).float().mean() > 0.9

    def train(classifier, loader):
        inputs, labels = map(torch.cat, zip(*loader, strict=True))
        assert torch.equal(labels, (inputs[:, 0, 0] > 0.3).float())
        assert len(labels) == len(Y)
        nn.init.zeros_(classifier.layer.weight)
        nn.init.ones_(classifier.layer.bias)

    own = NetworkModel(network(), head="linear", train=train).fit(X, Y)
    assert torch.allclose(own.predict_proba(X), torch.tensor(1.0).sigmoid())


def test_frozen_parts_stay_with_their_batch_norms_and_one_row_is_enough():
    frozen = network(nn.BatchNorm1d(16)).requires_grad_(False)
    model = NetworkModel(nn.Sequential(frozen, nn.Linear(16, 8), nn.BatchNorm1d(8)), **QUICK)
    for n_rows in (1, 33):
        model.fit(X[:n_rows], Y[:n_rows])
        torch.testing.assert_close(model.network[0].state_dict(), frozen.state_dict())


@pytest.mark.parametrize("head", ["b2m", "linear", GPB2M(n_components=3)], ids=["b2m", "linear", "object"])
def test_a_state_dict_restores_it_even_after_inference_mode(head):
    with torch.inference_mode():
        model = NetworkModel(network(nn.BatchNorm1d(16)), head=head, n_steps=5).fit(X[:40].clone(), Y[:40], unlabeled=X)
    other = NetworkModel(network(nn.BatchNorm1d(16)), head=head, n_steps=5)
    other.load_state_dict(load(save(model.state_dict())))
    for restored in (other, pickle.loads(pickle.dumps(model))):
        assert torch.equal(restored.predict_proba(X), model.predict_proba(X))
        assert torch.equal(restored.predict(X), model.predict(X))
    assert torch.equal(ActiveLearner(X, 3, model=other).predict_proba(X), model.predict_proba(X))


def test_a_round_reads_the_pool_once_and_a_frozen_networks_pool_is_read_once_in_all():
    for is_frozen, n_passes in ((False, 2), (True, 0)):
        pool = Items(lambda row: X[row])
        learner = ActiveLearner(pool, 3, model=NetworkModel(network().requires_grad_(not is_frozen), n_steps=1))
        assert pool.n_read == 0
        learner.query(4)
        pool.n_read = 0
        for rows in (range(4), range(4, 8)):
            learner.teach(rows, Y[rows])
            learner.query(4)
            learner.query(2)
        assert pool.n_read // len(X) == n_passes


@pytest.mark.parametrize("strategy", [name for name in STRATEGIES if name != "target_entropy"])
def test_every_strategy_picks_for_a_network_and_passes_over_copies(strategy):
    head = GPB2M(n_mixtures=1, label_wise=False) if strategy == "label_covariance" else "linear"
    model = NetworkModel(network(), head=head, n_steps=2)
    learner = ActiveLearner(X[:24].repeat(2, 1, 1, 1), 3, model=model, strategy=strategy)
    for _ in range(2):
        rows = learner.query(8)
        learner.teach(rows, Y[rows % 24])
    assert strategy == "random" or len(set(learner.labelled % 24)) == 16
    assert len(learner.query(100)) == 32


def test_the_default_strategy_sees_the_networks_features():
    learner = ActiveLearner(X, 3, model=NetworkModel(network(), n_steps=20))
    learner.teach(range(30), Y[:30])
    assert learner.strategy.name == "variance_reduction"
    assert np.allclose(learner.state().rows.matrix, learner.model.network(X).detach(), atol=1e-6)


def test_bald_takes_dropouts_samples_and_trains_nothing_again():
    n_fits = []

    def train(classifier, loader):
        n_fits.append(1)

    model = NetworkModel(network(nn.Dropout(0.5)), head="linear", train=train)
    learner = ActiveLearner(X[:30] * torch.linspace(0.1, 20, 30)[:, None, None, None], 3, model=model, strategy="bald")
    learner.teach([0], Y[:1])
    learner.strategy.n_samples = 600
    state = learner.state()
    scores = learner.strategy.scores(state)
    assert len(n_fits) == 1

    features = model.features(state.features(state.candidates))
    kept = 2 * (torch.rand(4000, *features.shape, generator=GENERATOR) < 0.5)
    p = ((features * kept) @ model.head.weight.T + model.head.bias).sigmoid()
    wanted = (bernoulli_entropy(p.mean(0)) - bernoulli_entropy(p).mean(0)).sum(1)
    assert torch.allclose(scores.float(), wanted, rtol=0.25, atol=1e-3)
    assert torch.equal(model.predict_proba(X), model.predict_proba(X))


def test_a_saved_learner_goes_on_and_knows_its_items_despite_random_transforms(tmp_path):
    def learner_of(pool):
        return ActiveLearner.load(tmp_path / "saved", pool, model=NetworkModel(network(), **QUICK))

    pool = Items(lambda row: X[row] + 0.1 * torch.randn(1, 3, 3))
    learner = ActiveLearner(pool, 3, model=NetworkModel(network(), **QUICK))
    learner.teach(range(10), Y[:10])
    learner.save(tmp_path / "saved")
    assert np.array_equal(learner_of(pool).query(5), learner.query(5))
    with pytest.raises(InputError, match="another order"):
        learner_of(Items(lambda row: pool[len(X) - 1 - row]))


class Endless(IterableDataset):
    def __iter__(self):
        return iter(X)


@pytest.mark.parametrize(
    ("do", "message"),
    [
        (lambda: ActiveLearner(X, 3, model=network()), r"NetworkModel\(network\)"),
        (lambda: ActiveLearner(X, 3, model=NetworkModel(network(), **QUICK), strategy="label_covariance"), "mixture"),
        (lambda: NetworkModel(nn.Linear), "nn.Module"),
        (lambda: NetworkModel(network(), head="lineal"), "linear"),
        (lambda: NetworkModel(network(), train=print, n_steps=3), "Leave them out"),
        (lambda: NetworkModel(network()).predict(X), "not fitted"),
        (lambda: NetworkModel(network()).fit(X), "needs labels"),
        (lambda: NetworkModel(network()).fit(X, Y[:5]), "shape"),
        (lambda: NetworkModel(network()).fit(Endless(), Y), "by their position"),
        (lambda: NetworkModel(network()).fit(DataLoader(X, shuffle=True), Y), "shuffles"),
        (lambda: NetworkModel(network()).fit(Items(lambda row: torch.zeros(row + 1)), Y), "collate_fn"),
        (lambda: NetworkModel(network()).fit(TensorDataset(X, Y, Y)), "3 parts"),
        (lambda: NetworkModel(network()).fit(X, torch.arange(len(X)) % 3), r"one-hot.* groups=\[range\(3\)\]"),
        (lambda: NetworkModel(network().half()).fit(X, Y), "float16"),
        (lambda: NetworkModel(nn.LazyBatchNorm1d()), "lazy"),
        (lambda: ActiveLearner(X, 3), "NetworkModel"),
        (lambda: GPB2M().bfloat16().fit(X.flatten(1), Y), "float32"),
        (lambda: NetworkModel(nn.Conv2d(1, 2, 2)).fit(X, Y), "nn.Flatten"),
        (lambda: NetworkModel(network(), learning_rate=1e30, **QUICK).fit(X, Y), "not finite"),
    ],
)
def test_bad_input_gets_a_clear_error(do, message):
    with pytest.raises(InputError, match=message):
        do()


def test_a_fit_that_fails_leaves_the_last_one_standing():
    model = NetworkModel(network(), warm_start=True, **QUICK).fit(X, Y)
    before = model.predict_proba(X)
    with pytest.raises(InputError, match="not finite"):
        model.fit(X.where(torch.arange(len(X))[:, None, None, None] < 20, torch.nan), Y)
    assert torch.equal(model.predict_proba(X), before)


def test_a_warm_learner_goes_on_exactly_from_its_file_and_its_state(tmp_path):
    learner = ActiveLearner(X, 3, model=NetworkModel(network(), warm_start=True, **QUICK))
    learner.teach(range(10), Y[:10])
    learner.save(tmp_path / "saved")
    restored = NetworkModel(network(), warm_start=True, **QUICK)
    restored.load_state_dict(learner.model.state_dict())
    resumed = ActiveLearner.load(tmp_path / "saved", X, model=restored)
    assert torch.equal(resumed.predict_proba(X), learner.predict_proba(X))
    for each in (learner, resumed):
        each.teach(range(10, 20), Y[10:20])
    assert torch.equal(resumed.predict_proba(X), learner.predict_proba(X))


def test_autocast_changes_nothing_and_a_dictionary_of_tensors_is_a_data_set():
    wanted = NetworkModel(network(), **QUICK).fit(X, Y).predict_proba(X)
    with torch.autocast("cpu"):
        found = NetworkModel(network(), **QUICK).fit({"x": X, "labels": Y}).predict_proba({"x": X})
    assert torch.equal(found, wanted)


@pytest.mark.parametrize("head", ["b2m", "linear"])
def test_it_follows_the_learners_device(monkeypatch, head):
    if not torch.cuda.is_available():
        patch_torch(monkeypatch)
    with nullcontext() if torch.cuda.is_available() else PretendGPU():
        model = NetworkModel(network(nn.Dropout()), head=head, n_steps=2)
        learner = ActiveLearner(TensorDataset(X), 3, model=model, strategy="bald", device="cuda")
        learner.teach(range(20), Y[:20])
        assert len(learner.query(3)) == 3
        assert learner.predict(X).device.type == model.features(X).device.type == "cuda"
        assert next(model.network.parameters()).device.type == "cuda"


@pytest.mark.parametrize("is_padded_left", [False, True])
def test_an_attention_mask_is_neither_learned_as_labels_nor_dropped(is_padded_left):
    mask = (torch.arange(3) <= torch.arange(len(Y))[:, None] % 3).long()
    mask = mask.flip(1) if is_padded_left else mask
    ids = torch.where(mask == 1, torch.arange(3) + 2, 1)
    model, pairs = NetworkModel(nn.EmbeddingBag(5, 4), head="linear", n_steps=1), TensorDataset(ids, mask)
    learner = ActiveLearner(pairs, 3, model=model)
    learner.teach(range(9), Y[:9])
    for do in (lambda: model.fit(pairs), lambda: model.fit(DataLoader(pairs), Y), learner.query):
        with pytest.raises(InputError, match="attention mask"):
            do()
    assert model.fit(TensorDataset(ids, Y)).is_fitted  # as many labels as tokens
