"""OpenLDAP in the sandbox, and the agent with another account back end."""

import contextlib
import itertools

from harness.sandbox import script
from harness.services import configured
from harness.waiting import wait_for

BASE = "dc=example,dc=org"
_ids = itertools.count(50000, -1)  # downwards, since useradd takes the one above the highest


def free_id():
    """Outside the agent's range, as a site's older ids are."""
    return next(_ids)


def user_entry(name, uid, **more):
    attributes = {
        "objectClass": ["inetOrgPerson", "posixAccount", *(["ldapPublicKey"] if "sshPublicKey" in more else [])],
        "cn": name,
        "sn": name,
        "uidNumber": uid,
        "gidNumber": uid,
        "homeDirectory": f"/data/{name}",
        "loginShell": "/bin/bash",
    }
    return _entry(f"uid={name},ou=people", attributes | more)


def group_entry(name, gid, members=()):
    return _entry(f"cn={name},ou=groups", {"objectClass": "posixGroup", "gidNumber": gid, "memberUid": list(members)})


def change_entry(name, how, attribute, values):
    return _entry(name, {"changetype": "modify", how: attribute, attribute: list(values)})


def enrolment(names):
    return change_entry("cn=gatehouse-users,ou=groups", "add", "memberUid", names)


def _entry(name, attributes):
    lines = [
        f"{key}: {value}\n"
        for key, values in attributes.items()
        for value in (values if isinstance(values, list) else [values])
    ]
    return f"dn: {name},{BASE}\n{''.join(lines)}\n"


class Directory:
    def __init__(self, sandbox, how="on"):
        self.sandbox = sandbox
        lines = sandbox.run("/opt/gatehouse/sandbox/directory", how).splitlines()
        self.settings = dict(line.split(" = ") for line in lines)
        self.use = None

    def config(self, **changes):
        lines = "".join(f"{key} = {value}\n" for key, value in (self.settings | changes).items())
        return f"[accounts]\nbackend = ldap\n[ldap]\n{lines}"

    def _tool(self, name, *arguments, stdin=""):
        login = ["-x", "-D", self.settings["bind_dn"], "-y", self.settings["password_file"]]
        return self.sandbox.run("env", "LDAPCONF=/directory/client.conf", name, *login, *arguments, stdin=stdin)

    def write(self, *entries):
        self._tool("ldapmodify", "-a", stdin="".join(entries))

    def delete(self, *names):
        self._tool("ldapdelete", *(f"{name},{BASE}" for name in names))

    def values(self, search, attribute):
        lines = self._tool("ldapsearch", "-LLL", "-o", "ldif-wrap=no", search, attribute).splitlines()
        return [line.split(": ", 1)[1] for line in lines if line.startswith(f"{attribute}: ")]

    def dump(self):
        """Everything, with each entry's time of change."""
        return self.sandbox.run("slapcat", "-f", "/directory/slapd.conf")

    @contextlib.contextmanager
    def down(self):
        script("stop", "slapd")
        try:
            yield
        finally:
            script("start", "slapd")
            wait_for(
                lambda: not self.sandbox.run("getent", "-s", "ldap", "group", "gatehouse-users", check=False).returncode
            )


@contextlib.contextmanager
def on_ldap(sandbox):
    """Switches the sandbox over to the ldap back end, and back."""
    try:
        directory = Directory(sandbox)
        with configured(sandbox, "agent", directory.config(), awaits_cluster=False) as directory.use:
            yield directory
            sandbox.settle()
    finally:
        sandbox.run("/opt/gatehouse/sandbox/directory", "off")


def check_drift(admin):
    """Has the portal compare now. Returns every difference."""
    admin.api.post("/drift/check")
    status = wait_for(lambda: not (now := admin.api.get("/drift/check"))["is_checking"] and now, 120)
    assert status["cause"] is None, status
    pages = [admin.api.get("/drift")]
    while pages[-1]["next"]:
        pages.append(admin.api.get("/drift", cursor=pages[-1]["next"]))
    return [item for page in pages for item in page["items"]]


def drift_of(admin, *names):
    """The differences that concern these people or groups, by kind, username and group."""
    return {
        (item["kind"], item["username"], item["group"]): item
        for item in check_drift(admin)
        if item["username"] in names or item["group"] in names
    }
