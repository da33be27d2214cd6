"""Runs every benchmark against a sandbox that is up. scripts/bench starts one."""

import json
import re
import sys
import time

import page_speed
import population
from harness.sandbox import Sandbox
from live_queue import LIVE_JOBS, LiveQueue

SHORT_HISTORY = population.WHOLE_HISTORY // 10


def say(text):
    print(time.strftime("%T"), text, file=sys.stderr)


def peak_rss_mb(sandbox):
    status = sandbox.run("sh", "-c", "cat /proc/$(cat /run/service-portal.pid)/status")
    return round(int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6, 1)


def main():
    sandbox, peaks, timings = Sandbox(), [], []
    data, queue = sandbox.folder / "gatehouse", LiveQueue(sandbox)
    say(f"Importing {population.PEOPLE:,} people")
    names = population.add_people(sandbox)
    with population.database(data / "gatehouse.db") as db:
        cookies = [population.sign_in(db, name) for name in names]
        readers = {"lead": cookies[0], "admin": population.sign_in(db, "admin")}
    (sandbox.folder / "cookies").write_text("\n".join([*cookies, ""]))
    say(f"Submitting {LIVE_JOBS:,} jobs")
    queue.fill()
    for first, end in [(0, SHORT_HISTORY), (SHORT_HISTORY, population.WHOLE_HISTORY)]:
        say(f"Timing pages with {end:,} past jobs")
        peaks.append(peak_rss_mb(sandbox))
        with sandbox.without("portal"):
            population.add_history(data, first, end)
        queue.await_catching_up()
        timings.append(page_speed.times(sandbox.url, readers))
    say("Loading the jobs page")
    figures = page_speed.rates(sandbox.url, sandbox.folder / "cookies") | page_speed.growth(*timings)
    figures |= page_speed.during_sign_ins(sandbox.url, readers["lead"])
    say("Timing changes of state, and counting calls to Slurm")
    figures |= queue.figures() | {"peak_rss_mb": max(*peaks, peak_rss_mb(sandbox))}
    if "--json" in sys.argv:
        print(json.dumps(figures))
    else:
        print("\n".join(f"{name:34} {value}" for name, value in figures.items()))


main()
