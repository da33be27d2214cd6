"""Real Slurm runs the check's real script. The programs that it calls are stand-ins."""

import pytest
from harness import node_programs
from harness.clients import error_of, field_in_error

NODES = ["gpu1", "gpu2", "gpu3", "gpu4"]


def finished(admin, path):
    return admin.api.await_state(path, "done", "failed", timeout=60)


def states(results, test):
    return [result["state"] for result in results if result["test"] == test]


def flagged_nodes(admin):
    return {
        node["name"]: [result["test"] for result in node["results"] if result["state"] in ("slow", "failed")]
        for node in admin.api.get("/node-checks/nodes")["items"]
        if node["is_flagged"]
    }


def test_a_check_flags_the_bad_nodes_and_not_their_partners(sandbox, admin, person, open_page):
    node_programs.install(person)
    page = open_page(admin)
    page.goto("/node-checks")
    page.get_by_role("link", name="Check nodes").click()
    for node in NODES:
        page.get_by_label(node).check()
    page.get_by_label("Run as").fill(person.name)
    page.get_by_role("button", name="Start the check").click()
    page.get_by_text("The check is queued").wait_for()
    check = finished(admin, page.url.removeprefix(sandbox.url))
    results = check["results"]
    assert (check["state"], check["user"], check["started_by"]) == ("done", person.name, "admin"), check
    assert states(results, "gpus") == ["passed", "failed", "passed", "passed"], results
    assert states(results, "rdma") == ["passed", "passed", "passed", "failed"], results
    assert states(results, "nccl_node") == states(results, "nccl_pair") == ["passed", "passed", "slow", "passed"], (
        results
    )
    [slow] = [each for each in results if (each["node"], each["test"]) == ("gpu3", "nccl_pair")]
    assert (slow["peak_gbps"], slow["average_gbps"], slow["peer_gbps"], len(slow["rows"])) == (90, 45, 180, 14)
    assert states(results, "nccl_all") == ["passed"]
    page.get_by_text("Flagged: gpu2, gpu3, gpu4").wait_for()
    assert page.locator("figure.chart").count() == 3 and page.get_by_text("8 \u00d7 Sample <GPU>").count() == 3
    assert sandbox.sql(
        "SELECT 1 FROM audit WHERE action = 'node_check.started' AND detail LIKE ?", f"as {person.name}%"
    )

    # Alone and mended, it is compared with what its peers did before.
    person.run("touch", "mended")
    again = admin.api.post("/node-checks", 201, nodes=["gpu3"], tests=["nccl"])
    [result] = finished(admin, f"/node-checks/{again['id']}")["results"]
    assert (result["state"], result["peer_gbps"]) == ("passed", 230)

    # A test that cannot run clears no flag.
    person.run("rm", "-r", "bin")
    bare = admin.api.post("/node-checks", 201, nodes=["gpu2"], tests=["gpus"])
    [result] = finished(admin, f"/node-checks/{bare['id']}")["results"]
    assert result["state"] == "skipped" and "nvidia-smi is not installed" in result["summary"]
    assert "1 test could not run" in admin.visitor().get(f"/node-checks/{bare['id']}").text
    assert flagged_nodes(admin) == {"gpu2": ["gpus"], "gpu3": ["nccl_pair"], "gpu4": ["rdma"]}
    assert states(admin.api.get("/node-checks/nodes/gpu3")["items"], "nccl_node")[:2] == ["passed", "slow"]
    assert [each["id"] for each in admin.api.get("/node-checks")["items"][:3]] == [bare["id"], again["id"], check["id"]]


def test_a_check_that_is_cancelled_says_so_and_a_double_click_makes_one(sandbox, admin, bob):
    blocker = bob.api.submit("sleep 600", "-w gpu1")
    bob.api.await_state(f"/jobs/{blocker}", "RUNNING")
    visitor = admin.visitor()
    first, second = (visitor.post("/node-checks", nodes="gpu1", tests="gpus", user="bob", once=blocker) for _ in "12")
    assert first.ok and first.url == second.url
    path = first.url.removeprefix(sandbox.url)
    admin.api.post(f"/jobs/{admin.api.get(path)['job_id']}/cancel")
    bob.api.post(f"/jobs/{blocker}/cancel")
    check = finished(admin, path)
    assert (check["state"], check["results"]) == ("failed", []) and "ancelled" in check["problem"]


@pytest.mark.parametrize(
    ("changes", "field", "words"),
    [
        ({"nodes": []}, "nodes", "Choose from 1 to 64"),
        ({"nodes": ["gpu1", "gpu9; id"]}, "nodes", "no node called gpu9; id"),
        ({"tests": ["gpus; id"]}, "tests", "The tests are"),
        ({"tests": ["rdma"]}, "tests", "needs two nodes"),
        ({"user": "admin"}, "user", "no active account on the cluster"),
        ({"user": "root"}, "user", "root"),
        ({"group": "safety"}, "group", "bob is not in that group"),
        ({"reservation": "absent"}, None, "eservation"),
    ],
)
def test_a_check_that_cannot_run_is_refused(admin, changes, field, words):
    error = admin.api.post("/node-checks", 422, **{"nodes": ["gpu1"], "user": "bob"} | changes)["error"]
    assert error["field"] == field and words in error["message"]


def test_pasted_output_is_charted_or_refused(admin):
    visitor = admin.visitor()
    page = visitor.post("/node-checks/nccl", output="1048576 2 float sum -1 9 1.0 30.0 0 9 1.0 50.0 0").text
    assert "<td>50 GB/s</td><td>40 GB/s" in page and '<figure class="chart">' in page
    reply = visitor.post("/node-checks/nccl", output="some other words")
    assert field_in_error(reply) == "output" and "no table" in error_of(reply) and "some other words" in reply.text


def pasted_table(kind, wrong, peak, average):
    """Made-up figures, as they look once copied from a web page: with no `#` and no alignment, between other text."""
    rows = [
        f"{8 << 20 << step} {2 << 20 << step} float {kind} -1 {100 << step} {bus / 2:.2f} {bus:.2f} {wrong} "
        f"{101 << step} {bus / 2 - 1:.2f} {bus - 2:.2f} {wrong}"
        for step in range(11)
        for bus in [peak * (step + 1) / 11]
    ]
    header = "size count type redop root time algbw busbw #wrong time algbw busbw #wrong"
    footer = ["Out of bounds values : 0 OK", f"Avg bus bandwidth : {average}", "Then run it on 2 nodes:"]
    return "\n".join(["$ ./run-sample", "out-of-place in-place", header, *rows, *footer, ""])


def test_several_tables_in_pasted_prose_are_read(admin):
    runs = [("sum", 0, 660.0, 360.125), ("none", "N/A", 187.0, 102.5), ("sum", 0, 55.0, 30.0625)]
    tables = admin.api.post("/node-checks/nccl", output="".join(pasted_table(*run) for run in runs))["tables"]
    assert [(table["average_gbps"], table["peak_gbps"], len(table["sizes"])) for table in tables] == [
        (360.125, 660.0, 11),
        (102.5, 187.0, 11),
        (30.0625, 55.0, 11),
    ]
