"""Importing keys, from a server on loopback that stands in for GitHub."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness.clients import Visitor, error_of, field_in_error
from harness.peopled_portal import PeopledPortal, fill_in_password
from harness.sandbox import PASSWORD, unique
from playwright.sync_api import expect


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        status, text = self.server.replies.get(self.path, (404, "Not Found"))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


class GitHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.asked, self.replies = f"http://127.0.0.1:{self.server_port}", [], {}

    def add_user(self, *keys, reply=None):
        """GitHub gives keys without their comments."""
        name = unique("Sample-")
        lines = "".join(" ".join(key.public.split()[:2]) + "\n" for key in keys)
        self.replies[f"/{name}.keys"] = reply or (200, lines)
        return name


@pytest.fixture(scope="module")
def github():
    with GitHub() as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def portal(github, tmp_path_factory):
    with PeopledPortal(tmp_path_factory.mktemp("github")).running(f"[github]\nurl = {github.url}\n") as portal:
        yield portal


@pytest.fixture
def member(portal):
    return portal.add_member()


def keys_of(member):
    return {(key["fingerprint"], key["comment"]) for key in member.api.get("/keys")["items"]}


def test_someone_sees_the_keys_and_adds_those_that_they_tick_in_chromium(portal, github, member, new_key, chromium):
    wanted, unwanted, weak = new_key(), new_key("-t", "ecdsa"), new_key("-t", "rsa", "-b", "1024")
    name = github.add_user(wanted, unwanted, weak)
    with portal.browser(chromium) as page:
        page.goto("/keys")
        fill_in_password(page, member)
        page.get_by_label("GitHub username").fill(f"@{name}")
        page.get_by_role("button", name="Look up").click()
        expect(page.get_by_text("One key cannot be added")).to_be_visible()
        page.get_by_label(unwanted.fingerprint).uncheck()
        member.age_sign_ins()
        page.get_by_role("button", name="Add the ticked keys").click()
        page.get_by_label("Your password").fill(PASSWORD)
        assert not keys_of(member)
        page.get_by_role("button", name="Add the ticked keys").click()
        expect(page.get_by_text("The key is added.")).to_be_visible()
    assert keys_of(member) == {(wanted.fingerprint, f"github:{name}")}
    assert github.asked.count(f"/{name}.keys") == 1 and member.mail("SSH key was added")


def test_importing_again_adds_only_what_is_new_and_a_bad_key_adds_nothing(github, member, new_key):
    old, new = new_key(), new_key()
    member.api.post("/keys", 201, key=old.public)
    offers = member.api.get("/keys/github", username=f"{github.url}/{github.add_user(old, new)}/")["items"]
    assert [offer["is_registered"] for offer in offers] == [True, False]
    lines = [offer["key"] for offer in offers]
    error = member.api.post("/keys/import", 422, keys=[*lines, f'command="id" {new.public}'])["error"]
    assert error["message"].startswith("Key 3:") and len(keys_of(member)) == 1
    assert member.api.post("/keys/import", 201, keys=lines) == {"fingerprints": [new.fingerprint]}
    assert member.api.post("/keys/import", 201, keys=lines) == {"fingerprints": []}
    member.api.post("/keys/import", 422, keys=[])


@pytest.mark.parametrize("name", ["", "a/b", "..", "a?b", "a b", "zoë", "x" * 40])
def test_what_is_no_username_is_never_sent(github, member, name):
    before = len(github.asked)
    assert member.api.get("/keys/github", 422, username=name)["error"]["field"] == "username"
    assert len(github.asked) == before


def test_each_failure_names_its_cause(github, member):
    def look_up(name):
        return visitor.get("/keys/github", params={"username": name})

    visitor = member.visitor()
    reply = look_up("nobody-there")
    assert field_in_error(reply) == "username" and "no user called nobody-there" in error_of(reply)
    assert "has no SSH keys" in look_up(github.add_user()).text
    for answer, cause in [
        ((429, ""), "HTTP 429"),
        ((200, "<!doctype html>"), "a web page"),
        ((200, "a line\n" * 51), "more than 50"),
        ((200, "x" * 300_000), "too large"),
    ]:
        assert cause in error_of(look_up(github.add_user(reply=answer)))


def test_a_link_cannot_pass_a_key_off_as_someones_on_github(portal, github, member, key):
    query = {"username": github.add_user(), "offered": key.public, "csrf": Visitor(portal.url).csrf()}
    assert key.fingerprint not in member.visitor().get("/keys/github", params=query).text
    assert "/sign-in" in Visitor(portal.url).get("/keys/github", params=query).url
