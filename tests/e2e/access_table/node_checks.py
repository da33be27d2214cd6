from access_table import ADMINS

TABLE = "8 2 float sum -1 10.0 1.00 1.50 0 10.0 1.00 1.50 0"


def a_check(world):
    """Its job is cancelled at once, so that it holds no node."""
    if not hasattr(world, "node_check"):
        world.node_check = world.admin.api.post("/node-checks", 201, **order(world)[1])
        world.sandbox.run("scancel", "-n", "node-check")
    return f"/node-checks/{world.node_check['id']}", {}


def order(world):
    return "/node-checks", {"nodes": ["gpu1"], "tests": ["gpus"], "user": world.spare.name}


ROWS = [
    ("GET /node-checks", ADMINS),
    ("POST /node-checks", ADMINS, order),
    ("GET /node-checks/:id", ADMINS, a_check),
    ("GET /node-checks/new", ADMINS),
    ("GET /node-checks/nodes", ADMINS),
    ("GET /node-checks/nodes/:name", ADMINS, lambda world: ("/node-checks/nodes/gpu1", {})),
    ("GET /node-checks/nccl", ADMINS),
    ("POST /node-checks/nccl", ADMINS, lambda world: ("/node-checks/nccl", {"output": TABLE})),
]
