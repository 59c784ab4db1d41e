"""An open project, with its model server in this process."""

import io
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pkgutil import resolve_name

import pandas as pd
import pytest
from problems import TAGS, tickets
from serving import until

from b2m_torch import InputError
from b2m_torch._utils.progress import watching
from b2m_torch.io.tag_cells import Answer
from b2m_torch.labelling.live import open_project
from b2m_torch.labelling.live.next_steps import next_step
from b2m_torch.labelling.live.offers import Filters, Mode
from b2m_torch.labelling.live.starting import Starter
from b2m_torch.labelling.store.database import transaction

BILLING, BUG, LOG_IN, LATE = range(4)


class Inline:
    """In place of the worker's process, which takes seconds to start."""

    progress = None

    def __init__(self, name, *arguments, is_lazy=False):
        self.model, self.turns = resolve_name(name)(*arguments), ThreadPoolExecutor(1)

    def __getattr__(self, name):
        return lambda *arguments: self.turns.submit(getattr(self.model, name), *arguments).result()

    def close(self):
        self.turns.shutdown(cancel_futures=True)


@pytest.fixture
def open_live(monkeypatch):
    monkeypatch.setattr(open_project, "Worker", Inline)
    opened = []
    yield lambda project: opened.append(open_project.OpenProject(project.folder.resolve())) or opened[-1]
    for live in opened:
        live.close()


@pytest.fixture
def live(project, open_live):
    return open_live(project)


def take(live, person="first", *mode):
    return until(lambda: not (reply := live.next(person, Mode(*mode))).get("waiting") and reply)["card"]


def say(live, item, present, person="first", *, unsure=(), n_tags=4, settles=False, request=None):
    request = request or uuid.uuid4().hex
    live.answer(request, person, item, Answer(list(present), list(unsure)), {n: n for n in range(n_tags)}, settles)
    return request


def give(live, items, tag, is_given=True, person="first"):
    return live.answer_tag(uuid.uuid4().hex, person, dict.fromkeys(items), tag, is_given)["taken"]


def ids(live, **filters):
    return [item["id"] for item in live.model.browse(Filters(**filters))["items"]]


def test_a_repeated_request_neither_doubles_an_answer_nor_undoes_a_later_one(live, project, answers):
    request = say(live, "t1", [BUG])
    say(live, "t1", [BUG])  # from a second tab
    say(live, "t1", [BILLING], unsure=[LATE])
    say(live, "t1", [BUG], request=request)
    assert project.history()["labels"].tolist() == ["bug", "billing; shipping, late?"]


def test_undo_brings_the_earlier_answer_back_but_only_for_its_own_person(live, project, answers):
    first, second = say(live, "t1", [BUG]), say(live, "t1", [BILLING])
    live.undo(second, "second")
    assert answers(project) == {"t1": "billing"}
    live.undo(second, "first")
    say(live, "t1", [BILLING], request=second)  # a late repeat
    assert answers(project) == {"t1": "bug"}
    live.undo(first, "first")
    assert (live.overview()["labelled"], project.status()["labelled"]) == (0, 0)


def test_an_item_left_open_goes_back_after_a_while(with_ids, open_live, monkeypatch):
    live = open_live(project := with_ids("a", "b"))
    assert {take(live, person)["id"] for person in ("first", "second")} == {"a", "b"}
    assert take(live, "third") is None
    now = time.time()
    monkeypatch.setattr("time.time", lambda: now + open_project.LEASE_SECONDS + 1)
    monkeypatch.setattr("b2m_torch.labelling.live.queues.IDLE_SECONDS", 0)
    assert project.status()["out"] == 0
    assert until(lambda: take(live, "third"))["id"] in ("a", "b")


def test_postponed_items_and_those_of_a_closed_tab_come_last(with_ids, open_live):
    live = open_live(with_ids("a", "b", "c"))
    postponed, abandoned = take(live)["id"], take(live)["id"]
    live.postpone("a request", "first", postponed)
    order = []
    while card := take(live):
        order.append(card["id"])
        say(live, card["id"], [])
    assert order[1:] == [postponed, abandoned]


def test_an_audits_items_have_no_suggestions_and_never_teach(live, project):
    card, left = take(live, "first", "audit"), take(live, "first", "audit")
    assert card["suggested"] is card["probabilities"] is None
    request = say(live, card["id"], [BUG])
    assert give(live, [card["id"]], BILLING) == 0
    assert live.open("first", card["id"])["probabilities"] is None
    assert [project.status()[name] for name in ("audited", "labelled")] == [1, 0]
    live.undo(request, "first")
    live.give_back("first")
    project.teach({card["id"]: [], left["id"]: []})
    assert [project.status()[name] for name in ("audited", "labelled")] == [0, 2]


def test_a_second_opinion_is_blind_and_a_review_settles_it(live, project, answers):
    say(live, "t1", [BUG])
    live.owner("first").set_overlap(1)
    card = take(live, "second")
    assert (card["id"], card["suggested"], card["given"], card["others"]) == ("t1", None, None, [])
    assert take(live, "third")["id"] != "t1"
    say(live, "t1", [BUG, BILLING], "second")
    card = until(lambda: take(live, "third", "review"))
    assert (card["id"], card["given"]) == ("t1", {"present": [BUG], "unsure": [BILLING]})
    assert [(other["by"], other["present"]) for other in card["others"]] == [("first", [1]), ("second", [0, 1])]
    say(live, "t1", [BILLING], "third", settles=card["settles"])
    assert answers(project) == {"t1": "billing"}
    assert take(live, "third", "review") is None


def test_a_hunt_for_a_late_tag_asks_only_that_of_answered_items(with_ids, open_live, answers):
    project = with_ids("a", "b", labels=["bug"], texts=["an error in my refund", "it is frozen"])
    project.teach({"a": ["bug"], "b": ["bug"]})
    live = open_live(project)
    tag = live.owner("first").add_tag("refund", "")["tag"]
    card = until(lambda: take(live, "first", "hunt", tag))
    assert (card["id"], card["question"]) == ("a", tag)
    give(live, ["a"], tag)
    live.postpone("a request", "first", take(live, "first", "hunt", tag)["id"])
    assert take(live, "first", "hunt", tag) is None
    assert answers(project) == {"a": "bug; refund", "b": "bug; refund?"}


def test_an_answer_from_before_a_change_of_tags_means_what_the_person_saw(live, project, answers):
    project.merge_tags("bug", into="billing")
    project.remove_tag("shipping, late")
    project.add_tags(["new"])
    project.rename_tag("log in", "account")
    with pytest.raises(InputError, match="merged into 'billing'"):
        say(live, "t1", [BUG, LOG_IN, LATE])
    say(live, "t1", [BILLING, LOG_IN, LATE])
    assert answers(project) == {"t1": "billing; account; new?"}
    with pytest.raises(InputError, match="does not have"):
        say(live, "t2", [9])


def test_one_tag_for_many_items_leaves_the_others_and_overrules_what_was_seen(live, project, answers):
    say(live, "t1", [BUG], "second")
    say(live, "t2", [BUG], "second")
    say(live, "t2", [], "third")
    assert give(live, ["t1", "t2", "t3", "t3"], BILLING) == 3
    table = project.export().set_index("item_id")
    assert table["labels"].to_dict() == {"t1": ["billing", "bug"], "t2": [], "t3": ["billing"]}
    assert table["unknown"].to_dict() == {"t1": [], "t2": ["billing", "bug"], "t3": TAGS[1:]}
    assert project.status()["disputed"] == 1


def test_to_refuse_a_parent_refuses_its_children(live, project, answers):
    project.set_parent("log in", "bug")
    say(live, "t1", [LOG_IN, BILLING])
    give(live, ["t1"], BUG, False)
    assert answers(project) == {"t1": "billing"}


def test_filters_find_what_a_scan_of_the_tables_finds(live, project, truth):
    project.teach(dict(list(truth.items())[:40]), by="second")
    say(live, "t50", [BUG])
    until(lambda: live.overview()["learned_from"] == 41)
    table = project.predict().set_index("item_id")
    has_bug, is_models = table["tags"].str.contains("bug"), table["source"] == "model"
    has_phrase = table["text"].str.contains("frozen")
    assert ids(live, person="first") == ["t50"]
    assert ids(live, phrase=" FROZEN ") == table.index[has_phrase][:50].tolist()
    assert ids(live, tag=BUG, source="person") == table.index[has_bug & ~is_models].tolist()
    by_model = ids(live, tag=BUG, source="model") + ids(live, tag=BUG, source="model", offset=50)
    assert set(by_model) == set(table.index[has_bug & is_models])
    assert table["p_bug"][by_model].is_monotonic_decreasing
    assert ids(live, like="t7")[0] == "t7"


def test_a_refused_tag_of_a_group_is_not_in_the_download(with_ids, open_live):
    project = with_ids("a", "b", "c", labels=["good", "bad", "mixed", "bug"], texts=["fine", "fine too", "awful"])
    project.set_group("mood", ["good", "bad", "mixed"])
    project.teach({"a": ["good", "bug"], "b": ["good"], "c": ["bad"]}, by="second")
    live = open_live(project)

    def tags_of_a():
        return pd.read_csv(io.BytesIO(live.analyst.file("tagged.csv", None)))["tags"][0]

    give(live, ["a"], 0, False)
    assert tags_of_a() in ("bad; bug", "mixed; bug")
    give(live, ["a"], 1, False)
    assert tags_of_a() == "mixed; bug"
    before = project.history()
    with pytest.raises(InputError, match=r"item 'a'.*no tag of 'mood'"):
        give(live, ["b", "a"], 2, False)
    assert project.history().equals(before)


def test_answers_are_learned_and_items_picked_while_a_report_is_held_up(live, monkeypatch):
    has_begun, may_end = threading.Event(), threading.Event()

    def held_up(*_):
        has_begun.set()
        may_end.wait()
        raise InputError("Enough.")

    monkeypatch.setattr("b2m_torch.labelling.analysing.reporting.content_of", held_up)
    with ThreadPoolExecutor(1) as threads:
        report = threads.submit(live.analyst.report, None)
        try:
            assert has_begun.wait(20)
            say(live, "t1", [BUG])
            until(lambda: live.overview()["learned_from"] == 1, 20)
            assert take(live, "first", "hunt", BUG)["learned_from"] == 1
            assert not report.done()
        finally:
            may_end.set()


def test_a_stop_while_texts_are_encoded_leaves_no_project_with_that_encoder(tmp_path, tiny_encoder):
    def create(**options):
        Starter().create(tmp_path / "new", tickets(12)[0], {}, {"labels": TAGS, "device": "cpu", **options})

    def stop(step, *_):
        if step.startswith("Encoding"):
            raise SystemExit

    with watching(stop), pytest.raises(SystemExit):
        create(encoder=tiny_encoder)
    create()
    with transaction(tmp_path / "new") as store:
        assert store.settings()["encoder"] is None


def test_the_quality_screen_has_the_figures_of_the_commands(live, project, truth):
    project.teach(dict(list(truth.items())[:60]))
    project.teach({item: truth[item] for item in project.audit(120)["item_id"]})
    status, points = project.status(), live.analyst.curve()["points"]
    assert live.analyst.quality()["audit"] == status["audit"]
    assert points[-1] == {"answers": 60} | status["audit"]["overall"]["f1"]
    assert points[0]["value"] < points[-1]["value"]
    (promise,) = (own for own in live.analyst.promises() if own["precision"] == 0.9)
    table = project.predict(precision=0.9).query("source == 'model'")
    assert promise["items_to_check"] == (table["to_check"] != "").sum()
    assert promise["accepted"] == sum(len(tags.split("; ")) for tags in table["tags"] if tags != "none") > 0


@pytest.mark.parametrize(
    ("changes", "action"),
    [
        ({}, "download"),
        ({"disputed": 1}, "review"),
        ({"breaking_groups": 1}, "review"),
        ({"labelled": 30}, "informative"),
        ({"audited": 10}, "audit"),
        ({"quality": {"more_labels_help": "yes"}}, "informative"),
        ({"never_seen": ["bug"]}, "hunt"),
        ({"labelled": 30, "audited": 0, "pool": 30}, "download"),
    ],
)
def test_the_next_step(changes, action):
    done = {"pool": 900, "labelled": 300, "audited": 200, "disputed": 0, "breaking_groups": 0, "never_seen": []}
    assert next_step(done | {"quality": {"more_labels_help": "little"}} | changes)["action"] == action
