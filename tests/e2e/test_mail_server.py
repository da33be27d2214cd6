"""TLS, passwords and refusals, against SMTP servers of the tests' own."""

import base64
import contextlib
import ssl
import subprocess
import threading
from types import SimpleNamespace

import flask
import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from harness.clients import Api
from harness.lone_portal import LonePortal, free_port
from harness.mailprog import MailProg, call
from harness.waiting import wait_for
from werkzeug.serving import make_server

# Still this machine, but not an address that the portal exempts from TLS.
HOST = "127.0.0.2"
SECRET = "a sample secret for gatehouse-mail"


class Inbox:
    def __init__(self):
        self.received, self.deferred = [], set()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("gone"):
            return "550 No such user"
        if address.startswith("grey") and address not in self.deferred:
            self.deferred.add(address)
            return "451 Try later"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.received += envelope.rcpt_tos
        return "250 OK"


def check_password(server, session, envelope, mechanism, given):
    return AuthResult(success=(given.login, given.password) == (b"portal", b"sample"), handled=False)


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    command = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out certificate -subj /CN=sample -addext"
    subprocess.run([*command.split(), f"subjectAltName=IP:{HOST}"], cwd=folder, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(folder / "certificate", folder / "key")
    return SimpleNamespace(context=context, trusted=f"ca_file = {folder}/certificate\n")


@contextlib.contextmanager
def site(folder, config, scheme="smtp", host=HOST, inbox=None, **server):
    inbox, port, portal = inbox or Inbox(), free_port(), LonePortal(folder)
    controller = Controller(inbox, hostname=host, port=port, server_hostname="sample", **server)
    assert portal.init().returncode == 0
    portal.config.write_text(portal.config.read_text().replace("smtp://127.0.0.1:25", f"{scheme}://{host}:{port}"))
    (folder / "secret").write_text(SECRET)
    api = Api(portal.url, portal.run("token", "create", "admin").stdout.strip())
    controller.start()
    try:
        with portal.serving(f"[notifications]\nmailprog_secret_file = {folder}/secret\n[mail]\n{config}"):
            yield SimpleNamespace(api=api, inbox=inbox, mailprog=MailProg(portal, SECRET))
    finally:
        controller.stop()


def try_mail(running):
    """The state of a test message after its first try, and the cause if it did not go."""
    running.api.post("/notifications/test")
    [message] = wait_for(lambda: [m for m in running.api.get("/deliveries")["items"] if m["state"] != "pending"])
    assert running.inbox.received == ["admin@example.org"] * (message["state"] == "sent")
    return f"{message['state']} {message['cause']}"


@pytest.mark.parametrize(("password", "outcome"), [("sample", "sent"), ("wrong", "retrying")])
def test_mail_goes_through_starttls_with_a_password(tmp_path, tls, password, outcome):
    (tmp_path / "password").write_text(f"{password}\n")
    config = f"{tls.trusted}username = portal\npassword_file = {tmp_path}/password\n"
    server = {"tls_context": tls.context, "require_starttls": True, "auth_required": True}
    with site(tmp_path, config, authenticator=check_password, **server) as running:
        assert try_mail(running).startswith(outcome)


def test_mail_goes_through_tls(tmp_path, tls):
    with site(tmp_path, tls.trusted, "smtps", ssl_context=tls.context) as running:
        assert try_mail(running).startswith("sent")


@pytest.mark.parametrize("fault", ["unknown issuer", "another name"])
def test_mail_waits_for_a_certificate_that_is_right(tmp_path, tls, fault):
    config, host = ("", HOST) if fault == "unknown issuer" else (tls.trusted, "127.0.0.3")
    with site(tmp_path, config, host=host, tls_context=tls.context) as running:
        outcome = try_mail(running)
        assert outcome.startswith("retrying") and "certificate" in outcome


@pytest.mark.parametrize(("config", "outcome"), [("", "STARTTLS"), ("allow_plain_text = yes\n", "sent")])
def test_plain_text_needs_the_config_to_say_so(tmp_path, config, outcome):
    with site(tmp_path, config) as running:
        assert outcome in try_mail(running)


def test_a_bad_recipient_holds_up_nobody_and_other_domains_get_nothing(tmp_path):
    with site(tmp_path, "[notifications]\nallowed_domains = example.org, example.net\n", host="127.0.0.1") as running:
        recipients = "gone@example.org,grey@example.org,kim@example.net,lee@example.org.example.com"
        running.mailprog.post(call("kim", recipients))
        wait_for(lambda: running.inbox.received == ["kim@example.net", "grey@example.org"])
        causes = [each["cause"] for each in running.api.get("/deliveries", state="failed")["items"]]
        assert len(causes) == 2 and "no mail to that domain" in causes[0] and "550" in causes[1]


def test_past_the_hourly_limit_only_summaries_go(tmp_path):
    with site(tmp_path, "[notifications]\nmessages_per_hour = 3\n", host="127.0.0.1") as running:
        running.mailprog.post(*(call("kim", "kim@example.org") for _ in range(4)))
        wait_for(lambda: running.inbox.received)
        assert [each["subject"][-11:] for each in running.api.get("/deliveries")["items"]] == ["4 completed"]


class Exchange(Inbox):
    """Takes XOAUTH2 and no password, as Exchange Online does."""

    def __init__(self):
        super().__init__()
        self.token = "first-token"

    async def auth_XOAUTH2(self, server, arguments):
        answer = base64.b64decode(arguments[1]) if arguments[1:] else await server.challenge_auth("")
        is_right = answer == f"user=portal@example.org\x01auth=Bearer {self.token}\x01\x01".encode()
        return AuthResult(success=is_right, handled=False)


def refuse_passwords(*details):
    return AuthResult(success=False, handled=False, message="550 5.7.30 Basic authentication is not supported")


@contextlib.contextmanager
def token_endpoint(inbox):
    app, asked = flask.Flask(__name__), []

    @app.post("/token")
    def token():
        asked.append(flask.request.form.to_dict())
        if asked[-1].get("client_secret") != "a secret+/=":
            return {"error": "invalid_client", "error_description": "Invalid client secret provided."}, 401
        return {"token_type": "Bearer", "expires_in": 3599, "access_token": inbox.token}

    server = make_server("127.0.0.1", 0, app)
    threading.Thread(target=server.serve_forever, args=[0.02]).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}/token", asked
    finally:
        server.shutdown()


@contextlib.contextmanager
def on_exchange(folder, tls, secret="a secret+/=", more=""):
    inbox = Exchange()
    (folder / "client-secret").write_text(f"{secret}\n")
    server = {"tls_context": tls.context, "require_starttls": True, "auth_required": True}
    with token_endpoint(inbox) as (url, asked):
        config = f"{tls.trusted}username = portal@example.org\noauth_token_url = {url}\noauth_client_id = sample\n"
        config += f"oauth_secret_file = {folder}/client-secret\n{more}"
        with site(folder, config, inbox=inbox, authenticator=refuse_passwords, **server) as running:
            yield running, asked


def test_mail_goes_with_xoauth2_and_a_token_is_kept_until_it_is_refused(tmp_path, tls):
    scope = "https://outlook.office365.com/.default"
    with on_exchange(tmp_path, tls, more=f"oauth_scope = {scope}\n") as (running, asked):
        assert try_mail(running).startswith("sent")
        running.api.post("/notifications/test")
        wait_for(lambda: len(running.inbox.received) == 2)
        form = {
            "grant_type": "client_credentials",
            "client_id": "sample",
            "scope": scope,
            "client_secret": "a secret+/=",
        }
        assert asked == [form]
        running.inbox.token = "second-token"
        running.api.post("/notifications/test")
        wait_for(lambda: len(running.inbox.received) == 3)
        assert asked == [form, form]


def test_a_refresh_token_is_traded_as_gmail_wants(tmp_path, tls):
    (tmp_path / "refresh").write_text("1//sample\n")
    with on_exchange(tmp_path, tls, more=f"oauth_refresh_token_file = {tmp_path}/refresh\n") as (running, asked):
        assert try_mail(running).startswith("sent")
        assert (asked[0]["grant_type"], asked[0]["refresh_token"]) == ("refresh_token", "1//sample")


def test_a_wrong_client_secret_is_named(tmp_path, tls):
    with on_exchange(tmp_path, tls, "wrong") as (running, _):
        assert "invalid_client. Invalid client secret" in try_mail(running)


def test_a_server_that_takes_no_passwords_points_to_oauth(tmp_path, tls):
    (tmp_path / "password").write_text("sample\n")
    config = f"{tls.trusted}username = portal\npassword_file = {tmp_path}/password\n"
    with site(tmp_path, config, authenticator=refuse_passwords, tls_context=tls.context, auth_required=True) as running:
        outcome = try_mail(running)
        assert outcome.startswith("retrying") and "oauth_token_url" in outcome
