"""Terminals, with real srun."""

import re

import pytest
import websocket
from harness.apps import await_ready, call, start, token_of
from harness.clients import Api
from harness.jobs import cancelling, sbatch
from harness.proxies import behind
from harness.terminal import Terminal
from harness.waiting import wait_for
from playwright.sync_api import expect

HOUR = 3600
NVIDIA_SMI = """#!/bin/sh
[ "$1" = -i ] || exit 1
for index in $(echo "$2" | tr , ' '); do echo "$index, Sample <GPU>, 9$index, 1024, 81920, 40, [N/A]"; done
"""


@pytest.fixture
def person(sandbox, person):
    with cancelling(sandbox, person):
        yield person


def new_terminal(person, **fields):
    path = start(person, "terminal", cpus=1, **fields)
    return path, await_ready(person, path)


def running_job(person, *options):
    job = sbatch(person, "sleep 600", *options)
    person.api.await_state(f"/jobs/{job}", "RUNNING")
    return job


def processes(person):
    return person.sandbox.run("ps", "-o", "args=", "-u", person.name, check=False).stdout


def screen(page):
    return page.locator(".xterm-rows")


def await_prompt(page):
    expect(screen(page)).to_contain_text("$", timeout=30_000)
    page.locator("#terminal").click()


@pytest.mark.every_slurm
@pytest.mark.every_site
def test_a_shell_runs_in_a_new_job_with_its_gpus_and_ends_it(sandbox, person):
    person.run("mkdir", "my work")
    path, app = new_terminal(person, gpus=2, folder="~/my work")
    with Terminal(person, path) as terminal:
        terminal.await_prompt()
        assert terminal.run("id -un; echo $SLURM_JOB_ID; pwd").split("\n") == [
            person.name,
            app["job_id"],
            person.run("realpath", "my work"),
        ]
        assert re.fullmatch(r"\d,\d", terminal.run("echo $CUDA_VISIBLE_DEVICES"))
        assert "slurmstepd" in terminal.run("cat /proc/$PPID/comm")
        terminal.say(rows=50, columns=132)
        wait_for(lambda: terminal.run("stty size") == "50 132")
        terminal.type("echo started$?; sleep 600\n")
        terminal.see("started0")
        wait_for(lambda: "sleep 600" in processes(person))
        terminal.type("\x03")
        assert terminal.run("echo Zoë 数据 | wc -m # sample-keystrokes\ntrue").split("\n")[0] == "7"
        terminal.type("exit 3\n")
        assert terminal.await_close() == {
            "closed": "Its shell has ended.",
            "status": 3,
            "may_retry": False,
            "is_taken": False,
        }
    person.api.await_state(f"/jobs/{app['job_id']}", "CANCELLED")
    assert ("terminal.opened",) in sandbox.sql("SELECT action FROM audit WHERE subject = ?", f"app {app['id']}")
    stored = ["/sandbox/log", "/var/lib/gatehouse", "/var/lib/gatehouse-agent"]
    assert sandbox.run("grep", "-rl", "sample-keystrokes", *stored, check=False).stdout == ""


@pytest.mark.every_slurm
def test_a_shell_joins_a_running_job_and_leaves_it_running(person, bob):
    array = running_job(person, "-a 1-2 -N 2 --gpus=4")
    job = f"{array}_1"
    wait_for(lambda: person.api.request("GET", f"/jobs/{job}").json().get("state") == "RUNNING")
    person.api.post("/apps", 409, kind="terminal", job=array)
    person.api.post("/apps", 422, kind="jupyter", job=job)
    path, app = new_terminal(person, job=job)
    with Terminal(person, path) as terminal:
        terminal.await_prompt()
        assert terminal.run("echo $SLURM_JOB_ID") == person.run("squeue", "-h", "-j", job, "-o", "%A")
        assert app["job_id"] == job and terminal.run("echo $CUDA_VISIBLE_DEVICES")
        terminal.type("sleep 777\n")
        wait_for(lambda: "sleep 777" in processes(person))
        person.api.delete(path)
        assert terminal.await_close()["closed"] == "You stopped it."
    wait_for(lambda: not re.search("sleep 777|srun|gatehouse-agent", processes(person)))
    assert person.run("squeue", "-h", "-j", job, "-o", "%T") == "RUNNING"

    path, _ = new_terminal(person, job=job)
    with Terminal(person, path) as terminal:
        terminal.await_prompt()
        terminal.run("trap ': >~/hung-up; exit' HUP")
        person.run("pkill", "-u", person.name, "-xf", "sleep infinity")  # Slurm may signal the helper's child first
        person.run("scancel", job)
        assert not terminal.await_close()["may_retry"]
    person.api.await_state(path, "ended")
    wait_for(lambda: "hung-up" in person.run("ls").split())  # and not left for the SIGKILL


def test_a_shell_and_its_output_outlast_the_connection_and_the_portal(sandbox, person):
    path, _ = new_terminal(person)
    with Terminal(person, path) as first:
        first.await_prompt()
        first.run("kept=yes")
        first.type("until [ -e go ]; do sleep 0.1; done; seq 30000; touch gone\n")
        first.see("touch gone")
    with sandbox.without("portal", "kill"):
        person.run("touch", "go")
        wait_for(lambda: "gone" in person.run("ls"))
    with Terminal(person, path, {"shell": first.greeting["shell"], "offset": first.offset}) as second:
        assert second.greeting["offset"] == first.offset and second.run("echo $kept") == "yes"
        assert "\r\n".join(map(str, range(1, 30001))).encode() in second.output
        with Terminal(person, path) as third:
            third.see("end>", second.offset - 200)
            assert third.output.startswith(first.output) and second.await_close()["is_taken"]
            third.type("stty -echo; echo rea''dy; wc -c >pasted\n")
            third.see("ready")
            for _ in range(10):
                third.type(("x" * 99 + "\n") * 500)
            third.type("\x04")
            wait_for(lambda: person.run("cat", "pasted") == "500000")


def test_a_client_that_stops_reading_does_not_hold_up_the_shell(person):
    path, _ = new_terminal(person)
    with Terminal(person, path) as terminal:
        terminal.await_prompt()
        terminal.type("seq 500000; touch printed\n")
        wait_for(lambda: "printed" in person.run("ls"), 60)


def test_a_shell_that_cannot_start_says_why_and_keeps_its_job(sandbox, person):
    path, app = new_terminal(person)
    sandbox.run("chmod", "o-x", "/usr/bin/srun")
    try:
        with Terminal(person, path) as terminal:
            assert (
                terminal.await_close()["closed"] == "The shell did not start."
                and b"srun: Permission" in terminal.output
            )
    finally:
        sandbox.run("chmod", "o+x", "/usr/bin/srun")
    with Terminal(person, path) as terminal:
        terminal.await_prompt()
        assert terminal.run("echo $SLURM_JOB_ID") == app["job_id"]


def test_a_terminal_is_for_its_owner_on_this_site(sandbox, person, admin):
    member, (path, app) = sandbox.add_person(person.group), new_terminal(person)
    visitor = person.visitor()
    cookie = "; ".join(f"{name}={value}" for name, value in visitor.session.cookies.items())
    weak = re.search(r"gatehouse_[\w-]{40,}", visitor.post("/tokens", name="sample", scopes=["read", "files"]).text)[0]

    def refusal(who, **options):
        with pytest.raises(websocket.WebSocketBadStatusException) as caught:
            Terminal(who, path, **options)
        return caught.value.status_code

    assert refusal(member) == refusal(admin) == 404
    assert refusal(person, header=[f"Authorization: Bearer {weak}"], suppress_origin=True) == 403
    assert Api(sandbox.url, weak).get(path)["open_url"] is None
    assert refusal(person, url=sandbox.url, cookie=cookie, origin="http://app.apps.localhost") == 403
    assert refusal(person, url=sandbox.url, cookie=cookie, suppress_origin=True) == 403
    label = person.api.get(f"/jobs/{app['job_id']}")["name"]
    relay = re.search(r"apps\.localhost:\d+", sandbox.run("cat", "/etc/gatehouse/gatehouse.conf"))[0]
    assert call(f"http://{label}.{relay}/", token=token_of(person)).status_code == 404

    with Terminal(person, path, url=sandbox.url, cookie=cookie, origin=sandbox.url) as terminal:
        terminal.await_prompt()
        probe = f"import socket; socket.socket(socket.AF_UNIX).connect('/run/gatehouse-agent/socket.{label}')"
        assert "PermissionError" in member.run("python3", "-c", probe, check=False).stderr
        visitor.post("/sign-out")
        assert "signed out" in terminal.await_close()["closed"]


def test_suspend_ends_a_terminal_and_its_shell(sandbox, person, admin):
    path, _ = new_terminal(person, job=running_job(person))
    with Terminal(person, path) as terminal:
        terminal.await_prompt()
        terminal.type("sleep 777\n")
        wait_for(lambda: "sleep 777" in processes(person))
        admin.api.post(f"/users/{person.name}/suspend")
        assert "suspended" in terminal.await_close()["closed"]
    wait_for(lambda: not re.search("sleep 777|srun|gatehouse-agent", processes(person)))
    admin.api.post(f"/users/{person.name}/resume")
    assert person.api.get(path)["state"] == "ended"


def test_an_idle_terminal_is_stopped_and_typing_puts_that_off(sandbox, person):
    job = running_job(person, "-t 1000")
    path, app = new_terminal(person, job=job)
    wait_for(lambda: sandbox.sql("SELECT used_at FROM app WHERE id = ?", app["id"])[0][0])
    with Terminal(person, path) as terminal:
        terminal.await_prompt()
        sandbox.move_clock(2 * HOUR)
        wait_for(lambda: person.api.get(path)["idle_stop_at"])
        terminal.type(" ")
        wait_for(lambda: not person.api.get(path)["idle_stop_at"])
        sandbox.move_clock(4 * HOUR)
        wait_for(lambda: person.api.get(path)["idle_stop_at"])
        sandbox.move_clock(5 * HOUR)
        assert "without use" in terminal.await_close()["closed"]
    assert person.run("squeue", "-h", "-j", job, "-o", "%T") == "RUNNING"
    sandbox.move_clock(0)
    sandbox.await_cluster()


@pytest.mark.every_slurm
def test_gpu_use_now_lists_the_jobs_own_gpus_on_each_node(person):
    job = running_job(person, "-N 2 --gpus=5")
    assert "not found" in person.api.get(f"/jobs/{job}/gpus")["problems"][0]
    person.run(
        "sh",
        "-c",
        "mkdir bin; cat >bin/nvidia-smi; chmod +x bin/*; echo 'echo Hello; PATH=~/bin:$PATH' >.bash_profile",
        stdin=NVIDIA_SMI,
    )
    found, nodes = person.api.get(f"/jobs/{job}/gpus"), person.api.get(f"/jobs/{job}")["nodes"]
    assert len({(gpu["node"], gpu["index"]) for gpu in found["items"]}) == 5 and not found["problems"]
    assert list(dict.fromkeys(gpu["node"] for gpu in found["items"])) == nodes
    for gpu in found["items"]:
        assert (gpu["percent"], gpu["memory_used_bytes"], gpu["watts"]) == (90 + gpu["index"], 1 << 30, None)
    assert "Sample &lt;GPU&gt;" in person.visitor().get(f"/jobs/{job}/gpus").text
    person.api.post(f"/jobs/{job}/cancel")
    person.api.await_state(f"/jobs/{job}", "CANCELLED")
    person.api.get(f"/jobs/{job}/gpus", 409)


def test_in_chromium_vim_pasting_and_a_reload_work(sandbox, person, open_page):
    page = open_page(person, permissions=["clipboard-read", "clipboard-write"])
    page.goto(f"/jobs/{running_job(person)}")
    page.get_by_role("button", name="Open a shell").click()
    await_prompt(page)
    page.keyboard.type("kept=ye''s; echo $kept; vi notes\n")
    expect(screen(page)).to_contain_text("[New")
    page.keyboard.type("i")
    page.evaluate("navigator.clipboard.writeText('Zoë 数据')")
    page.keyboard.press("Control+Shift+V")
    expect(screen(page)).to_contain_text("Zoë 数")
    page.reload()
    expect(screen(page)).to_contain_text("Zoë 数")
    page.keyboard.press("Escape")
    page.keyboard.type(":wq\n")
    expect(screen(page)).to_contain_text("yes")
    assert person.run("cat", "notes") == "Zoë 数据"

    with sandbox.without("portal", "kill"):
        expect(page.locator("#terminal-note")).to_contain_text("The connection is lost")
    expect(page.locator("#terminal-note")).to_be_hidden(timeout=30_000)
    page.set_viewport_size({"width": 1000, "height": 500})
    wait_for(lambda: (rows := screen(page).locator("> div").count()) < 25 and rows)
    page.keyboard.type("yes\n")
    wait_for(lambda: page.title() and "yes" in processes(person).split("\n"))
    page.keyboard.press("Control+c")
    page.keyboard.type("echo $kept $(stty size | cut -d' ' -f1) rows\n")
    expect(screen(page)).to_contain_text(f"yes {screen(page).locator('> div').count()} rows", timeout=30_000)


@pytest.mark.parametrize("proxy", ["nginx", "caddy"])
def test_the_terminal_an_upload_and_jupyter_work_through_the_example_proxies(
    sandbox, person, open_page, tmp_path, proxy
):
    (tmp_path / "data").write_bytes(bytes(30_000_000))
    with behind(sandbox, proxy) as url:
        jupyter, (path, _) = start(person, "jupyter", cpus=1), new_terminal(person)
        page = open_page(person, base_url=url, ignore_https_errors=True)
        page.goto("/files")
        page.locator("#files").set_input_files(tmp_path / "data")
        expect(page.locator("#progress p")).to_have_text("Uploaded 1 of 1 file.", timeout=60_000)
        page.goto(f"{path}/open")
        await_prompt(page)
        page.keyboard.type("wc -c data\n")
        expect(screen(page)).to_contain_text("30000000 data")

        app = await_ready(person, jupyter)
        lab = page.context.new_page()
        lab.set_default_timeout(90_000)
        lab.goto(f"{jupyter}/open")
        lab.locator(".jp-LauncherCard[data-category=Notebook]").first.click()
        lab.get_by_text("| Idle").wait_for()
        lab.locator(".jp-Cell .cm-content").fill("import os; print('job', os.environ['SLURM_JOB_ID'])")
        lab.keyboard.press("Shift+Enter")
        expect(lab.locator(".jp-OutputArea-output")).to_have_text(f"job {app['job_id']}", timeout=60_000)
        assert lab.url.startswith("https://jupyter-")
        page.context.close()
