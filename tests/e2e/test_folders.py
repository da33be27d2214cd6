"""Shared folders, used by real users on the sandbox's btrfs."""

import subprocess

import pytest
from harness.agent import call_agent, call_agent_at_once, refusal
from harness.sandbox import PROJECT, unique
from harness.services import configured
from harness.storage import (
    AGENT_STATE,
    DAY,
    FOLDERS,
    MB,
    allow_adoption,
    approve,
    ask,
    ask_for_folder,
    await_space,
    can,
    enforced_limit,
    grant,
    in_seconds,
    make_folder,
    write,
)
from harness.waiting import wait_for


@pytest.fixture(scope="module")
def people(running_sandbox):
    return [running_sandbox.add_person() for _ in range(4)]


def test_members_edit_each_others_files_readers_read_and_outsiders_see_nothing(sandbox, people):
    owner, writer, reader, _ = people
    groupmate = sandbox.add_person(owner.group)
    folder = make_folder(owner, members=[writer.name], readers=[reader.name])
    path = folder["path"]
    assert path == f"{FOLDERS}/{folder['name']}"
    assert sandbox.run("stat", "-c", "%U %G %a", path) == f"root {owner.group} 2770"
    assert [(each["kind"], each["limit_bytes"]) for each in writer.api.get("/storage")["items"]][-1] == (
        "folder",
        50 * MB,
    )

    assert can(owner, f"umask 077; mkdir {path}/a && echo one >{path}/a/f")
    assert can(writer, f"umask 077; echo two >>{path}/a/f && echo three >{path}/a/g")
    assert can(owner, f"echo four >>{path}/a/g")
    assert reader.run("cat", f"{path}/a/f", f"{path}/a/g").split() == ["one", "two", "three", "four"]
    for command in [f"touch {path}/x", f"touch {path}/a/x", f"echo x >>{path}/a/f", f"rm -f {path}/a/f"]:
        assert not can(reader, command), command
    assert not can(groupmate, f"ls {path}") and not can(groupmate, f"cat {path}/a/f")
    assert not can(owner, f"chmod 777 {path}") and not can(owner, f"setfacl -m o::rx {path}")
    groupmate.api.get(folder["page"], 404)

    assert "Disk quota exceeded" in write(writer, f"{path}/big", 60).stderr
    ask(writer, "storage", 403, extra="50 MB", folder=folder["name"])
    grant(owner, "50 MB", folder=folder["name"])
    assert write(writer, f"{path}/more", 20).returncode == 0
    owner.run("rm", f"{path}/big", f"{path}/more")


def test_a_removal_holds_in_a_shell_that_is_already_open(sandbox, people):
    owner, leaver, newcomer, _ = people
    folder = make_folder(owner, members=[leaver.name])
    path, page = folder["path"], folder["page"]
    command = [PROJECT / "scripts/sandbox", "run", "--user", leaver.name, "sh"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as shell:

        def works(line):
            shell.stdin.write(f"{{ {line}; }} >/dev/null 2>&1; echo $?\n")
            return shell.stdout.readline() == "0\n"

        assert works(f"mkdir {path}/mine && cd {path}/mine && echo one >f && ls {path}")
        owner.api.delete(f"{page}/members/{leaver.name}")
        sandbox.settle()
        assert [works(line) for line in [f"ls {path}", "ls .", "cat f", "touch g", "chmod 777 ."]] == [False] * 5
    leaver.api.get(page, 404)

    owner.api.post(f"{page}/members", username=newcomer.name)
    sandbox.settle()
    assert can(newcomer, f"echo two >>{path}/mine/f && echo own >{path}/own")
    owner.api.post(f"{page}/members", username=newcomer.name, access="read")
    sandbox.settle()
    assert can(newcomer, f"cat {path}/own") and not can(newcomer, f"echo x >>{path}/own")
    assert owner.run("cat", f"{path}/mine/f").split() == ["one", "two"]

    owner.api.delete(f"{page}/members/{owner.name}", 409)
    owner.api.post(f"{page}/owner", owner=newcomer.name)
    owner.api.post(f"{page}/members", 403, username=leaver.name)
    newcomer.api.delete(f"{page}/members/{owner.name}")
    sandbox.settle()
    assert can(newcomer, f"echo x >>{path}/own") and not can(owner, f"ls {path}")


def test_a_change_of_members_leaves_links_alone_and_keeps_private_files_private(sandbox, people):
    """Links that leave a folder on the same device cannot be made on btrfs: tests/guest/project_quotas.py has those."""
    owner, newcomer, demoted, _ = people
    folder = make_folder(owner, members=[demoted.name])
    path, home = folder["path"], f"/data/{owner.name}"
    assert can(owner, f"cd {path} && ln -s {home} a && ln -s /etc b && mkfifo c && touch linked && ln linked twin")
    assert can(demoted, f"cd {path} && touch shared secret && chmod 600 secret && mkdir -m 700 den && touch den/f")
    before = sandbox.run("getfacl", "-p", home, "/etc", f"{path}/linked")
    owner.api.post(f"{folder['page']}/members", username=newcomer.name)
    owner.api.post(f"{folder['page']}/members", username=demoted.name, access="read")
    sandbox.settle()
    assert sandbox.run("getfacl", "-p", home, "/etc", f"{path}/linked") == before
    assert owner.api.get(folder["page"])["skipped_files"] == 2
    assert "at the last change: 2." in owner.visitor().get(folder["page"]).text
    owners = sandbox.run("stat", "-c", "%U", f"{path}/shared", f"{path}/secret", f"{path}/den")
    assert owners.split() == [owner.name, demoted.name, "root"]
    assert can(newcomer, f"echo x >>{path}/shared") and not can(newcomer, f"cat {path}/secret")
    assert not can(owner, f"cat {path}/secret") and not can(owner, f"cat {path}/den/f")


def test_a_folder_over_its_limit_can_lose_a_member_get_room_be_closed_and_be_deleted(sandbox, admin, people):
    owner, leaver, *_ = people
    folder = make_folder(owner, members=[leaver.name])
    path, page = folder["path"], folder["page"]
    assert write(leaver, f"{path}/big", 30).returncode == 0
    admin.api.post(f"{page}/base", base="5 MB")
    sandbox.settle()
    assert "Disk quota exceeded" in sandbox.run("setfacl", "-m", "u:root:r", path, check=False).stderr

    owner.api.delete(f"{page}/members/{leaver.name}")
    sandbox.settle()
    assert not can(leaver, f"ls {path}") and sandbox.run("stat", "-c", "%U", f"{path}/big") == owner.name
    assert enforced_limit(sandbox, path) == "5000000"
    grant(owner, "1 MB", folder=folder["name"])
    sandbox.settle()
    assert enforced_limit(sandbox, path) == "6000000"
    admin.api.post(f"{page}/extend", until=in_seconds(60))
    sandbox.move_clock(61)
    await_space(owner, page, lambda now: now["state"] == "closed")
    sandbox.settle()
    assert sandbox.run("btrfs", "property", "get", "-t", "subvol", path, "ro") == "ro=true"
    assert enforced_limit(sandbox, path) == "5000000"  # the grant ended with the folder
    admin.api.post(f"{page}/delete", confirm=folder["name"])
    sandbox.settle()
    admin.api.get(page, 404)


def test_a_request_that_the_agent_refuses_can_be_rejected(sandbox, admin, person):
    owner, name = person, unique("shared")
    request, record = f"/requests/{ask_for_folder(owner, name=name)['id']}", f"{AGENT_STATE}/groups/{owner.group}"
    sandbox.run("mv", record, f"{record}.away")
    try:
        admin.api.post(f"{request}/approve")
        assert admin.api.await_state(request, "failed")["steps"][1]["cause"]
    finally:
        sandbox.run("mv", f"{record}.away", record)
    admin.api.post(f"{request}/reject")
    assert make_folder(owner, name=name)["state"] == "open"


def test_an_ended_folder_is_closed_for_good_until_an_admin_extends_or_deletes_it(sandbox, admin, people):
    owner, member, *_ = people
    folder = make_folder(owner, members=[member.name], until=in_seconds(2 * DAY))
    name, path, page = folder["name"], folder["path"], folder["page"]
    assert can(member, f"mkdir {path}/d && echo kept >{path}/d/f")
    admin.api.post(f"{page}/delete", 409, confirm=name)
    assert "has not been closed" in refusal(sandbox, "folder.delete", name=name)

    def await_closed():
        await_space(owner, page, lambda now: now["state"] == "closed" and not now["is_applying"], 10)

    sandbox.move_clock(DAY + 60)
    sandbox.mail.await_one(owner.email, f"The folder {name} ends within a day")
    sandbox.move_clock(2 * DAY)
    await_closed()
    for command in ["echo x >>d/f", "touch d/g", "rm d/f", "chmod 777 d", "btrfs property set . ro false"]:
        assert not can(member, f"cd {path} && {command}"), command
    assert member.run("cat", f"{path}/d/f") == "kept"
    assert name in [each["name"] for each in admin.api.get("/quotas", only="closed")["items"]]

    approve(ask(owner, "storage", folder=name, extend=True, until=in_seconds(3 * DAY)), admin)
    assert can(member, f"echo more >>{path}/d/f")
    admin.api.post(f"{page}/extend", until=in_seconds(4 * DAY))
    sandbox.settle()
    sandbox.move_clock(4 * DAY)
    await_closed()
    owner.api.delete(f"{page}/members/{member.name}", 409)
    admin.api.delete(f"{page}/members/{member.name}")
    sandbox.settle()
    assert not can(member, f"ls {path}") and not can(owner, f"touch {path}/d/g")

    admin.api.post(f"{page}/delete", 422, confirm="yes")
    admin.api.post(f"{page}/delete", confirm=name)
    sandbox.settle()
    admin.api.get(page, 404)
    assert sandbox.run("test", "-e", path, check=False).returncode == 1
    assert can(owner, f"touch {make_folder(owner, name=name)['path']}/anew")


def test_no_name_makes_the_agent_touch_anything_else(sandbox, admin, people):
    owner = people[0]
    existing, link, late = unique("existing"), unique("link"), unique("late")
    sandbox.run("sh", "-c", f"cd {FOLDERS} && mkdir {existing} && ln -s /data/datasets {link}")
    waiting = f"/requests/{ask_for_folder(owner, name=late)['id']}"
    ask_for_folder(owner, 409, name=late, size="60 MB")
    sandbox.run("ln", "-s", "/data/datasets", f"{FOLDERS}/{late}")

    def snapshot():
        return sandbox.run(
            "sh", "-c", f"ls /data {FOLDERS}; getfacl -p /data /data/datasets {FOLDERS}/*; cat /etc/group"
        )

    before = snapshot()
    taken = [existing, link, "sudo", "vision"]
    for name in ["../x", "-rf", ".", "a/b", "A b", "x" * 33, *taken]:
        assert ask_for_folder(owner, 409 if name in taken else 422, name=name)["error"]["field"] == "name"
        members = {"name": name, "group": owner.group, "owner": owner.name, "writers": [owner.name]}
        for verb in ["folder.ensure", "folder.spread", "storage.limit", "storage.adopt"]:
            refusal(sandbox, verb, kind="folder", bytes=1, files=0, **members)
    for name in ["../x", existing, link]:
        refusal(sandbox, "folder.delete", name=name)
    admin.api.post(f"{waiting}/approve")
    assert "already exists" in admin.api.await_state(waiting, "failed")["steps"][0]["cause"]
    admin.api.post(f"{waiting}/reject")
    assert snapshot() == before


def test_the_agent_admits_only_users_and_groups_of_its_own(sandbox, people):
    owner = people[0]
    folder = make_folder(owner)
    members = {"name": folder["name"], "group": owner.group, "owner": owner.name, "writers": [owner.name, "gatehouse"]}
    assert call_agent(sandbox, "folder.ensure", **members)["path"] == folder["path"]
    assert "gatehouse" not in sandbox.run("getfacl", folder["path"])
    refusal(sandbox, "folder.ensure", **members | {"group": "root"})
    refusal(sandbox, "folder.spread", **members | {"owner": "root"})
    refusal(sandbox, "storage.scan", kind="folder", name=folder["name"], user="root")
    assert call_agent(sandbox, "storage.scan", kind="folder", name=folder["name"], user=people[1].name)["largest"] == []


def test_calls_that_write_one_record_at_once_all_succeed(sandbox, people):
    """A grant has two lanes sync its folder at the same time."""
    owner = people[0]
    folder = make_folder(owner)
    members = {"name": folder["name"], "group": owner.group, "owner": owner.name, "writers": [owner.name]}
    for _ in range(10):
        replies = call_agent_at_once(sandbox, 16, "folder.ensure", **members)
        assert {reply.get("message") or reply["path"] for reply in replies} == {folder["path"]}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"group": "safety"}, "not in a group called safety"),
        ({"members": ["bob", "nobody-at-all"]}, "Nobody called nobody-at-all"),
        ({"members": "bob, carol", "readers": "Carol"}, "carol is in both lists"),
        ({"size": "5"}, "Add a unit"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(sandbox, people, fields, cause):
    assert cause in ask_for_folder(people[0], 422, **fields)["error"]["message"]


def test_a_folder_is_adopted_with_its_limit_and_its_files(sandbox, admin, people):
    owner, member, reader, outsider = people
    name = unique("old")
    path = f"{FOLDERS}/{name}"
    sandbox.run(
        "sh",
        "-c",
        f"btrfs subvolume create {path} && btrfs qgroup limit 77000000 {path}"
        f" && install -o {owner.name} -m 664 /etc/hosts {path}/f"
        f" && mkdir -m 777 {path}/open && touch {path}/roots",
    )
    fields = {"kind": "folder", "name": name, "owner": owner.name, "group": owner.group, "members": [member.name]}
    admin.api.post("/quotas/adopt", 403, **fields)
    allow_adoption(sandbox, path)
    folder = admin.api.post("/quotas/adopt", 201, **fields, readers=[reader.name])
    assert folder["limit_bytes"] == 77 * MB
    sandbox.settle()
    assert path not in sandbox.run("cat", f"{AGENT_STATE}/adopt")
    assert can(member, f"touch {path}/open/a") and not can(reader, f"touch {path}/open/b")
    assert owner.api.get(f"/storage/{folder['id']}")["skipped_files"] == 1
    assert enforced_limit(sandbox, path) == "77000000"
    assert can(member, f"echo x >>{path}/f") and not can(outsider, f"ls {path}")


def test_a_folder_is_asked_for_and_shared_in_a_browser(sandbox, admin, people, open_page):
    owner, member, reader, _ = people
    name, page = unique("shared"), open_page(owner)
    page.get_by_role("link", name="Storage").click()
    page.get_by_role("link", name="Ask for a shared folder").click()
    for label, value in {
        "Name": name,
        "who can write": member.name,
        "Size": "2.5 tb",
        "Last day": "2099-01-01",
        "What is it for?": "Sample weights",
    }.items():
        page.get_by_label(label).fill(value)
    page.get_by_role("button", name="Send the request").click()
    page.get_by_text("Your request is with the admins.").wait_for()
    approve({"id": page.url.split("/")[-1]}, admin)
    page.reload()
    page.get_by_role("link", name=name).click()
    page.get_by_text("of 2.5 TB").wait_for()
    page.get_by_label("Add or change a member").fill(reader.name)
    page.get_by_label("Access").select_option("Read only")
    page.get_by_role("button", name="Save the member").click()
    page.get_by_role("row", name=member.name).get_by_role("button", name="Remove").click()
    page.get_by_text("The member is being removed.").wait_for()
    sandbox.settle()
    assert can(reader, f"ls {FOLDERS}/{name}") and not can(member, f"ls {FOLDERS}/{name}")


def test_without_acls_a_folder_has_a_unix_group_of_its_own(sandbox, person, bob, carol):
    with configured(sandbox, "agent", "[folders]\nmembers = group"):
        wait_for(lambda: 'id="readers"' not in person.visitor().get("/storage/new-folder").text)
        folder = make_folder(person, members=["bob"])
        path, page = folder["path"], folder["page"]
        assert sandbox.run("stat", "-c", "%G %a", path) == f"folder.{folder['name']} 2770"
        assert can(bob, f"echo a >{path}/notes") and not can(carol, f"ls {path}")
        assert person.api.post(f"{page}/members", 422, username="carol", access="read")["error"]["field"] == "access"

        person.api.post(f"{page}/members", username="carol")
        person.api.delete(f"{page}/members/bob")
        sandbox.settle()
        assert can(carol, f"echo b >>{path}/notes") and not can(bob, f"ls {path}")
        assert sandbox.run("stat", "-c", "%U", f"{path}/notes") == person.name
        assert "until those end" in person.visitor().get(page).text

        sandbox.run("setfacl", "-R", "-m", "u:bob:rwx", path)
        sandbox.admin.api.post(f"{page}/repair")
        sandbox.settle()
        assert not sandbox.run("getfacl", "-Rs", path)
    wait_for(lambda: 'id="readers"' in person.visitor().get("/storage/new-folder").text)
