"""A relay between the portal and the real slurmrestd loses a submit's reply, or the submit itself."""

import http.client
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness.clients import error_of
from harness.jobs import await_known
from harness.sandbox import script
from harness.waiting import wait_for

AGENT_CONFIG = "/etc/gatehouse/agent.conf"
SCRIPT = "#!/bin/sh\n#SBATCH -J unanswered\ntrue\n"


class Relay(BaseHTTPRequestHandler):
    def relay(self):
        request = self.command, self.path, self.rfile.read(int(self.headers["Content-Length"] or 0)), dict(self.headers)
        if not self.path.endswith("/job/submit"):
            status, body = self.server.forward(*request)
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
            return
        self.server.submits.append(request)
        if self.server.delivers:
            self.server.forward(*request)

    do_GET = do_POST = do_DELETE = relay

    def log_message(self, *arguments):
        pass


class RelayServer(ThreadingHTTPServer):
    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), Relay)
        self.target, self.submits, self.delivers = port, [], True

    def forward(self, *request):
        connection = http.client.HTTPConnection("127.0.0.1", self.target, timeout=30)
        try:
            connection.request(*request)
            reply = connection.getresponse()
            return reply.status, reply.read()
        finally:
            connection.close()


@pytest.fixture
def relay(sandbox):
    def point_agent_at(old, new):
        sandbox.run("sed", "-i", f"s|^url = http://127.0.0.1:{old}$|url = http://127.0.0.1:{new}|", AGENT_CONFIG)
        script("stop", "agent")
        script("start", "agent")
        wait_for(lambda: sandbox.people["bob"].api.request("POST", "/jobs/preview", json={"script": SCRIPT}).ok)

    port = int(re.search(r"^\[slurm]\n(?:.+\n)*?url = .*:(\d+)$", sandbox.run("cat", AGENT_CONFIG), re.M)[1])
    with RelayServer(port) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            point_agent_at(port, server.server_port)
            yield server
        finally:
            point_agent_at(server.server_port, port)
            server.shutdown()
    sandbox.await_cluster()


def jobs_of(person):
    return person.run("squeue", "-h", "-t", "all", "--me", "-o", "%i").split()


def test_a_job_whose_reply_is_lost_is_found(sandbox, person, relay):
    earlier = person.run("sbatch", "--parsable", stdin=SCRIPT)
    wait_for(lambda: person.api.request("GET", f"/jobs/{earlier}").ok)

    def send():
        return person.api.request("POST", "/jobs", json={"script": SCRIPT}, headers={"Idempotency-Key": "sample"})

    job_id = wait_for(lambda: send().json().get("id"))
    assert sorted(jobs_of(person)) == sorted([earlier, job_id]) and len(relay.submits) == 1
    with sandbox.without("agent"):
        assert send().json()["id"] == job_id


@pytest.mark.parametrize("header", ["", "#SBATCH --comment=mine\n"])
def test_another_job_of_the_same_name_is_never_taken_for_a_lost_one(sandbox, person, relay, header):
    relay.delivers, text = False, SCRIPT.replace("true", f"{header}true")

    def send():
        return person.api.request("POST", "/jobs", json={"script": text}, headers={"Idempotency-Key": "sample"})

    assert send().status_code == 503
    other = person.run("sbatch", "--parsable", stdin=text)
    await_known(person, other)
    person.api.await_state(f"/jobs/{other}", "COMPLETED")
    sandbox.settle()
    assert send().json()["error"]["code"] == "uncertain"
    assert (jobs_of(person), len(relay.submits)) == ([other], 1)


def test_a_job_that_stays_unknown_is_said_to_be_and_is_never_sent_twice(person, relay):
    relay.delivers = False
    visitor = person.visitor()
    reply = visitor.post("/jobs", once="sample", files={"file": ("job.sh", SCRIPT)})
    assert reply.status_code == 503 and "may or may not exist" in error_of(reply)
    assert 'name="once" value="sample"' in reply.text and SCRIPT in reply.text
    assert "sent before" in error_of(visitor.post("/jobs", once="sample", script=SCRIPT.replace("\n", "\r\n")))
    assert "Slurm never answered" in visitor.get("/jobs/new").text
    assert (jobs_of(person), len(relay.submits)) == ([], 1)

    relay.forward(*relay.submits[0])  # it was only held up
    wait_for(lambda: "Slurm never answered" not in visitor.get("/jobs/new").text)
    assert visitor.post("/jobs", once="sample", script=SCRIPT).url.endswith(f"/jobs/{jobs_of(person)[0]}")
    assert len(relay.submits) == 1
