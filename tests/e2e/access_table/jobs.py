from harness.jobs import await_known, sbatch

from access_table import ACTIVE, GROUP, OK

OWNERS_OWN = [401, 403, OK, 403, 403, 404, 403]
HOLDERS = [401, 403, OK, 403, 403, 404, OK]
CANCELLERS = [401, 403, OK, 403, OK, 404, OK]


def plant(world, tenant):
    tenant.job = f"/jobs/{tenant.owner.api.submit(f'echo {tenant.secret}', f'-J {tenant.marker}')}"
    tenant.array = sbatch(tenant.owner, "true", f"-a 1-2 -J {tenant.marker}")
    tenant.owner.api.await_state(tenant.job, "COMPLETED")


def a_job_for(world, *roles):
    """Those who may not act are refused before the job's state matters."""
    if world.role not in roles:
        return world.home.job.removeprefix("/jobs/")
    return await_known(world.owner, world.owner.api.submit("true", "--hold"))


def a_running_job(world):
    if world.role != "owner":
        return a_job_for(world)
    job = sbatch(world.owner, "sleep 20", "-t 10")
    world.owner.api.await_state(f"/jobs/{job}", "RUNNING")
    return job


def about(find_job, verb, **fields):
    def prepare(world):
        job = find_job(world)
        return f"/jobs/{job}/{verb}", {"job": job, "reason": "A sample", **fields}

    return prepare


def to_cancel(world):
    return f"/jobs/{a_job_for(world, 'owner', 'lead', 'admin')}/cancel", {}


def several_to_cancel(world):
    return "/jobs/cancel", {"ids": [a_job_for(world, "owner", "lead", "admin")]}


def to_requeue(world):
    if world.role != "owner":
        return f"{world.home.job}/requeue", {}
    job = f"/jobs/{await_known(world.owner, world.owner.api.submit('true'))}"
    world.owner.api.await_state(job, "COMPLETED")
    return f"{job}/requeue", {}


ROWS = [
    ("GET /jobs", ACTIVE),
    ("GET /jobs", ACTIVE, lambda world: ("/jobs", {"all": 1})),
    ("GET /jobs", ACTIVE, lambda world: ("/jobs", {"user": world.owner.name})),
    ("GET /jobs", ACTIVE, lambda world: ("/jobs", {"group": world.owner.group})),
    ("GET /jobs", ACTIVE, lambda world: ("/jobs", {"all": 1, "q": "marker"})),
    ("GET /jobs", GROUP, lambda world: ("/jobs", {"array": world.home.array})),
    ("GET /jobs/:id", GROUP, lambda world: (world.home.job, {})),
    ("GET /jobs/:id", GROUP, lambda world: (f"/jobs/{world.home.array}", {})),
    ("GET /jobs/:id", GROUP, lambda world: (f"/jobs/{world.home.array}_2", {})),
    ("GET /jobs/:id/log", OWNERS_OWN, lambda world: (f"{world.home.job}/log", {})),
    ("GET /jobs/:id/log/download", OWNERS_OWN, lambda world: (f"{world.home.job}/log/download", {})),
    ("GET /jobs/:id/script", OWNERS_OWN, lambda world: (f"{world.home.job}/script", {})),
    ("POST /jobs/:id/cancel", CANCELLERS, to_cancel),
    ("POST /jobs/cancel", CANCELLERS, several_to_cancel),
    ("POST /jobs/:id/hold", HOLDERS, lambda world: (f"/jobs/{a_job_for(world, 'owner', 'admin')}/hold", {})),
    ("POST /jobs/:id/release", HOLDERS, lambda world: (f"/jobs/{a_job_for(world, 'owner', 'admin')}/release", {})),
    ("GET /jobs/:id/edit", OWNERS_OWN, lambda world: (f"/jobs/{a_job_for(world, 'owner')}/edit", {})),
    ("POST /jobs/:id/edit", OWNERS_OWN, lambda world: (f"/jobs/{a_job_for(world, 'owner')}/edit", {"time_limit": "5"})),
    ("GET /jobs/:id/details", GROUP, lambda world: (f"{world.home.job}/details", {})),
    ("GET /jobs/:id/ask", OWNERS_OWN, lambda world: (f"{world.home.job}/ask", {})),
    ("POST /jobs/:id/ask", OWNERS_OWN, about(lambda world: a_job_for(world, "owner"), "ask")),
    ("POST /jobs/:id/share", OWNERS_OWN, lambda world: (f"/jobs/{a_job_for(world, 'owner')}/share", {})),
    ("DELETE /jobs/:id/share", OWNERS_OWN, lambda world: (f"{world.home.job}/share", {})),
    ("POST /jobs/:id/more-time", OWNERS_OWN, about(a_running_job, "more-time", extra="5")),
    ("POST /jobs/:id/keep", OWNERS_OWN, lambda world: (f"/jobs/{a_running_job(world)}/keep", {})),
    ("POST /jobs/:id/requeue", OWNERS_OWN, to_requeue),
    # Last, so that it clears away the jobs of the rows above.
    ("POST /jobs/cancel", ACTIVE, lambda world: ("/jobs/cancel", {"mine": "true"})),
]
