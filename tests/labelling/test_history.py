"""Any action on the page can be undone and redone, in any order."""

import random
import uuid
from collections import Counter
from contextlib import nullcontext, suppress

import numpy as np
import pandas as pd
import pytest
from contents import content

from b2m_torch import InputError, LabellingProject
from b2m_torch.io.tag_cells import Answer
from b2m_torch.items.labelled import Request
from b2m_torch.labelling import adding
from b2m_torch.labelling.history import entries
from b2m_torch.labelling.live import as_seen, cards, new_items, recording
from b2m_torch.labelling.live.owner import Owner
from b2m_torch.labelling.store import actions, checks, networks, teachers, themes
from b2m_torch.labelling.store.answers import Answers
from b2m_torch.labelling.store.database import NETWORK, transaction
from b2m_torch.labelling.store.states import Stale

IDS = list("abcdefgh")
TAGS = list("pqrst")


class AtOnce:
    """In place of a job's process."""

    def __init__(self, work):
        self.work = work

    def start(self, *_, within):
        with within:
            self.work()


class Page:
    """One person's actions, inside one transaction."""

    def __init__(self, store, person="me", work=None):
        self.store = store
        self.person = person
        self.owner = Owner(person, lambda: nullcontext(store), None, AtOnce(work))

    @property
    def seen(self):
        return cards.version(self.store.tags())

    def answer(self, item, present, settles=False):
        request = uuid.uuid4().hex
        tags = self.store.tags()
        shown = {n: tags.positions[tag] for n, tag in enumerate(tags.today) if tag >= 0}
        recording.answer_item(self.store, request, self.person, item, Answer(present, []), shown, settles)
        return {"request": request}

    def give(self, items, tag, is_given=True):
        request = uuid.uuid4().hex
        recording.answer_tag(self.store, request, self.person, dict.fromkeys(items), tag, is_given)
        return {"request": request}

    def turn(self, entry, is_redo=False):
        reply = entries.turn(self.store, entry["request"], self.person, is_redo=is_redo)
        if reply and "question" in reply:
            reply = entries.turn(self.store, entry["request"], self.person, is_redo=False, agreed=reply["question"])
        return reply

    def said(self, item):
        return content(self.store)["answers"].get(item, {}).get(self.person)


@pytest.fixture
def project(with_ids):
    return with_ids(*IDS, labels=TAGS)


@pytest.fixture
def page(project):
    with transaction(project.folder, write=True) as store:
        yield Page(store)


def test_what_stands_is_what_the_entries_that_are_not_undone_would_give_alone(page):
    rng = random.Random(0)
    done = []  # entries, each with its items and the marks that it sets
    counts = Counter()
    for _ in range(400):
        move = rng.choice(["whole", "one tag", "one tag", "turn", "turn", "turn"])
        if move == "whole":
            item = rng.randrange(len(IDS))
            marks = {tag: rng.choice("01") for tag in range(len(TAGS))}
            entry = page.answer(item, [tag for tag in marks if marks[tag] == "1"])
            if actions.find(page.store, entry["request"], "me"):
                done.append(entry | {"items": [item], "marks": marks, "stands": True})
        elif move == "one tag":
            items = rng.sample(range(len(IDS)), rng.randint(1, 5))
            tag = rng.randrange(len(TAGS))
            mark = rng.choice("01")
            done.append(page.give(items, tag, mark == "1") | {"items": items, "marks": {tag: mark}, "stands": True})
        elif done:
            entry = rng.choice(done[-10:])
            with suppress(Stale):
                page.turn(entry, is_redo=not entry["stands"])
                entry["stands"] = not entry["stands"]
                counts[entry["stands"]] += 1

        expected = {}
        for entry in (own for own in done if own["stands"]):
            for item in entry["items"]:
                expected[item] = expected.get(item, dict.fromkeys(range(len(TAGS)), "?")) | entry["marks"]
        found = {item: people["me"] for item, people in content(page.store)["answers"].items()}
        assert found == {item: "".join(marks.values()) for item, marks in expected.items()}
    assert min(counts[True], counts[False]) > 20


def any_action(page, rng):
    store = page.store
    tags = store.tags()
    tag, other = rng.sample(tags.positions, 2)
    item = rng.randrange(len(IDS))
    name = rng.choice([*TAGS, "new", "other"])
    theme = rng.choice([own.number for own in themes.open_ones(store)] or [0])
    request = uuid.uuid4().hex
    question = checks.Question(item, IDS[item], True, tags.today[tag], 0.5)
    moves = [
        lambda: page.answer(item, [tag], settles=rng.random() < 0.3),
        lambda: page.give(rng.sample(range(len(IDS)), 3), tag, rng.random() < 0.5),
        lambda: recording.answer_check(store, request, page.person, question, rng.choice("01?")),
        lambda: recording.postpone(store, request, page.person, item),
        lambda: page.owner.add_tag(name, ""),
        lambda: page.owner.edit_tag(tag, name, rng.choice(["", "words"]), rng.choice([None, other]), page.seen),
        lambda: page.owner.set_group(rng.choice("gh"), [tag, other], page.seen),
        lambda: page.owner.keep_themes([themes.Choice(theme, name)]),
        lambda: page.owner.drop_theme(theme),
        lambda: page.owner.promise(rng.choice([None, 0.8, 0.9])),
    ]
    if len(tags.names) > 4:
        moves += [lambda: page.owner.merge_tag(tag, other, page.seen), lambda: page.owner.remove_tag(tag, page.seen)]
    rng.choice(moves)()


def all_or_nothing(store, action):
    store.execute("SAVEPOINT action")
    try:
        action()
    except InputError:
        store.execute("ROLLBACK TO action")
        return False
    return True


@pytest.mark.parametrize("seed", range(2))
def test_two_people_can_walk_back_through_all_that_they_did_and_forward_again(page, seed):
    rng = random.Random(seed)
    store = page.store
    themes.propose(store, [themes.Proposal(f"theme {n}", "", np.array([n])) for n in range(6)])
    pages = [page, Page(store, "you")]
    contents = [content(store)]
    steps = []  # a person, an entry, and whether the step left it standing
    for _ in range(70):
        own = rng.choice(pages)
        listed = entries.page(store, own.person, entries.Wanted())["entries"]
        if listed and rng.random() < 0.35 and len(store.tags().names) > 3:
            entry = rng.choice(listed)
            if not all_or_nothing(store, lambda own=own, entry=entry: own.turn(entry, is_redo=entry["is_undone"])):
                continue
            steps.append((own, entry, entry["is_undone"]))
        else:
            all_or_nothing(store, lambda own=own: any_action(own, rng))
            latest = entries.page(store, own.person, entries.Wanted())["entries"]
            if latest[:1] == listed[:1]:
                assert content(store) == contents[-1], "something changed with no entry"
                continue
            steps.append((own, latest[0], True))
        contents.append(content(store))

    def without_postponed(found):  # an answer ends a postponement, and to undo that answer does not renew it
        return found | {"postponed": None}

    assert len(steps) > 30
    for (own, entry, stands), before in zip(steps[::-1], contents[-2::-1], strict=True):
        own.turn(entry, is_redo=not stands)
        assert without_postponed(content(store)) == without_postponed(before), entry["words"]
    assert content(store) == contents[0]
    for (own, entry, stands), after in zip(steps, contents[1:], strict=True):
        own.turn(entry, is_redo=stands)
        assert content(store) == after, entry["words"]


def test_an_earlier_choice_in_a_group_goes_without_the_later_one(page):
    page.owner.set_group("kind", [0, 1, 2], page.seen)
    page.answer(0, [0])
    page.answer(1, [0])
    second = page.give([0, 1], 1)
    page.give([0], 2)
    assert page.turn(second)["remark"] == "A later answer stands on 1 item."
    assert (page.said(0), page.said(1)) == ("00100", "10000")
    assert not Answers(page.store).needs_review.any()


def test_a_tag_comes_back_in_its_group_and_under_its_name_unless_that_is_taken(page):
    page.owner.set_group("kind", [0, 1, 2], page.seen)
    before = content(page.store)
    removal = page.owner.remove_tag(0, page.seen)
    namesake = page.owner.add_tag("P", "")
    with pytest.raises(Stale, match="Another tag is called"):
        page.turn(removal)
    page.turn(namesake)
    page.turn(removal)
    assert content(page.store) == before


def test_a_merge_is_not_redone_into_a_tag_that_is_gone(page):
    merge = page.owner.merge_tag(0, 1, page.seen)
    page.turn(merge)
    page.owner.remove_tag(1, page.seen)
    with pytest.raises(Stale, match="'q' has been removed since"):
        page.turn(merge, is_redo=True)


def test_added_items_go_with_their_answers_and_come_back_by_a_redo_or_by_adding_them_again(project, tmp_path):
    path = tmp_path / "later.csv"
    known = project.predict().loc[0, "text"]
    pd.DataFrame({"id": ["a", "y", "z"], "text": [known, "one", "two"], "labels": ["p", "q", ""]}).to_csv(
        path, index=False
    )

    def add():
        found = adding.survey(project.folder, path, Request())
        assert (found.n_new, found.n_known) == (2, 1)
        return new_items.add(project.folder, "cpu", "me", path, None, as_seen.stamp(found), False)

    def turn(entry, **how):
        with transaction(project.folder, write=True) as store:
            return entries.turn(store, entry["request"], "me", **how)

    def state():
        return len(project.predict()), project.export().set_index("item_id")["labels"].to_dict()

    with pytest.warns(match="in the project already"):
        entry = add()
    assert entry["words"] == "Added 2 items from later.csv, with its answers for 1 item that the project had"
    assert state() == (10, {"a": ["p"], "y": ["q"]})
    turn(entry, is_redo=False)
    assert state() == (8, {})
    turn(entry, is_redo=True)
    project.teach({"z": ["r"]})
    question = turn(entry, is_redo=False)["question"]
    assert "1 item" in question
    turn(entry, is_redo=False, agreed=question)
    assert state() == (8, {})
    with pytest.warns(match="in the project already"):
        assert add()["new"] == 2
    assert state() == (10, {"a": ["p"], "y": ["q"], "z": ["r"]})

    project.teach({"a": ["t"]})
    assert adding.survey(project.folder, path, Request()).n_differing == 1


def test_the_right_file_gets_the_ids_of_a_wrong_one_whose_adding_was_undone(project, tmp_path):
    def add(text):
        pd.DataFrame({"id": ["y"], "text": [text]}).to_csv(path := tmp_path / "later.csv", index=False)
        found = adding.survey(project.folder, path, Request())
        assert found == (1, 0, 0, [], {})
        return new_items.add(project.folder, "cpu", "me", path, None, as_seen.stamp(found), False)

    def turn(entry, is_redo=False):
        with transaction(project.folder, write=True) as store:
            Page(store).turn(entry, is_redo)

    def added():
        """The ids and texts of the added items, and the ids of those with an answer."""
        return project.predict().loc[8:, ["item_id", "text"]].to_numpy().tolist(), project.export()["item_id"].tolist()

    wrong = add("wrong")
    with transaction(project.folder, write=True) as store:
        Page(store).answer(8, [0])
        Page(store).turn(wrong)
        assert entries.page(store, "me", entries.Wanted())["entries"][0]["why_void"] == "its item is gone"
    right = add("right")
    assert added() == ([["y", "right"]], [])

    with pytest.raises(Stale, match="Other items go by 'y' now"):
        turn(wrong, is_redo=True)
    turn(right)
    turn(wrong, is_redo=True)
    assert added() == ([["y", "wrong"]], ["y"])
    turn(wrong)
    turn(right, is_redo=True)
    turn(right)
    add("wrong")
    turn(wrong, is_redo=True)
    assert added() == ([["y", "wrong"]], ["y"])


def test_a_row_that_got_another_id_is_not_added_again_once_its_own_is_free(project, tmp_path):
    def add(text):
        pd.DataFrame({"id": ["y"], "text": [text]}).to_csv(path := tmp_path / "later.csv", index=False)
        seen = as_seen.stamp(adding.survey(project.folder, path, Request()))
        return new_items.add(project.folder, "cpu", "me", path, None, seen, True)

    def undo(entry):
        with transaction(project.folder, write=True) as store:
            Page(store).turn(entry)

    first, second = add("first"), add("second")
    project.teach({"y (2)": ["p"]})
    undo(first)
    with pytest.warns(match="in the project already"):
        assert add("second")["new"] == 0
    undo(second)
    again = add("second")
    assert project.export()[["item_id", "text", "labels"]].to_numpy().tolist() == [["y (2)", "second", ["p"]]]
    with transaction(project.folder, write=True) as store:
        assert "1 item" in entries.turn(store, again["request"], "me", is_redo=False)["question"]


def test_the_commands_undo_shows_in_the_history_and_can_be_redone_there(project):
    with transaction(project.folder, write=True) as store:
        themes.propose(store, [themes.Proposal("new", "", np.array([0]))])
        Page(store).owner.keep_themes([themes.Choice("new")])
        kept = content(store)
    project.undo_tag_change()
    with transaction(project.folder, write=True) as store:
        (entry,) = entries.page(store, "me", entries.Wanted())["entries"]
        assert entry["is_undone"]
        Page(store).turn(entry, is_redo=True)
        assert content(store) == kept


def test_undoing_a_merge_says_how_many_answers_cannot_tell_its_parts_apart(page):
    page.answer(0, [1])
    merge = page.owner.merge_tag(0, 1, page.seen)
    page.answer(1, [1])
    page.answer(2, [2])
    assert page.turn(merge)["remark"].startswith("On 1 item, 'q' stands and 'p' is unknown.")
    assert [page.said(item) for item in range(3)] == ["01000", "?1000", "00100"]


def test_an_added_tag_takes_no_merged_one_with_it(page):
    added = page.owner.add_tag("new", "")
    page.owner.merge_tag(0, added["tag"], page.seen)
    with pytest.raises(Stale, match="'p' has been merged into 'new'"):
        page.turn(added)


def test_a_replaced_answer_says_by_whom_and_one_tag_does_not_take_the_credit_for_the_rest(page):
    other = Page(page.store, "you")
    page.answer(0, [0])
    other.give([0], 1)
    assert Answers(page.store).authors(0) == ["me", "you"]
    assert entries.page(page.store, "me", entries.Wanted())["entries"][0]["why_void"] is None
    other.answer(0, [2], settles=True)
    assert Answers(page.store).authors(0) == ["you"]
    assert entries.page(page.store, "me", entries.Wanted())["entries"][0]["why_void"] == "replaced by you"


def test_cells_that_a_file_filled_in_are_blank_again_after_an_undo(tmp_path):
    table = pd.DataFrame({"id": IDS, "text": [f"some words about {own}" for own in IDS], "weight": ["", *"1234567"]})
    project = LabellingProject.create(tmp_path / "survey", table, labels=TAGS, text_column="text")
    table.assign(weight=list("91234567")).to_csv(path := tmp_path / "whole.csv", index=False)
    seen = as_seen.stamp(adding.survey(project.folder, path, Request()))
    entry = new_items.add(project.folder, "cpu", "me", path, None, seen, False)
    with transaction(project.folder, write=True) as store:
        for is_redo, weight in ((False, ""), (True, "9")):
            Page(store).turn(entry, is_redo)
            assert store.items([0])["weight"].tolist() == [weight]


def test_an_llms_guesses_go_and_its_replies_stay(page):
    store = page.store
    before = content(store)
    with page.owner._recording_guesses("any"):
        teachers.add_guesses(store, "any", np.arange(3), np.ones((3, len(TAGS))))
        teachers.add_examples(store, 1, store.tags(), {"made up": np.ones(len(TAGS))})
    after = content(store)
    (entry,) = entries.page(store, "me", entries.Wanted(kind="model", phrase="ABOUT 3"))["entries"]
    page.turn(entry)
    assert (content(store), len(teachers.replies_of(store, 1))) == (before, 3)
    page.turn(entry, is_redo=True)
    assert content(store) == after != before


def test_a_fine_tuning_and_its_removal_bring_the_network_before_them_back(page):
    folder = page.store.folder
    network = folder / NETWORK
    weights = iter([b"first", b"the second"])
    page = Page(page.store, work=lambda: networks.put_in_use(folder, lambda path: path.write_bytes(next(weights))))
    page.owner.start_tuning("tune")
    page.owner.start_tuning("tune")
    second, first = entries.page(page.store, "me", entries.Wanted())["entries"]
    with pytest.raises(Stale, match="changed since"):
        page.turn(first)
    page.turn(second)
    assert network.read_bytes() == b"first"
    page.turn(second, is_redo=True)
    with pytest.raises(Stale):
        page.owner.remove_network("another")
    removal = page.owner.remove_network(networks.in_use(folder))
    assert not network.exists()
    page.turn(removal)
    assert network.read_bytes() == b"the second"


def test_the_command_keeps_a_network_that_it_undoes_and_brings_it_back(project, b2m):
    in_use = project.folder / "encoder.tuned"
    assert "no spare network" in b2m("tune p --redo")[2]
    in_use.write_bytes(b"weights")
    assert "--redo" in b2m("tune p --undo")[2]
    assert b2m("tune p --undo")[0] == 0
    assert (in_use.exists(), (project.folder / "backups/encoder.spare").read_bytes()) == (False, b"weights")
    assert b2m("tune p --redo")[0] == 0
    assert in_use.read_bytes() == b"weights"
