"""People of every kind, with something of everything, for tests that go through all routes."""

import importlib
import pkgutil
from types import SimpleNamespace

import access_table
from access_table import OK, ROLES

from harness.clients import Api, Visitor
from harness.sandbox import unique
from harness.ssh import KeyPair
from harness.waiting import wait_for

MODULES = [importlib.import_module(f"access_table.{each.name}") for each in pkgutil.iter_modules(access_table.__path__)]
ROWS = [row for module in MODULES for row in module.ROWS]


class World:
    """Two tenants. `marker` is in all of a tenant's data; `secret` is only in the files of its owner."""

    def __init__(self, sandbox, folder):
        self.sandbox, self.folder = sandbox, folder
        self.url, self.mail, self.admin = sandbox.url, sandbox.mail, sandbox.admin
        self.key = self.new_key()
        self.spare, self.spares = sandbox.add_person(), {}
        self.home, self.away = self.tenant(), self.tenant()
        self.owner = self.home.owner
        self.people = {
            "nobody": None,
            "applicant": sandbox.add_applicant(self.key),
            "owner": self.owner,
            "member": sandbox.add_person(self.owner.group),
            "lead": self.home.lead,
            "other": self.away.lead,
            "admin": self.admin,
        }
        self.visitors = {}
        self.routes = {
            " ".join(words[:2]): words[3:] for words in map(str.split, sandbox.run("gatehouse", "routes").splitlines())
        }

    def tenant(self):
        tenant = SimpleNamespace(marker=unique("marker"), secret=unique("secret"))
        tenant.lead = self.sandbox.add_person(full_name=f"Lead {tenant.marker}")
        tenant.owner = self.sandbox.add_person(tenant.lead.group, full_name=f"Owner {tenant.marker}")
        for module in MODULES:
            if hasattr(module, "plant"):
                module.plant(self, tenant)
        return tenant

    def clear_away(self):
        """Undoes what would get in the way of other tests."""
        if jobs := self.sandbox.run("squeue", "-ho", "%A").split():
            self.sandbox.run("scancel", "--quiet", *jobs)
        wait_for(lambda: not self.sandbox.run("squeue", "-h"), 90)
        for module in MODULES:
            if hasattr(module, "clear_away"):
                module.clear_away(self)

    def new_key(self, **options):
        return KeyPair(self.folder / unique("key"), **options)

    def spare_person(self):
        return self.sandbox.add_person(self.spare.group)

    def spare_for(self, action, times):
        """The same person for as many `times` as the portal lets one do this, and then another."""
        if not self.spares.get(action):
            self.spares[action] = [self.spare_person()] * times
        return self.spares[action].pop()

    def client(self, side):
        person = self.people[self.role]
        if side == "api":
            return person.api if person else Api(self.url)
        if not person:
            return Visitor(self.url)
        known = self.visitors.get(self.role)
        if not known or f"<small>{person.name}</small>" not in known.get("/requests").text:
            known = self.visitors[self.role] = person.visitor()
        return known

    def prepared(self, role, route, prepare=None):
        self.role, self.actor_password = role, getattr(self.people[role], "password", "")
        return prepare(self) if prepare else (route.split()[1], {})

    def attempt(self, role, side, route, prepare=None, changes=()):
        method = route.split()[0]
        path, fields = self.prepared(role, route, prepare)
        fields = fields | dict(changes)
        client = self.client(side)
        if "headers" in fields:  # tus
            token = {"X-CSRF-Token": client.csrf()} if side == "page" else {}
            return client.request(method, path, headers=fields["headers"] | token, allow_redirects=False)
        if method == "GET":
            return client.request("GET", path, params=fields)
        if side == "api":
            return client.request(method, path, json=fields)
        return client.post(path + ("?_method=DELETE" if method == "DELETE" else ""), **fields)

    def role_for(self, expected):
        """The usual user of a route."""
        return next(role for role in ["owner", "lead", "admin", "nobody", *ROLES] if expected[ROLES.index(role)] == OK)

    def pages(self):
        """Each page's route and address, with a role that may open it."""
        for route, expected, *prepare in ROWS:
            if route.startswith("GET ") and "page" in self.routes[route] and OK in expected:
                for role in {self.role_for(expected), "admin" if expected[-1] == OK else None} - {None}:
                    reply = self.attempt(role, "page", route, *prepare)
                    yield route, role, reply
