"""An LLM through the page."""

from pages import button, press
from playwright.sync_api import expect
from serving import until


def test_try_size_ask_label_meanwhile_and_stop(page, server, owner, project, endpoint):
    endpoint.key = "secret-123"
    page.goto(f"{server.link}/teacher")
    page.get_by_label("Address").fill(endpoint.url)
    page.get_by_label("Model").fill("m")
    page.get_by_label("Key").fill("wrong-456")
    button(page, "Try it on 3 items").click()
    expect(page.get_by_role("alert")).to_contain_text("refuses the key")
    assert "wrong-456" not in owner.get("teacher").text
    page.get_by_label("Key").fill(endpoint.key)
    button(page, "Try it on 3 items").click()
    expect(page.get_by_text("The job: 300 items")).to_be_visible()
    assert len(endpoint.texts) == 3

    endpoint.fault = lambda _: until(lambda: len(endpoint.requests) < 4 or not endpoint.key) and None  # the rest hang
    button(page, "Ask about 300 items").click()
    until(lambda: len(endpoint.requests) >= 4)
    page.get_by_role("link", name="Label", exact=True).click()
    press(page, "Enter")
    page.get_by_role("link", name="Teacher").click()
    button(page, "Stop").click()
    expect(page.get_by_text("Stopped.")).to_be_visible()
    endpoint.key = None
    assert (project.status()["labelled"], project.status()["teacher"]["guessed"] >= 10) == (41, True)
    assert "secret" not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")
