"""From an empty folder to the first item, in Chromium."""

import runpy
import socket
from pathlib import Path

import pytest
from pages import button, link
from PIL import Image
from playwright.sync_api import expect
from problems import tickets
from serving import Person, Server, until

from b2m_torch import InputError, LabellingProject
from b2m_torch.example import STAND_IN
from b2m_torch.io.tag_lists import typed_tags
from b2m_torch.labelling.store.database import FILE_NAME
from b2m_torch.web.workspace import EXAMPLE

Walk = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "tutorial_pictures.py"))["Walk"]


@pytest.fixture
def server(tmp_path):
    with Server("open", tmp_path / "new", "--no-browser") as server:
        yield server


def test_the_tutorial_and_then_a_table_of_ones_own(page, server, tmp_path):
    """The walk fails unless it meets each control that the tutorial names, and the report has what was planted."""
    page.expected += ["status of 400"]
    page.goto(server.link)
    Walk(page, tmp_path, n_by_hand=0).run()
    answered_by = LabellingProject(tmp_path / "new" / EXAMPLE).history()["by"]
    assert answered_by.value_counts().to_dict() == {STAND_IN: 298, "owner": 2}

    table = tickets(30)[0].assign(mail="someone@example.org", place="Köln")
    (tmp_path / "März.csv").write_bytes(table.to_csv(index=False, sep=";").encode("cp1252"))
    (tmp_path / "tags.csv").write_text('tag,description\nbug,"Crashes, errors"\nbilling,\n')
    page.locator(".drop input").set_input_files(tmp_path / "März.csv")
    expect(page.get_by_role("alert")).to_contain_text("März.csv: This is not UTF-8")
    page.get_by_label("Encoding").select_option("cp1252")
    expect(page.get_by_label("The role of text")).to_have_value("text")
    page.get_by_label("The role of mail").select_option("ignored")
    page.get_by_label("Words only").check()
    page.get_by_label("One on each line").fill("bug\nBug")
    page.get_by_role("button", name="Make the project").click()
    expect(page.get_by_role("alert")).to_contain_text("could not be told from")
    page.get_by_label("Upload a list of tags").set_input_files(tmp_path / "tags.csv")
    expect(page.get_by_label("One on each line")).to_have_value("bug = Crashes, errors\nbilling")
    page.get_by_role("button", name="Make the project").click()
    expect(page.locator(".shown")).to_contain_text("Köln")
    project = LabellingProject(tmp_path / "new")
    assert project.tags()["description"].tolist() == ["Crashes, errors", ""]
    assert list(project.export())[:3] == ["item_id", "text", "place"]
    link(page, "Report").click()
    expect(page.get_by_role("textbox", name="Summary")).to_have_value("")
    with Person(server) as owner:
        assert "Only the made-up example" in owner.post("example/answers", json={"kind": "audit"}).json()["detail"]


def test_a_folder_of_images(page, server, tmp_path, image_encoders):
    (folder := tmp_path / "pictures").mkdir()
    for colour in ("red", "green", "blue"):
        Image.new("RGB", (40, 30), colour).save(folder / f"{colour}.png")
    (folder / "broken.png").write_text("no image")
    Image.new("RGB", (40, 30)).save(tmp_path / "private.png")
    # The page offers only encoders that have to be downloaded.
    page.route(
        "**/api/project",
        lambda route: route.continue_(post_data=route.request.post_data_json | {"encoder": image_encoders["clip"]}),
    )
    page.goto(server.link)
    page.get_by_role("button", name="Choose a folder of texts or images").click()
    expect(page.get_by_text("directly in this folder")).to_be_visible()
    page.get_by_label("A folder on the machine").fill(str(tmp_path))
    page.keyboard.press("Tab")
    page.get_by_role("button", name="pictures/").click()
    expect(page.get_by_text("4 images and 0 texts directly")).to_be_visible()
    page.get_by_role("button", name="Use this folder").click()
    expect(page.get_by_role("radio", name="Images")).to_be_checked()
    page.get_by_label("One on each line").fill("warm, cold")
    page.get_by_role("button", name="Make the project").click()
    expect(page.locator(".shown img")).to_have_js_property("naturalWidth", 40)
    expect(page.locator("#notice")).to_contain_text("broken.png")
    page.reload()
    expect(page.locator("#notice")).to_contain_text("broken.png")
    button(page, "Got it").click()
    page.reload()
    expect(page.locator(".shown img")).to_have_js_property("naturalWidth", 40)
    expect(page.locator("#notice")).to_be_hidden()
    for item in ("../private.png", str(tmp_path / "private.png")):
        assert Person(server).get("image", params={"item": item}).status_code == 400


@pytest.mark.parametrize(
    ("text", "tags"),
    [
        ("a, b", {"a": "", "b": ""}),
        (
            "shipping, late\n\nx=1 = It is = 1\r\nc\tFrom a sheet",
            {"shipping, late": "", "x=1": "It is = 1", "c": "From a sheet"},
        ),
    ],
)
def test_typed_tags(text, tags):
    assert typed_tags(text).descriptions == tags


def test_no_typed_tags_are_refused():
    with pytest.raises(InputError, match="one on each line"):
        typed_tags(" \n")


def test_what_is_typed_outlasts_mistakes_and_a_download_that_hangs(page, tmp_path, monkeypatch):
    """With no tags, it then goes by way of themes to a report."""
    page.expected += ["status of 400"]
    tickets(200)[0].assign(mail="someone@example.org").to_csv(tmp_path / "items.csv", index=False)
    with socket.create_server(("127.0.0.1", 0)) as silent_hub:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{silent_hub.getsockname()[1]}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        with Server("open", tmp_path / "other", "--no-browser") as server:
            page.goto(server.link)
            page.locator(".drop input").set_input_files(tmp_path / "items.csv")
            page.get_by_label("The role of mail").select_option("ignored")
            page.get_by_label("One on each line").fill("bug\nBug")
            page.get_by_label("Encoding").select_option("cp1252")
            expect(page.get_by_label("The role of mail")).to_have_value("ignored")
            button(page, "Make the project").click()
            expect(page.locator(".panel", has_text="Name the tags").get_by_role("alert")).to_contain_text("told from")
            page.get_by_label("One on each line").fill("")
            button(page, "Make the project").click()
            with Person(server) as other_tab:
                making = until(lambda: other_tab.get("state").json()["making"])["id"]
                other_tab.ask("making", "DELETE", making="an earlier attempt")
                assert other_tab.get("state").json()["making"]["id"] == making
            button(page, "Cancel").click()
            expect(page.get_by_text("Nothing was made")).to_be_visible()
            assert not (tmp_path / "other" / FILE_NAME).exists()
            button(page, "Make the project").click()
            button(page, "Go on with words only").click()
            button(page, "Find themes").click()
            page.locator(".themes .title input.grow").first.fill("first")
            button(page, "Keep as tags").dblclick()
            expect(page.locator(".tag .name")).to_have_text(["first"])
            link(page, "Report").click()
            expect(page.get_by_text("a belief", exact=True)).to_be_visible()
            with page.expect_download() as download:
                button(page, "Download the report").click()
            assert "first" in (report := download.value.path().read_text())
            assert "someone@" not in report
            page.goto("about:blank")


def test_messages_name_the_pages_controls(server, tmp_path):
    files = {"coded.csv": b"text\ncaf\xe9 au lait\n", "gap.csv": b"id,text\n1,one thing\n,another thing\n"}
    for (name, content), control in zip(files.items(), ("under Encoding", "another role"), strict=True):
        with Person(server) as owner:
            path = owner.put("upload", params={"name": name}, content=content).json()
            reply = owner.post("project", json={"path": path, "roles": {"id": "id", "text": "text"}, "tags": "a"})
        assert control in reply.json()["detail"]
        assert "--" not in reply.text
        assert "/" not in reply.text
    with Person(server) as owner:
        assert owner.post("project", json={"path": path, "roles": {}, "tags": ","}).json() == {
            "detail": "No tags are named. Write one on each line."
        }
