from harness.jobs import sbatch

from access_table import ACTIVE, ADMINS, GROUP, OK

CANCELLERS = [401, 403, OK, 403, OK, 404, OK]


def of_the_group(path):
    return lambda world: (path, {"group": world.owner.group})


def to_cancel(world):
    may_cancel = world.role in ("owner", "lead", "admin")
    job = sbatch(world.owner, "true", "--hold") if may_cancel else world.home.job.removeprefix("/jobs/")
    return "/usage/queue/cancel", {"ids": [job]}


PAGES = ["/usage", "/usage/export", "/usage/efficiency", "/usage/queue"]
ROWS = [
    *[(f"GET {path}", ACTIVE) for path in PAGES],
    *[(f"GET {path}", GROUP, of_the_group(path)) for path in PAGES],
    ("GET /usage/efficiency", ACTIVE, lambda world: ("/usage/efficiency", {"user": world.owner.name})),
    ("POST /usage/queue/cancel", CANCELLERS, to_cancel),
    ("GET /usage/cluster", ADMINS),
]
