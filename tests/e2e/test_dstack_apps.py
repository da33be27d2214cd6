"""dstack's services and dev environments, as apps in real jobs."""

import re
import subprocess
import sys

import pytest
import requests
from harness.apps import await_ready, call
from harness.dstack import assert_kept_nowhere, await_text
from harness.guard import answers_on_its_node
from harness.jobs import cancelling, sbatch
from harness.lone_portal import free_port
from harness.sandbox import PROJECT, unique
from harness.services import configured
from harness.waiting import wait_for

SERVICE = """\
type: service
name: {name}
port: 8000
auth: false
env: [WORD]
fleets: [interactive]
commands:
  - mkdir -p site-$SLURM_JOB_ID && cd site-$SLURM_JOB_ID && echo $DSTACK_RUN_NAME $WORD >word
  - python3 -m http.server 8000 & echo $! >pid
  - until curl -sf --noproxy '*' localhost:8000/word >echoed; do sleep 0.1; done
  - wait
"""
# It listens on each of its arguments, and before that finds its port closed.
LISTENER = """
import http.server, socket, sys, threading
port = int(sys.argv[1])
assert socket.socket().connect_ex(("127.0.0.1", port))
for host in sys.argv[2:]:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    server = http.server.HTTPServer(None, http.server.SimpleHTTPRequestHandler, bind_and_activate=False)
    server.socket = socket.create_server((host.rstrip("+"), port), family=family, dualstack_ipv6="+" in host)
    threading.Thread(target=server.serve_forever).start()
socket.create_connection(("::1" if sys.argv[2] in ("::", "::1") else "127.0.0.1", port), 5)
print("listening", flush=True)
"""


@pytest.fixture
def person(sandbox, person):
    with cancelling(sandbox, person):
        yield person
        for service in person.api.get("/services")["items"]:
            person.api.delete(f"/services/{service['id']}")


def started(person, text, **fields):
    job = person.api.post("/jobs", 201, dstack=text, **fields)
    return await_ready(person, f"/apps/{job['started_app']['id']}", 120) | {"warnings": " ".join(job["warnings"])}


@pytest.mark.parametrize("hosts", ["0.0.0.0", "127.0.0.1", "::+", "::", "::1", "::1 127.0.0.1", "0.0.0.0 ::"])
def test_the_guard_moves_a_fixed_port_however_it_is_bound(tmp_path, hosts):
    public, inner, own = (str(free_port()) for _ in range(3))
    (tmp_path / "word").write_text("sample")
    command = ["timeout", "30", sys.executable, PROJECT / "web/apps/guard.py", "127.0.0.1", public, inner]
    command += [sys.executable, "-c", f"{LISTENER}input()\nimport os; os._exit(0)", own, *hosts.split()]
    variables = {"APP_SECRET": "secret", "APP_OWN_PORT": own}
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen(command, cwd=tmp_path, env=variables, text=True, **pipes) as guard:
        try:
            assert guard.stdout.readline() == "listening\n"
            assert call(f"http://127.0.0.1:{public}/word", token="secret").text == "sample"
            with pytest.raises(requests.ConnectionError):
                call(f"http://127.0.0.1:{own}/word")
        finally:
            guard.communicate("\n")


def test_services_with_one_port_share_a_node_and_are_closed_to_others(sandbox, person, carol):
    secret = unique("secret")
    preview = person.api.post("/jobs/preview", dstack=SERVICE.format(name="one"))
    assert (preview["dstack_type"], preview["open_values"], preview["name"]) == ("service", ["WORD"], "one")
    assert [warning[:17] for warning in preview["warnings"]] == ["Line 4: auth stay", "It ends after 2 h"]
    first = started(person, SERVICE.format(name="one"), env={"WORD": secret})
    assert answers_on_its_node(person, first, carol) == ["401", "nothing"]
    holder = sbatch(carol, "python3 -m http.server --bind 127.0.0.1 8000")  # the sandbox's nodes are one host
    with cancelling(sandbox, carol):
        carol.api.await_state(f"/jobs/{holder}", "RUNNING")
        second = started(person, SERVICE.format(name="two"), env={"WORD": "2"})
        await_text(person, f"{first['url']}/echoed", f"one {secret}\n")
        await_text(person, f"{second['url']}/echoed", "two 2\n")
    assert call(first["url"]).status_code == 401 and "auth stays on" in first["warnings"]
    assert "auth stays on" in " ".join(person.api.get(f"/jobs/{first['job_id']}")["warnings"])
    assert_kept_nowhere(sandbox, secret)

    address = next(each["url"] for each in person.api.get("/services")["items"] if each["name"] == "one")
    started(person, SERVICE.format(name="one"), env={"WORD": "newer"})
    await_text(person, f"{address}/word", "one newer\n")


def test_retry_starts_a_service_again_where_the_site_allows_it(sandbox, person):
    text = f"{SERVICE.format(name='kept')}retry: true\n"
    with configured(sandbox, "portal", lambda text: text.replace("restart_limit = 30d", "")):
        assert "retry is ignored" in " ".join(person.api.post("/jobs/preview", dstack=text)["warnings"])
    app = started(person, text, env={"WORD": "again"})
    assert "It is started again until" in app["warnings"]
    path = f"/services/{app['service_id']}"
    await_text(person, f"{app['url']}/echoed", "kept again\n")
    person.run("kill", person.run("cat", f"site-{app['job_id']}/pid"))
    wait_for(lambda: "tried again" in person.api.get(path)["explanation"], 30, lambda: person.api.get(path))
    sandbox.pass_time(15)
    wait_for(lambda: (now := person.api.get(path))["state"] == "ready" and now["app_id"] != app["id"], 30)
    await_text(person, f"{person.api.get(path)['url']}/word", "kept again\n")


def test_the_page_starts_a_dev_environment_and_reports_a_failed_init(person, open_page):
    page = open_page(person)
    page.goto("/jobs/new")
    page.get_by_label("Batch script or dstack task").fill("type: dev-environment\nname: desk\nfiles: [a]")
    page.get_by_role("button", name="Preview").click()
    page.get_by_text("needs files from your own machine").wait_for()
    page.get_by_label("Batch script or dstack task").fill("type: dev-environment\nname: desk\ninit: ['false']")
    page.get_by_role("button", name="Submit").click()
    page.wait_for_url(re.compile(r"/apps/\d+"))
    app = person.api.await_state(re.search(r"/apps/\d+", page.url)[0], "ended")
    assert app["name"] == "desk" and "init commands failed" in person.api.get(f"/jobs/{app['job_id']}/log")["text"]


@pytest.mark.slow
def test_a_dev_environment_with_an_ide_opens_vs_code_after_its_init(person, chromium):
    person.run("mkdir", "desk")
    text = "type: dev-environment\nide: cursor\nworking_dir: ~/desk\nenv: [PORT=3000]\ninit: [touch made-$PORT.txt]"
    with chromium.new_context() as context:  # the editor's own script errors are not the portal's
        page = context.new_page()
        page.goto(started(person, text)["open_url"])
        page.locator(".explorer-folders-view").get_by_text("made-3000.txt").wait_for(timeout=120_000)
