from harness.sandbox import unique
from harness.storage import FOLDERS, LONG, allow_adoption, await_space, grant, home_of, in_seconds, make_folder

from access_table import ACTIVE, ADMINS, OK, ON_CLUSTER

# The lead sees a member's totals. Someone else in the group is in none of the owner's folders.
SEES_TOTALS = [401, 403, OK, 404, OK, 404, OK]
READS_FILES = [401, 403, OK, 404, 403, 404, 403]
MANAGES = [401, 403, OK, 404, 403, 404, OK]


def plant(world, tenant):
    owner = tenant.owner
    tenant.folder = make_folder(owner, name=f"{tenant.marker}-data")["page"]
    owner.run("fallocate", "-l", "1M", tenant.secret)
    owner.api.post(f"{home_of(owner)}/scan")
    await_space(owner, home_of(owner), lambda home: tenant.secret in str(home["scan"]))


def on_folder(suffix, **fields):
    return lambda world: (f"{world.home.folder}/{suffix}", fields)


def a_member(world):
    world.admin.api.post(f"{world.home.folder}/members", username=world.spare.name)
    return f"{world.home.folder}/members/{world.spare.name}", {}


def a_grant(world):
    if world.role != "admin":
        return "/storage/grants/1/end", {}
    grant(world.owner, "1 MB")
    return f"/storage/grants/{world.owner.api.get(home_of(world.owner))['grants'][0]['id']}/end", {}


def a_folder_form(world):
    group = getattr(world.people[world.role], "group", "vision")
    fields = {"name": unique("shared"), "group": group, "size": "1 MB", "until": in_seconds(LONG), "reason": "Sample"}
    return "/storage/new-folder", fields


def a_listed_folder(world):
    name = unique("old")
    if world.role == "admin":
        world.sandbox.run("btrfs", "subvolume", "create", f"{FOLDERS}/{name}")
        allow_adoption(world.sandbox, f"{FOLDERS}/{name}")
    return "/quotas/adopt", {"kind": "folder", "name": name, "owner": world.owner.name, "group": world.owner.group}


def a_private_directory(world):
    page, name = world.home.folder, unique("private")
    if world.role != "admin":
        return f"{page}/private/1", {}
    world.sandbox.run("mkdir", "-m", "700", f"{world.owner.api.get(page)['path']}/{name}")
    world.admin.api.post(f"{page}/apply-members")
    listed = await_space(world.admin, page, lambda now: name in str(now["private_folders"]))["private_folders"]
    return f"{page}/private/{next(each['inode'] for each in listed if each['path'] == name)}", {}


def an_ended_folder(world):
    if world.role != "admin":
        return f"{world.home.folder}/delete", {}
    folder = make_folder(world.owner)
    world.admin.api.post(f"{folder['page']}/extend", until=in_seconds(3))
    await_space(world.owner, folder["page"], lambda now: now["state"] == "closed" and not now["is_applying"])
    return f"{folder['page']}/delete", {"confirm": folder["name"]}


ROWS = [
    ("GET /storage", ACTIVE),
    ("GET /storage/more", ACTIVE),
    (
        "POST /storage/more",
        ON_CLUSTER,
        lambda world: ("/storage/more", {"extra": "1 MB", "until": in_seconds(LONG), "reason": "Sample"}),
    ),
    ("GET /storage/new-folder", ACTIVE),
    ("POST /storage/new-folder", ON_CLUSTER, a_folder_form),
    ("GET /storage/:id", SEES_TOTALS, lambda world: (home_of(world.owner), {})),
    ("GET /storage/:id", SEES_TOTALS, lambda world: (world.home.folder, {})),
    ("POST /storage/:id/scan", READS_FILES, on_folder("scan")),
    (
        "POST /storage/:id/members",
        MANAGES,
        lambda world: (f"{world.home.folder}/members", {"username": world.spare.name}),
    ),
    ("DELETE /storage/:id/members/:username", MANAGES, a_member),
    ("POST /storage/:id/owner", MANAGES, lambda world: (f"{world.home.folder}/owner", {"owner": world.owner.name})),
    ("POST /storage/:id/apply-members", MANAGES, on_folder("apply-members")),
    ("DELETE /storage/:id/private/:inode", ADMINS, a_private_directory),
    ("GET /quotas", ADMINS),
    ("GET /quotas/adopt", ADMINS),
    ("POST /quotas/adopt", ADMINS, a_listed_folder),
    ("POST /storage/grants/:id/end", ADMINS, a_grant),
    ("POST /storage/:id/repair", ADMINS, on_folder("repair")),
    ("POST /storage/:id/base", ADMINS, on_folder("base", base="60 MB")),
    ("POST /storage/:id/extend", ADMINS, on_folder("extend", until="2099-01-01")),
    ("POST /storage/:id/delete", ADMINS, an_ended_folder),
]
