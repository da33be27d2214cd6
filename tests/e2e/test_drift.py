"""The Drift page."""

from harness.directory import drift_of
from harness.paper_site import DAY, in_days
from harness.sandbox import unique
from harness.waiting import wait_for


def test_what_was_changed_by_hand_is_listed_left_alone_and_repaired(sandbox, admin, person, key, new_key):
    member, stranger, rogue = sandbox.add_person(person.group), unique("user"), new_key()
    name, group = person.name, person.group
    person.api.post("/keys", 201, key=key.public, expires_at="2100-01-01")
    member.api.post("/keys", 201, key=key.public)
    sandbox.settle()
    assert drift_of(admin, name, member.name, group) == {}

    by_hand = f"""
        gpasswd --delete {member.name} {group}; gpasswd --add {name} safety
        sacctmgr -Qi delete user name={member.name}; sacctmgr -Qi add user {name} account=safety
        useradd --groups {group} {stranger}; sacctmgr -Qi add user {stranger} account={group}
        cat >>/data/.keys/{name}; rm /data/.keys/{member.name}
    """
    sandbox.run("sh", "-ec", by_hand, stdin=rogue.public)
    found = drift_of(admin, name, member.name, group)
    left = {("member_unknown", stranger, group), ("association_unknown", stranger, group)}
    assert found.keys() == left | {
        ("member_missing", member.name, group),
        ("association_missing", member.name, group),
        ("member_extra", name, "safety"),
        ("association_extra", name, "safety"),
        ("key_extra", name, None),
        ("key_missing", member.name, None),
    }
    assert "holds a key that should not log in" in admin.visitor().get("/drift").text
    assert person.can_log_in(rogue)

    for difference, item in found.items():
        admin.api.post(f"/drift/{item['id']}/repair", 409 if difference in left else 200)
    sandbox.settle()
    assert drift_of(admin, name, member.name, group).keys() == left
    assert member.can_log_in(key) and not person.can_log_in(rogue)
    assert (
        sandbox.run("sacctmgr", "-nP", "show", "assoc", f"user={name},{member.name}", "format=account").split()
        == [group] * 2
    )


def test_a_user_and_a_group_that_were_deleted_come_back_with_their_ids(sandbox, admin, person):
    name, group = person.name, person.group
    before = sandbox.run("id", name)
    sandbox.run(
        "sh",
        "-ec",
        f"userdel {name}; groupdel {group}; sacctmgr -Qi delete user {name}; sacctmgr -Qi delete account {group}",
    )
    found = drift_of(admin, name, group)
    kinds = [("user_missing", name, None), ("group_missing", None, group), ("account_missing", None, group)]
    assert found.keys() == set(kinds)
    for difference in kinds[:2]:
        admin.api.post(f"/drift/{found[difference]['id']}/repair")
    sandbox.settle()
    assert drift_of(admin, name, group) == {}
    assert set(sandbox.run("id", name).split(",")) == set(before.split(","))


def test_the_account_of_a_group_that_has_ended_comes_back_blocked(sandbox, admin, person):
    name, group = person.name, person.group

    def limits():
        return sandbox.run("sacctmgr", "-nP", "show", "assoc", f"account={group}", "format=user,grpjobs,grpsubmit")

    running = limits()
    admin.api.post(f"/groups/{group}/end-date", until=in_days(1))
    sandbox.move_clock(2 * DAY)
    wait_for(lambda: limits() != running)
    sandbox.settle()
    blocked = limits()
    sandbox.run("sh", "-ec", f"sacctmgr -Qi delete user {name}; sacctmgr -Qi delete account {group}")
    admin.api.post(f"/drift/{drift_of(admin, group)['account_missing', None, group]['id']}/repair")
    sandbox.settle()
    assert limits() == blocked
    admin.api.post(f"/groups/{group}/end-date")
    wait_for(lambda: limits() == running, what=limits)


def test_a_suspension_is_no_drift(sandbox, admin, person, key):
    person.api.post("/keys", 201, key=key.public)
    admin.api.post(f"/users/{person.name}/suspend", reason="A sample reason")
    sandbox.settle()
    assert drift_of(admin, person.name, person.group) == {}


def test_the_deleted_user_of_a_closed_account_is_no_drift(sandbox, admin, person):
    member = sandbox.add_person(person.group)
    admin.api.post(f"/users/{member.name}/close", reason="A sample reason")
    sandbox.settle()
    sandbox.run("userdel", member.name)
    assert drift_of(admin, member.name) == {}


def test_an_outage_is_shown_as_such_and_not_as_differences(sandbox, admin):
    before = admin.api.get("/drift/check")["differences"]
    with sandbox.without("agent"):
        admin.api.post("/drift/check")
        status = wait_for(lambda: (now := admin.api.get("/drift/check"))["cause"] and now)
        assert "cannot reach gatehouse-agent" in admin.visitor().get("/drift").text
    assert status["differences"] == before
