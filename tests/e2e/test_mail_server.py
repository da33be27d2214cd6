"""TLS, passwords and refusals, against SMTP servers of the tests' own."""

import contextlib
import ssl
import subprocess
from types import SimpleNamespace

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from harness.clients import Api
from harness.lone_portal import LonePortal, free_port
from harness.mailprog import MailProg, call
from harness.waiting import wait_for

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
def site(folder, config, scheme="smtp", host=HOST, **server):
    inbox, port, portal = Inbox(), free_port(), LonePortal(folder)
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
