"""Fine-tuning through the page."""

import zipfile

import pytest
from pages import button, link, press
from playwright.sync_api import expect
from problems import TAGS, tickets

from b2m_torch import LabellingProject


@pytest.fixture
def project(tmp_path, tiny_encoder, truth):
    project = LabellingProject.create(tmp_path / "tickets", tickets(80)[0], labels=TAGS, encoder=tiny_encoder)
    project.teach(dict(list(truth.items())[:60]))
    return project


def test_stop_tune_label_meanwhile_and_download_a_classifier(page, server):
    page.goto(f"{server.link}/quality")
    button(page, "Fine-tune").dblclick()
    button(page, "Stop").click()
    expect(page.get_by_text("Stopped.")).to_be_visible()
    button(page, "Fine-tune").click()
    link(page, "Label").click()
    press(page, "Enter")
    link(page, "Quality").click()
    expect(page.get_by_text("held-out items, the squared error")).to_be_visible()
    button(page, "Make a classifier for transformers").click()
    with page.expect_download() as download:
        button(page, "Download the classifier").click()
    assert "model.safetensors" in zipfile.ZipFile(download.value.path()).namelist()

    page.goto("about:blank")
    server.kill()
    server.start()
    page.goto(f"{server.link}/quality")
    expect(page.get_by_text("Made on")).to_be_visible()
    with page.expect_download() as again:
        button(page, "Download the classifier").click()
    assert again.value.path().read_bytes() == download.value.path().read_bytes()
