"""Fills the university's directory with sample people and groups, makes their homes, and saves their passwords."""

import base64
import json
import secrets
import subprocess
from pathlib import Path

BASE = "dc=example,dc=org"
MANAGED_GID = 20000
# name: home, and the start of the address. Those with an @ are in a second domain, which takes names in any case.
PEOPLE = {
    "alice": ("/data/alice", "alice"),
    "bob": ("/data/bob", "bob"),
    "carol": ("/data/carol", "carol"),
    "kim": ("/data/kim", "kim"),
    "kim.lee": ("/data/kim.lee", "kim.lee"),
    "JSmith": ("/nfs/home2/JSmith", "j.smith"),
    "4711x": ("/nfs/home2/4711x", "guest4711"),
    "zoë": ("/nfs/home2/zoe", "zoe"),
    "kim@ad.example": ("/nfs/home2/kim", "kim.park"),
    "MLee@ad.example": ("/data/MLee@ad.example", "m.lee"),
    "sam.admin": ("/data/sam.admin", "sam"),
}
GROUPS = {
    "hpc-users": [name for name in PEOPLE if "@" not in name and name != "sam.admin"],
    "vision": ["alice", "bob"],
    "safety": ["carol"],
    "lab-smith": ["JSmith", "kim.lee"],
    "hpc-admins": ["sam.admin"],
}


def entry(name: str, attributes: list[tuple[str, object]]) -> str:
    lines = [("dn", f"{name},{BASE}"), *attributes]
    return "".join(f"{key}:: {base64.b64encode(str(value).encode()).decode()}\n" for key, value in lines) + "\n"


def user_entry(name: str, uid: int, password: str) -> str:
    home, mailbox = PEOPLE[name]
    local, _, domain = name.partition("@")
    attributes = {
        "cn": f"{local.title()} Sample",
        "sn": "Sample",
        "mail": f"{mailbox}@example.org",
        "uidNumber": uid,
        "gidNumber": MANAGED_GID if domain else uid,
        "homeDirectory": home,
        "loginShell": "/bin/bash",
        "userPassword": password,
    }
    classes = [("objectClass", "inetOrgPerson"), ("objectClass", "posixAccount")]
    return entry(f"uid={local},{'ou=ad,' if domain else ''}ou=people", [*classes, *attributes.items()])


def group_entry(name: str, gid: int) -> str:
    members = [("member", f"uid={member},ou=people,{BASE}") for member in GROUPS[name]]
    classes = [("objectClass", "groupOfNames"), ("objectClass", "extensibleObject")]
    return entry(f"cn={name},ou=groups", [*classes, ("gidNumber", gid), *members])


def make_home(path: str, uid: int) -> None:
    subprocess.run(["btrfs", "--quiet", "subvolume", "create", path], check=True)
    subprocess.run(["btrfs", "qgroup", "limit", "150000000", path], check=True)
    subprocess.run(["cp", "-R", "/etc/skel/.", path], check=True)
    subprocess.run(["chown", "-R", f"{uid}:{uid}", path], check=True)
    Path(path).chmod(0o700)


def main() -> None:
    passwords = {name: secrets.token_hex(8) for name in PEOPLE}
    entries = [entry("ou=ad,ou=people", [("objectClass", "organizationalUnit")])]
    for uid, name in enumerate(PEOPLE, 21001):
        entries.append(user_entry(name, uid, passwords[name]))
        make_home(PEOPLE[name][0], uid)
    entries += [group_entry(name, gid) for gid, name in enumerate(GROUPS, MANAGED_GID)]
    login = ["-x", "-D", f"cn=gatehouse,{BASE}", "-y", "/directory/password"]
    command = ["env", "LDAPCONF=/directory/client.conf", "ldapadd", *login]
    subprocess.run(command, input="".join(entries), text=True, stdout=subprocess.DEVNULL, check=True)

    # A local user whose name differs from JSmith's only in case.
    options = ["--uid", "21900", "--password", "*", "--shell", "/bin/bash", "--no-create-home", "--no-user-group"]
    subprocess.run(["useradd", *options, "--home-dir", "/data/jsmith", "jsmith"], check=True)
    subprocess.run(["sed", "-i", rf"s/^\(jsmith:x:21900\):[0-9]*/\1:{MANAGED_GID}/", "/etc/passwd"], check=True)
    make_home("/data/jsmith", 21900)
    Path("/directory/passwords.json").touch(0o600)
    Path("/directory/passwords.json").write_text(json.dumps(passwords))


if __name__ == "__main__":
    main()
