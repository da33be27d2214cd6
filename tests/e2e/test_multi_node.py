"""The built-in templates."""

import re

import pytest
from harness.waiting import wait_for

ALL_REDUCE = """\
import os, sys, torch, torch.distributed as group
group.init_process_group("gloo")
total = torch.tensor([10 ** group.get_rank()])
group.all_reduce(total)
sys.stdout.write(f"rank {group.get_rank()} on {os.environ['SLURMD_NODENAME']}: {total.item()}\\n")
group.destroy_process_group()
"""
ON_EVERY_NODE = """\
import os, subprocess, sys, ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as On
ray.init()
where = ray.remote(num_gpus=1)(lambda: os.environ["SLURMD_NODENAME"])
tasks = [where.options(scheduling_strategy=On(node["NodeID"], soft=False)).remote() for node in ray.nodes()]
print("ran on", *sorted(ray.get(tasks)), "with", ray.cluster_resources()["GPU"], ray.cluster_resources()["CPU"])

def is_let_in(**changes):
    knock = "import os, ray._raylet as r; r.GcsClient(address=os.environ['RAY_ADDRESS']).get_all_node_info(timeout=5)"
    return subprocess.run([sys.executable, "-c", knock], env=os.environ | changes, capture_output=True).returncode == 0

print("let in:", is_let_in(), is_let_in(RAY_AUTH_TOKEN="0" * 64), is_let_in(RAY_AUTH_MODE="disabled"))
print("token in argv:", os.environ["RAY_AUTH_TOKEN"] in subprocess.getoutput("ps axww"))
"""
# Ray would swap 127.0.0.1 for an address that others can reach.
RAY_SETUP = "PATH=/opt/ray/bin:$PATH\ngetent() { echo 127.0.0.2; }\nexport -f getent"


def template(person, word):
    [row] = [row for row in person.api.get("/jobs/templates")["items"] if word in row["name"] and not row["author"]]
    return person.api.get(f"/jobs/templates/{row['id']}")


def run(person, word, gpus, state="COMPLETED"):
    script = template(person, word)["script"].replace("--cpus-per-task=32", "--cpus-per-task=2")
    script = script.replace("--gpus-per-node=8", f"--gpus-per-node={gpus}" if gpus else "--mem=4G")
    job_id = person.api.post("/jobs", 201, script=script)["id"]
    job = person.api.await_state(f"/jobs/{job_id}", "COMPLETED", "FAILED", timeout=240)
    log = person.api.get(f"/jobs/{job_id}/log")["text"]
    assert job["state"] == state, log
    return job, log


@pytest.mark.parametrize("word", ["torchrun", "Ray"])
def test_a_built_in_template_fits_the_cluster_and_can_be_replaced(admin, bob, word):
    built_in = template(bob, word)
    preview = bob.api.post("/jobs/preview", script=built_in["script"])
    assert (preview["summary"], preview["warnings"]) == ("2 nodes \u00d7 8 A100, 1 hour, 16 GPU-hours", [])
    admin.api.delete(f"/jobs/templates/{built_in['id']}", 403)
    own = admin.api.post("/jobs/templates", 201, name=built_in["name"], script="#!/bin/sh", shared_with="site")
    assert [row["id"] for row in bob.api.get("/jobs/templates")["items"] if row["name"] == own["name"]] == [own["id"]]
    admin.api.delete(f"/jobs/templates/{own['id']}")


@pytest.mark.slow
@pytest.mark.parametrize(("gpus", "total"), [(0, "11"), (2, "1111")])
def test_torchrun_adds_up_across_two_nodes(person, gpus, total):
    person.run("sh", "-c", "cat >train.py", stdin=ALL_REDUCE)
    # Debian 12's torchrun fails on the default of these two options.
    person.api.post("/jobs/setup", lines="export GLOO_SOCKET_IFNAME=lo PET_REDIRECTS=1 PET_TEE=1")
    job, log = run(person, "torchrun", gpus)
    ranks, nodes, totals = zip(*sorted(re.findall(r"rank (\d) on (\w+): (\d+)$", log, re.M)), strict=True)
    assert ("".join(ranks), set(totals)) == ("0123"[: len(total)], {total})
    assert len(job["nodes"]) == 2 and sorted(nodes) == sorted(job["nodes"] * (gpus or 1))


@pytest.mark.slow
def test_ray_runs_on_two_nodes_and_lets_in_only_its_token(sandbox, person):
    person.run("sh", "-c", "cat >main.py", stdin=ON_EVERY_NODE)
    assert "needs Ray 2.52" in run(person, "Ray", 1, "FAILED")[1]
    person.api.post("/jobs/setup", lines=RAY_SETUP)
    job, log = run(person, "Ray", 1)
    assert f"ran on {job['nodes'][0]} {job['nodes'][1]} with 2.0 4.0\n" in log
    assert "let in: True False False\ntoken in argv: False\n" in log
    wait_for(lambda: sandbox.run("pgrep", "-u", person.name, "-f", "raylet|gcs_server", check=False).returncode == 1)
    assert not sandbox.run("find", "/tmp", "-maxdepth", "1", "-name", "ray-*", "-user", person.name)
    assert "srun: error" not in log
