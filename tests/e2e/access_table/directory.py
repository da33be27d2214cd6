from harness.directory import drift_of

from access_table import ADMINS


def a_difference(world):
    if world.role != "admin":
        return "/drift/1/repair", {}
    world.sandbox.settle()
    world.sandbox.run("gpasswd", "--delete", world.spare.name, world.spare.group)
    found = drift_of(world.admin, world.spare.name)
    return f"/drift/{found['member_missing', world.spare.name, world.spare.group]['id']}/repair", {}


ROWS = [
    ("GET /drift", ADMINS),
    ("GET /drift/check", ADMINS),
    ("POST /drift/repair", ADMINS),
    ("POST /drift/check", ADMINS),
    ("POST /drift/:id/repair", ADMINS, a_difference),
]
