"""Runs every benchmark against a sandbox that is up. scripts/bench starts one."""

import json
import re
import resource
import sys
import tempfile
import time
from pathlib import Path

import everyday
import files_speed
import load
import open_tabs
import page_speed
import population
from harness import contract
from harness.sandbox import PROJECT, Sandbox
from live_queue import LIVE_JOBS, LiveQueue

SHORT_HISTORY = population.WHOLE_HISTORY // 10


def say(text):
    print(time.strftime("%T"), text, file=sys.stderr)


def peak_rss_mb(sandbox):
    status = sandbox.run("sh", "-c", "cat /proc/$(cat /run/service-portal.pid)/status")
    return round(int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6, 1)


def fill(sandbox, queue):
    """Returns the viewers of each role."""
    say(f"Adding {population.SPARE_NODES} nodes, and importing {population.PEOPLE:,} people")
    population.add_nodes(sandbox)
    population.add_people(sandbox)
    say(f"Submitting {LIVE_JOBS:,} jobs")
    queue.fill()
    roles = population.sign_everyone_in(sandbox.folder / "gatehouse", queue.jobs)
    population.add_homes(sandbox.folder / "gatehouse")
    population.add_requests(sandbox, roles["member"][:100])
    return roles


def time_growth(data, cookies):
    say(f"Writing {population.WHOLE_HISTORY:,} past jobs, and timing pages")
    with tempfile.TemporaryDirectory() as folder:
        copies = []
        for first, end in [(0, SHORT_HISTORY), (SHORT_HISTORY, population.WHOLE_HISTORY)]:
            population.add_history(data, first, end)
            copies.append(page_speed.copy_of(data, Path(folder, str(end))))
        return page_speed.growth(*copies, cookies)


def noted(figures):
    """Shows them at once, since a run is long."""
    say(figures)
    return figures


def time_loads(url, roles):
    people = roles["lead"] + roles["member"]
    with load.bare_server() as bare:
        return (
            noted(page_speed.rates(url, bare, people))
            | noted(open_tabs.unchanged(url, bare, people))
            | noted(open_tabs.crowd(url, people))
            | noted(everyday.figures(url, bare, roles))
            | noted(page_speed.during_sign_ins(url, people[0]["cookie"]))
        )


def main():
    contract.BUILT = PROJECT / "build/release/openapi/openapi.json"  # there may be no other build
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    sandbox = Sandbox()
    queue = LiveQueue(sandbox)
    say("Timing files and the terminal")
    figures = noted(files_speed.figures(sandbox))
    roles = fill(sandbox, queue)
    cookies = {role: viewers[0]["cookie"] for role, viewers in roles.items()}
    first_peak = peak_rss_mb(sandbox)
    with sandbox.without("portal"):
        figures |= noted(time_growth(sandbox.folder / "gatehouse", cookies))
    queue.await_catching_up()
    page_speed.times([sandbox.url], cookies)  # so that the peak of memory covers every page
    figures |= time_loads(sandbox.url, roles)
    say("Timing changes of state, and counting calls to Slurm")
    figures |= queue.figures() | {"peak_rss_mb": max(first_peak, peak_rss_mb(sandbox))}
    if "--json" in sys.argv:
        print(json.dumps(figures))
    else:
        print("\n".join(f"{name:34} {value}" for name, value in figures.items()))


if __name__ == "__main__":
    main()
