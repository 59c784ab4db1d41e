"""Who may ask for what."""

import socket
import stat

import httpx
import pytest

from b2m_torch import InputError
from b2m_torch.web import check_routes, label_routes, owner_routes, start_routes, teacher_routes
from b2m_torch.web.guard import Address
from b2m_torch.web.links import Links
from b2m_torch.web.page import MOST_BODY_BYTES
from b2m_torch.web.running import listen


def routes(*modules):
    every = (route for module in modules for route in module.router.routes)
    return [(method, route.path.format(position=0)) for route in every for method in route.methods]


def test_nothing_but_the_empty_page_its_scripts_and_styles_is_served_without_the_key(server):
    with httpx.Client(base_url=server.address) as client:
        for method, path in [("GET", "/api/state"), *routes(check_routes, label_routes, owner_routes, start_routes)]:
            for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer é".encode()}):
                assert client.request(method, path, headers=headers).status_code == 401, path
        assert client.get("/api/state", params={"key": server.key}).status_code == 401
        assert "tickets" not in client.get("/").raise_for_status().text
        assert client.get("/static/app.js").headers["content-type"].startswith("text/javascript")
        assert client.get("/static/%2e%2e/page.py").status_code == 404


def test_only_the_owner_changes_tags_makes_projects_or_reads_folders(server, owner):
    guest = owner.invite("guest")
    for method, path in routes(owner_routes, start_routes, teacher_routes):
        assert guest.request(method, server.address + path, json={}).status_code == 403, path
    state = guest.get("state").json()
    assert (state["person"], state["is_owner"], state["folder"]) == ("guest", False, None)
    owner.ask("links", "DELETE", name="guest", seen=guest.key)
    assert guest.get("state").status_code == 401


@pytest.mark.parametrize(
    "headers", [{"Host": "elsewhere.test"}, {"Origin": "http://elsewhere.test"}, {"Origin": "null"}], ids=str
)
def test_another_sites_name_is_refused_even_with_the_key(owner, headers):
    assert owner.get("state", headers=headers).status_code == 403


def test_every_reply_has_the_content_security_policy(server):
    for link in (server.link, server.address, f"{server.address}/static/base.css"):
        assert "default-src 'none'; script-src 'self'" in httpx.get(link).headers["content-security-policy"]


def test_a_body_past_the_limit_is_refused_with_or_without_a_stated_length(owner):
    body, kind = b" " * (MOST_BODY_BYTES + 1), {"Content-Type": "application/json"}
    stated, streamed = (owner.post("browse", content=content, headers=kind) for content in (body, iter([body])))
    assert (stated.status_code, streamed.status_code) == (413, 413)
    assert "4 MiB" in stated.json()["detail"]


def test_a_project_of_texts_serves_no_file_as_an_image(owner):
    assert [owner.get("image", params={"item": item}).status_code for item in ("t1", __file__)] == [404, 404]


def test_a_project_is_never_made_over_another(owner):
    assert "already" in owner.post("example", json={}).json()["detail"]


@pytest.mark.parametrize(
    ("address", "host", "is_known"),
    [
        (Address(), "localhost:8765", True),
        (Address(), "[::1]:8765", True),
        (Address(), "localhost.elsewhere.test", False),
        (Address(), "192.0.2.7", False),
        (Address(), "", False),
        (Address(), "[", False),
        (Address("0.0.0.0"), "192.0.2.7:8765", True),
        (Address("0.0.0.0"), "elsewhere.test", False),
        (Address(public_url="https://Tags.example.org/b2m"), "tags.example.org", True),
    ],
)
def test_the_names_that_a_server_goes_by(address, host, is_known):
    assert address.knows(host) == is_known


def test_behind_a_proxy_its_origin_is_trusted():
    address = Address(public_url="https://tags.example.org/b2m")
    assert address.trusts("https://tags.example.org", "127.0.0.1:8765")
    assert not address.trusts("http://127.0.0.1:9000", "127.0.0.1:8765")


def test_links_outlast_a_restart_and_are_for_the_owners_eyes(tmp_path):
    (links := Links(tmp_path, "owner")).add(" second  person ")
    again = Links(tmp_path, "lead")
    assert again.person(links.owners_key) == ("lead", True)
    assert again.person(links.people["second person"]) == ("second person", False)
    assert stat.S_IMODE((tmp_path / "links.json").stat().st_mode) == 0o600
    with pytest.raises(InputError, match="already"):
        again.add("Second Person")


def test_a_link_that_one_server_revokes_stays_revoked_when_another_writes(tmp_path):
    (first := Links(tmp_path, "owner")).add("guest")
    second, key = Links(tmp_path, "owner"), first.people["guest"]
    assert second.person(key)
    first.revoke("guest", first.people["guest"])
    assert second.person(key) is None
    second.add("other")
    assert list(first.people) == list(Links(tmp_path, "owner").people) == ["other"]


@pytest.mark.parametrize(
    "url",
    [
        "tags.example.org",
        "ftp://example.org",
        "https://",
        "https://a b.org",
        "https://example.org/?a=1",
        "http://0.0.0.0:80",
    ],
)
def test_a_public_url_that_cannot_work_is_refused(url):
    with pytest.raises(InputError, match="--public-url"):
        Address(public_url=url)


def test_a_public_url_is_known_as_browsers_send_it():
    address = Address(public_url="HTTPS://Bücher.Example.org:443/tags/")
    assert address.public_url == "https://xn--bcher-kva.example.org/tags"
    assert address.trusts("https://xn--bcher-kva.example.org", "127.0.0.1:8765")


def test_a_port_that_is_taken_gets_one_line(server, b2m):
    status, _, error = b2m(f"open --no-browser --port {httpx.URL(server.address).port}")
    assert (status, error.count("\n")) == (1, 1)
    assert "in use" in error


@pytest.mark.skipif(not socket.has_dualstack_ipv6(), reason="This machine has no IPv6.")
def test_the_ipv6_wildcard_takes_ipv4_too():
    with listen("::", 0, 0) as listener:
        socket.create_connection(("127.0.0.1", listener.getsockname()[1]), 5).close()
        assert listener.accept()[1][0] == "::ffff:127.0.0.1"
