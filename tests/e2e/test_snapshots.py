"""The snapshots of `gate submit --sync`, under Storage."""

import json
import re

import pytest
from harness.apps import token_of
from harness.clients import Api
from harness.gate import Gate, install, wheel_url
from harness.jobs import cancelling

SNAPSHOTS = "/storage/snapshots"


@pytest.fixture(scope="module")
def program(running_sandbox, tmp_path_factory):
    return install(tmp_path_factory.mktemp("wheel"), wheel_url(running_sandbox.people["bob"]))


@pytest.fixture
def submit(sandbox, program, person, tmp_path):
    """Runs a script in a snapshot of a small project, and returns the job's id and the snapshot's path."""
    project = tmp_path / "a <b> project"
    (project / "lib").mkdir(parents=True)
    (project / "lib/model.py").write_text("#" * 1000)
    (project / "notes.txt").write_text("first")
    gate = Gate(program, tmp_path, GATEHOUSE_URL=sandbox.url, GATEHOUSE_TOKEN=token_of(person))

    def run(body, *options):
        (tmp_path / "job.sh").write_text(f"#!/bin/bash\n{body}\n")
        job = json.loads(gate.run("submit", "--json", "--sync", str(project), *options, "job.sh")[0])
        if "--hold" not in options:
            person.api.await_state(f"/jobs/{job['id']}", "COMPLETED")
        return job["id"], job["folder"]

    with cancelling(sandbox, person):
        yield run


def listed(person):
    return {each["path"]: each for each in person.api.get(SNAPSHOTS)["items"]}


def remove(person, *paths, status=200, **fields):
    return person.api.post(f"{SNAPSHOTS}/remove", status, ids=[path.split("/gate/")[1] for path in paths], **fields)


def files_in(person, path):
    return sorted(person.run("find", path, "!", "-type", "d", "-printf", "%P\\n").splitlines())


def test_results_and_unfinished_jobs_are_shown_and_protected(person, submit):
    assert not listed(person)
    job, used = submit("mkdir out; echo 0.9 >out/score; touch -d 2020-01-01 out/score; echo later >notes.txt")
    _, unused = submit("python3 -c 'import lib.model'", "--output=/dev/null")
    held, waiting = submit("true", "--hold", "--array=1-2")

    found = listed(person)
    assert [found[path]["has_results"] for path in (used, unused, waiting)] == [True, False, False]
    assert [found[path]["is_in_use"] for path in (used, unused, waiting)] == [False, False, True]
    assert found[used]["job"] == {"id": job, "name": "job.sh", "state": "COMPLETED"}
    assert sorted(found[used]["result_names"]) == ["notes.txt", "out/score", f"slurm-{job}.out"]
    assert [found[used][key] for key in ("project", "size_bytes", "result_bytes")] == ["a <b> project", 1010, 10]

    assert "holds results" in remove(person, unused, used, status=409)["error"]["message"]
    refusal = remove(person, unused, waiting, status=409, results="delete")["error"]["message"]
    assert f"Job {held} has not ended" in refusal
    assert listed(person).keys() == found.keys()

    assert remove(person, unused, unused)["removed"] == 1
    assert remove(person, used, results="keep") == {"removed": 0, "kept": 1, "freed_bytes": 1000}
    assert files_in(person, used) == [".gate-snapshot.json", "notes.txt", "out/score", f"slurm-{job}.out"]
    assert remove(person, used, results="delete") == {"removed": 1, "kept": 0, "freed_bytes": 10}
    assert list(listed(person)) == [waiting]
    assert files_in(person, f"{waiting}/../current") == ["lib/model.py", "notes.txt"]


def test_a_changed_file_is_kept_whatever_the_times_say(person, submit):
    _, path = submit("echo later >notes.txt; sleep 0.1; touch .gate-snapshot.json", "--output=/dev/null")
    assert "such as notes.txt" in remove(person, path, status=409)["error"]["message"]
    assert remove(person, path, results="keep") == {"removed": 0, "kept": 1, "freed_bytes": 1000}
    assert files_in(person, path) == [".gate-snapshot.json", "notes.txt"]


def test_one_without_a_job_or_a_record_is_treated_with_care(sandbox, person):
    path = f"{person.run('pwd')}/gate/old-0123abcd/20200101-000000-00aa"
    person.run("sh", "-c", f"mkdir -p {path} && echo weights >{path}/model")

    assert (listed(person)[path]["has_results"], listed(person)[path]["job"]) == (None, None)
    assert "may be on its way" in remove(person, path, status=409, results="delete")["error"]["message"]
    sandbox.pass_time(700)
    sandbox.await_cluster()
    remove(person, path, status=409)
    assert remove(person, path, results="keep")["freed_bytes"] == 0 and files_in(person, path) == ["model"]
    assert remove(person, path, results="delete")["removed"] == 1 and not listed(person)


def test_nothing_but_a_snapshot_can_be_removed(sandbox, person):
    name, project = "20200101-000000-00aa", "gate/p-0123abcd"
    person.run(
        "sh",
        "-c",
        f"mkdir -p {project}/current work/{name} && touch work/{name}/thesis && ln -s ~/work gate/link-0123abcd"
        f" && ln -s ~/work/{name} {project}/{name}",
    )
    sandbox.pass_time(700)
    sandbox.await_cluster()

    assert not listed(person)
    for wrong in [
        "p-0123abcd/current",
        "p-0123abcd",
        f"p-0123abcd/{name}",
        f"link-0123abcd/{name}",
        f"../work/{name}",
        "",
    ]:
        person.api.post(f"{SNAPSHOTS}/remove", 404, ids=[wrong], results="delete")
    assert files_in(person, "work") == [f"{name}/thesis"]
    assert person.api.post(f"{SNAPSHOTS}/remove", 422, ids=[])["error"]["field"] == "ids"
    assert person.api.post(f"{SNAPSHOTS}/remove", 422, ids=["a"], results="all")["error"]["field"] == "results"

    page = person.visitor().post("/tokens", name="no files", scopes=["read", "storage"], days=1).text
    refusal = Api(sandbox.url, re.search(r'id="token">(.*?)<', page)[1]).get(SNAPSHOTS, 403)
    assert '"files"' in refusal["error"]["message"]


def test_a_long_list_comes_in_pages_newest_first(person):
    ids = [f"p{day % 2}-0123abcd/20200101-00{day:02}00-00aa" for day in range(55)]
    person.run("mkdir", "-p", *[f"gate/{each}" for each in ids])
    first = person.api.get(SNAPSHOTS)
    second = person.api.get(SNAPSHOTS, cursor=first["next"])
    assert [each["id"] for each in first["items"] + second["items"]] == ids[::-1] and not second["next"]


def test_they_are_cleared_from_the_storage_page(person, submit, open_page):
    job, used = submit("echo 0.9 >score")
    submit("true", "--output=/dev/null")
    _, waiting = submit("true", "--hold")

    page = open_page(person)
    page.goto("/storage")
    page.get_by_role("link", name="Snapshots").click()
    assert page.get_by_role("link", name="a <b> project").count() == 3
    page.get_by_label("Select all").check()
    page.get_by_role("button", name="Remove code, keep results").click()
    page.get_by_text("Removed 1 snapshot, and left the results of 1 more.").wait_for()
    assert set(listed(person)) == {used, waiting}
    assert files_in(person, used) == [".gate-snapshot.json", "score", f"slurm-{job}.out"]
