from harness.sandbox import unique

from access_table import ACTIVE, GROUP, OK, ON_CLUSTER, OWNER_ONLY

SCRIPT = "#!/bin/sh\ntrue\n"


def save(owner, shared_with, name, script=SCRIPT):
    saved = owner.api.post("/jobs/templates", 201, name=name, script=script, shared_with=shared_with)
    return f"/jobs/templates/{saved['id']}"


def plant(world, tenant):
    tenant.owner.api.post("/jobs/setup", lines=f"# {tenant.secret}")
    tenant.own_template = save(tenant.owner, "personal", tenant.secret)
    tenant.template = save(tenant.owner, f"group:{tenant.lead.group}", tenant.marker)


def a_shared_template(world):
    return save(world.owner, f"group:{world.owner.group}", unique("template")), {}


def set_up_lines(world):
    return "/jobs/setup", {"lines": f"# {world.home.secret}" if world.role == "owner" else ""}


ROWS = [
    ("GET /jobs/new", ON_CLUSTER),
    ("POST /jobs", ON_CLUSTER, lambda world: ("/jobs", {"script": SCRIPT})),
    ("POST /jobs/preview", ON_CLUSTER, lambda world: ("/jobs/preview", {"script": SCRIPT})),
    ("GET /jobs/form", ON_CLUSTER),
    ("POST /jobs/form", ON_CLUSTER, lambda world: ("/jobs/form", {"commands": "true"})),
    ("GET /jobs/limits", ON_CLUSTER),
    ("GET /jobs/setup", ON_CLUSTER),
    ("POST /jobs/setup", ON_CLUSTER, set_up_lines),
    ("GET /jobs/templates", ACTIVE),
    ("POST /jobs/templates", ACTIVE, lambda world: ("/jobs/templates", {"name": unique("template"), "script": SCRIPT})),
    ("GET /jobs/templates/:id", GROUP, lambda world: (world.home.template, {})),
    ("GET /jobs/templates/:id", OWNER_ONLY, lambda world: (world.home.own_template, {})),
    ("DELETE /jobs/templates/:id", [401, 403, OK, 403, OK, 404, OK], a_shared_template),
]
