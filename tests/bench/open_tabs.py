"""Pages that refresh themselves: how fast an unchanged one is answered, and what a crowd of them costs others."""

import itertools
import statistics
import time

import load

TABS, REFRESH_MS, ROUNDS, SECONDS = 3000, 2000, 3, 8
TAB_PAGES = ["/jobs", "/home", "/jobs?all=1", "/cluster"]


def refreshes(url, pages):
    """The requests of tabs that have just been loaded."""
    reader, requests = load.Reader(url), []
    for path, viewer in pages:
        headers = viewer["cookie"] | {"X-Refresh": "1"}
        requests.append((path, headers | {"If-None-Match": reader.reply(path, headers)[0].getheader("ETag")}))
    return requests


def unchanged(url, bare, viewers):
    """wrk does not take a new ETag as a tab does, so the tabs are loaded anew for each round."""
    pages = [("/jobs", each) for each in viewers]
    rounds = [load.against_bare(url, bare, refreshes(url, pages), 0, 1, 3) for _ in range(2 * ROUNDS + 1)]
    unchanged_rounds = [each for each in rounds if each["bytes_each"] < 1000]
    assert len(unchanged_rounds) >= ROUNDS, f"the pages changed in most rounds: {rounds}"
    return {
        "unchanged_refresh_percent_of_fixed": statistics.median_low(each["percent"] for each in unchanged_rounds),
        "unchanged_refresh_rps": statistics.median_low(each["rate"] for each in unchanged_rounds),
    }


def times_of_others(url, viewers, seconds):
    """A hundred page loads a second, each by the next person."""
    reader, times, end = load.Reader(url), [], time.monotonic() + seconds
    for viewer in itertools.takewhile(lambda _: time.monotonic() < end, itertools.cycle(viewers)):
        times.append(reader.milliseconds("/jobs", viewer["cookie"]))
        time.sleep(0.01)
    return times


def crowd(url, viewers):
    """The crowd's own programs stand for other machines, so they yield the processor."""
    tabs = refreshes(url, [(TAB_PAGES[n * len(TAB_PAGES) // TABS], viewers[n % len(viewers)]) for n in range(TABS)])
    tabs = [tabs[n * 751 % TABS] for n in range(TABS)]
    searches = [(f"/jobs?all=1&q=run-{n}", each["cookie"]) for n, each in enumerate(viewers)]
    at_rest, crowded, failures, refusals = [], [], 0, 0
    for _ in range(ROUNDS):
        at_rest += times_of_others(url, viewers, SECONDS)
        with (
            load.wrk_running(url, tabs, SECONDS + 1, TABS, REFRESH_MS, niceness=19) as refreshed,
            load.wrk_running(url, searches, SECONDS + 1, niceness=19) as searched,
        ):
            crowded += times_of_others(url, viewers, SECONDS)
        failures += refreshed["errors"] + searched["errors"]
        refusals += refreshed["refusals"] + searched["refusals"]
    before, after = (statistics.quantiles(times, n=100)[-1] for times in (at_rest, crowded))
    return {
        "p99_ratio_in_a_crowd": round(after / before, 2),
        "failed_requests_of_the_crowd": failures,
        "of_those_answered_with_an_error": refusals,
        "p99_at_rest_and_in_a_crowd_ms": [round(before, 1), round(after, 1)],
        "crowd_refreshes_and_searches_rps": [round(refreshed["rate"]), round(searched["rate"])],
    }
