"""An answer is what a person saw and chose, in haste and in stale tabs too."""

import pytest
from pages import button, press, shown, tags_of, ticked
from playwright.sync_api import expect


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


def test_giving_a_tag_needs_a_choice_is_sent_once_and_labels_nothing(page, project):
    page.get_by_role("link", name="Browse").click()
    page.get_by_label("Select t45").check()
    expect(button(page, "Give")).to_be_disabled()
    page.get_by_label("The tag to give or refuse").select_option(label="bug")
    button(page, "Give").dblclick()
    expect(page.get_by_text("Partly answered by owner")).to_have_count(1)
    status = project.status()
    assert (len(project.history()), status["labelled"], status["partly_labelled"]) == (41, 40, 1)
    button(page, "Undo").click()
    expect(page.get_by_text("Undone.")).to_be_visible()
    assert len(project.export()) == 40


def test_refusing_a_parent_names_the_children_that_go_with_it(page, project, answers):
    project.set_parent("log in", "bug")
    project.teach({"t0": ["log in"]})
    page.reload()
    tick_only(page, "billing")
    page.keyboard.type("log in\n")
    assert ticked(page) == {"billing", "bug", "log in"}
    page.keyboard.type("bug\n")
    expect(page.locator("#toast")).to_contain_text("log in")
    assert ticked(page) == {"billing"}

    page.get_by_role("link", name="Browse").click()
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
    page.get_by_role("link", name="Review").click()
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
    page.get_by_role("link", name="Tags").click()
    dialog = page.get_by_role("dialog")
    button(page, "Merge late").click()
    dialog.get_by_label("Into").select_option(label="billing")
    button(dialog, "Merge").click()
    expect(page.locator("tbody tr")).to_have_count(4)
    button(page, "Remove log in").click()
    button(dialog, "Remove").click()
    expect(page.locator("tbody tr")).to_have_count(3)
    assert project.status()["tags"] == {name: counts for name, counts in before.items() if name != "log in"}
    for change in ("removing 'log in'", "merging 'late' into 'billing'", "adding 'late'"):
        button(page, f"Undo {change}").dblclick(delay=60)
        expect(page.get_by_text(f"Undid {change}.")).to_be_visible()
    assert project.status()["tags"] == before


def test_a_stale_list_of_tags_overwrites_nothing(page, project):
    page.get_by_role("link", name="Tags").click()
    button(page, "Edit bug").click()
    project.describe_tag("bug", "Newer")
    page.get_by_role("dialog").get_by_label("Name").fill("fault")
    button(page, "Save").click()
    expect(page.locator("#toast").get_by_text("The tags were changed elsewhere")).to_be_visible()
    expect(page.get_by_text("Newer")).to_be_visible()
    assert project.tags().set_index("tag").at["bug", "description"] == "Newer"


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
