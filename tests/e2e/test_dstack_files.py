"""A dstack file's files, repos, volumes, groups and retry, and `gate apply`, in real jobs."""

import re
import threading

import pytest
from harness.apps import await_ready, token_of
from harness.containers import sample_image
from harness.dstack import await_text, run
from harness.gate import Gate, install, wheel_url
from harness.jobs import await_log, cancelling
from harness.storage import make_folder
from harness.terminal import Terminal
from harness.waiting import wait_for

WITH_FILES = """\
type: task
nodes: 2
repos: [..]
env: [WORD, SETTINGS=/etc/sample/settings.ini]
files:
  - ../../outside:../beside
  - settings.ini:/etc/sample/settings.ini
  - token:~/.sample/token
  - token:/root/.kept
commands:
  - test $DSTACK_NODE_RANK = 0 || exit 0
  - cat code.txt ../beside/note "$SETTINGS" '/etc/sample/settings.ini' ~/.kept
  - LC_ALL=C ls -A $DSTACK_REPO_DIR | xargs
  - printf '<%s>' $WORD ${{ run.args }} >result
"""
REPOSITORY = """
git init -q -b main origin && cd origin && git config user.name Sample && git config user.email a@example.org
echo first >version && git add . && git commit -qm First && git rev-parse HEAD
echo second >version && git commit -qam Second
git checkout -qb trial && echo third >version && git commit -qam Third && git checkout -q main
"""
GROUPS = """\
type: task
max_duration: 5m
groups:
  - name: head
    commands:
      - &report echo "$DSTACK_NODE_RANK|$SLURMD_NODENAME|$DSTACK_NODES_NUM|$DSTACK_GPUS_PER_NODE|$DSTACK_GPUS_NUM|$CUDA_VISIBLE_DEVICES"
      - echo head sees '${{ groups[1].nodes[1].IP_ADDRESS }}' $(cat $DSTACK_MPI_HOSTFILE)
  - nodes: 2
    ports: [8265]
    commands: [*report, echo worker]
"""


@pytest.fixture(scope="module")
def program(running_sandbox, tmp_path_factory):
    return install(tmp_path_factory.mktemp("wheel"), wheel_url(running_sandbox.people["bob"]))


@pytest.fixture
def gate(sandbox, program, person, tmp_path):
    with cancelling(sandbox, person):
        yield Gate(program, tmp_path, GATEHOUSE_URL=sandbox.url, GATEHOUSE_TOKEN=token_of(person))


@pytest.fixture
def image(sandbox):
    with sample_image(sandbox) as path:
        yield path


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")


def test_apply_sends_files_and_a_repo_and_overwrites_nothing(gate, person):
    project = gate.folder / "project"
    write(project, {"code.txt": "one", "big.bin": "", "a.log": "", ".gitignore": "*.log", ".dstackignore": "*.bin"})
    write(project / "my jobs", {"task.yml": WITH_FILES, "settings.ini": "setting", "token": "sent"})
    person.run("tee", ".kept", stdin="mine")
    words = ["apply", "-y", "-f", "project/my jobs/task.yml", "-e", "WORD=given", "--", "a b", "$(id)"]
    assert "there is no file or folder" in gate.run(*words, status=1)[1]
    write(gate.folder, {"outside/note": "note"})

    output, errors = gate.run(*words)
    assert "one\nnote\nsetting\nsetting\nsent\n.dstackignore .gitignore code.txt my jobs\n" in output
    assert "Your own" in output and "nothing can be mounted at /etc/sample/settings.ini" in errors
    first = re.search(r"Sent 10 files. It runs in (.*)", errors)[1]
    assert person.run("cat", f"{first}/result") == "<given><a b><$(id)>"
    assert person.run("cat", ".sample/token", ".kept") == "sent\nmine"
    assert person.run("stat", "-c", "%a", ".sample/token") == "600"

    write(project, {"code.txt": "two"})
    output, errors = gate.run(*words)
    assert "two\nnote\n" in output and "Sent 1 file." in errors and person.run("cat", f"{first}/code.txt") == "one"
    assert "does not leave OTHER open" in gate.run("apply", "-f", words[3], "-e", "OTHER=1", status=1)[1]


def test_a_repo_is_cloned_once_for_all_nodes_at_its_branch_or_commit(gate, person):
    first = person.run("sh", "-ec", REPOSITORY)
    url = f"file://{person.run('pwd')}/origin"
    job, log = run(person, f"type: task\nname: cloned\nnodes: 2\nrepos: ['{url}']\ncommands: [cat version, touch made]")
    assert log.splitlines().count("second") == 2
    assert person.run("ls", f"cloned-{job['id']}/work").split() == ["made", "version"]
    task = f"type: task\nrepos: [{{url: '{url}', branch: trial, path: /code}}]\ncommands: [cat /code/version]"
    assert run(person, task)[1].endswith("third\n")
    assert "could not be cloned" in run(person, task.replace("trial", "absent"), "FAILED")[1]

    task = f"type: task\nworking_dir: /app\nrepos: [{{url: '{url}', hash: '{first}'}}]\nfiles: [extra]\n"
    write(gate.folder, {".dstack.yml": f"{task}commands: [cat version /app/extra]", "extra": "local"})
    assert gate.run("apply")[0].endswith("first\nlocal\n")


@pytest.mark.every_slurm
def test_volumes_are_folders_of_the_cluster_that_outlast_the_job(person, carol):
    folder = make_folder(person)
    task = f"""\
type: task
working_dir: /checkpoints
volumes:
  - {{name: [elsewhere, {folder["name"]}], path: /checkpoints}}
  - /root/.cache/sample:/cache
  - {{instance_path: /sample-cache/pip, path: /root/.cache/pip}}
commands:
  - echo ran | tee -a here /checkpoints/there /cache/count $HOME/.cache/pip/count
"""
    run(person, task)
    assert "You cannot reach or make /sample-cache/pip" in run(person, task)[1]
    kept = [f"{folder['path']}/here", f"{folder['path']}/there", ".cache/sample/count"]
    assert person.run("cat", *kept, "dstack-volumes/sample-cache/pip/count").split() == ["ran"] * 8
    assert "you have no shared folder" in carol.api.post("/jobs", 422, dstack=task)["error"]["message"]


def test_a_volume_inside_the_repo_is_reached_by_a_relative_path(gate, person):
    volumes = "volumes: ['~/sets:/app/data', '~/other:/app/data/a']"
    task = f"type: task\nworking_dir: /app\nrepos: [code]\n{volumes}\ncommands: [cat data/a]"
    write(gate.folder, {".dstack.yml": task, "code/data/.gitkeep": ""})
    person.run("sh", "-c", "mkdir sets; echo sample >sets/a")
    assert gate.run("apply")[0] == "sample\n" and person.run("ls", "-A", "sets") == "a"


@pytest.mark.every_slurm
@pytest.mark.parametrize("gpus", [0, pytest.param(2, marks=pytest.mark.slow)])  # Slurm starts only those by backfill
def test_each_group_runs_its_own_commands_with_its_own_resources(person, gpus):
    _, log = run(person, f"{GROUPS}    resources: {{gpu: {gpus}}}\n")
    rows = sorted(line.split("|") for line in log.splitlines() if re.match(r"\d\|", line))
    assert [[row[0], *row[2:5], len(re.findall(r"\d", row[5]))] for row in rows] == [
        [str(rank), "3", str(each), str(2 * gpus), each] for rank, each in enumerate([0, gpus, gpus])
    ]
    worker = "127.0.0.1 slots=2" if gpus else "127.0.0.1"
    assert f"head sees 127.0.0.1 127.0.0.1 {worker} {worker}\n" in log and log.count("worker\n") == 2
    assert rows[1][1] != rows[2][1] and f"-L 8265:{rows[1][1]}:8265" in log


def test_retry_runs_every_group_again_until_it_works_or_runs_out(person):
    task = """\
type: task
retry: true
groups:
  - commands: ['echo >>began', 'test -e failed || sleep 600', echo done]
  - commands: ['until test -e began; do sleep 0.1; done', 'test -e failed || { touch failed; exit 7; }']
"""
    _, log = run(person, task)
    assert log.count("failed with status 7. They run again") == log.count("done\n") == 1
    assert person.run("wc", "-l", "began") == "2 began"
    job, log = run(person, "type: task\nretry: {on_events: [error], duration: 1s}\ncommands: [exit 3]", "FAILED")
    assert job["exit_code"] == 3 and "retry has run out" in log


@pytest.mark.every_slurm
def test_a_task_that_is_interrupted_goes_on_in_the_same_clone(sandbox, gate, person):
    person.run("sh", "-ec", REPOSITORY)
    task = f"type: task\nretry: {{on_events: [interruption]}}\nrepos: ['file://{person.run('pwd')}/origin']\n"
    commands = "commands: ['test -e saved && echo resumed || { touch saved; echo saved; sleep 600; }']"
    job = person.api.post("/jobs", 201, dstack=task + commands)["id"]
    await_log(person, job, "saved")
    assert "Requeue=1" in sandbox.run("scontrol", "show", "job", job)
    sandbox.run("scontrol", "requeue", job)
    wait_for(lambda: sandbox.run("squeue", "-hj", job, "-o", "%T") == "PENDING")
    # Slurm would pause for two minutes. A node refuses a run that starts in the second in which the last ended.
    sandbox.run("scontrol", "update", f"JobId={job}", "StartTime=now+3")
    await_log(person, job, "resumed")


@pytest.mark.slow
def test_in_an_image_files_and_volumes_are_mounted_at_their_paths(gate, person, image):
    folder = make_folder(person)
    keys = f"image: {image}\nrepos: ['code:/app']\nworking_dir: /app\nvolumes: ['{folder['name']}:/app/out']\n"
    write(gate.folder, {"code/main.sh": "cat /etc/sample-release /app/note >/app/out/seen", "code/note": "note"})
    write(gate.folder, {".dstack.yml": f"type: task\n{keys}commands: [sh main.sh]"})
    assert "mounted" not in gate.run("apply")[1]
    assert person.run("cat", f"{folder['path']}/seen") == "the sample image\nnote"

    commands = "commands: [python3 -m http.server --directory /app/out 8000]"
    write(gate.folder, {".dstack.yml": f"type: service\nport: 8000\n{keys}{commands}"})
    app = await_ready(person, re.search(r"/apps/\d+", gate.run("apply", "-d")[1])[0])
    await_text(person, f"{app['url']}/seen", "the sample image\nnote\n")


def test_apply_follows_a_service_and_says_where_it_is(gate, person):
    text = "type: service\nname: sent\nport: 80\nfiles: [page]\ncommands: [python3 -m http.server 80]"
    write(gate.folder, {".dstack.yml": text, "page": "from the laptop"})
    with gate.start("apply") as process:
        deadline = threading.Timer(60, process.kill)
        deadline.start()
        try:
            url = next(line for line in process.stderr if "It is ready at" in line).split()[-1]
            await_text(person, f"{url}/page", "from the laptop\n")
            assert any("GET /page" in line for line in process.stdout)
        finally:
            deadline.cancel()
            process.kill()


def test_a_dev_environment_without_an_ide_is_a_terminal_in_its_repo(gate, person):
    text = "type: dev-environment\nrepos: [code]\ninit: [cp note made]\nresources: {gpu: 2}"
    write(gate.folder, {".dstack.yml": text, "code/note": "sample"})
    path = re.search(r"/apps/\d+", gate.run("apply", "-d")[1])[0]
    assert await_ready(person, path)["gpus"] == 2
    with Terminal(person, path) as terminal:
        terminal.await_prompt()
        assert terminal.run("until [ -s made ]; do sleep 0.1; done; cat made") == "sample"


def test_apply_sends_nothing_from_outside_the_project_unasked_and_never_a_repos_history(gate, person):
    for name, text in {"keys/id": "secret", "project/.git/config": "secret", "project/.gitignore": "!.git*\n"}.items():
        (gate.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (gate.folder / name).write_text(text)
    (gate.folder / "project/data").symlink_to("../keys")
    (gate.folder / "project/task.yml").write_text("type: task\nrepos: [.]\nfiles: [data]\ncommands: [find .]")
    assert f"would send {gate.folder}/keys" in gate.run("apply", "-f", "project/task.yml", status=1)[1]
    assert not person.run("find", "-name", "id") and not person.api.get("/jobs")["items"]
    listed = gate.run("apply", "-y", "-f", "project/task.yml")[0].split()
    assert "./data/id" in listed and "./.gitignore" in listed and "./.git" not in listed


@pytest.mark.parametrize(
    ("text", "argument", "words"),
    [
        ("type: task\ncommands: ['echo ${{ run.args }}']", "x\nEND_OF_TASK\r\ntouch proof", "carriage return"),
        ("type: task\ncommands: ['" + "${{run.args}}" * 2000 + "']", "x" * 100_000, "more than 120 KiB"),
        ("type: service\nport: 80\ncommands: ['srun serve ${{ run.args }}']", "x", "cannot use srun"),
    ],
    ids=["return", "size", "srun"],
)
def test_what_would_leave_its_shell_or_its_guard_or_fill_memory_is_refused(bob, text, argument, words):
    assert words in bob.api.post("/jobs/preview", 422, dstack=text, arguments=[argument])["error"]["message"]
