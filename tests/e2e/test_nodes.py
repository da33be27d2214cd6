"""A node's page, the map, draining, and an admin's hold."""

import re

import pytest
from harness.agent import refusal
from harness.jobs import cancelling, sbatch
from harness.slurm_says import audited, scontrol_field
from harness.waiting import wait_for

pytestmark = pytest.mark.every_slurm


def cells(person, node):
    drawn = re.search(rf'href="/cluster/nodes/{node}".*?</a>', person.visitor().get("/cluster").text, re.DOTALL)[0]
    return re.findall(r'<i class="(\w+)"', drawn)


def test_the_map_and_a_nodes_page_show_mine_and_my_groups_and_nothing_of_others(sandbox, admin, alice, bob, carol):
    with cancelling(sandbox, alice, bob, carol):
        jobs = {
            who: sbatch(who, "sleep 600", f"--gpus={gpus} -w gpu2 -J of-{who.name}")
            for who, gpus in [(bob, 1), (alice, 2), (carol, 3)]
        }
        wanted = ["mine", "ours", "ours", "used", "used", "used", "free", "free"]
        wait_for(lambda: cells(bob, "gpu2") == wanted, what=lambda: cells(bob, "gpu2"))
        wait_for(lambda: len(admin.api.get("/cluster/nodes/gpu2")["jobs"]) == 3)
        node = bob.api.get("/cluster/nodes/gpu2")
        assert ({job["id"] for job in node["jobs"]}, node["other_jobs"]) == ({jobs[bob], jobs[alice]}, 1)
        assert bob.api.get("/cluster/nodes/gpu1")["jobs"] == []
        visitor = bob.visitor()
        for path in ["/cluster", "/cluster/nodes/gpu2", "/home", "/search?find=of-", "/search?find=aro"]:
            assert "carol" not in visitor.get(path).text.lower(), path
        assert "of-alice" in visitor.get("/search?find=of-").text
        assert "Nothing that you can see" in visitor.get(f"/search?find={jobs[carol]}x").text
        assert "of-carol" not in visitor.get(f"/search?find={jobs[carol]}").text
    bob.api.get("/cluster/nodes/absent", 404)


def test_an_admin_drains_and_resumes_a_node(sandbox, admin, bob):
    reason = '"GPU 3" is <hot>; State=DOWN $(id)'
    assert admin.api.post("/cluster/nodes/gpu3/drain", 422, reason="")["error"]["field"] == "reason"
    try:
        admin.api.post("/cluster/nodes/gpu3/drain", reason=reason)
        assert sandbox.run("sinfo", "-h", "-p", "compute", "-n", "gpu3", "-o", "%t|%E") == f"drain|{reason}"
        node = bob.api.await_state("/cluster/nodes/gpu3", "DRAINED")
        assert node["reason"] == reason and cells(bob, "gpu3") == ["out"] * 8
        assert "Unhealthy nodes" in admin.visitor().get("/home").text
        admin.api.post("/cluster/nodes/gpu3/resume")
        assert "DRAIN" not in scontrol_field(sandbox, "State", "node", "gpu3")
    finally:
        sandbox.run("scontrol", "update", "node=gpu3", "state=resume", check=False)
    history = bob.api.await_state("/cluster/nodes/gpu3", "IDLE")["history"]
    assert (
        history[0]["state"] == "UP"
        and {"state": "DRAINED", "reason": reason}.items()
        <= next(event for event in history if event["state"] == "DRAINED").items()
    )
    assert "neither drained nor down" in admin.api.post("/cluster/nodes/gpu3/resume", 409)["error"]["message"]
    assert audited(sandbox, "node.drained", "gpu3")[-1] == audited(sandbox, "node.resumed", "gpu3")[-1] == "admin"


@pytest.mark.parametrize("node", ["ALL", "all", "gpu[1-2]", "gpu1,gpu2", "gpu1 Comment=x", "..", ""])
def test_the_agent_drains_only_one_named_node(sandbox, node):
    assert "one node" in refusal(sandbox, "node.drain", node=node, reason="A sample")


def test_an_admin_holds_a_job_that_its_owner_then_cannot_release(sandbox, admin, person):
    with cancelling(sandbox, person):
        job = sbatch(person, "true", "--begin=now+1hour")
        admin.api.post(f"/jobs/{job}/hold")
        assert scontrol_field(sandbox, "Reason", "job", job) == "JobHeldAdmin"
        wait_for(lambda: person.api.get(f"/jobs/{job}")["reason"] == "JobHeldAdmin")
        person.api.post(f"/jobs/{job}/release", 403)
        sandbox.mail.await_one(person.email, f"admin has held your job {job}")
        assert f"/jobs/{job}/release" in admin.visitor().get(f"/jobs/{job}").text
        admin.api.post(f"/jobs/{job}/release")
        assert scontrol_field(sandbox, "Priority", "job", job) != "0"
        assert audited(sandbox, "job.held", f"job {job}") == audited(sandbox, "job.released", f"job {job}") == ["admin"]
    foreign = sandbox.run("sbatch", "--parsable", "--begin=now+1hour", "-o", "/dev/null", "--wrap=true")
    try:
        assert "does not manage" in refusal(sandbox, "slurm.hold", job=foreign, is_held=True)
        assert "does not manage" in refusal(sandbox, "slurm.extend", job=foreign, minutes=100)
    finally:
        sandbox.run("scancel", foreign)
