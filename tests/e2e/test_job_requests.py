"""More time for a job, a question about one, and sharing its log."""

import pytest
from harness.agent import refusal
from harness.jobs import await_log, cancelling, sbatch
from harness.services import configured
from harness.slurm_says import audited, scontrol_field
from harness.waiting import wait_for

pytestmark = pytest.mark.every_slurm


def running(person, *options, body="sleep 600"):
    job = sbatch(person, body, *options)
    person.api.await_state(f"/jobs/{job}", "RUNNING")
    return job


def ask(person, job, extra, status=201):
    return person.api.post("/requests", status, kind="time", job=job, extra=extra, reason="It is slow")


def test_the_approver_sees_what_more_time_delays_and_it_is_given_once(sandbox, admin, person, carol):
    with cancelling(sandbox, person, carol):
        job = running(person, "--gpus=8 -w gpu1 -t 10")
        waiting = sbatch(carol, "true", "--gpus=8 -w gpu1")
        assert [ask(person, job, extra, 422)["error"]["field"] for extra in ("soon", "0", "31-0")] == ["extra"] * 3
        page = person.visitor().post(f"/jobs/{job}/more-time", job=job, extra="1:30:00", reason="It is slow")
        path = f"/requests/{page.url.split('/')[-1]}"
        assert "carol" not in page.text and "still open" in ask(person, job, "5", 409)["error"]["message"]
        assert f">{waiting}</a> of carol" in admin.visitor().get(path).text
        assert scontrol_field(sandbox, "TimeLimit", "job", job) == "00:10:00"
        admin.api.post(f"{path}/approve")
        started = admin.api.await_state(path, "applied")["details"]["started"]
        assert scontrol_field(sandbox, "TimeLimit", "job", job) == "01:40:00"
        wait_for(lambda: person.api.get(f"/jobs/{job}")["limit_seconds"] == 6000)
        sandbox.mail.await_one(person.email, f"Job {job} has more time")
        assert audited(sandbox, "job.extended", f"job {job}")
        assert "30 days" in refusal(sandbox, "slurm.extend", job=job, started_at=started, minutes=50000)
        assert "no longer running" in refusal(sandbox, "slurm.extend", job=job, started_at=started - 1, minutes=200)
        overtaken = f"/requests/{ask(person, job, '5')['id']}"
    person.api.await_state(overtaken, "withdrawn")
    ask(person, job, "5", 409)


def test_policy_approves_small_ones_up_to_a_total_and_within_the_partitions_limit(sandbox, person):
    with configured(sandbox, "portal", "[jobs]\nextend_without_approval = 1h"), cancelling(sandbox, person):
        array, longest = running(person, "-a 1-2 -t 10"), running(person, "-p interactive -t 4:00:00")
        ask(person, array, "5", 409)
        task = f"{array}_2"
        person.api.await_state(f"/jobs/{task}", "RUNNING")
        for _ in range(2):
            given = person.api.await_state(f"/requests/{ask(person, task, '30')['id']}", "applied")
        assert given["decided_by"] == "site policy"
        limits = [scontrol_field(sandbox, "TimeLimit", "job", f"{array}_{index}") for index in (1, 2)]
        assert limits == ["00:10:00", "01:10:00"]
        assert [ask(person, job, "1")["state"] for job in (task, longest)] == ["pending"] * 2


@pytest.mark.slow
def test_an_extended_job_outlives_its_old_limit_and_the_warning_offers_that(sandbox, admin, person):
    with cancelling(sandbox, person):
        extended, left = (running(person, "-t 1 --mail-type=TIME_LIMIT_50") for _ in range(2))
        admin.api.post(f"/requests/{ask(person, extended, '10')['id']}/approve")
        person.api.await_state(f"/jobs/{left}", "TIMEOUT", timeout=180)
        assert scontrol_field(sandbox, "JobState", "job", extended) == "RUNNING"
        assert person.api.get(f"/jobs/{extended}")["run_seconds"] > 60
        warning = sandbox.mail.await_one(person.email, f"Job {left} (sbatch) reached 50%")
        assert f"/jobs/{left}#more-time" in warning.get_body(("plain",)).get_content()


def test_a_question_shares_log_and_script_with_admins_until_it_is_closed(sandbox, admin, person):
    member = sandbox.add_person(person.group)
    with cancelling(sandbox, member):
        job, other = (running(member, body="echo private-words; sleep 600") for _ in range(2))
        await_log(member, job, "private-words")
        admin.api.get(f"/jobs/{job}/log", 403)
        person.api.post("/requests", 403, kind="question", job=job, reason="Why?")
        for closer, verb in [(admin, "approve"), (member, "withdraw")]:
            path = f"/requests/{member.api.post('/requests', 201, kind='question', job=job, reason='Why?')['id']}"
            assert "private-words" in admin.api.get(f"/jobs/{job}/log")["text"]
            assert "private-words" in admin.api.get(f"/jobs/{job}/script")["script"]
            assert "private-words" in admin.visitor().get(f"/jobs/{job}").text
            admin.api.get(f"/jobs/{other}/log", 403)
            person.api.get(f"/jobs/{job}/log", 403)
            person.api.get(path, 404)
            closer.api.post(f"{path}/{verb}", comment="It ran out of luck.")
            admin.api.get(f"/jobs/{job}/log", 403)
            admin.api.get(f"/jobs/{job}/script", 403)
        closing = sandbox.mail.await_one(member.email, f"Your question about job {job} is closed")
        assert "out of luck" in closing.get_body(("plain",)).get_content()
        assert audited(sandbox, "job.shared", f"job {job}") == [member.name] * 2


def test_an_owner_shares_a_log_with_their_group_alone_and_takes_it_back(sandbox, admin, alice, bob, carol):
    job = sbatch(bob, "echo shared-words")
    await_log(bob, job, "shared-words")
    alice.api.post(f"/jobs/{job}/share", 403)
    bob.api.post(f"/jobs/{job}/share")
    assert "shared-words" in alice.api.get(f"/jobs/{job}/log")["text"]
    alice.api.get(f"/jobs/{job}/script", 403)
    admin.api.get(f"/jobs/{job}/log", 403)
    carol.api.get(f"/jobs/{job}/log", 404)
    bob.api.delete(f"/jobs/{job}/share")
    alice.api.get(f"/jobs/{job}/log", 403)


def test_a_jobs_details_are_those_of_sprio_sacct_and_scontrol(sandbox, admin, alice, bob):
    with cancelling(sandbox, bob):
        job = running(bob, "--gpus=8 -w gpu1 --comment=my-own-note", body="srun -J 'first|step' true; sleep 600")
        waiting = sbatch(bob, "true", "--gpus=8 -w gpu1 --nice=5")

        def agrees():
            (factors,) = bob.api.get(f"/jobs/{waiting}/details")["factors"]
            parts = {part["name"]: part["points"] for part in factors["parts"]}
            ours = f"{factors['partition']} {factors['priority']} {parts.get('Fair-share', 0)} {-parts['Nice']}"
            return ours.split() == sandbox.run("sprio", "-h", "-j", waiting, "-o", "%r %Y %F %N").split()

        wait_for(agrees, what=lambda: bob.api.get(f"/jobs/{waiting}/details"))
        wanted = [("batch", "batch", "RUNNING"), ("0", "first|step", "COMPLETED")]

        def steps():
            return [
                (each["id"], each["name"], each["state"]) for each in alice.api.get(f"/jobs/{job}/details")["steps"]
            ]

        wait_for(lambda: [step for step in steps() if step[0] != "extern"] == wanted, what=steps)
        assert alice.api.get(f"/jobs/{job}/details")["raw"] is None
        assert all("Comment=my-own-note" in who.api.get(f"/jobs/{job}/details")["raw"] for who in (bob, admin))
