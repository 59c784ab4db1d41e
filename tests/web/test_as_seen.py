"""An action names what it was shown, and the server does that or refuses. These go by the page's routes."""

import uuid

from endpoints import Endpoint
from serving import until


def checked(owner, ids, text="a parcel"):
    """What the page has of a file once it is uploaded and checked."""
    rows = "".join(f"{own},{text} number {n}\n" for n, own in enumerate(ids))
    path = owner.put("upload", params={"name": "new.csv"}, content=f"id,text\n{rows}").json()
    return owner.ask("drift", path=path) | {"path": path}


def test_the_file_that_was_checked_is_added_however_small_and_whatever_its_ids(owner, project):
    first = checked(owner, [f"a{n}" for n in range(20)])
    other_tabs = checked(owner, [f"b{n}" for n in range(50)])
    assert (first["new"], other_tabs["new"]) == (20, 50)
    assert owner.ask("items", **first)["new"] == 20
    assert owner.post("items", json=first).status_code == 409

    few = checked(owner, ["t1", "t2", "c"], "a refund")
    assert (few["new"], few["clashing"], few["free_ids"]) == (1, 2, [["t1", "t1 (2)"], ["t2", "t2 (2)"]])
    assert "not compared" in few["in_words"]
    assert owner.ask("items", **few)["new"] == 1
    assert owner.ask("items", **checked(owner, ["t1", "t2", "c"], "a refund"), with_clashing=True)["new"] == 2
    again = checked(owner, ["t1", "t2", "c"], "a refund")
    assert (again["new"], again["known"], again["clashing"]) == (0, 3, 0)
    assert owner.ask("items", **again)["new"] == 0
    assert owner.ask("items", **checked(owner, ["t1"], "a crash"), with_clashing=True)["new"] == 1

    texts = project.predict().set_index("item_id")["text"]
    assert texts.index[300:].tolist() == [*(f"a{n}" for n in range(20)), "c", "t1 (2)", "t2 (2)", "t1 (3)"]
    assert texts[["t2 (2)", "t1 (3)"]].tolist() == ["a refund number 1", "a crash number 0"]
    assert "number" not in texts["t1"]
    path = owner.put("upload", params={"name": "no ids.csv"}, content="text\nhello there\n").json()
    assert owner.post("drift", json={"path": path}).json()["detail"].startswith("no ids.csv: The project's ids")


def test_an_id_that_has_passed_to_another_item_takes_nothing_that_was_meant_for_the_first(owner, project):
    def listed():
        return {item["id"]: item["position"] for item in owner.ask("browse", phrase="number 0")["items"]}

    def statuses(position):
        view = {"n_tags": len(project.tags()), "position": position, "positions": {"a": position}}
        view["tags_version"] = owner.project["tags_version"]
        bodies = {
            "postpone": {"item": "a"},
            "answer-tag": {"items": ["a"], "tag": 0, "is_given": True},
            "answer": {"item": "a", "present": [0]},
            "answer-check": {"item": "a", "key": position, "tag": 0, "p": 0.5, "verdict": "0"},
        }
        sent = [owner.post(route, json=body | view | {"request": uuid.uuid4().hex}) for route, body in bodies.items()]
        return [reply.status_code for reply in sent]

    adding = owner.ask("items", **checked(owner, ["a"]))
    stale = listed()["a"]
    owner.ask("undo", **adding)
    assert statuses(stale)[-1] == 409
    owner.ask("items", **checked(owner, ["a"], "a refund"))
    assert statuses(stale) == [409] * 4
    assert (len(project.history()), project.status()["postponed"]) == (40, 0)
    assert statuses(listed()["a"]) == [200] * 4


def test_an_undo_takes_back_the_change_that_it_names_and_asks_about_what_goes_with_it(owner, project):
    def names():
        return project.tags()["tag"].tolist()

    removal = owner.ask(f"tags/{owner.tag_id('bug')}", "DELETE", seen=owner.project["tags_version"])
    project.rename_tag("billing", "money")
    guest = owner.invite("guest")
    assert (guest.ask("undo", **removal), guest.ask("history")["total"], "bug" in names()) == (None, 0, False)
    for _ in range(2):
        owner.ask("undo", **removal)
        assert names()[:2] == ["money", "bug"]

    late = owner.ask("tags", name="late")
    project.teach({"t100": ["late"], "t101": ["bug"]})
    outdated = owner.ask("undo", **late)["question"]
    project.teach({"t102": []})
    verdict = {"item": "t200", "key": 1, "tag": late["tag"], "p": 0.5, "verdict": "1"}
    owner.ask("answer-check", request=uuid.uuid4().hex, tags_version=owner.project["tags_version"], **verdict)
    question = owner.ask("undo", **late, agreed=outdated)["question"]
    assert question == "What people said of 'late' goes too: 3 answers (1 yes, 2 no) and 1 check."
    assert "late" in names()
    owner.ask("undo", **late, agreed=question)
    assert "late" not in names()


def test_a_stale_tab_revokes_no_new_link_and_changes_no_other_project(owner, project):
    dead = owner.invite("guest")
    owner.ask("links", "DELETE", name="guest", seen=dead.key)
    new = owner.invite("guest")
    assert owner.request("DELETE", "links", json={"name": "guest", "seen": dead.key}).status_code == 409
    assert (dead.get("state").status_code, new.get("state").status_code) == (401, 200)

    for name, status in (("made-up-example", 409), ("tickets", 200)):
        assert owner.post("tags", json={"name": f"for {name}"}, headers={"X-Project": name}).status_code == status
    assert project.tags()["tag"].tolist()[4:] == ["for tickets"]


def test_counts_and_the_next_step_are_the_same_on_every_screen(owner, project, truth):
    def step():
        on_quality = owner.get("quality").json()["next_step"]
        until(lambda: owner.project["first_step"] == on_quality, 10)
        return on_quality

    project.teach({item: truth[item] for item in list(truth)[40:100]})
    project.teach({"t290": ["bug"], "t291": []}, by="first")
    project.teach({"t290": ["billing"]}, by="second")
    assert step()["action"] == "review"
    owner.answer("t290", ["bug"], settles=True)
    assert owner.get("tally").json()["people"] == {"": 100, "first": 2, "owner": 1, "second": 1}
    assert owner.ask("browse", person="first")["total"] == 2

    project.teach({item: truth[item] for item in project.audit(100)["item_id"]})
    owner.ask("items", **checked(owner, range(40)))
    assert "does not speak for everything" in step()["why"]


def test_messages_from_the_server_and_from_an_llms_threads_name_no_flag_or_variable(owner):
    assert "--" not in owner.post("tags", json={"name": " "}).json()["detail"]
    with Endpoint(key="right") as endpoint:
        owner.ask("teacher", step="trial", n=3, connection={"url": endpoint.url, "model": "any", "key": "wrong"})
        assert until(lambda: owner.get("teacher").json()["error"]).endswith("refuses the key. Check it.")


def test_a_stop_ends_only_the_run_that_it_names(owner):
    owner.ask("theming")
    earlier = owner.get("theming").json()["seen"]
    owner.ask("theming", "DELETE", seen=earlier)
    owner.ask("theming")
    assert owner.request("DELETE", "theming", json={"seen": earlier}).status_code == 409
    assert owner.get("theming").json()["step"] == "find"
