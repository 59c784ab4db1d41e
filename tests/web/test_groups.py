"""Groups in Chromium, from a tag list's file to a review."""

import pytest
from pages import link
from playwright.sync_api import expect
from problems import MOODS, TAGS, moody_tickets
from serving import Server

from b2m_torch import LabellingProject


@pytest.fixture
def server(tmp_path):
    with Server("open", tmp_path / "new", "--no-browser") as server:
        yield server


def chosen(page):
    return page.locator("[role=radio][aria-checked=true] .name").all_text_contents()


def test_a_group_has_radio_buttons_and_needs_a_choice(page, server, tmp_path):
    moody_tickets(40)[0].to_csv(tmp_path / "items.csv", index=False)
    (tmp_path / "tags.csv").write_text(
        "tag,group,parent\nbug,,\ncrash,,bug\nhappy,mood,\nunhappy,mood,\nneutral,mood,\n"
    )
    page.goto(server.link)
    page.locator(".drop input").set_input_files(tmp_path / "items.csv")
    page.get_by_label("Upload a list of tags").set_input_files(tmp_path / "tags.csv")
    expect(page.get_by_label("One on each line")).to_have_value("bug\ncrash\n\n[mood]\nhappy\nunhappy\nneutral")
    page.get_by_label("Words only").check()
    page.get_by_role("button", name="Make the project").click()
    expect(page.get_by_role("radiogroup", name="mood").get_by_role("radio")).to_have_count(3)
    assert (len(chosen(page)), page.get_by_role("checkbox").count()) == (1, 2)

    link(page, "Audit").click()
    expect(page.get_by_text("No suggestions", exact=True)).to_be_visible()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Choose one tag of mood")).to_be_visible()
    for mood in ("unhappy", "neutral", "neutral"):
        page.get_by_role("radio", name=mood).click()
        assert chosen(page) == [mood]
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("✓ Saved")).to_be_visible()
    project = LabellingProject(tmp_path / "new")
    assert (project.history()["labels"].tolist(), project.tags()["parent"][1]) == (["neutral"], "bug")


def test_a_group_that_is_made_later_sends_answers_to_review(page, server, tmp_path):
    project = LabellingProject.create(tmp_path / "new", moody_tickets(40)[0], labels=[*TAGS, *MOODS])
    project.teach({"t1": ["bug", "happy", "neutral"], "t2": ["happy"]})
    page.goto(f"{server.link}#tags")
    page.get_by_role("button", name="Make a group").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Name").fill("mood")
    for mood in MOODS:
        dialog.get_by_label(mood, exact=True).check()
    dialog.get_by_role("button", name="Save").click()
    expect(page.locator(".next-line").get_by_role("link")).to_have_text("review them")
    page.locator("#toast").get_by_role("link", name="review them").click()
    expect(page.get_by_text("It needs exactly one tag of mood")).to_be_visible()
    page.get_by_role("radio", name="neutral").click()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("✓ Saved")).to_be_visible()
    assert project.export()["labels"].tolist() == [["bug", "neutral"], ["happy"]]
