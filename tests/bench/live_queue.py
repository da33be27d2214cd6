"""How the portal keeps up with 10,000 live jobs."""

import re
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.clients import Visitor
from harness.waiting import wait_for

LIVE_JOBS, BURST_JOBS = 10_000, 300
VIEWING_SECONDS, REFRESH_SECONDS = 20, 2
WHOLE_LIST = re.compile(rb"GET /slurm/v[\d.]+/jobs/?(\?\S*)?$", re.M)


class LiveQueue:
    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.api = self.sandbox.admin.api
        self.log = self.sandbox.folder / "log/slurmrestd.log"
        self.jobs = []

    def state_of(self, job):
        return self.api.request("GET", f"/jobs/{job}").json().get("state")

    def submit(self, count):
        self.jobs += self.sandbox.run(
            "python3", "-c", Path(__file__).with_name("fill_queue.py").read_text(), str(count)
        ).split()

    def occupy(self):
        """One job takes every GPU, so that the rest wait for real."""
        alice = self.sandbox.people["alice"]
        self.running = alice.api.submit("while sleep 1; do date; done", "-N 4 --gpus-per-node=8 -t 2:00:00")
        alice.api.await_state(f"/jobs/{self.running}", "RUNNING")

    def fill(self):
        self.occupy()
        self.sandbox.people["alice"].run("sbatch", "--parsable", "--array=0-999", "--gpus=1", "--wrap=true")
        self.submit(LIVE_JOBS + 100)
        wait_for(lambda: all(self.state_of(job) == "PENDING" for job in self.jobs[::-500]), 300)

    def await_catching_up(self):
        """A portal that has just started reads the whole list, which places the last job in its line."""
        self.submit(1)
        wait_for(lambda: self.api.request("GET", f"/jobs/{self.jobs[-1]}").json().get("jobs_ahead"), 120)

    def time_a_change(self):
        """From just before scancel until the API shows it."""
        job, started = self.jobs.pop(0), time.monotonic()
        self.sandbox.run("scancel", job)
        wait_for(lambda: self.state_of(job) == "CANCELLED", 120)
        return time.monotonic() - started

    def time_changes(self):
        """At rest, and then from the moment that a burst of new jobs has made the portal ask for the whole list."""
        at_rest = [self.time_a_change() for _ in range(15)]
        whole_lists = len(WHOLE_LIST.findall(self.log.read_bytes()))
        self.submit(BURST_JOBS)
        wait_for(lambda: len(WHOLE_LIST.findall(self.log.read_bytes())) > whole_lists, 300)
        during_whole_list = [self.time_a_change() for _ in range(8)]
        wait_for(lambda: self.state_of(self.jobs[-1]) == "PENDING", 300)
        return at_rest, during_whole_list

    def time_mass_cancel(self):
        jobs, started = [self.jobs.pop() for _ in range(BURST_JOBS)], time.monotonic()
        self.sandbox.run("scancel", *jobs)
        wait_for(lambda: all(self.state_of(job) == "CANCELLED" for job in jobs[::30]), 120)
        return time.monotonic() - started

    def watch(self, viewers):
        """Returns how many pages were viewed, and how many calls of each kind slurmrestd logged meanwhile."""
        cookies = self.sandbox.people["alice"].visitor().session.cookies
        pages = ["/jobs", "/jobs?all=1", "/cluster", "/fairshare", "/usage", "/usage/queue", f"/jobs/{self.running}"]
        start, started = self.log.stat().st_size, time.monotonic()

        def view(number):
            visitor = Visitor(self.sandbox.url)
            visitor.session.cookies = cookies.copy()
            for turn in range(VIEWING_SECONDS // REFRESH_SECONDS):
                time.sleep(max(0, started + (turn + number / viewers) * REFRESH_SECONDS - time.monotonic()))
                reply = visitor.get(pages[(number + turn) % len(pages)], allow_redirects=False)
                assert reply.status_code == 200, reply.status_code
            return turn + 1

        with ThreadPoolExecutor(viewers) as pool:
            views = sum(pool.map(view, range(viewers)))
        time.sleep(max(0, started + VIEWING_SECONDS - time.monotonic()))
        found = re.findall(r"(?:GET|POST|DELETE) /(slurm\w*)/v[\d.]+(/[a-z/]*)", self.log.read_bytes()[start:].decode())
        calls = Counter("".join(call) for call in found)
        assert calls, "slurmrestd does not log its calls"
        return views, calls

    def figures(self):
        at_rest, during_whole_list = self.time_changes()
        mass_cancel = self.time_mass_cancel()
        (few_views, few_calls), (many_views, many_calls) = self.watch(1), self.watch(100)
        return {
            "live_jobs": len(self.sandbox.run("squeue", "-h", "--array", "-o", "%i").split()),
            "state_change_visible_s": round(max(at_rest + during_whole_list), 2),
            "state_change_median_s": round(statistics.median(at_rest), 2),
            "state_change_during_whole_list_s": round(max(during_whole_list), 2),
            "cancel_of_300_visible_s": round(mass_cancel, 2),
            "slurm_calls_with_1_viewer": few_calls.total(),
            "slurm_calls_with_100_viewers": many_calls.total(),
            "slurm_calls_by_kind": {kind: [few_calls[kind], many_calls[kind]] for kind in few_calls | many_calls},
            "slurm_calls_per_page_view": round(
                max(0, many_calls.total() - few_calls.total()) / (many_views - few_views), 2
            ),
        }
