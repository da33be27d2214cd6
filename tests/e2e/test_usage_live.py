"""Usage, efficiency and the group's queue, against what the real Slurm and a real Prometheus say."""

import re
import time
from collections import Counter

import pytest
from harness.accounting import copy_across_midnight, sacct_seconds, stamp
from harness.jobs import UNTIL_GO, cancelling, sbatch
from harness.prometheus import gpu_metrics, prometheus
from harness.sandbox import script
from harness.waiting import wait_for
from playwright.sync_api import expect

DAY = 86400
BUSY = """python3 -c 'import time; held = b"x" * (200 << 20); start = time.time()
while time.time() < start + 2.5: pass'"""


def our_seconds(person, **period):
    usage = person.api.get("/usage", group=person.group, **period)
    rows = [usage | {"name": "all"}, *usage["members"], *usage["partitions"]]
    return tuple(+Counter({row["name"]: round(row[key] * 3600) for row in rows}) for key in ("gpu_hours", "cpu_hours"))


def await_run_time(person, job, seconds):
    wait_for(lambda: (person.api.get(f"/jobs/{job}")["run_seconds"] or 0) >= seconds)


def finished(person, job, measure):
    def find():
        jobs = person.api.get("/usage/efficiency")["finished"]
        return next((each for each in jobs if each["id"] == job and each[measure] is not None), None)

    return wait_for(find, what=lambda: person.api.get("/usage/efficiency"))


def test_hours_equal_a_sum_from_sacct_and_efficiency_is_what_slurm_gathered(sandbox, person):
    member = sandbox.add_person(person.group)
    midnight = int(time.time()) // DAY * DAY
    start = midnight - DAY
    with cancelling(sandbox, person, member):
        running = sbatch(member, "sleep 600", "-N 2 --gpus-per-node=3 -p interactive")
        requeued = sbatch(person, "sleep 600", "--gpus=5 --requeue")
        suspended = sbatch(member, UNTIL_GO, "--gpus=1")
        typed = sbatch(person, BUSY, "--gres=gpu:a100:2 -c 2 --mem=1000M -t 1 --acctg-freq=task=1")
        sbatch(member, "sleep 1", "-a 1-2 -c 4")
        await_run_time(person, requeued, 1)
        member.api.await_state(f"/jobs/{suspended}", "RUNNING")
        sandbox.run("sh", "-c", f"scontrol requeue {requeued} && scontrol suspend {suspended}")
        person.api.await_state(f"/jobs/{typed}", "COMPLETED")
        sandbox.run("scontrol", "resume", suspended)
        member.run("touch", "go")
        wait_for(
            lambda: sandbox.run("scontrol", "update", f"job={requeued}", "StartTime=now", check=False).returncode == 0
        )
        used = finished(person, typed, "memory_percent")
        overnight = copy_across_midnight(sandbox, typed, midnight)
        member.api.await_state(f"/jobs/{suspended}", "COMPLETED")
        wait_for(lambda: (now := person.api.get(f"/jobs/{requeued}"))["earlier_runs"] and now["run_seconds"])

        def both(begin, end):
            period = {"from": stamp(begin) + "Z", "to": stamp(end) + "Z"}
            return our_seconds(person, **period), sacct_seconds(sandbox, person.group, begin, end)

        now = int(time.time())
        for period in [(start, now), (start, midnight), (midnight, now)]:
            wait_for(lambda p=period: (pair := both(*p))[0] == pair[1], what=lambda p=period: both(*p))
        assert person.api.get(f"/jobs/{running}")["state"] == "RUNNING"

    def whole_days():
        return our_seconds(person), sacct_seconds(sandbox, person.group, start, int(time.time()) + 1)

    wait_for(lambda: (pair := whole_days())[0] == pair[1], what=whole_days)
    usage = person.api.get("/usage")
    assert usage["gpu_types"] == [{"name": "a100", "gpu_hours": usage["gpu_hours"]}]
    assert usage["jobs_started"] == 8
    assert round(usage["days"][0]["gpu_hours"] * 3600) == 2000 and usage["days"][0]["mean_wait_seconds"] == 2000

    elapsed, cpu_time = sandbox.run("sacct", "-nP", "-j", typed, "-o", "ElapsedRaw,TotalCPU").splitlines()[0].split("|")
    assert used["cpu_percent"] == pytest.approx(float(cpu_time.split(":")[1]) / (2 * int(elapsed)) * 100, abs=0.2)
    assert 20 < used["memory_percent"] < 30
    assert used["time_percent"] == pytest.approx(int(elapsed) / 60 * 100, abs=0.1)
    assert used["gpu_percent"] is used["gpu_peak_percent"] is used["gpu_memory_bytes"] is None
    assert f"{used['memory_percent']:g}%" in person.visitor().get(f"/jobs/{typed}").text
    copied = finished(person, overnight, "cpu_percent")
    expected = (None, None) if sandbox.info["slurm"] == "22.05" else (75, 30 << 30)
    assert (copied["gpu_peak_percent"], copied["gpu_memory_bytes"]) == expected


def test_a_new_group_gets_sensible_pages_and_its_lead_cancels_from_the_queue(sandbox, person, open_page):
    usage = person.api.get("/usage", group=person.group)
    assert (usage["gpu_hours"], usage["days"], usage["mean_wait_seconds"]) == (0, [], None)
    page = open_page(person)
    for path, words in [("", "ran in this period"), ("/efficiency", "ended in this period"), ("/queue", "is running")]:
        page.goto(f"/usage{path}")
        expect(page.get_by_text(f"No job of {person.group} {words}")).to_be_visible()

    member = sandbox.add_person(person.group)
    sandbox.run("sacctmgr", "-i", "modify", "account", person.group, "set", "GrpTRES=gres/gpu=4")
    with cancelling(sandbox, member):
        running = sbatch(member, "sleep 600", "--gpus=3")
        member.api.await_state(f"/jobs/{running}", "RUNNING")
        waiting = sbatch(member, "sleep 600", "--gpus=2")
        queue = wait_for(lambda: (now := person.api.get("/usage/queue"))["gpu_limit"] and now)
        assert (queue["gpus_in_use"], queue["gpu_limit"], queue["waiting_gpus"]) == (3, 4, 2)
        assert [job["id"] for job in queue["items"]] == [running, waiting]
        page.reload()
        expect(page.get_by_text("3 of 4")).to_be_visible()
        page.get_by_label(f"Select job {running}").check()
        page.get_by_role("button", name="Cancel selected").click()
        expect(page.get_by_text("Cancelled 1 job.")).to_be_visible()
        expect(page.get_by_role("heading", name=f"Queue of {person.group}")).to_be_visible()
        assert member.api.get(f"/jobs/{running}")["state"] == "CANCELLED"
    cluster = wait_for(lambda: (now := sandbox.admin.api.get("/usage/cluster"))["points"] and now)
    assert 0 <= cluster["gpu_percent"] <= 100 and person.group in [group["name"] for group in cluster["groups"]]


@pytest.mark.slow
def test_prometheus_tells_how_busy_gpus_are_and_owner_and_lead_hear_of_idle_ones(sandbox, person):
    metrics = []

    def doctor():
        return re.search(r".*Prometheus.*(\n  .*)?", sandbox.run("gatehouse", "doctor", check=False).stdout)[0]

    def running(viewer):
        return {job["id"]: job for job in viewer.api.get("/usage/efficiency")["running"]}

    with prometheus(sandbox, metrics):
        assert "has no value of DCGM_FI_DEV_GPU_UTIL" in doctor()
        owner, other = sandbox.add_person(person.group), sandbox.add_person(person.group)
        with cancelling(sandbox, owner):
            jobs = [sbatch(owner, "sleep 600", f"--gpus={n} -w gpu{node}") for node, n in enumerate([2, 1, 1, 1], 1)]
            half_idle, marked, unmeasured, on_unmapped_mig = jobs
            for job in jobs:
                owner.api.await_state(f"/jobs/{job}", "RUNNING")
            held = [re.search(r"IDX:(\d)", sandbox.run("scontrol", "-d", "show", "job", job))[1] for job in jobs]
            metrics += [
                *gpu_metrics(f'Hostname="gpu1.example.org",gpu="{held[0]}"', 90, 30720),
                *gpu_metrics(f'hostname="gpu1",gpu="{int(held[0]) + 1}"', 0, 0),
                *gpu_metrics(f'hostname="127.0.0.5:9400",gpu="5",GPU_I_ID="1",hpc_job="{marked}"', 70, 1024),
                *gpu_metrics('hostname="127.0.0.5:9400",gpu="5",GPU_I_ID="2",hpc_job="0"', 0, 0),
                *gpu_metrics('hostname="127.0.0.6:9400",gpu="5",GPU_I_ID="1",hpc_job="0"', 0, 0),
                *gpu_metrics(f'hostname="gpu3",gpu="{held[2]}"', 9223372036854775794, 0),  # DCGM's "no value"
                *gpu_metrics(f'hostname="gpu4",gpu="{held[3]}",GPU_I_ID="3"', 0, 0),
            ]
            wait_for(lambda: (now := running(person)).get(half_idle, {}).get("idle_gpus") and marked in now)
            seen = {
                id: (job["gpu_percent"], job["gpu_memory_bytes"], job["idle_gpus"])
                for id, job in running(owner).items()
            }
            assert seen == {half_idle: (45, 30 << 30, 1), marked: (70, 1 << 30, 0)}
            assert doctor().startswith("ok")
            assert running(other)[half_idle]["idle_gpus"] is None
            assert "has not used 1 of its 2 GPUs" in person.visitor().get("/usage/queue").text
            for reader in (owner, person):
                sandbox.mail.await_one(reader.email, "hold idle GPUs")

            script("stop", "prometheus")
            assert "Prometheus does not answer" in doctor()
            visitor = owner.visitor()
            wait_for(lambda: "cannot be read just now" in visitor.get("/usage/efficiency").text)
        assert finished(owner, half_idle, "gpu_percent")["gpu_percent"] == 45
        for job in unmeasured, on_unmapped_mig:
            assert finished(owner, job, "run_seconds")["gpu_percent"] is None
        assert [len(sandbox.mail.to(reader.email, "hold idle GPUs")) for reader in (owner, person, other)] == [1, 1, 0]
