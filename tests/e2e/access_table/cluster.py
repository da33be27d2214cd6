from harness.storage import in_seconds

from access_table import ACTIVE, ADMINS, OK

LEADS = [401, 403, 403, 403, OK, 403, OK]


def later(world):
    """Far enough ahead to keep no job waiting, and never twice the same."""
    world.reserved_hours = getattr(world, "reserved_hours", 0) + 1
    start = 300 * 86400 + world.reserved_hours * 3600
    return {"from": in_seconds(start), "until": in_seconds(start + 600), "reason": "A sample"}


def live_reservations(world):
    """The list may also have the site's own, and one that has just been ended."""
    return [each["name"] for each in world.admin.api.get("/cluster/reservations")["items"] if each["can_end"]]


def clear_away(world):
    for name in live_reservations(world):
        world.admin.api.delete(f"/cluster/reservations/{name}")
    world.sandbox.run("scontrol", "update", "node=gpu4", "state=resume", check=False)


def asking(world):
    return "/cluster/reservations/new", {"group": world.owner.group, "nodes": 1, **later(world)}


def reserved(world):
    if getattr(world, "reservation", None) not in live_reservations(world):
        request = world.home.lead.api.post("/requests", 201, kind="reservation", **asking(world)[1])
        world.admin.api.post(f"/requests/{request['id']}/approve")
        world.reservation = world.admin.api.await_state(f"/requests/{request['id']}", "applied")["details"][
            "reservation"
        ]
    return f"/cluster/reservations/{world.reservation}", {}


def drained(world):
    if world.role == "admin":
        world.admin.api.post("/cluster/nodes/gpu4/drain", reason="A sample")
    return "/cluster/nodes/gpu4/resume", {}


ROWS = [
    ("GET /cluster", ACTIVE),
    ("GET /home", ACTIVE),
    ("GET /search", ACTIVE, lambda world: ("/search", {"find": "marker"})),
    ("GET /cluster/nodes/:name", ACTIVE, lambda world: ("/cluster/nodes/gpu1", {})),
    ("POST /cluster/nodes/:name/drain", ADMINS, lambda world: ("/cluster/nodes/gpu4/drain", {"reason": "A sample"})),
    ("POST /cluster/nodes/:name/resume", ADMINS, drained),
    ("GET /cluster/reservations/new", ACTIVE),
    ("POST /cluster/reservations/new", LEADS, asking),
    ("DELETE /cluster/reservations/:name", [401, 403, 403, 403, OK, 404, OK], reserved),
    ("GET /cluster/maintenance", ADMINS),
    ("POST /cluster/maintenance", ADMINS, lambda world: ("/cluster/maintenance", {"nodes": "gpu4", **later(world)})),
    ("GET /cluster/reservations", ACTIVE),
    ("POST /cluster/announcement", ADMINS, lambda world: ("/cluster/announcement", {"text": "A sample notice"})),
    ("DELETE /cluster/announcement", ADMINS),
]
