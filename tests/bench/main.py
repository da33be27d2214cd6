"""Runs every benchmark against a sandbox that is up. scripts/bench starts one."""

import json
import re
import sys
import tempfile
import time
from pathlib import Path

import files_speed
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


def main():
    contract.BUILT = PROJECT / "build/release/openapi/openapi.json"  # there may be no other build
    sandbox = Sandbox()
    data, queue = sandbox.folder / "gatehouse", LiveQueue(sandbox)
    say("Timing files and the terminal")
    files = files_speed.figures(sandbox)
    say(f"Importing {population.PEOPLE:,} people")
    names = population.add_people(sandbox)
    with population.database(data / "gatehouse.db") as db:
        cookies = [population.sign_in(db, name) for name in names]
        readers = {"lead": cookies[0], "admin": population.sign_in(db, "admin")}
    (sandbox.folder / "cookies").write_text("\n".join([*cookies, ""]))
    say(f"Submitting {LIVE_JOBS:,} jobs")
    queue.fill()
    first_peak = peak_rss_mb(sandbox)
    with sandbox.without("portal"), tempfile.TemporaryDirectory() as folder:
        say(f"Writing {population.WHOLE_HISTORY:,} past jobs, and timing pages")
        copies = []
        for first, end in [(0, SHORT_HISTORY), (SHORT_HISTORY, population.WHOLE_HISTORY)]:
            population.add_history(data, first, end)
            copies.append(page_speed.copy_of(data, Path(folder, str(end))))
        growth = page_speed.growth(*copies, readers)
    queue.await_catching_up()
    page_speed.times([sandbox.url], readers)  # so that the peak of memory covers every page
    say("Loading the jobs page")
    figures = page_speed.rates(sandbox.url, sandbox.folder / "cookies") | growth
    figures |= page_speed.during_sign_ins(sandbox.url, readers["lead"])
    say("Timing changes of state, and counting calls to Slurm")
    figures |= queue.figures() | {"peak_rss_mb": max(first_peak, peak_rss_mb(sandbox))} | files
    if "--json" in sys.argv:
        print(json.dumps(figures))
    else:
        print("\n".join(f"{name:34} {value}" for name, value in figures.items()))


main()
