"""An open project, with its coach in this process."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from problems import TAGS
from serving import until

from b2m_torch import InputError
from b2m_torch.io.tag_cells import Answer
from b2m_torch.labelling.live import desk as desks
from b2m_torch.labelling.live.coach import Coach
from b2m_torch.labelling.live.offers import Filters, Mode
from b2m_torch.labelling.live.quality import next_step

BILLING, BUG, LOG_IN, LATE = range(4)


class Inline:
    """In place of the worker's process, which takes seconds to start."""

    progress = None

    def __init__(self, _, *arguments):
        self.coach, self.turns = Coach(*arguments), ThreadPoolExecutor(1)

    def __getattr__(self, name):
        return lambda *arguments: self.turns.submit(getattr(self.coach, name), *arguments).result()

    def close(self):
        self.turns.shutdown(cancel_futures=True)


@pytest.fixture
def open_desk(monkeypatch):
    monkeypatch.setattr(desks, "Worker", Inline)
    opened = []
    yield lambda project: opened.append(desks.Desk(project.folder.resolve())) or opened[-1]
    for desk in opened:
        desk.close()


@pytest.fixture
def desk(project, open_desk):
    return open_desk(project)


def take(desk, person="first", *mode):
    return until(lambda: not (reply := desk.next(person, Mode(*mode))).get("waiting") and reply)["card"]


def say(desk, item, present, person="first", *, unsure=(), n_tags=4, settles=False, request=None):
    request = request or uuid.uuid4().hex
    desk.answer(request, person, item, Answer(list(present), list(unsure)), n_tags, settles)
    return request


def give(desk, items, tag, is_given=True, person="first"):
    return desk.answer_tag(uuid.uuid4().hex, person, items, tag, is_given)


def ids(desk, **filters):
    return [item["id"] for item in desk.coach.browse(Filters(**filters))["items"]]


def test_a_repeated_request_neither_doubles_an_answer_nor_undoes_a_later_one(desk, project, answers):
    request = say(desk, "t1", [BUG])
    say(desk, "t1", [BUG])  # from a second tab
    say(desk, "t1", [BILLING], unsure=[LATE])
    say(desk, "t1", [BUG], request=request)
    assert project.history()["labels"].tolist() == ["bug", "billing; shipping, late?"]


def test_undo_brings_the_earlier_answer_back_but_only_for_its_own_person(desk, project, answers):
    first, second = say(desk, "t1", [BUG]), say(desk, "t1", [BILLING])
    desk.undo(second, "second")
    assert answers(project) == {"t1": "billing"}
    desk.undo(second, "first")
    say(desk, "t1", [BILLING], request=second)  # a late repeat
    assert answers(project) == {"t1": "bug"}
    desk.undo(first, "first")
    assert (desk.overview()["labelled"], project.status()["labelled"]) == (0, 0)


def test_an_item_left_open_goes_back_after_a_while(with_ids, open_desk, monkeypatch):
    desk = open_desk(project := with_ids("a", "b"))
    assert {take(desk, person)["id"] for person in ("first", "second")} == {"a", "b"}
    assert take(desk, "third") is None
    now = time.time()
    monkeypatch.setattr("time.time", lambda: now + desks.LEASE_SECONDS + 1)
    monkeypatch.setattr("b2m_torch.labelling.live.shelves.IDLE_SECONDS", 0)
    assert project.status()["out"] == 0
    assert until(lambda: take(desk, "third"))["id"] in ("a", "b")


def test_postponed_items_and_those_of_a_closed_tab_come_last(with_ids, open_desk):
    desk = open_desk(with_ids("a", "b", "c"))
    postponed, abandoned = take(desk)["id"], take(desk)["id"]
    desk.postpone("first", postponed)
    order = []
    while card := take(desk):
        order.append(card["id"])
        say(desk, card["id"], [])
    assert order[1:] == [postponed, abandoned]


def test_an_audits_items_have_no_suggestions_and_never_teach(desk, project):
    card, left = take(desk, "first", "audit"), take(desk, "first", "audit")
    assert card["suggested"] is card["probabilities"] is None
    request = say(desk, card["id"], [BUG])
    assert give(desk, [card["id"]], BILLING) == 0
    assert desk.open("first", card["id"])["probabilities"] is None
    assert [project.status()[name] for name in ("audited", "labelled")] == [1, 0]
    desk.undo(request, "first")
    desk.give_back("first")
    project.teach({card["id"]: [], left["id"]: []})
    assert [project.status()[name] for name in ("audited", "labelled")] == [0, 2]


def test_a_second_opinion_is_blind_and_a_review_settles_it(desk, project, answers):
    say(desk, "t1", [BUG])
    desk.set_overlap(1)
    card = take(desk, "second")
    assert (card["id"], card["suggested"], card["given"], card["others"]) == ("t1", None, None, [])
    assert take(desk, "third")["id"] != "t1"
    say(desk, "t1", [BUG, BILLING], "second")
    card = until(lambda: take(desk, "third", "review"))
    assert (card["id"], card["given"]) == ("t1", {"present": [BUG], "unsure": [BILLING]})
    assert [(other["by"], other["present"]) for other in card["others"]] == [("first", [1]), ("second", [0, 1])]
    say(desk, "t1", [BILLING], "third", settles=card["settles"])
    assert answers(project) == {"t1": "billing"}
    assert take(desk, "third", "review") is None


def test_a_hunt_for_a_late_tag_asks_only_that_of_answered_items(with_ids, open_desk, answers):
    project = with_ids("a", "b", labels=["bug"], texts=["an error in my refund", "it is frozen"])
    project.teach({"a": ["bug"], "b": ["bug"]})
    desk = open_desk(project)
    tag = desk.add_tag("refund", "")
    card = until(lambda: take(desk, "first", "hunt", tag))
    assert (card["id"], card["question"]) == ("a", tag)
    give(desk, ["a"], tag)
    desk.postpone("first", take(desk, "first", "hunt", tag)["id"])
    assert take(desk, "first", "hunt", tag) is None
    assert answers(project) == {"a": "bug; refund", "b": "bug; refund?"}


def test_an_answer_from_before_a_change_of_tags_means_what_the_person_saw(desk, project, answers):
    desk.merge_tag(BUG, into=BILLING)
    desk.remove_tag(LATE)
    desk.add_tag("new", "")
    desk.edit_tag(LOG_IN, "account", "Passwords", None)
    say(desk, "t1", [BUG, LOG_IN, LATE])
    assert answers(project) == {"t1": "billing; account; new?"}
    with pytest.raises(InputError, match="does not have"):
        say(desk, "t2", [9])


def test_one_tag_for_many_items_leaves_the_others_and_overrules_what_was_seen(desk, project, answers):
    say(desk, "t1", [BUG], "second")
    say(desk, "t2", [BUG], "second")
    say(desk, "t2", [], "third")
    assert give(desk, ["t1", "t2", "t3", "t3"], BILLING) == 3
    table = project.export().set_index("item_id")
    assert table["labels"].to_dict() == {"t1": ["billing", "bug"], "t2": [], "t3": ["billing"]}
    assert table["unknown"].to_dict() == {"t1": [], "t2": ["billing", "bug"], "t3": TAGS[1:]}
    assert project.status()["disputed"] == 1


def test_to_refuse_a_parent_refuses_its_children(desk, project, answers):
    desk.edit_tag(LOG_IN, "log in", "", BUG)
    say(desk, "t1", [LOG_IN, BILLING])
    give(desk, ["t1"], BUG, False)
    assert answers(project) == {"t1": "billing"}


def test_filters_find_what_a_scan_of_the_tables_finds(desk, project, truth):
    project.teach(dict(list(truth.items())[:40]), by="second")
    say(desk, "t50", [BUG])
    until(lambda: desk.overview()["learned_from"] == 41)
    table = project.predict().set_index("item_id")
    has_bug, is_models = table["tags"].str.contains("bug"), table["source"] == "model"
    has_phrase = table["text"].str.contains("frozen")
    assert ids(desk, person="first") == ["t50"]
    assert ids(desk, phrase=" FROZEN ") == table.index[has_phrase][:50].tolist()
    assert ids(desk, tag=BUG, source="person") == table.index[has_bug & ~is_models].tolist()
    by_model = ids(desk, tag=BUG, source="model") + ids(desk, tag=BUG, source="model", offset=50)
    assert set(by_model) == set(table.index[has_bug & is_models])
    assert table["p_bug"][by_model].is_monotonic_decreasing
    assert ids(desk, like="t7")[0] == "t7"


def test_the_quality_screen_has_the_figures_of_the_commands(desk, project, truth):
    project.teach(dict(list(truth.items())[:12]))
    project.teach({item: truth[item] for item in project.audit(100)["item_id"]})
    status, points = project.status(), desk.coach.curve()["points"]
    assert desk.coach.quality()["audit"] == status["audit"]
    assert points[-1] == {"answers": 12} | status["audit"]["overall"]["f1"]
    assert points[0]["value"] < points[-1]["value"]
    (promise,) = (own for own in desk.coach.promises() if own["precision"] == 0.9)
    table = project.predict(precision=0.9).query("source == 'model'")
    assert promise["items_to_check"] == (table["to_check"] != "").sum()
    assert promise["accepted"] == sum(len(tags.split("; ")) for tags in table["tags"] if tags != "none") > 0


@pytest.mark.parametrize(
    ("changes", "action"),
    [
        ({}, "download"),
        ({"disputed": 1}, "review"),
        ({"labelled": 30}, "informative"),
        ({"audited": 10}, "audit"),
        ({"quality": {"more_labels_help": "yes"}}, "informative"),
        ({"never_seen": ["bug"]}, "hunt"),
        ({"labelled": 30, "audited": 0, "pool": 30}, "download"),
    ],
)
def test_the_next_step(changes, action):
    done = {"pool": 900, "labelled": 300, "audited": 200, "disputed": 0, "never_seen": []}
    assert next_step(done | {"quality": {"more_labels_help": "little"}} | changes)["action"] == action
