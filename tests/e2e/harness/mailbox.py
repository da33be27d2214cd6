import email
import email.policy
import re
from pathlib import Path

from harness.waiting import wait_for


def text_of(message):
    return message.get_body(("plain",)).get_content()


def link_in(message):
    return re.search(r"http\S+\?token=\S+", text_of(message))[0]


class Mailbox:
    """Everything that the sandbox's SMTP server has received."""

    def __init__(self, maildir):
        self.folder = Path(maildir, "new")
        self.parsed = {}

    def all(self):
        for path in sorted(set(self.folder.iterdir()) - self.parsed.keys(), key=lambda path: path.stat().st_mtime_ns):
            self.parsed[path] = email.message_from_bytes(path.read_bytes(), policy=email.policy.default)
        return list(self.parsed.values())

    def to(self, address, subject=""):
        return [message for message in self.all() if message["X-RcptTo"] == address and subject in message["Subject"]]

    def await_one(self, address, subject, count=1, timeout=30):
        """Returns the latest, once there are `count`."""
        wait_for(lambda: len(self.to(address, subject)) >= count, timeout, lambda: f"mail to {address}: {subject}")
        return self.to(address, subject)[-1]
