"""The Report screen in Chromium."""

import pandas as pd
import pytest
from pages import button
from playwright.sync_api import expect
from problems import TAGS, tickets

from b2m_torch import LabellingProject


@pytest.fixture
def project(tmp_path, truth):
    days = pd.date_range("2025-01-01", periods=300)
    items = tickets(300)[0].assign(
        closed_at=["05/21/2025", *days[1:].strftime("%d/%m/%Y")], created_at=days.astype(str)
    )
    items = items.assign(weight=[1, 4] * 150, agent=["Ann", "Bo", "Cy"] * 100)
    project = LabellingProject.create(tmp_path / "tickets", items, labels=TAGS, text_column="text")
    project.teach(dict(list(truth.items())[:40]))
    return project


def test_dates_that_do_not_fit_are_counted_on_the_page_and_a_few_items_are_added(page, server, project):
    page.goto(f"{server.link}#report")
    page.get_by_label("Split by").select_option("quarter")
    warning = page.locator("p.warning", has_text="1 cell of 'closed_at'")
    expect(warning).to_contain_text("'05/21/2025'")
    page.get_by_label("Dates from").select_option("created_at")
    expect(page.locator("tbody tr")).to_have_count(4)
    expect(warning).to_have_count(0)
    with page.expect_download() as download:
        button(page, "Download the report").click()
    assert "from the column <strong><bdi>created_at" in download.value.path().read_text()

    file = {"name": "new.csv", "mimeType": "text/csv", "buffer": b"id,text\nt1,a late parcel\nnew,a refund\n"}
    page.get_by_label("Choose a file of new items").set_input_files(file)
    button(page, "Add 2, with 1 new id").click()
    expect(page.locator("#toast")).to_contain_text("Added 2 items from new.csv.")
    assert project.status()["pool"] == 302


def test_the_download_is_the_preview_of_what_was_chosen(page, server):
    page.goto(f"{server.link}#report")
    preview = page.frame_locator("iframe")
    unused = "If the column 'weight' has a survey's weights, it is not used."
    expect(preview.get_by_text(unused)).to_be_visible()
    expect(page.locator("p.warning", has_text=unused)).to_be_visible()
    expect(preview.locator(".box").first).to_have_css("border-radius", "9px")  # the page's policy lets its style in
    assert page.locator("iframe").get_attribute("sandbox") == ""

    page.get_by_text("Untick a quote").click()
    barred = page.locator("details label").first.inner_text()
    page.locator("details input").first.uncheck()
    page.get_by_label("Weights").select_option("weight")
    page.get_by_label("Trends").select_option("none")
    page.get_by_label("Split by").select_option("agent")
    page.get_by_label(TAGS[0], exact=True).and_(page.locator("[type=checkbox]")).uncheck()
    page.get_by_label("Summary").fill("<b>Mind</b> this")
    with page.expect_download() as download:
        button(page, "Download the report").click()
    expect(preview.locator(".summary")).to_have_text("<b>Mind</b> this")
    expect(page.get_by_text("Weighted share, and")).to_be_visible()
    report = download.value.path().read_text(encoding="utf-8")
    assert report == page.locator("iframe").get_attribute("srcdoc")
    assert all(words in report for words in ("weighted by the column", "By <bdi>agent", f"<bdi>{TAGS[1]}"))
    assert not any(
        words in report for words in ("The dates are from", f"<bdi>{TAGS[0]}", "is not used", f">{barred} <")
    )
    page.reload()
    expect(page.get_by_label("Summary")).to_have_value("<b>Mind</b> this")
    expect(preview.locator(".summary")).to_have_text("<b>Mind</b> this")
    assert page.locator("iframe").get_attribute("srcdoc") == report
