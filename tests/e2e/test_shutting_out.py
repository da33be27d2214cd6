"""Whoever is suspended, closed or locked keeps no way in."""

import concurrent.futures
import contextlib
import subprocess

import pytest
from harness.clients import Visitor
from harness.directory import drift_of
from harness.fairshare import modify, shares_of
from harness.jobs import cancelling
from harness.mailbox import link_in
from harness.sandbox import PASSWORD, PROJECT, unique
from harness.services import configured
from harness.ssh import ssh
from harness.storage import in_seconds
from harness.waiting import wait_for

JOB_LIMITS = ["GrpJobs=9", "MaxJobsPerUser=9", "GrpSubmitJobs=9", "MaxSubmitJobsPerUser=9"]
EVERY_LIMIT = [*JOB_LIMITS, *(f"{name}=cpu=99999,node=999" for name in ["GrpTRES", "MaxTRES", "GrpTRESRunMins"])]


@contextlib.contextmanager
def qos_for(sandbox, person, *limits):
    name = unique("qos")
    sandbox.run("sacctmgr", "-i", "add", "qos", name, *limits)
    sandbox.run("sacctmgr", "-i", "modify", "user", person.name, "set", f"qos+={name}")
    with cancelling(sandbox, person):
        yield name


@pytest.mark.every_slurm
def test_a_qos_with_job_limits_of_its_own_does_not_lift_a_suspension(sandbox, admin, person):
    with qos_for(sandbox, person, *JOB_LIMITS) as qos:
        admin.api.post(f"/users/{person.name}/suspend")
        sandbox.settle()
        job = person.run("sbatch", "--parsable", f"--qos={qos}", "--wrap", "touch ran", check=False).stdout.strip()
        if job:
            wait_for(lambda: sandbox.run("squeue", "-hj", job, "-t", "all", "-o", "%r") != "None")
            assert sandbox.run("squeue", "-hj", job, "-t", "all", "-o", "%T") == "PENDING"
        assert "ran" not in person.run("ls").split()
        admin.api.post(f"/users/{person.name}/resume")
        sandbox.settle()
        person.run("srun", f"--qos={qos}", "true")


def test_a_job_whose_qos_overrides_every_limit_is_cancelled(sandbox, admin, person):
    with qos_for(sandbox, person, *EVERY_LIMIT) as qos:
        admin.api.post(f"/users/{person.name}/suspend")
        sandbox.settle()
        job = person.run("sbatch", "--parsable", f"--qos={qos}", "--begin=now+3", "--wrap", "sleep 600")
        wait_for(lambda: sandbox.run("squeue", "-hj", job, "-t", "all", "-o", "%T") == "CANCELLED")


@contextlib.contextmanager
def shell(sandbox, person, key):
    """Gives the future of a session that lasts until it is ended."""
    person.api.post("/keys", 201, key=key.public)
    sandbox.settle()
    place = ["-p", str(sandbox.info["ssh_port"]), f"{person.name}@127.0.0.1"]
    with concurrent.futures.ThreadPoolExecutor() as pool:
        session = pool.submit(ssh, key, *place, "touch open; sleep 25; touch outlasted")
        wait_for(lambda: "open" in person.run("ls").split())
        yield session
        assert session.result().returncode != 0 and "outlasted" not in person.run("ls").split()


@pytest.mark.parametrize("action", ["suspend", "close"])
def test_an_open_ssh_session_ends_and_a_running_job_is_spared_by_suspend(sandbox, admin, person, key, action):
    with cancelling(sandbox, person), shell(sandbox, person, key):
        job = person.api.submit("sleep 600")
        person.api.await_state(f"/jobs/{job}", "RUNNING")
        admin.api.post(f"/users/{person.name}/{action}")
        sandbox.settle()
        assert action == "close" or sandbox.run("squeue", "-hj", job, "-o", "%T") == "RUNNING"


def test_the_unit_for_other_login_nodes_ends_a_listed_persons_session(sandbox, person, key):
    folder = f"/run/{unique('keys')}"
    sandbox.run("mkdir", "-p", f"{folder}/.suspended")
    command = ["run", "sh", "-c", f"echo $$ >{folder}/pid; exec gatehouse-logins {folder}"]
    with subprocess.Popen([PROJECT / "scripts/sandbox", *command]):
        try:
            with shell(sandbox, person, key):
                sandbox.run("sh", "-c", f"id -u {person.name} >{folder}/.suspended/{person.name}")
        finally:
            sandbox.run("sh", "-c", f"kill $(cat {folder}/pid)")


def repair(sandbox, *names):
    found = drift_of(sandbox.admin, *names)
    for item in found.values():
        sandbox.admin.api.post(f"/drift/{item['id']}/repair")
    sandbox.settle()
    assert drift_of(sandbox.admin, *names) == {}
    return {kind for kind, _, _ in found}


def can_submit(person):
    return person.run("sbatch", "--test-only", "--wrap", "true", check=False).returncode == 0


def test_drift_shows_and_repairs_a_block_that_has_gone(sandbox, admin, person):
    admin.api.post(f"/users/{person.name}/suspend")
    sandbox.settle()
    assert drift_of(admin, person.name) == {}
    sandbox.run("sacctmgr", "-i", "delete", "user", person.name)
    sandbox.run("sacctmgr", "-i", "add", "user", person.name, f"account={person.group}")
    assert repair(sandbox, person.name) == {"block_missing"} and not can_submit(person)
    admin.api.post(f"/users/{person.name}/resume")
    sandbox.settle()
    assert can_submit(person)


def test_drift_shows_and_repairs_an_ended_groups_block_and_its_shares(sandbox, admin, person):
    group = person.group
    admin.api.post(f"/fairshare/groups/{group}/limits", shares="40")
    admin.api.post(f"/groups/{group}/end-date", until=in_seconds(2))
    wait_for(lambda: admin.api.get(f"/groups/{group}")["is_ended"])
    sandbox.settle()
    assert drift_of(admin, group) == {}
    modify(sandbox, group, "GrpJobs=-1", "GrpSubmitJobs=-1", "GrpTRES=cpu=-1,node=-1", "fairshare=1")
    assert repair(sandbox, group) == {"group_block_missing", "limits_changed"}
    assert not can_submit(person) and shares_of(sandbox, group) == "40"

    modify(sandbox, group, "fairshare=2")
    assert len(drift_of(admin, group)) == 1
    assert admin.visitor().post(f"/fairshare/groups/{group}/limits", shares="2", was_shares="2").ok
    assert drift_of(admin, group) == {} and shares_of(sandbox, group) == "2"


def test_someone_who_expires_in_the_directory_is_suspended_until_that_is_undone(sandbox, admin, person, key):
    person.api.post("/keys", 201, key=key.public)
    with configured(sandbox, "portal", lambda text: text.replace("check_every = 1d", "check_every = 1s")):
        sandbox.run("usermod", "--expiredate", "2001-01-01", person.name)
        now = admin.api.await_state(f"/users/{person.name}", "suspended")
        assert "expired in the site's directory" in now["suspension"]["reason"]
        person.api.get("/account", 401)
        assert Visitor(sandbox.url).post("/sign-in", username=person.name, password=PASSWORD).status_code == 403
        Visitor(sandbox.url).post("/forgot-password", username=person.name)
        sandbox.settle()
        assert not sandbox.mail.to(person.email, "Choose a new password")
        assert key.public.split()[1] not in sandbox.run("cat", f"/data/.keys/{person.name}")
        sandbox.run("usermod", "--expiredate", "", person.name)
        admin.api.await_state(f"/users/{person.name}", "active")


def test_an_end_date_outlasts_close_and_reopen(admin, person):
    admin.api.post(f"/users/{person.name}/end-date", until="2099-01-10")
    admin.api.post(f"/users/{person.name}/close")
    admin.api.post(f"/users/{person.name}/resume")
    assert admin.api.get(f"/users/{person.name}")["ends_at"] == "2099-01-10T23:59:59Z"


def test_correcting_a_mistyped_address_voids_the_link_that_went_there(sandbox, admin):
    name = unique("user")
    wrong, right = f"{name}@exmaple.org", f"{name}@example.org"
    admin.api.post("/users", 201, username=name, full_name="A Smaple", email=wrong, group="vision")
    stray = link_in(sandbox.mail.await_one(wrong, "ready"))
    admin.api.post(f"/users/{name}/details", 422, email="alice@example.org")
    admin.api.post(f"/users/{name}/details", full_name="A Sample", email=right)
    refusal = Visitor(sandbox.url).follow(stray, password=PASSWORD)
    assert refusal.status_code == 404 and "Get a new link" in refusal.text
    assert Visitor(sandbox.url).follow(link_in(sandbox.mail.await_one(right, "ready")), password=PASSWORD).ok
    assert admin.api.get(f"/users/{name}")["full_name"] == "A Sample"


def test_an_account_in_use_gets_another_address_only_while_suspended_and_loses_its_credentials(
    sandbox, admin, person, key
):
    person.api.post("/keys", 201, key=key.public)
    page, right = f"/users/{person.name}", f"{unique('a')}@example.org"
    assert "suspend it first" in admin.api.post(f"{page}/details", 422, email=right)["error"]["message"]
    admin.api.post("/users/admin/details", 422, email=right)
    admin.api.post(f"{page}/suspend")
    admin.api.post(f"{page}/details", email=right)
    admin.api.post(f"{page}/resume")
    sandbox.settle()
    person.api.get("/account", 401)
    assert Visitor(sandbox.url).post("/sign-in", username=person.name, password=PASSWORD).status_code == 401
    assert not person.can_log_in(key)
    assert right not in sandbox.mail.await_one(person.email, "address was changed").as_string()


def test_the_sessions_of_someone_outside_the_managed_group_are_left_alone(sandbox, admin, person):
    sandbox.run("gpasswd", "--delete", person.name, "gatehouse-users")
    admin.api.post(f"/users/{person.name}/suspend")
    sandbox.settle()
    assert person.name not in sandbox.run("ls", "/data/.keys/.suspended").split()
    sandbox.run("gpasswd", "--add", person.name, "gatehouse-users")


@pytest.mark.every_slurm
def test_a_hidden_partition_and_its_node_show_only_to_its_group(sandbox, admin, bob, carol):
    def seen_by(person):
        cluster = person.api.get("/cluster")
        return "condo" in str(cluster) or "condo" in person.visitor().get("/jobs/form").text

    sandbox.run("scontrol", "create", "partitionname=condo", "nodes=gpu4", "hidden=yes", "allowgroups=vision")
    try:
        wait_for(lambda: seen_by(bob))
        assert "condo" in str(admin.api.get("/cluster")) and "condo" not in carol.run("sinfo")
        assert not seen_by(carol) and "condo" not in carol.visitor().get("/fairshare").text
        refusal = carol.api.post("/jobs/preview", 422, script="#!/bin/sh\n#SBATCH -p nowhere\ntrue\n")
        assert "compute" in str(refusal) and "condo" not in str(refusal)
    finally:
        sandbox.run("scontrol", "delete", "partitionname=condo")
        wait_for(lambda: not seen_by(bob))


def test_a_lead_cannot_read_what_an_admin_and_an_applicant_write(sandbox, admin, person, key):
    applicant = sandbox.add_applicant(key, group=person.group)
    admin.api.post(f"{applicant.request}/comments", comment="A private question")
    assert applicant.api.get(applicant.request)["comments"]
    assert person.api.get(applicant.request)["comments"] == []
    assert "A private question" not in person.visitor().get(applicant.request).text
    joining = sandbox.people["carol"].api.post("/requests", 201, kind="join", group=person.group, reason="Sample")
    assert "can read it too" in admin.visitor().get(f"/requests/{joining['id']}").text
    for path in (applicant.request, f"/requests/{joining['id']}"):
        admin.api.post(f"{path}/reject")
