import pytest
from harness.clients import Visitor
from harness.jobs import cancelling
from harness.mailbox import text_of
from harness.waiting import wait_for


def finished(person, body, *options, state="COMPLETED"):
    return person.api.await_state(f"/jobs/{person.api.submit(body, *options)}", state)


def log_of(person, job, status=200, **query):
    return person.api.get(f"/jobs/{job['id']}/log", status, **query)


def test_a_job_waits_with_a_reason_then_runs_and_can_be_cancelled(sandbox, person):
    first, second = (person.api.submit("sleep 600", "-N2 --gpus-per-node=8 -p interactive") for _ in range(2))
    running = person.api.await_state(f"/jobs/{first}", "RUNNING")
    assert (running["gpus"], running["nodes"], running["exit_code"]) == (16, ["gpu3", "gpu4"], None)
    wait_for(lambda: "next in line" in person.api.get(f"/jobs/{second}")["explanation"])
    assert [job["id"] for job in person.api.get("/jobs", state="pending")["items"]] == [second]
    assert person.api.get(f"/jobs/{second}/log")["text"] == ""

    person.api.post(f"/jobs/{first}/cancel")
    person.api.await_state(f"/jobs/{second}", "RUNNING")
    person.api.post(f"/jobs/{second}/cancel")
    person.api.post(f"/jobs/{first}/cancel", 409)
    sandbox.mail.await_one(person.email, "was cancelled", 2)


def test_a_job_can_be_read_once_submitted_even_while_many_others_change(sandbox, person):
    with cancelling(sandbox, person):
        held = person.run("sh", "-c", "for _ in $(seq 60); do sbatch --parsable --hold --wrap=true; done").split()
        wait_for(lambda: all(person.api.request("GET", f"/jobs/{each}").ok for each in held))
        person.run("scancel", *held)
        job_id = person.api.submit("true", "--hold")
        assert person.api.get(f"/jobs/{job_id}")["state"] == "PENDING"


def test_a_failure_is_mailed_once_even_if_the_portal_and_mail_were_down(sandbox, person):
    job_id = person.api.submit("until [ -e go ]; do sleep 0.1; done; exit 3", '-J "<b>é</b>"')
    with sandbox.without("smtp"):
        with sandbox.without("portal", "kill"):
            person.run("touch", "go")
            wait_for(lambda: not sandbox.run("squeue", "-h", "-u", person.name))
        assert person.api.await_state(f"/jobs/{job_id}", "FAILED")["exit_code"] == 3
        wait_for(lambda: any(task["cause"] for task in sandbox.admin.api.get("/tasks")["items"]))
    assert "exit code 3" in text_of(sandbox.mail.await_one(person.email, f"Job {job_id} (<b>é</b>) failed"))
    sandbox.settle()
    assert len(sandbox.mail.to(person.email, f"Job {job_id}")) == 1
    assert "<b>é" not in person.visitor().get(f"/jobs/{job_id}").text


@pytest.mark.slow
def test_a_job_that_the_controller_forgot_meanwhile_is_settled_from_accounting(sandbox, person):
    job_id = person.api.submit("until [ -e go ]; do sleep 0.1; done; exit 4")
    person.api.await_state(f"/jobs/{job_id}", "RUNNING")
    with sandbox.without("portal"):
        person.run("touch", "go")
        wait_for(lambda: sandbox.run("sacct", "-nXPj", job_id, "-o", "state") == "FAILED")
        with sandbox.forgetful_controller():
            wait_for(lambda: sandbox.run("scontrol", "show", "job", job_id, check=False).returncode, timeout=90)
    # Accounting's REST API in 22.05 loses exit codes.
    assert person.api.await_state(f"/jobs/{job_id}", "FAILED")["exit_code"] == (
        None if sandbox.info["slurm"] == "22.05" else 4
    )
    sandbox.mail.await_one(person.email, f"Job {job_id}")


def test_an_output_folder_that_cannot_be_written_is_explained(bob):
    assert "folder for its output" in finished(bob, "true", "-o /data/datasets/out.log", state="FAILED")["explanation"]


def test_jobs_from_sbatch_show_too_whatever_their_names_hold(sandbox, person):
    array = person.run(
        "bash", "-c", "sbatch --parsable -a 3-4 -J $'bad\\xff\\x01\"name' --wrap 'echo task $SLURM_ARRAY_TASK_ID'"
    )
    wait_for(lambda: [job["state"] for job in person.api.get("/jobs")["items"]] == ["COMPLETED"])
    assert [job["state"] for job in person.api.get("/jobs", array=array)["items"]] == ["COMPLETED"] * 2
    assert person.api.get(f"/jobs/{array}_4/log")["text"] == "task 4\n"


def test_a_log_comes_whole_in_chunks_that_split_no_character(person):
    job = finished(person, r"""python3 -c 'print("x" + "é" * 100000)'; printf 'bad \xff\0\n' >&2""", "-e error.log")
    first = log_of(person, job)
    second = log_of(person, job, offset=first["next_offset"])
    assert first["text"] + second["text"] == "x" + "é" * 100000 + "\n"
    assert log_of(person, job, offset=second["next_offset"])["text"] == ""
    assert log_of(person, job, stream="error")["text"] == "bad \ufffd\ufffd\n"
    assert log_of(person, job, status=422, offset=-1)["error"]["field"] == "offset"


def test_the_page_shows_a_log_as_a_terminal_would(person):
    job = finished(person, r"printf '10%%\r100%%\n\033[31m<red>\033[0m\r\n'")
    assert ">100%\n&lt;red&gt;\n</pre>" in person.visitor().get(f"/jobs/{job['id']}").text


@pytest.mark.parametrize("service", ["agent", "slurmrestd", "slurmctld"])
def test_without_the_cluster_pages_show_their_age_and_actions_say_why(sandbox, bob, service):
    job = finished(bob, "true")
    with sandbox.without(service):
        sandbox.await_cluster(connected=False)
        page = bob.visitor().get("/jobs").text
        assert "What you see is as of" in page and f'href="/jobs/{job["id"]}"' in page
        assert "What you see is as of" in bob.visitor().get("/cluster").text
        assert bob.api.get(f"/jobs/{job['id']}")["state"] == "COMPLETED"
        assert "not connected" in bob.api.post("/jobs/cancel", 503, mine=True)["error"]["message"]
        assert "not connected" in bob.api.post("/jobs", 503, script="#!/bin/sh\ntrue")["error"]["message"]
    finished(bob, "true")


def test_an_unchanged_page_is_not_sent_again(person):
    visitor = person.visitor()
    tag = visitor.get("/jobs", headers={"X-Refresh": "1"}).headers["ETag"]
    assert visitor.get("/jobs", headers={"X-Refresh": "1", "If-None-Match": tag}).status_code == 304
    person.api.submit("true")
    assert visitor.get("/jobs", headers={"X-Refresh": "1", "If-None-Match": tag}).status_code == 200


def test_a_refresh_is_answered_without_a_handler_until_its_page_changes_or_its_session_ends(sandbox, person, bob):
    visitor, log = person.visitor(), sandbox.folder / "log/portal.log"
    headers = {"X-Refresh": "1"}
    headers["If-None-Match"] = visitor.get("/keys", headers=headers).headers["ETag"]

    def refresh(whose=visitor):
        return whose.get("/keys", headers=headers, allow_redirects=False).status_code

    assert [refresh() for _ in range(50)] == [304] * 50
    assert log.read_text().count(f"{person.name} GET /keys 304") < 25
    assert refresh(bob.visitor()) == 200 and refresh(Visitor(sandbox.url)) == 303

    kept = Visitor(sandbox.url)
    kept.session.cookies = visitor.session.cookies.copy()
    assert refresh(kept) == 304
    visitor.post("/sign-out")
    assert refresh(kept) == 303


def test_many_jobs_cancelled_at_once_all_end_as_slurm_says(sandbox, person):
    jobs = person.run("sh", "-c", "for n in $(seq 60); do sbatch --parsable -H --wrap true; done").split()
    wait_for(lambda: all(person.api.request("GET", f"/jobs/{job}").ok for job in jobs))
    sandbox.run("scancel", "-u", person.name)
    wait_for(lambda: not person.api.get("/jobs", state="PENDING")["items"])
    ends = dict(line.split() for line in person.run("squeue", "--me", "-ht", "all", "-o", "%i %e").splitlines())

    def shown():
        return {
            job: (each["state"], each["ended_at"], each["started_at"])
            for job in jobs
            if (each := person.api.get(f"/jobs/{job}"))
        }

    wait_for(lambda: shown() == {job: ("CANCELLED", f"{ends[job]}Z", None) for job in jobs}, what=shown)
