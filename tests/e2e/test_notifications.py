"""Messages about real jobs."""

import time

import pytest
from harness.mailbox import text_of
from harness.mailprog import MailProg
from harness.sandbox import unique
from harness.slack import Slack, words_of
from harness.waiting import wait_for

UNTIL_GO = "until [ -e go ]; do sleep 0.1; done"


@pytest.fixture
def slack(sandbox):
    return Slack(sandbox)


@pytest.fixture
def mailprog(sandbox):
    return MailProg(sandbox)


def sbatch(person, command, *options):
    return person.run("sbatch", "--parsable", *options, "--wrap", command)


def subjects(sandbox, address):
    return sorted(each["Subject"].removeprefix("[Sample Cluster] ") for each in sandbox.mail.to(address, "] Job "))


def titles(slack, member):
    return sorted(each["text"] for each in slack.to(member) if each["text"].startswith("Job "))


def test_each_event_reaches_each_destination_once_however_it_was_learnt(sandbox, person, slack, mailprog):
    member, colleague = slack.link(person), f"{unique('a')}@example.org"
    person.api.post("/notifications", events=["start", "end", "failure"], min_run_minutes=0)
    recipients = f"--mail-user=mailto:{colleague},slack:{member},{person.email.upper()},{person.name}"
    job = sbatch(person, f"{UNTIL_GO}; exit 3", "-J", "train", "--gpus=8", "--mail-type=ALL", recipients)
    mailprog.await_mirror(job, "start")
    person.run("touch", "go")
    mailprog.await_mirror(job)
    text = text_of(sandbox.mail.await_one(colleague, "failed"))
    mailprog.settle(person)

    expected = [f"Job {job} (train) failed", f"Job {job} (train) started"]
    assert subjects(sandbox, colleague) == subjects(sandbox, person.email) == titles(slack, member) == expected
    for words in ["exit code 3", "FAILED", "Run time:", "GPU-hours:", f"{sandbox.url}/jobs/{job}"]:
        assert words in text and words in words_of(slack.await_one(member, "failed"))
    assert "Output:" not in text


def test_by_default_only_failures_and_long_jobs_are_told(sandbox, person, mailprog):
    short, failed = sbatch(person, "true"), sbatch(person, "exit 1")
    mailprog.await_mirror(short)
    mailprog.await_mirror(failed)
    mailprog.settle(person)
    assert subjects(sandbox, person.email) == [f"Job {failed} (wrap) failed"]
    choices = person.api.get("/notifications")
    assert (choices["events"], choices["min_run_minutes"], choices["include_log"]) == (["end", "failure"], 5, False)


def test_a_requeue_and_the_time_limit_are_told_for_each_run(sandbox, person, mailprog):
    person.api.post("/notifications", events=["start", "requeue", "time_limit"])
    job = sbatch(person, "sleep 600", "-t", "5", "--mail-type=BEGIN,REQUEUE")
    try:
        mailprog.await_mirror(job, "start")
        sandbox.run("scontrol", "requeue", job)
        wait_for(lambda: sandbox.run("squeue", "-hj", job, "-o", "%T") == "PENDING")
        mailprog.await_mirror(job, "requeue")
        # slurmd refuses a run that starts in the second in which the last was revoked.
        requeued_at = int(sandbox.run("env", "SLURM_TIME_FORMAT=%s", "squeue", "-hj", job, "-o", "%V"))
        wait_for(lambda: int(time.time()) > requeued_at)
        sandbox.run("scontrol", "update", f"jobid={job}", "starttime=now")
        sandbox.mail.await_one(person.email, "started", 2)
        person.api.await_state(f"/jobs/{job}", "RUNNING")
        sandbox.move_clock(275)
        sandbox.mail.await_one(person.email, "90%")
    finally:
        sandbox.run("scancel", job)
    mailprog.await_mirror(job)
    mailprog.settle(person)
    verbs = [subject.split(") ")[1] for subject in subjects(sandbox, person.email)]
    assert verbs == ["reached 90% of its time limit", "started", "started", "was requeued"]


def test_the_log_is_opt_in_and_goes_only_to_the_owner(sandbox, person, slack, mailprog):
    member, colleague, channel = slack.link(person), f"{unique('a')}@example.org", unique("C0G").upper()
    slack.set_channel(person, person.group, channel)
    command = r"seq 100; printf 'secret <!channel> \033[31m\xff\n'; exit 1"
    plain = sbatch(person, command)
    assert "secret" not in text_of(sandbox.mail.await_one(person.email, f"Job {plain} "))

    person.api.post("/notifications", include_log=True, channels=["email", "slack", "group_channel"])
    job = sbatch(person, command, "--mail-type=FAIL", f"--mail-user={colleague}")
    text = text_of(sandbox.mail.await_one(person.email, f"Job {job} "))
    assert "100\nsecret <!channel>" in text.replace("\r\n", "\n") and "\n50" not in text
    assert "secret &lt;!channel&gt;" in words_of(slack.await_one(member, f"Job {job} "))
    assert "secret" not in text_of(sandbox.mail.await_one(colleague, f"Job {job} "))
    assert "secret" not in words_of(slack.await_one(channel, f"Job {job} "))
    assert "secret" not in str(sandbox.admin.api.get("/deliveries"))


@pytest.mark.parametrize("types", ["END,FAIL", "ALL,ARRAY_TASKS"])
def test_an_array_gives_one_digest(sandbox, person, mailprog, types):
    colleague = f"{unique('a')}@example.org"
    options = ["-a", "0-5", "-J", "sweep", f"--mail-type={types}", f"--mail-user={colleague},{person.name}"]
    array = sbatch(person, "exit $((SLURM_ARRAY_TASK_ID % 3 == 1))", *options)
    assert f"exit code 1: {array}_1, {array}_4" in text_of(sandbox.mail.await_one(colleague, "ended"))
    mailprog.await_mirror(f"{array}_4")
    mailprog.settle(person)
    expected = [f"Job array {array} (sweep) ended: 4 completed, 2 failed: 1, 4"]
    expected += [f"Job array {array} (sweep) started"] * ("ALL" in types)
    assert subjects(sandbox, colleague) == subjects(sandbox, person.email) == expected


def test_a_long_array_warns_of_its_first_failure_and_counts_what_was_cancelled(sandbox, person, mailprog):
    array = sbatch(person, "[ $SLURM_ARRAY_TASK_ID = 0 ] && exit 2; sleep 600", "-a", "0-9%1", "--mail-type=END,FAIL")
    try:
        mailprog.await_mirror(f"{array}_1", "start")
        mailprog.await_mirror(f"{array}_0")
        sandbox.move_clock(61)
        sandbox.mail.await_one(person.email, "so far: 0 completed, 1 failed: 0")
    finally:
        sandbox.run("scancel", array)
    sandbox.mail.await_one(person.email, "ended: 0 completed, 1 cancelled, 8 cancelled before starting, 1 failed: 0")
    mailprog.settle(person)
    assert len(subjects(sandbox, person.email)) == 2


@pytest.mark.parametrize("types", ["END,FAIL", "END,FAIL,ARRAY_TASKS"])
def test_an_array_cancelled_before_it_started_gives_one_message(sandbox, person, mailprog, types):
    person.api.post("/notifications", min_run_minutes=0)
    array = sbatch(person, "true", "--hold", "-a", "1-8", f"--mail-type={types}")
    sandbox.run("scancel", array)
    mailprog.await_mirror(array)
    mailprog.settle(person)
    assert subjects(sandbox, person.email) == [f"Job {array} (wrap) was cancelled before it started"]


def test_stopping_the_portal_mail_and_slack_loses_nothing(sandbox, person, slack, mailprog):
    def waiting_for():
        return [each["job_user"] for each in sandbox.admin.api.get("/deliveries", state="waiting")["items"]]

    member, colleague = unique("U0X").upper(), f"{unique('a')}@example.org"
    options = ["--mail-type=BEGIN,END,FAIL", f"--mail-user=mailto:{colleague},slack:{member}"]
    with sandbox.without("smtp"), sandbox.without("slack"):
        first = sbatch(person, UNTIL_GO, *options)
        wait_for(lambda: waiting_for().count(person.name) == 2)
        with sandbox.without("portal", "kill"):
            second = sbatch(person, "exit 1", *options)
            person.run("touch", "go")
            wait_for(lambda: len(mailprog.spooled()) == 3)
        wait_for(lambda: not mailprog.spooled())
    mailprog.settle(person)
    expected = [f"Job {first} (wrap) {verb}" for verb in ["completed", "started"]]
    expected += [f"Job {second} (wrap) {verb}" for verb in ["failed", "started"]]
    assert subjects(sandbox, colleague) == titles(slack, member) == sorted(expected)


@pytest.mark.slow
def test_the_time_limit_is_warned_of_and_a_wasteful_job_gets_hints(sandbox, person):
    wasteful = sbatch(person, "sleep 62", "--mem=64G", "-c", "16", "-t", "600", "--mail-type=END")
    slow = sbatch(person, "sleep 600", "-t", "1", "--mail-type=FAIL,TIME_LIMIT,TIME_LIMIT_50")
    text = text_of(sandbox.mail.await_one(person.email, f"Job {wasteful} ", timeout=90))
    assert "of the 64 GiB of memory" in text and "of its 16 CPUs" in text and "of the 10 h" in text
    assert "checkpoints" in text_of(
        sandbox.mail.await_one(person.email, f"Job {slow} (wrap) ended: out of", timeout=60)
    )
    sandbox.mail.await_one(person.email, f"Job {slow} (wrap) reached its time limit")


@pytest.mark.slow
def test_a_real_array_of_2000_tasks_gives_few_messages_with_the_right_counts(sandbox, person, slack, mailprog):
    member, colleague = unique("U0X").upper(), f"{unique('a')}@example.org"
    options = ["--mail-type=END,FAIL,ARRAY_TASKS", f"--mail-user=mailto:{colleague},slack:{member}"]
    command = "case $SLURM_ARRAY_TASK_ID in 17|1203) exit 3; esac"
    sbatch(person, command, "-a", "0-1999", "-o", "/dev/null", *options)
    sandbox.mail.await_one(colleague, "ended", timeout=1200)
    mailprog.settle(person)
    for told in ([each["Subject"] for each in sandbox.mail.to(colleague)], [each["text"] for each in slack.to(member)]):
        assert len(told) <= 5 and told[-1].endswith("ended: 1,998 completed, 2 failed: 17, 1203"), told
