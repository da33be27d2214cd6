"""gatehouse-mail, --mail-user, and the way of a message from there."""

import pytest
from harness.clients import Visitor, field_in_error
from harness.mailbox import text_of
from harness.mailprog import SPOOL, MailProg, call, new_job_id, unsubscribe_link
from harness.sandbox import unique
from harness.slack import Slack, words_of
from harness.waiting import wait_for


@pytest.fixture
def slack(sandbox):
    return Slack(sandbox)


@pytest.fixture
def mailprog(sandbox):
    return MailProg(sandbox)


def address():
    return f"{unique('a')}@example.org"


def member_id():
    return unique("U0X").upper()


def told(person, job_id):
    """Where the messages about a job went."""
    messages = person.api.get("/notifications/messages")["items"]
    return sorted(each["recipient"] for each in messages if f"Job {job_id} " in each["subject"])


def test_every_form_of_mail_user_reaches_the_right_people(sandbox, person, bob, slack, mailprog):
    own, kim, lee, other, channel = slack.link(person), address(), address(), member_id(), unique("C0G").upper()
    slack.set_channel(person, person.group, channel)
    cases = {
        f"mailto:{kim},slack:{other}": [kim, other],
        f"{kim},{lee}": [kim, lee],
        f"mailto:{kim}, slack:{other},,": [kim, other],
        person.name: [person.email, own],
        f"mailto:{bob.name}": [bob.name],
        f"slack:{channel}": [channel],
        "mailto:{email},slack:{slack-member-id}": [person.email, own],
        f"msteams:kim,{lee},slack:C0ADMINS0,nobody": [person.email, own, lee],
    }
    jobs = {recipients: new_job_id() for recipients in cases}
    for recipients, job_id in jobs.items():
        mailprog.run(call(person, recipients, job_id=job_id))
    mailprog.settle(person)
    assert {each: told(person, jobs[each]) for each in cases} == {each: sorted(cases[each]) for each in cases}
    assert told(bob, jobs[f"mailto:{bob.name}"]) == [bob.email]

    *_, placeholders, unusable = (sandbox.mail.to(person.email, f"Job {job_id} ") for job_id in jobs.values())
    assert '"mailto:{email}"' in text_of(placeholders[0]) and "not a Slack member id" in text_of(placeholders[0])
    for reason in ["only mailto: and slack:", "only its own group's channel", "nor a user"]:
        assert reason in text_of(unusable[0])
    assert "Nothing was sent" not in text_of(sandbox.mail.to(lee)[-1])


def test_every_mail_type_makes_a_well_formed_message_in_which_a_name_stays_text(sandbox, person, slack, mailprog):
    kim, member, job_id = address(), member_id(), new_job_id()
    name = "<!channel> <b>é</b> &amp;\r\nBcc: x@example.org Failed, " + "長" * 200
    limits = [f"Reached {part}time limit" for part in ["", "50% of ", "80% of ", "90% of "]]
    types = ["Began", "Requeued", *limits, "Invalid dependency", "StageOut/Teardown"]
    events = [call(person, kim, each, job_id, name=name) for each in types]
    events += [call(person, f"{kim},slack:{member}", "Failed", job_id, name=name, state="OUT_OF_MEMORY")]
    mailprog.tell(*events, *events)
    mailprog.settle(person)

    messages = sandbox.mail.to(kim)
    assert len({each["Subject"] for each in messages}) == len(messages) == 9
    for message in messages:
        html = message.get_body(("html",)).get_content()
        assert "<!channel> <b>é</b> &amp;  Bcc:" in message["Subject"] and message["Bcc"] is None
        assert "<b>" not in html and f'href="{sandbox.url}/jobs/{job_id}"' in html
    assert "raise --mem" in text_of(messages[-1])
    posted = words_of(slack.await_one(member, "raise --mem"))
    assert "<" not in posted and "&lt;!channel&gt;" in posted


def test_an_array_of_2000_tasks_gives_one_digest(sandbox, person, slack, mailprog):
    kim, member, array = address(), member_id(), new_job_id()
    events = [
        call(person, f"{kim},slack:{member}", kind, array, task, name="sweep", SLURM_ARRAY_TASK_COUNT=2000)
        for task in range(2000)
        for kind in ["Began", "Failed" if task in (17, 1203) else "Ended"]
    ]
    for first in range(0, len(events), 200):
        mailprog.post(*events[first : first + 200])
    mailprog.settle(person)
    for titles in ([each["Subject"] for each in sandbox.mail.to(kim)], [each["text"] for each in slack.to(member)]):
        assert len(titles) <= 5
        assert titles[-1].endswith(f"Job array {array} (sweep) ended: 1,998 completed, 2 failed: 17, 1203")
    assert f"exit code 3: {array}_17, {array}_1203" in text_of(sandbox.mail.to(kim)[-1])


def test_a_burst_is_summarised_and_names_every_job(sandbox, person, slack, mailprog):
    kim, member, jobs = address(), member_id(), [new_job_id() for _ in range(40)]
    mailprog.tell(*(call(person, f"{kim},slack:{member}", "Ended" if job % 10 else "Failed", job) for job in jobs))
    mailprog.settle(person)
    [mail], [posted] = sandbox.mail.to(kim), slack.to(member)
    assert "36 completed" in mail["Subject"] and "4 failed" in mail["Subject"]
    assert all(str(job) in text_of(mail) and str(job) in words_of(posted) for job in jobs)

    late = [new_job_id() for _ in range(20)]
    mailprog.post(*(call(person, kim, job_id=job) for job in late))
    sandbox.pass_time(61)
    assert str(late[-1]) in text_of(sandbox.mail.await_one(kim, "20 completed"))


def test_a_burst_beyond_the_hourly_limit_is_not_held_back_by_its_own_size(sandbox, person, mailprog):
    kim = address()
    mailprog.tell(*(call(person, kim) for _ in range(20)))
    mailprog.settle(person)
    mailprog.post(*(call(person, kim) for _ in range(110)))
    sandbox.pass_time(61)
    sandbox.mail.await_one(kim, "110 completed")


def test_a_failed_job_that_reuses_an_id_at_once_is_told_of_too(sandbox, person, mailprog):
    reused = int(person.run("sbatch", "--parsable", "--wrap", "true")) + 1
    earlier = call(person, person.email, "Failed", reused)
    mailprog.tell(earlier | {"time": earlier["time"] - 60})
    mailprog.settle(person)
    assert person.run("sbatch", "--parsable", "--wrap", "exit 1") == str(reused)
    wait_for(lambda: told(person, reused) == [person.email] * 2)


def test_a_test_message_goes_to_the_groups_channel_too(person, slack):
    slack.set_channel(person, person.group, channel := unique("C0G").upper())
    person.api.post("/notifications", channels=["group_channel"])
    person.api.post("/notifications/test")
    slack.await_one(channel, "This is a test")


def test_many_arrays_are_summarised_too(sandbox, person, slack, mailprog):
    kim, member, arrays = address(), member_id(), [new_job_id() for _ in range(30)]
    kinds = {array: "Ended" if array % 10 else "Failed" for array in arrays}
    recipients = f"{kim},slack:{member}"
    mailprog.tell(*(call(person, recipients, kinds[each], each, 0, SLURM_ARRAY_TASK_COUNT=1) for each in arrays))
    wait_for(lambda: slack.to(member))
    sandbox.pass_time(61)
    mailprog.settle(person)
    for texts in ([text_of(each) for each in sandbox.mail.to(kim)], [words_of(each) for each in slack.to(member)]):
        assert len(texts) <= 13 and all(str(array) in " ".join(texts) for array in arrays)
        assert "Summary of job arrays" in " ".join(texts)


def test_naming_a_user_does_not_reveal_their_addresses(sandbox, person, bob, admin, slack, mailprog):
    member = slack.link(person)
    person.api.post("/notifications/test")
    link = unsubscribe_link(sandbox.mail.await_one(person.email, "This is a test"))
    slack.await_one(member, "This is a test")
    assert Visitor(sandbox.url).request("POST", link, data={"List-Unsubscribe": "One-Click"}).ok
    slack.fail(member, status=200, error="channel_not_found")
    job_id = new_job_id()
    mailprog.tell(call(bob, person.name, job_id=job_id))
    note = text_of(sandbox.mail.await_one(bob.email, f"Job {job_id} "))
    mailprog.settle(bob)

    assert f"could not be delivered to {person.name}." in note
    seen = note + str(bob.api.get("/notifications/messages"))
    assert person.email not in seen and member not in seen
    assert told(bob, job_id) == sorted([person.name, person.name, bob.email])
    assert told(person, job_id) == sorted([person.email, member])
    assert person.email in str(admin.api.get("/deliveries", state="failed"))


def test_a_user_may_address_only_so_many_others(sandbox, person, mailprog):
    others = [address() for _ in range(21)]
    mailprog.tell(call(person, ",".join(others)))
    assert "20 other recipients a day" in text_of(sandbox.mail.await_one(person.email, "completed"))
    mailprog.settle(person)
    assert [len(sandbox.mail.to(each)) for each in others] == [1] * 20 + [0]


def test_slack_is_left_alone_for_as_long_as_it_asks_and_holds_up_nobody_else(person, slack, mailprog):
    busy, broken, free = sorted(member_id() for _ in range(3))  # destinations are served in this order
    slack.fail(busy, status=429, error="ratelimited", retry_after=3)
    slack.fail(broken, status=200, error="internal_error")
    mailprog.tell(*(call(person, f"slack:{busy},slack:{broken},slack:{free}") for _ in range(2)))
    mailprog.settle(person)
    calls = [(each["body"]["channel"], each["time"]) for each in slack.calls("chat.postMessage")]
    refused, again, *_ = (at for channel, at in calls if channel == busy)
    assert again - refused >= 3
    assert [channel for channel, _ in calls if channel in (busy, free)][:3] == [busy, free, free]
    assert [len(slack.to(each)) for each in (busy, broken, free)] == [2, 2, 2]


def test_when_slack_refuses_for_good_the_owner_gets_an_email_and_an_admin_can_retry(
    sandbox, person, admin, slack, mailprog
):
    member, of_array = member_id(), member_id()
    for each in (member, of_array):
        slack.fail(each, status=200, error="channel_not_found")
    mailprog.tell(call(person, f"slack:{member}"), call(person, f"slack:{of_array}", task=0, SLURM_ARRAY_TASK_COUNT=1))
    for subject in ["(sample) completed", "ended: 1 completed"]:
        assert "channel_not_found" in text_of(sandbox.mail.await_one(person.email, subject))
    sandbox.settle()

    [failed] = [each for each in admin.api.get("/deliveries", state="failed")["items"] if each["recipient"] == member]
    assert failed in person.api.get("/notifications/messages")["items"] and "channel_not_found" in failed["cause"]
    admin.api.post(f"/deliveries/{failed['id']}/retry")
    slack.await_one(member, "completed")
    sandbox.settle()
    admin.api.post(f"/deliveries/{failed['id']}/retry", 404)


def test_the_link_in_a_mail_unsubscribes_only_when_its_button_is_pressed(sandbox, person, mailprog, open_page):
    kim = address()
    mailprog.tell(call(person, kim))
    mail = sandbox.mail.await_one(kim, "completed")
    assert unsubscribe_link(mail) in text_of(mail)
    page = open_page()
    page.goto(unsubscribe_link(mail))
    page.get_by_role("button", name="Unsubscribe").click()
    page.get_by_role("heading", name="Job mail is stopped").wait_for()
    mailprog.tell(call(person, kim))
    assert "has unsubscribed" in text_of(sandbox.mail.await_one(person.email, "completed"))
    page.get_by_role("button", name="Subscribe again").click()
    page.get_by_role("heading", name="Stop job mail").wait_for()
    mailprog.tell(call(person, kim, "Failed"))
    sandbox.mail.await_one(kim, "failed")
    assert len(sandbox.mail.to(kim)) == 2
    assert Visitor(sandbox.url).get("/unsubscribe/cut").status_code == 404


def test_choices_are_saved_tested_and_undo_an_unsubscription(sandbox, person, slack, open_page):
    member, page = slack.link(person), open_page(person)
    page.goto("/notifications")
    page.get_by_role("button", name="Send a test").click()
    slack.await_one(member, "This is a test")
    link = unsubscribe_link(sandbox.mail.await_one(person.email, "This is a test"))
    page.get_by_role("row").filter(has_text=member).filter(has_text="This is a test").get_by_text("Sent").wait_for()

    assert Visitor(sandbox.url).request("POST", link, data={"List-Unsubscribe": "One-Click"}).ok
    assert person.api.post("/notifications/test")["destinations"] == [f"slack:{member}"]
    assert person.api.post("/notifications", min_run_minutes=1)["is_unsubscribed"]
    page.goto("/notifications")
    page.get_by_text("has unsubscribed from job").wait_for()
    page.get_by_role("button", name="Save").click()
    page.get_by_text("Your choices are saved").wait_for()
    assert person.api.get("/notifications")["is_unsubscribed"]
    page.locator("[name=resubscribe]").check()
    page.get_by_label("Starts").check()
    page.get_by_label("Ends").uncheck()
    page.get_by_label("Minimum run time").fill("30")
    page.get_by_role("button", name="Save").click()
    page.get_by_text("Your choices are saved").wait_for()
    saved = person.api.get("/notifications")
    assert (saved["events"], saved["min_run_minutes"], saved["is_unsubscribed"]) == (["start", "failure"], 30, False)

    reply = person.visitor().post("/notifications", is_form=1, events="requeue", min_run_minutes="soon")
    assert field_in_error(reply) == "min_run_minutes" and 'value="requeue" checked' in reply.text
    assert person.api.post("/notifications", 422, events=["begin"])["error"]["field"] == "events"
    assert person.api.post("/notifications", channels=[])["events"] == ["start", "failure"]
    person.api.post("/notifications/test", 409)


def test_a_user_whom_the_portal_does_not_know_is_served_as_far_as_can_be(sandbox, admin, mailprog):
    kim, user = address(), unique("outsider")
    mailprog.tell(call(user, kim), call(user, user))
    sandbox.mail.await_one(kim, "completed")
    [failed] = wait_for(
        lambda: [each for each in admin.api.get("/deliveries", state="failed")["items"] if each["job_user"] == user]
    )
    assert "no address" in failed["cause"]


def test_an_event_waits_in_the_spool_until_the_portal_has_taken_it(sandbox, person, mailprog):
    kim = address()
    assert mailprog.post(call(person, kim), secret="not the secret of this site").status_code == 401
    sandbox.run("sh", "-c", f"echo damaged >{SPOOL}/0.json", user="slurm")
    done = mailprog.run(call(person, kim, "Failed"), "--config", "/etc/gatehouse/missing.conf", check=False)
    assert done.returncode == 1 and "waits in the spool" in done.stderr
    sandbox.mail.await_one(kim, "failed")
    wait_for(lambda: mailprog.spooled() == ["0.json.bad"])
    sandbox.run("rm", f"{SPOOL}/0.json.bad")
    assert len(sandbox.mail.to(kim)) == 1

    with sandbox.hung("portal"):
        mailprog.run(call(person, kim))
        assert len(mailprog.spooled()) == 1
    sandbox.mail.await_one(kim, "completed")
    assert "not a known event" in mailprog.run(call(person, kim, "Exploded"), check=False).stderr


def test_every_mail_so_far_has_both_parts_and_no_defect(sandbox, person):
    person.api.post("/notifications/test")
    sandbox.mail.await_one(person.email, "This is a test")
    for message in sandbox.mail.all():
        assert [part.get_content_type() for part in message.iter_parts()] == ["text/plain", "text/html"]
        assert not [defect for part in message.walk() for each in (part, *part.values()) for defect in each.defects]
        assert message["Date"].datetime and message["Message-ID"] and message["From"].addresses
