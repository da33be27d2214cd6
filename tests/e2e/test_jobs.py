import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.clients import error_of, field_in_error
from harness.mailbox import text_of
from harness.sandbox import unique
from harness.waiting import wait_for

SAME_AS_SBATCH = [
    "JobName",
    "UserId",
    "Account",
    "Partition",
    "TimeLimit",
    "NumNodes",
    "NumCPUs",
    "NumTasks",
    "CPUs/Task",
    "AllocTRES",
    "MinMemoryNode",
    "MinMemoryCPU",
    "WorkDir",
    "StdOut",
    "StdErr",
]


def finished(person, body, *options, state="COMPLETED"):
    return person.api.await_state(f"/jobs/{person.api.submit(body, *options)}", state)


def log_of(person, job, **query):
    return person.api.get(f"/jobs/{job['id']}/log", **query)


@pytest.mark.parametrize(
    "header",
    [
        '--nodes 2\n--gpus-per-node=4\n-c12\n--partition=interactive  # optional\n-J "eval #2"',
        "-J a -N1 -n4 --mem=64gb -t 1-6 -G a100:2 -o out-%x-%j.log -e err.log",
        "--job=b --ntasks-per-node=2 --nodes=2 --gres=gpu:1 --mem-per-cpu=1500 --time=0:20 -D /tmp -A vision",
    ],
)
def test_the_common_options_give_the_job_that_sbatch_gives(sandbox, alice, header):
    script = "#!/bin/bash\n" + "".join(f"#SBATCH {line}\n" for line in header.splitlines()) + "true\n"

    def as_slurm_has_it(job_id):
        wait_for(lambda: alice.api.request("GET", f"/jobs/{job_id}").json().get("state") == "COMPLETED")
        fields = dict(re.findall(r"(\S+?)=(.*?)(?= +\S+=|$)", sandbox.run("scontrol", "-o", "show", "job", job_id)))
        return {name: re.sub(rf"-{job_id}\.", "-ID.", fields.get(name, "")) for name in SAME_AS_SBATCH}

    through_portal = as_slurm_has_it(alice.api.post("/jobs", 201, script=script)["id"])
    assert through_portal == as_slurm_has_it(alice.run("sbatch", "--parsable", stdin=script))
    assert through_portal["UserId"].startswith("alice(")


def test_a_job_gets_its_owners_login_environment(person):
    job = finished(person, 'echo "$USER $HOME $PWD $SLURM_CPUS_PER_TASK"; srun -n1 id -un', "-c 3")
    home = f"/data/{person.name}"
    assert log_of(person, job)["text"] == f"{person.name} {home} {home} 3\n{person.name}\n"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--array=0-3", "Line 2: --array is not supported"),
        ("--uid=0", "Line 2: --uid is not supported"),
        ("--frobnicate", "Line 2: sbatch has no option --frobnicate"),
        ("\u2013gpus=2", "Write --gpus=2"),
        ("--time=6h", "Line 2: --time needs minutes"),
        ("--partition=nowhere", "Invalid partition"),
        ("--gpus-per-node=9", "node configuration is not available"),
        ("--account=safety", "not in the group safety"),
    ],
)
def test_a_script_that_cannot_be_honoured_is_refused_and_kept(sandbox, bob, line, words):
    name = unique("refused")
    reply = bob.visitor().post("/jobs", script=f"#!/bin/bash\r\n#SBATCH {line}\r\n#SBATCH -J {name}\r\ntrue\r\n")
    assert (reply.status_code, field_in_error(reply)) == (422, "script")
    assert words in error_of(reply) and name in reply.text
    # Slurm itself keeps a record of what no node could run.
    assert sandbox.run("squeue", "-h", "-t", "all", "-n", name, "-o", "%r") in ("", "BadConstraints")


def test_a_directive_that_slurm_would_ignore_gives_a_warning(bob):
    job = bob.api.post("/jobs", 201, script="#!/bin/bash\r\necho start\r\n#SBATCH --mem=64G\r\n")
    assert job["warnings"] == ["Line 3 has no effect, because it comes after the first command."]
    assert job["warnings"][0] in bob.visitor().get(f"/jobs/{job['id']}").text


def test_a_double_click_makes_one_job(sandbox, person):
    visitor = person.visitor()
    once = re.search(r'name="once" value="(.*?)"', visitor.get("/jobs/new").text)[1]
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: visitor.post("/jobs", once=once, script="#!/bin/sh\ntrue\n"), range(4)))
    [job_id] = sandbox.run("squeue", "-h", "-t", "all", "-u", person.name, "-o", "%i").split()
    assert {reply.url for reply in replies} == {f"{sandbox.url}/jobs/{job_id}"}
    assert visitor.post("/jobs", once=once, script="#!/bin/sh\necho edited\n").url != replies[0].url


def test_an_idempotency_key_makes_one_job(bob):
    def send(key):
        return bob.api.request(
            "POST", "/jobs", json={"script": "#!/bin/sh\ntrue"}, headers={"Idempotency-Key": key}
        ).json()["id"]

    key = unique("key")
    assert send(key) == send(key) != send(unique("key"))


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
    assert person.api.await_state(f"/jobs/{job_id}", "FAILED")["exit_code"] == 4
    sandbox.mail.await_one(person.email, f"Job {job_id}")


def test_an_output_folder_that_cannot_be_written_is_explained(bob):
    assert "folder for its output" in finished(bob, "true", "-o /data/datasets/out.log", state="FAILED")["explanation"]


def test_jobs_from_sbatch_show_too_whatever_their_names_hold(sandbox, person):
    array = person.run(
        "bash", "-c", "sbatch --parsable -a 3-4 -J $'bad\\xff\\x01\"name' --wrap 'echo task $SLURM_ARRAY_TASK_ID'"
    )
    wait_for(lambda: [job["state"] for job in person.api.get("/jobs")["items"]] == ["COMPLETED"] * 2)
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
        assert "not connected" in bob.api.post("/jobs", 503, script="#!/bin/sh\ntrue")["error"]["message"]
    finished(bob, "true")


def test_an_unchanged_page_is_not_sent_again(person):
    visitor = person.visitor()
    tag = visitor.get("/jobs", headers={"X-Refresh": "1"}).headers["ETag"]
    assert visitor.get("/jobs", headers={"X-Refresh": "1", "If-None-Match": tag}).status_code == 304
    person.api.submit("true")
    assert visitor.get("/jobs", headers={"X-Refresh": "1", "If-None-Match": tag}).status_code == 200
