import pytest
from harness.jobs import UNTIL_GO, await_explanation, cancelling, ids, sbatch
from harness.waiting import wait_for
from playwright.sync_api import expect


@pytest.fixture
def owner(sandbox, person):
    with cancelling(sandbox, person):
        yield person


def test_an_array_is_one_row_that_opens_to_its_tasks(sandbox, owner):
    array = sbatch(
        owner, f"{UNTIL_GO}; echo task $SLURM_ARRAY_TASK_ID; exit $((SLURM_ARRAY_TASK_ID % 3 == 1))", "-a 0-5%2"
    )
    await_explanation(owner, array, "6 tasks: 2 running, 4 pending.")
    assert ids(owner) == ids(owner, state="running") == ids(owner, state="pending") == [array]
    assert owner.api.get(f"/jobs/{array}_4")["state"] == "PENDING"
    owner.api.get(f"/jobs/{array}_6", 404)
    owner.api.post(f"/jobs/{array}_3/cancel")

    owner.run("touch", "go")
    whole = owner.api.await_state(f"/jobs/{array}", "FAILED")
    assert whole["tasks"]["failed_indexes"] == "1,4"
    assert sorted(ids(owner, array=array, state="failed")) == [f"{array}_1", f"{array}_4"]
    assert sorted(ids(owner, array=array, state="completed")) == [f"{array}_{index}" for index in (0, 2, 5)]
    assert ids(owner) == ids(owner, state="failed") == [array] and not ids(owner, state="running")
    assert owner.api.get(f"/jobs/{array}_5/log")["text"] == "task 5\n"
    assert "exit $((" in owner.api.get(f"/jobs/{array}/script")["script"]
    assert f'href="/jobs/new?from={array}&amp;array=1,4"' in owner.visitor().get(f"/jobs/{array}").text


def test_an_array_that_is_partly_done_is_held_and_cancelled_whole(sandbox, owner):
    array = sbatch(owner, "sleep $((SLURM_ARRAY_TASK_ID * 600))", "-a 0-3%1")
    await_explanation(owner, array, "4 tasks: 1 running, 2 pending, 1 completed.")
    owner.api.post(f"/jobs/{array}/hold")
    await_explanation(owner, f"{array}_3", "Held by its owner")
    owner.api.post(f"/jobs/{array}/cancel")
    await_explanation(owner, array, "4 tasks: 3 cancelled, 1 completed.")


def test_a_job_can_be_held_and_released_but_not_from_an_admins_hold(sandbox, owner):
    job = sbatch(owner, "true", "--begin=now+1hour")
    assert "in about" in await_explanation(owner, job, "--begin")
    owner.api.post(f"/jobs/{job}/hold")
    assert sandbox.run("squeue", "-hj", job, "-o", "%r") == "JobHeldUser"
    await_explanation(owner, job, "Held by its owner")
    owner.api.post(f"/jobs/{job}/release")
    assert sandbox.run("squeue", "-hj", job, "-o", "%Q") != "0"
    owner.api.post(f"/jobs/{job}/requeue", 409)

    sandbox.run("scontrol", "hold", job)
    await_explanation(owner, job, "Held by an admin")
    assert "only an admin" in owner.api.post(f"/jobs/{job}/release", 403)["error"]["message"]


def test_a_requeued_job_is_one_row_that_remembers_its_earlier_run(owner):
    job, fixed = sbatch(owner, "sleep 600", "--requeue"), sbatch(owner, "sleep 600", "--no-requeue")
    for each in (job, fixed):
        owner.api.await_state(f"/jobs/{each}", "RUNNING")
    owner.api.post(f"/jobs/{job}/hold", 409)
    assert "--no-requeue" in owner.api.post(f"/jobs/{fixed}/requeue", 409)["error"]["message"]
    owner.api.post(f"/jobs/{job}/requeue")
    assert owner.api.await_state(f"/jobs/{job}", "PENDING")["restarts"] == 1
    wait_for(lambda: [run["state"] for run in owner.api.get(f"/jobs/{job}")["earlier_runs"]] == ["REQUEUED"])
    assert sorted(ids(owner)) == sorted([job, fixed])


def test_several_jobs_or_all_of_mine_are_cancelled_and_nobody_elses(sandbox, owner, bob, open_page):
    first, second, third = (sbatch(owner, "true", "--hold") for _ in range(3))
    with cancelling(sandbox, bob):
        other = sbatch(bob, "true", "--hold")
        owner.api.post("/jobs/cancel", 404, ids=[first, other])
        assert owner.api.post("/jobs/cancel", 422, ids=[])["error"]["field"] == "ids"

        page = open_page(owner)
        page.goto("/jobs")
        page.get_by_label(f"Select job {first}").check()
        array = sbatch(owner, "true", "--hold -a 1-20")
        expect(page.get_by_label(f"Select job {array}")).to_be_visible(timeout=30_000)
        expect(page.get_by_label(f"Select job {first}")).to_be_checked()
        page.get_by_label(f"Select job {second}").check()
        page.get_by_role("button", name="Cancel selected").click()
        expect(page.get_by_role("status")).to_have_text("Cancelled 2 jobs.", timeout=30_000)
        wait_for(lambda: ids(owner, state="pending") == [array, third])

        assert owner.api.post("/jobs/cancel", mine=True) == {"cancelled": 2}
        await_explanation(owner, array, "20 tasks: 20 cancelled.")
        assert not sandbox.run("squeue", "-h", "-u", owner.name)
        assert sandbox.run("squeue", "-hj", other, "-o", "%T") == "PENDING"


def test_the_list_is_searched_and_paged(owner):
    sent = owner.run(
        "bash", "-c", "for n in {a..f}{a..j}; do sbatch --parsable -H -J Sweep_$n% --wrap true; done"
    ).split()
    first = wait_for(lambda: (page := owner.api.get("/jobs"))["next"] and ids(owner, q=sent[0]) and page)
    wait_for(lambda: ids(owner) + ids(owner, cursor=owner.api.get("/jobs")["next"]) == sent[::-1])
    assert len(first["items"]) == 50
    assert ids(owner, q="sweep_b") == sent[19:9:-1]
    assert ids(owner, q="_ag%") == ids(owner, q=sent[6]) == [sent[6]]
    assert "No job matches" in owner.visitor().get("/jobs?q=nothing").text
    assert owner.api.post("/jobs/cancel", mine=True) == {"cancelled": 60}
    wait_for(lambda: not ids(owner, state="pending"))


def test_a_script_comes_back_as_it_was_sent(owner):
    body = "#SBATCH --time=5\necho '<b>é</b>'"
    job = sbatch(owner, body, "--hold")
    assert owner.api.get(f"/jobs/{job}/script")["script"] == f"#!/bin/bash\n{body}\n"
    assert "&lt;b&gt;é" in owner.visitor().get(f"/jobs/{job}/script").text


def test_a_log_of_gigabytes_is_followed_at_its_end(owner, open_page):
    body = f"truncate -s 3G big-$SLURM_JOB_ID.log; printf '\\nfirst\\n'; {UNTIL_GO}; printf '\\e]0;title\\a1%%\\r\\e[Klast\\r\\e[0m\\n'"
    job = sbatch(owner, body, "-J big -o %x-%j.log --open-mode=append")
    page = open_page(owner)
    page.goto(f"/jobs/{job}")
    expect(page.locator("#log")).to_contain_text("first", timeout=30_000)
    owner.run("touch", "go")
    page.wait_for_function("() => document.querySelector('#log').textContent.endsWith('\\nfirst\\nlast\\n')")
    assert owner.api.get(f"/jobs/{job}/log", offset=3 << 30)["text"].startswith("\nfirst\n")
    with owner.visitor().get(f"/jobs/{job}/log/download", stream=True) as abandoned:
        assert abandoned.raw.read(5 << 20) == bytes(5 << 20)
    assert owner.api.get(f"/jobs/{job}")["name"] == "big"
    owner.run("rm", f"big-{job}.log")


def test_a_download_has_the_logs_own_bytes(owner):
    job = sbatch(owner, r"printf '\xff\0\e[31m'; seq 3000000", "-o out.log")
    owner.api.await_state(f"/jobs/{job}", "COMPLETED")
    reply = owner.visitor().get(f"/jobs/{job}/log/download")
    assert "out.log" in reply.headers["Content-Disposition"]
    is_same = reply.content == b"\xff\0\x1b[31m" + "".join(f"{n}\n" for n in range(1, 3000001)).encode()
    assert is_same, len(reply.content)
