from harness.directory import drift_of

from access_table import ADMINS


def a_difference(world):
    if world.role != "admin":
        return "/drift/1/repair", {}
    world.sandbox.settle()
    name, group = world.spare.name, world.spare.group
    world.sandbox.run("sacctmgr", "-i", "delete", "user", "where", f"name={name}", f"account={group}")
    return f"/drift/{drift_of(world.admin, name)['association_missing', name, group]['id']}/repair", {}


ROWS = [
    ("GET /drift", ADMINS),
    ("GET /drift/check", ADMINS),
    ("POST /drift/repair", ADMINS),
    ("POST /drift/check", ADMINS),
    ("POST /drift/:id/repair", ADMINS, a_difference),
]
