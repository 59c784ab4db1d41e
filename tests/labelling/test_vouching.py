"""Audits, promised precision, and several people."""

import numpy as np
import pytest
from problems import TAGS, tickets
from scipy.stats import binomtest
from sklearn.metrics import precision_recall_fscore_support

from b2m_torch.errors import DataWarning, InputError
from b2m_torch.evaluation import audit
from b2m_torch.labelling.status import within_room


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
    assert (set(table["tags"]), set(table["promise"])) == ({"none"}, {"not vouched for"})
    assert table["to_check"].str.contains("bug").any()
    answer(project, project.audit(100), truth)
    table = promised(project)
    assert set(table["promise"]) == {"checked by audit"}
    assert table["tags"].str.contains("bug").any()


def promised(project, *pool, precision=0.9):
    with pytest.warns(DataWarning, match="precision of|vouch for"):
        return project.predict(*pool, precision=precision).query("source != 'person'").set_index("item_id")


@pytest.fixture
def audited(project, truth):
    answer(project, project.next(60), truth)
    answer(project, project.audit(120), truth)
    return project


def test_an_audit_says_nothing_of_added_items_until_it_is_topped_up_and_never_of_another_file(audited, truth):
    new, tags = (part[300:] if n == 0 else part for n, part in enumerate(tickets(400)))
    assert set(promised(audited, new)["promise"]) == {"model's belief"}
    audited.add_items(new)
    table, scope = promised(audited), audited.status()["audit"]["scope"]
    assert (table["promise"] == np.where(table.index.isin(new["id"]), "model's belief", "checked by audit")).all()
    assert scope["items_outside"] == 100
    batch = audited.audit(scope["top_up"])
    assert batch["item_id"].isin(new["id"]).mean() > 0.8
    answer(audited, batch, tags)
    assert set(promised(audited)["promise"]) == {"checked by audit"}


def test_a_late_tag_is_not_accepted_until_the_audit_has_been_asked_about_it(project, truth):
    project.remove_tag("bug")
    others = {item: [tag for tag in tags if tag != "bug"] for item, tags in truth.items()}
    answer(project, project.audit(120), others)
    project.add_tags(["crash"])
    truth = {item: ["crash" if tag == "bug" else tag for tag in tags] for item, tags in truth.items()}
    answer(project, project.next(60), truth)
    table, scope = promised(project, precision=0.8), project.status()["audit"]["scope"]
    assert (table["tags"].str.contains("crash").any(), table["to_check"].str.contains("crash").any()) == (False, True)
    assert (scope["tags_outside"], scope["top_up"]) == (["crash"], 120)
    project.teach({item: "yes" if "crash" in truth[item] else "no" for item in project.audit(120)["item_id"]})
    assert promised(project, precision=0.8)["tags"].str.contains("crash").any()


def test_removing_an_audits_items_changes_no_figure_and_leaves_a_trace(audited):
    before = audited.status()["audit"]
    with pytest.warns(DataWarning, match="still count"):
        audited.remove_items(audited.export().query("audit")["item_id"][:30])
    after = audited.status()["audit"]
    assert (after["overall"], after["scope"]["removed"]) == (before["overall"], 30)


def test_an_answer_after_a_release_stays_out_of_the_audit_through_removal_and_restoring(project, truth):
    item = project.audit(5)["item_id"][0]
    project.release()
    project.teach({item: truth[item]})
    with pytest.warns(DataWarning):
        project.remove_items([item])
    project.remove_items([item], restore=True)
    assert [project.status()[name] for name in ("audited", "labelled")] == [0, 1]


def test_a_low_promise_adds_no_tag(audited):
    plain, table = audited.predict().set_index("item_id"), promised(audited, precision=0.5)
    for item, tags in table["tags"].items():
        assert set(tags.split("; ")) - {"none"} <= set(plain.at[item, "tags"].split("; "))


def test_people_who_answer_by_chance_agree_no_more_than_chance(project, truth):
    generator = np.random.default_rng(0)
    for person in ("first", "second"):
        chances = dict(zip(TAGS, (0.9, 0.5, 0.05, 0.05), strict=True))
        project.teach({item: [tag for tag in TAGS if generator.random() < chances[tag]] for item in truth}, by=person)
    assert project.status()["agreement"]["overall"]["alpha"] == pytest.approx(0, abs=0.1)


def test_a_settlement_stands_until_someone_who_has_seen_it_changes_it(project, answers):
    project.teach({"t0": ["bug"]}, by="first")
    project.teach({"t0": ["billing"]}, by="second")
    project.teach(project.review(1).assign(labels="log in"), by="lead")
    assert project.teach({"t0": []}, by="third").outdated == ["t0"]
    assert answers(project) == {"t0": "log in"}
    project.teach({"t0": []}, by="third", override=True)
    assert answers(project) == {"t0": "none"}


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


@pytest.mark.parametrize(
    ("score", "gain", "verdict"),
    [
        ({"value": 0.7, "low": 0.6}, (0.01, 0.04, 0.07), "yes"),
        ({"value": 0.96, "low": 0.95}, (-0.01, 0.02, 0.05), "yes"),
        ({"value": 0.99, "low": 0.97}, (-0.025, 0.005, 0.03), "little"),
    ],
)
def test_more_answers_cannot_add_more_than_the_score_lacks(score, gain, verdict):
    found = within_room({"next_100": {"low": 0.01, "value": 0.04, "high": 0.07}, "more_labels_help": "yes"}, score, 100)
    assert [found["next_100"][name] for name in ("low", "value", "high")] == pytest.approx(gain)
    assert found["more_labels_help"] == verdict
