from access_table import ACTIVE, OK, ON_CLUSTER, OWNER_ONLY

GROUP_ALONE = [401, 403, OK, OK, OK, 404, 404]
OWNER_OF_SHARED = [401, 403, OK, 403, 403, 404, 404]
OWNERS_JOB = [401, 403, OK, 403, 403, 404, 403]
SERVICE = {"kind": "service", "cpus": 1}


def start(owner, name, **fields):
    return f"/apps/{owner.api.post('/apps', 201, name=name, **SERVICE, **fields)['id']}"


def plant(world, tenant):
    tenant.own_app = start(tenant.owner, tenant.secret, command="true", address="own")
    tenant.own_service = f"/services/{tenant.owner.api.get(tenant.own_app)['service_id']}"


def shared_app(world):
    """Started only now, and stopped by the last row, so that it holds no node for long."""
    if not hasattr(world, "shared_app"):
        world.shared_app = start(world.owner, world.home.marker, command="sleep 300", shared=True)
    return world.shared_app


def shared_service(world):
    """Like that."""
    if not hasattr(world, "shared_service"):
        app = world.owner.api.post("/apps", 201, **SERVICE, address="shared", command="sleep 300", shared=True)
        world.shared_service = f"/services/{app['service_id']}"
    return world.shared_service


def terminal(world):
    if not hasattr(world, "terminal") or world.owner.api.get(f"/apps/{world.terminal['id']}")["state"] == "ended":
        app = world.owner.api.post("/apps", 201, kind="terminal", cpus=1, minutes=10)
        world.terminal = world.owner.api.await_state(f"/apps/{app['id']}", "ready")
    return world.terminal


ROWS = [
    ("GET /apps/:id/terminal", OWNER_ONLY, lambda world: (f"/apps/{terminal(world)['id']}/terminal", {})),
    ("GET /jobs/:id/gpus", OWNERS_JOB, lambda world: (f"/jobs/{terminal(world)['job_id']}/gpus", {})),
    ("POST /apps", OWNERS_JOB, lambda world: ("/apps", {"kind": "terminal", "job": terminal(world)["job_id"]})),
    ("GET /apps/new", ON_CLUSTER, lambda world: ("/apps/new", {"kind": "jupyter"})),
    ("GET /apps/kinds", ACTIVE),
    ("POST /apps", ON_CLUSTER, lambda world: ("/apps", SERVICE | {"command": "true"})),
    ("GET /apps/:id", OWNER_ONLY, lambda world: (world.home.own_app, {})),
    ("GET /apps/:id", GROUP_ALONE, lambda world: (shared_app(world), {})),
    ("GET /apps", ACTIVE),
    ("GET /apps/:id/open", OWNER_ONLY, lambda world: (f"{world.home.own_app}/open", {})),
    ("POST /apps/:id/keep", OWNER_OF_SHARED, lambda world: (f"{shared_app(world)}/keep", {})),
    ("POST /apps/:id/share", OWNER_OF_SHARED, lambda world: (f"{shared_app(world)}/share", {"shared": "yes"})),
    ("DELETE /apps/:id", OWNER_ONLY, lambda world: (shared_app(world), {})),
    ("GET /services", ACTIVE),
    ("GET /services/:id", OWNER_ONLY, lambda world: (world.home.own_service, {})),
    ("GET /services/:id", GROUP_ALONE, lambda world: (shared_service(world), {})),
    ("GET /services/:id/open", OWNER_ONLY, lambda world: (f"{world.home.own_service}/open", {})),
    ("POST /services/:id/wake", GROUP_ALONE, lambda world: (f"{shared_service(world)}/wake", {})),
    ("DELETE /services/:id", OWNER_ONLY, lambda world: (shared_service(world), {})),
]
