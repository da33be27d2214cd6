"""The running sandbox, and people made in it."""

import contextlib
import json
import secrets
import sqlite3
import struct
import subprocess
from pathlib import Path

from harness.clients import Api, Visitor, error_of
from harness.mailbox import Mailbox, link_in
from harness.ssh import ssh
from harness.waiting import wait_for

PROJECT = Path(__file__).parents[3]
PASSWORD = "a sample pass phrase"
_names_given = set()


def unique(prefix):
    """Among thousands of short random names, two would be the same."""
    while (name := f"{prefix}{secrets.token_hex(3)}") in _names_given:
        pass
    _names_given.add(name)
    return name


def script(*arguments, check=True, stdin=""):
    done = subprocess.run([PROJECT / "scripts/sandbox", *arguments], input=stdin, capture_output=True, text=True)
    assert not check or done.returncode == 0, f"{arguments}: {done.stdout}{done.stderr}"
    return done


class Person:
    def __init__(self, sandbox, name, password, token):
        self.sandbox, self.name, self.password = sandbox, name, password
        self.email = f"{name}@example.org"
        self.api = Api(sandbox.url, token)

    def visitor(self):
        return Visitor(self.sandbox.url).sign_in(self.name, self.password)

    def run(self, *command, **options):
        return self.sandbox.run(*command, user=self.name, **options)

    def can_log_in(self, key):
        done = ssh(key, "-p", str(self.sandbox.info["ssh_port"]), f"{self.name}@127.0.0.1", "whoami")
        assert done.stdout == f"{self.name}\n" or "Permission denied" in done.stderr, done.stderr
        return done.returncode == 0


class Sandbox:
    def __init__(self):
        self.info = json.loads(script("info").stdout)
        self.url = self.info["url"]
        self.folder = Path(self.info["folder"])
        self.mail = Mailbox(self.info["maildir"])
        self.people = {name: Person(self, name, **keys) for name, keys in self.info["users"].items()}
        self.admin = self.people["admin"]

    def run(self, *command, user="root", check=True, stdin=""):
        """Returns the output; or with check=False, the finished process."""
        done = script("run", "--user", user, *command, check=check, stdin=stdin)
        return done.stdout.strip() if check else done

    @contextlib.contextmanager
    def without(self, service, how="stop"):
        script(how, service)
        try:
            yield
        finally:
            script("start", service)
            self.await_cluster()

    @contextlib.contextmanager
    def hung(self, service):
        pid = self.run("cat", f"/run/service-{service}.pid")
        self.run("kill", "-STOP", pid)
        try:
            yield
        finally:
            self.run("kill", "-CONT", pid)
            self.await_cluster()

    @contextlib.contextmanager
    def forgetful_controller(self):
        """Has slurmctld forget finished jobs at its next purge, which comes once a minute."""
        self.run("sh", "-c", "echo MinJobAge=2 >>/etc/slurm/slurm.conf && scontrol reconfigure")
        try:
            yield
        finally:
            self.run("sh", "-c", "sed -i /^MinJobAge/d /etc/slurm/slurm.conf && scontrol reconfigure")

    def is_connected(self):
        return self.admin.api.get("/cluster")["contact"]["is_connected"]

    def await_cluster(self, connected=True):
        wait_for(lambda: self.is_connected() == connected, 60)

    def move_clock(self, seconds):
        """Sets how far the portal's clock is ahead. It is set back after each test."""
        with open(self.folder / "clock", "r+b") as file:
            file.write(struct.pack("q", seconds))

    def pass_time(self, seconds):
        """Moves the portal's clock on from where it is."""
        self.move_clock(struct.unpack("q", (self.folder / "clock").read_bytes())[0] + seconds)

    def sql(self, query, *values):
        """Reads the portal's database."""
        with contextlib.closing(
            sqlite3.connect(f"file:{self.folder}/gatehouse/gatehouse.db?mode=ro", uri=True)
        ) as database:
            return database.execute(query, values).fetchall()

    def dump(self, path):
        """Saves the portal's database as SQL, with only the latest of its audit log and mail."""
        with contextlib.closing(sqlite3.connect(":memory:")) as copy:
            with contextlib.closing(sqlite3.connect(self.folder / "gatehouse/gatehouse.db")) as database:
                database.backup(copy)
            copy.execute("PRAGMA foreign_keys = ON")
            for table in ["audit", "message"]:
                copy.execute(f"DELETE FROM {table} WHERE id <= (SELECT max(id) - 30 FROM {table})")
            [version] = copy.execute("PRAGMA user_version").fetchone()
            path.write_text("\n".join([*copy.iterdump(), f"PRAGMA user_version = {version};", ""]))

    def settle(self):
        """Waits until every task is done."""
        wait_for(lambda: not self.admin.api.get("/tasks")["items"], what=lambda: self.admin.api.get("/tasks"))

    def person(self, name):
        return Person(self, name, PASSWORD, self.run("gatehouse", "token", "create", name))

    def add_person(self, group=None, **fields):
        """An active person: in that group, or else leading a new one."""
        name = unique("user")
        group = group or unique("lab")
        exists = any(each["name"] == group for each in self.admin.api.get("/groups")["items"])
        body = {
            "username": name,
            "full_name": "A Sample",
            "email": f"{name}@example.org",
            "group" if exists else "new_group": group,
        }
        self.admin.api.post("/users", 201, **body | fields)
        self.run("gatehouse", "password", "set", name, stdin=PASSWORD)  # while the agent makes the account
        person = self.person(name)
        person.group = group
        self.admin.api.await_state(f"/users/{name}", "active")
        return person

    def application(self, key, **changes):
        name = changes.get("username", unique("user"))
        return {
            "full_name": "A Sample",
            "email": f"{name}@example.org",
            "username": name,
            "password": PASSWORD,
            "affiliation": "Sample University",
            "purpose": "Sample work",
            "group": "vision",
            "key": key.public,
            "policy": "on",
        } | changes

    def add_applicant(self, key, **changes):
        """Someone who has applied and confirmed their address. `request` is the path of their request."""
        form = self.application(key, **changes)
        visitor = Visitor(self.url)
        earlier = len(self.mail.to(form["email"], "Confirm"))
        reply = visitor.post("/apply", **form)
        assert reply.ok, error_of(reply)
        reply = visitor.follow(link_in(self.mail.await_one(form["email"], "Confirm", earlier + 1)))
        assert reply.ok, error_of(reply)
        person = self.person(form["username"])
        person.request = f"/requests/{person.api.get('/requests')['items'][0]['id']}"
        return person
