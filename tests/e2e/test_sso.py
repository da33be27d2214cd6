"""Single sign-on, against Authlib's provider."""

import base64
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlsplit

import pytest
from harness.clients import Visitor, error_of, field_in_error
from harness.lone_portal import free_port
from harness.openid import CLIENT_ID, Provider, new_key
from harness.peopled_portal import PeopledPortal, fill_in_password
from harness.sandbox import PASSWORD
from harness.waiting import wait_for
from joserfc import jws
from playwright.sync_api import expect

pytestmark = pytest.mark.filterwarnings("ignore::joserfc.errors.SecurityWarning")  # weak keys, made on purpose


@pytest.fixture(scope="module")
def shared_provider():
    with Provider().serving() as provider:
        yield provider


@pytest.fixture
def provider(shared_provider):
    yield shared_provider
    shared_provider.reset()


def portal_of(provider, folder):
    portal = PeopledPortal(folder)
    provider.redirect_uris.append(f"{portal.url}/sso/callback")
    return portal


@pytest.fixture(scope="module")
def portal(shared_provider, tmp_path_factory):
    portal = portal_of(shared_provider, tmp_path_factory.mktemp("sso"))
    with portal.running(shared_provider.config(portal.folder)):
        yield portal


def answer_for(visitor, subject, start="/sso/start"):
    """Goes to the provider, and returns the address to which it sends the browser back."""
    onward = visitor.get(start, allow_redirects=False).headers["Location"]
    return visitor.session.post(onward, {"subject": subject}, allow_redirects=False, timeout=30).headers["Location"]


def come_as(portal, subject, visitor=None, start="/sso/start"):
    visitor = visitor or Visitor(portal.url)
    visitor.reply = visitor.get(answer_for(visitor, subject, start))
    return visitor


def name_of(visitor):
    return visitor.is_signed_in() and visitor.get("/requests").text.split("</b> <small>")[1].split("<")[0]


def invite(portal, provider, **options):
    """Someone with no password, whose address the provider vouches for."""
    member = portal.add_member(has_password=False, **options)
    member.subject = provider.add_user(email=member.email.upper(), email_verified=True)
    return member


@pytest.fixture
def invited(portal, provider):
    return invite(portal, provider)


def allow(page, subject):
    page.get_by_label("Subject").fill(subject)
    page.get_by_role("button", name="Allow").click()


def test_someone_with_no_password_signs_in_and_later_proves_it_in_chromium(portal, invited, chromium):
    with portal.browser(chromium) as page:
        page.goto("/tokens")
        page.get_by_role("link", name="Continue with Sample ID").click()
        allow(page, invited.subject)
        expect(page).to_have_url(f"{portal.url}/tokens")
        expect(page.locator(".whoami")).to_contain_text(invited.name)
        assert invited.mail("Single sign-on was linked")

        invited.age_sign_ins()
        page.get_by_label("Name").fill("typed before")
        page.get_by_role("button", name="Make the token").click()
        expect(page.get_by_role("alert")).to_contain_text("Confirm with Sample ID")
        with page.context.expect_page() as opened:
            page.get_by_role("link", name="in a new tab").click()
        allow(opened.value, invited.subject)
        expect(opened.value.get_by_role("heading", name="Confirmed")).to_be_visible()
        page.get_by_role("button", name="Make the token").click()
        expect(page.get_by_role("heading", name="typed before")).to_be_visible()


def test_someone_with_a_password_links_and_unlinks_in_chromium(portal, provider, chromium):
    member = portal.add_member()
    subject = provider.add_user(email=member.email, email_verified=True)
    with portal.browser(chromium) as page:
        page.goto("/sso/start")
        allow(page, subject)
        page.get_by_role("link", name="Use my password").click()
        fill_in_password(page, member)
        page.get_by_role("button", name="Link them").click()
        expect(page.get_by_role("status")).to_have_text("You can now sign in with Sample ID.")
        elsewhere = come_as(portal, subject)
        assert name_of(elsewhere) == member.name

        page.get_by_role("link", name="Unlink").click()
        page.get_by_role("button", name="Unlink").click()
        expect(page.get_by_role("link", name="Link Sample ID")).to_be_visible()
    assert not elsewhere.is_signed_in() and not come_as(portal, subject).is_signed_in()


def signed(header, claims, key):
    return jws.serialize_compact(header, json.dumps(claims), key, algorithms=[header["alg"]])


def encoded(value):
    return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")


def with_claims(**changes):
    def rewrite(header, claims, key):
        return signed(header, {name: value for name, value in (claims | changes).items() if value is not None}, key)

    return rewrite


def with_other_payload(header, claims, key):
    head, _, signature = signed(header, claims | {"sub": "someone else"}, key).split(".")
    return f"{head}.{encoded(claims)}.{signature}"


FAULTS = {
    "wrong issuer": (with_claims(iss="http://localhost/other"), "another issuer"),
    "wrong audience": (with_claims(aud="another-client"), "another audience"),
    "shared audience": (with_claims(aud=[CLIENT_ID, "another-client"]), "another audience"),
    "wrong party": (with_claims(azp="another-client"), "another audience"),
    "wrong nonce": (with_claims(nonce="another nonce"), "nonce"),
    "no nonce": (with_claims(nonce=None), "nonce"),
    "expired": (with_claims(exp=int(time.time()) - 120), "expired"),
    "no expiry": (with_claims(exp=None), "when it expires"),
    "not yet": (with_claims(nbf=int(time.time()) + 86400), "not valid yet"),
    "no subject": (with_claims(sub=None), "no subject"),
    "wrong key": (lambda header, claims, key: signed(header, claims, new_key()), "signature is wrong"),
    "altered": (with_other_payload, "signature is wrong"),
    "alg none": (lambda header, claims, key: f"{encoded(header | {'alg': 'none'})}.{encoded(claims)}.", "RS256"),
    "alg none, with a signature": (
        lambda header, claims, key: f"{encoded(header | {'alg': 'none'})}.{encoded(claims)}.AAAA",
        "its algorithm",
    ),
    "hmac": (lambda header, claims, key: signed(header | {"alg": "HS256"}, claims, new_key("oct")), "its algorithm"),
    "not a token": (lambda header, claims, key: "nonsense", "not a JWT"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_id_token_is_refused_with_its_cause(portal, provider, invited, fault):
    rewrite, cause = FAULTS[fault]
    provider.rewrite = lambda header, claims: rewrite(header, claims, provider.key)
    visitor = come_as(portal, invited.subject)
    assert visitor.reply.status_code == 403 and cause in error_of(visitor.reply)
    assert not visitor.is_signed_in() and not invited.mail("linked")

    provider.rewrite = lambda header, claims: with_claims()(header, claims, provider.key)
    assert name_of(come_as(portal, invited.subject)) == invited.name


def test_a_new_key_works_at_once_and_a_withdrawn_or_weak_one_does_not(portal, provider, invited):
    assert come_as(portal, invited.subject).is_signed_in()
    for algorithm, key in [("ES256", new_key("EC", "P-256")), ("PS256", new_key())]:
        provider.algorithm, provider.key, provider.published = algorithm, key, [provider.first_key, key]
        assert come_as(portal, invited.subject).is_signed_in()
    provider.algorithm, provider.key, provider.published = "RS256", provider.first_key, [key]
    assert "no usable key" in error_of(come_as(portal, invited.subject).reply)
    provider.key = provider.published[0] = new_key(size=1024)
    assert "no usable key" in error_of(come_as(portal, invited.subject).reply)


def test_an_answer_works_once_in_time_and_only_in_the_browser_that_asked(portal, invited):
    asker, other = Visitor(portal.url), Visitor(portal.url)
    answer = answer_for(asker, invited.subject)
    answer_for(other, invited.subject)
    for stranger in (other, Visitor(portal.url)):
        assert "another browser" in error_of(stranger.get(answer)) and not stranger.is_signed_in()
    assert asker.get(answer).ok and asker.is_signed_in()
    asker.post("/sign-out")
    assert asker.get(answer).status_code == 403

    late = answer_for(asker, invited.subject)
    portal.move_clock(16 * 60)
    reply = asker.get(late)
    portal.move_clock(0)
    assert "expired" in error_of(reply)
    assert "another issuer" in error_of(asker.get(answer_for(asker, invited.subject) + "&iss=http://localhost/other"))


def test_a_code_from_another_trip_fails_pkce(portal, invited):
    visitor = Visitor(portal.url)
    first, second = (parse_qs(urlsplit(answer_for(visitor, invited.subject)).query) for _ in range(2))
    reply = visitor.get("/sso/callback", params={"code": first["code"], "state": second["state"]})
    assert "invalid_grant" in error_of(reply) and not visitor.is_signed_in()


def test_a_refusal_at_the_provider_is_shown_and_next_stays_on_this_site(portal, invited):
    assert "access_denied" in error_of(come_as(portal, "").reply)
    visitor = Visitor(portal.url)
    answer = answer_for(visitor, invited.subject, "/sso/start?next=//elsewhere.example")
    assert visitor.get(answer, allow_redirects=False).headers["Location"] == "/"


@pytest.mark.parametrize("verified", [{}, {"email_verified": False}, {"email_verified": "false"}])
def test_an_unverified_email_opens_no_account(portal, provider, invited, verified):
    subject = provider.add_user(email=invited.email, preferred_username=invited.name, **verified)
    provider.userinfo[subject] = {"email_verified": True}  # of no address
    visitor = come_as(portal, subject)
    assert "No account is linked yet" in visitor.reply.text and not visitor.is_signed_in()


def test_the_providers_word_opens_no_admins_account_nor_one_in_use(portal, provider):
    admin, regular, guarded = invite(portal, provider, is_admin=True), portal.add_member(), invite(portal, provider)
    regular.subject = provider.add_user(email=regular.email, email_verified=True)
    regular.visitor()
    regular.set("password_hash", None)  # as someone who signs in by the directory
    portal.sql("INSERT INTO second_factor SELECT id, 'AAAA', 0, 0 FROM person WHERE username = ?", guarded.name)
    for member in (admin, regular, guarded):
        assert "No account is linked yet" in come_as(portal, member.subject).reply.text
        assert not member.mail("linked")


def test_an_identity_that_was_unlinked_does_not_link_itself_again(portal, provider, invited):
    other, admin = invite(portal, provider), portal.add_member(is_admin=True).visitor()
    come_as(portal, other.subject)
    assert admin.post(f"/users/{other.name}/sso?_method=DELETE").ok
    assert not come_as(portal, other.subject).is_signed_in()

    visitor = come_as(portal, invited.subject)
    invited.set("password_hash", "stands in for a directory password")
    assert visitor.post("/account/sso?_method=DELETE").ok
    invited.set("password_hash", None)
    for subject in (invited.subject, provider.add_user(email=invited.email, email_verified=True)):
        assert not come_as(portal, subject).is_signed_in()


def test_once_linked_only_the_subject_counts(portal, provider, invited):
    assert name_of(come_as(portal, invited.subject)) == invited.name
    assert not come_as(portal, provider.add_user(email=invited.email, email_verified=True)).is_signed_in()
    provider.users[invited.subject]["email"] = portal.add_member(has_password=False).email
    assert name_of(come_as(portal, invited.subject)) == invited.name
    portal.sql("UPDATE sso_identity SET issuer = 'https://former.example' WHERE subject = ?", invited.subject)
    provider.users[invited.subject] = {}
    assert not come_as(portal, invited.subject).is_signed_in()


def test_an_email_may_come_from_userinfo_if_that_is_about_the_same_subject(portal, provider, invited):
    subject = provider.add_user()
    provider.userinfo[subject] = {"email": invited.email, "email_verified": True, "sub": "someone else"}
    assert "another subject" in error_of(come_as(portal, subject).reply)
    del provider.userinfo[subject]["sub"]
    assert name_of(come_as(portal, subject)) == invited.name


def test_a_provider_that_refuses_userinfo_can_be_linked_by_password(portal, provider):
    member, subject = portal.add_member(), provider.add_user()
    provider.userinfo[subject] = None
    assert come_as(portal, subject, member.visitor()).post("/sso/link").ok
    assert name_of(come_as(portal, subject)) == member.name


def test_a_newcomer_is_led_to_the_access_form_with_their_details(portal, provider):
    visitor = come_as(portal, provider.add_user(name='Zoë <b>"Sample"', email="zoe+gpu@example.org"))
    link = visitor.reply.text.split('provider" href="')[1].split('"')[0].replace("&amp;", "&")
    form = visitor.get(link).text
    assert 'value="Zoë &lt;b&gt;&quot;Sample&quot;"' in form and 'value="zoe+gpu@example.org"' in form


def test_linking_needs_a_recent_sign_in_and_takes_nobody_elses_identity(portal, provider, invited):
    member, subject = portal.add_member(), provider.add_user()
    visitor = member.visitor()
    assert visitor.post("/sso/link").status_code == 404
    member.age_sign_ins()
    come_as(portal, subject, visitor)
    assert field_in_error(visitor.post("/sso/link")) == "current_password"
    assert visitor.post("/sso/link", current_password=PASSWORD).ok

    come_as(portal, invited.subject)
    assert come_as(portal, invited.subject, visitor).reply.status_code == 409 and name_of(visitor) == member.name
    assert come_as(portal, provider.add_user(), visitor).post("/sso/link").status_code == 409


def test_a_proof_needs_the_linked_identity_and_a_fresh_login(portal, provider, invited):
    def may_act():
        return visitor.post("/tokens", name="sample", scopes="read").ok

    other = invite(portal, provider)
    come_as(portal, other.subject)
    stale = with_claims(auth_time=int(time.time()) - 3600)
    provider.rewrite = lambda header, claims: stale(header, claims, provider.key)
    visitor = come_as(portal, invited.subject)
    assert visitor.is_signed_in() and not may_act()
    assert "prompt=login&max_age=0" in visitor.get("/sso/confirm", allow_redirects=False).headers["Location"]
    assert "did not ask" in error_of(come_as(portal, invited.subject, visitor, "/sso/confirm").reply) and not may_act()
    provider.rewrite = None
    assert come_as(portal, other.subject, visitor, "/sso/confirm").reply.status_code == 403 and not may_act()
    assert come_as(portal, invited.subject, visitor, "/sso/confirm").reply.ok and may_act()


def test_a_token_without_auth_time_signs_in_but_is_no_proof(portal, provider, invited):
    provider.rewrite = lambda header, claims: with_claims(auth_time=None)(header, claims, provider.key)
    visitor = come_as(portal, invited.subject)
    assert "&max_age=" in visitor.get("/sso/start", allow_redirects=False).headers["Location"]
    assert visitor.is_signed_in() and not visitor.post("/tokens", name="sample", scopes="read").ok
    assert "Email me a link" in visitor.get("/sso/confirm").text
    assert not visitor.post("/tokens", name="sample", scopes="read").ok


def test_with_google_a_mailed_link_confirms_the_browser_that_asked(portal, provider, invited):
    """Google sends no auth_time, and knows no prompt=login."""
    provider.rewrite = lambda header, claims: with_claims(auth_time=None)(header, claims, provider.key)
    visitor, other = come_as(portal, invited.subject), come_as(portal, invited.subject)
    assert visitor.get("/sso/confirm", allow_redirects=False).headers["Location"] == "/sso/confirm/mail"
    assert invited.email in visitor.post("/sso/confirm/mail").text
    [body] = invited.mail("Confirm that it is you")
    link = re.search(r"http\S+token=(\S+)", body)

    assert "It is me" in visitor.get(link[0]).text and not visitor.post("/tokens", name="a", scopes="read").ok
    assert "another browser" in error_of(other.post("/sso/confirm", token=link[1]))
    assert "Confirmed" in visitor.post("/sso/confirm", token=link[1]).text
    assert visitor.post("/tokens", name="a", scopes="read").ok and not other.post("/tokens", name="b", scopes="read").ok
    assert visitor.post("/sso/confirm", token=link[1]).status_code == 404
    assert portal.add_member().visitor().post("/sso/confirm/mail").status_code == 404


@pytest.mark.parametrize(
    ("claims", "is_taken"), [({"xms_edov": True}, True), ({"xms_edov": False}, False), ({}, False)]
)
def test_entra_id_vouches_for_an_address_by_xms_edov(portal, provider, claims, is_taken):
    member = portal.add_member(has_password=False)
    subject = provider.add_user(email=member.email, **claims)
    provider.userinfo[subject] = {"email": member.email}
    assert come_as(portal, subject).is_signed_in() == is_taken


def test_xms_edov_says_nothing_of_an_address_from_elsewhere(portal, provider):
    member, subject = portal.add_member(has_password=False), provider.add_user(xms_edov=True)
    provider.userinfo[subject] = {"email": member.email}
    assert not come_as(portal, subject).is_signed_in()


def test_an_admin_whom_root_imported_can_begin_with_single_sign_on(portal, provider):
    admin = invite(portal, provider, is_admin=True, is_on_cluster=False)
    assert not come_as(portal, admin.subject).is_signed_in()
    admin.set("is_directory_admin", 1)
    assert come_as(portal, admin.subject).get("/inbox").ok


def test_the_only_way_in_is_unlinked_by_an_admin_alone(portal, provider, invited):
    visitor = come_as(portal, invited.subject)
    assert "only way" in error_of(visitor.post("/account/sso?_method=DELETE"))
    path = f"/users/{invited.name}/sso?_method=DELETE"
    assert portal.add_member().visitor().post(path).status_code == 403
    invited.set("is_admin", True)
    assert "your own" in error_of(visitor.post(path))
    invited.set("is_admin", False)
    assert portal.add_member(is_admin=True).visitor().post(path).ok and not visitor.is_signed_in()
    assert name_of(come_as(portal, provider.add_user(email=invited.email, email_verified=True))) == invited.name


def test_someone_with_no_password_can_choose_one_by_email(portal, invited):
    visitor = come_as(portal, invited.subject)
    assert "Email me a link" in visitor.get("/account").text and visitor.post("/account/password-link").ok
    link = next(word for word in invited.mail("Choose a new password")[0].split() if "?token=" in word)
    assert visitor.follow(link, password=PASSWORD).ok and invited.visitor().is_signed_in()


def test_single_sign_on_skips_neither_the_second_factor_nor_a_suspension(portal, invited):
    invited.enrol(come_as(portal, invited.subject))
    visitor = come_as(portal, invited.subject)
    assert visitor.reply.url.endswith("/sign-in/code") and not visitor.is_signed_in()
    assert visitor.post("/sign-in/code", code=invited.recovery_codes[0]).ok and visitor.is_signed_in()
    invited.set("state", "suspended")
    assert "is suspended" in error_of(come_as(portal, invited.subject).reply)


@pytest.mark.parametrize(("method", "secret"), [("client_secret_post", {}), ("none", {"secret": ""})])
def test_a_site_can_match_by_username_and_use_other_kinds_of_client(provider, tmp_path, monkeypatch, method, secret):
    monkeypatch.setattr(provider, "auth_method", method)
    portal = portal_of(provider, tmp_path)
    more = "link_by_email = no\nusername_claim = uid\nneeds_auth_time = no\n"
    provider.rewrite = lambda header, claims: with_claims(auth_time=None)(header, claims, provider.key)
    with portal.running(provider.config(tmp_path, more=more, **secret)):
        member, portal_only = invite(portal, provider), invite(portal, provider, is_on_cluster=False)
        assert not come_as(portal, member.subject).is_signed_in()
        assert not come_as(portal, provider.add_user(uid=portal_only.name)).is_signed_in()
        admin = invite(portal, provider, is_admin=True)
        assert not come_as(portal, provider.add_user(uid=admin.name)).is_signed_in()
        visitor = come_as(portal, provider.add_user(uid=member.name))
        assert name_of(visitor) == member.name and visitor.post("/tokens", name="sample", scopes="read").ok


def test_doctor_names_what_is_wrong_with_the_provider(provider, tmp_path):
    def verdict(section):
        portal.config.write_text(f"{base}[github]\nurl = off\n{section}")
        done = portal.run("doctor", "sign-on")
        return "ok" if done.returncode == 0 else done.stdout

    portal = portal_of(provider, tmp_path)
    base = portal.config.read_text()
    assert verdict(provider.config(tmp_path)) == "ok"
    assert "refuses [sso] client_id or the secret" in verdict(provider.config(tmp_path, secret="a wrong one"))
    assert "calls itself" in verdict(provider.config(tmp_path).replace(provider.issuer, f"{provider.issuer}/"))
    provider.published = []
    assert "no signing key" in verdict(provider.config(tmp_path))
    portal.config.write_text(f"{base}[sso]\nissuer = http://127.0.0.1.example.org\n")
    assert "https://" in portal.run("token", "create", "admin").stderr


def test_with_the_provider_down_the_page_says_so_and_passwords_work(tmp_path):
    section = f"[sso]\nissuer = http://127.0.0.1:{free_port()}\nclient_id = {CLIENT_ID}\n"
    with PeopledPortal(tmp_path).running(section) as portal:
        reply = Visitor(portal.url).get("/sso/start")
        assert reply.status_code == 503 and "does not answer" in error_of(reply) and 'name="password"' in reply.text
        assert portal.add_member().visitor().is_signed_in()


def test_a_provider_that_hangs_holds_up_only_single_sign_on(provider, tmp_path):
    with portal_of(provider, tmp_path).running(provider.config(tmp_path)) as portal:
        member, other = invite(portal, provider), portal.add_member()
        assert come_as(portal, member.subject).is_signed_in()
        visitors = [Visitor(portal.url) for _ in range(10)]  # more than any pool has threads
        answers = [answer_for(visitor, member.subject) for visitor in visitors]
        provider.calls.clear()
        with ThreadPoolExecutor(len(visitors)) as pool, provider.hung():
            tries = [pool.submit(visitor.get, answer) for visitor, answer in zip(visitors, answers, strict=True)]
            wait_for(lambda: len(provider.calls) >= 4)
            other.api.get("/jobs/1", 404)  # from the pool that waits on Slurm
            assert len(provider.calls) == 4 and not any(each.done() for each in tries)
        assert all(visitor.is_signed_in() for visitor in visitors)
