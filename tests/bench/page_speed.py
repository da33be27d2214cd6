"""How fast pages are: under load, against a bare server, and as history grows."""

import http.client
import json
import shutil
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import population
from harness.clients import Visitor
from harness.lone_portal import LonePortal, free_port
from harness.sandbox import PROJECT
from harness.waiting import wait_for

ROUNDS, SECONDS, CONNECTIONS, VIEWS, SIGN_INS = 5, 5, 32, 40, 200
GROUP, JOB = population.group_of(0), population.FIRST_PAST_ID + population.WHOLE_HISTORY
# Every page that reads past jobs, or sums of them.
PAGES = {
    "lead": [
        *["/jobs", "/jobs?all=1", "/jobs?q=absent", "/jobs?all=1&q=absent", "/jobs?state=NODE_FAIL"],
        *["/jobs?all=1&state=PENDING", f"/jobs/{JOB}", "/cluster", "/fairshare", "/apps"],
        *["/usage", "/usage/efficiency", "/usage/queue", f"/groups/{GROUP}"],
    ],
    "admin": [
        *["/jobs", f"/jobs?group={GROUP}", "/jobs?q=absent", "/jobs?state=NODE_FAIL", "/users", "/users?show=idle"],
        *["/fairshare", "/usage", "/usage/efficiency", "/usage/cluster"],
    ],
}


def wrk(url, cookies):
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{SECONDS}", "-s", Path(__file__).with_name("everyone.lua"), url]
    run = json.loads(subprocess.check_output([*command, "--", cookies], text=True).splitlines()[-1])
    assert not run["errors"], run
    return run


class Reader:
    def __init__(self, url, cookie):
        self.connection = http.client.HTTPConnection(urlsplit(url).netloc)
        self.headers = {"Cookie": f"gatehouse_session={cookie}"}

    def get(self, path):
        self.connection.request("GET", path, headers=self.headers)
        reply = self.connection.getresponse()
        assert reply.status == 200, (path, reply.status)
        return reply.read()

    def milliseconds(self, path):
        started = time.perf_counter()
        self.get(path)
        return (time.perf_counter() - started) * 1000


def rates(url, cookies):
    """The bare server and the portal take turns. Each figure is the median of the rounds."""
    page, port = Reader(url, cookies.read_text().split()[0]).get("/jobs"), free_port()
    assert page.count(b'class="job-name"') == 50
    with subprocess.Popen([PROJECT / "build/release/bin/bare_server", str(port), str(len(page))]) as bare:
        try:
            wait_for(lambda: subprocess.check_output(["ss", "-Htln", f"sport = :{port}"]))
            runs = [(wrk(f"http://127.0.0.1:{port}/", cookies), wrk(f"{url}/jobs", cookies)) for _ in range(ROUNDS)]
        finally:
            bare.terminate()
    assert all(ours["bytes"] / ours["requests"] > 0.9 * len(page) for _, ours in runs), "some were not signed in"
    fixed, ours = (
        statistics.median(run["requests"] / run["seconds"] for run in side) for side in zip(*runs, strict=True)
    )
    return {
        "fixed_body_rps": round(fixed),
        "jobs_page_rps": round(ours),
        "jobs_page_percent_of_fixed": round(100 * ours / fixed, 1),
        "jobs_page_p99_ms": round(statistics.median(run["p99_ms"] for _, run in runs), 1),
        "jobs_page_bytes": len(page),
    }


def copy_of(data, folder):
    """A portal with no cluster, on a copy of a stopped portal's data."""
    portal = LonePortal(folder)
    portal.program[0] = PROJECT / "build/release/bin/gatehouse"
    folder.mkdir()
    assert portal.init().returncode == 0
    shutil.rmtree(portal.data)
    shutil.copytree(data, portal.data)
    return portal


def times(urls, cookies):
    """Each page's median time on each portal. They take turns, so that both meet the same noise."""
    readers = {role: [Reader(url, cookie) for url in urls] for role, cookie in cookies.items()}
    medians = {}
    for role, paths in PAGES.items():
        for path in paths:
            views = [[reader.milliseconds(path) for reader in readers[role]] for _ in range(VIEWS)]
            medians[f"{path} as {role}"] = [statistics.median(side) for side in zip(*views, strict=True)]
    return medians


def growth(small, large, cookies):
    with small.serving(), large.serving():
        taken = times([small.url, large.url], cookies)
    ratios = {page: after / before for page, (before, after) in taken.items()}
    fastest_growing, slowest = max(ratios, key=ratios.get), max(taken, key=lambda page: taken[page][1])
    return {
        "slowest_page_ratio_at_10x": round(ratios[fastest_growing], 2),
        "page_with_that_ratio": fastest_growing,
        "slowest_page_ms": round(taken[slowest][1], 1),
        "slowest_page": slowest,
    }


def during_sign_ins(url, cookie):
    """The jobs page's median time at rest, and while strangers guess passwords all at once."""
    reader, strangers = Reader(url, cookie), [Visitor(url) for _ in range(SIGN_INS)]
    forms = [{"csrf": each.csrf(), "username": f"nobody{id(each)}", "password": "wrong"} for each in strangers]
    at_rest, busy = [reader.milliseconds("/jobs") for _ in range(500)], []
    with ThreadPoolExecutor(SIGN_INS) as pool:
        tries = [
            pool.submit(each.request, "POST", "/sign-in", data=form)
            for each, form in zip(strangers, forms, strict=True)
        ]
        while not all(each.done() for each in tries):
            busy.append(reader.milliseconds("/jobs"))
    return {"jobs_page_ratio_during_sign_ins": round(statistics.median(busy) / statistics.median(at_rest), 2)}
