import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.clients import error_of, field_in_error
from harness.sandbox import unique
from harness.waiting import wait_for


def finished(person, body, *options, state="COMPLETED"):
    return person.api.await_state(f"/jobs/{person.api.submit(body, *options)}", state)


def log_of(person, job, **query):
    return person.api.get(f"/jobs/{job['id']}/log", **query)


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
