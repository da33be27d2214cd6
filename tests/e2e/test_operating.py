"""Backups, retention, metrics, the log and shutting down. Only the check with promtool needs the sandbox."""

import concurrent.futures
import contextlib
import itertools
import os
import re
import select
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from harness.clients import Api, Visitor
from harness.data_folder import damage, sql
from harness.lone_portal import LonePortal
from harness.sandbox import PASSWORD, PROJECT
from harness.waiting import wait_for

DAY = 86400
SCRAPER = "a-sample-token-for-prometheus"


@pytest.fixture
def portal(tmp_path):
    portal = LonePortal(tmp_path)
    assert portal.init().returncode == 0
    portal.token = portal.run("token", "create", "admin").stdout.strip()
    portal.api, portal.database = Api(portal.url, portal.token), portal.data / "gatehouse.db"
    return portal


def scrape(url, token):
    return Visitor(url).get("/metrics", headers={"Authorization": f"Bearer {token}"})


def samples(reply):
    return {name: float(value) for name, value in re.findall(r"^([a-z]\S+) (\S+)$", reply.text, re.M)}


def test_a_backup_taken_amid_writes_restores_over_a_ruined_database(portal, tmp_path):
    backup = tmp_path / "backup.db"
    with portal.serving(), concurrent.futures.ThreadPoolExecutor() as pool:
        browser = Visitor(portal.url).sign_in("admin", PASSWORD)
        portal.api.post("/help", text="0")
        backing_up = pool.submit(portal.run, "backup", backup)
        for number in itertools.takewhile(lambda _: not backing_up.done(), itertools.count(1)):
            portal.api.post("/help", text=str(number))
        assert backing_up.result().returncode == 0, backing_up.result().stderr
        portal.api.post("/help", text="after")
        assert samples(scrape(portal.url, portal.token))["gatehouse_backup_timestamp_seconds"] > time.time() - 600
        assert "Stop it first" in portal.run("restore", backup).stderr
    assert backup.stat().st_mode & 0o077 == 0

    portal.database.write_text("ruined")
    assert "has expired, since it may have been revoked" in portal.run("restore", backup).stdout
    assert (portal.data / "gatehouse.db.replaced-1").read_text() == "ruined"
    with portal.serving():
        portal.api.get("/help", 401)
        restored = sql(
            portal.database, "SELECT action FROM audit WHERE action <> 'site.reconciled' ORDER BY id DESC LIMIT 1"
        )
        portal.api = Api(portal.url, portal.run("token", "create", "admin").stdout.strip())
        # Each text was committed with its audit row, so the copy is of one moment.
        [(saves,)] = sql(portal.database, "SELECT count(*) FROM audit WHERE action = 'site.help_saved'")
        assert portal.api.get("/help")["text"] == str(saves - 1)
        assert restored == [("site.restored",)]
        assert not browser.is_signed_in()
    assert not list(tmp_path.rglob("*draft*"))


@pytest.mark.parametrize("call", ["rename", "unlink"])
def test_a_restore_that_is_killed_leaves_the_old_database_or_the_new_and_can_be_repeated(portal, tmp_path, call):
    backup, crashed = tmp_path / "backup.db", tmp_path / "crashed"
    with portal.serving():
        portal.api.post("/help", text="before")
        portal.run("backup", backup)
        portal.api.post("/help", text="after")
        shutil.copytree(portal.data, crashed)  # with the last change only in its log
    for step in itertools.count(1):
        shutil.rmtree(portal.data)
        shutil.copytree(crashed, portal.data)
        killing = [
            "strace",
            "-o/dev/null",
            "-EASAN_OPTIONS=detect_leaks=0",
            f"--inject=/^{call}:signal=KILL:when={step}",
        ]
        if not subprocess.run([*killing, *portal.program, "restore", backup], capture_output=True).returncode:
            break
        assert portal.database.exists()
        [(saves, restores)] = sql(
            portal.database, "SELECT sum(action = 'site.help_saved'), sum(action = 'site.restored') FROM audit"
        )
        assert (saves, restores) in [(2, 0), (1, 1)]
        assert portal.run("restore", backup).returncode == 0 and not list(tmp_path.rglob("*draft*"))
    assert step > 1


def test_a_bad_backup_is_refused_and_changes_nothing(portal, tmp_path):
    files = {name: tmp_path / name for name in ["text", "empty", "other", "newer", "damaged"]}
    files["text"].write_text("This is no database. " * 100)
    files["empty"].touch()
    sql(files["other"], "CREATE TABLE other (x)")
    portal.run("backup", files["newer"])
    files["damaged"].write_bytes(files["newer"].read_bytes())
    sql(files["newer"], "PRAGMA user_version = 9999")
    damage(files["damaged"], "token")

    before = portal.database.read_bytes()
    causes = ["not a database", "not a backup", "not a backup", "newer Gatehouse", "damaged|malformed"]
    for file, cause in zip(files.values(), causes, strict=True):
        done = portal.run("restore", file)
        assert done.returncode == 1 and re.search(f"nothing has changed.*({cause})", done.stderr), done.stderr
    assert portal.database.read_bytes() == before
    assert not list(tmp_path.rglob("*draft*"))


def test_a_backup_that_fails_keeps_the_last_one(portal, tmp_path):
    backup = tmp_path / "backup.db"
    assert "is the database itself" in portal.run("backup", portal.database).stderr
    assert "is not a plain file" in portal.run("backup", tmp_path).stderr
    assert "Cannot write in" in portal.run("backup", tmp_path / "absent/backup.db").stderr
    backup.write_text("the last one")
    damage(portal.database, "token")
    assert "No backup was made" in portal.run("backup", backup).stderr
    assert backup.read_text() == "the last one" and not list(tmp_path.rglob("*draft*"))


@pytest.fixture
def unprivileged_portal():
    """Its data belongs to nobody, who cannot reach pytest's own folders."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        portal = LonePortal(Path(folder))
        portal.data.mkdir(0o700)
        shutil.chown(portal.data, "nobody")
        assert (done := portal.init()).returncode == 0, done.stderr
        yield portal


def test_root_follows_no_link_of_the_portals_user(unprivileged_portal):
    portal = unprivileged_portal
    private = portal.folder / "private"
    private.mkdir(0o700)
    assert portal.run("backup", private / "backup.db").returncode == 0
    (portal.data / "file").symlink_to(private / "backup.db")
    (portal.data / "folder").symlink_to(private)
    for command, path in [("restore", "file"), ("restore", "folder/backup.db"), ("backup", "folder/other.db")]:
        assert "Permission denied" in portal.run(command, portal.data / path).stderr
    assert os.listdir(private) == ["backup.db"]

    assert portal.run("backup", portal.data / "copy.db").returncode == 0
    assert portal.run("restore", portal.data / "copy.db").returncode == 0
    assert portal.run("restore", private / "backup.db").returncode == 0


def test_the_doctor_sees_a_secret_in_a_config_that_anyone_can_read(unprivileged_portal):
    portal = unprivileged_portal
    portal.config.write_text(portal.config.read_text() + "[prometheus]\nauthorization = Bearer sample\n")
    assert "Anyone can read [prometheus] authorization" in portal.run("doctor", "file permissions").stdout
    shutil.chown(portal.config, group="nogroup")
    portal.config.chmod(0o640)
    assert portal.run("doctor", "file permissions").returncode == 0


def add_jobs(portal, name, ids, ended_at, base_id=None):
    """They are submitted 40 days ago. Without an end they are running."""
    sql(
        portal.data / "mirror.db",
        "INSERT INTO job (cluster, job_id, submitted_at, base_id, label, name, username, account, partition, state,"
        " reason, is_over, nodes, node_count, cpus, gpus, memory_bytes, ended_at, folder, output_path, error_path,"
        " is_array, seen_round) SELECT 'sample', value, ?1, coalesce(?2, value), value, ?3, 'someone', 'lab', 'compute',"
        " iif(?4, 'COMPLETED', 'RUNNING'), '', ?4 NOTNULL, '', 1, 1, 0, 0, ?4, '', '', '', ?2 NOTNULL, 0 FROM json_each(?5)",
        int(time.time()) // DAY * DAY - 40 * DAY,
        base_id,
        name,
        ended_at,
        str(list(ids)),
    )


def test_retention_deletes_only_what_is_old_and_over(portal):
    old, recent = int(time.time()) - 20 * DAY, int(time.time()) - DAY
    sql(portal.database, "DELETE FROM audit")
    for table, columns, values in [
        ("audit", "actor, address, action, subject, detail", "'', '', 'sample', '', ''"),
        ("submission", "person_id, once_key, state, warnings", "1, key, 'sent', '[]'"),
        ("message", "recipient, subject, body, unique_id, sent_at", "'', '', '', key, nullif(key, 0)"),
    ]:
        query = f"INSERT INTO {table} (created_at, {columns}) SELECT value, {values} FROM json_each(?)"
        sql(portal.database, query, str([old] * 1100 + [recent]))
    add_jobs(portal, "old", range(1, 700), old)
    add_jobs(portal, "old array", range(1000, 1700), old, 1000)
    add_jobs(portal, "unfinished array", [2000, 2001], old, 2000)
    add_jobs(portal, "unfinished array", [2002], None, 2000)
    add_jobs(portal, "recent", [3000], recent)
    add_jobs(portal, "running", [3001], None)
    add_jobs(portal, "last change", [3002], old)

    def left():
        query = "SELECT count(*) FROM {} WHERE created_at <= ?"
        counts = [
            sql(portal.database, query.format(table), recent)[0][0] for table in ("audit", "submission", "message")
        ]
        return counts, dict(sql(portal.data / "mirror.db", "SELECT name, count(*) FROM job GROUP BY 1"))

    kept = [1, 1, 2], {"unfinished array": 3, "recent": 1, "running": 1, "last change": 1}  # one message is unsent
    with portal.serving("[retention]\naudit = 10d\nmessages = 10d\nsubmissions = 10d\njobs = 10d\n"):
        wait_for(lambda: left() == kept, what=left)
    assert " error " not in (portal.folder / "log").read_text()


def test_by_default_the_audit_log_and_jobs_are_kept_for_ever(portal):
    sql(portal.database, "UPDATE audit SET created_at = 1")
    sql(
        portal.database,
        "INSERT INTO submission (person_id, once_key, state, warnings, created_at) VALUES (1, '', 'sent', '[]', 1)",
    )
    add_jobs(portal, "old", [1, 2], 1)
    with portal.serving():
        wait_for(lambda: not sql(portal.database, "SELECT 1 FROM submission"))
    assert sql(portal.database, "SELECT 1 FROM audit WHERE created_at = 1")
    assert len(sql(portal.data / "mirror.db", "SELECT 1 FROM job")) == 2

    portal.config.write_text(portal.config.read_text() + "[retention]\naudit = 1h\n")
    assert 'audit must be "forever", or a length of time of 7d or more' in portal.run("serve").stderr


def test_metrics_need_a_token_and_count_what_happens(portal, tmp_path):
    (tmp_path / "token").write_text(f"{SCRAPER}\n")
    with portal.serving(f"[metrics]\ntoken_file = {tmp_path}/token\n"):
        assert Visitor(portal.url).get("/healthz").json() == {"status": "ok"}
        assert Visitor(portal.url).get("/metrics").status_code == 401
        assert scrape(portal.url, SCRAPER + "x").status_code == 401
        Api(portal.url, SCRAPER).get("/jobs", 401)
        first = samples(scrape(portal.url, SCRAPER))
        assert first['gatehouse_http_requests_total{code="4xx"}'] == 3
        assert first['gatehouse_http_request_duration_seconds_count{pool="quick"}'] == 4
        assert first['gatehouse_people{state="active"}'] == 1 and first["gatehouse_slurm_up"] == 0
        assert first["process_resident_memory_bytes"] > 1e6 and first["gatehouse_database_bytes"] > 1e4

        add_jobs(portal, "running", [1, 2, 3], None)
        sql(portal.data / "mirror.db", "UPDATE job SET is_lost = 1 WHERE job_id = 3")
        sql(
            portal.database,
            "INSERT INTO task (kind, lane, subject_id, state, queued_at, run_at) VALUES ('x', 0, 1, 'failed', 0, 0)",
        )
        second = samples(scrape(portal.url, portal.token))
        assert second['gatehouse_jobs{state="running"}'] == 2 and second['gatehouse_tasks{state="failed"}'] == 1


def test_promtool_accepts_the_metrics_which_no_researcher_can_read(sandbox, admin, alice):
    assert scrape(sandbox.url, sandbox.info["users"]["alice"]["token"]).status_code == 403
    reply = scrape(sandbox.url, sandbox.info["users"]["admin"]["token"])
    assert samples(reply)["gatehouse_slurm_up"] == 1 and "alice" not in reply.text
    sandbox.run("promtool", "check", "metrics", stdin=reply.text)
    example = (PROJECT / "packaging/examples/prometheus.yml").read_text()
    sandbox.run("sh", "-c", "cat | promtool check config --syntax-only /dev/stdin", stdin=example)


def test_each_request_is_logged_once_and_no_secret_is(portal):
    secret = "a_sample-secret-of-43-characters-0123456789"
    with portal.serving():
        browser = Visitor(portal.url).sign_in("admin", PASSWORD)
        earlier = len((portal.folder / "log").read_text())
        browser.get("/static/style.css")
        browser.get(f"/reset-password?token={secret}")
        browser.get(f"/unsubscribe/{secret}")
        browser.get(f"/unsubscribe/{secret}/")
        portal.api.get("/keys")
    log = (portal.folder / "log").read_text()
    assert re.findall(r"^\S+Z info 127\.0\.0\.1 (\S+ GET \S+) \d{3} \d+ms$", log[earlier:], re.M) == [
        "- GET /static/style.css",
        "admin GET /reset-password",
        "admin GET /unsubscribe/:token",
        "admin GET /unsubscribe/.../",
        "admin GET /api/v1/keys",
    ]
    for hidden in [secret, PASSWORD, portal.token, *browser.session.cookies.values()]:
        assert hidden not in log


def test_behind_trusted_proxies_the_client_is_the_last_address_that_is_not_theirs(portal):
    with portal.serving("[http]\ntrusted_proxies = 127.0.0.1 127.0.0.5\n"):
        Visitor(portal.url).get("/healthz", headers={"X-Forwarded-For": "127.0.0.7, 127.0.0.6, 127.0.0.5"})
    assert " 127.0.0.6 - GET /healthz 200 " in (portal.folder / "log").read_text()


def test_sigterm_lets_a_request_in_progress_finish(portal):
    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", portal.port)) == 0

    body = b'{"text": "in progress"}'
    head = (
        f"POST /api/v1/help HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {portal.token}\r\nContent-Length: {len(body)}"
    )
    with portal.serving() as process, socket.create_connection(("127.0.0.1", portal.port), timeout=30) as client:
        with contextlib.closing(sqlite3.connect(portal.database, timeout=10)) as holder:
            holder.execute("BEGIN IMMEDIATE")  # the handler must wait
            client.sendall(f"{head}\r\n\r\n".encode() + body)
            assert Visitor(portal.url).get("/healthz").ok  # so the earlier request has been read
            process.terminate()
            wait_for(lambda: not is_listening())
            assert not select.select([client], [], [], 0)[0]
        assert client.recv(4096).startswith(b"HTTP/1.1 200")
        assert process.wait(30) == 0
    assert sql(portal.database, "SELECT text FROM help_text") == [("in progress",)]
