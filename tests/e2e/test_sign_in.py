import re

import pytest
from harness.clients import Api, Visitor, error_of, field_in_error
from harness.mailbox import link_in
from harness.sandbox import PASSWORD, unique

HOUR = 3600
NEW_PASSWORD = "another sample phrase"


def make_token(visitor, **fields):
    return re.search(r'id="token">(.*?)<', visitor.post("/tokens", name="sample", **fields).text)[1]


def test_the_cookie_is_guarded_changes_at_sign_in_and_only_hashes_are_stored(sandbox, visitor, person):
    cookie = visitor.get("/sign-in").headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Lax" in cookie
    visitor.sign_in(person.email.upper(), PASSWORD)
    secret = visitor.session.cookies["gatehouse_session"]
    assert secret not in cookie
    token = make_token(visitor, scopes="read")

    stored = b"".join(
        path.read_bytes() for path in [*sandbox.folder.glob("gatehouse/*"), sandbox.folder / "log/portal.log"]
    )
    assert not any(text.encode() in stored for text in (secret, token, PASSWORD))
    assert sandbox.sql("SELECT password_hash FROM person WHERE username = ?", person.name)[0][0].startswith(
        "$argon2id$"
    )


def test_signing_out_ends_the_session_on_the_server(sandbox, person):
    visitor, copy = person.visitor(), Visitor(sandbox.url)
    copy.session.cookies = visitor.session.cookies.copy()
    assert copy.is_signed_in()
    visitor.post("/sign-out")
    assert not copy.is_signed_in()


def test_a_session_ends_when_idle_and_a_page_that_refreshes_itself_does_not_keep_it(sandbox, person):
    used, polled = person.visitor(), person.visitor()
    sandbox.move_clock(11 * HOUR)
    assert used.is_signed_in()
    assert polled.get("/jobs", headers={"X-Refresh": "1"}, allow_redirects=False).status_code == 200
    sandbox.move_clock(13 * HOUR)
    assert used.is_signed_in() and not polled.is_signed_in()


def test_a_session_in_use_still_ends_after_a_week(sandbox, person):
    visitor = person.visitor()
    for hours in range(11, 7 * 24, 11):
        sandbox.move_clock(hours * HOUR)
        assert visitor.is_signed_in()
    sandbox.move_clock(7 * 24 * HOUR + 1)
    assert not visitor.is_signed_in()


def test_a_form_needs_its_own_token_and_origin(sandbox, person, key):
    visitor = person.visitor()
    assert visitor.post("/keys", key=key.public, csrf="").status_code == 403
    assert visitor.post("/keys", key=key.public, csrf=person.visitor().csrf()).status_code == 403
    for origin in ["http://elsewhere.example", "null", f"{sandbox.url}0"]:
        assert visitor.post("/keys", key=key.public, headers={"Origin": origin}).status_code == 403
    assert Visitor(sandbox.url).post("/sign-in", username=person.name, password=PASSWORD, csrf="").status_code == 403
    assert person.api.get("/keys")["items"] == []
    assert visitor.post("/keys", key=key.public, headers={"Origin": sandbox.url}).ok


def test_a_cookie_opens_no_api_and_a_token_no_page(sandbox, alice):
    assert alice.visitor().get("/api/v1/jobs").status_code == 401
    assert alice.api.session.get(f"{sandbox.url}/jobs", allow_redirects=False).status_code == 303


@pytest.mark.parametrize(
    ("target", "reached"),
    [
        ("/keys", "/keys"),
        ("//elsewhere.example", "/"),
        ("/\\elsewhere.example", "/"),
        ("https://elsewhere.example", "/"),
        ("/a\r\nSet-Cookie: x=y", "/"),
    ],
)
def test_sign_in_goes_on_only_to_a_page_of_this_site(visitor, alice, target, reached):
    fields = {"csrf": visitor.csrf(), "username": "alice", "password": alice.password, "next": target}
    assert visitor.request("POST", "/sign-in", data=fields, allow_redirects=False).headers["Location"] == reached


def test_guessing_is_throttled_alike_for_known_and_unknown_names(sandbox, person):
    def guess(name, password="a wrong password"):
        reply = Visitor(sandbox.url).post("/sign-in", username=name, password=password)
        return reply.status_code, error_of(reply)

    unknown = unique("nobody")
    answers = [guess(person.name) for _ in range(11)]
    assert answers == [guess(unknown) for _ in range(11)]
    assert [status for status, _ in answers] == [401] * 10 + [429]
    assert guess(person.name, PASSWORD)[0] == 429
    sandbox.move_clock(16 * 60)
    assert guess(person.name, PASSWORD)[0] == 200


def test_guessing_many_names_from_one_address_is_throttled(visitor, alice):
    statuses = [
        visitor.post("/sign-in", username=unique("nobody"), password="a wrong password").status_code for _ in range(51)
    ]
    assert statuses == [401] * 50 + [429]
    forged = {"X-Forwarded-For": f"127.8.0.1, {visitor.session.headers['X-Forwarded-For']}"}
    assert visitor.post("/sign-in", username=unique("nobody"), password="wrong", headers=forged).status_code == 429
    assert alice.visitor().is_signed_in()


def test_a_reset_link_works_once_and_signs_every_browser_out(sandbox, visitor, person):
    signed_in = person.visitor()
    known, unknown = (visitor.post("/forgot-password", username=name).text for name in (person.email, unique("nobody")))
    form_key = re.compile(r'(name="csrf" value="[\w-]+)\.[\w-]+')  # new on each page
    assert form_key.sub(r"\1", known) == form_key.sub(r"\1", unknown)
    link = link_in(sandbox.mail.await_one(person.email, "new password"))
    assert field_in_error(visitor.follow(link, password="short")) == "password"
    assert visitor.follow(link, password=NEW_PASSWORD).ok
    assert visitor.follow(link, password=NEW_PASSWORD).status_code == 404
    assert not signed_in.is_signed_in()
    assert visitor.post("/sign-in", username=person.name, password=PASSWORD).status_code == 401
    visitor.sign_in(person.name, NEW_PASSWORD)
    sandbox.mail.await_one(person.email, "password was changed")
    assert link.split("=")[1] not in (sandbox.folder / "log/portal.log").read_text()


def test_a_reset_link_lasts_an_hour_and_serves_no_other_page(sandbox, visitor, person):
    visitor.post("/forgot-password", username=person.name)
    link = link_in(sandbox.mail.await_one(person.email, "new password"))
    assert visitor.follow(link.replace("reset-password", "confirm-email")).status_code == 404
    sandbox.move_clock(HOUR + 1)
    assert visitor.follow(link, password=NEW_PASSWORD).status_code == 404


def test_changing_the_password_needs_the_old_one_and_keeps_only_this_browser(person):
    here, there = person.visitor(), person.visitor()
    assert (
        field_in_error(here.post("/account/password", old_password="not the one", password=NEW_PASSWORD))
        == "old_password"
    )
    assert here.post("/account/password", old_password=PASSWORD, password=NEW_PASSWORD).ok
    assert here.is_signed_in() and not there.is_signed_in()


@pytest.mark.parametrize("path", ["/keys", "/tokens", "/account/email"])
def test_what_grants_access_needs_a_recent_sign_in(sandbox, person, key, path):
    visitor = person.visitor()
    fields = {"key": key.public, "name": "kept name", "scopes": "read", "email": "kept@example.org"}
    sandbox.move_clock(11 * 60)
    for password in ["", "not the one"]:
        reply = visitor.post(path, current_password=password, **fields)
        assert (reply.status_code, field_in_error(reply)) == (422, "current_password")
        assert "sample laptop" in reply.text or "kept" in reply.text
    assert visitor.post(path, current_password=PASSWORD, **fields).ok


def test_a_new_address_counts_once_it_is_confirmed_and_the_old_one_is_told(sandbox, person):
    visitor, address = person.visitor(), f"{unique('new')}@example.org"
    visitor.post("/account/email", email=address)
    assert person.api.get("/account")["email"] == person.email
    visitor.follow(link_in(sandbox.mail.await_one(address, "Confirm")))
    assert person.api.get("/account")["email"] == address
    sandbox.mail.await_one(person.email, "address was changed")


def test_a_token_does_only_what_its_scopes_say_until_it_expires_or_is_revoked(sandbox, person, key):
    visitor = person.visitor()
    reader, key_maker = (
        Api(sandbox.url, make_token(visitor, scopes="read", days=1)),
        Api(sandbox.url, make_token(visitor, scopes="keys")),
    )
    reader.get("/keys")
    assert 'scope "keys"' in reader.post("/keys", 403, key=key.public)["error"]["message"]
    key_maker.post("/keys", 201, key=key.public)
    key_maker.get("/keys", 403)
    person.api.post("/tokens", 404, name="made by a token", scopes=["read"])
    assert field_in_error(visitor.post("/tokens", name="too long", scopes="read", days=366)) == "days"
    assert visitor.post("/tokens", name="not mine to give", scopes=["read", "admin"]).status_code == 422

    person.api.delete(f"/tokens/{person.api.get('/tokens')['items'][0]['id']}")
    key_maker.get("/keys", 401)
    sandbox.move_clock(24 * HOUR + 1)
    reader.get("/keys", 401)


def test_an_admins_token_without_the_admin_scope_sees_what_anyone_would(sandbox, admin, alice):
    job = alice.api.submit("true")
    api = Api(sandbox.url, make_token(admin.visitor(), scopes=["read", "jobs"]))
    api.get("/audit", 403)
    api.get(f"/jobs/{job}", 404)


def test_a_refused_request_does_not_sign_the_browser_out(sandbox, person):
    assert "Set-Cookie" not in person.visitor().get("/", headers={"X-Large": "x" * 20000}).headers
    assert "Set-Cookie" not in Visitor(sandbox.url).request("POST", "/sign-in", data={"username": "x"}).headers


def test_a_script_sent_after_the_session_ended_is_not_lost(sandbox, person):
    visitor = person.visitor()
    sandbox.move_clock(13 * HOUR)
    reply = visitor.post("/jobs", script="#!/bin/sh\necho my long script")
    assert reply.status_code == 401 and "echo my long script" in reply.text


def test_strangers_guesses_do_not_hinder_someone_who_is_signed_in(sandbox, person):
    visitor = person.visitor()
    for _ in range(11):
        Visitor(sandbox.url).post("/sign-in", username=person.name, password="a wrong password")
    assert visitor.post("/account/password", old_password=PASSWORD, password=NEW_PASSWORD).ok
