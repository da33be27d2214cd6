"""Tasks in different lanes run at once. Whichever call reaches the agent last, the cluster ends up as the portal says."""

import contextlib

from harness.agent import holding, stalled
from harness.directory import drift_of
from harness.waiting import wait_for


def test_a_repair_that_is_overtaken_by_resume_leaves_no_block(sandbox, admin, person):
    admin.api.post(f"/users/{person.name}/suspend")
    sandbox.settle()
    sandbox.run("sacctmgr", "-i", "delete", "user", person.name)
    sandbox.run("sacctmgr", "-i", "add", "user", person.name, f"account={person.group}")
    [found] = drift_of(admin, person.name).values()
    with stalled(sandbox, "blocks", lambda: admin.api.post(f"/drift/{found['id']}/repair")):
        admin.api.post(f"/users/{person.name}/resume")
        wait_for(lambda: all(task["kind"] != "block_person" for task in admin.api.get("/tasks")["items"]))
    sandbox.settle()
    assert drift_of(admin, person.name) == {}


def test_a_revocation_that_is_overtaken_does_not_lose_the_next_key(sandbox, person, new_key):
    colleague = sandbox.add_person(person.group)
    old_id, key = person.api.post("/keys", 201, key=new_key().public)["id"], new_key()
    sandbox.settle()
    with contextlib.ExitStack() as revocation:
        with holding(sandbox, "accounts") as waiters:  # keeps the lane that publishes keys busy
            person.api.delete(f"/groups/{person.group}/members/{colleague.name}")
            wait_for(waiters)
            revocation.enter_context(stalled(sandbox, "keys", lambda: person.api.delete(f"/keys/{old_id}")))
        person.api.post("/keys", 201, key=key.public)
        wait_for(lambda: [task["kind"] for task in sandbox.admin.api.get("/tasks")["items"]] == ["revoke_keys"])
        assert person.can_log_in(key)
    sandbox.settle()
    assert person.can_log_in(key)


def test_a_member_is_not_taken_out_while_a_block_is_being_changed(sandbox, person):
    """Or a block's zeros could be kept as their own limits, and come back when they join again."""
    colleague = sandbox.add_person(person.group)
    sandbox.settle()

    def accounts():
        return sandbox.run("sacctmgr", "-nP", "show", "association", f"user={colleague.name}", "format=account").split()

    with holding(sandbox, "blocks") as waiters:
        person.api.delete(f"/groups/{person.group}/members/{colleague.name}")
        wait_for(lambda: waiters() or not accounts())
        assert accounts() == [person.group]
    sandbox.settle()
    assert accounts() == []
