"""The rate of each everyday read, as a page and in the API, for a member, a lead and an admin."""

from datetime import UTC, datetime, timedelta

import load

WEEK_AGO, DAY_AGO = (f"{datetime.now(UTC) - timedelta(days=days):%F}" for days in (7, 1))
FILTERS = [
    *["state=PENDING", "state=RUNNING", "state=FAILED", "q=run-12", "user={user}", "group={group}"],
    *["partition=compute", "node=gpu2", f"from={WEEK_AGO}&to={DAY_AGO}"],
]
READS = [
    *["/home", "/jobs", "/jobs?all=1", *(f"/jobs?all=1&{each}" for each in FILTERS), "/jobs/{job}"],
    *["/cluster", "/fairshare", "/usage", "/usage/queue?group={group}", "/storage", "/requests", "/inbox"],
]
REMEASURED = 5


def requests_for(read, viewers, in_api):
    prefix = "/api/v1" if in_api else ""
    return [(prefix + read.format(**each), each["token" if in_api else "cookie"]) for each in viewers]


def cases(roles):
    for read in READS:
        for role, viewers in roles.items():
            for in_api in False, True:
                if not ((in_api and read in ("/home", "/jobs?all=1")) or (read == "/inbox" and role != "admin")):
                    yield f"{read}{' in the API' * in_api} as {role}", requests_for(read, viewers, in_api)


def figures(url, bare, roles):
    """Each has one short round. The slowest few then have three longer ones, which count instead."""

    def percent(requests, rounds, seconds):
        return load.against_bare(url, bare, requests, load.mean_size(url, requests), rounds, seconds)["percent"]

    everything = dict(cases(roles))
    found = {name: percent(requests, 1, 1) for name, requests in everything.items()}
    found |= {name: percent(everything[name], 3, 2) for name in sorted(found, key=found.get)[:REMEASURED]}
    ranked = dict(sorted(found.items(), key=lambda each: each[1]))
    slowest = next(iter(ranked))
    return {
        "slowest_everyday_percent_of_fixed": ranked[slowest],
        "slowest_everyday": slowest,
        "everyday_percents": ranked,
    }
