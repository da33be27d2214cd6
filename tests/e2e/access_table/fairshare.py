from harness.storage import in_seconds

from access_table import ACTIVE, ADMINS, GROUP, OK

LEADS = [401, 403, 403, 403, OK, 403, OK]
DAY = 86400


def of_the_group(suffix="", **fields):
    return lambda world: (f"/fairshare/groups/{world.owner.group}{suffix}", fields)


def boost_fields(world):
    return {"group": world.owner.group, "until": in_seconds(DAY), "reason": "Sample"}


def a_boost(world):
    if world.role != "admin":
        return "/fairshare/boosts/1/end", {}
    number = world.home.lead.api.post("/requests", 201, kind="boost", **boost_fields(world))["id"]
    world.admin.api.post(f"/requests/{number}/approve")
    world.admin.api.await_state(f"/requests/{number}", "applied")
    return f"/fairshare/boosts/{number}/end", {}


ROWS = [
    ("GET /fairshare", ACTIVE),
    ("GET /fairshare/groups/:name", GROUP, of_the_group()),
    ("GET /fairshare/groups/:name/limits", ADMINS, of_the_group("/limits")),
    ("POST /fairshare/groups/:name/limits", ADMINS, of_the_group("/limits", shares="100")),
    ("GET /fairshare/boost", ACTIVE),
    ("POST /fairshare/boost", LEADS, lambda world: ("/fairshare/boost", boost_fields(world))),
    ("POST /fairshare/boosts/:id/end", ADMINS, a_boost),
]
