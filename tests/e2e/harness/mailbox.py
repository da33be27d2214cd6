import email
import email.policy
import os
import re
from collections import defaultdict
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
        self.by_address = defaultdict(list)  # with each subject, since a header is parsed anew at every use

    def read_new(self):
        new = set(os.listdir(self.folder)) - self.parsed.keys()
        for name in sorted(new, key=lambda name: (self.folder / name).stat().st_mtime_ns):
            message = email.message_from_bytes((self.folder / name).read_bytes(), policy=email.policy.default)
            self.parsed[name] = message
            self.by_address[message["X-RcptTo"]].append((message["Subject"], message))

    def all(self):
        self.read_new()
        return list(self.parsed.values())

    def to(self, address, subject=""):
        self.read_new()
        return [message for whole, message in self.by_address[address] if subject in whole]

    def await_one(self, address, subject, count=1, timeout=30):
        """Returns the latest, once there are `count`."""
        wait_for(lambda: len(self.to(address, subject)) >= count, timeout, lambda: f"mail to {address}: {subject}")
        return self.to(address, subject)[-1]
