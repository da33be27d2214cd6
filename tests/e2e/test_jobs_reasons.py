import json
import time

import pytest
from harness.agent import call_agent, refusal
from harness.jobs import await_explanation, cancelling, ids, sbatch
from harness.waiting import wait_for

WHOLE_PARTITION = "-N2 --gpus-per-node=8 -p interactive -t 30"


def test_a_groups_limit_is_explained_with_who_uses_it_and_nobody_else(sandbox, person, carol):
    colleague = sandbox.add_person(person.group)
    sandbox.run("sacctmgr", "-i", "modify", "account", person.group, "set", "GrpTRES=gres/gpu=4")
    with cancelling(sandbox, person, colleague, carol):
        for user, gpus in ((carol, 2), (colleague, 3), (person, 1)):
            user.api.await_state(f"/jobs/{sbatch(user, 'sleep 600', f'--gpus={gpus}')}", "RUNNING")
        waiting, hopeless = sbatch(person, "true", "--gpus=2"), sbatch(person, "true", "--gpus=5")
        assert await_explanation(person, waiting, "a limit of 4") == (
            f"Waiting: the group {person.group} is using 4 of a limit of 4 GPUs ({colleague.name} 3, {person.name} 1),"
            " and this job needs 2 GPUs. It can start when enough of those jobs end."
        )
        await_explanation(person, hopeless, f"asks for 5 GPUs, and the group {person.group} may have at most 4 GPUs")


def test_a_limit_shared_with_another_group_gives_the_total_but_no_stranger(sandbox, person, carol):
    qos = f"q{person.name}"
    sandbox.run("sacctmgr", "-i", "add", "qos", qos, "GrpTRES=gres/gpu=3")
    sandbox.run("sacctmgr", "-i", "modify", "user", f"{person.name},carol", "set", f"qos+={qos}")
    try:
        with cancelling(sandbox, person, carol):
            for user, gpus in ((carol, 2), (person, 1)):
                user.api.await_state(f"/jobs/{sbatch(user, 'sleep 600', f'--gpus={gpus} -q {qos}')}", "RUNNING")
            waiting = sbatch(person, "true", f"--gpus=1 -q {qos}")
            for viewer in (person, sandbox.admin):
                await_explanation(viewer, waiting, f"using 3 of a limit of 3 GPUs under QOS {qos} ({person.name} 1),")
    finally:
        sandbox.run("sacctmgr", "-i", "delete", "qos", qos)


def test_a_place_in_line_counts_other_groups_jobs_without_naming_them(sandbox, person):
    stranger = sandbox.add_person()
    with cancelling(sandbox, person, stranger):
        stranger.api.await_state(f"/jobs/{sbatch(stranger, 'sleep 600', WHOLE_PARTITION)}", "RUNNING")
        first = sbatch(stranger, "true", WHOLE_PARTITION)
        sbatch(stranger, "true", WHOLE_PARTITION, "-a 1-2")
        last = sbatch(person, "true", WHOLE_PARTITION, "--nice=100000")  # more than fair-share and age can give
        await_explanation(stranger, first, "It needs 16 GPUs, and interactive has 0 free.")
        await_explanation(person, last, "behind 3 jobs with higher priority in interactive")
        assert person.api.get(f"/jobs/{last}")["jobs_ahead"] == 3


@pytest.mark.slow
def test_slurms_estimate_of_the_start_is_passed_on(sandbox, person):
    with cancelling(sandbox, person):
        sbatch(person, "sleep 600", WHOLE_PARTITION)
        waiting = sbatch(person, "true", WHOLE_PARTITION)
        await_explanation(person, waiting, "Slurm expects it to start in about", timeout=90)
        assert person.api.get(f"/jobs/{waiting}")["expected_at"]


def test_a_dependency_is_named_only_within_the_group(sandbox, person, carol):
    with cancelling(sandbox, person, carol):
        first, foreign = sbatch(person, "exit 1", "--hold"), sbatch(carol, "true", "--hold")
        second = sbatch(person, "true", f"-d afterok:{first}")
        third = sbatch(person, "true", f"-d afterany:{foreign}")
        await_explanation(person, second, f"Waiting for job {first} (pending) to succeed.")
        await_explanation(person, third, "Waiting for a job outside this group to end.")
        person.api.post(f"/jobs/{first}/release")
        await_explanation(person, second, f"never start: it waits for job {first} (failed) to succeed")


def test_maintenance_that_the_time_limit_runs_into_is_explained(sandbox, person):
    reservation = ["reservation=upgrade", "start=now+2hours", "duration=60", "user=root", "flags=maint", "nodes=ALL"]
    sandbox.run("scontrol", "create", *reservation)
    try:
        with cancelling(sandbox, person):
            explanation = await_explanation(person, sbatch(person, "true", "-t 3:00:00"), "run into maintenance")
            assert "time limit of 3 h" in explanation and "lasts 1 h" in explanation
            person.api.await_state(f"/jobs/{sbatch(person, 'true', '-t 30')}", "COMPLETED")
    finally:
        sandbox.run("scontrol", "delete", "reservation=upgrade")


def test_too_much_time_for_the_partition_is_explained(sandbox, person):
    with cancelling(sandbox, person):
        await_explanation(
            person, sbatch(person, "true", "-p interactive -t 5:00:00"), "5 h, and interactive allows 4 h"
        )


def test_a_failure_says_how(sandbox, alice, bob):
    cuda = sbatch(bob, "echo 'torch.OutOfMemoryError: CUDA out of memory.' >&2; exit 1", "-e %j.err")
    missing, crashed = sbatch(bob, "no-such-command"), sbatch(bob, "kill -SEGV $$")
    await_explanation(bob, cuda, "exit code 1. The log shows CUDA out of memory")
    assert alice.api.get(f"/jobs/{cuda}")["explanation"] == "Failed with exit code 1."
    await_explanation(bob, missing, "exit code 127: a command was not found")
    await_explanation(bob, crashed, "signal 11 (SIGSEGV)")


def test_a_node_failure_is_not_blamed_on_the_job(sandbox, person):
    job = sbatch(person, "sleep 600", "-w gpu2 --no-requeue")
    person.api.await_state(f"/jobs/{job}", "RUNNING")
    sandbox.run("scontrol", "update", "node=gpu2", "state=down", "reason=test")
    try:
        assert "gpu2" in await_explanation(person, job, "node failure")
    finally:
        sandbox.run("scontrol", "update", "node=gpu2", "state=resume", check=False)  # it may be back by itself
        wait_for(lambda: sandbox.run("sinfo", "-hn", "gpu2", "-p", "compute", "-o", "%t") == "idle", 120)


def test_a_window_of_history_has_the_jobs_that_ended_in_it_with_their_own_times(sandbox, person):
    def window(start):
        reply = call_agent(sandbox, "slurm.read", what="history", **{"from": start, "to": start + 600})
        return {str(job["job_id"]): job["time"]["start"] for job in json.loads(reply["data"])["jobs"]}

    with cancelling(sandbox, person):
        ended, running = sbatch(person, "sleep 3; exit 1"), sbatch(person, "sleep 600")
        person.api.await_state(f"/jobs/{ended}", "FAILED")
        started = int(sandbox.run("env", "SLURM_TIME_FORMAT=%s", "squeue", "-t", "all", "-hj", ended, "-o", "%S"))
        assert wait_for(lambda: window(started + 1).get(ended)) == started
        assert running not in window(started + 1) and ended not in window(started - 1000)
    assert "a day" in refusal(sandbox, "slurm.read", what="history", **{"from": 1, "to": int(time.time())})


@pytest.mark.slow
def test_a_time_limit_is_explained(person):
    await_explanation(person, sbatch(person, "sleep 600", "-t 1"), "Stopped at its time limit of 1 min", timeout=150)


@pytest.mark.slow
def test_jobs_that_began_and_ended_in_an_outage_come_from_accounting(sandbox, person):
    with sandbox.without("portal"):
        job = person.run("sbatch", "--parsable", "--wrap", "echo unseen; exit 5")
        array = person.run("sbatch", "--parsable", "-a", "1-3", "--wrap", "true")
        held = person.run("sbatch", "--parsable", "-a", "1-9", "--hold", "--wrap", "true")
        person.run("scancel", held)
        wait_for(lambda: not sandbox.run("squeue", "-h", "-u", person.name))
        with sandbox.forgetful_controller():
            wait_for(lambda: not sandbox.run("squeue", "-h", "-t", "all", "-u", person.name), timeout=150)
    wait_for(lambda: ids(person) == [held, array, job], what=lambda: ids(person))
    # Accounting's REST API in 22.05 loses exit codes.
    assert person.api.await_state(f"/jobs/{job}", "FAILED")["exit_code"] == (
        None if sandbox.info["slurm"] == "22.05" else 5
    )
    await_explanation(person, array, "3 tasks: 3 completed.")
    await_explanation(person, held, "9 tasks: 9 cancelled.")
    assert person.api.get(f"/jobs/{job}/log")["text"] == "unseen\n"
    assert "echo unseen; exit 5" in person.api.get(f"/jobs/{job}/script")["script"]
