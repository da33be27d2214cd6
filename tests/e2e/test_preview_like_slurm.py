"""A preview gives the verdict of sbatch --test-only, and says what will hold a job back."""

import re

import pytest
from harness.fairshare import await_controller, shares_of
from harness.jobs import await_explanation, sbatch
from harness.sandbox import unique
from harness.services import configured
from harness.storage import MB, approve, ask, await_space, home_of, in_seconds, write
from harness.waiting import wait_for


def with_options(options):
    return f"#!/bin/sh\n#SBATCH {options}\ntrue\n"


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("--reservation=nothing", "--reservation"),
        ("--qos=nothing", "--qos"),
        ("--nodelist=nothing", "nothing"),
        ("--array=1-99999", "smaller --array"),
        ("--gres=gpu:A100:1", "a100"),
        ("--tmp=99T", "--tmp"),
        ("--nodes=9", "only 4"),
        ("--exclusive", None),
        ("--gres=gpu:a100:1 --cpus-per-task=3", None),
        ("--time=100-0", None),
    ],
)
def test_the_verdict_and_the_cpus_are_those_of_sbatch(bob, options, advice):
    slurm = bob.run("sbatch", "--test-only", stdin=with_options(options), check=False)
    reply = bob.api.request("POST", "/jobs/preview", json={"script": with_options(options)})
    assert reply.ok == (slurm.returncode == 0) == (advice is None), reply.text
    if advice:
        assert advice in reply.json()["error"]["message"]
    else:
        assert reply.json()["cpus"] == int(re.search(r"using (\d+)", slurm.stderr)[1]) and reply.json()["is_tested"]
        assert ("may never start" in str(reply.json()["warnings"])) == ("time" in options)


def test_a_preview_tells_of_maintenance_that_the_job_would_run_into(sandbox, bob):
    def preview(minutes):
        return bob.api.post("/jobs/preview", script=with_options(f"--time={minutes}"))

    name = unique("works")
    plan = ["starttime=now+2hours", "duration=60", "flags=maint", "nodes=ALL", "users=root"]
    sandbox.run("scontrol", "create", "reservation", f"reservationname={name}", *plan)
    try:
        wait_for(lambda: bob.api.get("/cluster")["reservations"])
        assert "maintenance" in preview(180)["starts"] and "shorter --time" in preview(180)["warnings"][0]
        assert preview(30)["starts"] == "As soon as there is room"
    finally:
        sandbox.run("scontrol", "delete", f"reservationname={name}")
        wait_for(lambda: not bob.api.get("/cluster")["reservations"])


def test_a_preview_tells_of_a_limit_of_the_jobs_qos(sandbox, person):
    qos = unique("qos")
    sandbox.run("sacctmgr", "-i", "add", "qos", qos, "MaxTRES=gres/gpu=2")
    sandbox.run("sacctmgr", "-i", "modify", "user", person.name, "set", f"qos={qos}", f"defaultqos={qos}")

    def preview(gpus):
        return person.api.request("POST", "/jobs/preview", json={"script": with_options(f"--gpus={gpus}")}).text

    wait_for(lambda: f"at most 2 GPUs under QOS {qos}" in preview(4), what=lambda: preview(4))
    assert "As soon as there is room" in preview(2)


FILTER = """
function slurm_job_submit(job, partitions, uid)
    if job.name == "worded" then slurm.log_user("Name a project first") end
    return (job.name == "worded" or job.name == "silent") and slurm.ERROR or slurm.SUCCESS
end
function slurm_job_modify() return slurm.SUCCESS end
"""


def test_a_refusal_by_the_sites_filter_is_not_taken_for_an_outage(sandbox, person):
    sandbox.run("tee", "/etc/slurm/job_submit.lua", stdin=FILTER)
    with configured(sandbox, "slurmctld", "JobSubmitPlugins=lua"):
        await_controller(sandbox)
        for path in ["/jobs/preview", "/jobs"]:
            for name in ["worded", "silent"]:
                message = person.api.post(path, 422, script=with_options(f"-J {name}"))["error"]["message"]
                assert message.startswith("The site's rules refuse") and ("Name a project" in message) == (
                    name == "worded"
                )
        assert "never answered" not in person.visitor().get("/jobs/new").text
    await_controller(sandbox)


def test_a_full_home_is_warned_of_and_named_as_the_cause(sandbox, admin, person):
    page = home_of(person)
    write(person, "large", 6)
    admin.api.post(f"{page}/base", base="5 MB")
    assert await_space(person, page, lambda now: now["used_bytes"] > 5 * MB and not now["is_applying"])["is_full"]
    job = person.api.post("/jobs", 201, script="#!/bin/sh\necho lost\n")
    assert "quota" in job["warnings"][0]
    await_explanation(person, job["id"], "has reached its quota")


def test_a_forecast_lowers_the_share_when_a_boost_ends(sandbox, admin, person):
    def shares():
        forecast = person.api.get(f"/fairshare/groups/{person.group}")["forecast"] or {"points": []}
        return [point["cluster_share"] for point in forecast["points"]]

    sbatch(person, "true")
    [usual] = wait_for(lambda: set(shares()), 90)
    base = int(shares_of(sandbox, person.group))
    boost = approve(ask(person, "boost", group=person.group, factor=3, until=in_seconds(3 * 86400)), admin)
    try:
        assert int(shares_of(sandbox, person.group)) == 3 * base
        now = wait_for(lambda: (now := shares())[0] > 1.5 * usual and now, 90)
        assert now[1] == now[0] and now[-1] == pytest.approx(usual, rel=0.02)
    finally:
        admin.api.post(f"/fairshare/boosts/{boost['id']}/end")
