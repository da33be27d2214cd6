"""Fair-share on a lone portal. A stand-in for the agent holds the shares, so that a write can be stopped halfway."""

import contextlib
import json
import socketserver
import struct
import subprocess
import threading
import time

import pytest
from harness.fairshare import words_of
from harness.lone_portal import LonePortal, free_port
from harness.paper_site import PaperSite, in_days
from harness.waiting import wait_for

SETTINGS = {"half_life_seconds": 604800, "calc_period_seconds": 300, "reset_period": "none", "dampening": 1}
NOTHING = {key: [] for key in ("jobs", "nodes", "partitions", "qos", "reservations", "associations")}


class Call(socketserver.StreamRequestHandler):
    def send(self, kind, value):
        payload = value if isinstance(value, bytes) else json.dumps(value).encode()
        self.wfile.write(struct.pack(">cI", kind, len(payload)) + payload)

    def handle(self):
        with contextlib.suppress(ConnectionError, struct.error):  # the portal was killed
            self.send(b"D", b"")  # the greeting
            call = json.loads(self.rfile.read(struct.unpack(">cI", self.rfile.read(5))[1]))
            self.answer(self.server, call["verb"], call["arguments"])

    def answer(self, agent, verb, arguments):
        result = {}
        if verb == "allowance.read":
            result = {"shares": agent.shares[arguments["group"]], "gpu_limit": -1, "budget_minutes": -1}
        elif verb == "allowance.set":
            agent.calls.append(arguments)
            with agent.one_at_a_time:
                agent.may_write.wait()
                agent.shares[arguments["group"]] = arguments.get("shares", agent.shares[arguments["group"]])
                agent.may_answer.wait()
        elif verb == "shares.settings":
            result = SETTINGS | {"algorithm": agent.algorithm, "billing": "sum"}
        elif verb == "shares.read":
            agent.read_times.append(time.monotonic())
            for piece in agent.reading:
                self.send(b"D", piece)
        elif verb == "slurm.read":
            self.send(b"D", NOTHING)
        else:
            return self.send(b"E", {"code": "unavailable", "message": "The stand-in has no such verb."})
        return self.send(b"R", result)


class Agent(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, path):
        super().__init__(str(path), Call)
        self.shares, self.calls, self.read_times, self.algorithm = {}, [], [], "fair_tree"
        self.reading = [b"root||||1.0|0||1.0||||\n"]
        self.one_at_a_time, self.may_write, self.may_answer = threading.Lock(), threading.Event(), threading.Event()
        self.may_write.set()
        self.may_answer.set()


class Site(PaperSite):
    def __init__(self, portal, agent):
        self.portal, self.agent, self.log = portal, agent, portal.folder / "log"
        self.start()
        super().__init__(portal)

    def start(self):
        with self.log.open("w") as output:
            self.process = subprocess.Popen([*self.portal.program, "serve"], stderr=output)
        wait_for(lambda: "Listening" in self.log.read_text(), what=self.log.read_text)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def boost(self, shares):
        group = self.group()
        lead, self.agent.shares[group] = self.person(group, "lead"), shares
        made = lead.api.post("/requests", 201, kind="boost", group=group, until=in_days(2), reason="Sample")
        self.admin.api.post(f"/requests/{made['id']}/approve")
        return group, lead, made["id"]

    def settle(self):
        wait_for(lambda: not self.sql("SELECT 1 FROM task WHERE kind = 'sync_allowance'"))


@contextlib.contextmanager
def serving(folder, rest):
    portal = LonePortal(folder)
    portal.init()
    with Agent(portal.folder / "agent") as agent:
        threading.Thread(target=agent.serve_forever, args=[0.05], daemon=True).start()
        config = portal.config.read_text().replace("127.0.0.1:25\n", f"127.0.0.1:{free_port()}\n")
        config += f"[github]\nurl = off\n[agent]\nsocket = {portal.folder}/agent\n[fairshare]\nread_every = {rest}\n"
        portal.config.write_text(config)
        made = Site(portal, agent)
        try:
            yield made
        finally:
            made.process.terminate()
            made.process.wait()
            agent.shutdown()
    assert made.process.returncode == 0, made.log.read_text()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("shares"), "1s") as made:
        yield made


def test_shares_raised_just_before_a_kill_are_not_taken_for_the_base(site):
    site.agent.may_answer.clear()
    group, lead, number = site.boost(70)
    wait_for(lambda: site.agent.shares[group] == 140)
    site.kill()
    site.agent.may_answer.set()
    site.start()
    lead.api.await_state(f"/requests/{number}", "applied")
    assert site.agent.shares[group] == 140
    site.admin.api.post(f"/fairshare/boosts/{number}/end")
    site.settle()
    assert site.agent.shares[group] == 70 and len(site.mails(lead.email, "has ended")) == 1


def test_a_write_that_outlives_the_portal_and_the_deadline_is_undone(site):
    site.agent.may_write.clear()
    group, lead, number = site.boost(70)
    wait_for(lambda: (group, 140) in [(call["group"], call.get("shares")) for call in site.agent.calls])
    site.kill()
    site.agent.calls.clear()
    site.sql("UPDATE boost SET ends_at = 1 WHERE id = ?", number)
    site.sql("UPDATE request SET details = json_set(details, '$.until', '2020-01-01') WHERE id = ?", number)
    site.start()
    wait_for(lambda: site.agent.calls)
    site.agent.may_write.set()
    site.settle()
    assert site.agent.shares[group] == 70 and not site.mails(lead.email, "boost for")


def test_a_boost_that_failed_raises_nothing_later_and_cannot_be_revived_once_ended(site):
    group, lead, number = site.boost(-2)  # "parent"
    lead.api.await_state(f"/requests/{number}", "failed")
    site.admin.api.post(f"/fairshare/groups/{group}/limits", shares=50)
    site.settle()
    assert site.agent.shares[group] == 50

    site.admin.api.post(f"/fairshare/boosts/{number}/end")
    [(task,)] = site.sql("SELECT id FROM task WHERE kind = 'apply_request' AND subject_id = ?", number)
    site.admin.api.post(f"/tasks/{task}/retry")
    wait_for(lambda: site.sql("SELECT 1 FROM task WHERE id = ? AND error LIKE '%ended before it began%'", task))
    assert not site.mails(lead.email, "boost for")


def test_a_cluster_with_fair_share_turned_off_gets_a_sensible_page(site):
    group = site.group()
    lead = site.person(group, "lead")
    site.agent.reading = [f"root||||1.0|9||1.0||||\n {group}|||1|1.0|9|1.0|1.0||||\n".encode()]
    site.agent.algorithm = "off"
    try:
        found = wait_for(lambda: (now := lead.api.get(f"/fairshare/groups/{group}"))["standing"] == "off" and now)
        assert found["forecast"] is None
        for person in (lead, site.admin):
            page = words_of(person.visitor().get("/fairshare").text)
            assert "Fair-share is turned off on this cluster" in page and "ranks" not in page
        refused = lead.api.post("/requests", 409, kind="boost", group=group, until=in_days(2), reason="Sample")
        assert "turned off" in refused["error"]["message"]
    finally:
        site.agent.algorithm = "fair_tree"
    wait_for(lambda: lead.api.get(f"/fairshare/groups/{group}")["standing"] != "off")


@pytest.mark.slow
def test_reads_that_keep_failing_come_less_and_less_often(tmp_path):
    with serving(tmp_path, "1m") as site:
        wait_for(lambda: site.admin.api.get("/fairshare")["read_at"])
        site.agent.reading, site.agent.read_times = [b"cut short"], []
        site.kill()
        site.start()
        wait_for(lambda: len(site.agent.read_times) == 3, 40)
        first, second, third = site.agent.read_times
        assert second - first > 4.99 and third - second > 9.99  # the portal counts whole milliseconds
