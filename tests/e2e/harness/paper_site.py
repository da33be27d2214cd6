"""A lone portal whose people and groups exist only in its database, for rules that need no cluster."""

import contextlib
import time
from types import SimpleNamespace

from harness.clients import Api, Visitor
from harness.data_folder import writing
from harness.lone_portal import LonePortal
from harness.sandbox import PASSWORD, unique
from harness.waiting import wait_for

DAY = 86400


def in_days(days):
    return time.strftime("%Y-%m-%d", time.gmtime(time.time() + days * DAY))


class PaperSite:
    def __init__(self, portal):
        self.portal, self.url = portal, portal.url
        self.admin = self.named("admin")

    def sql(self, query, *values):
        with writing(self.portal.data / "gatehouse.db") as database:
            return database.execute(query, values).fetchall()

    def named(self, name):
        [(row,)] = self.sql("SELECT id FROM person WHERE username = ?", name)
        return SimpleNamespace(
            id=row,
            name=name,
            email=f"{name}@example.org",
            api=Api(self.url, self.portal.run("token", "create", name).stdout.strip()),
            visitor=lambda: Visitor(self.url).sign_in(name, PASSWORD),
        )

    def group(self, name=None):
        name = name or unique("lab")
        self.sql("INSERT INTO team (name, gid, created_at) VALUES (?, 70000, unixepoch())", name)
        return name

    def person(self, group=None, role="member", name=None):
        name = name or unique("user")
        self.sql(
            "INSERT INTO person (username, full_name, email, password_hash, state, uid, home, created_at)"
            " SELECT ?1, 'A Sample', ?1 || '@example.org', password_hash, 'active', 70000, '/data/' || ?1, unixepoch()"
            " FROM person WHERE username = 'admin'",
            name,
        )
        person = self.named(name)
        self.sql(
            "INSERT INTO member (team_id, person_id, role, created_at) SELECT id, ?, ?, 0 FROM team WHERE name = ?",
            *(person.id, role, group),
        )
        return person

    def mails(self, address, subject=""):
        """No mail server answers, so every message stays in the database, text and all."""
        query = "SELECT body FROM message WHERE recipient = ? AND instr(subject, ?) ORDER BY id"
        return [body for (body,) in self.sql(query, address, subject)]

    def await_mail(self, address, subject):
        return wait_for(lambda: self.mails(address, subject), what=lambda: f"mail to {address}: {subject}")[-1]

    def roles(self, group):
        return {member["username"]: member["role"] for member in self.admin.api.get(f"/groups/{group}")["members"]}


@contextlib.contextmanager
def paper_site(folder, extra_config=""):
    portal = LonePortal(folder)
    assert (done := portal.init()).returncode == 0, done.stderr
    with portal.serving(extra_config):
        yield PaperSite(portal)
    assert not [line for line in (folder / "log").read_text().splitlines() if line.split()[1:2] == ["error"]]
