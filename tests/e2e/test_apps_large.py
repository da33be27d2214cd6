"""Real code-server and Ray, and the measure of a job's work, which takes its time."""

import pytest
from harness.apps import SERVICE, await_ready, call, install_service, start, status_at_node, token_of
from harness.jobs import cancelling
from harness.waiting import wait_for
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

TASKS = """
import os, ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as On

ray.init()
where = ray.remote(lambda: os.environ["SLURMD_NODENAME"])
tasks = [where.options(scheduling_strategy=On(node["NodeID"], soft=False)).remote() for node in ray.nodes()]
print("ran on", *sorted(ray.get(tasks)), "with", int(ray.cluster_resources()["GPU"]), "GPUs")
"""


@pytest.fixture
def tab(chromium):
    """The scripts of these programs are not the portal's, so their errors fail nothing."""
    context = chromium.new_context()
    context.set_default_timeout(120_000)
    yield context.new_page()
    context.close()


def test_code_server_opens_and_shows_the_owners_files(sandbox, person, carol, tab):
    person.run("touch", "sample-notes.txt")
    with cancelling(sandbox, person):
        app = await_ready(person, start(person, "code"), 120)
        tab.goto(app["open_url"])
        tab.locator(".explorer-folders-view").get_by_text("sample-notes.txt").wait_for()  # listed over a WebSocket
        assert status_at_node(carol, app, "/vscode-remote-resource?path=/etc/hostname") == 401
        assert call(app["url"], token=token_of(carol)).status_code == 404


def test_a_ray_cluster_runs_tasks_on_both_nodes_and_its_dashboard_opens(sandbox, person, carol, tab):
    person.run("tee", "tasks.py", stdin=TASKS)
    with cancelling(sandbox, person):
        app = await_ready(person, start(person, "ray", nodes=2, gpus=1, cpus=1, memory_gib=4), 120)
        nodes = person.api.get(f"/jobs/{app['job_id']}")["nodes"]
        jobs, token = f"{app['url']}/api/jobs/", token_of(person)
        job = jobs + call(jobs, "POST", token, json={"entrypoint": "python ~/tasks.py"}).json()["submission_id"]
        wait_for(lambda: call(job, token=token).json()["status"] not in ("PENDING", "RUNNING"), 180)
        assert len(nodes) == 2
        assert f"ran on {nodes[0]} {nodes[1]} with 2 GPUs" in call(f"{job}/logs", token=token).json()["logs"]

        assert status_at_node(carol, app, "/api/jobs/") == 401
        assert (
            status_at_node(person, app, "/api/jobs/", "-H", f"Authorization: Bearer {app['tunnel']['secret']}") == 200
        )
        tab.goto(person.api.get(f"/apps/{app['id']}")["open_url"])
        expect(tab.get_by_text("python ~/tasks.py").first).to_be_visible(timeout=60_000)


def test_an_app_that_computes_is_not_idle(sandbox, person):
    install_service(person)
    with cancelling(sandbox, person):
        paths = [
            start(person, "service", minutes=600, command=f"{work} & {SERVICE}")
            for work in ("true", "sha1sum /dev/zero")
        ]
        _, busy = (await_ready(person, path) for path in paths)
        report = ".gatehouse-apps/" + busy["url"].split("//")[1].split(".")[0] + ".report"
        wait_for(lambda: person.run("cat", report).split()[2] != "0", 60)
        sandbox.move_clock(2 * 3600)
        wait_for(lambda: person.api.get(paths[0])["idle_stop_at"])
        wait_for(lambda: sandbox.sql("SELECT work FROM app WHERE id = ?", busy["id"])[0][0])
        assert person.api.get(paths[1])["idle_stop_at"] is None
        sandbox.move_clock(0)
        sandbox.await_cluster()


LOAD = """
import os, ray
ray.init()
print("ran in job", ray.get(ray.remote(num_gpus=1)(lambda: os.environ["SLURM_JOB_ID"]).remote()))
"""
MODEL = """
import os
from ray import serve

@serve.deployment(ray_actor_options={"num_gpus": 1})
class Model:
    def __call__(self, request):
        return {"job": os.environ["SLURM_JOB_ID"], "asked": request.query_params["q"]}

app = Model.bind()
"""
SMALL = {"gpus": 0, "cpus": 1, "memory_gib": 4, "worker_gpus": 1}


def workers_of(person):
    return [
        line.split()[0]
        for line in person.run("squeue", "--me", "-ho", "%i %j").splitlines()
        if line.endswith("-worker")
    ]


def test_ray_gains_a_worker_under_load_and_loses_it_when_idle(sandbox, person):
    person.run("tee", "load.py", stdin=LOAD)
    with cancelling(sandbox, person):
        app = await_ready(person, start(person, "ray", max_workers=2, worker_idle_seconds=15, **SMALL), 120)
        assert not workers_of(person)

        def log():
            return person.run("sh", "-c", "tail -n 30 .gatehouse-apps/*.log /tmp/app.*/session_latest/logs/monitor.*")

        jobs, token = f"{app['url']}/api/jobs/", token_of(person)
        job = jobs + call(jobs, "POST", token, json={"entrypoint": "python ~/load.py"}).json()["submission_id"]
        [worker] = wait_for(lambda: workers_of(person), 90, log)
        wait_for(lambda: call(job, token=token).json()["status"] not in ("PENDING", "RUNNING"), 120, log)
        assert f"ran in job {worker}" in call(f"{job}/logs", token=token).json()["logs"]
        shown = person.api.get(f"/jobs/{worker}")
        assert (shown["gpus"], shown["group"]) == (1, person.group)

        wait_for(lambda: not workers_of(person), 120, log)
        assert person.api.get(f"/apps/{app['id']}")["state"] == "ready"
        assert call(jobs, token=token).status_code == 200
        assert f"job {worker}" in person.api.get(f"/jobs/{app['job_id']}/log")["text"]


def test_ray_serve_answers_at_a_lasting_address_from_a_worker_that_ends_with_it(sandbox, person, carol):
    person.run("tee", "model.py", stdin=MODEL)
    with cancelling(sandbox, person):
        path = start(person, "serve", command="serve run model:app", address="model", min_workers=1, **SMALL)
        app = await_ready(person, path, 180)
        [worker] = workers_of(person)
        assert app["url"].startswith("http://model-")
        assert call(f"{app['url']}/?q=hello", token=token_of(person)).json() == {"job": worker, "asked": "hello"}
        assert call(app["url"], token=token_of(carol)).status_code == 404
        assert status_at_node(carol, app, "/?q=hello") == 401

        # No port of the cluster's gives another user the model.
        listeners = person.run("ss", "-Htlnp").splitlines()
        places = [line.split()[3].replace("*", "127.0.0.1") for line in listeners if "users:" in line]
        assert len(places) > 5
        urls = [f"http://{place}/?q=hello" for place in places]
        assert "asked" not in carol.run("curl", "-sZg", "-m", "3", "--noproxy", "*", *urls, check=False).stdout

        person.api.delete(path)
        person.api.await_state(f"/jobs/{worker}", "CANCELLED")
