import json
import re

import pytest
from harness.clients import error_of
from harness.dstack import assert_kept_nowhere, run
from harness.sandbox import unique
from harness.waiting import wait_for

TWO_NODES = """\
type: task
name: two-nodes
nodes: 2
working_dir: ~/my work
max_duration: 5m
ports: ["80:8080"]
env:
  - SAMPLE_TOKEN
  - GREETING=it's $HOME `id`
  - URL=user:${{ secrets.phrase }}@host
commands:
  - here=${PWD##*/}  # kept for the next command
  - |
    echo "$DSTACK_NODE_RANK|$SLURMD_NODENAME|$DSTACK_NODES_NUM|$DSTACK_MASTER_NODE_IP|$DSTACK_GPUS_PER_NODE|\\
    $DSTACK_GPUS_NUM|$CUDA_VISIBLE_DEVICES|$(echo $DSTACK_NODES_IPS)|$(head -1 "$DSTACK_MPI_HOSTFILE")|$here"
  - printf '%s\\n' "$SAMPLE_TOKEN" "$GREETING" "$URL" >seen-$DSTACK_NODE_RANK
resources:
  gpu: A100:3
"""
ASKS = "type: task\nenv: [SAMPLE_TOKEN]\ncommands:\n  - printenv SAMPLE_TOKEN >seen\n"


def test_each_node_of_a_task_knows_its_place_and_gets_the_open_values(sandbox, person):
    secret = unique("secret")
    values = {"SAMPLE_TOKEN": f"{secret} 'é' $HOME,\nB=2", "phrase": secret}
    person.run("mkdir", "my work")
    person.api.post("/jobs/setup", lines="set -x")
    preview = person.api.post("/jobs/preview", dstack=TWO_NODES, env=values)
    assert preview["summary"] == "2 nodes \u00d7 3 A100, 5 minutes, 0.5 GPU-hours"
    assert preview["open_values"] == list(values) and "--gpus-per-node=a100:3" in preview["generated_script"]

    job, log = run(person, TWO_NODES, env=values)
    rows = sorted(line.split("|") for line in log.splitlines() if re.match(r"\d\|", line))
    assert [[*row[:6], len(row[6].split(",")), *row[7:]] for row in rows] == [
        [str(rank), node, "2", "127.0.0.1", "3", "6", 3, "127.0.0.1 127.0.0.1", "127.0.0.1 slots=3", "my work"]
        for rank, node in enumerate(job["nodes"])
    ]
    assert (len(rows), job["name"], job["gpus"]) == (2, "two-nodes", 6) and f"-L 80:{job['nodes'][0]}:8080" in log
    for rank in range(2):
        seen = person.run("cat", f"my work/seen-{rank}")
        assert seen == f"{values['SAMPLE_TOKEN']}\nit's $HOME `id`\nuser:{secret}@host"
    assert ".dstack-hosts" not in person.run("ls", "-a")

    again = wait_for(lambda: (reply := person.visitor().get("/jobs/new", params={"from": job["id"]})).ok and reply)
    assert 'name="password.SAMPLE_TOKEN"' in again.text and "TASK_COMMANDS" in again.text
    assert secret not in log + again.text + json.dumps([preview, job])
    assert_kept_nowhere(sandbox, secret)


def test_a_task_ends_when_a_node_fails_or_its_master_is_done(person):
    start = "type: task\nnodes: 2\ncommands:\n  - if [ $DSTACK_NODE_RANK = 1 ]; then touch up; sleep 600; fi\n"
    _, log = run(person, f"{start}  - 'false'\n  - echo went on\n", "FAILED")
    assert "went on" not in log
    person.run("rm", "-f", "up")
    _, log = run(person, f"{start}  - until [ -e up ]; do sleep 0.1; done; echo done\nstop_criteria: master-done\n")
    assert log.splitlines().count("done") == 1
    failing = "  - test $DSTACK_NODE_RANK = 0\n  - sleep 600\n"
    run(person, f"type: task\nnodes: 2\nstop_criteria: master-done\ncommands:\n{failing}", "FAILED")


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"dstack": ASKS}, "env", "needs a value for SAMPLE_TOKEN"),
        (
            {"dstack": ASKS, "env": {"SAMPLE_TOKEN": "a", "PATH": "b"}},
            "env",
            "PATH is not a value that this job leaves",
        ),
        ({"dstack": ASKS, "env": ["SAMPLE_TOKEN=a"]}, "env", "must be an object"),
        ({"dstack": ASKS, "script": "#!/bin/sh"}, "dstack", "not both"),
        ({"dstack": {"type": "task"}}, "dstack", "single value"),
        ({"dstack": f"{ASKS}volumes: [a:/b]"}, "dstack", "Line 5: volumes names a, but you have no shared folder"),
        ({"dstack": f"{ASKS}files: [a.py]"}, "dstack", "needs a.py from your own machine"),
        ({"dstack": f"{ASKS}files: [a.py]", "has_files": True}, "folder", "folder that has the files"),
        ({"dstack": ASKS, "arguments": ["a"]}, "arguments", "only where its commands have ${{ run.args }}"),
        (
            {"dstack": "type: task\ngroups:\n- commands: [id]\n- {nodes: 5, commands: [id], resources: {gpu: 1}}"},
            "dstack",
            "Line 2: groups: nodes needs 5 nodes",
        ),
        ({"dstack": "type: service\nname: My.App\nport: 80\ncommands: [id]"}, "dstack", "A lasting name is"),
        ({"dstack": f"{ASKS}nodes: 5", "env": {"SAMPLE_TOKEN": ""}}, "dstack", "Line 5: nodes needs 5 nodes, but"),
        ({"dstack": f"{ASKS}max_duration: 2w", "env": {"SAMPLE_TOKEN": ""}}, "dstack", "Line 5: max_duration asks"),
    ],
)
def test_a_task_that_cannot_run_is_refused_in_its_own_terms(bob, fields, field, words):
    error = bob.api.post("/jobs", 422, **fields)["error"]
    assert error["field"] == field and words in error["message"]


def test_a_page_that_is_shown_again_never_holds_an_open_value(bob):
    secret, visitor = unique("secret"), bob.visitor()
    typed = {"password.SAMPLE_TOKEN": f"{secret} and more"}
    replies = [
        visitor.post("/jobs/preview", script=ASKS, **typed),
        visitor.post("/jobs", script=f"{ASKS}nodes: 5", **typed),
        visitor.post("/jobs/templates", script=ASKS, **typed),
        visitor.request("POST", "/jobs", data={"script": ASKS, **typed}),
    ]
    assert [reply.status_code for reply in replies] == [200, 422, 422, 403]
    assert error_of(replies[1]).startswith("Line 5: nodes needs")
    assert not [reply for reply in replies if secret in reply.text]


def test_an_uploaded_task_shows_its_script_and_asks_for_its_values(person, open_page, tmp_path):
    path = tmp_path / "train.dstack.yml"
    path.write_bytes(f"{ASKS}python: 3.12\n".replace("\n", "\r\n").encode("utf-16"))
    page = open_page(person)
    page.goto("/jobs/new")
    page.get_by_label("Or choose a file").set_input_files(path)
    page.get_by_role("button", name="Preview").click()
    assert "#SBATCH --nodes=1" in page.locator(".submit-generated").inner_text()
    page.get_by_label("SAMPLE_TOKEN").fill("typed in")
    page.get_by_role("button", name="Submit").click()
    page.get_by_text("Line 5: python is ignored").wait_for()
    person.api.await_state(re.search(r"/jobs/\d+$", page.url)[0], "COMPLETED")
    assert person.run("cat", "seen") == "typed in"
    saved = person.api.post("/jobs/templates", 201, name="A task", script=ASKS)
    assert saved["script"] == ASKS


FINE_TUNING = """\
type: task

nodes: 2
python: "3.12"
nvcc: true

env:
  - HF_TOKEN
  - TRACKER_KEY
  - LOG_LEVEL=debug

commands:
  - pip install -r requirements.txt

  - accelerate launch
    --config_file two-nodes.yaml
    --machine_rank=$DSTACK_NODE_RANK
    tune.py
    small.yaml

ports:
  - 6006

resources:
  gpu:
    name: rtx6000ada
    memory: 48GB
    count: 3
  shm_size: 16GB
"""


def test_a_task_written_for_a_cloud_is_refused_only_for_its_gpus(bob):
    task = FINE_TUNING
    message = bob.api.post("/jobs/preview", 422, dstack=task)["error"]["message"]
    assert message.endswith("resources.gpu asks for rtx6000ada, but the GPUs here are: a100.")

    preview = bob.api.post("/jobs/preview", dstack=task.replace("rtx6000ada", "A100"))
    assert (preview["node_count"], preview["gpus"]) == (2, 6)
    assert preview["open_values"] == ["HF_TOKEN", "TRACKER_KEY"]
    warned_of = [warning.split()[2] for warning in preview["warnings"]]
    assert warned_of == ["python", "nvcc", "ports", "commands", "resources.gpu"]
    assert re.search(r"^accelerate launch --config_file .* small.yaml$", preview["generated_script"], re.M)
