"""Usage over periods that no test can wait for, from rows put in the mirror of a portal that has no cluster."""

import csv
import io
import itertools
import subprocess
import sys
import time
from datetime import UTC, datetime

import pytest
from harness.clients import Api, Visitor
from harness.data_folder import writing
from harness.lone_portal import LonePortal
from harness.sandbox import PASSWORD, PROJECT

HOUR, DAY = 3600, 86400
TODAY = int(time.time()) // DAY * DAY
numbers = itertools.count(1)


def date(days_ago):
    return datetime.fromtimestamp(TODAY - days_ago * DAY, UTC).strftime("%F")


class Site:
    def __init__(self, portal):
        self.portal = portal
        self.api = Api(portal.url, portal.run("token", "create", "admin").stdout.strip())
        self.visitor = Visitor(portal.url).sign_in("admin", PASSWORD)

    def sql(self, query, *values):
        with writing(self.portal.data / "mirror.db") as mirror:
            return mirror.execute(query, values).fetchall()

    def add_run(self, account, days_ago, hour, hours, wait=0, **columns):
        number, start = next(numbers), TODAY - days_ago * DAY + hour * HOUR
        row = {
            **dict.fromkeys(["cluster", "name", "reason", "nodes", "folder", "output_path", "error_path"], ""),
            **dict.fromkeys(["job_id", "base_id", "label"], number),
            **dict.fromkeys(["is_over", "node_count", "gpus", "cpus", "seen_round"], 1),
            **{"account": account, "username": "kim", "partition": "main", "state": "COMPLETED"},
            **{"submitted_at": start - wait, "started_at": start, "ended_at": start + hours * HOUR},
            "memory_bytes": 4 << 30,
        } | columns
        self.sql(f"INSERT INTO job ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", *row.values())
        return row

    def usage(self, group, status=200, path="/usage", **period):
        return self.api.get(path, status, group=group, **{key.strip("_"): value for key, value in period.items()})


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    portal = LonePortal(tmp_path_factory.mktemp("usage"))
    portal.init()
    with portal.serving():
        yield Site(portal)


def hours_by(rows, key="name"):
    return {row[key]: row["gpu_hours"] for row in rows}


def test_a_run_is_split_by_day_and_type_and_counted_once(site):
    site.add_run("split", 5, 22, 28, wait=700, gpus=4, cpus=10, gpu_types='[["a100",2],["h100",1],["",1]]')
    site.add_run("split", 5, 1, 1, wait=100, username="lee", partition="short")
    usage = site.usage("split")
    assert (usage["gpu_hours"], usage["cpu_hours"], usage["jobs_started"], usage["mean_wait_seconds"]) == (
        113,
        281,
        2,
        400,
    )
    assert hours_by(usage["days"], "date") == {date(5): 9, date(4): 96, date(3): 8}
    assert hours_by(usage["gpu_types"]) == {"a100": 56, "h100": 28, None: 29}
    assert hours_by(usage["members"]) == {"kim": 112, "lee": 1}
    assert hours_by(usage["partitions"]) == {"main": 112, "short": 1}
    assert [wait["jobs"] for wait in usage["waits"]] == [0, 1, 1, 0, 0, 0]
    assert hours_by(site.usage("")["groups"])["split"] == 113

    assert site.usage("split", from_=date(4), to=date(4))["gpu_hours"] == 96
    assert site.usage("split", from_=f"{date(5)}T23:30:00Z", to=f"{date(3)}T02:00:00+01:00")["gpu_hours"] == 102
    inside = site.usage("split", from_=f"{date(4)}T10:00:00Z", to=f"{date(4)}T11:00:00Z")
    assert (inside["gpu_hours"], inside["jobs_started"]) == (4, 0)


def test_a_corrected_run_replaces_its_share(site):
    run = site.add_run("mended", 3, 23, 2)
    site.sql("UPDATE job SET ended_at = ended_at - 5400, gpus = 8 WHERE job_id = ?", run["job_id"])
    usage = site.usage("mended")
    assert (hours_by(usage["days"], "date"), usage["jobs_started"]) == ({date(3): 4}, 1)


def test_figures_outlast_the_rows_of_jobs_and_a_run_that_comes_back_counts_once(site):
    run = site.add_run("pruned", 200, 3, 2, cpu_used_ms=3600_000)
    site.sql("UPDATE history SET first_at = ?", run["ended_at"])
    site.sql("DELETE FROM job WHERE account = 'pruned'")
    assert site.usage("pruned", from_=date(300))["gpu_hours"] == 2
    assert site.usage("pruned", path="/usage/efficiency", from_=date(300))["cpu_percent"] == 50
    assert (
        "only the sums of whole days" in site.usage("pruned", 422, from_=f"{date(200)}T04:00:00Z")["error"]["message"]
    )
    site.add_run("pruned", 200, 3, 2, job_id=run["job_id"])
    assert site.usage("pruned", from_=date(300))["gpu_hours"] == 2


def test_what_was_not_measured_is_never_0(site):
    site.add_run("unmeasured", 2, 1, 3)
    efficiency = site.usage("unmeasured", path="/usage/efficiency")
    for figures in (efficiency, *efficiency["members"], *efficiency["finished"]):
        assert {value for key, value in figures.items() if key.endswith(("_percent", "_bytes"))} == {None}
    page = site.visitor.get("/usage/efficiency?group=unmeasured").text
    assert "not measured" in page and "0%" not in page.replace("00%3A", "")

    site.add_run("unmeasured", 2, 1, 1, cpu_used_ms=0, memory_used_bytes=1 << 30, gpu_percent=0, limit_seconds=4 * HOUR)
    efficiency = site.usage("unmeasured", path="/usage/efficiency")
    assert [efficiency[f"{key}_percent"] for key in ("cpu", "memory", "time", "gpu")] == [0, 25, 25, 0]


def test_the_export_has_every_row_and_no_formula(site):
    names = ["=1+1", "+x", "-x", "@SUM(A1)", " =1", "\t=1", 'a";=1', "＝1", "ordinary-name"]
    for days_ago, name in zip(range(10, 190, 20), names, strict=True):
        site.add_run("exported", days_ago, 1, 2, username=name, partition=name)
    reply = site.visitor.get("/usage/export", params={"group": "exported", "from": date(190)})
    rows = list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"), newline="")))
    assert [row["member"].replace("'", "") for row in rows] == names[::-1]
    assert rows[0]["member"] == "ordinary-name" and sum(float(row["gpu_hours"]) for row in rows) == 18
    for delimiter in ",;\t":
        cells = [cell for line in csv.reader(reply.text.splitlines(), delimiter=delimiter) for cell in line]
        assert not [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@＝"))]
    everything = csv.DictReader(io.StringIO(site.api.request("GET", "/usage/export").content.decode("utf-8-sig")))
    assert sum(float(row["gpu_hours"]) for row in everything) == site.usage("")["gpu_hours"]


@pytest.mark.parametrize(
    ("period", "field"),
    [
        ({"from": "yesterday"}, "from"),
        ({"to": "2030-02-30"}, "to"),
        ({"from": "2030-01-02", "to": "2030-01-01"}, "from"),
        ({"from": "1969-01-01"}, "from"),
        ({"from": "1970-01-01", "to": "9999-01-01"}, "to"),
    ],
)
def test_a_bad_period_names_its_field(site, period, field):
    assert site.api.get("/usage", 422, **period)["error"]["field"] == field


def test_every_page_draws_any_period_and_keeps_names_as_text(site):
    site.add_run("<b>lab</b>", 1, 1, 1, username="<b>kim</b>", name="<b>job</b>")
    for path, query in itertools.product(
        ["", "/efficiency", "/cluster"], [{}, {"from": "1970-01-01"}, {"from": date(1), "group": "<b>lab</b>"}]
    ):
        reply = site.visitor.get(f"/usage{path}", params=query)
        assert reply.ok and "&lt;b&gt;" in reply.text and "<b>lab" not in reply.text and "<b>kim</b>" not in reply.text
    for group in ("nowhere", "*"):
        site.usage(group, 404)


def test_the_demos_history_covers_30_days_and_is_labelled_as_sample(site, tmp_path):
    assert not site.usage("")["has_sample"]
    portal = LonePortal(tmp_path)
    portal.init()
    subprocess.run([sys.executable, PROJECT / "sandbox/inside/usage_history.py", portal.data / "mirror.db"], check=True)
    with portal.serving():
        demo = Site(portal)
        history = demo.api.get("/usage/cluster", **{"from": date(30)})
        assert history["has_sample"] and len(history["days"]) == len(history["points"]) == 30
        for path in ["", "/efficiency", "/cluster"]:
            assert "Sample history" in demo.visitor.get(f"/usage{path}").text
        assert "sample-usage" in demo.visitor.get("/usage/export").headers["Content-Disposition"]
        assert not demo.usage("", from_=date(0))["has_sample"] and not demo.api.get("/jobs")["items"]


def test_the_queue_has_suspended_jobs_and_counts_accounts_below_and_a_lost_run_does_not_accrue(site):
    live = {"is_over": 0, "ended_at": None, "state": "RUNNING", "gpus": 4}
    suspended = site.add_run("upper", 1, 1, 0, **live | {"state": "SUSPENDED"})
    site.add_run("lower", 1, 1, 0, **live)
    site.add_run("lost", 1, 1, 0, **live, is_lost=1)
    columns = site.sql("SELECT name, type FROM pragma_table_info('share') WHERE \"notnull\"")
    row = {name: "" if kind == "TEXT" else 0 for name, kind in columns} | {"account": "lower", "parent": "upper"}
    site.sql(f"INSERT INTO share ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", *row.values())
    site.sql("UPDATE contact SET read_at = unixepoch()")
    queue = site.usage("upper", path="/usage/queue")
    assert (queue["gpus_in_use"], queue["gpus_in_use_below"]) == (8, 4)
    assert [job["id"] for job in queue["items"]] == [str(suspended["job_id"])]
    assert site.usage("lower")["gpu_hours"] > 90 and site.usage("lost")["gpu_hours"] == 0
