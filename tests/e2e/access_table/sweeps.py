from access_table import ACTIVE, GROUP, ON_CLUSTER, OWNER_ONLY

SWEEP = {"script": "#!/bin/sh\ntrue\n", "grid": "N=1"}


def plant(world, tenant):
    script = f"#!/bin/sh\n#SBATCH -J {tenant.marker}\necho $WORD\n"
    started = tenant.owner.api.post("/jobs/sweeps", 201, script=script, grid={"WORD": [tenant.secret]})
    tenant.sweep = started["id"]


def at(path):
    return lambda world: (path.format(world.home.sweep), {})


ROWS = [
    ("GET /jobs/sweeps", ACTIVE),
    ("GET /jobs/sweeps/new", ON_CLUSTER),
    ("POST /jobs/sweeps", ON_CLUSTER, lambda world: ("/jobs/sweeps", SWEEP)),
    ("POST /jobs/sweeps/preview", ON_CLUSTER, lambda world: ("/jobs/sweeps/preview", SWEEP)),
    ("GET /jobs/sweeps/:id", OWNER_ONLY, at("/jobs/sweeps/{}")),
    ("GET /jobs/sweeps/:id/csv", OWNER_ONLY, at("/jobs/sweeps/{}/csv")),
    ("GET /jobs/sweeps/:id/json", OWNER_ONLY, at("/jobs/sweeps/{}/json")),
    ("GET /jobs/:id", GROUP, at("/jobs/{}")),
]
