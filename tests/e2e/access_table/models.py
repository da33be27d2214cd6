"""The entry here is a plain folder, so whoever is admitted to change it gets as far as a conflict."""

from harness.hub import stand_in_hub

from access_table import ACTIVE, ADMINS

ACTIVE_CONFLICT = [401, 403, 409, 409, 409, 409, 409]
ADMINS_CONFLICT = [401, 403, 403, 403, 403, 403, 409]


def plant(world, tenant):
    """The lead has one request that waits, and one that is cancelled."""
    world.sandbox.run("mkdir", "-p", "/data/datasets/sample-table")
    with stand_in_hub(world.sandbox) as hub:
        for owner in ("waiting", "cancelled"):
            repo = hub.add(name=f"{owner}/{tenant.marker}")
            request = tenant.lead.api.post("/requests", 201, kind="model", repo=repo.name, reason=tenant.marker)
        tenant.cancel_download = f"/models/downloads/{request['id']}/cancel"
        tenant.lead.api.post(tenant.cancel_download)
        world.sandbox.settle()
    assert tenant.marker in str(tenant.lead.api.get("/models/downloads"))


def entry(suffix="", **fields):
    return lambda world: (
        f"/models/{world.admin.api.get('/models', q='sample-table')['items'][0]['id']}{suffix}",
        fields,
    )


ROWS = [
    ("GET /models", ACTIVE),
    ("GET /models/new", ACTIVE),
    ("POST /models/new", [401, 403, 422, 422, 422, 422, 422], lambda world: ("/models/new", {"repo": "a/b/c"})),
    ("GET /models/downloads", ACTIVE),
    (
        "POST /models/downloads/:id/cancel",
        [401, 403, 404, 404, 409, 404, 409],
        lambda world: (world.home.cancel_download, {}),
    ),
    ("GET /models/upkeep", ADMINS),
    ("POST /models/scan", ADMINS),
    ("GET /models/:id", ACTIVE, entry()),
    ("DELETE /models/:id", ADMINS_CONFLICT, entry()),
    ("POST /models/:id/update", ACTIVE_CONFLICT, entry("/update")),
    ("POST /models/:id/keep", ACTIVE_CONFLICT, entry("/keep")),
    ("POST /models/:id/accept", ACTIVE_CONFLICT, entry("/accept")),
    ("POST /models/:id/pin", ADMINS_CONFLICT, entry("/pin")),
    ("DELETE /models/:id/pin", ADMINS_CONFLICT, entry("/pin")),
    ("POST /models/:id/restrict", ADMINS_CONFLICT, entry("/restrict")),
    ("POST /models/:id/readers", ADMINS_CONFLICT, entry("/readers", user="bob")),
    ("DELETE /models/:id/readers/:user", ADMINS_CONFLICT, entry("/readers/bob")),
]
