"""`gatehouse import`, on a made-up cluster whose accounts are in OpenLDAP."""

import json
import os
import random
import time
from types import SimpleNamespace

import pytest
from harness.agent import refusal
from harness.clients import Visitor
from harness.directory import check_drift, drift_of, enrolment, free_id, group_entry, on_ldap, user_entry
from harness.mailbox import link_in
from harness.sandbox import PASSWORD, Person, script, unique
from harness.ssh import KeyPair

MAKE_HOMES = """
import json, os, sys
for name, (uid, keys) in json.load(sys.stdin).items():
    os.makedirs(f"/data/{name}/.ssh", 0o700, exist_ok=True)
    with open(f"/data/{name}/.ssh/authorized_keys", "w") as file:
        file.write(keys)
    for path in ["", "/.ssh", "/.ssh/authorized_keys"]:
        os.chown(f"/data/{name}{path}", uid, uid)
"""
SHOW_SLURM = "for what in assoc user account transactions; do sacctmgr -nP show $what; done"


def make_homes(sandbox, homes):
    sandbox.run("python3", "-c", MAKE_HOMES, stdin=json.dumps(homes))


def outside_the_portal(sandbox, directory):
    return sandbox.run("sh", "-c", SHOW_SLURM), directory.dump()


def inside_the_portal(sandbox):
    tables = ["person", "team", "member", "ssh_key", "(SELECT name FROM space)", "imported_person", "link"]
    files = sandbox.run("sh", "-c", "cd /var/lib/gatehouse-agent; ls -li --full-time users groups /data/.keys")
    return [sandbox.sql(f"SELECT * FROM {table}") for table in tables], files


def can_log_in(sandbox, name, key):
    return Person(sandbox, name, None, None).can_log_in(key)


def changes_in(report):
    return report.split("\n\n")[0].splitlines()


@pytest.fixture
def directory(sandbox):
    with on_ldap(sandbox) as directory:
        yield directory


@pytest.fixture
def site(sandbox, directory, new_key):
    """Two accounts, of which one has no Unix group. Only the first three users can be imported."""
    roles = ["lead", "member", "careless", "operator", "sudoer", "outsider", "nameless", "excepted"]
    site = SimpleNamespace(lab=unique("lab"), bare=unique("lab"), **{role: unique(role) for role in roles})
    site.key, site.limited, site.listed, site.weak = new_key(), new_key(), new_key(), new_key("-t", "rsa", "-b", "1024")
    uids = {getattr(site, role): free_id() for role in roles}
    more = {
        site.member: {
            "cn": "Max Sample",
            "mail": f"{site.member}@example.org",
            "sshPublicKey": site.listed.public.strip(),
        }
    }
    directory.write(
        *(user_entry(name, uid, **more.get(name, {})) for name, uid in uids.items()),
        group_entry(site.lab, free_id(), [site.lead, site.member, site.careless]),
        group_entry("docker", free_id(), [site.sudoer]),
        enrolment(uids.keys() - {site.outsider}),
    )
    sandbox.run("btrfs", "subvolume", "create", f"/data/{site.lead}")
    lines = f'# old\n{site.key.public}from="127.0.0.1" {site.limited.public}{site.weak.public}{site.key.public}'
    make_homes(sandbox, {site.lead: (uids[site.lead], lines), site.careless: (uids[site.careless], site.key.public)})
    by_hand = f"""
        chmod 666 /data/{site.careless}/.ssh/authorized_keys
        sacctmgr -Qi add account {site.lab},{site.bare} fairshare=7 grptres=gres/gpu=4
        sacctmgr -Qi add user {",".join(uids)} account={site.lab}
        sacctmgr -Qi add user {site.member} account={site.bare}
        sacctmgr -Qi add coordinator account={site.lab} names={site.lead}
        sacctmgr -Qi modify user {site.operator} set adminlevel=operator
        cat >/root/people.csv
    """
    rows = "".join(f"{name};Zoë Sample;{name}@example.org\r\n" for name in uids.keys() - {site.nameless, site.member})
    sandbox.run("sh", "-ec", by_hand, stdin=f"\ufeffSample people;;\r\n;;\r\nUser Name;NAME;E-mail\r\n{rows}")
    site.command = ["gatehouse", "import", "--csv", "people.csv", "--groups", f"{site.lab},{site.bare}"]
    site.command += ["--except", site.excepted, "--invite"]
    yield site
    directory.delete("cn=docker,ou=groups")


def test_an_import_adopts_who_is_there_and_changes_nothing_outside_the_portal(sandbox, directory, admin, site):
    outside, inside = outside_the_portal(sandbox, directory), inside_the_portal(sandbox)
    for verb in ["import.adopt", "import.survey", "import.members", "import.slurm"]:
        assert "only root" in refusal(sandbox, verb, users=[site.lead])
    assert "already in use" in refusal(sandbox, "user.ensure", name=site.lead)
    assert "as root" in sandbox.run(*site.command, user="gatehouse", check=False).stderr

    plan = sandbox.run(*site.command, "--dry-run")
    assert inside_the_portal(sandbox) == inside
    report = sandbox.run(*site.command)
    assert changes_in(report) == changes_in(plan)
    assert report.endswith("Added 3 people, 2 groups, 4 memberships, 2 keys, 3 key files, 3 invitations.")
    path = f"/data/{site.lead}/.ssh/authorized_keys"
    for line in [
        f"group   {site.lab}, keeping shares 7, GrpGRES 4",
        f"lead    {site.lead} of {site.lab}",
        f"Max Sample <{site.member}@example.org>",
        f"line 3 of {path}. It has options",
        f"line 4 of {path}. This RSA key has 1024 bits",
        f"Others can write to /data/{site.careless}/.ssh/authorized_keys",
        f"{site.operator} is an Operator",
        f"{site.sudoer} is in the group docker",
        f"{site.outsider} is not in the managed group",
        f"{site.nameless} has no email address",
        f"{site.nameless} is in gatehouse-users, and will have no key",
        f"the account {site.bare} has no Unix group",
    ]:
        assert line in report, report
    sandbox.settle()
    assert outside_the_portal(sandbox, directory) == outside

    assert can_log_in(sandbox, site.lead, site.key) and can_log_in(sandbox, site.member, site.listed)
    assert not can_log_in(sandbox, site.lead, site.limited) and not can_log_in(sandbox, site.careless, site.key)
    for name in [site.operator, site.sudoer, site.outsider, site.nameless, site.excepted]:
        assert "does not manage" in refusal(sandbox, "keys.publish", user=name, keys=[])

    invitation = sandbox.mail.await_one(f"{site.lead}@example.org", "new portal")
    assert Visitor(sandbox.url).follow(link_in(invitation), password=PASSWORD).ok
    lead = sandbox.person(site.lead)
    assert "Zoë Sample" in lead.visitor().get("/account").text
    lead.api.await_state(f"/jobs/{lead.api.submit('true')}", "COMPLETED")
    lead.api.delete(f"/keys/{lead.api.get('/keys')['items'][0]['id']}")
    sandbox.settle()

    inside = inside_the_portal(sandbox)
    assert sandbox.run(*site.command).endswith("There is nothing to change.")
    assert inside_the_portal(sandbox) == inside
    assert not can_log_in(sandbox, site.lead, site.key)

    assert f"home    /data/{site.lead}," in sandbox.run(*site.command, "--homes")
    assert [home["path"] for home in lead.api.get("/storage")["items"]] == [f"/data/{site.lead}"]

    assert not drift_of(admin, site.bare) and not directory.values(f"(cn={site.bare})", "cn")
    member = sandbox.person(site.member)
    job = member.api.submit("true", f"-A {site.bare}", "--chdir=/tmp", "--output=/dev/null")  # they have no home
    assert member.api.await_state(f"/jobs/{job}", "COMPLETED")["group"] == site.bare


def plan_with_user(sandbox, name, *options):
    sandbox.run("useradd", "--groups", "gatehouse-users", "--shell", "/bin/bash", *options, name)
    try:
        return sandbox.run("gatehouse", "import", "--dry-run", "--domain", "example.org")
    finally:
        sandbox.run("userdel", name)


def test_a_member_of_the_managed_group_is_found_without_a_slurm_account(sandbox):
    name = unique("user")
    plan = plan_with_user(sandbox, name, "--comment", "Kim Sample,,,")
    assert f"Kim Sample <{name}@example.org>" in plan and "person  alice" not in plan


def test_an_account_that_has_expired_is_left_out(sandbox):
    name = unique("user")
    plan = plan_with_user(sandbox, name, "--expiredate", "2020-01-01")
    assert f"{name} has an account that has expired" in plan and f"person  {name}" not in plan


@pytest.fixture
def newcomer(sandbox, key):
    """A local user with a key, alone in an account, and the command that imports that account."""
    name, lab, uid = unique("user"), unique("lab"), free_id()
    by_hand = f"""
        groupadd --gid {free_id()} {lab}; groupadd --gid {uid} {name}
        useradd --uid {uid} --gid {uid} --groups gatehouse-users,{lab} --shell /bin/bash --home-dir /data/{name} {name}
        sacctmgr -Qi add account {lab}; sacctmgr -Qi add user {name} account={lab}
    """
    sandbox.run("sh", "-ec", by_hand)
    make_homes(sandbox, {name: (uid, key.public)})
    return SimpleNamespace(name=name, command=["gatehouse", "import", "--domain", "example.org", "--groups", lab])


def test_an_import_that_was_interrupted_is_finished_by_the_next(sandbox, newcomer, key):
    """The agent is held up before the key file, and by then may no longer act for the user."""
    name = newcomer.name
    interrupted = f"""
        mkdir -p /var/lib/gatehouse-agent/locks; exec 9>>/var/lib/gatehouse-agent/locks/keys; flock 9
        {" ".join(newcomer.command)} 9>&- &
        until gatehouse token create {name} >/dev/null 2>&1; do kill -0 $!; done
        gpasswd --delete {name} gatehouse-users; flock --unlock 9; wait $!
    """
    done = sandbox.run("sh", "-ec", interrupted, check=False)
    assert done.returncode == 1 and "Run it again" in done.stderr, done
    sandbox.run("gpasswd", "--add", name, "gatehouse-users")
    assert sandbox.run(*newcomer.command).endswith("Added 1 key file.")
    assert can_log_in(sandbox, name, key)


def test_an_import_of_some_groups_keeps_memberships_of_those_that_the_portal_has(sandbox, admin, person, newcomer):
    name, later = newcomer.name, unique("lab")
    by_hand = f"""
        gpasswd --add {name} {person.group}
        sacctmgr -Qi add account {later}; sacctmgr -Qi add user {name} account={person.group},{later}
    """
    sandbox.run("sh", "-ec", by_hand)
    report = sandbox.run(*newcomer.command)
    assert report.endswith("Added 1 person, 1 group, 2 memberships, 1 key, 1 key file.") and later not in report
    assert f"member  {name} of {person.group}" in report
    sandbox.settle()
    assert drift_of(admin, name) == {}


def test_a_bad_file_or_option_stops_the_import_before_anything_is_done(sandbox):
    sandbox.run("sh", "-c", "cat >/root/bad.csv", stdin="username,email\n\nkim,kim@example.org\nkim,lee@example.org\n")
    for options, words in [
        (["--csv", "bad.csv"], "Row 4: kim is also in row 3"),
        (["--except", "nosuchname"], "no user or account to import is called nosuchname"),
        (["--groups", "nosuchname"], "no account called nosuchname"),
        (["--csv"], "needs a value"),
        (["--dryrun"], "no option --dryrun"),
    ]:
        done = sandbox.run("gatehouse", "import", *options, check=False)
        assert done.returncode == 1 and words in done.stderr and not done.stdout, done


@pytest.fixture
def own_sandbox(sandbox):
    """Leaves a fresh one for the tests that follow."""
    yield sandbox
    script("up", "--build", "check", "--slurm", os.environ.get("GATEHOUSE_SLURM", "24.11"))
    sandbox.__init__()


@pytest.mark.slow
def test_importing_2000_users_in_200_accounts(own_sandbox, directory, admin, tmp_path):
    sandbox = own_sandbox
    labs = {f"biglab{lab}": [f"sample{lab * 10 + number}" for number in range(10)] for lab in range(200)}
    uids = {name: free_id() for members in labs.values() for name in members}
    sampled = {name: KeyPair(tmp_path / name) for name in random.sample(sorted(uids), 10)}
    other = KeyPair(tmp_path / "other")
    directory.write(
        *(user_entry(name, uid) for name, uid in uids.items()),
        *(group_entry(lab, free_id(), members) for lab, members in labs.items()),
        enrolment(uids),
    )
    make_homes(sandbox, {name: (uid, sampled.get(name, other).public) for name, uid in uids.items()})
    additions = "".join(f"add user {','.join(members)} account={lab}\n" for lab, members in labs.items())
    sandbox.run("sacctmgr", "-Qi", stdin=f"add account {','.join(labs)} fairshare=7\n{additions}exit\n")
    outside = outside_the_portal(sandbox, directory)

    command = ["gatehouse", "import", "--domain", "example.org", "--groups", ",".join(labs)]
    began = time.monotonic()
    report = sandbox.run(*command)
    print(f"The import took {time.monotonic() - began:.0f} s.")
    assert report.endswith("Added 2000 people, 200 groups, 2000 memberships, 2000 keys, 2000 key files.")
    sandbox.settle()
    for name, key in sampled.items():
        assert can_log_in(sandbox, name, key) and not can_log_in(sandbox, name, other)

    inside = inside_the_portal(sandbox)
    assert sandbox.run(*command) == "There is nothing to change."
    assert inside_the_portal(sandbox) == inside
    began = time.monotonic()
    assert not [item for item in check_drift(admin) if item["username"] in uids or item["group"] in labs]
    print(f"Looking for drift took {time.monotonic() - began:.0f} s.")
    assert outside_the_portal(sandbox, directory) == outside

    sandbox.run("rm", *(f"/data/.keys/{name}" for name in sampled))
    assert len(drift_of(admin, *sampled)) == len(sampled)
    admin.api.post("/drift/repair")
    sandbox.settle()
    assert all(can_log_in(sandbox, name, key) for name, key in sampled.items())
