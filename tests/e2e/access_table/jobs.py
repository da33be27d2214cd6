from access_table import ACTIVE, GROUP, OK


def plant(world, tenant):
    tenant.job = f"/jobs/{tenant.owner.api.submit(f'echo {tenant.secret}', f'-J {tenant.marker}')}"
    tenant.owner.api.await_state(tenant.job, "COMPLETED")


def a_live_job(world):
    """Those who may not cancel are refused before the job's state matters."""
    is_used = world.role in ("owner", "lead", "admin")
    return f"/jobs/{world.owner.api.submit('sleep 600')}/cancel" if is_used else f"{world.home.job}/cancel", {}


ROWS = [
    ("GET /jobs", ACTIVE),
    ("GET /jobs", ACTIVE, lambda world: ("/jobs", {"all": 1})),
    ("GET /jobs", ACTIVE, lambda world: ("/jobs", {"user": world.owner.name})),
    ("GET /jobs", ACTIVE, lambda world: ("/jobs", {"group": world.owner.group})),
    ("GET /jobs/:id", GROUP, lambda world: (world.home.job, {})),
    ("GET /jobs/:id/log", [401, 403, OK, 403, 403, 404, 403], lambda world: (f"{world.home.job}/log", {})),
    ("POST /jobs/:id/cancel", [401, 403, OK, 403, OK, 404, OK], a_live_job),
]
