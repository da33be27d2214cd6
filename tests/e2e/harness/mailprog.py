"""gatehouse-mail, called as slurmctld calls it, for events that are slow or hard to bring about with real jobs."""

import base64
import hmac
import itertools
import json
import time

from harness.clients import Visitor
from harness.waiting import wait_for

SPOOL = "/var/spool/gatehouse-mail"
MIRROR_WAIT_SECONDS = 2  # as in server/features/notifications/events.c
_job_ids = itertools.count(900001)


def unsubscribe_link(message):
    return message["List-Unsubscribe"].strip("<>")


def new_job_id():
    return next(_job_ids)


def call(person, recipients, mail_type="Ended", job_id=None, task=None, **variables):
    """One event. `variables` are SLURM_JOB_* in lower case, or whole names."""
    job_id = job_id or new_job_id()
    known = {
        "id": job_id if task is None else job_id * 100 + task,
        "mail_type": mail_type,
        "user": getattr(person, "name", person),
        "account": getattr(person, "group", "root"),
        "name": "sample",
        "state": {"Ended": "COMPLETED", "Failed": "FAILED"}.get(mail_type, "RUNNING"),
        "nodelist": "gpu1",
        "run_time": "00:00:09",
        "exit_code2": "3:0" if mail_type == "Failed" else "0:0",
    } | variables
    identity = f"Job_id={job_id}" if task is None else f"Array Task Job_id={job_id}_{task} ({known['id']})"
    return {
        "subject": f"Slurm {identity} Name={known['name']} {mail_type}",
        "recipients": recipients,
        "time": int(time.time()),
        "environment": {
            name if name.isupper() else f"SLURM_JOB_{name.upper()}": str(value) for name, value in known.items()
        },
    }


class MailProg:
    def __init__(self, sandbox, secret=None):
        self.sandbox = sandbox
        self.secret = secret or sandbox.run("cat", "/etc/gatehouse/mail.secret")

    def run(self, event, *options, check=True):
        variables = [f"{name}={value}" for name, value in event["environment"].items()]
        program = ["/opt/gatehouse/bin/gatehouse-mail", *options, "-s", event["subject"], event["recipients"]]
        return self.sandbox.run("env", "-i", *variables, *program, user="slurm", check=check)

    def post(self, *events, secret=None):
        """What the program sends for these events, without a process for each."""
        body = json.dumps({"calls": events}).encode()
        signature = base64.b64encode(hmac.digest((secret or self.secret).encode(), body, "sha256"))
        headers = {"X-Gatehouse-Signature": signature, "Content-Type": "application/json"}
        reply = Visitor(self.sandbox.url).request("POST", "/hooks/slurm-mail", data=body, headers=headers)
        assert secret or reply.json() == {"taken": len(events)}, reply.text
        return reply

    def tell(self, *events):
        """Posts events of jobs that Slurm does not have, and skips the portal's wait for its mirror to show them."""
        self.post(*events)
        self.sandbox.pass_time(MIRROR_WAIT_SECONDS)

    def spooled(self):
        return self.sandbox.run("ls", SPOOL).split()

    def settle(self, person):
        """Waits until all that is known of a person's jobs has been told."""
        waiting = """SELECT 1 FROM notice JOIN job_event event ON event.id = event_id
            WHERE message_id IS NULL AND username = ?1
            UNION SELECT 1 FROM digest JOIN job_array array ON array.id = array_id WHERE is_open AND username = ?1
            UNION SELECT 1 FROM message WHERE job_user = ?1 AND sent_at IS NULL AND refusal IS NULL"""

        def is_told():
            return not self.sandbox.sql(waiting, person.name)

        wait_for(lambda: is_told() and not self.spooled() and is_told())  # the spool costs more to look at

    def await_mirror(self, label, kind="end"):
        """Waits until the mirror too has told of this event."""
        query = "SELECT 1 FROM job_event WHERE label = ? AND kind = ? AND is_mirrored"
        wait_for(lambda: self.sandbox.sql(query, str(label), kind), what=lambda: f"the {kind} of {label}")
