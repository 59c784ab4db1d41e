"""Every screen at the widths of a phone, a tablet and a desktop, and with other keyboards."""

from axe_playwright_python.sync_playwright import Axe
from pages import button, shown, ticked
from playwright.sync_api import expect

SCREENS = ("label", "label?mode=check", "browse", "tags", "themes", "quality", "report", "teacher", "team", "history")
OUT_OF_REACH = """() => [...document.querySelectorAll("html, a, button, input, select, textarea, .scroller")]
  .filter((own) => own.getBoundingClientRect().right > innerWidth + 1 || own.getBoundingClientRect().left < -1
    || (own.matches("html, .scroller") && own.scrollWidth > own.clientWidth + 1))
  .map((own) => own.outerHTML.slice(0, 100))"""


def test_nothing_is_out_of_reach_or_fails_axe(page, server, owner, project, truth):
    owner.answer("t299", ["bug"])
    project.teach({item: truth[item] for item in project.audit(60)["item_id"]})
    project.add_tags({"a_tag_whose_name_is_long_and_has_no_space_to_break_at": "And a description"})
    for screen in SCREENS:
        page.goto(f"{server.link}/{screen}")
        expect(page.locator("nav [aria-current]")).to_have_text(screen.partition("?")[0].title())
        if screen == "themes":
            button(page, "Find themes").click()
            page.locator(".themes li").first.wait_for()
        expect(page.locator(".spinner, [aria-busy=true]")).to_have_count(0)
        for width in (1440, 820, 390):
            page.set_viewport_size({"width": width, "height": 664})
            assert page.evaluate(OUT_OF_REACH) == [], (screen, width)
            if screen == "label":
                for part in (page.locator(".shown .text"), page.locator(".tag").first, button(page, "Save")):
                    expect(part).to_be_in_viewport(ratio=1)
            if screen == "label?mode=check":
                for part in (".headline", ".shown .text", ".question", ".verdicts"):
                    expect(page.locator(part)).to_be_in_viewport(ratio=1)
        assert [
            own["id"] for own in Axe().run(page).response["violations"] if own["impact"] in ("serious", "critical")
        ] == []


def test_keys_go_by_their_place(page, server, answers):
    def send(key, code, **more):
        page.locator("main").dispatch_event("keydown", {"key": key, "code": code} | more)

    page.goto(server.link)
    item, before = shown(page), ticked(page)
    first, second = page.locator(".tag .name").all_text_contents()[:2]
    send("é", "Digit2")  # AZERTY
    assert ticked(page) == before ^ {second}
    send("Process", "Digit1", keyCode=229)  # an input method
    assert ticked(page) == before ^ {first, second}
    send("Enter", "Enter", keyCode=229)  # Safari, at the end of a composition
    assert shown(page) == item
    assert item not in answers()
    send("Enter", "Enter")
    shown(page, other_than=item)
    assert item in answers()
    send("я", "KeyZ", ctrlKey=True)
    expect(page.get_by_text("Undone: ")).to_be_visible()
    assert item not in answers()


def test_browse_keeps_ticks_marks_matches_and_selects_them_all(page, server, project, truth):
    project.teach({item: truth[item] for item in project.audit(10)["item_id"]})
    page.goto(f"{server.link}/browse")
    page.get_by_label("Search").fill("HELLO")
    expect(page.locator("[aria-busy=false] .results mark")).to_have_text(["hello"] * 50)
    page.get_by_label("Page", exact=True).fill("2")
    page.keyboard.press("Enter")
    expect(page.get_by_text("51 to ")).to_be_visible()
    page.locator(".results input:enabled").first.check()
    page.get_by_role("link", name="Open").nth(1).click()
    shown(page)
    page.go_back()
    expect(page.locator(".results input:checked")).to_have_count(1)

    page.get_by_role("button", name="Select all").click()
    page.get_by_label("The tag to give or refuse").select_option(label="bug")
    button(page, "Give").click()
    expect(page.get_by_role("dialog")).to_contain_text("on other pages too")
    page.get_by_role("dialog").locator("[type=submit]").click()
    expect(page.get_by_text("Gave 'bug' to")).to_be_visible()
    matches = set(project.predict().query("text.str.contains('hello')")["item_id"])
    given = set(project.history().query("by == 'owner'")["item_id"])
    page.get_by_label("Source").select_option("audit")
    expect(page.get_by_text("cannot be selected")).to_have_count(len(matches - given))
    assert given < matches
    assert len(given) > 50


def test_tags_are_searched_and_sorted(page, server, project):
    project.add_tags({"zèbre": "An animal", "antelope": "Another ANIMAL"})
    page.goto(f"{server.link}/tags")
    page.get_by_label("Search the tags").fill("animal")
    expect(page.locator("tbody th a")).to_have_text(["zèbre", "antelope"])
    page.get_by_label("Order").select_option("By name")
    expect(page.locator("tbody th a")).to_have_text(["antelope", "zèbre"])
    expect(page.locator(".next-line")).to_contain_text("Next: label more")
