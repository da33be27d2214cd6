"""The jobs page, on rows put straight into a lone portal's mirror."""

import html
import re
import time
from pathlib import Path

import pytest
from harness.clients import Api, Visitor
from harness.data_folder import sql
from harness.lone_portal import LonePortal
from harness.sandbox import PASSWORD

STATES = ["COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "RUNNING", "PENDING"]


def add_job(portal, number, state, days_ago):
    sql(
        portal.data / "mirror.db",
        "INSERT INTO job (cluster, job_id, base_id, label, name, username, account, partition, state, reason, is_over,"
        " exit_code, nodes, node_count, cpus, gpus, memory_bytes, limit_seconds, submitted_at, started_at, ended_at,"
        " folder, output_path, error_path, seen_round, is_backfill) VALUES ('sample', ?1, ?1, ?1, 'run-' || ?1, 'admin',"
        " 'lab', 'main', ?2, 'None', ?3, 127, 'gpu1', 1, 4, ?1 % 3, 1 << 30, 600, ?4, ?4, iif(?3, ?4 + 90, NULL),"
        " '', '', '', 0, 1)",
        *[number, state, state not in ("RUNNING", "PENDING"), int(time.time()) - days_ago * 86400 - 1800],
    )


def rows_of(reply):
    return re.findall(r"(?s)<tr>\s+<td .*?</tr>", reply.text)


def portal_with_account(folder):
    portal = LonePortal(folder)
    assert portal.init().returncode == 0
    sql(portal.data / "gatehouse.db", "UPDATE person SET uid = 70000, home = '/data/admin'")
    return portal


def test_ones_own_list_reads_as_the_full_one_and_a_search_offers_to_go_further_back(tmp_path):
    portal = portal_with_account(tmp_path)
    for number, state in enumerate(STATES, 1):
        add_job(portal, number, state, days_ago=1)
    add_job(portal, 99, "FAILED", days_ago=40)
    with portal.serving():
        visitor = Visitor(portal.url).sign_in("admin", PASSWORD)
        own, full = rows_of(visitor.get("/jobs")), rows_of(visitor.get("/jobs?user=admin"))
        assert len(own) == len(STATES) + 1 and own == [row.replace(" · admin", "") for row in full]

        recent = visitor.get("/jobs?state=FAILED")
        assert len(rows_of(recent)) == 1 and "run-2" in recent.text
        earlier = visitor.get("/jobs" + html.unescape(re.search(r'href="(\S+)">Search earlier', recent.text)[1]))
        assert len(rows_of(earlier)) == 1 and "run-99" in earlier.text and "Search earlier" not in earlier.text

        assert [len(rows_of(visitor.get(f"/jobs?q={word}"))) for word in ("run-99", "99")] == [1, 1]

        api = Api(portal.url, portal.run("token", "create", "admin").stdout.strip())
        assert [job["id"] for job in api.get("/jobs", state="failed")["items"]] == ["2", "99"]


def test_ones_own_list_is_paged_and_shows_an_array_as_one_row(tmp_path):
    portal = portal_with_account(tmp_path)
    for number in range(1, 54):
        add_job(portal, number, "RUNNING" if number == 53 else "COMPLETED", days_ago=100 - number)
    sql(portal.data / "mirror.db", "UPDATE job SET is_array = 1, array_row = 52, base_id = 52 WHERE id >= 52")
    with portal.serving():
        visitor = Visitor(portal.url).sign_in("admin", PASSWORD)
        first = visitor.get("/jobs")
        second = visitor.get("/jobs" + re.search(r'href="(\?cursor=\d+)"', first.text)[1])
        assert rows_of(first) == [row.replace(" · admin", "") for row in rows_of(visitor.get("/jobs?user=admin"))]
    assert re.findall(r'href="/jobs/(\d+)"', first.text + second.text) == [str(n) for n in range(52, 0, -1)]
    assert len(rows_of(first)) == 50 and "?cursor=" not in second.text
    assert " · array" in rows_of(first)[0] and "Select job 52" in rows_of(first)[0]
    assert "Cancel selected" in first.text and "Cancel selected" not in second.text


NAMES = [
    "Train-ResNet",
    "train_bert 2",
    "réglage-fin",
    "ÉTÉ",
    "ab",
    "x" * 300 + "train",
    'a "quoted" OR name*',
    "aaaa",
    "42",
]


def test_a_search_finds_just_what_reading_every_name_would(tmp_path):
    portal = portal_with_account(tmp_path)
    mirror = portal.data / "mirror.db"
    for number, name in enumerate([*NAMES, "removed"], 1):
        add_job(portal, number, "COMPLETED", days_ago=number * 40)
        sql(mirror, "UPDATE job SET name = ?, account = ? WHERE job_id = ?", name, f"lab{number % 2}", number)
    sql(mirror, "DELETE FROM job WHERE name = 'removed'")
    words = [
        "train",
        "RAIN-r",
        "n_bert 2",
        "glage",
        "été",
        "É",
        "ab",
        "a",
        '"quoted" OR',
        "me*",
        "aaa",
        "aaaaa",
        "run-",
        "removed",
        "3",
        "42",
    ]
    with portal.serving():
        api = Api(portal.url, portal.run("token", "create", "admin").stdout.strip())
        for word in words:
            expected = [n for n, name in enumerate(NAMES, 1) if word.casefold() in name.casefold() or word == str(n)]
            for scope, kept in (
                ({}, expected),
                ({"user": "admin"}, expected),
                ({"group": "lab1"}, [n for n in expected if n % 2]),
            ):
                assert [int(job["id"]) for job in api.get("/jobs", q=word, **scope)["items"]] == kept, (word, scope)
    sql(mirror, "INSERT INTO job_name (job_name) VALUES ('integrity-check')")


@pytest.mark.parametrize("apps", [3, 5000])
def test_a_search_for_the_name_of_many_apps_finds_their_jobs_in_little_memory(tmp_path, apps):
    portal = portal_with_account(tmp_path)
    sql(
        portal.data / "gatehouse.db",
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) INSERT INTO app (person_id,"
        " once_key, kind, name, label, folder, secret, link_key, is_shared, created_at, ended_at)"
        " SELECT 1, i, 'jupyter', 'Notebook', printf('jupyter-%012x', i), '', '', '', 0, 1, 2 FROM n",
        apps,
    )
    for number in range(1, 5):
        add_job(portal, number, "COMPLETED", days_ago=number)
    sql(portal.data / "mirror.db", "UPDATE job SET name = printf('jupyter-%012x', job_id) WHERE job_id IN (1, 3)")
    with portal.serving() as process:
        api = Api(portal.url, portal.run("token", "create", "admin").stdout.strip())

        def peak_kb():
            return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])

        assert not api.get("/jobs", q="absent")["items"]
        before = peak_kb()
        assert [job["id"] for job in api.get("/jobs", q="notebook")["items"]] == ["1", "3"]
        assert peak_kb() - before < 100_000


def test_searches_and_live_lists_are_paged_without_gaps(tmp_path):
    portal = portal_with_account(tmp_path)
    for number in range(1, 121):
        add_job(portal, number, ["RUNNING", "PENDING", "COMPLETED"][number % 3], days_ago=200 - number)
    sql(portal.data / "mirror.db", "UPDATE job SET is_array = 1, array_row = 50, base_id = 50 WHERE id IN (50, 51)")
    with portal.serving():
        api = Api(portal.url, portal.run("token", "create", "admin").stdout.strip())

        def every(**query):
            first = api.get("/jobs", **query)
            later = every(**query | {"cursor": first["next"]}) if first["next"] else []
            return [int(job["id"]) for job in first["items"]] + later

        listed = [number for number in range(120, 0, -1) if number != 51]
        for scope in {}, {"user": "admin"}, {"group": "lab"}:
            assert every(q="run-", **scope) == listed
            assert every(state="running,pending", **scope) == [n for n in listed if n % 3 != 2 or n == 50]
        assert every(state="running", user="nobody") == every(state="running", group="other") == []
