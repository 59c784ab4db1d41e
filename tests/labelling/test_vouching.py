"""Audits, promised precision, and several people."""

import numpy as np
import pytest
from problems import TAGS, tickets
from scipy.stats import binomtest
from sklearn.metrics import precision_recall_fscore_support

from b2m_torch.errors import DataWarning, InputError
from b2m_torch.evaluation import audit


def answer(project, batch, truth, **options):
    return project.teach({item: truth[item] for item in batch["item_id"]}, **options)


def test_scores_agree_with_scikit_learn_and_the_exact_binomial_interval():
    generator = np.random.default_rng(0)
    y = generator.random((200, 3)) < [0.4, 0.2, 0.005]
    tags = y ^ (generator.random(y.shape) < [0.1, 0.1, 0])
    report = audit.scores(y.astype(float), tags, ["a", "b", "rare"])
    expected = precision_recall_fscore_support(y, tags, average="micro")[:3]
    assert [report["overall"][name]["value"] for name in ("precision", "recall", "f1")] == pytest.approx(expected)
    exact, recall = binomtest((y & tags)[:, 0].sum(), y[:, 0].sum()).proportion_ci(), report["tags"]["a"]["recall"]
    assert (recall["low"], recall["high"]) == pytest.approx(exact)
    assert report["tags"]["rare"]["f1"] is None


def test_a_promise_holds_for_an_overconfident_model_whose_belief_does_not():
    generator = np.random.default_rng(0)
    log_odds = generator.normal(-2, 4, (20_000, 8))
    p, y = 1 / (1 + np.exp(-2 * log_odds)), generator.random(log_odds.shape) < 1 / (1 + np.exp(-log_odds))
    samples = generator.integers(len(y), size=(100, 200))
    accepted = [p >= audit.vouched(p[rows], y[rows].astype(float), 0.93).threshold for rows in samples]
    assert np.mean([tags.any() and y[tags].mean() < 0.93 for tags in accepted]) <= 0.1
    hits = y.ravel()[np.argsort(-log_odds, axis=None)].cumsum()
    most_hits = hits[hits >= 0.93 * np.arange(1, y.size + 1)].max()  # with the best threshold, in hindsight
    assert np.mean([y[tags].sum() for tags in accepted]) > 2 / 3 * most_hits
    assert y[p >= audit.believed(p, 0.93).threshold].mean() < 0.9


def test_an_audit_has_no_suggestions_and_teaches_nothing(project, truth):
    answer(project, project.next(40), truth)
    new = tickets(20, seed=1)[0]
    before, sample = project.predict(new), project.audit(100)
    assert not any(sample.get("suggested", []))
    with pytest.raises(InputError, match="came with none"):
        project.teach(sample.assign(labels="ok"))
    project.teach({item: [] if truth[item] == ["bug"] else truth[item] for item in sample["item_id"]})
    assert project.predict(new).equals(before)
    status = project.status()
    assert (status["labelled"], status["audited"], status["audit"]["items"]) == (40, 100, 100)
    assert status["audit"]["tags"]["bug"]["precision"]["high"] < status["audit"]["tags"]["billing"]["precision"]["high"]
    assert set(project.review(300)["item_id"]).isdisjoint(sample["item_id"])


def test_a_precision_is_a_belief_then_wants_more_items_and_then_is_checked(project, truth):
    answer(project, project.next(60), truth)
    with pytest.warns(DataWarning, match="own belief"):
        assert set(project.predict(precision=0.9)["promise"]) == {"", "model's belief"}
    answer(project, project.audit(6), truth)
    with pytest.warns(DataWarning, match=r"needs about \d+ more"):
        table = project.predict(precision=0.9).query("source == 'model'")
    assert set(table["tags"]) == {"none"}
    assert table["to_check"].str.contains("bug").any()
    answer(project, project.audit(100), truth)
    table = project.predict(precision=0.9).query("source == 'model'")
    assert set(table["promise"]) == {"checked by audit"}
    assert table["tags"].str.contains("bug").any()


def test_predict_scores_a_file_with_true_tags(project, truth):
    answer(project, project.next(60), truth)
    new, tags = tickets(50, seed=1)
    scores = project.predict(new.assign(labels=[";".join(own) or "none" for own in tags.values()])).attrs["scores"]
    assert scores["overall"]["examples"] == sum(map(len, tags.values()))
    assert scores["overall"]["f1"]["value"] > 0.9


def test_disagreement_is_unknown_and_listed_first_until_it_is_settled(project, truth):
    answer(project, first := project.next(100, by="first"), truth, by="first")
    second = project.next(100, by="second", overlap=0.5)
    shared = sorted(set(first["item_id"]) & set(second["item_id"]))
    flipped = {item: sorted({*truth[item]} ^ {"bug"}) for item in shared[::5]}
    assert (len(shared), sorted(answer(project, second, truth | flipped, by="second").disputed)) == (50, list(flipped))
    status = project.status()
    assert (status["tags"]["bug"]["unknown"], status["agreement"]["tags"]["bug"]["differing"]) == (10, 10)
    assert status["agreement"]["tags"]["billing"]["alpha"] == 1
    review = project.review(15)
    assert set(review["item_id"][:10]) == set(flipped)
    answer(project, review, truth, by="lead")
    assert project.status()["disputed"] == 0
    assert set(project.review(300)["item_id"]).isdisjoint(review["item_id"])


def test_without_names_the_later_answer_wins(project):
    project.teach({"t0": TAGS[:1]})
    assert project.teach({"t0": TAGS[1:2]}).disputed == []
    assert [project.status()["tags"][tag]["yes"] for tag in TAGS[:2]] == [0, 1]
