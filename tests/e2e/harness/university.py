"""The second sandbox site. Its people come from the site's own directory and sacctmgr, and the portal imports them."""

import itertools

from harness.directory import BASE, Directory, change_entry, free_id, user_entry
from harness.sandbox import PASSWORD, Person, Sandbox, unique
from harness.waiting import wait_for

SPELLINGS = ["{}.lee", "J{}", "47{}", "{}@ad.example"]


class University(Sandbox):
    def __init__(self):
        super().__init__()
        self.directory = Directory(self, "serve")
        self.spellings = itertools.cycle(SPELLINGS)

    def imported(self, name):
        """One of the people that the site starts with, who has a directory password."""
        person = Person(
            self, name, self.info["directory_passwords"].get(name), self.run("gatehouse", "token", "create", name)
        )
        person.email = person.api.get("/account")["email"]
        return person

    def enrol(self, name, full_name="A Sample"):
        """What the site's own staff do for a newcomer, short of Slurm."""
        local, _, domain = name.partition("@")
        uid = free_id()
        more = {"cn": full_name, "mail": f"{local}@example.org", "homeDirectory": f"/data/{name}"}
        if domain:
            self.directory.write(
                user_entry(local, uid, gidNumber=20000, **more).replace(",ou=people", ",ou=ad,ou=people")
            )
        else:
            member = change_entry("cn=hpc-users,ou=groups", "add", "member", [f"uid={name},ou=people,{BASE}"])
            self.directory.write(user_entry(name, uid, **more), member)
        make = 'btrfs -q subvolume create "$0" && btrfs qgroup limit 200000000 "$0" && cp -R /etc/skel/. "$0"'
        self.run("sh", "-c", f'{make} && chown -R {uid}:{uid} "$0" && chmod 700 "$0"', f"/data/{name}")
        wait_for(lambda: "hpc-users" in self.run("id", "-Gn", name, check=False).stdout)

    def sacctmgr(self, *lines):
        for line in lines:
            self.run("sacctmgr", "-Qi", *line.split(), *([] if "coordinator" in line else ["cluster=sandbox"]))

    def add_person(self, group=None, full_name="A Sample"):
        """An active person with an odd name, in an account that has no Unix group. Its first is imported as its lead."""
        name, account = next(self.spellings).format(unique("user")), group or unique("nsf.")
        self.enrol(name, full_name)
        email = f"{name.partition('@')[0]}@example.org"
        if self.run("sacctmgr", "-n", "show", "account", account):
            self.admin.api.post("/users", 201, username=name, full_name=full_name, email=email, group=account)
            self.admin.api.await_state(f"/users/{name}", "active")
        else:
            self.sacctmgr(
                f"add account {account} parent=science",
                f"add user {name} account={account}",
                f"add coordinator account={account} names={name}",
            )
            self.run("gatehouse", "import", "--groups", account, "--homes")
        self.run("gatehouse", "password", "set", name, stdin=PASSWORD)
        person = self.person(name)
        person.group, person.email = account, email
        return person

    def settle(self):
        """Someone whom a test has approved waits for ever for the site to make their account."""

        def busy():
            return [task for task in self.admin.api.get("/tasks")["items"] if "Waiting for" not in str(task)]

        wait_for(lambda: not busy(), what=busy)
