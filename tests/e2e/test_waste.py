"""Waste, the idle-GPU policy, caps on members, and the monthly statement."""

import contextlib
import csv
import io
import sqlite3
import time
from datetime import UTC, datetime, timedelta

import pytest
from harness.accounting import copy_across_midnight, sacct_seconds
from harness.data_folder import writing
from harness.jobs import await_explanation, cancelling, sbatch
from harness.peopled_portal import PeopledPortal
from harness.prometheus import gpu_metrics, prometheus
from harness.sandbox import script
from harness.services import configured
from harness.slurm_says import audited, scontrol_field
from harness.waiting import wait_for


@pytest.mark.slow
@pytest.mark.every_slurm
def test_an_idle_job_is_warned_and_cancelled_and_no_other_is(sandbox, admin, person):
    exempt, metrics = sandbox.add_person(person.group), []
    policy = f"idle_exempt = qos:high user:{exempt.name}\nidle_grace = 8s\nidle_policy ="

    def state(job):
        return scontrol_field(sandbox, "JobState", "job", job)

    def deeds(job):
        rows = sandbox.sql("SELECT action FROM audit WHERE subject = ? AND action GLOB 'job.idle_*'", f"job {job}")
        return [action.removeprefix("job.idle_") for (action,) in rows]

    with prometheus(sandbox, metrics, f"{policy} dry_run") as use, cancelling(sandbox, person, exempt):
        readings = {"idle": [0, 0], "busy": [80], "half-idle": [0, 60], "needed": [0], "unread": [None]}
        readings |= {"half-read": [0, None], "exempt": [0]}
        jobs = {}
        for name, percents in readings.items():
            jobs[name] = sbatch(
                exempt if name == "exempt" else person, "sleep 600", f"--gpus={len(percents)} -N1 -J {name}"
            )
            person.api.await_state(f"/jobs/{jobs[name]}", "RUNNING")
            for percent in [each for each in percents if each is not None]:
                metrics += gpu_metrics(
                    f'hostname="gpu1",gpu="{100 + len(metrics)}",hpc_job="{jobs[name]}"', percent, 1024
                )
        wait_for(lambda: deeds(jobs["idle"]) == ["would_warn", "would_cancel"], 60)
        assert state(jobs["idle"]) == "RUNNING" and not sandbox.mail.to(person.email, "will be cancelled")
        assert "Would cancel" in admin.visitor().get("/usage/waste").text

        waste = person.api.get("/usage/waste")
        assert waste["items"][0]["id"] == jobs["idle"] and jobs["unread"] not in [each["id"] for each in waste["items"]]
        busy = next(each for each in waste["items"] if each["id"] == jobs["busy"])
        assert busy["wasted_gpu_hours"] == pytest.approx(busy["gpu_hours"] * 0.2, abs=1e-4)
        assert [each["name"] for each in waste["people"]] == [person.name, exempt.name]
        assert "Use of its GPUs" in person.visitor().get(f"/jobs/{jobs['busy']}").text

        use(f"{policy} cancel")
        sandbox.mail.await_one(person.email, f"Job {jobs['needed']} will be cancelled")
        assert "I need it" in person.visitor().get(f"/jobs/{jobs['needed']}").text
        person.api.post(f"/jobs/{jobs['needed']}/keep")

        # While there are no readings the warning is void, and it starts again after them.
        wait_for(lambda: "warned" in deeds(jobs["idle"]))
        script("stop", "prometheus")
        wait_for(lambda: not sandbox.sql("SELECT 1 FROM idle_warning WHERE state = 'warned'"))
        assert state(jobs["idle"]) == "RUNNING"
        script("start", "prometheus")
        cancelled = person.api.await_state(f"/jobs/{jobs['idle']}", "CANCELLED", timeout=60)
        assert cancelled["cancelled_by"] == "the idle-GPU policy" and state(jobs["idle"]) == "CANCELLED"
        wait_for(lambda: deeds(jobs["idle"])[2:] == ["warned", "warned", "cancelled"], what=lambda: deeds(jobs["idle"]))
        for name in readings.keys() - {"idle"}:
            assert state(jobs[name]) == "RUNNING", name
            assert name == "needed" or not deeds(jobs[name]), name


@pytest.mark.every_slurm
def test_a_lead_caps_a_member_and_cannot_lift_an_admins_cap(sandbox, admin, person):
    member = sandbox.add_person(person.group)
    where = [f"user={member.name}", f"account={person.group}"]

    def cap(who, status=200, **gpus):
        who.api.post("/usage/queue/caps", status, group=person.group, user=member.name, **gpus)
        return sandbox.run("sacctmgr", "-nP", "show", "associations", *where, "format=GrpTRES")

    assert cap(member, 403, gpus=9) == ""
    assert cap(person, gpus=2) == "gres/gpu=2"
    with cancelling(sandbox, member):
        sbatch(member, "sleep 600", "--gpus=2")
        second = sbatch(member, "true", "--gpus=1")
        wait_for(lambda: scontrol_field(sandbox, "Reason", "job", second) == "AssocGrpGRES")
        await_explanation(member, second, "2 GPUs")
    assert member.api.get("/usage/queue")["caps"] == [{"user": member.name, "partition": None, "gpus": 2}]
    assert [cap(person, gpus=6), cap(person)] == ["gres/gpu=6", ""]
    assert cap(admin, gpus=4) == cap(person, 403) == cap(person, 403, gpus=5) == "gres/gpu=4"
    assert [cap(person, gpus=1), cap(person), cap(person, 403), cap(admin)] == [
        "gres/gpu=1",
        "gres/gpu=4",
        "gres/gpu=4",
        "",
    ]
    sandbox.run("sacctmgr", "-i", "modify", "user", "where", f"name={member.name}", "set", "GrpTRES=gres/gpu=3,cpu=9")
    assert cap(person, 403) == "cpu=9,gres/gpu=3"
    assert audited(sandbox, "group.member_capped", person.group).count("admin") == 2


@pytest.mark.every_slurm
def test_a_statement_equals_sacct_and_goes_to_the_leads(sandbox, person):
    member = sandbox.add_person(person.group)
    this_month = datetime.now(UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    last_month = (this_month - timedelta(days=1)).replace(day=1)
    person.api.post("/usage/statement/grant", group=person.group, grant="=Sample 2031")
    member.api.post("/usage/statement/grant", 403, group=person.group, grant="Other")
    jobs = [sbatch(person, "sleep 2", "--gpus=3 -c 2"), sbatch(member, "sleep 1", "-a 1-2 --gpus=1")]
    wait_for(lambda: all(person.api.get(f"/jobs/{job}")["is_over"] for job in jobs))
    wait_for(lambda: sandbox.run("sacct", "-nX", "-j", ",".join(jobs), "-o", "State").split() == ["COMPLETED"] * 3)
    copy = copy_across_midnight(sandbox, jobs[0], int(this_month.timestamp()))
    wait_for(lambda: person.api.request("GET", f"/jobs/{copy}").ok)
    with (
        contextlib.closing(sqlite3.connect(sandbox.folder / "gatehouse/gatehouse.db", timeout=10)) as database,
        database,
    ):
        database.execute("REPLACE INTO statement_month (begins_at) VALUES (?)", [int(last_month.timestamp())])
    with configured(sandbox, "portal", "[usage]\ngpu_hour_price = 1.5\ncpu_hour_price = 0.25\ncurrency = EUR"):
        for begin, end in [(this_month, time.time() + 60), (last_month, this_month.timestamp())]:
            month = {"group": person.group, "month": begin.strftime("%Y-%m")}
            gpu, cpu = sacct_seconds(sandbox, person.group, begin.timestamp(), end)
            statement = member.api.get("/usage/statement", **month)
            lines = {line["name"]: line for line in [*statement["members"], statement | {"name": "all"}]}
            assert lines.keys() == gpu.keys() - {"compute"}
            for name, line in lines.items():
                assert (round(line["gpu_hours"] * 3600), round(line["cpu_hours"] * 3600)) == (gpu[name], cpu[name])
                assert float(line["cost"]) == pytest.approx((gpu[name] * 1.5 + cpu[name] * 0.25) / 3600, abs=0.011)
            text = member.api.request("GET", "/usage/statement/export", params=month).content.decode("utf-8-sig")
            rows = list(csv.DictReader(io.StringIO(text)))
            assert sum(round(float(row["gpu_hours"]) * 3600) for row in rows) == gpu["all"]
            assert {row["grant"] for row in rows} == {"'=Sample 2031"}
        assert gpu["all"] == 3000 and [row["id"] for row in rows] == [copy]
        mail = sandbox.mail.await_one(person.email, f"Statement of {person.group} for {last_month:%B %Y}", timeout=180)
        assert "In all: 0.83 GPU-hours, 0.56 CPU-hours, 1.39 EUR" in mail.get_body(("plain",)).get_content()
    assert not sandbox.mail.to(member.email, "Statement of")
    assert member.api.get("/usage/statement", 422, month="March")["error"]["field"] == "month"


def test_someone_in_no_group_gets_no_jobs_that_have_no_account(tmp_path):
    with PeopledPortal(tmp_path).running() as portal:
        now = int(time.time())
        with writing(portal.data / "mirror.db") as mirror:
            mirror.execute(
                "INSERT INTO job (cluster, job_id, submitted_at, base_id, label, name, username, account, partition, state,"
                " reason, is_over, nodes, node_count, cpus, gpus, memory_bytes, started_at, ended_at, folder, output_path,"
                " error_path, seen_round) VALUES ('c', 1, :at, 1, '1', 'job', 'stranger', '', 'p', 'COMPLETED', '', 1, 'n',"
                " 1, 1, 1, 1, :at, :at + 1, '', '', '', 0)",
                {"at": now},
            )
        api = portal.add_member().api
        assert api.get("/usage/statement")["members"] == []
        assert "stranger" not in api.request("GET", "/usage/statement/export").text
