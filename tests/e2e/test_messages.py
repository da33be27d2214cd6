"""What the portal tells a person goes to the channels that they have chosen."""

import pytest
from harness.clients import Visitor
from harness.mailbox import text_of
from harness.slack import Slack, words_of
from harness.storage import DAY, grant, in_seconds
from harness.waiting import wait_for


@pytest.fixture
def slack(sandbox):
    return Slack(sandbox)


def remind_of_a_grant(sandbox, person):
    grant(person, "100 MB", until=in_seconds(15 * DAY))
    sandbox.move_clock(int(1.5 * DAY))


def await_all_sent(person):
    wait_for(lambda: {each["state"] for each in person.api.get("/notifications/messages")["items"]} == {"sent"})


def test_a_warning_of_an_end_reaches_slack_and_email(sandbox, slack, person):
    member = slack.link(person)
    remind_of_a_grant(sandbox, person)
    assert "/storage" in words_of(slack.await_one(member, "Your extra 100 MB ends within 14 days"))
    sandbox.mail.await_one(person.email, "Your extra 100 MB ends within 14 days")


def test_whoever_chose_slack_alone_gets_by_email_only_alerts_and_links(sandbox, slack, person, key):
    member = slack.link(person)
    person.api.post("/notifications", channels=["slack"])
    person.api.post("/keys", 201, key=key.public)
    sandbox.mail.await_one(person.email, "An SSH key was added")
    slack.await_one(member, "An SSH key was added")

    Visitor(sandbox.url).post("/forgot-password", username=person.name)
    sandbox.mail.await_one(person.email, "Choose a new password")
    remind_of_a_grant(sandbox, person)
    slack.await_one(member, "Your extra 100 MB ends")
    await_all_sent(person)
    assert not sandbox.mail.to(person.email, "Your extra") and not slack.to(member, "Choose a new password")


def test_what_slack_refuses_goes_by_email(sandbox, slack, person):
    member = slack.link(person)
    person.api.post("/notifications", channels=["slack"])
    slack.fail(member, times=100, error="user_disabled")
    remind_of_a_grant(sandbox, person)
    sandbox.mail.await_one(person.email, "Your extra 100 MB ends within 14 days")


def test_what_is_too_long_for_slack_goes_whole_by_email_too(sandbox, slack, admin, person):
    slack.link(person)
    person.api.post("/notifications", channels=["slack"])
    admin.api.post(
        "/mailings", 201, group=person.group, subject="A long notice", text="Maintenance. " * 400 + "The end."
    )
    assert "The end." in text_of(sandbox.mail.await_one(person.email, "A long notice"))
