"""Holds each stored change against the press that caused it, and against what was on the screen at that press."""

import re
from collections import Counter

GLANCE_MS = 300  # in which nobody has read a new item
BUTTONS_OF_A_CARD = {"Save", "Back", "Undo", "Postpone", "Save, forward", "No tag applies", "Yes", "No", "Unsure"}
SAME_MS = 2  # two clocks give the time of one press


class Judge:
    """Of one tab. `actions` has the project's stored ones by request, and `marks` the stored answers of each."""

    def __init__(self, tab, actions, marks):
        self.tab = tab
        self.actions = actions
        self.marks = marks
        self.explained = Counter()  # for each action: 1 for itself, and 1 for each undo or redo
        self.kinds = Counter()
        self._refused = set()  # requests
        self._acted = set()  # gestures
        self._trails = {"answer": [], "check": []}  # what Ctrl+Z goes back through

    def hear_all(self):
        for record in (own for own in self.tab.records if "route" in own):
            try:
                self._hear(record)
            except AssertionError as error:
                raise AssertionError(f"{error}\n{record}") from error

    def _hear(self, record):
        route = re.sub(r"/\d+", "", record["route"]).replace("-", "_").replace("/", "_")
        body, reply, seen = record["body"], record["reply"], record["cause"]
        if "request" in body and body["request"] in self._refused:  # Ctrl+Z may come before the refusal does
            return
        if route in ("undo", "redo") and not (seen["entry"] or seen["toast"] or seen["dialog"]):
            trail = self._trails["check" if "mode=check" in seen["screen"] else "answer"]
            assert body["request"] == trail.pop(), "it was not this tab's last step that was undone"
        if record["status"] != 200:
            self._refused |= {body["request"]} if route.startswith("answer") else set()
            return
        if route.startswith(("answer", "postpone")) and seen["card"] and "item=" not in seen["screen"]:
            self._trails["check" if route == "answer_check" else "answer"].append(body["request"])

        request = body["request"] if "request" in body else (reply or {}).get("request")
        is_stored = "remark" in (reply or {}) if route in ("undo", "redo") else request in self.actions
        if is_stored or route == "links":
            self._require_own_press(seen, is_setting=route in ("promise", "overlap"))
            words = self.actions[request].words if is_stored else None
            getattr(self, f"_{route}")(record | {"words": words}, body, seen)
            self.explained[request] += is_stored
            self.kinds[f"{record['method']} {route}"] += 1

    def _require_own_press(self, seen, *, is_setting):
        """A double or a held key acts once, and only on what its first press had before it."""
        ((number, step),) = [
            (number, step)
            for number, times in enumerate(self.tab.gestures)
            for step, time in enumerate(times)
            if abs(time - seen["at"]) < SAME_MS
        ]
        if is_setting:  # a held arrow moves through a list
            return
        assert number not in self._acted, "one gesture made two changes"
        self._acted.add(number)
        if step:
            start = self.tab.gestures[number][0]
            for first in (own for own in self.tab.presses if abs(own["at"] - start) < SAME_MS):
                assert _aim(first) == _aim(seen), "the second half of a double acted on something new"

    def _require_read(self, item, seen):
        card = seen["card"]
        assert card["item"] == item, "another item was on the screen"
        assert card["isTouched"] or seen["time"] - card["since"] >= GLANCE_MS, "there was no time to read it"

    def _answer(self, record, body, seen):
        self._require_read(body["item"], seen)
        choice = _choice(seen)
        saves_on_the_way = choice in ("ArrowLeft", "ArrowRight", "Back", "Save, forward")
        is_amended = seen["saved"] == "Not saved yet"
        assert choice in ("Enter", "Save", "0", "No tag applies") or (saves_on_the_way and is_amended)
        ticks = [] if choice in ("0", "No tag applies") else seen["ticks"]
        assert len(body["present"]) == len(ticks)
        assert all(set(record["names"][str(tag)]) & set(ticks) for tag in body["present"])
        self._require_only(body["request"], {body["item"]}, set(body["present"]))

    def _answer_tag(self, record, body, seen):
        if seen["card"]:
            self._require_read(*body["items"], seen)
            assert seen["question"] in record["names"][str(body["tag"])]
            assert _choice(seen) in (("y", "Yes") if body["is_given"] else ("n", "No"))
        else:
            choice = seen["dialog"]["opener"] if seen["dialog"] else _choice(seen)
            assert choice == ("Give" if body["is_given"] else "Refuse")
            assert str(body["tag"]) == seen["bulkTag"]
            assert seen["selection"].endswith(f" {len(body['items'])} selected")
            assert {label.removeprefix("Select ") for label in seen["selected"]} <= set(body["items"])
        self._require_only(body["request"], set(body["items"]), {body["tag"]} if body["is_given"] else set())

    def _require_only(self, request, items, given):
        """The file has answers for these items alone, and they give no tag anew but these."""
        for item, newly_given in self.marks[request].items():
            assert item in items
            assert newly_given <= given

    def _answer_check(self, record, body, seen):
        self._require_read(body["item"], seen)
        verdict = {"y": "yes", "n": "no", "u": "unsure"}[_choice(seen)[0].lower()]
        assert record["words"] == f"Checked {seen['question']!r} on {seen['card']['item']}: {verdict}"

    def _postpone(self, record, body, seen):
        self._require_read(body["item"], seen)
        assert _choice(seen) in ("ArrowRight", "Postpone")

    def _undo(self, record, body, seen, way="Undo"):
        if seen["dialog"]:
            assert _choice(seen) == "Undo it"
            assert seen["time"] - seen["dialog"]["since"] >= GLANCE_MS, "there was no time to read the question"
            assert record["words"] in seen["dialog"]["text"]
            assert body["agreed"] in seen["dialog"]["text"]
        elif seen["entry"]:
            assert (seen["entry"], _choice(seen)) == (body["request"], f"{way}: {record['words']}")
        elif seen["toast"]:
            assert _choice(seen) == way or (way, seen["key"]) == ("Undo", "Control+z")
            assert record["words"] in seen["toast"]
        else:
            assert _choice(seen) in ("Control+z", way)

    def _redo(self, record, body, seen):
        self._undo(record, body, seen, "Redo")

    def _tags(self, record, body, seen):
        dialog = seen["dialog"]
        if record["method"] == "DELETE":
            assert dialog["text"].startswith(f"Remove {_names_in(record['words'])[0]}?")
        else:
            assert [body["name"], body["description"]] == dialog["values"][:2]
        if record["method"] == "PUT":
            assert dialog["opener"] == f"Edit {_names_in(record['words'])[0]}"
        assert _choice(seen) != "Cancel"

    def _tags_merge(self, record, body, seen):
        assert seen["dialog"]["opener"] == f"Merge {_names_in(record['words'])[0]}"
        assert [str(body["into"])] == seen["dialog"]["values"]

    def _group(self, record, body, seen):
        assert _names_in(record["words"])[1:] == seen["dialog"]["ticked"][:8]

    def _themes_keep(self, record, body, seen):
        assert _choice(seen) == "Keep as tags"
        assert sorted(theme["name"] for theme in body) == sorted(seen["themes"])

    def _themes_drop(self, record, body, seen):
        assert _choice(seen) == f"Drop {_names_in(record['words'])[0]}"

    def _items(self, record, body, seen):
        assert _choice(seen) == f"Add these {record['reply']['new']} to the project"

    def _promise(self, record, body, seen):
        shown = "No promise" if body["precision"] is None else f"{body['precision']:.0%}"
        assert shown == record["setting"]

    def _overlap(self, record, body, seen):
        assert record["setting"] == (f"{body['share']:.0%}" if body["share"] else "None")

    def _links(self, record, body, seen):
        if record["method"] == "DELETE":
            assert seen["dialog"]["text"].startswith(f"Revoke the link of {body['name']}?")


def _choice(seen):
    """The control that was clicked, or used by Enter or Space, or else the key."""
    is_on_a_tag = seen["card"] and seen["control"] not in BUTTONS_OF_A_CARD and not (seen["toast"] or seen["dialog"])
    if seen["key"] is None or (seen["key"] in ("Enter", " ") and seen["control"] and not is_on_a_tag):
        return seen["control"]
    return seen["key"]


def _aim(press):
    """What a press was made on."""
    if press["card"] and press["key"] and not (press["toast"] or press["dialog"]):
        return press["card"]["since"]  # a key goes to the item, wherever the focus is
    return press["screen"], press["control"], press["entry"], bool(press["dialog"])


def _names_in(words):
    return re.findall(r"'([^']*)'", words)
