"""Who disagrees, on Quality."""

from pages import button
from playwright.sync_api import expect


def test_quality_gives_each_pair_and_names_a_careless_person(page, server, project, truth):
    shared = {item: truth[item] for item in list(truth)[-20:]}
    project.teach(shared, by="first")
    project.teach(shared, by="second")
    project.teach({item: sorted({*tags} ^ {"bug"}) for item, tags in shared.items()}, by="<b>third</b>")
    page.goto(f"{server.link}#quality")
    expect(page.get_by_text("<b>third</b> differs from the others on 100% of items")).to_be_visible()
    expect(page.get_by_role("row", name="first and second 0 of 20 1.00")).to_be_visible()
    for title, words in (("Codebook", "clearly more often"), ("Table for a regression", "audit_chance")):
        with page.expect_download() as download:
            button(page, title).click()
        assert words in download.value.path().read_text(encoding="utf-8")
