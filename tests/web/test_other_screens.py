"""Browse, Tags, Quality and Team in Chromium."""

import pandas as pd
from pages import button, link
from playwright.sync_api import expect
from serving import until

from b2m_torch import load

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


def test_browse_finds_items_and_gives_them_a_tag(page, server, project):
    page.goto(f"{server.link}#browse")
    page.get_by_label("Source").select_option("model")
    page.get_by_label("Search").fill("FROZEN")
    wanted = project.predict().query("source == 'model' and text.str.contains('frozen')")["item_id"].tolist()
    assert 10 < len(wanted) < 50
    expect(page.locator("[aria-busy=false] .results li")).to_have_count(len(wanted))
    page.get_by_label("All on this page").check()
    page.get_by_label("The tag to give or refuse").select_option(label="bug")
    button(page, "Give").click()
    expect(page.get_by_text("Partly answered by owner")).to_have_count(len(wanted))
    assert project.export().query("by == 'owner'").set_index("item_id")["labels"].to_dict() == {
        i: ["bug"] for i in wanted
    }
    button(page, "Undo").click()
    expect(page.get_by_text("Undone: ")).to_be_visible()
    assert project.status()["labelled"] == 40

    page.get_by_label("Search").fill("no such phrase")
    expect(page.get_by_text("No item matches")).to_be_visible()
    page.get_by_label("Search").fill("")
    expect(page.get_by_text("No item matches")).to_be_hidden()
    button(page, "More like this").first.click()
    expect(page.get_by_role("button", name="✕")).to_be_visible()
    page.locator("[aria-busy=false] .results").get_by_role("link", name="Open").first.click()
    page.locator(".stage[aria-busy=false] .shown").wait_for()
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Browse")).to_be_visible()
    assert project.status()["labelled"] == 41


def test_reversing_many_answers_is_asked_about_first(page, server, project):
    before = project.history()
    page.goto(f"{server.link}#browse?tag=0")
    page.get_by_label("All on this page").check()
    button(page, "Refuse").click()
    expect(page.get_by_role("dialog")).to_contain_text("This reverses what people said of billing")
    button(page, "Cancel").click()
    assert project.history().equals(before)


def test_quality_before_and_after_an_audit_and_the_downloads(page, server, owner, project, truth, tmp_path):
    page.goto(f"{server.link}#quality")
    expect(page.get_by_text("Nothing is measured yet")).to_be_visible()
    expect(link(page, "Label more")).to_be_visible()
    page.get_by_label("Promised precision").fill("3")
    expect(page.get_by_text("the model's own belief")).to_be_visible()
    project.teach({item: truth[item] for item in project.audit(100)["item_id"]})
    until(lambda: owner.project["precision"] == 0.9)
    page.reload()
    expect(page.locator(".chart circle")).to_have_count(6)
    expect(page.locator(".big").last).to_have_text(f"{project.status()['audit']['overall']['f1']['value']:.0%}")
    expect(page.get_by_text("a precision of 0.9 is vouched for")).to_be_visible()
    expect(page.get_by_text("recall on the audit")).to_be_visible()
    for name in ("Tagged file", "Answers", "Tagger"):
        with page.expect_download() as download:
            button(page, name).click()
        download.value.save_as(tmp_path / download.value.suggested_filename)
    assert pd.read_csv(tmp_path / "tagged.csv")["tags"].tolist() == project.predict(precision=0.9)["tags"].tolist()
    assert len(pd.read_csv(tmp_path / "answers.csv")) == len(project.export())
    assert load(tmp_path / "tagger.pt").predict(["frozen crash again"]) == [["bug"]]


def test_tags_are_renamed_merged_and_removed_after_a_warning(page, server, project):
    page.expected += ["status of 400"]
    page.goto(f"{server.link}#tags")
    dialog = page.get_by_role("dialog")
    button(page, "Edit bug").click()
    dialog.get_by_label("Name").fill("Billing")
    button(dialog, "Save").click()
    expect(dialog.get_by_role("alert")).to_contain_text("there already")
    dialog.get_by_label("Name").fill("fault")
    dialog.get_by_label("Description").fill("It breaks")
    button(dialog, "Save").click()
    button(page, "Merge log in").click()
    dialog.get_by_label("Into").select_option(label="fault")
    button(dialog, "Merge").click()
    expect(page.locator("tbody tr")).to_have_count(3)
    button(page, "Remove billing").click()
    expect(dialog).to_contain_text(f"given it to {sum('billing' in tags for tags in project.export()['labels'])} items")
    button(dialog, "Remove").click()
    expect(page.locator("tbody tr")).to_have_count(2)
    assert project.tags()[["tag", "description"]].to_numpy().tolist() == [
        ["fault", "It breaks"],
        ["shipping, late", ""],
    ]

    project.rename_tag("fault", "defect")
    button(page.locator("#toast"), "Undo").click()  # of the removal, which is no longer the last change
    expect(page.locator("tbody th a")).to_have_text(["billing", "defect", "shipping, late"])

    button(page, "Add a tag").click()
    dialog.get_by_label("Name").fill("late")
    button(dialog, "Add").click()
    expect(page.locator("tbody tr")).to_have_count(4)
    project.teach({"t100": ["late"], "t101": []})
    before = project.export()
    link(page, "History").click()
    button(page, "Undo: Added the tag 'late'").click()
    expect(dialog).to_contain_text("2 answers (1 yes, 1 no)")
    assert "late" in project.tags()["tag"].tolist()
    button(dialog, "Undo it").click()
    redo = button(page, "Redo: Added the tag 'late'")
    redo.wait_for()
    assert "late" not in project.tags()["tag"].tolist()
    redo.click()
    expect(page.get_by_text("Redone: Added the tag 'late'.")).to_be_visible()
    assert project.export().equals(before)


def test_markup_in_items_tags_and_names_stays_text_on_every_screen(page, server, owner, project):
    project.add_items(pd.DataFrame({"id": [MARKUP], "text": [MARKUP]}), labels={MARKUP: MARKUP})
    project.teach({MARKUP: [MARKUP]}, by=MARKUP)
    project.teach({MARKUP: []}, by="second")
    page.goto(f"{server.link}#team")
    page.get_by_label("Name").fill(MARKUP)
    button(page, "Make a link").click()
    guests_link = page.get_by_label("The link of").input_value()
    owner.answer(MARKUP, [MARKUP])
    for address in (
        f"{server.link}#team",
        f"{server.link}#history",
        f"{guests_link}#label?mode=review",
        f"{guests_link}#tags",
        f"{guests_link}#quality",
        f"{guests_link}#report",
        f"{guests_link}#browse",
    ):
        page.goto(address)
        if address.endswith("browse"):
            page.get_by_label("Search").fill("onerror")
        expect(page.locator("main :is(bdi, p)").get_by_text(MARKUP).first).to_be_visible()
        assert page.locator("b, img[src=x]").count() == 0
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(
        ["Label", "Browse", "Tags", "Quality", "Report", "History"]
    )
