"""The encoder is tiny and random, so these tests are of what is learned from, kept and written."""

import json
import shutil
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from problems import GROUPS, MOODS, TAGS, moody_tickets, tickets

from b2m_torch import InputError, LabellingProject, load
from b2m_torch._utils.progress import watching
from b2m_torch.labelling.learning import tuning
from b2m_torch.labelling.learning.tuning import Tuner, TuningResult
from b2m_torch.models.decisions import GOALS, f1_thresholds
from b2m_torch.tagger.tagger import fitted_of
from b2m_torch.tuning.training import Material, Trainer

pytestmark = pytest.mark.filterwarnings("ignore::b2m_torch.DataWarning")
ITEMS, TRUTH = tickets(260)
NEW = tickets(30, seed=1)[0]


@pytest.fixture(scope="module")
def template(tmp_path_factory, tiny_encoder):
    project = LabellingProject.create(tmp_path_factory.mktemp("tuning"), ITEMS, labels=TAGS, encoder=tiny_encoder)
    project.teach(dict(list(TRUTH.items())[:100]))
    project.teach({item: TRUTH[item] for item in project.audit(40)["item_id"]})
    return project.folder


@pytest.fixture
def project(template, tmp_path):
    return LabellingProject(shutil.copytree(template, tmp_path / "project"))


@pytest.fixture
def always_kept(monkeypatch):
    monkeypatch.setattr(Tuner, "_checked", lambda *_: TuningResult(True, 20, (1, 1), (1, 1)))


def probabilities(table):
    return table.filter(like="p_").to_numpy()


def test_training_learns_its_targets(project):
    network, y = Tuner(project._snapshot()).network, np.array([np.isin(TAGS, own) for own in TRUTH.values()], float)
    material = Material(ITEMS["text"][:200].tolist(), y[:200], np.full(200, 15))
    trainer, texts = Trainer(network, material, 0), ITEMS["text"][200:].tolist()
    before = abs(network.items(texts) - y[200:]).mean()
    trainer.train(material, (0, 1))
    assert abs(network.items(texts) - y[200:]).mean() < 0.8 * before


def test_the_check_keeps_a_network_that_knows_more_and_not_one_that_knows_nothing(project, monkeypatch):
    snapshot, held = project._snapshot(), np.arange(10, 100)
    tuner, weak, y = Tuner(snapshot), snapshot.evidence.with_first_answers(3), snapshot.answers.of(held)
    for p, is_kept in ((0.02 + 0.96 * y, True), (np.random.default_rng(0).random(y.shape), False)):
        monkeypatch.setattr(tuner.network, "probabilities", lambda _, p=p: p)
        assert tuner._checked(weak, held).kept is is_kept


def test_what_does_not_help_or_is_stopped_changes_nothing(project, b2m):
    before = project.predict(NEW)
    status, out, error = b2m(f"tune {project.folder}")
    assert (status, "nothing was changed" in out, "held-out" in error) == (0, True, True)
    with pytest.raises(ZeroDivisionError), watching(lambda _, share: 1 / ((share or 0) < 0.3)):
        project.tune()
    pd.testing.assert_frame_equal(project.predict(NEW), before)
    assert not project.status()["tuned"]


def test_neither_the_audit_nor_the_held_out_items_are_trained_on(project, monkeypatch):
    materials, checked = [], []
    monkeypatch.setattr(Trainer, "train", lambda _, material, __: materials.append(set(material.texts)))
    monkeypatch.setattr(Tuner, "_checked", lambda _, __, held: checked.extend(held) or TuningResult(True, 0))
    audited = ITEMS.iloc[project._snapshot().ledger.audit.items]
    project.add_items(audited[:3].assign(id=["c1", "c2", "c3"]))
    project.add_guesses(audited.assign(guess="bug")[["id", "guess"]])
    project.tune()
    held = set(ITEMS["text"].iloc[checked])
    assert (len(held), held & materials[0], held - materials[1]) == (20, set(), set())
    assert not set(audited["text"]) & (materials[0] | materials[1])


def test_a_kept_network_goes_everywhere_and_gives_way_to_what_comes_later(project, always_kept, tmp_path):
    untuned = probabilities(project.predict(NEW))
    assert project.tune().kept
    tuned = project.predict(NEW)
    assert abs(probabilities(tuned) - untuned).max() > 0.05
    project.export(tmp_path / "tagger.pt")
    tagger = load(tmp_path / "tagger.pt").to("cpu")
    np.testing.assert_allclose(tagger.predict_proba(NEW), probabilities(tuned), atol=1e-4)
    assert ["; ".join(tags) or "none" for tags in tagger.predict(NEW)] == tuned["tags"].tolist()
    own = project.predict().query("source == 'model'")
    np.testing.assert_allclose(tagger.predict_proba(own["text"]), probabilities(own), atol=1e-4)
    assert project.predict(precision=0.9)["promise"].any()

    project.teach({item: TRUTH[item] for item in project.next(50)["item_id"]})
    project.add_tags(["late"])
    project.merge_tags(TAGS[:2], into=TAGS[0])
    before, after = (fitted_of(own).predictor.tuned.weights for own in (tagger, project.tagger()))
    np.testing.assert_allclose(after / before[0], [0, 2 / 3, 2 / 3, 0], 1e-6)
    (project.folder / "encoder.tuned").write_bytes(b"damaged")
    with pytest.raises(InputError, match="tune --undo"):
        project.predict()
    project.tune(undo=True)
    assert fitted_of(project.tagger()).predictor.tuned is None


def test_after_a_hunt_a_tuned_taggers_thresholds_are_those_of_the_whole_pool(project, always_kept):
    project.teach({item: TRUTH[item] for item in project.next(30, tag="bug")["item_id"]})
    project.tune()
    tagger = project.tagger()
    expected = f1_thresholds(torch.from_numpy(tagger.predict_proba(ITEMS)), GOALS["f1"]).numpy()
    assert fitted_of(tagger).decider.thresholds["f1"] == pytest.approx(expected, abs=1e-4)


def test_the_export_runs_in_plain_transformers_and_its_card_has_its_own_figures(project, b2m, tmp_path):
    from transformers import pipeline

    project.describe_tag("bug", "<script> | **x**")
    with warnings.catch_warnings(action="always"):
        status, *printed = b2m(f"export {project.folder} --out shipped --format transformers")
    assert status == 0
    audited = ITEMS.iloc[project._snapshot().ledger.audit.items]
    scores = pipeline("text-classification", "shipped", top_k=None)(audited["text"].tolist())
    given = [{own["label"] for own in row if own["score"] > 0.5} for row in scores]
    true = [set(TRUTH[item]) for item in audited["id"]]
    f1 = 2 * sum(len(a & b) for a, b in zip(given, true, strict=True)) / sum(map(len, given + true))
    card = (tmp_path / "shipped" / "README.md").read_text()
    assert f1 > 0.85
    assert f"its micro F1 is {f1:.3f}" in "".join(printed)
    assert next(line for line in card.splitlines() if "All tags" in line).split(" | ")[-1].startswith(f"{f1:.3f}")
    assert "<script>" not in card
    assert '"raw_scores": true' in card
    assert not [file for file in (tmp_path / "shipped").iterdir() if str(tmp_path.parent).encode() in file.read_bytes()]
    (tmp_path / "shipped" / "notes.txt").touch()
    with pytest.raises(InputError, match="there already"):
        project.export("shipped", format="transformers")


def test_one_group_is_exported_with_a_softmax(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "MOST_SPLICED", 20)
    items, truth = moody_tickets(40)
    project = LabellingProject.create(tmp_path / "p", items, labels=list(MOODS), groups=GROUPS, encoder=tiny_encoder)
    with pytest.raises(InputError, match="no answers"):
        project.tune()
    project.teach({item: tags[-1:] for item, tags in truth.items()})
    assert "Nothing was tuned" in str(project.tune())
    for _ in range(2):
        project.export(tmp_path / "moods", format="transformers")
    assert json.loads((tmp_path / "moods" / "config.json").read_text())["problem_type"].startswith("single")
    card = (tmp_path / "moods" / "README.md").read_text()
    assert "Not measured" in card
    assert "text-embeddings-inference" in card
    assert "raw_scores" not in card


def test_it_needs_an_encoder(tmp_path):
    with pytest.raises(InputError, match="with an encoder"):
        LabellingProject.create(tmp_path, ITEMS, labels=TAGS).tune()
