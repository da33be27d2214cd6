import contextlib
import re
import socket
import sqlite3

import pytest
from harness.clients import Api, Visitor
from harness.lone_portal import LonePortal
from harness.sandbox import PASSWORD
from harness.waiting import wait_for


@pytest.fixture
def portal(tmp_path):
    return LonePortal(tmp_path)


def test_init_makes_a_site_that_runs_without_a_cluster(portal):
    assert "gatehouse init" in portal.run("serve").stderr
    assert portal.init().returncode == 0
    assert {path.stat().st_mode & 0o077 for path in [portal.data, *portal.data.iterdir()]} == {0}
    assert "has an admin already" in portal.init().stderr
    assert "has an admin already" in portal.init(url=f"{portal.url.upper()}/").stderr
    assert f"has the url {portal.url}" in portal.init(url=portal.url[:-1]).stderr
    token = portal.run("token", "create", "admin").stdout
    assert re.fullmatch(r"gatehouse_[\w-]{43}\n", token)
    assert "nobody called" in portal.run("token", "create", "nobody").stderr

    with portal.serving():
        assert "The cluster is not connected" in Visitor(portal.url).sign_in("admin", PASSWORD).get("/jobs").text
        assert Api(portal.url, token.strip()).get("/users/admin")["state"] == "active"
        assert "Another portal" in portal.run("serve").stderr


@pytest.mark.parametrize(
    "options",
    [{"stdin": ""}, {"stdin": "short\n"}, {"url": "cluster.example.org"}, {"url": "https://example.org/portal"}],
)
def test_init_has_no_default_password_and_leaves_nothing_after_a_mistake(portal, options):
    assert portal.init(**options).returncode == 1
    assert list(portal.folder.iterdir()) == []


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("[http]\nlisen = x", "[http] has no setting called lisen"),
        ("\n[htp]", "there is no section called [htp]"),
        ("[http]\nmax_connections = many", "[http] max_connections must be a whole number"),
        ("[sign_in]\n  lifetime = 7", "[sign_in] lifetime must be a length of time"),
        ("[site]\nname = Again", "[site] name is already set on line 4"),
        ("[ssh]\nport", 'expected "key = value"'),
        ("[ssh]\nport =", "[ssh] port needs a value"),
        (f"[ssh]\nhost = {'x' * 300}", "the line is longer"),
    ],
    ids=range(8),
)
def test_a_mistake_in_the_config_names_its_line(portal, lines, words):
    portal.init()
    portal.config.write_text(text := portal.config.read_text() + lines)
    done = portal.run("serve")
    assert done.returncode == 1 and f"gatehouse.conf, line {len(text.splitlines())}: {words}" in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_saved_on_windows_is_read(portal, encoding):
    portal.init()
    portal.config.write_text(
        portal.config.read_text().replace("name = Gatehouse", "name = Café"), encoding, newline="\r\n"
    )
    assert portal.run("token", "create", "admin").returncode == 0


def test_a_database_from_a_newer_version_is_refused(portal):
    portal.init()
    with contextlib.closing(sqlite3.connect(portal.data / "gatehouse.db")) as database:
        database.execute("PRAGMA user_version = 9999")
    assert "newer Gatehouse" in portal.run("serve").stderr


def test_under_https_cookies_are_secure_and_bound_to_the_host(portal):
    portal.init("https://cluster.example.org")
    with portal.serving():
        headers = Visitor(portal.url).get("/sign-in").headers
    assert re.fullmatch(
        r"__Host-gatehouse_session=[\w-]+; Path=/; Max-Age=\d+; HttpOnly; SameSite=Lax; Secure", headers["Set-Cookie"]
    )
    assert "max-age" in headers["Strict-Transport-Security"]


def test_a_forwarded_address_is_believed_only_from_a_trusted_proxy(portal):
    portal.init()
    with portal.serving():
        Visitor(portal.url).sign_in("admin", PASSWORD)
        api = Api(portal.url, portal.run("token", "create", "admin").stdout.strip())
        assert api.get("/audit", search="signed_in")["items"][0]["address"] == "127.0.0.1"


def test_connections_past_the_limit_are_closed_at_once(portal):
    def is_served():
        with (
            contextlib.suppress(ConnectionError),
            socket.create_connection(("127.0.0.1", portal.port), timeout=5) as connection,
        ):
            connection.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
            return connection.recv(100) != b""

    portal.init()
    with portal.serving("[http]\nmax_connections = 5\n"):
        with contextlib.ExitStack() as idle:
            for _ in range(5):
                idle.enter_context(socket.create_connection(("127.0.0.1", portal.port)))
            assert not is_served()
        wait_for(is_served)
