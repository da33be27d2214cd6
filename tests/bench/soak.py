"""Whether the portal and the agent stay the same size under mixed load. scripts/bench --soak runs it.

The first quarter of the time fills their caches. The last quarter is then held against the second."""

import collections
import json
import re
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import everyday
import load
import requests
from harness import contract
from harness.apps import SERVICE, await_ready, call, start, token_of
from harness.files import TUS, begin, fetch, offset_of, open_patch, remove
from harness.jobs import sbatch
from harness.sandbox import PROJECT, Sandbox, unique
from harness.storage import MB
from harness.terminal import Terminal
from harness.waiting import wait_for
from harness.writer import Writer

PEOPLE, SAMPLES, READERS, REST_MS = 3, 80, 8, 20
SERVICES = ["portal", "agent"]
ALLOWED_GROWTH = {"memory_kb": lambda before: 512 + before // 20, "descriptors": lambda _: 2, "processes": lambda _: 2}
# In seconds, for each person. The long ones stay within the portal's limits for an hour.
PERIODS = {
    "move_a_file": 1, "call_the_app": 1, "search": 1, "make_mistakes": 1, "drop_an_upload": 3, "use_the_terminal": 3,
    "run_a_job": 5, "cancel_a_job": 10, "sign_in_and_out": 30, "change_keys": 40, "serve": 60, "grant": 150,
    "reserve": 150, "give_back": 150, "add_user": 300,
}  # fmt: skip


class Researcher(Writer):
    def __init__(self, sandbox, folder, minutes):
        super().__init__(sandbox, folder)
        person, lasting = self.person, {"cpus": 1, "minutes": minutes + 10}
        self.terminal = start(person, "terminal", **lasting)
        self.app_url = await_ready(person, start(person, "service", command=SERVICE, **lasting))["url"]
        await_ready(person, self.terminal)
        self.browser = person.visitor()
        self.viewer = {
            "cookie": {"Cookie": f"gatehouse_session={self.browser.session.cookies['gatehouse_session']}"},
            "token": {"Authorization": f"Bearer {token_of(person)}"},
            "user": person.name,
            "group": person.group,
            "job": sbatch(person, "true"),
        }

    def move_a_file(self):
        self.upload()
        name, _ = self.files.popitem()
        assert len(fetch(self.person, name, Range="bytes=-1000").content) == 1000
        self.send(self.person.api, "GET", "/files/archive", params={"path": "uploads"})
        assert self.browser.get("/files", params={"path": "uploads"}).ok
        remove(self.person, name)

    def drop_an_upload(self):
        upload = begin(self.person, unique("dropped"), 3 * MB)
        with open_patch(self.person, upload, 0, 3 * MB) as connection:
            connection.sendall(bytes(MB))
            wait_for(lambda: offset_of(self.person, upload) == MB)
        self.send(self.person.api, "DELETE", upload, headers=TUS)

    def call_the_app(self):
        assert call(f"{self.app_url}/download?4", token=token_of(self.person)).ok

    def use_the_terminal(self):
        with Terminal(self.person, self.terminal) as terminal:
            terminal.read_until(lambda: len(terminal.output) >= terminal.greeting["replay"])
            assert terminal.run("seq 100").endswith("100")

    def search(self):
        assert self.browser.get("/jobs", params={"all": 1, "q": unique("")}).ok

    def make_mistakes(self):
        self.person.api.get(f"/users/{unique('nobody')}", 404)
        self.person.api.post("/jobs", 422, script=f"#!/bin/sh\n#SBATCH --{unique('no')}\n")

    def run_a_job(self):
        self.person.api.submit("echo done", "--output=/dev/null")
        self.send(self.person.api, "GET", f"/jobs/{self.viewer['job']}/log")

    def cancel_a_job(self):
        self.person.api.post(f"/jobs/{sbatch(self.person, 'true', '--hold')}/cancel")

    def sign_in_and_out(self):
        assert self.person.visitor().post("/sign-out").ok

    def work(self, is_over):
        """Gives how often it did each thing."""
        due, done = dict.fromkeys(PERIODS, time.monotonic()), collections.Counter()
        while not is_over.wait(max(due[name := min(due, key=due.get)] - time.monotonic(), 0)):
            due[name] = time.monotonic() + PERIODS[name]
            try:
                getattr(self, name)()
                done[name] += 1
            except requests.ConnectionError:
                done["refused"] += 1
        return done


def measure(sandbox, pid):
    """Memory leaves out mapped files, which the kernel can take back. Processes are threads and children."""
    status, descriptors, children = sandbox.run(
        "sh", "-ec", f"cd /proc/{pid}; cat status; echo =; ls fd; echo =; ps -o pid= --ppid {pid} || true"
    ).split("\n=")
    memory, swapped, threads = (
        int(re.search(rf"{key}:\s+(\d+)", status)[1]) for key in ("RssAnon", "VmSwap", "Threads")
    )
    return {
        "memory_kb": memory + swapped,
        "descriptors": len(descriptors.split()),
        "processes": threads + len(children.split()),
    }


def by_quarter(samples):
    """The lower quartile of each, since what a request holds for a moment is no growth."""
    size = len(samples) // 4
    quarters = [samples[first : first + size] for first in range(0, 4 * size, size)]
    return {
        name: [round(statistics.quantiles(each[name] for each in quarter)[0]) for quarter in quarters]
        for name in ALLOWED_GROWTH
    }


def soak(sandbox, researchers, seconds):
    viewers = [each.viewer for each in researchers]
    reads = [request for _, case in everyday.cases({"lead": viewers}) for request in case]
    pids = {service: sandbox.run("cat", f"/run/service-{service}.pid") for service in SERVICES}
    samples, is_over, started = collections.defaultdict(list), threading.Event(), time.monotonic()
    with ThreadPoolExecutor() as pool, load.wrk_running(sandbox.url, reads, seconds, READERS, REST_MS) as read:
        working = [pool.submit(each.work, is_over) for each in researchers]
        try:
            for number in range(SAMPLES):
                time.sleep(max(started + seconds * number / SAMPLES - time.monotonic(), 0))
                for each in filter(lambda each: each.done(), working):
                    each.result()
                for service, pid in pids.items():
                    samples[service].append(measure(sandbox, pid))
        finally:
            is_over.set()
    done = sum((each.result() for each in working), collections.Counter(reads=read["requests"]))
    return done, {service: by_quarter(samples[service]) for service in SERVICES}


def main(minutes):
    contract.BUILT = PROJECT / "build/release/openapi/openapi.json"
    sandbox = Sandbox()
    with tempfile.TemporaryDirectory() as folder:
        researchers = [Researcher(sandbox, Path(folder), minutes) for _ in range(PEOPLE)]
        done, sizes = soak(sandbox, researchers, minutes * 60)
    print(json.dumps({"minutes": minutes, "done": done, "by_quarter": sizes}), flush=True)
    assert done.keys() >= PERIODS.keys() and done["refused"] < done["search"] / 10, done
    grown = [
        f"The {service}'s {name} grew from {before} to {after}."
        for service, figures in sizes.items()
        for name, (_, before, _, after) in figures.items()
        if after - before > ALLOWED_GROWTH[name](before)
    ]
    sys.exit("\n".join(grown) or None)


if __name__ == "__main__":
    main(int(sys.argv[1]))
