"""The Check mode, and what Quality says of a promise, in Chromium."""

import sqlite3
import uuid
from contextlib import closing

import pytest
from pages import Hand, button, link
from playwright.sync_api import expect
from serving import until

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


@pytest.fixture
def verdicts(project):
    """The stored checks, as their item, verdict and person."""

    def read():
        (file,) = project.folder.glob("*.sqlite")
        query = "SELECT item_id, verdict, person FROM checks WHERE verdict != '' ORDER BY number"
        with closing(sqlite3.connect(file)) as connection:
            return connection.execute(query).fetchall()

    return read


def asked(page):
    """The item and the tag on the screen, once the page takes a verdict."""
    item = page.locator(".asked[aria-busy=false] .shown").get_attribute("data-item")
    return item, page.locator(".question .name").text_content()


def test_a_guest_checks_by_key_and_button_and_no_slip_counts(page, server, owner, verdicts):
    with owner.invite("guest") as guest:
        page.goto(f"{server.address}/#key={guest.key}")
    link(page, "Check").click()
    first = asked(page)
    expect(page.get_by_label("Precision")).to_have_value("0.9")
    assert "%" not in page.locator(".asking").inner_text()
    page.evaluate(
        "for (const key of 'yn') document.body.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: 1}))"
    )
    second = asked(page)
    page.locator("main").dispatch_event("keydown", {"key": "y", "repeat": True})
    button(page, "No").dblclick()
    third = asked(page)
    page.keyboard.press("u")
    wanted = [(first[0], "1", "guest"), (second[0], "0", "guest"), (third[0], "?", "guest")]
    expect(page.get_by_text("✓ Saved")).to_be_visible()
    assert verdicts() == wanted

    page.reload()
    expect(page.get_by_text("3 checks so far")).to_be_visible()
    hand = Hand(page)
    hand.undo()
    hand.undo(gap=0.1)
    expect(page.locator("#toast")).to_have_text(f"Undone: Checked {third[1]!r} on {third[0]}: unsure.")
    assert asked(page) == third
    assert verdicts() == wanted[:2]


def test_a_verdict_outlasts_a_lost_reply_and_a_refused_one_is_told(page, server, owner, verdicts):
    page.expected += ["ERR_FAILED", "status of 409"]
    page.goto(f"{server.link}/label?mode=check")
    first = asked(page)
    page.route("**/api/answer-check", lambda route: (route.fetch(), route.abort()), times=1)
    page.keyboard.press("y")
    assert asked(page) != first
    expect(page.get_by_text("✓ Saved")).to_be_visible()
    assert verdicts() == [(first[0], "1", "owner")]

    def change_the_tags_first(route):
        for tag in owner.project["tags"]:
            seen = owner.project["tags_version"]
            owner.ask(f"tags/{tag['id']}", "PUT", name=tag["name"], description=MARKUP, seen=seen)
        route.continue_()

    page.route("**/api/answer-check", change_the_tags_first, times=1)
    page.keyboard.press("n")
    expect(page.locator("main").get_by_role("alert")).to_contain_text("was not saved. The tags were changed")
    expect(page.locator(".question p")).to_have_text(MARKUP)
    assert len(verdicts()) == 1


def test_checks_say_when_to_stop_and_the_rest_can_be_worked_off(page, server, owner, truth):
    names = {tag["id"]: tag["name"] for tag in owner.project["tags"]}
    while (reply := owner.ask("checks", precision=0.8))["more_checks"]:
        for card in reply["cards"]:
            verdict = str(int(names[card["question"]["tag"]] in truth[card["id"]]))
            body = {"request": uuid.uuid4().hex, "item": card["id"], "tags_version": reply["tags_version"]}
            owner.ask("answer-check", verdict=verdict, **body, **card["question"])
    page.goto(f"{server.link}/label?mode=check&precision=0.8")
    expect(page.locator(".headline")).to_have_text("You can stop: 80% is vouched for.")

    page.get_by_label("Precision").select_option("0.98")
    expect(page.locator(".headline")).not_to_contain_text("80%")
    page.get_by_label("Work off what is left").check()
    expect(page.locator(".headline")).to_contain_text("Stop when you like")
    for card in owner.ask("checks", precision=0.98, to_check=True)["cards"][:7]:
        assert asked(page) == (card["id"], names[card["question"]["tag"]])
        page.keyboard.press("y")


def test_a_promise_that_accepts_nothing_is_said_before_the_download(page, server, owner, project, truth):
    page.goto(f"{server.link}/quality")
    expect(page.locator(".tile").first).to_contain_text("A belief, with no range")
    project.teach({item: truth[item] for item in project.audit(30)["item_id"]})
    owner.ask("promise", "PUT", precision=0.98)
    reachable = owner.get("promises").json()[-1]["reachable"]
    report = owner.get("quality").json()
    report["next_step"] = {"action": "download", "why": "More answers would add little."}
    report["audit"]["new_items"] = report["audit"]["overall"] | {"f1": {"value": 0.5, "low": 0.4, "high": 0.6}}
    page.route("**/api/quality?", lambda route: route.fulfill(json=report))
    page.reload()
    expect(page.locator(".tile", has_text="tagged file")).to_have_count(3)
    expect(page.locator(".tile", has_text="The tagger alone").locator(".big")).to_have_text("50%")

    button(page, "Download the tagged file").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("At 98%, no tag of the model is accepted")
    expect(page.locator("button", has_text="Tagger")).to_be_hidden()
    assert "mode=check&precision=0.98" in dialog.get_by_role("link", name="Check").get_attribute("href")
    button(dialog, f"Promise {reachable:.0%} instead").click()
    expect(button(page, "Tagger")).to_be_visible()
    until(lambda: owner.project["precision"] == reachable)

    owner.ask("promise", "PUT", precision=0.6)  # not on the slider, but a precision that may be offered
    page.reload()
    expect(page.get_by_text("At 60%")).to_be_visible()
