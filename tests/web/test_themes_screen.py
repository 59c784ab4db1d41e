"""Themes in Chromium."""

import pandas as pd
from pages import button
from playwright.sync_api import expect


def test_ticks_and_names_outlast_a_reload_and_not_a_new_search(page, server, project):
    project.add_items(pd.DataFrame({"id": [f"none {n}" for n in range(3)], "text": ["n/a", "No comment", "-"]}))
    project.themes(3)
    page.goto(f"{server.link}/themes")
    names, boxes = page.locator(".themes input.grow"), page.locator(".themes [type=checkbox]")
    expect(page.locator(".themes li").last).to_contain_text("3 items")
    word = names.first.input_value().split()[0]
    names.first.fill("mine")
    page.get_by_label("Keep no answer").check()
    page.get_by_label("Stop words").fill(word)
    page.reload()
    expect(names.first).to_have_value("mine")
    assert [box.is_checked() for box in boxes.all()] == [True, False, False, True]
    expect(page.get_by_label("Stop words")).to_have_value(word)

    page.get_by_label("Stop words").press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("ticked or named 2 themes")
    button(page, "Find anew").click()
    expect(names.first).not_to_have_value("mine")
    assert not any(box.is_checked() for box in boxes.all())
    assert not any(word in name.input_value().split() for name in names.all())
