"""Editing a group's shares and limits, and boosts."""

from datetime import UTC, datetime, timedelta

import pytest
from harness.agent import refusal
from harness.clients import error_of, field_in_error
from harness.fairshare import limits_of, modify, not_installed, shares_of
from harness.waiting import wait_for

HOUR = 3600
OTHER_LIMITS = [
    "GrpTRES=cpu=200,gres/gpu=12,gres/gpu:a100=11",
    "GrpTRESMins=cpu=90000,gres/gpu=1000",
    "GrpTRESRunMins=cpu=7000",
    "MaxTRES=gres/gpu=8",
    "GrpJobs=9",
    "GrpSubmit=50",
    "MaxJobs=4",
    "MaxWall=2-00:00:00",
]


def in_hours(hours):
    return (datetime.now(UTC) + timedelta(hours=hours)).isoformat(timespec="seconds")


@pytest.fixture(scope="module")
def module_lead(running_sandbox):
    return running_sandbox.add_person()


@pytest.fixture
def lead(sandbox, module_lead):
    """Leads a group with 70 shares and many limits, none of them set through the portal."""
    modify(sandbox, module_lead.group, "fairshare=71")
    modify(sandbox, module_lead.group, "fairshare=70", *OTHER_LIMITS)
    return module_lead


def edit(lead, **fields):
    admin, path = lead.sandbox.admin.api, f"/fairshare/groups/{lead.group}/limits"
    admin.post(path, **fields)
    return wait_for(lambda: not (now := admin.get(path))["is_applying"] and now, what=lambda: admin.get(path))


def boost(lead, hours, **fields):
    made = lead.api.post(
        "/requests", 201, kind="boost", group=lead.group, until=in_hours(hours), reason="Sample", **fields
    )
    lead.sandbox.admin.api.post(f"/requests/{made['id']}/approve")
    lead.api.await_state(f"/requests/{made['id']}", "applied")
    return made["id"]


def await_shares(lead, shares):
    wait_for(lambda: shares_of(lead.sandbox, lead.group) == str(shares), what=lambda: f"{shares} shares")


def await_no_boost(lead):
    path = f"/fairshare/groups/{lead.group}/limits"
    wait_for(lambda: not ((now := lead.sandbox.admin.api.get(path))["boosts"] or now["is_applying"]))


def check_edits_leave_the_rest(sandbox, lead, limits):
    expected = limits()
    assert edit(lead, shares=250, gpu_limit=16)["budget_gpu_hours"] == 16.67
    expected[""] |= {"Share": "250", "GrpTRES": expected[""]["GrpTRES"].replace("gres/gpu=12", "gres/gpu=16")}
    assert limits() == expected
    assert edit(lead, gpu_limit="none", budget_gpu_hours="2.5")["gpu_limit"] is None
    expected[""] |= {"GrpTRES": "cpu=200,gres/gpu:a100=11", "GrpTRESMins": "cpu=90000,gres/gpu=150"}
    assert limits() == expected
    assert edit(lead, gpu_limit=0)["gpu_limit"] == 0


@pytest.mark.every_slurm
def test_an_edit_changes_what_it_names_and_no_other_limit(sandbox, lead):
    check_edits_leave_the_rest(sandbox, lead, lambda: limits_of(sandbox, lead.group, "WOPLimits"))


@pytest.mark.slow
def test_without_sacctmgr_an_edit_goes_through_rest_and_erases_nothing(sandbox, lead):
    if sandbox.info["slurm"] == "22.05":
        pytest.skip("22.05 cannot be edited through REST")

    class Hidden:
        def run(self, program, *arguments):
            return sandbox.run(f"{program}.hidden", *arguments)

    with not_installed(sandbox, "sacctmgr"):
        check_edits_leave_the_rest(sandbox, lead, lambda: limits_of(Hidden(), lead.group))


@pytest.mark.slow
def test_the_form_sends_only_what_was_changed_and_keeps_a_wrong_value(sandbox, admin, lead, open_page):
    page = open_page(admin)
    page.goto(f"/fairshare/groups/{lead.group}/limits")
    modify(sandbox, lead.group, "fairshare=33")
    page.get_by_label("GPU limit").fill("many")
    page.get_by_role("button", name="Save").click()
    assert "Give a whole number from 0 to" in page.get_by_role("alert").inner_text()
    assert page.get_by_label("GPU limit").input_value() == "many"
    page.get_by_label("GPU limit").fill("")
    page.get_by_role("button", name="Save").click()
    wait_for(lambda: limits_of(sandbox, lead.group)[""]["GrpTRES"] == "cpu=200,gres/gpu:a100=11")
    own = limits_of(sandbox, lead.group)[""]
    assert (own["Share"], own["GrpTRESMins"]) == ("33", "cpu=90000,gres/gpu=1000")


def test_a_boost_raises_the_shares_and_ends_on_time_leaving_every_other_limit(sandbox, lead):
    before = limits_of(sandbox, lead.group, "WOPLimits")
    boost(lead, 2)
    await_shares(lead, 140)
    assert limits_of(sandbox, lead.group, "WOPLimits") == before | {"": before[""] | {"Share": "140"}}
    boost(lead, 1, factor=3)
    await_shares(lead, 210)
    sandbox.move_clock(HOUR)
    await_shares(lead, 140)
    sandbox.move_clock(2 * HOUR)
    await_shares(lead, 70)
    assert limits_of(sandbox, lead.group, "WOPLimits") == before
    sandbox.mail.await_one(lead.email, "has ended", 2)
    await_no_boost(lead)


def test_base_shares_changed_in_the_portal_during_a_boost_are_what_it_returns_to(sandbox, lead):
    boost(lead, 1)
    assert edit(lead, shares=90).items() >= {"shares": 90, "shares_now": 180}.items()
    sandbox.move_clock(HOUR)
    await_shares(lead, 90)
    await_no_boost(lead)


@pytest.mark.slow
def test_shares_changed_with_sacctmgr_during_a_boost_stay_when_it_ends(sandbox, admin, lead):
    number = boost(lead, 1)
    modify(sandbox, lead.group, "fairshare=55")
    admin.api.post(f"/fairshare/boosts/{number}/end")
    await_no_boost(lead)
    assert limits_of(sandbox, lead.group)[""]["Share"] == "55"
    admin.api.post(f"/fairshare/boosts/{number}/end", 404)


@pytest.mark.slow
def test_a_boost_that_falls_due_while_the_portal_and_the_database_are_down_ends_afterwards(sandbox, admin, lead):
    boost(lead, 1)
    await_shares(lead, 140)
    with sandbox.without("slurmdbd"):
        with sandbox.without("portal", "kill"):
            sandbox.move_clock(HOUR)
        wait_for(
            lambda: any(task["kind"] == "sync_allowance" and task["cause"] for task in admin.api.get("/tasks")["items"])
        )
    await_shares(lead, 70)


def test_a_boost_is_refused_with_its_cause(sandbox, admin, alice, bob, carol):
    def refused(person, status, **changes):
        fields = {"kind": "boost", "group": "vision", "until": in_hours(1), "reason": "Sample"} | changes
        return person.api.post("/requests", status, **fields)["error"]

    assert "Only a lead" in refused(bob, 403)["message"] and "Only a lead" in refused(carol, 403)["message"]
    for field, value in [("group", "nobodys"), ("until", ""), ("until", in_hours(-1)), ("until", "2099-01-01")]:
        assert refused(alice, 422, **{field: value})["field"] == field
    reply = alice.visitor().post("/fairshare/boost", group="vision", until=in_hours(1), factor=11, reason="A paper")
    assert field_in_error(reply) == "factor" and "2 to 10" in error_of(reply) and "A paper" in reply.text

    late = alice.api.post("/requests", 201, kind="boost", group="vision", until=in_hours(1), reason="Sample")["id"]
    sandbox.move_clock(HOUR + 1)
    assert "deadline" in admin.api.post(f"/requests/{late}/approve", 409)["error"]["message"]
    alice.api.post(f"/requests/{late}/withdraw")


def test_the_agent_sets_only_bounded_values_of_accounts_that_it_manages(sandbox):
    before = limits_of(sandbox, "root"), limits_of(sandbox, "vision")
    assert "does not manage" in refusal(sandbox, "allowance.set", group="root", shares=5)
    assert "name must be" in refusal(sandbox, "allowance.set", group="vision,root", shares=5)
    for values in [{"shares": 0}, {"shares": 2**31 - 1}, {"gpu_limit": -2}, {"budget_minutes": "1 MaxJobs=0"}]:
        assert "whole number" in refusal(sandbox, "allowance.set", group="vision", **values)
    assert (limits_of(sandbox, "root"), limits_of(sandbox, "vision")) == before
