"""A lone portal whose people are put straight into its database, and whose clock can be moved."""

import base64
import contextlib
import hashlib
import re
import struct
import subprocess
import time

from harness.clients import Api, Visitor, error_of
from harness.data_folder import writing
from harness.lone_portal import LonePortal
from harness.sandbox import PASSWORD, unique

CODES = r'id="recovery-codes">(.*?)<'


class Member:
    def __init__(self, portal, name, token):
        self.portal, self.name, self.email = portal, name, f"{name}@example.org"
        self.api = Api(portal.url, token)
        self.secret = self.recovery_codes = None

    def visitor(self):
        """Signed in by password, and by code if they have a second factor."""
        visitor = Visitor(self.portal.url)
        reply = visitor.post("/sign-in", username=self.name, password=PASSWORD)
        if self.secret:
            reply = visitor.post("/sign-in/code", code=self.next_code())
        assert "Sign out" in reply.text, error_of(reply)
        return visitor

    def code(self, seconds_off=0):
        now = int(time.time()) + self.portal.seconds_ahead + seconds_off
        command = ["oathtool", "--totp", "--base32", f"--now=@{now}", self.secret]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    def next_code(self):
        self.portal.move_clock(self.portal.seconds_ahead + 30)
        return self.code()

    def enrol(self, visitor=None):
        visitor = visitor or self.visitor()
        self.secret = re.search(r'id="secret">(\w+)<', visitor.get("/account/second-factor").text)[1]
        reply = visitor.post("/account/second-factor", code=self.code())
        assert reply.ok, error_of(reply)
        self.recovery_codes = re.search(CODES, reply.text, re.S)[1].split()
        return visitor

    def set(self, column, value):
        self.portal.sql(f"UPDATE person SET {column} = ? WHERE username = ?", value, self.name)

    def age_sign_ins(self):
        self.portal.sql(
            "UPDATE session SET proved_at = 0 WHERE person_id = (SELECT id FROM person WHERE username = ?)", self.name
        )

    def mail(self, subject):
        """No mail server answers, so their mail stays in the queue."""
        query = "SELECT body FROM message WHERE recipient = ? AND instr(subject, ?) ORDER BY id"
        return [body for (body,) in self.portal.sql(query, self.email, subject)]

    def reset_link(self):
        Visitor(self.portal.url).post("/forgot-password", username=self.name)
        return re.search(r"http\S+\?token=\S+", self.mail("Choose a new password")[-1])[0]


class PeopledPortal(LonePortal):
    def __init__(self, folder):
        super().__init__(folder)
        assert self.init().returncode == 0
        self.move_clock(0)
        text = self.config.read_text().replace("# trusted_proxies", "trusted_proxies")
        self.config.write_text(f"{text}[testing]\nclock_file = {folder}/clock\n")

    @contextlib.contextmanager
    def running(self, config=""):
        with self.serving(config):
            yield self
        assert not re.findall(r"^\S+ error .*", (self.folder / "log").read_text(), re.M)

    def move_clock(self, seconds):
        self.seconds_ahead = seconds
        (self.folder / "clock").touch()
        with open(self.folder / "clock", "r+b") as file:
            file.write(struct.pack("q", seconds))

    def sql(self, query, *values):
        with writing(self.data / "gatehouse.db") as database:
            return database.execute(query, values).fetchall()

    def add_member(self, has_password=True, is_admin=False, is_on_cluster=True):
        name, token = unique("user"), unique("token")
        [(person_id,)] = self.sql(
            "INSERT INTO person (username, full_name, email, password_hash, state, is_admin, home, created_at)"
            " SELECT ?, 'A Sample', ?, iif(?, password_hash, NULL), 'active', ?, ?, created_at FROM person WHERE id = 1"
            " RETURNING id",
            *(name, f"{name}@example.org", has_password, is_admin, f"/home/{name}" if is_on_cluster else None),
        )
        self.sql(
            "INSERT INTO token (person_id, name, hash, scopes, created_at, expires_at) VALUES (?, '', ?, 'all', 0, 1e10)",
            person_id,
            base64.urlsafe_b64encode(hashlib.sha256(token.encode()).digest()).decode().rstrip("="),
        )
        return Member(self, name, token)

    @contextlib.contextmanager
    def browser(self, chromium, **options):
        """A page in a fresh browser. A script error or a breach of the CSP fails the test."""
        faults = []
        with chromium.new_context(base_url=self.url, **options) as context:
            context.on("dialog", lambda dialog: dialog.accept())
            context.on("weberror", lambda error: faults.append(error.error))
            context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
            yield context.new_page()
        assert not faults


def fill_in_password(page, member):
    page.get_by_label("Username or email").fill(member.name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
