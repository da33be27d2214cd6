"""How fast pages are: under load, against a bare server, and as history grows."""

import shutil
import statistics
from concurrent.futures import ThreadPoolExecutor

import load
import population
from harness.clients import Visitor
from harness.lone_portal import LonePortal
from harness.sandbox import PROJECT

ROUNDS, SECONDS, VIEWS, SIGN_INS = 5, 5, 40, 200
GROUP, JOB = population.group_of(0), population.FIRST_PAST_ID + population.WHOLE_HISTORY
SEARCHES = ["absent", "run-12", "run-12345", "sample-run", "12", str(JOB - 5000)]
# Every page that reads past jobs, or sums of them.
PAGES = {
    "lead": [
        *[
            "/jobs",
            "/jobs?all=1",
            *(f"/jobs?{whose}q={words}" for whose in ("", "all=1&") for words in SEARCHES),
            "/jobs?state=NODE_FAIL",
        ],
        *["/jobs?all=1&state=PENDING", f"/jobs/{JOB}", "/cluster", "/fairshare", "/apps"],
        *["/usage", "/usage/efficiency", "/usage/queue", f"/groups/{GROUP}"],
    ],
    "admin": [
        *[
            "/jobs",
            f"/jobs?group={GROUP}",
            *(f"/jobs?q={words}" for words in SEARCHES),
            "/jobs?state=NODE_FAIL",
            "/jobs?sort=-gpus",
            "/users",
            "/users?show=idle",
        ],
        *["/fairshare", "/usage", "/usage/efficiency", "/usage/cluster"],
    ],
}


def rates(url, bare, viewers):
    requests = [("/jobs", each["cookie"]) for each in viewers]
    assert load.Reader(url).get(*requests[0]).count(b'class="job-name"') == 50
    size = load.mean_size(url, requests)
    figures = load.against_bare(url, bare, requests, size, ROUNDS, SECONDS)
    return {
        "fixed_body_rps": figures["fixed_rate"],
        "jobs_page_rps": figures["rate"],
        "jobs_page_percent_of_fixed": figures["percent"],
        "jobs_page_p99_ms": figures["p99_ms"],
        "jobs_page_bytes": size,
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
    readers = [load.Reader(url) for url in urls]
    medians = {}
    for role, paths in PAGES.items():
        for path in paths:
            views = [[reader.milliseconds(path, cookies[role]) for reader in readers] for _ in range(VIEWS)]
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
        "slowest_search_ratio_at_10x": round(max(ratio for page, ratio in ratios.items() if "q=" in page), 2),
        "search_ratios_at_10x": {page: round(ratio, 2) for page, ratio in ratios.items() if "q=" in page},
        "slowest_page_ms": round(taken[slowest][1], 1),
        "slowest_page": slowest,
    }


def during_sign_ins(url, cookie):
    """The jobs page's median time at rest, and while strangers guess passwords all at once."""
    reader, strangers = load.Reader(url), [Visitor(url) for _ in range(SIGN_INS)]
    forms = [{"csrf": each.csrf(), "username": f"nobody{id(each)}", "password": "wrong"} for each in strangers]
    at_rest, busy = [reader.milliseconds("/jobs", cookie) for _ in range(500)], []
    with ThreadPoolExecutor(SIGN_INS) as pool:
        tries = [
            pool.submit(each.request, "POST", "/sign-in", data=form)
            for each, form in zip(strangers, forms, strict=True)
        ]
        while not all(each.done() for each in tries):
            busy.append(reader.milliseconds("/jobs", cookie))
    return {"jobs_page_ratio_during_sign_ins": round(statistics.median(busy) / statistics.median(at_rest), 2)}
