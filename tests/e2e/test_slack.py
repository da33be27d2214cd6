import json
import re

import pytest
from harness.clients import error_of, field_in_error
from harness.mailbox import text_of
from harness.sandbox import PROJECT, unique
from harness.slack import ADMIN_CHANNEL, Slack, validate, words_of
from harness.waiting import wait_for


@pytest.fixture
def slack(sandbox):
    return Slack(sandbox)


@pytest.fixture
def admin_member(slack, admin):
    yield slack.link(admin)
    admin.api.delete("/slack/link")


def await_update(slack, name, words):
    def updates():
        return [
            call["body"]
            for call in slack.calls("chat.update")
            if name in words_of(call["body"]) and words in words_of(call["body"])
        ]

    return validate(wait_for(updates)[-1])


def complaints_to(slack, member):
    return [call["body"]["text"] for call in slack.calls("chat.postEphemeral") if call["body"]["user"] == member]


def test_someone_whom_slack_knows_by_another_address_links_with_a_code(sandbox, slack):
    person = sandbox.add_person(email=(address := f"{unique('noslack')}@example.org"))
    visitor, member = person.visitor(), unique("U0").upper()
    assert "Link by your member id" in error_of(visitor.post("/slack/link"))
    assert field_in_error(visitor.post("/slack/codes", target="@someone")) == "target"
    assert "cannot reach" in error_of(visitor.post("/slack/codes", target="U0GONE000"))

    visitor.post("/slack/codes", target=member)
    assert field_in_error(visitor.post("/slack/proof", code="AAAAAAAA")) == "code"
    assert "not linked" in slack.command(member)
    assert visitor.post("/slack/proof", code=slack.code_in(member).lower()).ok
    assert "Nothing is running" in slack.command(member)
    assert member in text_of(sandbox.mail.await_one(address, "Slack account was linked"))
    assert visitor.post("/slack/proof", code=slack.code_in(member)).status_code == 422

    visitor.post("/slack/link?_method=DELETE")
    assert "not linked" in slack.command(member)


def test_a_code_is_only_for_whoever_asked_and_expires(sandbox, slack, person, bob):
    person.api.post("/slack/codes", target=(member := unique("U0").upper()))
    assert bob.visitor().post("/slack/proof", code=slack.code_in(member)).status_code == 422
    sandbox.move_clock(16 * 60)
    assert person.visitor().post("/slack/proof", code=slack.code_in(member)).status_code == 422


def test_a_channel_belongs_to_one_group_and_is_never_the_admins(sandbox, slack, person):
    slack.set_channel(person, person.group, channel := unique("C0").upper())
    assert person.api.get("/slack")["groups"] == [{"name": person.group, "channel_id": channel, "can_change": True}]
    rival = sandbox.add_person()
    with pytest.raises(AssertionError, match="another group"):
        slack.set_channel(rival, rival.group, channel)
    rival.api.post("/slack/codes", 422, target=ADMIN_CHANNEL, group=rival.group)


@pytest.mark.parametrize("path", ["/slack/command", "/slack/interact"])
@pytest.mark.parametrize(
    "fault", [{"secret": "another secret"}, {"age": 310}, {"age": -310}, {"tamper": "&text=jobs"}], ids=str
)
def test_a_request_that_slack_did_not_just_sign_is_refused(slack, path, fault):
    fields = {"user_id": "U0SAMPLE0", "payload": "{}"}
    assert slack.send(path, fields).status_code == 200
    assert slack.send(path, fields, **fault).status_code == 401


def test_the_command_shows_and_cancels_with_exactly_the_accounts_rights(sandbox, slack, person):
    colleague, stranger = slack.link(sandbox.add_person(person.group)), slack.link(sandbox.add_person())
    member, job = slack.link(person), person.api.submit("sleep 600", '-J "<!channel> & co"')
    person.api.await_state(f"/jobs/{job}", "RUNNING")
    assert f"{job}  &lt;!channel&gt; &amp; co: Running" in slack.command(member)
    assert "channel" not in slack.command(stranger)
    assert re.search(r"a100: \d+ of 32 free", slack.command(member, "gpus"))
    assert re.search(rf"Your storage\n/data/{person.name}: .* of 200 MB\n", slack.command(member))
    assert "/cluster cancel" in slack.command(member, "help")

    assert "no such job" in slack.command(stranger, f"cancel {job}")
    assert "Only" in slack.command(colleague, f"cancel {job}")
    assert person.api.get(f"/jobs/{job}")["state"] == "RUNNING"
    assert "is cancelled" in slack.command(member, f" Cancel  {job}")
    person.api.await_state(f"/jobs/{job}", "CANCELLED")


def test_an_admin_approves_with_a_button_and_nobody_else_can(sandbox, slack, admin, admin_member, person, key):
    applicant = sandbox.add_applicant(
        key, full_name="<!here> " + "&" * 90, purpose="<https://example.org|here> " + "é&" * 1900
    )
    message = slack.await_one(ADMIN_CHANNEL, applicant.name)
    assert "<" not in words_of(message) and "&lt;!here&gt;" in words_of(message)

    for member, words in [(slack.link(person), "Only admins"), (unique("U0").upper(), "not linked")]:
        slack.press(member, message, "approve")
        assert words in complaints_to(slack, member)[-1]
    slack.press(admin_member, message, "open")
    assert admin.api.get(applicant.request)["state"] == "pending"

    slack.press(admin_member, message, "approve")
    assert admin.api.await_state(applicant.request, "applied")["decided_by"] == "admin"
    assert "approve" not in words_of(await_update(slack, applicant.name, "Approved by admin, and done")).split("\n")
    slack.press(admin_member, message, "reject")
    assert "already applied" in complaints_to(slack, admin_member)[-1]
    assert len(slack.to(ADMIN_CHANNEL, applicant.name)) == 1


def test_a_request_is_posted_after_an_outage_and_updated_when_decided_in_the_portal(sandbox, slack, admin, key):
    with sandbox.without("slack"):
        applicant = sandbox.add_applicant(key)
        wait_for(
            lambda: any("No answer from Slack" in (task["cause"] or "") for task in admin.api.get("/tasks")["items"])
        )
    slack.await_one(ADMIN_CHANNEL, applicant.name)
    admin.api.post(f"{applicant.request}/reject")
    await_update(slack, applicant.name, "Rejected by admin")


def test_the_manifest_points_at_routes_that_exist(sandbox):
    manifest = json.loads((PROJECT / "packaging/slack-manifest.json").read_text())
    routes = sandbox.run("gatehouse", "routes").split()
    for url in [manifest["features"]["slash_commands"][0]["url"], manifest["settings"]["interactivity"]["request_url"]]:
        assert url.removeprefix("https://cluster.example.org") in routes
