"""A long text's passages, in Chromium."""

import pandas as pd
import pytest
from contracts import CLAUSES, contracts
from pages import button, link, shown
from playwright.sync_api import expect
from problems import tickets

from b2m_torch import LabellingProject

POOL, TRUTH = contracts(30)
FULL = next(item for item, tags in list(TRUTH.items())[16:] if len(tags) == 3)
HIGHLIGHT = """() => {
  const ranges = [...(CSS.highlights.get("passage") ?? [])];
  const box = document.querySelector(".shown").getBoundingClientRect();
  const isSeen = ({ top, bottom }) => top >= box.top && bottom <= box.bottom;
  return ranges.filter((range) => isSeen(range.getBoundingClientRect())).join("");
}"""


@pytest.fixture
def pool():
    return POOL


@pytest.fixture
def project(pool, tmp_path):
    project = LabellingProject.create(tmp_path / "p", pool, labels=list(CLAUSES), text_column=["title", "text"])
    if len(pool) == len(POOL):
        project.teach(dict(list(TRUTH.items())[:16]))
    return project


def test_passages_are_quoted_and_jumped_to_but_never_in_an_audit(page, server, owner):
    page.goto(server.link)
    shown(page)
    page.goto(f"{server.link}/label?item={FULL}")
    expect(page.locator(".shown")).to_have_attribute("data-item", FULL)
    shown(page)
    assert set(page.locator(".passage bdi").all_text_contents()) == set(CLAUSES.values())
    expect(page.locator(".passage").first).to_contain_text("Model's choice")
    page.keyboard.type("ins;")
    assert page.evaluate(HIGHLIGHT) == CLAUSES["insurance"]
    expect(page.get_by_label("Filter the tags")).to_have_value("ins")

    page.keyboard.press("Escape")
    page.keyboard.press(".")  # marks words, which splits the text's nodes
    expect(page.locator(".text mark").first).to_be_attached()
    page.set_viewport_size({"width": 390, "height": 750})
    page.locator(".passage", has_text="may audit").click()
    assert page.evaluate(HIGHLIGHT) == CLAUSES["audit"]

    link(page, "Review").click()
    doubt = page.get_by_text("The model doubts that").text_content()
    assert page.locator(".current:has(.passage) .name").text_content() in doubt

    link(page, "Check").click()
    expect(button(page, "Go to it")).to_be_visible()
    assert page.evaluate(HIGHLIGHT) == CLAUSES[page.locator(".question .name").text_content()]

    card = owner.next(kind="audit")
    assert card["passages"] is None
    assert owner.ask("passages", item=card["id"]) == {}
    assert owner.ask("explain", item=card["id"], tags=[0]) == []
    assert owner.ask("open", item=card["id"])["passages"] is None


@pytest.mark.parametrize("pool", [pd.concat([POOL[POOL["id"] == FULL], tickets(800)[0]]).fillna("")])
def test_a_long_text_among_short_ones_gets_its_passages_after_its_card(page, server, owner):
    assert owner.ask("open", item=FULL)["passages"] == {}
    assert owner.ask("open", item="t1")["passages"] is None
    page.goto(f"{server.link}/label?item={FULL}")
    shown(page)
    page.keyboard.type("renew;")
    expect(page.locator(".passage bdi")).to_have_text(CLAUSES["renewal"])
    assert page.evaluate(HIGHLIGHT) == CLAUSES["renewal"]
