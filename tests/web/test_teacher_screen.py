"""An LLM through the page."""

import re
import signal
import threading

import pandas as pd
import pytest
from pages import button, link, press, shown
from playwright.sync_api import expect
from serving import until
from warm import cold

from b2m_torch import LLM
from b2m_torch.labelling.live.teacher_orders import Order
from b2m_torch.labelling.store.database import transaction


def connect(page, server, endpoint, **fields):
    page.goto(f"{server.link}/teacher")
    for label, value in ({"Address": endpoint.url, "Model": "m"} | fields).items():
        page.get_by_label(label).fill(str(value))


def size_for(page, n):
    page.get_by_label("Items to ask about").fill(str(n))
    button(page, "See the size of the job").click()
    expect(button(page, f"Ask about {n} items")).to_be_visible()


@pytest.fixture
def held(endpoint):
    """From the second request on, replies wait until this event is set."""
    event = threading.Event()
    endpoint.fault = lambda _: None if len(endpoint.requests) < 2 or event.wait(90) else (500, "Never let go.")
    yield event
    event.set()


def test_try_size_ask_label_meanwhile_and_stop(page, server, owner, project, endpoint, held):
    endpoint.key = "secret-123"
    connect(page, server, endpoint, Key="wrong-456", Price=100)
    button(page, "Try it on 3 items").click()
    expect(page.get_by_role("alert")).to_contain_text("refuses the key")
    assert "wrong-456" not in owner.get("teacher").text
    page.get_by_label("Key").fill(endpoint.key)
    button(page, "Try it on 3 items").click()
    expect(page.get_by_text("The job: 300 items")).to_be_visible()
    assert len(endpoint.texts) == 3

    button(page, "Ask about 300 items").click()
    until(lambda: len(endpoint.requests) >= 2)
    link(page, "Label").click()
    press(page, "Enter")
    link(page, "Teacher").click()
    button(page, "Stop").dblclick()
    expect(page.get_by_text("Stopping.")).to_be_visible()
    n_sent = len(endpoint.texts)
    held.set()
    expect(page.get_by_text("The job was stopped.")).to_contain_text("which cost")
    assert len(endpoint.texts) == n_sent
    assert (project.status()["labelled"], project.status()["teacher"]["guessed"]) == (41, n_sent)
    assert "secret" not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")
    assert not any(b"secret-123" in file.read_bytes() for file in project.folder.rglob("*") if file.is_file())


def test_a_second_stop_does_not_wait_and_the_rest_outlasts_a_restart(page, server, project, endpoint, held):
    connect(page, server, endpoint, guidelines="<b>Fees</b> are billing.", Price=100)
    size_for(page, 60)
    button(page, "Ask about 60 items").click()
    expect(page.get_by_text("Guesses so far: 10")).to_contain_text("100 tokens, which cost 0.0100")
    button(page, "Stop").click()
    button(page, "Stop at once").click()
    expect(page.get_by_text("Stopped.")).to_be_visible()
    button(page, "Finish the rest").click()
    n_requests = len(endpoint.requests)
    button(page, "Ask about 50 items").click()
    until(lambda: len(endpoint.requests) > n_requests)

    page.goto("about:blank")
    server.kill()
    server.start()
    n_sent = len(endpoint.texts)
    page.goto(f"{server.link}/teacher")
    expect(page.get_by_text("did not finish: 0 of its 50 items are done")).to_be_visible()
    expect(page.get_by_text("Guesses for 10 items")).to_be_visible()
    expect(page.get_by_label("guidelines")).to_have_value("<b>Fees</b> are billing.")
    button(page, "Finish the rest").click()
    expect(page.get_by_text("It will cost about")).to_be_visible()
    assert len(endpoint.texts) == n_sent
    held.set()
    button(page, "Ask about 50 items").click()
    expect(page.get_by_text("The teacher gave 50 guesses")).to_be_visible()
    expect(button(page, "Finish the rest")).to_have_count(0)
    assert (project.status()["teacher"]["guessed"], project.status()["teacher"]["outdated"]) == (60, 0)


def test_each_tab_runs_the_job_that_it_names_and_a_gap_can_be_asked_again(page, server, project, endpoint):
    connect(page, server, endpoint, guidelines="Fees are billing.")
    size_for(page, 20)
    other = page.context.new_page()
    other.goto(f"{server.link}/teacher")
    expect(other.get_by_label("guidelines")).to_have_value("Fees are billing.")
    size_for(other, 200)
    assert endpoint.requests == []

    endpoint.fault = lambda _: {"items": lambda items: items[len(endpoint.requests) == 1 :]}
    button(page, "Ask about 20 items").click()
    expect(page.get_by_text("The teacher gave 19 guesses")).to_be_visible()
    assert len(endpoint.texts) == 20
    expect(button(other, "Ask about 200 items")).to_be_visible()
    other.get_by_label("Model").fill("another")
    expect(button(other, "Ask about 200 items")).to_have_count(0)

    button(page, "Ask again").click()
    button(page, "Ask about 1 item").click()
    expect(page.get_by_text("Guesses for 20 items")).to_be_visible()
    assert endpoint.texts[20:] == endpoint.texts[:1]

    button(page, "Make up examples").click()
    expect(page.get_by_text("The job: 24 examples, in about 4 calls")).to_be_visible()
    assert not any("tag" in request for request in endpoint.requests)
    button(page, "Make up 24 examples").click()
    expect(page.get_by_text("The teacher gave 16 examples")).to_be_visible()


def test_a_job_that_has_grown_or_is_over_its_budget_is_not_run(owner, project, truth, endpoint):
    def ended():
        return until(lambda: not (job := owner.get("teacher").json())["is_running"] and job)

    project.teach({item: truth[item] for item in project.audit(20)["item_id"]})
    connection = {"url": endpoint.url, "model": "m"}
    n = owner.ask("teacher/size", step="verdict", connection=connection, n=0)["items"]
    project.teach({item: truth[item] for item in project.audit(20)["item_id"]})
    owner.ask("teacher", step="verdict", connection=connection, n=n)
    assert "the job has grown" in ended()["error"]
    owner.ask("teacher", step="ask", connection=connection | {"token_budget": 1}, n=20)
    assert "budget" in ended()["result"]["words"]
    assert endpoint.requests == []


@pytest.mark.parametrize("launch", [cold])
def test_the_form_orders_the_items_in_a_request(page, server, endpoint):
    connect(page, server, endpoint, **{"Items in a request": 1})
    page.route("**/teacher/size", lambda _: None)  # the order is enough, and no model need start
    with page.expect_request("**/teacher/size") as sent:
        button(page, "See the size of the job").click()
    connection = Order(**sent.value.post_data_json).connection
    assert LLM(**connection.model_dump()).batch_size == 1


def test_ctrl_c_on_the_server_waits_for_the_replies_in_flight(server, owner, project, endpoint, held):
    owner.ask("teacher", step="ask", connection={"url": endpoint.url, "model": "m"}, n=100)
    until(lambda: len(endpoint.requests) >= 2)
    server.process.send_signal(signal.SIGINT)
    threading.Timer(3, held.set).start()
    server.process.wait(30)
    assert 10 < project.status()["teacher"]["guessed"] == len(endpoint.texts) < 100


def test_the_whole_job_connect_ask_audit_choose_a_mix_and_download_it(page, server, project, truth, endpoint):
    page.expected += ["status of 400"]
    connect(page, server, endpoint, Price=2.5)
    size_for(page, 20)
    button(page, "Ask about 20 items").click()
    expect(page.get_by_text("The teacher gave 20 guesses")).to_be_visible()
    button(page, "Verdict on the audit").click()
    expect(page.get_by_role("alert")).to_contain_text("needs an audit")

    link(page, "Label").click()
    link(page, "Audit").click()
    expect(link(page, "Audit")).to_have_attribute("aria-current", "true")
    for _ in range(20):
        names = truth[shown(page)]
        for name in names:
            page.locator(".tag", has=page.get_by_text(name, exact=True)).click()
        press(page, "Enter" if names else "0")
    expect(page.locator("#counts")).to_contain_text("20 audited")
    link(page, "Quality").click()
    page.get_by_label("Promised precision").fill("1")
    precision = until(lambda: page.wait_for_timeout(50) or stored_promise(project))

    link(page, "Teacher").click()
    button(page, "Verdict on the audit").click()
    assert run_offer(page, endpoint, "The verdict is below") > 0
    expect(page.get_by_text("least sure of").first).to_be_visible()
    assert not re.search("student|both on all", page.locator("main").inner_text(), re.IGNORECASE)
    expect(button(page, "See its cost: LLM alone")).to_have_count(0)

    button(page, "See its cost: LLM on 30%").click()
    expect(page.get_by_text(f"your promise of {precision:.0%}")).to_be_visible()
    assert 0 < run_offer(page, endpoint, "The file is ready") <= 90
    expect(page.get_by_text("Your promise accepts no tag")).to_be_visible()  # with so small an audit
    n_requests = len(endpoint.requests)
    with page.expect_download() as download:
        button(page, "Download tagged-llm-30.csv").click()
    file = pd.read_csv(download.value.path(), keep_default_na=False)
    wanted = project.predict(teacher=LLM(endpoint.url, model="m"), share=0.3, precision=precision)
    columns = ["tags", "to_check", "source"]
    assert file[columns].to_numpy().tolist() == wanted[columns].to_numpy().tolist()
    assert len(endpoint.requests) == n_requests

    page.get_by_role("main").get_by_role("link", name="Quality").click()
    page.get_by_label("Promised precision").fill("-1")
    until(lambda: page.wait_for_timeout(50) or stored_promise(project) is None)
    link(page, "Teacher").click()
    button(page, "Verdict on the audit").click()
    button(page, "Show the verdict").click()
    button(page, "See its cost: LLM on 30%").click()
    page.get_by_label("File type").select_option("jsonl")
    button(page, "Make the file").click()
    with page.expect_download() as download:
        button(page, "Download tagged-llm-30.jsonl").click()
    tags = pd.read_json(download.value.path(), lines=True)["tags"]
    assert (len(tags), tags.map(len).astype(bool).sum() > 200, len(endpoint.requests)) == (300, True, n_requests)

    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def stored_promise(project):
    with transaction(project.folder) as store:
        return store.settings().get("precision")


def run_offer(page, endpoint, ending):
    """Press the button under a size, and check that just so many items are sent. Gives their number."""
    n_before = len(endpoint.texts)
    start = page.get_by_role("button", name=re.compile("^Ask about"))
    n = int(re.search(r"\d+", start.inner_text())[0])
    expect(page.get_by_text("It will cost about")).to_be_visible()
    assert len(endpoint.texts) == n_before
    start.click()
    expect(page.get_by_text(ending)).to_contain_text(f"The teacher gave {n} guesses")
    assert len(endpoint.texts) == n_before + n
    return n
