from access_table import ACTIVE, ADMINS, GROUP, OK
from access_table.jobs import CANCELLERS, a_job_for


def of_the_group(path):
    return lambda world: (path, {"group": world.owner.group})


def to_cancel(world):
    return "/usage/queue/cancel", {"ids": [a_job_for(world, "owner", "lead", "admin")]}


PAGES = ["/usage", "/usage/export", "/usage/efficiency", "/usage/efficiency/export", "/usage/queue"]
PAGES += ["/usage/waste", "/usage/statement", "/usage/statement/export"]
LEADS = [401, 403, 403, 403, OK, 404, OK]
ROWS = [
    *[(f"GET {path}", ACTIVE) for path in PAGES],
    *[(f"GET {path}", GROUP, of_the_group(path)) for path in PAGES],
    (
        "GET /usage/efficiency",
        ACTIVE,
        lambda world: ("/usage/efficiency", {"user": world.owner.name}),
    ),
    ("POST /usage/queue/cancel", CANCELLERS, to_cancel),
    (
        "POST /usage/queue/caps",
        LEADS,
        lambda world: ("/usage/queue/caps", {"group": world.owner.group, "user": world.owner.name, "gpus": 32}),
    ),
    (
        "POST /usage/statement/grant",
        LEADS,
        lambda world: ("/usage/statement/grant", {"group": world.owner.group, "grant": world.home.marker}),
    ),
    ("GET /usage/cluster", ADMINS),
]
