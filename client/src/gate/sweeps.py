"""Reads a sweep's table."""

import time
from urllib.parse import quote

from gate import jobs
from gate.portal import Json, Portal


def sweep_path(sweep: str) -> str:
    return f"/jobs/sweeps/{quote(sweep, safe='')}"


def sweep_table(portal: Portal, sweep: str, sort: str = "") -> Json:
    """Its `items` are the tasks. `sort` names a variable or a number, with - before it for the greatest first."""
    return portal.get(sweep_path(sweep), sort=sort)


def sweep_csv(portal: Portal, sweep: str, sort: str = "") -> bytes:
    return portal.call("GET", f"{sweep_path(sweep)}/csv", params={"sort": sort}).content


def wait_for_sweep(portal: Portal, sweep: str) -> Json:
    """Returns the table once every task has ended. It watches the array, which costs the portal no file."""
    while not (table := sweep_table(portal, sweep))["is_over"]:
        jobs.wait(portal, sweep, is_new=True)
        time.sleep(jobs.POLL_SECONDS)
    return table


def exit_status(table: Json) -> int:
    return int(any(task["state"] != "COMPLETED" for task in table["items"]))


def short_number(number: object) -> str:
    return f"{number:.6g}" if isinstance(number, float) else str(number)


def rows_of(table: Json) -> list[list[object]]:
    """With their headings, to be printed."""
    names = table["result_names"]
    return [
        ["TASK", *table["grid"], "STATE", *names, "LAST LOG LINE"],
        *(
            [
                task["index"],
                *task["values"].values(),
                task["state"],
                *(short_number(task["results"].get(name, "-")) for name in names),
                task["last_line"] or "",
            ]
            for task in table["items"]
        ),
    ]
