"""An answer is what a person saw and chose, in haste and in stale tabs too."""

import time
from functools import partial

import pytest
from pages import Hand, button, link, middle, press, shown, tags_of, ticked
from playwright.sync_api import expect
from problems import TAGS


@pytest.fixture(autouse=True)
def opened(page, server):
    page.expected += ["status of 409"]
    page.goto(server.link)


def tick_only(page, *names):
    shown(page)
    while wrong := ticked(page) ^ set(names):
        page.get_by_role("checkbox", name=min(wrong)).click()


def stop_polling(page):
    """The tab then knows nothing of changes elsewhere, until it has sent something."""
    held = []
    page.route("**/api/state", lambda route: held.append(route))
    while not held:
        page.wait_for_timeout(100)
    page.once("response", lambda _: page.unroute("**/api/state"))


def test_a_second_enter_does_not_save_the_next_item_unseen(page, project):
    shown(page)
    # From the page itself, so that a busy machine cannot stretch the gap between the item and the key.
    page.evaluate("""() => {
        const enter = () => document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
        const watcher = new MutationObserver(() => (watcher.disconnect(), setTimeout(enter, 100)));
        watcher.observe(document.querySelector(".stage"), { childList: true });
    }""")
    press(page, "Enter")
    assert project.status()["labelled"] == 41


def test_a_double_enter_on_a_link_answers_nothing(page, project):
    hand = Hand(page)
    page.wait_for_timeout(500)  # Chromium crashes on a key that follows a link, and is dated before the page
    # After half a second it is no double, but it went down before the item could be read.
    for screen, name, gap in (("Tags", "Label", 0.1), ("Label", "Audit", 0.5), ("Browse", "Open t45", 0.1)):
        link(page, screen).click()
        link(page, name).focus()
        hand.time = time.time() - 0.5
        hand.enter(gap=0)
        expect(page.locator(".modes")).to_contain_text({"Audit": "Random items", "Open t45": "you chose"}.get(name, ""))
        item = shown(page)
        hand.enter(gap)
        assert (shown(page), len(project.history())) == (item, 40)
    hand.enter()
    expect(page.get_by_role("heading", name="Browse")).to_be_visible()
    assert project.history()["item_id"].tolist()[40:] == ["t45"]


def test_typing_a_name_ticks_that_tag_and_a_slip_adds_none(page, project, answers):
    hand, dialog = Hand(page), page.get_by_role("dialog")
    while shown(page) and len(ticked(page)) in (0, len(TAGS)):
        press(page, "ArrowRight")
    item, suggested = shown(page), ticked(page)
    page.keyboard.type(f"{min(suggested)}\n")
    assert ticked(page) == suggested

    page.keyboard.type("crad")
    hand.enter()
    hand.enter(gap=0.1)
    expect(dialog).to_be_visible()
    hand.enter(gap=0.4)
    expect(dialog).to_have_count(0)
    page.keyboard.press("Escape")
    assert (project.tags()["tag"].tolist(), ticked(page)) == (TAGS, suggested)

    page.keyboard.type("card\n")
    dialog.get_by_label("Description").click()
    hand.enter()
    expect(dialog).to_have_count(0)
    hand.enter(gap=0.1)
    assert (shown(page), ticked(page)) == (item, suggested | {"card"})

    other = min(set(TAGS) - suggested)
    page.keyboard.type(other)
    expect(page.get_by_label("Filter the tags")).to_have_value(other)
    hand.enter()
    hand.enter(gap=0.05)  # a quick hand ticks, and then saves
    shown(page, other_than=item)
    assert tags_of(answers()[item]) == suggested | {"card", other}


def test_a_double_or_held_undo_takes_back_one_answer_and_names_it(page, answers):
    items = [press(page, "0") for _ in range(5)]
    hand, undo = Hand(page), button(page, "Undo")

    def expect_undone(item):
        expect(page.locator("#toast")).to_have_text(f"Undone: Answered {item}: no tag.")
        assert shown(page) == item

    page.keyboard.down("Control")
    page.keyboard.down("z")
    expect_undone(items[4])
    page.keyboard.down("z")  # as it is down already, this is a repeat
    page.keyboard.up("z")
    page.keyboard.up("Control")
    page.wait_for_timeout(400)
    page.keyboard.press("Control+Shift+Z")  # which is redo elsewhere
    page.wait_for_timeout(400)  # for the repeat to do its harm, and so that the next press is no double
    expect_undone(items[4])

    for act, item in ((hand.undo, items[3]), (partial(hand.tap, middle(undo)), items[2])):
        act()
        expect_undone(item)
        for _ in range(4):  # the last is no double of the first, but it is of the one before
            act(gap=0.15)
        page.wait_for_timeout(1000)  # for them to do their harm, and so that the next press is no double
        expect_undone(item)
    undo.dblclick(delay=100)
    expect_undone(items[1])
    assert set(items) & set(answers()) == {items[0]}


def test_on_a_phone_a_toast_is_clear_of_save(page, answers):
    page.set_viewport_size({"width": 390, "height": 664})
    link(page, "Browse").click()
    page.get_by_label("Select t45").check()
    page.get_by_label("The tag to give or refuse").select_option(label="bug")
    button(page, "Give").click()
    undo = button(page.locator("#toast"), "Undo")
    undo.wait_for()
    link(page, "Label").press("Enter")
    item, note = shown(page), page.locator("#toast div").bounding_box()
    assert note["y"] + note["height"] < page.locator(".stage").bounding_box()["y"]
    Hand(page).tap(middle(button(page, "Save")))
    shown(page, other_than=item)
    assert {"t45", item} <= set(answers())


def test_a_changed_answer_says_that_it_is_unsaved_and_is_saved_on_the_way(page, answers):
    first, second, third = press(page, "0"), press(page, "0"), shown(page)
    press(page, "ArrowLeft")
    page.keyboard.type("bug\n")
    expect(page.locator(".saved")).to_have_text("Not saved yet")
    press(page, "ArrowLeft")
    assert (shown(page), answers()[second]) == (first, "bug")
    press(page, *"bil", "Enter", "ArrowRight")
    assert (shown(page), answers()[first]) == (second, "billing")
    expect(page.locator(".saved")).to_have_text("✓ Saved")
    press(page, "1", "1", "ArrowRight")  # which changes nothing, and so is no step to undo
    assert shown(page) == third
    press(page, "Control+z")
    assert (answers()[first], answers()[second]) == ("none", "bug")


def test_a_tag_that_is_merged_while_it_is_ticked_is_not_saved_unseen(page, project, answers):
    tick_only(page, "bug")
    stop_polling(page)
    project.merge_tags("bug", into="billing")
    item = shown(page)
    page.keyboard.press("Enter")
    expect(page.get_by_text("nothing was saved")).to_be_visible()
    assert (item in answers(), ticked(page)) == (False, {"billing"})
    press(page, "Enter")
    assert answers()[item] == "billing"


def test_going_back_shows_what_was_changed_elsewhere_and_undo_leaves_it(page, project, answers):
    first = press(page, "0")
    project.teach({first: ["bug"]})
    page.keyboard.press("Control+z")
    expect(page.get_by_text("has been changed since")).to_be_visible()
    second = press(page, "0")
    project.teach({second: ["billing"]})
    press(page, "ArrowLeft")
    assert (shown(page), ticked(page)) == (second, {"billing"})
    expect(page.get_by_text("and changed since")).to_be_visible()

    project.teach({second: ["log in"]})
    page.keyboard.press("Enter")
    expect(page.get_by_text("The ticks show what stands now")).to_be_visible()
    assert (answers()[first], answers()[second], ticked(page)) == ("bug", "log in", {"log in"})


def test_a_late_tag_stays_unknown_on_an_item_that_is_gone_back_to(page, project, answers):
    item = press(page, "0")
    project.add_tags(["late"])
    press(page, "ArrowLeft")
    assert ticked(page, "mixed") == {"late"}
    press(page, *"bug", "Enter", "Enter")
    assert tags_of(answers()[item]) == {"bug", "late?"}


def test_ticks_outlast_a_look_back_a_reload_and_an_undo_in_the_filter(page, answers):
    first = press(page, "0")
    tick_only(page, "billing", "bug", "log in")
    press(page, "ArrowLeft")
    press(page, "ArrowRight")
    assert ticked(page) == {"billing", "bug", "log in"}
    page.reload()
    shown(page)
    assert ticked(page) == {"billing", "bug", "log in"}
    page.keyboard.type("shi")
    page.keyboard.press("Control+z")
    page.keyboard.press("Escape")
    second = press(page, "Enter")
    assert (answers()[first], answers()[second]) == ("none", "billing; bug; log in")
    press(page, *"bug", "Enter", "Control+z")  # the filter is empty again, so the undo is the answer's
    assert second not in answers()


def test_giving_a_tag_needs_a_choice_is_sent_once_and_labels_nothing(page, project):
    link(page, "Browse").click()
    page.get_by_label("Select t45").check()
    expect(button(page, "Give")).to_be_disabled()
    page.get_by_label("The tag to give or refuse").select_option(label="bug")
    button(page, "Give").dblclick()
    expect(page.get_by_text("Partly answered by owner")).to_have_count(1)
    status = project.status()
    assert (len(project.history()), status["labelled"], status["partly_labelled"]) == (41, 40, 1)
    button(page, "Undo").click()
    expect(page.get_by_text("Undone: ")).to_be_visible()
    assert len(project.export()) == 40

    page.get_by_label("Select t45").check()
    expect(button(page, "Give")).to_be_enabled()
    project.merge_tags("billing", into="bug")
    expect(page.get_by_label("The tag to give or refuse")).to_have_value("")
    expect(button(page, "Give")).to_be_disabled()


def test_refusing_a_parent_names_the_children_that_go_with_it(page, project, answers):
    project.set_parent("log in", "bug")
    project.teach({"t0": ["log in"]})
    page.reload()
    tick_only(page, "billing")
    page.keyboard.type("log in\n")
    assert ticked(page) == {"billing", "bug", "log in"}
    page.get_by_role("checkbox", name="bug").click()
    expect(page.locator("#toast")).to_contain_text("log in")
    assert ticked(page) == {"billing"}

    link(page, "Browse").click()
    page.get_by_label("Select t0").check()
    page.get_by_label("The tag to give or refuse").select_option(label="bug")
    button(page, "Refuse").click()
    expect(page.get_by_role("dialog")).to_contain_text("It also takes away log in")
    button(page, "Change them").click()
    expect(page.locator("#toast")).to_contain_text("Its children are refused with it: log in")
    assert answers()["t0"] == "none"


def test_enter_does_not_settle_a_dispute(page, project, answers):
    project.teach({"t290": ["bug"]}, by="first")
    project.teach({"t290": ["bug", "billing"]}, by="second")
    link(page, "Review").click()
    expect(page.get_by_text("in dispute", exact=True)).to_be_visible()
    shown(page)
    page.keyboard.press("Enter")
    expect(page.get_by_text("People disagree on billing")).to_be_visible()
    assert project.status()["disputed"] == 1
    button(page, "Use this answer").first.click()
    press(page, "Enter")
    assert (answers()["t290"], project.status()["disputed"]) == ("bug", 0)


def test_merging_and_removing_tags_lose_nothing_and_can_be_undone(page, project):
    project.set_parent("log in", "bug")
    before = project.status()["tags"]
    project.add_tags(["late"])
    link(page, "Tags").click()
    dialog = page.get_by_role("dialog")
    button(page, "Merge late").click()
    dialog.get_by_label("Into").select_option(label="billing")
    button(dialog, "Merge").click()
    expect(page.locator("tbody tr")).to_have_count(4)
    button(page, "Remove log in").click()
    button(dialog, "Remove").click()
    expect(page.locator("tbody tr")).to_have_count(3)
    assert project.status()["tags"] == {name: counts for name, counts in before.items() if name != "log in"}
    link(page, "Undo a change").click()
    for change in ("Merged 'late' into 'billing'", "Removed the tag 'log in'"):
        button(page, f"Undo: {change}").dblclick(delay=60)
        expect(page.get_by_text(f"Undone: {change}.")).to_be_visible()
    project.remove_tag("late")
    assert project.status()["tags"] == before


def test_a_question_that_comes_late_comes_once_and_takes_no_click_before_it_can_be_read(page, owner, project):
    owner.ask("tags", name="late")
    project.teach({"t100": ["late"]})
    held = []
    page.route("**/api/undo", lambda route: held.append(route), times=1)
    link(page, "History").click()
    for _ in range(2):
        button(page, "Undo: Added the tag 'late'").click()
    # From the page itself, so that a busy machine cannot stretch the gap between the question and the click.
    page.evaluate("""() => {
        const watcher = new MutationObserver(() => document.querySelector("dialog .danger")?.click());
        watcher.observe(document.body, { childList: true });
    }""")
    held[0].continue_()
    dialog = page.get_by_role("dialog")
    expect(button(dialog, "Undo it")).to_be_enabled()
    button(dialog, "Cancel").click()
    expect(dialog).to_have_count(0)
    assert "late" in project.tags()["tag"].tolist()


def test_ticks_stay_with_an_item_that_is_gone_and_labelling_goes_on(page, server, owner, project):
    def add(text):
        path = owner.put("upload", params={"name": "new.csv"}, content=f"id,text\nnew,{text}\n").json()
        return owner.ask("items", **owner.ask("drift", path=path), path=path)

    page.expected += ["status of 400"]
    removed = shown(page)
    project.remove_items([removed])
    press(page, "Enter")
    expect(page.locator("#toast")).to_contain_text(f"the item {removed} has been taken out")

    adding = add("a first text")
    page.goto(f"{server.link}/label?item=new")
    expect(page.locator(".shown")).to_contain_text("a first text")
    tick_only(page, *TAGS)
    owner.ask("undo", **adding)
    add("a second text")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Browse")).to_be_visible()
    page.goto(f"{server.link}/label?item=new")
    expect(page.locator(".shown")).to_contain_text("a second text")
    assert (ticked(page) < set(TAGS), len(project.history())) == (True, 40)


def test_a_stale_list_of_tags_overwrites_nothing(page, project):
    link(page, "Tags").click()
    button(page, "Edit bug").click()
    project.describe_tag("bug", "Newer")
    page.get_by_role("dialog").get_by_label("Name").fill("fault")
    button(page, "Save").click()
    expect(page.locator("#toast").get_by_text("The tags were changed elsewhere")).to_be_visible()
    expect(page.get_by_text("Newer")).to_be_visible()
    assert project.tags().set_index("tag").at["bug", "description"] == "Newer"


def test_a_list_that_did_not_come_can_be_asked_for_again(page):
    page.expected += ["ERR_FAILED"]
    page.route("**/api/history", lambda route: route.abort(), times=1)
    link(page, "History").click()
    button(page, "Try again").click()
    expect(page.get_by_text("Nothing yet")).to_be_visible()


def test_the_key_is_in_no_request_line_and_a_link_with_it_in_the_query_still_works(page, server):
    shown(page)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"{server.address}/?key={server.key}#browse")
    expect(page.get_by_role("heading", name="Browse")).to_be_visible()
    assert page.url == f"{server.link}/browse"
    assert not any(server.key in url for url in asked[1:])
    page.goto(server.address)
    expect(page.get_by_text("This needs a key")).to_be_visible()


def test_going_back_shows_the_last_question_and_its_answer_though_the_item_was_answered_before(page, owner, project):
    project.remove_items([f"t{number}" for number in range(300) if number not in (100, 101)])
    page.reload()
    first = press(page, "0")
    second = shown(page)
    page.keyboard.press("0")
    expect(page.get_by_text("Nothing is left here")).to_be_visible()
    late = owner.ask("tags", name="late")["tag"]
    owner.answer(second, ["late"])  # so that the hunt can ask only about the first
    expect(page.locator("#counts")).to_contain_text("2 of 2")
    page.goto(f"{owner.server.link}/label?mode=hunt&tag={late}")
    page.reload()
    asked = shown(page)
    page.keyboard.press("y")
    expect(page.get_by_text("Nothing is left here")).to_be_visible()
    page.keyboard.press("ArrowLeft")
    expect(page.get_by_text("The answer so far: Yes")).to_be_visible()
    assert shown(page) == asked == first
