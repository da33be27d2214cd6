"""`gatehouse try`, as an ordinary user of the sandbox."""

import contextlib
import re
import shutil
import subprocess
import time
from html import unescape
from types import SimpleNamespace

import pytest
from harness.clients import Api, Visitor
from harness.jobs import UNTIL_GO, await_explanation, cancelling, ids, sbatch
from harness.packages import package
from harness.sandbox import PROJECT
from harness.waiting import wait_for


def rest_url(sandbox):
    return sandbox.run("sed", "-n", r"/^\[slurm\]/,/^url/s/^url *= *//p", "/etc/gatehouse/agent.conf")


@contextlib.contextmanager
def trying(person, program="gatehouse", lifespan=600, prepare="true"):
    sandbox = person.sandbox
    script = f"{prepare}; export $(scontrol token lifespan={lifespan}); echo $$; exec {program} try --slurmrestd {rest_url(sandbox)}"
    command = [PROJECT / "scripts/sandbox", "run", "--user", person.name, "bash", "-ec", script]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        pid, said = process.stdout.readline().strip(), ""
        try:
            for line in process.stdout:
                said += line
                if line.startswith("API token: "):
                    break
            found = re.search(r"((http://127.0.0.1:\d+)/trial\?token=\S+)\s+API token: (\S+)", said)
            assert found, pid + said
            yield SimpleNamespace(link=found[1], url=found[2], api=Api(found[2], found[3]), said=said, pid=pid)
        finally:
            sandbox.run("kill", "-HUP", pid, check=False)
            rest = process.stdout.read()
    assert (process.returncode, rest) == (0, "")
    assert not sandbox.run("find", "/tmp", "-maxdepth", "1", "-name", "gatehouse-try-*", "-user", person.name)


def signed_in(trial):
    browser = Visitor(trial.url)
    assert browser.get(trial.link).url == f"{trial.url}/jobs"
    return browser


@pytest.mark.every_slurm
def test_from_the_archive_to_ones_own_jobs_with_only_reads(sandbox, person, alice):
    archive = shutil.copy(package("gatehouse", ".tar.gz"), sandbox.folder / "gatehouse.tar.gz")
    archive.chmod(0o644)
    log = sandbox.folder / "log/slurmrestd.log"
    with cancelling(sandbox, person, alice):
        ended = sbatch(person, "sleep 2", "--gres=gpu:1")
        person.api.await_state(f"/jobs/{ended}", "COMPLETED")
        running, held = sbatch(person, UNTIL_GO, "--gres=gpu:2"), sbatch(person, "true", "--hold")
        hidden = sbatch(alice, "true", "--hold")
        start, started_at = log.stat().st_size, time.monotonic()
        with trying(person, "./gatehouse-*/bin/gatehouse", prepare="tar xf /sandbox/gatehouse.tar.gz") as trial:
            wait_for(lambda: ids(trial, all=1) == [held, running, ended], what=lambda: ids(trial, all=1))
            print(f"From the archive to the jobs: {time.monotonic() - started_at:.1f} s")
            browser = signed_in(trial)
            assert f'href="/jobs/{running}"' in browser.get("/jobs").text
            await_explanation(trial, held, person.api.get(f"/jobs/{held}")["explanation"])
            trial.api.get(f"/jobs/{hidden}", 404)
            wait_for(lambda: trial.api.get("/cluster")["gpus"] == person.api.get("/cluster")["gpus"])
            wait_for(lambda: trial.api.get("/usage")["gpu_hours"] > 0)
            standing = f"/fairshare/groups/{person.group}"
            members = wait_for(lambda: trial.api.get(standing)["members"])
            assert [(each["username"], each["shares"]) for each in members] == [(person.name, 1)]
            assert "Slurm has shown your token no figures" in browser.get(standing).text
            assert re.search(r"ssh -N -L (\d+):127.0.0.1:\1 " + person.name, trial.said)
        calls = log.read_bytes()[start:].decode()
    assert f"user_name {person.name} " in calls or sandbox.info["slurm"] == "22.05"
    assert set(re.findall(r"\] ([A-Z]+) /slurm", calls)) == {"GET"}


def test_no_page_offers_a_change_and_every_other_route_is_refused(sandbox, person):
    with cancelling(sandbox, person), trying(person) as trial:
        job = sbatch(person, UNTIL_GO, "--gres=gpu:1")
        wait_for(lambda: ids(trial) == [job] and trial.api.get("/cluster")["nodes"])
        browser, waiting, seen = signed_in(trial), {"/"}, set()
        while waiting and len(seen) < 150:
            seen.add(path := min(waiting, key=len))
            reply = browser.get(path)
            assert reply.status_code == 200, path
            if "html" in reply.headers["content-type"]:
                assert "This is a trial" in reply.text, path
                assert 'method="post"' not in reply.text, path
                waiting |= {unescape(link) for link in re.findall(r'href="(/(?!static)[^"#]*)', reply.text)}
            waiting -= seen
        assert {"/cluster", "/fairshare", "/usage", "/usage/queue", f"/jobs/{job}"} <= seen

        for line in sandbox.run("gatehouse", "routes").splitlines():
            method, pattern, _, *kinds = line.split()
            path = re.sub(r":\w+", job, pattern)
            if method != "GET" and "api" in kinds:
                assert trial.api.session.request(method, trial.api.url + path, json={}).status_code == 403, line
            if method == "POST" and "page" in kinds:
                reply = browser.request("POST", path)  # the words tell this from a refusal for the missing CSRF token
                assert reply.status_code == 403 and re.search("trial only reads|open the link", reply.text), line
        assert trial.api.get(f"/jobs/{job}")["can_cancel"] is False
        assert sandbox.run("squeue", "-hj", job, "-o", "%T") in ("RUNNING", "PENDING")


def test_other_users_of_the_machine_cannot_get_in(sandbox, person, alice):
    with trying(person) as trial:
        stranger = Visitor(trial.url)
        assert stranger.get("/jobs").status_code == 403 and "open the link" in stranger.get("/").text
        assert stranger.get("/trial?token=guess").status_code == 404
        Api(trial.url).get("/jobs", 401)
        fetch = ["python3", "-c", "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).status)"]
        assert "Connection" in alice.run(*fetch, trial.link, check=False).stderr.replace("Disconnected", "Connection")
        assert person.run(*fetch, f"{trial.url}/healthz") == "200"
        signed_in(trial)
        assert stranger.get(trial.link).status_code == 404
        assert sandbox.run("sh", "-c", "stat -c %a /tmp/gatehouse-try-*") == "700"
        assert alice.run("cat", f"/proc/{trial.pid}/environ", check=False).returncode != 0
        assert "ey" not in alice.run("cat", f"/proc/{trial.pid}/cmdline")


def test_a_place_in_the_queue_is_not_told_from_a_part_of_it(sandbox, person, alice):
    with cancelling(sandbox, person, alice), trying(person) as trial:
        alice.api.await_state(f"/jobs/{sbatch(alice, 'sleep 600', '-N4 --exclusive')}", "RUNNING")
        sbatch(alice, "true", "-N4 --exclusive")
        last = sbatch(person, "true", "-N4 --exclusive --nice=1000000")
        wait_for(lambda: person.api.get(f"/jobs/{last}")["jobs_ahead"] == 1, 90)
        wait_for(lambda: trial.api.request("GET", f"/jobs/{last}").json().get("reason") == "Priority")
        assert trial.api.get(f"/jobs/{last}")["jobs_ahead"] is None
        assert "Slurm hides other people's jobs" in signed_in(trial).get("/cluster").text


def test_an_operators_token_shows_every_group(sandbox, person, alice, open_page):
    sandbox.run("sacctmgr", "-i", "modify", "user", person.name, "set", "adminlevel=operator")
    with cancelling(sandbox, alice), trying(person) as trial:
        job = sbatch(alice, "true", "--hold")
        wait_for(lambda: job in ids(trial, all=1))
        wait_for(
            lambda: (
                trial.api.get("/fairshare/groups/vision")["shares"]
                == alice.api.get("/fairshare/groups/vision")["shares"]
            )
        )
        page = open_page()
        page.goto(trial.link)
        page.get_by_role("link", name="Everyone").click()
        page.get_by_text(f"{job} · alice").wait_for()


def test_a_token_that_expires_meanwhile_is_named_on_the_page(sandbox, person):
    with trying(person, lifespan=8) as trial:
        browser = signed_in(trial)
        wait_for(lambda: "Your Slurm token has expired" in browser.get("/jobs").text)


@pytest.mark.parametrize(
    ("before", "options", "words"),
    [
        ("unset SLURM_JWT", "", "It needs your Slurm token"),
        ("SLURM_JWT=sample", "", "holds no token"),
        ("export $(scontrol token lifespan=1); while squeue &>/dev/null; do sleep 0.2; done", "", "has expired"),
        ("SLURM_JWT=${SLURM_JWT%.*}.AAAA", "", "does not accept your token"),
        ("true", "--slurmrestd unix:/nonexistent", "There is no slurmrestd to use at unix:/nonexistent"),
        ("true", "--slurmrestd head:6820", "must be an address"),
        ("true", "--listen 0.0.0.0", "only on loopback"),
        ("true", "--port 1", "no option --port"),
    ],
)
def test_what_is_wrong_is_said_plainly(sandbox, alice, before, options, words):
    script = f"export $(scontrol token); {before}; timeout 60 gatehouse try --slurmrestd {rest_url(sandbox)} {options}"
    done = alice.run("bash", "-c", script, check=False)
    assert done.returncode == 1 and words in done.stderr and not done.stdout
