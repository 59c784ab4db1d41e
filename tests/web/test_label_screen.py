"""Labelling in Chromium, from the keyboard."""

import pytest
from pages import link, press, shown, tags_of, ticked
from playwright.sync_api import expect
from problems import TAGS, WORDS
from serving import until


@pytest.fixture(autouse=True)
def opened(page, server):
    page.goto(server.link)


def test_a_few_tags_keep_their_order(page, project):
    for _ in range(3):
        press(page, "Enter")
        assert page.locator(".tag .name").all_text_contents() == TAGS
    project.add_tags(["a late one"])
    expect(page.locator(".tag .name")).to_have_text([*TAGS, "a late one"])


def test_one_key_accepts_the_suggestions_and_the_likeliest_of_many_come_first(page, project, answers):
    shown(page)
    project.add_tags([f"late {number}" for number in range(6)])
    expect(page.locator(".tag")).to_have_count(10)
    press(page, "ArrowRight")
    suggested, chances = ticked(page), page.locator(".chance").all_text_contents()
    numbers = [int(chance.removeprefix("suggested").removesuffix("%")) for chance in chances]
    assert numbers == sorted(numbers, reverse=True)
    item = press(page, "Enter")
    assert tags_of(answers()[item]) == suggested
    expect(page.get_by_text("✓ Saved")).to_be_visible()

    page.set_viewport_size({"width": 390, "height": 664})
    expect(page.locator(".below")).to_contain_text("more below")
    page.locator(".tag").last.scroll_into_view_if_needed()
    expect(page.locator(".below")).to_be_empty()


def test_digits_letters_arrows_and_the_question_mark_toggle_tags(page, answers):
    shown(page)
    names, expected = page.locator(".tag .name").all_text_contents(), ticked(page)
    expected = (expected ^ {names[1]} ^ {names[2]} | {"log in"}) - {"shipping, late"} | {"shipping, late?"}
    item = press(page, "2", "ArrowDown", " ", *"log i", "Enter", *"late?", "Enter")
    assert tags_of(answers()[item]) == expected


def test_none_postpone_going_back_and_undo(page, project, answers):
    first, second, third = press(page, "0"), press(page, "ArrowRight"), shown(page)
    assert (answers()[first], project.status()["postponed"]) == ("none", 1)
    assert [press(page, "ArrowLeft"), press(page, "ArrowLeft"), press(page, *"bug", "Enter", "Enter")] == [
        third,
        second,
        first,
    ]
    assert (answers()[first], shown(page)) == ("bug", third)
    press(page, "Control+z")
    assert (answers()[first], shown(page), ticked(page)) == ("none", first, set())
    press(page, "Control+z")
    assert (project.status()["postponed"], shown(page)) == (0, second)
    press(page, "Control+z")
    assert first not in answers()


def test_a_reload_keeps_the_item_and_a_second_tab_gets_another(page, server):
    item = shown(page)
    page.reload()
    (other := page.context.new_page()).goto(server.link)
    assert shown(page) == item != shown(other)


def test_the_words_behind_a_suggestion_are_marked(page):
    while shown(page) and not ticked(page):
        press(page, "ArrowRight")
    page.keyboard.press(".")
    expect(page.locator(".text mark").first).to_be_visible()
    assert set(page.locator(".text mark").all_text_contents()) & {word for tag in ticked(page) for word in WORDS[tag]}


def test_an_audit_suggests_nothing(page, project):
    link(page, "Audit").click()
    expect(page.get_by_text("No suggestions", exact=True)).to_be_visible()
    assert (ticked(page), page.locator(".chance").count()) == (set(), 0)
    press(page, "1", "Enter")
    assert project.status()["audited"] == 1
    expect(page.get_by_text("1 of 100 audited")).to_be_visible()
    shown(page)
    page.get_by_role("button", name="Postpone").click()
    expect(page.get_by_text("would flatter the model")).to_be_visible()


def test_a_review_shows_a_disagreement_and_settles_it(page, project, answers):
    project.teach({"t290": ["bug"]}, by="first")
    project.teach({"t290": ["bug", "billing"]}, by="second")
    link(page, "Review").click()
    expect(page.get_by_text("What people said")).to_be_visible()
    assert press(page, *"bil", "Enter", "Enter") == "t290"
    assert (answers()["t290"], project.status()["disputed"]) == ("billing; bug", 0)


def test_a_tag_is_added_on_the_spot_and_then_hunted_among_the_answers(page, project, answers):
    item = shown(page)
    page.keyboard.type("monday\n")
    page.get_by_role("dialog").get_by_role("button", name="Add").click()
    expect(page.get_by_role("checkbox", name="monday")).to_be_checked()
    expect(page.get_by_role("dialog")).to_have_count(0)
    press(page, "Enter")
    assert "monday" in tags_of(answers()[item])
    link(page, "Hunt a tag").click()
    page.get_by_label("The tag to hunt").select_option(label="monday")
    page.wait_for_url("**tag=4")
    while shown(page) and not page.get_by_text("Does it have").count():
        press(page, "ArrowRight")
    before = answers()[shown(page)]
    item = press(page, "y")
    assert tags_of(answers()[item]) == tags_of(before) - {"monday?"} | {"monday"}


def test_an_answer_is_kept_while_the_server_is_gone_and_sent_once(page, server, project):
    page.expected += ["net::ERR_"]
    (other := page.context.new_page()).goto(server.link)
    items = shown(page), shown(other)
    server.kill()
    for tab in (page, other):
        tab.keyboard.press("0")
        expect(tab.get_by_role("alert")).to_contain_text("1 answer is kept in this browser")
    other.close()
    page.keyboard.press("Control+z")
    expect(page.locator("#toast")).to_contain_text("That did nothing")
    server.start()
    shown(page, other_than=items[0])
    expect(page.get_by_role("alert")).to_be_hidden()
    page.reload()  # which sends what the closed tab has left
    until(lambda: items[1] in set(project.history()["item_id"]))
    assert project.history()["item_id"].value_counts()[list(items)].tolist() == [1, 1]
