import shutil

import pytest
from problems import TAGS, tickets
from serving import Person, Server
from warm import warm

from b2m_torch import LabellingProject

# The first is Chromium without its window, for which the others draw an address bar in each test.
BROWSERS = "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"


@pytest.fixture(scope="session")
def truth():
    return tickets(300)[1]


@pytest.fixture(scope="session")
def template(tmp_path_factory, truth):
    project = LabellingProject.create(tmp_path_factory.mktemp("tickets"), tickets(300)[0], labels=TAGS)
    project.teach(dict(list(truth.items())[:40]))
    return project.folder


@pytest.fixture
def project(template, tmp_path):
    """300 tickets, of which 40 have answers."""
    return LabellingProject(shutil.copytree(template, tmp_path / "tickets"))


@pytest.fixture
def launch():
    """How `server` starts. A test may give `cold` as a parameter of this name."""
    return warm


@pytest.fixture
def server(project, launch):
    with Server("open", project.folder, "--no-browser", launch=launch) as server:
        yield server


@pytest.fixture
def owner(server):
    with Person(server) as owner:
        yield owner


@pytest.fixture
def answers(project):
    """The project's current answers, as sheets spell them."""
    return lambda: dict(project.history().query("current")[["item_id", "labels"]].to_numpy())


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    if not (program := next(filter(None, map(shutil.which, BROWSERS)), None)):
        pytest.skip("The page's tests need chromium on PATH.")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, server):
    """It fails the test on any error in the console, but for those that a test lists in `page.expected`.

    It takes `server` so as to be closed first, or its last poll could find the server gone.
    """
    context, errors = browser.new_context(viewport={"width": 1280, "height": 800}), []
    context.set_default_timeout(60_000)
    context.on("console", lambda message: message.type == "error" and errors.append(message.text))
    context.on("weberror", lambda error: errors.append(error.error.stack))
    page = context.new_page()
    page.expected = []
    yield page
    context.close()
    assert [error for error in errors if not any(part in error for part in page.expected)] == []
