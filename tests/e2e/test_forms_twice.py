"""A form that is sent twice has one effect, and both sendings get its reply."""

import collections
import concurrent.futures
import re

import pytest
import requests
from access_table import OK
from harness.sandbox import unique
from harness.storage import LONG, ask, ask_for_folder, in_seconds
from harness.world import ROWS

# Programs call these, with no form. Each is harmless to repeat by its own rule, which its feature's tests check.
WEBHOOKS = {"POST /unsubscribe/:token", "POST /hooks/slurm-mail", "POST /slack/command", "POST /slack/interact"}
# tus has no forms either: a request names its offset, so a repeat is refused. test_uploads.py checks that.
WEBHOOKS |= {"OPTIONS /files/uploads", "POST /files/uploads", "PATCH /files/uploads/:id", "DELETE /files/uploads/:id"}
# Nor has a program's login. Its code gives one token, which test_client.py checks.
WEBHOOKS |= {"POST /device/code", "POST /device/token"}
PREVIEWS = {"POST /jobs/preview", "POST /jobs/sweeps/preview", "POST /jobs/form"}
FORMS = {
    route: next(row for row in ROWS if row[0] == route)
    for route, *_ in ROWS
    if not route.startswith("GET ") and route not in WEBHOOKS
}


def send(visitor, path, fields, times):
    data = {"csrf": visitor.csrf(), **fields}
    files = data.pop("files", None)
    cookies, headers = visitor.session.cookies.get_dict(), dict(visitor.session.headers)

    def send_one(_):
        with requests.Session() as session:
            session.trust_env = False
            return session.post(
                visitor.url + path,
                data=data,
                files=files,
                cookies=cookies,
                headers=headers,
                allow_redirects=False,
                timeout=60,
            )

    with concurrent.futures.ThreadPoolExecutor() as pool:
        return list(pool.map(send_one, range(times)))


def attempt(world, row, times):
    """Gives the replies, and how often each action was recorded as the sender's."""
    route, expected, *prepare = row
    path, fields = world.prepared(world.role_for(expected) if OK in expected else "owner", route, *prepare)
    visitor = world.client("page")
    [(last,)] = world.sandbox.sql("SELECT max(id) FROM audit")
    replies = send(visitor, path + "?_method=DELETE" * route.startswith("DELETE"), fields, times)
    query = "SELECT action FROM audit WHERE id > ? AND address = ?"
    return replies, collections.Counter(world.sandbox.sql(query, last, visitor.session.headers["X-Forwarded-For"]))


def test_the_table_has_every_form(world):
    assert {route for route in world.routes if not route.startswith("GET ")} == FORMS.keys() | WEBHOOKS


@pytest.mark.parametrize("route", FORMS)
def test_a_form_sent_twice_at_once_has_one_effect(sandbox, world, route):
    [alone], once = attempt(world, FORMS[route], 1)
    (first, second), twice = attempt(world, FORMS[route], 2)
    assert first.status_code == second.status_code == alone.status_code
    assert alone.ok or OK not in FORMS[route][1]
    assert twice <= once
    assert first.headers.get("Location") == second.headers.get("Location")
    assert first.cookies.get("gatehouse_session") == second.cookies.get("gatehouse_session")
    assert first.text == second.text or route in PREVIEWS or not alone.ok
    notices = [reply.cookies.get("gatehouse_notice", "") for reply in (first, second)]
    assert not any(notices) or sum("sent%20before" in notice for notice in notices) == 1


def test_reloading_a_new_tokens_page_makes_no_other_and_a_new_form_does(person):
    visitor = person.visitor()
    form = {"csrf": visitor.csrf(), "name": "laptop", "scopes": "read"}
    pages = [visitor.request("POST", "/tokens", data=form).text for _ in range(3)]
    assert len({re.search(r"gatehouse_[\w-]{40,}", page)[0] for page in pages}) == 1
    visitor.post("/tokens", name="laptop", scopes="read")
    assert [token["name"] for token in person.api.get("/tokens")["items"]].count("laptop") == 2


def test_a_refused_form_can_be_sent_again_and_nobody_else_gets_its_reply(sandbox, person, bob):
    visitor, name = person.visitor(), unique("user")
    form = {"csrf": visitor.csrf(), "name": name, "scopes": "read"}
    assert "gatehouse_" in visitor.request("POST", "/tokens", data=form).text
    assert bob.visitor().request("POST", "/tokens", data=form).status_code == 403
    sandbox.admin.api.post(f"/users/{person.name}/suspend")
    assert visitor.request("POST", "/tokens", data=form).status_code == 401
    sandbox.admin.api.post(f"/users/{person.name}/resume")


def test_a_job_that_is_sent_again_from_the_same_form_says_so(person):
    visitor = person.visitor()
    first, second = [visitor.post("/jobs", once="sample", script="#!/bin/sh\ntrue\n") for _ in range(2)]
    assert first.url == second.url and "is submitted" in first.text and "was sent before" in second.text


def test_an_api_request_equal_to_a_pending_one_gives_that_one(person):
    until, name = in_seconds(LONG), unique("shared")
    for make in [
        lambda: ask(person, "storage", extra="1 MB", until=until),
        lambda: ask_for_folder(person, name=name, until=until),
        lambda: ask(person, "boost", group=person.group, until=in_seconds(86400)[:10]),
        lambda: person.api.post("/requests", 201, kind="join", group="vision", reason="Sample"),
    ]:
        first = make()["id"]
        assert make()["id"] == first
        person.api.post(f"/requests/{first}/withdraw")
        second = make()["id"]
        assert second != first
        person.api.post(f"/requests/{second}/withdraw")
