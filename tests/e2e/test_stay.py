"""Suspending, ending and closing, and changing a group's members, as the real Slurm and sshd see it."""

import time

from harness.agent import refusal
from harness.jobs import cancelling
from harness.mailbox import text_of
from harness.paper_site import DAY, in_days
from harness.sandbox import PASSWORD
from harness.slack import Slack
from harness.waiting import wait_for

LIMITS = "format=Account,Partition,GrpJobs,GrpSubmitJobs,MaxJobs,MaxSubmitJobs,GrpTRES"


def limits(sandbox, *whose):
    return sorted(sandbox.run("sacctmgr", "-nP", "show", "assoc", *whose, "WOPLimits", LIMITS).splitlines())


def start(person, *options):
    return person.run("sbatch", "--parsable", *options, "--wrap", "sleep 600")


def can_submit(person, *options):
    done = person.run("sbatch", "--parsable", "--hold", *options, "--wrap", "true", check=False)
    if done.returncode == 0:
        person.run("scancel", done.stdout.strip(), check=False)
    return done.returncode == 0


def queue(sandbox, person):
    lines = sandbox.run("squeue", "-h", "-u", person.name, "-o", "%i %T %r").splitlines()
    return {line.split()[0]: " ".join(line.split()[1:]) for line in lines}


def await_job(sandbox, person, job, words):
    wait_for(lambda: queue(sandbox, person).get(job, "gone").startswith(words), what=lambda: queue(sandbox, person))


def findings(asker, **query):
    return {check["name"]: check for check in asker.api.get("/login-check", **query)["checks"]}


def test_suspend_holds_everywhere_within_ten_seconds_and_resume_restores_it_all(sandbox, admin, person, visitor, key):
    user, account = f"user={person.name}", f"account={person.group}"
    sandbox.run("sacctmgr", "-Qi", "modify", "account", person.group, "set", "MaxJobs=9")
    sandbox.run("sacctmgr", "-Qi", "modify", "user", person.name, "set", "GrpJobs=7", "GrpTRES=gres/gpu=3")
    sandbox.run("sacctmgr", "-Qi", "add", "user", person.name, account, "partition=interactive", "MaxSubmitJobs=4")
    before = limits(sandbox, user)
    person.api.post("/keys", 201, key=key.public)
    browser, slack = person.visitor(), Slack(sandbox)
    member = slack.link(person)
    with cancelling(sandbox, person):
        running, held, waiting = start(person), start(person, "--hold"), start(person, "--begin=now+1hour")
        await_job(sandbox, person, running, "RUNNING")
        wait_for(lambda: person.can_log_in(key))

        began = time.monotonic()
        admin.api.post(f"/users/{person.name}/suspend", reason="A sample reason")
        person.api.get("/jobs", 401)
        assert not browser.is_signed_in()
        wait_for(lambda: not person.can_log_in(key))
        wait_for(lambda: not can_submit(person) and not can_submit(person, "-p", "interactive"))
        print(f"Shut out after {(seconds := time.monotonic() - began):.1f} s")
        assert seconds < 10

        assert "not linked to an active account" in slack.command(member)
        assert not visitor.post("/sign-in", username=person.name, password=PASSWORD).ok
        sandbox.run("scontrol", "update", f"job={waiting}", "StartTime=now")
        await_job(sandbox, person, waiting, "PENDING Assoc")
        assert queue(sandbox, person)[running].startswith("RUNNING")
        assert "A sample reason" in findings(admin, user=person.name)["account"]["finding"]
        assert "A sample reason" in text_of(sandbox.mail.await_one(person.email, "suspended"))

        admin.api.post(f"/users/{person.name}/suspend", cancel_jobs=True)
        await_job(sandbox, person, running, "gone")
        assert queue(sandbox, person).keys() == {held, waiting}

        admin.api.post(f"/users/{person.name}/resume")
        await_job(sandbox, person, waiting, "RUNNING")
        wait_for(lambda: not admin.api.get(f"/users/{person.name}")["is_syncing"])
        assert queue(sandbox, person)[held] == "PENDING JobHeldUser"
        assert limits(sandbox, user) == before
        assert can_submit(person)
        assert person.can_log_in(key)
        assert browser.is_signed_in()
        assert "not linked" not in slack.command(member)
        person.api.get("/jobs")


def test_a_member_comes_and_goes_and_a_closed_account_keeps_its_files(sandbox, admin, alice, person):
    def accounts():
        return [line.split("|")[0] for line in limits(sandbox, f"user={person.name}")]

    request = f"/requests/{person.api.post('/requests', 201, kind='join', group='vision', reason='Sample')['id']}"
    alice.api.post(f"{request}/approve")
    person.api.await_state(request, "applied")
    assert "vision" in sandbox.run("id", "-Gn", person.name).split()
    with cancelling(sandbox, person):
        here, elsewhere = start(person, "-A", "vision"), start(person)
        await_job(sandbox, person, here, "RUNNING")
        alice.api.delete(f"/groups/vision/members/{person.name}")
        wait_for(lambda: accounts() == [person.group], what=lambda: admin.api.get("/tasks"))
        assert "vision" not in sandbox.run("id", "-Gn", person.name).split()
        assert queue(sandbox, person).keys() == {elsewhere}
        assert not can_submit(person, "-A", "vision")

        person.run("sh", "-c", "echo kept >notes")
        left = admin.api.post(f"/users/{person.name}/close", reason="Has left")
        assert [(space["kind"], space["path"]) for space in left["spaces"]] == [("home", f"/data/{person.name}")]
        assert (left["state"], left["groups"]) == ("closed", [person.group])
        wait_for(lambda: not accounts(), what=lambda: admin.api.get("/tasks"))
        assert not queue(sandbox, person)
    assert sandbox.run("cat", f"/data/{person.name}/notes") == "kept"

    admin.api.post(f"/users/{person.name}/resume")
    person.api.get("/jobs", 401)
    admin.api.post(f"/groups/{person.group}/members", 201, username=person.name)
    wait_for(lambda: can_submit(person), what=lambda: limits(sandbox, f"user={person.name}"))


def test_a_group_that_ends_runs_nothing_until_it_is_renewed(sandbox, admin, person):
    group = f"/groups/{person.group}"
    sandbox.run("sacctmgr", "-Qi", "modify", "account", person.group, "set", "GrpJobs=5")
    before = limits(sandbox, f"account={person.group}")
    admin.api.post(f"{group}/end-date", until=in_days(1))
    sandbox.move_clock(2 * DAY)
    sandbox.mail.await_one(person.email, "has ended")
    wait_for(lambda: not can_submit(person))

    renewal = person.api.post("/requests", 201, kind="renewal", group=person.group, until=in_days(90), reason="Sample")
    admin.api.post(f"/requests/{renewal['id']}/approve")
    admin.api.await_state(f"/requests/{renewal['id']}", "applied")
    assert limits(sandbox, f"account={person.group}") == before
    assert can_submit(person)
    admin.api.post(f"{group}/end-date")


def test_the_login_check_names_each_cause_and_its_remedy(sandbox, admin, person, key):
    def problems():
        return {name: check for name, check in findings(person).items() if check["state"] in ("problem", "warning")}

    home = f"/data/{person.name}"
    assert problems().keys() == {"keys"}
    person.api.post("/keys", 201, key=key.public)
    wait_for(lambda: not problems(), what=problems)
    assert findings(person).keys() == {"account", "end_date", "keys", "published_keys", "unix_user", "home", "quota"}

    sandbox.run("rm", f"/data/.keys/{person.name}")
    assert not person.can_log_in(key)
    assert key.fingerprint in problems()["published_keys"]["finding"]
    person.api.post("/login-check/publish")
    wait_for(lambda: person.can_log_in(key))

    for mode in ["777", "000"]:
        sandbox.run("chmod", mode, home)
        sandbox.run("sh", "-c", problems()["home"]["command"])
        assert not problems()

    sandbox.run("usermod", "--shell", "/usr/sbin/nologin", person.name)
    assert "nologin" in problems()["unix_user"]["finding"]


def test_the_agent_blocks_cancels_and_inspects_only_what_it_manages(sandbox):
    for verb, name in [
        ("user.block", "gatehouse-operator"),
        ("user.cancel_jobs", "slurm"),
        ("user.check_login", "root"),
    ]:
        assert "does not manage" in refusal(sandbox, verb, user=name, is_blocked=True)
    assert "does not manage" in refusal(sandbox, "group.block", group="root", is_blocked=True)
    assert "name must be" in refusal(sandbox, "user.cancel_jobs", user="alice", group="vision,safety")
