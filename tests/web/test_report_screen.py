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
    project = LabellingProject.create(tmp_path / "tickets", items, labels=TAGS, text_column="text")
    project.teach(dict(list(truth.items())[:40]))
    return project


def test_dates_that_do_not_fit_are_counted_on_the_page(page, server):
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
