"""Editing a pending job, and what its page says that it waits for."""

import re

import pytest
from harness.clients import Api, error_of, field_in_error
from harness.jobs import UNTIL_GO, await_explanation, cancelling, sbatch

pytestmark = pytest.mark.every_slurm


@pytest.fixture(autouse=True)
def no_jobs_left(sandbox, bob, carol):
    with cancelling(sandbox, bob, carol):
        yield


def in_slurm(person, job):
    fields = dict(re.findall(r"(\w+)=(\S+)", person.run("scontrol", "show", "job", job)))
    return fields["Dependency"], fields["TimeLimit"], fields["Partition"]


def edit(person, job, status=200, **fields):
    return person.api.post(f"/jobs/{job}/edit", status, **fields)


def audited(sandbox, job):
    rows = sandbox.sql("SELECT detail FROM audit WHERE action = 'job.edited' AND subject = ? ORDER BY id", f"job {job}")
    return [detail for (detail,) in rows]


def test_an_edit_reaches_slurm_and_the_audit_log(sandbox, bob):
    first, job = sbatch(bob, "true", "-H -J first"), sbatch(bob, "true", "-H -t 60")

    changed = edit(bob, job, dependency=f"afterok:{first}", time_limit="30", partition="interactive")
    assert in_slurm(bob, job) == (f"afterok:{first}(unfulfilled)", "00:30:00", "interactive")
    assert changed["dependency"] == f"afterok:{first}"
    assert (changed["limit_seconds"], changed["partition"]) == (1800, "interactive")
    assert [(each["kind"], each["id"], each["name"]) for each in changed["waits_for"]] == [("afterok", first, "first")]

    edit(bob, job, time_limit="2-0", partition="compute")  # more than the partition that it leaves allows
    assert in_slurm(bob, job) == (f"afterok:{first}(unfulfilled)", "2-00:00:00", "compute")
    assert edit(bob, job, dependency="")["waits_for"] == []
    assert in_slurm(bob, job) == ("(null)", "2-00:00:00", "compute")
    assert audited(sandbox, job)[::2] == [
        f"partition interactive, time limit 30 min, dependency afterok:{first}",
        "no dependency",
    ]


def test_a_bad_edit_names_its_cause_and_changes_nothing(sandbox, bob):
    failed, first = sbatch(bob, "false"), sbatch(bob, "true", "-H")
    job = sbatch(bob, "true", f"-t 60 -d afterok:{first}")
    bob.api.await_state(f"/jobs/{failed}", "FAILED")

    for field, value, words in [
        ("time_limit", "8-0", "ask for more time"),
        ("time_limit", "soon", "The time limit needs"),
        ("time_limit", "0", "at least a minute"),
        ("partition", "nowhere", "no partition called nowhere"),
        ("partition", "compute Account=safety", "a partition's name"),
        ("partition", "", "a partition's name"),
        ("dependency", "after ok", "afterok:1234"),
        ("dependency", "afterany:999999", "There is no job 999999"),
        ("dependency", f"afterany:{first}_7", f"There is no job {first}_7"),
        ("dependency", f"afterok:{first}:{'9' * 30}", "afterok:1234"),
        ("dependency", f"afterok:{failed}", "can never be met"),
        ("dependency", f"afterok:{job}", "circle"),
        ("dependency", f"afterok:{first},singleton?after:{first}", "not both"),
    ]:
        error = edit(bob, job, 422, **{field: value})["error"]
        assert error["field"] == field and words in error["message"], (value, error)
    assert "Nothing to change" in edit(bob, job, 422)["error"]["message"]
    assert in_slurm(bob, job) == (f"afterok:{first}(unfulfilled)", "01:00:00", "compute")
    assert not audited(sandbox, job)


def test_the_part_that_slurm_takes_of_a_refused_edit_is_told_and_audited(sandbox, bob):
    job = sbatch(bob, "true", "-H -t 60")
    error = edit(bob, job, 422, time_limit="20", dependency=f"afterok:{job}")["error"]
    assert in_slurm(bob, job) == ("(null)", "00:20:00", "compute")
    assert error["message"].endswith("It did take the rest: time limit 20 min.")
    assert audited(sandbox, job) == ["time limit 20 min"]


def test_of_an_array_only_the_pending_tasks_change(bob):
    array = sbatch(bob, "sleep 100", "-t 60 -a 1-9:2%1")
    bob.api.await_state(f"/jobs/{array}_1", "RUNNING")

    def limits():
        return sorted(bob.run("squeue", "-hr", "-j", array, "-o", "%K=%l").split())

    assert "ask for more time" in edit(bob, f"{array}_1", 409, time_limit="90")["error"]["message"]
    after = sbatch(bob, "true", "-H")
    assert "There is no job" in edit(bob, after, 422, dependency=f"afterany:{array}_4")["error"]["message"]
    edit(bob, array, time_limit="30")
    edit(bob, f"{array}_5", time_limit="20")
    assert limits() == ["1=1:00:00", "3=30:00", "5=20:00", "7=30:00", "9=30:00"]
    edit(bob, array, time_limit="10")
    assert limits() == ["1=1:00:00", "3=10:00", "5=10:00", "7=10:00", "9=10:00"]
    assert edit(bob, after, dependency=f"afterany:{array}_5")["dependency"] == f"afterany:{array}_5"


def test_a_capped_token_cannot_make_a_job_cost_more(sandbox, bob):
    page = bob.visitor().post("/tokens", name="capped", scopes=["read", "jobs"], days=1, gpu_hours=1).text
    capped = Api(sandbox.url, re.search(r'id="token">(.*?)<', page)[1])
    job = capped.submit("true", "--hold", "--gpus=1", "--time=60")

    for fields in {"time_limit": "61"}, {"partition": "interactive"}:
        assert "cap on GPU-hours" in capped.post(f"/jobs/{job}/edit", 403, **fields)["error"]["message"]
    capped.post(f"/jobs/{job}/edit", time_limit="30", dependency="singleton")
    capped.post(f"/jobs/{job}/edit", 403, time_limit="60")
    assert in_slurm(bob, job)[1:] == ("00:30:00", "compute")


def test_a_job_that_one_may_not_see_is_not_named(alice, bob, carol):
    hidden, seen = sbatch(carol, "true", "-H -J secret"), sbatch(bob, "true", "-H -a 1-2")
    job = sbatch(bob, "true", f"-d afterany:{hidden}?after:{seen}+5")

    shown = alice.api.get(f"/jobs/{job}")
    assert [(each["id"], each["delay_seconds"]) for each in shown["waits_for"]] == [(None, 0), (seen, 300)]
    assert shown["waits_for_any"] and "dependency" not in shown
    table = re.search(r'id="waits-for".*?</table>', alice.visitor().get(f"/jobs/{job}").text, re.S)[0]
    assert re.findall(r'href="/jobs/(\d+)"', table) == [seen] and "A job that you cannot see" in table


def test_a_broken_chain_is_mended_on_the_page(sandbox, person, open_page):
    with cancelling(sandbox, person):
        broken = sbatch(person, f"{UNTIL_GO}; false", "-J prepare")
        job = sbatch(person, "true", f"-J train -t 60 -d afterok:{broken}")
        person.run("touch", "go")
        await_explanation(person, job, "edit its dependency")
        again = sbatch(person, "true", "-H -J prepare-again")

        page = open_page(person)
        page.goto(f"/jobs/{job}")
        assert "can no longer be met" in page.locator("#waits-for").inner_text()
        page.get_by_role("link", name="Edit").click()
        assert page.get_by_label("Dependency").input_value() == f"afterok:{broken}"
        page.get_by_label("Dependency").fill(f"afterok:{again}")
        page.get_by_role("button", name="Save").click()
        page.get_by_role("link", name="prepare-again").click()
        assert audited(sandbox, job) == [f"dependency afterok:{again}"]

        refused = person.visitor().post(f"/jobs/{job}/edit", time_limit="8-0")
        assert field_in_error(refused) == "time_limit" and "partition's limit" in error_of(refused)
        page.get_by_role("button", name="Release").click()
        person.api.await_state(f"/jobs/{job}", "COMPLETED")
