"""A tuned network reads the whole of a long text, and an export says that its window is short."""

import re

import numpy as np
import pandas as pd
import pytest
import torch
from problems import TAGS, WORDS, tickets

from b2m_torch import DataWarning, LabellingProject
from b2m_torch.labelling.learning import tuning
from b2m_torch.labelling.learning.tuning import Tuner
from b2m_torch.tuning import folders
from b2m_torch.tuning.network import Network
from b2m_torch.tuning.windows import window_spans, window_targets

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
FILLER = ["hello", "please", "today", "again", "thanks", "team", "order", "still", "since", "monday", "help"]


def long_text(tag, generator, n_sentences=20):
    """Only its last sentence but one tells its tag."""
    sentences = [" ".join(generator.choice(FILLER, 7)).capitalize() for _ in range(n_sentences)]
    sentences[-2] = " ".join(generator.choice(WORDS[tag], 7)).capitalize()
    return ".\n".join(sentences) + "."


@pytest.fixture(scope="module")
def project(tmp_path_factory, tiny_encoder):
    generator = np.random.default_rng(0)
    truth = {f"t{row}": [TAGS[row % 4]] for row in range(24)}
    texts = [long_text(tag, generator, generator.integers(10, 25)) for (tag,) in truth.values()]
    items = pd.DataFrame({"id": [*truth, "short"], "text": [*texts, "hello team"]})
    tags = {tag: " ".join(words) for tag, words in WORDS.items()}
    project = LabellingProject.create(tmp_path_factory.mktemp("long"), items, labels=tags, encoder=tiny_encoder)
    project.teach(truth)
    return project


def test_windows_fit_and_any_short_stretch_is_whole_in_one():
    spans = np.array(window_spans("x" * 25_001, lambda text: len(text) <= 1100))
    assert (spans[0, 0], spans[-1, 1], np.diff(spans).max() <= 1100) == (0, 25_001, True)
    assert (spans[:-1, 1] - spans[1:, 0]).min() >= 200


def test_a_windows_targets_have_the_texts_as_their_maximum():
    y, scores = np.array([1.0, 0.0]), np.array([[0.2, 0.9], [0.8, 0.1]])
    assert window_targets(y, scores, is_one_group=False).tolist() == [[0.25, 0], [1, 0]]
    assert window_targets(y, scores, is_one_group=True).tolist() == [[0.625, 0.375], [1, 0]]


def test_training_takes_the_windows_that_bear_on_the_tags(project, monkeypatch):
    monkeypatch.setattr(tuning, "TAUGHT_WINDOWS", 2)
    snapshot = project._snapshot()
    tuner = Tuner(snapshot)
    material = tuner._material(snapshot.predictor, (1, 1))
    has_words = np.array([[any(word in text for word in WORDS[tag]) for tag in TAGS] for text in material.texts])
    assert all(map(tuner.network.fits, material.texts))
    assert has_words.sum() >= 24
    assert material.targets[has_words].mean() > 0.9
    assert material.targets[~has_words].mean() < 0.1


def test_a_few_long_texts_among_short_ones_are_learned_from_too(tiny_encoder, tmp_path):
    items, truth = tickets(60)
    items.loc[0, "text"] = long_text("bug", np.random.default_rng(0))
    project = LabellingProject.create(tmp_path, items, labels=TAGS, encoder=tiny_encoder)
    project.teach(truth | {"t0": ["bug"]})
    snapshot = project._snapshot()
    material = Tuner(snapshot)._material(snapshot.predictor, (1, 1))
    assert snapshot.predictor.passages is None
    taught = [text for text, y in zip(*material[:2], strict=True) if "\n" in text and y[1] == 1]
    assert [any(word in text for word in WORDS["bug"]) for text in taught] == [True]


def test_the_cards_recipe_finds_a_late_sentence_and_an_older_network_does_not(project, tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "MOST_SPLICED", 20)
    monkeypatch.setattr(tuning, "EXPORT_TIMES", (35, 1))  # the encoder starts out random
    tuner = Tuner(project._snapshot())
    with pytest.warns(DataWarning, match="64 tokens, which is too short for 24 of the project's 25 texts"):
        tuner.export(tmp_path / "shipped")
    card = (tmp_path / "shipped" / "README.md").read_text()
    assert "24 of the project's 25 texts" in card
    (usage,) = re.findall(r"```python\n(.*?)```", card, re.DOTALL)
    names = {}
    exec(usage.replace('"FOLDER"', repr(str(tmp_path / "shipped"))), names)

    texts = [long_text(tag, np.random.default_rng(1), 480) for tag in TAGS]
    by_recipe = np.array([[scores[tag] for tag in TAGS] for scores in map(names["scores_of"], texts)])
    assert min(map(len, texts)) > 20_000
    assert (by_recipe > 0.5).tolist() == np.eye(4, dtype=bool).tolist()
    network = tuner.network
    np.testing.assert_allclose(network.items(texts), by_recipe, atol=1e-3)

    stored = {name: network.content()[name] for name in ("n_labels", "is_one_group", "weights")}
    older = Network(network.encoder, **stored)
    np.testing.assert_allclose(older.items(texts), older.items([text[:1000] for text in texts]), atol=1e-6)
    assert network.on(network.encoder).items(texts).argmax(1).tolist() == [0, 1, 2, 3]


def test_the_card_has_the_f1_of_a_bare_pipeline_too(tiny_encoder, tmp_path):
    from transformers import pipeline

    generator = np.random.default_rng(0)
    truth = {str(row + 1): tag for row, tag in enumerate(list(TAGS)[:2] * 5)}
    texts = [long_text(tag, generator, 30) for tag in truth.values()]
    project = LabellingProject.create(tmp_path / "p", texts, labels=list(TAGS)[:2], encoder=tiny_encoder)
    project.teach({"1": truth["1"], "2": truth["2"]})
    project.teach({item: truth[item] for item in project.audit(8)["item_id"]})
    tuner = Tuner(project._snapshot())
    torch.manual_seed(0)  # the head is untrained
    folders.fold_in(tuner.network, np.median(tuner.network.items(texts), axis=0), [])
    counts = {"answers": 2, "guesses": 0, "examples": 0, "texts": 10, "longer": 10}
    measured = tuner._on_the_audit()
    folders.write(tuner.network, tuner.snapshot.scheme, counts, measured, tmp_path / "shipped")

    bare = pipeline("text-classification", str(tmp_path / "shipped"), top_k=None, truncation=True)
    given = [{own["label"] for own in row if own["score"] > 0.5} for row in bare(texts[2:])]
    n_right = sum(tag in own for tag, own in zip(list(truth.values())[2:], given, strict=True))
    f1 = 2 * n_right / (sum(map(len, given)) + 8)
    assert f1 != pytest.approx(measured["overall"]["f1"]["value"])
    assert f"then its micro F1 on the audit is {f1:.3f}." in (tmp_path / "shipped" / "README.md").read_text()
