"""The built-in template that checkpoints and requeues."""

import pytest
from harness.files import put
from harness.jobs import cancelling
from harness.waiting import wait_for

pytestmark = pytest.mark.every_slurm

# It needs two warnings from Slurm to get to its end.
TRAIN = """\
import os, pathlib, signal, sys, threading
stop = threading.Event()
signal.signal(signal.SIGUSR1, lambda *_: stop.set())
saved = pathlib.Path(os.environ["CHECKPOINT_DIR"], "step")
step = int(saved.read_text()) if saved.exists() else 0
print("from step", step)
if step < 2:
    stop.wait()
    saved.write_text(str(step + 1))
    sys.exit(75)
"""


def template(person):
    [row] = [row for row in person.api.get("/jobs/templates")["items"] if row["name"] == "Checkpoint and requeue"]
    return person.api.get(f"/jobs/templates/{row['id']}")["script"]


def run(person, program, changes):
    """Returns the job once it has ended for good, and its log."""
    script = template(person)
    for old, new in changes.items():
        assert old in script
        script = script.replace(old, new)
    put(person, "train.py", program)
    job = person.api.post("/jobs", 201, script=script)["id"]

    hastened = set()

    def has_left_the_queue():
        waiting = person.run("squeue", "-h", "-u", person.name, "-O", "State,Reason,RestartCnt")
        if waiting.split()[:2] == ["PENDING", "BeginTime"] and waiting not in hastened:
            # Slurm would pause for two minutes. A node refuses a run that starts in the second in which the last ended.
            person.run("scontrol", "update", f"JobId={job}", "StartTime=now+3")
            hastened.add(waiting)
        return not waiting

    with cancelling(person.sandbox, person):
        wait_for(has_left_the_queue, 150, lambda: person.api.get(f"/jobs/{job}/log"))
    return person.api.await_state(f"/jobs/{job}", "COMPLETED", "FAILED"), person.api.get(f"/jobs/{job}/log")["text"]


def test_it_fits_the_cluster(bob):
    preview = bob.api.post("/jobs/preview", script=template(bob))
    assert (preview["gpus"], preview["gpu_hours"], preview["warnings"]) == (1, 1, [])


@pytest.mark.slow
def test_it_is_warned_saves_is_requeued_and_resumes_in_one_log(person):
    job, log = run(person, TRAIN, {"--time=1:00:00": "--time=3", "USR1@300": "USR1@145"})
    assert (job["state"], job["restarts"]) == ("COMPLETED", 2), log
    assert [line for line in log.splitlines() if "from step" in line] == [f"from step {step}" for step in range(3)]


def test_a_program_that_never_finishes_is_requeued_only_so_often(person):
    job, log = run(person, "raise SystemExit(75)", {"most_runs=10": "most_runs=2"})
    assert (job["state"], job["exit_code"], job["restarts"]) == ("FAILED", 75, 1), log
    assert "Run 1 of at most 2" in log and "that was the last of 2 runs" in log


@pytest.mark.parametrize(
    ("program", "status", "words"),
    [("raise SystemExit(3)", 3, "Run 1"), ("import signal; signal.raise_signal(signal.SIGUSR1)", 138, "must handle")],
)
def test_a_program_that_fails_is_not_requeued(person, program, status, words):
    job, log = run(person, program, {})
    assert (job["exit_code"], job["restarts"]) == (status, 0) and words in log, log
