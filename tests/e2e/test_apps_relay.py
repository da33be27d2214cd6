"""The proxy in front of apps, in a portal without a cluster. Rows stand in for Slurm, and a thread for the app."""

import base64
import contextlib
import hashlib
import os
import secrets
import socket
import sqlite3
import struct
import threading
import time
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
from harness.apps import call, redeem
from harness.clients import Api, Visitor
from harness.lone_portal import LonePortal, free_port
from harness.sample_service import BLOCK, Service
from harness.sandbox import PASSWORD, unique
from harness.waiting import wait_for

NAVIGATION = {"Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": "document", "Sec-Fetch-Site": "same-site"}
UPGRADE = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Key: c2FtcGxlIGtleSAxMjM0NQ==\r\n"
MEGABYTE = 1 << 20


class Site:
    def __init__(self, portal, port, service):
        self.portal, self.port, self.service = portal, port, service

    def sql(self, query, *values, file="gatehouse.db"):
        with contextlib.closing(sqlite3.connect(self.portal.data / file)) as database, database:
            return database.execute(query, values).lastrowid

    def insert(self, table, file="gatehouse.db", **row):
        marks = ", ".join("?" * len(row))
        return self.sql(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", *row.values(), file=file)

    def token(self, person, scopes):
        token = f"gatehouse_{secrets.token_urlsafe()}"
        digest = base64.urlsafe_b64encode(hashlib.sha256(token.encode()).digest()).decode().rstrip("=")
        self.insert("token", person_id=person.id, name="", hash=digest, scopes=scopes, created_at=0, expires_at=1 << 40)
        return token

    def person(self, team=None):
        name = unique("user")
        person = SimpleNamespace(name=name, team=team or self.insert("team", name=unique("lab"), created_at=0))
        person.id = self.sql(
            "INSERT INTO person (username, full_name, email, password_hash, state, home, created_at)"
            " SELECT ?1, 'A Sample', ?1 || '@example.org', password_hash, 'active', '/none', 0 FROM person WHERE id = 1",
            name,
        )
        self.insert("member", team_id=person.team, person_id=person.id, role="member", created_at=0)
        person.token = self.token(person, "all")
        person.api = Api(self.portal.url, person.token)
        return person

    def app(self, kind="jupyter", owner=None, is_shared=False):
        owner, label, job_id, now = owner or self.person(), unique(kind), secrets.randbits(26), int(time.time())
        job = dict.fromkeys(
            ["label", "name", "account", "partition", "reason", "folder", "output_path", "error_path"], ""
        )
        job |= dict.fromkeys(["is_over", "node_count", "cpus", "gpus", "memory_bytes", "seen_round"], 0)
        job |= {"job_id": job_id, "base_id": job_id, "submitted_at": now, "started_at": now, "limit_seconds": 3600}
        self.insert("job", "mirror.db", cluster="", username=owner.name, state="RUNNING", nodes="gpu1", **job)
        row = {"once_key": label, "label": label, "secret": unique("secret"), "link_key": unique("key"), "folder": ""}
        row |= {"node": "gpu1", "address": "127.0.0.1", "port": self.service.server_port, "job_id": job_id}
        row |= {"created_at": now, "run_started_at": now, "used_at": now, "is_shared": is_shared}
        number = self.insert("app", person_id=owner.id, team_id=owner.team, kind=kind, name="Sample", **row)
        host = f"{label}.apps.localhost:{self.port}"
        return SimpleNamespace(id=number, path=f"/apps/{number}", owner=owner, host=host, url=f"http://{host}", **row)

    def link(self, app, person=None):
        return (person or app.owner).api.get(app.path)["open_url"]

    def connect(self, app, line, token, rest="\r\n"):
        client = socket.create_connection(("127.0.0.1", self.port), timeout=10)
        client.sendall(f"{line} HTTP/1.1\r\nHost: {app.host}\r\nAuthorization: Bearer {token}\r\n{rest}".encode())
        return client

    def move_clock(self, seconds):
        with open(self.portal.folder / "clock", "r+b") as file:
            file.write(struct.pack("q", seconds))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    portal, port = LonePortal(tmp_path_factory.mktemp("relay")), free_port()
    assert portal.init().returncode == 0
    (portal.folder / "clock").write_bytes(bytes(8))
    (portal.folder / "board.sh").write_text("#APP title = Sample board\nexec board\n")
    (portal.folder / "ray.sh").touch()
    config = f"[apps]\nurl = http://*.apps.localhost:{port}\nlisten = 127.0.0.1:{port}\ndefinitions = {portal.folder}\n"
    config += f"max_connections = 40\n[testing]\nclock_file = {portal.folder}/clock\n"
    with Service("127.0.0.1", 0) as service, portal.serving(config) as process:
        threading.Thread(target=service.serve_forever, args=[0.01], daemon=True).start()
        site = Site(portal, port, service)
        site.pid = process.pid
        yield site
        service.shutdown()
    assert " error " not in (portal.folder / "log").read_text()


def read_head(client):
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        head += client.recv(1) or pytest.fail(f"closed after {head}")
    return head.decode()


def test_a_link_works_once_for_its_own_app_and_expires(site):
    app = site.app()
    other = site.app(owner=app.owner)
    link = site.link(app)
    assert call(link.replace(app.host, other.host)).status_code == 401
    assert call(link.replace("?", "?MTAg")).status_code == 401
    cookie = redeem(link)
    assert call(link).status_code == 401
    assert call(app.url, headers=cookie).status_code == 200
    assert call(other.url, headers=cookie).status_code == 401
    link = site.link(app)
    site.move_clock(301)
    status = call(link).status_code
    site.move_clock(0)
    assert status == 401


def test_a_token_that_only_reads_gets_neither_link_nor_secret(site):
    app = site.app()
    assert app.secret in str(app.owner.api.get("/apps"))
    token = site.token(app.owner, "read services")
    reader = Api(site.portal.url, token)
    assert reader.get(app.path)["open_url"] is None
    assert app.secret not in str([reader.get(app.path), reader.get("/apps")])
    assert call(app.url, token=token).status_code == 403
    assert call(site.app("service", app.owner).url, token=token).status_code == 200


def test_a_browser_is_sent_round_by_the_portal_and_loses_access_on_signing_out(site):
    app = site.app()
    visitor = Visitor(site.portal.url).sign_in(app.owner.name, PASSWORD)
    at_portal = call(f"{app.url}/lab/tree?a=b", headers=NAVIGATION).headers["Location"]
    arrival = call(visitor.get(at_portal, allow_redirects=False).headers["Location"])
    assert arrival.headers["Location"] == f"{app.url}/lab/tree?a=b"
    cookie, *attributes = arrival.headers["Set-Cookie"].split("; ")
    assert attributes == ["Path=/", "HttpOnly", "SameSite=Lax"]
    assert call(app.url, headers={"Cookie": cookie}).status_code == 200
    visitor.post("/sign-out")
    assert call(app.url, headers={"Cookie": cookie}).status_code == 401


def test_an_app_sees_its_own_secret_and_none_of_the_portals(site):
    app = site.app("code")
    cookie = redeem(site.link(app))["Cookie"] + "; __Host-gatehouse_session=x; code-server-session=old; theme=dark"
    for headers in {"Cookie": cookie}, {"Cookie": cookie, "Authorization": f"bearer {app.owner.token}"}:
        seen = call(app.url, headers=headers | {"X-Forwarded-Host": "example.org"}).json()["headers"]
        assert seen["cookie"] == f"code-server-session={hashlib.sha256(app.secret.encode()).hexdigest()}; theme=dark"
        assert seen["authorization"] == f"Bearer {app.secret}"
        assert seen["x-forwarded-host"] == app.host and "gatehouse" not in str(seen)


def test_an_app_sets_cookies_for_its_own_host_alone(site):
    app = site.app()
    cookies = ["a=1; DOMAIN = localhost; Path=/", "gatehouse_session=x", "__Host-gatehouse_app=x", "=gatehouse_app=x"]
    others = [("Clear-Site-Data", '"cookies"'), ("X-Accel-Redirect", "/"), ("Origin-Agent-Cluster", "?0")]
    query = urlencode([("Set-Cookie", cookie) for cookie in cookies] + others)
    headers = call(f"{app.url}/set?{query}", token=app.owner.token).headers
    assert headers["Set-Cookie"] == "a=1; Path=/"
    assert "Clear-Site-Data" not in headers and "X-Accel-Redirect" not in headers
    assert headers["Origin-Agent-Cluster"] == "?1"


def test_in_chromium_one_apps_page_cannot_use_another_app(site, chromium):
    mine = site.app()
    theirs = site.app("service", site.person(mine.owner.team), is_shared=True)
    attempts = """async (url) => {
        const ended = (target, ...events) => new Promise((done) => events.forEach((e) => target.addEventListener(e, done)));
        const add = (tag, path) => Object.assign(document.body.appendChild(document.createElement(tag)), {src: url + path});
        await fetch(url + "/try-post", {method: "POST", mode: "no-cors", credentials: "include"}).catch(() => 0);
        await ended(add("img", "/try-image"), "load", "error");
        await ended(add("iframe", "/try-frame"), "load", "error");
        await ended(new WebSocket(url.replace("http", "ws") + "/try-socket"), "open", "error");
    }"""
    with contextlib.closing(chromium.new_context()) as context:
        page = context.new_page()
        for app, expected in (mine, 4), (theirs, 0):
            site.service.paths.clear()
            page.goto(site.link(app, mine.owner))
            page.evaluate(attempts, mine.url)
            assert sum(path.startswith("/try") for path in site.service.paths) == expected


def test_a_second_request_on_a_connection_never_reaches_the_app(site):
    app = site.app()
    second = f"GET /second HTTP/1.1\r\nHost: {app.host}\r\n\r\n"
    for framing in "\r\n", "Content-Length: 2\r\n\r\nhi", "Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n":
        with site.connect(app, "POST /first", app.owner.token, framing + second) as client:
            assert "Connection: close" in read_head(client)
    for framing in "Content-Length: 0\r\nTransfer-Encoding: chunked\r\n\r\n", "Host: other\r\n\r\n", " folded\r\n\r\n":
        with site.connect(app, "POST /second", app.owner.token, framing) as client:
            assert read_head(client).startswith("HTTP/1.1 400")
    assert call(f"{app.url}/last", token=app.owner.token).ok
    assert "/second" not in site.service.paths


def test_large_uploads_arrive_whole(site):
    app, data = site.app(), os.urandom(20 * MEGABYTE)
    for body in data, (data[start : start + 70001] for start in range(0, len(data), 70001)):
        assert call(app.url, "PUT", app.owner.token, data=body).json()["sha256"] == hashlib.sha256(data).hexdigest()
    with site.connect(app, "PUT /", app.owner.token, "Content-Length: 2\r\nExpect: 100-continue\r\n\r\n") as client:
        assert read_head(client).startswith("HTTP/1.1 100")
        client.sendall(b"hi")
        assert read_head(client).startswith("HTTP/1.1 200")


def test_a_paused_download_holds_the_app_back_and_fills_neither_memory_nor_disk(site):
    def held_bytes():
        process = Path(f"/proc/{site.pid}")
        files = 0
        for link in (process / "fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                files += link.stat().st_size
        return files + int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    def has_stalled():
        sent = site.service.sent_bytes
        for _ in range(5):
            assert call(app.url, token=app.owner.token).ok  # and others are served meanwhile
        return sent == site.service.sent_bytes

    app, blocks = site.app(), 3200
    before, allowance = held_bytes(), 32 * MEGABYTE  # under ASan even an idle portal grows, by 1 MB a second
    with site.connect(app, f"GET /download?{blocks}", app.owner.token) as client:
        read_head(client)
        wait_for(has_stalled)
        assert site.service.sent_bytes < 16 * MEGABYTE < blocks * len(BLOCK) / 10
        assert held_bytes() - before < allowance
        with client.makefile("rb") as body:
            assert all(body.read(len(BLOCK)) == BLOCK for _ in range(blocks))
        assert held_bytes() - before < allowance


def test_access_and_open_sockets_end_with_the_right_to_them(site):
    changes = [
        ("UPDATE person SET state = 'suspended' WHERE id = ?", lambda app, user: user.id),
        ("UPDATE person SET state = 'suspended' WHERE id = ?", lambda app, user: app.owner.id),
        ("DELETE FROM member WHERE person_id = ?", lambda app, user: user.id),
        ("DELETE FROM member WHERE person_id = ?", lambda app, user: app.owner.id),
        ("DELETE FROM token WHERE person_id = ?", lambda app, user: user.id),
        ("UPDATE app SET is_shared = 0 WHERE id = ?", lambda app, user: app.id),
        ("UPDATE job SET state = 'FAILED', is_over = 1 WHERE job_id = ?", lambda app, user: app.job_id),
        ("UPDATE job SET started_at = started_at + 1 WHERE job_id = ?", lambda app, user: app.job_id),
    ]
    with contextlib.ExitStack() as stack:

        def open_socket():
            app = site.app("service", is_shared=True)
            user = site.person(app.owner.team)
            client = stack.enter_context(site.connect(app, "GET /", user.token, f"{UPGRADE}\r\n"))
            assert read_head(client).startswith("HTTP/1.1 101")
            return app, user, client

        *_, untouched = open_socket()
        clients = []
        for query, subject in changes:
            app, user, client = open_socket()
            cookie = redeem(site.link(app, user))
            site.sql(query, subject(app, user), file="mirror.db" if "job" in query else "gatehouse.db")
            assert not call(app.url, headers=cookie).ok and not call(app.url, token=user.token).ok, query
            clients.append(client)
        assert [client.recv(1) for client in clients] == [b""] * len(changes)
        untouched.sendall(b"x")
        assert untouched.recv(1) == b"x"


def test_one_person_cannot_take_every_connection(site):
    app, other = site.app(), site.app()
    with contextlib.ExitStack() as stack:
        for _ in range(10):
            read_head(stack.enter_context(site.connect(app, "GET /", app.owner.token, f"{UPGRADE}\r\n")))
        assert call(app.url, token=app.owner.token).status_code == 429
        assert call(other.url, token=other.owner.token).status_code == 200


def test_an_app_that_does_not_answer_is_explained(site):
    app = site.app()
    site.sql("UPDATE app SET port = ? WHERE id = ?", free_port(), app.id)
    reply = call(app.url, token=app.owner.token)
    assert reply.status_code == 502 and "did not answer" in reply.text


def test_a_site_adds_and_removes_kinds_and_the_doctor_checks_them(site):
    kinds = site.person().api.get("/apps/kinds")["items"]
    assert [kind["kind"] for kind in kinds] == [
        "code",
        "jupyter",
        "serve",
        "service",
        "tensorboard",
        "terminal",
        "board",
    ]
    assert "ok      The wildcard name for apps" in site.portal.run("doctor").stdout
    (site.portal.folder / "board.sh").write_text("#APP title = Sample board\n#APP colour = red\n")
    assert "board.sh, line 2: there is no key called colour" in site.portal.run("doctor").stdout


def test_outside_localhost_apps_need_https_and_get_a_cookie_that_no_neighbour_can_replace(site, tmp_path):
    portal, port = LonePortal(tmp_path), free_port()
    portal.init("https://portal.example.org")
    with portal.serving(f"[apps]\nurl = https://*.example.org\nlisten = 127.0.0.1:{port}\n"):
        secure = Site(portal, port, site.service)
        app = secure.app()
        host, local = f"{app.label}.example.org", f"http://127.0.0.1:{port}"
        arrival = call(secure.link(app).replace(f"https://{host}", local), headers={"Host": host})
        cookie, *attributes = arrival.headers["Set-Cookie"].split("; ")
        assert cookie.startswith("__Host-") and "Secure" in attributes
        assert call(local, headers={"Host": host, "Cookie": cookie}).json()["headers"]["x-forwarded-proto"] == "https"
        assert call(local, headers={"Host": host, "Cookie": cookie.removeprefix("__Host-")}).status_code == 401
    portal.config.write_text(portal.config.read_text().replace("https://*", "http://*"))
    assert "must both be https" in portal.run("serve").stderr


def test_an_app_whose_submission_got_no_answer_finds_its_job_by_name(site):
    app = site.app()
    site.sql("UPDATE job SET name = ? WHERE job_id = ?", app.label, app.job_id, file="mirror.db")
    site.sql("UPDATE app SET job_id = NULL WHERE id = ?", app.id)
    wait_for(lambda: app.owner.api.get(app.path)["job_id"] == str(app.job_id))


def test_a_site_without_a_wildcard_name_gives_the_tunnel_only(site, tmp_path):
    portal, port = LonePortal(tmp_path), free_port()
    portal.init()
    with portal.serving(f"[apps]\nlisten = 127.0.0.1:{port}\n[ssh]\nhost = login.example.org\n"):
        app = Site(portal, port, site.service).app()
        card, login = app.owner.api.get(app.path), f"{app.owner.name}@login.example.org"
        assert (card["state"], card["url"], card["open_url"]) == ("ready", None, None)
        assert card["tunnel"]["command"] == f"ssh -N -p 22 -L {app.port}:gpu1:{app.port} {login}"
        assert f"HostName gpu1\n    User {app.owner.name}\n    ProxyJump {login}:22" in card["tunnel"]["ssh_config"]
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", port))


def test_use_of_an_app_keeps_a_sign_in_alive_and_an_idle_sign_in_ends_access(site):
    def seen_at():
        with contextlib.closing(sqlite3.connect(site.portal.data / "gatehouse.db")) as database:
            return database.execute("SELECT seen_at FROM session WHERE person_id = ?", [app.owner.id]).fetchone()[0]

    def set_idle(hours):
        site.sql("UPDATE session SET seen_at = unixepoch() - ? WHERE person_id = ?", hours * 3600, app.owner.id)

    app = site.app()
    visitor = Visitor(site.portal.url).sign_in(app.owner.name, PASSWORD)
    cookie = redeem(visitor.get(f"{app.path}/open", allow_redirects=False).headers["Location"])
    set_idle(11)
    assert call(app.url, "POST", headers=cookie).status_code == 200
    wait_for(lambda: seen_at() > time.time() - 600)
    set_idle(13)
    assert call(app.url, "POST", headers=cookie).status_code == 401


def test_a_full_relay_and_a_locked_database_are_answered_at_once(site):
    app = site.app()
    link = site.link(app)
    with contextlib.closing(sqlite3.connect(site.portal.data / "gatehouse.db")) as database:
        database.execute("BEGIN IMMEDIATE")
        reply = call(link)
    assert reply.status_code == 503 and reply.elapsed.total_seconds() < 5
    assert redeem(link)
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection(("127.0.0.1", site.port), 10)) for _ in range(41)]
        assert read_head(clients[-1]).startswith("HTTP/1.1 503")
