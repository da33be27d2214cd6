"""Apps as real jobs. test_apps_relay.py has the proxy's own tests, and test_apps_large.py the large programs."""

import re
import shlex
import socket
import subprocess

import pytest
import requests
from harness.apps import SERVICE, await_ready, call, install_service, redeem, start, status_at_node, token_of
from harness.clients import error_of, field_in_error
from harness.jobs import UNTIL_GO, cancelling
from harness.waiting import wait_for
from playwright.sync_api import expect

HOUR = 3600


def test_jupyterlab_runs_a_cell_for_its_owner_alone_and_is_stopped(sandbox, alice, bob, admin, open_page):
    page = open_page(alice)
    with cancelling(sandbox, alice):
        page.get_by_role("link", name="Apps").click()
        page.get_by_role("link", name="JupyterLab Notebooks").click()
        page.get_by_role("button", name="Start").click()
        page.wait_for_url(re.compile(r"/apps/\d+$"))
        path = page.url.removeprefix(sandbox.url)
        app = await_ready(alice, path)
        with page.context.expect_page() as opened:
            page.get_by_role("link", name="Open").click()
        lab = opened.value
        lab.set_default_timeout(90_000)
        lab.locator(".jp-LauncherCard[data-category=Notebook]").first.click()
        lab.get_by_text("| Idle").wait_for()
        lab.locator(".jp-Cell .cm-content").fill("import os; print('job', os.environ['SLURM_JOB_ID'])")
        lab.keyboard.press("Shift+Enter")
        expect(lab.locator(".jp-OutputArea-output")).to_have_text(f"job {app['job_id']}", timeout=60_000)
        assert lab.url.startswith(app["url"]) and app["gpus"] == 1

        contents, secret = f"{app['url']}/api/contents", app["tunnel"]["secret"]
        assert call(contents, token=token_of(alice)).status_code == 200
        assert call(contents).status_code == 401
        for other in bob, admin:
            other.api.get(path, 404)
            assert call(contents, token=token_of(other)).status_code == 404
        assert status_at_node(bob, app, "/api/contents") == 403
        assert status_at_node(alice, app, "/api/contents", "-H", f"Authorization: token {secret}") == 200
        seen = bob.run("sh", "-c", "cat /proc/*/cmdline /proc/*/environ /tmp/app.*/* 2>&1 | tr -cd '[:print:]'")
        assert "jupyter-lab" in seen and secret not in seen
        assert secret not in sandbox.run("scontrol", "write", "batch_script", app["job_id"], "-")
        assert secret not in alice.api.get(f"/jobs/{app['job_id']}/log")["text"]

        lab.close()
        page.get_by_role("button", name="Stop").click()
        page.get_by_text("You stopped it.").first.wait_for()
        assert call(contents, token=token_of(alice)).status_code == 503
        alice.api.await_state(f"/jobs/{app['job_id']}", "CANCELLED")


def test_a_service_avoids_a_taken_port_serves_its_group_and_stops_when_idle(sandbox, person, carol, key):
    member = sandbox.add_person(person.group)
    person.api.post("/keys", 201, key=key.public)
    install_service(person)
    with cancelling(sandbox, person):
        path = start(person, "service", minutes=600, command=f'echo "$PORT" >port; {UNTIL_GO}; {SERVICE}')
        first_port = int(wait_for(lambda: person.run("cat", "port", check=False).stdout))
        with socket.create_server(("127.0.0.1", first_port)) as stranger:  # this test's own user is not the job's
            wait_for(lambda: person.run("cat", "port") not in ("", str(first_port)))
            person.run("touch", "go")
            app = await_ready(person, path)
            seen = call(app["url"], headers=redeem(app["open_url"])).json()["headers"]
            assert seen["authorization"] == f"Bearer {app['tunnel']['secret']}"
            stranger.setblocking(False)
            with pytest.raises(BlockingIOError):
                stranger.accept()

        assert call(app["url"], token=token_of(member)).status_code == 404
        person.api.post(f"{path}/share", shared=True)
        assert call(app["url"], token=token_of(member)).status_code == 200
        assert call(app["url"], token=token_of(carol)).status_code == 404
        assert "tunnel" not in member.api.get(path)
        assert_tunnel_works(app["tunnel"], key)

        def used_at():
            return sandbox.sql("SELECT used_at FROM app WHERE id = ?", app["id"])[0][0]

        for hours in 2, 4, 6:  # the portal may only now notice the calls above, which puts the warning off
            before = used_at()
            sandbox.move_clock(hours * HOUR)
            wait_for(lambda before=before: person.api.get(path)["idle_stop_at"] or used_at() > before + HOUR)
            if person.api.get(path)["idle_stop_at"]:
                break
        sandbox.mail.await_one(person.email, "is idle and will be stopped")
        assert person.api.post(f"{path}/keep")["idle_stop_at"] is None
        sandbox.move_clock((hours + 2) * HOUR)
        sandbox.mail.await_one(person.email, "is idle and will be stopped", 2)
        assert person.api.get(path)["state"] == "ready"
        sandbox.move_clock((hours + 3) * HOUR)
        assert "without use" in person.api.await_state(path, "ended")["explanation"]
        person.api.await_state(f"/jobs/{app['job_id']}", "CANCELLED")
        sandbox.move_clock(0)
        sandbox.await_cluster()


def assert_tunnel_works(tunnel, key):
    """Here the user's computer is also the node, so the tunnel's near end gets another loopback address."""
    command = shlex.split(tunnel["command"].replace("-L ", "-L 127.0.0.2:"))
    options = ["-F/dev/null", f"-i{key.path}", "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null"]

    url = f"http://127.0.0.2:{tunnel['port']}/tunnel"

    def answers():
        assert process.poll() is None
        try:
            return requests.get(url, auth=("any", tunnel["secret"]), proxies={"http": ""}, timeout=10).json()
        except requests.ConnectionError:
            return None

    with subprocess.Popen(["ssh", "-oBatchMode=yes", *options, *command[1:]], stdin=subprocess.DEVNULL) as process:
        try:
            assert wait_for(answers)["path"] == "/tunnel"
            assert requests.get(url, proxies={"http": ""}, timeout=10).status_code == 401
        finally:
            process.terminate()


def test_a_missing_program_or_environment_is_explained(sandbox, person):
    no_environment = start(person, "jupyter", environment="$(touch ran)")
    no_command = start(person, "service", command="no-such-server")
    person.api.post("/jobs/setup", lines="PATH=/usr/bin:/bin")
    no_program = start(person, "jupyter")
    for path, words in [
        (no_environment, "environment could not be activated"),
        (no_command, "A program was not found"),
        (no_program, 'jupyter-lab was not found on the node. Run "pip install jupyterlab"'),
    ]:
        person.api.await_state(path, "ended")
        wait_for(lambda path=path, words=words: words in person.api.get(path)["explanation"])
    assert "ran" not in person.run("ls").split()


def test_a_form_is_refused_with_its_cause_or_starts_one_app_however_often_it_is_sent(sandbox, person):
    for fields, field in [
        ({"kind": "emacs"}, "kind"),
        ({"kind": "service"}, "command"),
        ({"kind": "jupyter", "minutes": 0}, "minutes"),
        ({"kind": "jupyter", "gpus": -1}, "gpus"),
        ({"kind": "jupyter", "nodes": 2}, "nodes"),
        ({"kind": "jupyter", "shared": True}, "shared"),
        ({"kind": "jupyter", "group": "safety"}, "group"),
        ({"kind": "jupyter", "gpus": 1, "gpu_type": "a100 --uid=0"}, "gpu_type"),
    ]:
        assert person.api.post("/apps", 422, **fields)["error"]["field"] == field
    visitor = person.visitor()
    reply = visitor.post("/apps", kind="jupyter", gpus="99", environment="~/kept")
    assert "GPU" in error_of(reply) and not field_in_error(reply) and "~/kept" in reply.text
    assert person.api.get("/apps")["items"] == []
    with cancelling(sandbox, person):
        pages = {visitor.post("/apps", kind="service", command="sleep 60", once="same").url for _ in range(2)}
        assert len(pages) == len(person.api.get("/jobs")["items"]) == 1


def test_a_service_is_ready_only_while_it_holds_the_address_that_the_portal_calls(sandbox, person):
    install_service(person)
    with cancelling(sandbox, person):
        astray = start(person, "service", command=SERVICE.replace('"$APP_HOST"', "127.0.0.3"))
        path = start(person, "service", command=f"{SERVICE} & {UNTIL_GO}; kill $!; sleep 600")
        await_ready(person, path)
        person.run("touch", "go")
        log = f"/jobs/{person.api.await_state(path, 'ended')['job_id']}/log"
        wait_for(lambda: "stopped listening" in person.api.get(log)["text"])
        log = f"/jobs/{person.api.get(astray)['job_id']}/log"
        wait_for(lambda: "but not on 127.0.0.1" in person.api.get(log)["text"])
        assert person.api.get(astray)["state"] == "starting"
