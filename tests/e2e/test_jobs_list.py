"""The jobs page, on rows put straight into a lone portal's mirror."""

import html
import re
import time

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
