"""Tries every route, as a page and in the API, as each kind of visitor."""

import importlib
import pkgutil
from types import SimpleNamespace

import access_table
import pytest
from access_table import OK, ROLES
from harness.clients import Api, Visitor
from harness.sandbox import unique
from harness.ssh import KeyPair

MODULES = [importlib.import_module(f"access_table.{each.name}") for each in pkgutil.iter_modules(access_table.__path__)]
ROWS = [row for module in MODULES for row in module.ROWS]


class World:
    """Two tenants. `marker` is in all of a tenant's data; `secret` is only in the files of its owner."""

    def __init__(self, sandbox, folder):
        self.sandbox, self.folder = sandbox, folder
        self.url, self.mail, self.admin = sandbox.url, sandbox.mail, sandbox.admin
        self.key = self.new_key()
        self.spare = sandbox.add_person()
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

    def new_key(self, **options):
        return KeyPair(self.folder / unique("key"), **options)

    def spare_person(self):
        return self.sandbox.add_person(self.spare.group)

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

    def attempt(self, role, side, route, prepare=None):
        method, path = route.split()
        self.role, self.actor_password = role, getattr(self.people[role], "password", "")
        path, fields = prepare(self) if prepare else (path, {})
        client = self.client(side)
        if method == "GET":
            return client.request("GET", path, params=fields)
        if side == "api":
            return client.request(method, path, json=fields)
        return client.post(path + ("?_method=DELETE" if method == "DELETE" else ""), **fields)


def outcome(reply):
    was_sent_to_sign_in = reply.history and reply.history[0].request.method == "GET" and "/sign-in" in reply.url
    return 401 if was_sent_to_sign_in else OK if reply.ok else reply.status_code


@pytest.fixture(scope="module")
def world(running_sandbox, tmp_path_factory):
    return World(running_sandbox, tmp_path_factory.mktemp("keys"))


def test_the_table_has_every_route(world):
    assert {row[0] for row in ROWS} == world.routes.keys()


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row[0])
def test_a_route_admits_only_whom_it_should_and_leaks_nothing(sandbox, world, row):
    route, expected, *prepare = row
    for side in world.routes[route]:
        replies = {role: world.attempt(role, side, route, *prepare) for role in ROLES}
        assert {role: outcome(reply) for role, reply in replies.items()} == dict(zip(ROLES, expected, strict=True)), (
            side
        )
        for role, reply in replies.items():
            assert world.away.secret not in reply.text
            assert role == "owner" or world.home.secret not in reply.text, (side, role)
            assert role in ("other", "admin") or world.away.marker not in reply.text, (side, role)
            assert role in ("owner", "member", "lead", "admin") or world.home.marker not in reply.text, (side, role)


def test_the_markers_show_to_their_owner(world):
    for path in ["/jobs", "/keys", "/tokens", "/account", f"/groups/{world.owner.group}", world.home.request]:
        assert world.home.marker in str(world.owner.api.get(path)), path
    assert world.home.secret in world.owner.api.get(f"{world.home.job}/log")["text"]
