"""Where one of Slurm's own commands has an answer, the portal's is the same."""

import collections
import csv
import random
import time

import pytest
from harness.fairshare import await_controller
from harness.jobs import UNTIL_GO, await_explanation, await_known, cancelling, ids, sbatch
from harness.sandbox import script, unique
from harness.waiting import wait_for

SETTINGS = """
s/^GresTypes=gpu/&,shard/
s/Gres=gpu:a100:8/&,shard:16/
$a PreemptType=preempt/partition_prio
$a PreemptMode=CANCEL
$a PartitionName=urgent Nodes=gpu4 PriorityTier=9
"""
SHARDS_PER_GPU = 2


def restart_slurm(sandbox):
    daemons = ["slurmctld", "gpu1", "gpu2", "gpu3", "gpu4"]
    for verb in ("stop", "start"):
        for daemon in daemons:
            script(verb, daemon)
    await_controller(sandbox)
    wait_for(lambda: set(sandbox.run("sinfo", "-ho", "%T").split()) == {"idle"})
    sandbox.await_cluster()


@pytest.fixture(scope="module")
def varied_cluster(running_sandbox):
    """With shards and preemption."""
    sandbox, shell = running_sandbox, ["sh", "-ec"]
    sandbox.run(*shell, "cd /etc/slurm; cp slurm.conf slurm.usual; cp gres.conf gres.usual")
    try:
        sandbox.run("sed", "-i", SETTINGS, "/etc/slurm/slurm.conf")
        sandbox.run("tee", "-a", "/etc/slurm/gres.conf", stdin="NodeName=gpu[1-4] Name=shard Count=16\n")
        restart_slurm(sandbox)
        wait_for(lambda: "urgent" in str(sandbox.admin.api.get("/cluster")))
        yield
    finally:
        sandbox.run(*shell, "cd /etc/slurm; cat slurm.usual >slurm.conf; cat gres.usual >gres.conf")
        restart_slurm(sandbox)


def sacct(sandbox, person):
    """Each record, with its seconds and GPUs. 22.05 starts the record after a resize where the one before it starts."""
    columns = "JobID,State,Account,Submit,Start,ElapsedRaw,AllocTRES"
    printed = sandbox.run("env", "SLURM_TIME_FORMAT=%s", "sacct", "-XDP", "-u", person.name, "-o", columns)
    records = list(csv.DictReader(printed.splitlines(), delimiter="|"))
    for each in records:
        tres = dict(pair.split("=") for pair in each["AllocTRES"].split(",") if pair)
        overlap = max(int(each["Submit"]) - int(each["Start"]), 0) if each["Start"].isdigit() else 0
        each["seconds"] = int(each["ElapsedRaw"]) - overlap
        each["gpus"] = int(tres.get("gres/gpu", 0)) + int(tres.get("gres/shard", 0)) / SHARDS_PER_GPU
    return records


def await_run(person, job, seconds):
    wait_for(lambda: (person.api.get(f"/jobs/{job}")["run_seconds"] or 0) >= seconds)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_mix_of_jobs_has_the_states_run_times_accounts_and_gpu_hours_of_sacct(sandbox, varied_cluster, person, seed):
    dice, others = random.Random(seed), "-x gpu4"
    second = sandbox.add_person().group
    sandbox.admin.api.post(f"/groups/{second}/members", 201, username=person.name)
    sandbox.settle()

    def start(body, *options):
        return sbatch(person, body, f"-A {dice.choice([person.group, second])}", *options)

    def brief():
        return f"sleep {dice.randint(1, 3)}; exit {dice.choice([0, 0, 3])}"

    def gpus():
        return f"--gres=gpu:{dice.randint(1, 2)}"

    with cancelling(sandbox, person):
        suspended, requeued = start(UNTIL_GO, gpus(), others), start(UNTIL_GO, gpus(), others)
        resized = start(UNTIL_GO, "-N3", gpus(), others)
        preempted = start(UNTIL_GO, gpus(), "-w gpu4 --no-requeue")
        start(brief(), f"--array=1-{dice.randint(2, 4)}", gpus(), others)
        start("sleep 4", f"--gres=shard:{dice.randint(1, 2)}", others)
        start(brief(), gpus(), others, ":", gpus(), others)
        for job in (suspended, requeued, resized, preempted):
            await_run(person, job, 2)
        sandbox.run("scontrol", "suspend", suspended)
        sandbox.run("scontrol", "requeue", requeued)
        sandbox.run("scontrol", "update", f"jobid={resized}", f"numnodes={dice.randint(1, 2)}")
        start(brief(), "-p urgent --exclusive -t 1")
        paused = person.api.await_state(f"/jobs/{suspended}", "SUSPENDED")["run_seconds"]
        wait_for(lambda: person.api.get(f"/jobs/{resized}")["earlier_runs"])
        await_run(person, resized, 3)
        assert person.api.get(f"/jobs/{suspended}")["run_seconds"] == paused
        sandbox.run("scontrol", "resume", suspended)
        wait_for(
            lambda: sandbox.run("scontrol", "update", f"jobid={requeued}", "starttime=now", check=False).returncode == 0
        )
        person.api.await_state(f"/jobs/{requeued}", "RUNNING", timeout=60)
        person.run("touch", "go")
        wait_for(lambda: not sandbox.run("squeue", "-hu", person.name), 60)

    def differences():
        records, found, hours = sacct(sandbox, person), [], collections.Counter()
        for each in records:
            hours[each["Account"]] += each["gpus"] * each["seconds"]
        for label, each in {each["JobID"]: each for each in sorted(records, key=lambda r: int(r["Submit"]))}.items():
            job = person.api.request("GET", f"/jobs/{label}").json()
            theirs = (each["State"].split()[0], each["seconds"], each["Account"])
            ours = (job.get("state"), job.get("run_seconds"), job.get("group"))
            found += [(label, theirs, ours)] * (theirs != ours)
        for account, seconds in hours.items():
            ours = person.api.get("/usage", group=account)["gpu_hours"] * 3600
            found += [(account, seconds, ours)] * (abs(ours - seconds) > 0.51)  # a shard's half second is rounded
        return found

    wait_for(lambda: not differences(), 60, differences)
    assert {"RESIZING", "REQUEUED", "PREEMPTED", "COMPLETED"} <= {each["State"] for each in sacct(sandbox, person)}


@pytest.mark.every_slurm
def test_gpus_whose_shards_are_in_use_are_not_free(sandbox, varied_cluster, person):
    def used():
        return next(node for node in person.api.get("/cluster")["nodes"] if node["name"] == "gpu2")["gpus"][0]["used"]

    with cancelling(sandbox, person):
        job = sbatch(person, "sleep 600", "--array=1-8 --gres=shard:2 -w gpu2")
        wait_for(lambda: used() == 8, what=used)
        assert person.api.await_state(f"/jobs/{job}_1", "RUNNING")["shards"] == 2
    wait_for(lambda: used() == 0)


@pytest.mark.every_slurm
def test_a_heterogeneous_job_is_one_job_with_parts_and_one_mail(sandbox, varied_cluster, person):
    job = sbatch(person, "echo once; exit 3", "--gres=gpu:1 : --gres=gpu:2")
    wait_for(lambda: {part["state"] for part in person.api.get(f"/jobs/{job}")["parts"]} == {"FAILED"})
    whole = person.api.get(f"/jobs/{job}")
    assert [(part["id"], part["gpus"]) for part in whole["parts"]] == [(f"{job}+0", 1), (f"{job}+1", 2)]
    assert (whole["gpus"], whole["exit_code"], ids(person, user=person.name)) == (3, 3, [job])
    assert [person.api.get(f"/jobs/{job}+{n}")["gpus"] for n in (0, 1)] == [1, 2]
    assert person.api.get(f"/jobs/{job}+1/log")["text"] == "once\n"
    assert person.api.get(f"/jobs/{int(job) + 1}")["id"] == f"{job}+1"
    assert "3 GPUs" in person.visitor().get("/jobs").text
    later = sbatch(person, "exit 1")
    sandbox.mail.await_one(person.email, f"Job {later} ")
    assert len(sandbox.mail.to(person.email, "failed")) == 2


@pytest.mark.every_slurm
def test_a_job_without_an_account_is_charged_to_the_users_default(sandbox, admin, person):
    later = sandbox.add_person().group
    admin.api.post(f"/groups/{later}/members", 201, username=person.name)
    sandbox.settle()
    sandbox.run("sacctmgr", "-i", "modify", "user", person.name, "set", f"defaultaccount={later}")
    wait_for(lambda: person.api.get(f"/jobs/{sbatch(person, 'true')}")["group"] == later)
    assert person.api.post("/jobs/preview", script="#!/bin/sh\ntrue\n")["group"] == later
    assert person.api.get(f"/jobs/{person.api.submit('true')}")["group"] == later
    app = person.api.post("/apps", 201, kind="service", command="true")
    assert app["group"] == later
    person.api.delete(f"/apps/{app['id']}")


def test_an_array_with_a_long_list_of_tasks_has_them_all(sandbox, person):
    with cancelling(sandbox, person):
        job = sbatch(person, "true", "-H --array=" + ",".join(str(n * n) for n in range(1, 32)))
        assert person.api.get(f"/jobs/{job}")["tasks"]["total"] == 31
        assert person.api.get(f"/jobs/{job}_961")["output_path"].endswith(f"slurm-{job}_961.out")
        cancelled = person.visitor().post(f"/jobs/{job}_961/cancel")
        assert cancelled.ok and "The job is cancelled" in cancelled.text


def test_limits_that_differ_by_partition_are_told_apart(sandbox, person):
    for partition, gpus in [("compute", 4), ("interactive", 1)]:
        where = [f"account={person.group}", f"partition={partition}"]
        sandbox.run("sacctmgr", "-i", "add", "user", person.name, *where, f"GrpTRES=gres/gpu={gpus}")
    with cancelling(sandbox, person):
        for options in ["-p compute --gpus=3", "-p interactive --gpus=1"]:
            person.api.await_state(f"/jobs/{sbatch(person, 'sleep 600', options)}", "RUNNING")
        await_explanation(person, sbatch(person, "true", "-p compute --gpus=2"), "3 of a limit of 4 GPUs in compute")
        await_explanation(person, sbatch(person, "true", "-p interactive --gpus=1"), "1 of a limit of 1 GPU in inter")


def log_of(person, job):
    person.api.await_state(f"/jobs/{job}", "COMPLETED")
    return person.api.get(f"/jobs/{job}/log")["text"]


def test_a_log_is_found_behind_the_users_own_link(sandbox, person):
    scratch = f"/tmp/{unique('scratch')}"
    person.run("sh", "-c", f"mkdir {scratch} && ln -s {scratch} scratch")
    assert log_of(person, sbatch(person, "echo linked", "-o scratch/x-%j.out")) == "linked\n"


@pytest.mark.parametrize(
    "pattern", ["%N", "%N-%j", "%4j-%J-%A-%a-%b", "%n-%2t-%s-%u-%x", "%%-%j", r"\%j-%x", "%j-%z[a]*"]
)
@pytest.mark.parametrize("array", ["", "--array=13"])
def test_a_log_is_the_file_that_slurm_wrote(person, pattern, array):
    job = sbatch(person, "echo written", f"-J sample {array} -o log-{pattern}.out")
    label = f"{job}_13" if array else job
    await_known(person, label)
    assert log_of(person, label) == "written\n", person.run("ls")


def test_a_requeued_job_shows_its_last_runs_log(sandbox, person):
    with cancelling(sandbox, person):
        job = sbatch(person, "echo first run; sleep 600")
        wait_for(lambda: person.api.get(f"/jobs/{job}/log")["text"])
        sandbox.run("scontrol", "requeuehold", job)
        wait_for(lambda: (now := person.api.get(f"/jobs/{job}"))["state"] == "PENDING" and now["restarts"])
        assert "first run" in person.api.get(f"/jobs/{job}/log")["text"]
        person.api.post(f"/jobs/{job}/cancel")
        person.api.await_state(f"/jobs/{job}", "CANCELLED")
        assert "first run" in person.visitor().get(f"/jobs/{job}").text


def test_a_log_that_a_later_job_overwrote_is_not_taken_for_the_first_ones(person):
    first = sbatch(person, "echo mine; exit 1", "-o train.log")
    person.api.await_state(f"/jobs/{first}", "FAILED")
    second = sbatch(person, "echo CUDA out of memory; exit 1", "-o train.log")
    await_explanation(person, second, "CUDA")
    assert "CUDA" not in person.api.get(f"/jobs/{first}")["explanation"]
    assert f"A later job, {second}" in person.api.get(f"/jobs/{first}/log", 409)["error"]["message"]
    assert "has overwritten" in person.visitor().get(f"/jobs/{first}").text


def test_a_drained_node_shows_soon_after_an_outage_and_is_named_as_the_reason(sandbox, person):
    def state():
        return next(node for node in person.api.get("/cluster")["nodes"] if node["name"] == "gpu4")["state"]

    with sandbox.without("slurmctld"):
        stopped = time.monotonic()
        wait_for(lambda: time.monotonic() - stopped > 5)  # the outage is the input: a read must span it
    sandbox.run("scontrol", "update", "nodename=gpu4", "state=drain", "reason=sample")
    try:
        with cancelling(sandbox, person):
            wait_for(lambda: state() == "DRAINED", 20)
            [warning] = person.api.post("/jobs/preview", script="#!/bin/sh\n#SBATCH -N4\n")["warnings"]
            assert "down or drained" in warning
            await_explanation(person, sbatch(person, "true", "-N 4"), "drained")
    finally:
        # Until the node has registered again, the controller does it and yet reports an error.
        sandbox.run("scontrol", "update", "nodename=gpu4", "state=resume", check=False)
        wait_for(lambda: state() == "IDLE", 60)
