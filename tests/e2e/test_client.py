"""The client `gate`, and what the server has for it."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.apps import token_of
from harness.clients import Api, Visitor
from harness.gate import Gate, install, wheel_url
from harness.jobs import await_log, cancelling, sbatch
from harness.sandbox import PROJECT
from harness.services import restart
from harness.waiting import wait_for
from mcp import Client, StdioServerParameters

TRAIN = """#!/bin/bash
#SBATCH --nodes=1
srun ./tools/report "$@" | sort
until [ -e ~/go ]; do sleep 0.1; done
echo "$COLOUR $(cat data.txt)" >result.txt
echo done
exit 3
"""
GRANT = "urn:ietf:params:oauth:grant-type:device_code"


@pytest.fixture(scope="module")
def from_wheel(running_sandbox, tmp_path_factory):
    return install(tmp_path_factory.mktemp("wheel"), wheel_url(running_sandbox.people["bob"]))


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    folder = tmp_path_factory.mktemp("git")
    shutil.copytree(PROJECT / "client", folder / "repository/client")
    commands = "git init -q && git add . && git -c user.name=Sample -c user.email=a@example.org commit -qm Sample"
    subprocess.run(commands, shell=True, cwd=folder / "repository", check=True)
    return install(folder / "venv", f"git+file://{folder}/repository#subdirectory=client")


@pytest.fixture
def gate(sandbox, from_wheel, person, tmp_path):
    return Gate(from_wheel, tmp_path, GATEHOUSE_URL=sandbox.url, GATEHOUSE_TOKEN=token_of(person))


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def new_token(person, **fields):
    program = Visitor(person.sandbox.url)
    begun = program.request("POST", "/device/code", data={"client_id": "A sample", "scope": "read jobs"}).json()
    person.visitor().post("/device", code=begun["user_code"], **fields).raise_for_status()
    form = {"grant_type": GRANT, "device_code": begun["device_code"]}
    return program.request("POST", "/device/token", data=form).json()["access_token"]


@pytest.mark.parametrize("source", ["from_wheel", "from_git"])
def test_log_in_sync_run_follow_through_a_restart_and_copy_back(sandbox, person, open_page, tmp_path, request, source):
    gate, page = Gate(request.getfixturevalue(source), tmp_path), open_page(person)
    assert "gate login" in gate.run("jobs", status=1)[1]
    with gate.start("login", sandbox.url) as login:
        address, code = re.search(r"Open (\S+) and type the code (\S+)", login.stderr.readline()).groups()
        page.goto(address)
        page.get_by_label("Code").fill(code.lower())
        page.get_by_role("button", name="Continue").click()
        page.get_by_text(code).wait_for()
        page.get_by_role("button", name="Allow it").click()
        page.get_by_text("You can close this tab").wait_for()
        assert login.communicate(timeout=30)[1] == f"Logged in as {person.name}.\n"
    assert (tmp_path / ".config/gate/login.json").stat().st_mode & 0o777 == 0o600
    assert set(person.api.get("/tokens")["items"][0]["scopes"]) == {"read", "jobs", "files"}

    project = tmp_path / "project"
    write(project, {"train.sh": TRAIN, "data.txt": "first", ".gitignore": "*.log\n", "a.log": "", ".git/HEAD": ""})
    write(
        project,
        {"tools/report": '#!/bin/sh\necho "$SLURMD_NODENAME:$1:$2"\n', "tools/.gitignore": "!b.log", "tools/b.log": ""},
    )
    (project / "tools/report").chmod(0o755)
    (project / "checkpoints/last").mkdir(parents=True)
    words = ["--sync", "project", "-N", "2", "--gpus-per-node=1", "--env", "COLOUR=red", "--follow"]
    with cancelling(sandbox, person), gate.start("submit", *words, "project/train.sh", "it's", "--two words") as run:
        try:
            lines = [run.stdout.readline() for _ in range(2)]
            assert [line.partition(":")[2] for line in lines] == ["it's:--two words\n"] * 2 and lines[0] != lines[1]
            restart("portal")
            write(project, {"data.txt": "second"})
            (project / "tools/b.log").unlink()
            second = json.loads(gate.run("submit", "--sync=project", "--hold", "--json", "train.sh")[0])
            person.run("touch", "go")
            assert (run.stdout.read(), run.wait(timeout=60)) == ("done\n", 3)
            folder = re.search(r"Sent 6 files. It runs in (\S+)", run.stderr.read())[1]
        finally:
            run.kill()
        assert (second["files_sent"], second["name"]) == (1, "train.sh")
        assert person.run("ls", f"{second['folder']}/tools") == "report"
        assert len(json.loads(gate.run("jobs", "--json")[0])) == 2
    gate.run("cp", f":{folder}", "back")
    assert (tmp_path / "back/result.txt").read_text() == "red first\n"
    assert (tmp_path / "back/checkpoints/last").is_dir()
    assert "leads out of its snapshot" in gate.run("submit", "--sync=project", "--chdir=/tmp", "train.sh", status=1)[1]
    assert (tmp_path / "back/tools/b.log").exists() and not {"a.log", ".git"} & set(os.listdir(tmp_path / "back"))


@pytest.mark.slow
def test_a_second_sync_of_5000_unchanged_files_sends_none(sandbox, gate):
    write(gate.folder / "many", {f"{n % 50}/{n}.txt": str(n) for n in range(5000)})
    write(gate.folder, {"count.sh": "#!/bin/sh\nfind . -name '*.txt' | wc -l\n"})
    log = sandbox.folder / "log/portal.log"

    def sync():
        """Gives the job, what the client said, and how many uploads the portal logged."""
        start, began = log.stat().st_size, time.monotonic()
        job, said = gate.run("submit", "--sync", "many", "count.sh")
        calls = re.findall(r"[A-Z]+ /api/v1/[\w/]+", log.read_bytes()[start:].decode())
        print(f"A sync took {time.monotonic() - began:.1f} s, and {len(calls)} logged calls")
        return job.strip(), said, sum(bool(re.match(r"P\w+ /api/v1/files/(content|uploads)", each)) for each in calls)

    _, said, uploads = sync()
    assert "Sent 5000 files" in said and uploads
    job, said, uploads = sync()
    assert "Sent 0 files" in said and not uploads
    gate.run("wait", job)
    assert gate.run("logs", job)[0] == "5000\n"


def test_the_everyday_commands(sandbox, gate, person):
    write(gate.folder, {"fail.sh": "#!/bin/sh\necho out; echo err >&2; exit 4\n"})
    write(gate.folder, {"task.yml": "type: task\nenv: [WORD]\ncommands:\n  - echo $WORD\n"})
    job = gate.run("submit", "-e", "err.txt", "fail.sh")[0].strip()
    assert json.loads(gate.run("wait", job, "--json", status=4)[0])["state"] == "FAILED"
    assert [gate.run("logs", job, *more)[0] for more in ([], ["--stream=error"])] == ["out\n", "err\n"]
    assert gate.run("logs", "--follow", job, status=4)[1].startswith("err\n")
    assert "fail.sh" in gate.run("jobs")[0] and "of 32 a100" in gate.run("status")[0]
    held = gate.run("submit", "-H", "fail.sh")[0].strip()
    assert json.loads(gate.run("cancel", held, "--json")[0])["cancelled"] == 1
    gate.run("wait", held, status=1)
    assert gate.run("cancel", held)[0] == "Cancelled 0 of 1. The rest had already ended.\n"
    assert "--gpsu" in gate.run("submit", "--gpsu=1", "fail.sh", status=1)[1]
    assert "WORD is not set" in gate.run("apply", "-f", "task.yml", status=1)[1]
    gate.env["WORD"] = "applied"
    assert "applied" in gate.run("apply", "-f", "task.yml")[0]
    with cancelling(sandbox, person):
        assert gate.run("shell", "--gpus=1", "--", "sh", "-c", "echo $USER; exit 5", status=5)[0] == f"{person.name}\n"
        running = sbatch(person, "sleep 600")
        person.api.await_state(f"/jobs/{running}", "RUNNING")
        assert f"in {running}" in gate.run("shell", "--job", running, stdin="echo in $SLURM_JOB_ID; exit\n")[0]


def test_a_sweep_is_synced_followed_and_printed(sandbox, gate, person):
    script = '#!/bin/sh\necho "$1 $(cat data.txt)"\necho "{\\"loss\\": $LR}" >"$SWEEP_RESULT"\n[ $LR$KIND != 2b ]\n'
    write(gate.folder, {"project/train.sh": script, "project/data.txt": "synced"})
    grid = ["--grid", "LR=2,0.5", "--grid=KIND=a,b", "--at-once=3"]
    printed, said = gate.run("submit", "--sync", "project", *grid, "--follow", "train.sh", "it's", status=1)
    assert [line.split() for line in printed.splitlines()[:3]] == [
        ["TASK", "LR", "KIND", "STATE", "loss", "LAST", "LOG", "LINE"],
        ["0", "2", "a", "COMPLETED", "2", "it's", "synced"],
        ["1", "2", "b", "FAILED", "2", "it's", "synced"],
    ]
    sweep, folder = re.search(r"4 tasks. See it with `gate sweep (\d+)`", said)[1], re.search(r"runs in (\S+)", said)[1]
    assert [line[0] for line in gate.run("sweep", sweep, "--sort", "loss")[0].splitlines()] == list("T2301")
    assert gate.run("sweep", sweep, "--csv", "--sort=-index")[0].splitlines()[1].startswith(f'3,"{sweep}_3","0.5","b"')

    by_path = gate.run("submit", "--grid=LR=7", "-D", folder, f":{folder}/train.sh", "again")[0].strip()
    (task,) = json.loads(gate.run("sweep", by_path, "--wait", "--json")[0])["items"]
    assert (task["results"], task["last_line"]) == ({"loss": 7}, "again synced")
    assert [line.split()[0] for line in gate.run("sweep")[0].splitlines()] == ["SWEEP", by_path, sweep]
    assert "has no =" in gate.run("submit", "--grid", "LR", "project/train.sh", status=1)[1]
    assert "needs --grid" in gate.run("submit", "--at-once=2", "project/train.sh", status=1)[1]


def test_a_copy_goes_on_from_where_it_was_broken_off(sandbox, gate, person):
    data = os.urandom(20 << 20)
    (gate.folder / "model").write_bytes(data)
    stop_midway = "import gate, pathlib, sys\n{}(gate.Portal.from_login(), {}, lambda size: size and sys.exit(7))"
    log = sandbox.folder / "log/portal.log"
    start = log.stat().st_size
    python = Gate(gate.program.with_name("python"), gate.folder, **gate.env)
    python.run("-c", stop_midway.format("gate.upload", "pathlib.Path('model'), './model'"), status=7)
    gate.run("cp", "model", ":")
    assert log.read_bytes()[start:].count(b"PATCH") == 3
    python.run("-c", stop_midway.format("gate.download", "'model', pathlib.Path('back')"), status=7)
    (part,) = gate.folder.glob(".gate-part-*")
    part.write_bytes(b"kept")
    gate.run("cp", ":model", "back")
    assert (gate.folder / "back").read_bytes() == b"kept" + data[4:]


@pytest.mark.every_slurm
def test_a_job_takes_a_path_options_arguments_and_variables(sandbox, person):
    script = '#!/bin/bash\n#SBATCH -J old --gpus=1\nprintf "<%s>" "$@" "$SECRET" "$SLURM_JOB_NAME" "$SLURM_GPUS"\n'
    person.run("sh", "-c", "mkdir work; cat >work/run.sh", stdin=script)
    options, arguments = ["-J", 'new "name" #1', "--gpus=2"], ["a b", "", "$(id)", "it's\n#SBATCH --hold"]
    job = person.api.post(
        "/jobs", 201, path="run.sh", folder="work", options=options, arguments=arguments, env={"SECRET": "x"}
    )["id"]
    person.api.await_state(f"/jobs/{job}", "COMPLETED")
    assert person.api.get(f"/jobs/{job}/log")["text"] == "".join(
        f"<{each}>" for each in [*arguments, "x", options[1], 2]
    )
    for field, fields in [
        ("path", {"path": "absent.sh"}),
        ("path", {"path": "work/run.sh", "script": script}),
        ("options", {"script": script, "options": ["--gpus=many"]}),
        ("options", {"script": script, "options": ["-J", "a\n#SBATCH -A other"]}),
        ("options", {"script": script, "options": ["--comment", "", "--hold"]}),
        ("env", {"script": script, "env": {"SLURM_JOB_ID": "1"}}),
    ]:
        assert person.api.post("/jobs", 422, **fields)["error"]["field"] == field
    person.api.post("/jobs", 403, path="/etc/shadow")

    python = {"script": "#!/usr/bin/env python3\nimport sys; print(sys.argv[1:])\n", "arguments": ["a b", "-c"]}
    if "22.05" in sandbox.run("sinfo", "--version"):
        assert person.api.post("/jobs", 422, **python)["error"]["field"] == "arguments"
    else:
        await_log(person, person.api.post("/jobs", 201, **python)["id"], "['a b', '-c']")


def test_a_code_gives_one_token_and_only_once_its_person_allows_it(sandbox, admin, person):
    program = Visitor(sandbox.url)

    def begin(**fields):
        return program.request("POST", "/device/code", data={"client_id": "A sample"} | fields).json()

    def poll(begun):
        return program.request(
            "POST", "/device/token", data={"grant_type": GRANT, "device_code": begun["device_code"]}
        ).json()

    assert [begin(scope=scope)["error"] for scope in ("admin", "all", "read nothing")] == ["invalid_scope"] * 3
    allowed, denied, late, overtaken, browser = begin(), begin(), begin(), begin(), person.visitor()
    assert poll(allowed)["error"] == "authorization_pending"
    assert browser.post("/device", code="BBBB-BBBB").status_code == 422
    browser.post("/device", code=allowed["user_code"])
    browser.post("/device/deny", code=denied["user_code"])
    api = Api(sandbox.url, poll(allowed)["access_token"])
    api.get("/jobs")
    api.post("/jobs", 403, script="#!/bin/sh\n")
    assert [poll(each)["error"] for each in (allowed, denied)] == ["invalid_grant", "access_denied"]
    browser.post("/device", code=overtaken["user_code"])
    admin.api.post(f"/users/{person.name}/suspend")
    assert poll(overtaken)["error"] == "access_denied"
    admin.api.post(f"/users/{person.name}/resume")
    sandbox.move_clock(601)
    assert poll(late)["error"] == "expired_token"


def test_an_assistant_submits_waits_and_reads_within_its_cap(sandbox, gate, person):
    env = gate.env | {"GATEHOUSE_TOKEN": new_token(person, gpu_hours=3)}
    script = "#!/bin/sh\nseq 100000; until [ -e go ]; do sleep 0.1; done\n"

    def server(*options):
        return Client(StdioServerParameters(command=str(gate.program), args=["mcp", *options], env=env))

    async def converse():
        async with server() as client:
            assert all(tool.annotations.read_only_hint for tool in (await client.list_tools()).tools)
        async with server("--allow-changes") as client:
            tools = (await client.list_tools()).tools
            assert {tool.name for tool in tools if tool.annotations.destructive_hint} == {"submit_job", "cancel_job"}

            async def call(name, **arguments):
                result = await client.call_tool(name, arguments)
                return result.content[0].text if result.is_error else json.loads(result.content[0].text)

            two_hours = {"script": script, "options": ["--gpus=2", "--time=60"]}
            assert (await call("preview_job", **two_hours))["gpu_hours"] == 2
            job = (await call("submit_job", **two_hours))["id"]
            assert "has 1.00 left of its cap of 3" in await call("submit_job", **two_hours)
            for options in ["--gres=gpu:1", "--ntasks=100", "--time=1"], ["--exclusive", "--time=1"]:
                assert "more than it counts" in await call("submit_job", script=script, options=options)
            assert "could use 2.00" in await call(
                "submit_job", script=script, options=["-G1", "-t60"], grid={"N": ["1", "2"]}
            )
            sweep = (await call("submit_job", script="#!/bin/sh\necho $N\n", grid={"N": ["1", "2"]}))["id"]
            assert (await call("wait_for_job", job=sweep))["state"] == "COMPLETED"
            assert [task["last_line"] for task in (await call("read_sweep", sweep=sweep, sort="-N"))["tasks"]] == [
                "2",
                "1",
            ]
            person.run("touch", "go")
            assert (await call("wait_for_job", job=job))["state"] == "COMPLETED"
            log = (await call("read_log", job=job))["text"]
            assert log.endswith("\n100000\n") and len(log) == 20000
            assert "id" in await call("submit_job", **two_hours)  # what the first did not use has come back
            assert "scope" in await call("list_files") and (await call("free_gpus"))["gpus"][0]["total"] == 32
            return job

    with cancelling(sandbox, person), ThreadPoolExecutor() as pool:  # Playwright may hold this thread's event loop
        job = pool.submit(asyncio.run, converse()).result(timeout=120)
        Api(sandbox.url, env["GATEHOUSE_TOKEN"]).post(f"/jobs/{job}/requeue", 403)
    wait_for(lambda: person.api.get("/tokens")["items"][0]["gpu_hours_spent"] < 0.1)


@pytest.mark.parametrize("mode", ["append", "truncate"])
def test_following_a_requeued_job_prints_each_line_once(sandbox, person, gate, mode):
    job = sbatch(
        person,
        'echo "run ${SLURM_RESTART_COUNT:-0}"; [ "$SLURM_RESTART_COUNT" ] || sleep 600',
        f"--requeue --open-mode={mode}",
    )
    with cancelling(sandbox, person), gate.start("logs", "--follow", job) as following:
        assert following.stdout.readline() == "run 0\n"
        sandbox.run("scontrol", "requeue", job)
        wait_for(lambda: sandbox.run("squeue", "-hj", job, "-o", "%T") == "PENDING")
        sandbox.run("scontrol", "update", f"job={job}", "StartTime=now+2")  # slurmd refuses a start in the same second
        assert re.findall(r"run \d", following.communicate(timeout=200)[0]) == ["run 1"]
