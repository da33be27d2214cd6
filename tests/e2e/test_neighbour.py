"""The portal changes only what is its own."""

import pytest
from harness.directory import drift_of
from harness.jobs import cancelling
from harness.neighbour import neighbour
from harness.sandbox import unique
from harness.storage import ask, await_space, in_seconds, make_folder
from harness.waiting import wait_for


def here(sandbox, user, columns="account"):
    cluster = sandbox.run("sh", "-c", "sed -n 's/^ClusterName=//p' /etc/slurm/slurm.conf")
    return sandbox.run("sacctmgr", "-nP", "show", "assoc", f"cluster={cluster}", f"user={user}", f"format={columns}")


@pytest.mark.every_slurm
def test_another_cluster_in_slurmdbd_is_neither_changed_nor_read(sandbox, admin, person, key):
    member, foreign = sandbox.add_person(person.group), unique("lab")
    admin.api.post("/groups/vision/members", 201, username=member.name)
    sandbox.settle()
    with neighbour(sandbox) as other:
        for account in [person.group, foreign]:
            other.change("add", "account", account)
            other.change("add", "user", member.name, f"account={account}", "MaxJobs=3")
        before = other.associations()

        newcomer = sandbox.add_applicant(key)
        admin.api.post(f"{newcomer.request}/approve")
        admin.api.await_state(newcomer.request, "applied")
        assert newcomer.can_log_in(key)
        with cancelling(sandbox, newcomer):
            job = newcomer.api.submit("srun true", "--nodes=2", "--gpus-per-node=2", "--job-name=beside")
            sandbox.mail.await_one(newcomer.email, f"{job} (beside) completed")
        assert foreign not in sandbox.run("gatehouse", "import", "--dry-run", "--domain", "example.org")
        sandbox.run("gatehouse", "import", "--groups", person.group, "--domain", "example.org")
        for action in ["suspend", "resume"]:
            admin.api.post(f"/users/{member.name}/{action}")
            sandbox.settle()
            assert other.associations() == before, action
        admin.api.post(f"/fairshare/groups/{person.group}/limits", shares="5", gpu_limit="2")

        sandbox.settle()
        cluster = here(sandbox, member.name, "cluster").split()[0]
        sandbox.run(
            "sacctmgr", "-i", "modify", "user", member.name, f"cluster={cluster}", "set", "defaultaccount=vision"
        )
        sandbox.run("sacctmgr", "-i", "delete", "user", member.name, f"account={person.group}", f"cluster={cluster}")
        [item] = drift_of(admin, member.name).values()
        assert (item["kind"], item["group"]) == ("association_missing", person.group)
        admin.api.post(f"/drift/{item['id']}/repair")
        sandbox.settle()
        assert here(sandbox, member.name).split() == sorted([person.group, "vision"])

        person.api.delete(f"/groups/{person.group}/members/{member.name}")
        sandbox.settle()
        assert here(sandbox, member.name) == "vision"
        admin.api.post(f"/users/{member.name}/close")
        sandbox.settle()
        assert other.associations() == before


def test_a_members_own_limits_outlast_a_removal(sandbox, admin, person):
    member = sandbox.add_person(person.group)
    sandbox.run("sacctmgr", "-i", "modify", "user", member.name, "set", "GrpTRES=gres/gpu=1", "MaxJobs=1")
    person.api.delete(f"/groups/{person.group}/members/{member.name}")
    sandbox.settle()
    assert not here(sandbox, member.name)
    person.api.post(f"/groups/{person.group}/invitations", 201, addresses=member.email)
    member.api.post(f"/invitations/{member.api.get('/invitations')['items'][0]['id']}/accept")
    sandbox.settle()
    assert here(sandbox, member.name, "GrpTRES,MaxJobs") == "gres/gpu=1|1"


def test_a_folder_is_not_deleted_while_its_owner_asks_to_keep_it(sandbox, admin, person):
    folder = make_folder(person)
    admin.api.post(f"{folder['page']}/extend", until=in_seconds(3))
    request = ask(person, "storage", folder=folder["name"], extend=True)
    await_space(person, folder["page"], lambda now: now["state"] == "closed" and not now["is_applying"])
    refusal = admin.api.post(f"{folder['page']}/delete", 409, confirm=folder["name"])
    assert f"Request {request['id']}" in refusal["error"]["message"]
    admin.api.post(f"/requests/{request['id']}/reject")
    admin.api.post(f"{folder['page']}/delete", confirm=folder["name"])


def test_a_home_that_cannot_be_made_leaves_no_user_behind(sandbox, admin, key):
    applicant = sandbox.add_applicant(key)
    sandbox.run("btrfs", "property", "set", "-t", "subvol", "/data", "ro", "true")
    try:
        admin.api.post(f"{applicant.request}/approve")
        wait_for(lambda: any(step["cause"] for step in admin.api.get(applicant.request)["steps"]))
        sandbox.move_clock(2 * 86400)
        admin.api.await_state(applicant.request, "failed")
    finally:
        sandbox.run("btrfs", "property", "set", "-t", "subvol", "/data", "ro", "false")
    admin.api.post(f"{applicant.request}/reject")
    assert sandbox.run("getent", "passwd", applicant.name, check=False).returncode != 0
    again = sandbox.add_applicant(key, username=applicant.name)
    assert "Rejected before" in admin.visitor().get(again.request).text
    admin.api.post(f"{again.request}/approve")
    admin.api.await_state(again.request, "applied")
