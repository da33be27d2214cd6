"""Faults around the portal give a clear error or have no effect, and it recovers without a restart."""

import contextlib
import http.server
import itertools
import resource
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness.clients import Api, Visitor, error_of
from harness.lone_portal import LonePortal
from harness.sandbox import PASSWORD
from harness.waiting import wait_for


@pytest.fixture
def portal(tmp_path):
    return LonePortal(tmp_path)


def admin_of(portal):
    return Api(portal.url, portal.run("token", "create", "admin").stdout.strip())


@pytest.fixture
def small_disk(portal):
    """Puts the portal's data on 8 MB, in a mount namespace of its own. Gives that folder as seen from here."""
    portal.data.mkdir()
    command = [
        "unshare",
        "--mount",
        "sh",
        "-ec",
        'mount -t tmpfs -o size=8m,mode=700 tmpfs "$0"; echo; cat',
        portal.data,
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        portal.program = ["nsenter", "--mount", "--target", str(holder.pid), *portal.program]
        yield Path(f"/proc/{holder.pid}/root{portal.data}")


def test_a_full_disk_refuses_changes_with_the_cause_and_loses_nothing(portal, small_disk):
    assert portal.init().returncode == 0
    with portal.serving():
        api, visitor, saved = admin_of(portal), Visitor(portal.url).sign_in("admin", PASSWORD), []
        with pytest.raises(OSError, match="No space"):
            (small_disk / "filler").write_bytes(bytes(9_000_000))
        for number in range(1000):
            reply = api.request("POST", "/cluster/announcement", json={"text": f"sample {number}"})
            if not reply.ok:
                break
            saved.append(f"sample {number}")
        assert reply.status_code == 503 and "disk is full" in reply.json()["error"]["message"]
        assert [(api.get("/cluster")["announcement"] or {}).get("text")] == (saved[-1:] or [None])
        assert "disk is full" in error_of(visitor.post("/cluster/announcement", text="typed with care"))
        assert visitor.get("/jobs").ok

        (small_disk / "filler").unlink()
        api.post("/cluster/announcement", text="room again")
        assert api.get("/cluster")["announcement"]["text"] == "room again"


def test_2000_idle_or_slow_connections_hold_up_nobody(portal):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    beginnings = [
        b"",
        b"GET /jobs HTTP/1.1\r\nHost: a\r\nX-Slow: ",
        b"POST /sign-in HTTP/1.1\r\nHost: a\r\nContent-Length: 1000000\r\n\r\nusername=",
        b"GET /sign-in HTTP/1.1\r\nHost: a\r\n\r\n",  # and never reads
    ]
    assert portal.init().returncode == 0
    with portal.serving():
        with contextlib.ExitStack() as stack:
            for beginning in beginnings * 500:
                stack.enter_context(socket.create_connection(("127.0.0.1", portal.port))).sendall(beginning)
            visitor = Visitor(portal.url).sign_in("admin", PASSWORD)
            assert visitor.get("/jobs").ok
        assert visitor.get("/jobs").ok


def test_pages_are_served_while_a_burst_of_sign_ins_waits(portal):
    assert portal.init().returncode == 0
    with portal.serving("[http]\ntrusted_proxies = 127.0.0.1\n"), ThreadPoolExecutor(120) as pool:
        reader = Visitor(portal.url).sign_in("admin", PASSWORD)
        strangers = [Visitor(portal.url) for _ in range(120)]
        forms = [{"csrf": each.csrf(), "username": f"sample{id(each)}", "password": "wrong"} for each in strangers]
        tries = [
            pool.submit(each.request, "POST", "/sign-in", data=form)
            for each, form in zip(strangers, forms, strict=True)
        ]
        wait_for(lambda: any(each.done() and each.result().status_code == 503 for each in tries))
        assert reader.get("/jobs").ok
        assert not all(each.done() for each in tries)
        causes = {(each.result().status_code, "too busy" in each.result().text) for each in tries}
        assert len(causes) == 2 and (503, True) in causes
        Visitor(portal.url).sign_in("admin", PASSWORD)


@pytest.mark.parametrize(("ahead_at_removal", "ahead_at_failure"), [(1800, 1800), (0, 12 * 3600)])
def test_a_clock_that_is_set_back_holds_up_no_revocation(sandbox, person, key, ahead_at_removal, ahead_at_failure):
    def await_failure(ahead):
        """Lane 0 is that of revocations. One that stayed queued in the future would be retried without rest."""
        query = """SELECT 1 FROM task JOIN person ON person.id = subject_id WHERE username = ?1 AND lane = 0
            AND attempts AND abs(run_at - ?2) < 600 AND queued_at <= ?2"""
        wait_for(lambda: sandbox.sql(query, person.name, time.time() + ahead))

    key_id = person.api.post("/keys", 201, key=key.public)["id"]
    wait_for(lambda: person.can_log_in(key))
    with sandbox.without("agent"):
        sandbox.move_clock(ahead_at_removal)
        person.api.delete(f"/keys/{key_id}")
        sandbox.move_clock(ahead_at_failure)
        await_failure(ahead_at_failure)
        sandbox.move_clock(0)
        await_failure(0)
    wait_for(lambda: not person.can_log_in(key))


NONSENSE = [
    (200, b"<html>A sample proxy's page</html>"),
    (200, b'{"jobs": [{"job_id": "x", "job_state": 7}, [[], 5'),
    (200, b"[" * 5000),
    (200, b'{"jobs": 5, "nodes": "a", "partitions": null, "job_id": "five", "errors": 1}'),
    (200, bytes(range(256))),
    (502, b""),
]


@contextlib.contextmanager
def nonsense_in_place_of_slurmrestd(sandbox):
    replies, calls = itertools.cycle(NONSENSE), []

    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body = next(replies)
            self.wfile.write(b"HTTP/1.0 %d Sample\r\nContent-Type: application/json\r\n\r\n%s" % (status, body))
            calls.append(self.path)

        do_GET = do_POST = do_DELETE = answer

    port = int(sandbox.run("bash", "-c", ". /opt/gatehouse/sandbox/common.sh; echo $rest_port"))
    with sandbox.without("slurmrestd"), http.server.ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield calls
        finally:
            server.shutdown()


def test_nonsense_from_slurmrestd_changes_nothing_and_is_said_to_be_a_fault(sandbox, alice):
    job = f"/jobs/{alice.api.submit('true', '--hold')}"
    alice.api.await_state(job, "PENDING")
    wait_for(lambda: len(alice.api.get("/cluster")["nodes"]) == 4)
    with nonsense_in_place_of_slurmrestd(sandbox) as calls:
        wait_for(lambda: len(calls) > 2 * len(NONSENSE))
        cluster = alice.api.get("/cluster")
        assert not cluster["contact"]["is_connected"] and cluster["contact"]["cause"] and len(cluster["nodes"]) == 4
        assert alice.api.get(job)["state"] == "PENDING"
        assert "nothing was done" in alice.api.post("/jobs", 503, script="#!/bin/sh\ntrue")["error"]["message"]
    alice.api.post(f"{job}/release")
    alice.api.await_state(job, "COMPLETED")


@pytest.mark.slow
def test_a_hung_slurmrestd_is_reported_and_holds_up_no_list(sandbox, alice):
    with sandbox.hung("slurmrestd"):
        assert alice.api.post("/jobs", 503, script="#!/bin/sh\ntrue")["error"]["code"] in ("unavailable", "uncertain")
        sandbox.await_cluster(connected=False)
        assert "nothing was done" in alice.api.post("/jobs", 503, script="#!/bin/sh\ntrue")["error"]["message"]
        assert "Slurm" in alice.api.get("/cluster")["contact"]["cause"].replace("slurmrestd", "Slurm")
    alice.api.await_state(f"/jobs/{alice.api.submit('true')}", "COMPLETED")
