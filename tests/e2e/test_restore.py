"""A restore gives nobody more access than they had just before it."""

import random

import pytest
from harness.clients import Visitor
from harness.directory import check_drift
from harness.fairshare import shares_of
from harness.sandbox import PASSWORD, script, unique
from harness.storage import approve, ask, can, enforced_limit, grant, in_seconds, make_folder


@pytest.fixture(params=["over the database", "with the database lost"])
def restore(request, sandbox):
    """Gives a function that backs up, and gives one that restores and repairs. Tokens are revived at the
    end, since other tests rely on them."""
    folder = "/var/lib/gatehouse"
    admin_api = sandbox.admin.api

    def back_up():
        sandbox.settle()
        sandbox.run("gatehouse", "backup", "/root/backup.db")
        return put_back

    def put_back():
        sandbox.settle()
        script("stop", "portal")
        sandbox.run("gatehouse", "backup", "/root/latest.db")
        if "lost" in request.param:
            sandbox.run("sh", "-c", f"rm {folder}/gatehouse.db*")
        report = sandbox.run("gatehouse", "restore", "/root/backup.db")
        script("start", "portal")
        sandbox.admin.api = sandbox.person("admin").api
        sandbox.settle()
        for item in check_drift(sandbox.admin):
            if item["can_repair"]:
                sandbox.admin.api.request("POST", f"/drift/{item['id']}/repair")
        sandbox.settle()
        return report

    sandbox.run("gatehouse", "backup", "/root/latest.db")
    yield back_up
    sandbox.admin.api = admin_api
    script("stop", "portal")
    revive = f"""import sqlite3
database = sqlite3.connect("{folder}/gatehouse.db")
database.execute("ATTACH '/root/latest.db' AS latest")
for table, column, key in [("token", "expires_at", "hash"), ("model_reader", "allowed_at", "rowid")]:
    database.execute(f"UPDATE main.{{table}} AS t SET {{column}} = l.{{column}} FROM latest.{{table}} AS l WHERE l.{{key}} = t.{{key}}")
database.commit()
"""
    sandbox.run("sh", "-c", f'python3 -c "$0" && chown -R gatehouse: {folder}/', revive)
    script("start", "portal")


def can_submit(person, account):
    return person.run("sbatch", "--test-only", "-A", account, "--wrap", "true", check=False).returncode == 0


def test_each_change_since_the_backup_that_took_access_away_holds(sandbox, restore, person, key, new_key):
    suspended, resumed, removed = (sandbox.add_person(person.group) for _ in range(3))
    folder = make_folder(person, members=[removed.name])
    key_id = person.api.post("/keys", 201, key=key.public)["id"]
    suspended.api.post("/keys", 201, key=key.public)
    person.api.post("/keys", 201, key=(kept_key := new_key()).public)
    revoked = sandbox.person(person.name).api
    sandbox.admin.api.post(f"/users/{resumed.name}/suspend")
    shares, limit = shares_of(sandbox, person.group), enforced_limit(sandbox, f"/data/{person.name}")
    put_back = restore()

    admin = sandbox.admin
    person.api.delete(f"/keys/{key_id}")
    person.api.delete(f"/tokens/{person.api.get('/tokens')['items'][0]['id']}")
    admin.api.post(f"/users/{suspended.name}/suspend")
    admin.api.post(f"/users/{resumed.name}/resume")
    added = sandbox.add_person(person.group)
    approve(ask(person, "boost", group=person.group, until=in_seconds(86400)), admin)
    person.api.delete(f"{folder['page']}/members/{removed.name}")
    grant(person, "7 GB")
    later_folder = make_folder(person)
    report = put_back()

    assert key.fingerprint in report and not person.can_log_in(key) and person.can_log_in(kept_key)
    revoked.get("/account", 401)
    assert f"{suspended.name} stays suspended" in report
    for each in (suspended, resumed, added):
        assert admin.api.get(f"/users/{each.name}")["state"] == "suspended" and not can_submit(each, person.group)
    assert not suspended.can_log_in(key)
    for each in (suspended, resumed, added):
        admin.api.post(f"/users/{each.name}/resume")
    admin.api.post(f"{folder['page']}/members", username=resumed.name)
    sandbox.settle()
    assert all(can_submit(each, person.group) for each in (suspended, resumed, added))
    assert shares_of(sandbox, person.group) == shares and enforced_limit(sandbox, f"/data/{person.name}") == limit
    assert can(resumed, f"ls {folder['path']}") and not can(removed, f"ls {folder['path']}")
    [kept] = admin.api.get("/quotas", search=later_folder["name"])["items"]
    assert kept["ends_at"] and kept["owner"] == person.name


@pytest.mark.parametrize("seed", [1, 2])
def test_after_random_changes_nobody_has_more_access_than_before_the_restore(sandbox, restore, new_key, seed):
    dice, admin = random.Random(seed), sandbox.admin
    leads = [sandbox.add_person() for _ in range(2)]
    people = [sandbox.add_person(lead.group) for lead in leads for _ in range(2)]
    groups, folders = [lead.group for lead in leads], [make_folder(lead) for lead in leads]
    keys, tokens = [], []

    def add_key(person):
        key = new_key()
        reply = person.api.request("POST", "/keys", json={"key": key.public})
        keys.extend([(person, key, reply.json()["id"])] if reply.ok else [])

    def revoke_token(person):
        for api, owner, token_id in tokens:
            if owner is person and person.api.request("DELETE", f"/tokens/{token_id}").ok:
                api.get("/account", 401)

    def add_token(person):
        api = sandbox.person(person.name).api
        tokens.append((api, person, sandbox.sql("SELECT max(id) FROM token")[0][0]))

    def as_admin(method, path, **body):
        admin.api.request(method, path, json=body)

    changes = [
        add_key,
        add_token,
        revoke_token,
        lambda p: [p.api.request("DELETE", f"/keys/{key_id}") for owner, _, key_id in keys[:] if owner is p][:1],
        lambda p: as_admin("POST", f"/users/{p.name}/suspend"),
        lambda p: as_admin("POST", f"/users/{p.name}/resume"),
        lambda p: as_admin("POST", f"/users/{p.name}/resume"),
        lambda p: as_admin("POST", f"/users/{p.name}/close"),
        lambda p: as_admin("POST", f"/groups/{dice.choice(groups)}/members", username=p.name),
        lambda p: as_admin("DELETE", f"/groups/{dice.choice(groups)}/members/{p.name}"),
        lambda p: as_admin("POST", f"{dice.choice(folders)['page']}/members", username=p.name, access="read"),
        lambda p: as_admin("POST", f"{dice.choice(folders)['page']}/members", username=p.name),
        lambda p: as_admin("DELETE", f"{dice.choice(folders)['page']}/members/{p.name}"),
    ]

    def access():
        sandbox.settle()
        found = {("key", owner.name, key.fingerprint) for owner, key, _ in keys if owner.can_log_in(key)}
        found |= {("token", token_id) for api, _, token_id in tokens if api.request("GET", "/account").ok}
        for p in people:
            found |= {("job", p.name, group) for group in groups if can_submit(p, group)}
            found |= {("group", p.name, group) for group in sandbox.run("id", "-Gn", p.name).split()}
            tests = " ".join(f"test -{how} {f['path']} && echo {how}{f['path']};" for f in folders for how in "rw")
            found |= {("folder", p.name, right) for right in p.run("sh", "-c", f"{tests} true").split()}
        return found

    for p in people:
        add_key(p)
        add_token(p)
        as_admin("POST", f"{dice.choice(folders)['page']}/members", username=p.name)
    as_admin("POST", f"/users/{dice.choice(people).name}/suspend")
    at_backup = access()
    put_back = restore()
    people.append(sandbox.add_person(groups[0]))
    for change in dice.sample(changes * 3, 3 * len(changes)):
        change(dice.choice(people))
    before = access()
    assert len({each[0] for each in at_backup - before}) >= 3, "the changes took too little away to show anything"
    put_back()
    after = access()
    assert after - before == set()
    assert {each for each in at_backup & before if each[0] in ("job", "folder")} <= after | {
        each
        for each in before
        if admin.api.get(f"/users/{each[1]}" if each[0] != "token" else "/account")["state"] != "active"
    }


def test_a_password_that_was_replaced_does_not_come_back(sandbox, person):
    sandbox.settle()
    sandbox.run("gatehouse", "backup", "/root/backup.db")
    newer = unique("another pass phrase ")
    sandbox.run("gatehouse", "password", "set", person.name, stdin=newer)
    sandbox.settle()
    with sandbox.without("portal"):
        assert "keeps their newer password" in sandbox.run("gatehouse", "restore", "/root/backup.db")
    assert Visitor(sandbox.url).post("/sign-in", username=person.name, password=PASSWORD).status_code == 401
    Visitor(sandbox.url).sign_in(person.name, newer)
